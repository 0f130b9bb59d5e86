"""Read a column of cells as numbers, in the ways that people write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symgeom.numeric.blocks import Array

_GAP = re.compile(
    r"|[-–—.?]+|n[/.]?a\.?|<na>|nan|null|none|missing|\\n|#[\w/]+[!?]?", re.IGNORECASE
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
_CODES = [
    -99,
    -99.9,
    -99.99,
    -999.9,
    -999.99,
    *(s * (10**k - 1) for s in (-1, 1) for k in range(3, 9)),
]
_SPELLINGS = str.maketrans("−–\u00a0\u202f\u2009’", "--   '", "\u200b\u200e\u200f\ufeff")
_SPELLINGS |= {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}  # full-width forms


@dataclass(frozen=True)
class Column:
    """The readings of a column with a decimal point and with a decimal comma.

    A cell that is not a number in that reading is NaN. `is_gap` marks the empty ones.
    """

    readings: dict[str, Array]
    is_gap: NDArray[np.bool_]
    currencies: frozenset[str]

    @property
    def is_number(self) -> NDArray[np.bool_]:
        """Which cells are numbers in at least one reading."""
        return ~(np.isnan(self.readings["."]) & np.isnan(self.readings[","]))

    @property
    def is_text(self) -> NDArray[np.bool_]:
        """Which cells hold something else than a number."""
        return ~self.is_number & ~self.is_gap

    @property
    def reads_two_ways(self) -> NDArray[np.bool_]:
        """Which cells are different numbers in the two readings, as 1,234 is."""
        return np.abs(self.readings["."] - self.readings[","]) > 0

    def evidence(self, first: int) -> int:
        """Count the cells from row `first` on that need a point, less those that need a comma."""
        point, comma = (np.isnan(self.readings[mark][first:]).sum() for mark in ".,")
        return int(comma - point)


def as_text(cell: Any) -> str:
    """Return a cell on one line, with no space around it and nothing that is not printable."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    words = " ".join(("" if cell is None else str(cell)).split())
    return unicodedata.normalize("NFC", "".join(filter(str.isprintable, words)))


def read_column(cells: Sequence[Any], is_typed: bool) -> Column:
    """Return the readings of the cells. Those of a workbook are typed, and may be numbers.

    A unit such as % or kg counts if nine in ten of the numbers have it. A cell with another unit
    than the column's, or with none where the column has one, is not a number unless it is 0.
    """
    rows = [
        _Cell(cell, cell) if is_typed and type(cell) in (int, float) else _read(cell)
        for cell in cells
    ]
    point, comma, gaps, currencies, units = zip(*rows, strict=True)
    values = np.array([point, comma], float)
    counts = Counter(compress(units, ~np.isnan(values).all(axis=0)))
    usual = next((unit for unit, n in counts.items() if 10 * n >= 9 * counts.total()), "")
    values[np.isinf(values) | ((np.array(units) != usual) & (values != 0))] = np.nan
    return Column({".": values[0], ",": values[1]}, np.array(gaps), frozenset(currencies) - {""})


def without_codes(values: Array) -> Array:
    """Return the values with NaN for a code such as -999 or 9999, which stands for a gap."""
    for code in np.unique(values[np.isin(values, _CODES)]):
        rest = values[~np.isnan(values) & ~np.isin(values, _CODES)]
        if len(np.unique(rest)) > 2:
            distance = max(rest.min() - code, code - rest.max())
            if code < 0 <= rest.min() or distance > 5 * np.ptp(rest):
                values = np.where(values == code, np.nan, values)
    return values


class _Cell(NamedTuple):
    point: float = math.nan
    comma: float = math.nan
    is_gap: bool = False
    currency: str = ""
    unit: str = ""


def _read(cell: Any) -> _Cell:
    text = "" if cell is None else str(cell)
    if len(text) < 100 and _PLAIN.fullmatch(text) and text[-4:-3] != ".":  # most cells
        return _Cell(float(text), math.nan if "." in text else float(text))
    text = text.translate(_SPELLINGS).strip()
    found = _DRESSED.fullmatch(text) if len(text) < 100 else None
    if not found or not re.search("[0-9]", found["digits"]):
        return _Cell(is_gap=bool(_GAP.fullmatch(text)))
    part = found.groupdict("")
    signs = part["open"] + part["sign"] + part["inner"] + part["last"]
    if len(signs) > 1:
        return _Cell()
    factor = (-1 if signs in ("(", "-") else 1) / (100 if part["unit"] == "%" else 1)
    point, comma = (
        factor
        * float(re.sub(f"[^0-9{mark}]", "", part["digits"]).replace(mark, ".") + part["power"])
        if pattern.fullmatch(part["digits"])
        else math.nan
        for mark, pattern in _GROUPED.items()
    )
    return _Cell(point, comma, False, part["before"] + part["after"], part["unit"])
