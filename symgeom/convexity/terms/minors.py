"""Prove convexity from the factors of the minors of G, on a box or where given functions are > 0.

A continuous function with no zero on a connected set has the sign that it has at one point.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.stand_ins import between
from symgeom.convexity.domain import REALS, WHOLE_SPACE, Domain, Ends
from symgeom.convexity.exact import Substitution, Vector, factored
from symgeom.convexity.interval import LINE, enclose, sign
from symgeom.convexity.matrices import is_definite
from symgeom.convexity.profiles.piecewise import cut, margins, singular_parts, zeros
from symgeom.convexity.sizes import Unproved, if_proved, is_small
from symgeom.convexity.split import T

_MOST_OPERATIONS = 60
_MOST_LINKED, _MOST_VARIABLES = 3, 6


def is_definite_around(
    psi: sp.Expr,
    variables: Sequence[sp.Symbol],
    point: Sequence[float | sp.Expr],
    positive: Sequence[sp.Expr] = (),
    domain: Domain = WHOLE_SPACE,
) -> bool:
    """Return whether ψ is proved analytic with G ≻ 0 on a region that need not be a box.

    The region is the connected part, around `point`, of the points of the support at which each
    of `positive` is positive. The expressions hold no symbols but the variables, which are real.

    Examples
    --------
    >>> a, b, c = sp.symbols("a b c", real=True)
    >>> is_definite_around(-sp.log(a * c - b**2), [a, b, c], [1, 0, 1], [a, a * c - b**2])
    True
    """
    put = Substitution()

    def prove() -> bool:
        exact = tuple(put(sp.S(number)) for number in point)
        require_definite_around(put(psi), variables, exact, domain, tuple(map(put, positive)))
        return True

    return bool(if_proved(prove))


def require_definite_around(
    psi: sp.Expr,
    variables: Sequence[sp.Symbol],
    point: Vector,
    domain: Domain,
    positive: Sequence[sp.Expr] = (),
) -> None:
    """Raise `Unproved` unless G is definite at the point, and det G has no zero on the region."""
    region = _Region(variables, domain, point, positive)
    G = region.hessian(psi, variables)
    if not is_definite(G.applyfunc(region.at_point)):
        raise Unproved
    for block in G.connected_components():
        region.require_no_zero(_determinant(G.extract(block, block)))


def require_semidefinite(f: sp.Expr, variables: Sequence[sp.Symbol], domain: Domain) -> None:
    """Raise `Unproved` unless no principal minor of a term's Hessian is negative on the support."""
    own = list(filter(f.has, variables))
    if len(own) > _MOST_LINKED or sp.count_ops(f) > _MOST_OPERATIONS:
        raise Unproved
    region = _Region(variables, domain, domain.generic_point(len(variables)))
    G = region.hessian(f, own)
    parts = [c for k in range(len(own)) for c in combinations(range(len(own)), k + 1)]
    at_point = G.applyfunc(region.at_point)
    if any(enclose(at_point.extract(c, c).det("berkowitz")).b < 0 for c in parts):
        raise Unproved
    for part in parts:
        if (minor := _determinant(G.extract(part, part))) != 0:
            odd = sp.Mul(*(f for f in sp.Mul.make_args(minor) if not (f.is_Pow and f.exp.is_even)))
            region.require_positive(odd)


def analytic_hessian(
    f: sp.Expr, variables: Sequence[sp.Symbol], domain: Domain
) -> sp.ImmutableMatrix:
    """Return the Hessian of a function, once that is proved analytic inside the support."""
    return _Region(variables, domain, domain.centre(len(variables))).hessian(f, variables)


def _determinant(G: sp.ImmutableMatrix) -> sp.Expr:
    if G.rows > _MOST_VARIABLES:
        raise Unproved
    # Each function and root stands for a symbol, so that the arithmetic is on fractions.
    parts = {*G.atoms(sp.Function), *(p for p in G.atoms(sp.Pow) if not p.exp.is_Integer)}
    names = {part: sp.Dummy() for part in sp.ordered(parts)}
    plain = G.xreplace(names)
    if sp.count_ops(plain) > 100 * _MOST_OPERATIONS or any(
        abs(power.exp) > 32 for power in plain.atoms(sp.Pow)
    ):
        raise Unproved
    matrix = plain.to_DM().to_field()
    total = matrix.domain.to_sympy(matrix.det())
    halves = (half.xreplace({s: part for part, s in names.items()}) for half in sp.fraction(total))
    top, bottom = (sp.factor(half) if sp.count_ops(half) < 3000 else half for half in halves)
    return top / bottom


class _Region:
    """The connected part around a point of a box, cut down to where some functions are positive."""

    def __init__(
        self,
        variables: Sequence[sp.Symbol],
        domain: Domain,
        point: Vector,
        positive: Sequence[sp.Expr] = (),
    ) -> None:
        self.ends = {x: domain.ends(i) for i, x in enumerate(variables)}
        self.domain, self.box = domain, domain.box(variables)
        self.at_point = Substitution(dict(zip(variables, point, strict=True)))
        if not (domain.contains(point) and all(sign(self.at_point(u)) > 0 for u in positive)):
            raise Unproved
        self.nonzero = {
            side * factor.as_base_exp()[0]
            for u in positive
            for factor in sp.Mul.make_args(factored(u))
            for side in (1, -1)
        }

    def hessian(self, f: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.ImmutableMatrix:
        """Return the Hessian of a function, once that is proved analytic."""
        if not f.free_symbols <= self.ends.keys():
            raise Unproved
        for node in singular_parts(f, dict.fromkeys(self.ends, LINE)):
            is_pole = node.is_Pow and node.exp.is_Integer
            for margin in margins(node):
                (self.require_no_zero if is_pole else self.require_positive)(factored(margin))
        slopes = [derivative(f, x) for x in variables]
        return sp.ImmutableMatrix([[derivative(g, x) for x in variables] for g in slopes])

    def require_positive(self, f: sp.Expr) -> None:
        if sign(self.at_point(f)) <= 0:
            raise Unproved
        self.require_no_zero(f)

    def require_no_zero(self, f: sp.Expr) -> None:
        """Raise `Unproved` unless no factor of an analytic function vanishes or has a pole."""
        if f.is_Mul or f.is_Pow:
            for part in f.args if f.is_Mul else [f.base]:
                self.require_no_zero(part)
        elif not (f in self.nonzero or self._has_one_sign(f)):
            raise Unproved

    def _has_one_sign(self, f: sp.Expr) -> bool:
        if f.is_number:
            return sign(f) != 0
        with suppress(Unproved):
            if 0 not in enclose(f, self.box):
                return True
        inner = {
            x: between(*ends, sp.Dummy(positive=True))
            for x, ends in self.ends.items()
            if ends != REALS
        }
        top = sp.numer(sp.together(f.xreplace(inner)))
        for form in top, sp.expand(top) if is_small(top) else top:
            if form.is_positive or form.is_negative:
                return True
        if not sign(self.at_point(f)):
            return False
        x, *others = sp.ordered(f.free_symbols)
        ends = self._range_of_form(f, x) if others else self.ends[x]
        f = f.xreplace(dict.fromkeys(others, sp.S.Zero))
        shift = next((end for end in ends if end.is_finite), 0)  # an end is easiest at 0
        f = sp.expand_mul(f.xreplace({x: T + shift}))
        (start, stop, f), *others = cut(f, *(end - shift for end in ends))
        return not (others or zeros(f, start, stop))

    def _range_of_form(self, f: sp.Expr, x: sp.Symbol) -> Ends:
        """Return the range of the form x + …, if a polynomial depends on nothing else."""
        if not (is_small(f) and f.is_polynomial()):
            raise Unproved
        w = [sp.cancel(f.diff(y) / f.diff(x)) for y in self.ends]
        if not all(entry.is_Rational for entry in w):
            raise Unproved
        return self.domain.range_of(w, sp.S.Zero)
