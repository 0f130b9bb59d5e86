"""Numeric values of integrals, sums, products and limits, independent of sympy's algorithms."""

from collections.abc import Callable
from fractions import Fraction
from itertools import count, pairwise
from typing import Any

import sympy as sp

from symgeom.symbolic.verification.balls import Ball, Divergent, Imprecise, Scope, Undefined, Value
from symgeom.symbolic.verification.landmarks import landmarks, switches

_MAX_TERMS = 3000
_MAX_LEVEL = 8
# In the double-exponential variable. A narrow peak may sit at an end, beyond a quiet stretch, so
# the first pass goes to within 1e-39 of each end; a singularity may need up to 1e-470.
_MIN_REACH, _MAX_REACH = 4.5, 7.0
_MAX_PIECES = 30

Term = Callable[[Value], Ball]


class Evaluator(Scope):
    """A scope that also evaluates integrals, sums, products and limits."""

    def compute(self, node: Any) -> Value:
        if isinstance(node, sp.Limit):
            return self.limit(node)
        if not isinstance(node, sp.Integral | sp.Sum | sp.Product):
            return super().compute(node)
        *inner, outer = node.limits
        if len(outer) != 3:
            raise Imprecise
        body = node.func(node.function, *inner) if inner else node.function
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

        def evaluate(value: Value) -> Ball:
            best = None
            for extra in (0, bits, 4 * bits, 16 * bits):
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

    def integral(self, body: sp.Expr, x: sp.Symbol, lower: sp.Expr, upper: sp.Expr) -> Value:
        ctx = self.ctx
        jumps = switches(body.atoms(sp.Piecewise, sp.Heaviside, sp.sign, sp.Max, sp.Min))
        if body.has(sp.DiracDelta, sp.floor, sp.ceiling) or sp.Tuple(*jumps).has(sp.sin, sp.cos):
            raise Imprecise  # the nodes could miss a spike altogether
        exact = {
            s: sp.Rational(v) if isinstance(v, Fraction) else self._to_sympy(v.mid.real)
            for s, v in self.values.items()
            if s.is_Symbol and s != x
        }
        with ctx.extraprec(1500):  # nodes come very close to the ends
            ends = [self.end(e) for e in (lower, upper)]
            low, high = sorted(end.mid for end in ends)
            marks = [ctx.mpf(m.p) / m.q for m in landmarks([body.xreplace(exact)], x)]
        if low == high:
            return Ball(ctx.zero, sum(end.radius for end in ends))
        margin = ctx.mpf(10) ** -70
        cuts = [m for m in marks if m - low > margin * abs(m) and high - m > margin * abs(m)]
        if not cuts and ctx.isinf(low) and ctx.isinf(high):
            cuts = [ctx.zero]
        if len(cuts) > _MAX_PIECES:
            raise Imprecise
        f = self.term(body, x)
        pieces = [self.piece(f, a, b) for a, b in pairwise([low, *cuts, high])]
        mid, radius = self.ball(self.add(list(pieces)))
        for end in ends:
            if end.radius > margin * abs(end.mid):  # a float
                radius += 2 * end.radius * abs(f(Ball(end.mid, ctx.zero)).mid)
        return Ball(mid if ends[0].mid < ends[1].mid else -mid, radius)

    def end(self, bound: sp.Expr) -> Ball:
        if bound in (sp.oo, -sp.oo):
            return Ball(self.ctx.inf * int(sp.sign(bound)), self.ctx.zero)
        ball = self.ball(self.at(bound, sp.Dummy(), Fraction(0)))
        if self.is_complex(ball):
            raise Imprecise
        return ball

    def piece(self, f: Term, a: Any, b: Any) -> Ball:
        """Integrate by the double-exponential rule, halving the step until the sum stands still.

        All tests are relative to the integral of |f|, so the far slope of a peak that the nodes
        have missed does not pass for convergence.
        """
        ctx = self.ctx
        tolerance = ctx.ldexp(1, -ctx.prec // 2)

        def node(t: Any) -> Ball:
            s, speed = ctx.exp(2 * ctx.sinh(t)), 2 * ctx.cosh(t)
            if ctx.isinf(a) or ctx.isinf(b):
                origin, offset, weight = (b, -s, s) if ctx.isinf(a) else (a, s, s)
            else:
                width = b - a
                origin, offset = (a, width * s / (1 + s)) if t < 0 else (b, -width / (1 + s))
                weight = width * s / (1 + s) ** 2
            value = f(Ball(ctx.fadd(origin, offset, exact=True), ctx.zero))
            return Ball(value.mid * weight * speed, value.radius * weight * speed)

        terms, previous = {0.0: node(ctx.zero)}, None
        size, reach = abs(terms[0.0].mid), {-1: _MIN_REACH, 1: _MIN_REACH}
        for level in range(3, _MAX_LEVEL + 1):
            step = 2.0**-level
            for side in (-1, 1):
                last, loud = ctx.zero, 0.0
                for t in (k * step for k in count(1)):
                    try:
                        term = terms.get(side * t) or node(ctx.mpf(side * t))
                    except Imprecise:
                        if t - loud > 2 * step and size:  # the integrand has already died away
                            break
                        raise
                    height = abs(term.mid)
                    size += 0 if side * t in terms else height
                    terms[side * t] = term
                    if height > max(tolerance * size / 2**20, term.radius):
                        loud = t
                    if t - loud > 2 * step and t >= reach[side]:
                        break
                    if t > _MAX_REACH or (t > 3 and height > last * 2**5000 > 2**5000):
                        raise Divergent if height >= last else Imprecise
                    last = height
                reach[side] = loud
            total = step * ctx.fsum(term.mid for term in terms.values())
            noise = step * ctx.fsum(term.radius for term in terms.values())
            if previous is not None and abs(total - previous) <= tolerance * size * step + noise:
                return Ball(total, 2 * (tolerance * size * step + noise))
            previous = total
        raise Imprecise

    def series(self, body: Any, k: sp.Symbol, lower: Any, upper: Any, is_sum: bool) -> Value:
        if lower is -sp.oo and is_sum:
            mirror = body.xreplace({k: -k})
            if upper is not sp.oo:
                return self.series(mirror, k, -upper, sp.oo, True)
            halves = [(body, sp.S.Zero), (mirror, sp.S.One)]
            return self.add([self.series(half, k, start, sp.oo, True) for half, start in halves])
        first = self.whole(lower)
        if upper is sp.oo:
            if is_sum:
                return self.infinite_sum(self.term(body, k), first)
            return self.exp(self.infinite_sum(self.term(sp.log(body), k), first))
        last = self.whole(upper)
        if last < first - 1:  # conventions differ on a reversed range
            raise Undefined
        if last - first > _MAX_TERMS:
            raise Imprecise
        terms = [self.at(body, k, Fraction(i)) for i in range(first, last + 1)]
        return self.add(terms) if is_sum else self.multiply(terms)

    def whole(self, bound: sp.Expr) -> int:
        value = self.value(bound)
        if isinstance(value, Ball) or value.denominator != 1:
            raise Undefined
        return value.numerator

    def infinite_sum(self, f: Term, first: int) -> Value:
        """Add terms until far probes show that the rest is negligible, or else extrapolate."""
        ctx, terms = self.ctx, list[Value]()
        far, further = (
            [f(Fraction(abs(first) + n + i)).mid for i in range(4)] for n in (10**6, 10**12)
        )
        height = max(map(abs, further))
        if height and height >= max(map(abs, far)):
            raise Divergent
        is_fast = height * 10**60 <= max(map(abs, far))
        for n in (64, 256, 1024, _MAX_TERMS) if is_fast else ():
            terms += [f(Fraction(first + i)) for i in range(len(terms), n)]
            total = self.ball(self.add(terms))
            probes = [(n << j) + i for j in range(16) for i in (0, 1)]
            rest = ctx.fsum(p * abs(f(Fraction(first + p)).mid) for p in probes)
            if rest <= max(total.radius, ctx.ldexp(abs(total.mid), -ctx.prec // 2)):
                return Ball(total.mid, total.radius + rest)
        if is_fast:
            raise Imprecise
        if further[0].real * further[1].real > 0 and height * 10**6 * 1.01 >= max(map(abs, far)):
            raise Divergent
        return self.extrapolated(f, first)

    def extrapolated(self, f: Term, first: int) -> Ball:
        """Use Levin's transformation from two starting places, which must agree."""
        ctx, bits = self.ctx, self.ctx.prec
        with ctx.extraprec(2 * bits):
            terms = [f(Fraction(first + i)) for i in range(bits + 20)]
            sums = [ctx.fsum(t.mid for t in terms[: i + 1]) for i in range(len(terms))]
            try:
                a, b = (
                    ctx.levin(variant="u").update_psum(sums[start : start + 2 * bits // 3])[0]
                    for start in (3, bits // 3)
                )
            except (ValueError, ZeroDivisionError):
                raise Imprecise from None
        tolerance = ctx.ldexp(max(map(abs, sums)), -bits // 2)
        if abs(a - b) > tolerance:
            raise Imprecise
        return Ball(b, 2 * tolerance + 1000 * ctx.fsum(t.radius for t in terms))

    def limit(self, node: sp.Limit) -> Ball:
        """Return a limit from the sides on which the formula is real. It may be infinite."""
        body, x, point, direction = node.args
        signs = {"+": [1], "-": [-1], "+-": [1, -1]}[str(direction)]
        before, found = self.left_reals, []
        for sign in signs:
            self.left_reals = False
            value = self.one_sided(body, x, point, sign)
            found.append((self.left_reals, value))
        is_complex = all(left for left, _ in found)
        self.left_reals = before or is_complex
        a, *others = [value for left, value in found if is_complex or not left]
        if any(a.mid != b.mid and not abs(a.mid - b.mid) <= a.radius + b.radius for b in others):
            raise Divergent
        return a

    def one_sided(self, body: sp.Expr, x: sp.Symbol, point: sp.Expr, sign: int) -> Ball:
        """Approach by powers, then by towers of powers for what converges like 1/log."""
        ctx, bits = self.ctx, self.ctx.prec
        for ladder in ((bits, 2 * bits, 4 * bits), (10**8, 10**20, 10**32)):
            try:
                with ctx.extraprec(40 * bits):
                    places = [self.near(x, point, sign, n) for n in ladder]
                    a, b, c = (self.ball(self.at(body, x, place)) for place in places)
            except Imprecise:
                continue
            if max(a.radius, b.radius, c.radius) > 1e-12 * max(abs(c.mid), 1):
                continue
            change, noise = abs(c.mid - b.mid), b.radius + c.radius
            if change <= abs(b.mid - a.mid) / 10**6 + noise:
                return self.rounded(c.mid, 2 * (change + noise))
            if not self.is_complex(c) and 10**6 < abs(a.mid) < abs(b.mid) / 100:
                if a.mid * b.mid > 0 and c.mid / b.mid > 100:
                    return Ball(ctx.inf * ctx.sign(c.mid), ctx.zero)
                break
        raise Imprecise

    def near(self, x: sp.Symbol, point: sp.Expr, sign: int, bits: int) -> Value:
        if x.is_integer and point.is_infinite and bits < 10**5:
            return Fraction(int(sp.sign(point)) * (2**bits + bits.bit_length()))
        # An irrational factor keeps a periodic formula from looking constant.
        scale = self.ctx.euler
        if point in (sp.oo, -sp.oo):
            return Ball(self.ctx.ldexp(scale, bits) * int(sp.sign(point)), self.ctx.zero)
        step = Ball(self.ctx.ldexp(scale, -bits) * sign, self.ctx.zero)
        return self.add([self.at(point, sp.Dummy(), Fraction(0)), step])
