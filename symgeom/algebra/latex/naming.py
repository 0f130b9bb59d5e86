"""Give each name of a claim one spelling in the plain grammar, and its shape."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from symgeom.algebra.latex.arrays import fitted, guessed_shapes
from symgeom.algebra.latex.dots import collected
from symgeom.algebra.latex.meaning import Meaning
from symgeom.algebra.latex.sizes import Shape, Sizes
from symgeom.algebra.latex.spelling import ORDERS, UNCOMPUTED
from symgeom.algebra.latex.tree import (
    AT,
    BINDERS,
    DOTS,
    ORDERED,
    PARTINGS,
    ZERO,
    Node,
    bare,
    free,
    name,
    node,
    number,
    rewrite,
    walk,
)
from symgeom.algebra.latex.usage import Usage, spelled
from symgeom.algebra.shapes import array, declarations
from symgeom.algebra.tokens import NAME
from symgeom.algebra.vocabulary import CONSTANTS
from symgeom.errors import InputError

DECLARE = 'Declare the shapes, as in symbols="A[n,n] x[n]"'


class Naming:
    """Spells the names of one claim. A subclass writes the formulas.

    What it cannot write faithfully is added to the `gaps` of the meaning, or raises `InputError`.
    """

    def __init__(
        self,
        trees: Sequence[Node],
        usage: Usage,
        known: Collection[Node] = (),
        stated: Mapping[Node, Shape] | None = None,
    ) -> None:
        """`known` are arrays elsewhere. No shape is guessed if `stated` is None."""
        guessed = {} if stated is None else guessed_shapes(trees, known, stated, usage)
        self.meaning = meaning = Meaning(trees, usage, guessed)
        self.usage, self.sizes = usage, Sizes(meaning.trees, usage, guessed)
        if stated is not None:
            self.sizes = fitted(meaning.trees, self.sizes)
        self.is_faithful = True  # false if the text, read as it stands, would say something else
        self.parts = list(walk(*meaning.trees))
        self.variables = {p.args[1] for p in self.parts if p.kind in (*BINDERS, "diff")}
        self.indices = {p.args[1] for p in self.parts if p.kind in ("Sum", "Product")}
        self.moving = {p.args[1] for p in self.parts if p.kind in ("Limit", "Integral", "Subs")}
        self.free = set().union(*map(free, meaning.trees)) | self.variables
        self.paired = {p.text for p in self.parts if p.kind == "name" and len(p.args) == 2}
        self.points: set[Node] = set()  # the variables of sup and the like, as they are written
        self.patterns: dict[Node, set[str]] = defaultdict(set)
        for part in self.parts:
            if part.kind == "apply":
                self.patterns[part.args[0]].add(_pattern(part))
        if misfits := self.sizes.misfits:
            message = f"the vectors, matrices and numbers do not fit together. {DECLARE}"
            is_declared = all(map(usage.declaration, free(node("+", *misfits))))
            if stated is None or is_declared or {p.kind for p in misfits} & {"T", "^", "entry"}:
                raise InputError(f"{message}.")
            self.gap(message, False)

    def arrays(self, *trees: Node) -> dict[Node, Any]:
        """Return a declaration for each array of these formulas whose shape was not declared."""
        found = {}
        for part in sorted(self.sizes.arrays.keys() & set(walk(*trees))):
            if sizes := [self.sizes.size(size) for size in self.sizes.of(part)]:
                axes = sizes[:1] if sizes[1] == "1" else sizes
                model: Any = declarations(f"x_x[{','.join(axes)}]")[0]  # for the sizes alone
                found[part] = array(self.spelling(part), model.shape)
        return found

    def text(self, tree: Node) -> str:
        raise NotImplementedError

    def shown(self, tree: Node) -> str:
        raise NotImplementedError

    def listing(self, trees: tuple[Node, ...]) -> str:
        raise NotImplementedError

    def gap(self, message: str, is_faithful: bool = True) -> None:
        self.meaning.gaps.append(message)
        self.is_faithful &= is_faithful

    def application(self, tree: Node) -> str:
        head, args = tree.args[0], tuple(_leaves(tree.args[1:]))
        if head.text in ORDERS and not head.args:
            return f"{head.text.replace('𝒪', 'O')}({self.listing(args)})"
        word = self.usage.declaration(head) or self.spelling(head, is_function=True)
        if word in UNCOMPUTED - self.usage.declared.keys():
            self.gap(f"{word} is not computed. Write out its formula", False)
            return f"{word}({self.listing(tree.args[1:])})"
        pattern = _pattern(tree)
        if (
            len(self.patterns[head]) > 1
            or head in self.free
            or (self.usage.is_number(head) and self.usage.declaration(head))
            or set(pattern) - set("(·,)")
        ):
            word += pattern
        if self.sizes.has_arrays(tree):
            self.gap(f"{head.text} takes or gives an array. Write out its formula", False)
        if word not in self.usage.declared and (len(head.text.rstrip("′")) > 2 or "⋯" in word):
            what = head.text.split()[0]
            self.gap(f"{what} is not a known function. Write out its formula")
        elif word not in self.usage.declared and (
            "(" in word or head.text[0] not in "fghpquvwxyFG"
        ):
            self.usage.doubts.add(f"{head.text} is not defined. Write f for an arbitrary function")
        is_short = (
            re.fullmatch(r"\w(_.+)?", word) and re.fullmatch(NAME, word) and word not in CONSTANTS
        )
        return f"{word if is_short else quoted(word)}({self.listing(args)})"

    def name(self, tree: Node) -> str:
        if tree == name("i") and "i" in self.meaning.conventions:
            return "sqrt(-1)"
        if tree.text == "±":
            self.gap("± stands for two formulas. State one for each sign")
        elif " of " in tree.text:
            self.gap(f"the {tree.text} is not given. State both ends of the range")
        elif {*tree.text.removeprefix("any ")} & {*" ([|\\∇"} and not self.usage.declaration(tree):
            self.gap(f"{tree.text} is not defined")
        stem = tree._replace(args=())
        indices = free(tree) - {tree}
        is_indexed = not indices.isdisjoint(self.indices | self.points)
        word = None if is_indexed and self.usage.shape(stem) else self.usage.declaration(tree)
        if word is None and not self.sizes.of(tree) and (entry := self.entry(tree)):
            return entry
        if (is_indexed or indices & self.moving) and self.sizes.of(tree):
            self.gap(f"{tree.text} is an array with an index. Use its entries", False)
        word = word or self.spelling(tree)
        is_plain = re.fullmatch(NAME, word) and word not in (*CONSTANTS, "and", "or", "not")
        if is_indexed and not (is_plain and indices.isdisjoint(self.points)):
            labels = (p.text.title() for p in tree.args if p.kind == "label")
            signs = "".join(labels) if any(map(_is_sign, tree.args)) else ""
            base = word.partition("_")[0] + signs
            is_taken = stem in self.free or stem in self.patterns or base in CONSTANTS
            kin = (p for p in self.parts if p.text == tree.text and p.args and p.kind == "name")
            if is_taken and any(p != tree for p in kin):
                self.gap(f"{base} has two meanings. Rename the one without index")
            base = base if len(base) == 1 and not is_taken else quoted(base + "_" * is_taken)
            return f"{base}[{self.listing(self.subscripts(tree))}]"
        return word if is_plain else quoted(word)

    def variable(self, tree: Node) -> str:
        """Return the plain name of which a name is an entry, or else its own."""
        return re.sub(r"\[[^`]*\]$", "", self.name(tree)).strip("`")

    def entry(self, tree: Node) -> str:
        """Return xᵢ or Λₖ,ᵢⱼ as an entry, if it starts with the name of an array of that rank."""
        for start in range(len(tree.args)):
            whole, rest = (
                tree._replace(args=tree.args[:start]),
                tree._replace(args=tree.args[start:]),
            )
            shape, indices = self.sizes.of(whole), self.subscripts(rest)
            is_counted = all(
                index.kind not in ("label", "neg") and index not in (ZERO, name("S"))
                for index in rest.args
            )
            is_counted &= whole._replace(args=(*whole.args, ZERO)) not in self.free  # X₀, X₁
            if is_counted and len(indices) == len(shape) - ("1" in shape) > 0:
                return f"{self.name(whole)}[{self.listing(indices)}]"
        return ""

    def subscripts(self, tree: Node) -> tuple[Node, ...]:
        """Return the indices of a name. The 12 of a₁₂ is two of them beside aᵢⱼ."""
        indices = tuple(_folded(index) for index in tree.args if index.kind != "label")
        if len(indices) == 1 and indices[0].kind == "number" and len(indices[0].text) == 2:
            is_matrix = "1" not in (self.sizes.of(tree._replace(args=())) or ("1",))
            if is_matrix or tree.text in self.paired:
                return tuple(map(number, indices[0].text))
        return indices

    def spelling(self, tree: Node, is_function: bool = False) -> str:
        """Return the name of an undeclared symbol. Labels join the stem if there are indices."""
        stem = tree.text if is_function or tree.text == "π" else spelled(tree.text)
        labels = [part.text for part in tree.args if part.kind == "label"]
        indices = [self.text(index).replace(" ", "") for index in self.subscripts(tree)]
        if any(map(_is_sign, tree.args)):
            parts = [
                PARTINGS.get(p, p.text) if p.kind == "label" else self.shown(p) for p in tree.args
            ]
            signs = [_is_sign(part) for part in tree.args]
            commas = ["", *("" if any(pair) else "," for pair in pairwise(signs))]
            inner = "".join(comma + part for comma, part in zip(commas, parts, strict=True))
            return stem + "_{" + re.sub(r"[ \\]", "", inner) + "}"
        if not indices:
            return "_".join([stem, *labels])
        subscript = re.sub(r"(?<=\d)\*(?=[a-z])|`", "", ",".join(indices))
        if labels and tree.args[-1].kind != "label" and not {AT, ORDERED} & {*tree.args}:
            labels = [part.text if part.kind == "label" else "i" for part in tree.args]  # n₊ⱼ
        stem += "".join(label[0].upper() + label[1:] for label in labels)
        return f"{stem}_{subscript}" if subscript.isalnum() else f"{stem}_{{{subscript}}}"


def _is_sign(part: Node) -> bool:
    """Say whether a part of a subscript is a sign that no word replaces, as in t|s and [k]."""
    return part in PARTINGS or (part.kind == "label" and not part.text.isalnum())


def _folded(index: Node) -> Node:
    """Return (k + 1) - 1 as k, so that both name one term."""
    is_nested = index.kind == "+" and any(bare(term).kind == "+" for term in index.args)
    return rewrite(index, collected) if is_nested else index


def quoted(word: str) -> str:
    return f"`{word.replace('`', '')}`"


def is_structure(tree: Node) -> bool:
    return tree.kind in ("relation", "and", "or", "law") or (
        tree.kind == "()" and len(tree.args) > 1
    )


def _leaves(trees: tuple[Node, ...]) -> Iterator[Node]:
    """Yield the quantities among a function's arguments: X and 0 for p(X = 0)."""
    for tree in trees:
        if is_structure(tree):
            yield from _leaves(tree.args)
        elif tree != DOTS:
            yield tree


def _pattern(tree: Node) -> str:
    """Return what is left of an application without its quantities, as (·|·=·)."""
    is_whole = tree.kind == "apply"
    mark = tree.text if tree.kind == "relation" else ","
    marks = tree.text if is_whole and tree.text else [mark] * len(tree.args)
    items = [
        _pattern(arg) if is_structure(arg) else "⋯" if arg == DOTS else "·"
        for arg in tree.args[is_whole:]
    ]
    inner = "".join(item + mark for item, mark in zip(items[:-1], marks, strict=False)) + items[-1]
    return f"({inner})" if tree.kind != "relation" else inner
