"""Numbers for g and G.

Matrix products apply the directions of the ridges, so only one small kernel is compiled for each
distinct profile.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Shift
from symgeom.algebra.signature import Symbols
from symgeom.codegen import Program
from symgeom.codegen.runner import Runner, runner_for
from symgeom.codegen.term_sizes import rounding_errors
from symgeom.convexity.split import Ridge, Split, T
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.gradient.pointwise.jets import profile_jet, rest_jet
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, for_blocks

ProfileKernel = tuple[slice, Runner, list[int]]
"""The ridges of one profile, a kernel of their arguments, and the parameters that it takes."""

OVERFLOWED = 1e300  # stands in for an overflowed f′ or f″, as a matrix product would form 0·∞


class Evaluator:
    """The kernels of one potential, each derived when it is first needed.

    A point holds the m variables followed by the k `covariates`, and those are the `inputs`.
    """

    def __init__(self, split: Split, backend: str = "auto", covariates: Symbols = ()) -> None:
        self.split = split = _with_covariates_in_rest(split, covariates) if covariates else split
        self.backend, self.m = backend, len(split.variables)
        self.covariates, self.inputs = covariates, split.variables + covariates
        self._groups: dict[sp.Expr, list[Ridge]] = defaultdict(list)
        for ridge in split.ridges:
            self._groups[ridge.profile].append(ridge)
        self.ridges = [ridge for group in self._groups.values() for ridge in group]

    def at(self, values: Sequence[float] | Array) -> "PotentialAt":
        """Return the potential with these values of the parameters."""
        return PotentialAt(self, numbers := np.array(values, np.float64), self.table(numbers))

    def hessian(self, x: Array, values: Sequence[float] | Array) -> Array:
        """Return G, of shape (n, m, m), at points of shape (n, m + k)."""
        with np.errstate(all="ignore"):
            return linalg.unpack(self.at(values).jet(np.asarray(x, float).T)[self.m :].T, axis=1)

    @cached_property
    def table(self) -> ParameterFunctions:
        """b, the packed A, and the weight, offset and direction of each ridge."""
        A = self.split.quadratic.tolist()
        entries = [*self.split.linear, *(A[i][j] for i, j in linalg.pairs(self.m))]
        entries += [e for r in self.ridges for e in (r.weight, r.offset, *r.direction)]
        return ParameterFunctions(entries, self.split.params)

    def _by_profile(self, kernel: Callable[..., Runner | None]) -> list[ProfileKernel]:
        found, start = [], 0
        for profile, group in self._groups.items():
            symbols = profile.free_symbols
            used = [a for a, p in enumerate(self.split.params) if p in symbols]
            if runner := kernel(profile, tuple(self.split.params[a] for a in used), self.backend):
                found.append((slice(start, start + len(group)), runner, used))
            start += len(group)
        return found

    @cached_property
    def profiles(self) -> list[ProfileKernel]:
        """The kernels of f′ and f″."""
        return self._by_profile(_profile_runner)

    @cached_property
    def profile_errors(self) -> list[ProfileKernel]:
        """The kernels of the `rounding_errors` of f′ and f″, for the profiles that have any."""
        return self._by_profile(_error_runner)

    @cached_property
    def rest_sizes(self) -> Runner:
        """The kernel of the absolute jet of the rest, plus its `rounding_errors`."""
        program, jet = Program(self.inputs, self.split.params), rest_jet(self.split)
        sizes = map(sp.Add, map(Fold, jet), rounding_errors(program, jet))
        return runner_for(program, list(sizes), "numpy")

    @cached_property
    def rest(self) -> Runner | None:
        """The kernel of the jet of the rest."""
        return self.runner(rest_jet(self.split)) if self.split.rest else None

    def runner(self, outputs: Sequence[sp.Expr]) -> Runner:
        """Return a kernel of stable formulas in the inputs and the parameters."""
        return runner_for(Program(self.inputs, self.split.params), outputs, self.backend)


def _with_covariates_in_rest(split: Split, covariates: Symbols) -> Split:
    """Return a split in which no coefficient changes from point to point."""
    x, A, rest = split.variables, split.quadratic.as_mutable(), list(split.rest)

    def fixed_part(entry: sp.Expr, monomial: sp.Expr) -> sp.Expr:
        fixed, varying = entry.as_independent(*covariates, as_Add=True)
        rest.extend(term * monomial for term in sp.Add.make_args(varying) if term != 0)
        return fixed

    linear = tuple(map(fixed_part, split.linear, x))
    for i, j in linalg.pairs(len(x)):
        A[i, j] = A[j, i] = fixed_part(A[i, j], x[i] * x[j] / (1 + (i == j)))
    moving, ridges = sp.sift(split.ridges, lambda r: r.term(x).has(*covariates), binary=True)
    rest += [ridge.term(x) for ridge in moving]
    quadratic = A.as_immutable()
    return replace(
        split, quadratic=quadratic, linear=linear, ridges=tuple(ridges), rest=tuple(rest)
    )


@lru_cache(maxsize=1024)
def _profile_runner(profile: sp.Expr, params: tuple[sp.Symbol, ...], backend: str) -> Runner:
    program = Program([T], params)
    # `Shift` is the maximum, and on both back ends it keeps a NaN in its second argument.
    values = map(program.let, profile_jet(profile))
    bounded = [Shift(-OVERFLOWED, -Shift(-OVERFLOWED, -f)) for f in values]
    return runner_for(program, bounded, backend)


@lru_cache(maxsize=1024)
def _error_runner(profile: sp.Expr, params: tuple[sp.Symbol, ...], backend: str) -> Runner | None:
    errors = rounding_errors(program := Program([T], params), profile_jet(profile))
    return runner_for(program, errors, backend) if any(errors) else None


def coefficients(table: Array, m: int) -> tuple[Array, Array, Array, Array, Array]:
    """Return b, A, and the ridges' weights, offsets and directions, from `Evaluator.table`."""
    b, packed, ridges = np.split(table, [m, m + len(linalg.pairs(m))])
    ridges = ridges.reshape(-1, m + 2)
    return b, linalg.unpack(packed), ridges[:, 0], ridges[:, 1], ridges[:, 2:].copy()


class PotentialAt:
    """A potential at given values. `x` and jets hold a column for each point.

    Sums are formed in the precision of `table`, which holds the values of `Evaluator.table`.
    """

    def __init__(self, evaluator: Evaluator, values: Array, table: Array) -> None:
        self.evaluator, self.values, self.m = evaluator, values, evaluator.m
        m, (rows, columns) = self.m, linalg.triangle(self.m)
        self.coefficients = b, A, weights, offsets, self.directions = coefficients(table, m)
        self._to_arguments = np.column_stack([offsets, self.directions])
        with np.errstate(all="ignore"):
            self.squares = self.directions[:, rows] * self.directions[:, columns]
            # These act on (1, x, f′) and on (f″, 1), which `_terms` stacks.
            self._to_gradient = np.column_stack([b, A, self.directions.T * weights])
            self._to_hessian = np.column_stack([self.squares.T * weights, A[rows, columns]])
        self.block = 64 * int(np.clip(2**11 // (len(weights) + m * m // 4 + 1), 1, 64))

    def prepare(self, points: int) -> bool:
        """Choose the back ends of `jet` for so many points, and return whether all are compiled."""
        evaluator = self.evaluator
        fused = [run.prepare(points * (k.stop - k.start)) for k, run, _ in evaluator.profiles]
        fused += [evaluator.rest.prepare(points)] if evaluator.rest else []
        return bool(fused) and all(fused)

    def _terms(self, x: Array) -> Array:
        """Return 1, x, every ridge's f′, every ridge's f″, and 1 again, stacked."""
        m, n, count = self.m, x.shape[1], len(self.directions)
        terms = np.empty((m + 2 + 2 * count, n), self.directions.dtype)
        terms[0], terms[1 : m + 1], terms[-1] = 1, x[:m], 1
        profiles = terms[m + 1 : -1].reshape(2, count, n)
        linalg.product(self._to_arguments, terms[: m + 1], out=profiles[0])
        rounded = profiles.astype(np.float64, copy=False)  # kernels work in doubles
        self._run(self.evaluator.profiles, rounded[0], rounded)
        if rounded is not profiles:
            profiles[:] = rounded
        return terms

    def _run(self, kernels: list[ProfileKernel], t: Array, out: Array) -> Array:
        for group, runner, used in kernels:
            runner.run(t[group].reshape(1, -1), self.values[used], out[:, group].reshape(2, -1))
        return out

    def profile_errors(self, x: Array) -> Array | None:
        """Return the `rounding_errors` of f′ and f″ of every ridge, or None if there are none."""
        if not self.evaluator.profile_errors:
            return None
        t = (self._to_arguments[:, :1] + self.directions @ x[: self.m]).astype(np.float64)
        return self._run(self.evaluator.profile_errors, t, np.zeros((2, *t.shape)))

    def rest_sizes(self, x: Array) -> Array:
        """Return the absolute jet of the rest, plus its `rounding_errors`."""
        return self.evaluator.rest_sizes.run(x, self.values)

    def jet(self, x: Array) -> Array:
        """Return g above the packed G."""
        return self.jet_and_profiles(x)[0]

    def jet_and_profiles(self, x: Array, out: Array | None = None) -> tuple[Array, Array]:
        """Return the jet, and f′ and f″ of every ridge, with shape (2, ridges, n)."""
        m, n, terms, count = self.m, x.shape[1], self._terms(x), len(self.directions)
        jet = np.empty((m + len(self._to_hessian), n), terms.dtype) if out is None else out
        linalg.product(self._to_gradient, terms[: m + 1 + count], out=jet[:m])
        linalg.product(self._to_hessian, terms[m + 1 + count :], out=jet[m:])
        if self.evaluator.rest:
            jet += self.evaluator.rest.run(x, self.values)
        return jet, terms[m + 1 : -1].reshape(2, count, n)

    def gradient(self, points: Array) -> Array:
        """Return g, for points of shape (n, m + k)."""
        out = np.empty((len(points), self.m))

        def work(block: slice) -> None:
            out[block] = self.jet(points[block].T)[: self.m].T

        for_blocks(work, len(points), self.block, self.prepare(len(points)))
        return out
