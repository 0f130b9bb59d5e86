"""Put a step into the plain grammar, with the context that it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symgeom.algebra import shapes as declarations
from symgeom.algebra.cursor import by_name
from symgeom.algebra.latex.meaning import Meaning
from symgeom.algebra.latex.tree import (
    INFINITY,
    Node,
    bare,
    call,
    difference,
    free,
    name,
    node,
    number,
    relation,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.latex.writer import Writer
from symgeom.algebra.statistics import LAWS
from symgeom.documents import arrays
from symgeom.documents.memory import Memory
from symgeom.documents.quantities import names, stem, with_bounds

_ZERO, _ONE = number(0), number(1)
_ORDERS = ("O", "o", "𝒪")
_NEEDS_POSITIVE = ("log", "sqrt", "gamma", "beta", "digamma", "trigamma", "abs", "factorial")
_NEEDS_WHOLE = ("factorial", "factorial2", "binomial", "sin", "cos", "floor", "ceiling")
# Laws whose parameters are written in one way only. Gamma and Exponential have two.
_UNAMBIGUOUS = "Normal Uniform Beta Binomial Bernoulli Poisson StudentT ChiSquared FDistribution"
_SIGNED = ("mean", "mu", "x0", "left", "right")
_INDEPENDENT = r"(?<!not )\bindependent\b|\bi\.?i\.?d\b"
_SYMMETRIC = r"symmetric|covariance|precision|definite"
_EVIDENCE = {"digamma": "digamma|polygamma", "trigamma": "trigamma|polygamma", "beta": "beta func"}
_EVIDENCE |= {"normcdf": "normal|gaussian", "normpdf": "normal|gaussian", "zeta": "zeta|riemann"}


@dataclass(frozen=True)
class Claim:
    """A statement for `verify`.

    Attributes
    ----------
    usual : tuple of str
        Conditions that authors leave unsaid: a logarithm's argument is positive, n! has a whole n.
    doubts : tuple of str
        Why a counterexample would not refute the step.
    """

    text: str
    assuming: tuple[str, ...] = ()
    symbols: tuple[Any, ...] = ()
    random: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()
    doubts: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return self.text + f", assuming {' and '.join(self.assuming)}" * bool(self.assuming)

    def narrowed(self) -> "Claim":
        return replace(self, assuming=(*self.assuming, *self.usual), usual=())

    def doubting(self, *doubts: str) -> "Claim":
        return replace(self, doubts=(*self.doubts, *doubts))


class Wording:
    """The plain text of one relation, in the context of a paper.

    With `uses_prose`, it takes the laws, the independence and the symmetry that the paper states.
    """

    def __init__(self, statement: Node, given: list[Node], memory: Memory) -> None:
        self.memory, self.given = memory, given
        self.usage = Usage(memory.declared)
        self.shapes = arrays.shapes([statement], memory.arrays, memory.shapes, self.usage)
        self.meaning = Meaning([statement], self.usage, self.shapes)
        self.writer = Writer(self.meaning, self.shapes)
        self.unknown: list[str] = []
        self.tree = rewrite(self.meaning.trees[0], self.opaque)
        self.text = self.writer.text(self.tree)

    def opaque(self, tree: Node) -> Node | None:
        """Make a name of an unknown function's value, which is faster to try than a function."""
        if tree.kind != "apply" or tree.args[0].text in _ORDERS:
            return None
        self.unknown.append(self.writer.shown(tree))
        is_random = any(tree in walk(*p.args[1:]) for p in self.writer.parts if p.kind == "moment")
        if is_random or set(walk(*tree.args[0].args, *tree.args[1:])) & self.writer.variables:
            return None
        return name(self.unknown[-1].replace(" ", ""))

    def words(self, parts: set[Node]) -> list[str]:
        return sorted({self.writer.text(part).strip("`") for part in parts})

    def claim(self, uses_prose: bool = False) -> Claim:
        memory, present = self.memory, names(self.tree)
        random = self.random()
        laws = dict(self.laws(random)) if uses_prose else {}
        present |= names(*laws.values())
        bounds = with_bounds(memory.bounds, self.given)
        facts = [f for key, found in bounds.items() if key <= present - random for f in found]
        facts += [f for f in self.parameter_ranges() if names(f) <= present]
        facts = [fact for fact in facts if not any(map(self.writer.sizes.of, names(fact)))]
        facts += [relation(variable, "~", law) for variable, law in laws.items()]
        limit, limit_doubts = self.limit()
        assuming = [self.writer.text(fact) for fact in dict.fromkeys([*facts, *limit])]
        spelled = {*self.words(present), *(part.text for part in present)}
        assuming += [text for text, used in memory.assumed if used & spelled]
        if uses_prose:
            assuming += self.in_words(random)
        ranged = names(*facts, *limit) | random
        ranged |= {p for p in present for _, used in memory.assumed if used & {*self.words({p})}}
        usual = [self.writer.text(fact) for fact in self.usual(ranged)]
        return Claim(
            self.text,
            tuple(assuming),
            self.symbols(),
            tuple(self.words(random - laws.keys())),
            tuple(dict.fromkeys(usual)),
            (*self.doubts(random, laws), *limit_doubts),
        )

    def symbols(self) -> tuple[Any, ...]:
        found = [s for s in self.memory.declared.values() if not isinstance(s, sp.Symbol)]
        for part in sorted(self.shapes.keys() & set(walk(self.tree))):
            sizes = [self.writer.sizes.size(size) for size in self.writer.sizes.of(part)]
            shape = declarations.declarations(f"x_x[{','.join(sizes[: 1 + (sizes[1:] != ['1'])])}]")
            found.append(declarations.array(self.words({part})[0], shape[0].shape))
        return tuple(by_name(found).values())

    def random(self) -> set[Node]:
        """Return the names under a mean that are random, and not its constants."""
        moments = [part for part in walk(self.tree) if part.kind == "moment"]
        outside = names(substitute(self.tree, dict.fromkeys(moments, _ONE)))
        found: set[Node] = set()
        for moment in moments:
            inside = {p for p in names(*moment.args[1:]) if not _is_index(p, moment)}
            stated = {p for p in inside if p in self.memory.laws or self.is_declared_random(p)}
            capitals = {p for p in inside if p.text[0].isupper() and p.text[0].isascii()}
            capitals |= {p for p in inside if name(p.text.upper()) in self.memory.laws}
            if self.memory.random and stated:
                capitals -= outside
            found |= (
                stated | capitals or inside - outside or (inside if len(inside) == 1 else set())
            )
        return found

    def is_declared_random(self, part: Node) -> bool:
        spellings = {*self.words({part}), part.text}
        laws = {text.partition("~")[0].strip() for text, _ in self.memory.assumed if "~" in text}
        return bool(spellings & {*self.memory.random, *laws})

    def is_lawful(self) -> bool:
        """Say whether the paper has said enough of the random names to compute their means."""
        random = self.random()
        return bool(dict(self.laws(random))) or any(map(self.is_declared_random, random))

    def is_in_doubt(self, tree: Node) -> bool:
        """Say whether ψ(x) or the like may be the author's own function."""
        meaning = self.meaning.conventions.get(word := tree.args[0].text if tree.args else "")
        return bool(meaning) and not self.is_usual(
            word, is_defining=all(p.kind == "name" for p in tree.args)
        )

    def is_usual(self, word: str, is_defining: bool = False) -> bool:
        """Say whether the paper confirms a name's usual meaning, or gives no ground to doubt it."""
        pattern = _EVIDENCE.get(self.meaning.conventions[word])
        has_gamma = any(part.text in ("gamma", "erf", "erfc") for part in walk(self.tree))
        is_unspoken = word not in self.memory.mentioned and not is_defining
        return bool(pattern and (has_gamma or is_unspoken or self.memory.says(pattern)))

    def laws(self, random: set[Node]) -> Iterator[tuple[Node, Node]]:
        for variable in sorted(random):
            own = [f.args[1] for f in self.given if f.text == "~" and f.args[0] == variable]
            law = (own or [self.memory.law_of(variable)])[-1]
            if law.kind == "law" and len(law.args) == len(LAWS.get(law.text, "").split()):
                if law.text == "Gamma" and law.args[1].text not in ("θ", "s"):  # a rate
                    law = law._replace(args=(law.args[0], node("/", _ONE, law.args[1])))
                (law,) = Meaning([law], self.usage).trees
                if not any(self.writer.sizes.of(part) for part in walk(law)):
                    yield variable, law

    def parameter_ranges(self) -> Iterator[Node]:
        """Yield what the stated laws imply of their parameters."""
        for stated in (s for known in self.memory.laws.values() for s in known):
            law = stated.tree
            if stated.section != self.memory.section and len(self.memory.laws) > 1:
                continue
            roles = LAWS.get(law.text, "").split()
            for role, value in (
                zip(roles, law.args, strict=False) if len(roles) == len(law.args) else ()
            ):
                value = value.args[0] if value.kind == "^" and role == "std" else value
                if value.kind == "name" and role not in _SIGNED:
                    yield relation(value, ">", _ZERO)
                    yield from [relation(value, "<", _ONE)] * (role == "p")
                    yield from [call("integer", value)] * (role == "n")
            if law.text == "Uniform" and len(law.args) == 2 and names(law):
                yield relation(law.args[0], "<", law.args[1])

    def in_words(self, random: set[Node]) -> Iterator[str]:
        """Yield the independence and the symmetry that the section's prose speaks of."""
        if (len(random) > 1 or any(p.args for p in random)) and self.memory.says(_INDEPENDENT):
            yield f"independent({', '.join(self.words(random))})"
        transposed = {bare(p.args[0]) for p in walk(self.tree) if p.kind == "T"}
        for part in sorted(self.shapes.keys() & names(self.tree) - transposed):
            rows, columns = map(self.writer.sizes.find, self.writer.sizes.of(part))
            if rows == columns and self.memory.says(_SYMMETRIC):
                yield f"symmetric({self.writer.text(part)})"

    def limit(self) -> tuple[list[Node], list[str]]:
        """Return the point that an O(...) or a ~ speaks of, and a doubt if it is a guess."""
        terms = [
            p.args[1] for p in walk(self.tree) if p.kind == "apply" and p.args[0].text in _ORDERS
        ]
        if not terms and self.tree.text != "~":
            return [], []
        stated = [fact for fact in (*self.given, self.memory.limit) if fact and fact.text == "->"]
        if stated := [fact for fact in stated if fact.args[0] in free(self.tree)]:
            return stated[:1], []
        variables = names(*terms) or names(self.tree) & {name("n")} or names(self.tree)
        if any("->" in text for text, _ in self.memory.assumed) or len(variables) != 1:
            return [], []
        (x,) = variables
        is_large = x.text in "nN" or not terms or any(p.kind in ("/", "neg") for p in walk(*terms))
        return [relation(x, "->", INFINITY if is_large else _ZERO)], [
            f"no limit is stated for {x.text}"
        ]

    def usual(self, ranged: set[Node]) -> Iterator[Node]:
        """Yield the conditions under which each part is real, for names without a stated range."""
        open_names = {p for p in names(self.tree) - ranged if not self.writer.has_arrays(p)}
        open_names -= {
            i for p in walk(self.tree) if p.kind == "name" for i in p.args if i.text in "ijkl"
        }
        for part in walk(self.tree):
            is_root = (
                part.kind == "^"
                and bare(part.args[1]).kind != "number"
                and bare(part.args[1]) != node("neg", _ONE)
            )
            is_call = part.kind == "call"
            is_whole = part.kind in ("Integral", "Limit") or (
                part.kind == "Sum" and INFINITY in part.args
            )
            is_whole |= part.kind == "Subs" and INFINITY in walk(part.args[2])
            if (
                is_root
                or (is_call and part.text in _NEEDS_POSITIVE)
                or is_whole
                or (part == self.tree and part.text != "=")
            ):
                scope = part.args[0] if is_root else part
                inside = {p for p in walk(scope) if p.kind == "name"} & open_names
                yield from (relation(p, ">", _ZERO) for p in sorted(inside))
                operand = bare(part.args[0])
                if (
                    operand.kind == "+"
                    and any(term.kind == "neg" for term in operand.args)
                    and part.text != "abs"
                ):
                    is_free = names(operand) and not set(walk(operand)) & self.writer.variables
                    if is_free and (is_root or is_call) and not self.writer.has_arrays(operand):
                        yield relation(operand, ">=" if part.text == "factorial" else ">", _ZERO)
            if (is_call and part.text in _NEEDS_WHOLE) or (
                is_root and bare(part.args[0]).kind == "neg"
            ):
                counts = sorted(
                    p for p in names(part) if p.text in "jkmnN" and p in names(self.tree)
                )
                yield from (call("integer", p) for p in counts)
                if part.text == "binomial" and names(part) <= open_names:
                    yield relation(part.args[1], ">=", _ZERO)
                    yield relation(difference(*part.args), ">=", _ZERO)

    def doubts(self, random: set[Node], laws: dict[Node, Node]) -> Iterator[str]:
        memory, present = self.memory, names(self.tree)
        yield from (f"{word} is not defined" for word in self.unknown)
        yield from self.meaning.gaps
        for word, meaning in self.meaning.conventions.items():
            if not self.is_usual(word):
                yield f"{word} is not defined, and was read as {meaning}"
        for variable in sorted(random):
            law, stated = laws.get(variable), memory.laws.get(variable, [])
            if law and not (
                law.text in _UNAMBIGUOUS.split() or law == Node("law", "Exponential", (name("λ"),))
            ):
                yield f"the parameters of {law.text} are written in more than one way"
            elif (
                law
                and stated[-1:]
                and stated[-1].section != memory.section
                and len({s.tree for s in stated}) > 1
            ):
                yield f"{variable.text} has had several laws"
            elif not law and not self.is_declared_random(variable):
                yield f"{self.writer.shown(variable)} is not declared random, and has no known law"
        if any(part.kind == "moment" for part in walk(self.tree)) and not random:
            yield "nothing is said to be random"
        guessed = self.shapes.keys() & present
        if guessed - memory.shapes.keys() or (
            guessed and memory.says(f"{_SYMMETRIC}|orthog|idempot|diagonal|projec")
        ):
            yield f"the properties of {', '.join(self.words(guessed))} are not declared"
        if memory.says(r"\bbits?\b|base.(2|two|10|ten)") and any(
            p.text == "log" for p in walk(self.tree)
        ):
            yield "the logarithm may have another base"
        if memory.says("matri") and not memory.declared:
            for part in sorted(present - guessed - random):
                if part.text.isupper() and part.text != "N" and stem(part) in memory.mentioned:
                    yield f"{self.writer.shown(part)} may be a matrix of undeclared shape"
        letters = [stem(part) for part in present]
        for part in sorted(present):
            is_derived = "\u0304" in part.text or Node("label", "dot") in part.args
            is_total = not part.args and any(
                other.startswith(f"{part.text}_·") for other in letters
            )
            if (is_derived or is_total) and sum(other[0] == part.text[0] for other in letters) > 1:
                yield f"{self.writer.shown(part)} is not defined"


def _is_index(part: Node, tree: Node) -> bool:
    return (
        any(part in walk(*other.args) for other in walk(tree) if other.kind == "name")
        and part.text.islower()
    )
