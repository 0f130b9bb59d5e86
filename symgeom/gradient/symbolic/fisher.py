"""The Fisher metric of a gradient model, in closed form as far as rules reach.

Variables that neither G nor the reference couples are independent, so each block of them adds its
own metric. Within a block the rules use that y = g(x) has the density q.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.solvers.solveset import invert_real

from symgeom import codegen
from symgeom.algebra.derivatives import derivative
from symgeom.algebra.fields import Field, Point, ReferenceField
from symgeom.algebra.nodes import Density, Dot, Trace
from symgeom.algebra.timelimit import attempt
from symgeom.errors import ConvergenceError
from symgeom.gradient.base import ModelBase
from symgeom.gradient.box import Box
from symgeom.gradient.laws import ProductLaw
from symgeom.gradient.symbolic.formulas import Formulas, depends
from symgeom.integrals import NumericIntegral, integrate_by_rules
from symgeom.numeric.blocks import Array

Limits = tuple[sp.Symbol, sp.Expr, sp.Expr]

_SMALL = 200  # operations in an expression that is worth simplifying
_STEP_SECONDS = 2
_TOLERANCE = 1e-8  # of an integral, relative to that of the absolute value of its integrand
_MOST_VARIABLES = 3


def fisher_metric(formulas: Formulas, support: Sequence[sp.Interval] = ()) -> sp.ImmutableMatrix:
    """Return the Fisher metric, of shape (d, d): in closed form, or else as integrals."""
    g, G, variables, law = formulas.gradient(), formulas.hessian(), formulas.variables, formulas.law
    law.require_derivatives(1)
    is_separable = law.is_normal or len(law.factors) == law.width
    sides, blocks = support or [sp.S.Reals] * law.width, []
    inside = dict(zip(variables, map(sp.Rational, Box(tuple(sides)).centre), strict=True))
    for rows in map(sorted, G.connected_components() if is_separable else [range(law.width)]):
        x = [variables[i] for i in rows]
        own = formulas.psi.xreplace({other: inside[other] for other in variables if other not in x})
        parts = own.as_independent(*x, as_Add=True)[1], g.extract(rows, [0]), G.extract(rows, rows)
        limits = [(variables[i], sides[i].start, sides[i].end) for i in rows]
        others = formulas.params + formulas.covariates
        blocks.append(_Block(*parts, limits, others, law.marginal(rows)))
    return formulas.matrix("Fisher metric", lambda a, b: sp.Add(*(k.entry(a, b) for k in blocks)))


class ModelIntegral(NumericIntegral):
    """An integral with a `Density` as its weight, which evaluates on that distribution's grid."""

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else sp.Float(_value(self), precision=prec)

    def doit(self, **hints: Any) -> sp.Expr:
        return NumericIntegral(self.function.doit(), *self.limits)


@lru_cache(maxsize=256)
def _value(integral: ModelIntegral) -> float:
    x, (density,) = integral.variables, integral.function.atoms(Density)
    if len(x) > _MOST_VARIABLES:
        raise ConvergenceError(
            f"an integral over {len(x)} variables cannot reach {_TOLERANCE:g} by quadrature. For "
            "the Fisher metric to 1e-3, give the model values and call metric('e')."
        )
    support = tuple(sp.Interval(low, high) for _, low, high in integral.limits)
    law = density.args[1].law
    model = ModelBase(density.matrices["psi"][0], tuple(x), (), "auto", law, support, ())
    model.certificate.check((), assume_convex=True)
    kernel = codegen.compile(integral.function.xreplace({density: sp.S.One}), x, backend="numpy")

    def total(points: Array, weights: Array) -> Array:
        values = kernel(points)
        return np.array([values @ weights, np.abs(values) @ weights])

    return float(model.density_at(()).mean(total, _TOLERANCE))


class _Block:
    """Variables that G couples, with their part of ψ, g and G. Covariates follow `params`."""

    def __init__(
        self,
        psi: sp.Expr,
        g: sp.MatrixBase,
        G: sp.MatrixBase,
        limits: Sequence[Limits],
        params: Sequence[sp.Symbol],
        law: ProductLaw,
    ) -> None:
        self.limits, x = limits, [variable for variable, _, _ in limits]
        self.g, self.G, self.x, self.params, self.law = g, G, x, params, law
        self.point = Point(*x, *params)
        self.gradient, self.hessian = self._field("g", g), self._field("G", G)
        fields = self._field("psi", sp.Matrix([psi])), self.gradient, self.hessian
        self.density = Density(self.point, ReferenceField(law), *fields)
        self.is_normal = law.is_normal and not G.has(*x)
        self.is_small = sum(map(sp.count_ops, G)) <= _SMALL
        self.offset = self._field("g0", g.xreplace(dict.fromkeys(x, sp.S.Zero)))
        self._affine_motion = cache(self._find_affine_motion)
        self._score = cache(lambda k: self.density.score(k).doit())
        self._chart, self._integral = cache(self._find_chart), cache(self._find_integral)
        self._has_time = True

    def _field(self, name: str, matrix: sp.MatrixBase) -> Field:
        return Field.of(name, matrix, self.point.args)

    def entry(self, a: int, b: int) -> sp.Expr:
        j, k = len(self.x) + a, len(self.x) + b
        if not {j, k} <= self.gradient.uses:
            return sp.S.Zero
        if self.is_normal:
            folded = self._normal(j, k)
            return _tidy(folded.doit(), sp.factor) if len(self.x) <= 2 else folded
        one = self._affine_motion(a) if self.law.is_normal else None
        if one and (other := self._affine_motion(b)):
            return one[0].dot(other[0]) + 2 * len(self.x) * one[1] * other[1]
        if len(self.x) > 1:
            integrand = self.density * self.density.score(j) * self.density.score(k)
            return ModelIntegral(integrand, *self.limits)
        if self.is_small and (chart := self._chart()):
            limits, position, density = chart
            t = limits[0]
            left, right = (
                _separate(self._score(i).xreplace({self.x[0]: position}), t) for i in (j, k)
            )
            pairs = ((c * d, f * h) for c, f in left.items() for d, h in right.items())
            return sp.Add(*(c * self._integral(f * density, limits) for c, f in pairs))
        return self._integral(self._score(j) * self._score(k) * self.density.doit(), self.limits[0])

    def _normal(self, j: int, k: int) -> sp.Expr:
        """Return E[gⱼ·gₖ] + tr(Bⱼ Bₖ) for g = G x + g0, where gⱼ = Gⱼ G⁻¹ (y − g0) + g0ⱼ."""
        inverse, G_j, G_k = self.hessian.inverse, self.hessian.partial(j), self.hessian.partial(k)

        def mean(i: int) -> list[tuple[int, tuple[Field, ...]]]:
            shift, change = self.offset.partial(i), self.hessian.partial(i)
            words = [(1, (shift,))] if shift is not None else []
            return words + ([(-1, (change, inverse, self.offset))] if change is not None else [])

        terms = [s * t * Dot(self.point, *u[::-1], *v) for s, u in mean(j) for t, v in mean(k)]
        if G_j is not None and G_k is not None:
            terms.append(Trace(self.point, inverse, G_j, G_k, inverse))
            terms.append(Trace(self.point, inverse, G_j, inverse, G_k))
        return sp.Add(*terms)

    def _find_affine_motion(self, a: int) -> tuple[sp.MatrixBase, sp.Expr] | None:
        """Return α and β if gₐ = α + β g. The score is then β(m − y·y) − α·y."""
        g_a = self.g.applyfunc(lambda entry: derivative(entry, self.params[a]))
        ratio = derivative(g_a[0], self.x[0]) / self.G[0, 0]
        if depends(ratio, self.x) or (beta := _tidy(ratio, sp.cancel)).has(*self.x):
            return None
        alpha = (g_a - beta * self.g).applyfunc(lambda entry: _tidy(entry, sp.cancel))
        return None if alpha.has(*self.x) else (alpha, beta)

    def _find_chart(self) -> tuple[Limits, sp.Expr, sp.Expr] | None:
        """Return t with its limits, x(t) and the density of t, which is free of the parameters."""
        ((x, *ends),), (g,), (image,) = self.limits, self.g, self.law.box.intervals
        taken = any(symbol.name == "t" for symbol in self.point.args)
        t = (sp.Dummy if taken else sp.Symbol)("t", real=True)
        for position in _positions(g, x, t):
            h = _tidy(g.xreplace({x: position}), sp.simplify)
            if h.has(*self.params):
                continue
            q = sp.Mul(*map(sp.exp, sp.Add.make_args(self.law.log_density([h]).doit())))
            if h == t:
                return (t, image.start, image.end), position, q
            if ends == [-sp.oo, sp.oo] and position.is_polynomial(t):
                return (t, *ends), position, q * abs(derivative(h, t))
        return None

    def _find_integral(self, integrand: sp.Expr, span: Limits) -> sp.Expr:
        limits = [span]
        if self._has_time and self.is_small:
            found = attempt(_STEP_SECONDS, lambda: [integrate_by_rules(integrand, limits)])
            self._has_time = found is not None  # the other entries would take as long
            if found is not None and found[0] is not None:
                return found[0]
        return NumericIntegral(integrand, *limits)


def _positions(g: sp.Expr, x: sp.Symbol, t: sp.Symbol) -> list[sp.Expr]:
    """Return x as a function of t = g(x), and of each t that may undo a location and a scale."""
    isolated, roots = attempt(_STEP_SECONDS, lambda: invert_real(g, t, x)) or (g, sp.S.EmptySet)
    inverses = [root for part in roots.atoms(sp.FiniteSet) if len(part) == 1 for root in part]
    forms = (e for e in sp.preorder_traversal(g) if isinstance(e, sp.Expr) and e.has(x))
    lines = [e for e in forms if e.is_polynomial(x) and (w := derivative(e, x)) and not w.has(x)]
    positions = inverses if isolated == x else []
    for line in list(dict.fromkeys(lines))[:4]:
        centre = sp.cancel(-line.xreplace({x: sp.S.Zero}) / derivative(line, x))
        slopes = (derivative(line, x), derivative(g, x).xreplace({x: centre}))
        positions += [centre + t / w for w in slopes if w != 0 and not w.has(sp.nan, sp.zoo)]
    return list(dict.fromkeys(positions))


def _separate(expr: sp.Expr, t: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """Write `expr` as a sum of products of a factor without t and a function of t."""
    groups = defaultdict(list)
    expr = expr.replace(lambda e: e.is_Add and e.is_polynomial(t), lambda e: _tidy(e, sp.cancel))
    for term in sp.Add.make_args(_tidy(expr, sp.expand_mul)):
        number, rest = sp.factor_terms(term).as_coeff_Mul()
        fixed, moving = rest.as_independent(t, as_Add=False)
        groups[fixed].append(number * moving)
    return {fixed: _tidy(sp.Add(*terms), sp.simplify) for fixed, terms in groups.items()}


def _tidy(expr: sp.Expr, method: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Apply a simplifier if the expression is small and the simplifier quick."""
    result = attempt(_STEP_SECONDS, lambda: method(expr)) if sp.count_ops(expr) <= _SMALL else None
    return expr if result is None else result
