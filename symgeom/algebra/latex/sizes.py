"""The shape of each part of a formula. Sizes that are not given follow from products and sums."""

from collections.abc import Mapping
from itertools import count

from symgeom.algebra.latex.tree import Node, bare
from symgeom.algebra.latex.usage import Usage

#: Rows and columns, or nothing for a number. A size that starts with ? is still to be found.
Shape = tuple[str, ...]

_OF_SQUARES = ("det", "tr", "abs")


class Sizes:
    """Finds shapes by unification. Whatever does not fit is left for the parser to refuse."""

    def __init__(self, usage: Usage, arrays: Mapping[Node, Shape]) -> None:
        self.usage, self.arrays = usage, arrays
        self.equal: dict[str, str] = {}
        self.shapes: dict[Node, Shape] = {}
        self.names: dict[str, str] = {}
        self.serial = count(1)

    def find(self, size: str) -> str:
        return self.find(self.equal[size]) if size in self.equal else size

    def size(self, size: str) -> str:
        """Return a size as plain text. One that nothing fixes gets a name of its own."""
        size = self.find(size)
        if size.startswith("?") and size not in self.names:
            self.names[size] = f"n{next(self.serial)}"
        return self.names.get(size, size)

    def unify(self, first: Shape, second: Shape) -> None:
        for a, b in zip(first, second, strict=False):
            a, b = sorted((self.find(a), self.find(b)), key=lambda size: size[0] != "?")
            if a != b and a.startswith("?") and b != "1":  # a matrix never shrinks to a vector
                self.equal[a] = b

    def of(self, tree: Node) -> Shape:
        if tree not in self.shapes:
            shape = self._of(tree, [self.of(arg) for arg in tree.args])
            self.shapes[tree] = () if shape == ("1", "1") else shape
        return self.shapes[tree]

    def _of(self, tree: Node, parts: list[Shape]) -> Shape:
        kind, first = tree.kind, parts[0] if parts else ()
        if kind == "name":
            shape = self.arrays.get(tree) or tuple(map(str, self.usage.shape(tree)))
            return (*shape, "1")[:2] if shape else ()
        if kind in ("eye", "ones"):
            is_given = (
                tree.args and tree.args[0].kind in ("name", "number") and not tree.args[0].args
            )
            size = tree.args[0].text if is_given else f"?{kind}{tree.text}"
            return size, size if kind == "eye" else "1"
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
            return first if "1" in first and tree.text not in ("dot", "norm") else ()
        if kind == "diff":
            return (first[0], parts[1][0]) if first and parts[1] else first or parts[1]
        return first if kind in ("()", "neg", "/", "^", "Sum", "Integral", "cases") else ()

    def product(self, tree: Node, parts: list[Shape]) -> Shape:
        shape: Shape = ()
        for place, part in enumerate(parts):
            if self.is_dot(tree, place, shape):
                self.unify(shape, part)
                shape = ()
            elif shape and part:
                self.unify(shape[1:], part[:1])
                shape = () if (shape[0], part[1]) == ("1", "1") else (shape[0], part[1])
            else:
                shape = shape or part
        return shape

    def is_dot(self, product: Node, place: int, before: Shape) -> bool:
        """Say whether a dot stands between two columns, before this factor of a product."""
        is_dotted = product.text[place : place + 1] == "*"
        return is_dotted and before[1:] == self.of(bare(product.args[place]))[1:] == ("1",)
