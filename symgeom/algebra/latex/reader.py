"""The grammar of a factor: names with their scripts, functions, and laws."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from symgeom.algebra.latex.calculus import INTEGRALS, SERIES, Calculus, approached, label
from symgeom.algebra.latex.expressions import BARS, is_monomial
from symgeom.algebra.latex.lexer import Token, outermost
from symgeom.algebra.latex.spelling import (
    ACCENTS,
    BOLD,
    FUNCTIONS,
    INVERSES,
    LAW_NAMES,
    MARKS,
    ORDERS,
)
from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    Node,
    bare,
    call,
    free,
    name,
    node,
    number,
    walk,
)
from symgeom.errors import InputError

MOMENTS = ("E", "Var", "Cov", "Corr", "P")
INDEX_LETTERS = "ijklmnrst"

_OPENINGS = ("(", "[", r"\{")
_EXTREMA = ("max", "min", "sup", "inf", "argmax", "argmin", "limsup", "liminf")
_INDICATORS = ("𝟙", "𝕀", "1" + BOLD, "I", "I" + BOLD, "1")
_AT = Node("label", "at")
_MINUS_ONE = node("neg", number(1))


class Reader(Calculus):
    """Reads LaTeX tokens into a tree, and notes in `usage` how each name is used."""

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
            return self.enclosed()
        if kind in ("letter", "word", *ACCENTS):
            return self.named()
        if kind in ("{", r"\langle", *_OPENINGS):
            return self.group()
        self.take()
        if kind == "number":
            return number(token.text)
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
        if kind in (r"\underbrace", r"\overbrace"):
            content = self.formula(self.argument())
            self.scripts()
            return Node("()", "(", (content,))
        if kind == r"\begin":
            return self.environment(token)
        if kind == "end" or not (kind.startswith("\\") or kind == "text"):
            place = "at the end" if kind == "end" else f"before '{token.text}'"
            raise self.error(f"a value is missing {place}. Add a number or a name", token)
        self.index -= 1
        if kind in (r"\pm", r"\mp"):
            self.expect("")
        raise self.error(f"'{token.text}' has no meaning here. Write the formula without it")

    def environment(self, token: Token) -> Node:
        with self.nested():
            if token.text.endswith("cases"):
                return self.cases()
            if not token.text.endswith(("matrix", "array")):
                raise self.error(f"the environment {token.text} has no meaning here", token)
            return call("det", self.matrix()) if token.text == "vmatrix" else self.matrix()

    def group(self) -> Node:
        token = self.next
        tree, separators = self.bracket()
        if token.kind == r"\langle":
            if separators in (",", "|"):
                return call("dot", *tree.args)
            return self.moment("E", tree.args, separators, self.subscript())
        if separators.strip(","):
            raise self.error("a bracket with | or ; needs a function before it", token)
        if token.kind == "{" and not separators:
            (content,) = tree.args
            return content if content.kind not in ("+", "*", "neg") else tree
        kinds = [part.kind for part in self.tokens[self.index : self.index + 1]]
        if token.kind == "[" and kinds in (["_"], ["^"]):
            start = self.index
            below, above = self.scripts()
            self.index = start
            is_transposed = any(part.text in ("T", r"\top") for part in above)
            if (below and above and not is_transposed) or any(t.kind == "=" for t in below):
                return self.evaluated(bare(tree), True)
        return bare(tree) if bare(tree).kind == "matrix" else tree

    def subscript(self) -> list[Token]:
        return self.argument() if self.accept("_") else []

    def postfix(self, base: Node) -> Node:
        if self.accept(r"\%"):
            return node("/", base, number(100))
        if self.accept("!"):
            return call("factorial2" if self.accept("!") else "factorial", base)
        token = self.next
        below, above = self.scripts()
        mark = "".join(part.text for part in below)
        if base.text == "norm" and below:
            base = base._replace(args=(*base.args, self.formula(below)))
        elif mark == "+":
            base = call("max", bare(base), number(0))
        elif base == number(1) and below:
            is_event = self.is_event(below)
            base = self.indicator(below) if is_event else name("1" + BOLD, *self.indices(below))
        elif base == number(0) and below:
            pass
        elif below and base.kind == "name":
            base = base._replace(args=base.args + self.indices(below))
        elif below:
            base = node("entry", base, *self.indices(below))
        if [part.kind for part in above] == ["+"] and base.kind == "()":
            return call("max", bare(base), number(0))
        return self.raised(base, above, token)

    def raised(self, base: Node, above: Sequence[Token], token: Token) -> Node:
        """Apply a superscript that is a power, a transpose or primes."""
        primes = sum(part.kind == "'" for part in above)
        if primes and all(part.kind == "'" for part in above[:primes]):
            base, above = node("prime", base, number(primes)), above[primes:]
        if not above:
            return base
        last = above[-1]
        has_array = any(self.usage.shape(part) for part in free(base))
        is_small_t = last.text == "t" and has_array and not self.usage.is_number(name("t"))
        if [part.text for part in above[:-1]] in ([], ["-"]) and (
            last.text in ("T", r"\top") or is_small_t
        ):
            is_scalar = (
                base.kind == "number" or base == name("e") or self.usage.is_number(name("T"))
            )
            if last.kind != "letter" or has_array or not is_scalar:
                return node("T", node("^", base, _MINUS_ONE) if len(above) > 1 else base)
        if [part.kind for part in above] == [r"\circ"]:
            return node("/", node("*", base, Node("constant", "pi")), number(180))
        return node("^", base, self.formula(above))

    def indices(self, tokens: Sequence[Token]) -> tuple[Node, ...]:
        """Read a subscript: each part is an index, or a label such as max."""
        commas = [place for place, token in outermost(tokens) if token.kind == ","]
        spans = pairwise([-1, *commas, len(tokens)])
        return tuple(index for a, b in spans for index in self.index_list(tokens[a + 1 : b]))

    def index_list(self, part: Sequence[Token]) -> list[Node]:
        kinds, letters = {token.kind for token in part}, "".join(token.text for token in part)
        if kinds == {"letter"} and _is_word(letters):
            return [label(part)]
        if part and part[0].kind == "(" and len(list(outermost(part))) == 1:  # an order statistic
            return [Node("label", "ordered"), *self.indices(part[1:-1])]
        is_multiple = kinds == {"letter", "number"} and letters[0] in "23456789"
        if is_multiple or not (kinds <= {"letter", "number"} or kinds & {"word", "text"}):
            with suppress(InputError):
                if (index := bare(self.formula(part))).kind not in (
                    "relation",
                    "and",
                    "()",
                    "apply",
                ):
                    return [index]
        # Each letter stays a name, so that a sum can bind it.
        pieces = (token for token in part if token.kind not in "{}()")
        return [
            name(t.text)
            if t.kind == "letter"
            else number(t.text)
            if t.kind == "number"
            else label([t])
            for t in pieces
        ]

    def stem(self) -> Node:
        """Read a letter or a word, with its accents."""
        token = self.take()
        if token.kind not in ACCENTS:
            is_increment = token.text == "Δ" and not self.usage.declaration(name("Δ"))
            is_joined = self.next.kind == "letter" and not (self.next.gap or self.is_differential())
            if (is_increment or token[:2] == ("word", "d")) and is_joined:
                return name(token.text + self.take().text)
            return name(token.text)
        tokens = self.argument()
        if len(tokens) == 1 and tokens[0].kind in ("letter", "word"):
            inner = name(tokens[0].text)
        elif (inner := bare(self.formula(tokens))).kind != "name":
            return Node("apply", "", (name(token.text[1:]), inner))
        return inner._replace(text=inner.text + ACCENTS[token.kind])

    def variable(self) -> Node:
        if self.next.kind in ("(", "{"):
            return bare(self.bracket()[0])
        head = self.stem()
        return (
            head._replace(args=head.args + self.indices(below))
            if (below := self.subscript())
            else head
        )

    def named(self) -> Node:
        token = self.next
        if token.kind == "word" and not self.usage.declaration(name(token.text)):
            if token.text == "arg" and self.peek(1).text in ("max", "min"):
                self.take()
                return self.series(self.take()._replace(text="arg" + self.peek(-1).text))
            if token.text == "lim":
                return self.limit(self.take())
            if token.text in _EXTREMA and self.peek(1).kind == "_":
                return self.series(self.take())
            if token.text in FUNCTIONS:
                return self.function(FUNCTIONS[self.take().text], token)
        if token.text in ("E", "P") and self.is_moment():
            return self.function(self.take().text, token)
        head = self.stem()
        if head.kind != "name":
            return head
        below, above = self.scripts()
        if head.text in _INDICATORS and (found := self.indicated(below)):
            return found
        head = head._replace(args=head.args + self.indices(below) if below else head.args)
        order = self.derivative_order(above)
        if order is None and (marks := self.marks(head, above)):
            head, above = head._replace(args=head.args + marks), []
        if found := self.application(head, above, order, token):
            return found
        self.usage.numbers.add(head)
        if order is not None and above[0].kind != "'":
            return head._replace(args=(*head.args, _AT, order))
        return self.raised(head, above, token)

    def derivative_order(self, above: Sequence[Token]) -> Node | None:
        """Return the order that primes or a bracketed superscript give before an argument."""
        if not above or self.next.kind != "(":
            return None
        if all(part.kind == "'" for part in above):
            return number(len(above))
        if above[0].kind == "(" and above[-1].kind == ")" and self.peek(2).kind == ")":
            with suppress(InputError):
                if len(above) <= 5 and above[1].text in "0123456789jkmnr":
                    return bare(self.formula(above))
        return None

    def marks(self, head: Node, above: Sequence[Token]) -> tuple[Node, ...]:
        """Read a superscript that is part of the name, as in θ*, x^(k) or β^OLS."""
        kinds = [part.kind for part in above]
        if not above or head == name("e"):
            return ()
        is_word = kinds == ["word"] and above[0].text != "T"
        if is_word or kinds == ["text"] or (len(above) == 1 and kinds[0] in MARKS):
            return (label(above),)
        if kinds[0] != "(" or len(list(outermost(above))) > 1:
            return ()
        is_counted = any(o.text == head.text and _AT in o.args for o in self.usage.numbers)
        if is_counted or not {"+", "-", "/", r"\frac", "^"} & set(kinds):
            return _AT, *self.indices(above[1:-1])
        return ()

    def application(
        self, head: Node, above: list[Token], order: Node | None, token: Token
    ) -> Node | None:
        """Read the bracket after a name as its arguments, unless it is a factor."""
        start, opening = self.index, self.next
        is_braced = opening.kind == "{" and self.peek(1).kind == "("
        if opening.kind not in _OPENINGS and not is_braced:
            return None
        if above and (head == name("e") or above[-1].text in ("T", r"\top")):
            return None
        if self.peek(1).kind == r"\begin":
            return None
        self.index += is_braced
        tree, separators = self.bracket()
        if is_braced and not self.accept("}"):
            self.index = start
            return None
        content, power = tree.args[0], "".join(part.text for part in above)
        is_power = power != "-1" and (power != "2" or content.kind == "+")
        if separators or content.kind in ("relation", "and"):
            self.usage.functions.add(head)
            applies: bool | None = True
        elif head.text in ORDERS and not self.usage.is_number(head):
            applies = True
        elif opening.kind != "(" and len(head.text) < 3 and content.kind != "name":
            applies = head in self.usage.functions and head not in self.usage.numbers
        elif above and order is None and is_power and head not in self.usage.functions:
            applies = False
        elif opening.kind == "[" and self.usage.shape(head):
            return head._replace(args=(*head.args, content))
        else:
            is_raised = self.next.kind in ("^", "!")
            applies = self.usage.applies(head, content, is_raised, bool(opening.gap))
        if applies is None:
            raise self.error(
                f"{token.text}(...) may be a function or a product. For a product write "
                rf"{token.text} \cdot (...), or declare the name",
                token,
            )
        if not applies:
            self.index = start
            return None
        if power == "-1":
            head, above = head._replace(args=(*head.args, Node("label", "inverse"))), []
        value = Node("apply", separators, (head, *tree.args))
        return self.raised(value, above, token) if order is None else node("prime", value, order)

    def is_event(self, tokens: Sequence[Token]) -> bool:
        return any(t.kind in ("<", ">", "<=", ">=", "=", "!=", r"\in") for t in tokens)

    def indicator(self, tokens: Sequence[Token]) -> Node:
        return call("indicator", bare(self.formula(tokens)))

    def indicated(self, below: Sequence[Token]) -> Node | None:
        """Read what follows the sign of an indicator, if it is an event."""
        if self.is_event(below):
            return self.indicator(below)
        if not below and self.next.kind in _OPENINGS:
            start, (tree, separators) = self.index, self.bracket()
            if tree.args[0].kind in ("relation", "and") and not separators:
                return call("indicator", *tree.args)
            self.index = start
        return None

    def is_moment(self) -> bool:
        """Say whether the E or P here is a mean or a probability, and not a name."""
        token, start = self.take(), self.index
        try:
            self.scripts()
            if self.usage.declaration(name(token.text)):
                return False
            if self.next.kind not in _OPENINGS:
                return token[:2] == ("word", "E") and self.starts_factor()
            if token.text == "P":
                return self.bracket()[0].args[0].kind in ("relation", "and")
            is_plain = token.kind == "letter" and self.next.kind == "("
            return not (is_plain and name("E") in self.usage.numbers)
        finally:
            self.index = start - 1

    def moment(self, kind: str, args: Sequence[Node], marks: str, below: list[Token]) -> Node:
        """Return E, Var, Cov, Corr or P. A subscript goes with its name."""
        head = name(kind, *([label(below)] if below else []))
        return Node("moment", marks, (head, *args))

    def function(self, function: str, token: Token) -> Node:
        below, above = self.scripts()
        if self.next.kind == "{" and self.peek(1).kind in _OPENINGS:
            tokens = self.argument()
            self.tokens[self.index - len(tokens) - 2 : self.index] = tokens
            self.index -= len(tokens) + 2
            self.lists.clear()
        if self.next.kind in _OPENINGS and self.peek(1).kind != r"\begin":
            start, (tree, separators) = self.index, self.bracket()
            args, kind = list(tree.args), tree.args[0].kind
            is_unclear = function == "log" or (function == "E" and kind == "+")
            if self.next.kind in ("^", "!") and is_unclear and kind not in ("name", "number"):
                if self.next.kind == "!":
                    self.index, args = start, [self.bare_argument(token)]
                elif not any(part.text in ("T", r"\top") for part in self.tokens[self.index :][:3]):
                    raise self.error(
                        f"the power may be inside or outside {token.text}. Add brackets", token
                    )
        else:
            args, separators = [self.bare_argument(token)], ""
        power = "".join(part.text for part in above)
        if power == "-1":
            if function not in INVERSES:
                raise self.error(f"{token.text}^{{-1}} is unclear. Write a quotient", token)
            function, above = INVERSES[function], []
        if function in ("max", "min") and len(args) == 1:  # over something that is not said
            value = Node("apply", "", (name(f"{function} over"), *args))
        elif function in MOMENTS:
            value = self.moment(function, args, separators, below or self.subscript())
        elif separators.strip(",") or (below and function != "log"):
            raise self.error(f"{token.text} cannot take these arguments. Separate them by commas")
        else:
            value = call(function, *args, *([self.formula(below)] if below else []))
        return self.raised(value, above, token)

    def bare_argument(self, token: Token) -> Node:
        """Read the argument of a function without brackets: 2πx in sin 2πx, up to a space."""
        is_braced = self.next.kind == "{"
        factors = [self.signed(self.factor)]
        while not is_braced and self.starts_factor() and not self.next.gap:
            start, following = self.index, self.next
            is_function = following.kind == "word" and following.text in FUNCTIONS
            if is_function or self.is_at_operator():
                break
            factor = self.factor()
            is_constant = not free(node("*", *factors)) - {name("π")}
            if is_monomial(factor) and (is_constant or is_monomial(factors[-1])):
                if (
                    not free(factor) & free(node("*", *factors))
                    or factor.args[:1] == factors[-1].args[:1] != ()
                ):
                    factors.append(factor)
                    continue
                if factor.kind == "name" and factor.args:
                    factors.append(factor)
                    continue
            if (
                factor.kind == "^"
                and factor.args[0] == name("e")
                and token.text not in ("log", "ln")
            ):
                self.index = start
                break
            raise self.error(f"the reach of {token.text} is unclear. Add brackets", token)
        argument = node("*", *factors)
        if self.next.kind == "/" and not is_braced:
            start = self.index
            self.take()
            divisor, self.index = self.signed(self.factor), start
            has_function = any(part.kind in ("call", "moment") for part in walk(divisor))
            if not (has_function or free(divisor) & free(argument)):
                if argument != name("π"):
                    raise self.error(f"the reach of {token.text} is unclear. Add brackets", token)
                return self.quotient(argument)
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
                if len(items) == 2 or word not in "NUFΓ":
                    return Node("law", LAW_NAMES.get(word, word), items)
        self.index = start
        return None


def _is_word(letters: str) -> bool:
    """Say whether the letters of a subscript spell a word, as in min, or are indices, as in ijk."""
    is_run = all(0 <= ord(b) - ord(a) <= 1 for a, b in pairwise(letters))
    are_indices = is_run or letters.startswith("ij") or set(letters) <= set("ijklt")
    return len(letters) > 2 and letters.isascii() and not are_indices
