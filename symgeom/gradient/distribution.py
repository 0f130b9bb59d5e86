"""The distribution p[g] = q(g) det G of a potential whose values are certified."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from symgeom.algebra import display
from symgeom.errors import ConvergenceError, InputError, NotConvexError
from symgeom.gradient import integrands, moments
from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import (
    conditioned,
    covariates_of,
    joined,
    require_finite,
    require_inside,
)
from symgeom.gradient.kernels.integrands import FusedTangents
from symgeom.gradient.moments import points_at
from symgeom.gradient.reference import normal_draws, normal_scores
from symgeom.gradient.transport import TOLERANCE, Transport
from symgeom.numeric import linalg, quadrature
from symgeom.numeric.blocks import Array

Model = TypeVar("Model", bound=ModelBase)

METRICS = {"e": integrands.m_metric, "m": integrands.m_metric, "g": integrands.g_metric}

_MOST_CURVATURE_PARAMS = 30
_DOUBLE = np.dtype(np.float64)


def check_kind(kind: str) -> str:
    """Return `kind`, if it names one of the three metrics."""
    if kind not in tuple(METRICS):
        raise InputError(f"{kind!r} names no metric. Use 'e', 'm' or 'g'.")
    return kind


@dataclass(frozen=True, init=False, repr=False)
class GradientDistribution(Generic[Model]):
    """A gradient model at certified values. Calling a `GradientModel` makes one.

    Points have shape (..., m). For m = 1 a flat vector is n points, and a DataFrame that has a
    column for each variable is read by name.

    If the model has covariates, every method takes them as `given`: one row, or one for each
    point, as an array of shape (..., k), a DataFrame or a mapping by name.

    `score`, `metric`, `connection`, `curvature` and `step` are means over p₀, which `under` gives:
    an (n, m) sample, or a distribution, by default this one. A mean under a distribution has the
    relative `tolerance` 1e-7 for m ≤ 3 (trapezoid rule) and 1e-3 beyond (Sobol points).
    Heavy tails take Sobol points for m = 3 too. These means are also over the rows of `given`.
    `mean`, `cov` and `entropy` have the same tolerance, and give a result for each row.

    Attributes
    ----------
    model : GradientModel
    values : tuple of float
        The parameters, in declared order.
    proof : str
        How convexity and growth were established, or that they were assumed.

    Examples
    --------
    >>> import symgeom as sg
    >>> dist = sg.models.arctan()(epsilon=0.2)
    >>> dist.sample(5, rng=0).shape
    (5, 3)
    >>> dist.logpdf([0, 0, 0]).round(6)
    np.float64(-2.756816)
    """

    model: Model
    values: tuple[float, ...]
    proof: str

    def __init__(self, model: Model, values: Any, assume_convex: bool = False) -> None:
        if type(values) is np.ndarray and values.dtype == _DOUBLE and values.ndim == 1:
            values = tuple(values.tolist())
        is_read = (
            type(values) is tuple
            and set(map(type, values)) == {float}
            and len(values) == len(model.signature.params)
            and math.isfinite(sum(values))
        )
        ordered = values if is_read else model.signature.floats(values)
        proof = model.certificate.check(ordered, assume_convex)
        vars(self).update(model=model, values=ordered, proof=proof)

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, by name. One that has a shape is an array."""
        return self.model.signature.grouped(self.values)

    @cached_property
    def _transport(self) -> Transport:
        return self.model.density_at(self.values)

    def _points(self, x: Any, given: Any) -> tuple[Array, tuple[int, ...]]:
        return conditioned(x, given, self.model.variables, self.model.covariates)

    def logpdf(self, x: ArrayLike, *, given: Any = None) -> Array:
        """Return log p to 1e-9, absolute or relative, with shape (...). Only NaN gives NaN."""
        points, shape = self._points(x, given)
        values = self._transport.logpdf(points, self._where_undefined)
        return values.reshape(shape) if shape else values[0]

    def _where_undefined(self, witness: Array) -> float:
        """Return −∞ if g is past the range even of mpmath. Otherwise say what is wrong with G."""
        if not np.isfinite(self._transport.to_reference(witness[np.newaxis])).all():
            return -np.inf
        G = self.model.evaluator.hessian(witness[np.newaxis], self.values)[0]
        if np.isfinite(G).all() and (lowest := np.linalg.eigvalsh(G)[0]) < -1e-12 * abs(G).max():
            raise NotConvexError(
                f"the Hessian has eigenvalue {lowest:.3g} at {witness.tolist()}, so there is no "
                "density. Change the potential or its values.",
                witness,
            )
        raise ConvergenceError(
            f"the Hessian at {witness.tolist()} is singular or infinite, so log p has no value "
            "there. Change the potential or its values."
        )

    def pdf(self, x: ArrayLike, *, given: Any = None) -> Array:
        """Return p, with shape (...)."""
        return np.exp(self.logpdf(x, given=given))

    def cdf(self, x: ArrayLike, *, given: Any = None) -> Array:
        """Return the probability below x, with shape (...), for a model in one variable."""
        self._require_one_variable("cdf")
        points, shape = self._points(x, given)
        box, law, t = self.model.box, self.model.law, points[:, 0]
        if (inside := (t > box.low) & (t < box.high)).all():
            scores = law.to_normal(self._gradient(points))
        else:
            scores = np.select([t <= box.low, t >= box.high], [-np.inf, np.inf], np.nan)
            scores[inside] = law.to_normal(self._gradient(points[inside]))[:, 0]
        return special.ndtr(scores).reshape(shape)[()]

    def ppf(self, p: ArrayLike, *, given: Any = None) -> Array:
        """Return the quantiles at the probabilities p, for a model in one variable.

        The shape of p broadcasts with the leading shape of `given`.
        """
        self._require_one_variable("ppf")
        scores, shape = self._points(normal_scores(p)[..., np.newaxis], given)
        z, box = scores[:, 0], self.model.box
        if np.isfinite(z).all():
            return self._transport.quantiles(scores).reshape(shape)[()]
        x = np.select([z < 0, z > 0], [box.low, box.high], np.nan)
        x[np.isfinite(z)] = self._transport.quantiles(scores[np.isfinite(z)])[:, 0]
        return x.reshape(shape)[()]

    def _require_one_variable(self, method: str) -> None:
        if (m := len(self.model.variables)) > 1:
            raise InputError(
                f"{method} is for one variable, and this distribution has {m}. Estimate "
                "probabilities and quantiles from sample()."
            )

    def to_reference(self, x: ArrayLike, *, given: Any = None) -> Array:
        """Return g(x), in the shape of `x`. Under this distribution it has the density q."""
        return _shaped_like(x, self._gradient(self._points(x, given)[0]))

    def to_normal(self, x: ArrayLike, *, given: Any = None) -> Array:
        """Return g(x), mapped on from q to the standard normal, in the shape of `x`."""
        return _shaped_like(x, self.model.law.to_normal(self._gradient(self._points(x, given)[0])))

    def _gradient(self, points: Array) -> Array:
        self._require_inside(points)
        y = self._transport.to_reference(points)
        if np.isnan(y.min(initial=0)):
            lost = np.isnan(y).any(axis=1) & ~np.isnan(points).any(axis=1)
            if lost.any():
                raise InputError(f"g overflows at {points[lost][0].tolist()}. Rescale that point.")
        return y

    def _require_inside(self, points: Array) -> None:
        x = self.model.variables
        require_inside(points[:, : len(x)], x, self.model.box, "the support")

    def from_reference(self, y: ArrayLike, *, given: Any = None) -> Array:
        """Return the x with g(x) = y, in the shape of `y`, which must be finite."""
        points, x = self._finite_points(y, given), self.model.variables
        require_inside(points[:, : len(x)], x, self.model.law.box, "the reference's support")
        return _shaped_like(y, self._transport.from_reference(points))

    def from_normal(self, y: ArrayLike, *, given: Any = None) -> Array:
        """Undo `to_normal`, for a finite `y`."""
        return _shaped_like(y, self._transport.from_normal(self._finite_points(y, given)))

    def _finite_points(self, x: ArrayLike, given: Any) -> Array:
        points, _ = self._points(x, given)
        require_finite(points, self.model.inputs)
        return points

    def sample(
        self,
        n: int | None = None,
        rng: int | np.random.Generator | None = None,
        *,
        given: Any = None,
    ) -> Array:
        """Return n exact draws, shape (n, m), as the x with g(x) = Y for draws Y from q.

        By default there is one draw, or one for each row of `given`.
        """
        z, _ = covariates_of(given, self.model.covariates)
        y = normal_draws(len(z) if n is None else n, len(self.model.variables), rng)
        if len(z) not in (1, len(y)):
            raise InputError(f"n is {n}, but `given` has {len(z)} rows. Give one row, or n.")
        y = self.model.law.from_normal(y)
        return self._transport.from_reference(joined(y, z), out=y)

    def mean(self, tolerance: float | None = None, *, given: Any = None) -> Array:
        """Return E[X], with shape (..., m)."""
        return self._moment(moments.Moments.mean, tolerance, given)

    def cov(self, tolerance: float | None = None, *, given: Any = None) -> Array:
        """Return the covariance matrix, with shape (..., m, m)."""
        return self._moment(moments.Moments.covariance, tolerance, given)

    def entropy(self, tolerance: float | None = None, *, given: Any = None) -> Array:
        """Return −E[log p], in nats, with shape (...)."""
        return self._moment(moments.Moments.entropy, tolerance, given)

    def _moment(self, moment: moments.Moment, tolerance: float | None, given: Any) -> Array:
        z, shape = covariates_of(given, self.model.covariates)
        values = moments.for_each_row(moment, self.model, self._transport, _checked(tolerance), z)
        return values.reshape(shape + values.shape[1:])[()]

    def score(
        self, under: Any = None, tolerance: float | None = None, *, given: Any = None
    ) -> Array:
        """Return S = E₀[∂ₐ log p], with shape (d,)."""
        is_sample = self.values and tolerance is None and isinstance(under, np.ndarray)
        is_sample = is_sample and not self.model.guarded
        if is_sample and isinstance(tangents := self.model.tangents, FusedTangents):
            mean = tangents.mean_score(np.array(self.values), self._points(under, given)[0])
            if mean is not None:
                return mean
        return self._mean(integrands.score, under, tolerance, given)

    def metric(
        self, kind: str, under: Any = None, tolerance: float | None = None, *, given: Any = None
    ) -> Array:
        """Return the e-, m- or g-metric J, with shape (d, d). The e-metric ignores `under`."""
        if check_kind(kind) == "e" and self.model.covariates:  # a frame may hold those too
            given = covariates_of(given, self.model.covariates, under)[0]
        return self._mean(METRICS[kind], None if kind == "e" else under, tolerance, given)

    def connection(
        self,
        dual: bool = False,
        under: Any = None,
        tolerance: float | None = None,
        *,
        given: Any = None,
    ) -> Array:
        """Return Γ_{ab,c}, or its dual for the g-metric, indexed [a, b, c]."""
        integrand = integrands.dual_connection if dual else integrands.connection
        return self._mean(integrand, under, tolerance, given)

    def step(
        self, kind: str, under: Any = None, tolerance: float | None = None, *, given: Any = None
    ) -> Array:
        """Return the scoring step Δu = J⁻¹S, with shape (d,)."""
        J = self.metric(kind, under, tolerance, given=given)
        return self._inverse(J, kind) @ self.score(under, tolerance, given=given)

    def curvature(
        self, under: Any = None, tolerance: float | None = None, *, given: Any = None
    ) -> Array:
        """Return the Riemann tensor of the g-metric, with p₀ held fixed as the parameters move.

        Entry [a, b, c, d] is ⟨R(∂ₐ, ∂_b)∂_c, ∂_d⟩, so [a, b, b, a] is positive on a sphere. It
        comes from the Gauss equation, and needs no third derivative and no finite difference.
        """
        if len(self.values) > _MOST_CURVATURE_PARAMS:
            raise InputError(
                f"the curvature has d⁴ entries, and is limited to {_MOST_CURVATURE_PARAMS} "
                "parameters. Substitute values for some of them."
            )
        mean = partial(self._mean, under=under, tolerance=tolerance, given=given)
        inverse, term = self._inverse(mean(integrands.g_metric), "g"), mean(integrands.gauss_term)
        Gamma = (mean(integrands.connection) + mean(integrands.dual_connection)) / 2
        gauss = (term + term.transpose(2, 3, 0, 1)) / 2
        gauss -= np.einsum("abe,ef,cdf->abcd", Gamma, inverse, Gamma, optimize=True)
        return np.einsum("adbc->abcd", gauss) - np.einsum("acbd->abcd", gauss)

    def scalar_curvature(
        self, under: Any = None, tolerance: float | None = None, *, given: Any = None
    ) -> float:
        """Return the full contraction of `curvature`."""
        inverse = self._inverse(self.metric("g", under, tolerance, given=given), "g")
        riemann = self.curvature(under, tolerance, given=given)
        return float(np.einsum("abcd,ad,bc->", riemann, inverse, inverse))

    def _inverse(self, metric: Array, kind: str) -> Array:
        names = (p.name for p in self.model.params)
        if flat := list(compress(names, linalg.null_support(metric, definite=False))):
            raise InputError(
                f"the {kind}-metric is singular in {', '.join(flat)}. Use more points, or remove a "
                "parameter that the others repeat."
            )
        unit, scale = linalg.unit_diagonal(metric)
        return np.linalg.inv(unit) / np.outer(scale, scale)

    def _mean(
        self, integrand: integrands.Integrand, under: Any, tolerance: float | None, given: Any
    ) -> Array:
        if not self.values:
            raise InputError("this model has no parameters, so no score, metric or connection.")
        under, tolerance = self if under is None else under, _checked(tolerance)
        if isinstance(under, GradientDistribution):
            mean = self._mean_under(under, integrand, tolerance, given)
        elif len(points := self._finite_points(under, given)):
            self._require_inside(points)
            at = self._tangents(integrand, lambda n: points[:: 1 + len(points) // n])
            mean = integrands.total(integrand, at, points)[0] / len(points)
            if integrand is integrands.score and not np.isnan(mean).any():
                return mean  # which may be infinite, as the slope of xᵏ⁻¹ in k is at x = 0
        else:
            raise InputError("`under` has no rows. Pass at least one point.")
        if not np.isfinite(mean).all():
            raise ConvergenceError(
                "the mean is not finite: p₀ has mass too far into the tails of p, or at a point "
                "where log p has no slope. Leave out such points."
            )
        return mean

    def _tangents(self, integrand: integrands.Integrand, points: Callable[[int], Array]) -> Any:
        u = np.array(self.values)
        return self.model.sound_for(integrand, u, points, TOLERANCE).tangents.at(u)

    def _mean_under(
        self,
        under: "GradientDistribution",
        integrand: integrands.Integrand,
        tolerance: float | None,
        given: Any,
    ) -> Array:
        model, other, law = self.model, under.model, self.model.law
        if len(other.variables) != law.width:
            raise InputError(f"`under` has {len(other.variables)} variables, not {law.width}.")
        if len(other.covariates) != len(model.covariates):
            raise InputError(
                f"`under` has the covariates {list(other.covariates)}, and this model "
                f"{list(model.covariates)}. Declare the same in both."
            )
        if (other.box.low < model.box.low).any() or (other.box.high > model.box.high).any():
            raise InputError("`under` has mass outside this model's support, where log p is -inf.")
        if not len(z := covariates_of(given, model.covariates)[0]):
            raise InputError("`given` has no rows. Pass at least one.")
        moments.require_room(under._transport, tolerance, z)
        kinks = None
        if law.width == 1 and under is not self and not z.size and law.factors[0].breakpoints:
            kinks = self._transport.from_reference(np.reshape(law.factors[0].breakpoints, (-1, 1)))
        draws = partial(normal_draws, m=law.width, rng=0)
        at = self._tangents(integrand, lambda n: points_at(under._transport, draws(n), z[:1])[0])
        mean = partial(under._transport.mean, tolerance=tolerance, given=z, kinks=kinks)
        if integrand is not integrands.score and law.width <= 3:
            with suppress(quadrature.NoMeanError):  # the score may have none under heavier tails
                return mean(partial(integrands.beside_score, integrand, at))[:-1]
        return mean(partial(integrands.total, integrand, at))

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "values": self.values, "proof": self.proof}

    def __repr__(self) -> str:
        return f"GradientDistribution({self.model!r}, {self.params})"

    def _repr_latex_(self) -> str:
        pairs = zip(self.model.params, self.values, strict=True)
        values = [f"{display.name(p.name)} = {display.number(v)}" for p, v in pairs]
        psi = self.model._psi_letter
        q = r"\varphi" if self.model.law.is_normal else "q"
        lines = [rf"p = {q}(\nabla{psi}) \det \nabla\nabla{psi}", self.model._repr_latex_()[1:-1]]
        return display.stacked(filter(None, [*lines, display.listed(values)]))


def _checked(tolerance: float | None) -> float | None:
    if not (tolerance is None or (isinstance(tolerance, float) and 0 < tolerance < 1)):
        raise InputError(f"tolerance is {tolerance!r}, but must be a number between 0 and 1.")
    return tolerance


def _shaped_like(given: Any, points: Array) -> Array:
    shape = np.shape(given)
    return (points.reshape(shape) if math.prod(shape) == points.size else points)[()]
