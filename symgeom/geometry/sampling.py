"""Draws from a density: by inversion in one variable, and by rejection in several."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial

import numpy as np
import sympy as sp
from scipy import optimize, special, stats

from symgeom.algebra.breakpoints import named_points
from symgeom.codegen.offsets import at_offsets
from symgeom.errors import ConvergenceError, InputError
from symgeom.geometry.kernels import compiled
from symgeom.geometry.log_density import LogDensity
from symgeom.integrals.partials import numeric_derivatives
from symgeom.numeric.blocks import Array
from symgeom.numeric.line_integrals import peak_cuts
from symgeom.numeric.quantiles import Quantiles
from symgeom.numeric.roots import search_grid

Sampler = Callable[[Array], Array]
"""Maps standard normal draws of shape (n, 2) to n draws."""

Part = tuple[float, Callable[[Array], Array]]
"""The mass of a part of the support, and its map from the standard normal."""

_MASS_TOLERANCE = 1e-5
_NEAREST = 2.0**-1000  # to an end; within it, the density is taken as a power of the distance
_TABLES = 2**6, 2**10, 2**14, 2**19  # how far a table of probabilities reaches from the mode
_REACH, _PANELS, _DEGREE = 5, 160, 6  # of the polynomials in a normal draw
_INTERPOLATION_ERROR = 1e-10  # as a share of the panel's probability
_BATCH, _ADAPTATIONS, _LARGEST_RATIO = 2**14, 8, 1000
_MISSED, _REPLICATES, _MOST_BATCHES = 5e-4, 8, 128  # a mass, and the Sobol points that measure it


def sampler(density: LogDensity, u: Array) -> Sampler:
    """Return the sampler at given parameters, once the mass that it covers is seen to be 1."""
    if len(density.variables) > 1:
        return _Rejection(density, u)
    parts = [part for i in range(len(density.ends)) for part in _parts(density, u, i)]
    masses = np.cumsum([mass for mass, _ in parts])
    if not abs(masses[-1] - 1) <= _MASS_TOLERANCE:
        raise ConvergenceError(
            f"the sampler found a mass of {masses[-1]:.7g} in place of 1. At these values the "
            "formula may be no density, lose its digits, or have mass beyond the range of doubles. "
            "Check the values, or write it in another form."
        )

    thresholds = special.ndtri(masses[:-1] / masses[-1])

    def draw(z: Array) -> Array:
        chosen, x = np.searchsorted(thresholds, z[:, 0]), np.empty(len(z))
        for i in np.flatnonzero(np.bincount(chosen)):
            x[chosen == i] = parts[i][1](z[:, 1][chosen == i])
        return x[:, np.newaxis]

    return draw


@lru_cache(maxsize=32)
def _kernels(density: LogDensity) -> tuple[Callable[[Array], Array], ...]:
    """Return log p at (cut, offset, parameters), and the points that its formula singles out."""
    (x,), cut, offset = density.variables, sp.Dummy(real=True), sp.Dummy(real=True)
    log = at_offsets(numeric_derivatives(density.density.log), x, cut, offset)
    marks = [sp.S.Zero, *named_points(density.density.formula, x)]
    inputs = cut, offset, *density.params
    return compiled([log], inputs, wide=True), compiled(marks, density.params)


def _parts(density: LogDensity, u: Array, cell: int) -> Iterator[Part]:
    """Yield the parts of one cell. Each is measured from its finite end, where a pole may be."""
    (kernel, marks), (low, high) = _kernels(density), density.ends[cell](np.zeros(1), u)

    def logpdf(cut: float, offset: Array) -> Array:
        values = kernel(np.stack(np.broadcast_arrays(cut, offset, *u), axis=-1))[..., 0]
        return np.where(np.isnan(values), -np.inf, values)

    def stretch(cut: float, a: float, b: float, finish: Callable[[Array], Array]) -> Part:
        """Return the part between the offsets a and b from `cut`."""
        f, anchors = partial(logpdf, cut), [m - cut for m in marks(u) if np.isfinite(m)]
        peaks = peak_cuts(f, search_grid(a, b, anchors))
        highest = sorted(peaks, key=lambda t: -f(np.array([t]))[0])[:4]
        table = Quantiles(f, a, b, [*anchors, *highest])
        offsets = cache(lambda: _interpolated(table.from_normal))
        return table.mass, lambda z: finish(cut + offsets()(z))

    if not density.density.cells[cell][0].discrete:
        inside = partial(np.clip, a_min=np.nextafter(low, high), a_max=np.nextafter(high, low))
        if np.isinf([low, high]).all():
            yield stretch(0.0, low, high, inside)
        for end, side in ((low, 1), (high, -1)):
            if np.isfinite(end):
                a, b = sorted([side * _NEAREST, side * (high / 2 - low / 2)])
                yield stretch(end, a, b, inside)
                near, far = logpdf(end, side * _NEAREST * np.array([1, 2]))
                if (order := 1 + (far - near) / np.log(2)) > 0:
                    yield (
                        np.exp(near) * _NEAREST / order,
                        partial(np.full_like, fill_value=inside(end)),
                    )
        return
    grid = np.unique(np.round(search_grid(low - 1, high + 1, marks(u))).clip(low, high))
    grid = grid[np.abs(grid) < 2**53]
    mode = grid[logpdf(0, grid).argmax()]
    for reach in _TABLES:
        k = np.arange(max(low, mode - reach), min(high, mode + reach) + 0.5)
        below = np.cumsum(masses := np.exp(logpdf(0, k)))
        rim = masses[0] * (k[0] > low) + masses[-1] * (k[-1] < high)
        if is_whole := abs(below[-1] - 1) < _MASS_TOLERANCE and rim * reach < 1e-13:
            break
    yield below[-1], lambda z: k[np.searchsorted(below, special.ndtr(z) * below[-1])]
    # So far out, a probability differs from the integral over its step by about 1e-12 of itself.
    for a, b in ((low - 0.5, k[0] - 0.5), (k[-1] + 0.5, high + 0.5)):
        if a < b and not is_whole:
            yield stretch(0, a, b, np.round)


def _interpolated(quantile: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Return a quantile function of normal draws as polynomials on equal panels.

    Each is checked at both ends and between its nodes. Where one fails, and beyond them, the
    function itself is called.
    """
    t = -np.cos(np.linspace(0, np.pi, 2 * _DEGREE + 3))
    z = (np.arange(_PANELS) + (1 + t[:, None]) / 2) * (2 * _REACH / _PANELS) - _REACH
    x, powers = quantile(z.ravel()).reshape(z.shape), np.vander(t, _DEGREE + 1)
    middle = x[_DEGREE + 1]
    terms = np.linalg.solve(powers[1::2], x[1::2] - middle)
    terms[-1] += middle
    allowed = _INTERPOLATION_ERROR * (x[-1] - x[0]) + 4 * np.spacing(np.abs(middle))
    terms[:, ~(np.abs(powers @ terms - x).max(axis=0) <= allowed)] = np.nan
    terms = np.pad(terms, ((0, 0), (1, 1)), constant_values=np.nan)

    def evaluate(z: Array) -> Array:
        place = np.clip((z + _REACH) * (_PANELS / (2 * _REACH)) + 1, 0, _PANELS + 1)
        panel = place.astype(np.intp)
        t, x = 2 * (place - panel) - 1, np.zeros(len(z))
        for term in terms:
            x *= t
            x += term.take(panel)
        if (left := np.isnan(x)).any():
            x[left] = quantile(z[left])
        return x

    return evaluate


class _Rejection:
    """Rejection from a Cauchy envelope, in coordinates that map the support onto the whole space.

    With an envelope q and any bound M, the draws follow min(p, Mq). As p has mass 1, their error in
    total variation is at most what that mass lacks of 1. So it is measured, and M needs no proof.
    """

    def __init__(self, density: LogDensity, u: Array) -> None:
        if len(density.ends) > 1:
            raise InputError("in several variables, sample needs one interval or Range for each.")
        self._density, self._u, m = density, u, len(density.variables)
        rng = np.random.default_rng(0)
        guesses = rng.normal(size=(_BATCH, m)) * 10 ** rng.uniform(-3, 6, (_BATCH, 1))
        start = guesses[self._mapped(guesses)[1].argmax()]
        options = {"maxfev": 1000 * m, "xatol": 1e-10, "fatol": 1e-4}
        self._centre = optimize.minimize(
            lambda t: -self._mapped(t[None])[1][0], start, method="Nelder-Mead", options=options
        ).x
        widths = 2.0 ** np.arange(-60, 61)
        rays = self._centre + widths[:, None, None] * np.eye(m)
        heights = self._mapped(rays.reshape(-1, m))[1].reshape(-1, m)
        self._root = np.diag(widths[(heights + np.log(widths)[:, None]).argmax(axis=0)])
        for _ in range(_ADAPTATIONS):
            t, _, ratios = self._proposed(rng.random((_BATCH, m + 1)))
            # These weights give Student's estimate of scatter, which needs no finite variance.
            near = np.exp(ratios - ratios.max()) / (1 + np.square(t).sum(axis=1) / (4 * m))
            spread = np.cov(t.T, aweights=near, ddof=0) + 1e-4 * np.eye(m)
            self._centre = self._centre + self._root @ np.average(t, axis=0, weights=near)
            self._root = self._root @ np.linalg.cholesky(spread)
        self._bound = self._checked_bound(rng)

    def _checked_bound(self, rng: np.random.Generator) -> float:
        """Return an M at which min(p, Mq) has mass 1, by scrambled Sobol sequences."""
        sequences = [stats.qmc.Sobol(len(self._centre) + 1, seed=rng) for _ in range(_REPLICATES)]
        sums, largest = np.zeros(_REPLICATES), 0.0
        for batches in range(1, _MOST_BATCHES + 1):
            logs = [self._proposed(sequence.random(_BATCH))[2] for sequence in sequences]
            ratios = np.minimum(np.exp(logs), _LARGEST_RATIO)
            sums, largest = sums + ratios.mean(axis=1), max(largest, ratios.max())
            mass, error = sums.mean() / batches, 4 * stats.sem(sums) / batches
            if abs(mass - 1) + error < _MISSED:
                return min(2 * largest, _LARGEST_RATIO)
            if abs(mass - 1) - error > _MISSED:
                break
        raise ConvergenceError(
            f"rejection covers a mass of {mass:.5f} ± {error:.1g}, and needs 1 ± {_MISSED:g}: the "
            "density has too many variables, or is too far from one elliptical peak. Draw its "
            "variables one by one, from families of their own."
        )

    def __call__(self, z: Array) -> Array:
        rng, m = np.random.default_rng(z[:4].ravel().view(np.uint64)), len(self._centre)
        kept = [np.empty((0, m))]
        while sum(map(len, kept)) < len(z):
            _, x, ratios = self._proposed(rng.random((_BATCH, m + 1)))
            kept.append(x[self._bound * rng.random(_BATCH) < np.exp(ratios)])
        return np.vstack(kept)[: len(z)]

    def _proposed(self, cube: Array) -> tuple[Array, Array, Array]:
        """Return standard Cauchy draws from uniform ones, their points, and log p/q."""
        envelope, cube = stats.multivariate_t(np.zeros(len(self._centre)), df=1), cube.clip(1e-17)
        t = special.ndtri(cube[:, 1:]) / special.ndtri(cube[:, :1] / 2)
        x, log = self._mapped(self._centre + t @ self._root.T)
        return t, x, log - envelope.logpdf(t) + np.log(self._root.diagonal()).sum()

    def _mapped(self, t: Array) -> tuple[Array, Array]:
        """Return the points, and the log density of t. A whole number k stands for [k, k + 1)."""
        x, log = np.zeros_like(t), np.zeros(len(t))
        for i, (span, s) in enumerate(zip(self._density.density.cells[0], t.T, strict=True)):
            low, high = self._density.ends[0](x, self._u)[:, 2 * i : 2 * i + 2].T
            high = high + span.discrete
            kinds = [np.isfinite(high - low), np.isfinite(low), np.isfinite(high)]
            places = [low + (high - low) * special.expit(s), low + np.exp(s), high - np.exp(s)]
            bounded = np.log(high - low) + special.log_expit(s) + special.log_expit(-s)
            x[:, i] = np.select(kinds, places, s)
            log += np.where(
                (low < x[:, i]) & (x[:, i] < high), np.select(kinds, [bounded, s, s]), np.nan
            )
            x[:, i] = np.floor(x[:, i]) if span.discrete else x[:, i]
            log[span.discrete & (np.abs(x[:, i]) > 1e12)] = np.nan  # factorials lose their digits
        log += self._density.value(x, self._u)[:, 0]
        return x, np.where(np.isfinite(log), log, -np.inf)
