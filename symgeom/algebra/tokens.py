"""Split a typed formula into numbers, names and operators."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from symgeom.errors import InputError

MAX_LENGTH = 1_000_000

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWER = str.maketrans(_RAISED + "⁻", "0123456789-")
_LETTER = rf"(?:[^\W{_RAISED}¼½¾]|[\u0300-\u036f])"
_NAME = rf"(?!\d)(?:_\{{[\w,+\- ]+\}}|{_LETTER})+"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?"
_PATTERN = (
    rf"(?P<space>\s+)|`(?P<quoted>(?:[^`]|``)+)`|(?P<number>{_NUMBER})|(?P<name>{_NAME}|∞)"
    rf"|(?P<raised>⁻?[{_RAISED}]+)|(?P<fraction>[¼½¾])|['\"](?P<side>\+-|\+|-)['\"]"
    r"|(?P<sign>\*\*|[<>=!]=|[-+*/^()\[\],<>=&|~!√−–×·⋅∗÷≤≥≠])|(?P<other>.)"
)
_SIGNS = dict(zip("−–×·⋅∗÷", "--****/", strict=True))
_SIGNS |= {"**": "^", "=": "==", "≤": "<=", "≥": ">=", "≠": "!="}
_WORDS = {"and": "&", "or": "|", "not": "~"}
_REMEDIES = {
    ".": "Put a name with a dot in backticks, as in `sepal.length`",
    "{": "Use round brackets, as in x^(n + 1)",
    "\\": "Write plain text, such as sqrt(x)/2, in place of LaTeX",
    "`": "Close the quoted name with a second backtick",
    "'": "Write a derivative as diff(f(x), x)",
    ";": "Separate arguments with commas",
}


class Token(NamedTuple):
    """A piece of a formula. The kind of an operator is its own plain spelling."""

    kind: str
    text: str
    start: int


def error_at(text: str, start: int, message: str) -> InputError:
    """Return an error that gives a position, counted from 1, and the text around it."""
    low, high = max(start - 25, 0), start + 25
    excerpt = "..." * (low > 0) + text[low:high] + "..." * (high < len(text))
    return InputError(f"at position {start + 1} of {excerpt!r}: {message.rstrip('.')}.")


def tokenize(text: str, declared: Iterable[str]) -> list[Token]:
    """Return the tokens of `text`, the last of kind ``"end"``.

    A declared name that is not a plain word, such as a table's column, is a token of kind "odd".
    """
    if not isinstance(text, str):
        raise InputError(f"expected a formula as text, got {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"the formula has {len(text):,} characters, past the limit of {MAX_LENGTH:,}. "
            "Build it as a sympy expression instead."
        )
    names = set(declared)
    odd = [n for n in names if re.search(r"[^\W\d]", n) and not re.fullmatch(_NAME, n)]
    odd = sorted((n for n in odd if not re.fullmatch(_NUMBER, n)), key=len, reverse=True)
    # A name that ends in a letter must not be the start of a longer word.
    choices = [re.escape(n) + (rf"(?!{_LETTER}|\.\d)" if n[-1].isalnum() else "") for n in odd]
    pattern = f"(?P<odd>{'|'.join(choices)})|{_PATTERN}" if odd else _PATTERN
    tokens = []
    for match in re.finditer(pattern, text):
        kind = str(match.lastgroup)
        word = match[kind]
        if kind == "other":
            remedy = _REMEDIES.get(word, "Remove it, or put a name that holds it in backticks")
            raise error_at(text, match.start(), f"{word!r} is not part of a formula. {remedy}")
        if kind == "sign":
            kind = _SIGNS.get(word, word)
        elif kind == "name" and word in _WORDS and word not in names:
            kind = _WORDS[word]
        elif kind == "quoted":
            word = word.replace("``", "`")
        elif kind in ("raised", "number"):
            word = word.translate(_LOWER).replace("−", "-")
        if kind != "space":
            tokens.append(Token(kind, word, match.start()))
    return [*tokens, Token("end", "", len(text))]
