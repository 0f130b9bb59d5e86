"""Steps that were written for scalars, as an array program."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import sympy as sp

from symgeom.algebra.functions.nodes import Select, below
from symgeom.codegen.arrays.graph import elementwise, summed, total
from symgeom.codegen.arrays.nodes import Node
from symgeom.codegen.plan import Program


@dataclass
class ArrayProgram(Program):
    """A `Program` whose symbols stand for `nodes`, so that scalar steps can act on arrays."""

    nodes: dict[sp.Symbol, Node] = field(default_factory=dict)

    def symbol(self, node: Node) -> sp.Symbol:
        """Return a new symbol for a node."""
        self.nodes[symbol := sp.Dummy(extended_real=True)] = node
        return symbol

    def node(self, expr: sp.Expr) -> Node:
        """Return the node of an expression in the symbols and in the values named so far."""
        for name, value in self.definitions:
            if name not in self.nodes:
                self.nodes[name] = self._formula(value)
        return self._formula(sp.S(expr))

    def _formula(self, expr: sp.Expr) -> Node:
        args = {symbol: self.nodes[symbol] for symbol in sp.ordered(expr.free_symbols)}
        return elementwise(expr, args, None if args else 1)

    def total(self, terms: Iterable[sp.Expr]) -> sp.Expr:
        return self.symbol(total(summed(self.node(term)) for term in terms))

    def every(self, conditions: Iterable[sp.Basic]) -> sp.Basic:
        return below(self.total(Select(condition, 0, 1) for condition in conditions), 1)
