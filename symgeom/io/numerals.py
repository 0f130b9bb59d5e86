"""Read a column of cells as numbers, in the ways that people write them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symgeom.numeric.blocks import Array

_GAP = re.compile(
    r"|[-–—.?]+|n[/.]?a\.?|<na>|nan|null|none|missing|\\n|#[\w/]+[!?]?", re.IGNORECASE
)
_PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_DRESSED = re.compile(
    r"'?(?P<open>\()?(?P<sign>[-+]?)(?P<before>[$€£¥₹]?) ?(?P<inner>[-+]?)"
    r"(?P<digits>[0-9.,][0-9.,' ]*?)(?P<power>(?:[eE][-+]?[0-9]+)?) ?(?P<after>[$€£¥₹%]?)"
    r"(?(open)\)|(?P<last>-?))"
)
_GROUPED = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{2,3}})*[{other}' ][0-9]{{3}})"
        rf"(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_SPELLINGS = str.maketrans("−–\u00a0\u202f\u2009’", "--   '", "\u200b\u200e\u200f\ufeff")
_SPELLINGS |= {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}  # full-width forms


@dataclass(frozen=True)
class Column:
    """The readings of a column with a decimal point and with a decimal comma.

    A cell that is not a number in that reading is NaN. `is_gap` marks the empty ones.
    """

    readings: dict[str, Array]
    is_gap: NDArray[np.bool_]
    units: frozenset[str]

    @property
    def is_number(self) -> NDArray[np.bool_]:
        """Which cells are numbers in at least one reading."""
        return ~(np.isnan(self.readings["."]) & np.isnan(self.readings[","]))

    def evidence(self, first: int) -> int:
        """Count the cells from row `first` on that need a point, less those that need a comma."""
        point, comma = (np.isnan(self.readings[mark][first:]).sum() for mark in ".,")
        return int(comma - point)


def as_text(cell: Any) -> str:
    """Return a cell on one line, with no space around it and nothing that is not printable."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    words = " ".join(("" if cell is None else str(cell)).split())
    return "".join(filter(str.isprintable, words))


def read_column(cells: Sequence[Any], is_typed: bool) -> Column:
    """Return the readings of the cells. Those of a workbook are typed, and may be numbers."""
    rows = [
        (cell, cell, False, "") if is_typed and type(cell) in (int, float) else _read(cell)
        for cell in cells
    ]
    point, comma, gaps, units = zip(*rows, strict=True)
    readings = {mark: np.array(values, float) for mark, values in ((".", point), (",", comma))}
    for values in readings.values():
        values[np.isinf(values)] = np.nan
    return Column(readings, np.array(gaps), frozenset(units) - {""})


def _read(cell: Any) -> tuple[float, float, bool, str]:
    text = "" if cell is None else str(cell)
    if len(text) < 100 and _PLAIN.fullmatch(text) and text[-4:-3] != ".":  # most cells
        return float(text), math.nan if "." in text else float(text), False, ""
    text = text.translate(_SPELLINGS).strip()
    if len(text) >= 100 or not (found := _DRESSED.fullmatch(text)):
        return math.nan, math.nan, bool(_GAP.fullmatch(text)), ""
    signs = "".join(found[part] or "" for part in ("open", "sign", "inner", "last"))
    if len(signs) > 1 or not re.search("[0-9]", found["digits"]):
        return math.nan, math.nan, bool(_GAP.fullmatch(text)), ""
    factor = (-1 if signs in ("(", "-") else 1) / (100 if found["after"] == "%" else 1)
    point, comma = (
        factor
        * float(re.sub(f"[^0-9{mark}]", "", found["digits"]).replace(mark, ".") + found["power"])
        if pattern.fullmatch(found["digits"])
        else math.nan
        for mark, pattern in _GROUPED.items()
    )
    return point, comma, False, found["before"] + found["after"]
