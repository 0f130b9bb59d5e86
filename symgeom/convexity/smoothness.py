"""Refuse a potential with a kink, a jump, an undefined point, or a branch without derivatives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sympy as sp

from symgeom.algebra.breakpoints import switches
from symgeom.codegen import Program, stabilize
from symgeom.codegen.runner import runner_for
from symgeom.convexity.domain import Domain, Ends
from symgeom.convexity.exact import (
    Substitution,
    Vector,
    along,
    centres,
    dot,
    exact_split,
    is_finite,
    locate,
    unit,
    value_at,
)
from symgeom.convexity.interval import span
from symgeom.convexity.profiles.piecewise import (
    JUMP,
    UNDEFINED,
    Fault,
    singular_parts,
    smooth_pieces,
)
from symgeom.convexity.profiles.taylor import near
from symgeom.convexity.sizes import Unproved, if_proved
from symgeom.convexity.split import Split, T
from symgeom.convexity.terms.radial import merge_ridges
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array


def require_differentiable(split: Split, domain: Domain | None = None) -> None:
    """Raise `InputError` if ψ is shown not to be real and differentiable on its support.

    It is tested along lines, where it has one variable. Terms whose shape depends on a parameter,
    such as ``|x|**p``, are judged once the parameter has a value.
    """
    split = replace(split, domain=(domain := domain or split.domain))
    box = domain.box(split.variables)
    ridges = tuple(r for r in split.ridges if not _is_smooth(r.profile, split.range_of(r)))
    rest = tuple(term for term in split.rest if any(singular_parts(term, box)))
    shapes = [r.profile for r in ridges] + [t.as_independent(*box, as_Add=False)[1] for t in rest]
    moved = sp.Tuple(*(r.argument(split.variables) for r in ridges)).free_symbols
    params = dict.fromkeys((*split.params, *domain.covariates))
    if not shapes or sp.Tuple(*shapes, *(moved if domain.support else ())).has(*params):
        return
    # These parameters only scale and move the terms, so generic values stand for almost all.
    trial = {p: 1 + sp.Rational(1, 2 + 3 * i) for i, p in enumerate(params)}
    m = len(split.variables)
    suspects = replace(split, quadratic=sp.ImmutableMatrix.zeros(m), ridges=ridges, rest=rest)
    if found := if_proved(lambda: _find_fault(exact_split(suspects, trial))):
        example = ", ".join(f"{p} = {value}" for p, value in trial.items() if p in moved)
        where = locate(split.variables, found[1]) + (f" (if {example})" if example else "")
        raise InputError(_message(found[0], where, domain))


def require_wide_branches(psi: sp.Expr, variables: Iterable[sp.Symbol]) -> None:
    """Refuse a branch that holds on a set with no interior, and so has no derivative of its own."""
    for condition in psi.atoms(sp.Eq, sp.Ne):
        if condition.has(*variables):
            raise InputError(
                f"the condition {condition} gives a branch with no width, and so with no "
                "derivatives. Use a Taylor polynomial on a small interval, such as abs(x) < 0.01."
            )


def require_smooth_likelihood(
    split: Split, hessian: Callable[[Array, Array], Array], terms: Iterable[sp.Expr]
) -> None:
    """Refuse a parameter that moves a jump of G, as Huber's threshold does.

    The likelihood then jumps each time that the breakpoint passes a row, and no score describes it.
    Those of `terms` are looked for along one line, at generic values of the parameters.
    """
    x, params = split.variables, split.params
    rng = np.random.default_rng(0)
    values = rng.uniform(0.5, 1.5, len(params))
    origin, direction = rng.normal(size=(2, len(x), 1))
    profiles = sp.Tuple(*(ridge.profile for ridge in split.ridges), *split.rest)
    exponents = sp.Tuple(*(power.exp for power in profiles.atoms(sp.Pow))).free_symbols
    values += [2 * (p in exponents) for p in params]  # |x − m|^p has a continuous G for p > 2
    for gap in sp.ordered(gap for gap in switches(terms) if gap.has(*x) and gap.has(*params)):
        runner = runner_for(Program(x, params), [stabilize(gap)], "numpy")
        t = np.sinh(np.linspace(-12, 12, 1001))
        for _ in range(5):
            signs = np.sign(runner.run(origin + direction * t, values)[0])
            crossings = np.flatnonzero(np.abs(np.diff(signs)) > 0)
            if not len(crossings):
                break
            t = np.linspace(t[crossings[0]], t[crossings[0] + 1], 101)
        else:
            sides = origin + direction * (t[[0, -1]] + [-1e-11, 1e-11])
            G = hessian(sides.T, values)
            moved = runner.run(sides, values * rng.uniform(1.1, 1.3, len(params)))
            if np.abs(G[0] - G[1]).max() > 1e-3 * np.abs(G).max() and np.abs(moved).min() > 1e-6:
                names = ", ".join(p.name for p in params if gap.has(p))
                raise InputError(
                    f"the Hessian jumps where {gap} = 0, so the likelihood is not continuous in "
                    f"{names} and has no score. Fix that value, or use a potential with a "
                    "continuous Hessian, such as log(cosh(t)) or Max(0, t)^3."
                )


def _message(kind: str, where: str, domain: Domain) -> str:
    if kind == UNDEFINED:
        return (
            f"psi is not real and finite at {where}, which is inside the support. "
            + ("Narrow the support" if domain.support else "Give one, as support=Interval(0, oo)")
            + ", or cover the gap by a Piecewise branch on an interval."
        )
    return (
        f"psi is not differentiable at {where}: it has a {'jump' if kind == JUMP else 'kink'} "
        "there, so g is not continuous. Use a smooth form, such as sqrt(1 + t^2) or log(cosh(t)) "
        "for |t|, or log(exp(s) + exp(t)) for Max(s, t)."
    )


@lru_cache(maxsize=1024)
def _is_smooth(profile: sp.Expr, ends: Ends) -> bool:
    if not any(singular_parts(profile, {T: span(*ends)})):
        return True
    return profile.free_symbols == {T} and bool(
        if_proved(lambda: smooth_pieces(Substitution()(profile), *ends))
    )


def _find_fault(split: Split) -> tuple[str, Sequence[sp.Expr]] | None:
    for f, point, direction in _lines(split):
        f = f.replace(sp.tan, lambda u: sp.sin(u) / sp.cos(u))
        if fault := _fault(f, *split.domain.segment(point, direction)):
            return fault.kind, [p + fault.place * d for p, d in zip(point, direction, strict=True)]
    return None


def _lines(split: Split) -> Iterator[tuple[sp.Expr, Vector, Vector]]:
    m = len(split.variables)
    if not (split.rest or split.domain.support):  # faults in different directions cannot cancel
        for ridge in merge_ridges(split.ridges):
            w = ridge.direction
            step = tuple(entry / dot(w, w) for entry in w)
            yield ridge.profile, tuple(-ridge.offset * entry for entry in step), step
        return
    askew = tuple(sp.Rational((-1) ** i * (i + 2), i + 1) for i in range(m))
    axes = [unit(i, m) for i in range(min(m, 3))]
    for point in (*centres(split), split.domain.generic_point(m)):
        for direction in (*axes, askew):
            yield along(split, point, direction), point, direction


def _fault(f: sp.Expr, start: sp.Expr, stop: sp.Expr) -> Fault | None:
    for reach in sp.oo, sp.Integer(4):  # a periodic function has too many pieces
        try:
            smooth_pieces(f, max(start, -reach), min(stop, reach))
            return None
        except Fault as fault:
            return fault
        except Unproved:
            continue
    for place in (sp.Rational(n, 2) for n in (0, 2, -2, 4, -4, 1, 200, -200)):
        with suppress(Unproved):
            if start < place < stop and not (
                is_finite(value_at(f, place)) or _is_removable(f, place)
            ):
                return Fault(UNDEFINED, place)
    return None


def _is_removable(f: sp.Expr, place: sp.Expr) -> bool:
    model = near(f, place)
    return model is not None and model.order >= 0
