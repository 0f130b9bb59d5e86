"""A claim declares its verdict, and its checks yield the evidence."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.ledger.checks import Check

Declared = Literal["holds", "conditional", "erratum", "cited", "open"]
Checks = Iterable[Check]

VERDICTS = get_args(Declared)
EVIDENCE = ("proved", "supported", "refuted", "argument")


@dataclass(frozen=True)
class Claim:
    """One statement of a paper.

    Attributes
    ----------
    statement : str
        What the paper prints, in Markdown.
    derive : callable
        Yields the checks. Its docstring gives the conditions, the correction or the argument.
    argued : bool
        Whether the verdict rests on that argument, which the checks only illustrate.
    """

    id: str
    verdict: Declared
    statement: str
    derive: Callable[[], Checks]
    argued: bool = False

    @property
    def comment(self) -> str:
        return inspect.getdoc(self.derive) or ""

    def run(self) -> "Finding":
        return Finding(self, tuple((check, check.run()) for check in self.derive()))


def claim(
    id: str, verdict: Declared, statement: str, argued: bool = False
) -> Callable[[Callable[[], Checks]], Claim]:
    """Turn a function that yields checks into a claim. A cited one counts as argued."""
    if verdict not in VERDICTS:
        raise InputError(f"{verdict!r} is no verdict. Choose one of {', '.join(VERDICTS)}.")
    return lambda derive: Claim(id, verdict, statement, derive, argued or verdict == "cited")


@dataclass(frozen=True)
class Finding:
    """A claim, and the engine's verdict on each of its checks."""

    claim: Claim
    results: tuple[tuple[Check, Verdict], ...]

    def _outcomes(self, *roles: str) -> set[str]:
        return {result.verdict for check, result in self.results if check.role in roles}

    @property
    def evidence(self) -> str:
        """One of "proved", "supported", "refuted" and "argument"; or "undecided", a failure."""
        outcomes = self._outcomes("instance", "general", "printed")
        for word in ("refuted", "undecided"):
            if word in outcomes:
                return word
        if self.claim.argued or not outcomes:
            return "argument"
        return "proved" if self._outcomes("general") == {"proved"} else "supported"

    @property
    def faults(self) -> list[str]:
        """How the evidence departs from the declared verdict. It is empty when they agree."""
        faults = [
            f"{check.what}: {result}"
            for check, result in self.results
            if not (result.verdict == "refuted" if check.should_fail else result)
        ]
        verdict, has_printed = self.claim.verdict, bool(self._outcomes("printed"))
        if verdict == "erratum" and not (has_printed and self._outcomes("instance", "general")):
            faults.append("an erratum needs a check of the printed form and of the corrected one")
        if has_printed and verdict not in ("erratum", "open"):
            faults.append(f"the printed form is marked as false, but the verdict is {verdict!r}")
        if not (self.results or self.claim.argued):
            faults.append("a claim needs a check, or must be declared as argued")
        return faults
