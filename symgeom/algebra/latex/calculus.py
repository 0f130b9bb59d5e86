"""The grammar of sums, products, integrals and limits."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from symgeom.algebra.latex.environments import Environments
from symgeom.algebra.latex.spelling import ACCENTS, MARKS, RELATIONS
from symgeom.algebra.latex.token import Token
from symgeom.algebra.latex.tree import (
    ONE,
    TRUE,
    Node,
    bare,
    call,
    conjuncts,
    difference,
    free,
    name,
    node,
    number,
    primed,
    substitute,
    walk,
)

INTEGRALS = {r"\int": 1, r"\iint": 2, r"\iiint": 3}
SERIES = {r"\sum": "Sum", r"\prod": "Product", r"\bigcup": "over", r"\bigcap": "over"}
#: Stands for a variable that the formula does not name.
UNNAMED = Node("unnamed")

_ARROWS = {"->": "", r"\downarrow": "+", r"\searrow": "+", r"\uparrow": "-", r"\nearrow": "-"}


class Calculus(Environments):
    """Adds the operators that bind a variable.

    A sum without both ends keeps its subscript, for `ranges` to read beside the rest of the claim.
    """

    def argument(self) -> list[Token]:
        """Take the argument of a command: a group without its braces, or one character."""
        first = self.next
        if first.kind == "number" and len(first.text) > 1:
            rest = first._replace(text=first.text[1:], start=first.start + 1)
            self.tokens[self.index : self.index + 1] = first._replace(text=first.text[0]), rest
            self.lists = {start: found for start, found in self.lists.items() if start < self.index}
        start = self.index
        if first.kind == "end":
            raise self.error("an argument is missing. Add it in braces")
        if self.take().kind != "{":
            for _ in range({r"\frac": 2, r"\sqrt": 1}.get(first.kind, first.kind in ACCENTS)):
                self.argument()
            return self.tokens[start : self.index]
        depth = 1
        while depth:
            if self.next.kind == "end":
                self.expect("}")
            depth += {"{": 1, "}": -1}.get(self.take().kind, 0)
        return self.tokens[start + 1 : self.index - 1]

    def within(self, tokens: Sequence[Token], read: Callable[[], Node], keep: bool = False) -> Node:
        """Read other tokens to their end. With `keep`, a differential may be among them."""
        saved = self.tokens, self.index, self.lists
        end = Token("end", "", tokens[-1].start if tokens else self.next.start)
        self.tokens, self.index, self.lists = [*tokens, end], 0, {}
        try:
            with self.nested(in_integral=keep and self.in_integral):
                return self.whole(read)
        finally:
            self.tokens, self.index, self.lists = saved

    def formula(self, tokens: Sequence[Token], keep: bool = False) -> Node:
        braced = [Token("{", "{", self.next.start), *tokens, Token("}", "}", self.next.start)]
        return self.within(braced, self.factor, keep)

    def scripts(self) -> tuple[list[Token], list[Token]]:
        """Take a subscript and a superscript, in either order. Primes join the superscript."""
        found: dict[str, list[Token]] = {"_": [], "^": []}
        while self.next.kind in ("_", "^", "'"):
            token = self.take()
            if token.kind == "'":
                found["^"].append(token)
            elif any(t.kind != "'" for t in found[token.kind]):
                raise self.error(f"{token.kind} stands twice. Add braces", token)
            else:
                found[token.kind] += self.argument()
        return found["_"], found["^"]

    def is_d(self, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind == r"\partial" or (token.text == "d" and token.kind in ("letter", "word"))

    def is_differential(self) -> bool:
        following = self.peek(1).kind
        is_variable = following in ("letter", *ACCENTS) or self.next.kind == "word"
        return self.in_integral and self.is_d() and is_variable

    def is_at_operator(self) -> bool:
        is_limit = self.next[:2] == ("word", "lim")
        is_slope = self.next.kind == r"\frac" and self.is_d(2) and self.peek(3).kind in ("}", "^")
        is_sign = self.next.kind in (*SERIES, *INTEGRALS, r"\partial", r"\nabla")
        return is_sign or is_limit or is_slope or self.is_differential()

    def conditions(self) -> Node:
        """Read what stands under a sum. Its text counts the parts before a colon."""
        if self.accept(r"\substack"):
            return self.within(self.argument(), self.conditions)
        parts, heads = [*conjuncts(self.statement())], 0
        while (sign := self.next.kind) in (",", ";", ":", r"\\", r"\mid", "|"):
            while self.accept(sign, r"\\"):
                heads = heads or len(parts) * (sign in (":", r"\mid", "|"))
            parts += conjuncts(self.statement())
        return Node("and", str(heads or ""), tuple(parts))

    def builder(self) -> tuple[Node, Node] | None:
        """Read {f(k) : conditions}, if that is what starts here. Return it as a sum has it."""
        if self.next.kind != r"\{":
            return None
        start, (tree, separators) = self.index, self.bracket()
        if separators[:1] not in (":", "|") or separators[1:].strip(","):
            self.index = start
            return None
        first, *rest = tree.args
        body = first.args[0] if first.kind == "relation" else first
        heads = [first] * (body.kind == "name" and not body.args)
        conditions = (*heads, *(part for item in rest for part in conjuncts(item)))
        return body, Node("and", "1" * len(heads), conditions)

    def operand(self) -> Node:
        with self.nested(self.bar, self.in_integral):
            return self.signed(self.unknown_operation)

    def series(self, token: Token) -> Node:
        below, above = self.scripts()
        if all(t.kind == "letter" for t in below) and is_word("".join(t.text for t in below)):
            raise self.error(r"the range is in words. Name the index, as in \sum_{i \in A}", token)
        conditions = self.within(below, self.conditions) if below else node("and")
        upper = (self.formula(above),) if above else ()
        if token.kind == "word" and (found := self.builder()):
            under = Node("and", "1" if below else found[1].text, conditions.args + found[1].args)
            return Node("ranged", token.text, (found[0], under))
        body, differentials = without_differentials(self.operand())
        body, conditions = _with_primed_names(conditions, body, conditions)
        kind = SERIES.get(token.kind, "over")
        rest: tuple[Node, ...] = ()
        first = conditions.args[0] if len(conditions.args) == 1 else TRUE
        indices = {part for part in free(conditions) if not part.args}
        if upper and kind != "over" and first.text == "=" and first.args[0].kind == "name":
            ends, indices = (*first.args, *upper), {first.args[0]}
        else:
            ends = ()
        if kind == "Product" and body.text == "/" and not indices & free(body.args[1]):
            raise self.error("the reach of the product is unclear. Add brackets", token)
        if body.kind == "*" and indices:
            body, rest = self.scope(body, indices, kind == "Product", token)
        text = token.text.lstrip("\\") if kind == "over" else ""
        if ends:
            tree = Node(kind, text, (body, *ends))
        else:
            tree = Node("ranged", text or kind, (body, conditions, *upper))
        return node("*", tree, *rest, *differentials)

    def scope(
        self, body: Node, indices: set[Node], is_product: bool, token: Token
    ) -> tuple[Node, tuple[Node, ...]]:
        """Split the factors after Σ or Π into its body and those that follow it."""
        inside = [k for k, factor in enumerate(body.args) if indices & free(factor)]
        if not inside or inside[-1] == len(body.args) - 1:
            return body, ()
        kept, rest = body.args[: inside[-1] + 1], body.args[inside[-1] + 1 :]
        is_closed = len(kept) == 1 and kept[0].text in ("[", r"\{")
        if is_product and not is_closed and body.text[len(kept) : len(kept) + 1].strip():
            self.usage.guess("the product ends at the dot", "Add brackets")
            is_closed = True
        if is_closed or rest[0].kind in ("Sum", "Product", "ranged"):
            return (body._replace(args=kept) if len(kept) > 1 else kept[0]), rest
        if is_product:
            raise self.error("the reach of the product is unclear. Add brackets", token)
        return body, ()

    def integral(self, token: Token) -> Node:
        below, above = self.scripts()
        if bool(above) > bool(below):
            raise self.error("the integral has no lower end. Add it", token)
        if above and [token.kind for token in below[:2]] == ["letter", "="]:
            below = below[2:]
        ends = tuple(self.formula(end) for end in (below, above) if end)
        if (
            above
            and self.next.text in tuple("fgh")
            and self.peek(1).kind in (*RELATIONS, "end", "+", "-")
        ):
            variable = name("t0")  # the integral of a function that has no argument
            return node(
                "Integral", node("apply", name(self.take().text), variable), variable, *ends
            )
        with self.nested(self.bar, in_integral=True):
            body, found = without_differentials(self.sum(_has_differential))
            while len(found) < INTEGRALS[token.kind] and self.is_differential():
                found.append(self.factor())
        if len(found) != INTEGRALS[token.kind]:
            raise self.error(r"name each variable of integration once, as in \int f \, dx", token)
        if ends == (node("^", name("ℝ"), number(len(found))),):
            ends = (name("ℝ"),)
        for differential in found:
            body, variable = _with_primed_names(differential, body, differential.args[0])
            if variable.kind == "apply" and len(variable.args) == 2:
                body = node("*", body, node("diff", variable, variable := variable.args[1], ONE))
            if variable.kind != "name":
                raise self.error("integrate over one variable, as in dx", token)
            body = node("Integral", self.with_inner_integral(body, variable, ends), variable, *ends)
        return body

    def with_inner_integral(self, body: Node, variable: Node, ends: Sequence[Node]) -> Node:
        """Take the second integral of ∫ r dr ∫ f(r, φ) dφ into the first, whose variable it has."""
        start = self.index
        if self.next.kind in INTEGRALS and variable not in free(node("()", *ends)):
            inner = self.factor()
            if variable in free(inner) and variable != inner.args[1]:
                return node("*", body, inner)
        self.index = start
        return body

    def limit(self, token: Token) -> Node:
        below = self.scripts()[0]
        arrows = [k for k, part in enumerate(below) if part.kind in _ARROWS]
        if [part.text for part in below] in (["n"], ["N"]):
            below += [Token(kind, kind, token.start) for kind in ("->", r"\infty")]
            arrows = [1]
        if len(arrows) != 1:
            raise self.error(r"give the limit one point, as in \lim_{x \to 0}", token)
        point, side = approached(below[arrows[0] :])
        variable = self.formula(below[: arrows[0]])
        if bare(variable).kind in ("()", "relation") or has(point, ","):
            raise self.error(r"give the limit one variable, as in \lim_{x \to 0}", token)
        body, differentials = without_differentials(self.operand())
        return node("*", Node("Limit", side, (body, variable, self.formula(point))), *differentials)

    def evaluated(self, body: Node, is_bracketed: bool) -> Node:
        """Read the scripts of [f]_a^b, f|_a^b or f|_{x=a}."""
        token = self.next
        below, above = self.scripts()
        if not below:
            raise self.error("say where to evaluate, as in f|_{x=0}", token)
        points = [self.within(end, self.conditions).args for end in (above, below) if end]
        named = [p.args[0] for p in points[-1] if p.text == "="] or [UNNAMED]
        mark, values = "" if is_bracketed or body.text == "{" else "|", []
        for point in points:
            values.append(body)
            if len(point) != len(named):
                raise self.error("say where to evaluate, as in f|_{x=0}", token)
            for variable, part in zip(named, point, strict=True):
                value = part.args[1] if part.text == "=" else part
                values[-1] = Node("Subs", mark, (values[-1], variable, value))
        return Node("()", "(", (difference(*values),)) if above else values[0]

    def root(self) -> Node:
        if self.next.kind != "[":
            return call("sqrt", self.formula(self.argument()))
        degree, radicand = bare(self.bracket()[0]), self.formula(self.argument())
        if degree == number(3):
            return call("cbrt", radicand)
        return node("^", radicand, node("/", ONE, degree))


def approached(tokens: Sequence[Token]) -> tuple[Sequence[Token], str]:
    """Split an arrow and what follows it into the point, and the side from which it is reached."""
    arrow, *point = tokens
    kinds = [token.kind for token in point]
    for side in "+-":
        for ending in (["^", side], ["^", "{", side, "}"], ["_", side], [side]):
            if kinds[-len(ending) :] == ending and len(kinds) > len(ending):
                return point[: -len(ending)], side
    return point, _ARROWS[arrow.kind]


def label(tokens: Sequence[Token]) -> Node:
    """Return a script that is no formula as a word."""
    words = (MARKS.get(token.kind, token.text) for token in tokens)
    text = "".join(words)
    return Node("label", "".join(filter(str.isalnum, text)) or text.replace("`", "'") or "·")


def is_word(letters: str) -> bool:
    """Say whether the letters of a subscript spell a word, as in min, or are indices, as in ijk."""
    is_run = all(0 <= ord(b) - ord(a) <= 1 for a, b in pairwise(letters))
    are_indices = is_run or "ij" in letters or set(letters) <= set("ijklt")
    are_indices |= "j" in letters and not set(letters) & set("aeou")
    return len(letters) > 2 and letters.isascii() and not are_indices


def _with_primed_names(under: Node, *trees: Node) -> Iterator[Node]:
    """Make a name of each t′ that stands under a sum or in a differential."""
    names = {p: primed(p) for p in walk(under) if p.kind == "prime" and p.args[0].kind == "name"}
    return (substitute(tree, names) for tree in trees)


def has(tokens: Sequence[Token], kind: str) -> bool:
    return any(token.kind == kind for token in tokens)


def _has_differential(term: Node) -> bool:
    return any(part.kind == "differential" for part in walk(term))


def without_differentials(tree: Node) -> tuple[Node, list[Node]]:
    found = [part for part in walk(tree) if part.kind == "differential"]

    def removed(part: Node) -> Iterator[Node]:
        if part.kind != "differential":
            args = tuple(kept for arg in part.args for kept in removed(arg))
            if part.kind == "*":
                yield node("*", *args or [ONE]) if len(args) < 2 else part._replace(args=args)
            else:
                yield part._replace(args=(ONE,) * (len(part.args) - len(args)) + args)

    return (next(removed(tree), ONE) if found else tree), found
