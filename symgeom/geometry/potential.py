"""A potential on an open set: its derivatives, and the check that both are convex."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.optimize import minimize

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.derivatives import derivative
from symgeom.algebra.normal_form import tidy
from symgeom.convexity.certificate import Certificate
from symgeom.convexity.domain import Domain
from symgeom.convexity.smoothness import require_differentiable
from symgeom.convexity.split import split_potential
from symgeom.convexity.terms.minors import is_definite_around
from symgeom.errors import InputError, NotConvexError, UncertifiedError
from symgeom.geometry.kernels import compiled
from symgeom.geometry.region import Region
from symgeom.numeric.blocks import Array
from symgeom.numeric.linalg import cholesky

_DRAWS = 4000


@dataclass(eq=False)
class Derivatives:
    """The derivatives of ψ, which an exponential family has as the moments of its scores."""

    psi: sp.Expr
    params: tuple[sp.Symbol, ...]
    facts: Facts

    @cached_property
    def gradient(self) -> list[sp.Expr]:
        return [derivative(self.psi, x) for x in self.params]

    @cached_property
    def hessian(self) -> sp.Matrix:
        return sp.Matrix([[derivative(g, x) for x in self.params] for g in self.gradient])

    def moment(self, *factors: tuple[int, ...]) -> sp.Expr:
        i, j, *others = sorted(index for factor in factors for index in factor)
        entry = self.hessian[i, j]
        for k in others:
            entry = derivative(entry, self.params[k])
        return tidy(entry, self.facts)


class Potential(Derivatives):
    """A potential with its values on a region.

    Attributes
    ----------
    points : ndarray of shape (n, d)
        Points all over the region. The first, `centre`, is a typical one.
    """

    def __init__(self, psi: sp.Expr, region: Region) -> None:
        super().__init__(psi, region.params, region.facts)
        self.region, self.points = region, _points(region)
        self.centre = self.points[0]
        self._hessian = compiled(self.hessian, self.params)

    def hessian_at(self, x: Array) -> Array:
        return self._hessian(x).reshape(*x.shape, x.shape[-1])

    @cached_property
    def start(self) -> Array:
        """The centre, or if G is out of range there, the point at which it is nearest to 1."""
        with np.errstate(all="ignore"):
            sizes = np.abs(np.log(np.diagonal(cholesky(self.jet(self.points.T)[1])))).max(axis=1)
        return self.points[0 if sizes[0] < 100 else np.nan_to_num(sizes, nan=np.inf).argmin()]

    def jet(self, x: Array, barrier: float = 0) -> tuple[Array, Array]:
        """Return the gradient (d, n) and the Hessian (d, d, n) of ψ − barrier·Σ log(margins).

        The points x have shape (d, n). Both results are NaN outside the region.
        """
        d, values = len(x), self._jet(x.T).T.copy()
        values, margins = values[: d + d * d], values[d + d * d :]
        if barrier:
            values += barrier * self._barrier(x.T).T
        values[:, ~((margins > 0).all(axis=0) & np.isfinite(x).all(axis=0))] = np.nan
        return values[:d], values[d:].reshape(d, d, x.shape[1])

    @cached_property
    def _jet(self) -> Callable[[Array], Array]:
        return compiled([*self.gradient, *self.hessian, *self.region.positives], self.params)

    @cached_property
    def _barrier(self) -> Callable[[Array], Array]:
        barrier = Derivatives(-sp.Add(*map(sp.log, self.region.positives)), self.params, self.facts)
        return compiled([*barrier.gradient, *barrier.hessian], self.params)

    def check(self) -> str:
        """Return how ψ is known to have a definite Hessian on a convex domain, or refuse it."""
        self._refute_domain()
        self._refute_convexity()
        edges, sides = self.region.edges, map(self.region.ends, self.params)
        box = Domain(tuple(sp.Interval.open(*side) for side in sides), is_onto=False)
        concave = (-sp.hessian(e, self.params) for e in edges)
        is_convex = all(not H.free_symbols and H.is_positive_semidefinite for H in concave)
        note = "" if is_convex else "; that the domain is convex is supported at sampled points"
        if edges and is_definite_around(self.psi, self.params, self.centre.tolist(), edges, box):
            return "proved by the factors of det G" + note
        # On a box that is larger than the domain, a failure says nothing.
        with suppress(UncertifiedError, *(NotConvexError, InputError) * bool(edges)):
            require_differentiable(split := split_potential(self.psi, self.params, ()), box)
            return (
                Certificate(split, lambda x, _: self.hessian_at(x), self.psi, box).check([]) + note
            )
        return f"supported at {len(self.points)} points, and not proved"

    def _refute_domain(self) -> None:
        a, b = self.points, np.random.default_rng(0).permutation(self.points)
        # A factor of a margin that changes its sign vanishes between, however thin that gap is.
        factors = (f for e in self.region.edges for f in sp.Mul.make_args(sp.factor(e)))
        bases = [f.as_base_exp()[0] for f in factors]
        bases = [f.args[0] if isinstance(f, sp.Abs) else f for f in bases]
        signs = compiled([sp.S.One, *map(sp.sign, bases)], self.params)
        has_gap = (signs(a) * signs(b) < 0).any(axis=1) | ~self.region.contains((a + b) / 2)
        for i in np.flatnonzero(has_gap)[:1]:
            raise InputError(
                f"the domain {self.region.shown} is not convex: it holds "
                f"({self.region.show(a[i])}) and ({self.region.show(b[i])}), but not the whole "
                "segment between them. Give domain= for one convex part."
            )

    def _refute_convexity(self) -> None:
        """Doubles propose points, and each is judged again with 60 digits."""
        with np.errstate(all="ignore"):
            G, values = self.hessian_at(self.points), compiled([self.psi], self.params)(self.points)
            scale = np.sqrt(np.abs(np.einsum("naa->na", G)))
            least = np.linalg.eigvalsh(np.nan_to_num(G / scale[:, None] / scale[..., None]))[:, 0]
        undefined = np.flatnonzero(np.isnan(values))[:3]
        for i in (0, *undefined, *np.flatnonzero(least < -1e-6)[:5], *np.argsort(least)[:2]):
            at = {x: sp.Float(v, 60) for x, v in zip(self.params, self.points[i], strict=True)}
            place, matrix = self.region.show(self.points[i]), self.hessian.xreplace(at).evalf(60)
            if not all(v.is_real for v in (self.psi.xreplace(at).evalf(60), *matrix)):
                raise InputError(f"psi is not real at {place}. Give domain= for where it is.")
            minors = (
                matrix[:k, :k].det("berkowitz") / (abs(sp.prod(matrix.diagonal()[:k])) or 1)
                for k in range(1, matrix.rows + 1)
            )
            if any(minor < (-1e-20 if i else 1e-50) for minor in minors):
                raise NotConvexError(
                    f"the Hessian is not positive definite at {place}, so psi is not strictly "
                    "convex. Change psi, or narrow the domain.",
                    self.points[i],
                )


def _points(region: Region) -> Array:
    """Draw points of many sizes, through the chart that the inequalities give."""
    chart = [region.facts.chart.get(x, x) for x in region.params]
    free, rng = list(sp.ordered(sp.Tuple(*chart).free_symbols)), np.random.default_rng(0)
    shape = _DRAWS, len(free)
    sizes = np.exp(rng.normal(size=shape) * np.linspace(1, 3, _DRAWS)[:, None] - 0.5)
    signs = np.where([bool(s.is_positive) for s in free], 1, rng.choice([-1, 1], shape))
    names = {s: sp.Dummy(real=True) for s in free}  # those of a chart share one name
    points = compiled(sp.Tuple(*chart).xreplace(names), list(names.values()))(sizes * signs)
    if not region.contains(points).any():

        def shortfall(x: Array) -> float:
            return -float(np.nan_to_num(region.margins(x), nan=-1e300).min())

        centre = minimize(shortfall, points[0], method="Nelder-Mead").x
        points = centre + rng.normal(size=points.shape) * np.geomspace(1e-6, 1e3, _DRAWS)[:, None]
    if not len(points := points[region.contains(points)]):
        raise InputError(f"found no point in the domain {region.shown}. Check its inequalities.")
    middle = np.abs(points[:20] - np.median(points, axis=0)).sum(axis=1).argmin()
    return np.roll(points, -middle, axis=0)
