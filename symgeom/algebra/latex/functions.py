"""The grammar of known functions, means and laws, with or without brackets."""

from collections.abc import Sequence
from contextlib import suppress

from symgeom.algebra.latex.calculus import approached, label
from symgeom.algebra.latex.expressions import is_monomial
from symgeom.algebra.latex.names import OPENINGS, Names
from symgeom.algebra.latex.spelling import (
    ACCENTS,
    BOLD,
    FUNCTIONS,
    INVERSES,
    LAW_NAMES,
    UNCOMPUTED,
)
from symgeom.algebra.latex.token import Token, outermost
from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    ONE,
    Node,
    bare,
    call,
    difference,
    free,
    name,
    node,
    walk,
)
from symgeom.errors import InputError

MOMENTS = ("E", "Var", "Cov", "Corr", "P")

_EXTREMA = ("max", "min", "sup", "inf", "argmax", "argmin", "limsup", "liminf")


class Functions(Names):
    """Adds log x, max over a range, E[X], and what follows ~."""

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
            value = moment(function, args, separators, below)
        elif separators.strip(",") or (below and function != "log"):
            raise self.error(f"{token.text} cannot take these arguments. Separate them by commas")
        elif (
            function == "abs"
            and self.text[token.start] != "\\"
            and any(map(self.usage.shape, free(args[0])))
        ):
            value = call("Abs", *args)  # the word acts on each entry, unlike the bars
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


def moment(kind: str, args: Sequence[Node], separators: str, below: list[Token]) -> Node:
    """Return E, Var, Cov, Corr or P. A subscript goes with its name."""
    law = Node("label", "".join(token.text for token in below if token.kind not in "{}"))
    return Node("moment", separators, (name(kind, *[law] * bool(below)), *args))
