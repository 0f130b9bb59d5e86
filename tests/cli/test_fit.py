import io
import json

import numpy as np
import pytest
from scipy import stats

import symgeom as sg
from symgeom.cli import main

for module in ("sklearn", "tqdm", "matplotlib"):
    pytest.importorskip(module)

GIRTH, MASS = np.random.default_rng(0).lognormal([[2], [0]], 0.5, (2, 60)).round(4)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = enumerate(zip(GIRTH, MASS, strict=True))
    lines = [f"{k};oak;{a};{b};{a + b:.4f};{k % 2}".replace(".", ",") for k, (a, b) in pairs]
    text = "\n".join(["Trees", "no;kind;Girth;dry mäss;both;dead", *lines, "60;elm;;;;1"])
    (tmp_path / "t.csv").write_text(text, encoding="utf-8-sig")

    def run(*words):
        status = main(words)
        captured = capsys.readouterr()
        return captured.out if status == 0 else f"exit {status}: {captured.err}"

    return run


def test_a_table_becomes_a_model_a_picture_and_draws(run, tmp_path):
    result = json.loads(run("fit", "t.csv", "--json", "--out", "m.json", "--plot", "p.png"))
    assert (result["columns"], result["n_rows"]) == (["Girth", "dry mäss"], 60)
    assert result["columns_left_out"] == {
        "no": "row numbers",
        "kind": "text or dates",
        "dead": "only 2 distinct values",
        "both": "a linear function of Girth, dry mäss",
    }
    assert result["rows_left_out"] == {"above the header": [1], "a gap in Girth": [63]}
    assert result["held_out_gain"] > 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")

    density = sg.load("m.json")
    del density.feature_names_in_
    assert density.score_samples(np.c_[GIRTH, MASS]).sum() == pytest.approx(result["loglik"])
    printed = run("sample", "m.json", "-n", "7", "--seed", "3")
    assert printed.startswith("Girth,dry mäss\n")
    draws = np.loadtxt(io.StringIO(printed), delimiter=",", skiprows=1)
    assert draws == pytest.approx(density.sample(7, 3), rel=1e-12)


def test_the_text_keeps_a_wild_value_and_names_its_row(run, tmp_path):
    values = 50 + GIRTH
    values[9] *= 100
    (tmp_path / "u.csv").write_text("a,b\n" + "".join(f"{v},x\n" for v in values))
    text = run("fit", "u.csv", "--columns", "A")
    assert "Unusual, and kept: row 11" in text
    assert "Rows:      60" in text
    assert "b: not asked for" in text
    assert "Held-out gain over a normal" in text


@pytest.mark.slow
def test_the_text_names_a_three_way_interaction(run, tmp_path):
    X = sg.models.arctan()(epsilon=0.35).sample(2000, 0)
    np.savetxt(tmp_path / "a.csv", X, delimiter="\t", header="heat\tload\twear", comments="")
    strength, *names = run("fit", "a.csv").split("three-way")[1].splitlines()[1].split()
    assert float(strength) > 0.25
    assert set(names) == {"heat", "load", "wear", "&"}


def test_a_declared_normal_reaches_the_closed_form(run):
    words = ["fit", "t.csv", "--potential", "a*dry mäss^2/2 + b*dry mäss", "--positive", "a"]
    result = json.loads(run(*words, "--json", "--method", "m", "--out", "m.json"))
    assert (result["columns"], result["parameters"]) == (["dry mäss"], ["a", "b"])
    assert result["method"] == "m"
    assert result["loglik"] == pytest.approx(stats.norm(MASS.mean(), MASS.std()).logpdf(MASS).sum())
    assert sg.load("m.json").params == result["params"]
    assert len(run("sample", "m.json", "-n", "3").splitlines()) == 4
    assert "Variables:  dry mäss\nParameters: a, b" in run(*words)
    assert json.loads(run(*words, "--json", "--penalty", "100"))["loglik"] < result["loglik"] - 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--potential", "a*Girth^2 + b*girth"], "'girth' is not a column, but 'Girth' is"),
        (["--potential", "a*dry_mass^2 + both^2"], "but 'dry mäss' is"),
        (["--potential", "a*x^2"], "none of the columns"),
        (["--potential", "a*kind^2"], "'kind' is not numeric"),
        (["--potential", "a*Girth^2", "--columns", "Girth"], "Leave out --columns"),
        (["--columns", "height"], "no column 'height'"),
        (["--columns", "Girth,dry mäss,both"], "both is a linear function of Girth, dry mäss"),
        (["--method", "e"], "only with --potential"),
        (["--out", "./t.csv"], "would replace t.csv"),
        (["--out", "nowhere/m.json"], "folder that exists"),
        (["--plot", "p.txt"], "must end in"),
    ],
)
def test_bad_requests_are_refused_with_the_cause(run, words, cause):
    said = run("fit", "t.csv", *words)
    assert said.startswith("exit 2")
    assert cause in said


def test_a_table_with_no_rows_to_spare_is_fitted_with_no_held_out_gain(run, tmp_path):
    (tmp_path / "few.csv").write_text("a\n1.5\n2.5\n4\n8\n")
    result = json.loads(run("fit", "few.csv", "--columns", "a", "--json"))
    assert (result["n_rows"], result["held_out_gain"]) == (4, None)


def test_the_report_names_the_encoding_and_the_options_reach_the_reader(run, tmp_path):
    rows = "".join(f"{v}\n" for v in [*GIRTH, -999, "ND", 7])
    (tmp_path / "e.csv").write_text("Höhe\n" + rows, encoding="cp1252")
    words = ["fit", "e.csv", "--potential", "a*Höhe^2 + b*Höhe", "--skip", "2-3,64"]
    assert "'ND' in row 63" in run(*words)
    text = run(*words, "--missing", "-999", "--missing", "nd")
    assert "Rows:      58\nColumns:   Höhe\nEncoding:  Windows-1252" in text


def test_a_date_that_stops_the_workbook_reader_is_explained_with_no_backtrace(tmp_path, capfd):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"] = -1e15
    book.active["A1"].number_format = "yyyy-mm-dd"
    book.save(tmp_path / "d.xlsx")
    assert main(["fit", str(tmp_path / "d.xlsx")]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert "date far outside the calendar" in line


def test_a_wide_table_is_refused_with_the_limit(run, tmp_path):
    np.savetxt(tmp_path / "w.csv", np.random.default_rng(0).random((100, 40)), delimiter=",")
    assert "40 columns, and the limit is 30" in run("fit", "w.csv")


def test_sample_refuses_a_negative_count_and_a_table(run):
    assert "0 or more" in run("sample", "m.json", "-n", "-1")
    assert "symgeom: none.json: " in run("sample", "none.json")
    assert "not JSON" in run("sample", "t.csv")


def test_a_reference_is_fitted_and_saved(tmp_path, capsys):
    rows = stats.logistic(3, 2).rvs(300, random_state=0)
    table, out = tmp_path / "t.csv", tmp_path / "m.json"
    table.write_text("\n".join(["size", *map(str, rows)]))
    words = ["fit", str(table), "--reference", "exp(-y)/(1 + exp(-y))^2"]
    assert main(words) == 2
    assert "--reference applies only with --potential" in capsys.readouterr().err
    assert main([*words, "--potential", "a*size^2/2 + b*size", "--out", str(out)]) == 0
    best = stats.logistic(*stats.logistic.fit(rows))
    assert sg.load(out).logpdf(rows) == pytest.approx(best.logpdf(rows), abs=1e-5)
