import pytest

from symgeom.cli import main


@pytest.mark.parametrize(
    ("words", "status", "start"),
    [
        (["sqrt(x^2)", "x"], 1, "refuted at x = -"),
        (["sqrt(x^2*y^2)", "x*y", "--positive", "x, y"], 0, "proved"),
        (["-sin(pi*n)", "0", "--integer", "n"], 0, "proved"),
        (["p^2 < p", "--assuming", "0 < p < 1"], 0, "proved"),
        (["x", "x + 1e-30*x^2"], 1, "refuted"),
        (["log(1/x)", "-log(x)"], 0, "supported"),
        (["Sum(x^k, (k, 0, oo))", "1/(1 - x)"], 3, "undecided"),
    ],
)
def test_the_exit_status_follows_the_verdict(capsys, words, status, start):
    assert main(["verify", *words]) == status
    assert capsys.readouterr().out.startswith(start)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["2x", "x + x"], "write 2*x"),
        (["x", "x", "--positive", "X"], "'X' is not in the formulas"),
        (["x + 1"], "must be a relation"),
        (["x", "x", "--assuming", "x"], "takes conditions"),
    ],
)
def test_bad_input_is_status_2_with_a_cause(capsys, words, cause):
    assert main(["verify", *words]) == 2
    assert cause in capsys.readouterr().err
