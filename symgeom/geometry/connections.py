"""The metric and the α-connections of a density, in real symbols."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.timelimit import attempt
from symgeom.errors import InputError
from symgeom.geometry.curvature import MOST_PARAMS_UNCANCELLED, Curvature, tensor
from symgeom.geometry.density import Density

#: A curvature that has not cancelled after this many seconds would be too long to read anyway.
_CANCEL_SECONDS = 5


class Connections:
    """Differentiates what is in closed form, and takes means of derivatives of log p for the rest.

    Differentiating an unevaluated integral would give a far longer one, and miss a moving jump.
    `jump` says where a formula has a jump that moves with the parameters, if anywhere.
    """

    def __init__(self, density: Density, jump: Callable[[sp.Expr], str | None]) -> None:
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

    def _refuse_jumps(self) -> None:
        if place := next(filter(None, map(self._jump, self._density.scores)), None):
            raise InputError(
                f"the score has a jump that moves with the parameters, at {place}, so connections "
                "and curvature need a closed form, and no rule gave one. Narrow the domain, or fix "
                "the place of the kink. The metric and distances are not affected."
            )


def _is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum)
