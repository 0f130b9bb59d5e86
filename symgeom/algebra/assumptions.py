"""What is known about the signs of real symbols, beyond sympy's own assumptions."""

from functools import cached_property, lru_cache

import sympy as sp
from sympy.core.relational import Relational
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from symgeom.algebra import stand_ins
from symgeom.algebra.timelimit import attempt

_REAL_IF_POSITIVE = (
    *(sp.log, sp.loggamma, sp.besseli, sp.besselj, sp.besselk, sp.bessely),
    *(sp.uppergamma, sp.lowergamma, sp.expint),
)
_REAL_IF_REAL = (
    *(sp.Add, sp.Mul, sp.Pow, sp.exp, sp.sin, sp.cos, sp.tan, sp.atan, HyperbolicFunction),
    *(sp.erf, sp.erfc, sp.gamma, sp.polygamma, sp.beta, sp.factorial, sp.binomial, sp.zeta),
)


class NoRule(Exception):
    """A rule does not apply, or needs a condition that is not known to hold."""


class Facts:
    """Expressions known to be positive, and the signs that follow from them.

    Each fact that is linear in some symbol is eliminated by substitution: p > 0 and 1 - p > 0 give
    p = w/(1 + w) with w > 0. The sign of any other expression then shows in its factors. The
    substitution covers at least the region where the facts hold, so a sign is never wrong.

    With `may_assume`, an unknown sign that a rule needs becomes a new fact.

    Attributes
    ----------
    divisors : list
        What the rules have taken to be nonzero. The zeros of each need a special case.
    edges : list
        The differences a - b of the bounds a >= b. Signs hold where these are not 0.
    """

    def __init__(self, condition: sp.Basic = sp.true, may_assume: bool = False) -> None:
        self.may_assume = may_assume
        self.condition = condition
        self.positives: list[sp.Expr] = []
        self.divisors: list[sp.Expr] = []
        self.chart: dict[sp.Symbol, sp.Expr] = {}
        self.memo: dict[sp.Expr, sp.Expr] = {}
        self._signs: dict[sp.Expr, int | None] = {}
        given = [(p, clause) for clause in sp.And.make_args(condition) for p in _positives(clause)]
        self.edges = [p for p, clause in given if isinstance(clause, sp.Le | sp.Ge)]
        for positive in sorted((p for p, _ in given), key=_complexity):
            self.add(positive)

    def conditions(self, known: "Facts") -> list[sp.Expr]:
        """Return a few positive expressions that, with what is `known`, imply these facts."""
        fewest = known.copy()
        for positive in sorted(self.positives, key=_complexity):
            for part in _as_bounds(positive):
                fewest.add(part)
        return fewest.positives[len(known.positives) :]

    def copy(self) -> "Facts":
        other = Facts(may_assume=self.may_assume)
        other.positives, other.chart = list(self.positives), dict(self.chart)
        other.divisors = list(self.divisors)
        return other

    def restore(self, earlier: "Facts") -> None:
        """Forget what was assumed since `earlier` was copied."""
        self.divisors = earlier.divisors
        if self.positives != earlier.positives:
            self.positives, self.chart = earlier.positives, earlier.chart
            self._signs.clear()
            self.memo.clear()

    def add(self, expr: sp.Expr) -> None:
        """Take `expr` to be positive."""
        if self.sign(expr) is not None:
            return
        factors = [f.as_base_exp() for f in sp.Mul.make_args(_factor(expr))]
        for base, exponent in sorted(factors, key=lambda f: not f[1].is_negative):
            # Of two signs that must agree, as in a/b > 0, positive is the one that people mean.
            if self.may_assume and (exponent.is_even or self._is_open_product(expr)):
                self._assume_scale(base)
        if self.sign(expr) is not None:
            return
        expr = self._open_part(expr)
        self.positives.append(expr)
        self._use_up(expr.xreplace(self.chart))
        self._signs.clear()
        self.memo.clear()

    def require(self, expr: sp.Expr) -> None:
        """Raise `NoRule` unless `expr` is positive."""
        sign = self.sign(expr)
        if sign is None and self.may_assume and not expr.has(sp.I, Bound):
            self.add(expr)
        elif sign != 1:
            raise NoRule

    def divide_by(self, expr: sp.Expr) -> None:
        """Take `expr` to be nonzero, and record it so that its zeros become special cases."""
        parts = [part for part in sp.expand(expr).as_independent(sp.I, as_Add=True) if part != 0]
        parts = [sp.expand(part / sp.I) if part.has(sp.I) else part for part in parts]
        if not all(map(self.is_real, parts)):
            raise NoRule
        if not parts or any(part.is_number and is_misjudged(part) for part in parts):
            raise NoRule
        if all(map(self.open_factors, parts)):
            self.divisors.append(parts[0])

    def open_factors(self, expr: sp.Expr) -> list[sp.Expr]:
        """Return the factors through which `expr` may be 0 in the domain or on its edge."""
        signs = self._strict if self.edges else self
        factors = []
        for factor in sp.Mul.make_args(_factor(expr)):
            base, exponent = factor.as_base_exp()
            if exponent.is_negative or signs.sign(base) or (base.is_number and base != 0):
                continue
            if isinstance(base, sp.Abs):
                factors += self.open_factors(base.args[0])
            elif not (base.is_nonzero or isinstance(base, sp.gamma)):
                factors.append(-base if base.could_extract_minus_sign() else base)
        return factors

    @cached_property
    def _strict(self) -> "Facts":
        clauses = sp.And.make_args(self.condition)
        return Facts(sp.And(*(c for c in clauses if isinstance(c, sp.Lt | sp.Gt))))

    def is_real(self, expr: sp.Expr) -> bool:
        """Say whether `expr` is real wherever it is finite."""
        if expr.is_extended_real or expr.is_Symbol:
            return True
        if expr.is_Pow and not expr.exp.is_integer:
            return self.is_real(expr.exp) and self.sign(expr.base) == 1
        if isinstance(expr, _REAL_IF_POSITIVE):
            return all(map(self.is_real, expr.args)) and self.sign(expr.args[-1]) == 1
        return isinstance(expr, _REAL_IF_REAL) and all(map(self.is_real, expr.args))

    def definite_sign(self, expr: sp.Expr) -> int:
        """Return the sign, 1 or -1, of an expression that a rule needs to be nonzero."""
        if self.sign(expr) is None:
            self.require(-expr if expr.could_extract_minus_sign() else expr)
        if not (sign := self.sign(expr)):
            raise NoRule
        return sign

    def sign(self, expr: sp.Expr) -> int | None:
        """Return 1, 0 or -1, or None if the sign is not known."""
        if expr not in self._signs:
            self._signs[expr] = self._find_sign(expr)
        return self._signs[expr]

    def power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        """Return base**exponent, distributed over the positive factors of the base."""
        if exponent.is_Integer:
            return base**exponent
        factors, rest = self._positive_factors(base)
        return sp.Mul(*(f ** (m * exponent) for f, m in factors)) * rest**exponent

    def log(self, argument: sp.Expr) -> sp.Expr:
        """Return log(argument), distributed over its positive factors."""
        factors, rest = self._positive_factors(argument)
        return sp.Add(*(m * sp.log(f) for f, m in factors)) + sp.log(rest)

    def _positive_factors(self, expr: sp.Expr) -> tuple[list[tuple[sp.Expr, sp.Expr]], sp.Expr]:
        factors, rest = [], sp.S.One
        for factor in sp.Mul.make_args(_factor(expr)):
            if factor.is_Rational and factor != 0 and abs(factor.p) * factor.q < 10**12:
                factors += [tuple(map(sp.S, pair)) for pair in sp.factorrat(abs(factor)).items()]
                rest *= sp.sign(factor)
                continue
            base, exponent = factor.as_base_exp()
            if self.may_assume and exponent.is_even:
                self._assume_scale(base)
            sign = self.sign(base)
            if sign == 1 and self.is_real(exponent):
                factors.append((base, exponent))
            elif sign == -1 and exponent.is_Integer:
                factors.append((-base, exponent))
                rest *= (-1) ** exponent
            elif exponent.is_even and base.is_real:
                factors.append((sp.Abs(base), exponent))
            else:
                rest *= factor
        return factors, rest

    def _assume_scale(self, base: sp.Expr) -> None:
        """Take the positive sign for a symbol whose square must not vanish, as for a scale."""
        if base.is_Symbol and not isinstance(base, Bound):
            self.add(base)

    def _is_open_product(self, expr: sp.Expr) -> bool:
        """Say whether several factors have unknown signs, and involve several symbols."""
        factors = [f for f in sp.Mul.make_args(_factor(expr)) if self.sign(f) is None]
        return len(factors) > 1 and len(sp.Mul(*factors).free_symbols) > 1

    def _find_sign(self, expr: sp.Expr) -> int | None:
        if (sign := _evident_sign(expr)) is not None or expr.is_number:
            return sign
        if expr.is_Mul:
            signs = [self.sign(factor) for factor in expr.args]
            if None not in signs:
                return int(sp.prod(signs))
        if expr.is_Pow and self.sign(expr.base) == 1 and self.is_real(expr.exp):
            return 1
        if isinstance(expr, sp.log) and self.sign(expr.args[0]) == 1:
            return self.sign(expr.args[0] - 1)
        if (sign := _evident_sign(_factor(_by_range(expr).xreplace(self.chart)))) is not None:
            return sign
        for symbol in sp.ordered(s for s in expr.free_symbols if not s.is_positive):
            if expr.is_polynomial(symbol) and (p := sp.Poly(expr, symbol)).degree() == 2:
                a, b, c = p.all_coeffs()  # a quadratic without real roots has one sign
                if self.sign(a) and self.sign(_factor(4 * a * c - b**2)) == 1 and self.is_real(b):
                    return self.sign(a)
                break
        for positive in self.positives:
            if positive.free_symbols <= expr.free_symbols:
                if sign := _evident_sign(_factor(expr / positive)):
                    return sign
                if sp.expand(expr - positive).is_nonnegative:
                    return 1
        return None

    def _open_part(self, expr: sp.Expr) -> sp.Expr:
        """Return a simpler expression that is positive wherever `expr` is."""
        part = sp.S.One
        for factor in sp.Mul.make_args(_factor(expr)):
            base, exponent = factor.as_base_exp()
            if sign := self.sign(factor):
                part *= sign
            elif not exponent.is_even:
                part *= base if exponent.is_odd else factor
        return expr if part.is_number else part

    def _use_up(self, fact: sp.Expr) -> None:
        fact = Facts()._open_part(fact)
        symbols = sorted(fact.free_symbols, key=lambda s: (bool(s.is_positive), s.name))
        slack = sp.Dummy("w", positive=True)
        for symbol in symbols:
            slope = fact.diff(symbol)
            if slope.has(symbol) or not (sign := _evident_sign(slope)):
                continue
            offset = sp.expand(fact - slope * symbol)
            if sign < 0 and symbol.is_positive:
                self._substitute(symbol, stand_ins.between(sp.S.Zero, -offset / slope, slack))
                if _evident_sign(offset) is None:
                    self._use_up(offset)
                return
            if not symbol.is_positive or offset.is_nonpositive:
                return self._substitute(symbol, (slack - offset) / slope)
        ends = _interval(fact > 0) if len(symbols) == 1 else None
        if ends and any(end.is_finite for end in ends):
            self._substitute(symbols[0], stand_ins.between(*ends, slack))

    def _substitute(self, symbol: sp.Symbol, value: sp.Expr) -> None:
        self.chart = {s: _factor(v.xreplace({symbol: value})) for s, v in self.chart.items()}
        self.chart[symbol] = value


class Bound(sp.Dummy):
    """A variable of integration. Nothing may be assumed about it."""


def _complexity(expr: sp.Expr) -> tuple[int, int]:
    return len(expr.free_symbols), sp.count_ops(expr)


def _factor(expr: sp.Expr) -> sp.Expr:
    """Factor, without looking inside functions and roots."""
    if not expr.has(sp.Add, HyperbolicFunction):
        return expr
    expr = expr.replace(lambda e: isinstance(e, HyperbolicFunction), lambda e: e.rewrite(sp.exp))
    if expr.is_Mul:
        return sp.Mul(*map(_factor, expr.args))
    if expr.is_Pow and expr.exp.is_Integer:
        return _factor(expr.base) ** expr.exp
    return stand_ins.factor(expr) if expr.is_Add else expr


def _by_range(expr: sp.Expr) -> sp.Expr:
    """Replace each function whose range sympy does not know by an arbitrary value in that range."""
    values = {}
    for node in expr.atoms(sp.erf, sp.erfc, sp.besseli, sp.exp, sp.beta):
        w = sp.Dummy(positive=True)
        if isinstance(node, sp.beta):
            values[node] = node.rewrite(sp.gamma)
        elif node.is_positive or not all(part.is_real for part in node.args[-1].as_numer_denom()):
            continue
        elif isinstance(node, sp.erf | sp.erfc):
            values[node] = 2 / (1 + w) - int(isinstance(node, sp.erf))
        elif isinstance(node, sp.exp) or node.order == 0:
            values[node] = w
    return expr.xreplace(values)


def _evident_sign(expr: sp.Expr) -> int | None:
    if expr.is_extended_positive:
        return 1
    return -1 if expr.is_extended_negative else 0 if expr.is_zero else None


@lru_cache(maxsize=1024)
def is_misjudged(constant: sp.Expr) -> bool:
    """Say whether a constant is too near 0 for sympy, which reads its sign from two digits."""
    rough, fine = (constant.evalf(digits, maxn=1000) for digits in (15, 40))
    if not (rough.is_Number and fine.is_Number and fine.is_finite):
        return False
    if fine == 0 or abs(rough - fine) > abs(fine) / 10**6 or fine._prec == 1:
        return True
    believed = constant.is_extended_positive, constant.is_extended_negative
    return believed[0] == bool(fine < 0) or believed[1] == bool(fine > 0)


def _positives(clause: sp.Basic) -> list[sp.Expr]:
    """Return expressions that are positive in the interior of the region where `clause` holds."""
    if not isinstance(clause, Relational) or clause.rel_op in ("==", "!="):
        return []
    return without_bars(clause.gts - clause.lts)


def without_bars(gap: sp.Expr) -> list[sp.Expr]:
    """Return a - u and a + u for a - |u|, which is the smaller of them, or else `gap` itself."""
    for size in gap.atoms(sp.Abs):
        length = sp.Dummy(real=True)
        slope = gap.xreplace({size: length}).diff(length)
        if slope.is_negative and size.args[0].is_real:
            return [gap.xreplace({size: sign * size.args[0]}) for sign in (1, -1)]
    return [gap]


def _as_bounds(positive: sp.Expr) -> list[sp.Expr]:
    """Return p and 1 - p for p(1 - p), and any other positive expression as it is."""
    ends = _interval(positive > 0) if len(positive.free_symbols) == 1 else None
    if not (ends and all(end.is_Rational for end in ends)):
        return [positive]
    (symbol,) = positive.free_symbols
    return [symbol - ends[0], ends[1] - symbol]


def _interval(inequality: sp.Basic) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the ends of the solution of a polynomial inequality, if it is one interval."""
    if not isinstance(inequality, Relational) or not inequality.lhs.is_polynomial():
        return None
    (symbol,) = inequality.free_symbols
    polynomial = sp.Poly(inequality.lhs, symbol)
    if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
        return None
    region = attempt(2, lambda: sp.Union(*sp.solve_poly_inequality(polynomial, ">")))
    if region is not None and symbol.is_positive:
        region &= sp.Interval.open(0, sp.oo)
    return (region.inf, region.sup) if isinstance(region, sp.Interval) else None
