"""Answer a question with `verify`, in worker processes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from symgeom.algebra.latex.token import Token
from symgeom.algebra.verdict import Verdict, assignments
from symgeom.documents.attempts import Attempt
from symgeom.documents.chains import cause
from symgeom.documents.questions import Question
from symgeom.documents.wording import Claim
from symgeom.errors import SymgeomError
from symgeom.verification import verify

VERDICTS = ("proved", "supported", "refuted", "undecided", "definition", "unread")

_LEAST = 0.5  # seconds
_MAX_HARD = 3  # claims of one step that may use up their time
_REFUSED = "it cannot be checked: "
_TERMWISE = "term by term, wherever the sides exist: "
_ROUNDED = "the sides agree to the printed digits"
_SIDES = re.compile(r"the sides are ([-+.e\d]+) and ([-+.e\d]+)")
_ROUGH = 0.25  # two numbers that differ by a larger share are not even approximately equal
_QUICK = 0.4  # the share of the time for a claim that cannot be refuted, or has a narrower form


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
    """Return the verdict on a step: that of its first reading that is decided."""
    link, judge = question.link, _Judge(seconds)
    step = Step(
        *link.place, question.verdict, question.read_as, question.reason, None, tuple(link.tokens)
    )
    step = replace(step, reason=re.sub(r'symbols="(.*?)"', r"% symgeom: symbols \1", step.reason))
    outcomes = []
    for attempt in question.attempts:
        outcomes.append(judge.outcome(attempt, step))
        if outcomes[-1].verdict in ("proved", "supported", "refuted"):
            return outcomes[-1]
    compared = []
    for attempt in question.comparisons:
        compared.append(judge.outcome(attempt, step))
        if compared[-1].verdict in ("proved", "supported"):  # agreeing with one value is enough
            compared = compared[-1:]
            break
    refuted = [found for found in compared if found.verdict == "refuted"]
    outcomes += compared * question.is_first
    step = replace(step, reason=step.reason or "it rests on values that could not be put in")
    return (refuted or [step, *(found for found in outcomes if found.reason)])[-1]


@lru_cache(maxsize=4096)
def _verdict(claim: Claim, seconds: float) -> Verdict:
    assuming, symbols, random = map(list, (claim.assuming, claim.symbols, claim.random))
    try:
        return verify(
            claim.text, assuming=assuming, symbols=symbols, random=random, seconds=seconds
        )
    except SymgeomError as error:
        return Verdict("undecided", _REFUSED + cause(error))


class _Judge:
    """Tries the readings of one step, and gives up after a few claims that use up their time."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.hard = seconds, 0

    def ask(self, claim: Claim, share: float = 1) -> Verdict:
        verdict = _verdict(claim, share * self.seconds)
        self.hard += verdict.verdict == "undecided" and not verdict.method.startswith(
            (_REFUSED, "at ", "the assumptions")
        )
        return verdict

    def outcome(self, attempt: Attempt, step: Step) -> Step:
        """Try a claim wherever the paper allows, and then only where all its parts are real."""
        claim, doubt = attempt.claim, attempt.doubt
        if claim is None or self.hard >= (_MAX_HARD if doubt is None else 1):
            return replace(step, reason=doubt or "")
        quick = min(max(_QUICK, _LEAST / self.seconds), 1)
        share = 1 if doubt is None else quick
        verdict = self.ask(claim, quick if claim.usual else share)
        if claim.usual and not verdict and (doubt is None or not self.hard):
            narrow = self.ask(claim.narrowed(), share)
            if narrow and _fails_by_sign(verdict, claim):
                if doubt is not None or attempt.signs_are_open:
                    doubt = f"it holds if {' and '.join(claim.usual)}, which is not stated"
            elif not _is_empty(narrow) or any("integer" in text for text in claim.usual):
                claim, verdict = claim.narrowed(), narrow
        if verdict and attempt.caveat:
            return replace(step, reason=attempt.caveat)
        note = attempt.note
        decided = replace(step, verdict=verdict.verdict, read_as=str(claim))
        if verdict and attempt.shown:
            whole = str(replace(claim, text=attempt.shown))
            return replace(decided, read_as=whole, reason=f"{_TERMWISE}{verdict.method}{note}")
        if verdict:
            return replace(decided, reason=verdict.method + note)
        if verdict.verdict == "undecided":
            reason = "; ".join(filter(None, [verdict.method, attempt.excuse]))
            return replace(step, reason=reason if doubt is None else doubt)
        if attempt.margins and self.ask(_within(claim, verdict, attempt.margins[0])):
            return replace(decided, verdict="supported", reason=f"{_ROUNDED}{note}")
        if doubt is not None:
            return replace(step, reason=doubt)
        point = _point(verdict)
        place = ", ".join(f"{key} = {value}" for key, value in point.items())
        if excuse := next(self.excuses(attempt, claim, verdict), None):
            return replace(step, reason=excuse + f"; it fails at {place}" * bool(place))
        reason = f"at {place} " * bool(place) + verdict.method + note
        return replace(decided, reason=reason, counterexample=point)

    def excuses(self, attempt: Attempt, claim: Claim, failure: Verdict) -> Iterator[str]:
        """Yield the reasons, each found by a further claim, for which a failure refutes nothing."""
        if not all(self.ask(other.narrowed()) for other in attempt.unless):
            yield attempt.excuse
        if (
            attempt.margins
            and self.ask(_within(claim, failure, attempt.margins[1])).verdict != "refuted"
        ):
            yield "the sides differ in the last printed digit"
        if attempt.is_approximate:
            sides = list(map(float, _values(failure) or "00"))
            if math.isclose(*sides, rel_tol=_ROUGH, abs_tol=_ROUGH / 25):
                yield "it is an approximation"
        conditions = [c for c in attempt.rests_on if not self.ask(c.claim.narrowed())]
        for chosen in [[one] for one in conditions] + [conditions] * (len(conditions) > 1):
            texts = (condition.claim.text for condition in chosen)
            verdict = self.ask(replace(claim, assuming=(*claim.assuming, *texts)))
            is_open = verdict.verdict == "undecided" and not _is_empty(verdict)
            if verdict or (is_open and len(chosen) == 1 and chosen[0].ties_names):
                yield f"it may rest on {chosen[0].source}"


def _point(failure: Verdict) -> dict[str, str]:
    return {str(key): str(value) for key, value in assignments(failure.counterexample)}


def _is_empty(verdict: Verdict) -> bool:
    return "contradict" in verdict.method or verdict.method.startswith("too few points")


def _fails_by_sign(verdict: Verdict, claim: Claim) -> bool:
    """Say whether a claim fails for more than a sum with a 0 in it, or an n that is not whole."""
    if verdict.verdict != "refuted" or any("integer" in text for text in claim.usual):
        return False
    point = _point(verdict)
    upper_ends = re.findall(r", (\w+)\)\)", claim.text)
    in_sums = [text.split()[0] for text in claim.usual if "Sum(" in claim.text]
    is_edge = any(point.get(name) == "0" for name in (*upper_ends, *in_sums))
    return not is_edge and not any(text.endswith("> 1") for text in claim.usual)


def _values(failure: Verdict) -> tuple[str, ...]:
    """Return the two numbers of a failed claim that has no names."""
    found = None if failure.counterexample else _SIDES.match(failure.method)
    return found.groups() if found else ()


def _within(claim: Claim, failure: Verdict, margin: str) -> Claim:
    left, right = _values(failure) or claim.text.split(" = ", 1)
    return replace(claim, text=f"abs({left} - ({right})) <= {margin}")
