"""--support, --given and a reference with ends, from a table to draws."""

import io
import json

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.cli import main

INCOME = np.random.default_rng(0).lognormal(3, 0.5, 80)
FOOD = INCOME**0.8 * np.random.default_rng(1).lognormal(0, 0.2, 80)
POTENTIAL = "s*(food*log(food) - food) - (a + b*log(income))*food"
FIT = ["fit", "t.csv", "--potential", POTENTIAL, "--given", "income", "--positive", "income"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("t.csv", np.c_[INCOME, FOOD], delimiter=",", header="income,food", comments="")

    def run(*words):
        status = main(words)
        captured = capsys.readouterr()
        return captured.out if status == 0 else f"exit {status}: {captured.err}"

    return run


def test_a_conditional_fit_is_saved_and_sampled(run):
    params = json.loads(run(*FIT, "--support", "food > 0", "--json", "-o", "m.json"))["params"]
    slope = np.polyfit(np.log(INCOME), np.log(FOOD), 1)[0]
    assert params["b"] / params["s"] == pytest.approx(slope)
    dist = sg.load("m.json")
    assert dist.model.support == (sp.Interval.open(0, sp.oo),)
    assert dist.model.covariates == (sp.Symbol("income", positive=True),)
    for option, given in (["t.csv"], INCOME), (["income=20", "-n", "80"], np.full(80, 20)):
        text = run("sample", "m.json", "--seed", "0", "--given", *option)
        food, income = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1).T
        assert income.tolist() == given.tolist()
        assert food == pytest.approx(dist.sample(rng=0, given=given)[:, 0])
    assert "conditional on income" in run("sample", "m.json")


def test_rows_outside_the_support_are_named(run):
    row = int(FOOD.argmin()) + 2
    message = run(*FIT, "--support", f"food > {np.sort(FOOD)[:2].mean()}")
    assert "food lies outside its support" in message
    assert f"in row {row}." in message


@pytest.mark.parametrize("support", ["x^2 < 1", "x > a", "1,0", "x > 2 and x < 1"])
def test_a_support_that_is_no_interval_is_refused(run, support):
    assert "support" in run("export", "x*log(x)", "--to", "c", "--support", support)


def test_a_reference_may_end_with_its_support(run):
    text = run("explore", "x^3/3", "--support", "0,oo", "--reference", "exp(-y) on y >= 0")
    assert "q(y) = exp(-y)" in text
    assert "q has the support [0, oo)" in text
    assert float(text.split("median ")[1].split(",")[0]) == pytest.approx(0.8326, abs=0.03)


def test_the_ends_of_a_reference_are_saved(tmp_path):
    half = sp.Interval(0, sp.pi, True, False)
    reference = sg.Reference("sin(y)/2", "y", half)
    sg.save(sg.GradientModel("x^2/2", "x", support=half, reference=reference)(), tmp_path / "m")
    dist = sg.load(tmp_path / "m")
    assert (dist.model.support, dist.model.reference) == ((half,), reference)
    assert dist.pdf([1, 4]) == pytest.approx([np.sin(1) / 2, 0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [[*FIT, "--support", "0,oo"], ["explore", "s*y^2/2 - b*z*y", "--given", "z"]]
)
def test_conditional_models_are_drawn(run, tmp_path, words):
    pytest.importorskip("matplotlib")
    assert "Converged" in run(*words, "--plot", "p.png")
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
