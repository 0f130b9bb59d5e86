"""Orders of growth as y → ∞, such as y² log y, e⁻ʸ or exp(−C yᵞ), and how they compare."""

from dataclasses import dataclass
from functools import cached_property, cmp_to_key, lru_cache
from typing import Union

import sympy as sp

from symgeom.series.signs import Undecided, decided_sign, likely_sign, normal_constant, sign

Scale = Union[int, "Monomial"]
"""A function that tends to ∞: the n-fold logarithm of y, given as n, or a monomial."""


@dataclass(frozen=True)
class Monomial:
    """The function exp(Σ weight·scale), so that y^a (log y)^b e^(ky) is {1: a, 2: b, y: k}."""

    weights: frozenset[tuple[Scale, sp.Expr]] = frozenset()

    def __mul__(self, other: "Monomial") -> "Monomial":
        return _product(self, other)

    def __truediv__(self, other: "Monomial") -> "Monomial":
        return _product(self, other._inverse)

    def __pow__(self, power: sp.Expr | int) -> "Monomial":
        return _monomial({scale: weight * power for scale, weight in self.weights})

    @cached_property
    def _inverse(self) -> "Monomial":
        return self**-1

    def weight(self, scale: Scale) -> sp.Expr:
        """Return the weight of a scale: the power of y for 1, the rate of growth for `Y`."""
        return dict(self.weights).get(scale, sp.S.Zero)

    @cached_property
    def logarithm(self) -> list[tuple["Monomial", sp.Expr]]:
        """The terms of the logarithm, largest first."""
        terms = {iterated_log(s) if isinstance(s, int) else s: w for s, w in self.weights}
        if all(isinstance(scale, int) for scale, _ in self.weights):
            return [(iterated_log(n), self.weight(n)) for n in sorted(dict(self.weights))]  # type: ignore[type-var, arg-type]
        return [(m, terms[m]) for m in sorted(terms, key=largest_first)]

    @cached_property
    def log_derivative(self) -> list[tuple["Monomial", sp.Expr]]:
        """The terms of the derivative of the logarithm."""
        terms = []
        for scale, weight in self.weights:
            if isinstance(scale, int):
                terms.append((_monomial(dict.fromkeys(range(1, scale + 1), -sp.S.One)), weight))
            else:
                terms += [(scale * m, weight * w) for m, w in scale.log_derivative]
        return terms

    @property
    def is_plain(self) -> bool:
        """Whether it is e^(ky) times powers of y and of its logarithms."""
        return all(isinstance(scale, int) or scale == Y for scale, _ in self.weights)

    def at(self, y: sp.Expr) -> sp.Expr:
        """Return the monomial as a function of `y`."""
        value = sp.S.One
        for scale, weight in self.weights:
            if isinstance(scale, int):
                base = y
                for _ in range(scale - 1):
                    base = sp.log(base)
                value *= base**weight
            else:
                value *= sp.exp(weight * scale.at(y))
        return value


def _monomial(weights: dict[Scale, sp.Expr]) -> Monomial:
    tidied = ((scale, normal_constant(weight)) for scale, weight in weights.items())
    return Monomial(frozenset(pair for pair in tidied if pair[1] != 0))


@lru_cache(maxsize=1 << 16)
def _product(a: Monomial, b: Monomial) -> Monomial:
    weights = dict(a.weights)
    for scale, weight in b.weights:
        weights[scale] = weights[scale] + weight if scale in weights else weight
    return _monomial(weights)


def iterated_log(n: int) -> Monomial:
    """Return y for n = 0, log y for n = 1, log log y for n = 2, and so on."""
    return Monomial(frozenset({(n + 1, sp.S.One)}))


ONE, Y, LOG = Monomial(), iterated_log(0), iterated_log(1)


def exponential(large: Monomial, weight: sp.Expr) -> Monomial:
    """Return exp(weight·large), for a monomial that tends to ∞."""
    scale, _ = next(iter(large.weights))
    if isinstance(scale, int) and scale > 1 and large == iterated_log(scale - 1):
        return _monomial({scale - 1: weight})
    return _monomial({large: weight})


@lru_cache(maxsize=1 << 16)
def _sampled_growth(a: Monomial, b: Monomial) -> int:
    if a == b:
        return 0
    return likely_sign((a / b).logarithm[0][1])


largest_first = cmp_to_key(lambda a, b: _sampled_growth(b, a))
"""A sort key. It agrees with `exceeds` wherever that holds for all values of the constants."""


def growth(m: Monomial) -> int:
    """Return 1 if `m` tends to ∞, −1 if it tends to 0, and 0 for the constant monomial."""
    if m == ONE:
        return 0
    (top, weight), *others = m.logarithm
    direction = decided_sign(weight)
    for scale, other in others:
        if sign(other) != direction and not _are_logs(top, scale):
            growth(top / scale)
    return direction


def _are_logs(*monomials: Monomial) -> bool:
    """Whether each is y or an iterated logarithm, whose order needs no comparison."""
    return all(
        len(m.weights) == 1 and all(isinstance(s, int) and w == 1 for s, w in m.weights)
        for m in monomials
    )


@lru_cache(maxsize=1 << 16)
def exceeds(a: Monomial, b: Monomial) -> bool:
    """Whether a/b tends to ∞ for all values of the constants."""
    try:
        return growth(a / b) > 0
    except Undecided:
        return False


def is_integrable(m: Monomial) -> bool:
    """Whether the integral of `m` converges at ∞."""
    levels = max((scale for scale, _ in m.weights if isinstance(scale, int)), default=0)
    for n in range(levels + 1):
        m *= iterated_log(n)
    return growth(m) < 0
