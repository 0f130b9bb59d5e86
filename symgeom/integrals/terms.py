"""An integrand as a sum of monomials in x, log, exp and binomials such as 1 + b x^c.

sympy's `expand` would also multiply out denominators and exponents, and lose what the rules read.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symgeom.algebra.assumptions import Facts, NoRule
from symgeom.algebra.normal_form import tidy


@dataclass(frozen=True)
class Variable:
    """The variable of integration."""


@dataclass(frozen=True)
class Binomial:
    """1 + scale * x**power."""

    scale: sp.Expr
    power: sp.Expr


@dataclass(frozen=True)
class Exp:
    """exp(x**power). Its exponent in a monomial is the coefficient inside."""

    power: sp.Expr


@dataclass(frozen=True)
class Log:
    """The logarithm of the variable or of a binomial."""

    of: Variable | Binomial


X = Variable()
Atom = Variable | Binomial | Exp | Log
Monomial = frozenset[tuple[Atom, sp.Expr]]
Terms = dict[Monomial, sp.Expr]
Range = Literal["real", "positive", "unit"]

_ONE: Monomial = frozenset()
_MOST_TERMS = 5000


@dataclass(frozen=True)
class Expander:
    """Expands expressions in `x`, which is real, positive, or between 0 and 1."""

    x: sp.Symbol
    x_range: Range
    facts: Facts

    def terms(self, expr: sp.Expr) -> Terms:
        """Return the coefficient of each monomial, or raise `NoRule`."""
        if not expr.has(self.x):
            return {_ONE: expr}
        if expr == self.x:
            return {frozenset({(X, sp.S.One)}): sp.S.One}
        if expr.is_Add:
            return _total(pair for term in expr.args for pair in self.terms(term).items())
        if expr.is_Mul:
            return self._product(map(self.terms, expr.args))
        if isinstance(expr, sp.exp):
            return self._exp(expr.args[0])
        if isinstance(expr, sp.log):
            scale, powers = self._factored(expr.args[0], positive=True)
            logs = [(self._log(atom), exponent) for atom, exponent in powers]
            return _total([(_ONE, self.facts.log(scale)), *logs])
        if isinstance(expr, (sp.sin, sp.cos)):
            return self.terms(expr.rewrite(expr.func, sp.exp))
        if not expr.is_Pow:
            raise NoRule
        base, exponent = expr.args
        if exponent.has(self.x):
            if not base.has(self.x):
                self.facts.require(base)
            return self._exp(exponent * sp.log(base))
        if exponent.is_Integer and 0 < exponent <= 60:
            return self._product([self.terms(base)] * int(exponent))
        scale, powers = self._factored(base, positive=not exponent.is_Integer)
        monomial = self._monomial((atom, own * exponent) for atom, own in powers)
        return {monomial: self.facts.power(scale, exponent)}

    def _monomial(self, powers: Iterable[tuple[Atom, sp.Expr]]) -> Monomial:
        exponents: dict[Atom, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for atom, exponent in powers:
            exponents[atom] += exponent
        tidied = ((atom, tidy(exponent, self.facts)) for atom, exponent in exponents.items())
        return frozenset(pair for pair in tidied if pair[1] != 0)

    def _product(self, factors: Iterable[Terms]) -> Terms:
        product: Terms = {_ONE: sp.S.One}
        for factor in factors:
            if len(product) * len(factor) > _MOST_TERMS:
                raise NoRule
            product = _total(
                (self._monomial([*m, *n]), a * b)
                for m, a in product.items()
                for n, b in factor.items()
            )
        return product

    def _tidy_terms(self, expr: sp.Expr) -> Terms:
        tidied = ((m, tidy(c, self.facts)) for m, c in self.terms(expr).items())
        return {monomial: coefficient for monomial, coefficient in tidied if coefficient != 0}

    def _exp(self, argument: sp.Expr) -> Terms:
        scale = sp.S.One
        powers: list[tuple[Atom, sp.Expr]] = []
        for monomial, coefficient in self._tidy_terms(argument).items():
            match list(monomial):
                case []:
                    scale = sp.exp(coefficient)
                case [(Variable(), power)]:
                    powers.append((Exp(power), coefficient))
                case [(Log(of), 1)]:
                    powers.append((of, coefficient))
                case _:
                    raise NoRule
        return {self._monomial(powers): scale}

    def _log(self, atom: Atom) -> Monomial:
        if isinstance(atom, Log):
            raise NoRule
        return frozenset({(X, atom.power) if isinstance(atom, Exp) else (Log(atom), sp.S.One)})

    def _factored(self, expr: sp.Expr, positive: bool) -> tuple[sp.Expr, Monomial]:
        """Write `expr` as one term, whose factors must each be positive if that is asked."""
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
            parts = [
                (f.base, f.exp) if f.is_Pow and f.exp.is_Integer else (f, 1)
                for f in sp.Mul.make_args(expr)
            ]
            factored = [(*self._factored(base, positive=False), n) for base, n in parts]
            scale = sp.Mul(*(c**n for c, _, n in factored))
            monomial = self._monomial((a, e * n) for _, m, n in factored for a, e in m)
        else:
            scale, monomial = self._factored_sum(expr)
        if positive:
            if not all(self._is_positive(atom, exponent) for atom, exponent in monomial):
                raise NoRule
            self.facts.require(scale)
        return scale, monomial

    def _factored_sum(self, expr: sp.Expr) -> tuple[sp.Expr, Monomial]:
        terms = self._tidy_terms(expr)
        if len(terms) == 1:
            ((monomial, scale),) = terms.items()
            return scale, monomial
        if len(terms) == 2:
            (low, a), (high, b) = sorted(terms.items(), key=lambda term: len(term[0]))
            match list(self._monomial([*high, *((atom, -e) for atom, e in low)])):
                case [(Variable(), power)]:
                    if self.facts.definite_sign(power) < 0:
                        low, a, b, power = high, b, a, -power
                    if self.facts.sign(a) is None:
                        self.facts.require(a**2)
                    binomial = Binomial(tidy(b / a, self.facts), power)
                    return a, self._monomial([*low, (binomial, sp.S.One)])
        factored = tidy(expr, self.facts)
        pieces = [factor.as_base_exp()[0] for factor in sp.Mul.make_args(factored)]
        is_new = expr not in pieces and -expr not in pieces and factored.has(self.x)
        if is_new and all(len(self._tidy_terms(p)) < max(len(terms), 3) for p in pieces):
            return self._factored(factored, positive=False)
        raise NoRule

    def _is_positive(self, atom: Atom, exponent: sp.Expr) -> bool:
        if isinstance(atom, Log) or not self.facts.is_real(exponent):
            return False
        if isinstance(atom, Exp):
            return True
        if self.x_range == "real":
            return False
        if isinstance(atom, Binomial) and not (self.x_range == "unit" and atom.scale == -1):
            self.facts.require(atom.scale)
        return True


def _total(pairs: Iterable[tuple[Monomial, sp.Expr]]) -> Terms:
    parts = defaultdict(list)
    for monomial, coefficient in pairs:
        parts[monomial].append(coefficient)
    return {monomial: sp.Add(*coefficients) for monomial, coefficients in parts.items()}
