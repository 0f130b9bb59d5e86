"""The grammar of a factor: brackets, known functions, and laws."""

import re
from collections.abc import Sequence
from contextlib import suppress

from symgeom.algebra.latex.calculus import INTEGRALS, SERIES, approached, label
from symgeom.algebra.latex.expressions import BARS, is_monomial
from symgeom.algebra.latex.names import OPENINGS, Names
from symgeom.algebra.latex.spelling import (
    ACCENTS,
    BOLD,
    FUNCTIONS,
    INVERSES,
    LAW_NAMES,
    UNCOMPUTED,
    is_script_letter,
)
from symgeom.algebra.latex.token import Token, outermost
from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    ONE,
    ZERO,
    Node,
    bare,
    call,
    difference,
    free,
    name,
    node,
    number,
    rewrite,
    substitute,
    walk,
)
from symgeom.errors import InputError

MOMENTS = ("E", "Var", "Cov", "Corr", "P")

_EXTREMA = ("max", "min", "sup", "inf", "argmax", "argmin", "limsup", "liminf")
_SCIENTIFIC = re.compile(r"[\d.]+[eE][-+]?\d")
_AS_SERIES = {"Σ": r"\sum", "Π": r"\prod"}  # the letters, before a subscript such as i = 1


class Reader(Names):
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
            return _moment("E", tree.args, separators, below)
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

    def named(self) -> Node:
        token = self.next
        if token.kind == "word" and not self.usage.declaration(name(token.text)):
            if token.text == "arg" and self.peek(1).text in ("max", "min"):
                self.take()
                return self.series(self.take()._replace(text="arg" + self.peek(-1).text))
            if token.text == "lim":
                return self.limit(self.take())
            if token.text in _EXTREMA and self.is_over_a_range():
                return self.series(self.take())
            if token.text in UNCOMPUTED and self.peek(1).kind in ("letter", "{", *ACCENTS):
                return node("apply", name(self.take().text), self.bare_argument(token))
            if token.text in FUNCTIONS:
                return self.function(FUNCTIONS[self.take().text], token)
        if token.text in ("E", "P") and self.is_moment():
            return self.function(self.take().text, token)
        return self.name_or_value()

    def is_over_a_range(self) -> bool:
        """Say whether the max or the like here runs over a range, and not over its arguments."""
        start, token = self.index, self.take()
        is_ranged = token.text not in FUNCTIONS or self.next.kind == "_" or self.builder()
        self.index = start
        return bool(is_ranged)

    def is_moment(self) -> bool:
        """Say whether the E or P here is a mean or a probability, and not a name."""
        token, start = self.take(), self.index
        try:
            below = [part.kind for part in self.scripts()[0]]
            has_law, is_numbered = (
                {"(", "~"} & {*below},
                below == ["number"] and self.next.kind == "(",
            )
            if self.usage.declaration(name(token.text)) or (is_numbered and token.text == "E"):
                return False
            if self.next.kind not in OPENINGS:
                is_marked = token.kind == "word" or bool(has_law) or self.next.text in tuple("XYZ|")
                return token.text == "E" and is_marked and self.starts_factor()
            if token.text == "P":
                return self.bracket()[0].args[0].kind in ("relation", "and", "or")
            is_plain = token.kind == "letter" and self.next.kind == "("
            return not (is_plain and name("E") in self.usage.numbers)
        finally:
            self.index = start - 1

    def function(self, function: str, token: Token) -> Node:
        below, above = self.scripts()
        args, separators = self.arguments(function, token)
        if [part.text for part in above] == ["-", "1"]:
            if function not in INVERSES:
                raise self.error(f"{token.text}^{{-1}} is unclear. Write a quotient", token)
            function, above = INVERSES[function], []
        if function in ("max", "min") and len(args) == 1:  # over something that is not said
            value = Node("apply", "", (name(f"{function} over"), *args))
        elif function == "E" and not separators and (found := self.mean_under(args[0], below)):
            value = found
        elif function in MOMENTS:
            if [part.text for part in above] != ["2"]:
                below, above = below + above, []
            value = _moment(function, args, separators, below)
        elif separators.strip(",") or (below and function != "log"):
            raise self.error(f"{token.text} cannot take these arguments. Separate them by commas")
        else:
            value = call(function, *args, *([self.formula(below)] if below else []))
        return self.raised(value, above)

    def mean_under(self, body: Node, below: list[Token]) -> Node | None:
        """Write the mean under z ~ N(m, v) or z ~ U(a, b) as an integral, if z is a number."""
        if [token.kind for token in below[:2]] != ["letter", "~"] or BOLD in below[0].text:
            return None
        with suppress(InputError):
            z, law = self.within(below, self.statement).args
            is_array = self.usage.shape(z) or any(
                p.text[0] in "IΣ" or BOLD in p.text for p in free(law)
            )
            if law[:2] == ("law", "Normal") and len(law.args) == 2 and not is_array:
                weight = Node("apply", ";,", (name("𝒩"), z, *law.args))
                return node("Integral", node("*", body, weight), z, node("neg", INFINITY), INFINITY)
            if (
                law[:2] == ("law", "Uniform")
                and len(law.args) == 2
                and DOTS not in law.args
                and z.text not in "ijkt"
            ):
                return node("/", node("Integral", body, z, *law.args), difference(*law.args[::-1]))
        return None

    def arguments(self, function: str, token: Token) -> tuple[Sequence[Node], str]:
        """Read what a known function acts on, and the separators within that."""
        if self.next.kind == "{":
            is_doubled = self.peek(1).kind in OPENINGS  # \log{(1 + x)}
            if is_doubled and len(list(outermost(self.tokens[self.index + 1 :]))) == 1:
                self.take()
                (tree, separators), _ = self.bracket(), self.expect("}")
            else:
                tree, separators = self.bracket()
            if self.next.kind == "^" and function in ("log", "sin", "cos", "tan"):
                raise self.error(f"the reach of {token.text} is unclear. Add brackets", token)
            return tree.args, separators
        if self.next.kind not in OPENINGS or self.peek(1).kind == r"\begin":
            return [self.bare_argument(token)], ""
        start, (tree, separators) = self.index, self.bracket()
        content, following = tree.args[0], self.next
        is_order = content.kind == "+" and all(part.text in "jkmnN" for part in free(content))
        is_harmonic = function in ("sin", "cos") and is_order and following.kind == "letter"
        if function == "tr" and (following.kind == "'" or self.is_at_a_transpose()):
            self.index = start  # tr (X - Y)′W(X - Y)
            return [self.term()], ""
        if following.kind == "!" or (is_harmonic and not following.gap):  # sin (n + 1)x
            self.index = start
            return [node("*", *(self.factor() for _ in range(1 + is_harmonic)))], ""
        is_open = (
            content.kind not in ("name", "number") if function == "log" else content.kind == "+"
        )
        is_open |= (
            function == "E" and content.kind == "*" and content.args[0].kind in ("T", "prime")
        )
        if following.kind == "^" and function == "E" and is_open and tree.text[0] == "(":
            self.usage.guess("the power is inside E", "Add brackets")
            self.index = start
            return [self.factor()], ""
        if following.kind == "^" and function in ("log", "E") and is_open:
            raise self.error(
                f"the power may be inside or outside {token.text}. Add brackets", token
            )
        return tree.args, separators

    def is_at_a_transpose(self) -> bool:
        marks = (
            token.text for token in self.tokens[self.index : self.index + 3] if token.kind != "{"
        )
        return [*marks][:2] in (["^", "T"], ["^", r"\top"], ["^", "'"])

    def bare_argument(self, token: Token) -> Node:
        """Read the argument of a function without brackets: 2πx in sin 2πx, up to a space."""
        unclear = self.error(f"the reach of {token.text} is unclear. Add brackets", token)
        factors = [self.signed(self.factor)]
        while self.starts_factor() and not self.next.gap:
            if self.next.text in FUNCTIONS or self.is_at_operator():
                break
            start, factor, seen = self.index, self.factor(), free(node("*", *factors))
            if factor.args[:1] == (name("e"),) and FUNCTIONS.get(token.text) not in ("log", "E"):
                self.index = start  # sin x eˣ
                break
            if self.tokens[start].kind in OPENINGS and factors[-1].kind == "apply":
                self.index = start  # log p(x) (r - b)
                break
            if factor.text == "indicator" and FUNCTIONS.get(token.text) == "E":
                factors.append(factor)
                break
            is_repeated = any(
                not part.args and part.text not in "ijk" for part in free(factor) & seen
            )
            if FUNCTIONS.get(token.text) == "tr" and factor.kind in ("name", "T", "prime", "^"):
                factors.append(factor)
                continue
            is_simple = is_monomial(factors[-1]) or seen <= {name("π")}
            if is_repeated or not (is_simple and is_monomial(factor)):
                raise unclear
            factors.append(factor)
        argument = node("*", *factors)
        following = FUNCTIONS.get(self.next.text, "E")
        if FUNCTIONS.get(token.text) in MOMENTS and following not in MOMENTS:  # E X log X
            raise unclear
        if self.next.kind == "/":
            start = self.index
            self.take()
            divisor, self.index = self.signed(self.factor), start
            has_function = any(part.kind in ("call", "moment") for part in walk(divisor))
            if argument in (name("π"), ONE) and not has_function:
                return self.quotient(argument)
            is_ratio = argument.kind == divisor.kind == "/"
            if is_ratio or not (has_function or free(divisor) & free(argument)):
                raise unclear
        return bare(argument)

    def right_side(self, left: Node, sign: str) -> Node:
        if sign in ("->", r"\downarrow", r"\uparrow") and self.peek(-1).kind == sign:
            rest = self.tokens[self.index - 1 : -1]
            point, side = approached(rest)
            if side and not any(token.kind in (",", "text") for token in rest):
                self.index = len(self.tokens) - 1
                return Node("sided", side, (self.formula(point),))
        return (self.law(left) if sign == "~" else None) or self.expression()

    def law(self, left: Node) -> Node | None:
        """Read the law after ~, if one stands there."""
        start, token = self.index, self.take()
        word = token.text
        if (
            token.kind == "word"
            and word.title() in LAW_NAMES
            and word.islower()
            and word not in ("t", "u", "f")
        ):
            word = word.title()
        if word in ("ln", "log") and LAW_NAMES.get(self.next.text) == "Normal":
            word = "LN"
            self.take()
        is_word = token.kind == "word" and (word in LAW_NAMES or word not in FUNCTIONS)
        is_letter = word in LAW_NAMES and (left.kind != "apply" or word in "Nχ")
        if is_word or is_letter:
            below, above = self.scripts()
            params = bare(self.formula(below)) if below and word in "χtF" else None
            if self.next.kind in ("(", "["):
                params = self.bracket()[0]
            is_square = [part.text for part in above] == ["2"]
            if params and is_square == (word == "χ") and not self.starts_factor():
                items = params.args if params.kind == "()" else (params,)
                items = items[len(items) > 1 and items[0] == left :]  # y ~ N(y | m, v)
                if len(items) == 2 or word not in "NUFΓ":
                    law = LAW_NAMES.get(word, word)
                    if below and word not in "χtF":  # a size, or a variant such as N₊
                        is_sized = law == "Normal" and below[0].kind in ("letter", "number")
                        law = "MultivariateNormal" if is_sized else f"{law}_{label(below).text}"
                    return Node("law", law, items)
        self.index = start
        return None


def _is_lone(bracket: Node) -> bool:
    """Say whether a bracket holds only x, nx, n/2 or √n, which need no bracket."""
    parts = list(walk(*bracket.args))
    is_simple = all(p.kind in ("name", "number", "*", "/") or p.text == "sqrt" for p in parts)
    is_short = len(parts) < 4 or bracket.args[0].kind == "name"
    return len(bracket.args) == 1 and is_simple and is_short


def _moment(kind: str, args: Sequence[Node], separators: str, below: list[Token]) -> Node:
    """Return E, Var, Cov, Corr or P. A subscript goes with its name."""
    law = Node("label", "".join(token.text for token in below if token.kind not in "{}"))
    return Node("moment", separators, (name(kind, *[law] * bool(below)), *args))
