"""The metric and the α-connections of a density or a potential, in real symbols."""

from collections.abc import Callable
from functools import cache, cached_property
from itertools import product
from typing import Any, Protocol

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.timelimit import attempt
from symgeom.errors import InputError
from symgeom.geometry.curvature import MOST_PARAMS_UNCANCELLED, Curvature, arithmetic, tensor

#: A curvature that has not cancelled after this many seconds would be too long to read anyway.
_CANCEL_SECONDS = 5


class Moments(Protocol):
    """The means of products of derivatives of log p, as `Density` gives them."""

    @property
    def params(self) -> tuple[sp.Symbol, ...]: ...
    @property
    def facts(self) -> Facts: ...
    def moment(self, *factors: tuple[int, ...]) -> sp.Expr: ...


class Connections:
    """Differentiates what is in closed form, and takes means of derivatives of log p for the rest.

    Differentiating an unevaluated integral would give a far longer one, and miss a moving jump.
    `jump` says where a score has a jump that moves with the parameters, if anywhere.
    """

    def __init__(self, density: Moments, jump: Callable[[], str | None] = lambda: None) -> None:
        self._density, self._jump = density, jump
        self._params, self._size = density.params, len(density.params)
        self.connection = cache(self._connection)
        self.curvature = cache(self._curvature)

    @cached_property
    def metric(self) -> sp.ImmutableMatrix:
        return sp.ImmutableMatrix(self._score_moments(2).tolist())

    @cached_property
    def skewness(self) -> sp.ImmutableDenseNDimArray:
        return self._score_moments(3)

    def _score_moments(self, rank: int) -> sp.ImmutableDenseNDimArray:
        return tensor(self._size, rank, lambda *index: self._density.moment(*zip(index)))

    def _connection(self, alpha: sp.Expr) -> sp.ImmutableDenseNDimArray:
        g, u, moment = self.metric, self._params, self._density.moment

        @cache
        def entry(i: int, j: int, k: int) -> sp.Expr:
            if _is_closed(g):
                value = (g[j, k].diff(u[i]) + g[i, k].diff(u[j]) - g[i, j].diff(u[k])) / 2
                value -= alpha / 2 * self.skewness[i, j, k] if alpha else 0
            else:
                value = moment((i, j), (k,)) + (1 - alpha) / 2 * self.skewness[i, j, k]
            return tidy(value, self._density.facts) if _is_closed(value) else value

        if not _is_closed(g):
            self._refuse_jumps()
        return tensor(self._size, 3, lambda i, j, k: entry(min(i, j), max(i, j), k))

    def _curvature(self, alpha: sp.Expr, part: Callable[[Curvature], Any]) -> Any:
        """Return one part of the curvature, such as `Curvature.ricci`."""
        gamma, u, moment = self.connection(alpha), self._params, self._density.moment
        is_closed = all(map(_is_closed, sp.flatten(gamma)))

        def slope(i: int, j: int, k: int, n: int) -> sp.Expr:
            """Return ∂_i Γ[j, k, n], but for terms that are symmetric in i and j."""
            if is_closed:
                return gamma[j, k, n].diff(u[i])
            return (
                moment((j, k), (i, n))
                + (1 + alpha) / 2 * moment((j, k), (i,), (n,))
                + (1 - alpha) / 2 * moment((i, n), (j,), (k,))
            )

        @cache
        def curl(i: int, j: int, k: int, n: int) -> sp.Expr:
            return slope(i, j, k, n) - slope(j, i, k, n)

        def derive(facts: Facts | None) -> Any:
            return part(Curvature(self.metric, gamma, self.connection(-alpha), curl, facts))

        if not (is_closed and _is_closed(self.metric)):
            self._refuse_jumps()
            return derive(None)
        if self._size > MOST_PARAMS_UNCANCELLED:
            return derive(self._density.facts)
        cancelled = attempt(_CANCEL_SECONDS, lambda: derive(self._density.facts))
        return derive(None) if cancelled is None else cancelled

    def bias(self) -> sp.ImmutableMatrix:
        """Return −½ gᵃᵉ gᵇᶜ Γ_{bc,e} of the m-connection, which is Cox and Snell's formula."""
        gamma, d = self.connection(sp.S.NegativeOne), self._size
        numbers = self._arithmetic(sp.flatten(gamma))
        inverse, entries = numbers.inverse, numbers.elements[d * d :]
        flat = [entry for row in inverse for entry in row]
        traces = [numbers.dot(zip(flat, entries[e::d], strict=True)) for e in range(d)]
        raised = (numbers.dot(zip(row, traces, strict=True)) for row in inverse)
        return sp.ImmutableMatrix([-numbers.to_expr(entry) / 2 for entry in raised])

    def efron_curvature(self) -> sp.Expr:
        """Return the squared norm of the part of ∂∂ log p orthogonal to 1 and the scores."""
        self._refuse_jumps()
        g, moment, axes = self.metric, self._density.moment, range(self._size)
        triples, quadruples = (list(product(axes, repeat=rank)) for rank in (3, 4))
        numbers = self._arithmetic(
            [moment((a, b), (c,)) for a, b, c in triples]
            + [moment((a, b), (c, e)) - g[a, b] * g[c, e] for a, b, c, e in quadruples]
        )
        inverse = numbers.inverse
        entry = dict(zip(triples + quadruples, numbers.elements[len(g) :], strict=True))

        def residual(a: int, b: int, c: int, e: int) -> Any:
            return entry[a, b, c, e] - numbers.dot(
                (entry[a, b, i] * inverse[i][j], entry[c, e, j]) for i, j in product(axes, axes)
            )

        terms = ((inverse[a][c] * inverse[b][e], residual(a, b, c, e)) for a, b, c, e in quadruples)
        return numbers.to_expr(numbers.dot(terms))

    def _arithmetic(self, entries: list[sp.Expr]) -> Any:
        exprs = [*self.metric, *entries]
        is_closed = all(map(_is_closed, exprs))
        return arithmetic(exprs, self._size, self._density.facts if is_closed else None)

    def _refuse_jumps(self) -> None:
        if place := self._jump():
            raise InputError(
                f"the score has a jump that moves with the parameters, at {place}, so Efron's "
                "curvature is infinite, and connections and their curvature need a closed form. "
                "Narrow the domain, or fix the place of the kink. The metric and distances are not "
                "affected."
            )


def _is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum)
