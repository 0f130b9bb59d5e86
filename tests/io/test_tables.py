import csv
import datetime
import decimal
import io
import re
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.io import mmread

from symgeom.errors import InputError
from symgeom.io import column_checks, delimited
from symgeom.io.columns import ColumnReader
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


def read_column(cells):
    reader = ColumnReader()
    reader.add_cells(0, 0, cells)
    return reader.columns(len(cells))[0]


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
    "UTF-16": text("\t").encode("utf-16"),
    "Windows-1252": text(";", ",").encode("cp1252"),
    "a long quoted cell": text().replace("\n", ",note\n", 1).rstrip() + f',"{"word " * 28_000}"',
    "spaces": text().replace(",", " , "),
    "typographic minus": text().replace("-", "−"),
    "decomposed accents": text().replace("ö", "o\u0308"),
    "trailing separators": text().replace("\n", ",\n"),
    "row names from R": "".join(
        f'"r{k}",' * bool(k) + line for k, line in enumerate(text().splitlines(True))
    ),
}


@pytest.mark.parametrize("block", [50, 2**18])
@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_is_saved(read, monkeypatch, form, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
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


@pytest.mark.parametrize("names", [NAMES, None])
@pytest.mark.parametrize("row", ["<0.5,3", "<0.5,<0.1", "100.5k,3.5", "ND,3.5", "ND,<LOD"])
def test_an_odd_first_row_of_data_is_not_taken_for_the_header(read, names, row):
    content = text(names=names)
    content = content.replace("\n", f"\n{row}\n", 1) if names else f"{row}\n{content}"
    with pytest.raises(InputError, match=f"in row {1 + bool(names)} .*--(missing|header)"):
        (table := read(content)).select(table.names)


@pytest.mark.parametrize("names", [(450, 520), (0, 0)])
def test_a_first_row_unlike_the_others_is_not_taken_for_data(read, names):
    with pytest.raises(InputError, match=r"in row 1 .*--header 1"):
        read(text(names=names))
    assert read(text(names=None)).select(["x1", "x2"]).values.tolist() == VALUES.tolist()


@pytest.mark.parametrize("row", ["0;1;2", "0;1;2,5"])
def test_a_first_row_that_counts_up_is_data_under_a_header(read, row):
    rows = "".join(f"\n{k};{k * k + 4};{k % 7}" for k in range(1, 20))
    assert read(f";a;b\n{row}{rows}").select("ab").rows.tolist() == list(range(2, 22))


def test_sodium_is_a_name(read):
    assert read(text(names=["Na", "K"])).names == ("Na", "K")
    assert read("Na\n1\nNA\n2\n4\n").select(["Na"]).rows.tolist() == [2, 4, 5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('",1,2,x\nq,3,4,x\n",5,6,x', "quote in row 12 .* takes in 3 rows"),
        ("p,1,2,500,x", "row 12 has more cells"),
        ("p,1,2,500,", "row 12 has more cells"),
        ("p,not detected,not detected,", "'not detected' in row 12"),
        ("p,trace,,", "'trace' in row 12"),
    ],
)
def test_odd_rows_among_the_data_are_neither_lost_nor_misread(read, rows, message):
    usual = "".join(f"s,{a},{b},x\n" for a, b in VALUES[:10])
    with pytest.raises(InputError, match=message):
        read(f"site,a,b,note\n{usual}{rows}\n{usual}").select("ab")
    harmless = 's,1,2,"dry, 3\nwet, 4"\ns,1,2,dry, then wet\nSecond day'
    assert len(read(f"site,a,b,note\n{usual}{harmless}\n{usual}").select("ab").rows) == 22


def test_a_shuffled_index_with_no_name_is_left_out(read):
    rows = "".join(f"{k * 37 % 101},{v}\n" for k, v in enumerate(VALUES[:, 0]))
    assert read(",a\n" + rows).continuous() == (["a"], {"column 1": "row numbers"})


def test_the_header_can_be_named(read):
    content = "10m,20m\n" + text(names=None)
    assert read(content, header=1).select(["10m", "20m"]).values.tolist() == VALUES.tolist()
    counts = "1800;1950\n" + "".join(
        f"{1000 + 97 * k};{1500 + k % 2 * 1000 + k}\n" for k in range(20)
    )
    assert len(read(counts.replace("1800", "1500")).rows) == 21
    with pytest.raises(InputError, match=r"'1800' in row 1 .*--header 0"):
        read(counts)
    assert len(read(counts, header=0).rows) == 21


def labelled(*blocks):
    rows = [(label, row) for label, rows in blocks for row in np.atleast_2d(rows)]
    return "site,a,b\n" + "".join(f"{label},{a:.2f},{b:.2f}\n" for label, (a, b) in rows)


SIZES = np.abs(VALUES)
NORTH, SOUTH, SUM = SIZES[:8], SIZES[8:], SIZES.sum(axis=0)
SUMMARIES = {
    "total on top": [("Total", SUM), ("x", SIZES)],
    "total with a remark": [("x", SIZES), ("Total (all sites)", SUM.round())],
    "statistics": [("x", SIZES), ("count", [20, 20]), ("mean", SUM / 20), ("max", SIZES.max(0))],
    "subtotals": [
        *(("North", NORTH), ("North Total", NORTH.sum(axis=0))),
        *(("South", SOUTH), ("South Total", SOUTH.sum(axis=0))),
        ("Grand Total", SUM),
    ],
    "a firm called Total": [("x", NORTH), ("Total", SOUTH[0]), ("y", SOUTH[1:])],
    "a person called Max": [("x", SIZES[:-1]), ("Max", SIZES[-1])],
    "a rating of Average": [("Good", SIZES[:-1]), ("Average", SIZES[-1])],
    "a last firm called Total": [("x", SIZES[:-1]), ("Total", SIZES[-1])],
}


@pytest.mark.parametrize("form", SUMMARIES)
def test_rows_that_sum_up_the_others_are_not_data(read, form):
    assert read(labelled(*SUMMARIES[form])).select("ab").values.tolist() == SIZES.tolist()


@pytest.mark.parametrize(
    ("blocks", "row"),
    [
        ([("World", SUM), ("x", SIZES)], 2),
        ([("x", SIZES), ("", SUM)], 22),
        ([("x", SIZES), ("Total", 2 * SUM)], 22),
    ],
)
def test_a_row_with_only_the_label_or_only_the_sum_of_a_total_is_asked_about(read, blocks, row):
    with pytest.raises(InputError, match=f"--skip {row}, .*--keep-all"):
        read(labelled(*blocks))
    assert read(labelled(*blocks), skip=[row]).select("ab").values.tolist() == SIZES.tolist()
    assert len(read(labelled(*blocks), keep_all=True).select("ab").rows) == 21


@pytest.mark.parametrize(
    ("unit", "cell"),
    [
        *(
            ("", cell)
            for cell in ("-999", "-9999.9", "12%", "<0.05", "≥ 200", "ND", "inf", "12*", "2,5")
        ),
        *(("%", "12"), (" kg", "900 g"), ("k", "1.2M"), ("€", "5$")),
    ],
)
@pytest.mark.parametrize("other", ["", "\t1"])
def test_a_cell_that_is_not_like_its_column_is_asked_about(read, unit, cell, other):
    content = "a" + "\tb" * bool(other) + "\n"
    content += "".join(f"{v}{unit}{other}\n" for v in SIZES[:, 0]) + cell + other
    assert read(content).continuous()[0] == ["a"]
    with pytest.raises(InputError, match=f"{re.escape(repr(cell))} in row 22 of 'a'.*--missing"):
        read(content).select("a")
    assert read(content, missing=[cell]).select("a").rows.tolist() == list(range(2, 22))


def test_a_column_that_is_mostly_censored_or_abbreviated_is_not_taken_for_text(read):
    for cell in ("<{}", "{}M"):
        rows = [(cell if k % 3 else "{}k").format(v) for k, v in enumerate(SIZES[:, 0])]
        with pytest.raises(InputError, match="--missing"):
            (table := read("a\n" + "\n".join(rows))).select(table.continuous()[0])


def test_codes_of_letters_and_digits_are_text(read):
    rows = "".join(f"{k}{'ABCDEF'[k % 6]},{v}\n" for k, v in enumerate(SIZES[:, 0]))
    assert read("seat,a\n" + rows).continuous() == (["a"], {"seat": "text or dates"})


def test_a_label_is_a_total_only_if_most_of_its_rows_add_up(read):
    blocks = [("x", [2, 3]), ("Total Corn", [2, 3]), ("x", NORTH), ("Total Corn", SOUTH)]
    assert not read(labelled(*blocks)).skipped


@pytest.mark.parametrize("price", [999, 99999])
def test_a_price_of_nines_is_a_price(read, price):
    assert read(f"a\n5\n{price}\n150\n20\n40\n").select("a").values.max() == price


def test_a_code_is_found_by_its_value_or_kept(read):
    content = "a;b\n1,5;1\n-999,00;2\n2,5;3\n"
    assert read(content, missing=[-999]).select("a").rows_left_out == {"a gap in a": [3]}
    assert read(content, keep_all=True).select("a").values.min() == -999


@pytest.mark.parametrize("name", ["NO", "body_mass_index", "lines_of_code", "year", "patient id"])
def test_a_name_alone_leaves_no_column_out(read, name):
    rows = "".join(f"{int(a)},{b}\n" for a, b in SIZES)
    assert read(f"{name},b\n{rows}").continuous() == ([name, "b"], {})


@pytest.mark.parametrize(
    ("header", "kept"), [("age,q", ["age", "q"]), (",q", ["q"]), ("No.,q", ["q"]), ("ID,q", ["q"])]
)
def test_a_count_is_left_out_only_if_it_leads_and_is_not_named_as_data(read, header, kept):
    rows = list(enumerate(SIZES[:, 0], 1))
    assert read(header + "".join(f"\n{k},{v}" for k, v in rows)).continuous()[0] == kept
    assert read("q,no" + "".join(f"\n{v},{k}" for k, v in rows)).continuous()[0] == ["q", "no"]


@pytest.mark.parametrize(
    ("header", "start", "step", "count"),
    [("Column 1,Column 2", 7, 3, 2), ("column 1,q", 0, 1, 2), ("", 18, 1, 2), ("", 1, 1, 1)],
)
def test_whole_numbers_are_data_unless_the_file_shows_them_to_number_rows(
    read, header, start, step, count
):
    rows = "".join(f"\n{start + step * k},{v}" for k, v in enumerate(SIZES[:, 0]))
    assert len(read(header + rows).continuous()[0]) == count


@given(st.lists(st.sampled_from([0.0, 0.0, 1.0, 2.0])))
def test_the_value_that_fills_most_rows_is_found(values):
    expected = {value for value in values if 2 * values.count(value) > len(values)}
    assert set(column_checks._majority(np.array(values))) == expected


def test_a_gap_with_a_unit_does_not_stand_for_its_number_in_another_unit(read):
    chosen = read("a,b\n900 kg,1\n900 g,2\n12 kg,900\n", missing=["900 g"]).select("ab")
    assert chosen.values.tolist() == [[900, 1], [12, 900]]


def test_one_column_with_decimal_commas_is_one_column(read):
    assert read("x\n1,5\n2,25\n3,5\n").select(["x"]).values.ravel().tolist() == [1.5, 2.25, 3.5]


def test_every_row_that_is_left_out_is_named_as_in_a_spreadsheet(read):
    rows = (
        "Title\n\nkind,a,b\np,1,2\n\nq,NA,3\nr,4\ns,<0.5,6\nkind,a,b\nt,7,8\nu,9,1\nTotal,21,20\n"
    )
    chosen = read(rows, missing=["<0.5"]).select(["A", "b"])
    assert chosen.rows.tolist() == [4, 10, 11]
    assert chosen.rows_left_out == {
        "above the header": [1],
        "a gap in a": [6, 8],
        "a gap in b": [7],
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
    assert kept == ["v", "patient id"]
    assert left_out == {
        "column 1": "row numbers",
        "name": "text or dates",
        "day": "text or dates",
        "class": "only 3 distinct values",
        "rare": "gaps in 15 of 20 rows",
        "none": "empty",
    }


@pytest.mark.parametrize(
    "content",
    ["a\tb\n" + "1.234\t1\n" * 30 + "2,5\t1\n", "a;b\n1.234;2,5\n7;3,5\n", "a;b\n1.234;1\n7,5;3\n"],
)
def test_a_decimal_comma_elsewhere_does_not_multiply_a_cell_by_a_thousand(read, content):
    with pytest.raises(InputError, match=r"'1\.234' in row 2.*--decimal"):
        read(content).select(["a"])


def test_a_named_mark_leaves_the_columns_that_show_their_own(read):
    assert read("a;b\n6.096;2,5\n7;3,5\n", decimal=".").select("ab").values[0].tolist() == [
        6.096,
        2.5,
    ]


def test_serial_numbers_are_dates_only_under_that_name(read):
    rows = "".join(f"{45000 + k * k};{45000 + k * k};{20240101 + k}\n" for k in range(20))
    table = read("visit date;sales to date;Datum\n" + rows)
    assert table.continuous() == (["sales to date"], {"visit date": "dates", "Datum": "dates"})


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
    assert read_column([cell]).reading(".")[0] == value


@pytest.mark.parametrize(
    "cell", ["1_000", "1.2.2024", "12:30", "inf", "1e999", "--1", "1-2", "True"]
)
def test_what_is_not_a_number(cell):
    assert not read_column([cell]).is_number[0]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_double_is_read_exactly_with_either_mark(value):
    for text in (repr(value), f"{value:+.30e}", f"{value!r} "):
        for mark in ".,":
            assert read_column([text.replace(".", mark)]).reading(mark)[0].hex() == value.hex()


@pytest.mark.parametrize("last", ["", ".000000000000000000001"])
def test_a_number_halfway_between_two_doubles_is_rounded_as_python_rounds(last):
    cells = [f"{2**53 + k}{last}" for k in range(1, 9, 2)]
    assert read_column(cells).reading(".").tolist() == list(map(float, cells))


@given(st.lists(st.text("0129.,-+eE", max_size=7), min_size=1))
@example(["1.234", "0.234", "-12,345", "1234.567", "1.234e5", "1,234e5", ".5", "5,", "1e", "-0"])
def test_the_plain_numbers_found_in_bulk_follow_the_rules_for_other_cells(cells):
    plain, padded = read_column(cells), read_column([f"{cell} " for cell in cells])
    assert plain.kinds.tolist() == padded.kinds.tolist()
    for mark in ".,":
        np.testing.assert_array_equal(plain.reading(mark), padded.reading(mark))


@given(st.text('a1 ,;""\n'), st.sampled_from(",;"))
def test_cells_are_split_in_bulk_as_the_csv_module_splits_them(text, separator):
    if block := delimited._split_in_bulk(f"{text}\n", separator):
        rows = csv.reader(io.StringIO(f"{text}\n"), delimiter=separator, skipinitialspace=True)
        rows = [[cell.lstrip() for cell in row or [""]] for row in rows]
        cells = [cell.lstrip() for cell in block[0].decode().split("\n")[:-1]]
        assert (cells, block[1].tolist()) == (list(chain(*rows)), list(map(len, rows)))


def test_a_cell_may_span_the_end_of_a_block(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 30)
    rows = "".join(f'{v},"dry\n\nthen ""wet"""\n' for v in VALUES[:, 0])
    chosen = read(f"a,note\n{rows}").select("a")
    assert chosen.values.ravel().tolist() == VALUES[:, 0].tolist()
    assert chosen.rows.tolist() == list(range(2, 22))
    with pytest.raises(InputError, match="quote in row 22"):
        read(f'a,note\n{rows}1,"dry\n2,wet\n')


def test_a_long_table_takes_less_than_twice_the_memory_of_its_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n" + "0.5,-12.25,3e-07\n1.5,2,4\n" * 250_000)
    tracemalloc.start()
    table = read_table(tmp_path / "t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * table.select("abc").values.nbytes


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
        (text().encode("utf-16-le"), "--encoding"),
        (b"PAR1 and no more PAR1", "not a readable Parquet file"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_another_encoding_can_be_named(read):
    assert read(text().encode("mac-roman"), encoding="mac-roman").names == NAMES


@pytest.mark.parametrize("names", [("année", "coût €"), ("Größe", "Länge (µm)"), ("É", "Ærø")])
@pytest.mark.parametrize(
    ("codec", "reported"), [("utf-8", None), ("utf-16", "UTF-16"), ("cp1252", "Windows-1252")]
)
def test_the_three_encodings_are_told_apart(read, names, codec, reported):
    table = read(text(names=names).encode(codec))
    assert (table.names, table.encoding) == (names, reported)


def test_parquet(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(VALUES, index=np.arange(20) ** 2, columns=["1990", "mass"])
    frame["when"] = pd.date_range("2024-01-01", periods=20, freq="1ns")
    frame["tags"] = [[1, 2]] * 20
    frame["site"] = pd.Categorical(["north", None, "south", "north"] * 5)
    frame["name"] = ["a", "b", None, "c"] * 5
    frame["dry"] = [True, False] * 10
    frame["price"] = [decimal.Decimal(k) / 8 if k else None for k in range(20)]
    frame.to_parquet(tmp_path / "t.pq")
    table = read_table(tmp_path / "t.pq")
    chosen = table.select(table.continuous()[0])
    assert chosen.values.tolist() == np.c_[VALUES, np.arange(20) / 8][1:].tolist()
    assert chosen.rows_left_out == {"a gap in price": [2]}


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


def test_threads_read_side_by_side_and_leave_scipys_setting_as_it_was(tmp_path):
    values = np.random.default_rng(0).normal(size=(20_000, 2))
    np.savetxt(path := tmp_path / "t.csv", values, delimiter=",", header="a,b", comments="")
    settings = vars(sys.modules[mmread.__module__])
    before = settings.get("PARALLELISM")
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(read_table, [path] * 12))
    assert all((table.select(["a", "b"]).values == values).all() for table in tables)
    assert settings.get("PARALLELISM") == before
