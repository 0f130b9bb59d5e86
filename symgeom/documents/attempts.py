"""The readings of a step to try, and every reason for which a failure may be no fault."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from symgeom.algebra.latex.tree import (
    INFINITY,
    Node,
    bare,
    call,
    difference,
    node,
    number,
    relation,
    substitute,
    walk,
)
from symgeom.documents.claims import Claim, Wording
from symgeom.documents.cues import Cues
from symgeom.documents.memory import Memory, Value
from symgeom.documents.quantities import CALCULUS, names, stem, stems
from symgeom.documents.source import Place
from symgeom.errors import InputError

_MAX_CONDITIONS = 4


class Condition(NamedTuple):
    """An earlier relation that may be no identity, where it stands, and if it has several names."""

    claim: Claim
    line: str
    ties_names: bool


@dataclass(frozen=True)
class Attempt:
    """One way to read a step. The step holds if the claim does, and fails if it fails undoubted.

    Attributes
    ----------
    note : str
        The earlier lines that the claim rests on.
    unless : tuple of Claim
        With `excuse`: a counterexample counts only if these hold. They say that a name which
        stands on one side alone has no effect there.
    rests_on : tuple of Condition
        Earlier relations among the same names, under which the claim may hold.
    rounded : tuple of str
        The effect of half a unit in the last digit of each decimal, and that of a whole unit.
    signs_are_open : bool
        Whether the prose may have restricted the names, so that a negative value refutes nothing.
    """

    claim: Claim
    note: str = ""
    unless: tuple[Claim, ...] = ()
    excuse: str = ""
    rests_on: tuple[Condition, ...] = ()
    rounded: tuple[str, ...] = ()
    signs_are_open: bool = True
    is_approximate: bool = False


@dataclass
class Context:
    """What stands around one step."""

    memory: Memory
    given: list[Node]
    cues: Cues
    solved: set[str]  # names that are given a value right after the step
    place: Place

    def wording(self, statement: Node) -> Wording:
        return Wording(statement, self.given, self.memory)

    def line(self, place: Place) -> str:
        return f"line {place.line}" + f" of {place.file}" * (place.file != self.place.file)


def attempts(
    statement: Node, context: Context, is_first: bool, earlier: Value | None = None
) -> list[Attempt]:
    """Return the readings of a relation: as printed, and then with what the paper has said.

    With `earlier`, the left side is an earlier value of the quantity that the right side gives.
    """
    memory, (left, right) = context.memory, statement.args
    # A number that was once given to a name does not make a later identity a special case.
    shared = {p for p in names(left) & names(right) if _has_old_number(p, memory)}
    has_laws = bool(memory.random) or any("~" in text for text, _ in memory.assumed)
    lawful = {
        p
        for p in walk(statement)
        if p.kind == "moment" and (has_laws or names(p) & memory.laws.keys())
    }
    readings: dict[Node, list[Value]] = {statement: []}
    readings.setdefault(*memory.expand(statement, shared | lawful, is_oldest=True))
    fullest = dict(memory.expand(statement, kept) for kept in (shared | lawful, shared))
    readings |= fullest
    result: list[Attempt] = []
    for tree, used in readings.items():
        with suppress(InputError):
            wording = context.wording(tree)
            plain, full = wording.claim(), wording.claim(uses_prose=True)
            is_fullest = tree in fullest
            used = [earlier, *used] if earlier else used
            attempt = _refutable(wording, full, context, is_first and not earlier, used)
            is_lopsided = _lone_stems(wording, uses_laws=False) != [set(), set()]
            if plain != full and not is_lopsided:
                result.append(Attempt(plain.doubting(""), attempt.note))
            if _is_hopeless(wording) or (is_lopsided and not is_fullest and tree == statement):
                reason = next(iter(attempt.claim.doubts), attempt.excuse)
                result.append(Attempt(Claim("", doubts=(reason * is_fullest,))))
            else:
                result.append(attempt if is_fullest else Attempt(full.doubting(""), attempt.note))
    return result


def _has_old_number(part: Node, memory: Memory) -> bool:
    values = memory.values_of(part)
    return bool(values) and not (names(values[-1].tree) or values[-1].is_passing)


def _is_hopeless(wording: Wording) -> bool:
    """Say whether each side has a name of its own, or one has an unknown function."""
    heads = ({p.args[0].text for p in walk(s) if p.kind == "apply"} for s in wording.tree.args)
    has_own = wording.tree.text == "=" and all(_lone_stems(wording))
    return has_own or bool(set.symmetric_difference(*heads) - {"O", "o", "𝒪"})


def _lone_stems(wording: Wording, uses_laws: bool = True) -> list[set[str]]:
    """Return, for each side, the names that neither the other side nor an assumption holds."""
    tree, memory = wording.tree, wording.memory
    left, right = map(stems, tree.args)
    linked: set[str] = set()
    if uses_laws and (random := wording.random()):
        laws = dict(wording.laws(random))
        linked = stems(*filter(wording.is_declared_random, random), *laws, *laws.values())
    tied = {word for text, used in memory.assumed if re.search("~|[^<>!]=", text) for word in used}
    linked |= {stem(part) for part in names(tree) if tied & set(wording.words({part}))}
    linked |= {size for part in names(tree) for size in wording.writer.sizes.of(part)}
    return [left - right - linked, right - left - linked]


def _refutable(
    wording: Wording, claim: Claim, context: Context, is_first: bool, used: list[Value]
) -> Attempt:
    """Return the fullest reading of a step, with every reason that a failure may be no fault."""
    memory, tree = context.memory, wording.tree
    lines = dict.fromkeys(context.line(value.place) for value in used)
    doubts = [
        f"the value on {context.line(value.place)} may not apply here"
        for value in used
        if not memory.is_current(value)
    ]
    ranges = [
        fact
        for value in used
        for fact in value.case
        if fact.args and names(fact) & names(value.head)
    ]
    ends = {end for part in walk(tree) if part.kind in ("Integral", "Sum") for end in part.args[2:]}
    if ranges and (node("neg", INFINITY) in ends or (len(ranges) > 1 and INFINITY in ends)):
        doubts.append("a function is used outside the range in which it is defined")
    doubts += _conditions(tree, context, is_first)
    unless, excuse = _lone_names(wording, claim, context, is_first)
    is_open = bool({stem(p) for p in names(tree)} & memory.mentioned) and not memory.says(
        r"\breal\b"
    )
    return Attempt(
        claim.doubting(*doubts),
        f"with {' and '.join(lines)}" * bool(lines),
        unless,
        excuse,
        tuple(_conditions_before(tree, context)),
        tuple(map(wording.writer.text, _rounded(tree))),
        is_open or (tree.text != "=" and not context.cues.is_universal),
    )


def _conditions(tree: Node, context: Context, is_first: bool) -> Iterator[str]:
    """Yield the signs that a relation is a condition on its names, or rests on one."""
    cues, present = context.cues, stems(tree)
    if not present:
        return
    left, right = map(bare, tree.args)
    is_elementary = not any(
        p.kind in CALCULUS or p.text in ("gamma", "digamma") for p in walk(tree)
    )
    if is_first and (cues.is_condition or (cues.may_be_condition and is_elementary)):
        yield "it is introduced as a condition, not as an identity"
    if is_first and is_elementary and (solved := present & context.solved):
        yield f"it is solved for {min(solved)}"
    if is_first and left.kind == "name" and left in names(right) and tree.text == "=":
        yield f"it is an equation for {left.text}"
    if cues.is_a_case and not context.given and is_first:
        yield "it is stated for a case that is given in words"


def _conditions_before(tree: Node, context: Context) -> Iterator[Condition]:
    memory, present = context.memory, stems(tree)
    related = [stated for stated in memory.relations if set() < stems(stated.tree) <= present]
    # An equation in one name is solved at once, and does not bind the name for good.
    related = [s for s in related if len(stems(s.tree)) > 1 or s.display >= memory.display - 1]
    for stated in related[-_MAX_CONDITIONS:]:
        with suppress(InputError):
            claim = context.wording(stated.tree).claim()
            yield Condition(claim, context.line(stated.place), len(stems(stated.tree)) > 1)


def _lone_names(
    wording: Wording, claim: Claim, context: Context, is_first: bool
) -> tuple[tuple[Claim, ...], str]:
    """A relation with a name on one side alone is about that name, unless it has no effect."""
    tree, (lost, gained) = wording.tree, _lone_stems(wording)
    lone, is_constant = lost | gained, not names(tree.args[1])
    if tree.text not in ("=", "~"):
        assumed = set(re.findall(r"\w+", " ".join(claim.assuming)))
        ranged = {stem(p) for p in names(tree) if assumed & set(wording.words({p}))}
        lone -= lone if context.cues.is_universal else ranged if is_constant else set()
    elif not (is_first or is_constant or gained or lost & context.memory.mentioned):
        lone = set()  # a name that is lost within a chain
    if not lone:
        return (), ""
    parts = {part for part in names(tree) if stem(part) in lone}
    changes = {part: part._replace(text=part.text + "\u0308") for part in parts}
    unless = []
    for side in (side for side in tree.args if names(side) & parts):
        other = context.wording(relation(side, "=", substitute(side, changes))).claim()
        unless.append(other)
    words = ", ".join(sorted(wording.writer.shown(part) for part in parts))
    return tuple(
        unless
    ), f"{words} {'are' if len(parts) > 1 else 'is'} not defined, or this is a condition"


def _rounded(tree: Node) -> Iterator[Node]:
    """Yield how far the sides may differ if their decimals are rounded, and if they are cut."""
    terms = [
        t for side in map(bare, tree.args) for t in (side.args if side.kind == "+" else [side])
    ]
    decimals = [
        (term, part)
        for term in terms
        for part in dict.fromkeys(walk(term))
        if part.kind == "number" and "." in part.text
        if len(part.text.replace(".", "").lstrip("0")) > 1 or part in tree.args
    ]
    for digits in ("05", "10") if decimals and tree.text == "=" else ():
        shifts = []
        for term, part in decimals:
            unit = number("0." + "0" * (len(part.text.partition(".")[2]) - 1) + digits)
            moved = substitute(term, {part: node("+", part, unit)})
            shifts.append(unit if term == part else call("abs", difference(moved, term)))
        yield node("+", *shifts)
