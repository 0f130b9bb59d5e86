"""A token of LaTeX, and the brackets among tokens."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symgeom.algebra.latex.spelling import BRACKETS


class Token(NamedTuple):
    """A piece of LaTeX. `gap` is the space before it: 0, `THIN`, `DOUBLED` or `WIDE`.

    The kind is "letter", "word" (a name in an upright font), "number", "text" or "end", and
    otherwise the canonical spelling of the sign or command.
    """

    kind: str
    text: str
    start: int
    gap: int = 0


def closing_brace(text: str, start: int) -> int:
    """Return the place of the brace that closes the one at `start`, or the length of the text."""
    depth = 0
    for brace in re.compile(r"\\[\s\S]|[{}]").finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth <= 0:
            return brace.start()
    return len(text)


def outermost(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    """Yield the tokens outside all brackets with their places, up to a bracket that ends these."""
    depth = 0
    for place, token in enumerate(tokens):
        depth -= token.kind in BRACKETS.values()
        if depth < 0:
            return
        if depth == 0 and token.kind not in BRACKETS.values():
            yield place, token
        depth += token.kind in BRACKETS
