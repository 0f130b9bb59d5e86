"""Write a claim that was read from LaTeX in the plain grammar."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from symgeom.algebra.latex.arrays import fitted, guessed_shapes
from symgeom.algebra.latex.densities import is_covariance
from symgeom.algebra.latex.dots import ELLIPSES, collected
from symgeom.algebra.latex.meaning import Meaning
from symgeom.algebra.latex.sizes import Shape, Sizes, key
from symgeom.algebra.latex.spelling import NORMAL_LAWS, ORDERS, UNCOMPUTED
from symgeom.algebra.latex.tree import (
    AT,
    BINDERS,
    DOTS,
    MINUS_ONE,
    ONE,
    ORDERED,
    PARTINGS,
    TWO,
    ZERO,
    Node,
    bare,
    call,
    conjuncts,
    free,
    name,
    node,
    number,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage, spelled
from symgeom.algebra.shapes import array, declarations
from symgeom.algebra.statistics import LAWS
from symgeom.algebra.tokens import NAME
from symgeom.algebra.vocabulary import CONSTANTS
from symgeom.errors import InputError

_LOGIC, _RELATION, _SUM, _PRODUCT, _POWER, _ATOM = range(6)
_LEVELS = {"and": _LOGIC, "or": _LOGIC, "relation": _RELATION, "+": _SUM, "neg": _SUM}
_LEVELS |= {"*": _PRODUCT, "/": _PRODUCT, "^": _POWER}
_SIGNS = {":=": "=", "=:": "=", r"\equiv": "=", r"\downarrow": "->", r"\uparrow": "->"}
_SIGNS |= {sign: sign for sign in ("=", "<", ">", "<=", ">=", "!=", "~", "->")}
_SHOWN = {r"\in": " in ", r"\notin": " not in ", r"\approx": "≈", r"\propto": "∝"}
_SHOWN |= {"=!": "=", "=d": "=ᵈ", r"\doteq": "≐", r"\leadsto": "⇝"}
_INEXACT = {"=!": "the equation is to be solved, and is no identity. Put its solution in"}
_DECLARE = 'Declare the shapes, as in symbols="A[n,n] x[n]"'


class Writer:
    """Writes the formulas of one claim, so that a name has one spelling in all of them.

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
            message = f"the vectors, matrices and numbers do not fit together. {_DECLARE}"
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

    def text(self, tree: Node, level: int = _LOGIC) -> str:
        """Return a formula, in brackets if it binds less tightly than `level`."""
        tree = bare(tree)
        if level > _RELATION and tree.kind in ("relation", "and", "or"):
            raise InputError(r"a relation stands for a number. Write \mathbf{1}\{a = b\}.")
        written = self._text(tree, tree.args)
        return f"({written})" if _LEVELS.get(tree.kind, _ATOM) < level else written

    def shown(self, tree: Node) -> str:
        """Return a quantity as it is printed, for a message."""
        if tree.kind not in ("apply", "moment") and not _is_structure(tree):
            return "..." if tree == DOTS else self.text(tree).replace("`", "")
        is_applied = tree.kind in ("apply", "moment")
        items = [self.shown(arg) for arg in tree.args[is_applied:]]
        marks = (
            tree.text
            if is_applied and tree.text
            else [_SHOWN.get(tree.text, tree.text) * (tree.kind == "relation") or ","] * len(items)
        )
        inner = "".join(a + b for a, b in zip(items[:-1], marks, strict=False)) + items[-1]
        head = (
            self.spelling(tree.args[0], True).removesuffix(" of")
            if is_applied
            else tree.text * (tree.kind == "law")
        )
        return inner if tree.kind in ("relation", "and") else f"{head}({inner})"

    def listing(self, trees: tuple[Node, ...]) -> str:
        if DOTS in trees:
            self.gap("a list with dots has no definite size. Give all its entries", False)
        return ", ".join("..." if tree == DOTS else self.text(tree) for tree in trees)

    def _text(self, tree: Node, args: tuple[Node, ...]) -> str:
        match tree.kind:
            case "number" | "constant":
                return tree.text
            case "name":
                return self.name(tree)
            case "+":
                is_endless = args[-1] in ELLIPSES and len(args) > 2
                if is_endless:
                    self.gap(_REFUSALS["dots"].rstrip("."), False)
                terms = [
                    self.text(t, _SUM + (t.kind != "neg")) for t in args[: len(args) - is_endless]
                ]
                return " + ".join(terms + ["..."] * is_endless).replace(" + -", " - ")
            case "neg":
                return "-" + self.text(args[0], _PRODUCT)
            case "*":
                return self.product(tree)
            case "/":
                return f"{self.text(args[0], _PRODUCT)}/{self.text(args[1], _POWER)}"
            case "^" if self.sizes.of(args[0]) and bare(args[1]) == MINUS_ONE:
                return f"inv({self.text(args[0])})"
            case "^":
                return "^".join(self.text(arg, _ATOM) for arg in args)
            case "T":
                return f"{self.text(args[0], _ATOM)}.T"
            case "and" | "or":
                return f" {tree.kind} ".join(self.text(arg, _RELATION) for arg in args)
            case "relation":
                return self.relation(tree)
            case "call":
                return self.call(tree.text, args)
            case "apply":
                return self.application(tree)
            case "moment":
                marks = ["", *(" | " if mark == "|" else ", " for mark in tree.text)]
                items = zip(marks, args[1:], strict=True)
                return f"{args[0].text}[{''.join(mark + self.listing((x,)) for mark, x in items)}]"
            case "Sum" | "Product" | "Integral" if len(args) == 4:
                if any(map(_is_structure, map(bare, args[2:]))):
                    raise InputError(r"the range is unclear. Give each variable its own two ends.")
                return f"{tree.kind}({self.text(args[0])}, ({self.listing(args[1:])}))"
            case "Integral" | "Subs" | "Limit":
                side = f", '{tree.text}'" * (tree.text in ("+", "-"))
                return f"{tree.kind}({self.listing(args)}{side})"
            case "over":
                return self.extremum(tree)
            case "diff":
                return self.derivative(*args)
            case "cases":
                rows = (f"({self.listing(args[k : k + 2])})" for k in range(0, len(args), 2))
                return f"Piecewise({', '.join(rows)})"
            case "matrix":
                return f"[{', '.join(f'[{self.listing(row.args)}]' for row in args)}]"
            case "()" if tree.text != r"\{":
                if any(self.sizes.of(item)[1:] == ("1",) for item in args):
                    self.gap("a list of columns may be stacked or side by side. Write a pmatrix")
                return f"[[{self.listing(args)}]]"
            case "eye" | "ones" if self.sizes.of(tree):
                return f"{tree.kind}({self.sizes.size(self.sizes.of(tree)[0])})"
            case "entry" if self.sizes.of(args[0]) or args[0].kind == "apply":
                return self.part_of(args[0], name("", *args[1:]))
            case "sided":
                return self.text(args[0], _SUM) + tree.text
            case "law":
                return self.law(tree)
        raise InputError(
            _REFUSALS.get(tree.kind, "this notation has no meaning here. Write it out.")
        )

    def part_of(self, whole: Node, subscript: Node) -> str:
        """Write an entry of a formula. A row, a block or a slice is only shown."""
        rank, indices = 2 - ("1" in self.sizes.of(whole)), subscript.args
        if rank == 2 and len(indices) == 1 and re.fullmatch(r"\d\d", indices[0].text):
            indices = tuple(map(number, indices[0].text))
        if (
            self.sizes.of(whole)
            and len(indices) == rank
            and all(index.kind != "label" for index in indices)
        ):
            return f"({self.text(whole)})[{self.listing(indices)}]"
        self.gap("a part of an array is not computed. Use its entries", False)
        return f"({self.text(whole)}){self.spelling(subscript)}"

    def gap(self, message: str, is_faithful: bool = True) -> None:
        self.meaning.gaps.append(message)
        self.is_faithful &= is_faithful

    def derivative(self, body: Node, x: Node, order: Node) -> str:
        if order == TWO and self.sizes.of(x):
            return f"hessian({self.listing((body, x))})"
        if order.kind != "number":
            return f"diff({self.text(body)}, ({self.listing((x, order))}))"
        return f"diff({self.listing((body, x, order)[: 2 + (order != ONE)])})"

    def extremum(self, tree: Node) -> str:
        """Write sup f over a range as an unknown function of f at a point of its own."""
        body, x, under = tree.args
        self.gap(f"{tree.text} over a range is not computed. Write out its value")
        ranges = ", ".join(map(self.shown, [*conjuncts(under)] or [x]))
        word = f"{tree.text} over {ranges}"
        variables = [x]
        while body[:2] == tree[:2] and body.args[2] == under:  # as under max over i, j
            body, variables = body.args[0], [*variables, body.args[1]]
        points = {x: x._replace(text="any " + x.text) for x in variables}
        stems = {x.text for x in variables if not x.args}
        body = rewrite(
            body, lambda p: p._replace(text="any " + p.text) if p.text in stems and p.args else None
        )
        self.points |= {*points.values()}
        for x in filter(self.sizes.of, variables):
            self.sizes.arrays[points[x]], self.is_faithful = self.sizes.of(x), False
        outer = sorted(free(under) & self.variables - points.keys() - free(body))
        return f"{_quoted(word)}({self.listing((substitute(body, points), *outer))})"

    def product(self, tree: Node) -> str:
        text = self.text(tree.args[0], _PRODUCT)
        for place, factor in enumerate(tree.args[1:], 1):
            before = tree._replace(args=tree.args[:place])
            if self.sizes.of(factor) and self.sizes.is_dot(tree, place, self.sizes.of(before)):
                text = f"dot({text}, {self.text(factor)})"
            else:
                text += "*" + self.text(factor, _POWER)
        return text

    def relation(self, tree: Node) -> str:
        if tree.text not in _SIGNS:
            sign = _SHOWN.get(tree.text, tree.text).strip()
            usual = f"{sign} states nothing exact. Use =, an inequality or ~"
            self.gap(_INEXACT.get(tree.text, usual), False)
        elif tree.text == "->" and tree.args[0].kind != "name":
            self.gap(r"the limit has no variable. Write \lim_{n \to \infty}", False)
        elif tree.text == "~" and tree.args[1].kind == "apply" and tree.args[0].kind == "name":
            self.gap(f"this is no known law. Choose from {', '.join(LAWS)}", False)
        side = {r"\downarrow": "+", r"\uparrow": "-"}.get(tree.text, "")
        right = self.region(tree.args[1]) if tree.text == r"\in" else self.text(tree.args[1], _SUM)
        sides = self.text(tree.args[0], _SUM), right
        return f" {(_SHOWN | _SIGNS).get(tree.text, tree.text).strip()} ".join(sides) + side * (
            tree.args[1].kind != "sided"
        )

    def region(self, tree: Node) -> str:
        """Return a set as it is printed, such as [0, 1] or a space of matrices."""
        if tree.kind == "()" and len(tree.args) > 1:
            ends = tree.text if tree.text[0] in "([" and tree.text[1:] else "{}"
            return ends[0] + ", ".join(map(self.shown, tree.args)) + ends[1]
        if tree.kind == "^":
            power = bare(tree.args[1])
            sizes = power.args if "×" in power.text else (power,)
            return (
                f"{self.region(tree.args[0])}^({' × '.join(self.text(n, _PRODUCT) for n in sizes)})"
            )
        return self.text(tree, _SUM)

    def law(self, tree: Node) -> str:
        law, params = tree.text, list(tree.args)
        if law in NORMAL_LAWS and len(params) == 2 and self.sizes.of(tree):
            return f"Normal({self.listing(tree.args)})"  # of a vector, with its covariance
        if law == "Normal" and (self.sizes.has_arrays(tree) or is_covariance(params[-1])):
            law = "MultivariateNormal"
        if len(params) != len(LAWS.get(law, "").split()):
            self.gap(f"{law} is no known law. Choose from {', '.join(LAWS)}", False)
        elif law.endswith("Normal"):
            params[1] = _deviation(bare(params[1]))
        return f"{law}({self.listing(tuple(params))})"

    def call(self, function: str, args: tuple[Node, ...]) -> str:
        x, shape = self.text(args[0]), self.sizes.of(args[0])
        if function == "indicator":
            return f"Piecewise((1, {x}), (0, True))"
        if function == "integer":
            return f"integer({x})"
        if function == "abs" and shape:
            return f"{'norm' if '1' in shape else 'det'}({x})"
        if function == "norm":
            return self.norm(*args)
        if function == "diag" and len(args) == 1 and "1" not in shape:
            return self.diagonal(args[0])
        if function in ("gamma", "beta", "zeta") and function in self.usage.declared:
            function = function.capitalize()
        return f"{function}({self.listing(args)})"

    def norm(self, operand: Node, *below: Node) -> str:
        x, shape = self.text(operand), self.sizes.of(operand)
        order = self.text(below[0], _ATOM) if below else "2"
        is_matrix = shape and "1" not in shape
        is_squared = not below and node("^", call("norm", operand), TWO) in self.parts
        if is_matrix and not below:
            self.gap(r"the norm of a matrix is not named. Write \|A\|_2 or \|A\|_F")
        if order == "F" or is_squared or (order == "2" and not is_matrix):
            return f"norm({x})"
        if is_matrix and order in ("1", "2", "oo", "op"):
            if order in ("1", "oo"):
                self.meaning.conventions["the norm"] = "the induced one"
                self.usage.doubts.add("the norm may be taken entry by entry. Write norm(A, 1)")
            return f"norm({x}, {order.replace('op', '2')})"
        if "1" in shape and order == "oo":
            return f"norm({x}, oo)"
        if shape[1:] == ("1",) and "1" not in (self.sizes.of(below[0]) or "1"):
            self.gap(f"the norm was taken by the form of {order}. Write out its formula")
            return f"sqrt(({x}).T*{order}*({x}))"
        if "1" not in shape or not re.fullmatch(r"[1-9pqr]|\([-+/\d. pqr]*\)", order):
            self.gap(r"this norm is not known. For Frobenius's, write \|A\|_F", False)
            return f"`norm_{order}`({x})"
        return f"sum(abs({x}))" if order == "1" else f"sum(abs({x})^{order})^(1/{order})"

    def diagonal(self, matrix: Node) -> str:
        """Write diag A, by which authors mean a diagonal matrix or a column."""
        tree = Node("call", "diag", (matrix,))
        if "1" in self.sizes.of(tree):
            return f"diag({self.text(matrix)})"
        as_column = self.sizes.arrays | {key(tree): ("?", "1")}
        if not Sizes(self.meaning.trees, self.usage, as_column).misfits:
            self.gap(r"diag of a matrix may be a column. Write A \odot I for the matrix")
        return f"diag(diag({self.text(matrix)}))"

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
        return f"{word if is_short else _quoted(word)}({self.listing(args)})"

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
            base = base if len(base) == 1 and not is_taken else _quoted(base + "_" * is_taken)
            return f"{base}[{self.listing(self.subscripts(tree))}]"
        return word if is_plain else _quoted(word)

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


_REFUSALS = {
    "dots": r"the dots leave the general term unsaid. Write it with \sum or \prod.",
    "entry": f"only a vector or a matrix has entries. {_DECLARE}.",
    "()": "a set is not a quantity. State it by inequalities.",
    "differential": "a differential stands outside its integral. Put it last.",
}


def _is_sign(part: Node) -> bool:
    """Say whether a part of a subscript is a sign that no word replaces, as in t|s and [k]."""
    return part in PARTINGS or (part.kind == "label" and not part.text.isalnum())


def _folded(index: Node) -> Node:
    """Return (k + 1) - 1 as k, so that both name one term."""
    is_nested = index.kind == "+" and any(bare(term).kind == "+" for term in index.args)
    return rewrite(index, collected) if is_nested else index


def _deviation(variance: Node) -> Node:
    if variance.kind == "^" and variance.args[1] == TWO:
        return variance.args[0]
    return variance if variance == ONE else Node("call", "sqrt", (variance,))


def _quoted(word: str) -> str:
    return f"`{word.replace('`', '')}`"


def _is_structure(tree: Node) -> bool:
    return tree.kind in ("relation", "and", "or", "law") or (
        tree.kind == "()" and len(tree.args) > 1
    )


def _leaves(trees: tuple[Node, ...]) -> Iterator[Node]:
    """Yield the quantities among a function's arguments: X and 0 for p(X = 0)."""
    for tree in trees:
        if _is_structure(tree):
            yield from _leaves(tree.args)
        elif tree != DOTS:
            yield tree


def _pattern(tree: Node) -> str:
    """Return what is left of an application without its quantities, as (·|·=·)."""
    is_whole = tree.kind == "apply"
    mark = tree.text if tree.kind == "relation" else ","
    marks = tree.text if is_whole and tree.text else [mark] * len(tree.args)
    items = [
        _pattern(arg) if _is_structure(arg) else "⋯" if arg == DOTS else "·"
        for arg in tree.args[is_whole:]
    ]
    inner = "".join(item + mark for item, mark in zip(items[:-1], marks, strict=False)) + items[-1]
    return f"({inner})" if tree.kind != "relation" else inner
