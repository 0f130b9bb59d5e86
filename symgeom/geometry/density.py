"""A density in real symbols, with its scores and its exact means."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import sympy as sp
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.normal_form import AtomField, tidy
from symgeom.algebra.stand_ins import masked
from symgeom.algebra.support import Cell, parts_of
from symgeom.integrals.means import by_rules
from symgeom.integrals.unevaluated import unevaluated

_MOST_FEATURES = 2000


@dataclass(frozen=True, eq=False)
class Density:
    """A density of mass 1, which vanishes at any end of its support that moves."""

    formula: sp.Expr
    params: tuple[sp.Symbol, ...]
    cells: Sequence[Cell]
    facts: Facts
    _moments: dict[sp.Expr, sp.Expr | None] = field(default_factory=dict)
    _products: dict[tuple[tuple[int, ...], ...], sp.Expr] = field(default_factory=dict)

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return tuple(span.x for span in self.cells[0])

    @cached_property
    def scores(self) -> list[sp.Expr]:
        """The derivatives of the log density in the parameters."""
        return [log_derivative(self.formula, param) for param in self.params]

    @cached_property
    def log(self) -> sp.Expr:
        """log p as a sum, with no factor that would overflow by itself."""
        return _log(self.formula, self.facts)

    @property
    def is_exponential(self) -> bool:
        """Whether it is a full exponential family."""
        return bool(self._statistics)

    def mean(self, expr: sp.Expr, every_case: bool = False) -> sp.Expr:
        """Return the mean in closed form, or else as an integral or sum.

        With `every_case`, a closed form has a branch for each special value at which it differs.
        """
        if every_case:
            integrand = expr * self.formula / self._mass
            closed = closed_total(integrand, self.cells, self.facts, every_case=True)
            if closed is not None and closed.has(sp.Piecewise):
                return closed
        return self._or_unevaluated(self.exact_mean(expr), expr)

    def moment(self, *factors: tuple[int, ...]) -> sp.Expr:
        """Return the mean of a product of derivatives of log p: (a,) is ∂ₐ, (a, b) is ∂ₐ∂_b."""
        key = tuple(sorted(tuple(sorted(factor)) for factor in factors))
        if key not in self._products:
            product = sp.Mul(*map(self.log_derivative, key))
            closed = self.exact_mean(product)
            is_discrete = all(span.discrete for span in self.cells[0])
            if closed is None and is_discrete and list(map(len, key)) == [1, 1]:
                # Equal to -E[∂∂ log p], which often has fewer special functions. For a continuous
                # variable a kink would break that.
                closed = self.exact_mean(-self.log_derivative(key[0] + key[1]))
            self._products[key] = self._or_unevaluated(closed, product)
        return self._products[key]

    def exact_mean(self, expr: sp.Expr) -> sp.Expr | None:
        """Return the mean in closed form, or None."""
        features = self._features(expr)
        moments = [self._exponential_moment(feature) for feature in features]
        if None in moments and all(f.is_polynomial(*self.variables) for f in features):
            moments = [self._integral(feature) for feature in features]
        if None in moments:
            return self._integral(expr)
        terms = zip(features.values(), moments, strict=True)
        return tidy(sp.Add(*(coefficient * moment for coefficient, moment in terms)), self.facts)

    def _or_unevaluated(self, closed: sp.Expr | None, expr: sp.Expr) -> sp.Expr:
        return unevaluated(expr * self.formula, self.cells) if closed is None else closed

    def log_derivative(self, indices: tuple[int, ...]) -> sp.Expr:
        """Return the derivative of log p in the parameters with these indices."""
        return reduce(_derivative, (self.params[b] for b in indices[1:]), self.scores[indices[0]])

    @cached_property
    def _mass(self) -> sp.Expr:
        """1, but for the rounding of a normalising constant that was given as a float."""
        mass = closed_total(self.formula, self.cells, self.facts)
        return mass if mass is not None and mass.is_number else sp.S.One

    def _integral(self, expr: sp.Expr) -> sp.Expr | None:
        if expr not in self._moments:
            value = closed_total(expr * self.formula / self._mass, self.cells, self.facts)
            self._moments[expr] = value
        return self._moments[expr]

    def _features(self, expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """Write `expr` as a linear combination of functions of the variables."""
        if not expr.has(*self.variables):
            return {sp.S.One: expr}
        if isinstance(expr, (sp.log, sp.cos, sp.sin, sp.exp)):
            expanded = expr.expand(deep=False, trig=True)
            if (
                not isinstance(expr, sp.log)
                or not expanded.as_independent(*self.variables, as_Add=True)[1].is_Add
            ):
                expr = expanded
        features: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        if expr.is_Add:
            for term in expr.args:
                for feature, coefficient in self._features(term).items():
                    features[feature] += coefficient
            return features
        if expr.is_Mul:
            left, right = map(self._features, expr.as_two_terms())
        elif expr.is_Pow and expr.exp.is_Integer and 1 < expr.exp < 50:
            left, right = map(self._features, (expr.base, expr / expr.base))
        else:
            return {expr: sp.S.One}
        if len(left) * len(right) > _MOST_FEATURES:
            return {expr: sp.S.One}
        for f, a in left.items():
            for g, b in right.items():
                features[f * g] += a * b
        return features

    @cached_property
    def _statistics(self) -> dict[sp.Expr, list[sp.Expr]]:
        """For a full exponential family, each T - E[T] as a combination of the scores."""
        rows = [self._features(score) for score in self.scores]
        statistics = list(sp.ordered({feature for row in rows for feature in row} - {sp.S.One}))
        d = len(rows)
        if len(statistics) != d or any(T.has(*self.params) for T in statistics):
            return {}
        atoms = AtomField([row.get(T, sp.S.Zero) for row in rows for T in statistics], self.facts)
        inverse = invert(atoms, d)
        if inverse is None:
            return {}
        return {
            T: list(map(atoms.to_expr, row)) for T, row in zip(statistics, inverse, strict=True)
        }

    def _exponential_moment(self, feature: sp.Expr) -> sp.Expr | None:
        """Return the mean of a product of sufficient statistics, as E[f ∂ log p] = ∂E[f]."""
        if feature == 1:
            return feature
        if (known := self._moments.get(feature)) is not None:
            return known
        for statistic, weights in self._statistics.items():
            rest = feature / statistic
            if _degree(rest) + _degree(statistic) > _degree(feature):
                continue
            if (lower := self._exponential_moment(rest)) is not None:
                offsets = [self._features(score).get(sp.S.One, 0) for score in self.scores]
                terms = zip(weights, self.params, offsets, strict=True)
                moment = sp.Add(*(w * (lower.diff(p) - c * lower) for w, p, c in terms if w != 0))
                self._moments[feature] = tidy(moment, self.facts)
                return self._moments[feature]
        return None


def closed_total(
    integrand: sp.Expr, cells: Sequence[Cell], facts: Facts, every_case: bool = False
) -> sp.Expr | None:
    """Return the total by the rules, which do not cover an end that depends on a sign."""
    if parts_of(cells).has(sp.Piecewise):
        return None
    return by_rules(integrand, cells, facts, every_case)


def _degree(feature: sp.Expr) -> float:
    powers = [factor.as_base_exp()[1] for factor in sp.Mul.make_args(feature) if factor != 1]
    return math.fsum(abs(n.as_coeff_Mul()[0]) for n in powers)


def invert(atoms: AtomField, size: int) -> list[list] | None:
    """Invert the matrix that the first elements of `atoms` fill by rows; None if it is singular."""
    rows = [atoms.elements[i * size : (i + 1) * size] for i in range(size)]
    matrix = DomainMatrix(rows, (size, size), atoms.field.to_domain())
    scale, numerators = matrix.clear_denoms_rowwise(convert=True)
    try:
        inverse, denominator = numerators.inv_den()
    except DMNonInvertibleMatrixError:
        return None
    if atoms.to_expr(atoms.field(denominator)) == 0:
        return None
    return [[atoms.field.new(e, denominator) for e in row] for row in (inverse * scale).to_list()]


def _log(f: sp.Expr, facts: Facts) -> sp.Expr:
    if isinstance(f, sp.Piecewise):
        return sp.Piecewise(*((_log(e, facts) if e != 0 else -sp.oo, test) for e, test in f.args))
    exponent, factor = in_logs(f)
    parts = [part.as_base_exp() for part in sp.Mul.make_args(factor)]
    # The base of a root is positive wherever the density is real.
    plain, rest = sp.sift(
        parts,
        lambda p: facts.sign(p[0]) == 1 or not p[1].is_integer or isinstance(p[0], sp.Piecewise),
        binary=True,
    )
    logs = (n * (_log(b, facts) if isinstance(b, sp.Piecewise) else sp.log(b)) for b, n in plain)
    return sp.expand_log(sp.Add(exponent, *logs, sp.log(sp.Mul(*(b**n for b, n in rest)))))


def in_logs(density: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return (t, k) for k·exp(t), with powers and gamma functions in t, as each may overflow."""
    logs, rest = [], []
    for factor in sp.Mul.make_args(density.rewrite([sp.factorial, sp.binomial, sp.beta], sp.gamma)):
        base, exponent = factor.as_base_exp()
        if isinstance(base, sp.gamma):
            logs.append(exponent * sp.loggamma(base.args[0]))
        elif exponent.is_number:
            rest.append(factor)
        else:
            logs.append(exponent * sp.log(base))
    return sp.Add(*logs), sp.Mul(*rest)


def log_derivative(f: sp.Expr, param: sp.Symbol) -> sp.Expr:
    """Return the derivative of log f, away from its kinks, without dividing f by itself."""
    if not f.has(param):
        return sp.S.Zero
    if f.is_Mul:
        return sp.Add(*(log_derivative(factor, param) for factor in f.args))
    if isinstance(f, sp.Piecewise):
        return sp.Piecewise(*((log_derivative(e, param), test) for e, test in f.args))
    if isinstance(f, sp.exp):
        return _derivative(f.args[0], param)
    if f.is_Pow:
        return f.exp * log_derivative(f.base, param) + _derivative(f.exp, param) * sp.log(f.base)
    return _derivative(f, param) / f


def _derivative(f: sp.Expr, param: sp.Symbol) -> sp.Expr:
    """Differentiate away from the steps of f."""
    return masked(lambda e: e.diff(param), f, f.atoms(sp.sign, sp.Heaviside), real=True)
