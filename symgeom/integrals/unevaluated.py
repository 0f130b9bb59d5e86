"""Integrals and sums that no rule covers. They evaluate to a tolerance, or raise."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp
from sympy.core.relational import Relational

from symgeom.algebra.breakpoints import branch, edges_of, named_points
from symgeom.algebra.support import Cell, Span
from symgeom.errors import ConvergenceError
from symgeom.integrals.partials import NumericDerivative, numeric_derivatives
from symgeom.precise.ball_arithmetic import MPMATH_NAMES, TESTS, Ball, Imprecise, Undefined
from symgeom.precise.context import mp, precision
from symgeom.precise.quadrature import Accuracy, integral
from symgeom.precise.sums import long_sum

#: The error of a value, relative to the integral of the absolute value of its integrand.
TOLERANCE, TOLERANCE_IN_SEVERAL_VARIABLES = 1e-10, 1e-8

_BITS = 64, 128, 200
_Function = Callable[[Sequence[Any]], Any]


class _NoValue(Imprecise, Undefined):
    """The integrand is not a finite real number. Far in a tail, rounding may be the cause."""


class _Checked:
    """Replaces sympy's `evalf`, which returns a value however large its error is."""

    def _eval_evalf(self: Any, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        bits = next((b for b in _BITS if prec <= 1.3 * b), _BITS[-1])  # few, so the cache hits
        return sp.Expr._from_mpmath(mp.convert(_value(self, bits)), prec)

    def _eval_derivative(self: Any, symbol: sp.Symbol) -> sp.Expr | None:
        if isinstance(self, sp.Integral) and _moving_steps(self, symbol):
            return _derivative_with_jumps(self, symbol)
        if sp.Tuple(*self.limits).has(symbol):
            return super()._eval_derivative(symbol)  # type: ignore[misc]
        slope = numeric_derivatives(self.function.diff(symbol))
        return slope if slope == 0 else self.func(slope, *self.limits)

    def _eval_is_zero(self) -> None:
        return None

    def doit(self, **hints: Any) -> Any:
        return self

    def _eval_simplify(self, **options: Any) -> Any:
        return self


class NumericIntegral(_Checked, sp.Integral):
    """An integral whose numerical value is within the tolerance, or raises `ConvergenceError`."""


class NumericSum(_Checked, sp.Sum):
    """A sum whose numerical value is within the tolerance, or raises `ConvergenceError`."""


class NumericFormula(sp.UnevaluatedExpr):
    """A long formula that evaluates each of its repeated parts, such as an integral, once.

    sympy would visit each occurrence, and ask for more digits at each level of the formula.
    """

    is_commutative = True

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        @cache
        def number(node: sp.Expr, bits: int) -> sp.Expr:
            if node.is_Add or node.is_Mul or node.is_Pow:
                return node.func(*(number(part, bits) for part in node.args))._evalf(bits)
            return node if node.is_Rational else node._evalf(bits)

        if self.free_symbols:
            return None
        # Integrals have their tolerance. A closed form gets digits to spare for what cancels.
        value = number(
            numeric_derivatives(self.args[0]),
            prec + (20 if self.has(sp.Integral, sp.Sum) else 1000),
        )
        return value._evalf(prec)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.func(numeric_derivatives(self.args[0].diff(symbol)))


def _moving_steps(node: sp.Integral, symbol: sp.Symbol) -> dict[sp.Basic, sp.Expr]:
    """Return each step of the integrand that moves with `symbol`, and what changes sign there."""
    steps = node.function.atoms(Relational, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
    return {
        step: edges_of(step)[0]
        for step in sp.ordered(steps)
        if step.has(symbol) and step.has(*node.variables)
    }


def _derivative_with_jumps(node: sp.Integral, symbol: sp.Symbol) -> sp.Expr | None:
    """Apply Leibniz's rule on both sides of one moving step, or leave the derivative open."""
    steps, (x, lo, hi) = _moving_steps(node, symbol), node.limits[0]
    slopes = {step: switch.diff(x) for step, switch in steps.items()}
    roots = {sp.cancel(x - steps[step] / slope) for step, slope in slopes.items()}
    if node.limits[1:] or len(roots) > 1 or node.function.has(sp.floor, sp.ceiling):
        return None
    if any(s.has(x) or not (s.is_positive or s.is_negative) for s in slopes.values()):
        return None
    (root,) = roots
    if not all(gap.has(sp.oo) or gap.is_positive for gap in (root - lo, hi - root)):
        return None

    def beside(side: int) -> sp.Expr:
        signs = {step: side * sp.sign(slope) for step, slope in slopes.items()}
        return node.function.xreplace({step: branch(step, n) for step, n in signs.items()})

    halves = node.func(beside(-1), (x, lo, root)) + node.func(beside(1), (x, root, hi))
    return halves.diff(symbol)


def unevaluated(integrand: sp.Expr, cells: Sequence[Cell]) -> sp.Expr:
    """Return the integral or sum over the cells."""

    def wrap(f: sp.Expr, span: Span) -> sp.Expr:
        if span.discrete and span.lo == span.hi:
            return f.xreplace({span.x: span.lo})
        return (NumericSum if span.discrete else NumericIntegral)(f, span[:3])

    integrand = numeric_derivatives(integrand)
    return sp.Add(*(reduce(wrap, reversed(cell), integrand) for cell in cells))


def unwrap(node: sp.Expr) -> tuple[sp.Expr, Cell]:
    """Return the integrand and the cell of an unevaluated integral or sum."""
    cell: list[Span] = []
    while isinstance(node, (NumericIntegral, NumericSum)):
        cell += [Span(x, lo, hi, isinstance(node, sp.Sum)) for x, lo, hi in reversed(node.limits)]
        node = node.function
    return node, tuple(cell)


@lru_cache(maxsize=256)
def _value(node: sp.Expr, bits: int) -> Any:
    f, cell = unwrap(node)
    f = numeric_derivatives(f)
    several = len(cell) > 1
    try:
        with precision(64 if several else bits + 30):
            if several and (value := _nested(f, cell, True)([], False)).radius > 1e-270:
                return value.mid
            return _nested(f, cell, False)([], False).mid
    except (Imprecise, Undefined) as failure:
        tolerance = TOLERANCE_IN_SEVERAL_VARIABLES if several else TOLERANCE
        raise ConvergenceError(
            f"the {'sum' if cell[0].discrete else 'integral'} over {cell[0].x} from {cell[0].lo} "
            f"to {cell[0].hi} missed its tolerance of {tolerance:g}: {failure}. Check that it "
            "exists at these values."
        ) from None


def _nested(f: sp.Expr, cell: Cell, in_doubles: bool, level: int = 0) -> Callable[..., Any]:
    """Return the function of the outer variables that gives the total over the inner ones."""
    outer = [span.x for span in cell[:level]]
    if level == len(cell):
        return _integrand(f, outer, in_doubles)
    x, lo, hi, discrete = cell[level]
    inner = _nested(f, cell, in_doubles, level + 1)
    marks = [p for p in named_points(f, x) if p.free_symbols <= set(outer)]
    ends_and_marks = [_compile(e, outer, mp) for e in (lo, hi, *marks)]
    if len(cell) == 1:
        goal, tolerance = min(2.0 ** (40 - mp.prec), TOLERANCE), TOLERANCE
    else:
        goal = tolerance = TOLERANCE_IN_SEVERAL_VARIABLES / 2
    # Each halving doubles the digits, so beyond the tolerance two steps need not agree in full.
    aim = max(goal, min(tolerance / 100, goal**0.6))
    floor = 1e-280 if in_doubles else 0
    accuracy = Accuracy(aim, tolerance, mp.mpf(goal / 1e3), 1 / 4, (2.75, 7.75), 40, floor)

    def over_span(point: list[Any], precise: bool) -> Ball:
        a, b = (end(point) for end in ends_and_marks[:2])
        points = [p for mark in ends_and_marks[2:] if (p := _finite(mark, point)) is not None]

        def at(value: Any) -> Ball:
            # Without more bits, 1 - x near 1 or 1 - exp(-x) near 0 would have no digits left.
            lost = max(value.bc - mp.prec, -value.exp - value.bc)
            if lost <= 20:
                return inner([*point, value], precise)
            is_near_end = any(abs(value - end) < abs(end) / 10**6 for end in (a, b))
            with mp.extraprec(lost):
                return inner([*point, value], precise or is_near_end)

        if discrete:
            return long_sum(mp, at, a, b, points, accuracy)
        inside = [min(a, b), *sorted(p for p in points if min(a, b) < p < max(a, b))]
        distinct = [q for p, q in pairwise(inside) if q - p > abs(q) * mp.eps * 1e3]
        mid, radius = integral(mp, at, [a, b, *distinct], accuracy)
        return Ball(mid if a < b else -mid, radius)

    return over_span


def _integrand(f: sp.Expr, variables: list[sp.Symbol], in_doubles: bool) -> Callable[..., Any]:
    exact = _compile(f, variables, mp)
    rough = _compile(f, variables, mpmath.fp) if in_doubles else None

    def at(point: list[Any], precise: bool) -> Ball:
        value = _finite(rough, [float(p) for p in point]) if rough and not precise else None
        if value is None and (value := _finite(exact, point)) is None:
            raise _NoValue(
                f"it is not a finite real number at {', '.join(mp.nstr(p, 6) for p in point)}"
            )
        return Ball(value, 0)

    return at


def _finite(function: _Function, point: Sequence[Any]) -> Any:
    try:
        value = function(point)
    except (ArithmeticError, ValueError, TypeError):
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return (
        value if value.imag == 0 and mp.isfinite(value) and not isinstance(value, complex) else None
    )


_OPERATIONS: dict[type, Callable[..., Any]] = {
    sp.Add: lambda *terms: sum(terms),
    sp.Mul: lambda *factors: math.prod(factors),
    sp.Pow: operator.pow,
    sp.Abs: abs,
    sp.Max: max,
    sp.Min: min,
    sp.And: lambda *conditions: all(conditions),
    sp.Or: lambda *conditions: any(conditions),
}


def _compile(expr: sp.Basic, variables: list[sp.Symbol], context: Any) -> _Function:
    """Return a function of a point that walks the formula in mpmath or in doubles."""
    part: Callable[[sp.Basic], _Function] = cache(lambda e: _node(e, variables, context, part))
    return part(expr)


def _node(
    expr: sp.Basic,
    variables: list[sp.Symbol],
    context: Any,
    compiled: Callable[[sp.Basic], _Function],
) -> _Function:
    if expr in variables:
        return operator.itemgetter(variables.index(expr))
    if expr in (sp.true, sp.false) or (isinstance(expr, sp.Expr) and not expr.free_symbols):
        value = _constant(expr, context)
        return lambda point: value
    if isinstance(expr, sp.Piecewise):
        branches = [[compiled(e) for e in pair.args] for pair in expr.args]
        return lambda point: next((f(point) for f, test in branches if test(point)), context.nan)
    if isinstance(expr, sp.DiracDelta):
        raise Imprecise("a Dirac delta has no numerical value")
    if expr.is_Add and (tail := _normal_tail(expr)) is not None:
        return compiled(tail)
    name, arguments = type(expr).__name__, expr.args
    if isinstance(expr, NumericDerivative):
        function, arguments = expr.function(), expr.point
    elif isinstance(expr, sp.polygamma) and expr.args[0].is_Integer and expr.args[0] >= 0:
        function, arguments = partial(mp.psi, int(expr.args[0])), expr.args[1:]
    elif isinstance(expr, Relational):
        function = TESTS[expr.rel_op]
    elif expr.func in _OPERATIONS:
        function = _OPERATIONS[expr.func]
    elif name in ("exp", "cosh", "sinh"):
        function = _bounded(getattr(context, name))
    elif expr.func in (*MPMATH_NAMES, sp.log, sp.sign, sp.floor):
        # In doubles, mpmath lacks some functions, and its Bessel functions lose all their digits.
        function = getattr(mp if "bessel" in name else context, name, getattr(mp, name))
    elif isinstance(expr, sp.Function):
        function = lambda *values: _constant(expr.func(*map(_as_float, values)), context)  # noqa: E731
    else:
        raise Imprecise(f"{name} has no numerical value inside it")
    parts = [compiled(argument) for argument in arguments]
    latest: list[Any] = [None, None]  # a repeated subexpression is computed once for each point

    def evaluate(point: Sequence[Any]) -> Any:
        if latest[0] is not point:
            latest[:] = point, function(*[part(point) for part in parts])
        return latest[1]

    return evaluate


def _as_float(value: Any) -> sp.Expr:
    return sp.Expr._from_mpmath(mp.convert(value), mp.prec)


def _normal_tail(expr: sp.Expr) -> sp.Expr | None:
    """Return c + c erf(z), which cancels, as c erfc(-z). sympy would undo that at once."""
    constant, rest = expr.as_coeff_Add()
    scale, node = rest.as_coeff_Mul()
    if isinstance(node, sp.erf) and abs(scale) == abs(constant):
        argument = -node.args[0] * sp.sign(scale * constant)
    elif isinstance(node, sp.erfc) and constant == -2 * scale:
        constant, argument = -scale, -node.args[0]
    else:
        return None
    return sp.Mul(constant, sp.erfc(argument, evaluate=False), evaluate=False)


def _constant(expr: sp.Basic, context: Any) -> Any:
    if not isinstance(expr, sp.Expr):
        return bool(expr)
    if expr.is_infinite:
        return context.convert(float(expr)) if expr.is_extended_real else context.nan
    value = expr.evalf(mp.dps + 40, maxn=1000)
    if not value.is_Number:
        return context.nan
    return float(value) if context is mpmath.fp else mp.make_mpf(sp.Float(value)._mpf_)


def _bounded(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Round a vast argument to infinity: mpmath would never finish exp(exp(1e9))."""
    return lambda t: function(t * math.inf if abs(t) > 1e100 else t)
