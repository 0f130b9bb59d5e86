"""The grammar of subscripts and superscripts, as far as their own tokens settle it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from symgeom.algebra.latex.calculus import is_word, label
from symgeom.algebra.latex.derivatives import Derivatives
from symgeom.algebra.latex.spelling import (
    BOLD,
    FUNCTIONS,
    MARKS,
    words,
)
from symgeom.algebra.latex.token import Token, outermost
from symgeom.algebra.latex.tree import (
    AT,
    MINUS_ONE,
    ONE,
    ORDERED,
    Node,
    bare,
    free,
    name,
    node,
    number,
    primed,
    walk,
)
from symgeom.errors import InputError

# Two or three indices side by side, with a for a letter and 1 for a number: dd′, it-1, i(j+1).
_INDICES = re.compile(r"(a'*)(a'*|a[-+]1|\([a1](?:[-+][a1])?\))(a'*)?")
_SIGNS = words(r"\uparrow \downarrow \sharp \flat \# \circ")  # that label a name
_SHORT = re.compile(r"_\s*\{?([a-z]{1,2})(?![A-Za-z])")  # a subscript that is no word
# Signs, anywhere in a formula, that it has derivatives, chances, steps, or powers in brackets.
_OF_DERIVATIVES = re.compile(r"['!]|\\(prime|binom)|(\bd|\\partial)\W*\^|\b[fg]\s*\^\s*\{\(")
_OF_CHANCES = re.compile(r"[({]\s*1\s*-|\\binom|!")
_NEXT_STEP = re.compile(r"t\s*[-+]\s*1")
_BRACKETED_POWER = re.compile(r"[-+]\s*\\?[A-Za-z]+\s*(\\right)?\)\s*\^\s*\{\s*(\\left)?\(")


class Scripts(Derivatives):
    """Adds indices, labels, powers and primes. `Kinds` settles what needs the whole claim."""

    def subscript(self) -> list[Token]:
        return self.argument() if self.accept("_") else []

    def raised(self, base: Node, above: Sequence[Token]) -> Node:
        """Apply a superscript that is a power, a transpose or primes."""
        primes = sum(part.kind == "'" for part in above)
        if primes and all(part.kind == "'" for part in above[:primes]):
            base, above = node("prime", base, number(primes)), above[primes:]
            if base.args[0].kind == "name" and [part.text for part in above] in (["T"], [r"\top"]):
                base = primed(base)  # nobody transposes twice
        texts = [part.text for part in above]
        if not above:
            return base
        if base == ONE and texts[0] in ("T", r"\top"):
            raise self.error(r"1 may be a vector of ones. Write \mathbf{1}")
        if texts[:-1] in ([], ["-"]) and self.is_transpose(base, above[-1]):
            operand = node("^", base, MINUS_ONE) if texts[:-1] else base
            return Node("T", "T" * (above[-1].kind == "letter"), (operand,))
        is_array = base.kind == "name" and bool(BOLD in base.text or self.usage.shape(base))
        is_marked = texts[-1] == "'" or (is_array and texts[-2:] in (["0", "T"], ["1", "T"]))
        if texts[-1] == r"\top" or (is_marked and above[-2:][0].kind == "number"):
            return node("T", self.raised(base, above[:-1]))  # that of x⁰ or of A^{1/2}
        if texts[-3:-1] == [r"\top", "/"] or (is_array and texts[-3:-1] == ["T", "/"]):
            if "T" in texts:
                self.usage.guess("T/2 is the transposed root", r"Write \top, or add brackets")
            one = Token("number", "1", above[0].start)
            return node("T", self.raised(base, [*above[:-3], one, *above[-2:]]))
        if texts == ["-"]:  # a generalised inverse, or a negative part
            is_matrix = any(part.kind in ("T", "prime") for part in walk(base))
            return node("apply", name("dagger"), base) if is_matrix else self.formula(above)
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
            if not is_oblong and base.kind != "name":
                raise self.error(r"t may be a transpose or a power. Write \top, or declare t")
            return is_oblong and self.starts_factor() and not _NEXT_STEP.search(self.text)
        if shapes or any(BOLD in part.text for part in names):
            return token.text == "T"
        if base.kind == "name" and base.args and base.text.isascii() and self.starts_factor():
            is_number = bool(self.usage.declaration(name("T")))  # xₜᵀyₜ, in a sum to T
        return token.text == "T" and not (is_number or base.kind == "number" or base == name("e"))

    def indices(self, tokens: Sequence[Token]) -> tuple[Node, ...]:
        """Read a subscript: each part is an index, or a label such as max."""
        marks = [place for place, token in outermost(tokens) if token.kind in (*",|:=", r"\mid")]
        found: list[Node] = []
        for start, end in pairwise([-1, *marks, len(tokens)]):
            found += [label([tokens[start]])] if start >= 0 and tokens[start].kind != "," else []
            part = self.index_list(tokens[start + 1 : end])
            found += part[part[:1] == [ORDERED] and start >= 0 and tokens[start].kind == ":" :]
        return tuple(found)

    def index_list(self, part: Sequence[Token]) -> list[Node]:
        kinds, letters = {token.kind for token in part}, "".join(token.text for token in part)
        is_joined = kinds == {"letter", "-"} and max(map(len, letters.split("-"))) > 3
        is_spelled = kinds == {"letter"} and is_word(letters)
        if is_joined or (is_spelled and set(letters) - {*"".join(_SHORT.findall(self.text))}):
            return [label(part)]
        if part and part[0].kind == "(" and len(list(outermost(part))) == 1:  # an order statistic
            return [ORDERED, *self.indices(part[1:-1])]
        if part and part[0].kind == "[" and len(list(outermost(part))) == 1:
            return [label(part[:1]), *self.indices(part[1:-1]), label(part[-1:])]
        pattern = "".join({"letter": "a", "number": "1"}.get(t.kind, t.kind[0]) for t in part)
        if pattern == "a(a)" and letters[0] not in "ij":  # a_{σ(n)}
            return [node("apply", name(part[0].text), name(part[2].text))]
        if run := _INDICES.fullmatch(pattern):
            pieces = (part[slice(*run.span(k))] for k in (1, 2, 3) if run[k])
            return [bare(self.formula(p)) if p[1:] else name(p[0].text) for p in pieces]
        is_multiple = pattern == "1a" and letters[0] in "23456789"
        is_multiple = is_multiple and (letters[-1].islower() or letters[-1] in "JKMNT")
        is_multiple = is_multiple and not re.search(r"_\s*\{\s*[01]\s*[a-z]\}", self.text)
        is_dotted = "*" in kinds and not {*"×^_"} & {*letters}
        is_total = letters[:1] == "+" or is_dotted  # as in n₊ⱼ
        is_plain = kinds <= {"letter", "number"} or is_total
        if is_multiple or "_" in kinds or not (is_plain or kinds & {"word", "text"}):
            with suppress(InputError):
                index = bare(self.formula(part))
                if _are_side_by_side(index):
                    return list(map(bare, index.args))
                first, *rest = index.args or [index]
                if (
                    index.kind == "+"
                    and _are_side_by_side(first)
                    and bare(first.args[0]).text == "i"
                ):
                    return [name("i"), node("+", node("*", *first.args[1:]), *rest)]
                if index.kind not in ("relation", "and", "()", "apply"):
                    return [index]
        return list(self.within(part, self.pieces).args)

    def pieces(self) -> Node:
        """Read a subscript that is no formula. Its letters stay names, so that sums bind them."""
        found, is_alone = [], self.peek(1).kind == "end"
        while (token := self.next).kind != "end":
            if token.kind == "letter" and self.peek(1).kind == "_":
                found.append(self.variable())
            elif self.take().kind in ("letter", "number"):
                found.append(number(token.text) if token.kind == "number" else name(token.text))
            elif token.kind not in "{}":
                is_dot = token.kind in "*." and not (is_alone or self.peek(-2).kind in "^_")
                found.append(label([token._replace(kind=r"\bullet") if is_dot else token]))
        return node("()", *found)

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
        texts, iterates = (
            [part.text for part in above],
            (x for x in self.usage.numbers if AT in x.args),
        )
        if texts[:2] == ["2", "("] and any(iterates):  # the square σ²⁽ᵗ⁾
            return self.marked(head, [*above[1:], above[0]])
        kinds = [part.kind for part in above]
        is_matrix = head.text[0].isupper() and self.next.kind != "("
        if not above or head == name("e") or (kinds[0] == r"\dagger" and is_matrix):
            return head, above
        if texts == ["H"] and self.starts_factor() and self.next.kind != "(":
            raise self.error(r"H may be a conjugate transpose. For real arrays, write \top")
        if self.is_label(head, above):
            return head._replace(args=(*head.args, label(above))), []
        if any(token.kind in ",:=<>" for _, token in outermost(above)):
            inner, rest = above, []
        elif kinds[0] in ("*", r"\star", r"\dagger"):
            return head._replace(args=(*head.args, label(above[:1]))), above[1:]
        elif kinds[0] == "[" and "]" in kinds[:5] and kinds[-1] in ("]", "'", r"\top"):
            inner, rest = above[1 : kinds.index("]")], above[kinds.index("]") + 1 :]
        elif kinds[0] == "(" and kinds.count("(") == kinds.count(")") == 1:
            inner, rest = above[1 : kinds.index(")")], above[kinds.index(")") + 1 :]
            is_known = any(x.text == head.text for x in iterates)
            if not self.is_index(inner, rest, is_known):
                return head, above
        else:
            return head, above
        return head._replace(args=(*head.args, AT, *self.indices(inner))), rest

    def is_label(self, head: Node, above: list[Token]) -> bool:
        """Say whether a superscript is a word, a mark, a complement or the 2 of χ²(k)."""
        texts, kinds = [part.text for part in above], [part.kind for part in above]
        spelled = (part.text for part in above if part.kind == "word")
        return (
            (kinds in (["word"], ["text"]) and texts != ["T"])
            or any(len(word) > 3 and word not in FUNCTIONS for word in spelled)
            or {*kinds} <= MARKS.keys()
            or kinds in (["letter", "number"], ["letter", "*"], ["letter", "number", "*"])
            or (head.text.isupper() and texts == ["c"])
            or (len(kinds) == 1 and kinds[0] in _SIGNS)
            or (head.text == "χ" and texts == ["2"] and self.next.kind == "(")
        )

    def is_index(self, inner: list[Token], rest: list[Token], is_known: bool) -> bool:
        """Say whether a bracket above a name holds an index, as in x⁽ᵏ⁺¹⁾, and not a power."""
        if [part.text for part in rest] not in ([], ["T"], [r"\top"], ["'"], ["2"]):
            return False
        is_shift = len(inner) == 3 and inner[0].text in "ijklℓmnrst" and inner[2].text == "1"
        is_plain = not {"+", "-", "/", r"\frac", "^"} & {part.kind for part in inner}
        is_counted = is_known or is_plain or (is_shift and not _OF_CHANCES.search(self.text))
        return is_counted and not _BRACKETED_POWER.search(self.text)


def _are_side_by_side(index: Node) -> bool:
    return index.kind == "*" and not index.text.strip() and index.args[0].kind != "number"
