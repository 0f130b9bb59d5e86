"""How a proof gives up: `Unproved`, and the limits on the size of exact arithmetic.

Nothing can interrupt a huge integer power. The limits are on size and not on time, so that the
verdict is the same on every machine.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import add, or_
from typing import TypeVar

import sympy as sp

from symgeom.algebra.functions import RECORDS
from symgeom.algebra.stand_ins import Opaque
from symgeom.algebra.timelimit import attempt

B = TypeVar("B", bound=sp.Basic)
R = TypeVar("R")

_LARGEST_DEGREE = 32
_MOST_BITS = 2**15
_MOST_MONOMIALS, _LARGEST_TOTAL_DEGREE = 1000, 64
_BACKSTOP_SECONDS = 120

_lock = threading.RLock()


class Unproved(Exception):
    """A method does not apply. This says nothing about the claim."""


class Obstacle(Unproved):
    """What stands in the way of every proof, in words for the user."""


def if_proved(method: Callable[[], R | None]) -> R | None:
    """Return the result of a method, or None if it does not apply or is stuck inside sympy.

    It holds a lock, since sympy compares numbers by changing mpmath's global precision.
    """
    with _lock:
        try:
            return attempt(_BACKSTOP_SECONDS, method)
        except Unproved:
            return None


def unwrapped(expr: B) -> B:
    """Return an expression or a matrix with a rational for each `Opaque`."""
    return expr.xreplace({e: e.value for e in expr.atoms(Opaque)})


def rebuilt(node: sp.Basic, args: Sequence[sp.Basic]) -> sp.Basic:
    """Return the node with new arguments, leaving unevaluated each power with too many digits."""
    if node.is_Pow:
        return _power(*args)
    if node.func is sp.exp and args[0].has(sp.log):  # sympy reads exp(k log b) as a power
        terms = (term.as_coeff_Mul(rational=True) for term in sp.Add.make_args(args[0]))
        return sp.exp(
            sp.Add(*(u * (Opaque(k) if u.has(sp.log) and _is_long(k) else k) for k, u in terms))
        )
    if (record := RECORDS.get(node.func)) and record.counts and record.turns:
        *orders, t = args  # sympy would multiply out a factorial
        return node.func(*orders, Opaque(t) if t.is_Rational and t > _LARGEST_DEGREE else t)
    return node.func(*args)


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if exponent.is_Rational and exponent.q > _LARGEST_DEGREE:
        return base ** Opaque(exponent)
    if not exponent.is_Rational or base in (0, 1, -1):
        return base**exponent
    size, others = base.as_independent(*base.free_symbols, as_Add=False)
    if base.is_number:
        size, others = base, sp.S.One
    if size == 1 or (_bits(size) + 1) * abs(exponent) <= _MOST_BITS:
        return base**exponent
    return (sp.sign(size) * others) ** exponent * abs(size) ** Opaque(exponent)


def _bits(expr: sp.Basic) -> int:
    return max((max(abs(n.p), n.q).bit_length() for n in expr.atoms(sp.Rational)), default=0)


def _is_long(number: sp.Expr) -> bool:
    return bool(not number.is_Rational or max(abs(number.p), number.q) > _LARGEST_DEGREE)


def has_long_exponent(power: sp.Expr) -> bool:
    """sympy reads exp(nt/k) as a polynomial of degree n, and would store all its coefficients."""
    exponent = unwrapped(power.exp) if power.is_number else power.exp
    return any(map(_is_long, exponent.atoms(sp.Number)))


def is_small(expr: sp.Expr) -> bool:
    """Return whether `expr` is small once it is expanded as a polynomial in its functions."""
    if any(map(has_long_exponent, expr.atoms(sp.exp, sp.Pow))):
        return False
    degrees = _degrees(expr).values()
    return (
        math.prod(n + 1 for n in degrees) <= _MOST_MONOMIALS
        and max(degrees, default=0) <= _LARGEST_TOTAL_DEGREE
        and _bits(expr) * sum(degrees) <= _MOST_BITS
    )


@lru_cache(maxsize=4096)
def _degrees(expr: sp.Basic) -> Counter[sp.Basic]:
    """Estimate the degree in each symbol, function and root."""
    if expr.is_Rational:
        return Counter()
    if expr.is_Add or expr.is_Mul:
        return reduce(or_ if expr.is_Add else add, map(_degrees, expr.args))
    if not (expr.is_Pow or expr.func is sp.exp):
        return Counter([expr])
    base, exponent = expr.as_base_exp()
    degrees: Counter[sp.Basic] = Counter()
    for k, rest in (term.as_coeff_Mul(rational=True) for term in sp.Add.make_args(exponent)):
        if rest != 1 or k.q > 1:
            degrees[sp.Tuple(base, rest / k.q)] += abs(k.p) if rest != 1 else 1
        if rest == 1:
            degrees += Counter({part: n * (abs(k.p) // k.q) for part, n in _degrees(base).items()})
    return degrees


def cancels(number: sp.Expr) -> bool:
    """Return whether algebra, on a constant that is small enough for it, shows it to be 0."""
    wild = {e: sp.Dummy() for e in number.atoms(sp.exp, sp.Pow) if has_long_exponent(e)}
    wild |= {e: sp.Dummy() for e in number.atoms(sp.Function) if isinstance(e.args[-1], Opaque)}
    number = unwrapped(number.xreplace(wild))
    if sum(_degrees(number).values()) > 4 * _LARGEST_TOTAL_DEGREE or sp.count_ops(number) > 400:
        return False
    if sp.expand(number) == 0:
        return True
    if not is_small(number):
        return False
    if _bits(number) > 10:  # simplify would turn long coefficients of logarithms into powers
        return bool(sp.expand(sp.numer(sp.together(number))) == 0)
    return bool(sp.simplify(number) == 0)
