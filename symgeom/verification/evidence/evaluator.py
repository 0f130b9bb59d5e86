"""Numeric values of derivatives, integrals, sums and limits, by none of sympy's algorithms."""

import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import pairwise
from math import comb
from typing import Any

import mpmath
import sympy as sp

from symgeom.algebra.breakpoints import rational_breakpoints, switches
from symgeom.precise.ball_arithmetic import Ball, Divergent, Imprecise, Scope, Undefined, Value
from symgeom.precise.eigenvalues import LargestEigenvalue, largest_eigenvalue
from symgeom.precise.limits import numeric_limit
from symgeom.precise.oscillation import as_wave, wave_tail
from symgeom.precise.quadrature import Accuracy, Integrand, integral
from symgeom.precise.sums import MAX_TERMS, infinite_sum
from symgeom.verification.claims.typed import CALCULUS, Slope, held, opened, peeled

_MAX_ORDER = 40
_MAX_PIECES = 30
_ANALYSIS = (*CALCULUS, Slope)

Term = Callable[[Value], Ball]


class Evaluator(Scope):
    """A scope that also evaluates derivatives, integrals, sums, products and limits."""

    def compute(self, node: Any) -> Value:
        if isinstance(node, LargestEigenvalue):
            return largest_eigenvalue(self, list(map(self.value, node.args)))
        if not isinstance(node, _ANALYSIS):
            return super().compute(node)
        if isinstance(node, sp.Limit):
            return self.limit(node)
        if isinstance(node, Slope):
            return self.slope(*node.args)
        body, outer = peeled(node)
        if len(outer) != 3:
            raise Imprecise
        if isinstance(node, sp.Integral):
            return self.integral(body, *outer)
        k, lower, upper = outer
        return self.series(body, k, lower, upper, isinstance(node, sp.Sum))

    def at(self, body: sp.Expr, x: sp.Symbol, value: Value, shared: Any = ()) -> Value:
        known = {s: v for s, v in self.values.items() if s.is_Symbol or s in shared}
        scope = Evaluator(self.ctx, known | {x: value})
        try:
            return scope.value(body)
        finally:
            self.left_reals |= scope.left_reals
            self.values.update({s: scope.values[s] for s in shared if s in scope.values})

    def term(self, body: sp.Expr, x: sp.Symbol) -> Term:
        """Return `body` as a function of `x`. It adds precision where terms cancel."""
        shared = {part for part in sp.preorder_traversal(body) if not part.has(x)}
        bits, has_floats = self.ctx.prec, body.has(sp.Float)
        is_rough = body.has(Slope, sp.Integral, sp.Limit)  # it never reaches the full precision

        def evaluate(value: Value) -> Ball:
            best = None
            for extra in (0,) if is_rough else (0, bits, 4 * bits, 16 * bits):
                try:
                    with self.ctx.extraprec(extra):
                        best = self.ball(self.at(body, x, value, () if extra else shared))
                except Imprecise:
                    continue
                is_sharp = best.radius <= self.ctx.ldexp(abs(best.mid), -2 * bits // 3)
                if is_sharp or (extra and (has_floats or best.radius < 4.0**-bits)):
                    break
            if best is None:
                raise Imprecise
            return best

        return evaluate

    def integrand(self, body: sp.Expr, x: sp.Symbol) -> Integrand:
        f = self.term(body, x)
        return lambda point: f(Ball(point, self.ctx.zero))

    def slope(self, body: sp.Expr, x: sp.Symbol, order: sp.Expr, point: sp.Expr) -> Ball:
        """Differentiate by central differences, to two fifths of the working precision.

        The next difference measures the jump between the slopes on the two sides. If it does not
        shrink with the step, there is no derivative.
        """
        ctx, n = self.ctx, self.whole(order)
        if not 0 <= n <= _MAX_ORDER:
            raise Imprecise
        goal, is_rough = 2 * ctx.prec // 5, body.has(Slope, *CALCULUS)
        step_bits = goal // 2 + 2 if is_rough else goal
        if size := abs(self.ball(self.value(point)).mid):
            step_bits += min(max(0, -ctx.mag(size)), 4 * ctx.prec)
        share = 0.4 if body.has(Slope) else 0.5 if is_rough else 0.7
        with ctx.workprec(max(ctx.prec, int((goal + n * step_bits) / share))):
            centre, unit = self.at(point, sp.Dummy(), Fraction(0)), Fraction(1, 2 << step_bits)

            @cache
            def f(j: int) -> Value:
                return self.at(body, x, self.add([centre, j * unit]))

            def difference(m: int, width: int) -> Ball:
                scale = (2 * width * unit) ** -n
                weights = {(m - 2 * k) * width: (-1) ** k * comb(m, k) for k in range(m + 1)}
                terms = [self.multiply([w * scale, f(j)]) for j, w in weights.items()]
                return self.ball(self.add(terms))

            f(0)
            small, large = difference(n + 1, 1), difference(n + 1, 2)
            if abs(small.mid) - small.radius > 0.9 * (abs(large.mid) + large.radius):
                raise Undefined
            fine, coarse = difference(n, 2), difference(n, 4)
            # Where the slope is not smooth, the error falls more slowly than the step's square.
            return self.rounded(fine.mid, 4 * (abs(fine.mid - coarse.mid) + fine.radius))

    def integral(self, body: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> Value:
        ctx = self.ctx
        jumps = switches(opened(body).atoms(sp.Piecewise, sp.Heaviside, sp.sign, sp.Max, sp.Min))
        steps = sp.Tuple(*opened(body).atoms(sp.DiracDelta, sp.floor, sp.ceiling))
        if steps.has(x) or any(wave.has(x) for wave in sp.Tuple(*jumps).atoms(sp.sin, sp.cos)):
            raise Imprecise  # the nodes could miss a spike altogether
        with ctx.extraprec(1500):  # nodes come very close to the ends
            ends = [self.end(e) for e in (lower, upper)]
            low, high = sorted(end.mid for end in ends)
            marks = [ctx.mpf(m.p) / m.q for m in self.marks(body, x)]
        if low == high:
            return Ball(ctx.zero, sum(end.radius for end in ends))
        margin = ctx.mpf(10) ** -70
        cuts = [m for m in marks if m - low > margin * abs(m) and high - m > margin * abs(m)]
        if not cuts and ctx.isinf(low) and ctx.isinf(high):
            cuts = [ctx.zero]
        if len(cuts) > _MAX_PIECES:
            raise Imprecise
        f, tolerance = self.integrand(body, x), ctx.ldexp(1, -ctx.prec // 2)
        # A narrow peak may lie at an end, past a negligible stretch, so the nodes reach far.
        accuracy = Accuracy(tolerance, tolerance, tolerance / 2**20, step=1 / 8, reach=(4.5, 7))
        pieces = [
            self.oscillating(body, x, a, b) or integral(ctx, f, [a, b], accuracy)
            for a, b in pairwise([low, *cuts, high])
        ]
        mid, radius = self.ball(self.add(list(pieces)))
        for end in ends:
            if end.radius > margin * abs(end.mid):  # a float
                radius += 2 * end.radius * abs(f(end.mid).mid)
        return Ball(mid if ends[0].mid < ends[1].mid else -mid, radius)

    def marks(self, body: sp.Expr, x: sp.Symbol) -> list[sp.Rational]:
        """Return the breakpoints of `body` along `x`, at the values of its other symbols."""
        exact = {
            s: sp.Rational(v) if isinstance(v, Fraction) else self._to_sympy(v.mid.real)
            for s, v in self.values.items()
            if s.is_Symbol and s != x
        }
        return rational_breakpoints([opened(body).xreplace(exact)], x)

    def end(self, bound: sp.Expr) -> Ball:
        if bound in (sp.oo, -sp.oo):
            return Ball(self.ctx.inf * int(sp.sign(bound)), self.ctx.zero)
        ball = self.ball(self.at(bound, sp.Dummy(), Fraction(0)))
        if self.is_complex(ball):
            raise Imprecise
        return ball

    def oscillating(self, body: sp.Expr, x: sp.Symbol, a: Any, b: Any) -> Ball | None:
        """Return the integral if it runs to infinity over a slowly decaying oscillation."""
        ctx = self.ctx
        if ctx.isfinite(b - a) or not (wave := as_wave(body, x)):
            return None
        origin, side = (b, -1) if ctx.isinf(a) else (a, 1)

        def along(part: sp.Expr) -> Integrand:
            f = self.integrand(part, x)
            return lambda y: f(ctx.fadd(origin, side * y, exact=True))

        far, further = (abs(along(wave[0])(ctx.mpf(10) ** n).mid) for n in (6, 12))
        frequency, phase = (along(part)(0).mid for part in (side * wave[1].diff(x), wave[1]))
        if further * 10**60 <= far or not frequency or frequency.imag or phase.imag:
            return None
        if further > far / 2:  # the rule would give even the integral of sin(x) a value
            raise Divergent if further >= far else Imprecise
        return wave_tail(ctx, along(body), frequency, phase)

    def series(self, body: Any, k: sp.Symbol, lower: Any, upper: Any, is_sum: bool) -> Value:
        if lower is -sp.oo and is_sum:
            mirror = body.xreplace({k: -k})
            if upper is not sp.oo:
                return self.series(mirror, k, -upper, sp.oo, True)
            halves = [(body, sp.S.Zero), (mirror, sp.S.One)]
            return self.add([self.series(half, k, start, sp.oo, True) for half, start in halves])
        first = self.whole(lower)
        if upper is sp.oo:
            f = self.term(body if is_sum else held(sp.log, body), k)
            marks = [int(m) + 1 for m in self.marks(body, k) if m > first]
            total = infinite_sum(self, lambda n: f(Fraction(n)), first, marks)
            return total if is_sum else self.exp(total)
        last = self.whole(upper)
        if last < first - 1:  # conventions differ on a reversed range
            raise Undefined
        if last - first > MAX_TERMS:
            raise Imprecise
        terms = [self.at(body, k, Fraction(i)) for i in range(first, last + 1)]
        return self.add(terms) if is_sum else self.multiply(terms)

    def whole(self, bound: sp.Expr) -> int:
        value = self.value(bound)
        if isinstance(value, Ball):
            raise Imprecise
        if value.denominator != 1:
            raise Undefined
        return value.numerator

    def limit(self, node: sp.Limit) -> Ball:
        """Return a limit from the sides on which the formula is real. It may be infinite."""
        body, x, point, direction = node.args
        # The approach starts beyond the last change of branch.
        marks = self.marks(body, x) if switches([body]) else []
        skip = max((max(m.p.bit_length(), m.q.bit_length()) for m in marks), default=0)

        def near(sign: int, bits: int) -> Value:
            return self.at(body, x, self.place(x, point, sign, skip + bits))

        signs = {"+": [1], "-": [-1], "+-": [1, -1]}[str(direction)]
        before, found = self.left_reals, []
        for sign in signs:
            self.left_reals = False
            value = numeric_limit(self, partial(near, sign))
            found.append((self.left_reals, value))
        is_complex = all(left for left, _ in found)
        self.left_reals = before or is_complex
        a, *others = [value for left, value in found if is_complex or not left]
        if any(a.mid != b.mid and not abs(a.mid - b.mid) <= a.radius + b.radius for b in others):
            raise Divergent
        return a

    def place(self, x: sp.Symbol, point: sp.Expr, sign: int, bits: int) -> Value:
        if x.is_integer and point.is_infinite and bits < 10**5:
            return Fraction(int(sp.sign(point)) * (2**bits + bits.bit_length()))
        # An irrational factor keeps a periodic formula from looking constant.
        scale = self.ctx.euler
        if point in (sp.oo, -sp.oo):
            return Ball(self.ctx.ldexp(scale, bits) * int(sp.sign(point)), self.ctx.zero)
        step = Ball(self.ctx.ldexp(scale, -bits) * sign, self.ctx.zero)
        return self.add([self.at(point, sp.Dummy(), Fraction(0)), step])


class PointEvaluator(Evaluator):
    """The evaluator at a point of a search, which works in the one context of its thread.

    It remembers derivatives, integrals, sums and limits, as most points move a single symbol.
    """

    def __init__(self, point: dict[sp.Symbol, sp.Expr], bits: int) -> None:
        super().__init__(_context(threading.get_ident()), {})
        self.ctx.prec = bits
        self.values = {s: Evaluator(self.ctx, {}).value(v) for s, v in point.items()}
        self.is_on_root = any(value.is_Float for value in point.values())

    def compute(self, node: Any) -> Value:
        if not isinstance(node, _ANALYSIS):
            return super().compute(node)
        values = frozenset((s, self.values[s]) for s in node.free_symbols & self.values.keys())
        outcome, left_reals = _outcome(self.ctx, self.ctx.prec, node, values, self.is_on_root)
        self.left_reals |= left_reals
        if isinstance(outcome, type):
            raise outcome
        return outcome


@cache
def _context(thread: int) -> Any:
    """A new context takes a millisecond, and would have to compute the quadrature's nodes anew."""
    return mpmath.MPContext()


@lru_cache(maxsize=1024)
def _outcome(
    ctx: Any, bits: int, node: sp.Expr, values: frozenset[Any], is_on_root: bool
) -> tuple[Value | type[Exception], bool]:
    scope = Evaluator(ctx, dict(values))
    scope.is_on_root = is_on_root
    try:
        return scope.value(node), scope.left_reals
    except (Imprecise, Undefined) as failure:
        return type(failure), scope.left_reals
