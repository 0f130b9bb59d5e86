"""One record for each function. Text, derivatives, kernels and exports all read from it.

To add a function, write its `Function` in the list of its family.
"""

import sympy as sp
from sympy.core.function import ArgumentIndexError

from symgeom.algebra.functions.elementary import BRANCHING, CIRCULAR, EXPONENTIAL, HYPERBOLIC
from symgeom.algebra.functions.gamma import GAMMA
from symgeom.algebra.functions.normal import NORMAL
from symgeom.algebra.functions.record import Function, Turn
from symgeom.algebra.functions.special import SPECIAL

__all__ = [
    "ELEMENTARY",
    "RECORDS",
    "Function",
    "Turn",
    "completed",
    "partial_derivative",
    "rewritten",
]


def _by_class(*records: Function) -> dict[type, Function]:
    return {node: record for record in records for node in (record.node, record.inert) if node}


#: The records, by the class of a node.
ELEMENTARY = _by_class(*EXPONENTIAL, *CIRCULAR, *HYPERBOLIC, *BRANCHING)
RECORDS = ELEMENTARY | _by_class(*NORMAL, *GAMMA, *SPECIAL)


def rewritten(node: sp.Basic) -> sp.Basic | None:
    """Return a node in the other functions that its record computes it from, if it names any."""
    record = RECORDS.get(node.func)
    return record.rewrite(*node.args) if record and record.rewrite else None


def partial_derivative(node: sp.Function, i: int) -> sp.Expr:
    """Return the derivative of a call in its argument i, from 0. It may stay unevaluated."""
    record = RECORDS.get(node.func)
    if record and record.derivative:
        return record.derivative(*node.args)[i]
    try:
        return node.fdiff(i + 1)
    except ArgumentIndexError:
        return sp.Function.fdiff(node, i + 1)


def completed(expr: sp.Expr) -> sp.Expr:
    """Carry out the derivatives that sympy has left unevaluated, and that a record gives."""

    def is_known(node: sp.Basic) -> bool:
        inner = node.expr if isinstance(node, sp.Subs) else node
        record = RECORDS.get(inner.expr.func) if isinstance(inner, sp.Derivative) else None
        return bool(record and record.derivative and inner.derivative_count.is_Integer)

    def carried_out(node: sp.Derivative | sp.Subs) -> sp.Expr:
        if isinstance(node, sp.Subs):
            return carried_out(node.expr).xreplace(
                dict(zip(node.variables, node.point, strict=True))
            )
        call, (first, *others) = node.expr, node.variables
        slope = sp.Add(
            *(partial_derivative(call, i) * a.diff(first) for i, a in enumerate(call.args))
        )
        return completed(slope.diff(*others) if others else slope)

    found = [node for node in expr.atoms(sp.Derivative, sp.Subs) if is_known(node)]
    return expr.xreplace({node: carried_out(node) for node in found}) if found else expr
