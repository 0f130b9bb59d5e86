"""Write a claim that was read from LaTeX in the plain grammar."""

import re

from symgeom.algebra.latex.densities import is_covariance
from symgeom.algebra.latex.dots import ELLIPSES
from symgeom.algebra.latex.naming import DECLARE, Naming, is_structure, quoted
from symgeom.algebra.latex.sizes import Sizes, key
from symgeom.algebra.latex.spelling import NORMAL_LAWS
from symgeom.algebra.latex.tree import (
    DOTS,
    MINUS_ONE,
    ONE,
    TWO,
    Node,
    bare,
    conjuncts,
    free,
    name,
    node,
    number,
    rewrite,
    substitute,
)
from symgeom.algebra.statistics import LAWS
from symgeom.errors import InputError

_LOGIC, _RELATION, _SUM, _PRODUCT, _POWER, _ATOM = range(6)
_LEVELS = {"and": _LOGIC, "or": _LOGIC, "relation": _RELATION, "+": _SUM, "neg": _SUM}
_LEVELS |= {"*": _PRODUCT, "/": _PRODUCT, "^": _POWER}
_SIGNS = {":=": "=", "=:": "=", r"\equiv": "=", r"\downarrow": "->", r"\uparrow": "->"}
_SIGNS |= {sign: sign for sign in ("=", "<", ">", "<=", ">=", "!=", "~", "->")}
_SHOWN = {r"\in": " in ", r"\notin": " not in ", r"\approx": "≈", r"\propto": "∝"}
_SHOWN |= {"=!": "=", "=d": "=ᵈ", r"\doteq": "≐", r"\leadsto": "⇝"}
_INEXACT = {"=!": "the equation is to be solved, and is no identity. Put its solution in"}


class Writer(Naming):
    """Writes the formulas of one claim."""

    def text(self, tree: Node, level: int = _LOGIC) -> str:
        """Return a formula, in brackets if it binds less tightly than `level`."""
        tree = bare(tree)
        if level > _RELATION and tree.kind in ("relation", "and", "or"):
            raise InputError(r"a relation stands for a number. Write \mathbf{1}\{a = b\}.")
        written = self._text(tree, tree.args)
        return f"({written})" if _LEVELS.get(tree.kind, _ATOM) < level else written

    def shown(self, tree: Node) -> str:
        """Return a quantity as it is printed, for a message."""
        if tree.kind not in ("apply", "moment") and not is_structure(tree):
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
                if any(map(is_structure, map(bare, args[2:]))):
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
        return f"{quoted(word)}({self.listing((substitute(body, points), *outer))})"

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
        norms = (p for p in self.parts if p[:2] == ("call", "norm") and len(p.args) == 1)
        unnamed = (p for p in norms if "1" not in (self.sizes.of(p.args[0]) or "1"))
        is_squared = not below and all(node("^", p, TWO) in self.parts for p in unnamed)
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


_REFUSALS = {
    "dots": r"the dots leave the general term unsaid. Write it with \sum or \prod.",
    "entry": f"only a vector or a matrix has entries. {DECLARE}.",
    "()": "a set is not a quantity. State it by inequalities.",
    "differential": "a differential stands outside its integral. Put it last.",
}


def _deviation(variance: Node) -> Node:
    if variance.kind == "^" and variance.args[1] == TWO:
        return variance.args[0]
    return variance if variance == ONE else Node("call", "sqrt", (variance,))
