"""The routines of a model that runs as array programs. Its sums stay loops over tables."""

from dataclasses import replace

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Select, below
from symgeom.codegen.arrays.calculus import forward, reverse
from symgeom.codegen.arrays.graph import filled, formula, negative, stacked, total
from symgeom.codegen.arrays.matrices import Matrix
from symgeom.codegen.arrays.nodes import Constant, Input, Level, Node, Product, argument
from symgeom.codegen.arrays.program import ArrayProgram
from symgeom.codegen.arrays.schedule import Schedule
from symgeom.codegen.writers.array_languages import LANGUAGES
from symgeom.codegen.writers.arrays import Writer
from symgeom.codegen.writers.unit import Routine, Unit
from symgeom.errors import InputError
from symgeom.exporting.routines import is_number, named_routine, within
from symgeom.gradient import inversion
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.base import ModelBase
from symgeom.gradient.pointwise.integrands import INTEGRANDS
from symgeom.gradient.pointwise.log_density import DOMINANT

_MOST_TANGENTS = 100  # each is a pass through the program, and is written out
_USUAL_VALUE = 0.25  # of the parameters, at which the structure of G is chosen if none are given


class ArrayRoutines:
    """The same routines as `ModelRoutines` gives."""

    def __init__(
        self, model: ModelBase, values: tuple[float, ...] | None, prefix: str, target: str
    ) -> None:
        self.model, self.prefix, self.writer = model, prefix, Writer(LANGUAGES[target])
        self.programs = model.arrays.at(values or (_USUAL_VALUE,) * len(model.params)).programs
        self.density, self.potential = self.programs.density, model.potential
        self.m, self.width = len(model.variables), len(model.inputs)
        self._image = "normal" if model.law.is_normal else "reference"
        self.program, coordinates = ArrayProgram(()), self.density.coordinates
        x = coordinates.split(self.program, self.potential.x)
        self._is_inside = self.program.every(within(coordinates.support, x))

    def with_tables(self, unit: Unit) -> Unit:
        return replace(unit, definitions=self.writer.definitions())

    def logpdf(self) -> Routine:
        program, density, potential = self.program, self.density, self.potential
        nodes = density.log_density, density.coordinates.log_reference(density.g)
        value, log_q = map(program.symbol, nodes)
        given = (program.symbol(n) for n in (potential.x, potential.z, potential.u) if n.size)
        square = program.total([program.symbol(density.g) ** 2])
        # If g is NaN and no argument is, then g has overflowed, and log p is −∞.
        value = Select(below(log_q, DOMINANT), log_q, value)
        value = Select(is_number(square) & self._is_inside, value, -sp.oo)
        value = Select(is_number(program.total(s**2 for s in given)), value, sp.nan)
        return self._routine("logpdf", (), program.node(value))

    def to_normal(self) -> Routine:
        return self._routine(f"to_{self._image}", (self.m,), self._only_inside(self.density.g))

    def score(self) -> Routine:
        u = self.potential.u
        scores = reverse({self.density.log_density: filled(1, 1)}, [u])[u]
        return self._routine("score", (u.size,), self._only_inside(scores))

    def hessian(self) -> Routine:
        G = self._only_inside(self.programs.hessian.outputs[0])
        return self._routine("hessian", (self.m, self.m), G)

    def integrand(self, name: str) -> Routine:
        """Pair the tangents of (g, G) with those of the slopes of −log p in them."""
        indices, u = INTEGRANDS[name][1], self.potential.u
        if (count := u.size ** (indices - 1)) > _MOST_TANGENTS:
            raise InputError(
                f"the {name.replace('_', ' ')} of this model needs {count:,} tangents, and export "
                f"is limited to {_MOST_TANGENTS}. Bind some parameters, or leave it out of include."
            )
        result: Node = Constant([])
        if directions := list(map(Constant, np.eye(u.size))):
            jet = ArrayTangents(self.model.arrays).jet
            first = [forward(jet, u, v) for v in directions]
            rows = first if indices == 2 else [forward(t, u, v) for t in first for v in directions]
            side = int(name == "dual_connection")
            pair = stacked([t[side] for t in rows]), stacked([t[1 - side] for t in first])
            result = Product(pair, ("ik", "jk", "ij"), {"i": count, "j": u.size, "k": jet[0].size})
        shape = (u.size,) * indices
        return self._routine(f"{name}_integrand", shape, self._only_inside(result))

    def newton(self) -> Routine:
        m, y, columns = self.m, Input(self.m, Level.POINTS), self.writer.columns
        residual = Matrix.full((m, 1), total([y, negative(self.density.g)]))
        inputs: dict[Node, str] = {self.potential.x: columns(0, m), y: columns(m, 2 * m)}
        inputs[self.potential.z] = columns(2 * m, m + self.width)
        lines, value = self._steps(self.density.factors.solve(residual).dense(), inputs)
        body = [self.writer.finished(lines + self.writer.lines("vector", value=value, size=m))]
        return Routine("newton", "Newton's step", m + self.width, (m,), body)

    def _only_inside(self, node: Node) -> Node:
        kept = Select(self._is_inside, self.program.symbol(node), sp.nan)
        return self.program.node(kept) if node.size else node

    def _routine(self, name: str, shape: tuple[int, ...], result: Node) -> Routine:
        x, z, columns = self.potential.x, self.potential.z, self.writer.columns
        lines, value = self._steps(result, {x: columns(0, self.m), z: columns(self.m, self.width)})
        lines += self.writer.lines("vector" if shape else "scalar", value=value, size=result.size)
        return self._finished(name, shape, lines)

    def _finished(self, name: str, shape: tuple[int, ...], lines: list[str]) -> Routine:
        return named_routine(self.prefix, name, self.width, shape, [self.writer.finished(lines)])

    def _steps(self, result: Node, inputs: dict[Node, str]) -> tuple[list[str], str]:
        given = {self.potential.u: self.writer.lines("params")[0], **inputs}
        lines, (value,) = self.writer.steps(Schedule([result]), given)
        return lines, value

    def from_normal(self) -> Routine:
        """Return the search for the x with g(x) = y, as a function of y and the covariates."""
        writer, programs, rows = self.writer, self.programs, self.programs.layout
        iteration, law = Input(1, Level.POINTS), self.density.coordinates.law
        tolerance = formula(sp.Rational(law.unit) * inversion.tolerance(argument(0)), iteration)
        *fields, done = self.density.move(programs.fields, programs.y, tolerance)
        y = self.density.coordinates.split(self.program, programs.y)
        is_possible = self.program.every(within(law.box, y))
        fields[0] = self.program.node(Select(is_possible, self.program.symbol(fields[0]), sp.nan))
        done = self.program.node(Select(is_possible, self.program.symbol(done), 1))

        state, lines = writer.array(rows.given.stop)
        inputs = {node: writer.part(state, at.start, at.stop) for node, at in programs.rows.items()}
        inputs[iteration] = "iteration"
        move, value = self._steps(stacked([*fields, done]), inputs)
        given = {"state": state, "m": self.m, "done": rows.done, "count": inversion.MOST_MOVES}
        start, size = writer.constant(self.model.box.centre), rows.given.stop
        lines += writer.lines("search", start=start, size=size, width=self.width, **given)
        lines += ["    " + line for line in move] + writer.lines("found", value=value, **given)
        return self._finished(f"from_{self._image}", (self.m,), lines)
