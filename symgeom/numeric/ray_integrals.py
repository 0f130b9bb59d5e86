"""Many integrals along rays at once, each over hundreds of orders of magnitude.

A ray's distance is s = scale·exp(v − e⁻ᵛ). In v, a power singularity at the start dies out doubly
exponentially, and a power tail exponentially. Panels in v are halved until two Gauss rules agree,
for each ray by itself, where `line_integrals` refines one integral.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import lambertw

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array, Indices, Mask

EDGES = np.array([-6.4, -3.7, -1.5, 0, 1.5, 3, 4.5, 7, 11, 18, 35, 70, 140, 300])
"""The first panels, in v. They span distances from 1e-264 to 1e130 scales."""

_COARSE, _FINE = (np.polynomial.legendre.leggauss(n) for n in (12, 20))
_NODES = np.concatenate([_COARSE[0], _FINE[0]])
_MOST_HALVINGS = 45
_MOST_PANELS_PER_RAY = 400


def distance(v: Array) -> Array:
    """Return s/scale."""
    return np.exp(v - np.exp(-v))


def along_rays(
    integrand: Callable[[Indices, Array], Array],
    scale: Array,
    length: Array,
    live: Mask,
    tolerance: float,
    together: bool = False,
) -> Array:
    """Return the integral from 0 to `length` along each ray.

    Parameters
    ----------
    integrand : callable
        Takes the rays of k panels, shape (k, 1), and distances, shape (k, nodes).
    scale, length : ndarray of shape (n,)
        The distance at which each integrand starts to change, and its end, which may be infinite.
    live : ndarray of shape (n, len(EDGES) - 1)
        False for the panels that are known to hold nothing.
    tolerance : float
        Relative to the integral of the absolute value: of each ray, or of all if `together`.
    """
    n = len(scale)
    reach = np.log(np.clip(length / scale, 1e-260, 1e135))
    end = reach + lambertw(np.exp(-reach)).real
    ray, panel = np.nonzero(live & (EDGES[:-1] < end[:, None]))
    low, high = EDGES[panel], np.minimum(EDGES[panel + 1], end[ray])
    total, size = np.zeros(n), np.zeros(n)
    for _ in range(_MOST_HALVINGS):
        half = (high - low) / 2
        v = (low + half)[:, None] + half[:, None] * _NODES
        s = scale[ray, None] * distance(v)
        values = integrand(ray[:, None], s) * s * (1 + np.exp(-v))
        if not np.isfinite(values).all():
            raise ConvergenceError("the integrand leaves the range of double precision")
        coarse, fine = np.split(values, [len(_COARSE[0])], axis=1)
        value, absolute = half * (fine @ _FINE[1]), half * (np.abs(fine) @ _FINE[1])
        whole = size + np.bincount(ray, absolute, n)
        allowed = tolerance * (whole.sum() if together else whole[ray])
        cut_off = np.abs(fine[:, 0]) * (low == EDGES[0]) + np.abs(fine[:, -1]) * (high == EDGES[-1])
        done = (np.abs(value - half * (coarse @ _COARSE[1])) <= allowed) & (cut_off <= allowed)
        total += np.bincount(ray[done], value[done], n)
        size += np.bincount(ray[done], absolute[done], n)
        if done.all():
            return total
        ray, low, high = np.tile(ray[~done], 2), low[~done], high[~done]
        if len(ray) > _MOST_PANELS_PER_RAY * min(n, 100):
            break
        low, high = np.append(low, (low + high) / 2), np.append((low + high) / 2, high)
    raise ConvergenceError(f"an integral missed its tolerance of {tolerance:g}")
