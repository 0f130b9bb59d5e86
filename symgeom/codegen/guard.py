"""Run a kernel with a bound on its errors, and recompute the points that the bound flags.

A point passes down these stages until one of them bounds its error:

1. the stable form, on NumPy or compiled;
2. the forms of `in_range`, on NumPy;
3. the formula as it was written, in mpmath;
4. the forms of `in_range` in mpmath, for tails that no precision reaches.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Select
from symgeom.codegen.bounds import Analysis
from symgeom.codegen.declared import Declared
from symgeom.codegen.plan import Plan, bare, make_plan
from symgeom.codegen.precise import Precise
from symgeom.codegen.ranges import in_range
from symgeom.codegen.runner import Runner, on_numpy
from symgeom.numeric.blocks import Array, for_blocks


class GuardedRunner(Runner):
    """Runs a user's expressions, to `bounds.TOLERANCE` wherever a value is a normal double."""

    def __init__(self, declared: Declared, backend: str) -> None:
        self.declared = declared
        super().__init__(make_plan(*declared.stable), backend, "points")

    def _verdicts(self, outputs: Sequence[sp.Expr], ranged: bool) -> tuple[Analysis, list[Any]]:
        program, written = self.declared.plain
        analysis = Analysis(program, set().union(*(e.atoms(sp.Float) for e in written)), ranged)
        return analysis, list(map(analysis.verdict, outputs))

    def _checking(self, ranged: bool) -> Callable[..., list[Any]]:
        """Return a function that gives each stable output, followed by whether it is right."""
        analysis, verdicts = self._verdicts(self.declared.stable[1], ranged)
        return on_numpy(make_plan(analysis.program, [e for v in verdicts for e in v[:2]]))

    @cached_property
    def _blocked(self) -> Callable[..., list[Any]]:
        return self._checking(ranged=False)

    @cached_property
    def _ranged(self) -> Callable[..., list[Any]]:
        return self._checking(ranged=True)

    @cached_property
    def _fused_plan(self) -> Plan:
        """Return a plan that gives NaN for what it flags, and so needs no more memory."""
        analysis, verdicts = self._verdicts(self.declared.stable[1], ranged=True)
        marked = [bare(Select, [is_right, value, sp.nan]) for value, is_right, _ in verdicts]
        return make_plan(analysis.program, marked)

    @cached_property
    def _wide_forms(self) -> list[sp.Expr]:
        return in_range(self.declared.stable[1], fewest=1)

    @cached_property
    def _wide(self) -> Callable[..., list[Any]]:
        analysis, verdicts = self._verdicts(self._wide_forms, ranged=True)
        return on_numpy(make_plan(analysis.program, [e for v in verdicts for e in v]))

    @cached_property
    def _precise(self) -> tuple[Precise, Precise]:
        program, written = self.declared.plain
        return Precise(program, written), Precise(program, self._wide_forms)

    def _run_fused(self, rows: Array, params: Array, out: Array) -> None:
        super()._run_fused(rows, params, out)
        if out.size and math.isnan(out.min()):
            self._repair(rows, params, out, np.isnan(out))

    def _run_block(self, rows: Array, params: Array, out: Array) -> None:
        try:  # the processor's flags detect these, so the bound can omit its range checks
            with np.errstate(over="raise", under="raise"):
                results = self._timed(self._blocked, rows, params)
        except FloatingPointError:
            results = self._timed(self._ranged, rows, params)
        for k, values in enumerate(results[::2]):
            out[k] = values
        if not all(map(_all, results[1::2])):
            self._repair(rows, params, out, _stacked(results[1::2], out.shape) == 0)

    def _repair(self, rows: Array, params: Array, out: Array, flagged: Any) -> None:
        """Recompute the `flagged` entries of `out`."""
        columns = np.flatnonzero(flagged.any(axis=0))

        def work(block: slice) -> None:
            at = columns[block]
            out[:, at] = self._repaired(rows[:, at], params, out[:, at], flagged[:, at])

        for_blocks(work, len(columns), self._numpy_block)

    def _repaired(self, rows: Array, params: Array, values: Array, flagged: Any) -> Array:
        is_finite = np.isfinite(rows).all(axis=0) & np.isfinite(params).all()
        if self.is_fused and not is_finite.all():  # there is no true value: follow IEEE 754
            values = np.where(
                is_finite, values, _stacked(self._blocked(*rows, *params)[::2], values.shape)
            )
        if not (flagged := flagged & is_finite).any():
            return values
        results = self._wide(*rows, *params)
        wide, is_right, is_undefined = (_stacked(results[i::3], values.shape) for i in range(3))
        values = np.where(flagged, np.where(is_undefined, np.nan, wide), values)
        flagged &= is_right + is_undefined == 0
        known: dict[tuple[float, ...], dict[int, float]] = {}
        for i in np.flatnonzero(flagged.any(axis=0)):
            wanted, point = np.flatnonzero(flagged[:, i]).tolist(), (*rows[:, i], *params)
            if point not in known:
                known[point] = self._settled(point, wanted)
            for k in wanted:  # a value that stays unknown is a pole, or out of range
                values[k, i] = known[point].get(
                    k, values[k, i] if np.isinf(values[k, i]) else np.nan
                )
        return values

    def _settled(self, point: Sequence[float], wanted: list[int]) -> dict[int, float]:
        written, wide = self._precise
        found = written.settled(point, wanted, last=False)
        rest = [k for k in wanted if k not in found]
        return found | wide.settled(point, rest) if rest else found


def _all(tests: Any) -> bool:
    return tests if isinstance(tests, bool) else tests.all()


def _stacked(results: Sequence[Any], shape: tuple[int, ...]) -> Array:
    """Return results as the rows of an array. Some of them may be constant."""
    table = np.empty(shape)
    for k, values in enumerate(results):
        table[k] = values
    return table
