"""What the words around a display say of it. They are English."""

import re
from typing import NamedTuple

from symgeom.documents.passages import wording

_DEFINING = re.compile(
    r"\b((re)?defin(e|es|ed|ing)|denot\w+|let|put|set|take|taking|choos\w+|call\w*|introduc\w+"
    r"|consider|instead|another|example)\b"
    r"((?!\b(gives?|yields?|becomes?|equals|get|obtain|and hence|so)\b)[^,])*$"
)
_SOLVING = re.compile(
    r"\b(solv\w+|solutions?|roots?|equat(e|ing)|setting|to zero|vanish\w*|fixed point|update\w*"
    r"|iterat\w+|recur\w+|hypothes\w+|constraints?|subject to|stationar\w+|equilibri\w+)\b"
)
_IF = r"\b(if|iff|when|whenever|unless|suppos\w+|assum\w+|provided|cases?|under|equality)\b"
_EXTREME = r"\b((large|small|big) enough|sufficiently)\b"
_SUPPOSING = re.compile(_IF)
_IN_WORDS = re.compile(rf"{_IF}(?!( that)? \$( and \$| , \$)* (,|then|we|\.|$))|\bor$|{_EXTREME}")
_INSTANCE = re.compile(
    r"\b(with|for|in) (the|an?) [^$]{1,40}\bwe (?!use|saw|show|found)|\bfor instance\b"
)
_DERIVING = re.compile(
    r"\b(hence|thus|therefore|so|finally|follows|simplif\w+|obtain|get|equivalently|that is"
    r"|rewrit\w+|be written|expanding|rearrang\w+|recall)\b"
)
_GENERAL = re.compile(r"\b(in general|more generally|general case|otherwise)\b", re.IGNORECASE)
_QUANTIFIER = re.compile(r"\b(any|all|every|each|arbitrary)[\s~]+$")
_NAMES = r"(?:(?:\$[^$]{1,40}\$|\\\([^()]{1,40}\\\))(?:[\s,~]|and){0,9}){1,9}"
_ANY = r"(?:[\s~]+(?:an?|any|all|every|each|two|arbitrary|reals?|positive|non-?negative|numbers?))+"
_ARBITRARY = re.compile(
    rf"\b[Ff]or{_ANY}[\s~]+{_NAMES}(?:[,.]|we\b|\s*\Z)|{_NAMES}(?:be|is|are){_ANY}[,.]"
)
_OF_EQUATIONS = re.compile(r"[ ,]*(if and only if|iff|only if|(has|have|whose) .*(solution|root))")
_CONCLUDING = re.compile(r"\b(then|we (have|get|obtain|find|see)|it (follows|holds))\b|, *$")
_REQUIRING = re.compile(
    r"\b(such that|s\.t|satisf\w+|equations?:?$|conditions?|requir\w+|must|needs?|consider|find"
    r"|curve|region|set of|event|determined|implicit\w*)(?!\w)"
)
_UNIVERSAL = re.compile(
    r"\b(for (all|any|every|each)|forall|identit(y|ies)|inequalit(y|ies)|bound(ed|s)?|always)\b"
)
_TRAILING = re.compile(r"[\s,]*([Ww]here|with|for|if|when|whenever|provided|as|[Hh]ere|in which)\b")
_SENTENCE_END = re.compile(r"(?<!\bi\.e)(?<!\be\.g)(?<!\beq)(?<!\bcf)(?<!\bi\.i\.d)\.(?=\s|$)")


class Cues(NamedTuple):
    """How a formula is introduced."""

    defines: bool = False  # "let", "define"
    is_condition: bool = False  # "if", "solve"
    may_be_condition: bool = False  # "satisfies", "such that"
    is_a_case: bool = False  # a condition in words, as in "if the sample is large, then"
    is_universal: bool = False  # "for all"
    is_an_instance: bool = False  # "with the logit link we have"
    is_derived: bool = False  # "hence"


def cues(before: str, joiner: str, after: str, is_given: bool) -> Cues:
    """Read the sentence that leads to a display, the words within it, and those that follow it."""
    lead = f"{_SENTENCE_END.split(wording(before))[-1]} {joiner.lower() * (not is_given)}".strip()
    tail, after = wording(trailing_clause(after)), wording(after)
    concluded = _CONCLUDING.split(lead)[-1] or ""
    is_universal = bool(_UNIVERSAL.search(f"{lead} {tail}"))
    is_condition = (
        _SOLVING.search(lead) or _SUPPOSING.search(concluded) or _OF_EQUATIONS.match(after)
    )
    return Cues(
        defines=bool(_DEFINING.search(concluded)) or (is_given and "where" in joiner),
        is_condition=bool(is_condition) or is_given or joiner == ":",  # as in H₀: μ = 0
        may_be_condition=bool(_REQUIRING.search(concluded)) and not is_universal,
        is_a_case=bool(_IN_WORDS.search(lead) or _IN_WORDS.search(f"{tail} ")),
        is_universal=is_universal,
        is_derived=bool(_DERIVING.search(lead)),
        is_an_instance=bool(_INSTANCE.search(lead)),
    )


def lead_in(prose: str) -> int:
    """Return where the words start that give the next display its case: two sentences at most."""
    *_, before, last = [0, 0, *(end.end() for end in _SENTENCE_END.finditer(prose))]
    is_a_case = re.match(r"(for|if|when|in)\b", wording(prose[before:last]))
    goes_on = re.match(r"(then|thus|hence|so|therefore|indeed|this)\b", wording(prose[last:]))
    general = (found.end() for found in _GENERAL.finditer(prose))
    return max([last if is_a_case and not goes_on else before, *general])


def is_quantified(prose: str, offset: int) -> bool:
    """Say whether the words before a formula make it a range, as "for any" does."""
    return bool(_QUANTIFIER.search(prose, max(offset - 30, 0), offset))


def arbitrary(prose: str) -> set[int]:
    """Return the offsets of the words that state a range, as "let $a$ and $b$ be real" does."""
    return {offset for found in _ARBITRARY.finditer(prose) for offset in range(*found.span())}


def trailing_clause(prose: str) -> str:
    """Return the words that finish a display's sentence, as "where $a > 0$" does."""
    return _SENTENCE_END.split(prose)[0] if _TRAILING.match(prose) else ""
