"""--arrays and --bind, from a formula in index notation to a saved model."""

import json

import numpy as np
import pytest

import symgeom as sg
from symgeom.cli import main


def test_explore_derives_with_the_size_left_open(capsys):
    psi = "Sum(x_i^2/2 + c*log(cosh(x_i)), (i, 1, n))"
    assert main(["explore", psi, "--vars", "x[n]"]) == 0
    shown = capsys.readouterr().out
    assert "g[i] = c*tanh(x[i]) + x[i]" in shown
    assert "c > -1" in shown
    assert "--bind n=" in shown


def test_fit_gives_columns_to_an_array_and_keeps_their_names(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).normal([1, 2, 3], 1, (50, 3))
    np.savetxt("t.csv", rows, delimiter=",", header="p,q,r", comments="")
    np.savetxt("A.csv", [[2, 0], [0, 4]], delimiter=",")
    declared = ["--potential", "x.T*A*x/2 - dot(b, x)", "--arrays", "x[n] A[n,n] b[n]"]
    options = ["--bind", "A=@A.csv", "--columns", "r,p", "--json", "-o", "m.json"]
    assert main(["fit", "t.csv", *declared, *options]) == 0
    b = json.loads(capsys.readouterr().out)["params"]["b"]
    assert b == pytest.approx([2, 4] * rows[:, [2, 0]].mean(axis=0))
    assert [x.name for x in sg.load("m.json").model.variables] == ["r", "p"]
