"""The mean, the covariance and the entropy of a gradient distribution, for rows of covariates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from symgeom.errors import ConvergenceError
from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import joined
from symgeom.gradient.laws import Normal
from symgeom.gradient.transport import Transport
from symgeom.numeric import quadrature
from symgeom.numeric.blocks import Array

_ROWS = 256  # of covariates, which share a grid in one variable
_FAR = 30  # standard deviations, beyond which a tail does not count
_BEYOND = 10  # allows for the growth of an integrand past the last double


@dataclass(frozen=True)
class Moments:
    """The moments of one distribution, for some rows of covariates `given`.

    If the coordinates are independent, the mean of a sum of terms in one coordinate each does not
    depend on how they are coupled. It is then taken along the curve on which all have one rank.
    """

    transport: Transport
    tolerance: float | None
    given: Array
    is_independent: bool

    def mean(self) -> Array:
        """Return E[X], to a tolerance that is relative to the spread of X."""

        def total(points: Array, weights: Array) -> Array:
            e = self._deviations(points)
            return np.array([e @ weights, np.abs(e) @ weights])

        return self._median[..., 0] + self._integral(total, "mean")

    def covariance(self) -> Array:
        """Return E[(X − EX)(X − EX)ᵀ], from the first two moments about the median."""

        def total(points: Array, weights: Array) -> Array:
            e, sums = self._deviations(points), []
            for v in e, np.abs(e):
                weighted = v * weights
                if self.is_independent:
                    second = np.vecdot(weighted, v)[..., np.newaxis]
                else:
                    second = np.vecdot(weighted[:, :, np.newaxis], v[:, np.newaxis])
                sums.append(np.concatenate([(v @ weights)[..., np.newaxis], second], axis=2))
            return np.array(sums)

        first, second = np.split(self._integral(total, "covariance"), [1], axis=2)
        if self.is_independent:
            return (second - first**2) * np.eye(self.transport.m)
        return (second + second.swapaxes(1, 2)) / 2 - first * first.swapaxes(1, 2)

    @cached_property
    def _median(self) -> Array:
        """The point that corresponds to the median of q, with shape (rows, m, 1)."""
        return self._at(np.zeros((1, m := self.transport.m)))[..., :m].swapaxes(1, 2)

    def _deviations(self, points: Array) -> Array:
        """Return x less the median, with shape (rows, m, n)."""
        return np.subtract(points[..., : self.transport.m].swapaxes(1, 2), self._median, order="C")

    def entropy(self) -> Array:
        """Return −E[log p], to a tolerance that is absolute where log p is small.

        A narrow peak of G can lie between the nodes and leave no trace in log p. It shifts x at
        all the nodes beyond it. So unless the mass is checked, arsinh x has to converge too.
        """
        require_room(self.transport, self.tolerance, self.given)
        checks_mass = self.transport.has_grid_in_x(self.given)

        def total(points: Array, weights: Array) -> Array:
            flat = self.transport.logpdf(points.reshape(-1, points.shape[-1]))
            values = -flat.reshape(len(points), 1, points.shape[1])
            if not checks_mass:
                values = np.hstack([values, np.arcsinh(self._deviations(points) / self._width)])
            return np.array([values @ weights, (1 + np.abs(values)) @ weights])

        return self._integral(total, "entropy")[:, 0]

    @cached_property
    def _width(self) -> Array:
        """About the range of x, with shape (rows, m, 1)."""
        some = self._at(np.random.default_rng(0).normal(size=(8, self.transport.m)))
        return np.ptp(self._deviations(some), axis=2, keepdims=True)

    def _at(self, z: Array) -> Array:
        return points_at(self.transport, z, self.given)

    def _integral(self, total: quadrature.Integrand, name: str) -> Array:
        transport, tolerance = self.transport, self.transport.tolerance(self.tolerance)
        far = transport.law.is_heavy and name != "entropy"  # x can leap where g levels off

        def along_curve(t: Array, weights: Array) -> Array:
            return total(self._at(np.repeat(t, transport.m, axis=1)), weights)

        try:
            with np.errstate(all="ignore"):
                self._require_light_tails(total, tolerance)
                if not self.is_independent:
                    return transport.integral(total, self.tolerance, self.given, far=far)
                cuts = np.concatenate(transport.law.normal_breakpoints)
                return quadrature.transported_mean(along_curve, lambda t: t, [cuts], tolerance, far)
        except ConvergenceError as error:
            raise ConvergenceError(
                f"the {name} did not converge. The tails may be too heavy for it to exist; "
                "otherwise pass a larger tolerance, or estimate it from sample()."
            ) from error

    def _require_light_tails(self, total: quadrature.Integrand, tolerance: float) -> None:
        """Refuse a tail that still counts where g reaches the last double of q's support.

        No grid sees beyond that point, so a mean that does not exist would seem to converge.
        """
        law = self.transport.law
        if law.box.is_whole:
            return
        is_end = np.isfinite([law.box.low, law.box.high])
        z = law.to_normal(np.where(is_end, law.box.innermost, law.box.centre))
        z = np.where(is_end & (abs(z) < _FAR), z, 0)
        mass = np.where(z == 0, 0, special.ndtr(-abs(z))).max(axis=1)
        lost = total(self._at(z), _BEYOND * mass)[1]
        usual = self._at(next(quadrature.sobol_points(law.width, 16)))
        if not (lost <= tolerance * total(usual, np.full(16, 1 / 16))[1]).all():
            raise ConvergenceError("the tail goes on past the last double of the reference.")


Moment = Callable[[Moments], Array]


def for_each_row(
    moment: Moment, model: ModelBase, transport: Transport, tolerance: float | None, given: Array
) -> Array:
    """Return a moment for each row of covariates, along the first axis."""
    is_product = all(law.width == 1 or isinstance(law, Normal) for law in model.law.factors)
    is_independent = transport.m > 3 and is_product and model.formulas.is_separable
    size = _ROWS if transport.m == 1 else 1
    blocks = np.split(
        given if len(given) else np.ones((1, given.shape[1])), range(size, len(given), size)
    )
    found = [moment(Moments(transport, tolerance, z, is_independent)) for z in blocks]
    return np.concatenate(found)[: len(given)]


def require_room(transport: Transport, tolerance: float | None, given: Array) -> None:
    """Refuse a mean of log p or its derivatives, if too much mass lies past the last double.

    All that mass goes to one point, which is as good for a moment of X but not for log p.
    """
    if (support := transport.support).is_whole:
        return
    reach = special.ndtri(transport.tolerance(tolerance) / _BEYOND)
    x = points_at(transport, np.outer([reach, -reach], np.ones(m := transport.m)), given)[..., :m]
    if ((x <= support.innermost[0]) | (x >= support.innermost[1])).any():
        raise ConvergenceError(
            "too much of the mass is nearer to an end of the support than a double can be, so the "
            "mean misses its tolerance. Pass a larger tolerance."
        )


def points_at(transport: Transport, z: Array, given: Array) -> Array:
    """Return the points for n normal ones and each row of covariates, as (rows, n, m + k)."""
    rows = np.repeat(given, len(z), axis=0)
    x = transport.from_normal(joined(np.tile(z, (len(given), 1)), rows))
    return joined(x, rows).reshape(len(given), len(z), transport.m + given.shape[1])
