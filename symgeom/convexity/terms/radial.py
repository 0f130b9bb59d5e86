"""Terms that depend on x only through one affine form (ridges) or one norm (radial terms)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp

from symgeom.convexity.exact import Vector
from symgeom.convexity.interval import enclose, power, rational, sign
from symgeom.convexity.parameter_conditions import ParameterConditions
from symgeom.convexity.profiles.infimum import rounded_down
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Ridge, Split, T, split_potential

Square = tuple[sp.Expr, Vector]
"""The coefficient c > 0 and the direction w of c (w·x + o)²."""


class Radial(NamedTuple):
    """The term ``weight * profile(r)``, with r² = ``core - least`` a sum of squares."""

    weight: sp.Expr
    profile: sp.Expr
    core: sp.Expr
    squares: tuple[Square, ...]


def is_quadratic(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    """Return whether `expr` is a polynomial of degree at most 2 in the variables."""
    if not expr.is_polynomial(*variables):
        return False
    split = split_potential(expr, variables, ())
    return not (split.ridges or split.rest)


def affine_slope(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> Vector | None:
    """Return the gradient of `expr` if it is affine."""
    split = split_potential(expr, variables, ())
    return None if split.ridges or split.rest or any(split.quadratic) else split.linear


def as_squares(
    q: sp.Expr, variables: Sequence[sp.Symbol], required: ParameterConditions
) -> tuple[sp.Expr, tuple[Square, ...]]:
    """Write a quadratic as a constant plus squares of affine forms."""
    least, varying = q.as_independent(*variables, as_Add=True)
    typed = [term.as_independent(*variables, as_Add=False) for term in sp.Add.make_args(varying)]
    if all(p.is_Pow and p.exp == 2 and not c.is_negative for c, p in typed):
        for c, _ in typed:
            required.positive(c)
        return least, tuple((c, split_potential(p.base, variables, ()).linear) for c, p in typed)
    split = split_potential(q, variables, ())
    squares, left, gain = complete_squares(split, required)
    if any(b != 0 for b in left):
        raise Unproved
    return q.xreplace(dict.fromkeys(variables, sp.S.Zero)) - gain, squares


def complete_squares(
    split: Split, required: ParameterConditions
) -> tuple[tuple[Square, ...], Vector, sp.Expr]:
    """Write ½xᵀAx + b·x as squares + left·x − gain, which needs A positive semidefinite."""
    A, b, gain, squares = split.quadratic, sp.Matrix(split.linear), sp.S.Zero, []
    for i in range(A.rows):
        if all(entry == 0 for entry in A[i, :]):
            continue
        pivot = A[i, i]
        required.positive(pivot)
        w = A[:, i] / pivot
        squares.append((pivot / 2, tuple(w)))
        gain += b[i] ** 2 / (2 * pivot)
        A, b = (A - pivot * w * w.T).applyfunc(sp.cancel), (b - b[i] * w).applyfunc(sp.cancel)
    return tuple(squares), tuple(b), gain


def as_radial(
    term: sp.Expr, variables: Sequence[sp.Symbol], required: ParameterConditions
) -> Radial:
    """Return `term` as a function of one quadratic, with no parameter in the profile."""
    weight, body = term.as_independent(*variables, as_Add=False)
    forms = {}
    walk = sp.preorder_traversal(body)
    for node in walk:
        if node.is_Add:
            plain = sp.Add(*(arg for arg in node.args if is_quadratic(arg, variables)))
            varying = plain.as_independent(*variables, as_Add=True)[1]
            size, core = varying.as_content_primitive()
            if core.could_extract_minus_sign() and core.as_ordered_terms()[0].is_nonpositive:
                size, core = -size, -core
            if plain == node:
                walk.skip()
            if varying != 0:
                forms[node] = (node - varying, size, core)
    cores = {core for _, _, core in forms.values()}
    if len(cores) != 1:
        raise Unproved
    least, squares = as_squares(core := cores.pop(), variables, required)
    profile = body.replace(
        lambda node: node in forms, lambda node: forms[node][0] + forms[node][1] * (T**2 + least)
    )
    if profile.free_symbols != {T}:
        raise Unproved
    signed = profile.xreplace({abs(T): T})
    if signed.xreplace({T: -T}) == signed:  # an even function of |t| has no kink to examine
        profile = signed
    return Radial(weight, profile, core, squares)


def as_function_of_norm(
    body: sp.Expr, variables: Sequence[sp.Symbol]
) -> tuple[sp.Expr, sp.Expr, tuple[Square, ...]]:
    """Read h(N), for N = (c + Σ cₖ|wₖ·x + oₖ|ʳ)^(1/r) with r ≥ 2 and positive numbers c.

    Return h, a positive lower bound on N, and squares whose sum is at least (∇N·v)².
    """
    size = sp.Dummy(positive=True)
    for total in sp.ordered(body.atoms(sp.Add)):
        constant, varying = total.as_independent(*variables, as_Add=True)
        ridges = split_potential(varying, variables, ()).ridges
        powers = {r.profile.xreplace({T: side * size}) for r in ridges for side in (1, -1)}
        if len(powers) != 1 or varying != sp.Add(*(r.term(variables) for r in ridges)):
            continue
        base, degree = powers.pop().as_base_exp()
        is_plain = all(c.is_number and sign(c) > 0 for c in (constant, *(r.weight for r in ridges)))
        h = body.xreplace({total: size**degree})
        if base == size and is_plain and h.free_symbols == {size} and sign(degree - 2) >= 0:
            roots = (power(enclose(r.weight), 2 / enclose(degree)) for r in ridges)
            sizes = (-rounded_down(rational(-root.b)) for root in roots)
            start = rounded_down(rational(power(enclose(constant), 1 / enclose(degree)).a))
            squares = tuple(zip(sizes, (r.direction for r in ridges), strict=True))
            return h.xreplace({size: T}), start, squares
    raise Unproved


def merge_radials(radials: Iterable[Radial]) -> list[Radial]:
    """Add up the terms that share their quadratic, and their weight up to a number."""
    groups = defaultdict(list)
    for radial in radials:
        size, weight = _sized(radial.weight)
        groups[weight, radial.core, radial.squares].append(size * radial.profile)
    return [Radial(w, sp.Add(*f), core, squares) for (w, core, squares), f in groups.items()]


def merge_ridges(ridges: Iterable[Ridge]) -> list[Ridge]:
    """Add up the ridges whose arguments and weights differ only by numbers."""
    groups = defaultdict(list)
    for ridge in ridges:
        scale = _sized(ridge.lead)[0]
        shift, offset = ridge.offset.as_independent(*ridge.offset.free_symbols, as_Add=True)
        if ridge.offset.is_number:
            shift, offset = ridge.offset, sp.S.Zero
        size, weight = _sized(ridge.weight)
        key = weight, tuple(w / scale for w in ridge.direction), offset / scale
        groups[key].append((ridge, size, scale, shift))
    merged = []
    for (weight, direction, offset), group in groups.items():
        if len(group) == 1:
            merged.append(group[0][0])
            continue
        f = sp.Add(
            *(c * r.profile.xreplace({T: scale * T + shift}) for r, c, scale, shift in group)
        )
        merged.append(Ridge(weight, f, direction, offset))
    return merged


def _sized(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Split off the numerical factor."""
    if expr.is_number:
        return expr, sp.S.One
    return expr.as_independent(*expr.free_symbols, as_Add=False)
