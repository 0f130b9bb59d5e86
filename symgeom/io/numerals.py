"""Read a column of cells as numbers, in the ways that people write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symgeom.numeric.blocks import Array

_GAP = re.compile(
    r"|[-–—.?]+|(?!(?-i:Na))n[/.]?a\.?|<na>|nan|null|none|missing|\\n|#[\w/]+[!?]?",  # Na is sodium
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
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
_TYPED = (int, float, Decimal)
_MOST_UNITS = 4  # more make a column of codes, such as the seats 12A to 12F
_SPELLINGS = str.maketrans("−–\u00a0\u202f\u2009’", "--   '", "\u200b\u200e\u200f\ufeff")
_SPELLINGS |= {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}  # full-width forms


@dataclass(frozen=True)
class Column:
    """The readings of a column with a decimal point and with a decimal comma.

    A cell that is not a number in that reading is NaN. `is_gap` marks the empty ones. `is_inexact`
    marks those that stand for a number and do not give it, as <0.05 does, or 1.2M beside 100k.
    `thousands` holds the marks that are shown to separate thousands, as in 1.234,5.
    """

    readings: dict[str, Array]
    is_gap: NDArray[np.bool_]
    is_inexact: NDArray[np.bool_]
    thousands: frozenset[str]

    @cached_property
    def is_number(self) -> NDArray[np.bool_]:
        """Which cells are numbers in at least one reading."""
        return ~(np.isnan(self.readings["."]) & np.isnan(self.readings[","]))

    @cached_property
    def is_value(self) -> NDArray[np.bool_]:
        """Which cells are numbers, or stand for one."""
        return self.is_number | self.is_inexact

    @cached_property
    def is_text(self) -> NDArray[np.bool_]:
        """Which cells hold something else."""
        return ~self.is_value & ~self.is_gap

    @cached_property
    def reads_two_ways(self) -> NDArray[np.bool_]:
        """Which cells are different numbers in the two readings, as 1,234 is."""
        return np.abs(self.readings["."] - self.readings[","]) > 0

    def evidence(self, rows: NDArray[np.intp]) -> int:
        """Count the cells in these rows that need a point, less those that need a comma."""
        point, comma = (np.isnan(self.readings[mark][rows]).sum() for mark in ".,")
        return int(comma - point)


def as_text(cell: Any) -> str:
    """Return a cell on one line, with no space around it and nothing that is not printable."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    words = " ".join(("" if cell is None else str(cell)).split())
    return unicodedata.normalize("NFC", "".join(filter(str.isprintable, words)))


def read_column(cells: Sequence[Any], is_typed: bool, missing: Collection[str] = ()) -> Column:
    """Return the readings of the cells. Typed cells, as a workbook's, may be numbers already.

    A cell that is spelled as one of `missing`, or has its value, is a gap. One with another unit or
    currency than most of the column is inexact, unless it is 0.
    """
    rows = [
        _Cell(cell, cell, cell != cell) if is_typed and type(cell) in _TYPED else _read(cell)
        for cell in cells
    ]
    point, comma, gaps, inexact, currencies, units, thousands = zip(*rows, strict=True)
    values, is_gap = np.array([point, comma], float), np.array(gaps)
    if missing:
        words = {as_text(word).casefold() for word in missing}
        is_gap |= [as_text(cell).casefold() in words for cell in cells]
        codes = [_read(word) for word in words]
        plain = np.where(np.isnan(values[0]), values[1], values[0])
        is_gap |= np.isin(plain, [c.comma if math.isnan(c.point) else c.point for c in codes])
        values[:, is_gap] = np.nan
    is_read = ~np.isnan(values).all(axis=0)
    unit_counts = Counter(compress(units, is_read))
    currency_counts = Counter(filter(None, compress(currencies, is_read)))
    unit, currency = (max(n, key=n.__getitem__, default="") for n in (unit_counts, currency_counts))
    is_other = (np.array(units) != unit) | ~np.isin(currencies, ["", currency])
    is_other = (is_other & is_read & (values != 0).all(axis=0)) | np.isinf(values).any(axis=0)
    if 2 * unit_counts[""] < unit_counts.total() and len(unit_counts) > _MOST_UNITS:
        values[:], is_other = np.nan, np.zeros_like(is_other)
    values[:, is_other] = np.nan
    is_inexact = (is_other | inexact) & ~is_gap
    return Column({".": values[0], ",": values[1]}, is_gap, is_inexact, frozenset(thousands) - {""})


class _Cell(NamedTuple):
    point: float = math.nan
    comma: float = math.nan
    is_gap: bool = False
    is_inexact: bool = False
    currency: str = ""
    unit: str = ""
    thousands: str = ""


def _read(cell: Any) -> _Cell:
    text = "" if cell is None else str(cell)
    if len(text) < 100 and _PLAIN.fullmatch(text) and text[-4:-3] != ".":  # most cells
        return _Cell(float(text), math.nan if "." in text else float(text))
    text = text.translate(_SPELLINGS).strip()
    if len(text) >= 100:
        return _Cell()
    found = _DRESSED.fullmatch(text)
    if not found or not re.search("[0-9]", found["digits"]):
        return _Cell(is_gap=bool(_GAP.fullmatch(text)), is_inexact=bool(_INEXACT.fullmatch(text)))
    part = found.groupdict("")
    signs, digits = part["open"] + part["sign"] + part["inner"] + part["last"], part["digits"]
    if len(signs) > 1:
        return _Cell()
    factor = (-1 if signs in ("(", "-") else 1) / (100 if part["unit"] == "%" else 1)
    point, comma = (
        factor * float(re.sub(f"[^0-9{mark}]", "", digits).replace(mark, ".") + part["power"])
        if pattern.fullmatch(digits)
        else math.nan
        for mark, pattern in _GROUPED.items()
    )
    thousands = "" if math.isnan(point) == math.isnan(comma) else ",."[math.isnan(point)]
    currency = part["before"] + part["after"]
    return _Cell(
        point, comma, False, False, currency, part["unit"], thousands * (thousands in digits)
    )
