"""Guesses at the parameters of a gradient model, from its formula and the data."""

from collections.abc import Iterable, Iterator

import numpy as np

from symgeom.gradient.tangents import Tangents
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array

_RANDOM_GUESSES = 60


def guesses(tangents: Tangents, sample: Array) -> Iterator[list[Array]]:
    """Yield constants for a flat model, and then seeded draws on the scales of the data.

    Each is also moved so that its quadratic part matches the normal fit.
    """
    d = len(tangents.evaluator.split.params)

    def with_matched(batch: Iterable[Array]) -> list[Array]:
        return [v for u in batch for v in (u, _matched(tangents, sample, u))]

    if tangents.is_flat:
        yield with_matched(np.full(d, value) for value in (0.0, 1e-3, 0.1, 1.0, -1.0))
    yield with_matched(_random_guesses(sample, d, tangents.is_flat))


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


def _matched(tangents: Tangents, sample: Array, u: Array) -> Array:
    """Return `u` after Gauss–Newton steps towards A = Σ^(−1/2) and b = −Aμ."""
    mean, m = sample.mean(axis=0), sample.shape[1]
    _, singular, axes = np.linalg.svd((sample - mean) / np.sqrt(len(sample)), full_matrices=False)
    if len(singular) < m or not singular[-1] > 1e-14 * singular[0]:
        return u
    A = (axes.T / singular) @ axes
    target, table = np.r_[-A @ mean, A[linalg.triangle(m)]], tangents.evaluator.table
    for _ in range(6):
        slopes = table.jacobian(u)[: len(target)].toarray()
        gap, moving = target - table(u)[: len(target)], slopes.any(axis=0)
        if not np.isfinite(slopes).all() or not np.isfinite(gap).all():
            break
        move = np.zeros(len(u))
        move[moving] = np.linalg.lstsq(slopes[:, moving], gap)[0]
        if np.allclose(u, u := u + move, rtol=1e-9, atol=0) or tangents.is_flat:
            break
    return u
