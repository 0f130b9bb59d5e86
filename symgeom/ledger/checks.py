"""A check sets what the engine derives beside what a paper states.

It is data until `run` is called, so that a test can alter the stated side and see the check fail.
By default a check is one instance of a claim. `general`, `printed` and `overreach` say otherwise.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.parser import parse
from symgeom.calculus import Term
from symgeom.errors import InputError
from symgeom.verification import Verdict, verify

Role = Literal["instance", "general", "printed", "overreach"]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Check:
    """The statement ``derived relation stated``, where `assuming` holds.

    Beside sympy's relations there are "~", for floats within `tolerance`, and "iff", for two
    conditions on one symbol.
    """

    what: str
    derived: Any
    relation: str
    stated: Any
    assuming: Any = None
    tolerance: float = 0.0
    role: Role = "instance"

    @property
    def should_fail(self) -> bool:
        """Whether the check is there to be refuted."""
        return self.role in ("printed", "overreach")

    def run(self) -> Verdict:
        """Return the engine's verdict."""
        if self.relation == "~":
            return self._compare_numbers()
        if self.relation == "iff":
            return self._compare_conditions()
        if self.relation == "==":
            return verify(self.derived, self.stated, assuming=self.assuming)
        if isinstance(self.derived, Term):
            return verify(_ORDERS[self.relation](self.derived, self.stated))
        relation = sp.Rel(self.derived, self.stated, self.relation, evaluate=False)
        return verify(relation, assuming=self.assuming)

    def _compare_numbers(self) -> Verdict:
        derived, stated = map(np.ravel, np.broadcast_arrays(self.derived, self.stated))
        worst = np.argmax(np.abs(derived - stated))
        if abs(derived[worst] - stated[worst]) <= self.tolerance:
            return Verdict("supported", f"the numbers agree within {self.tolerance:g}")
        return Verdict("refuted", f"the sides are {derived[worst]:.4g} and {stated[worst]:.4g}")

    def _compare_conditions(self) -> Verdict:
        given = True if self.assuming is None else self.assuming
        sides = sp.Tuple(self.derived & given, self.stated & given)
        real = {s: sp.Dummy(real=True) for s in sides.free_symbols}
        if len(real) > 1:
            raise InputError(f"'iff' takes one symbol, but {sides} has more. Fix the others.")
        derived, stated = (side.as_set() & sp.Reals for side in sides.xreplace(real))
        if derived == stated:
            return Verdict("proved", "the conditions have one solution set")
        return Verdict("refuted", f"the solution sets are {derived} and {stated}")


def equal(what: str, derived: Any, stated: Any, assuming: Any = None) -> Check:
    """Two formulas are equal. Either may be text."""
    return relation(what, derived, "==", stated, assuming)


def relation(what: str, derived: Any, op: str, stated: Any, assuming: Any = None) -> Check:
    """Two formulas, or two conditions with "iff", stand in a relation. Either may be text."""
    sides = derived, stated, assuming
    known = sp.Tuple(*(side for side in sides if isinstance(side, sp.Basic | sp.MatrixBase)))
    names = [*known.free_symbols, *(call.func for call in known.atoms(AppliedUndef))]
    derived, stated, assuming = (
        parse(side, names, exact=True, functions=True) if isinstance(side, str) else side
        for side in sides
    )
    return Check(what, derived, op, stated, assuming)


def close(what: str, derived: Any, stated: Any, tolerance: float) -> Check:
    """Two floats or arrays differ by at most `tolerance`. This supports, and never proves."""
    return Check(what, np.asarray(derived, float), "~", np.asarray(stated, float), None, tolerance)


def general(check: Check) -> Check:
    """Mark a check as one of those that together cover the whole claim."""
    return replace(check, role="general")


def printed(check: Check) -> Check:
    """Mark a check as the printed form of a claim that is false."""
    return replace(check, role="printed")


def overreach(check: Check) -> Check:
    """Mark a check as a false, wider reading of a claim, which shows that a condition is needed."""
    return replace(check, role="overreach")
