"""The inverse of a generator as a folded root, for sympy, mpmath and kernels."""

from collections.abc import Callable
from typing import Any

import mpmath
import sympy as sp

from symgeom import kernels
from symgeom.kernels.functions import Composite, Exp, Gap, Select, Shift
from symgeom.means.curves import precise, slope
from symgeom.means.inversion import EPS, TINY, closed_form

_QUARTERINGS = 32
_WIDEST = 710  # sinh overflows just past this
_TOLERANCE = 1e-9
_S = sp.Dummy(real=True)


class Inverse(Composite):
    """The x with h(x) = y, as ``Inverse(y, h, direction, low, high, domain)``.

    `h` is a Lambda, `direction` the sign of its slope, and the root lies in [low, high].
    ``doit()`` gives sympy's formula, if there is one. A kernel bisects even then, since such
    formulas tend to cancel, and it gives NaN where h overflows or is flat in doubles.
    """

    def plain(self) -> sp.Expr:
        y, h, *_, domain = self.args
        formula = closed_form(h.expr.doit(), h.variables[0], domain)
        return self if formula is None else formula(y)

    def doit(self, **hints: object) -> sp.Expr:
        plain = self.plain()
        return self if plain is self else plain.doit(**hints)

    def _eval_is_commutative(self) -> bool:
        return True

    def _eval_is_real(self) -> bool:
        return True

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _eval_derivative(self, s: sp.Symbol) -> sp.Expr:
        y, h = self.args[:2]
        (t,) = h.variables
        moved = sp.S.Zero if s == t else h.expr.diff(s)
        return (y.diff(s) - moved.xreplace({t: self})) / h.expr.diff(t).xreplace({t: self})

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: int = 0) -> sp.Expr:
        if (plain := self.plain()) is not self:
            return plain._eval_nseries(x, n, logx, cdir)
        terms = (self.diff(x, k).subs(x, 0) * x**k / sp.factorial(k) for k in range(n))
        return sp.Add(*terms) + sp.Order(x**n, x)

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any, cdir: int = 0) -> sp.Expr:
        if (plain := self.plain()) is self:
            raise sp.PoleError(f"{self} has no formula to expand.")
        return plain.as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_rewrite_as_tractable(self, *args: sp.Expr, **hints: Any) -> sp.Expr:
        return self.plain()

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        y, h, direction, low, high, _ = self.args
        with mpmath.workprec(2 * prec + 64):
            ends = (y * direction, low, high)
            target, a, b = (
                mpmath.mpf(float(e) if e.is_infinite else e.evalf(mpmath.mp.dps)) for e in ends
            )
            root = root_of(precise(direction * h.expr, h.variables[0]), target, a, b, prec)
            return sp.Float(root, precision=prec)

    @classmethod
    def eval(cls, y: Any, h: Any, direction: Any, low: Any, high: Any, domain: Any) -> Any:
        return low if low == high else None

    def lowered(self) -> sp.Expr:
        y, h, direction, low, high, domain = self.args
        # Positive roots are sought by their logarithm, to keep the digits of small ones.
        stretch = sp.Lambda(_S, (Exp if domain.inf >= 0 else sp.sinh)(_S))
        scale = (lambda e: sp.log(Gap(e, -TINY))) if domain.inf >= 0 else sp.asinh
        a, b = (sp.sign(e) * _WIDEST if e.is_infinite else scale(e) for e in (low, high))
        # The last floor is the largest. Naming earlier ones first keeps the recursion shallow.
        floors = (_Floor(n, y, h, stretch, direction, a, b) for n in range(4, _QUARTERINGS + 1, 4))
        root = Gap(stretch(Shift(*floors)), 0)
        (t,) = h.variables
        change = abs(slope(h.expr, t)).xreplace({t: root})
        is_determined = sp.Le(Gap(EPS * abs(y), _TOLERANCE * (1 + abs(root)) * change), 0)
        is_underflow = sp.Lt(abs(y) + change, 1e-300) & sp.Gt(abs(root), 1)
        return Select(is_determined & ~is_underflow, root, sp.nan)

    def _code(self, printer: Any) -> str:
        if (plain := self.plain()) is self:
            raise NotImplementedError(f"{self} has no formula. Compile it with symgeom.compile.")
        return f"({printer._print(plain)})"

    _pythoncode = _numpycode = _mpmathcode = _lambdacode = _ccode = _code

    def _sympystr(self, printer: Any) -> str:
        y, h = map(printer._print, self.args[:2])
        return f"Inverse({y}, {h})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        y, h = map(printer._print, self.args[:2])
        plain = self.plain()
        text = rf"{h}^{{-1}}\left({y}\right)" if plain is self else printer._print(plain)
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class _Floor(Composite):
    """The lower end of the bracket [a, b] of s in h(stretch(s)) = y, after n quarterings."""

    def lowered(self) -> sp.Expr:
        n, y, h, stretch, direction, a, b = self.args
        if n == 0:
            return a
        floor, width = _Floor(n - 1, *self.args[1:]), Gap(b, a) / 4**n
        excess = direction * Gap(kernels.stabilize(h.expr), y)
        steps = (Gap(stretch(Gap(floor, -k * width)), 0) for k in (1, 2, 3))
        below = (sp.Lt(excess.xreplace({h.variables[0]: x}), 0, evaluate=False) for x in steps)
        return floor + width * sp.Add(*(Select(condition, 1, 0) for condition in below))

    def _eval_is_commutative(self) -> bool:
        return True


def root_of(f: Callable[[Any], Any], y: Any, low: Any, high: Any, bits: int) -> Any:
    """Return the root of f(x) = y for an increasing mpmath function, to `bits` bits."""
    for power in range(12):
        # Infinite ends are brought in by squaring, before f sees a number that it cannot take.
        reach = mpmath.mpf(2) ** 2**power
        if mpmath.isinf(high) and reach > low and f(reach) >= y:
            high = reach
        if mpmath.isinf(low) and -reach < high and f(-reach) <= y:
            low = -reach
    if mpmath.isinf(high - low):
        return mpmath.nan
    for _ in range(bits + 4400):
        middle = (low + high) / 2
        value = f(middle)
        if value == y or high - low <= mpmath.ldexp(abs(middle), -bits - 2):
            break
        low, high = (middle, high) if value < y else (low, middle)
    return middle
