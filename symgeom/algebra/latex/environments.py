"""The grammar of cases and matrices."""

from itertools import zip_longest

from symgeom.algebra.latex.expressions import Expressions
from symgeom.algebra.latex.spelling import RELATIONS, words
from symgeom.algebra.latex.token import Token
from symgeom.algebra.latex.tree import (
    DOTS,
    TRUE,
    ZERO,
    Node,
    bare,
    call,
    node,
    relation,
)

_OF_CASES = {"", "for all", "in other cases"}
_OF_CASES |= words(
    "if for when whenever where and or otherwise else elsewhere other others o.w o/w ow"
)


class Environments(Expressions):
    """Adds what stands between \\begin and \\end."""

    def environment(self, token: Token) -> Node:
        with self.nested():
            if token.text.endswith("cases"):
                return self.cases()
            if not token.text.endswith(("matrix", "array")):
                raise self.error(f"the environment {token.text} has no meaning here", token)
            return call("det", self.matrix()) if token.text == "vmatrix" else self.matrix()

    def cases(self) -> Node:
        """Read the rows of `cases`, after its opening."""
        rows = []
        while self.next.kind != r"\end":
            self.accept("&")
            value, conditions = self.expression(), [TRUE]
            self.skip_words()
            if self.next.kind not in (r"\\", r"\end"):
                conditions = [self.condition()]
                while self.next.kind in ("text", ","):
                    word = self.next.text
                    self.skip_words()
                    if self.next.kind not in (r"\\", r"\end"):
                        pair = conditions.pop(), self.condition()
                        conditions.append(node("or" if word == "or" else "and", *pair))
            self.skip_words()
            rows += [value, conditions[0]]
            if self.next.kind != r"\end":
                self.expect(r"\\")
        if TRUE in rows[1:-1]:
            raise self.error("a case has no condition. State it as a relation")
        self.take()
        return Node("cases", "", tuple(rows))

    def condition(self) -> Node:
        """Read a relation, or a list of values such as k = 1, 2, ..., n."""
        found = bare(self.statement())
        values = list(found.args[1:])
        while found.text == "=" and self.next.kind == "," and self.is_value(values[-1]):
            self.take()
            values.append(self.expression())
        listed = Node("()", r"\{", tuple(values))
        return (
            relation(found.args[0], r"\in", listed) if found.text == "=" and values[1:] else found
        )

    def is_value(self, last: Node) -> bool:
        """Say whether a further value follows a comma, and no new condition."""
        is_listed = self.peek(1).kind == r"\dots" or last == DOTS
        is_number = self.peek(1).kind == "number" and self.peek(2).kind not in RELATIONS
        return (is_listed or is_number) and self.peek(1).kind not in (r"\\", r"\end", "text")

    def skip_words(self) -> None:
        while self.next.kind in ("text", ",", "&", ".", ";", ":"):
            if (
                self.next.kind == "text"
                and self.next.text.strip(" .,;:()").lower() not in _OF_CASES
            ):
                raise self.error("this condition is in words. State it as a relation")
            self.take()

    def matrix(self) -> Node:
        """Read the rows of a matrix, after its opening."""
        rows = []
        while not self.accept(r"\end"):
            rows.append([self.cell()])
            while self.accept("&"):
                rows[-1].append(self.cell())
            while self.next.kind != r"\end" and self.expect(r"\\").kind == self.next.kind:
                pass
        rows = [row for row in rows if row != [None]]
        if not any(map(any, rows)):
            raise self.error("the matrix is empty. Give its entries")
        columns = list(zip_longest(*rows))
        if len(columns) > len(rows):  # empty ones only space it out
            columns = list(filter(any, columns))
        rows = [list(row) for row in zip(*columns, strict=True)]
        if any(None in row and DOTS not in row for row in rows):
            self.usage.guess("an empty cell is 0", "Give each entry")
        filled = (
            tuple(cell or (DOTS if DOTS in row[:j] + row[j + 1 :] else ZERO) for cell in row)
            for j, row in enumerate(rows)
        )
        return Node("matrix", "", tuple(Node("()", "[", row) for row in filled))

    def cell(self) -> Node | None:
        value = None if self.next.kind in ("&", r"\\", r"\end") else self.expression()
        self.accept(",", ".")
        return value
