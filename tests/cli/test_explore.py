import re
import shutil
import subprocess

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
    assert "Variables x2, x10" in text
    assert "Estimate" not in text


def test_latex_is_the_derivation_alone(capsys):
    assert main(["explore", "x^2/2 + rate*x^4 + y^2", "--positive", "rate", "--latex"]) == 0
    text = capsys.readouterr().out.replace(r"\mathinner{\mathrm{rate}}", "R")
    assert r"g_{1} &= 4 R x^{3} + x," in text
    assert r"G_{1,1} &= 12 R x^{2} + 1," in text
    assert "The other entries are 0." in text
    assert "Given $R > 0$, the potential is strictly convex" in text
    assert "Sample" not in text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    "words",
    [
        ["--at", "epsilon=0.35"],
        ["--reference", "exp(-y)/(1 + exp(-y))^2"],
        ["a*x^2 + b*x*y + y^2 + z^2 + µ_1*log(exp(x) + exp(y) + exp(z)) + größe*softplus(x - z)"],
        ["cosh(50% of b) + k*50% of b", "--vars", "50% of b"],
    ],
)
def test_latex_compiles_and_fits_the_page(words, tmp_path, capsys):
    assert main(["explore", "--latex", *words]) == 0
    head = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    page = head + capsys.readouterr().out + r"\end{document}"
    (tmp_path / "page.tex").write_text(page, encoding="utf-8")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "page"], cwd=tmp_path, input=b"")
    assert b"Overfull" not in log


@pytest.mark.parametrize(
    ("words", "panels"),
    [(["cosh(x)"], 2), (["x^2 + a*y^2", "--latex"], 4), (["-n", "200"], 6)],
)
def test_plot_draws_the_panels_that_suit_the_model(words, panels, tmp_path):
    path = tmp_path / "model.SVG"
    assert main(["explore", *words, "--plot", str(path)]) == 0
    assert path.read_text(encoding="utf-8").count('<g id="axes_') == panels


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--at", "epsilon=0.5"], "eigenvalue"),
        (["--at", "eps=0.1"], "eps is not a parameter"),
        (["--at", "epsilon=0,1"], "decimal point"),
        (["--at", "epsilon=0.1,epsilon=0.2"], "epsilon twice"),
        (["--positive", "epsilon"], "only with a potential"),
        (["t^2"], "--vars"),
        (["a*x^2", "--positive", "b"], "b is given a sign"),
        (["sqrt(1 + x^2)"], "not onto"),
        (["--latex", "--at", "epsilon=0.5"], "eigenvalue"),
        (["--reference", "logistic"], "Write its formula"),
        (["--reference", "b*exp(-b*abs(y))/2"], "holds b, y, but a reference has one variable"),
        (["--reference", "1/(1 + y^2)"], "mass 3.14159"),
        (["--reference", "exp(-y"], "in --reference 'exp(-y'"),
        (["--reference", "y", "--reference", "y"], "2 times, but the variables are x1, x2, x3"),
        (["--plot", "picture"], "must end in"),
        (["--plot", "no/such/folder.png"], "folder that exists"),
    ],
)
def test_errors_give_the_cause_and_exit_2(words, cause, capsys):
    assert main(["explore", *words]) == 2
    assert cause in capsys.readouterr().err


LOGISTIC, CAUCHY = "exp(-y)/(1 + exp(-y))^2", "1/(pi*(1 + y^2))"


def test_a_reference_is_derived_sampled_and_fitted(capsys):
    assert (
        main(["explore", "a*x^2/2", "--positive", "a", "--at", "a=2", "--reference", CAUCHY]) == 0
    )
    text = capsys.readouterr().out
    assert "q(y) = 1/(pi*(y^2 + 1))" in text
    assert "J[a, a] = V''(g)[g_a, g_a] + tr(" in text
    quartiles = re.search(r"quartiles (\S+) and (\S+)", text).groups()
    assert list(map(float, quartiles)) == pytest.approx([-0.5, 0.5], abs=0.05)
    assert estimate(text, "a") == pytest.approx(2, abs=0.15)


def test_latex_gives_each_reference_to_its_variable_and_says_what_a_kink_forbids(capsys):
    references = ["--reference", LOGISTIC, "--reference", "exp(-abs(x))/2"]
    assert main(["explore", "x^2 + a*y^2", "--positive", "a", "--latex", *references]) == 0
    text = capsys.readouterr().out
    assert r"q_{1}(z) &= \frac{e^{- \left|{z}\right|}}{2}" in text
    assert r"S_{a} &=" in text
    assert "% Not derived: the reference density has a kink" in text
    assert "varphi" not in text
