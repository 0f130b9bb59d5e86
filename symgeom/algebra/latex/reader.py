"""The grammar of a factor: numbers, brackets, and the signs after them."""

import re

from symgeom.algebra.latex.calculus import INTEGRALS, SERIES, label
from symgeom.algebra.latex.expressions import BARS
from symgeom.algebra.latex.functions import Functions, moment
from symgeom.algebra.latex.names import OPENINGS
from symgeom.algebra.latex.spelling import (
    ACCENTS,
    BOLD,
    is_script_letter,
)
from symgeom.algebra.latex.token import Token
from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    ONE,
    ZERO,
    Node,
    bare,
    call,
    free,
    name,
    node,
    number,
    rewrite,
    substitute,
    walk,
)

_SCIENTIFIC = re.compile(r"[\d.]+[eE][-+]?\d")
_AS_SERIES = {"Σ": r"\sum", "Π": r"\prod"}  # the letters, before a subscript such as i = 1


class Reader(Functions):
    """Reads LaTeX tokens into a tree."""

    def factor(self) -> Node:
        with self.nested(self.bar, self.in_integral):
            tree = self.atom()
            while self.next.kind in ("^", "_", "'", "!", r"\%"):
                tree = self.postfix(tree)
            return tree

    def atom(self) -> Node:
        token, kind = self.next, self.next.kind
        if self.is_d() and (found := self.slashed_derivative()):
            return found
        if self.is_differential():
            self.take()
            variable = self.factor()
            return Node("differential", "", (bare(variable),))
        if kind in (*BARS, r"\lvert", r"\lVert", r"\lfloor", r"\lceil"):
            self.take()
            if (found := self.count()) and self.expect("|", r"\rvert"):
                return found
            self.index -= 1
            return self.enclosed()
        if token.text in _AS_SERIES and self.peek(1).kind == "_" and self.peek(4).kind == "=":
            return self.series(self.take()._replace(kind=_AS_SERIES[token.text]))
        if kind in ("letter", "word", *ACCENTS):
            return self.named()
        if kind in ("{", r"\langle", *OPENINGS):
            return self.group()
        self.take()
        if kind == "number":
            if _SCIENTIFIC.match(self.text, token.start):
                raise self.error(r"e may mark a power of ten. Write 10^{-3}, or 2e - 1", token)
            if "." in token.text and self.next.kind == r"\dots":
                self.usage.doubts.add(r"the decimal is cut short. Write bounds on it")
            return (token.text == "1" and self.indicated([])) or number(token.text)
        if kind in (r"\infty", r"\dots", r"\emptyset"):
            return {r"\infty": INFINITY, r"\dots": DOTS}.get(kind, name("Ø"))
        if kind in SERIES:
            return self.series(token)
        if kind in INTEGRALS:
            return self.integral(token)
        if kind in (r"\partial", r"\nabla"):
            return self.subscripted_derivative(token)
        if kind == r"\frac":
            return self.fraction(token)
        if kind == r"\sqrt":
            return self.root()
        if kind == r"\binom":
            return call("binomial", self.formula(self.argument()), self.formula(self.argument()))
        if kind == r"\begin":
            return self.environment(token)
        if kind == r"\#":
            return self.count() or node("apply", name("size"), self.factor())
        if kind == "end" or not (kind.startswith("\\") or kind == "text"):
            place = "at the end" if kind == "end" else f"before '{token.text}'"
            raise self.error(f"a value is missing {place}. Add a number or a name", token)
        self.index -= 1
        raise self.error(f"'{token.text}' has no meaning here. Write the formula without it")

    def count(self) -> Node | None:
        """Read {i : conditions} as the number of its members."""
        found = self.builder()
        if found and found[0] not in map(name, "ijklmnt"):
            raise self.error("only a set of indices is counted. Write a sum")
        return found and Node("ranged", "Sum", (ONE, found[1]))

    def group(self) -> Node:
        token, is_set = self.next, self.index and self.peek(-1).kind == r"\in"
        tree, separators = self.bracket()
        if token.kind == r"\langle":
            if separators in (",", "|") and self.next.kind == "_":
                below = self.subscript()
                if "".join(token.text for token in below) not in ("", "F", "2"):
                    return Node("apply", ",,", (name("inner"), *tree.args, name(label(below).text)))
            if separators in (",", "|"):
                return call("dot", *tree.args)
            below = self.subscript()
            if below and not any(token.kind in "(~" for token in below):  # it may name no law
                return Node(
                    "apply",
                    separators + ";",
                    (name("average"), *tree.args, name(label(below).text)),
                )
            return moment("E", tree.args, separators, below)
        if separators.strip(",") and token.kind == r"\{":
            raise self.error("a set is not a quantity. State it by inequalities", token)
        if separators.strip(","):
            raise self.error("a bracket with | or ; needs a function before it", token)
        if token.kind == "[" and not separators and tree.args[0].kind == "relation":
            return call("indicator", *tree.args)  # Iverson's bracket
        if token.kind == "{" and not separators:
            (content,) = tree.args
            return content if content.kind not in ("+", "*", "neg") else tree
        if found := self.array(tree):
            return found
        kinds = [self.next.kind]
        if token.kind == "[" and kinds in (["_"], ["^"]):
            start = self.index
            below, above = self.scripts()
            self.index = start
            is_transposed = any(part.text in ("T", r"\top") for part in above)
            if (below and above and not is_transposed) or any(t.kind == "=" for t in below):
                return self.evaluated(bare(tree), True)
        if token.kind in ("[", r"\{") and kinds != ["^"] and _is_lone(tree) and not is_set:
            raise self.error(
                r"this may be a set, or an integer or fractional part. Write ( ) or \lfloor", token
            )
        ahead = [part.kind for part in self.tokens[self.index : self.index + 5] if part.kind != "'"]
        is_called = ahead[:3:2] in (["(", ")"], ["(", "_"])
        functions = {*map(name, "fg"), *(f for f in self.usage.functions if not f.args)}
        if is_called and any(not self.usage.declaration(f) for f in free(tree) & functions):
            return self.combination(tree, functions | {name("h")}, token)
        return bare(tree) if bare(tree).kind == "matrix" else tree

    def array(self, bracket: Node) -> Node | None:
        """Read [aᵢⱼ] with its sizes or ranges below it."""
        start, (below, _) = self.index, self.scripts()
        indices = {index for p in walk(bracket) if p.kind == "name" for index in p.args}
        is_ranged = any(token.kind in ("=", r"\in") for token in below)
        if any(t.text == "×" for t in below) or (is_ranged and name(below[0].text) in indices):
            return Node("apply", "," * len(bracket.args[1:]), (name("array"), *bracket.args))
        self.index = start
        return None

    def combination(self, tree: Node, functions: set[Node], token: Token) -> Node:
        """Read the point after (f + g), (fg)′ or (f ∘ g), and put it into each function."""
        primes, x = self.scripts()[1], bare(self.bracket()[0])
        is_plain = all(part.text in "αβλμabc" for part in free(tree) - functions)
        if not is_plain or x.kind != "name" or any(p.kind in ("^", "prime") for p in walk(tree)):
            raise self.error("this may combine functions. Write f(x) + g(x) for (f + g)(x)", token)

        def composed(part: Node) -> Node | None:
            is_composition = part.args[:1] == (name("circ"),)
            return substitute(part.args[1], {x: part.args[2]}) if is_composition else None

        value = rewrite(substitute(tree, {f: node("apply", f, x) for f in functions}), composed)
        return node("diff", value, x, number(len(primes))) if primes else value

    def postfix(self, base: Node) -> Node:
        if self.accept(r"\%"):
            return node("/", base, number(100))
        if self.accept("!"):
            return call("factorial2" if self.accept("!") else "factorial", base)
        below, above = self.scripts()
        mark = "".join(part.text for part in below)
        if (
            above[:1]
            and above[0].kind == "("
            and base.kind == "()"
            and free(base) == {*map(name, "fg")}
        ):
            raise self.error(
                r"this may be a derivative. Write \frac{d^n}{dx^n}, or drop the brackets"
            )
        is_of_array = base.text == "abs" and mark in ("1", "2", "F", r"\infty")  # |x|₁
        if below and (base.text == "norm" or is_of_array):
            is_space = is_script_letter(mark) or (mark[0] in "LH" and below[1:])
            is_named = mark in ("F", "op", "*") or is_space
            order = (
                Node("constant", label(below).text if is_space else mark)
                if is_named
                else self.formula(below)
            )
            base = call("norm", *base.args, order)
        elif mark == "+":
            base = call("max", bare(base), ZERO)
        elif base == ONE and below:
            is_event = self.is_event(below)
            base = self.indicator(below) if is_event else name("1" + BOLD, *self.indices(below))
        elif base == ZERO:  # its size and its transpose say nothing
            above = above[not above or above[0].text in ("T", r"\top", "'") :]
        elif (
            below and base.text == "sqrt" and base.args[0].kind == "name"
        ):  # √T with its index after it
            base = call("sqrt", name(base.args[0].text, *base.args[0].args, *self.indices(below)))
        elif below and base.kind == "name":
            base = base._replace(args=base.args + self.indices(below))
        elif [part.text for part in above] == ["-", "1"] and len(mark) > 1:
            if below[0].start < above[0].start:
                self.usage.guess("this is an entry of the inverse", "Write (A^{-1})_{ij}")
            return node("entry", self.raised(base, above), *self.indices(below))
        elif below:
            base = node("entry", base, *self.indices(below))
        if [part.kind for part in above] == ["+"] and base.kind == "()":
            is_inverse = self.is_matrix(bare(base))
            return (
                node("apply", name("dagger"), base) if is_inverse else call("max", bare(base), ZERO)
            )
        return self.raised(*self.marked(base, above) if base.kind == "name" else (base, above))

    def is_matrix(self, tree: Node) -> bool:
        """Say whether a formula has a term that is printed as a matrix is, such as AᵀA."""
        if tree.kind in ("+", "neg"):
            return any(map(self.is_matrix, tree.args))
        last = tree.args[-1] if tree.kind == "*" else tree
        last = last.args[0] if last.kind in ("T", "prime") else last
        is_marked = any(p.kind in ("T", "prime") or BOLD in p.text for p in walk(tree))
        is_capital = last.kind == "name" and last.text[0].isupper()
        return len(self.usage.shape(last)) == 2 or (is_capital and is_marked)


def _is_lone(bracket: Node) -> bool:
    """Say whether a bracket holds only x, nx, n/2 or √n, which need no bracket."""
    parts = list(walk(*bracket.args))
    is_simple = all(p.kind in ("name", "number", "*", "/") or p.text == "sqrt" for p in parts)
    is_short = len(parts) < 4 or bracket.args[0].kind == "name"
    return len(bracket.args) == 1 and is_simple and is_short
