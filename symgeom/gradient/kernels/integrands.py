"""The score, the g-metric and the connections of a small model, each as one kernel from x on.

Deriving such a kernel takes longer than a few sums by `Batch` do. So with ``backend="auto"`` it
waits until those have taken about as long.
"""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np

from symgeom.codegen import Program
from symgeom.codegen.runner import Runner, runner_for
from symgeom.gradient.kernels.lowering import Fused
from symgeom.gradient.kernels.tangents import Tangents
from symgeom.gradient.pointwise.factors import Factors, size
from symgeom.gradient.pointwise.integrands import INTEGRANDS, Integrands
from symgeom.gradient.pointwise.jets import potential_jet
from symgeom.numeric.blocks import Array, Indices

_MOST_PARAMS, _MOST_PRODUCTS = 16, 2000
_BLOCK_DOUBLES, _FEW = 2**15, 4096
_ONES = np.ones(_FEW)

_CALL = 1000  # points, which take `Batch` as long as setting up does
_BEFORE_DERIVING = 50 * _CALL
_QUICK_ON_NUMPY = 600  # operations


class FusedTangents(Tangents):
    """The tangents of a potential that runs as one kernel."""

    def __init__(self, lowering: Fused) -> None:
        super().__init__(lowering.evaluator, lowering.declared)
        self._lowering, self._work = lowering, Counter[str]()
        self._chosen: dict[str, Runner] = {}
        self._tensor = cache(self._derive_tensor)

    def scores(self, values: Array, points: Array) -> Array | None:
        """Return log p above the d scores, with a column for each point, if a kernel is due."""
        if not (runner := self._due("score", 2, 1, len(points))):
            return None
        return runner.run_few(points.ravel(), values).reshape(len(points), -1).T

    def mean_score(self, values: Array, points: Array) -> Array | None:
        """Return the mean score of a few points, if a kernel is due and all of them are sound."""
        if not 0 < (n := len(points)) <= _FEW or (rows := self.scores(values, points)) is None:
            return None
        with np.errstate(all="ignore"):
            total, *scores = rows.dot(_ONES[:n]).tolist()
        return np.array(scores) / n if abs(total + sum(scores)) < 1e300 else None

    def total(self, name: str, values: Array, points: Array, weights: Array) -> list[Array] | None:
        """Return the sums of one of the `INTEGRANDS` and of the score, if a kernel is due.

        Each is stacked on its sizes.
        """
        if not (runner := self._due(name, *INTEGRANDS[name][:2], len(points))):
            return None
        sums = np.zeros(len(runner.plan.outputs))
        length = max(_BLOCK_DOUBLES // len(sums), 256) if runner.is_fused else 2**13
        for start in range(0, len(points), length):
            block = slice(start, start + length)
            sums += runner.run(points[block].T, values) @ weights[block]
        return [sums[rows] for rows in self._tensor(name)[1]]

    def _due(self, name: str, order: int, indices: int, points: int) -> Runner | None:
        """Count a call that needs derivatives of log q of some order, and return its kernel."""
        if runner := self._chosen.get(name):
            return runner
        self._work[name] += _CALL + points
        d, m, backend = len(self._index), self.evaluator.m, self.evaluator.backend
        if (
            (backend == "auto" and self._work[name] <= _BEFORE_DERIVING)
            or d > _MOST_PARAMS
            or (indices > 1 and max(d**indices, d * m) * m * m > _MOST_PRODUCTS)
            or backend == "numpy"
            or self.log_density.law.smoothness < order
        ):
            return None
        runner = self._tensor(name)[0] if indices > 1 else self._lowering.score_kernel
        if runner.prepare(self._work[name]) or runner.plan.operations.total() <= _QUICK_ON_NUMPY:
            self._chosen[name] = runner
        return self._chosen.get(name)

    def _derive_tensor(self, name: str) -> tuple[Runner, list[Indices]]:
        """Return a kernel of the distinct entries and sizes, and their rows for `total`."""
        split, m = self.evaluator.split, self.evaluator.m
        program, shape = Program(self.evaluator.inputs, split.params), INTEGRANDS[name][1]
        jet, d = potential_jet(program, split), len(split.params)
        factors = Factors(program, jet[m:], m)
        at = Integrands(
            program, self.log_density, jet[:m], factors, split, self.first_derivatives()
        )
        places = list(product(range(d), repeat=shape))
        entries = [getattr(at, name)(*place) for place in places]
        entries += [at.size(name, *place) for place in places]
        scores = list(map(at.score, range(d)))
        scores += [size(entry) for entry in scores]
        rows = {entry: k for k, entry in enumerate(dict.fromkeys(entries + scores))}
        tensor, score = (np.array([rows[entry] for entry in part]) for part in (entries, scores))
        runner = runner_for(program, list(rows), self.evaluator.backend)
        return runner, [tensor.reshape(2, *[d] * shape), score.reshape(2, d)]
