"""Guesses at the parameters of an array program, from its structure and the data.

The arguments of the curved formulas are placed one layer after the other: each gets a slope on the
scale of the data and a zero within their range. The other parameters weigh terms of g, which is
then brought to the centre and the width of the reference.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from symgeom.codegen.arrays.calculus import dependents, partial, reverse
from symgeom.codegen.arrays.graph import is_zero
from symgeom.codegen.arrays.nodes import Input, Level, Map, Node, argument
from symgeom.codegen.arrays.schedule import Schedule
from symgeom.gradient.arrays.density import Potential
from symgeom.gradient.arrays.lowering import ArrayLowering
from symgeom.numeric.blocks import Array, Mask

_ROWS = 256
_GUESSES, _FEWEST_GUESSES = 256, 6  # the first is divided by the nonlinear parameters
_RATES = 0.7, 2.5  # the range of the standard deviation of an argument over the rows
_SHARES = 1.0, 0.3, 0.05  # of the spread of g that is given to the terms with weights


class Probe:
    """A node of a potential, and the slopes in the parameters of any combination of its entries."""

    def __init__(self, potential: Potential, node: Node) -> None:
        self._potential, self._seed = potential, Input(node.size, Level.POINTS)
        slopes = reverse({node: self._seed}, [potential.u])[potential.u]
        self._schedule = Schedule([node, slopes], "numpy")

    def __call__(self, u: Array, rows: Array, seed: Array | float = 1.0) -> list[Array]:
        """Return the entries and the slopes, each with a column for each row."""
        schedule, seeds = self._schedule, seed * np.ones((self._seed.size, len(rows)))
        known = self._potential.start(schedule, u)
        found = schedule.run(known, self._potential.at(rows.T) | {self._seed: seeds})
        return [found[node] * np.ones(len(rows)) for node in schedule.outputs]

    def of_entries(self, u: Array, rows: Array, wanted: Array) -> Array:
        """Return for each parameter the mean of what is `wanted` of the entries that it moves."""
        plain, weighted = (self(u, rows[:8], s)[1] for s in (1.0, wanted[:, np.newaxis]))
        return np.nan_to_num(np.vecdot(plain, weighted) / np.vecdot(plain, plain))


class Layers:
    """The `forms` that curved formulas take, from the first layer on, and their other arguments."""

    def __init__(self, lowering: ArrayLowering) -> None:
        potential = lowering.potential
        varying, moved = (dependents([potential.psi], [s]) for s in (potential.x, potential.u))
        forms, shapes = [], []
        for node in (node for node in varying if isinstance(node, Map)):
            for j, arg in enumerate(node.args):
                if arg in moved and arg in varying and not is_zero(partial(node, j, j)):
                    forms.append(arg)
                elif arg in moved and not node.expr.is_polynomial(argument(j)):
                    shapes.append(arg)
        self.forms, self.shapes = (
            [Probe(potential, arg) for arg in dict.fromkeys(args)] for args in (forms, shapes)
        )
        self.gradient = Probe(potential, lowering.structured.density.g)
        self._lowering, self._terms = lowering, sum(form.size for form in set(forms))

    @property
    def per_term(self) -> float:
        """The mean number of nonlinear parameters of a curved term."""
        return max(1, self.nonlinear.sum() / max(1, self._terms))

    @cached_property
    def nonlinear(self) -> Mask:
        """The parameters inside curved formulas."""
        u = np.random.default_rng(0).uniform(0.1, 0.2, self._lowering.potential.u.size)
        found = (
            probe(u, self._lowering.probes)[1].any(axis=1) for probe in self.forms + self.shapes
        )
        return np.logical_or.reduce([np.zeros(len(u), dtype=bool), *found])


class ArrayGuesser:
    """Seeded guesses on a `sample` of the rows. The parameters that are `signed` stay positive."""

    def __init__(
        self, lowering: ArrayLowering, layers: Layers, signed: Mask, sample: Array, seed: int = 0
    ) -> None:
        self._layers, self._signed, self._rows = layers, signed, sample[:_ROWS]
        self._rng, self._m = np.random.default_rng(seed), lowering.m
        normal = np.outer([-1.0, 0, 1], np.ones(self._m))
        low, self._median, high = lowering.declared.law.from_normal(normal)
        self._width = (high - low) / 2

    def batches(self) -> Iterator[list[Array]]:
        """Yield the guesses that suit the formula, and then some that assume nothing of it."""
        constants = [np.full(len(self._signed), value) for value in (0.0, 1e-3, 0.1, 1.0, -1.0)]
        yield self.placing_all_terms() + constants * (not self._layers.nonlinear.any())
        scales = np.outer([1e-3, 0.1, 1, 3], [1, 1, -1]).ravel()
        yield [scale * self._rng.uniform(0.5, 1.5, len(self._signed)) for scale in scales]

    def placing_all_terms(self) -> list[Array]:
        """Return guesses in which every term acts on the rows."""
        nonlinear = self._layers.nonlinear.sum()
        count = np.clip(_GUESSES // nonlinear, _FEWEST_GUESSES, 32) if nonlinear else 1
        return [v for k in range(count) for v in self._weighted(self._placed(k % 4 == 3))]

    def replacing_one_term(self, u: Array) -> list[Array]:
        """Return new guesses, as the terms of a sum are not told apart."""
        return self.placing_all_terms()

    def _placed(self, is_positive: bool) -> Array:
        rng, rows, d = self._rng, self._rows, len(self._signed)
        u = rng.uniform(0.5, 1.5, d) * rng.choice([1, 1, 3])
        signs = np.where(self._signed | is_positive, rng.exponential(size=d), rng.normal(size=d))
        left = self._layers.nonlinear.copy()
        for probe in self._layers.shapes:
            left &= ~probe(u, rows[:8])[1].any(axis=1)
        for probe in self._layers.forms:
            slopes = probe(u, rows)[1]
            own, spread = left & slopes.any(axis=1), slopes.std(axis=1)
            turning = own & (spread > 1e-9 * np.abs(slopes).max(axis=1))
            u[turning] = signs[turning] / spread[turning]
            t = probe(u, rows)[0]
            rates = _RATES[0] * (_RATES[1] / _RATES[0]) ** rng.random(len(t))
            u[turning] *= probe.of_entries(u, rows, rates / t.std(axis=1))[turning]
            t = np.sort(probe(u, rows)[0], axis=1)
            zeros = t[np.arange(len(t)), (rng.uniform(0.1, 0.9, len(t)) * len(rows)).astype(int)]
            u, left = self._shifted(probe, u, own & ~turning, -zeros), left & ~own
        return u

    def _shifted(self, probe: Probe, u: Array, offsets: Mask, change: Array) -> Array:
        """Return `u` with the offsets moved so that the entries change by about so much."""
        slopes = probe(u, self._rows[:1], change[:, np.newaxis])[1][:, 0]
        sizes = probe(u, self._rows[:1], np.sign(self._rng.normal(size=(len(change), 1))))[1]
        sizes = np.maximum(np.abs(probe(u, self._rows[:1])[1]), np.abs(sizes))[:, 0]
        step = np.where(offsets & (sizes > 0), slopes / sizes**2, 0)
        moved = (probe(u + step, self._rows[:1])[0] - probe(u, self._rows[:1])[0])[:, 0]
        return u + step * np.nan_to_num(moved @ change / (moved @ moved))

    def _weighted(self, u: Array) -> Iterator[Array]:
        """Weigh each term by its likeness to x, which is nil off the diagonal of a quadratic."""
        probe, rows, linear = self._layers.gradient, self._rows, ~self._layers.nonlinear
        signs = np.sign(self._rng.normal(size=(self._m, 1)))
        slopes = probe(u, rows, signs)[1], probe(u, rows)[1]
        variance = np.maximum(*(s.var(axis=1) for s in slopes))
        weights = linear & (variance > 1e-18 * np.square(slopes[1]).max(axis=1))
        likeness = probe(u, rows, self._dual)[1].mean(axis=1)
        bare, u = np.where(linear, 0, u), np.where(linear, 0, u)
        u[weights] = (np.where(self._signed, np.abs(likeness), likeness) / variance)[weights]
        spread = np.nan_to_num(probe(u, rows)[0] - probe(bare, rows)[0]).std(axis=1)
        factor = 1 / np.sqrt(np.mean((spread / self._width) ** 2)) if spread.any() else 1
        guesses = [np.where(weights, share * factor * u, u) for share in _SHARES]
        if not linear.all():  # where forms are squared, they set the scale of g themselves
            ratio = np.mean(probe(guesses[-1], rows)[0].std(axis=1) / self._width)
            guesses.append(np.where(linear, 1, ratio**-0.5) * guesses[-1])
        for v in guesses:
            change = self._median - np.median(probe(v, rows)[0], axis=1)
            yield self._shifted(probe, v, linear & ~weights, change)

    @cached_property
    def _dual(self) -> Array:
        """Rows whose mean product with the variables is the diagonal of their spreads."""
        x = self._rows[:, : self._m] - self._rows[:, : self._m].mean(axis=0)
        x = np.nan_to_num(x / x.std(axis=0))
        return len(x) * np.linalg.pinv(x) if 2 * self._m < len(x) else x.T
