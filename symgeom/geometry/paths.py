"""Piecewise polynomial paths under a metric: their energy, its derivatives, and their length."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array

DEGREE = 10
STEP = 1e-4  # of the differences of the metric, in units of the distance over which it changes

_NODES = -np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES, DEGREE))
_POINTS, _WEIGHTS = legendre.leggauss(DEGREE + 6)
_VALUE = legendre.legvander(_POINTS, DEGREE) @ _TO_LEGENDRE
_SLOPE = np.asarray(legendre.legval(_POINTS, legendre.legder(_TO_LEGENDRE)).T, dtype=np.float64)


@dataclass(frozen=True)
class Space:
    """A Riemannian metric, in coordinates that are logarithmic for a parameter of one sign.

    Attributes
    ----------
    metric : callable
        Parameters (n, d) and whether to be precise -> (n, d, d).
    margins : callable
        Parameters (n, d) -> (n, k), all positive exactly in the domain.
    signs : ndarray of shape (d,)
        The sign of each parameter with a logarithmic coordinate, else 0.
    precise : bool
        Whether to evaluate the metric beyond double precision, which is slow.
    """

    metric: Callable[[Array, bool], Array]
    margins: Callable[[Array], Array]
    signs: Array
    precise: bool = False

    def coordinates(self, params: Array) -> Array:
        return np.where(self.signs, np.log(np.abs(np.where(self.signs, params, 1))), params)

    def params(self, u: Array) -> Array:
        return np.where(self.signs, self.signs * np.exp(u * np.abs(self.signs)), u)

    def g(self, u: Array) -> Array:
        """Return the metric at points (n, d). It is NaN outside the domain."""
        params, g = self.params(u), np.full((*u.shape, u.shape[1]), np.nan)
        inside = np.isfinite(params).all(axis=1) & (self.margins(params) > 0).all(axis=1)
        if inside.any():
            g[inside] = self.metric(params[inside], self.precise)
        jacobian = np.where(self.signs, params, 1)
        return g * jacobian[:, :, None] * jacobian[:, None, :]

    def derivatives(self, u: Array) -> tuple[Array, Array, Array]:
        """Return g[n, a, b], its differences [n, c, a, b] and their differences [n, c, e, a, b]."""
        g, (n, d) = self.g(u), u.shape
        reach = np.where(self.signs, 1, np.fmin(np.einsum("naa->na", g) ** -0.5, 1 + np.abs(u)))
        margins, axes = self.margins(self.params(u)), np.eye(d)
        h = STEP * reach
        for c in range(d):
            change = np.abs(self.margins(self.params(u + h * axes[c])) / margins - 1).max(axis=1)
            h[:, c] /= np.maximum(1, change / STEP / 2)
        h = np.maximum((u + h) - u, 4 * np.spacing(np.abs(u)))
        up, down = (np.stack([self.g(u + s * h * axis) for axis in axes], 1) for s in (1, -1))
        second = np.empty((n, d, d, d, d))
        for c, e in itertools.combinations_with_replacement(range(d), 2):
            if c == e:
                change = up[:, c] + down[:, c] - 2 * g
            else:
                change = self.g(u + h * (axes[c] + axes[e])) - up[:, c] - up[:, e] + g
            second[:, c, e] = second[:, e, c] = change / (h[:, c] * h[:, e])[:, None, None]
        return g, (up - down) / (2 * h[:, :, None, None]), second


@dataclass(frozen=True)
class Path:
    """A path on 0 <= t <= 1: its values (pieces * degree + 1, d) between the given breaks.

    With values of shape (k, pieces * degree + 1, d) it is k paths, whose pieces are listed in turn.
    """

    breaks: Array
    values: Array

    def __call__(self, t: Array) -> Array:
        piece = np.clip(np.searchsorted(self.breaks, t) - 1, 0, len(self.breaks) - 2)
        local = 2 * (t - self.breaks[piece]) / np.diff(self.breaks)[piece] - 1
        basis = legendre.legvander(local, DEGREE) @ _TO_LEGENDRE
        return self.pieces[piece, 0] + np.einsum("ni,nia->na", basis, self.rises[piece])

    @property
    def pieces(self) -> Array:
        nodes = DEGREE * np.arange(len(self.breaks) - 1)[:, None] + np.arange(DEGREE + 1)
        return self.values[..., nodes, :].reshape(-1, DEGREE + 1, self.values.shape[-1])

    @property
    def rises(self) -> Array:
        return self.pieces - self.pieces[:, :1]

    def samples(self) -> tuple[Array, Array, Array]:
        """Return positions and slopes (n, d) at the Gauss points, and the energy's weights."""
        d = self.values.shape[-1]
        weights = 2 * _WEIGHTS / np.resize(np.diff(self.breaks), len(self.pieces))[:, None]
        positions = self.pieces[:, :1] + _VALUE @ self.rises
        return positions.reshape(-1, d), (_SLOPE @ self.rises).reshape(-1, d), weights.ravel()

    def split(self, which: NDArray[np.bool_]) -> "Path":
        """Return the same path with the chosen pieces halved."""
        breaks = np.sort([*self.breaks, *(self.breaks[:-1] + np.diff(self.breaks) / 2)[which]])
        return Path(breaks, np.vstack([self(times(breaks)[:-1]), self.values[-1]]))


def times(breaks: Array) -> Array:
    """Return the times at which a path with these breaks holds its values."""
    return np.append(breaks[:-1, None] + np.diff(breaks)[:, None] * (_NODES[:-1] + 1) / 2, 1)


def _squares(g: Array, v: Array) -> Array:
    return np.einsum("nab,na,nb->n", g, v, v)


def energies(space: Space, path: Path) -> Array:
    """Return the energy of each path, which is infinite if it leaves the domain."""
    u, v, weights = path.samples()
    try:
        squares = _squares(space.g(u), v)
    except ConvergenceError:  # the metric's integral may not exist along a trial path
        squares = np.full(len(u), np.inf)
    terms = np.where(squares >= 0, weights * squares, np.inf)
    return terms.reshape(*path.values.shape[:-2], -1).sum(axis=-1)


def measure(space: Space, path: Path) -> tuple[Array, Array]:
    """Return the length of each piece, and an estimate of its error.

    The estimate comes from the last Legendre coefficient, and from the variation of the speed.
    """
    u, v, _ = path.samples()
    g = space.g(u)
    speeds = np.sqrt(_squares(g, v)).reshape(-1, len(_POINTS))
    last = np.repeat(_TO_LEGENDRE[-1] @ path.rises, len(_POINTS), axis=0)
    errors = np.sqrt(_squares(g, last)).reshape(speeds.shape).max(axis=1)
    return speeds @ _WEIGHTS, np.maximum(errors, np.ptp(speeds, axis=1) / 100)


def rounding(space: Space, path: Path) -> float:
    """Return the distance that is lost in rounding the coordinates."""
    u = path.samples()[0]
    return 100 * float(np.max(np.spacing(np.abs(u)) * np.sqrt(np.einsum("naa->na", space.g(u)))))


def energy_derivatives(space: Space, path: Path) -> tuple[Array, Array]:
    """Return each piece's gradient, and its Hessian as a definite part and a rest."""
    u, v, weights = path.samples()
    g, first, second = space.derivatives(u)
    pieces = len(path.pieces)

    def weighted(field: Array) -> Array:
        return np.einsum("n,n...->n...", weights, field).reshape(pieces, -1, *field.shape[1:])

    def blocks(left: Array, right: Array, field: Array) -> Array:
        return np.einsum("qi,qj,pqab->piajb", left, right, weighted(field), optimize=True)

    turn = np.einsum("ncab,nb->nac", first, v)
    force = _SLOPE.T @ weighted(2 * np.einsum("nab,nb->na", g, v))
    force += _VALUE.T @ weighted(np.einsum("nac,na->nc", turn, v))
    cross = blocks(_SLOPE, _VALUE, 2 * turn)
    bend = blocks(_VALUE, _VALUE, np.einsum("nceab,na,nb->nce", second, v, v))
    parts = np.stack([blocks(_SLOPE, _SLOPE, 2 * g), cross + cross.transpose(0, 3, 4, 1, 2) + bend])
    return force, parts
