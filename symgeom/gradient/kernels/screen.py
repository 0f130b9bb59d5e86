"""A cheap test of whether log p can have lost digits, from the sizes of the terms of g and G.

Doubles have seven digits more than log p needs, so crude sizes serve: the largest |f′| and |f″|
over all ridges stand for every one. Where the sizes of a term stay small at thousands of trial
points of all scales, as softplus's do, constants stand for them and the test costs almost nothing.
A point that fails goes on to `recompute`.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Shift
from symgeom.codegen import Program, stabilize
from symgeom.codegen.term_sizes import constant_sizes, rounding_errors
from symgeom.convexity.split import T
from symgeom.gradient.kernels.evaluator import OVERFLOWED, Evaluator, PotentialAt, coefficients
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.gradient.pointwise.factors import Vector
from symgeom.gradient.pointwise.jets import jet, prepared, profile_jet, rest_jet
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array


class Magnitudes(NamedTuple):
    """Bounds on the sums of the absolute values of terms, as arrays or as values of a program."""

    argument: Any
    """Of any affine form in x, and at least 1."""
    gradient: Any
    """Of any entry of g."""
    diagonal: Sequence[Any]
    """Of each entry on the diagonal of G."""


class Screen:
    """The magnitudes of one potential. "Sizes" are a pair, for first and second derivatives."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.split, self._table = (split := evaluator.split), evaluator.table
        bounds: list[Any] = [
            _constant_sizes(f, (T,)) for f in {ridge.profile for ridge in split.ridges}
        ]
        self._ridges = None if None in bounds else np.max([(0, 0), *bounds], axis=0).tolist()
        terms = [term.as_independent(*evaluator.inputs, as_Add=False) for term in split.rest]
        bounds = [_constant_sizes(shape, split.variables) for _, shape in terms]
        self._is_rest_constant = None not in bounds
        self._rest_bounds = np.reshape(bounds if self._is_rest_constant else [], (-1, 2))
        weights = [c for c, _ in terms] if self._is_rest_constant else []
        self._rest_weights = ParameterFunctions(weights, split.params)

    def scales(self, potential: PotentialAt) -> Array:
        """Return the 4 + 3m numbers that the magnitudes need of the parameters."""
        sizes = map(np.abs, (*potential.coefficients, self._rest_weights(potential.values)))
        return self._scales(list(sizes), np.max)

    def _scales(self, sizes: list[Any], largest: Callable[[Any], Any]) -> Any:
        """Take the sizes of the coefficients, as arrays of numbers or of symbols."""
        b, A, c, o, W, weights = sizes
        first = [largest(np.r_[1, b, o]), largest(c @ W), *(weights @ self._rest_bounds)]
        return np.r_[first, list(map(largest, np.vstack([A, W]).T)), A.diagonal(), c @ W**2]

    def at(self, potential: PotentialAt, scales: Array, x: Array, profiles: Array) -> Magnitudes:
        """Return the magnitudes at points of shape (m + k, n), given f′ and f″ of the ridges."""
        ridges, rest, m = self._ridges, None, potential.m
        if ridges is None:
            errors = potential.profile_errors(x)
            ridges = (np.abs(profiles) + (0 if errors is None else errors)).max(axis=1)
            ridges[ridges >= OVERFLOWED] = np.nan
        if not self._is_rest_constant:
            rest = [part.max(axis=0) for part in np.split(potential.rest_sizes(x), [m])]
        return _combined(scales, np.abs(x[:m]), ridges, rest)

    def steps(self, program: Program) -> Magnitudes:
        """Return the magnitudes as values of `program`."""
        x, ridges, rest = self.split.variables, self._ridges, None
        if ridges is None:  # formed as `potential_jet` forms them, so that a plan shares them
            pairs = [
                _size_steps(program, [f.xreplace({T: t}) for f in profile_jet(ridge.profile)], 1)
                for ridge in self.split.ridges
                for t in [program.let(stabilize(ridge.argument(x)))]
            ]
            ridges = [_largest(program, sizes) for sizes in zip(*pairs, strict=True)]
        if not self._is_rest_constant:
            rest = _size_steps(program, rest_jet(self.split), len(x))
        size = cache(lambda e: abs(e) if e.is_number else program.let(Fold(prepared(e, ()))))
        sizes = np.frompyfunc(size, 1, 1)
        given = (*coefficients(np.array(self._table.entries), len(x)), self._rest_weights.entries)
        scales = self._scales(
            [sizes(np.array(a, object)) for a in given], partial(_largest, program)
        )
        scales = np.array([e if e.is_number else program.let(e) for e in map(sp.S, scales)])
        return _combined(scales, np.array(list(map(Fold, x))), ridges, rest)


def _combined(scales: Any, x: Any, ridges: Any, rest: Any) -> Magnitudes:
    """Take |x| and the sizes of the profiles and the rest, all as arrays or all as symbols."""
    (offset, weight, *constant), (along, quadratic, squares) = scales[:4], scales[4:].reshape(3, -1)
    rest, argument = rest or constant, offset + along @ x
    gradient = argument * (1 + weight * ridges[1]) + (weight * ridges[0] + rest[0])
    diagonal = [a + w * ridges[1] + rest[1] for a, w in zip(quadratic, squares, strict=True)]
    return Magnitudes(argument, gradient, diagonal)


def _size_steps(program: Program, jet: Vector, m: int) -> list[sp.Expr]:
    """Return the sizes of a jet. The diagonal bounds the other entries, but not their errors."""
    counts = [1] * m + [int(i == j) for i, j in linalg.pairs(m)]
    errors = rounding_errors(program, jet)
    folded = (value if value.is_nonnegative else Fold(value) for value in jet)
    sizes = [k * value + e for k, value, e in zip(counts, folded, errors, strict=True)]
    return [_largest(program, sizes[:m]), _largest(program, sizes[m:])]


def _largest(program: Program, values: Vector) -> sp.Expr:
    numbers, varying = sp.sift(dict.fromkeys(map(sp.S, values)), lambda v: v.is_number, binary=True)
    first, *others = [v for v in (*varying, max(numbers, default=0)) if v != 0] or [sp.S.Zero]
    return program.let(Shift(first, *others) if others else first) if varying else first


@lru_cache(maxsize=1024)
def _constant_sizes(term: sp.Expr, x: tuple[sp.Symbol, ...]) -> list[float] | None:
    """Return the largest sizes of a term's jet at the trial points, if those are small."""
    if not term.free_symbols <= set(x):
        return None
    program = Program(x)
    return constant_sizes(program, _size_steps(program, jet(prepared(term, x), x), len(x)))
