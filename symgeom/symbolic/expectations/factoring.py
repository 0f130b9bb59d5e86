"""Keep from sympy what it would factor for hours, in calls that no time limit can interrupt."""

from typing import Any

import sympy as sp

_MAX_DEGREE = 500


def is_of_vast_degree(expr: sp.Basic) -> bool:
    """Say whether sympy would read a part, such as exp((x - 200)²), as a vast power of e or eˣ."""
    terms = (t for node in expr.atoms(sp.exp) for t in sp.Add.make_args(sp.expand(node.args[0])))
    return any(abs(term.as_coeff_Mul(rational=True)[0].p) > _MAX_DEGREE for term in terms)


def factor(expr: sp.Expr, **options: Any) -> sp.Expr:
    """Return `expr` factored, or as it is if its degree is vast."""
    return expr if is_of_vast_degree(expr) else sp.factor(expr, **options)
