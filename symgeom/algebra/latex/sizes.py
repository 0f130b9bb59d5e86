"""The shape of each part of a formula. Sizes that are not given follow from products and sums."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from symgeom.algebra.latex.spelling import NORMAL_LAWS, ORDERS
from symgeom.algebra.latex.tree import DOTS, TWO, ZERO, Node, bare, walk
from symgeom.algebra.latex.usage import Usage

#: Rows and columns, or nothing for a number. A size that starts with ? is still to be found.
Shape = tuple[str, ...]

_OF_SQUARES = ("det", "tr", "abs", "lambda_min", "lambda_max")
_OPERATORS = ("diag", "vec", "kron", "hadamard")
_TO_NUMBERS: tuple[str, ...] = (*_OF_SQUARES, "norm", "dot", "indicator", "max", "min", "logsumexp")
_TO_NUMBERS += ("rank", "sigma_min", "sigma_max")
_LIKE_THE_FIRST = ("()", "neg", "/", "^", "Sum", "Product", "Integral", "Limit", "Subs", "cases")


def key(tree: Node) -> Node:
    """Return what a shape is noted for: a name, or all the values of a function."""
    if tree[:2] == ("call", "diag"):
        return Node("apply", "diag")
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
        self.composed: dict[str, tuple[str, ...]] = {}  # + or *, and the sizes that it joins
        self.misfits: list[Node] = []
        self.serial = count(1)
        for tree in trees:
            self.of(tree)

    def find(self, size: str) -> str:
        return self.find(self.equal[size]) if size in self.equal else size

    def size(self, size: str) -> str:
        """Return a size as plain text. One that nothing fixes gets a name of its own."""
        size = self.find(size)
        if size in self.composed:
            sign, *parts = self.composed[size]
            return sign.join(
                f"({s})" if "+" in s and sign == "*" else s for s in map(self.size, parts)
            )
        if size.startswith(("?ones", "?eye")):  # a claim seldom has these in two sizes
            size = next(
                (
                    self.find(o)
                    for o in self.equal
                    if o.startswith(size[:4]) and self.find(o)[0] != "?"
                ),
                size,
            )
        if size.startswith("?") and size not in self.names:
            self.names[size] = f"n{next(self.serial)}"
        return self.names.get(size, size)

    def unify(self, first: Shape, second: Shape) -> None:
        for a, b in zip(first, second, strict=False):
            a, b = sorted((self.find(a), self.find(b)), key=lambda size: size[0] != "?")
            left, right = (self.composed.get(size, ()) for size in (a, b))
            if a != b and left[:1] == right[:1] and len(left) == len(right):
                self.unify(left[1:], right[1:])
            if a.startswith("?") and b != "1" and not self.holds(b, a):
                self.equal[a] = b  # a matrix never shrinks to a vector

    def holds(self, size: str, part: str) -> bool:
        parts = self.composed.get(size := self.find(size), ())[1:]
        return size == part or any(self.holds(other, part) for other in parts)

    def joined(self, sign: str, *sizes: str) -> str:
        """Return the sum or the product of sizes."""
        parts = [size for size in sizes if (sign, size) != ("*", "1")] or ["1"]
        if len(parts) == 1 or {*parts} == {"1"}:
            return parts[0] if len(parts) == 1 else str(len(parts))
        self.composed[label := sign + "".join(f"({part})" for part in parts)] = (sign, *parts)
        return label

    def of_blocks(self, rows: Sequence[Sequence[Node]]) -> Shape:
        """Return the shape of rows of blocks, in which a number is 1 × 1 and 0 fits anywhere."""
        if not any(self.of(block) for row in rows for block in row):
            return str(len(rows)), str(len(rows[0]))
        shape = []
        for axis, lines in enumerate((rows, list(zip(*rows, strict=False)))):
            sizes = [
                [(self.of(x) or "11")[axis] for x in line if bare(x) != ZERO] for line in lines
            ]
            for line in sizes:
                self.unify(tuple(line), tuple(line[1:]))
            shape.append(self.joined("+", *(line[0] if line else "1" for line in sizes)))
        return tuple(shape)

    def of_operator(self, tree: Node, shapes: list[Shape]) -> Shape:
        """Return the shape of diag, vec, ⊗ or ⊙. diag A is a matrix, unless only a column fits."""
        word, (first, *others) = tree.text, shapes
        if word == "diag" and others:
            return tuple(self.joined("+", *axis) for axis in zip(*shapes, strict=True))
        if word == "diag" and "1" in first:
            return (first[first[0] == "1"],) * 2
        if word == "diag":
            self.unify(first[:1], first[1:])
            return (first[0], "1") if "1" in self.arrays.get(key(tree), ()) else first
        if word == "vec":
            return self.joined("*", *first[::-1]), "1"
        if word == "kron":
            return tuple(self.joined("*", *axis) for axis in zip(*shapes, strict=True))
        self.unify(first, shapes[-1])
        return first

    def has_arrays(self, tree: Node) -> bool:
        return any(map(self.of, walk(tree)))

    def of(self, tree: Node) -> Shape:
        if tree not in self.shapes:
            is_member = tree[:2] == ("relation", r"\in")  # its set has no shape
            parts = [self.of(arg) for arg in tree.args[: 1 if is_member else None]]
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
        if tree.kind == "entry" and tree.args[0].kind == "apply":
            return 0
        if tree.kind in ("T", "entry") or tree[:2] in (("call", "tr"), ("call", "det")):
            return not self.has_arrays(tree.args[0]) or (tree.kind == "entry" and not parts[0])
        if tree[:2] in (("call", "norm"), ("call", "dot")):
            operands = tree.args[: 1 + (tree.text == "dot")]
            return sum(not (self.of(x) or self.is_open(x)) for x in operands)
        if tree.kind == "call" and tree.text in _OPERATORS:
            return parts.count(()) * (tree.text != "diag" or len(parts) == 1)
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
        is_order = tree.kind == "apply" and tree.args[0].text in (*ORDERS, "array")
        return is_order or tree == ZERO or tree.kind in ("()", "law", "over", "dots")

    def _of(self, tree: Node, parts: list[Shape]) -> Shape:
        kind, first = tree.kind, parts[0] if parts else ()
        if kind == "name":
            shape = self.arrays.get(tree) or tuple(map(str, self.usage.shape(tree)))
            if not shape and len(tree.args) == 1 and tree.args[0].kind == "name":  # a row's numbers
                shape = tuple(map(str, self.usage.shape(tree._replace(args=()))[1:]))
            return (*shape, "1")[:2] if shape else ()
        if kind == "apply":
            if tree.args[0].text == "dagger":
                return parts[1][::-1]
            return self.arrays.get(key(tree), ())
        if kind == "moment":
            is_square = tree.args[0].text in ("Var", "Cov") and parts[1]
            return (parts[1][0],) * 2 if is_square else parts[1]
        if kind in ("eye", "ones"):
            size = _plain_size(*tree.args) if tree.args else ""
            size = size or f"?{kind}{tree.text}"
            return size, size if kind == "eye" else "1"
        if tree.kind == "law" and tree.text in NORMAL_LAWS and _kind(parts[-1]) == "matrix":
            self.unify(parts[-1], (first or parts[-1])[:1] * 2)
            return parts[-1][0], "1"
        if kind == "matrix":
            return self.of_blocks([row.args for row in tree.args])
        if kind == "()" and len(parts) > 1:
            return self.of_blocks([tree.args])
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
        if kind == "call" and tree.text in _OPERATORS:
            return self.of_operator(tree, [part or ("1", "1") for part in parts])
        if kind == "call":
            if tree.text == "dot":
                self.unify(*parts)
            if tree.text == "norm" and first[1:] == ("1",):
                self.unify(parts[-1], first[:1] * 2 * (len(parts) > 1))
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
        """Say whether a dot stands between two vectors, before this factor of a product."""
        is_dotted = product.text[place : place + 1] == "*"
        kinds = {_kind(before), _kind(self.of(bare(product.args[place])))}
        return is_dotted and kinds in ({"column"}, {"row"})


def _plain_size(tree: Node) -> str:
    """Return the text of a size such as n or d - 1, or else nothing."""
    if tree.kind == "+" and len(tree.args) == 2:
        first, second = tree.args
        sign, second = ("-", second.args[0]) if second.kind == "neg" else ("+", second)
        return f"{first.text}{sign}{second.text}" * bool(_plain_size(first) and _plain_size(second))
    return tree.text if tree.kind in ("name", "number") and not tree.args else ""


def _kind(shape: Shape) -> str:
    return "" if not shape else "row" if shape[0] == "1" else "column" if "1" in shape else "matrix"
