"""The tokens of a TeX source that are still to be read, and the ways to take an argument."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_TOKEN = re.compile(r"\x01[^\x03]*\x03|\\[A-Za-z@]+|\\.|#+\d|\$\$|[A-Za-z0-9 ]{1,200}|.", re.DOTALL)
_REACH = 20_000  # tokens within which a delimiter must come


class Place(NamedTuple):
    """A file, as named from the folder in which the check runs, and a line counted from 1."""

    file: str
    line: int


class Token(NamedTuple):
    """A command, a sign or a run of letters. A primitive is not expanded, even if redefined."""

    text: str
    place: Place
    is_expanded: bool = False
    is_primitive: bool = False


def tokens(text: str, place: Place) -> Iterator[Token]:
    """Split a text that starts at a given place."""
    for piece in _TOKEN.findall(text):
        yield Token(piece, place)
        if "\n" in piece:
            place = place._replace(line=place.line + 1)


def joined(found: Iterable[Token]) -> str:
    """Return the text of some tokens, without the spaces around it."""
    return "".join(token.text for token in found).strip()


class Stream:
    """A stack of tokens, whose top comes next."""

    def __init__(self, found: Iterable[Token] = ()) -> None:
        self.stack = list(found)[::-1]
        self.total = 0  # the work done, with each search in vain for a closing sign

    def peek(self) -> str:
        """Skip spaces, and return the next character or command."""
        while self.stack and self.stack[-1].text[0] not in "\\#\x01\x02":
            token = self.stack.pop()
            text = token.text.lstrip()
            self.stack += (token._replace(text=part) for part in (text[1:], text[:1]) if part)
            if text:
                break
        return self.stack[-1].text if self.stack else ""

    def take(self) -> list[Token]:
        """Take the next character or command, if there is one."""
        return [self.stack.pop()] if self.peek() else []

    def skip(self, text: str) -> bool:
        """Take a character or command if it comes next, and say whether it did."""
        return self.peek() == text and bool(self.take())

    def argument(self) -> list[Token]:
        """Take a group, without its braces, or else one character or command."""
        if not self.skip("{"):
            return self.take() if self.peek() != "}" else []
        found, depth = [], 1
        while self.stack and depth:
            found.append(token := self.stack.pop())
            depth += (token.text == "{") - (token.text == "}")
        if depth:  # a brace that is never closed must not swallow the paper
            self.stack, self.total = found[::-1], self.total + len(found)
            return []
        return found[:-1]

    def until(self, closing: str, opening: str = "") -> list[Token]:
        """Take all up to a delimiter outside braces, and drop that. Without it, take nothing."""
        braces = brackets = 0
        for count, token in zip(range(1, _REACH), reversed(self.stack), strict=False):
            braces += (token.text == "{") - (token.text == "}")
            if braces < 0:
                break
            if not braces and token.text == closing and not brackets:
                return [self.stack.pop() for _ in range(count)][:-1]
            brackets += 0 if braces else (token.text == opening) - (token.text == closing)
            self.total += 1
        return []

    def option(self) -> list[Token] | None:
        """Take an argument in square brackets, if one comes next."""
        return self.until("]") if self.skip("[") else None

    def word(self) -> str:
        return joined(self.argument())

    def branches(self) -> tuple[list[Token], list[Token]] | None:
        r"""Take the two branches of a conditional, up to its own \fi."""
        depth, middle = 0, 0
        for count, token in enumerate(reversed(self.stack), 1):
            if token.text.startswith(r"\if") and token.text != r"\iff":
                depth += count == len(self.stack) or self.stack[-count - 1].text != "{"
            elif token.text == r"\else" and not depth:
                middle = count
            elif token.text == r"\fi" and (depth := depth - 1) < 0:
                found = [self.stack.pop() for _ in range(count)]
                return found[: (middle or count) - 1], found[middle or count : -1]
        self.total += len(self.stack)
        return None
