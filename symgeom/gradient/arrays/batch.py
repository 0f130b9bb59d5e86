"""The derivatives of log p in the parameters, by differentiating its array program.

The score takes one reverse pass, whatever the number of parameters. Metrics and connections take a
forward pass for each direction.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from symgeom.codegen.arrays.calculus import forward, reverse
from symgeom.codegen.arrays.factors import Elimination
from symgeom.codegen.arrays.graph import filled, is_zero, negative, stacked
from symgeom.codegen.arrays.nodes import Alias, Input, Level, Node
from symgeom.codegen.arrays.schedule import Schedule, Values
from symgeom.gradient.arrays.guesses import Layers
from symgeom.gradient.arrays.lowering import ArrayLowering, ArraysAt, Programs
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, Indices, Mask


class ArrayTangents:
    """The schedules of the derivatives, each made when it is first needed."""

    def __init__(self, lowering: ArrayLowering) -> None:
        self.lowering, self.log_density, self._u = lowering, lowering.declared, lowering.potential.u
        self.evaluator = lowering
        self.weights = Input(1, Level.POINTS)
        self.noise = Input(lowering.m, Level.POINTS)
        self.direction = Input(self._u.size, Level.DIRECTION)
        self.other = Input(self._u.size, Level.SECOND_DIRECTION)
        self.scores, self.likelihood = cache(self._scores), cache(self._likelihood)
        self.traces = cache(self._traces)
        self.hessian_product = cache(self._hessian_product)

    def at(self, values: Array, only: Indices | Array | None = None) -> "ArrayTangentsAt":
        """Return the tangents at given values, along all the parameters or `only` some."""
        return ArrayTangentsAt(self, values, only)

    @cached_property
    def is_flat(self) -> bool:
        """Whether g is plainly affine in the parameters."""
        first = forward([self.lowering.structured.density.g], self._u, self.direction)
        return is_zero(forward(first, self._u, self.other)[0])

    @cached_property
    def layers(self) -> Layers:
        """The parts of the potential that a guess places."""
        return Layers(self.lowering)

    def _scores(self, programs: Programs, is_perturbed: bool) -> Schedule:
        density = programs.density
        seeds = {density.log_density: filled(1, 1)} | (
            {density.g: self.noise} if is_perturbed else {}
        )
        return programs.schedule(reverse(seeds, [self._u])[self._u])

    def _traces(self, programs: Programs) -> Schedule:
        seeds = {programs.density.factors.log_determinant: filled(1, 1)}
        return programs.schedule(reverse(seeds, [self._u])[self._u])

    def _likelihood(self, programs: Programs) -> Schedule:
        value = programs.density.log_density
        score = reverse({value: self.weights}, [self._u], is_summed=True)[self._u]
        return programs.schedule(value, score)

    @cached_property
    def likelihood_work(self) -> int:
        """The entries that the score computes for each point."""
        return self.likelihood(self.lowering.structured).work

    def _hessian_product(self, programs: Programs) -> Schedule:
        score = self.likelihood(programs).outputs[1]
        return programs.schedule(negative(*forward([score], self._u, self.direction)))

    @cached_property
    def jet(self) -> list[Node]:
        """g above the stored entries of G, and the slopes of −log p in those."""
        density = self.lowering.whole.density
        g, G = Alias(density.g), Alias(density.hessian.lower.values)
        factors = Elimination(replace(density.hessian.lower, values=G))
        value = density.log_density_of(g, factors.log_determinant)
        slopes = reverse({value: filled(1, -1)}, [g, G])
        return [stacked([g, G]), stacked([slopes[g], slopes[G]])]

    @cached_property
    def first(self) -> Schedule:
        """The derivative of `jet` along `direction`."""
        return self.lowering.whole.schedule(*forward(self.jet, self._u, self.direction))

    @cached_property
    def second(self) -> Schedule:
        """The derivative of `first` along `other`."""
        return self.lowering.whole.schedule(*forward(self.first.outputs, self._u, self.other))


class ArrayTangentsAt:
    """The tangents at given values, along the columns of `basis`."""

    def __init__(
        self, tangents: ArrayTangents, values: Array, only: Indices | Array | None
    ) -> None:
        self.tangents, self.potential = tangents, tangents.lowering.at(values)
        self.only = np.arange(len(values)) if only is None else only
        self.count = self.only.shape[-1]

    @cached_property
    def whole(self) -> ArraysAt:
        """The programs in which G is one matrix."""
        return ArraysAt(self.tangents.lowering.whole, self.potential.values)

    def parts(self, points: Array) -> list[tuple["ArrayTangentsAt", Mask | slice]]:
        """Divide points between these tangents and, where they lose digits, those of `whole`."""
        if not (is_unstable := self.potential.needs_whole(points)).any():
            return [(self, slice(None))]
        other = copy(self)
        other.potential = self.whole
        return [(self, ~is_unstable), (other, is_unstable)]

    def directions(self) -> Iterator[Array]:
        """Yield each direction as a column."""
        for chosen in self.only.T:
            is_chosen = (
                chosen if self.only.ndim == 2 else np.arange(len(self.potential.values)) == chosen
            )
            yield is_chosen.astype(float)[:, np.newaxis]

    def along(self, slopes: Array) -> Array:
        """Return slopes in the parameters, which run along the first axis, in the directions."""
        return self.only.T @ slopes if self.only.ndim == 2 else slopes[self.only.astype(np.intp)]


class ArrayBatch:
    """A block of points, shape (m + k, n). Tangents are gₐ above the stored entries of Gₐ.

    It is one of some blocks with so many `rows` in all, which decide whether compiling pays.
    """

    def __init__(self, at: ArrayTangentsAt, points: Array, rows: int = 0) -> None:
        self.at, self.tangents, self.m = at, at.tangents, at.tangents.lowering.m
        self._points, self._n, self._rows = points, points.shape[1], max(rows, points.shape[1])
        self._programs, self._law = at.potential.programs, self.tangents.log_density.law

    def _run(self, schedule: Schedule, at: ArraysAt, more: Values, passes: int = 1) -> Values:
        schedule.prepare(self._rows * passes)
        return schedule.run(at.known(schedule), at.potential.at(self._points) | more)

    def _slopes(self, schedule: Schedule, more: Values) -> Array:
        slopes = self._run(schedule, self.at.potential, more)[schedule.outputs[0]]
        return np.broadcast_to(self.at.along(slopes), (self.at.count, self._n))

    def _in_each_direction(
        self, schedule: Schedule, at: ArraysAt, more: Values
    ) -> Iterator[Values]:
        known = self._run(schedule, at, more, self.at.count)
        return (schedule.run(known, {self.tangents.direction: v}) for v in self.at.directions())

    def likelihood(self) -> Array:
        """Return the sum of log p, followed by that of the scores."""
        self._law.require_derivatives(1)
        schedule, weights = self.tangents.likelihood(self._programs), np.ones((1, self._n))
        found = self._run(schedule, self.at.potential, {self.tangents.weights: weights})
        value, score = (found[node] for node in schedule.outputs)
        return np.r_[value.sum(), self.at.along(score[:, 0])]

    def scores(self) -> Array:
        """Return ∂ₐ log p, with shape (d, n)."""
        self._law.require_derivatives(1)
        return self._slopes(self.tangents.scores(self._programs, False), {})

    def perturbed_scores(self, size: float) -> Array:
        """Return ∂ₐ log p + ε·gₐ, for ε of random signs and this size in units of the reference."""
        signs = np.random.default_rng(0).choice([-1, 1], (self.m, self._n))
        noise: Values = {self.tangents.noise: size * signs / self._law.unit}
        return self._slopes(self.tangents.scores(self._programs, True), noise)

    def hessian(self, weights: Array) -> Array:
        """Return the weighted sum of the Hessians of −log p."""
        self._law.require_derivatives(2)
        schedule = self.tangents.hessian_product(self._programs)
        more: Values = {self.tangents.weights: weights[np.newaxis]}
        moved = self._in_each_direction(schedule, self.at.potential, more)
        H = self.at.along(np.hstack([found[schedule.outputs[0]] for found in moved]))
        return (H + H.T) / 2

    def first(self) -> tuple[Array, Array]:
        """Return the tangents, shape (d, jet, n), and the Hessian of −log p applied to them."""
        self._law.require_derivatives(2)
        schedule = self.tangents.first
        out = np.empty((2, self.at.count, schedule.outputs[0].size, self._n))
        for a, found in enumerate(self._in_each_direction(schedule, self.at.whole, {})):
            out[0, a], out[1, a] = (found[node] for node in schedule.outputs)
        return out[0], out[1]

    def hessian_sizes(self) -> Array:
        """Return |tr G⁻¹Gₐ|, with shape (d, n). Unlike a norm, it takes one pass for all a."""
        return np.abs(self._slopes(self.tangents.traces(self._programs), {}))

    def hessian_tangents(self) -> Array:
        """Return the matrices L⁻¹GₐL⁻ᵀ, with shape (d, m, m, n)."""
        lowering, changes = self.tangents.lowering, self.first()[0][:, self.m :]
        G = lowering.hessian(self._points.T, self.at.potential.values).transpose(1, 2, 0)
        R, stored = linalg.invert_lower(linalg.cholesky(G)), lowering.whole.density.hessian.lower
        full = np.zeros((len(changes), *G.shape))
        full[:, stored.rows, stored.columns] = full[:, stored.columns, stored.rows] = changes
        return np.einsum("ikn,akln,jln->aijn", R, full, R, optimize=True)

    @property
    def second(self) -> Array:
        """The second tangents, with shape (d, d, jet, n)."""
        return self._second[0]

    def dual_terms(self) -> list[Array]:
        """Return the terms of the second derivatives of the slopes of −log p in g and G."""
        self._law.require_derivatives(3)
        return [self._second[1]]

    @cached_property
    def _second(self) -> Array:
        schedule, directions = self.tangents.second, list(self.at.directions())
        out = np.empty((2, self.at.count, self.at.count, schedule.outputs[0].size, self._n))
        for a, known in enumerate(self._in_each_direction(schedule, self.at.whole, {})):
            for b, direction in enumerate(directions[: a + 1]):
                found = schedule.run(known, {self.tangents.other: direction})
                for part, node in zip(out, schedule.outputs, strict=True):
                    part[a, b] = part[b, a] = found[node]
        return out
