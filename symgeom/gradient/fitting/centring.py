"""A curved model about the centre of its rows, for rows that lie far from the origin.

There the offset k of a form w·x + k is close to −w·c, for the centre c. If w is not linear in the
parameters, the likelihood is ill-conditioned, and its Hessian is lost to rounding. So the
fit works with x − c and k + w·c, which is the same model in exact arithmetic.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import Dataset
from symgeom.gradient.fitting.starts import terms_of
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.numeric.blocks import Array

_FAR = 20  # times the range of a column


@dataclass(frozen=True)
class Centring:
    """The centred `model` and `rows`. Its parameters are the original u plus `shifts`(u)."""

    model: ModelBase
    rows: Dataset
    shifts: ParameterFunctions

    def centred(self, u: Array) -> Array:
        """Return the parameters of the centred model."""
        return u + self.shifts(u)

    def original(self, v: Array) -> Array:
        """Return the original parameters. No shift depends on a parameter that is shifted."""
        return v - self.shifts(v)

    def jacobian(self, v: Array) -> Array:
        """Return the derivatives of `original`."""
        return np.eye(len(v)) - self.shifts.jacobian(v).toarray()


def centring_for(model: ModelBase, rows: Dataset, penalty: Array) -> Centring | None:
    """Return a centring if one is needed. Offsets with a sign or a penalty stay as they are."""
    middle = rows.low / 2 + rows.high / 2
    centre = np.where(np.abs(middle) > _FAR * (rows.high - rows.low), middle, 0)
    if not centre.any() or model.tangents.is_flat:
        return None
    params, exact = model.split.params, list(map(sp.Rational, centre))
    shifts: dict[sp.Symbol, sp.Expr] = {}
    forms = list(_forms(model))
    turning = sp.Tuple(*(w for form in forms for w in form[:-1])).free_symbols
    for *slopes, offset in forms:
        at_centre = sp.Add(*(c * w for c, w in zip(exact, slopes, strict=True)))
        for p, weight in zip(params, penalty, strict=True):
            is_free = not (weight or p.is_nonnegative or p in turning or p in shifts)
            if is_free and at_centre.free_symbols and (k := offset.diff(p)).is_number and k != 0:
                shifts[p] = at_centre / k
                break
    if not shifts:
        return None
    moved = {x: x + c for x, c in zip(model.inputs, exact, strict=True)}
    given = dict(zip(params, model.params, strict=True))
    moved |= {given[p]: (p - shift).xreplace(given) for p, shift in shifts.items()}
    psi = model.psi.xreplace(moved)
    support = tuple(
        sp.Interval(side.start - c, side.end - c, side.left_open, side.right_open)
        for side, c in zip(model.support, exact, strict=False)
    )
    centred = ModelBase(
        psi, model.variables, model.params, model.backend, model.law, support, model.covariates
    )
    table = ParameterFunctions([shifts.get(p, sp.S.Zero) for p in params], params)
    return Centring(centred, rows.less(centre), table)


def _forms(model: ModelBase) -> Iterator[tuple[sp.Expr, ...]]:
    """Yield the slopes and the offset of each row of Ax + b, and of each form in a term."""
    split, width = model.joint_split, len(model.inputs) + 1
    for i in range(len(model.variables)):
        yield (*split.quadratic[i, :], split.linear[i])
    for entries in (term.forms.entries for term in terms_of(model)):
        yield from (tuple(entries[k : k + width]) for k in range(0, len(entries), width))
