"""What a claim with O, o or ~ comes to: that one formula is of the order of another."""

from typing import Any, NamedTuple

import sympy as sp


class Approach(NamedTuple):
    """`x` tends to `point` from above if `side` is 1, and from below if it is -1."""

    x: sp.Symbol
    point: sp.Expr
    side: int

    def __str__(self) -> str:
        side = "" if self.point.is_infinite else ("", "+", "-")[self.side]
        return f"{self.x.name} → {self.point}{side}"

    def at(self, y: Any) -> sp.Expr:
        """Return x, as a function of a y that tends to +∞."""
        return -self.side * y if self.point.is_infinite else self.point + self.side / y

    @property
    def is_allowed(self) -> bool:
        """Whether the sign that x is known to have lets it come from this side."""
        value = self.at(sp.Dummy(positive=True))
        return not (
            (self.x.is_nonnegative and value.is_negative)
            or (self.x.is_nonpositive and value.is_positive)
        )


class Comparison(NamedTuple):
    """`rest` is O of one of the `bounds`; it must be o of a bound that is paired with True."""

    rest: sp.Expr
    bounds: list[tuple[sp.Expr, bool]]
    positives: tuple[sp.Expr, ...] = ()  # near the point, or else the claim is another one

    @property
    def parts(self) -> sp.Tuple:
        return sp.Tuple(self.rest, *(size for size, _ in self.bounds))

    def with_parts(self, parts: Any) -> "Comparison":
        rest, *sizes = parts
        return Comparison(rest, list(zip(sizes, (flag for _, flag in self.bounds), strict=True)))
