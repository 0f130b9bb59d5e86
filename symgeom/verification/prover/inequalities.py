"""Exact arguments that an expression is positive, or not negative, on a region.

Values at sample points only choose which argument to try. None of them enters a proof.
"""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate, permutations
from typing import Any

import sympy as sp

from symgeom.algebra.breakpoints import is_linear
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.stand_ins import is_of_vast_degree
from symgeom.algebra.timelimit import tried
from symgeom.convexity.profiles.subdivision import lower_bound
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import T
from symgeom.verification.claims.typed import RANGED
from symgeom.verification.prover.functions import (
    ARBITRARY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    ZERO,
    differentiated,
)
from symgeom.verification.prover.limits import limit
from symgeom.verification.prover.regions import Change, Line, Region

_SAMPLES, _DIGITS = 10, 40
_MAX_ORDERED, _MAX_OPERATIONS = 4, 200
_GAMMAS = (sp.gamma, sp.loggamma, sp.polygamma, sp.factorial)
_RISING = (sp.exp, sp.sinh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.log, sp.asin, sp.atanh)


def is_above_zero(gap: sp.Expr, region: Region, is_strict: bool, steps: int = 9) -> bool:
    """Say whether `gap` is shown to be nonnegative, or positive, wherever it is finite."""
    if region.signs(gap) <= (POSITIVE if is_strict else NONNEGATIVE):
        return True
    if not region.is_real(gap) or gap.is_number or is_of_vast_degree(gap):
        return False
    gap, region = _with_symbols(gap, region)
    for x in sp.ordered(gap.free_symbols):
        gap, region = _with_inner_variable(gap, x, region)
    search = _Search()
    return any(
        search.holds(gap, region, is_strict, n, None) for n in range(steps % 3, steps + 1, 3)
    )


def _with_symbols(gap: sp.Expr, region: Region) -> tuple[sp.Expr, Region]:
    """Put a symbol of the same sign for each part about which nothing more is known."""
    parts = gap.atoms(*ARBITRARY, *RANGED, sp.floor, sp.ceiling)
    masks = {part: sp.Dummy(real=True) for part in parts}
    constraints = [*region.constraints, *((part, region.signs(part)) for part in parts)]
    constraints += [(f.args[0] - f, NONNEGATIVE) for f in gap.atoms(sp.floor)]
    constraints += [(f + 1 - f.args[0], POSITIVE) for f in gap.atoms(sp.floor)]
    masked = Region()
    for constraint, signs in constraints if masks else ():
        masked = masked.where(constraint.xreplace(masks), signs)
    return gap.xreplace(masks), masked if masks else region


def _with_inner_variable(gap: sp.Expr, x: sp.Symbol, region: Region) -> tuple[sp.Expr, Region]:
    """If `gap` depends on a free `x` only through some u(x), let u take every value of its sign."""
    if (
        any(constraint.has(x) for constraint, _ in region.constraints)
        or not x.is_real
        or x.is_nonzero
    ):
        return gap, region
    inner = {arg for call in gap.atoms(sp.Function) for arg in call.args if arg.free_symbols == {x}}
    for u in sorted(sp.ordered(inner - {x}), key=sp.count_ops, reverse=True):
        v = sp.Dummy(real=True)
        term = next(t for t in sp.Add.make_args(u) if t.has(x))
        c, part = term.as_coeff_Mul()
        changed = gap.xreplace({u: v}).xreplace({part: (v - (u - term)) / c})
        changed = changed.replace(lambda e: e.is_Add and e.has(x), sp.expand_mul)
        if (
            not changed.has(x)
            and not _seen(changed, wider := region.where(v, region.signs(u))) & NEGATIVE
        ):
            return changed, wider
    return gap, region


class _Search:
    """Tries each argument, down to a number of derivatives and substitutions."""

    def __init__(self) -> None:
        self.holds = cache(self._holds)

    def _holds(
        self, f: sp.Expr, region: Region, strict: bool, steps: int, x: sp.Symbol | None
    ) -> bool:
        """With `x`, only that symbol is varied."""
        if region.signs(f) <= (allowed := POSITIVE if strict else NONNEGATIVE):
            return True
        if f.is_number or -1 in _seen(f, region) or sp.count_ops(f) > _MAX_OPERATIONS:
            return False
        core = _core(f, region, strict)
        if region.signs(core) <= allowed or _by_order(core, region, strict):
            return True
        if not steps:
            return False
        if any(
            all(self.holds(g, region, s, steps - 1, x) for g, s in goals)
            for goals in _reductions(f, core, region, strict)
        ):
            return True
        symbols = [x] if x is not None and f.has(x) else sp.ordered(f.free_symbols)
        options = [option for y in symbols for option in _options(f, core, y, region)]
        options.sort(key=lambda option: option[0])
        for rank, (_, form, slope, line) in enumerate(options):
            left = max(steps - 1 - 2 * rank, 0)
            with suppress(Unproved):
                if rank <= steps and self._along(form, slope, line, strict, left):
                    return True
            if not rank and steps > 3 and _by_intervals(f, region):
                return True
        return False

    def _along(self, f: sp.Expr, slope: sp.Expr, line: Line, strict: bool, steps: int) -> bool:
        """Follow `f` from an end or from a stationary point, or show that it is concave."""
        x, inside, outer = line.x, line.inside, line.outer
        if -1 in _seen(f, inside):
            return False
        inside.require_regular(f, x)

        def starts_above(part: Line, side: int) -> bool:
            value = limit(f, x, part.low if side > 0 else part.high, side, outer)
            if value.is_infinite:
                return value is sp.oo
            return self.holds(value, outer, False, steps, None)

        def keeps_sign(g: sp.Expr, part: Line) -> bool:
            # An analytic function that is not 0 throughout is 0 only at isolated points.
            is_free = (
                strict
                and g.free_symbols == {x}
                and outer.signs(g.xreplace({x: _middle(part)})) == POSITIVE
            )
            return self.holds(g, part.inside, strict and not is_free, steps, x)

        def rises(part: Line, side: int) -> bool:
            is_likely = -side not in _seen(slope, part.inside)
            return is_likely and starts_above(part, side) and keeps_sign(side * slope, part)

        if line.high is sp.oo and f.has(*_GAMMAS) and starts_above(line, -1):
            # f(x) ≥ f(x + 1) ≥ ..., and the recurrence of Γ takes it out of the difference.
            step = tidy(f - f.xreplace({x: x + 1}), inside.facts)
            if not step.has(*_GAMMAS) and self.holds(step, inside, strict, steps, x):
                return True
        if rises(line, 1) or rises(line, -1):
            return True
        if (point := _stationary_point(slope, line)) is not None:
            halves = {1: replace(line, low=point), -1: replace(line, high=point)}
            is_least = self.holds(f.xreplace({x: point}), outer, strict, steps, None)
            if is_least and all(keeps_sign(side * slope, half) for side, half in halves.items()):
                return True
        bend = -differentiated(slope, x)
        is_likely = -1 not in _seen(bend, inside)
        return (
            is_likely
            and starts_above(line, 1)
            and starts_above(line, -1)
            and keeps_sign(bend, line)
        )


def _options(f: sp.Expr, core: sp.Expr, x: sp.Symbol, region: Region) -> Iterator[Any]:
    """Yield forms of `f` with their slopes along `x`, after a measure of how hard those look."""
    line = region.line(x)
    for form in dict.fromkeys(form.xreplace({x: line.x}) for form in _forms(f, core, x, region)):
        with suppress(Unproved):
            slope = differentiated(form, line.x)
            roots = {power for power in slope.atoms(sp.Pow) if not power.exp.is_Integer}
            hard = sum(part.has(line.x) for part in slope.atoms(sp.Function) | roots)
            if form.has(line.x):
                yield (hard, sp.count_ops(slope)), form, slope, line


@lru_cache(maxsize=1024)
def _core(f: sp.Expr, region: Region, strict: bool) -> sp.Expr:
    """Return `f` in normal form, without the factors whose signs are known."""
    plain = f.replace(sp.tan, lambda u: sp.sin(u) / sp.cos(u))
    plain = plain.rewrite(sp.erf, sp.erfc) if plain.has(sp.erfc) else plain
    try:
        region.require_regular(f)
        region.require_regular(plain := tidy(plain, region.facts))
    except (Unproved, ZeroDivisionError):
        return f
    core = sp.S.One
    for part in sp.Mul.make_args(plain):
        signs = region.signs(part)
        is_known = signs in (POSITIVE, NEGATIVE) or (
            not strict and signs in (NONNEGATIVE, NONPOSITIVE)
        )
        core *= sum(signs) if is_known else part.base if part.is_Pow and part.exp.is_odd else part
    return core


def _reductions(
    f: sp.Expr, core: sp.Expr, region: Region, strict: bool
) -> Iterator[list[tuple[sp.Expr, bool]]]:
    """Yield lists of goals that together imply that `f` is above 0."""
    for a, b in permutations(sp.Add.make_args(f), 2) if len(sp.Add.make_args(f)) == 2 else ():
        if isinstance(a, _RISING) and a.func == (-b).func:
            yield [(a.args[0] - (-b).args[0], strict)]
    for root in sp.ordered(p for p in core.atoms(sp.Pow) if p.exp == sp.S.Half and not p.is_number):
        if parts := _linear_in(core, root):
            p, q = parts
            squares = sp.expand(q**2 * root.base - p**2)
            yield [(q, False), (squares, strict)]
            yield [(p, False), (-squares, strict)]
    if core.is_Mul and (factors := [part for part in core.args if not part.is_number])[1:]:
        signs = [sum(_seen(part, region) - ZERO) for part in factors]
        if region.signs(sp.prod(signs) * core / sp.Mul(*factors)) == POSITIVE:
            yield [(sign * part, strict) for sign, part in zip(signs, factors, strict=True)]


def _linear_in(f: sp.Expr, part: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Return p and q such that `f` is p + q·part."""
    w = sp.Dummy()
    masked = f.xreplace({part: w})
    return (masked.xreplace({w: sp.S.Zero}), masked.diff(w)) if is_linear(masked, w) else None


def _forms(f: sp.Expr, core: sp.Expr, x: sp.Symbol, region: Region) -> Iterator[sp.Expr]:
    """Yield expressions whose sign implies that of `f`, and whose derivatives may be simpler."""
    yield f
    for call in sp.ordered(call for call in core.atoms(sp.Function) if call.has(x)):
        rest, weight = _linear_in(core, call) or (core, sp.S.One)
        if weight.has(x) and (signs := region.signs(weight)) in (POSITIVE, NEGATIVE):
            yield sum(signs) * (call + rest / weight)  # alone, a logarithm is gone after one step
    for form in (f, core):
        sides = sp.sift(sp.Add.make_args(form), region.signs)
        alone = [terms[0] for terms in sides.values() if len(terms) == 1]
        if set(sides) == {POSITIVE, NEGATIVE} and any(_is_exponential(term, x) for term in alone):
            yield _log(sp.Add(*sides[POSITIVE]), region) - _log(-sp.Add(*sides[NEGATIVE]), region)
            break
    yield core


def _is_exponential(term: sp.Expr, x: sp.Symbol) -> bool:
    return any(f.has(x) and not f.as_base_exp()[1].is_Integer for f in sp.Mul.make_args(term))


def _log(positive: sp.Expr, region: Region) -> sp.Expr:
    pairs = [part.as_base_exp() for part in sp.Mul.make_args(positive)]
    is_split = all(region.signs(base) == POSITIVE for base, _ in pairs)
    return sp.Add(*(n * sp.log(base) for base, n in pairs)) if is_split else sp.log(positive)


def _stationary_point(slope: sp.Expr, line: Line) -> sp.Expr | None:
    """Return a point that is shown to lie on each segment, and at which the slope seems to be 0."""
    x, outer = line.x, line.outer

    def candidates() -> Iterator[sp.Expr]:
        yield from (sp.S.Zero, sp.S.One, *sp.ordered(slope.free_symbols - {x}))
        for part in sp.Mul.make_args(_core(slope, line.inside, True)):
            yield from _guess_zeros(part, x) if part.has(x) else ()

    for point in candidates():
        is_likely = _seen(slope.xreplace({x: point}), outer) == ZERO
        if is_likely and line.holds(point) and outer.is_regular(point):
            return point
    return None


@lru_cache(maxsize=1024)
def _guess_zeros(f: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    positive = {s: sp.Dummy(positive=True) for s in f.free_symbols - {x}}
    options = {"check": False, "simplify": False, "cubics": False, "quartics": False}
    roots = tried(0.5, lambda: sp.solve(f.xreplace(positive), x, **options)) or []
    back = {new: old for old, new in positive.items()}
    return [root.xreplace(back) for root in roots if not root.has(sp.I, sp.LambertW, sp.CRootOf)]


def _middle(line: Line) -> sp.Expr:
    if line.low.is_infinite:
        return sp.S.One if line.high.is_infinite else line.high - 1
    return line.low + 1 if line.high.is_infinite else (2 * line.low + line.high) / 3


@lru_cache(maxsize=1024)
def _by_order(f: sp.Expr, region: Region, strict: bool) -> bool:
    """Take positive symbols in each order, as sums of steps, and find no negative coefficient."""
    symbols = list(sp.ordered(f.free_symbols))
    if not 1 < len(symbols) <= _MAX_ORDERED or any(region.signs(s) != POSITIVE for s in symbols):
        return False
    steps = sp.symbols(f"w:{len(symbols)}", cls=sp.Dummy, positive=True)
    degree = sp.ilcm(
        1, 1, *(p.exp.q for p in f.atoms(sp.Pow) if p.exp.is_Rational and p.base in symbols)
    )
    f = f.xreplace({s: w**degree for s, w in zip(symbols, steps, strict=True)})
    if not f.is_polynomial(*steps) or not all(n.is_Rational for n in sp.Poly(f, *steps).coeffs()):
        return False
    ring, *gens = sp.ring(steps, sp.QQ)
    polynomial, sums = ring(f), list(accumulate(gens))
    for order in permutations(gens):
        terms = polynomial.compose(list(zip(order, sums, strict=True))).terms()
        if any(c < 0 for _, c in terms) or (strict and all(any(m[1:]) for m, _ in terms)):
            return False
    return True


@lru_cache(maxsize=1024)
def _by_intervals(f: sp.Expr, region: Region) -> bool:
    """Bound a function of one symbol away from 0, by the certificate's subdivision."""
    x, *others = f.free_symbols
    line = region.line(x)
    if others or line.low.free_symbols or line.high.free_symbols:
        return False
    with suppress(Unproved):
        line.inside.require_regular(f.xreplace({x: line.x}), line.x)
        return bool(lower_bound(f.xreplace({x: T}), line.low, line.high, 0).a > 0)
    return False


@lru_cache(maxsize=4096)
def _seen(f: sp.Expr, region: Region) -> frozenset[int]:
    """Return the signs of `f` at sample points of the region."""
    found = set()
    for point in _samples(region, frozenset(f.free_symbols)):
        value = f.xreplace(point).evalf(_DIGITS)
        if value.is_Number and value.is_finite:
            found.add(0 if abs(value) < 1e-25 else 1 if value > 0 else -1)
    return frozenset(found)


@lru_cache(maxsize=1024)
def _samples(region: Region, symbols: frozenset[sp.Symbol]) -> list[Change]:
    rng, found = random.Random(0), []
    everything = sp.Tuple(*sp.ordered(symbols), *(gap for gap, _ in region.constraints))
    charts = region.charts(everything)
    for i in range(3 * _SAMPLES if charts else 0):
        chart = charts[0] if i % 3 else rng.choice(charts)
        values = {}
        for s in sp.ordered(everything.xreplace(chart).free_symbols):
            side = 1 if s.is_nonnegative else -1 if s.is_nonpositive else (-1) ** rng.randrange(2)
            size = 10 ** rng.uniform(-1.2, 1)
            values[s] = side * (
                sp.Integer(1 + int(size)) if s.is_integer else sp.Float(size, _DIGITS)
            )
        point = {s: s.xreplace(chart).xreplace(values) for s in everything.free_symbols}
        gaps = ((gap.xreplace(point).evalf(), signs) for gap, signs in region.constraints)
        if all(
            not v.is_Number or (v.is_finite and (0 in signs or int(sp.sign(v)) in signs))
            for v, signs in gaps
        ):
            found.append(point)
        if len(found) == _SAMPLES:
            break
    return found
