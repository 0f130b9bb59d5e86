"""Exact arguments that an expression is zero, or has one sign."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeom.algebra.breakpoints import one_branch
from symgeom.algebra.stand_ins import factor
from symgeom.verification.typed import Slope

SMOOTH = (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.erfc)
_ROUTE = tuple[str, Callable[[], bool]]


def routes_to_zero(gap: sp.Expr, positives: list[sp.Expr]) -> Iterator[_ROUTE]:
    """Yield named attempts to show that `gap` is 0, the cheapest first."""
    yield "the sides are identical", lambda: gap == 0
    yield "rational algebra", lambda: _cancels(gap)
    if not gap.is_rational_function() or gap.atoms(sp.Function, sp.Pow) - _whole_powers(gap):
        yield "rewriting to a normal form", lambda: vanishes(gap)
        if gap.has(sp.log):
            yield "exponentiating both sides", lambda: _logs_cancel(gap, positives)
        yield "equal derivatives and one equal value", lambda: _is_constant_zero(gap)


def vanishes(gap: sp.Expr) -> bool:
    """Say whether `gap` is 0 once its functions are written in terms of few."""
    if _cancels(gap):
        return True
    gap = without_singular_binomials(gap)
    positive = [f for f in gap.atoms(sp.loggamma) if f.args[0].is_positive]
    gap = gap.xreplace({f: sp.log(sp.gamma(f.args[0])) for f in positive})
    plain = sp.expand_func(gap.rewrite((sp.factorial, sp.binomial, sp.beta), sp.gamma))
    plain = plain.rewrite(sp.erfc, sp.erf).rewrite((sp.asinh, sp.atanh), sp.log)
    waves = {type(f) for f in plain.atoms(TrigonometricFunction, HyperbolicFunction)}
    plain = plain.rewrite(tuple(waves), sp.exp) if waves else plain
    return _cancels(sp.expand(sp.expand_log(factor_inside(plain), factor=True), multinomial=False))


def without_singular_binomials(gap: sp.Expr) -> sp.Expr:
    """Put symbols for the binomials whose quotient of gamma functions may have another value.

    At a negative whole n, C(n, k) is the limit of that quotient as n moves and k stays. So the
    quotient serves if n has a symbol that no such k has, or if n! makes that point a pole anyway.
    """
    poles = [f.args[0] - int(isinstance(f, sp.gamma)) for f in gap.atoms(sp.factorial, sp.gamma)]
    singular = [
        f
        for f in gap.atoms(sp.binomial)
        if not ((n := f.args[0]) in poles or (n + 1).is_positive or n.is_integer is False)
    ]
    fixed = {s for f in singular for s in f.args[1].free_symbols}
    return gap.xreplace({f: sp.Dummy() for f in singular if f.args[0].free_symbols <= fixed})


def factor_inside(expr: Any) -> Any:
    """Factor the arguments of functions, roots and comparisons, so that their signs show."""

    def step(node: Any) -> Any:
        if isinstance(node, sp.Rel):
            return node.func(factor(node.lhs - node.rhs), 0)
        if node.is_Pow and not node.exp.is_Integer:
            return factor(node.base) ** sp.cancel(node.exp)
        if isinstance(node, sp.exp):
            return sp.exp(sp.cancel(node.exp))
        if node.is_Function and all(isinstance(arg, sp.Expr) for arg in node.args):
            return node.func(*map(factor, node.args))
        return node

    if not expr.args or isinstance(expr, sp.Derivative | sp.Subs | Slope):
        return expr
    return step(expr.func(*map(factor_inside, expr.args)))


def _whole_powers(expr: sp.Expr) -> set[sp.Expr]:
    return {p for p in expr.atoms(sp.Pow) if p.exp.is_Integer}


def _cancels(gap: sp.Expr) -> bool:
    """Cancel in the field of rational functions of all that is not a sum, product or power."""
    atoms: dict[sp.Expr, sp.Dummy] = {}

    def mask(node: sp.Expr) -> sp.Expr:
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
            return node.func(*map(mask, node.args))
        return node if node.is_Rational else atoms.setdefault(node, sp.Dummy())

    masked = mask(gap)
    if masked.is_Number or gap.has(sp.nan, sp.zoo):
        return masked == 0 and not gap.has(sp.nan, sp.zoo)
    numerator = sp.field(list(atoms.values()), sp.QQ)[0].from_expr(masked).numer
    if not numerator or all(atom.is_Symbol for atom in atoms):
        return not numerator
    return bool(sp.expand(numerator.as_expr(*atoms)) == 0)


def _logs_cancel(gap: sp.Expr, positives: list[sp.Expr]) -> bool:
    """Show that Σ cₖ log aₖ + r = 0 from Π aₖ^cₖ = exp(-r), where every term is real."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(sp.expand_mul(gap))]
    logs = [(c, term.args[0]) for c, term in terms if isinstance(term, sp.log)]
    rest = sp.Add(*(c * term for c, term in terms if not isinstance(term, sp.log)))
    if not logs or not factor(rest).is_real:
        return False
    scale = sp.ilcm(1, *(c.q for c, _ in logs))
    doubtful = [
        c * scale
        for c, a in logs
        if not (a.is_positive or factor(a).is_positive or any(_cancels(a - p) for p in positives))
    ]
    # The identity itself makes one remaining argument positive, if it enters to the first power.
    if doubtful not in ([], [1], [-1]):
        return False
    return vanishes(sp.Mul(*(a ** (c * scale) for c, a in logs)) - sp.exp(-scale * rest))


def _is_constant_zero(gap: sp.Expr) -> bool:
    symbols = gap.free_symbols
    if not symbols or not is_smooth(gap, symbols):
        return False
    start = {
        s: sp.Integer(-1 if s.is_nonpositive else int(bool(s.is_nonnegative))) for s in symbols
    }
    return vanishes(gap.xreplace(start)) and all(vanishes(gap.diff(s)) for s in symbols)


def is_smooth(expr: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    """Say whether `expr` is real and smooth on a box that holds all values of the variables."""
    if expr.free_symbols.isdisjoint(variables):
        return bool(expr.is_real)
    if isinstance(expr, sp.Derivative):
        return is_smooth(expr.expr, variables)
    if expr.is_Symbol:
        is_signed = expr.is_positive or expr.is_negative
        return bool(
            expr.is_real and expr.is_rational is None and (is_signed or not expr.is_nonzero)
        )
    if not all(isinstance(arg, sp.Expr) and is_smooth(arg, variables) for arg in expr.args):
        return False
    if expr.is_Pow and expr.exp.is_Integer:
        return bool(expr.exp > 0 or expr.base.is_nonzero or factor(expr.base).is_nonzero)
    if expr.is_Pow or isinstance(expr, sp.log):
        return bool(expr.args[0].is_positive or factor(expr.args[0]).is_positive)
    return isinstance(expr, (sp.Add, sp.Mul, AppliedUndef, *SMOOTH))


def is_above_zero(gap: sp.Expr, strict: bool, depth: int = 3) -> bool:
    """Say whether `gap` is shown to be nonnegative, or positive if `strict`, where it exists."""
    fact = "is_positive" if strict else "is_nonnegative"
    if getattr(gap, fact) or (not strict and vanishes(gap)):
        return True
    if gap.is_number:
        return False
    if gap.has(sp.I) or not all(symbol.is_real for symbol in gap.free_symbols):
        return bool(getattr(sp.expand(gap), fact))
    for x in [s for s in gap.free_symbols if s.is_positive]:
        roots = [p.exp.q for p in gap.atoms(sp.Pow) if p.base == x and p.exp.is_Rational]
        if (degree := sp.ilcm(1, 1, *roots)) > 1:  # the root of an integer is no integer
            gap = gap.xreplace({x: sp.Dummy(positive=True) ** degree})
    product = sp.Mul(*gap.as_numer_denom())  # has the sign of the quotient
    if getattr(factor(product), fact) or getattr(sp.expand(product), fact):
        return True
    symbols = list(sp.ordered(product.free_symbols))
    if symbols and product.is_polynomial(*symbols):
        poly = sp.Poly(product, *symbols)
        if poly.domain not in (sp.ZZ, sp.QQ):
            return bool(getattr(factor(product, extension=True), fact))
        return _keeps_sign(poly, strict) if poly.is_univariate else _is_definite(poly, strict)
    return depth > 0 and _rises_from_zero(gap, strict, depth)


def _keeps_sign(poly: sp.Poly, strict: bool) -> bool:
    """Count the roots at which the sign could change, by Sturm's theorem."""
    low = 0 if poly.gen.is_nonnegative else None
    if poly.gen.is_positive:
        poly = poly.terms_gcd()[1]
    factors = [f for f, multiplicity in poly.sqf_list()[1] if strict or multiplicity % 2]
    return bool(poly.LC() > 0) and not any(f.count_roots(low) for f in factors)


def _is_definite(poly: sp.Poly, strict: bool) -> bool:
    """Complete the squares of a quadratic."""
    if poly.total_degree() != 2:
        return False
    form = poly.homogenize(sp.Dummy())
    matrix = sp.hessian(form.as_expr(), form.gens)
    if strict:
        return form.gens != poly.gens and bool(matrix.is_positive_definite)
    return bool(matrix.is_positive_semidefinite)


def _rises_from_zero(gap: sp.Expr, strict: bool, depth: int) -> bool:
    """Show that `gap` starts at or above 0 at one end of (0, ∞) and then never falls."""
    t, *others = gap.free_symbols
    if others or not t.is_positive:
        return False
    closed, inside = sp.Dummy(nonnegative=True), sp.Dummy(positive=True)
    for path in (closed, 1 / closed):
        curve = factor(factor_inside(gap.xreplace({t: path})))
        if is_smooth(curve, [closed]) and curve.xreplace({closed: 0}).is_nonnegative:
            slope = curve.diff(closed).xreplace({closed: inside})  # between the integers too
            if is_above_zero(slope, strict, depth - 1):
                return True
    return False


def branch_near_zero(expr: sp.Expr, t: sp.Dummy) -> sp.Expr:
    """Return the branch that holds for all small t. Raises ValueError if it is not known."""

    def sign(switch: sp.Expr) -> sp.Expr:
        found = sp.sign(sp.expand(switch).as_leading_term(t))
        if not found.is_Integer:
            raise ValueError
        return found

    return one_branch(expr.rewrite((sp.Max, sp.Min), sp.Piecewise), t, sign)
