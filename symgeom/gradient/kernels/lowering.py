"""Two ways to run g, log p and Newton's method for a few variables, with G factored in a kernel.

They lower the same formulas, and `lowering_for` picks one by the number of ridges. For larger
potentials there is `arrays.lowering`.
"""

import math
from functools import cached_property
from itertools import islice

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Select, below
from symgeom.codegen import Program
from symgeom.codegen.backends import LoopKind
from symgeom.codegen.reverse import ReverseMode
from symgeom.codegen.runner import Runner, runner_for
from symgeom.convexity.split import Split
from symgeom.gradient.box import Box
from symgeom.gradient.inversion import Work
from symgeom.gradient.kernels.evaluator import Evaluator, PotentialAt
from symgeom.gradient.kernels.screen import Magnitudes, Screen
from symgeom.gradient.pointwise.bounded import goal_for, rooms, scale_at
from symgeom.gradient.pointwise.factors import LIMIT, Factors, Vector
from symgeom.gradient.pointwise.jets import potential_jet
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.gradient.pointwise.newton import (
    USUAL_MOVES,
    Search,
    StateLayout,
    newton_move,
    plain_move,
)
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, for_blocks

_LARGEST_UNROLLED = 8  # variables
_LARGEST_REST = 1000  # nodes of the terms that are differentiated as one formula
_MOST_FUSED_RIDGES = 16
_FUSED_NEWTON_BLOCK = 8192
_NO_PARAMS = np.empty(0)


def is_for_kernels(split: Split) -> bool:
    """Say whether a potential is small enough to write out G and its factors."""
    beyond = islice(sp.preorder_traversal(sp.Tuple(*split.rest)), _LARGEST_REST, None)
    return len(split.variables) <= _LARGEST_UNROLLED and next(beyond, None) is None


def lowering_for(evaluator: Evaluator, log_density: LogDensity, support: Box) -> "Unrolled":
    """Return the quickest way to run this potential."""
    is_small = len(evaluator.ridges) <= _MOST_FUSED_RIDGES
    return (Fused if is_small else Unrolled)(evaluator, log_density, support)


class Unrolled:
    """Matrix products give g and G, and one kernel factors G and does the rest.

    `x` has shape (m + k, n): the variables above the covariates.
    """

    loop: LoopKind = "rows"

    def __init__(self, evaluator: Evaluator, log_density: LogDensity, support: Box) -> None:
        self.evaluator, self.declared, self.m = evaluator, log_density, evaluator.m
        self.support, self.layout = support, StateLayout(self.m, len(evaluator.covariates))

    @cached_property
    def screen(self) -> Screen:
        return Screen(self.evaluator)

    @property
    def state_rows(self) -> int:
        """The rows of the array that `advance` works on."""
        return len(self._newton.plan.variables)

    def advance(self, potential: PotentialAt, state: Array, tolerance: float) -> None:
        params = [tolerance, *self._supply(potential, state)]
        self._newton.run(state, np.array(params), state[self.layout.search])

    def for_newton_blocks(self, potential: PotentialAt, work: Work, n: int) -> None:
        is_fused = [part.prepare(USUAL_MOVES * n) for part in (self._newton, potential)]
        for_blocks(work, n, potential.block, all(is_fused))

    @cached_property
    def _newton(self) -> Runner:
        now, y, tolerance = Search.at(self.evaluator.split.variables), _fresh(self.m), sp.Dummy()
        program = Program([*now.flat(), *y, *self.evaluator.covariates], [tolerance])
        goal = goal_for(y, tolerance, self.support, self.declared.law)
        after = newton_move(program, now, self._jet(program), goal)
        return runner_for(program, after.flat(), self.evaluator.backend, self.loop)

    @cached_property
    def density_kernel(self) -> Runner:
        """The kernel of log p and of its screen."""
        program = Program([])
        return runner_for(program, [self._log_density(program)], self.evaluator.backend)

    def _log_density(self, program: Program, *conditions: sp.Basic) -> sp.Expr:
        jet, sizes = self._jet(program), self._magnitudes(program)
        factors = Factors(program, jet[self.m :], self.m)
        determinant, passes = factors.determinant(sizes.diagonal, sizes.argument)
        scales = scale_at(program, jet[: self.m], self.declared.law)
        passes += [sizes.gradient < LIMIT * scale for scale in dict.fromkeys(scales)]
        log_determinant = sp.log(Select(sp.And(*passes, *conditions), determinant, sp.nan))
        return self.declared.plain_steps(program, jet[: self.m], log_determinant)

    def _magnitudes(self, program: Program) -> Magnitudes:
        argument, gradient, *diagonal = _more_inputs(program, self.m + 2)
        return Magnitudes(argument, gradient, diagonal)

    def log_density(self, potential: PotentialAt, scales: Array, x: Array, out: Array) -> None:
        """Write log p to `out`, of shape (1, n), with NaN where the screen does not pass it."""
        rows = np.empty((len(self.density_kernel.plan.variables), x.shape[1]))
        jet, sizes = np.split(rows, [-self.m - 2])
        profiles = potential.jet_and_profiles(x, out=jet)[1]
        argument, gradient, diagonal = self.screen.at(potential, scales, x, profiles)
        for row, size in zip(sizes, [argument, gradient, *diagonal], strict=True):
            row[:] = size
        self.density_kernel.run(rows, _NO_PARAMS, out)

    def for_density_blocks(self, potential: PotentialAt, work: Work, n: int) -> None:
        if is_fused := potential.prepare(n):
            self.density_kernel.prepare(math.inf)  # NumPy's many small calls would stall threads
        for_blocks(work, n, potential.block, is_fused)

    def _jet(self, program: Program) -> Vector:
        return _more_inputs(program, self.m + len(linalg.pairs(self.m)))

    def _supply(self, potential: PotentialAt, state: Array) -> Array:
        """Fill in the supplied rows of `state`, and return the parameters that `_jet` added."""
        x, given = state[self.layout.x], state[self.layout.given]
        state[self.layout.supplied] = potential.jet(np.vstack([x, given]) if len(given) else x)
        return _NO_PARAMS


class Fused(Unrolled):
    """One kernel does everything, from x on."""

    loop: LoopKind = "iteration"

    @cached_property
    def gradient_kernel(self) -> Runner:
        """The kernel of g."""
        program = Program(self.evaluator.inputs)
        return runner_for(program, self._jet(program)[: self.m], self.evaluator.backend, "points")

    @cached_property
    def density_kernel(self) -> Runner:
        program = Program(self.evaluator.inputs)
        value = self._log_density(program, self._is_inside)
        return runner_for(program, [value], self.evaluator.backend, "points")

    @property
    def _is_inside(self) -> sp.Basic:
        """The condition that x lies strictly inside the support."""
        sides = rooms(self.evaluator.split.variables, self.support)
        return sp.And(*(below(0, room) for side in sides for room in side))

    def _magnitudes(self, program: Program) -> Magnitudes:
        return self.screen.steps(program)

    @cached_property
    def plain_newton(self) -> Runner:
        """The kernel of `plain_move`, on a state of x and a flag, followed by y and covariates."""
        x, y, tolerance = self.evaluator.split.variables, _fresh(self.m), sp.Dummy()
        program = Program([*x, sp.Dummy(), *y, *self.evaluator.covariates], [tolerance])
        after = plain_move(program, x, self._jet(program), y, tolerance)
        return runner_for(program, after, self.evaluator.backend, self.loop)

    def solve_few(self, params: Array, y: Array, start: Array) -> Array | None:
        """Return the x with g(x) = y for a few rows y, unless that takes unusually many moves.

        `params` holds the tolerance followed by the values.
        """
        rows, state = self.layout, np.zeros((len(y), self.layout.given.stop))
        state[:, rows.x], state[:, rows.y.start :] = start, y
        for _ in range(4 * USUAL_MOVES):
            moved = self._newton.run_few(state.ravel(), params).reshape(len(y), -1)
            if all(moved[:, rows.done].tolist()):
                return moved[:, rows.x].copy()
            state[:, rows.search] = moved
        return None

    @cached_property
    def score_kernel(self) -> Runner:
        """The kernel of log p, unscreened but for the support, and of the score."""
        program, params = Program(self.evaluator.inputs), self.evaluator.split.params
        gradient, jet = ReverseMode(program, params).gradient, self._jet(program)
        log_determinant = Factors(program, jet[self.m :], self.m).log_determinant()
        slopes = gradient(
            value := self.declared.plain_steps(program, jet[: self.m], log_determinant)
        )
        value = Select(self._is_inside, value, sp.nan)
        outputs = [value, *(slopes.get(a, sp.S.Zero) for a in range(len(params)))]
        return runner_for(program, outputs, self.evaluator.backend, "points")

    def for_newton_blocks(self, potential: PotentialAt, work: Work, n: int) -> None:
        for_blocks(work, n, _FUSED_NEWTON_BLOCK, self._newton.prepare(USUAL_MOVES * n))

    def _jet(self, program: Program) -> Vector:
        program.params = [*program.params, *self.evaluator.split.params]
        return potential_jet(program, self.evaluator.split)

    def _supply(self, potential: PotentialAt, state: Array) -> Array:
        return potential.values


def _fresh(count: int) -> list[sp.Symbol]:
    return [sp.Dummy() for _ in range(count)]


def _more_inputs(program: Program, count: int) -> list[sp.Symbol]:
    added = _fresh(count)
    program.variables = [*program.variables, *added]
    return added
