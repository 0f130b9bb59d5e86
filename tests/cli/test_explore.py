import re

import pytest

from symgeom.cli import main


def estimate(text, name):
    return float(re.search(rf"^{name} +(\S+)", text, re.MULTILINE)[1])


def test_with_no_argument_it_runs_the_arctan_model(capsys):
    assert main(["explore"]) == 0
    text = capsys.readouterr().out
    assert "Abs(epsilon) < 2*sqrt(3)/9" in text
    assert estimate(text, "epsilon") == pytest.approx(0.2, abs=0.02)


def test_it_fits_back_the_given_values(capsys):
    words = ["-b*t + gamma*t^2/2", "--vars", "t", "--positive", "gamma", "--at", "gamma=5/2,b=-1"]
    assert main(["explore", *words]) == 0
    text = capsys.readouterr().out
    assert [estimate(text, "gamma"), estimate(text, "b")] == pytest.approx([2.5, -1], abs=0.1)


def test_without_parameters_there_is_no_fit(capsys):
    assert main(["explore", "cosh(x2) + x10^2"]) == 0
    text = capsys.readouterr().out
    assert "variables: x2, x10" in text
    assert "Estimate" not in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--at", "epsilon=0.5"], "eigenvalue"),
        (["--at", "eps=0.1"], "eps is not a parameter"),
        (["--at", "epsilon=0,1"], "decimal point"),
        (["t^2"], "--vars"),
        (["a*x^2", "--positive", "b"], "b is given a sign"),
        (["sqrt(1 + x^2)"], "not onto"),
    ],
)
def test_errors_give_the_cause_and_exit_2(words, cause, capsys):
    assert main(["explore", *words]) == 2
    assert cause in capsys.readouterr().err
