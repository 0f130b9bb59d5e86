"""`verify`, which hands its arguments to a worker process."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

import sympy as sp

from symgeom.algebra.verdict import Verdict
from symgeom.algebra.worker import isolated
from symgeom.errors import InputError, TimeLimitError

_DRIVER = "symgeom.verification.driver:limited_verify"
_GRACE = 0.7  # seconds in which a worker may still give its own answer


def verify(
    lhs: Any,
    rhs: Any = None,
    *,
    assuming: Any = None,
    symbols: str | Iterable[sp.Symbol | str] = (),
    random: str | Iterable[sp.Symbol | str] = (),
    seconds: float = 25,
) -> Verdict:
    """Decide whether two formulas are equal, or whether one relation holds.

    Parameters
    ----------
    lhs, rhs : sympy object, text, number, or nested list of them
        Scalars, or matrices or arrays of one shape, which may hold derivatives, sums, integrals,
        limits and arbitrary functions. With `lhs` alone: a relation, or And and Or of relations.
        Symbols are real unless declared complex. Decimals in text are exact.
    assuming : condition, text, or list of them, optional
        The region in which the claim is made, such as ``"0 < p < 1"``.
    symbols : str, or iterable of Symbol
        A declaration with shapes, such as ``"A[n,n] x[n]"``, or symbols with their assumptions,
        for the names in text.
    random : str, or iterable of names
        Arbitrary random variables, such as ``"X Y"``, with the moments that the claim needs.
    seconds : float
        The time after which the answer is "undecided".

    Returns
    -------
    Verdict

    Examples
    --------
    >>> verify("sqrt(x^2)", "x")
    refuted at x = -3: the sides are 3.0 and -3.0
    >>> verify("sqrt(x^2)", "x", assuming="x > 0").verdict
    'proved'
    >>> verify("log(x) <= x - 1", assuming="x > 0").verdict
    'proved'
    """
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"seconds is {seconds!r}. Give a positive number.")
    symbols, random = (_as_declaration(names) for names in (symbols, random))
    try:
        call = lhs, rhs, assuming, symbols, seconds, random
        return isolated(seconds + _GRACE, _Driver(), *call)
    except TimeLimitError:
        return Verdict("undecided", f"no answer within {seconds:g} s")


def _as_declaration(names: Any) -> str | list[Any]:
    if isinstance(names, str):
        return names
    return list(names) if isinstance(names, Iterable) else [names]


class _Driver:
    """Stands for the driver, which the worker imports as it loads the call and the caller never."""

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (_DRIVER,)

    def __call__(self, *call: Any) -> Verdict:  # for arguments that no worker can load
        return resolve_name(_DRIVER)(*call)
