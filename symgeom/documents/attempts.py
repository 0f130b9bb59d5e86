"""The readings of a step to try, each with the tests that a counterexample must pass."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple

from symgeom.algebra.latex.spelling import ORDERS
from symgeom.algebra.latex.tree import (
    ONE,
    ZERO,
    Node,
    bare,
    call,
    difference,
    name,
    node,
    number,
    relation,
    substitute,
    walk,
)
from symgeom.documents import doubts
from symgeom.documents.doubts import Context
from symgeom.documents.memory import Memory, Value
from symgeom.documents.quantities import CALCULUS, names, stem, stems, varied
from symgeom.documents.termwise import termwise
from symgeom.documents.wording import Claim, Wording
from symgeom.errors import InputError

#: Where a relation stands: it opens a chain, continues one, or compares two values.
Role = Literal["opens", "continues", "compares"]

_MAX_CONDITIONS = 4


class Condition(NamedTuple):
    """An earlier relation that may be no identity, where it stands, and if it has several names."""

    claim: Claim
    source: str
    ties_names: bool


@dataclass(frozen=True)
class Attempt:
    """One way to read a step. The step holds if the claim does.

    Attributes
    ----------
    claim : Claim or None
        None if it is not worth trying.
    doubt : str or None
        Why a failure would not refute the step. It is empty if a fuller reading follows.
    note : str
        The earlier lines that the claim rests on.
    excuse, unless
        What excuses a failure, unless these claims hold: that a name on one side alone has no
        effect, or that an inequality fails whatever is assumed.
    rests_on : tuple of Condition
        Earlier relations among the same names, under which the claim may hold.
    margins : tuple of str
        The effect of half a unit in the last digit of each decimal, and that of a whole unit.
    signs_are_open : bool
        Whether the prose may have restricted the names, so that a negative value refutes nothing.
    caveat : str
        Why a success would not prove the step.
    shown : str
        The step itself, if the claim is about the terms of its sums or integrals.
    """

    claim: Claim | None
    doubt: str | None = ""
    note: str = ""
    excuse: str = ""
    unless: tuple[Claim, ...] = ()
    rests_on: tuple[Condition, ...] = ()
    margins: tuple[str, ...] = ()
    signs_are_open: bool = True
    is_approximate: bool = False
    caveat: str = ""
    shown: str = ""


def attempts(
    statement: Node, context: Context, role: Role, earlier: Value | None = None
) -> Iterator[Attempt]:
    """Yield the readings of a relation: as printed, and then with what the paper has said.

    In a comparison, the left side is the `earlier` value.
    """
    memory = context.memory
    arguments = names(*earlier.head.args[1:]) if earlier and earlier.head.kind == "apply" else set()
    for tree, (used, is_fullest) in _readings(statement, memory, arguments).items():
        with suppress(InputError):
            wording = context.wording(tree)
            attempt = _attempt(wording, context, role, [earlier, *used] if earlier else used)
            caveat = next(doubts.of_special_cases(used, statement, context), "")
            attempt = replace(attempt, caveat=caveat)
            partial = Attempt(None, note=attempt.note, caveat=caveat)
            lone = set.union(*_lone_stems(wording, uses_laws=False))
            plain = wording.claim(uses_prose=False)
            valued = (part for part in walk(tree) if lone and memory.values_of(part))
            if _is_hopeless(wording):
                yield Attempt(None, (attempt.doubt or attempt.excuse) * is_fullest)
                continue
            if terms := termwise(tree):
                inner = Wording(terms[0], context.given, memory)
                claim = inner.claim(uses_prose=False, ranges=terms[1])
                if inner.writer.is_faithful:
                    yield replace(partial, claim=claim, shown=wording.text)
            if not wording.writer.is_faithful:
                continue
            if plain != attempt.claim and not (lone and wording.laws):
                yield replace(partial, claim=plain)
            if is_fullest:
                yield attempt
            elif used or not any(stem(part) in lone or part.kind == "apply" for part in valued):
                yield replace(partial, claim=attempt.claim)


def _readings(
    statement: Node, memory: Memory, arguments: set[Node]
) -> dict[Node, tuple[list[Value], bool]]:
    """Return a relation with none, the oldest and the latest of the values put in."""
    # A number that was once given to a name does not make a later identity a special case.
    shared = arguments | {
        part
        for part in set.intersection(*map(names, statement.args))
        for value in memory.values_of(part)[-1:]
        if not names(value.tree) and (value.is_remote or not value.is_passing)
    }
    if statement.text == "=":
        shared |= _independent(statement, memory)
    has_laws = bool(memory.random) or any("~" in text for text, _ in memory.assumed)
    moments = (part for part in walk(statement) if part.kind == "moment")
    lawful = {part for part in moments if has_laws or names(part) & memory.laws.keys()}
    # Under a derivative, the y of y = βx + ε may be data that do not depend on β.
    variables = {x for part in walk(statement) if part.kind == "diff" for x in part.args[1::2]}
    on_right = names(statement.args[1]) if variables else set()
    data = {part for part in on_right if names(memory.expand(part)[0]) & variables}
    readings: dict[Node, tuple[list[Value], bool]] = {statement: ([], False)}
    for kept, is_oldest in ((shared | lawful | data, False), (shared | lawful, True)):
        partial, used = memory.expand(statement, kept, is_oldest)
        readings[partial] = used, False
    for kept in (shared | lawful, shared):
        latest, used = memory.expand(statement, kept)
        readings[latest] = used, True
    return readings


def _independent(statement: Node, memory: Memory) -> set[Node]:
    """Return the names on both sides whose values tie them to no other name, and add only doubt."""
    values = {part: memory.expand(part) for part in names(statement)}
    return {
        part
        for part in set.intersection(*map(names, statement.args)) - memory.arrays
        if (used := values[part][1])
        if used[0].section != memory.section or not memory.is_closed(part)
        if not any(stems(values[part][0]) & stems(values[p][0]) for p in values if p != part)
    }


def _is_hopeless(wording: Wording) -> bool:
    """Say whether each side has a name of its own, or one has an unknown function."""
    heads = ({p.args[0].text for p in walk(s) if p.kind == "apply"} for s in wording.tree.args)
    has_own = wording.tree.text == "=" and all(_lone_stems(wording))
    return has_own or bool(set.symmetric_difference(*heads) - {*ORDERS})


def _lone_stems(wording: Wording, uses_laws: bool = True) -> list[set[str]]:
    """Return, for each side, the names that neither the other side nor an assumption holds."""
    left, right = map(stems, wording.tree.args)
    present, assumed = names(wording.tree), wording.memory.assumed
    tied = {word for text, used in assumed if re.search("~|[^<>!]=", text) for word in used}
    linked = {stem(part) for part in present if wording.word(part) in tied}
    linked |= {size for part in present for size in wording.writer.sizes.of(part)}
    if uses_laws:
        declared = filter(wording.is_declared_random, wording.random)
        linked |= stems(*declared, *wording.laws, *wording.laws.values())
    return [left - right - linked, right - left - linked]


def _attempt(wording: Wording, context: Context, role: Role, used: list[Value]) -> Attempt:
    memory, tree, claim = context.memory, wording.tree, wording.claim()
    conditions = doubts.of_conditions(tree, context) if role == "opens" else ()
    found = chain(doubts.undefined(wording), doubts.of_values(used, tree, context), conditions)
    doubt = next(found, None)
    lines = dict.fromkeys(context.line(value.place) for value in used)
    lone = _lone_names(wording, claim, context, role)
    listed = ", ".join(sorted(map(wording.writer.shown, lone)))
    sides = (side for side in tree.args if names(side) & lone and not doubt)
    excuse = f"{listed} {'are' if len(lone) > 1 else 'is'} not defined, or this is a condition"
    unless = [relation(side, "=", varied(side, lone)) for side in sides]
    if not (lone or doubt) and (unsaid := doubts.restricted(wording, context)):
        excuse = f"it may rest on what the paper assumes of {', '.join(unsaid)}"
        unless = [relation(tree.args[1], tree.text[0] + "=", tree.args[0])]
    is_spoken = bool({stem(part) for part in names(tree)} & memory.mentioned)
    is_real = memory.says(r"\breal\b") and not memory.says("positive|negative")
    return Attempt(
        claim,
        doubt,
        f"; it {'is compared with' if role == 'compares' else 'uses'} {', '.join(lines)}"
        * bool(lines),
        excuse * bool(lone or unless),
        tuple(context.wording(other).claim() for other in unless),
        tuple(() if doubt else _conditions_before(tree, context)),
        tuple(map(wording.writer.text, _margins(tree))),
        (is_spoken and not is_real) or (tree.text != "=" and not context.cues.is_universal),
    )


def _conditions_before(tree: Node, context: Context) -> Iterator[Condition]:
    memory, present = context.memory, stems(tree)
    related = [stated for stated in memory.relations if set() < stems(stated.tree) <= present]
    # An equation in one name is solved at once, and does not bind the name for good.
    related = [s for s in related if len(stems(s.tree)) > 1 or s.display >= memory.display - 1]
    for stated in related[-_MAX_CONDITIONS:]:
        with suppress(InputError):
            claim = context.wording(stated.tree).claim()
            source = f"the relation on {context.line(stated.place)}"
            yield Condition(claim, source, len(stems(stated.tree)) > 1)
    if {name("p"), name("q")} <= names(tree):
        yield Condition(Claim("q = 1 - p"), "q = 1 - p, which is not stated", False)


def _lone_names(wording: Wording, claim: Claim, context: Context, role: Role) -> set[Node]:
    """Return the names on one side alone, of which the relation may be a condition."""
    tree, (lost, gained) = wording.tree, _lone_stems(wording)
    lone = {part for part in names(tree) if stem(part) in lost | gained}
    is_constant = not names(tree.args[1])
    if tree.text not in ("=", "~"):
        assumed = set(re.findall(r"\w+", " ".join(claim.assuming))) if is_constant else set()
        is_stated = names(tree) <= context.memory.ranged and not (lost and gained)
        if context.cues.is_universal or is_stated:
            return set()
        return {part for part in lone if wording.word(part) not in assumed}
    if gained or lost & context.memory.mentioned:
        return lone
    # A name that a step loses is a slip, unless the step looks like an equation for that name.
    left, right = tree.args
    operators = [part for part in walk(left) if part.kind in CALCULUS]
    ends = names(*(end for part in operators if part.kind == "Integral" for end in part.args[2:]))
    is_plain = all(not p.args and len(p.text) == 1 and p not in ends for p in lone)
    is_evaluated = operators and is_plain and right not in (ZERO, ONE)
    is_evaluated = is_evaluated and role == "opens" and not context.solved & lost
    is_dropped = role == "continues" and not is_constant and all(len(p.text) == 1 for p in lone)
    return set() if is_evaluated or is_dropped else lone


def _margins(tree: Node) -> Iterator[Node]:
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
