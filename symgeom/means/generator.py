"""The generator h of a Kolmogorov–Nagumo mean h⁻¹(Σ wₖ h(xₖ))."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeom.algebra.display import latex
from symgeom.algebra.functions.nodes import Expm1
from symgeom.algebra.parser import as_expression
from symgeom.algebra.signature import Signature
from symgeom.algebra.support import as_interval
from symgeom.algebra.timelimit import precision_kept
from symgeom.errors import InputError
from symgeom.means import curves, inversion
from symgeom.means.curves import show
from symgeom.means.implicit import Inverse
from symgeom.numeric.blocks import Array, as_floats

POSITIVE = sp.Interval.open(0, sp.oo)
NONNEGATIVE = sp.Interval(0, sp.oo)


@dataclass(frozen=True, init=False, repr=False)
class Generator:
    """A continuous, strictly monotone function h, which defines the mean h⁻¹(Σ wₖ h(xₖ)).

    Parameters
    ----------
    h : Expr or str
        The formula. With other symbols than `t`, it serves symbolic means only, until `subs`.
    t : Symbol or str, optional
        Its variable: by default the only symbol, or the one named t.
    domain : Interval or pair of numbers, optional
        By default, the interval on which h is real, within the sign that `t` declares. Where poles
        cut the line, as for ``1/t``, it is the piece just to the right of 0.

    Attributes
    ----------
    h : Expr or None
        None for the minimum and the maximum, which are limits of means and have no generator.
    t : Symbol
    domain : Interval
    increasing : bool or None
        None where it depends on a parameter.
    monotonicity : {"proved", "supported", "assumed"}
        By an exact argument; by the sign of h′ on a fine grid; or unchecked, for free parameters.
    family : {"exponential", "power"} or None
        Set where h is an affine function of exp(τt) or tᵖ, however it was declared.
    order : Expr or None
        That τ or p.

    Examples
    --------
    >>> Generator("log(exp(t) - 1)")
    Generator(log(exp(t) - 1), t, domain=(0, oo))
    >>> Generator("log(exp(t) - 1)").inverse(sp.Symbol("y"))
    log(exp(y) + 1)
    >>> Generator("t + sin(t)/2").inverse(1 + np.sin(1) / 2)
    1.0
    """

    h: sp.Expr | None
    t: sp.Symbol
    domain: sp.Interval
    increasing: bool | None
    monotonicity: str
    family: str | None
    order: sp.Expr | None

    @precision_kept()
    def __init__(self, h: Any, t: sp.Symbol | str | None = None, domain: Any = None) -> None:
        # A formula may assume other things of its variable than `t` does.
        name = str(t) if type(t) is sp.Symbol and not isinstance(h, str) else t
        signature = Signature.read([name or "t"], (), [h])
        formula = signature.formula(h, "a generator")
        is_implied = t is None and len(formula.free_symbols) == 1
        (declared,) = formula.free_symbols if is_implied else signature.variables
        if declared not in formula.free_symbols:
            raise InputError(
                f"the generator {formula} does not depend on {declared}, so it is not strictly "
                "monotone in it. Name its variable as the second argument."
            )
        real = sp.Symbol(declared.name, real=True)
        if domain is None:
            bounds, whole = _declared_range(declared), False
        else:
            bounds, whole = as_interval(domain, "domain"), True
        self._set(*_analyse(formula.xreplace({declared: real}), real, bounds, whole))

    def _set(self, *values: Any) -> "Generator":
        for name, value in zip(self.__dataclass_fields__, values, strict=True):
            object.__setattr__(self, name, value)
        return self

    @classmethod
    def exponential(cls, tau: Any) -> "Generator":
        """Return the generator of log(Σ wₖ exp(τxₖ))/τ.

        `tau` is a number or a symbol. 0 gives the arithmetic mean, and ∓∞ the minimum and the
        maximum. h is exp(τt)/τ up to a constant, so that it increases for every τ.

        Examples
        --------
        >>> Generator.exponential(0).h
        t
        """
        return _standard("exponential", _hashable(tau))

    @classmethod
    def power(cls, p: Any) -> "Generator":
        """Return the generator of (Σ wₖ xₖᵖ)^(1/p).

        `p` is a number or a symbol. 0 gives the geometric mean, and ∓∞ the minimum and the
        maximum. h is tᵖ/p up to a constant, so that it increases for every p.

        Examples
        --------
        >>> Generator.power(0).h, Generator.power(-1).h
        (log(t), -1/t)
        """
        return _standard("power", _hashable(p))

    @cached_property
    def float_order(self) -> float | None:
        """`order` as a float, for a generator without parameters."""
        return None if self.order is None else float(self.order)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The ends of the domain, as floats."""
        return float(self.domain.inf), float(self.domain.sup)

    @cached_property
    def on_positives(self) -> "Generator | None":
        """The power that gives the same means of positive values, for an h such as t³."""
        family, order, _ = (None,) * 3 if self.family else _family(self.formula(), self.t)
        return Generator.power(order) if family == "power" else None

    @cached_property
    def rising(self) -> sp.Expr:
        """Whichever of h and −h increases."""
        return self.formula() if self.increasing else -self.formula()

    @cached_property
    def params(self) -> frozenset[sp.Symbol]:
        """The symbols of h other than its variable."""
        return frozenset(() if self.h is None else self.h.free_symbols - {self.t})

    @property
    def exact_inverse(self) -> sp.Lambda | None:
        """The formula of h⁻¹, or None where sympy finds none."""
        return inversion.closed_form(self.formula(), self.t, self.domain)

    @precision_kept()
    def subs(self, values: Mapping[Any, Any]) -> "Generator":
        """Return the generator with parameters, given as symbols or names, replaced by values.

        Where a formula such as Box and Cox's ``(t^p - 1)/p`` has only a limit, that is the result.
        """
        given = Signature((self.t,), tuple(sp.ordered(self.params))).by_param(values)
        changes = {param: as_expression(value) for param, value in given.items()}
        order = None if self.order is None else self.order.subs(changes)
        h = self.formula().subs(changes) if self.params else self.h
        is_lost = h is None or not h.has(self.t) or h.has(sp.nan, sp.zoo, sp.oo, -sp.oo)
        is_limit = is_lost and order is not None and (order.is_zero or order.is_infinite)
        if self._is_standard() or is_limit:
            return getattr(Generator, str(self.family))(order)
        if is_lost:
            raise InputError(f"at {changes}, {self} becomes {h}. Choose other values.")
        return Generator.__new__(Generator)._set(*_analyse(h, self.t, self.domain, False))

    @precision_kept()
    def __call__(self, x: Any) -> Any:
        """Return h(x): sympy for a sympy value, floats of the same shape for an array."""
        if isinstance(x, sp.Basic) or self.params:
            x = as_expression(x)
            self.check_symbolic(x)
            return self.formula().subs(self.t, x)
        return scalar_or_array(curves.curve(self.formula(), self.t)(self.check(x)))

    @precision_kept()
    def inverse(self, y: Any) -> Any:
        """Return h⁻¹(y): sympy for a sympy value, floats of the same shape for an array.

        Without a formula, the sympy result is a folded root that differentiates and evaluates.
        """
        if isinstance(y, sp.Basic) or self.params:
            h = sp.Lambda(self.t, self.formula())
            direction = self.direction(*map(sp.Rational, curves.samples(self.domain)[1:3]))
            return Inverse(as_expression(y), h, direction, self.domain).plain()
        target = as_floats(y, "the values")
        x = self.solve(target, *self.ends)
        missed = ~self.contains(x) | (np.abs(x) >= inversion.HUGE)
        for end in (end for end in self.domain.boundary if end.is_finite):
            at_end = np.abs(x - float(end)) <= np.spacing(abs(float(end)))
            missed |= at_end & ~np.isclose(curves.curve(self.h, self.t)(x), target, atol=0)
        if (missed := missed | ~np.isfinite(target)).any():
            raise InputError(f"{target[missed][0]:g} is outside the range of {self}, in doubles.")
        return scalar_or_array(x)

    def solve(self, y: Array, low: ArrayLike, high: ArrayLike) -> Array:
        """Return the x between `low` and `high` with h(x) = y, or else the nearer end."""
        target = y if self.increasing else -y
        return inversion.solve(self.rising, self.t, self.domain, target, low, high)

    def direction(self, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        """Return the sign of h′. With parameters it is read from two points a < b of the domain."""
        if not self.params:
            return sp.S(1 if self.increasing else -1)
        low, high = (self.formula().xreplace({self.t: x}) for x in (a, b))
        return sp.sign(high - low, evaluate=False)

    def formula(self) -> sp.Expr:
        """Return h, or refuse the two limits that have none."""
        if self.h is None:
            raise InputError(f"{self} is a limit of means and has no formula. Use a finite order.")
        return self.h

    def contains(self, x: Array) -> Any:
        """Say, for each number, whether it lies in the domain."""
        low, high = self.ends
        above = x > low if self.domain.left_open else x >= low
        return above & (x < high if self.domain.right_open else x <= high)

    def check(self, x: ArrayLike) -> Array:
        """Return the values as floats, or refuse the first that lies outside the domain."""
        values = as_floats(x, "the values")
        if not (inside := self.contains(values)).all():
            index = [int(i) for i in np.argwhere(~np.atleast_1d(inside))[0]]
            raise self._outside(f"{values[~inside][0]:g} at index {index}")
        return values

    def check_symbolic(self, x: sp.Expr) -> None:
        """Refuse a sympy value that is known to lie outside the domain."""
        if x is sp.nan or self.domain.contains(x) is sp.false:
            raise self._outside(str(x))

    def _outside(self, value: str) -> InputError:
        return InputError(
            f"the value {value} is outside the domain {show(self.domain)} of {self}. "
            "Remove it, or choose a generator that is defined there."
        )

    def _is_standard(self) -> bool:
        return self.family is not None and self == getattr(Generator, self.family)(self.order)

    def __repr__(self) -> str:
        if self._is_standard():
            return f"Generator.{self.family}({sp.sstr(self.order, full_prec=False)})"
        domain = "" if self.domain == sp.S.Reals else f", domain={show(self.domain)}"
        return f"Generator({sp.sstr(self.h, full_prec=False)}, {self.t}{domain})"

    def _repr_latex_(self) -> str:
        if self.h is None:
            return r"$\max_k x_k$" if self.order == sp.oo else r"$\min_k x_k$"
        t, h, domain = map(latex, (self.t, self.h.doit(), self.domain))
        return rf"$h({t}) = {h}, \quad {t} \in {domain}$"


_declared = lru_cache(maxsize=256)(Generator)


def as_generator(value: Any) -> Generator:
    """Return a `Generator`, given one or its formula."""
    if isinstance(value, Generator):
        return value
    if isinstance(value, str | sp.Expr):
        return _declared(value)
    raise InputError(
        f"expected a generator, got {value!r}. "
        "Give Generator.exponential(tau), Generator.power(p) or a formula such as 'log(t)'."
    )


def numeric_generator(value: Any) -> Generator:
    """Return `as_generator` of a value, or refuse it if it has free parameters."""
    if (generator := as_generator(value)).params:
        raise InputError(f"{generator} has free parameters. Give them values with subs.")
    return generator


def scalar_or_array(values: Array) -> Any:
    """Return a float for no axes, and the array otherwise."""
    return float(values) if values.ndim == 0 else values


def _hashable(order: Any) -> Any:
    """Keep a plain number as it is, since sympy takes longer to read it than to find a mean."""
    if isinstance(order, sp.MatrixBase | sp.NDimArray):
        raise InputError(f"the order must be one number or symbol, but it is {order}.")
    return order if isinstance(order, int | float) else as_expression(order)


@lru_cache(maxsize=256, typed=True)
def _standard(family: str, value: Any) -> Generator:
    order, name = as_expression(value), "p" if family == "power" else "tau"
    if not isinstance(order, sp.Expr) or order is sp.nan or order.is_extended_real is False:
        raise InputError(f"{name} must be a real number, ±inf or a symbol, but it is {value}.")
    is_taken = any(symbol.name == "t" for symbol in order.free_symbols)
    t = (sp.Dummy if is_taken else sp.Symbol)("t", real=True)
    if family == "exponential":
        h, domain = t if order.is_zero else _scaled(sp.exp(order * t), order), sp.S.Reals
    else:
        h = sp.log(t) if order.is_zero else _scaled(t**order, order)
        domain = NONNEGATIVE if order.is_extended_positive else POSITIVE
    return Generator.__new__(Generator)._set(h, t, domain, True, "proved", family, order)


def _scaled(core: sp.Expr, order: sp.Expr) -> sp.Expr | None:
    """Return core/order, with the constant that keeps the most digits; no result depends on it."""
    if order.is_infinite:
        return None
    if not order.is_number:
        return (core - 1) / order
    if abs(order) >= 0.1 and (core.is_Pow or order < 0):
        return core / order
    base, exponent = core.as_base_exp()
    return Expm1(exponent * sp.log(base)) / order if core.is_Pow else (core - 1) / order


def _declared_range(t: sp.Symbol) -> sp.Interval:
    if t.is_nonnegative:
        return sp.Interval(0, sp.oo, bool(t.is_positive))
    return sp.Interval(-sp.oo, 0, True, bool(t.is_negative)) if t.is_nonpositive else sp.S.Reals


@lru_cache(maxsize=256)
def _analyse(h: sp.Expr, t: sp.Symbol, bounds: sp.Interval, whole: bool) -> tuple[Any, ...]:
    """Return the fields of a generator. `whole` asks that h be defined on all of `bounds`."""
    family, order, scale = _family(h, t)
    if h.free_symbols != {t}:
        domain = bounds & POSITIVE if family == "power" else bounds
        for part in () if whole or family else _fixed_parts(h, t):
            domain = _preferred(curves.pieces(part, t, domain) or [domain])
        return h, t, domain, None, "assumed", family, order
    if family == "exponential":
        return h, t, bounds, bool(scale > 0), "proved", family, order
    found = curves.pieces(h, t, bounds)
    if not found or (whole and found[0].closure != bounds.closure):
        where = ", ".join(map(show, found)) or "no interval"
        raise InputError(
            f"the generator {h} is not real and finite throughout {show(bounds)}, but on {where}. "
            "Give a domain on which it is."
        )
    domain = _preferred(found)
    if family == "power" and domain.inf >= 0:
        return h, t, domain, bool(scale > 0), "proved", family, order
    return h, t, domain, *curves.direction(h, t, domain), None, None


def _preferred(pieces: list[sp.Interval]) -> sp.Interval:
    return next((piece for piece in pieces if piece.sup > 0), pieces[-1])


def _fixed_parts(h: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """Return the parts of h that restrict t whatever the parameters are, such as log(t)."""
    if not h.has(t) or isinstance(h, sp.Piecewise):
        return []
    if h.free_symbols == {t}:
        return [] if h.is_polynomial(t) or h.has(sp.sign, sp.Heaviside, sp.floor) else [h]
    if h.is_Pow and h.base.free_symbols == {t} and not h.exp.is_integer:
        return [sp.log(h.base)]
    return [part for arg in h.args for part in _fixed_parts(arg, t)]


def _family(h: sp.Expr, t: sp.Symbol) -> tuple[str | None, Any, Any]:
    """Match h with an affine function of exp(τt) or tᵖ. The third result has the sign of h′."""
    core, scale = sp.powsimp(h), sp.S.One
    for _ in range(2):
        factor, core = core.as_independent(t, as_Add=True)[1].as_independent(t, as_Add=False)
        scale *= factor
    if core == t:
        return "exponential", sp.S.Zero, scale
    if (
        isinstance(core, sp.log)
        and (core.args[0] / t).is_positive
        and not (core.args[0] / t).has(t)
    ):
        return "power", sp.S.Zero, scale
    base, exponent = core.as_base_exp()
    if base == t and not exponent.has(t):
        return "power", exponent, scale * exponent
    if base.is_positive and not base.has(t) and not (rate := sp.diff(exponent, t)).has(t):
        return "exponential", rate * sp.log(base), scale * rate * sp.log(base)
    return None, None, None
