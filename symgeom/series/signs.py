"""Signs of constants, and the conditions under which a derivation holds.

A derivation that needs a sign it cannot decide raises `Undecided`. `derive` then assumes that
sign, by writing (say) α as 2 + d with d positive, and starts again. So sympy's own assumptions
decide every later comparison, and the conditions are just "each d is positive".
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.algebra.stand_ins import between, masked
from symgeom.convexity import interval
from symgeom.convexity.sizes import Unproved, cancels
from symgeom.errors import InputError
from symgeom.series.decimals import Decimal, condensed

T = TypeVar("T")

_MOST_CONDITIONS = 12


class Abbreviation(sp.Dummy):
    """A symbol that stands for a long expression."""


class Undecided(Exception):
    """The derivation can go on if `wanted` is positive."""

    def __init__(self, wanted: sp.Expr) -> None:
        self.wanted = wanted


@lru_cache(maxsize=1 << 14)
def normal_constant(value: sp.Expr) -> sp.Expr:
    """Return a normal form of a constant, in which a zero cancels to 0."""
    if value.is_Atom:
        return value
    # A sum of fixed constants in a denominator stays whole: cancelling only lengthens it.
    sums = {p.base for p in value.atoms(sp.Pow) if p.base.is_Add and p.exp.is_negative}
    whole = {
        s: sp.Dummy() for s in sums if all(isinstance(c, Abbreviation) for c in s.free_symbols)
    }
    value = sp.expand(value.xreplace(whole))
    if len(whole) < len(sums):
        value = with_opaque(sp.cancel, value)
    value = value.xreplace({symbol: s for s, symbol in whole.items()})
    if whole and value.has(Decimal):
        value = condensed(value)
    may_cancel = value.is_number and value.has(sp.Add) and not value.has(sp.Float)
    return sp.S.Zero if may_cancel and to_digits(value, 5) == 0 else value


def to_digits(number: sp.Expr, digits: int) -> sp.Expr:
    """Return a number as a float, which is 0 only if algebra shows it to be.

    A number that comes from floats is also 0 if it cancels beyond the digits that are computed.
    """
    if (value := _digits(number, digits)) is not None:
        return value
    if number.has(Decimal, sp.Float) or cancels(number):
        return sp.S.Zero
    raise InputError(
        f"the expansion depends on whether {number} is 0, which neither algebra nor its digits "
        "show. Simplify the constants of the density."
    )


def _digits(number: sp.Expr, digits: int) -> sp.Expr | None:
    """Return a number to these digits, by intervals where they apply, unless it cancels."""
    with suppress(Unproved):
        box = interval.enclose(number)
        if box.a == box.b or (box.delta * 10**digits).b < abs(box).a:
            return sp.Float(box.mid._mpi_[0], digits)
        return None
    with suppress(sp.PrecisionExhausted):
        value = number.evalf(digits, strict=True, maxn=30 if number.has(sp.Integral) else 300)
        return None if value.is_zero else value
    return None


@lru_cache(maxsize=1 << 12)
def sample(value: sp.Expr) -> sp.Expr:
    """Return a constant's value at one generic point, where its symbols are fairly large."""
    point = {
        s: (7 + zlib.crc32(s.name.encode()) / 2**32) * (-1 if s.is_nonpositive else 1)
        for s in value.free_symbols
    }
    return value.xreplace({s: sp.Float(v) for s, v in point.items()}).evalf()


@lru_cache(maxsize=1 << 12)
def sign(value: sp.Expr) -> int | None:
    """Return the sign that a constant has for all values of its symbols, if it has one."""
    if value.is_number:
        if not (number := value if value.is_Number else to_digits(value, 5)).is_real:
            raise InputError("the density is not a real number on the whole line. Use abs(x).")
        return int(sp.sign(number))
    for form in (lambda v: v, _with_signed_sums, partial(with_opaque, sp.factor)):
        if (shown := form(value)).is_positive or shown.is_negative:
            return 1 if shown.is_positive else -1
    return None


def _with_signed_sums(value: sp.Expr) -> sp.Expr:
    """Replace each sum of numbers by a symbol of its sign, which sympy may not find by itself."""
    sums = (s for s in value.atoms(sp.Add) if s.is_number and not s.has(sp.Integral))
    return value.xreplace({s: sign(s) * sp.Dummy(positive=True) for s in sums if s.is_real})


def likely_sign(value: sp.Expr) -> int:
    """Return the sign of a constant if it has one, and else its sign at the generic point."""
    return sign(value) or (1 if sample(value) > 0 else -1)


def decided_sign(value: sp.Expr) -> int:
    """Return the sign of a constant, or ask for the one that it has when its symbols are large."""
    if (known := sign(value)) is None:
        raise Undecided(likely_sign(value) * value)
    return known


def undecided_factor(value: sp.Expr) -> sp.Expr:
    """Return an expression with the sign of `value`, without the factors of known sign."""

    def stripped(held: sp.Expr) -> sp.Expr:
        factors = sp.Mul.make_args(sp.factor(held))
        return sp.Mul(*(sign(f) or (1 / f if f.is_Pow and f.exp == -1 else f) for f in factors))

    return with_opaque(stripped, value)


def with_opaque(rewrite: Callable[[sp.Expr], sp.Expr], value: sp.Expr) -> sp.Expr:
    """Return ``rewrite(value)``, with each integral and each constant of high degree left whole.

    To sympy's polynomials, exp(1809/2000) is the 1809th power of exp(1/2000).
    """
    powers = [p for p in value.atoms(sp.exp, sp.Pow) if p.is_number and p.base.is_positive]
    vast = [p for p in powers if abs(p.exp.as_coeff_Mul(rational=True)[0].p) > 12]
    inner = partial(masked, rewrite, parts=vast, positive=True)
    return masked(inner, value, value.atoms(sp.Integral), real=True)


def linear_roots(value: sp.Expr) -> list[tuple[sp.Symbol, sp.Expr, int]]:
    """Return (symbol, root, sign of the slope) for each symbol in which `value` is linear."""
    roots = []
    inside = set().union(*(integral.free_symbols for integral in value.atoms(sp.Integral)))
    for symbol in sp.ordered(value.free_symbols - inside):
        slope = value.diff(symbol)
        if not slope.has(symbol) and (rising := sign(slope)):
            roots.append((symbol, sp.cancel(symbol - value / slope), rising))
    return sorted(roots, key=lambda root: -root[2])


def relation(value: sp.Expr, side: int) -> Boolean:
    """Return the condition that `value` has the sign `side`, solved for a symbol if possible."""
    value, bound = undecided_factor(value), sp.S.Zero
    if roots := linear_roots(value):
        value, bound, rising = roots[0]
        side *= rising
    return {1: sp.Gt, 0: sp.Eq, -1: sp.Lt}[side](value, bound)


@dataclass(frozen=True)
class Region:
    """A set of values of the constants, given by positive stand-ins for some of them."""

    forward: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    backward: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    def enter(self, expr: sp.Expr) -> sp.Expr:
        """Write `expr` in the stand-ins."""
        for symbol, value in self.forward:
            expr = expr.xreplace({symbol: value})
        return expr

    def leave(self, expr: sp.Expr) -> sp.Expr:
        """Write `expr` in the user's symbols."""
        return expr.xreplace(dict(self.backward))

    @property
    def conditions(self) -> Boolean:
        """The condition on the user's symbols that describes the region."""
        replaced = dict(self.forward)
        kept = [
            value
            for stand_in, value in self.backward
            if stand_in not in replaced or sp.denom(replaced[stand_in]).has(sp.Dummy)
        ]
        return sp.And(*(relation(value, 1) for value in kept))

    def narrowed(self, wanted: sp.Expr, constants: set[sp.Symbol]) -> "Region":
        """Return the part of the region in which `wanted` is positive."""
        known = constants | set(dict(self.backward))
        roots = linear_roots(undecided_factor(wanted)) if wanted.free_symbols <= known else []
        if not roots or len(self.forward) >= _MOST_CONDITIONS:
            raise InputError(
                f"the expansion depends on the sign of {self.leave(wanted)}, which is not known. "
                "Declare the constants positive, or give them values."
            )
        symbol, root, rising = roots[0]
        d = sp.Dummy(f"d{len(self.forward)}", positive=True)
        if rising < 0 and symbol.is_positive:
            value, inverse = between(root, sp.S.Zero, d), root / symbol - 1
        else:
            value, inverse = root + rising * d, rising * (symbol - root)
        return Region((*self.forward, (symbol, value)), (*self.backward, (d, self.leave(inverse))))


def derive(
    work: Callable[[Region], T], constants: set[sp.Symbol], region: Region
) -> tuple[T, Region]:
    """Return ``work(region)`` and the region, which is narrowed until every sign is decided."""
    while True:
        try:
            return work(region), region
        except Undecided as question:
            region = region.narrowed(question.wanted, constants)
