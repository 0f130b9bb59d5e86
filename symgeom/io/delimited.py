"""Split delimited text into cells, a block of rows at a time."""

import codecs
import csv
import io
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, BinaryIO

import charset_normalizer
import numpy as np

from symgeom.errors import InputError
from symgeom.io.digits import NEWLINE, as_lines
from symgeom.numeric.blocks import Indices

Block = tuple[bytes, Indices]  # the cells, one on each line, and how many of them each row has

ENCODINGS = {"utf_8": None, "utf_16": "UTF-16", "cp1252": "Windows-1252"}

_BLOCK = 2**18  # characters
_DROPPED = 0xFF  # a byte that UTF-8 never uses
_SEPARATORS = "\t;|,"  # the comma loses a tie, as it also stands inside numbers
_LINES_TO_JUDGE = 200
_ONE_NUMBER = re.compile(r"\W*\d+(?:[.,' \u00a0\u202f]\d{3})*(?:[.,]\d*)?(?:[eE][-+]?\d+)?\W*")
_WITH_UNIT = re.compile(_ONE_NUMBER.pattern + r"[^\d\s]+")
_COMMENT = re.compile(r'^# *(?=[^\W\d]|")', re.MULTILINE)


class DelimitedText:
    """The rows of an open file. They are not kept, but read again where their text is needed."""

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        file.seek(0)
        self._file = io.TextIOWrapper(file, encoding)
        if self._file.read(1) != "\ufeff":
            self._file.seek(0)
        self._places, self._first_rows = [self._file.tell()], [0]  # of each block
        self._held: tuple[int, bytes, Indices] = (-1, b"", np.zeros(0, np.intp))
        lines = (line.rstrip("\n") for line in iter(self._file.readline, "") if line.strip())
        self.separator = _find_separator(list(islice(lines, _LINES_TO_JUDGE)))

    def blocks(self) -> Iterator[Block]:
        """Yield all rows. Call it once, before `row`."""
        self._file.seek(self._places[0])
        while block := self._read_block(self._first_rows[-1]):
            self._places.append(self._file.tell())
            self._first_rows.append(self._first_rows[-1] + len(block[1]))
            yield block

    def row(self, i: int) -> list[str]:
        """Return the cells of a row. It is quick if the row asked for last is near."""
        k = bisect_right(self._first_rows, i) - 1
        if k != self._held[0]:
            self._file.seek(self._places[k])
            block = self._read_block(self._first_rows[k])
            if not block or len(block[1]) != self._first_rows[k + 1] - self._first_rows[k]:
                raise InputError("the table changed while it was being read. Try again.")
            ends = np.flatnonzero(np.frombuffer(block[0], np.uint8) == NEWLINE)
            self._held = k, block[0], np.r_[-1, ends[np.cumsum(block[1]) - 1]]
        (_, cells, ends), at = self._held, i - self._first_rows[k]
        return cells[ends[at] + 1 : ends[at + 1]].decode().split("\n")

    def _read_block(self, first_row: int) -> Block | None:
        text = self._file.read(_BLOCK)
        if not text:
            return None
        text = text.rstrip("\n") if len(text) < _BLOCK else text + self._file.readline()
        text = self._tidy(text)
        if block := _split_in_bulk(text, self.separator):
            return block
        later_lines = map(self._tidy, iter(self._file.readline, ""))
        return _split(text, later_lines, self.separator, first_row, self._has_open_quote)

    @cached_property
    def _has_open_quote(self) -> bool:
        """Whether a line ends inside quotes. If they never closed, one cell would take all rows."""
        place = self._file.tell()
        self._file.seek(self._places[0])
        found = any(line.count('"') % 2 for line in iter(self._file.readline, ""))
        self._file.seek(place)
        return found

    def _tidy(self, text: str) -> str:
        """End the last line, and between spaces drop the padding and the # before a header."""
        if self.separator == " ":
            text = "\n".join(map(str.strip, text.removesuffix("\n").split("\n"))) + "\n"
            text = _COMMENT.sub("", text) if "#" in text else text
        return text if text.endswith("\n") else f"{text}\n"


def find_encoding(file: BinaryIO) -> str:
    """Return the one of `ENCODINGS` that the file is in, or raise `UnicodeError`."""
    file.seek(0)
    start, evidence = file.read(4), bytearray()
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) and start != codecs.BOM_UTF32_LE:
        return "utf_16"
    file.seek(0)
    while block := file.read(_BLOCK) + file.readline():
        if not block.isascii() or b"\0" in block:  # the others agree on ASCII, which is left out
            data = np.frombuffer(block, np.int8)
            evidence += data[(data <= 0) | np.r_[False, data[:-1] <= 0]].tobytes()
    # A sample of one character turns off the guess at the language, which misreads valid UTF-8.
    match = charset_normalizer.from_bytes(
        bytes(evidence), steps=1, chunk_size=1, threshold=1e9, cp_isolation=list(ENCODINGS)
    ).best()
    if match is None or "\0" in str(match).rstrip("\0"):
        raise UnicodeError
    return match.encoding


def _split_in_bulk(text: str, separator: str) -> Block | None:
    """Return the rows, unless a quote spans lines or stands in the middle of a cell."""
    cells = bytearray(text, "utf-8")
    data = np.frombuffer(cells, np.uint8)
    is_newline, is_quote = data == NEWLINE, data == ord('"')
    is_end, quotes = is_newline | (data == ord(separator)), np.flatnonzero(is_quote)
    if len(quotes):
        spans = np.diff(quotes, prepend=0, append=len(data))
        is_quoted = np.repeat(np.arange(len(spans)) & 1 == 1, spans)
        if (is_newline & is_quoted).any():
            return None
        is_end &= ~is_quoted
    is_edge = is_end | is_quote
    if " " in text:
        is_padding = (data == ord(" ")) & np.roll(is_end, 1)
        data |= is_padding * np.uint8(_DROPPED)
        is_end &= ~is_padding
        is_edge |= is_padding
    opens, closes = quotes[::2], quotes[1::2]
    if not (is_edge[opens - 1].all() and is_edge[closes + 1].all()):
        return None
    data[quotes] = _DROPPED
    data[closes[is_quote[closes + 1]]] = ord('"')  # a doubled quote stands for one
    ends = np.flatnonzero(is_end)
    data[ends] = NEWLINE
    if _DROPPED in cells:
        cells = cells.translate(None, bytes([_DROPPED]))
    return bytes(cells), np.diff(np.flatnonzero(is_newline[ends]), prepend=-1)


def _split(
    text: str, later_lines: Iterator[str], separator: str, first_row: int, strict: bool
) -> Block:
    """Return the rows that start in the text. The last of them may go on in `later_lines`."""
    lines = [f"{line}\n" for line in text[:-1].split("\n")]

    def further() -> Iterator[str]:
        for line in later_lines:
            lines.append(line)
            yield line

    every = chain(lines.copy(), further())
    rows: list[list[str]] = []
    reader, start = csv.reader(every, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        while start < len(lines):
            row = next(reader)
            if reader.line_num > start + 1 and _are_rows(lines[start : reader.line_num], separator):
                raise csv.Error(f"it takes in {reader.line_num - start} rows of numbers")
            rows.append(row or [""])
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"a quote in row {first_row + len(rows) + 1} does not close at the end of a cell "
            f"({error}). Close it, or remove it."
        ) from None
    return as_lines(list(chain.from_iterable(rows))), np.array(list(map(len, rows)))


def has_digits(row: Sequence[Any]) -> bool:
    """Whether some cell looks like one number."""
    return any(_ONE_NUMBER.fullmatch(str(cell)) for cell in row)


def _are_rows(lines: list[str], separator: str) -> bool:
    """Whether lines inside one pair of quotes have numbers in the same places, as rows do.

    That happens when the quotes are ditto marks.
    """
    split = (line.split(separator) for line in lines if line.strip())
    shapes = [[bool(_ONE_NUMBER.fullmatch(cell)) for cell in cells] for cells in split]
    return len(set(map(len, shapes))) == 1 and any(map(all, zip(*shapes, strict=True)))


def _find_separator(lines: list[str]) -> str:
    """Return the separator that leaves the most digits in cells of one number.

    `csv.Sniffer` looks for even rows instead, and so takes decimal commas for separators.
    """

    def merit(separator: str) -> int:
        cells = (cell for row in csv.reader(lines, delimiter=separator) for cell in row)
        return sum(map(str.isdigit, "".join(filter(_ONE_NUMBER.fullmatch, cells))))

    found = [s for s in _SEPARATORS if 3 * sum(s in line for line in lines) > len(lines)]
    words = [line.split() for line in lines]
    with_comma = [word for row in words for word in row if "," in word]
    are_marks = all(_ONE_NUMBER.fullmatch(w) and w.strip(",") == w for w in with_comma)
    if found and not (found == [","] and are_marks):
        return max(found, key=merit)
    several = [line for line in lines if not _ONE_NUMBER.fullmatch(line)]
    has_units = several and len(words[0]) == 1 and all(map(_WITH_UNIT.fullmatch, several[1:]))
    if not has_units and sum(has_digits(s.split()) for s in several) > min(2, len(lines) // 2):
        return " "
    if found and "," in lines[0] and several:
        return ","
    is_even = len(set(map(len, words))) == 1 and len(lines) > 1
    if (found and "," in lines[0]) or (is_even and all(re.search(r"\d \d", s) for s in lines[1:])):
        raise InputError(
            f"{lines[-1]!r} may be one number or several. For one, start with a header of one "
            "word. For several, give a header, and separate all cells by commas."
        )
    return "\t"  # one column
