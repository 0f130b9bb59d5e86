"""Decide what each step asks: a definition, a claim to try, or nothing that can be checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from symgeom.algebra.latex.ranges import as_limit
from symgeom.algebra.latex.tree import INFINITY, Node, node, relation, walk
from symgeom.documents.attempts import Attempt, attempts
from symgeom.documents.chains import UNREAD, Chain, Link
from symgeom.documents.doubts import Context, is_usual, undefined
from symgeom.documents.memory import IN_WORDS, Value
from symgeom.documents.quantities import (
    EQUAL,
    EXACT,
    defines,
    has_calculus,
    is_bound,
    names,
    stem,
    stems,
    varied,
)
from symgeom.documents.wording import Wording
from symgeom.errors import InputError

_ALIKE = 0.5  # the share of two formulas that must match, for one to be a copy of the other


@dataclass
class Question:
    """A step before its verdict. `verdict` and `reason` stand unless an attempt settles it.

    `comparisons` set the step's value beside an earlier one. They prove only a chain's first link.
    """

    link: Link
    read_as: str
    verdict: str = "undecided"
    reason: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    comparisons: list[Attempt] = field(default_factory=list)
    is_first: bool = False


def questions_of(chain: Chain, context: Context) -> list[Question]:
    """Return a question for each link of a chain, and remember what the chain says."""
    memory, links = context.memory, chain.links
    if all(is_bound(link.fact) for link in links):
        memory.add_bounds([*chain.given, *(link.fact for link in links)])
    head = links[0].left if links and defines(links[0].left, links[0].right) else None
    earlier = memory.values_of(head) if head else []
    if head and _is_redefined(links[0], context):
        earlier = []
    case = memory.case | {*filter(is_bound, chain.given)}
    case |= IN_WORDS if context.cues.is_a_case else set()
    asked, values, is_compared = [], [], False
    for k, link in enumerate(links):
        context = replace(context, place=link.place)
        head = head if link.sign in EQUAL else None
        compared: list[Attempt] = []
        if head and link.right.kind != UNREAD and defines(head, link.right):
            is_passing = chain.is_given and not names(link.right)
            is_variable = "·" in stem(head) or memory.first_use.get(head) != memory.display
            is_special = head.kind == "name" and is_variable and not names(link.right)
            values.append(
                Value(head, link.right, link.place, memory.section, case, is_passing, is_special)
            )
            is_closed = memory.is_closed(link.right)
            if k == 0 or (is_closed and not is_compared):
                compared = list(_comparisons(values[-1], earlier, context, k > 0))
            is_compared |= is_closed
        asked.append(_question(link, context, k == 0, compared, _variables(links[0].left)))
    if values:
        memory.add_bounds(chain.given)
    for value in values[:1] + values[1:][-1:]:
        memory.add_value(value, replaces=value is values[0] and _is_redefined(links[0], context))
    return asked


def _is_redefined(link: Link, context: Context) -> bool:
    is_introduced = context.cues.defines and link.left.kind != "moment" and _is_general(link.left)
    return is_introduced or link.sign == ":="


def _is_general(quantity: Node) -> bool:
    """Say whether a quantity is no function's value at a special point."""
    return quantity.kind != "apply" or all(arg.kind == "name" for arg in quantity.args)


def _question(
    link: Link, context: Context, is_first: bool, compared: list[Attempt], variables: set[Node]
) -> Question:
    memory, left, right = context.memory, link.left, link.right
    for side in (left, right):
        if side.kind == UNREAD:
            return Question(link, "", "unread", side.text)
    if right.kind == "law" and is_first:
        memory.add_law(left, right, link.place)
    statement = relation(left, "=" if link.sign in (*EQUAL, r"\approx") else link.sign, right)
    statement = as_limit(statement, filter(None, [*context.given, memory.limit]))
    try:
        wording = context.wording(statement)
        shown = wording.text.replace(" = ", " ≈ ", link.sign == r"\approx")
        question = Question(link, shown, reason=next(undefined(wording), ""))
    except InputError as error:
        return Question(link, "", "unread", str(error).rstrip("."))
    memory.arrays |= wording.shapes.keys()
    if "law" in (left.kind, right.kind):
        return replace(question, verdict="definition", reason="it states a law")
    if link.sign == r"\propto" and variables:
        return replace(question, attempts=list(_proportional(statement, variables, context)))
    if statement.text not in EXACT:
        return replace(question, reason="this sign states nothing exact")
    if is_bound(statement) or (right == INFINITY and link.sign == "<" and not has_calculus(left)):
        return replace(question, reason="it is a condition on its names")
    for one, other in ((left, right), (right, left)) if link.sign in EQUAL else ():
        for old in memory.values_of(one):
            if (old.head, old.tree) == (one, other) and not wording.is_lawful():
                reason = f"it repeats {context.line(old.place)}"
                return replace(question, verdict="definition", reason=reason)
    is_named = is_first and link.sign in EQUAL and defines(left, right)
    if is_named and not compared and not _has_a_value(link, wording, context):
        if left.kind in ("^", "call"):  # σ² = 1/τ also says something of σ
            memory.add_relation(statement, link.place)
        reason = f"it gives {wording.writer.shown(left)} a value"
        return replace(question, verdict="definition", reason=reason)
    if not (is_named and compared) or _has_a_value(link, wording, context):
        question.attempts = list(attempts(statement, context, "opens" if is_first else "continues"))
    # The reason names a function as it is printed, and not with the earlier values put in.
    printed = (part for part in walk(statement) if part.kind == "apply")
    missing = {wording.writer.shown(part) for part in printed if not memory.values_of(part)}
    for word in [word for word in wording.unknown if word in missing][:1]:
        doubt = f"{word} is not defined"
        question.attempts = [replace(a, doubt=a.doubt and doubt) for a in question.attempts]
    question.comparisons, question.is_first = compared, is_first
    if link.sign == r"\approx":
        question.attempts = [replace(a, is_approximate=True) for a in question.attempts]
    elif not is_named:
        _remember(statement, wording, context, is_first)
    return question


def _variables(density: Node) -> set[Node]:
    """Return the x of p(x | y), in which a later ∝ is meant."""
    count = len(re.split("[|;]", density.text)[0]) + 1 if density.kind == "apply" else 0
    return names(*density.args[1 : 1 + count])


def _proportional(statement: Node, variables: set[Node], context: Context) -> Iterator[Attempt]:
    """Yield the claims that the ratio of two sides is the same at two points."""
    left, right = statement.args
    if variables & names(left) and variables & names(right):
        crossed = (
            node("*", left, varied(right, variables)),
            node("*", varied(left, variables), right),
        )
        doubt = "the sides were not shown to be proportional"
        for attempt in attempts(Node("relation", "=", crossed), context, "continues"):
            yield replace(attempt, doubt=attempt.doubt or doubt)


def _remember(statement: Node, wording: Wording, context: Context, is_first: bool) -> None:
    """Note a value that stands on the right, or a relation that may be a condition."""
    memory, (left, right) = context.memory, statement.args
    is_condition = stems(left) != stems(right) or context.cues.is_condition
    if statement.text == "=" and defines(right, left) and not memory.values_of(right):
        is_computable = right.kind == "moment" and wording.is_lawful()
        if not (is_computable or _is_known(wording.tree.args[1])):
            memory.add_value(Value(right, left, context.place, memory.section, IN_WORDS))
    elif is_condition and not wording.unknown and (is_first or not names(right)):
        memory.add_relation(statement, context.place)


def _is_known(side: Node) -> bool:
    """Say whether a side that is printed like a name is a known constant or function."""
    return side.kind in ("call", "constant", "/", "neg") and side.text != "log"


def _has_a_value(link: Link, wording: Wording, context: Context) -> bool:
    """Say whether a quantity has a value by its usual meaning, by a law, or by its parts."""
    left = link.left
    if left.kind == "moment":
        return wording.is_lawful() or any(part.kind == "moment" for part in walk(link.right))
    if _is_redefined(link, context):
        return False
    if left.kind in ("call", "^"):
        is_of_known = wording.tree.args[0].args[0].kind in ("call", "constant")
        return is_of_known or bool(context.memory.values_of(left.args[0]))
    is_ours = left.kind == "name" and bool(names(link.right))  # e = y - ŷ
    is_general = all(part.kind == "name" for part in left.args)
    letter = left.args[0].text if left.kind == "apply" else left.text
    return _is_known(wording.tree.args[0]) and not is_ours and is_usual(letter, wording, is_general)


def _comparisons(
    new: Value, earlier: list[Value], context: Context, ends_chain: bool
) -> Iterator[Attempt]:
    """Yield the claims that a value equals the latest and the first ones of its quantity."""
    closed = [old for old in earlier if context.memory.is_closed(old.tree)]
    for old in dict.fromkeys([*earlier[-1:], *closed[-1:], *closed[:1]]):
        trees = old.tree, new.tree
        is_computed = has_calculus(*trees) or any("." in part.text for part in walk(*trees))
        is_computed &= new.tree.kind not in ("matrix", "()")  # a list of numbers is data
        is_a_solution = new.head.kind == "name" and not (names(*trees) or is_computed)
        is_another_case = old.case | new.case >= IN_WORDS or bool(old.case and new.case - old.case)
        is_apart = old.section != new.section or old.is_passing
        is_apart |= context.cues.is_condition or context.cues.is_an_instance
        # A slip in copying leaves most of a formula as it was, unlike a new use of its name.
        first, second = ([part[:2] for part in walk(tree)] for tree in trees)
        is_copied = SequenceMatcher(None, first, second, autojunk=False).ratio() >= _ALIKE
        is_derived = ends_chain or context.cues.is_derived or not _is_general(new.head)
        is_apart |= not (is_copied or is_derived)
        doubt = f"{context.line(old.place)} gives another value, perhaps for another case"
        for attempt in attempts(relation(old.tree, "=", new.tree), context, "compares", old):
            is_doubted = attempt.doubt is None and (is_a_solution or is_another_case or is_apart)
            yield replace(attempt, doubt=doubt) if is_doubted else attempt
