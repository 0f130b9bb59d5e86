"""The grammar of a name: its accents and scripts, and the bracket after it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from symgeom.algebra.latex.calculus import Calculus, label
from symgeom.algebra.latex.lexer import Token, outermost
from symgeom.algebra.latex.spelling import (
    ACCENTS,
    BOLD,
    FUNCTIONS,
    MARKS,
    ORDERS,
)
from symgeom.algebra.latex.tree import (
    AT,
    GIVEN,
    MINUS_ONE,
    ONE,
    ORDERED,
    TWO,
    Node,
    bare,
    call,
    free,
    name,
    node,
    number,
    relation,
)
from symgeom.algebra.latex.usage import FUNCTION_LETTERS
from symgeom.errors import InputError

OPENINGS = ("(", "[", r"\{")

_OF_DERIVATIVES = re.compile(r"['!]|\\(prime|binom)|(\bd|\\partial)\W*\^|\b[fg]\s*\^\s*\{\(")
_BRACKETED_POWER = re.compile(
    r"[-+]\s*\\?[A-Za-z]+\s*(\\right)?\)\s*\^\s*\{\s*(\\left)?\("
)  # (1 - p)^{(n)}
_INDICATORS = ("𝟙", "𝕀", "1" + BOLD, "I", "I" + BOLD, "χ", "δ")


class Names(Calculus):
    """Adds names, and notes in `usage` whether each stands as a number or as a function."""

    def subscript(self) -> list[Token]:
        return self.argument() if self.accept("_") else []

    def raised(self, base: Node, above: Sequence[Token]) -> Node:
        """Apply a superscript that is a power, a transpose or primes."""
        primes = sum(part.kind == "'" for part in above)
        if primes and all(part.kind == "'" for part in above[:primes]):
            base, above = node("prime", base, number(primes)), above[primes:]
        texts = [part.text for part in above]
        if not above:
            return base
        if base == ONE and texts[0] in ("T", r"\top"):
            raise self.error(r"1 may be a vector of ones. Write \mathbf{1}")
        if texts[:-1] in ([], ["-"]) and self.is_transpose(base, above[-1]):
            operand = node("^", base, MINUS_ONE) if texts[:-1] else base
            return Node("T", "T" * (above[-1].kind == "letter"), (operand,))
        if texts in ([r"\dagger"], ["*"], [r"\star"]):
            return node("apply", name(MARKS[texts[0]]), base)
        if texts == [r"\circ"]:
            return node("/", node("*", base, Node("constant", "pi")), number(180))
        values, exponent = set(self.usage.values), self.formula(above)
        if base.kind == "name":  # a letter up there is no sign that it is a number
            self.usage.values = values
        if texts[0] in (r"\overline", r"\underline") and base != name("e"):
            raise self.error("write a rising or falling factorial as a product", above[0])
        return node("^", base, exponent)

    def is_transpose(self, base: Node, token: Token) -> bool:
        if token.kind != "letter":
            return token.text in ("T", r"\top")
        is_number = self.usage.is_number(name(token.text))
        names = [*free(base), *(name(part.text) for part in free(base) if len(part.args) == 1)]
        shapes = list(filter(None, map(self.usage.shape, names)))
        if token.text == "t" and shapes and not is_number:
            is_oblong = any(len(shape) == 1 or shape[0] != shape[1] for shape in shapes)
            is_stepped = re.search(r"t\s*[-+]\s*1", self.text)
            if not is_oblong and base.kind != "name":
                raise self.error(
                    r"t may be a transpose or a power. Write \top, or declare t", token
                )
            return is_oblong and self.starts_factor() and not is_stepped
        if shapes or any(BOLD in part.text for part in names):
            return token.text == "T"
        is_inner = (
            base.kind == "name" and base.args and base.text.isascii() and self.starts_factor()
        )
        is_number &= not is_inner or bool(self.usage.declaration(name("T")))
        return token.text == "T" and not (is_number or base.kind == "number" or base == name("e"))

    def indices(self, tokens: Sequence[Token]) -> tuple[Node, ...]:
        """Read a subscript: each part is an index, or a label such as max."""
        marks = [place for place, token in outermost(tokens) if token.kind in (",", "|", r"\mid")]
        found: list[Node] = []
        for start, end in pairwise([-1, *marks, len(tokens)]):
            found += [GIVEN] * (start >= 0 and tokens[start].kind != ",")
            found += self.index_list(tokens[start + 1 : end])
        return tuple(found)

    def index_list(self, part: Sequence[Token]) -> list[Node]:
        kinds, letters = {token.kind for token in part}, "".join(token.text for token in part)
        if kinds == {"letter"} and _is_word(letters):
            return [label(part)]
        if part and part[0].kind == "(" and len(list(outermost(part))) == 1:  # an order statistic
            return [ORDERED, *self.indices(part[1:-1])]
        if [token.kind for token in part] == ["letter", "(", "letter", ")"] and letters[
            0
        ] not in "ij":  # a_{σ(n)}
            return [node("apply", name(part[0].text), name(part[2].text))]
        pattern = "".join({"letter": "a", "number": "1"}.get(t.kind, t.kind[0]) for t in part)
        if run := re.fullmatch(
            r"(a'?)(a'?|a[-+]1|\([a1](?:[-+][a1])?\))(a'?)?", pattern
        ):  # aᵢ₍ⱼ₊₁₎
            pieces = (part[slice(*run.span(k))] for k in (1, 2, 3) if run[k])
            return [
                bare(self.formula(piece)) if piece[1:] else name(piece[0].text) for piece in pieces
            ]
        is_multiple = kinds == {"letter", "number"} and letters[0] in "23456789"
        is_total = letters[:1] == "+" or (
            "*" in kinds and not {*"×^"} & {*letters}
        )  # as in n₊ⱼ, or with a dot
        is_plain = kinds <= {"letter", "number"} or is_total
        if is_multiple or not (is_plain or kinds & {"word", "text"}):
            with suppress(InputError):
                index = bare(self.formula(part))
                if index.kind not in ("relation", "and", "()", "apply"):
                    return [index]
        # Each letter stays a name, so that a sum can bind it.
        leaves = {"letter": "name", "number": "number"}
        dots = (t._replace(kind=r"\bullet") if t.kind in "*." and part[1:] else t for t in part)
        kept = (token for token in dots if token.kind not in "{}()_")
        return [Node(leaves[t.kind], t.text) if t.kind in leaves else label([t]) for t in kept]

    def stem(self) -> Node:
        """Read a letter or a word, with its accents."""
        token = self.take()
        if token.kind not in ACCENTS:
            is_increment = token.text == "Δ" and not self.usage.is_number(name("Δ"))
            is_joined = self.next.kind == "letter" and not (self.next.gap or self.is_differential())
            if is_increment and self.next.kind in ACCENTS:
                inner = self.stem()
                if inner.kind != "name":
                    raise self.error(r"the reach of Δ is unclear. For a product, add \cdot", token)
                return inner._replace(text="Δ" + inner.text)
            if token[:2] == ("word", "d") and self.next.kind in ("letter", "(", *ACCENTS):
                raise self.error(r"d is a differential. Write \frac{dy}{dx}, or an integral", token)
            if is_increment and is_joined:
                return name(token.text + self.take().text)
            return name(token.text)
        tokens = self.argument()
        if len(tokens) == 1 and tokens[0].kind in ("letter", "word"):
            inner = name(tokens[0].text)
        elif (inner := bare(self.formula(tokens))).kind != "name":
            base = inner.args[0] if inner.kind == "^" and inner.args[1] == TWO else inner
            if base.kind == "name" and "hat" in token.kind:  # an estimate of σ²
                return node("^", base._replace(text=base.text + ACCENTS[token.kind]), TWO)
            return Node("apply", "", (name(token.text[1:]), inner))
        return inner._replace(text=inner.text + ACCENTS[token.kind])

    def variable(self) -> Node:
        if self.next.kind in ("(", "{"):
            return bare(self.bracket()[0])
        if FUNCTIONS.get(self.next.text) == "log":
            self.take()
            return call("log", self.variable())
        head, below = self.stem(), self.subscript()
        return head._replace(args=head.args + self.indices(below)) if below else head

    def name_or_value(self) -> Node:
        """Read a name, with its arguments if it is a function."""
        token = self.next
        head = self.stem()
        if head.kind != "name":
            return head
        below, above = self.scripts()
        if head.text in _INDICATORS and (found := self.indicated(below)):
            return found
        head = head._replace(args=head.args + self.indices(below) if below else head.args)
        order = self.derivative_order(head, above)
        if order is None:
            head, above = self.marked(head, above)
        if found := self.application(head, above, order, token):
            return found
        if not (other := self.other_meaning(head, above, token)):
            self.usage.numbers.add(head)
            self.usage.values |= set() if head == name("δ") and self.starts_factor() else {head}
        elif self.usage.is_final and not self.usage.is_number(head):
            raise self.error(f"{head.text} may be {other}, or declare the name", token)
        return self.raised(*self.marked(head, above))

    def other_meaning(self, head: Node, above: Sequence[Token], token: Token) -> str:
        """Return what a name may be here if it is no number, and how to write that."""
        is_followed = self.next.kind in ("letter", "word", *ACCENTS) and not self.is_differential()
        is_small = head == name("d") and is_followed and not above
        if is_small and name("c") not in self.usage.numbers:
            return r"a differential. For a product write d \cdot x"
        if head == name("Δ") and above and is_followed:
            return r"a difference of higher order. Write it out, write \cdot for a product"
        is_word = token.kind == "word" and token.text.isascii() and token.text[1:].islower()
        is_operator = (
            (is_word and not head.args)
            or head.text == "LambertW"
            or (head.text in "IJK" and name("ν") in head.args)
        )
        if is_operator and self.starts_factor() and self.next.kind not in OPENINGS:
            return r"an operator. Put its argument in brackets, write \cdot for a product"
        return ""

    def derivative_order(self, head: Node, above: Sequence[Token]) -> Node | None:
        """Return the order that primes or a bracketed superscript give before an argument."""
        if not above or self.next.kind != "(":
            return None
        if all(part.kind == "'" for part in above):
            return number(len(above))
        is_order = (above[0].kind, above[-1].kind) == ("(", ")") and 2 < len(above) <= 5
        if not (is_order and above[1].text in "0123456789jkmnr" and self.peek(2).kind == ")"):
            return None
        is_usual = head.text == "M" or (head.text in "fgφϕψΓ" and not head.args)
        if is_usual or _OF_DERIVATIVES.search(self.text):
            return bare(self.formula(above))
        is_unclear = above[1].text not in "012" and (head.text in "KG" or not head.args)
        if is_unclear and self.usage.is_final and not self.usage.is_number(head):
            raise self.error(r"this may be a derivative. Write \frac{d^n}{dx^n}, or f_n")
        return None

    def marked(self, head: Node, above: list[Token]) -> tuple[Node, list[Token]]:
        """Join to a name the start of its superscript, as in θ*, x^(k) or β^OLS. Leave the rest."""
        is_iterated = any(AT in other.args for other in self.usage.numbers)
        if is_iterated and [part.text for part in above[:2]] == ["2", "("]:  # the square σ²⁽ᵗ⁾
            above = [*above[1:], above[0]]
        kinds = [part.kind for part in above]
        if not above or head == name("e") or kinds[0] == r"\dagger":
            return head, above
        is_word = kinds == ["word"] and above[0].text != "T"
        is_word |= any(
            len(p.text) > 3 and p.text not in FUNCTIONS for p in above if p.kind == "word"
        )
        is_word |= head.text == "χ" and self.next.kind == "(" and kinds == ["number"]
        is_word |= head.text.isupper() and [part.text for part in above] == ["c"]  # a complement
        if is_word or kinds == ["text"] or {*kinds} <= MARKS.keys():
            return head._replace(args=(*head.args, label(above))), []
        if any(token.kind == "," for _, token in outermost(above)):
            return head._replace(args=(*head.args, AT, *self.indices(above))), []
        if kinds[0] in ("*", r"\star"):
            return head._replace(args=(*head.args, label(above[:1]))), above[1:]
        if (kinds[0], kinds[-1]) == ("[", "]") and len(kinds) < 6:
            return head._replace(args=(*head.args, AT, *self.indices(above[1:-1]))), []
        if kinds[0] != "(" or ")" not in kinds:
            return head, above
        end = len(kinds) - kinds[::-1].index(")")
        inner, rest = above[1 : end - 1], above[end:]
        if (
            "(" in kinds[1:end]
            or _BRACKETED_POWER.search(self.text)
            or [part.text for part in rest] not in ([], ["T"], [r"\top"], ["2"])
        ):
            return head, above
        is_shift = len(inner) == 3 and inner[0].text in "ijklℓmrst" and inner[2].text == "1"
        is_shift &= not re.search(r"[({]\s*1\s*-|\\binom|!", self.text)
        is_counted = any(o.text == head.text and AT in o.args for o in self.usage.numbers)
        if is_counted or is_shift or not {"+", "-", "/", r"\frac", "^"} & set(kinds):
            return head._replace(args=(*head.args, AT, *self.indices(inner))), rest
        return head, above

    def application(
        self, head: Node, above: list[Token], order: Node | None, token: Token
    ) -> Node | None:
        """Read the bracket after a name as its arguments, unless it is a factor."""
        start, opening = self.index, self.next
        if opening.kind not in OPENINGS or self.peek(1).kind == r"\begin":
            return None
        if above and (head == name("e") or above[-1].text in ("T", r"\top")):
            return None
        tree, separators = self.bracket()
        if tree.args[0][:2] == ("()", "{") and not separators:  # k({\bf x, y})
            tree, separators = tree.args[0], "," * (len(tree.args[0].args) - 1)
        content, power = tree.args[0], "".join(part.text for part in above)
        is_raised = bool(above) and order is None and power != "-1"
        is_likely = head in self.usage.functions or head.text in FUNCTION_LETTERS
        is_likely |= opening.kind != "(" and (token.kind == "word" or head.text.isupper())  # L[f]
        is_slope = order and head.text in "fg" and not self.usage.declaration(head)
        applies: bool | None
        if separators or content.kind in ("relation", "and"):
            self.usage.functions.add(head)
            applies = True
        elif is_slope or (head.text in ORDERS and not self.usage.is_number(head)):
            applies = True
        elif opening.kind == "[" and self.usage.shape(head) and content.kind == "name":
            return head._replace(args=(*head.args, content))
        elif not is_likely and len(head.text) < 3 and self.is_factor(opening, content, is_raised):
            applies = False
        else:
            is_raised |= self.next.kind in ("^", "!")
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
        is_glued = token.kind == "letter" and self.text[token.start - 1 : token.start].isupper()
        if is_glued and "|" in separators and head.text in "abeimnou":
            raise self.error(r"the name of this function is unclear. Write \mathrm{Ga}", token)
        if power == "-1":
            head, above = head._replace(args=(*head.args, Node("label", "inverse"))), []
        elif order is None and above and not re.fullmatch(r"-?[2-9](/\d)?|-?1/2", power):
            is_power = head.text in "ΓΦ" or any(
                name(part.text) in self.usage.values for part in above
            )
            if not is_power and re.match(r"[-2-9nmkrpα\\]", power):
                raise self.error("this may be a power or a label. Write f(x)^n, or f_n(x)", token)
            if not is_power or power[0] in "ijlℓtπθμ":
                head, above = head._replace(args=(*head.args, AT, *self.indices(above))), []
        value = Node("apply", separators, (head, *tree.args))
        return self.raised(value, above) if order is None else node("prime", value, order)

    def is_factor(self, opening: Token, content: Node, is_raised: bool) -> bool:
        """Say whether a bracket is one that a function seldom has, as in σ²(a + b) and a[b + c]."""
        is_grouped = content.kind == "+" or (content.kind == "*" and self.next.kind == "^")
        return (is_raised and is_grouped) or (opening.kind != "(" and content.kind != "name")

    def is_event(self, tokens: Sequence[Token]) -> bool:
        return any(t.kind in ("<", ">", "<=", ">=", "=", "!=", r"\in") for t in tokens)

    def indicator(self, tokens: Sequence[Token]) -> Node:
        event = bare(self.formula(tokens))
        return event if event.text == "indicator" else call("indicator", event)

    def indicated(self, below: Sequence[Token]) -> Node | None:
        """Read what follows the sign of an indicator, if it is an event."""
        if self.is_event(below):
            return self.indicator(below)
        if below and below[0].kind in "([" and self.next.kind == "(":  # of an interval, at a point
            ends = [t._replace(kind=",") if t.kind == ";" else t for t in below]
            return call("indicator", relation(bare(self.bracket()[0]), r"\in", self.formula(ends)))
        if not below and self.next.kind in OPENINGS:
            start, (tree, separators) = self.index, self.bracket()
            if tree.args[0].kind in ("relation", "and") and not separators:
                return call("indicator", *tree.args)
            self.index = start
        return None


def _is_word(letters: str) -> bool:
    """Say whether the letters of a subscript spell a word, as in min, or are indices, as in ijk."""
    is_run = all(0 <= ord(b) - ord(a) <= 1 for a, b in pairwise(letters))
    are_indices = is_run or "ij" in letters or set(letters) <= set("ijklt")
    return len(letters) > 2 and letters.isascii() and not are_indices
