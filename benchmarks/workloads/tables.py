"""Reading and writing tables, beside pandas."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, compare

from symgeom.io.tables import read_table, write_csv

ROWS = 1_000_000
_RESIDENT = """
import re, sys
from {} import {} as read
def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
before = megabytes("VmRSS")
read(sys.argv[1])
print(megabytes("VmHWM") - before)
"""


def _lines(pattern: str, *columns: object) -> str:
    return "".join(map(f"{pattern}\n".__mod__, zip(*columns, strict=True)))


def _agree(frame: pd.DataFrame, table: object) -> None:
    """pandas keeps a row of totals and rows of gaps alone, and rounds less well."""
    rows = frame.iloc[table.rows - table.rows[0]]
    for name, column in table.numbers.items():
        np.testing.assert_allclose(column, rows[name], rtol=1e-11)
    assert len(table.numbers) >= frame.shape[1] - 1
    assert len(rows) > 0.9999 * len(frame)


def _read(title: str, text: str, target: float | None = 0.5, **options: object) -> Iterator[Row]:
    """pandas is told the `options`, which symgeom finds for itself."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "table.csv")).write_text(text, "utf-8", newline="")
        peers = {"pandas.read_csv": partial(pd.read_csv, path, **options)}
        ours = partial(read_table, path)
        yield from compare(f"`read_table`, {title}", ours, peers, target, agree=_agree, rounds=3)


def _resident(module: str, function: str, path: Path) -> float:
    """Return by how many MB reading raises the peak resident memory of a new process, on Linux."""
    script = _RESIDENT.format(module, function)
    return float(subprocess.check_output([sys.executable, "-c", script, path]))


def plain() -> Iterator[Row]:
    columns = np.random.default_rng(0).normal(size=(3, ROWS))
    text = "a,b,c\n" + _lines("%r,%r,%r", *columns.tolist())
    (row,) = _read("1e6 rows of 3 doubles in full", text)
    note = ""
    if sys.platform == "linux":
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "table.csv")).write_text(text)
            ours = _resident("symgeom.io.tables", "read_table", path)
            theirs = _resident("pandas", "read_csv", path)
        note = f"{ours:.0f} MB resident for {columns.nbytes / 1e6:.0f} MB; pandas {theirs:.0f} MB"
    yield Row(**vars(row) | {"note": note})
    rounded = _lines("%.2f,%.4f,%d", *(100 * columns).tolist())
    yield from _read("1e6 rows of 3 short numbers", "a,b,c\n" + rounded)
    yield from _read("200 rows", "a,b,c\n" + "".join(rounded.splitlines(True)[:200]), None)


def as_saved() -> Iterator[Row]:
    """Files as people have them, of 200,000 rows with five numeric columns."""
    n, rng = 200_000, np.random.default_rng(1)
    values = rng.lognormal(3, 1, (5, n)).round(4)
    body = _lines("%r,%r,%r,%r,%r", *values.tolist())
    rows, names = body.splitlines(), "a,b,c,d,e\n"
    sites = rng.choice(["north", "south", "old town"], n).tolist()
    times = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + 97 * np.arange(n)).tolist()
    words = map("".join, rng.choice(list("aeioubcdfghklmnprst"), (n, 9)).tolist())
    gappy = np.where(rng.random(values.shape) < 0.1, np.nan, values).tolist()
    labelled = f"site,{names}" + _lines("%s,%s", sites, rows)
    quoted = labelled.replace(",", '","').replace("\n", '"\n"')

    yield from _read("a column of labels", labelled)
    yield from _read("a column of times", f"time,{names}" + _lines("%s,%s", times, rows))
    yield from _read("a column of distinct words", f"name,{names}" + _lines("%s,%s", words, rows))
    yield from _read("10 % NA", names + _lines("%r,%r,%r,%r,%r", *gappy).replace("nan", "NA"))
    yield from _read("quoted labels", f"site,{names}" + _lines('"%s",%s', sites, rows))
    yield from _read("every cell quoted", f'"{quoted[:-1]}')
    german = f"Messung\n\n{names}{body}".translate({44: ";", 46: ",", 10: "\r\n"})
    yield from _read("a title, decimal commas, CRLF", german, sep=";", decimal=",", skiprows=2)
    total = _lines("Total,%r,%r,%r,%r,%r", *values.sum(axis=1, keepdims=True).tolist())
    yield from _read("labels and a row of totals", labelled + total)
    yield from _read("one odd cell", f"{names}{body}1,<0.05,2,3,4\n", na_values=["<0.05"])
    wide = _lines(",".join(["%.4f"] * 200), *rng.normal(size=(200, 10_000)).tolist())
    yield from _read("10,000 rows of 200", ",".join(f"c{k}" for k in range(200)) + f"\n{wide}")


def other_formats() -> Iterator[Row]:
    frame = pd.DataFrame(np.random.default_rng(2).normal(size=(ROWS, 3)), columns=list("abc"))
    frame["site"] = np.resize(np.array(["north", "south"], object), ROWS)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(parquet := Path(folder, "table.parquet"))
        frame[:10_000].to_excel(book := Path(folder, "table.xlsx"), index=False)
        for title, path, peer, options in (
            ("Parquet, 1e6 rows", parquet, pd.read_parquet, {}),
            ("a workbook, 10,000 rows", book, pd.read_excel, {"engine": "calamine"}),
        ):
            peers = {f"pandas.{peer.__name__}": partial(peer, path, **options)}
            ours = partial(read_table, path)
            yield from compare(f"`read_table`, {title}", ours, peers, agree=_agree, rounds=3)


def writing() -> Iterator[Row]:
    values = np.random.default_rng(3).normal(size=(100_000, 3))
    frame = pd.DataFrame(values, columns=list("abc"))

    def ours() -> str:
        write_csv(file := io.StringIO(), "abc", [values])
        return file.getvalue()

    peers = {"pandas.to_csv": partial(frame.to_csv, index=False, lineterminator="\n")}
    yield from compare("CSV of 100,000 rows", ours, peers, agree=np.testing.assert_equal, rounds=3)


WORKLOADS = {
    "plain": plain,
    "as_saved": as_saved,
    "other_formats": other_formats,
    "writing": writing,
}
