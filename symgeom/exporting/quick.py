"""The quick paths of log p and of the score in C, for the points at which nothing is extreme.

They take the `moderate` forms, one logarithm for all of det G, and the determinant lemma where G
is a diagonal plus a low rank. Each tests its own result, and else calls the general routine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symgeom.algebra.functions.nodes import Fold, below, equal
from symgeom.codegen import Plan, Program
from symgeom.codegen.moderate import flagged, moderate_plan
from symgeom.codegen.reverse import ReverseMode
from symgeom.codegen.statements import Require, Results
from symgeom.codegen.writers.unit import Routine
from symgeom.exporting.ridges import Tables
from symgeom.exporting.routines import ModelRoutines, function_body, is_number, within
from symgeom.gradient.base import ModelBase
from symgeom.gradient.pointwise.factors import Vector, determinant, updated_determinant
from symgeom.gradient.pointwise.jets import Jet
from symgeom.gradient.pointwise.log_density import DOMINANT

_MOST_ENTRIES = 80  # of the packed G that are not 0; beyond, a second elimination is too long
_LARGEST_WRITTEN_OUT = 1000  # about twice the operations of the ridges
_LEAST_LOG_Q = -1e4  # for a score in reverse mode, if terms that are not ridges may cancel in it
_FAR = sp.Symbol("far")  # the count of the terms in tables whose exponents are not moderate


def _are_finite(values: Vector) -> sp.Basic:
    return below(Fold(sp.Add(*values)), sp.oo)


class QuickPaths(ModelRoutines):
    """Adds quick paths to the general routines of a model. Short tables are written out."""

    def __init__(self, model: ModelBase) -> None:
        split = model.evaluator.split
        size = len(split.ridges) * (len(split.variables) + 3) ** 2
        super().__init__(model, "", "c", tables=size > _LARGEST_WRITTEN_OUT)

    @cached_property
    def tables(self) -> Tables:
        return self._tables(are_results=False)

    def _tables(self, are_results: bool) -> Tables:
        """Return the loops. No later test sees an overflow in results, so each row tests them."""

        def planner(program: Program, outputs: Vector) -> Plan:
            tests = [_are_finite(outputs)] if are_results else []
            return flagged(moderate_plan(program, outputs, tests, self.target))

        return Tables(self.groups, self.m, self.target, planner, [_FAR])

    def of_logpdf(self, general: Routine) -> Routine:
        """Return the routine of log p with a quick path, if that is worth its length."""
        if (start := self._determinant()) is None:
            return general
        program, g, det, tests = start
        value = program.let(self.declared.plain_steps(program, g, sp.log(det)))
        # The value is tested first. A compiler would else delay g, and hold all its terms.
        tests = [below(DOMINANT, value), *tests, *self._numbers(program, g)]
        return self._with_quick(general, program, [value], tests)

    def of_score(self, general: Routine) -> Routine:
        """Return the routine of the score with a quick path, which is in reverse mode."""
        if not self.split.params or (start := self._determinant()) is None:
            return general
        program, g, det, tests = start
        inputs = [*self.split.params, *program.variables[len(self.inputs) :]]
        reverse = ReverseMode(program, inputs)
        log_q = self.declared.plain_steps(program, g, sp.S.Zero)
        by_det = program.let(self.declared.determinant_weight / det)
        if len(inputs) <= 2 * self.m:  # a sweep of its own for det G need not wait for the division
            sweeps = [(sp.S.One, reverse.gradient(log_q)), (by_det, reverse.gradient(det))]
        else:
            sweeps = [(sp.S.One, reverse.pullback([(log_q, sp.S.One), (det, by_det)]))]
        sums = (sp.Add(*(c * found.get(k, 0) for c, found in sweeps)) for k in range(len(inputs)))
        slopes = list(map(program.let, sums))
        # Beside a dominant log q, G may be singular by rounding, which the general routine mends.
        least = _LEAST_LOG_Q if self.split.rest else DOMINANT
        tests = [_are_finite(slopes), *tests, below(least, log_q)]
        return self._with_quick(general, program, slopes, tests)

    def _determinant(self) -> tuple[Program, Vector, sp.Expr, list[sp.Basic]] | None:
        """Return a program with g and det G, and the conditions under which those are right."""
        m, totals = self.m, [sp.Dummy() for _ in self.tables.totals]
        program = Program([*self.inputs, *totals], self.split.params)
        jet = Jet(program, self.split, totals)
        if update := jet.low_rank():
            det, tests = updated_determinant(program, *update)
        elif sum(entry != 0 for entry in jet.hessian) <= _MOST_ENTRIES:
            det, tests = determinant(program, jet.hessian, m)
        else:
            return None
        return program, jet.gradient, det, tests + within(self.support, self.split.variables)

    def _numbers(self, program: Program, g: Vector) -> Iterator[sp.Basic]:
        """Yield the tests for a NaN that arithmetic might not carry to log p."""
        values = sp.Tuple(*(value for _, value in program.definitions))
        has_branches = values.has(sp.Piecewise) or not self.declared.law.is_normal
        given = [*self.inputs, *self.split.params, *(g if has_branches else ())]
        carried = set() if has_branches else values.free_symbols
        if others := [value for value in given if value not in carried]:
            yield is_number(Fold(sp.Add(*others)))

    def _with_quick(
        self, general: Routine, program: Program, values: Vector, tests: Sequence[sp.Basic]
    ) -> Routine:
        """Take the results as `values`, and for a score after them its slopes in the totals."""
        size = general.shape[0] if general.shape else 1
        plan = moderate_plan(program, values, tests, self.target)
        body, (*outputs, holds) = self._steps(plan, self.x)
        is_near = [Require(equal(_FAR, 0))] * bool(self.groups)
        body += [Require(holds), *is_near, Results(outputs[:size], not general.shape)]
        if general.shape:
            body += [*self._tables(are_results=True).scores(outputs[size:]), *is_near]
        body = function_body(self.x, len(self.split.params), body)
        return replace(general, quick=replace(general, body=body, plan=general.plan and plan))
