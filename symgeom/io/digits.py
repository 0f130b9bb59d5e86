"""Find and convert plain numbers in bulk. Cells come as UTF-8 bytes, one on each line."""

import inspect
import io
import threading

import numpy as np
from numpy.typing import NDArray
from scipy.io import mmread

from symgeom.io.numerals import COMMA, FILLED, LONGEST_NUMBER, OPEN_COMMA, OPEN_POINT, POINT
from symgeom.numeric.blocks import Array, Indices

Bytes = NDArray[np.uint8]

NEWLINE = ord("\n")

_SETTING_THREADS = threading.Lock()


def plain_kinds(data: Bytes) -> tuple[Bytes, Indices]:
    """Return each cell's kind if it is a plain number and else 0, and its length with the newline.

    A plain number is a sign, digits with one point or comma, and an exponent. Each cell has a
    cursor among the bytes that are no digits, and all cursors step over these parts together.
    """
    places = np.flatnonzero(data - np.uint8(ord("0")) > 9)
    signs = data[places]
    # Modulo 256, which does no harm, as a number is shorter than that.
    digits_before = np.diff(places.astype(np.uint8), prepend=np.uint8(255)) - np.uint8(1)
    is_sign = ((signs == ord("-")) | (signs == ord("+"))) & (digits_before == 0)
    last = np.flatnonzero(signs == NEWLINE)
    lengths = np.diff(places[last], prepend=-1)

    at = np.r_[0, last[:-1] + 1]
    at += is_sign[at]
    whole, mark = digits_before[at], signs[at]
    has_point, has_comma = mark == ord("."), mark == ord(",")
    has_mark = has_point | has_comma
    at += has_mark
    decimals = digits_before[at] * has_mark
    is_plain = ((whole | decimals) > 0) & (lengths <= LONGEST_NUMBER + 1)
    if (may_be_grouped := (decimals == 3) & (whole > 0) & (whole <= 3)).any():
        may_be_grouped &= data[places[at - has_mark] - whole] != ord("0")
    if (has_power := (signs[at] | 32) == ord("e")).any():
        at += has_power
        at += has_power & is_sign[at]
        is_plain &= ~has_power | ((digits_before[at] > 0) & ~(may_be_grouped & has_comma))
        may_be_grouped &= ~has_power
    is_plain &= at == last

    bits = {
        FILLED: is_plain,
        POINT: ~has_comma | may_be_grouped,
        COMMA: ~has_point | may_be_grouped,
        OPEN_POINT: has_point & may_be_grouped,
        OPEN_COMMA: has_comma & may_be_grouped,
    }
    return is_plain * sum(np.uint8(bit) * mask for bit, mask in bits.items()), lengths


def parse(data: Bytes, count: int) -> Array:
    """Return the nearest double to each of `count` plain numbers, and 0 for -0. Skip blank lines.

    SciPy's Matrix Market reader is used for its parser, fast_float, which rounds correctly and is
    five times as fast as those of NumPy and Python.
    """
    if not count:
        return np.zeros(0)
    header = b"%%%%MatrixMarket matrix array real general\n%d 1\n" % count
    numbers = data.tobytes().replace(b",", b".").replace(b"+", b"0")  # it takes no plus sign
    settings = vars(inspect.getmodule(mmread))
    # It would start a thread on every core for each block, and use one of them.
    with _SETTING_THREADS:
        usual, settings["PARALLELISM"] = settings.get("PARALLELISM", 0), 1
        try:
            return mmread(io.BytesIO(header + numbers)).ravel()
        finally:
            settings["PARALLELISM"] = usual


def shapes_of(data: Bytes) -> list[str]:
    """Return the cells with 1 for each digit. A leading zero stays, as 0.123 has no thousands."""
    is_digit = data - np.uint8(ord("0")) <= 9
    is_hidden = is_digit & ((data != ord("0")) | np.roll(is_digit, 1))
    shapes = data + is_hidden * (np.uint8(ord("1")) - data)
    return shapes.tobytes().decode().split("\n")[:-1]


def as_lines(cells: list[str]) -> bytes:
    """Return the cells one on each line. A newline inside a cell becomes a carriage return."""
    text = "\n".join([*cells, ""])
    if text.count("\n") > len(cells):
        text = "".join(cell.replace("\n", "\r") + "\n" for cell in cells)
    return text.encode()
