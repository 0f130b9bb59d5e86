"""A user's own expressions, checked and made ready for a plan."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.functions import completed, rewritten
from symgeom.algebra.functions.nodes import Primitive
from symgeom.algebra.signature import RealSymbols, Signature, Symbols
from symgeom.algebra.timelimit import within
from symgeom.codegen.plan import Program
from symgeom.codegen.ranges import in_range
from symgeom.codegen.stable import stabilize
from symgeom.errors import InputError

_UNFOLD_SECONDS = 30
_OPERATORS = (sp.Sum, sp.Product, sp.Integral, sp.Derivative, sp.Subs, sp.Trace, sp.Determinant)


@dataclass(frozen=True)
class Declared:
    """The entries of an array of expressions, in row-major order, with their arguments."""

    entries: tuple[sp.Expr, ...]
    shape: tuple[int, ...]
    variables: Symbols
    params: Symbols

    @cached_property
    def plain(self) -> tuple[Program, list[sp.Expr]]:
        """The inputs, and the outputs as they were written."""
        real = RealSymbols(self.variables + self.params)
        program = Program(*(list(map(real.inward, s)) for s in (self.variables, self.params)))
        return program, [unfold(real.inward(entry)) for entry in self.entries]

    @cached_property
    def stable(self) -> tuple[Program, list[sp.Expr]]:
        """The inputs, and the stable outputs that cost no more than those written."""
        program, outputs = self.plain
        return program, [stabilize(_basic(output)) for output in outputs]

    def program(self) -> tuple[Program, list[sp.Expr]]:
        """Return the inputs, and the outputs that keep most digits in doubles alone."""
        program, outputs = self.stable
        return program, in_range(outputs)


def declare(outputs: Any, variables: Any, params: Any = ()) -> Declared:
    """Check an expression, text, nested list, Matrix or Array against its arguments."""
    table = np.array(outputs.tolist() if hasattr(outputs, "tolist") else outputs, dtype=object)
    signature, entries = Signature.closed(list(table.flat), variables, params)
    xs, ps = signature.variables, signature.params
    if table.ndim == 0 and hasattr(entries[0], "tolist"):  # text that held a matrix
        return declare(entries[0], xs, ps)
    return Declared(tuple(entries), table.shape, xs, ps)


def unfold(expr: sp.Expr) -> sp.Expr:
    """Carry out the sums, derivatives and folded nodes in `expr`, and leave the rest as it is."""

    def is_folded(node: sp.Basic) -> bool:
        is_foreign = not (type(node).__module__ or "sympy").startswith("sympy")
        return isinstance(node, _OPERATORS) or (is_foreign and not isinstance(node, Primitive))

    def visit(node: sp.Basic) -> sp.Basic:
        if not is_folded(node):
            args = tuple(map(visit, node.args))
            return node if args == node.args else node.func(*args)
        plain = completed(within(_UNFOLD_SECONDS, node.doit, f"unfolding {type(node).__name__}"))
        if plain.has(*_OPERATORS):
            raise InputError(f"{node} has no closed form, and so cannot be compiled. Supply one.")
        return plain

    return visit(expr)


def _basic(expr: sp.Basic) -> sp.Basic:
    """Rewrite functions such as k! and sech in terms of those that have stable forms."""
    if not expr.args or isinstance(expr, Primitive):
        return expr
    args = tuple(map(_basic, expr.args))
    node = expr if args == expr.args else expr.func(*args)
    return node if node.is_number or (other := rewritten(node)) is None else other
