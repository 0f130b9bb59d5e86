"""The grammar of a name: its accents, and the bracket after it."""

import re
from collections.abc import Sequence

from symgeom.algebra.latex.scripts import Scripts
from symgeom.algebra.latex.spelling import (
    ACCENTS,
    BOLD,
    FUNCTIONS,
    ORDERS,
)
from symgeom.algebra.latex.token import Token
from symgeom.algebra.latex.tree import (
    AT,
    DOTS,
    TWO,
    Node,
    bare,
    call,
    name,
    node,
    relation,
)
from symgeom.algebra.latex.usage import FUNCTION_LETTERS

OPENINGS = ("(", "[", r"\{")

_VARIABLES = tuple("fghprstuvwxyzABEFHPQSUVWXYZΔθλμντφϕψω")  # that may follow a differential d
_OPENS_WITH_D = re.compile(r"(^|\\begin\{\w+\*?\})[\s$&]*d\s*[A-Za-z\\]")
_D_AS_A_SCRIPT = re.compile(r"[_^]\{?d[}(\\]")
_ROW = re.compile(r"\)\s*('|\^\s*\{?\s*('|T|\\top|\\prime)\}?)[\s{]*(\\[a-z]+[\s{]+)?$")
_INDICATORS = ("𝟙", "𝕀", "1" + BOLD, "I", "I" + BOLD, "χ", "δ")


class Names(Scripts):
    """Adds names, and notes in `usage` whether each stands as a number or as a function."""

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
            word = "".join(t.text if t.kind == "letter" else " " for t in tokens)
            is_word = self.next.kind == "_" or (word.isupper() and "hat" in token.kind)
            if word.isascii() and word.isalpha() and is_word:
                return name(word + ACCENTS[token.kind])
            base = inner.args[0] if inner.kind == "^" and inner.args[1] == TWO else inner
            if base.kind == "name" and "hat" in token.kind:  # an estimate of σ²
                return node("^", base._replace(text=base.text + ACCENTS[token.kind]), TWO)
            return Node("apply", "", (name(token.text[1:]), inner))
        return inner._replace(text=inner.text + ACCENTS[token.kind])

    def variable(self) -> Node:
        if self.next.kind in ("(", "{"):
            return bare(self.bracket()[0])
        if self.next.kind == "word" and self.next.text in FUNCTIONS and self.peek(1).kind == "(":
            return self.factor()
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
            if head.args[1].kind == "^" and self.next.kind == "(":
                raise self.error("this may be a function or a product. Give it a name", token)
            return head
        below, above = self.scripts()
        if head.text in _INDICATORS and (found := self.indicated(below)):
            return found
        indices = self.indices(below) if below else ()
        is_inverted = "".join(t.text for t in above) in ("-1", "T", r"\top")
        is_inverted &= len(self.usage.shape(head)) == 2 and not self.usage.shape(
            head._replace(args=indices)
        )
        head, whole = head._replace(args=head.args + indices), head
        is_entry = len(indices) == 2 or [len(x.text) for x in indices if x.kind == "number"] == [2]
        if is_inverted and is_entry and above[0].start < below[0].start:
            return node("entry", self.raised(whole, above), *indices)
        order = self.derivative_order(head, above)
        if order is None:
            head, above = self.marked(head, above)
        if found := self.application(head, above, order, token):
            return found
        if not (other := self.other_meaning(head, above, token)):
            self.usage.numbers.add(head)
            if head != name("δ") or not self.starts_factor():  # δx may be one name
                self.usage.values.add(head)
        elif self.usage.is_final and not self.usage.is_number(head):
            raise self.error(f"{head.text} may be {other}, or declare the name", token)
        return self.raised(*self.marked(head, above))

    def other_meaning(self, head: Node, above: Sequence[Token], token: Token) -> str:
        """Return what a name may be here if it is no number, and how to write that."""
        is_followed = self.next.kind in ("letter", "word", *ACCENTS) and not self.is_differential()
        if head == name("d") and is_followed and not above and self.may_be_a_differential():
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

    def may_be_a_differential(self) -> bool:
        """Say whether the d just read stands before a usual variable, and is no size."""
        is_varying = self.next.text[:1] in _VARIABLES or self.next.kind in ACCENTS
        is_number = _D_AS_A_SCRIPT.search(self.text) or name("c") in self.usage.numbers
        return bool(is_varying or _OPENS_WITH_D.search(self.text)) and not is_number

    def application(
        self, head: Node, above: list[Token], order: Node | None, token: Token
    ) -> Node | None:
        """Read the bracket after a name as its arguments, unless it is a factor."""
        start, opening = self.index, self.next
        if (
            opening.kind not in OPENINGS
            or self.peek(1).kind == r"\begin"
            or not self.starts_factor()
        ):
            return None
        if above and (head == name("e") or above[-1].text in ("T", r"\top")):
            return None
        tree, separators = self.bracket()
        if tree.args[0][:2] == ("()", "{") and not separators:  # k({\bf x, y})
            tree, separators = tree.args[0], "," * (len(tree.args[0].args) - 1)
        content, power = tree.args[0], "".join(part.text for part in above)
        is_raised = bool(above) and order is None and power != "-1"
        is_likely = self.usage.is_applied(head) or head.text in FUNCTION_LETTERS
        is_operator = token.kind == "word" or (head.text.isupper() and head.text not in "CKNT")
        is_likely |= opening.kind != "(" and is_operator  # L[f]
        is_slope = order and head.text in "fg" and not self.usage.declaration(head)
        applies: bool | None
        if DOTS in tree.args and len(self.usage.shape(head)) == 2:  # a matrix before columns
            applies = False
        elif separators or content.kind in ("relation", "and", "or"):
            self.usage.functions.add(head)
            applies = True
        elif is_slope or (head.text in ORDERS and not self.usage.is_number(head)):
            applies = True
        elif opening.kind == "[" and self.usage.shape(head) and content.kind == "name":
            return head._replace(args=(*head.args, content))
        elif (content.kind == "+" and head.text.isupper() and self.follows_a_row(token)) or (
            (not is_likely or "/" in power)
            and len(head.text) < 3
            and self.is_factor(opening, content, power * is_raised)
        ):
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
        is_matrix = head.text[0] in "ΣΩΛ" or (BOLD in head.text and head.text.isupper())
        is_matrix |= (
            head.text.isupper()
            and head.text not in FUNCTION_LETTERS
            and content.text[:1] in tuple("θβ")
        )
        if power == "-1" and not is_matrix:
            head, above = head._replace(args=(*head.args, Node("label", "inverse"))), []
        elif order is None and above and not re.fullmatch(r"-?[2-9](/\d)?|-?1/2|-1", power):
            is_counted = power in (*"kmnNαβθ",) and name(power) in self.usage.values
            is_power = head.text in "ΓΦ" or (head.text in "FGSfg" and is_counted)
            is_usual = re.match(r"[-2-9nmkrpα]|\\frac", power) and not separators
            if (
                not is_power
                and len(head.text) == 1
                and is_usual
                and not (head.args and power[0] in "kp")
            ):
                raise self.error("this may be a power or a label. Write f(x)^n, or f_n(x)", token)
            if not is_power:
                head, above = head._replace(args=(*head.args, AT, *self.indices(above))), []
        value = Node("apply", separators, (head, *tree.args))
        if [self.peek(k).kind for k in range(3)] == ["(", "letter", ")"] and not self.next.gap:
            value = Node("apply", separators + ";", (*value.args, bare(self.bracket()[0])))
        return self.raised(value, above) if order is None else node("prime", value, order)

    def follows_a_row(self, token: Token) -> bool:
        """Say whether a name stands after a transposed bracket, as in (x - m)′ W (x - m)."""
        return bool(_ROW.search(self.text[max(token.start - 30, 0) : token.start]))

    def is_factor(self, opening: Token, content: Node, power: str) -> bool:
        """Say whether a bracket is one that a function seldom has, as in σ²(a + b) and a[b + c]."""
        is_grouped = content.kind == "+" or (content.kind in "*/" and self.next.kind == "^")
        return bool(power and is_grouped) or (opening.kind != "(" and content.kind != "name")

    def is_event(self, tokens: Sequence[Token]) -> bool:
        return any(t.kind in ("<", ">", "<=", ">=", "=", "!=", r"\in") for t in tokens)

    def indicator(self, tokens: Sequence[Token]) -> Node:
        event = bare(self.formula(tokens))
        event = node("and", *event.args) if event.kind == "()" else event
        return event if event.text == "indicator" else call("indicator", event)

    def indicated(self, below: Sequence[Token]) -> Node | None:
        """Read what follows the sign of an indicator, if it is an event."""
        if self.is_event(below):
            return self.indicator(below)
        is_interval = below and below[0].kind in "([" and any(t.kind in ",;" for t in below)
        if is_interval and self.next.kind == "(":
            ends = [t._replace(kind=",") if t.kind == ";" else t for t in below]
            return call("indicator", relation(bare(self.bracket()[0]), r"\in", self.formula(ends)))
        if not below and self.next.kind in OPENINGS:
            start, (tree, separators) = self.index, self.bracket()
            if {p.kind for p in tree.args} <= {"relation", "and", "or"} and not separators.strip(
                ",;"
            ):
                return call("indicator", node("and", *tree.args))
            self.index = start
        return None
