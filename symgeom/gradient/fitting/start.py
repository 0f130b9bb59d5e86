"""Certified starting values for a fit."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from symgeom.gradient.fitting.fence import Fence
from symgeom.gradient.fitting.objective import Objective, Point
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array

_ROWS = 256
_RANDOM_GUESSES = 60
_MOST_STARTS = 4


def find_starts(objective: Objective, fence: Fence) -> list[Array]:
    """Return a few values inside the fence with a finite likelihood, the best first.

    The guesses are constants and, for a curved model, seeded draws on the scales of the data. Each
    is also moved so that its quadratic part matches the normal fit.
    """
    sample = objective.rows.subsample(max(_ROWS, 8 * objective.rows.m))
    is_flat = objective.model.tangents.is_flat

    def best(guesses: Iterator[Array]) -> list[Array]:
        distinct = {u.tobytes(): u for u in map(fence.bounds.clip, guesses) if np.isfinite(u).all()}
        points: list[Point] = [objective.at(u, sample) for u in distinct.values()]
        ranked = sorted((p for p in points if p.value < np.inf), key=lambda p: p.value)
        return list(islice((p.u for p in ranked if fence.contains(p.u)), _MOST_STARTS))

    def with_matched(guesses: Iterator[Array]) -> Iterator[Array]:
        return (v for u in guesses for v in (u, _matched(objective, sample, u)))

    d = len(objective.penalty)
    constants = [np.full(d, value) for value in (0.0, 1e-3, 0.1, 1.0, -1.0)]
    found = best(with_matched(iter(constants))) if is_flat else []
    found = found or best(with_matched(_random_guesses(sample, d, is_flat)))
    return found or best(
        _pushed_inside(fence, u + 0.01 * np.sin(1 + np.arange(d))) for u in constants
    )


def _random_guesses(sample: Array, d: int, is_flat: bool) -> Iterator[Array]:
    """Yield draws with no ties or zeros, at which a curved model's metric would be singular."""
    rng, spread = np.random.default_rng(0), sample.std(axis=0)
    spread = spread[spread > 0]
    centres = np.r_[sample.mean(axis=0), -sample.mean(axis=0)]
    scales = np.r_[spread, 1 / spread, spread**-2.0, 1e-3, 0.1, 1, 1, 3]
    for k in range(_RANDOM_GUESSES):
        u = rng.uniform(0.5, 1.5, d) * (rng.choice(scales, d) if k % 2 else rng.choice(scales[-5:]))
        u *= rng.choice([-1, 1], d) if k % 3 == 0 else 1
        yield np.where(rng.random(d) < 0.4 * (k % 4 > 1 and not is_flat), rng.choice(centres, d), u)


def _matched(objective: Objective, sample: Array, u: Array) -> Array:
    """Return `u` after Gauss–Newton steps towards A = Σ^(−1/2) and b = −Aμ."""
    mean, m = sample.mean(axis=0), sample.shape[1]
    _, singular, axes = np.linalg.svd((sample - mean) / np.sqrt(len(sample)), full_matrices=False)
    if len(singular) < m or not singular[-1] > 1e-14 * singular[0]:
        return u
    A = (axes.T / singular) @ axes
    target, table = np.r_[-A @ mean, A[linalg.triangle(m)]], objective.model.evaluator.table
    for _ in range(6):
        slopes = table.jacobian(u)[: len(target)].toarray()
        gap, moving = target - table(u)[: len(target)], slopes.any(axis=0)
        if not np.isfinite(slopes).all() or not np.isfinite(gap).all():
            break
        move = np.zeros(len(u))
        move[moving] = np.linalg.lstsq(slopes[:, moving], gap)[0]
        if np.allclose(u, u := u + move, rtol=1e-9, atol=0) or objective.model.tangents.is_flat:
            break
    return u


def _pushed_inside(fence: Fence, u: Array) -> Array:
    """Return a point near `u` at which the fence's margins are positive, if a search finds one."""
    from scipy.optimize import minimize

    def shortfall(v: Array, margin: float) -> float:
        gaps = np.nan_to_num(margin - fence.margins(fence.bounds.clip(v)), nan=1e6)
        return float(np.clip(gaps, 0, 1e100).sum())

    for margin in (0.1, 1e-3, 1e-6):
        if (fence.margins(fence.bounds.clip(u)) > 0).all():
            break
        u = minimize(shortfall, u, (margin,), method="Powell", options={"maxfev": 2000}).x
    return u
