"""The routines of a model or of a user's expressions, from the formulas that the kernels run."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product, zip_longest

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.functions.nodes import Select, below
from symgeom.codegen import Plan, Program, make_plan
from symgeom.codegen.differentiable import differentiable_plan
from symgeom.codegen.statements import (
    ITERATION,
    Assign,
    Loop,
    Results,
    Statement,
    numbered,
    pruned,
    reads,
    steps_of,
    updates,
)
from symgeom.codegen.writers.unit import Routine, Unit
from symgeom.errors import InputError
from symgeom.exporting.ridges import Tables, gather, ridge_scores
from symgeom.gradient import inversion
from symgeom.gradient.base import ModelBase
from symgeom.gradient.box import Box
from symgeom.gradient.kernels.tangents import Tangents, require_smooth_terms
from symgeom.gradient.pointwise.bounded import goal_for
from symgeom.gradient.pointwise.factors import Factors, Vector
from symgeom.gradient.pointwise.integrands import INTEGRANDS, Integrands, unpacked
from symgeom.gradient.pointwise.jets import jet, potential_jet, prepared
from symgeom.gradient.pointwise.log_density import LIFT
from symgeom.gradient.pointwise.newton import Search, newton_move
from symgeom.numeric.linalg import pairs

MOST_WRITTEN_TERMS, MOST_PRODUCTS = 1000, 100_000
DIFFERENTIATED = ("jax", "torch")
SUMMARIES = {
    "logpdf": "The log density",
    "score": "The derivative of the log density in each parameter",
    "hessian": "The Hessian G of psi",
    "to_normal": "The gradient g of psi, which has the normal distribution under the model",
    "to_reference": "The gradient g of psi, which has the reference distribution under the model",
    "from_normal": "Newton's method: x, or NaN",
    "from_reference": "Newton's method: x, or NaN",
} | {f"{name}_integrand": summary for name, (_, _, summary) in INTEGRANDS.items()}


def program_routine(
    name: str, summary: str, shape: tuple[int, ...], program: Program, results: Vector, target: str
) -> Routine:
    """Return the routine of a program that has no tables."""
    plan = (differentiable_plan if target in DIFFERENTIATED else make_plan)(program, results)
    steps, outputs = steps_of(plan, target)
    body = function_body(plan.variables, len(plan.params), [*steps, Results(outputs, not shape)])
    return Routine(name, summary, len(plan.variables), shape, body, plan)


def named_routine(
    prefix: str, name: str, width: int, shape: tuple[int, ...], body: Sequence[Statement]
) -> Routine:
    """Return one of the routines in `SUMMARIES`. A map without covariates keeps the shape of x."""
    keeps_shape = name.startswith(("to_", "from_")) and shape == (width,)
    return Routine(prefix + name, SUMMARIES[name], width, shape, body, keeps_shape=keeps_shape)


def function_body(point: Vector, param_count: int, statements: list[Statement]) -> list[Statement]:
    """Return the statements of a function, beginning with those that read its arguments."""
    arguments = reads(point, "point") + reads(numbered("p", param_count), "params")
    return pruned(arguments + statements, set())


class ModelRoutines:
    """The routines of one model for a target. In JAX and PyTorch they can be differentiated.

    A point holds the variables followed by the covariates.
    """

    def __init__(self, model: ModelBase, prefix: str, target: str, tables: bool = True) -> None:
        split, declared = model.evaluator.split, model.lowering.declared
        self.support, self.covariates = model.box, model.evaluator.covariates
        self.evaluator, self.inputs = model.evaluator, model.evaluator.inputs
        self.declared, self._image = declared, "normal" if declared.law.is_normal else "reference"
        self.prefix, self.target, self.m = prefix, target, len(split.variables)
        self.differentiable = target in DIFFERENTIATED
        self.split, self.groups = gather(split) if tables else (split, [])
        if (terms := len(self.split.ridges) + len(split.rest)) > MOST_WRITTEN_TERMS:
            raise InputError(
                f"the potential has {terms} terms of different forms, and export is limited to "
                f"{MOST_WRITTEN_TERMS}. Terms c*f(w.x + b) that share one f are not counted."
            )
        self.x = numbered("x", len(self.inputs))

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.groups, self.m, self.target, self._plan)

    def with_tables(self, unit: Unit) -> Unit:
        """Return the file of the routines, with the tables that they read."""
        return replace(unit, tables=[group.rows for group in self.groups])

    def logpdf(self) -> Routine:
        """Return the routine of log p."""
        program, values = self._start(self.inputs)
        g, G = values[: self.m], values[self.m :]
        square = program.let(_dot(g, g))
        if self.differentiable:  # a singular G that is left out must not reach the gradient
            is_left_out = self.declared.dominates(program, g)
            G = [
                program.let(Select(is_left_out, int(i == j), entry))
                for (i, j), entry in zip(pairs(self.m), G, strict=True)
            ]
        value = self.declared.steps(program, g, Factors(program, G, self.m).log_determinant())
        given = [*self.inputs, *self.split.params]
        # If g is NaN and no argument is, then g has overflowed, and log p is −∞.
        is_finite = is_number(square) & sp.And(*within(self.support, self.split.variables))
        value = Select(is_number(_dot(given, given)), Select(is_finite, value, -sp.oo), sp.nan)
        return self._routine("logpdf", (), program, [value])

    def to_normal(self) -> Routine:
        """Return the routine of g."""
        program, values = self._start(self.inputs)
        g = self._only_inside(values[: self.m])
        return self._routine(f"to_{self._image}", (self.m,), program, g)

    def _only_inside(self, values: Vector) -> list[sp.Expr]:
        """Return NaN outside the support, where a formula may still have a value."""
        is_inside = sp.And(*within(self.support, self.split.variables))
        return [Select(is_inside, value, sp.nan) for value in values]

    def score(self) -> Routine:
        """Return the routine of ∂ₐ log p, from the slopes of log p in g and G."""
        require_smooth_terms(self.evaluator)
        m, (program, values) = self.m, self._start(self.inputs)
        factors = self._lifted_factors(program, values)
        inverse = [factors.solve(list(column)) for column in sp.eye(m).tolist()]
        by_g = self.declared.derivatives(program, values[:m], 1)
        slopes = [by_g.get((i,), sp.S.Zero) for i in range(m)]
        kappa = self.declared.determinant_weight
        slopes += [program.let(kappa * (1 + (i != j)) * inverse[j][i]) for i, j in pairs(m)]
        # In reverse mode, the terms of a saturated softmax would no longer cancel exactly.
        x, params, d = self.split.variables, self.split.params, len(self.split.params)
        rest, others = prepared(sp.Add(*self.split.rest), x), replace(self.split, rest=())
        scores = self._only_inside(
            [
                score + _dot(slopes, jet(derivative(rest, p), x))
                for score, p in zip(ridge_scores(program, others, slopes), params, strict=True)
            ]
        )
        plan = self._plan(program, scores + slopes * bool(self.groups))
        steps, outputs = self._steps(plan, self.x)
        steps += [Results(outputs[:d]), *self.tables.scores(outputs[d:])]
        return self._finished("score", (d,), steps, plan)

    def _lifted_factors(self, program: Program, values: Vector) -> Factors:
        """Return the factors of G, which beside a huge g may be singular only by rounding."""
        m = self.m
        lift = program.let(Select(self.declared.dominates(program, values[:m]), LIFT, 1))
        G = [
            entry * lift if i == j else entry
            for (i, j), entry in zip(pairs(m), values[m:], strict=True)
        ]
        return Factors(program, G, m)

    def hessian(self) -> Routine:
        """Return the routine of G."""
        m, (program, values) = self.m, self._start(self.inputs)
        G = self._only_inside([entry for row in unpacked(values[m:], m) for entry in row])
        return self._routine("hessian", (m, m), program, G)

    def integrand(self, name: str) -> Routine:
        """Return the routine of one of the `INTEGRANDS`."""
        split, m = self.evaluator.split, self.m
        shape = (len(split.params),) * INTEGRANDS[name][1]
        if (size := math.prod(shape) * m * m) > MOST_PRODUCTS:
            raise InputError(
                f"the {name.replace('_', ' ')} of this model needs {size:,} products for each "
                f"point, and export is limited to {MOST_PRODUCTS:,}. Leave it out of include."
            )
        program, values = self._start(self.inputs)
        factors = self._lifted_factors(program, values)
        derived = Tangents(self.evaluator, self.declared).first_derivatives()
        at = Integrands(program, self.declared, values[:m], factors, split, derived)
        entries = [getattr(at, name)(*index) for index in product(*map(range, shape))]
        results = self._only_inside(entries)
        return self._routine(f"{name}_integrand", shape, program, results)

    def from_normal(self) -> Routine:
        """Return the search for the x with g(x) = y, as a function of y and the covariates."""
        m, now, law = self.m, Search.at(self.split.variables), self.declared.law
        y, given = numbered("y", m), self.x[m:]
        iteration, targets = sp.Dummy(), [sp.Dummy() for _ in y]
        program, values = self._start([*now.flat(), *targets, *self.covariates, iteration])
        tolerance = program.let(sp.Rational(law.unit) * inversion.tolerance(iteration))
        goal = goal_for(targets, tolerance, self.support, law)
        after = newton_move(program, now, values, goal)
        state = self.x[:m] + [sp.Symbol(_field_name(now, s)) for s in now.flat()[m:]]
        plan = self._plan(program, after.flat())
        move, outputs = self._steps(plan, [*state, *y, *given, ITERATION])
        start = zip_longest(state, map(sp.Float, self.support.centre), fillvalue=sp.S.Zero)
        is_solved = below(0, state[-1]) & sp.And(*within(law.box, y))
        search: list[Statement] = [
            *(Assign(s, value, "var") for s, value in start),
            Loop("while", inversion.MOST_MOVES, move + updates(state, outputs), y + given + state),
            Results([Select(is_solved, x_i, sp.nan) for x_i in state[:m]]),
        ]
        body = function_body(y + given, len(self.split.params), search)
        return named_routine(self.prefix, f"from_{self._image}", len(self.x), (m,), body)

    def newton(self) -> Routine:
        """Return G⁻¹(y − g), as a function of x, y and the covariates."""
        m, y, targets = self.m, numbered("y", self.m), [sp.Dummy() for _ in range(self.m)]
        program, values = self._start([*self.split.variables, *targets, *self.covariates])
        residual = [program.let(y_i - g_i) for y_i, g_i in zip(targets, values, strict=False)]
        plan = self._plan(program, Factors(program, values[m:], m).solve(residual))
        point = [*self.x[:m], *y, *self.x[m:]]
        steps, outputs = self._steps(plan, point)
        body = function_body(point, len(self.split.params), [*steps, Results(outputs)])
        return Routine("newton", "Newton's step", len(point), (m,), body)

    def _start(self, inputs: Vector) -> tuple[Program, list[sp.Expr]]:
        """Return a program, which also takes the totals of the groups, and the jet."""
        totals = [sp.Dummy() for _ in self.tables.totals]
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
        self, name: str, shape: tuple[int, ...], program: Program, results: Vector
    ) -> Routine:
        steps, outputs = self._steps(plan := self._plan(program, results), self.x)
        return self._finished(name, shape, [*steps, Results(outputs, not shape)], plan)

    def _finished(
        self, name: str, shape: tuple[int, ...], steps: list[Statement], plan: Plan
    ) -> Routine:
        body = function_body(self.x, len(self.split.params), steps)
        routine = named_routine(self.prefix, name, len(self.x), shape, body)
        return routine if self.groups else replace(routine, plan=plan)

    def _steps(self, plan: Plan, inputs: Vector) -> tuple[list[Statement], list[sp.Expr]]:
        steps, outputs = steps_of(plan, self.target, [*inputs, *self.tables.totals])
        return [*self.tables.sums, *steps], outputs


def _dot(a: Vector, b: Vector) -> sp.Expr:
    return sp.Add(*map(sp.Mul, a, b))


def within(box: Box, point: Vector) -> list[sp.Basic]:
    """Return the tests that a point lies in a box, one for each coordinate."""
    found = []
    for x, side, low, high in zip(point, box.intervals, box.low, box.high, strict=True):
        tests = []
        if math.isfinite(low):
            tests.append((sp.Gt if side.left_open else sp.Ge)(x, low, evaluate=False))
        if math.isfinite(high):
            tests.append((sp.Lt if side.right_open else sp.Le)(x, high, evaluate=False))
        found.append(sp.And(*tests))
    return found


def is_number(square: sp.Expr) -> sp.Basic:
    """Return the test that a sum of squares is not NaN."""
    return sp.Ge(square, 0, evaluate=False)


def _field_name(search: Search, symbol: sp.Expr) -> str:
    for name, value in vars(search).items():
        if isinstance(value, Sequence) and symbol in value:
            return f"{name}{value.index(symbol)}"
    return next(name for name, value in vars(search).items() if value == symbol)
