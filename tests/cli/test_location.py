import pytest

from symgeom.cli import main


def test_series_verdicts_and_steps_are_printed_side_by_side(capsys):
    assert main(["location", "(1 + x^2/5)^-3", "--u", "100", "--start", "1"]) == 0
    _, e, m, g = capsys.readouterr().out.split("\n\n")
    assert "-8/u + 80/(3*u**3)" in e
    assert m.splitlines()[4].split() == ["100", "-16.66943501", "-16.66944444"]
    assert "verdict: diverges" in g
    assert "iteration: converged" in g


def test_symbolic_constants_give_conditions(capsys):
    assert main(["location", "exp(-abs(x)^gamma)", "--positive", "gamma", "--terms", "1"]) == 0
    assert "converges linearly if gamma > 1" in capsys.readouterr().out


def test_an_asymmetric_density_gets_a_verdict_for_each_side(capsys):
    assert main(["location", "exp(-x/s - exp(-x/s))", "--at", "s=1", "--u", "2,1000"]) == 0
    out = capsys.readouterr().out
    assert "verdict as u → −∞: converges more slowly" in out
    assert "out of range" in out


def test_a_declined_series_still_shows_the_numbers(capsys):
    assert main(["location", "exp(-exp(x^2))", "--u", "1"]) == 1
    assert "declined: the integrand grows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["exp(-x^2)*(2 + cos(x))"], "oscillates"),
        (["exp(-x^2)", "--u", "ten"], "--u takes"),
        (["exp(-x^2)", "--terms", "0"], "terms"),
        (["exp(-a*x^2)", "--at", "a"], "name=value"),
        (["exp(-a*x^2)", "--positive", "b"], "lacks"),
    ],
)
def test_bad_input_exits_with_the_reason(words, reason, capsys):
    assert main(["location", *words]) == 2
    assert reason in capsys.readouterr().err
