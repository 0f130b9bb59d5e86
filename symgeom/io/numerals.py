"""The ways in which people write a number, a gap or the label of a total in a cell.

These rules ask where a cell has digits, but never which. So all cells of one shape, such as $1,111
for $2,500 and $7,999, are judged once.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

# The bits of a cell's kind. A gap has none of the first four.
POINT = 1  # a number, if the decimal mark is a point
COMMA = 2  # a number, if it is a comma
INEXACT = 4  # it stands for a number and does not give it, as <0.05 does, or 1.2M beside 100k
TEXT = 8
FILLED = 16  # not blank, though it may be a gap such as NA
OPEN_POINT = 32  # its point may also separate thousands, as in 1.234
OPEN_COMMA = 64
LABEL = 128  # it may label a total
NUMBER = POINT | COMMA
READS_WITH = {".": POINT, ",": COMMA}
OPEN = {".": OPEN_POINT, ",": OPEN_COMMA}

LONGEST_NUMBER = 99

_GAP = re.compile(
    r"|[-–—.?]+|(?!(?-i:Na))n[/.]?a\.?|<na>|nan|null|none|missing|\\n|#[\w/]+[!?]?",  # Na is sodium
    re.IGNORECASE,
)
_DRESSED = re.compile(
    r"'?(?P<open>\()?(?P<sign>[-+]?)(?P<before>[$€£¥₹]?) ?(?P<inner>[-+]?)"
    r"(?P<digits>[0-9.,][0-9.,' ]*?)(?P<power>(?:[eE][-+]?[0-9]+)?) ?"
    r"(?:(?P<after>[$€£¥₹])|(?P<unit>%|(?:°|[^\W\d_])(?:[^\W\d_]|/){0,7}))?"
    r"(?(open)\)|(?P<last>-?))"
)
_GROUPED = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{2,3}})*[{other}' ][0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_INEXACT = re.compile(
    r"(?:[<>≤≥~≈]=?|±|ca\.|approx\.?) ?[-+$€£¥₹]*[0-9.,]+(?:[eE][-+]?[0-9]+)?\D{0,9}"
    r"|[-+$€£¥₹]*[0-9.,]+ ?(?:[*†‡+?]+|\(\w{1,9}\)|\[\w{1,9}\]|(?:±|\+/-) ?[0-9.,]+)"
    r"|[-+]?(?:inf(?:inity)?|∞)|[<>] ?[a-z]{2,4}|(?-i:ND|BDL|n\.d\.)",
    re.IGNORECASE,
)
_MORE_THAN_TEXT = re.compile(rf"\W*|{_DRESSED.pattern}|(?i:{_GAP.pattern}|{_INEXACT.pattern})")
_TOTAL = re.compile(r"\b((sub)?totals?|sum|summe|gesamt|insgesamt|somme)\b|^ *(over)?all$", re.I)
_PART_OF_TOTAL = re.compile("total|sum|gesamt|somme|all")  # far quicker to search for
_SPELLINGS = str.maketrans("−–\u00a0\u202f\u2009’", "--   '", "\u200b\u200e\u200f\ufeff")
_SPELLINGS |= {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}  # full-width forms
_MISSPELLED = re.compile(f"[{''.join(map(chr, _SPELLINGS))}]")


class Dress(NamedTuple):
    """What stands around the digits of a number, and the mark that must separate thousands."""

    unit: str = ""
    currency: str = ""
    thousands: str = ""


class Form(NamedTuple):
    """What the cells of one shape are.

    A number is `factor` times what the bytes marked in `digits` spell. If its mark is open,
    `grouped` marks the bytes that spell it with that mark as a thousands separator.
    """

    kind: int = TEXT | FILLED
    dress: Dress = Dress()
    factor: float = 1
    digits: bytes = b""
    grouped: bytes = b""


def as_text(cell: Any) -> str:
    """Return a cell on one line, with no space around it and nothing that is not printable."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    words = " ".join(("" if cell is None else str(cell)).split())
    return unicodedata.normalize("NFC", "".join(filter(str.isprintable, words)))


def respelled(text: str) -> str:
    """Return the text with ASCII for typographic signs and spaces, and for full-width forms."""
    return _MISSPELLED.sub(lambda found: found[0].translate(_SPELLINGS), text)


def is_label(cell: Any) -> bool:
    """Whether a cell may label a total."""
    return isinstance(cell, str) and not cell[-1:].isdigit() and bool(_TOTAL.search(cell))


def read_forms(shapes: Collection[str]) -> dict[str, Form]:
    """Return the form of each respelled shape, but for most of those that are mere text."""
    notable = [s for s in shapes if _MORE_THAN_TEXT.fullmatch(s.strip()[:LONGEST_NUMBER])]
    forms = {shape: _read_form(shape) for shape in notable}
    hints = map(_PART_OF_TOTAL.search, map(str.casefold, shapes))
    for shape in filter(is_label, compress(shapes, hints)):
        form = forms.get(shape, Form())
        forms[shape] = form._replace(kind=form.kind | LABEL)
    return forms


@lru_cache(maxsize=4096)
def _read_form(shape: str) -> Form:
    text, filled = shape.strip(), FILLED * bool(as_text(shape))
    if len(text) > LONGEST_NUMBER:
        return Form(TEXT | filled)
    found = _DRESSED.fullmatch(text)
    if not found or not re.search("[0-9]", found["digits"]):
        kind = 0 if _GAP.fullmatch(text) else INEXACT if _INEXACT.fullmatch(text) else TEXT
        return Form(kind | filled)
    part = found.groupdict("")
    signs, digits = part["open"] + part["sign"] + part["inner"] + part["last"], part["digits"]
    marks = [mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(digits)]
    if len(signs) > 1 or not marks:
        return Form()
    if len(marks) == 2 and "." in digits and part["power"]:  # as programs print 1.234e5
        marks = ["."]

    def spelling(mark: str) -> bytes:
        before = shape[: shape.index(text) + found.start("digits")]
        own = [c.isdigit() or c == mark for c in digits] + [True] * len(part["power"])
        return (bytes(len(before.encode())) + bytes(own)).ljust(len(shape.encode()), b"\0")

    kind = filled | sum(READS_WITH[mark] for mark in marks)
    factor = (-1 if signs in ("(", "-") else 1) / (100 if part["unit"] == "%" else 1)
    thousands = "".join(mark for mark in ".," if mark in digits and mark not in marks)
    dress = Dress(part["unit"], part["before"] + part["after"], thousands)
    shown = next((mark for mark in marks if mark in digits), "")
    if shown and len(marks) == 2:
        return Form(kind | OPEN[shown], dress, factor, spelling(shown), spelling(""))
    return Form(kind, dress, factor, spelling(shown))
