import json

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symgeom as sg
from symgeom.cli import main


def test_each_row_keeps_its_line_and_columns_go_by_name(tmp_path, capsys):
    sg.save(sg.GradientModel("x^2/2 + y^2", "x y")(), tmp_path / "m.json")
    (tmp_path / "t.csv").write_text("New rows\nkind;Y;x\na;0,5;1\nb;;2\nc;;\nd;0;3\n")
    assert main(["score", str(tmp_path / "m.json"), str(tmp_path / "t.csv")]) == 0
    out, err = capsys.readouterr()
    header, *lines = (line.split(",") for line in out.splitlines())
    assert (header, [row for row, _ in lines]) == (["row", "logpdf"], ["3", "4", "5", "6"])
    expected = stats.norm(0, [1, 0.5]).logpdf([[1, 0.5], [3, 0]]).sum(axis=1)
    assert [float(score) for _, score in lines if score] == pytest.approx(expected)
    assert "row 4: a gap in y" in err.lower()


def test_a_saved_family_scores_its_own_sample(tmp_path, capsys):
    model, table = str(tmp_path / "m.json"), str(tmp_path / "t.csv")
    sg.save(sg.Family("r*exp(-r*x)", "x", "r", sp.Interval(0, sp.oo))(r=2), model)
    assert main(["sample", model, "-n", "5", "-o", table]) == main(["score", model, table]) == 0
    scores = np.loadtxt(capsys.readouterr().out.splitlines(), delimiter=",", skiprows=1)[:, 1]
    assert scores == pytest.approx(stats.expon(scale=0.5).logpdf(np.loadtxt(table, skiprows=1)))


def test_a_missing_column_is_named(tmp_path, capsys):
    sg.save(sg.GradientModel("x^2/2 + y^2", "x y")(), tmp_path / "m.json")
    (tmp_path / "t.csv").write_text("x,z\n1,2\n3,4\n")
    assert main(["score", str(tmp_path / "m.json"), str(tmp_path / "t.csv")]) == 2
    assert "no column 'y'" in capsys.readouterr().err


@pytest.mark.slow
def test_a_fit_with_bounds_warns_and_scores_its_own_table(tmp_path, capsys):
    pytest.importorskip("sklearn")
    share, noise = np.random.default_rng(0).uniform(size=(2, 120))
    table, model = str(tmp_path / "t.csv"), str(tmp_path / "m.json")
    np.savetxt(
        table, np.c_[share, share**2 + noise / 300], delimiter=",", header="a,b", comments=""
    )
    assert main(["fit", table, "--bounds", "a=0:0.5"]) == 2
    assert "'a' is outside 0:0.5 in rows 2, " in capsys.readouterr().err
    assert main(["fit", table, "--bounds", "A=0:1,b=0:", "--json", "-o", model]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["determined_columns"], sg.load(model).bounds["a"]) == (["a", "b"], (0, 1))
    assert main(["score", model, table]) == 0
    scores = np.loadtxt(capsys.readouterr().out.splitlines()[1:], delimiter=",")[:, 1]
    assert scores.sum() == pytest.approx(report["loglik"])
