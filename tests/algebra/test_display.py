import re
import shutil
import subprocess
import sys

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import symgeom as sg
from symgeom.algebra.display import abridged, latex, name, number, text

ODD = r"}$\input{a}%<b>&#^~_"
ESCAPED = name(ODD)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("epsilon", r"\epsilon"),
        ("µ", r"\mu"),
        ("λ2", r"\lambda_{2}"),
        ("x_{10}", "x_{10}"),
        (r"\alpha_i", r"\alpha_{i}"),
        ("a_1_12", "a_{1,12}"),
        ("term", r"\mathrm{term}"),
        ("Beta", r"\mathrm{Beta}"),
        ("größe", r"\text{größe}"),
        (r"\par", r"{{\backslash}\text{par}}"),
    ],
)
def test_names_read_as_they_were_typed(given, shown):
    assert name(given) == shown


@given(st.text(alphabet="\\{}$%&#^_~<>|\n ,qZ7é", min_size=1))
def test_no_name_can_open_a_command_a_group_or_a_comment(odd):
    x, f = sp.Symbol(odd), sp.Function(odd)
    for source in (text(odd), latex(f(x) ** 2 + x**3), latex(sp.MatrixSymbol(odd, 2, 2))):
        known = r"\\(text|mathrm|mathinner|backslash|wedge|sim|left|right)(?![a-zA-Z])|\\[#$%&_{}]"
        rest = re.sub(known, "", source)
        assert not set(rest) & set("\\$%&#~\n")
        while re.search(r"\{[^{}]*\}", rest):
            rest = re.sub(r"\{[^{}]*\}", "", rest)
        assert not set(rest) & set("{}")


def test_numbers_and_long_sums_are_short():
    assert number(1.2345678e30, 3) == r"1.23 \cdot 10^{30}"
    assert number(float("-inf")) == r"-\infty"
    assert abridged(sp.Add(*sp.symbols("x:500"))).endswith(r"\dots \quad \text{(500 terms)}")


def test_a_fit_shows_its_estimate_and_what_the_boundary_holds():
    c = sp.Symbol("c", nonnegative=True)
    model = sg.GradientModel("mu*x + x^2/2 + c*x^4", "x", ["mu", c])
    shown = model.fit([-4.0, -1.0, 0.0, 5.0, 10.0])._repr_latex_()
    assert r"\psi(x \mid \mu, c)" in shown
    assert r"\mu = -2 \pm 0.45" in shown
    assert r"c = 0 \quad \text{(at the boundary)}" in shown


def results_with_an_odd_name():
    x, a = sp.Symbol("x", real=True), sp.Symbol(ODD, positive=True)
    model = sg.GradientModel(x**2 - a * sp.log(sp.cosh(x)), [x], [a])
    yield from (model, model([1]), model.fit([-2.0, 0.5, 1.0]), model.admissible())
    yield from (sg.verify(a, a**2), sg.Generator(sp.sinh(a), a), sg.calculus.Potential().g * a)
    yield sg.Family(a * sp.exp(-a * x), x, a, sp.Interval(0, sp.oo))
    location = sg.LocationModel(sp.exp(-a * x**4), x)
    yield from (location, location.score_series())


def test_every_result_escapes_a_name():
    for result in results_with_an_odd_name():
        assert ESCAPED in result._repr_latex_(), result
        assert r"\input" not in result._repr_latex_()


@pytest.mark.slow
def test_a_notebook_can_show_any_formula_in_this_notation():
    pytest.importorskip("IPython")
    cell = """
import IPython, sympy
shell = IPython.InteractiveShell.instance()
shell.run_cell("import symgeom; symgeom.init_printing()")
print(shell.display_formatter.format(sympy.Matrix([sympy.trigamma(sympy.Symbol("k"))]))[0])
"""
    assert rb"\\psi'{" in subprocess.check_output([sys.executable, "-c", cell])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tex_accepts_every_result(tmp_path):
    body = "\n\n".join(result._repr_latex_() for result in results_with_an_odd_name())
    page = rf"\documentclass{{article}}\usepackage{{amsmath,amssymb}}\begin{{document}}{body}"
    (tmp_path / "page.tex").write_text(page + r"\end{document}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "page"], cwd=tmp_path, input=b"")
    assert done.returncode == 0
