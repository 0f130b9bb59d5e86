"""Reverse-mode derivatives of the values of a program, as further steps of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.codegen.plan import Program


class ReverseMode:
    """Differentiates the values of a program in some of its symbols."""

    def __init__(self, program: Program, inputs: Sequence[sp.Symbol]) -> None:
        self._program, self._read = program, 0
        self._positions = {symbol: k for k, symbol in enumerate(inputs)}
        self._ranks = dict.fromkeys(inputs, -1)  # of the symbols that vary, in order of definition
        self._partials = cache(self._find_partials)

    def gradient(self, expr: sp.Expr) -> dict[int, sp.Expr]:
        """Return the derivatives of `expr` that do not plainly vanish, by the input's position."""
        return self.pullback([(expr, sp.S.One)])

    def pullback(self, seeds: Iterable[tuple[sp.Expr, sp.Expr]]) -> dict[int, sp.Expr]:
        """Return the gradient of Σ weight·value, for pairs (value, weight) with fixed weights."""
        definitions, ranks = self._program.definitions, self._ranks
        for rank in range(self._read, len(definitions)):
            if not ranks.keys().isdisjoint(definitions[rank][1].free_symbols):
                ranks.setdefault(definitions[rank][0], rank)
        self._read = len(definitions)

        pending: dict[sp.Symbol, list[sp.Expr]] = defaultdict(list)

        def spread(value: sp.Expr, weight: sp.Expr) -> None:
            for symbol, partial in self._partials(value):
                pending[symbol].append(weight * partial)

        for value, weight in seeds:
            spread(value, weight)
        while pending and ranks[latest := max(pending, key=ranks.__getitem__)] >= 0:
            spread(definitions[ranks[latest]][1], self._named(sp.Add(*pending.pop(latest))))
        sums = {self._positions[s]: self._named(sp.Add(*terms)) for s, terms in pending.items()}
        return {k: sums[k] for k in sorted(sums) if sums[k] != 0}

    def _find_partials(self, expr: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr]]:
        return [
            (symbol, self._named(partial))
            for term in sp.Add.make_args(expr)
            for symbol in sp.ordered(term.free_symbols & self._ranks.keys())
            if (partial := derivative(term, symbol)) != 0
        ]

    def _named(self, expr: sp.Expr) -> sp.Expr:
        number, rest = expr.as_coeff_Mul()
        return expr if rest.is_Atom else number * self._program.let(rest)
