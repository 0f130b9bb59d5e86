"""The distribution p[g] = q(g) det G of a potential whose values are certified."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from symgeom.algebra import display
from symgeom.errors import ConvergenceError, InputError, NotConvexError
from symgeom.gradient import integrands
from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import points_of, require_finite
from symgeom.gradient.reference import normal_draws
from symgeom.gradient.tangents import TangentsAt
from symgeom.gradient.transport import Transport
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array

Model = TypeVar("Model", bound=ModelBase)

METRICS = {"e": integrands.m_metric, "m": integrands.m_metric, "g": integrands.g_metric}

_MOST_CURVATURE_PARAMS = 30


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

    `score`, `metric`, `connection`, `curvature` and `step` are means over p₀, which `under` gives:
    an (n, m) sample, or a distribution, by default this one. A mean under a distribution has the
    relative `tolerance` 1e-7 for m ≤ 3 (trapezoid rule) and 1e-3 beyond (Sobol points).
    Heavy tails take Sobol points for m = 3 too.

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
        ordered = model.signature.floats(values)
        proof = model.certificate.check(ordered, assume_convex)
        vars(self).update(model=model, values=ordered, proof=proof)

    @property
    def params(self) -> dict[str, float]:
        """The parameters, by name."""
        return {p.name: value for p, value in zip(self.model.params, self.values, strict=True)}

    @cached_property
    def _transport(self) -> Transport:
        return self.model.density_at(self.values)

    def logpdf(self, x: ArrayLike) -> Array:
        """Return log p to 1e-9, absolute or relative, with shape (...). Only NaN gives NaN."""
        points, shape = points_of(x, self.model.variables)
        return self._transport.logpdf(points, self._where_undefined).reshape(shape)[()]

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

    def pdf(self, x: ArrayLike) -> Array:
        """Return p, with shape (...)."""
        return np.exp(self.logpdf(x))

    def to_reference(self, x: ArrayLike) -> Array:
        """Return g(x), in the shape of `x`. Under this distribution it has the density q."""
        return _shaped_like(x, self._gradient(x))

    def to_normal(self, x: ArrayLike) -> Array:
        """Return g(x), mapped on from q to the standard normal, in the shape of `x`."""
        return _shaped_like(x, self.model.law.to_normal(self._gradient(x)))

    def _gradient(self, x: ArrayLike) -> Array:
        points, _ = points_of(x, self.model.variables)
        y = self._transport.to_reference(points)
        if np.isnan(y.min(initial=0)):
            lost = np.isnan(y).any(axis=1) & ~np.isnan(points).any(axis=1)
            if lost.any():
                raise InputError(f"g overflows at {points[lost][0].tolist()}. Rescale that point.")
        return y

    def from_reference(self, y: ArrayLike) -> Array:
        """Return the x with g(x) = y, in the shape of `y`, which must be finite."""
        return _shaped_like(y, self._transport.from_reference(self._finite_points(y)))

    def from_normal(self, y: ArrayLike) -> Array:
        """Undo `to_normal`, for a finite `y`."""
        return _shaped_like(y, self._transport.from_normal(self._finite_points(y)))

    def _finite_points(self, given: ArrayLike) -> Array:
        points, _ = points_of(given, self.model.variables)
        require_finite(points, self.model.variables)
        return points

    def sample(self, n: int = 1, rng: int | np.random.Generator | None = None) -> Array:
        """Return n exact draws, shape (n, m), as the x with g(x) = Y for draws Y from q."""
        y = self.model.law.from_normal(normal_draws(n, len(self.model.variables), rng))
        return self._transport.from_reference(y, out=y)

    def score(self, under: Any = None, tolerance: float | None = None) -> Array:
        """Return S = E₀[∂ₐ log p], with shape (d,)."""
        return self._mean(integrands.score, under, tolerance)

    def metric(self, kind: str, under: Any = None, tolerance: float | None = None) -> Array:
        """Return the e-, m- or g-metric J, with shape (d, d). The e-metric ignores `under`."""
        return self._mean(METRICS[check_kind(kind)], None if kind == "e" else under, tolerance)

    def connection(
        self, dual: bool = False, under: Any = None, tolerance: float | None = None
    ) -> Array:
        """Return Γ_{ab,c}, or its dual for the g-metric, indexed [a, b, c]."""
        integrand = integrands.dual_connection if dual else integrands.connection
        return self._mean(integrand, under, tolerance)

    def step(self, kind: str, under: Any = None, tolerance: float | None = None) -> Array:
        """Return the scoring step Δu = J⁻¹S, with shape (d,)."""
        J, S = self.metric(kind, under, tolerance), self.score(under, tolerance)
        return self._inverse(J, kind) @ S

    def curvature(self, under: Any = None, tolerance: float | None = None) -> Array:
        """Return the Riemann tensor of the g-metric, with p₀ held fixed as the parameters move.

        Entry [a, b, c, d] is ⟨R(∂ₐ, ∂_b)∂_c, ∂_d⟩, so [a, b, b, a] is positive on a sphere. It
        comes from the Gauss equation, and needs no third derivative and no finite difference.
        """
        if len(self.values) > _MOST_CURVATURE_PARAMS:
            raise InputError(
                f"the curvature has d⁴ entries, and is limited to {_MOST_CURVATURE_PARAMS} "
                "parameters. Substitute values for some of them."
            )
        inverse = self._inverse(self.metric("g", under, tolerance), "g")
        Gamma = sum(self.connection(dual, under, tolerance) for dual in (False, True)) / 2
        term = self._mean(integrands.gauss_term, under, tolerance)
        gauss = (term + term.transpose(2, 3, 0, 1)) / 2
        gauss -= np.einsum("abe,ef,cdf->abcd", Gamma, inverse, Gamma, optimize=True)
        return np.einsum("adbc->abcd", gauss) - np.einsum("acbd->abcd", gauss)

    def scalar_curvature(self, under: Any = None, tolerance: float | None = None) -> float:
        """Return the full contraction of `curvature`."""
        inverse = self._inverse(self.metric("g", under, tolerance), "g")
        return float(np.einsum("abcd,ad,bc->", self.curvature(under, tolerance), inverse, inverse))

    def _inverse(self, metric: Array, kind: str) -> Array:
        if flat := list(compress(self.params, linalg.null_support(metric, definite=False))):
            raise InputError(
                f"the {kind}-metric is singular in {', '.join(flat)}. Use more points, or remove a "
                "parameter that the others repeat."
            )
        unit, scale = linalg.unit_diagonal(metric)
        return np.linalg.inv(unit) / np.outer(scale, scale)

    def _mean(self, integrand: integrands.Integrand, under: Any, tolerance: float | None) -> Array:
        if not self.values:
            raise InputError("this model has no parameters, so no score, metric or connection.")
        if not (tolerance is None or (isinstance(tolerance, float) and 0 < tolerance < 1)):
            raise InputError(f"tolerance is {tolerance!r}, but must be a number between 0 and 1.")
        at, law = TangentsAt(self.model.tangents, np.array(self.values)), self.model.law
        total, under = partial(integrands.total, integrand, at), self if under is None else under
        if not isinstance(under, GradientDistribution):
            if not len(points := self._finite_points(under)):
                raise InputError("`under` has no rows. Pass at least one point.")
            mean = total(points)[0] / len(points)
        elif len(under.model.variables) != law.width:
            raise InputError(
                f"`under` has {len(under.model.variables)} variables, not {law.width}."
            )
        else:
            breakpoints = np.reshape(law.factors[0].breakpoints if law.width == 1 else [], (-1, 1))
            kinks = self._transport.from_reference(breakpoints) if len(breakpoints) else None
            mean = under._transport.mean(total, tolerance, kinks)
        if not np.isfinite(mean).all():
            raise ConvergenceError("the mean overflows: p₀ has mass too far into the tails of p.")
        return mean

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "values": self.values, "proof": self.proof}

    def __repr__(self) -> str:
        return f"GradientDistribution({self.model!r}, {self.params})"

    def _repr_latex_(self) -> str:
        values = [f"{display.name(p)} = {display.number(v)}" for p, v in self.params.items()]
        q = r"\varphi" if self.model.law.is_normal else "q"
        lines = [rf"p = {q}(\nabla\psi) \det \nabla\nabla\psi", self.model._repr_latex_()[1:-1]]
        return display.stacked(filter(None, [*lines, display.listed(values)]))


def _shaped_like(given: Any, points: Array) -> Array:
    shape = np.shape(given)
    return (points.reshape(shape) if np.prod(shape) == points.size else points)[()]
