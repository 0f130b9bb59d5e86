"""What a column of a table is good for: its decimal mark, doubts about it, and its density."""

import re
import shlex
from collections import defaultdict

import numpy as np

from symgeom.io.cells import Cells
from symgeom.io.columns import Column
from symgeom.io.numerals import OPEN, POINT, as_text
from symgeom.io.table_layout import is_counting, is_whole
from symgeom.numeric.blocks import Array, Mask

FEWEST_VALUES = 10

_NO_NAME = re.compile(r"unnamed: [\d.]+|\.\.\.\d+|__index_level_0__|rownames", re.I)
_ROW_COUNT = re.compile(
    r"(.*[ _.])?id|.*(?-i:[a-z]I[Dd])|(row|line|case|obs)?[ _.]?(no|nr|num|number|#|n°|№)?\.?"
    r"|index|idx",
    re.I,
)
_DATE = re.compile(r"(?!.*to.date)(.*[ _.])?(date|datum)", re.I)
_CODES = [-float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 9) for part in range(5)]
_PART = 2**16  # rows at a time, so that no whole column is copied

_TWO_READINGS = (
    "may have a decimal mark or a thousands separator. Name the decimal mark: --decimal . or "
    "--decimal ,"
)
_NO_NUMBER = (
    "is not a number like the others there. Correct it, count it as a gap with --missing {cell}, "
    "or fit other --columns."
)
_CODE = "may be a code for a gap. If so, give --missing {cell}, and if it is data, --keep-all."


def decimal_marks(
    cells: Cells, numeric: list[int], body: Mask, given: str | None
) -> tuple[list[str], list[bool]]:
    """Return each column's decimal mark, and whether it is too unsure for a cell such as 1.234."""
    votes = [column.evidence(body) for column in cells.columns]
    overall = sum(votes[k] for k in numeric)
    thousands = {mark for k in numeric for mark in cells.columns[k].thousands}
    thousands |= {","} if cells.separator == "," else set()
    marks, is_open = [], []
    for column, own in zip(cells.columns, votes, strict=True):
        vote, twofold = own or overall, body & column.reads_two_ways
        marks.append(given if given and twofold.any() else ".,"[vote < 0])
        other = ".,"[marks[-1] == "."]
        is_grouped = bool((body & column.has(OPEN[other])).any())
        if vote:
            # A thousands separator needs evidence: among decimal commas, 6.096 may be a typo.
            is_unsure = is_grouped and other not in thousands
        else:
            is_large = body & ~twofold & column.has(POINT)
            is_large &= (column.values >= 100) | (column.values <= -100)
            is_unsure = is_grouped or cells.separator == ";" or bool(is_large.any())
        is_open.append(is_unsure and not given)
    return marks, is_open


def why_unusable(column: Column, body: Mask) -> str:
    """Return why a column is not numeric, or nothing if it is."""
    texts = np.count_nonzero(body & column.is_text)
    if np.count_nonzero(body & column.is_value) > texts:
        return ""
    return "text or dates" if texts else "empty"


def find_doubt(
    cells: Cells, k: int, name: str, body: Mask, numbers: Array, is_open: bool, keep_all: bool
) -> str:
    """Return the question that a cell raises about column k, or nothing if none does."""
    column = cells.columns[k]
    for is_doubtful, problem in (
        (body & column.reads_two_ways & is_open, _TWO_READINGS),
        (_unread(column, body, numbers), _NO_NUMBER),
        (not keep_all and _in_file(_is_code(numbers), body), _CODE),
    ):
        if np.any(is_doubtful):
            row = int(np.argmax(is_doubtful))
            cell = cells.text(row, k)[:60]
            return f"{cell!r} in row {row + 1} of {name!r} {problem.format(cell=shlex.quote(cell))}"
    return ""


def _in_file(of_body: Mask, body: Mask) -> Mask:
    """Return a mask of the body's rows as one of all rows."""
    mask = np.zeros_like(body)
    mask[body] = of_body
    return mask


def _unread(column: Column, body: Mask, numbers: Array) -> Mask:
    """Return which cells are neither numbers nor gaps."""
    return _in_file(np.isnan(numbers), body) & ~column.is_gap


def _is_code(values: Array) -> Mask:
    """Return which values are like -999, and so far below the rest that they may mark gaps."""
    is_nines = values <= max(_CODES)
    is_nines[is_nines] = np.isin(values[is_nines], _CODES)
    is_rest = ~np.isnan(values) & ~is_nines
    if not (is_nines.any() and is_rest.any()):
        return np.zeros_like(is_nines)
    low, high = (
        values.min(where=is_rest, initial=np.inf),
        values.max(where=is_rest, initial=-np.inf),
    )
    return is_nines & (values < (0 if low >= 0 else low - 2 * (high - low)))


def why_no_density(
    cells: Cells, header: int, body: Mask, names: dict[int, str], numbers: dict[int, Array]
) -> dict[str, str]:
    """Return the reason against each numeric column that can have no density, by its name."""
    written = set(cells.texts(header)) if header >= 0 else set()
    distinct, reasons, is_leading = _count_distinct(cells, body, numbers), {}, True
    for k, name in names.items():
        if k not in numbers:
            is_leading = False
        elif is_leading := is_leading and _counts_rows(name, numbers[k], written):
            reasons[name] = "row numbers"
        elif _holds_dates(name, numbers[k]):
            reasons[name] = "dates"
        else:
            filled = int(np.count_nonzero(body & ~cells.columns[k].is_gap))
            reasons[name] = _too_discrete(numbers[k], filled, distinct[k])
    return {name: reason for name, reason in reasons.items() if reason}


def _counts_rows(name: str, values: Array, header: set[str]) -> bool:
    """Whether a leading column numbers the rows, by its values and by what the header says."""
    is_unnamed = name not in header and re.fullmatch(r"column \d+", name)
    is_index = is_unnamed or _NO_NAME.fullmatch(name)
    if (header and not is_index and not _ROW_COUNT.fullmatch(name)) or not is_whole(values).all():
        return False
    is_ordered = bool((values[1:] > values[:-1]).all())
    if not header:  # years and ages count too, so only 0, 1, 2, … or 1, 2, 3, … will do
        return is_ordered and values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    if not is_ordered and len(np.unique(values)) < len(values):
        return False
    if is_index:  # a filter leaves gaps in an index, and sampling shuffles it
        return bool(values.min() >= 0)
    return np.ptp(values) == len(values) - 1 or (is_ordered and is_counting(values))


def _holds_dates(name: str, values: Array) -> bool:
    """Whether a column is named as dates, and holds them as serial numbers or as 20240131."""
    if not _DATE.fullmatch(name):
        return False
    days = np.unique(values[~np.isnan(values)])
    is_serial = (days > 1e4) & (days < 8e4)
    is_spelled = (days > 1.7e7) & (days < 2.2e7) & (days % 1e4 <= 1231) & (days % 100 <= 31)
    return bool((is_serial | is_spelled).all())


def _count_distinct(cells: Cells, body: Mask, numbers: dict[int, Array]) -> dict[int, int]:
    """Return how many different numbers and words each column has, up to `FEWEST_VALUES`."""
    found = {k: set[float | str]() for k in numbers}
    unread = defaultdict[int, list[int]](list)  # the columns in each row whose words may count
    for k, column in numbers.items():
        for part in (column[:100], *_parts(column)):
            if len(found[k]) < FEWEST_VALUES:
                found[k].update(np.unique(part[~np.isnan(part)])[:FEWEST_VALUES].tolist())
        if len(found[k]) < FEWEST_VALUES:
            for i in np.flatnonzero(_unread(cells.columns[k], body, column)).tolist():
                unread[i].append(k)
    for i in sorted(unread):  # in one pass, as their text is read from the file again
        row = cells.row(i)
        for k in unread[i]:
            found[k].add(as_text(row[k]))
    return {k: min(len(values), FEWEST_VALUES) for k, values in found.items()}


def _too_discrete(numbers: Array, filled: int, distinct: int) -> str:
    """Return how a column has too many gaps or too few values, or nothing if it has not."""
    if 2 * filled < len(numbers):
        return f"gaps in {len(numbers) - filled} of {len(numbers)} rows"
    if distinct < FEWEST_VALUES:
        return f"only {distinct} distinct value{'s' * (distinct > 1)}"
    # A value that fills most rows does so in some part.
    for value in {v for part in _parts(numbers) for v in _majority(part[~np.isnan(part)])}:
        if 2 * (count := np.count_nonzero(numbers == value)) > filled:
            return f"{value:g} in {count} of {filled} rows"
    return ""


def _parts(column: Array) -> list[Array]:
    return np.split(column, range(_PART, len(column), _PART))


def _majority(values: Array) -> list[float]:
    """Return the value that most entries have, if there is one.

    Unless it is the last, most pairs of equal neighbours have it too, so it is their median.
    """
    paired = np.sort(values[1::2][values[1::2] == values[:-1:2]])
    candidates = np.r_[paired[len(paired) // 2 :][:1], values[-1:]]
    return [value for value in candidates if 2 * np.count_nonzero(values == value) > len(values)]
