"""Numbers from the array programs of a potential: g, G, log p and the inverse of g."""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from symgeom.codegen.arrays.matrices import added, product
from symgeom.codegen.arrays.nodes import Input, Level, Node
from symgeom.codegen.arrays.rounding import error_bound
from symgeom.codegen.arrays.schedule import Schedule
from symgeom.codegen.arrays.steps import Iteration
from symgeom.gradient.arrays.density import GROWTH, Coordinates, Density, Potential
from symgeom.gradient.arrays.hessian import NARROW, Derivatives
from symgeom.gradient.box import Box
from symgeom.gradient.inversion import Work
from symgeom.gradient.pointwise.log_density import LogDensity
from symgeom.gradient.pointwise.newton import USUAL_MOVES, StateLayout
from symgeom.numeric.blocks import Array, Mask, for_blocks

if TYPE_CHECKING:
    from symgeom.codegen.arrays.tiles import Tiled

LARGEST_WHOLE = 300
"""The most variables for which a full G is cheap beside terms of low rank."""

_PROBES = 4
_MOST_MOVES_IN_ONE_CALL = 100


class Programs:
    """The schedules of a `Density`, each made when it is first needed."""

    def __init__(self, density: Density, backend: str) -> None:
        self.density, self.backend, potential = density, backend, density.potential
        self.layout = StateLayout(potential.x.size, potential.z.size)
        m, self.tolerance = potential.x.size, Input(1, Level.POINTS)
        self.y = Input(m, Level.POINTS)
        self.fields = [
            Input(size, Level.POINTS) for size in [m, m] + [1] * (self.layout.y.start - 3 * m)
        ]
        """Those of a `Search`, after x."""

    @cached_property
    def rows(self) -> dict[Node, slice]:
        """The rows of an array of searches that hold each input of a `move`."""
        potential = self.density.potential
        inputs = [potential.x, *self.fields, self.y, potential.z]
        ends = accumulate(node.size for node in inputs)
        return {node: slice(end - node.size, end) for node, end in zip(inputs, ends, strict=True)}

    @property
    def rank(self) -> int:
        """The rank of the terms of G that are kept apart."""
        return self.density.hessian.V.shape[0]

    def schedule(self, *outputs: Node) -> Schedule:
        """Return the schedule of some nodes."""
        return Schedule(outputs, self.backend)

    @cached_property
    def gradient(self) -> Schedule:
        return self.schedule(self.density.g)

    @cached_property
    def hessian(self) -> Schedule:
        lower, V, M = self.density.hessian
        terms = lower.mirrored(), product(V.T, product(M, V))
        return self.schedule(added(lower.shape, terms).dense())

    @cached_property
    def instability(self) -> Schedule:
        """NaN where G should be one matrix. A large one is worth that only if far more is lost."""
        is_cheap = self.density.g.size <= LARGEST_WHOLE
        return self.schedule(self.density.instability(GROWTH if is_cheap else GROWTH**2))

    @cached_property
    def screened(self) -> Schedule:
        return self.schedule(self.density.screened)

    @cached_property
    def plain(self) -> Schedule:
        return Schedule([self.density.log_density], "numpy")

    @cached_property
    def bounded(self) -> Schedule:
        return Schedule([self.density.log_density, error_bound(self.density.log_density)], "numpy")

    @cached_property
    def move(self) -> Schedule:
        return self.schedule(*self.density.move(self.fields, self.y, self.tolerance))

    @cached_property
    def screened_call(self) -> "Tiled | None":
        """The machine code of `screened`, if that is one call."""
        return self.screened.runs.as_one_call(self.screened.outputs)

    @cached_property
    def search_call(self) -> "Tiled | None":
        """Machine code that repeats the `move`, and gives x and whether it is a solution."""
        x, *_, done = results = self.move.outputs
        feedback = dict(zip(results, [self.density.potential.x, *self.fields], strict=True))
        return self.move.runs.as_one_call(
            [x, done], Iteration(feedback, done, _MOST_MOVES_IN_ONE_CALL)
        )


class ArraysAt:
    """The `programs` at given values of the parameters. What depends on those alone is kept."""

    def __init__(self, programs: Programs, values: Array) -> None:
        self.programs, self.values, self.potential = programs, values, programs.density.potential
        self.known = cache(lambda schedule: self.potential.start(schedule, values))

    @property
    def block(self) -> int:
        """The points that are worth computing together."""
        return self.programs.screened.block

    def map(self, schedule: Schedule, points: Array) -> Array:
        """Return the one output of a schedule, with a row for each row of `points`."""
        (output,), known = schedule.outputs, self.known(schedule)
        out = np.empty((len(points), output.size))

        def work(block: slice) -> None:
            out[block] = schedule.run(known, self.potential.at(points[block].T))[output].T

        for_blocks(work, len(points), schedule.block, schedule.prepare(len(points)))
        return out

    def gradient(self, points: Array) -> Array:
        """Return g, for points of shape (n, m + k)."""
        return self.map(self.programs.gradient, points)

    def needs_whole(self, points: Array) -> Mask:
        """Say at which points it would lose digits to keep the terms of low rank apart."""
        if not self.programs.rank:
            return np.zeros(len(points), bool)
        return np.isnan(self.map(self.programs.instability, points)[:, 0])


class ArrayLowering:
    """Runs a potential as array programs, with G factored in its structure."""

    def __init__(
        self, potential: Potential, declared: LogDensity, support: Box, backend: str
    ) -> None:
        self.potential, self.declared, self.support = potential, declared, support
        self.backend, self.m = backend, potential.x.size
        self.layout = StateLayout(self.m, potential.z.size)
        self.state_rows = self.layout.given.stop
        self._coordinates = Coordinates(declared.law, support)

    def _programs(self, derivatives: Derivatives) -> Programs:
        return Programs(Density(self.potential, derivatives, self._coordinates), self.backend)

    @cached_property
    def whole(self) -> Programs:
        """The programs in which G is one matrix, sparse or full."""
        psi, x = self.potential.psi, self.potential.x
        return self._programs(Derivatives(psi, x)) if self.rank else self.structured

    @property
    def rank(self) -> int:
        """The rank of the terms of G that are kept apart."""
        return self.structured.rank

    @cached_property
    def structured(self) -> Programs:
        """The programs that keep terms of low rank apart, if there are few enough."""
        psi, x = self.potential.psi, self.potential.x
        derivatives = Derivatives(psi, x, self.m // 3 * (self.m > NARROW))
        has_rank = derivatives.hessian and derivatives.hessian.V.shape[0]
        return self._programs(derivatives if has_rank else Derivatives(psi, x))

    @cached_property
    def exact(self) -> tuple["ArrayLowering", list[sp.Expr]]:
        """The potential with its numbers as further parameters, and those numbers unrounded."""
        symbols: dict[sp.Expr, sp.Symbol] = {}
        formula = _without_numbers(self.potential.formula, symbols)
        potential = self.potential.reread(formula, tuple(symbols.values()))
        return ArrayLowering(potential, self.declared, self.support, "numpy"), list(symbols)

    def at(self, values: Sequence[float] | Array) -> ArraysAt:
        """Return the programs at these values. Terms of low rank need the rest to be definite."""
        found = ArraysAt(self.structured, np.array(values, np.float64))
        fails = self.rank and found.needs_whole(self.probes).all()
        return ArraysAt(self.whole, found.values) if fails else found

    @cached_property
    def probes(self) -> Array:
        """A few points inside the support."""
        rng, centre = np.random.default_rng(0), self.support.centre
        x = centre + self.support.room(centre).clip(0, 1) * rng.uniform(-1, 1, (_PROBES, self.m))
        return np.hstack([x, rng.random((_PROBES, self.potential.z.size))])

    def hessian(self, points: Array, values: Sequence[float] | Array) -> Array:
        """Return G, of shape (n, m, m), at points of shape (n, m + k)."""
        at = ArraysAt(self.structured, np.array(values, np.float64))
        return at.map(at.programs.hessian, np.asarray(points, float)).reshape(-1, self.m, self.m)

    def for_density_blocks(self, potential: ArraysAt, work: Work, n: int) -> None:
        for_blocks(work, n, potential.block, potential.programs.screened.prepare(n))

    def advance(self, potential: ArraysAt, state: Array, tolerance: float) -> None:
        programs = potential.programs
        given = {node: state[rows] for node, rows in programs.rows.items()}
        given[programs.tolerance] = np.full_like(state[:1], tolerance)
        found = programs.move.run(potential.known(programs.move), given)
        np.concatenate(
            [found[node] for node in programs.move.outputs], out=state[self.layout.search]
        )

    def for_newton_blocks(self, potential: ArraysAt, work: Work, n: int) -> None:
        for_blocks(work, n, potential.block, potential.programs.move.prepare(USUAL_MOVES * n))


def _without_numbers(expr: sp.Basic, symbols: dict[sp.Expr, sp.Symbol]) -> sp.Basic:
    """Put a symbol for each number that is not a short binary fraction, outside exponents."""
    if isinstance(expr, sp.Expr) and expr.is_number:
        is_short = expr.is_Number and abs(expr) < 2**20 and (1024 * expr % 1).is_zero
        is_kept = is_short or not expr.is_finite
        return expr if is_kept else symbols.setdefault(expr, sp.Dummy(real=True))
    if not expr.args or type(expr) in (sp.Indexed, sp.Tuple):
        return expr
    if expr.is_Pow and expr.exp.is_number:
        return _without_numbers(expr.base, symbols) ** expr.exp
    return expr.func(*(_without_numbers(arg, symbols) for arg in expr.args))
