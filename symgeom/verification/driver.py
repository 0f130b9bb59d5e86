"""The work of `verify`, as the list of its stages."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symgeom.algebra.timelimit import Clock, tried, within
from symgeom.algebra.tokens import is_latex
from symgeom.algebra.verdict import Verdict
from symgeom.calculus.proofs import is_claim, prove
from symgeom.errors import InputError, SymgeomError, TimeLimitError
from symgeom.verification.claims.arrays import with_arrays
from symgeom.verification.claims.claim import Claim, Relation, clauses_of
from symgeom.verification.claims.reading import read, stated
from symgeom.verification.claims.usual_names import usual_meanings
from symgeom.verification.claims.wording import as_text
from symgeom.verification.moments.verdicts import index_binders, judge_with_moments, random_names
from symgeom.verification.orders.verdicts import judge_with_limits, with_orders
from symgeom.verification.prover.sympy_errata import corrected_sympy


def limited_verify(
    lhs: Any, rhs: Any, assuming: Any, symbols: Any, seconds: float, random: Any = ()
) -> Verdict:
    """Do the work of `verify` in this process. Only bad input raises."""
    given, read_as = [lhs] if rhs is None else [lhs, rhs], ""

    def work() -> Verdict:
        nonlocal read_as
        clock = Clock(0.95 * seconds)
        if is_claim(lhs, rhs):
            if assuming is not None:
                raise InputError("a claim for any potential takes no `assuming`.")
            read_as = " = ".join(map(str, given))
            return prove(lhs, rhs)
        statement = stated(given, assuming, symbols, names := random_names(random))
        names |= {*statement.random}
        try:
            sides, condition, undeclared = read(statement)
            read_as = as_text(*sides)
            verdict = _judge(sides, condition, undeclared - names, names, clock)
        except InputError:
            if not statement.gaps:
                raise
            read_as = read_as or " = ".join(map(str, statement.sides))
            return Verdict("undecided", statement.gaps[0])
        if statement.gaps and not verdict:
            outcome = "it fails as read" if verdict.verdict == "refuted" else verdict.method
            return Verdict("undecided", f"{outcome}, and {statement.gaps[0]}")
        is_built = any(isinstance(side, sp.Basic | sp.MatrixBase) for side in given)
        if verdict and is_built and _are_one_object(sides):
            return replace(verdict, method="the sides were already one object, as sympy built them")
        return verdict

    try:
        with corrected_sympy():
            verdict = within(seconds, work)
    except TimeLimitError:
        verdict = Verdict("undecided", f"no answer within {seconds:g} s")
    except RecursionError:
        verdict = Verdict("undecided", "the formula is nested too deeply for sympy")
    except SymgeomError:
        raise
    except Exception as error:  # sympy gives up with exceptions of every type
        verdict = Verdict("undecided", f"the formula could not be handled: {error!r}")
    from_latex = any(is_latex(side, map(str, symbols)) for side in given)
    return replace(verdict, read_as=read_as, from_latex=from_latex)


def _are_one_object(sides: list[Any]) -> bool:
    if len(sides) == 2:
        return bool(sides[0] == sides[1])
    return isinstance(sides[0], sp.Rel) and sides[0].lhs == sides[0].rhs


def _judge(
    sides: list[Any],
    condition: Any,
    undeclared: Collection[str],
    random: Collection[str],
    clock: Clock,
) -> Verdict:
    if sides == [sp.true]:
        return Verdict("proved", "sympy reduced the relation to True as it was built")
    if sides == [sp.false]:
        return Verdict("refuted", "sympy reduced the relation to False as it was built", {})
    sides = [with_orders(side, undeclared) for side in sides]
    clauses = ((Relation(*sides),),) if sides[1:] else clauses_of(sides[0])
    sums = index_binders(sp.Tuple(*sides, condition), random)
    binders = tuple((Relation(node, sp.S.Zero),) for node in sums)
    claim = with_arrays(Claim(binders + clauses, with_orders(condition, undeclared), is_typed=True))
    claim = replace(claim, clauses=claim.clauses[len(binders) :])
    judge = partial(judge_with_moments, judge_with_limits, random)
    return _in_both_readings(judge, claim, undeclared, clock)


def _in_both_readings(
    judge: Callable[[Claim, Clock], Verdict],
    claim: Claim,
    undeclared: Collection[str],
    clock: Clock,
) -> Verdict:
    """Refute a claim with a name such as Γ only if it also fails in the name's usual meaning."""
    verdict = judge(claim, clock)
    if verdict:
        return verdict
    parts, meanings = usual_meanings(claim, undeclared)
    if not meanings:
        return verdict
    usual = tried(clock.left(0.9), lambda: judge(claim.with_parts(parts), Clock(clock.left(0.8))))
    names = " and ".join(name for name, _ in meanings)
    reading = " and ".join(f"{name} is {spelling}" for name, spelling in meanings)
    if usual is not None and usual.verdict == verdict.verdict == "refuted":
        return replace(verdict, method=f"{verdict.method}; it also fails if {reading}")
    if not usual and verdict.verdict == "undecided":
        return verdict
    outcome = "holds" if usual else "may hold"
    return Verdict(
        "undecided",
        f"it {outcome} under the usual meaning, where {reading}, but is {verdict.verdict} for "
        f"arbitrary {names}. Write {' and '.join(spelling for _, spelling in meanings)}",
    )
