"""The grammar of relations, sums, products and brackets, by recursive descent."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

from symgeom.algebra.latex.spelling import BOLD, BRACKETS, FUNCTIONS, RELATIONS, WIDE, words
from symgeom.algebra.latex.token import Token, outermost
from symgeom.algebra.latex.tree import (
    Node,
    bare,
    call,
    free,
    leading_names,
    name,
    node,
    relation,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.tokens import error_at
from symgeom.errors import InputError

MAX_NESTING = 40

BARS = ("|", r"\|")
_DIVISORS = tuple("nNmkKTδϵεπ")
_LOGIC = ("relation", "and", "or")
_SIGNS = ("+", "-", r"\pm", r"\mp")
_NOT = {"=": "!=", r"\in": r"\notin"}
# What a note makes of =: a definition, an equality in law, or an equation to be solved.
_NOTED = dict.fromkeys(["def", "Δ", "df"], ":=") | dict.fromkeys("dD𝒟ℒ", "=d") | {"!": "=!"}
_LOOSE = {r"\wedge": "min", r"\vee": "max"}
_UNKNOWN = words(r"\cup \cap \setminus \otimes \odot \circ \oplus \oslash \mod")
_ENDS = {*RELATIONS, *BRACKETS.values(), *_LOOSE, *_UNKNOWN}
_ENDS |= words(r"end text + - * / , ; : . & \\ \mid \pm \mp \over \choose \implies \iff")
_ENCLOSING = {r"\lvert": "abs", r"\lVert": "norm", r"\lfloor": "floor", r"\lceil": "ceiling"}


class Expressions:
    """Reads tokens into a tree. A subclass reads the factors."""

    def __init__(self, tokens: Sequence[Token], text: str, usage: Usage) -> None:
        end = tokens[-1].start + len(tokens[-1].text) if tokens else len(text)
        self.tokens, self.text, self.usage = [*tokens, Token("end", "", end)], text, usage
        self.index = self.depth = 0
        self.bar = ""  # the bar that would close the innermost bracket
        self.in_integral = False
        self.lists: dict[int, tuple[Node, str, int]] = {}

    def factor(self) -> Node:
        raise NotImplementedError

    def evaluated(self, body: Node, is_bracketed: bool) -> Node:
        raise NotImplementedError

    @property
    def next(self) -> Token:
        return self.peek(0)

    def peek(self, ahead: int) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        token = self.next
        self.index += 1
        return token

    def accept(self, *kinds: str) -> bool:
        return self.next.kind in kinds and bool(self.take())

    def error(self, message: str, token: Token | None = None) -> InputError:
        return error_at(self.text, (token or self.next).start, message)

    def expect(self, *kinds: str) -> Token:
        if self.next.kind in kinds:
            return self.take()
        if self.next.kind == "end":
            raise self.error(f"a bracket is still open. Add {kinds[0]}")
        raise self.error(f"'{self.next.text}' cannot stand here. Check the brackets and operators")

    @contextmanager
    def nested(self, bar: str = "", in_integral: bool = False) -> Iterator[None]:
        if self.depth >= MAX_NESTING:
            raise self.error(f"the nesting is past the limit of {MAX_NESTING}. Flatten the formula")
        saved = self.depth, self.bar, self.in_integral
        self.depth, self.bar, self.in_integral = self.depth + 1, bar, in_integral
        try:
            yield
        finally:
            self.depth, self.bar, self.in_integral = saved

    def whole(self, read: Callable[[], Node]) -> Node:
        """Read all the tokens."""
        tree = read()
        self.expect("end")
        return tree

    def sign(self) -> str:
        """Take a relation sign with any note on it. Return its kind, or "" if there is none."""
        found, length = relation_sign(self.tokens, self.index)
        self.index += length
        return found

    def right_side(self, left: Node, sign: str) -> Node:
        return self.expression()

    def statement(self) -> Node:
        """Read a formula, or a chain of relations."""
        left, links = self.expression(), []
        while sign := self.sign():
            start = self.index
            links.append(relation(left, sign, left := self.right_side(left, sign)))
            inner = (token for _, token in outermost(self.tokens[start : self.index]))
            if relation_sign(self.tokens, self.index)[0] and any(t.kind in _LOOSE for t in inner):
                self.refuse_logic(sign, left)
        return node("and", *links) if links else left

    def refuse_logic(self, sign: str, middle: Node) -> None:
        """Refuse the ∧ of x > 0 ∧ y > 0, but not that of s < t ∧ u < v or of p = 1 ∧ r = q."""
        is_numeral = any(part.kind == "number" for part in middle.args[:1])
        if sign[0] == self.next.kind[0] == "<" and not is_numeral:
            return
        is_valued = is_numeral and self.peek(1).kind == "number"
        if self.depth or is_valued or "=" not in (sign, self.next.kind):
            raise self.error(r"this may join two relations. Write a comma, \min or \max")

    def expression(self) -> Node:
        left = self.sum()
        while self.next.kind in _LOOSE:
            token, right = self.take(), self.sum()
            if any(
                side.text[:1] in tuple("ABEFGHω") or BOLD in side.text for side in (left, right)
            ):
                raise self.error(rf"{token.text} may join events or forms. Write \min", token)
            if "+" in (left.kind, right.kind):
                raise self.error(f"the reach of {token.text} is unclear. Add brackets", token)
            left = call(_LOOSE[token.kind], left, right)
        return left

    def sum(self, is_complete: Callable[[Node], bool] = lambda _: False) -> Node:
        terms = [self.signed(self.unknown_operation)]
        while self.next.kind in _SIGNS and not is_complete(terms[-1]):
            terms.append(self.signed(self.unknown_operation))
        if len(terms) > 1 and any(_ends_in_a_bar(term) for term in terms[1:]):
            bound = {part.args[1] for part in walk(*terms) if part.kind == "Subs"}
            if any(not _ends_in_a_bar(term) and free(term) & bound for term in terms):
                raise self.error("the reach of the bar is unclear. Write [f]_a^b")
        return node("+", *_with_whole_scopes(terms))

    def signed(self, read: Callable[[], Node]) -> Node:
        signs = []
        while self.next.kind in _SIGNS:
            signs.append(self.take().kind)
        value = node("*", *(name("±") for sign in signs if sign not in "+-"), read())
        return node("neg", value) if (signs.count("-") + signs.count(r"\mp")) % 2 else value

    def unknown_operation(self) -> Node:
        left = self.term()
        while self.next.kind in _UNKNOWN:
            operation, right = Node("name", self.take().text[1:]), self.term()
            is_composed = operation.text == "circ" and (left.kind, right.kind) == ("name", "apply")
            pair = Node("apply", ",", (operation, left, right))
            left = node("apply", left, right) if is_composed else pair
        return left

    def starts_factor(self) -> bool:
        kind = self.next.kind
        if kind in BARS:
            if kind == self.bar or self.peek(1).kind in ("_", "^"):
                return False
            rest = outermost(self.tokens[self.index :])
            bars = [place for place, token in rest if token.kind == kind]
            is_double = bars[:2] == [0, 1] and len(bars) == 2
            return len(bars) % 2 == 0 and not is_double  # else it separates, as in p(x | y)
        if kind == "(" and self.next.gap == WIDE:  # it may hold a condition
            return not any(t.kind in RELATIONS for _, t in outermost(self.tokens[self.index + 1 :]))
        return kind not in _ENDS and not relation_sign(self.tokens, self.index)[0]

    def term(self) -> Node:
        factors = spread(self.factor())
        while not (factors[-1].kind == "differential" and len(factors) > 1):
            if self.next.kind == "*":
                factors += [Node("times", self.take().text), *spread(self.signed(self.factor))]
            elif self.next.kind == "/":
                factors = [self.quotient(product(factors))]
            elif self.next.kind in ("|", r"\rvert") and self.is_evaluation():
                self.take()
                factors = [self.evaluated(product(factors), False)]
            elif self.starts_factor():
                token, following = self.next, self.factor()
                if factors[-1].kind == "number" and _is_numeral(following, token):
                    raise self.error(r"two numbers meet. Put + or \cdot between them", token)
                is_last = following.kind == "number" and not (token.gap or self.starts_factor())
                if is_last and factors[-1].kind == "name" and factors[-1].args:
                    raise self.error("this may belong to the subscript. Add braces", token)
                factors += spread(following)
            else:
                break
        return product(factors)

    def is_evaluation(self) -> bool:
        return self.peek(1).kind in ("_", "^") and not self.bar

    def quotient(self, above: Node) -> Node:
        """Read what follows a slash. In x/2σ² all of it divides, as nobody writes xσ²/2 so."""
        slash = self.take()
        is_airy = self.is_spaced(self.next) and above.kind != "number"  # then spaces say nothing
        below = [self.signed(self.factor)]
        is_closed = any(part.kind == "()" or part.text == "sqrt" for part in walk(below[0]))
        while self.starts_factor() and not self.is_at_operator():
            is_scale = below[-1].kind == "^" and not below[-1].args[0].text.isascii()  # σ²
            is_identity = self.next.text == "I" + BOLD or (self.next.text == "I" and is_scale)
            if is_identity or (is_closed and self.next.text in ("exp", "e")):
                break
            is_ratio = above.kind == below[-1].kind == "number"
            is_set_off = self.is_spaced(self.next) and self.next.kind in ("(", "[")
            if is_ratio and (is_set_off or self.next.text in FUNCTIONS):
                self.usage.guess("the slash divides by its number alone", r"Write \frac{a}{b}")
                break
            token = self.next
            is_apart = token.gap or (self.is_spaced(token) and not is_airy)
            below.append(self.factor())
            is_alike = (
                len({factor.args[:1] if factor.kind == "apply" else () for factor in below}) == 1
            )
            is_simple = all(map(is_monomial, below)) or (is_alike and below[0].kind == "apply")
            is_small = token.text in _DIVISORS and self.next.kind in (")", "}", "]")  # (1/2n)
            if (above.kind == "number" and not is_small) or not is_simple or is_apart:
                raise self.error(
                    r"the reach of / is unclear. Write \frac{a}{b} c or \frac{a}{b c}", slash
                )
        return Node("/", "/", (above, node("*", *below)))

    def is_spaced(self, token: Token) -> bool:
        """Say whether the author typed a space before a token, other than to end a command."""
        before = re.sub(r"\\[A-Za-z]+ ", "", self.text[max(token.start - 20, 0) : token.start])
        return before[-1:].isspace()

    def is_at_operator(self) -> bool:
        """Say whether a sum, an integral, a limit or a differential starts here."""
        raise NotImplementedError

    def bracket(self) -> tuple[Node, str]:
        """Read a bracket. Return it with its items, and the separators between those."""
        start = self.index
        if start not in self.lists:  # a bracket after a name may be read twice
            self.lists[start] = (*self._bracket(), self.index)
        items, separators, self.index = self.lists[start]
        return items, separators

    def _bracket(self) -> tuple[Node, str]:
        opening, separators = self.take().kind, ""
        with self.nested(in_integral=self.in_integral and opening == "{"):
            if self.peek(-2).text.startswith("hyp0"):
                self.accept(";")
            items = [self.item()]
            while self.next.kind in (",", ";", ":", r"\mid", *BARS):
                kind = self.take().kind
                is_double = kind == r"\|" or (kind in ("|", r"\mid") and self.accept(kind))
                separators += "‖" if is_double else "|" if kind == r"\mid" else kind
                items.append(self.item())
        is_interval = opening in "([" and separators == ","
        closing = self.expect(BRACKETS[opening], *(")", "]") * is_interval).kind
        return Node("()", opening + closing * is_interval, tuple(items)), separators

    def item(self) -> Node:
        if self.peek(1).kind in (",", ";", ")", "|", r"\mid") and self.accept("*", r"\bullet"):
            return Node("name", "·")  # the open place of p(· | θ)
        found = self.statement()
        while self.next[:2] in (("text", "and"), ("text", "or")) and found.kind in _LOGIC:
            found = node(self.take().text, found, self.statement())
        return found

    def enclosed(self) -> Node:
        """Read an absolute value, a norm, a floor or a ceiling."""
        opening = self.take().kind
        is_double = opening == "|" and self.next.kind == "|" and self.is_norm()
        self.index += is_double
        with self.nested(bar=BRACKETS.get(opening, opening)):
            content = self.expression()
        for _ in range(1 + is_double):
            self.expect(BRACKETS.get(opening, opening))
        function = "norm" if is_double or opening == r"\|" else _ENCLOSING.get(opening, "abs")
        if function == "abs" and content[:2] == ("call", "abs"):
            return call("norm", *content.args)
        return call(function, content)

    def is_norm(self) -> bool:
        """Say whether the two bars that open here also close together, as in ||x||."""
        bars = [p for p, token in outermost(self.tokens[self.index + 1 :]) if token.kind == "|"]
        return len(bars) > 1 and bars[1] == bars[0] + 1


def relation_sign(tokens: Sequence[Token], place: int) -> tuple[str, int]:
    """Return the relation sign at a place and its number of tokens, with a note over it."""
    kind = tokens[place].kind
    if kind in RELATIONS:
        return kind, 1
    if (
        kind == r"\not"
        and (negated := "".join(t.kind for t in tokens[place + 1 : place + 2])) in _NOT
    ):
        return _NOT[negated], 2
    if kind == r"\overset":
        starts = [start for start, _ in outermost([*tokens[place + 1 :], Token("end", "", 0)])]
        if len(starts) > 2:
            note, sign = (tokens[place + 1 + a : place + 1 + b] for a, b in pairwise(starts[:3]))
            found = "".join(token.kind for token in sign if token.kind not in "{}")
            words = "".join(token.text for token in note).strip("{}").rstrip(".")
            if found == "->" and words and all(token.kind != "->" for token in note):
                return r"\leadsto", 1 + starts[2]  # in law, in probability, ...
            if found in RELATIONS:
                return _NOTED.get(words, found) if found == "=" else found, 1 + starts[2]
    return "", 0


def product(factors: list[Node]) -> Node:
    """Return a product. Its text has the sign before each factor: *, × or a space."""
    if len(factors) == 1:
        return factors[0]
    pairs = [pair for pair in pairwise([Node(""), *factors]) if pair[1].kind != "times"]
    marks = "".join(before.text if before.kind == "times" else " " for before, _ in pairs)
    return Node("*", marks, tuple(factor for _, factor in pairs))


def spread(factor: Node) -> list[Node]:
    """Return a sum or a derivative, and the factors that turned out to follow it."""
    return list(factor.args) if factor.kind == "*" else [factor]


def is_monomial(tree: Node) -> bool:
    """Say whether a factor is a number, a name or a root, or a power of one."""
    if tree.kind == "^":
        return is_monomial(tree.args[0]) and tree.args[0].text != "e"
    return tree.kind in ("number", "name") or tree.text in ("sqrt", "factorial")


def _is_numeral(tree: Node, token: Token) -> bool:
    """A number after a number, or the fraction of 2½."""
    if tree.kind == "/" and all(bare(part).kind == "number" for part in tree.args):
        return token.kind == r"\frac" and not token.gap
    return tree.kind == "number" and token.kind == "number"


def _ends_in_a_bar(term: Node) -> bool:
    return any(part.kind == "Subs" and part.text == "|" for part in walk(term))


def _with_whole_scopes(terms: list[Node]) -> Iterator[Node]:
    """Extend a sum or a limit over the later terms that hold its variable, as in Σᵢ aᵢ + bᵢ."""
    place = 0
    while place < len(terms):
        term, place = terms[place], place + 1
        path = [term]
        while path[-1].kind in ("neg", "*"):
            path.append(path[-1].args[-1])
        if path[-1].kind in ("Sum", "Limit", "ranged") and path[-1].text != "Product":
            body, variable, *ends = path[-1].args
            bound = {*leading_names(path[-1])} if variable.kind == "and" else {variable}
            if variable.kind == "and" and not path[-1].text.startswith("arg"):
                bound &= free(body)
            is_sum = "Sum" in path[-1][:2]  # only there does a constant term's place matter
            stems = {x.text for x in bound if not is_sum and x.text in "βθw"}  # with its entries
            bound |= {x for x in free(node("+", *terms)) if x.text in stems} if stems else set()
            later = [k for k in range(place, len(terms)) if bound & free(terms[k])]
            rest = terms[later[-1] + 1 :][:1] if later and is_sum else []
            if rest and not any(part.kind in ("Sum", "ranged") for part in walk(*rest)):
                raise InputError("the reach of the sum is unclear. Add brackets around its terms.")
            if later:
                body = node("+", *_with_whole_scopes([body, *terms[place : later[-1] + 1]]))
                term, place = path[-1]._replace(args=(body, variable, *ends)), later[-1] + 1
                for outer in reversed(path[:-1]):
                    term = outer._replace(args=(*outer.args[:-1], term))
        yield term
