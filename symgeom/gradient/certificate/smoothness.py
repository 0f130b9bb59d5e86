"""Refuse a potential that is shown to have a kink, a jump or a point where it is undefined."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symgeom.errors import InputError
from symgeom.gradient.certificate.exact import (
    Substitution,
    Vector,
    along,
    centres,
    dot,
    exact_split,
    is_finite,
    locate,
    value_at,
)
from symgeom.gradient.certificate.interval import LINE, Unproved
from symgeom.gradient.certificate.pieces import (
    JUMP,
    UNDEFINED,
    Fault,
    singular_parts,
    smooth_pieces,
)
from symgeom.gradient.certificate.radial import merge_ridges
from symgeom.gradient.certificate.sizes import tried
from symgeom.gradient.certificate.taylor import near
from symgeom.gradient.split import Split, T


def require_differentiable(split: Split) -> None:
    """Raise `InputError` if the potential is shown not to be real and differentiable everywhere.

    A fault along any line is a fault of the potential. Terms whose shape depends on a parameter,
    such as ``|x|**p``, are judged once the parameter has a value.
    """
    box = dict.fromkeys(split.variables, LINE)
    ridges = tuple(ridge for ridge in split.ridges if not _is_smooth(ridge.profile))
    rest = tuple(term for term in split.rest if any(singular_parts(term, box)))
    shapes = [r.profile for r in ridges] + [t.as_independent(*box, as_Add=False)[1] for t in rest]
    if not shapes or sp.Tuple(*shapes).free_symbols & set(split.params):
        return
    # These parameters only scale and move the terms, so unrelated values stand for almost all.
    trial = {p: 1 + sp.Rational(1, 2 + 3 * i) for i, p in enumerate(split.params)}
    m = len(split.variables)
    suspects = replace(split, quadratic=sp.ImmutableMatrix.zeros(m), ridges=ridges, rest=rest)
    if found := tried(lambda: _find_fault(exact_split(suspects, trial))):
        moved = sp.Tuple(*(r.argument(split.variables) for r in ridges)).free_symbols
        example = ", ".join(f"{p} = {value}" for p, value in trial.items() if p in moved)
        where = locate(split.variables, found[1]) + (f" (if {example})" if example else "")
        raise InputError(_message(found[0], where))


def _message(kind: str, where: str) -> str:
    if kind == UNDEFINED:
        return (
            f"psi is not real and finite at {where}, and a gradient model lives on the whole "
            "space. Transform a restricted variable, for example to its logarithm, or cover the "
            "gap by a Piecewise branch on an interval."
        )
    return (
        f"psi is not differentiable at {where}: it has a {'jump' if kind == JUMP else 'kink'} "
        "there, so g is not continuous. Use a smooth form, such as sqrt(1 + t^2) or log(cosh(t)) "
        "for |t|, or log(exp(s) + exp(t)) for Max(s, t)."
    )


@lru_cache(maxsize=1024)
def _is_smooth(profile: sp.Expr) -> bool:
    if not any(singular_parts(profile, {T: LINE})):
        return True
    return profile.free_symbols == {T} and bool(
        tried(lambda: smooth_pieces(Substitution()(profile)))
    )


def _find_fault(split: Split) -> tuple[str, Sequence[sp.Expr]] | None:
    for f, point, direction in _lines(split):
        if fault := _fault(f.replace(sp.tan, lambda u: sp.sin(u) / sp.cos(u))):
            return fault.kind, [p + fault.place * d for p, d in zip(point, direction, strict=True)]
    return None


def _lines(split: Split) -> Iterator[tuple[sp.Expr, Vector, Vector]]:
    m = len(split.variables)
    if not split.rest:  # the faults of ridges in different directions cannot cancel
        for ridge in merge_ridges(split.ridges):
            w = ridge.direction
            step = tuple(entry / dot(w, w) for entry in w)
            yield ridge.profile, tuple(-ridge.offset * entry for entry in step), step
        return
    askew = tuple(sp.Rational((-1) ** i * (i + 2), i + 1) for i in range(m))
    axes = [tuple(sp.Integer(i == j) for i in range(m)) for j in range(min(m, 3))]
    for point in (*centres(split), tuple(sp.Rational(i + 1, 3) for i in range(m))):
        for direction in (*axes, askew):
            yield along(split, point, direction), point, direction


def _fault(f: sp.Expr) -> Fault | None:
    for reach in sp.oo, sp.Integer(4):  # a periodic function has too many pieces
        try:
            smooth_pieces(f, -reach, reach)
            return None
        except Fault as fault:
            return fault
        except Unproved:
            continue
    for place in (sp.Rational(n, 2) for n in (0, 2, -2, 4, -4, 1, 200, -200)):
        with suppress(Unproved):
            if not is_finite(value_at(f, place)) and not _is_removable(f, place):
                return Fault(UNDEFINED, place)
    return None


def _is_removable(f: sp.Expr, place: sp.Expr) -> bool:
    model = near(f, place)
    return model is not None and model.order >= 0
