import csv
import datetime
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symgeom.errors import InputError
from symgeom.io.numerals import read_column
from symgeom.io.tables import as_ranges, read_table, write_csv

NAMES = ("höhe über NN", "mass")
VALUES = np.random.default_rng(0).normal(0, 900, (20, 2)).round(2)


def text(sep=",", mark=".", spec="", names=NAMES):
    rows = [
        [format(v, spec).translate(str.maketrans(".,", mark + ".,"[mark == "."])) for v in row]
        for row in VALUES.tolist()
    ]
    out = io.StringIO()
    csv.writer(out, delimiter=sep, lineterminator="\n").writerows([names, *rows] if names else rows)
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


FORMS = {
    "clean": text(),
    "semicolons and decimal commas": text(";", ","),
    "quoted decimal commas": text(",", ","),
    "tabs": text("\t"),
    "tabs and decimal commas": text("\t", ","),
    "bars": text("|"),
    "spaces between cells": text(" "),
    "spaces and decimal commas": text(" ", ","),
    "aligned, under comments": "# Second survey\n# " + text(" ").replace("\n", " \n   "),
    "units in the cells": re.sub(r"(?<=\d),", " m,", text()),
    "repeated header": text().replace("\n", f"\n\n{','.join(NAMES)}\n", 3),
    "thousands": text(spec=",.2f"),
    "German thousands": text(";", ",", ",.2f"),
    "byte-order mark": "\ufeff" + text(),
    "mixed line ends": text().replace("\n", "\r\n", 5),
    "title": "Survey of 2024, second run\n\n" + text(),
    "title of two cells": "Survey, second run\n" + text(),
    "padded title": "Survey;\n;\n" + text(";", ","),
    "separator hint": "sep=;\n" + text(";"),
    "blank rows": text().replace("\n", "\n\n,\n"),
    "units": text().replace("\n", "\n(m),(kg)\n", 1),
    "footnote": text() + "\nSource: the survey; all rights reserved\n",
    "unlabelled total": text() + ",".join(map(str, VALUES.sum(axis=0).round(2))),
    "spaces": text().replace(",", " , "),
    "typographic minus": text().replace("-", "−"),
    "decomposed accents": text().replace("ö", "o\u0308"),
    "trailing separators": text().replace("\n", ",\n"),
    "row names from R": "".join(
        f'"r{k}",' * bool(k) + line for k, line in enumerate(text().splitlines(True))
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_is_saved(read, form):
    table = read(FORMS[form])
    assert table.continuous()[0] == list(NAMES)
    assert table.select(NAMES).values.tolist() == VALUES.tolist()


def test_a_table_with_no_header_keeps_its_first_row(read):
    table = read(text(";", ",", names=None))
    assert not table.has_header
    assert table.select(["x1", "x2"]).values.tolist() == VALUES.tolist()


def test_a_list_inside_a_cell_does_not_choose_the_separator(read):
    assert read(text().replace("\n", ',"1|2|3"\n')).select(NAMES).values.tolist() == VALUES.tolist()


def test_names_stand_above_their_units(read):
    assert read("a,b,c\nmm,kg,s\n1,2,3\n4,5,7\n2,2,2\n").names == ("a", "b", "c")


def test_years_can_be_the_names(read):
    assert read(text(names=[1990, 2000])).select(["1990", "2000"]).values.shape == (20, 2)
    rows = "".join(f"{k},{a},{b},{a * b}\n" for k, (a, b) in enumerate(VALUES))
    assert read(",1990,2000,2005\n" + rows).continuous()[0] == ["1990", "2000", "2005"]


def test_a_word_in_the_first_row_of_data_does_not_make_it_the_header(read):
    assert read(text().replace("\n", "\n<0.5,3\n", 1)).names == NAMES


def labelled(*blocks):
    rows = [(label, row) for label, rows in blocks for row in np.atleast_2d(rows)]
    return "site,a,b\n" + "".join(f"{label},{a:.2f},{b:.2f}\n" for label, (a, b) in rows)


SIZES = np.abs(VALUES)
NORTH, SOUTH, SUM = SIZES[:8], SIZES[8:], SIZES.sum(axis=0)
SUMMARIES = {
    "total on top": [("Total", SUM), ("x", SIZES)],
    "unlabelled total on top": [("World", SUM), ("x", SIZES)],
    "total with a remark": [("x", SIZES), ("Total (all sites)", SUM.round())],
    "statistics": [("x", SIZES), ("count", [20, 20]), ("mean", SUM / 20), ("max", SIZES.max(0))],
    "subtotals": [
        *(("North", NORTH), ("North Total", NORTH.sum(axis=0))),
        *(("South", SOUTH), ("South Total", SOUTH.sum(axis=0))),
        ("Grand Total", SUM),
    ],
    "a firm called Total": [("x", NORTH), ("Total", SOUTH[0]), ("y", SOUTH[1:])],
    "a person called Max": [("x", SIZES[:-1]), ("Max", SIZES[-1])],
}


@pytest.mark.parametrize("form", SUMMARIES)
def test_rows_that_sum_up_the_others_are_not_data(read, form):
    assert read(labelled(*SUMMARIES[form])).select("ab").values.tolist() == SIZES.tolist()


@pytest.mark.parametrize(
    ("unit", "cell"), [("", "-999"), ("", "99999"), ("", "12%"), ("%", "12"), (" kg", "900 g")]
)
def test_a_code_for_a_gap_or_a_cell_in_another_unit_is_not_read(read, unit, cell):
    chosen = read("a\tb\n" + "".join(f"{v}{unit}\t1\n" for v in SIZES[:, 0]) + f"{cell}\t1")
    assert chosen.select("a").rows_left_out == {f"{cell!r} is not like the numbers in a": [22]}


def test_a_label_is_a_total_only_if_most_of_its_rows_add_up(read):
    blocks = [("x", [2, 3]), ("Total Corn", [2, 3]), ("x", NORTH), ("Total Corn", SOUTH)]
    assert not read(labelled(*blocks)).skipped


def test_a_price_of_999_is_a_price(read):
    assert read("a\n250\n999\n499\n120\n").select("a").values.max() == 999


def test_one_column_with_decimal_commas_is_one_column(read):
    assert read("x\n1,5\n2,25\n3,5\n").select(["x"]).values.ravel().tolist() == [1.5, 2.25, 3.5]


def test_every_row_that_is_left_out_is_named_as_in_a_spreadsheet(read):
    rows = (
        "Title\n\nkind,a,b\np,1,2\n\nq,NA,3\nr,4\ns,<0.5,6\nkind,a,b\nt,7,8\nu,9,1\nTotal,21,20\n"
    )
    chosen = read(rows).select(["A", "b"])
    assert chosen.rows.tolist() == [4, 10, 11]
    assert chosen.rows_left_out == {
        "above the header": [1],
        "a gap in a": [6],
        "a gap in b": [7],
        "'<0.5' is not like the numbers in a": [8],
        "no numbers": [9],
        "a total or summary": [12],
    }


def test_every_column_without_a_density_is_named_with_the_reason(read):
    lines = [
        f"{k},n{k},2024-01-{k + 1:02},{k % 3},{v},{v if k < 5 else ''},{k * k + 5},"
        for k, v in enumerate(VALUES[:, 0])
    ]
    kept, left_out = read(
        "\n".join([",name,day,class,v,rare,patient id,none", *lines])
    ).continuous()
    assert kept == ["v"]
    assert left_out == {
        "column 1": "row numbers",
        "name": "text or dates",
        "day": "text or dates",
        "class": "only 3 distinct values",
        "rare": "gaps in 15 of 20 rows",
        "patient id": "identifiers",
        "none": "empty",
    }


def test_one_mistyped_comma_does_not_multiply_a_column_by_a_thousand(read):
    chosen = read("a\tb\n" + "1.234\t1\n" * 30 + "2,5\t1\n").select(["a"])
    assert set(chosen.values.ravel()) == {1.234}
    assert chosen.rows_left_out == {"'2,5' is not like the numbers in a": [32]}


def test_serial_dates_are_dates(read):
    content = "visit date\n" + "".join(f"{45000 + k * k}\n" for k in range(20))
    assert read(content).continuous() == ([], {"visit date": "dates"})


def test_a_number_that_reads_two_ways_is_not_guessed(read):
    content = "a;b\n1.234;5\n2.500;6\n"
    with pytest.raises(InputError, match=r"'1\.234' in row 2.*--decimal"):
        read(content).select(["a"])
    assert read(content, decimal=",").select(["a"]).values.ravel().tolist() == [1234, 2500]
    with pytest.raises(InputError, match="--decimal"):
        read("a\tb\n1.234\t5\n950\t6\n").select(["a"])
    assert read(content.replace(";5", ";5.5")).select(["a"]).values[0] == 1.234


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,200.50", 1200.5),
        ("(3.5)", -3.5),
        ("12.5 %", 0.125),
        ("1\u202f200.5", 1200.5),
        ("1E-3", 1e-3),
        ("１２．５", 12.5),
    ],
)
def test_dressed_numbers(cell, value):
    assert read_column([cell], False).readings["."][0] == value


@pytest.mark.parametrize(
    "cell", ["1_000", "1.2.2024", "12:30", "inf", "1e999", "--1", "1-2", "True"]
)
def test_what_is_not_a_number(cell):
    assert not read_column([cell], False).is_number[0]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_double_is_read_exactly_with_either_mark(value):
    assert read_column([repr(value)], False).readings["."][0] == value
    assert read_column([repr(value).replace(".", ",")], False).readings[","][0] == value


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "one row only"),
        ("a:b\n1.5:2.5\n", "no column of numbers"),
        ("a b c\n1.5 2 3\n4.5   6\n7.5 8 9\n", "row 3 has 2 cells between spaces"),
        ("a b mass\n1.5 2\n4.5 6\n7.5 8\n", "row 1 has 3 cells between spaces"),
        ("high low\n130 100\n145 110\n", "one number or several"),
        ("4,2\n25,5\n11,4\n", "one number or several"),
        ('a,b\n1,x\n2,"big\n3,y\n4,z\n', "quote in row 3"),
        (text() + "\n" + text(names="xy"), "row 23 is the header of a second table"),
        (text() + text(names=NAMES[::-1]), "row 22 is the header of a second table"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has more cells"),
        (text().encode("cp1252"), "--encoding"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_another_encoding_can_be_named(read):
    assert read(text().encode("utf-16"), encoding="utf-16").names == NAMES


def test_repeated_names_are_told_apart(read):
    assert read(text(names="aa")).names == ("a (column 1)", "a (column 2)")


def test_a_path_is_not_a_pattern(read, tmp_path):
    read("a\n1\n2\n", "t1.csv")
    assert read("b\n3\n4\n", "t[1].csv").names == ("b",)
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / "t*.csv")


def test_workbooks(read, tmp_path):
    book, path = pytest.importorskip("openpyxl").Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Notes on the survey"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], [None, "day", *NAMES]]:
        sheet.append(row)
    for k, (a, b) in enumerate(VALUES.tolist()):
        sheet.append([None, datetime.date(2024, 1, k + 1), a, str(b)])
    book.save(path)
    table = read_table(path)
    assert table.continuous() == (list(NAMES), {"day": "text or dates"})
    assert table.select(NAMES).values.tolist() == VALUES.tolist()
    assert table.rows[0] == 4

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="--sheet"):
        read_table(path)
    assert read_table(path, sheet="data").names == ("day", *NAMES)
    with pytest.raises(InputError, match="not a readable workbook"):
        read(path.read_bytes()[:300], "cut.xlsx")


def test_written_names_are_never_formulas_and_numbers_keep_their_digits():
    out = io.StringIO()
    write_csv(out, ["=1+1", "a,b"], [np.array([[0.1 + 0.2, -1.0]])])
    assert out.getvalue() == '\'=1+1,"a,b"\n0.30000000000000004,-1.0\n'


def test_runs_of_rows_are_joined():
    assert as_ranges([3, 7, 8, 9]) == "rows 3, 7-9"
