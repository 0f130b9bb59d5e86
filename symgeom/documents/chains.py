"""Read a display into chains of relations, side by side, so that one fault costs one step."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

from symgeom.algebra.latex.clauses import Clause, clauses, signs
from symgeom.algebra.latex.kinds import Kinds
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.spelling import BRACKETS
from symgeom.algebra.latex.statements import is_condition, name_left_side, read_clause, read_tokens
from symgeom.algebra.latex.token import Token
from symgeom.algebra.latex.tree import Node, bare, conjuncts, relation
from symgeom.algebra.latex.usage import Usage
from symgeom.documents.stream import Place
from symgeom.errors import InputError

#: The kind of a side that could not be read. Its text is the reason.
UNREAD = "unread"

_CASE = re.compile(r"\b(if|when|for)\W*$")
_CASE_IN_WORDS = re.compile(r"\b(if|when|under|for) (?!all|any|every|each|and only)\w|^(is|are) ")


@dataclass
class Link:
    """One relation of a chain, with the tokens that it is printed with."""

    left: Node
    sign: str
    right: Node
    place: Place
    tokens: list[Token]

    @property
    def fact(self) -> Node:
        return relation(self.left, self.sign, self.right)


@dataclass
class Chain:
    """A statement of a display. `given` are the relations that say where it is claimed."""

    links: list[Link]
    joiner: str
    is_given: bool
    row: int
    given: list[Node] = field(default_factory=list)
    is_in_words: bool = False  # the display has a condition that cannot be read


def chains(text: str, places: list[Place], usage: Usage, arrays: set[Node]) -> list[Chain]:
    """Return the statements of a display. Conditions and memberships are no steps of their own."""
    tokens = tokenize(text, usage.declared)
    found = clauses(tokens)
    is_in_words = any(t.kind == "text" and _CASE_IN_WORDS.search(t.text) for t in tokens)
    survey(found, text, usage)
    result, given = [], []
    for place, clause in enumerate(found):
        is_given = is_condition(found, place)
        name_left_side(clause, text, usage)
        used = {sign for _, sign, _ in signs(clause.tokens)}
        is_fact = bool(clause.values) or used <= {r"\in", r"\notin"}
        if is_fact or is_given:
            stated = facts(clause, text, usage)
            given += [(clause.row, fact) for fact in stated]
            is_in_words |= is_given and not stated and "all" not in clause.joiner and not is_fact
            if clause.values and not stated and not is_given:  # equations with dots
                lost = Node(UNREAD, "this list is unclear. Write each relation out")
                link = Link(lost, "=", lost, places[clause.tokens[0].start], clause.tokens)
                result.append(Chain([link], clause.joiner, is_given, clause.row))
        is_case = is_given and _CASE.search(clause.joiner)
        if not (is_fact or is_case) and (not is_given or used & {"=", "~", ":="}):
            links = list(_links(clause, text, places, usage))
            result.append(Chain(links, clause.joiner, is_given, clause.row))
    if not (result or given or is_in_words) and any(token.kind == "=" for token in tokens):
        depth = sum((t.kind in BRACKETS) - (t.kind in BRACKETS.values()) for t in tokens)
        if depth:
            raise InputError("a bracket has no partner. Close each one")
    links = [link for chain in result for link in chain.links]
    kinds = Kinds([link.fact for link in links], usage, arrays)
    for link in links:
        _settle(link, kinds)
    last = found[-1].row if found else 0
    is_shared = {row for row, _ in given} == {last}  # a condition after the last row
    for chain in result:
        chain.is_in_words = is_in_words
        chain.given = [fact for row, fact in given if row == chain.row or is_shared]
    return result or [Chain([], "", False, 0, [fact for _, fact in given])]


def cause(error: Exception) -> str:
    """Return the message of an error, without its position in a text that the user did not type."""
    return re.sub(r"""^at position \d+ of .*?['"]: """, "", str(error), flags=re.DOTALL).rstrip(".")


def survey(found: list[Clause], text: str, usage: Usage) -> None:
    """Read the clauses once, only to note how each name is used."""
    for clause in found:
        for tokens in [*_sides(clause.tokens), *clause.subjects]:
            with suppress(InputError):
                read_tokens(tokens, text, usage)


def facts(clause: Clause, text: str, usage: Usage) -> list[Node]:
    """Return the relations that a clause states. One that cannot be read gives none."""
    if not signs(clause.tokens):
        return []
    try:
        return list(conjuncts(_settled(read_clause(clause, text, usage), usage)))
    except InputError:
        return []


def _settled(tree: Node, usage: Usage) -> Node:
    return Kinds([tree], usage).settled(tree)


def _sides(tokens: list[Token]) -> list[list[Token]]:
    ends = [(0, "", 0), *signs(tokens), (len(tokens), "", 0)]
    return [tokens[start + length : end] for (start, _, length), (end, _, _) in pairwise(ends)]


def _settle(link: Link, kinds: Kinds) -> None:
    """Read the signs of each side, and then of the relation. A refusal costs only its own side."""
    fact = link.fact
    link.left, link.right = (_read(partial(kinds.settled, side)) for side in fact.args)
    if UNREAD not in (link.left.kind, link.right.kind):
        link.right = _read(lambda: kinds.settled(fact).args[1])


def _read(stage: Callable[[], Node]) -> Node:
    try:
        return stage()
    except InputError as error:
        return Node(UNREAD, cause(error))
    except RecursionError:
        return Node(UNREAD, "the formula is nested too deeply")


def _links(clause: Clause, text: str, places: list[Place], usage: Usage) -> Iterator[Link]:
    tokens, found, sides = clause.tokens, signs(clause.tokens), _sides(clause.tokens)

    def read(side: list[Token], left: Node | None = None) -> Node:
        return _read(lambda: bare(read_tokens(side, text, usage, left)))

    left = read(sides[0]) if sides[0] else Node("continued")
    for k, (place, sign, length) in enumerate(found):
        is_repeated = [later for _, later, _ in found[k + 1 : k + 2]] == [sign]
        if is_repeated and [t.kind for t in sides[k + 1]] == [r"\dots"]:  # a ≤ ... ≤ z says a ≤ z
            continue
        right = read(sides[k + 1], left if sign == "~" else None)
        printed = [*sides[k], *tokens[place : place + length], *sides[k + 1]]
        own = next(t for t in reversed(tokens[place : place + length]) if t.kind != "}")
        yield Link(left, sign, right, places[own.start], printed)
        left = right
