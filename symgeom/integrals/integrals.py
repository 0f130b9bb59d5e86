"""Changes of variable that bring an integral in one variable to the standard ones."""

from collections.abc import Callable, Iterator
from functools import partial

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from symgeom.algebra.assumptions import Bound, Facts, NoRule
from symgeom.algebra.breakpoints import branch, edges, is_linear, kinks
from symgeom.algebra.normal_form import tidy
from symgeom.integrals import standard
from symgeom.integrals.terms import Expander, Range

Route = Callable[[], sp.Expr]

_REAL, _POSITIVE = Bound("y", real=True), Bound("t", positive=True)
_MOST_SUBSTITUTIONS = 2


def integral(f: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, facts: Facts) -> sp.Expr:
    """Return the integral of f over lo < x < hi, or raise `NoRule`."""
    if not all(_is_limit(end, facts) for end in (lo, hi)):
        raise NoRule
    if lo == hi:
        return sp.S.Zero
    if facts.sign(hi - lo) == -1:
        return -integral(f, x, hi, lo, facts)
    f = f.replace(
        lambda e: isinstance(e, HyperbolicFunction) and e.has(x),
        lambda e: e.rewrite(e.func, sp.exp),
    )
    f = f.replace(
        lambda e: isinstance(e, (sp.Max, sp.Min)) and e.has(x),
        lambda e: e.rewrite(e.func, sp.Piecewise),
    )
    return _integral(f.xreplace({x: _REAL}), lo, hi, facts, _MOST_SUBSTITUTIONS)


def _is_limit(end: sp.Expr, facts: Facts) -> bool:
    return end in (sp.oo, -sp.oo) or (not end.has(sp.oo, -sp.oo) and facts.is_real(end))


def first_that_applies(routes: Iterator[Route], facts: Facts) -> sp.Expr:
    """Return the value of the first route that has one. A route that fails assumes nothing."""
    for route in routes:
        before = facts.copy()
        try:
            return route()
        except NoRule:
            facts.restore(before)
    raise NoRule


def _integral(f: sp.Expr, lo: sp.Expr, hi: sp.Expr, facts: Facts, depth: int) -> sp.Expr:
    if f == 0 or lo == hi:
        return sp.S.Zero
    constant, f = f.as_independent(_REAL, as_Add=False)
    return constant * first_that_applies(_routes(f, lo, hi, facts, depth), facts)


def _routes(f: sp.Expr, lo: sp.Expr, hi: sp.Expr, facts: Facts, depth: int) -> Iterator[Route]:
    x, t = _REAL, _POSITIVE

    def table(x_range: Range, old: sp.Expr, sign: int = 1) -> sp.Expr:
        """Put x = old(t), which rises if sign is 1, and read off the standard integrals."""
        rule = standard.over_half_line if x_range == "positive" else standard.over_unit_interval
        terms = Expander(t, x_range, facts).terms(sign * f.xreplace({x: old}) * old.diff(t))
        return sp.Add(*(c * rule(m, facts) for m, c in terms.items() if tidy(c, facts) != 0))

    def substitute(old: sp.Expr, new_lo: sp.Expr, new_hi: sp.Expr) -> sp.Expr:
        return _integral(f.xreplace({x: old}) * old.diff(x), new_lo, new_hi, facts, depth - 1)

    def normal() -> sp.Expr:
        terms = Expander(x, "real", facts).terms(f)
        return sp.Add(*(c * standard.over_interval(m, lo, hi, facts) for m, c in terms.items()))

    def exponential(argument: sp.Expr) -> sp.Expr:
        slope = argument.diff(x)
        sign = facts.definite_sign(slope)
        if lo.is_infinite:
            return table("positive", (sp.log(t) - argument.xreplace({x: 0})) / slope, sign)
        return table("unit", lo - sp.log(t) / (sign * slope), -1)

    def growing(argument: sp.Expr) -> sp.Expr:
        slope = argument.diff(x)
        return table("positive", lo + sp.log(1 + t) / (facts.definite_sign(slope) * slope))

    def reciprocal() -> sp.Expr:
        facts.require(lo)
        return table("unit", lo / t, -1)

    def logarithmic() -> sp.Expr:
        value = substitute(sp.exp(x), sp.log(lo), sp.log(hi))
        return value.replace(lambda e: isinstance(e, sp.exp), lambda e: e.rewrite(sp.exp, sp.Pow))

    def fold(centre: sp.Expr) -> sp.Expr:
        # Each half must converge on its own: the Cauchy distribution has no mean.
        return table("positive", centre + t) + table("positive", centre - t, -1)

    if kink := next((k for k in kinks(f) if is_linear(k[1], x)), None):
        yield partial(_split, f, *kink, lo, hi, facts, depth)
        return
    yield normal
    inner = _inner_expressions(f)
    exponents = [
        e.args[0]
        for part in inner
        for e in sp.ordered(part.atoms(sp.exp))
        if is_linear(e.args[0], x)
    ]
    if lo.is_infinite and hi.is_infinite:
        yield from (partial(exponential, argument) for argument in exponents[:1])
        yield from (partial(fold, centre) for centre in _centres(inner, facts))
    elif lo.is_infinite:
        yield lambda: _integral(f.xreplace({x: -x}), -hi, sp.oo, facts, depth)
        return
    elif hi.is_infinite:
        yield partial(table, "positive", lo + t)
        yield reciprocal
        yield from (partial(route, e) for e in exponents[:1] for route in (exponential, growing))
        if depth and any(part.has(x) for part in f.atoms(sp.log)):
            yield partial(substitute, lo + sp.exp(x), -sp.oo, sp.oo)
    else:
        yield partial(table, "unit", lo + (hi - lo) * t)
        if lo == -hi:
            yield lambda: table("unit", hi * t) + table("unit", -hi * t, -1)
        yield partial(_periodic, f, hi - lo, facts)
        if depth and any(part.has(x) for part in f.atoms(sp.log)):
            yield partial(substitute, lo + (hi - lo) * sp.exp(x), -sp.oo, sp.S.Zero)
        if depth and facts.sign(lo) == facts.sign(hi) == 1:
            yield logarithmic
    for factor in sp.Mul.make_args(f):
        if factor.is_Add and not factor.is_rational_function(x):  # a mixture
            yield lambda s=factor: sp.Add(  # type: ignore[misc]
                *(_integral(f / s * term, lo, hi, facts, depth) for term in s.args)
            )
            return


def _inner_expressions(f: sp.Expr) -> list[sp.Expr]:
    """Return what stands under a root, in a denominator, or in a function; denominators first."""
    bases = edges([f], sp.Pow)
    arguments = [node.args[0] for node in f.atoms(sp.exp, sp.log)]
    return [e for e in (*sp.ordered(bases), *sp.ordered(arguments)) if e.has(_REAL)]


def _centres(inner: list[sp.Expr], facts: Facts) -> list[sp.Expr]:
    """Return the means of the roots of the inner polynomials."""
    centres = []
    for expr in inner:
        if expr.is_polynomial(_REAL) and len(c := sp.Poly(expr, _REAL).all_coeffs()) > 2:
            centres.append(tidy(-c[1] / (c[0] * (len(c) - 1)), facts))
    return list(dict.fromkeys(centres))[:2]


def _split(
    f: sp.Expr, node: sp.Basic, switch: sp.Expr, lo: sp.Expr, hi: sp.Expr, facts: Facts, depth: int
) -> sp.Expr:
    if not facts.is_real(switch):
        raise NoRule
    facts.require(hi - lo)
    slope = switch.diff(_REAL)
    sign, root = facts.definite_sign(slope), tidy(-switch.xreplace({_REAL: 0}) / slope, facts)
    above = 1 if lo.is_infinite else facts.sign(tidy(root - lo, facts))
    below = 1 if hi.is_infinite else facts.sign(tidy(hi - root, facts))
    if above in (0, -1):
        pieces = [(sign, lo, hi)]
    elif below in (0, -1):
        pieces = [(-sign, lo, hi)]
    else:
        for gap in (root - lo, hi - root):
            facts.require(gap)
        pieces = [(-sign, lo, root), (sign, root, hi)]
    return sp.Add(
        *(_integral(f.xreplace({node: branch(node, s)}), a, b, facts, depth) for s, a, b in pieces)
    )


def _periodic(f: sp.Expr, length: sp.Expr, facts: Facts) -> sp.Expr:
    """Integrate a trigonometric polynomial times exp(A cos + B sin) over whole periods."""
    x, (c, s, A, B) = _REAL, sp.symbols("c s A B", cls=sp.Dummy, real=True)
    waves = [
        w for e in f.atoms(sp.exp) for w in e.atoms(sp.cos, sp.sin) if is_linear(w.args[0], _REAL)
    ]
    if not waves:
        raise NoRule
    angle = next(sp.ordered(waves)).args[0]
    slope = angle.diff(x)
    if not (slope * length / (2 * sp.pi)).is_Integer:
        raise NoRule
    f = f.xreplace({x: (x - angle.xreplace({x: 0})) / slope})
    f = f.replace(
        lambda e: isinstance(e, (sp.cos, sp.sin)) and e.has(x),
        lambda e: sp.expand_trig(e.func(sp.expand(e.args[0]))),
    ).xreplace({sp.cos(x): c, sp.sin(x): s})
    exponent = sp.Add(*(e.args[0] for e in sp.Mul.make_args(f) if isinstance(e, sp.exp)))
    rest = sp.Mul(*(e for e in sp.Mul.make_args(f) if not isinstance(e, sp.exp)))
    a, b = exponent.diff(c), exponent.diff(s)
    if f.has(x) or a.has(c, s) or b.has(c, s) or not rest.is_polynomial(c, s):
        raise NoRule
    if a == 0:
        a, b, c, s = b, a, s, c
    if b == 0:  # odd powers of the sine drop out
        even = sp.rem(sp.expand(rest + rest.xreplace({s: -s})) / 2, s**2 + c**2 - 1, s)
        rest, mean = even, sp.besseli(0, A)
    else:
        mean = sp.besseli(0, sp.sqrt(A**2 + B**2))
    value = sp.Add(*(k * mean.diff(A, i).diff(B, j) for (i, j), k in sp.Poly(rest, c, s).terms()))
    return length * sp.exp(exponent.xreplace({c: 0, s: 0})) * value.xreplace({A: a, B: b})
