"""Collect cells into columns of numbers, and judge each cell beside the others of its column."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symgeom.io.digits import NEWLINE, Bytes, as_lines, parse, plain_kinds, shapes_of
from symgeom.io.numerals import (
    COMMA,
    FILLED,
    INEXACT,
    LABEL,
    NUMBER,
    OPEN,
    OPEN_COMMA,
    OPEN_POINT,
    POINT,
    READS_WITH,
    TEXT,
    Dress,
    Form,
    as_text,
    read_forms,
    respelled,
)
from symgeom.numeric.blocks import Array, Indices, Mask

Fields = dict[str, NDArray[Any]]  # some of `_TYPES`, with an entry for each cell; the others are 0

_TYPES = {"kinds": np.uint8, "values": np.float64, "grouped": np.float64, "dresses": np.uint32}
_TYPED = {int, float, Decimal}
_MOST_UNITS = 4  # more make a column of codes, such as the seats 12A to 12F
_DIGIT = re.compile("[0-9]")


@dataclass(frozen=True)
class Column:
    """The kind of each cell, and its value if it is a number.

    `values` takes an open mark, as in 1.234, for a decimal mark. As a thousands separator it gives
    the value in `grouped`, or where that is 0, the whole number that is 1,000 times as large.
    `thousands` holds the marks that are shown to separate thousands, as in 1.234,5.
    """

    kinds: Bytes
    values: Array
    grouped: Array
    thousands: frozenset[str]

    def has(self, bits: int) -> Mask:
        """Return which cells have one of these bits in their kind."""
        return (self.kinds & bits) != 0

    @property
    def is_number(self) -> Mask:
        """Which cells are numbers with at least one of the decimal marks."""
        return self.has(NUMBER)

    @property
    def is_value(self) -> Mask:
        """Which cells are numbers, or stand for one."""
        return self.has(NUMBER | INEXACT)

    @property
    def is_text(self) -> Mask:
        """Which cells hold something else."""
        return self.has(TEXT)

    @property
    def is_gap(self) -> Mask:
        """Which cells are empty, or say that they are."""
        return ~self.has(NUMBER | INEXACT | TEXT)

    @property
    def reads_two_ways(self) -> Mask:
        """Which cells are different numbers with the two marks, as 1,234 is."""
        return self.has(OPEN_POINT | OPEN_COMMA)

    def evidence(self, rows: Mask) -> int:
        """Count the cells in these rows that need a point, less those that need a comma."""
        point, comma = (np.count_nonzero(self.has(bit) & rows) for bit in (POINT, COMMA))
        return int(point - comma)

    def reading(self, mark: str, rows: slice = slice(None), *, in_place: bool = False) -> Array:
        """Return the numbers with this decimal mark, and NaN for other cells.

        `in_place` saves a copy, but no other reading can follow it.
        """
        values, kinds = self.values[rows], self.kinds[rows]
        values = values if in_place and values.flags.writeable else values.copy()
        if (is_grouped := (kinds & OPEN[".,"[mark == "."]]) != 0).any():
            with np.errstate(over="ignore"):
                np.multiply(values, 1000, out=values, where=is_grouped)
            np.rint(values, out=values, where=is_grouped)
            np.copyto(values, self.grouped[rows], where=is_grouped & (self.grouped[rows] != 0))
        values[(kinds & READS_WITH[mark]) == 0] = np.nan
        return values

    def least_reading(self, rows: slice) -> Array:
        """Return the lesser of the two readings, or the only one."""
        values = self.reading(".", rows)
        return np.fmin(values, self.reading(",", rows), out=values)

    def first_reading(self) -> Array:
        """Return the reading with a point, and for cells that have none, that with a comma."""
        values = self.reading(".")
        np.copyto(values, self.values, where=(self.kinds & NUMBER) == COMMA)
        return values

    def recast(self, cells: Mask, kind: int) -> None:
        """Take these cells for gaps (0), for `TEXT` or for `INEXACT`, whatever they were."""
        self.kinds[cells] = (self.kinds[cells] & (FILLED | LABEL)) | kind


class ColumnReader:
    """Reads cells into columns. A cell spelled as one of `missing`, or of its value, is a gap."""

    def __init__(self, missing: Collection[str] = ()) -> None:
        self._dresses, self._words = {Dress(): 0}, set[str]()
        self._codes = self._values_of(missing) if missing else np.zeros(0)
        self._words = {respelled(word).casefold() for word in missing}
        # A buffer grows in place, and one that would hold only zeros stays empty.
        self._buffers: defaultdict[tuple[int, str], bytearray] = defaultdict(bytearray)
        self._width = 0

    def add_rows(self, start: int, cells: bytes, widths: Indices) -> None:
        """Add the rows from `start` on, given as one cell on each line and the width of each."""
        width = int(widths.max())
        self._width = max(self._width, width)
        for name, field in self._read_lines(cells).items():
            if len(field) < len(widths) * width:
                given, field = field, np.zeros((len(widths), width), field.dtype)
                field[np.arange(width) < widths[:, None]] = given
            self._append(name, 0, start, field.reshape(-1, width).T.copy())

    def add_cells(self, k: int, start: int, cells: Sequence[Any], order: Any = slice(None)) -> None:
        """Add `cells[order]` to column k, from row `start` on. They may be numbers already."""
        self._width = max(self._width, k + 1)
        is_typed = np.fromiter(map(_TYPED.__contains__, map(type, cells)), bool, len(cells))
        texts = ["" if c is None else str(c) for c in compress(cells, (~is_typed).tolist())]
        fields = _typed(np.array(list(compress(cells, is_typed.tolist())), float), True)
        fields = _merged({}, fields, is_typed)
        if texts:
            fields = _merged(fields, self._read_lines(as_lines(texts)), ~is_typed)
        for name, field in fields.items():
            self._append(name, k, start, field[order][None])

    def add_numbers(self, k: int, start: int, numbers: NDArray[Any], is_filled: Mask) -> None:
        """Add numbers to column k, from row `start` on. NaN is a gap."""
        self._width = max(self._width, k + 1)
        for name, field in _typed(numbers.astype(float), is_filled).items():
            self._append(name, k, start, field[None])

    def columns(self, n: int) -> list[Column]:
        """Return the columns, each of n cells."""
        return [self._column(k, n) for k in range(self._width)]

    def _values_of(self, words: Collection[str]) -> Array:
        """Return the values of the words that are bare numbers. 900 g does not stand for 900 kg."""
        fields = self._read_lines(as_lines(list(words)))
        kinds, values, grouped, codes = (
            fields.get(name, np.zeros(len(words), dtype)) for name, dtype in _TYPES.items()
        )
        is_bare = np.array([not (dress.unit or dress.currency) for dress in self._dresses])
        return Column(kinds, values, grouped, frozenset()).first_reading()[is_bare[codes]]

    def _read_lines(self, cells: bytes) -> Fields:
        data = np.frombuffer(cells, np.uint8)
        kinds, lengths = plain_kinds(data)
        is_plain = kinds != 0
        is_odd, plain, odd = ~is_plain & (lengths > 1), data, None
        if is_odd.any():
            in_odd = np.repeat(is_odd, lengths)
            plain, odd = data[~in_odd], data[in_odd]
        values = parse(plain, int(np.count_nonzero(is_plain)))
        fields = _merged({"kinds": kinds}, {"values": values}, is_plain)
        if not values.all():
            is_negative = data[np.cumsum(lengths) - lengths] == ord("-")
            fields["values"][is_plain & is_negative & (fields["values"] == 0)] = -0.0
        return fields if odd is None else _merged(fields, self._read_by_shape(odd), is_odd)

    def _read_by_shape(self, data: Bytes) -> Fields:
        if data.max() > 127:
            data = np.frombuffer(respelled(data.tobytes().decode()).encode(), np.uint8)
        shapes, distinct = shapes_of(data), defaultdict[str, int](count().__next__)
        places = np.fromiter(map(distinct.__getitem__, shapes), np.intp, len(shapes))
        found = read_forms(distinct)
        forms, form_of = [Form(), *found.values()], np.zeros(len(distinct), np.intp)
        form_of[[distinct[shape] for shape in found]] = range(1, len(forms))
        which = form_of[places]
        fields: Fields = {"kinds": np.array([form.kind for form in forms], np.uint8)[which]}

        for name, spellings in (
            ("values", [form.digits for form in forms]),
            ("grouped", [form.grouped for form in forms]),
        ):
            if any(spellings):
                is_read = np.array(list(map(bool, spellings)))[which]
                lengths = np.diff(np.flatnonzero(data == NEWLINE), prepend=-1)
                marked = b"\1".join([*map(spellings.__getitem__, which[is_read].tolist()), b""])
                digits = data[np.repeat(is_read, lengths)][np.frombuffer(marked, bool)]
                factors = np.array([form.factor for form in forms])[which[is_read]]
                _merged(fields, {name: factors * parse(digits, len(factors))}, is_read)
        dresses = [self._dresses.setdefault(form.dress, len(self._dresses)) for form in forms]
        if any(dresses):
            fields["dresses"] = np.array(dresses, np.uint32)[which]
        if self._words:
            fields["kinds"][self._find_missing(data, shapes, distinct)] &= FILLED | LABEL
        return fields

    def _find_missing(self, data: Bytes, shapes: list[str], distinct: Collection[str]) -> list[int]:
        """Return the places of the cells that are spelled as a word for a gap."""
        outlines = {_DIGIT.sub("1", word) for word in self._words}
        alike = {s for s in distinct if as_text(s).casefold().replace("0", "1") in outlines}
        places = list(compress(range(len(shapes)), map(alike.__contains__, shapes)))
        cells = data.tobytes().decode().split("\n") if places else []
        gaps = {c for c in {cells[i] for i in places} if as_text(c).casefold() in self._words}
        return [i for i in places if cells[i] in gaps]

    def _append(self, name: str, first: int, start: int, columns: NDArray[Any]) -> None:
        for k in np.flatnonzero(columns.view(f"u{columns.itemsize}").max(axis=1)).tolist():
            buffer = self._buffers[first + k, name]
            buffer += bytes(start * columns.itemsize - len(buffer))
            buffer += columns[k].data

    def _take(self, k: int, name: str, n: int) -> NDArray[Any]:
        dtype, buffer = np.dtype(_TYPES[name]), self._buffers.pop((k, name), bytearray())
        if not buffer and name != "kinds":
            return np.broadcast_to(dtype.type(0), n)
        buffer += bytes(n * dtype.itemsize - len(buffer))
        return np.frombuffer(buffer, dtype)

    def _column(self, k: int, n: int) -> Column:
        is_dressed, has_grouped = ((k, name) in self._buffers for name in ("dresses", "grouped"))
        kinds, values, grouped, codes = (self._take(k, name, n) for name in _TYPES)
        dresses = list(self._dresses)
        used = set(codes[codes != 0].data) if is_dressed else ()
        thousands = frozenset(dresses[code].thousands for code in used) - {""}
        column = Column(kinds, values, grouped, thousands)
        if len(self._codes):
            column.recast(np.isin(column.first_reading(), self._codes), 0)
        if is_dressed:
            _compare_dresses(column, codes, dresses)
        is_infinite = np.isinf(values) | np.isinf(grouped) if has_grouped else np.isinf(values)
        column.recast(is_infinite & column.is_number, INEXACT)
        return column


def _typed(numbers: Array, is_filled: Mask | bool) -> Fields:
    kinds = np.uint8(NUMBER) * ~np.isnan(numbers) | np.uint8(FILLED) * is_filled
    return {"kinds": kinds, "values": numbers}


def _merged(fields: Fields, part: Fields, is_in_part: Mask) -> Fields:
    """Write the fields of some cells into those of all, and return these."""
    if is_in_part.all():
        fields.update(part)
        return fields
    places = np.flatnonzero(is_in_part)
    for name, field in part.items():
        fields.setdefault(name, np.zeros(len(is_in_part), field.dtype))[places] = field
    return fields


def _compare_dresses(column: Column, codes: NDArray[np.uint32], dresses: list[Dress]) -> None:
    """A number with another unit or currency than most of its column is inexact, unless it is 0."""
    is_number, units, currencies = column.is_number, Counter[str](), Counter[str]()
    for code, n in Counter(codes[is_number].data).items():
        units[dresses[code].unit] += n
        currencies[dresses[code].currency] += n
    del currencies[""]
    if 2 * units[""] < units.total() and len(units) > _MOST_UNITS:
        column.recast(is_number, TEXT)
        return
    unit, currency = (max(n, key=n.__getitem__, default="") for n in (units, currencies))
    is_other = np.array([d.unit != unit or d.currency not in ("", currency) for d in dresses])
    column.recast(is_other[codes] & is_number & (column.values != 0), INEXACT)
