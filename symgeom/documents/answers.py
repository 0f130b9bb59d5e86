"""Answer a question with `verify`, in worker processes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from symgeom.algebra.latex.lexer import Token
from symgeom.algebra.verdict import Verdict, assignments
from symgeom.documents.attempts import Attempt
from symgeom.documents.claims import Claim
from symgeom.documents.questions import Question
from symgeom.errors import SymgeomError
from symgeom.verification import verify

VERDICTS = ("proved", "supported", "refuted", "undecided", "definition", "unread")

_DECIDED = VERDICTS[:3]
_SIDES = re.compile(r"the sides are ([-+.e\d]+) and ([-+.e\d]+)")
_ROUGH = 0.25  # two numbers that differ by a larger share are not even approximately equal
_QUICK = 0.35  # the share of the time for a claim that cannot be refuted


@dataclass(frozen=True, repr=False)
class Step:
    """One relation of a paper's displayed mathematics, and its verdict.

    Attributes
    ----------
    file : str
    line : int
        Where the relation sign stands, counted from 1.
    verdict : {"proved", "supported", "refuted", "undecided", "definition", "unread"}
    read_as : str
        The claim as it was understood, with what was assumed. It is empty for an unread step.
    reason : str
        The argument, the counterexample, or what stood in the way.
    counterexample : dict or None
        For a refuted step, the value of each name, as text.
    """

    file: str
    line: int
    verdict: str
    read_as: str
    reason: str
    counterexample: dict[str, str] | None = None
    printed: tuple[Token, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        return f"{self.file}:{self.line}: {self.verdict}: {self.reason}"

    def to_dict(self) -> dict[str, Any]:
        """Return the step as plain data, as ``symgeom check --json`` prints it."""
        return {key: value for key, value in vars(self).items() if key != "printed"}


def answer(question: Question, seconds: float) -> Step:
    """Return the verdict on a step. It holds if any reading does."""
    link = question.link
    step = Step(*link.place, question.verdict, question.read_as, question.reason)
    step = replace(step, printed=tuple(link.tokens))
    outcomes = []
    for attempt in question.attempts:
        outcomes.append(_outcome(attempt, step, seconds))
        if outcomes[-1].verdict in _DECIDED:
            return outcomes[-1]
    compared = []
    for attempt in question.comparisons:
        compared.append(_outcome(attempt, step, seconds))
        if compared[-1].verdict in ("proved", "supported"):  # agreeing with one value is enough
            compared = compared[-1:]
            break
    refuted = [found for found in compared if found.verdict == "refuted"]
    outcomes += compared * question.is_first
    return (refuted or [step, *(found for found in outcomes if found.reason)])[-1]


@lru_cache(maxsize=4096)
def _verdict(claim: Claim, seconds: float) -> Verdict:
    try:
        return verify(
            claim.text,
            assuming=list(claim.assuming),
            symbols=list(claim.symbols),
            random=list(claim.random),
            seconds=seconds,
        )
    except SymgeomError as error:
        return Verdict("undecided", str(error).split("': ", 1)[-1].rstrip("."))


def _outcome(attempt: Attempt, step: Step, seconds: float) -> Step:
    """Try a claim wherever the paper allows, and then only where all its parts are real."""
    claim, doubts = attempt.claim, list(attempt.claim.doubts)
    if not claim.text:
        return replace(step, reason=doubts[0])
    seconds *= _QUICK if doubts else 1
    verdict = _verdict(claim, seconds)
    is_timed_out = verdict.method.startswith("no answer")
    if claim.usual and not verdict and not (is_timed_out and doubts):
        narrow = _verdict(claim.narrowed(), seconds)
        if narrow and verdict.verdict == "refuted":
            unsaid = f"it holds if {' and '.join(claim.usual)}, which is not stated"
            doubts[:0] = [unsaid] * bool(doubts or attempt.signs_are_open)
        elif narrow.verdict != "undecided" or not _is_empty(narrow):
            claim, verdict = claim.narrowed(), narrow
    note = f", {attempt.note}" * bool(attempt.note)
    if verdict:
        return replace(
            step, verdict=verdict.verdict, read_as=str(claim), reason=verdict.method + note
        )
    if verdict.verdict != "refuted":
        return replace(step, reason=next(iter(doubts), attempt.excuse or verdict.method))
    values = _SIDES.match(verdict.method) if not verdict.counterexample else None
    gap = "abs({} - ({}))".format(*(values.groups() if values else claim.text.split(" = ", 1) * 2))
    if attempt.rounded:
        near, wide = (replace(claim, text=f"{gap} <= {margin}") for margin in attempt.rounded)
        if _verdict(near, seconds):
            reason = f"the sides agree to the printed digits{note}"
            return replace(step, verdict="supported", read_as=str(claim), reason=reason)
        if _verdict(wide, seconds).verdict != "refuted":
            doubts.append("the sides differ in the last printed digit")
    is_far = values and not math.isclose(*map(float, values.groups()), rel_tol=_ROUGH, abs_tol=0.01)
    doubts += ["it is an approximation"] * (attempt.is_approximate and not is_far)
    if (doubt := next(_excuses(attempt, claim, doubts, seconds), None)) is not None:
        return replace(step, reason=doubt)
    point = {str(key): str(value) for key, value in assignments(verdict.counterexample)}
    place = ", ".join(f"{key} = {value}" for key, value in point.items())
    reason = f"at {place} " * bool(place) + verdict.method + note
    return replace(step, verdict="refuted", read_as=str(claim), reason=reason, counterexample=point)


def _is_empty(verdict: Verdict) -> bool:
    return "contradict" in verdict.method or verdict.method.startswith("too few points")


def _excuses(attempt: Attempt, claim: Claim, doubts: list[str], seconds: float) -> Iterator[str]:
    """Yield the reasons for which a counterexample does not refute the step, the cheapest first."""
    yield from doubts
    if not all(_verdict(other.narrowed(), seconds) for other in attempt.unless):
        yield attempt.excuse
    conditions = [c for c in attempt.rests_on if not _verdict(c.claim.narrowed(), seconds)]
    for chosen in [[one] for one in conditions] + [conditions] * (len(conditions) > 1):
        assuming = (*claim.assuming, *(condition.claim.text for condition in chosen))
        verdict = _verdict(replace(claim, assuming=assuming), seconds)
        is_open = verdict.verdict == "undecided" and not _is_empty(verdict)
        if verdict or (is_open and len(chosen) == 1 and chosen[0].ties_names):
            yield f"it may rest on the relation on {chosen[0].line}"
