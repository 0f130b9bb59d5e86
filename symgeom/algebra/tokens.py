"""Split a typed formula into numbers, names and operators."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from symgeom.errors import InputError

MAX_LENGTH = 1_000_000

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LOWER = str.maketrans(_RAISED + "⁻", "0123456789-")
_LETTER = rf"(?:[^\W{_RAISED}¼½¾ᵀ]|[\u0300-\u036f])"
NAME = rf"(?!\d)(?:_\{{[\w,+\- ]+\}}|{_LETTER})+"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?"
_PATTERN = (
    rf"(?P<space>\s+)|`(?P<quoted>(?:[^`]|``)+)`|(?P<number>{_NUMBER})|(?P<name>{NAME}|∞)"
    rf"|(?P<raised>⁻?[{_RAISED}]+)|(?P<fraction>[¼½¾])|['\"](?P<side>\+-|\+|-)['\"]"
    rf"|(?P<sign>\*\*|->|[<>=!]=|\.T(?!{_LETTER})|[-+*/^()\[\],<>=&|~!√−–×·⋅∗÷≤≥≠@∼→ᵀ⪰⪯≻≺])"
    r"|(?P<other>.)"
)
# The sign that ends "x -> 0+" names a side.
_SIDE = r"\^?(?P<approach>[-+])(?=\s*(?:$|[&)]|and\b))|"
_SIGNS = dict(zip("−–×·⋅∗÷@∼≻≺", "--****/*~><", strict=True))
_SIGNS |= {"**": "^", "=": "==", "≤": "<=", "≥": ">=", "≠": "!="}
_SIGNS |= {"→": "->", "ᵀ": ".T", "⪰": ">=", "⪯": "<="}
_WORDS = {"and": "&", "or": "|", "not": "~"}
_REMEDIES = {
    ".": "Write log(x) for np.log(x), and a name with a dot in backticks, as in `sepal.length`",
    "{": "Use round brackets, as in x^(n + 1), or put LaTeX between two $",
    "$": "Put a $ at each end of LaTeX",
    "%": "Write a percentage as 0.05, and a remainder as a - b*floor(a/b)",
    "∑": "Write a sum as Sum(x[i], (i, 1, n))",
    "∫": "Write an integral as Integral(f, (x, 0, 1))",
    "∂": "Write a derivative as diff(f, x)",
    "‖": "Write a length as norm(x)",
    "`": "Close the quoted name with a second backtick",
    "'": "Write a derivative as diff(f(x), x), and a transpose as A.T",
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


def is_latex(text: str, declared: Iterable[str]) -> bool:
    """Say whether text stands between two $, or has a backslash outside names."""
    if not isinstance(text, str) or not ("$" in text or "\\" in text):
        return False
    bare = re.sub("`[^`]*`", "_", text)
    for name in sorted(declared, key=len, reverse=True):
        if "$" in name or "\\" in name:
            bare = bare.replace(name, "_")
    bare = bare.strip()
    return "\\" in bare or (len(bare) > 1 and bare[0] == bare[-1] == "$")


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
    odd = [n for n in names if re.search(r"[^\W\d]", n) and not re.fullmatch(NAME, n)]
    odd = sorted((n for n in odd if not re.fullmatch(_NUMBER, n)), key=len, reverse=True)
    # A name that ends in a letter must not be the start of a longer word.
    choices = [re.escape(n) + (rf"(?!{_LETTER}|\.\d)" if n[-1].isalnum() else "") for n in odd]
    pattern = f"(?P<odd>{'|'.join(choices)})|{_PATTERN}" if odd else _PATTERN
    if "->" in text or "→" in text:
        pattern = _SIDE + pattern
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
        elif kind == "approach":
            kind = "side"
        elif kind == "quoted":
            word = word.replace("``", "`")
        elif kind in ("raised", "number"):
            word = word.translate(_LOWER).replace("−", "-")
        if kind != "space":
            tokens.append(Token(kind, word, match.start()))
    return [*tokens, Token("end", "", len(text))]
