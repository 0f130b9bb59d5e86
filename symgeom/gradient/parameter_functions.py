"""Many expressions in the parameters alone, as numbers with their derivatives."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.algebra.derivatives import derivative
from symgeom.codegen import Program
from symgeom.codegen.runner import Runner, runner_for
from symgeom.gradient.pointwise.jets import prepared
from symgeom.numeric.blocks import Array
from symgeom.precise.context import precision
from symgeom.precise.reals import enclose


class ParameterFunctions:
    """A vector of expressions, most of which are plain numbers or hold few parameters."""

    def __init__(self, entries: Sequence[sp.Expr], params: Sequence[sp.Symbol]) -> None:
        self.entries, self.params = entries, params
        self.varying = [k for k, entry in enumerate(entries) if not entry.is_Number]
        self._fixed = np.array([float(entry) if entry.is_Number else 0.0 for entry in entries])

    @cached_property
    def _stable(self) -> list[sp.Expr]:
        entries = (self.entries[k] for k in self.varying)
        return [prepared(entry, ()) if entry.args else entry for entry in entries]

    @cached_property
    def _runner(self) -> Runner:
        return runner_for(Program((), self.params), self._stable, "numpy")

    def __call__(self, values: Array) -> Array:
        result = self._fixed.copy()
        if self.varying:
            result[self.varying] = self._runner.run(np.empty((0, 1)), values)[:, 0]
        return result

    def extended(self, values: Array) -> Array:
        """Return the entries with all the digits of `numpy.longdouble`."""
        with precision(256) as ctx:
            at = {p: ctx.mpf(value) for p, value in zip(self.params, values.tolist(), strict=True)}
            known = {entry: enclose(entry, at, ctx).mid for entry in set(self.entries)}
            parts = {entry: (float(v), float(v - float(v))) for entry, v in known.items()}
        return np.array([parts[entry] for entry in self.entries], np.longdouble).sum(axis=1)

    @cached_property
    def slopes(self) -> dict[tuple[int, int], sp.Expr]:
        """The derivatives, by entry and parameter. Those that plainly vanish are left out."""
        index = {p: a for a, p in enumerate(self.params)}
        return {
            (k, a): derivative(entry, self.params[a])
            for k, entry in zip(self.varying, self._stable, strict=True)
            for a in sorted(index[p] for p in entry.free_symbols)
        }

    @cached_property
    def _derived(self) -> tuple["ParameterFunctions", np.ndarray, np.ndarray]:
        rows, columns = np.array(list(self.slopes), dtype=np.intp).reshape(-1, 2).T
        return ParameterFunctions(list(self.slopes.values()), self.params), rows, columns

    def jacobian(self, values: Array) -> sparse.csr_array:
        """Return the derivatives, with shape (entries, parameters)."""
        slopes, rows, columns = self._derived
        shape = len(self.entries), len(self.params)
        return sparse.csr_array((slopes(values), (rows, columns)), shape=shape)

    def hessian(self, values: Array, weights: Array) -> Array:
        """Return the Hessian of the weighted sum of the entries."""
        slopes, rows, columns = self._derived
        shape = len(self.params), len(rows)
        gather = sparse.csr_array((weights[rows], (columns, np.arange(len(rows)))), shape=shape)
        return (gather @ slopes.jacobian(values)).toarray()
