"""What a paper has said so far: values, laws, bounds, other equations, and directives."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from symgeom.algebra.latex.meaning import Meaning
from symgeom.algebra.latex.tree import (
    BINDERS,
    ZERO,
    Node,
    bare,
    free,
    name,
    node,
    relation,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.documents.quantities import Bounds, is_bound, is_quantity, names, stems, with_bounds
from symgeom.documents.stream import Place
from symgeom.errors import InputError

MAX_NODES = 1000  # of a formula with its definitions put in

#: The case of a value whose condition cannot be read.
IN_WORDS = frozenset([Node("words")])

_LATEST = 4  # values of one quantity that are kept, beside its first
_DENSITIES = ("p", "P", "q", "π", "P of")


class Value(NamedTuple):
    """A formula that a quantity was set equal to.

    `case` is what was said just before it, such as x > 0. A passing value holds for one display.
    A special one is given to a variable, and becomes remote when the prose leaves its case.
    """

    head: Node
    tree: Node
    place: Place
    section: int
    case: frozenset[Node] = frozenset()
    is_passing: bool = False
    is_special: bool = False
    is_remote: bool = False


class Stated(NamedTuple):
    """A law or a relation, and where it stands."""

    tree: Node
    place: Place
    section: int
    display: int


@dataclass
class Memory:
    """The context of the next step."""

    section: int = 0
    display: int = 0
    case: frozenset[Node] = frozenset()  # the bounds and numbers given since the last display
    arrays: set[Node] = field(default_factory=set)  # names that the section uses as arrays
    first_use: dict[Node, int] = field(default_factory=dict)  # of each name, in the section
    ranged: set[Node] = field(default_factory=set)  # names whose range the section states
    words: str = ""  # the section's prose
    has_other_base: bool = False  # for its logarithms, anywhere so far
    mentioned: set[str] = field(default_factory=set)  # names that prose speaks of
    values: dict[Node, list[Value]] = field(default_factory=lambda: defaultdict(list))
    laws: dict[Node, list[Stated]] = field(default_factory=lambda: defaultdict(list))
    bounds: Bounds = field(default_factory=dict)
    relations: list[Stated] = field(default_factory=list)
    shapes: dict[Node, tuple[str, ...]] = field(default_factory=dict)
    limit: Node | None = None
    declared: dict[str, Any] = field(default_factory=dict)
    assumed: list[tuple[str, set[str]]] = field(default_factory=list)
    random: list[str] = field(default_factory=list)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words))

    def add_value(self, value: Value, replaces: bool = False) -> None:
        known = self.values[key(value.head)]
        if replaces and self.is_closed(value.tree):
            known[:] = [o for o in known if o.head != value.head and not _arguments(value, o.head)]
        known.append(value)
        for old in [old for old in known if old.head == value.head][1:-_LATEST]:
            known.remove(old)
        if value.is_passing:
            self.case |= {relation(value.head, "=", value.tree)}

    def forget(self, quantities: Collection[Node]) -> None:
        for quantity in quantities:
            known = self.values[key(quantity)]
            known[:] = [value for value in known if value.head != quantity]

    def add_law(self, variable: Node, law: Node, place: Place) -> None:
        """Note a law. What was said of the variable under another law no longer holds."""
        known = self.laws[variable]
        if known and known[-1].tree != law:
            for values in self.values.values():
                values[:] = [value for value in values if variable not in walk(value.head)]
        known.append(Stated(law, place, self.section, self.display))

    def law_of(self, variable: Node) -> Node:
        """Return the latest law of a variable, unless rival laws were stated together."""
        known = self.laws.get(variable, [])
        latest = {stated.tree for stated in known if stated.display == known[-1].display}
        return latest.pop() if len(latest) == 1 else Node("unknown")

    def add_relation(self, fact: Node, place: Place) -> None:
        self.relations.append(Stated(fact, place, self.section, self.display))

    def add_bounds(self, facts: list[Node]) -> None:
        """Note the ranges that one formula gives. They replace the earlier ones of those names."""
        self.bounds = with_bounds(self.bounds, facts)
        self.case |= {*filter(is_bound, facts)}
        self.ranged |= names(*filter(is_bound, facts))
        for part in names(*filter(is_bound, facts)):  # a letter with a new range is a new variable
            known = self.values.get(part, [])
            known[:] = [value for value in known if value.section == self.section]

    def start_section(self) -> None:
        """Forget what seldom outlasts its section: cases, means, and bounds other than signs."""
        for values in self.values.values():
            values[:] = [v for v in values if not (v.case >= IN_WORDS or v.head.kind == "moment")]
        self.bounds = {
            bounded: facts
            for bounded, facts in self.bounds.items()
            if any(ZERO in fact.args or fact.text == "integer" for fact in facts)
        }
        self.section, self.words = self.section + 1, ""
        self.arrays, self.relations, self.first_use, self.ranged = set(), [], {}, set()

    def leave_case(self) -> None:
        for values in self.values.values():
            values[:] = [v._replace(is_remote=True) if v.is_special else v for v in values]

    def end_display(self) -> None:
        self.display, self.case = self.display + 1, frozenset()
        for values in self.values.values():
            values[:] = [value for value in values if not value.is_passing]

    def is_closed(self, tree: Node) -> bool:
        """Say whether a formula holds no function, mean or range that is not defined."""
        try:
            meaning = Meaning([self.expand(tree)[0]], Usage(self.declared))
        except InputError:
            return False
        return not (meaning.gaps or any(map(_is_unknown, walk(*meaning.trees))))

    def values_of(self, tree: Node) -> list[Value]:
        """Return what a quantity was set equal to, with its own arguments put in, oldest first."""
        matches = ((value, _arguments(value, tree)) for value in self.values.get(key(tree), []))
        return [
            value._replace(tree=substitute(value.tree, given))
            for value, given in matches
            if given or value.head == tree
        ]

    def expand(
        self, tree: Node, kept: Collection[Node] = (), is_oldest: bool = False
    ) -> tuple[Node, list[Value]]:
        """Put in the latest value of each quantity. Return the result and the values used."""
        used: list[Value] = []
        room = MAX_NODES

        def visit(part: Node, active: frozenset[Node], kept: frozenset[Node]) -> Node:
            nonlocal room
            room -= 1
            part = self._at_a_point(part)
            skipped = part.kind in ("apply", "moment")
            is_whole = (
                any(v.head == part for v in self.values.get(key(part), [])) and part not in kept
            )
            inside = part
            if part.kind != "name" and not is_whole:
                args = (visit(arg, active, kept) for arg in part.args[skipped:])
                inside = part._replace(args=(*part.args[:skipped], *args))
            is_kept = part in kept or (part.kind in ("^", "call") and part.args[0] in kept)
            if is_kept or room < 0 or not is_quantity(inside) or key(inside) in active:
                return inside
            values = [
                value for value in self.values_of(inside) if not active & set(walk(value.tree))
            ]
            if not values:
                return inside
            used.append(value := max(values if is_oldest else values[::-1], key=_is_explicit))
            inner = visit(value.tree, active | {key(inside)}, kept | set(_variables(value.tree)))
            return Node("()", "(", (inner,))

        return visit(tree, frozenset(), frozenset({*kept, *_variables(tree)})), used

    def is_a_term(self, part: Node) -> bool:
        """Say whether a name such as d₁ may be a term of a sequence that is defined as dₙ."""
        is_numbered = [index.text.isdigit() and index.text != "0" for index in part.args] == [True]
        known = self.values.get(key(part), []) if is_numbered else []
        return any(value.head.args[0] in free(value.tree) for value in known)

    def _at_a_point(self, tree: Node) -> Node:
        """Set the variable of f′(μ) apart from a μ that the definition of f holds already."""
        if tree.kind != "diff" or len(tree.args) > 3 or tree.args[0].kind != "apply":
            return tree
        value, x, order = tree.args
        known = self.values.get(key(value), [])
        if x not in value.args or not any(x in free(v.tree) - free(v.head) for v in known):
            return tree
        fresh = name("t0")
        return node("Subs", node("diff", substitute(value, {x: fresh}), fresh, order), fresh, x)

    def is_current(self, value: Value) -> bool:
        """Say whether a value can be relied on: it is for no other case, section or number."""
        known = self.values[key(value.head)]
        cases = {old.case for old in known if old.case and not old.is_passing}
        is_elsewhere = any(fact.text == "=" or not fact.args for fact in value.case - self.case)
        is_only = len({old.section for old in known}) == 1
        is_letter = value.head.kind == "name" and len(value.head.text) == 1  # letters are reused
        is_lasting = is_only and not is_letter and value.tree.kind != "number"
        is_near = value.section == self.section or is_lasting
        if not is_near or len(cases) > 1 or is_elsewhere or value.is_remote:
            return False
        # Values in different names make an equation between those names.
        own = {old.tree for old in known if old.head == value.head and not old.is_passing}
        closed = filter(self.is_closed, own if len(own) > 1 else ())
        return len({frozenset(stems(self.expand(tree)[0])) for tree in closed}) < 2


def _is_unknown(part: Node) -> bool:
    is_unsaid = part.kind == "name" and " " in part.text
    return is_unsaid or part.kind in ("apply", "moment", "over", "dots", "unread")


def key(tree: Node) -> Node:
    """Return what the values of a quantity are kept under, whatever its arguments."""
    if tree.kind == "apply":
        return Node("apply", tree.text, tree.args[:1])
    return name(tree.text, *[ZERO] * len(tree.args)) if tree.kind == "name" else tree


def _is_explicit(value: Value) -> bool:
    """Say whether a value holds nothing unknown but the usual special functions."""
    unknown = filter(_is_unknown, walk(value.tree))
    return all(part.kind == "apply" and part.args[0].text in "ΓψΦB" for part in unknown)


def _variables(tree: Node) -> Iterator[Node]:
    for part in walk(tree):
        if part.kind in BINDERS:
            yield part.args[1]
        elif part.kind == "diff":
            yield from (x for variable in part.args[1::2] for x in (variable, *free(variable)))


def _arguments(value: Value, tree: Node) -> dict[Node, Node]:
    """Match f(2t) to a definition of f(x), or yⱼ to one of yᵢ. Return what each parameter is."""
    head, is_function = value.head, tree.kind == "apply"
    if len(head.args) != len(tree.args) or tree.kind not in ("name", "apply"):
        return {}
    pairs = zip(head.args[is_function:], tree.args[is_function:], strict=True)
    changes = {old: bare(new) for old, new in pairs if old != new}
    for old, new in changes.items():
        if old.kind != "name" or new.kind in ("label", "relation", "dots"):
            return {}
        if not is_function:
            fits = old.text in "ijkl" or (old in free(new) and old in free(value.tree))
            fits &= new not in free(value.tree) - free(head)  # aᵢ = xᵢ - xⱼ says nothing of aⱼ
        elif head.args[0].text in _DENSITIES:  # p(y) and p(θ) are different functions
            fits = not names(new)
        else:
            has_entries = any(part.args and part.text == old.text for part in free(value.tree))
            is_label = old.text[0].isupper() or (names(value.tree) and old not in free(value.tree))
            fits = not (is_label or has_entries)  # h(X) is no function of X's value
        if not fits or head.args.count(old) > 1:
            return {}
    return changes
