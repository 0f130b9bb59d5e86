"""Where each part of a claim stands: the evidence on which its signs and letters are read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from symgeom.algebra.latex.spelling import OF_ARRAYS
from symgeom.algebra.latex.tree import ONE, ZERO, Node, bare, free, walk


class Uses:
    """An index of the parts of some formulas.

    Attributes
    ----------
    texts : set of str
        Every letter, function and sign.
    free : set of Node
    pairs : list of (Node, Node)
        The factors that stand side by side.
    sides : list of (Node, Node)
        The sides of each relation. `named` are the left ones.
    """

    def __init__(self, trees: Sequence[Node]) -> None:
        self.trees = trees
        self._by_kind: dict[str, list[Node]] = defaultdict(list)
        for part in walk(*trees):
            self._by_kind[part.kind].append(part)
        self.texts = {part.text for parts in self._by_kind.values() for part in parts}
        self.free = set().union(*map(free, trees))
        self.pairs = [pair for product in self.of("*") for pair in pairwise(product.args)]
        self.sides = [tuple(map(bare, part.args)) for part in self.of("relation")]
        self.named = {left for left, _ in self.sides}

    def __contains__(self, part: Node) -> bool:
        return part in self.counts

    def of(self, *kinds: str) -> list[Node]:
        """Return the parts of some kinds."""
        return [part for kind in kinds for part in self._by_kind.get(kind, ())]

    def holders(self, part: Node, *kinds: str) -> list[Node]:
        """Return the parts of some kinds of which `part` is an operand."""
        return [holder for holder in self._holders.get(part, ()) if holder.kind in kinds]

    def after(self, factor: Node) -> list[Node]:
        """Return the factors that follow one."""
        return self._following.get(factor, [])

    def is_factor(self, part: Node) -> bool:
        return bool(self.holders(part, "*"))

    def sums_with(self, part: Node) -> list[list[Node]]:
        """Return the terms, without their signs, of each sum in which `part` is one."""
        signed = (part, *self.holders(part, "neg"))
        return [[*map(_unsigned, total.args)] for x in signed for total in self.holders(x, "+")]

    def is_term(self, part: Node) -> bool:
        return any(self.holders(x, "+") for x in (part, *self.holders(part, "neg")))

    @cached_property
    def counts(self) -> Counter[Node]:
        return Counter(walk(*self.trees))

    @cached_property
    def _holders(self) -> dict[Node, list[Node]]:
        found = defaultdict(list)
        for holder in self.counts:
            for part in set(map(bare, holder.args)):
                found[part].append(holder)
        return found

    @cached_property
    def _following(self) -> dict[Node, list[Node]]:
        found = defaultdict(list)
        for left, right in self.pairs:
            found[left].append(right)
        return found

    @cached_property
    def functions(self) -> set[Node]:
        return {part.args[0] for part in self.of("apply")}

    @cached_property
    def arguments(self) -> set[Node]:
        """What the functions without a known meaning are applied to."""
        unknown = (part for part in self.of("apply") if part.args[0].text not in OF_ARRAYS)
        return {bare(arg) for part in unknown for arg in part.args[1:]}

    @cached_property
    def values(self) -> set[Node]:
        """The names that stand as values, and not only in scripts or in a range."""
        return {part for tree in self.trees for part in _values(tree)}

    @cached_property
    def exponents(self) -> set[Node]:
        """Every part of the exponents of e."""
        powers = (p for p in self.of("^", "call") if p.text == "exp" or p.args[0].text == "e")
        return set(walk(*(power.args[-1] for power in powers)))


def as_indices(mark: Node) -> list[Node]:
    """Return the indices in a superscript that has their form: 0, 1, k, k + 1 or ij."""
    mark = bare(mark)
    if mark.kind == "+" and len(mark.args) == 2 and _unsigned(mark.args[1]).kind == "number":
        mark = mark.args[0] if mark.args[0].kind == "name" else mark
    parts = list(mark.args) if mark.kind == "*" and not mark.text.strip() else [mark]
    letters = [p for p in parts if p == ZERO or (p.kind, len(p.text), p.args) == ("name", 1, ())]
    return parts if letters == parts or mark == ONE else []


def _unsigned(term: Node) -> Node:
    return bare(term.args[0] if term.kind == "neg" else term)


def _values(tree: Node) -> Iterator[Node]:
    args = tree.args
    if tree.kind == "name":
        yield tree
        args = ()
    elif tree.kind == "^" and args[0].kind == "name" and args[0].text != "e":
        args = () if as_indices(args[1]) else args
    elif tree.kind == "relation" and tree.text != "=":
        args = tuple(side for side in args if side.kind != "name")
    elif tree.kind in ("Sum", "Product"):
        args = args[0], *args[2:]
    elif tree.kind in ("apply", "moment") or tree.text == "integer":
        args = args[1:]
    elif tree.kind == "prime" and args[0].kind == "name":
        args = ()
    for arg in args:
        yield from _values(arg)
