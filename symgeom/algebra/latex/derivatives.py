"""The grammar of derivatives, and of the fractions that look like them."""

from collections.abc import Sequence
from itertools import takewhile

from symgeom.algebra.latex.calculus import UNNAMED, Calculus, has, without_differentials
from symgeom.algebra.latex.expressions import spread
from symgeom.algebra.latex.spelling import ACCENTS, RELATIONS
from symgeom.algebra.latex.token import Token, outermost
from symgeom.algebra.latex.tree import (
    ONE,
    Node,
    free,
    name,
    node,
)


class Derivatives(Calculus):
    """Adds d/dx, ∂ₓ and ∇."""

    def variable(self) -> Node:
        raise NotImplementedError

    def order(self) -> Node:
        return self.formula(self.argument()) if self.accept("^") else ONE

    def variables(self) -> Node:
        """Read dx², or ∂x ∂y, into pairs of a variable and an order."""
        pairs: list[Node] = []
        while self.is_d() and self.peek(1).kind in ("letter", "word", "(", "{", "^", *ACCENTS):
            self.take()
            early = self.order()
            variable = self.variable()
            mark = self.peek(1 + (self.peek(1).kind == "{")).text
            if (self.next.kind == "^" and mark in ("T", r"\top")) or self.is_row(variable, pairs):
                self.scripts()
                variable = node("T", variable)
            pairs += [variable, self.order() if early == ONE else early]
        return Node("variables", "", tuple(pairs))

    def is_row(self, variable: Node, earlier: list[Node]) -> bool:
        """Say whether a prime after a variable transposes it, as in ∂β ∂β′."""
        return self.next.kind == "'" and (variable in earlier or bool(self.usage.shape(variable)))

    def derivative(self, above: list[Token], variables: Node, token: Token) -> Node:
        """Return a derivative from its numerator. One without a function acts on what follows."""

        def numerator() -> Node:
            self.take()
            order, numbers = self.order(), set(self.usage.numbers)
            if self.next.kind == "end":
                return node("()", order)
            body = self.term()
            if body.kind == "name" and body not in numbers:
                self.usage.numbers.discard(body)
            return node("()", order, body)

        order, *body = self.within(above, numerator).args
        if body and body[0].kind == "name" and self.next.kind == "(":
            kinds = {t.kind for _, t in outermost(self.tokens[self.index + 1 :])}
            if body[0].text in "fghFGH" or "," in kinds or not kinds & {"+", "-"}:
                raise self.error(r"the bracket may be a point. Write f(x)|_{x=a}, or add \cdot")
        pairs = list(zip(variables.args[::2], variables.args[1::2], strict=True))
        if len(pairs) == 1 and order != pairs[0][1]:  # d/dσ², or ∂²/∂(σ²)²
            pairs = [(node("^", *pairs[0]), order)] if order == ONE else []
        elif all(k.kind == "number" for k in (order, *variables.args[1::2])):
            excess = sum(int(k.text) for _, k in pairs) - int(order.text)
            if excess and len(pairs) == int(order.text):  # ∂²/∂μ ∂σ²
                pairs = [(x if k == ONE else node("^", x, k), ONE) for x, k in pairs]
            elif excess:
                pairs = []
        if not pairs:
            raise self.error("the orders above and below the line differ. Correct one", token)
        return self.differentiated(body, pairs, token)

    def differentiated(
        self, body: list[Node], pairs: list[tuple[Node, Node]], token: Token
    ) -> Node:
        tail: list[Node] = []
        if not body:
            if not self.starts_factor():
                raise self.error("the derivative acts on nothing. Put a formula after it", token)
            operand, tail = without_differentials(self.operand())
            body = [operand]
            if operand.kind == "Subs" and operand.args[1] in dict(pairs):  # d/dx f |_{x=0}
                slope = self.differentiated([operand.args[0]], pairs, token)
                return node("*", operand._replace(args=(slope, *operand.args[1:])), *tail)
            if operand.kind == "*":
                first, *rest = operand.args
                stop = len(list(takewhile(lambda factor: factor.kind != "diff", rest)))
                rest, tail = rest[:stop], [*rest[stop:], *tail]
                body = [node("*", first, *rest)]
                is_closed = first.kind in ("()", "apply") or first.text == "log"
                varying = free(node("*", *rest)) & free(node("*", *(x for x, _ in pairs)))
                if varying and (is_closed or operand.text[: stop + 1].strip()):
                    raise self.error("the reach of the derivative is unclear. Add brackets", token)
        return node("*", node("diff", *body, *(part for pair in pairs for part in pair)), *tail)

    def fraction(self, token: Token) -> Node:
        above, below = self.argument(), self.argument()
        is_varied = all(part[1:] and part[0].text == "δ" for part in (above, below))
        is_varied &= has(below[1:2], "letter") and not {t.kind for t in above + below} & {*"+-"}
        if is_varied and not (self.usage.declaration(name("δ")) or name("δ") in self.usage.values):
            above, below = (
                [t._replace(kind=r"\partial") if t.text == "δ" else t for t in part]
                for part in (above, below)
            )
        if above and _is_d(above[0]) and not has(above[1:2], "_") and _are_differentials(below):
            return self.derivative(above, self.within(below, self.variables), token)
        return node("/", self.formula(above, keep=True), self.formula(below))

    def slashed_derivative(self) -> Node | None:
        """Read dy/dx, if that is what starts here."""
        rest = self.tokens[self.index : self.index + 40]
        ends = (k for k, token in outermost(rest) if token.kind in (*RELATIONS, *"+-,*/"))
        length = next(ends, 0)
        if rest[length].kind != "/" or rest[1].kind == "_":
            return None
        if not _are_differentials(rest[length + 1 : length + 3]):
            return None
        above, token, slash = rest[:length], self.next, self.index + length
        self.index = slash + 1
        return self.derivative(above, self.variables(), token)

    def subscripted_derivative(self, token: Token) -> Node:
        """Read ∂ₓf, ∇ₓf or ∇f."""
        below, above = self.scripts()
        order = self.formula(above) if above else ONE
        named = self.formula(below) if below else UNNAMED
        variables = named.args if named.kind == "*" else (named,)
        is_axis = any(x.kind == "number" or x.text in ("i", "j", "k", "l") for x in variables)
        if is_axis or (token.kind != r"\nabla" and not below) or order.kind != "number":
            raise self.error(r"write this derivative as \frac{\partial f}{\partial x}", token)
        mark = "∇" * (token.kind == r"\nabla")
        if below:
            first, *rest = spread(self.differentiated([], [(x, order) for x in variables], token))
            if first.args[0].kind == "name" and named.text in ("μ", "ν"):
                raise self.error(r"the subscript may be an axis. Write \frac{\partial}{\partial x}")
            return node("*", first._replace(text=mark), *rest)
        body = self.factor()
        if body.kind not in ("apply", "name"):  # ∇ log p(x)
            return Node("diff", mark, (body, UNNAMED, order))
        head = body.args[0] if body.kind == "apply" else body
        if head == body or len(body.args) > 2:  # it only names a quantity
            slope = head._replace(text=mark * min(int(float(order.text)), 4) + head.text)
            return slope if head == body else body._replace(args=(slope, *body.args[1:]))
        return Node("prime", mark, (body, order))


def _is_d(token: Token) -> bool:
    return token.kind == r"\partial" or token.text == "d"


def _are_differentials(tokens: Sequence[Token]) -> bool:
    if len(tokens) < 2 or not _is_d(tokens[0]):
        return False
    if tokens[0].kind != "letter":
        return True
    outer = [token for _, token in outermost(tokens)]
    is_variable = tokens[1].kind in ("letter", *ACCENTS) or tokens[1].kind == "{"
    return is_variable and not (has(outer, "+") or has(outer, "-"))
