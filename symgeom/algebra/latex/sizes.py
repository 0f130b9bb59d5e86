"""The shape of each part of a formula. Sizes that are not given follow from products and sums."""

from collections.abc import Iterable, Mapping
from itertools import count

from symgeom.algebra.latex.spelling import NORMAL_LAWS, ORDERS
from symgeom.algebra.latex.tree import DOTS, TWO, ZERO, Node, bare, walk
from symgeom.algebra.latex.usage import Usage

#: Rows and columns, or nothing for a number. A size that starts with ? is still to be found.
Shape = tuple[str, ...]

_OF_SQUARES = ("det", "tr", "abs")
_TO_NUMBERS = (*_OF_SQUARES, "norm", "dot", "indicator", "max", "min", "logsumexp")
_LIKE_THE_FIRST = ("()", "neg", "/", "^", "Sum", "Product", "Integral", "Limit", "Subs", "cases")


def key(tree: Node) -> Node:
    """Return what a shape is noted for: a name, or all the values of a function."""
    return Node("apply", tree.args[0].text) if tree.kind == "apply" and tree.args else tree


class Sizes:
    """Finds shapes by unification.

    `misfits` are the operations that do not suit the kinds of their operands, such as the sum of a
    number and a vector. Sizes that disagree are left for the parser to refuse.
    """

    def __init__(self, trees: Iterable[Node], usage: Usage, arrays: Mapping[Node, Shape]) -> None:
        self.usage, self.arrays = usage, dict(arrays)
        self.equal: dict[str, str] = {}
        self.shapes: dict[Node, Shape] = {}
        self.names: dict[str, str] = {}
        self.misfits: list[Node] = []
        self.serial = count(1)
        for tree in trees:
            self.of(tree)

    def find(self, size: str) -> str:
        return self.find(self.equal[size]) if size in self.equal else size

    def size(self, size: str) -> str:
        """Return a size as plain text. One that nothing fixes gets a name of its own."""
        size = self.find(size)
        if size.startswith("?ones"):  # a claim seldom has vectors of ones in two lengths
            size = next(
                (
                    self.find(o)
                    for o in self.equal
                    if o.startswith("?ones") and self.find(o)[0] != "?"
                ),
                size,
            )
        if size.startswith("?") and size not in self.names:
            self.names[size] = f"n{next(self.serial)}"
        return self.names.get(size, size)

    def unify(self, first: Shape, second: Shape) -> None:
        for a, b in zip(first, second, strict=False):
            a, b = sorted((self.find(a), self.find(b)), key=lambda size: size[0] != "?")
            if a != b and a.startswith("?") and b != "1":  # a matrix never shrinks to a vector
                self.equal[a] = b

    def has_arrays(self, tree: Node) -> bool:
        return any(map(self.of, walk(tree)))

    def of(self, tree: Node) -> Shape:
        if tree not in self.shapes:
            parts = [self.of(arg) for arg in tree.args]
            shape = self._of(tree, parts)
            self.shapes[tree] = () if shape == ("1", "1") else shape
            self.misfits += [tree] * self.faults(tree, parts)
        return self.shapes[tree]

    def faults(self, tree: Node, parts: list[Shape]) -> int:
        """Return the number of operands that are of the wrong kind."""
        if tree.kind == "+" or (tree.kind == "relation" and tree.text[0] in "=<>:"):
            shaped = zip(tree.args, parts, strict=True)
            kinds = [_kind(shape) for arg, shape in shaped if not self.is_open(arg)]
            return sum(kind != max(kinds) for kind in kinds)
        if tree.kind in ("T", "entry") or tree[:2] in (("call", "tr"), ("call", "det")):
            return not self.has_arrays(tree.args[0]) or (tree.kind == "entry" and not parts[0])
        if tree[:2] in (("call", "norm"), ("call", "dot")):
            operands = tree.args[: 1 + (tree.text == "dot")]
            return sum(not (self.of(x) or self.is_open(x)) for x in operands)
        if tree.kind == "Subs":
            return _kind(parts[1]) != _kind(parts[2])
        if tree.kind in ("/", "^"):
            return bool(parts[1]) or (tree.kind == "^" and _kind(parts[0]) == "row")
        is_applied = tree.kind in ("apply", "call") and tree.text not in _OF_SQUARES
        rows = (x for x in tree.args if _kind(self.of(x)) == "row" and not self.is_open(x))
        return is_applied and any(rows)

    def is_open(self, tree: Node) -> bool:
        """Say whether a formula may have any shape: 0, O(x), a list, or a matrix of blocks."""
        tree = bare(tree)
        if tree.kind == "matrix":
            return any(self.of(x) or x == DOTS for row in tree.args for x in row.args)
        if tree.kind in ("*", "T", "neg", "^", "+"):
            return any(
                self.is_open(arg) for arg in tree.args if arg.kind != "number" or tree.kind == "*"
            )
        is_order = tree.kind == "apply" and tree.args[0].text in ORDERS
        return is_order or tree == ZERO or tree.kind in ("()", "law", "over", "dots")

    def _of(self, tree: Node, parts: list[Shape]) -> Shape:
        kind, first = tree.kind, parts[0] if parts else ()
        if kind == "name":
            shape = self.arrays.get(tree) or tuple(map(str, self.usage.shape(tree)))
            if not shape and len(tree.args) == 1 and tree.args[0].kind == "name":  # a row's numbers
                shape = tuple(map(str, self.usage.shape(tree._replace(args=()))[1:]))
            return (*shape, "1")[:2] if shape else ()
        if kind == "apply":
            is_alike = tree.args[0].text in ("odot", "circ")
            if tree.args[0].text == "dagger":
                return parts[1][::-1]
            return self.arrays.get(key(tree), parts[1] if is_alike else ())
        if kind == "moment":
            is_square = tree.args[0].text in ("Var", "Cov") and parts[1]
            return (parts[1][0],) * 2 if is_square else parts[1]
        if kind in ("eye", "ones"):
            is_given = (
                tree.args and tree.args[0].kind in ("name", "number") and not tree.args[0].args
            )
            size = tree.args[0].text if is_given else f"?{kind}{tree.text}"
            return size, size if kind == "eye" else "1"
        if tree.kind == "law" and tree.text in NORMAL_LAWS and _kind(parts[-1]) == "matrix":
            self.unify(parts[-1], (first or parts[-1])[:1] * 2)
            return parts[-1][0], "1"
        if kind == "matrix":
            return str(len(tree.args)), str(len(tree.args[0].args))
        if kind == "()" and len(parts) > 1:
            return "1", str(len(parts))
        if kind in ("+", "relation"):
            shapes = [shape for shape in parts if shape]
            for shape in shapes[1:]:
                self.unify(shapes[0], shape)
            return shapes[0] if shapes and kind == "+" else ()
        if kind == "*":
            return self.product(tree, parts)
        if kind == "T":
            return first[::-1]
        if first and "1" not in first and (kind == "^" or tree.text in _OF_SQUARES):
            self.unify(first[:1], first[1:])
        if kind == "call":
            if tree.text == "dot":
                self.unify(*parts)
            return () if tree.text in _TO_NUMBERS else first
        if kind == "diff":
            rows = first or (parts[1] if tree.args[2] == TWO else ())
            sizes = [size for shape in (rows, parts[1]) for size in shape if size != "1"]
            return (sizes[0], sizes[-1]) if rows and parts[1] else first or parts[1]
        return first if kind in _LIKE_THE_FIRST else ()

    def product(self, tree: Node, parts: list[Shape]) -> Shape:
        shape: Shape = ()
        for place, part in enumerate(parts):
            if self.is_dot(tree, place, shape):
                self.unify(shape, part)
                shape = ()
            elif shape and part:
                is_fit = (shape[1] == "1") == (part[0] == "1") or self.is_open(tree)
                self.misfits += [tree] * (not is_fit)
                self.unify(shape[1:], part[:1])
                shape = () if (shape[0], part[1]) == ("1", "1") else (shape[0], part[1])
            else:
                shape = shape or part
        return shape

    def is_dot(self, product: Node, place: int, before: Shape) -> bool:
        """Say whether a dot stands between two columns, before this factor of a product."""
        is_dotted = product.text[place : place + 1] == "*"
        return is_dotted and before[1:] == self.of(bare(product.args[place]))[1:] == ("1",)


def _kind(shape: Shape) -> str:
    return "" if not shape else "row" if shape[0] == "1" else "column" if "1" in shape else "matrix"
