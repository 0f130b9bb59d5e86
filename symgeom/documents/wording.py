"""Put a step into the plain grammar, with the context that it needs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from symgeom.algebra.latex.meaning import Meaning
from symgeom.algebra.latex.spelling import ORDERS, UNCOMPUTED
from symgeom.algebra.latex.tree import (
    INFINITY,
    ONE,
    ZERO,
    Node,
    bare,
    free,
    name,
    node,
    relation,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage, is_among
from symgeom.algebra.latex.writer import Writer
from symgeom.algebra.statistics import LAWS
from symgeom.documents.memory import Memory
from symgeom.documents.quantities import names, with_bounds
from symgeom.documents.unsaid import parameter_ranges, usual_conditions

SYMMETRIC = "symmetric|covariance|precision|definite"

_INDEPENDENT = r"(?<!not )\bindependent\b|\bi\.?i\.?d\b"
_NO_RANGES: Mapping[Node, list[Node]] = {}


@dataclass(frozen=True)
class Claim:
    """A statement for `verify`. `usual` are conditions that the paper may have left unsaid."""

    text: str
    assuming: tuple[str, ...] = ()
    symbols: tuple[Any, ...] = ()
    random: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()

    def __str__(self) -> str:
        random = f", for random {', '.join(self.random)}" * bool(self.random)
        return (
            self.text + random + f", assuming {' and '.join(self.assuming)}" * bool(self.assuming)
        )

    def narrowed(self) -> "Claim":
        return replace(self, assuming=(*self.assuming, *self.usual), usual=())


class Wording:
    """One relation in the context of a paper. `given` are the relations printed beside it."""

    def __init__(self, statement: Node, given: list[Node], memory: Memory) -> None:
        self.memory, self.given, self.usage = memory, given, Usage(memory.declared)
        self.writer = Writer([statement], self.usage, memory.arrays, memory.shapes)
        self.meaning = self.writer.meaning
        self.shapes = {part: shape for part, shape in self.writer.sizes.arrays.items() if shape}
        #: The values of functions that are not defined.
        self.unknown: list[str] = []
        self.tree = rewrite(self.meaning.trees[0], self._opaque)
        self.text = self.writer.text(self.tree)
        self.moments = [part for part in walk(self.tree) if part.kind == "moment"]

    def _opaque(self, tree: Node) -> Node | None:
        """Make a name of an unknown function's value, which is faster to try than a function."""
        if tree.kind != "apply" or tree.args[0].text in (*ORDERS, *UNCOMPUTED):
            return None
        self.unknown.append(self.writer.shown(tree))
        is_random = any(tree in walk(p) for p in self.writer.parts if p.kind == "moment")
        if is_random or set(walk(*tree.args[0].args, *tree.args[1:])) & self.writer.variables:
            return None
        value = name(self.unknown[-1].replace(" ", ""))
        self.writer.sizes.arrays[value] = self.writer.sizes.of(tree)
        return value

    def word(self, part: Node) -> str:
        return self.writer.text(part).strip("`")

    def words(self, parts: Iterable[Node]) -> list[str]:
        return sorted(set(map(self.word, parts)))

    def claim(
        self, uses_prose: bool = True, ranges: Mapping[Node, list[Node]] = _NO_RANGES
    ) -> Claim:
        """Return the claim, with or without the laws and the properties that the paper states.

        The variables of `ranges` were bound, so nothing that the paper says of their names applies.
        """
        memory, laws = self.memory, self.laws if uses_prose else {}
        present = names(self.tree, *laws.values()) - ranges.keys()
        bounds = with_bounds(memory.bounds, self.given)
        facts = [f for key, found in bounds.items() if key <= present - self.random for f in found]
        for stated in memory.laws.values():
            current = (s.tree for s in stated if s.section == stated[-1].section)
            facts += [f for law in current for f in parameter_ranges(law) if names(f) <= present]
        beside = (f for f in self.given if f.kind == "relation" and f.text[0] in "<>!")
        facts += [fact for fact in beside if set() < names(fact) <= present - self.random]
        facts += [fact for found in ranges.values() for fact in found]
        facts = [fact for fact in facts if not self.writer.sizes.has_arrays(fact)]
        facts += [*(relation(x, "~", law) for x, law in laws.items()), *self.limit[0]]
        spelled = {*self.words(present), *(part.text for part in present)}
        directed = {text: used for text, used in memory.assumed if used & spelled}
        directed = {t: used for t, used in directed.items() if not used & {*self.words(ranges)}}
        ranged = names(*facts) | self.random | ranges.keys()
        ranged |= {p for p in present if any(self.word(p) in used for used in directed.values())}
        assuming = [
            *map(self.writer.text, facts),
            *directed,
            *(self._in_words() if uses_prose else ()),
        ]
        usual = map(self.writer.text, usual_conditions(self.tree, ranged, self.writer))
        declared = (s for s in memory.declared.values() if not isinstance(s, sp.Symbol))
        return Claim(
            self.text,
            tuple(dict.fromkeys(assuming)),
            (*declared, *self.writer.arrays(self.tree).values()),
            tuple(self.words(self.random - laws.keys())),
            tuple(dict.fromkeys(usual)),
        )

    @cached_property
    def random(self) -> set[Node]:
        """The names under a mean that are random, and not its constants."""
        laws, found = self.memory.laws, set[Node]()
        outside = names(substitute(self.tree, dict.fromkeys(self.moments, ONE)))
        for moment in self.moments:
            subscripts = {i for p in walk(moment) if p.kind == "name" for i in walk(*p.args)}
            inside = {p for p in names(moment) if not (p in subscripts and p.text.islower())}
            stated = {p for p in inside if p in laws or self.is_declared_random(p)}
            capitals = {p for p in inside if p.text[0].isascii() and p.text[0].isupper()}
            capitals |= {p for p in inside if name(p.text.upper()) in laws}
            if stated:  # a matrix is a capital by custom, whether it is random or not
                capitals -= {p for p in outside if self.memory.random or self.writer.sizes.of(p)}
            found |= (
                stated | capitals or inside - outside or (inside if len(inside) == 1 else set())
            )
        return found

    def is_declared_random(self, part: Node) -> bool:
        laws = {text.partition("~")[0].strip() for text, _ in self.memory.assumed if "~" in text}
        return self.word(part) in (words := {*self.memory.random, *laws}) or is_among(part, words)

    @cached_property
    def laws(self) -> dict[Node, Node]:
        """The known law of each random name. A gamma law has a rate, unless that is θ or s."""
        found = {}
        for variable in sorted(self.random):
            law = self.memory.law_of(variable)
            if law.kind == "law" and len(law.args) == len(LAWS.get(law.text, "").split()):
                if law.text == "Gamma" and law.args[1].text not in ("θ", "s"):
                    law = law._replace(args=(law.args[0], node("/", ONE, law.args[1])))
                (law,) = Meaning([law], self.usage).trees
                self.writer.sizes.of(relation(variable, "~", law))  # this sizes its I
                if self.writer.sizes.of(law) or not self.writer.sizes.has_arrays(law):
                    found[variable] = law
        return found

    def is_lawful(self) -> bool:
        """Say whether the paper has said enough of the random names to compute their means."""
        return bool(self.laws) or any(map(self.is_declared_random, self.random))

    def _in_words(self) -> Iterator[str]:
        """Yield the independence and the symmetry that the section's prose speaks of."""
        are_several = len(self.random) > 1 or any(part.args for part in self.random)
        if are_several and self.memory.says(_INDEPENDENT):
            yield f"independent({', '.join(self.words(self.random))})"
        transposed = {bare(part.args[0]) for part in walk(self.tree) if part.kind == "T"}
        for part in sorted(self.shapes.keys() & names(self.tree) - transposed):
            sizes = set(map(self.writer.sizes.find, self.writer.sizes.of(part)))
            if len(sizes) == 1 and self.memory.says(SYMMETRIC):
                yield f"symmetric({self.writer.text(part)})"

    @cached_property
    def limit(self) -> tuple[list[Node], bool]:
        """The point that an O(...) or a ~ speaks of, and whether that is a guess."""
        calls = (part.args for part in walk(self.tree) if part.kind == "apply")
        terms = [term for head, term, *_ in calls if head.text in ORDERS]
        if not terms and self.tree.text != "~":
            return [], False
        for fact in filter(None, [*self.given, self.memory.limit]):
            if fact.text == "->" and fact.args[0] in free(self.tree):
                return [fact], False
        variables = names(*terms) or names(self.tree) & {name("n")} or names(self.tree)
        if any("->" in text for text, _ in self.memory.assumed) or len(variables) != 1:
            return [], False
        (x,) = variables
        is_large = x.text in "nN" or not terms or any(p.kind in ("/", "neg") for p in walk(*terms))
        return [relation(x, "->", INFINITY if is_large else ZERO)], True
