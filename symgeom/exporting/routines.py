"""The routines of a model or of a user's expressions, from the formulas that the kernels run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import Literal

import sympy as sp

from symgeom.algebra.functions.nodes import Select, below
from symgeom.codegen import Plan, Program, make_plan
from symgeom.codegen.declared import Declared
from symgeom.codegen.differentiable import differentiable_plan
from symgeom.codegen.statements import (
    ITERATION,
    Assign,
    Entry,
    Loop,
    Results,
    Statement,
    numbered,
    pruned,
    reads,
    steps_of,
    updates,
)
from symgeom.codegen.writers.unit import Routine, Rows
from symgeom.convexity.split import Split
from symgeom.errors import InputError
from symgeom.exporting.ridges import Group, gather
from symgeom.gradient import inversion, pointwise
from symgeom.gradient.evaluator import Evaluator
from symgeom.gradient.jets import jet, potential_jet
from symgeom.gradient.log_density import LIFT, LogDensity
from symgeom.gradient.pointwise import Factors, Search, Vector
from symgeom.gradient.tangents import Tangents
from symgeom.numeric.linalg import pairs

MOST_VARIABLES, MOST_WRITTEN_TERMS = 32, 1000
DIFFERENTIATED = ("jax", "torch")


def expression_routine(declared: Declared, name: str, target: str) -> Routine:
    """Return the routine of a user's own expressions."""
    plan = (differentiable_plan if target in DIFFERENTIATED else make_plan)(*declared.program())
    steps, outputs = steps_of(plan, target)
    body = _body(plan.variables, len(plan.params), [*steps, Results(outputs, not declared.shape)])
    summary = "The formula in the header"
    return Routine(name, summary, len(plan.variables), declared.shape, body, plan)


def _body(point: Vector, param_count: int, statements: list[Statement]) -> list[Statement]:
    """Return the statements of a function, beginning with those that read its arguments."""
    arguments = reads(point, "point") + reads(numbered("p", param_count), "params")
    return pruned(arguments + statements, set())


class ModelRoutines:
    """The routines of one potential for a target. In JAX and PyTorch they can be differentiated."""

    def __init__(self, split: Split, declared: LogDensity, prefix: str, target: str) -> None:
        self.declared, self._image = declared, "normal" if declared.law.is_normal else "reference"
        self.prefix, self.target, self.m = prefix, target, len(split.variables)
        self.differentiable = target in DIFFERENTIATED
        if self.m > MOST_VARIABLES:
            raise InputError(
                f"the model has {self.m} variables, and export is limited to {MOST_VARIABLES}, as "
                "it writes out the factors of the Hessian. Use the model's own methods."
            )
        self.split, self.groups = gather(split)
        if (terms := len(self.split.ridges) + len(split.rest)) > MOST_WRITTEN_TERMS:
            raise InputError(
                f"the potential has {terms} terms of different forms, and export is limited to "
                f"{MOST_WRITTEN_TERMS}. Terms c*f(w.x + b) that share one f are not counted."
            )
        self.x = numbered("x", self.m)
        self.entries = [f"g{i}" for i in range(self.m)] + [f"G{i}_{j}" for i, j in pairs(self.m)]
        self.totals = [sp.Symbol(f"sum_{entry}") for entry in self.entries] if self.groups else []

    def logpdf(self) -> Routine:
        """Return the routine of log p."""
        program, values = self._start(self.split.variables)
        g, G = values[: self.m], values[self.m :]
        square = program.let(_dot(g, g))
        if (
            self.differentiable
        ):  # where log det G is left out, a singular G must not reach the gradient
            is_left_out = self.declared.dominates(program, g)
            G = [
                program.let(Select(is_left_out, int(i == j), entry))
                for (i, j), entry in zip(pairs(self.m), G, strict=True)
            ]
        value = self.declared.steps(program, g, Factors(program, G, self.m).log_determinant())
        given = [*self.split.variables, *self.split.params]
        # If g is NaN and no argument is, then g has overflowed, and log p is −∞.
        value = Select(
            _is_number(_dot(given, given)), Select(_is_number(square), value, -sp.oo), sp.nan
        )
        return self._routine("logpdf", "The log density", (), program, [value])

    def to_normal(self) -> Routine:
        """Return the routine of g."""
        program, values = self._start(self.split.variables)
        summary = f"The gradient g of psi, which has the {self._image} distribution under the model"
        routine = self._routine(f"to_{self._image}", summary, (self.m,), program, values[: self.m])
        return replace(routine, keeps_shape=True)

    def score(self) -> Routine:
        """Return the routine of ∂ₐ log p, which pairs the jet of ∂ₐψ with the slopes of log p."""
        m, (program, values) = self.m, self._start(self.split.variables)
        # Beside a huge g, G may be singular only by rounding.
        lift = program.let(Select(self.declared.dominates(program, values[:m]), LIFT, 1))
        G = [
            entry * lift if i == j else entry
            for (i, j), entry in zip(pairs(m), values[m:], strict=True)
        ]
        factors = Factors(program, G, m)
        inverse = [factors.solve(list(column)) for column in sp.eye(m).tolist()]
        covector = list(self.declared.derivatives(program, values[:m], 1).values())
        kappa = self.declared.determinant_weight
        covector += [program.let(kappa * (1 + (i != j)) * inverse[j][i]) for i, j in pairs(m)]
        scores, groups = (
            self._scores(self.split, covector),
            [g for g in self.groups if g.split.params],
        )
        slopes = [sp.Symbol(f"by_{entry}") for entry in self.entries] if groups else []
        loops = [self._term_scores(group, slopes) for group in groups]
        summary = "The derivative of the log density in each parameter"
        named = dict(zip(slopes, covector, strict=False))
        return self._routine("score", summary, (len(scores),), program, scores, named, loops)

    def from_normal(self) -> Routine:
        """Return the search for the x with g(x) = y, as a function of its start and y."""
        m, now, y = self.m, Search.at(self.split.variables), numbered("y", self.m)
        iteration, targets = sp.Dummy(), [sp.Dummy() for _ in y]
        program, values = self._start([*now.flat(), *targets, iteration])
        tolerance = sp.Rational(self.declared.law.unit) * inversion.tolerance(iteration)
        after = pointwise.newton_move(
            program, now, values, pointwise.Goal(targets, program.let(tolerance))
        )
        state = self.x + [sp.Symbol(_field_name(now, s)) for s in now.flat()[m:]]
        move, outputs = self._steps(self._plan(program, after.flat()), [*state, *y, ITERATION])
        start = numbered("start", m)
        search: list[Statement] = [
            *(
                Assign(s, value, "var")
                for s, value in zip_longest(state, start, fillvalue=sp.S.Zero)
            ),
            Loop("while", inversion.MOST_MOVES, move + updates(state, outputs), y + state),
            Results([Select(below(0, state[-1]), x_i, sp.nan) for x_i in self.x]),
        ]
        body = _body(start + y, len(self.split.params), search)
        summary = "Newton's method for g(x) = y, from a start and y: x, or NaN"
        return Routine(f"{self.prefix}from_{self._image}", summary, 2 * m, (m,), body)

    def _scores(self, split: Split, covector: Vector) -> list[sp.Expr]:
        derived = Tangents(Evaluator(split), self.declared).first_derivatives()
        return [
            _dot(covector, jet(derived[a,], split.variables)) if (a,) in derived else sp.S.Zero
            for a in range(len(split.params))
        ]

    def _start(self, inputs: Vector) -> tuple[Program, list[sp.Expr]]:
        """Return a program, which also takes the totals of the groups, and the jet."""
        totals = [sp.Dummy() for _ in self.totals]
        program = Program([*inputs, *totals], self.split.params)
        values = potential_jet(program, self.split)
        if totals:
            values = [program.let(a + b) for a, b in zip(values, totals, strict=True)]
        return program, values

    def _plan(self, program: Program, outputs: Vector) -> Plan:
        if self.differentiable:
            return differentiable_plan(program, outputs, cusps=True)
        return make_plan(program, outputs)

    def _routine(
        self,
        name: str,
        summary: str,
        shape: tuple[int, ...],
        program: Program,
        results: Vector,
        named: Mapping[sp.Symbol, sp.Expr] | None = None,
        loops: Sequence[Loop] = (),
    ) -> Routine:
        """Return a routine whose `loops`, which read the `named` values, add to its results."""
        named, size = named or {}, len(results)
        plan = self._plan(program, [*results, *named.values()])
        steps, outputs = self._steps(plan, self.x)
        steps += [*map(Assign, named, outputs[size:]), Results(outputs[:size], not shape), *loops]
        body = _body(self.x, len(self.split.params), steps)
        return Routine(
            self.prefix + name, summary, self.m, shape, body, None if self.groups else plan
        )

    def _steps(self, plan: Plan, inputs: Vector) -> tuple[list[Statement], list[sp.Expr]]:
        steps, outputs = steps_of(plan, self.target, [*inputs, *self.totals])
        return [*self._sums, *steps], outputs

    @cached_property
    def _sums(self) -> list[Statement]:
        """The statements that add up the jets of the groups."""
        statements: list[Statement] = [Assign(total, sp.S.Zero, "var") for total in self.totals]
        for group in self.groups:
            program = Program([*group.split.variables, *group.numbers], group.split.params)
            plan = self._plan(program, potential_jet(program, group.split))
            statements.append(self._loop(group.rows, plan, self.x, self.totals, "add"))
        return statements

    def _term_scores(self, group: Group, slopes: Vector) -> Loop:
        """Return the loop that adds the scores of a group, given the slopes of log p in g and G."""
        rows, split, weights = group.rows, group.split, [sp.Dummy() for _ in slopes]
        program = Program([*split.variables, *weights, *group.numbers], split.params)
        plan = self._plan(program, self._scores(split, weights))
        places = [Entry("positions", (rows.label, j)) for j in range(len(split.params))]
        return self._loop(rows, plan, [*self.x, *slopes], places, "scatter")

    def _loop(
        self,
        rows: Rows,
        plan: Plan,
        inputs: Vector,
        targets: Sequence[sp.Symbol | Entry],
        kind: Literal["add", "scatter"],
    ) -> Loop:
        numbers, params = numbered("a", len(rows.numbers[0])), numbered("q", len(plan.params))
        steps, outputs = steps_of(plan, self.target, [*inputs, *numbers, *params], "u")
        body = reads(numbers, "numbers", rows.label) + reads(params, "term params", rows.label)
        sums = [Assign(*pair, kind) for pair in zip(targets, outputs, strict=True) if pair[1] != 0]
        return Loop("sum", len(rows.numbers), [*body, *steps, *sums])


def _dot(a: Vector, b: Vector) -> sp.Expr:
    return sp.Add(*map(sp.Mul, a, b))


def _is_number(square: sp.Expr) -> sp.Basic:
    """Return the test that a sum of squares is not NaN."""
    return sp.Ge(square, 0, evaluate=False)


def _field_name(search: Search, symbol: sp.Expr) -> str:
    for name, value in vars(search).items():
        if isinstance(value, Sequence) and symbol in value:
            return f"{name}{value.index(symbol)}"
    return next(name for name, value in vars(search).items() if value == symbol)
