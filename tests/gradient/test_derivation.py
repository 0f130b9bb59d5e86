import re
import shutil
import subprocess
from functools import cache

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.algebra.display import latex
from symgeom.algebra.fields import Field
from symgeom.algebra.nodes import LogDet
from symgeom.algebra.parts import Label

LOGISTIC = "exp(-y)/(1 + exp(-y))^2"
MODELS = {
    "arctan": sg.models.arctan,
    "linear": lambda: sg.GradientModel("a*b*x^2 + x*y/9 + y^2", "x y", "a b"),
    "scalar": lambda: sg.GradientModel("x^2/2 + c*log(cosh(x - b))", "x", "b c"),
    "diagonal": lambda: sg.GradientModel("a*x^2 + cosh(b*y)", "x y", "a b"),
    "clashing": lambda: sg.GradientModel(
        "V*(g^2 + t_1^2) + log(exp(G*g) + exp(t_1))",
        "g t_1",
        "V G",
        reference=sg.Reference(LOGISTIC, "y"),
    ),
    "conditional": lambda: sg.GradientModel(
        "a*(x*log(x) - x) - b*z*x",
        "x",
        "a b",
        reference=sg.Reference(LOGISTIC, "y"),
        support=(0, sp.oo),
        covariates="z",
    ),
}


@cache
def derived(name):
    model = MODELS[name]()
    return model, model.derivation()


def written_out(derivation):
    """Yield each key, name and formula, with every earlier definition substituted back."""
    known = {}
    for section in derivation.sections:
        for equation in sorted(section.equations, key=lambda e: not e.is_part):
            right = equation.right.xreplace(known)
            assert not right.has(Label), equation
            for left in equation.left:
                known[left] = right
                if not equation.is_part:
                    yield section.key, left.name, right


def own_result(model, key, name):
    stem, _, inside = name.rstrip("]").partition("[")
    at, names = inside.split(", ") if inside else [], [p.name for p in model.params]
    if key in ("gradient", "hessian", "tangents"):
        letter, _, by = stem.partition("_")
        matrix = model.gradient() if letter.islower() else model.hessian()
        entry = matrix[*[*(int(k) - 1 for k in at), 0, 0][:2]]
        for a in [by] if by in names else by:
            entry = entry.diff(model.params[names.index(a)])
        return entry
    at = tuple(map(names.index, at))
    if key in ("connection", "dual"):
        tensor = model.connection(dual=key == "dual")
        return tensor[at] if at else sum(abs(e) for e in sp.flatten(tensor.tolist()))
    return {
        "potential": lambda: model.psi,
        "determinant": lambda: sp.exp(*model.log_density().atoms(LogDet)),
        "density": model.log_density,
        "score": lambda: model.score()[at[0]],
        "metric": lambda: model.metric("g")[at],
    }[key]()


@pytest.mark.parametrize("name", MODELS)
def test_substituting_the_names_back_gives_the_models_own_results(name):
    model, derivation = derived(name)
    symbols = model.inputs + model.params
    values = np.random.default_rng(0).uniform(0.1, 0.3, len(symbols))
    point, keys = dict(zip(symbols, map(sp.Float, values), strict=True)), set()
    for key, left, right in written_out(derivation):
        if key != "reference":
            expected = own_result(model, key, left).xreplace(point)
            assert float(right.xreplace(point)) == pytest.approx(float(expected), rel=1e-9), left
            keys.add(key)
    assert keys >= {"potential", "hessian", "density", "tangents", "score", "metric", "dual"}


def test_the_arctan_hessian_names_each_fraction_once():
    derivation = derived("arctan")[1]
    assert "where t1 = x1 + x2 + x3" in str(derivation["potential"])
    assert str(derivation).count("t1/(t1^2 + 1)^2") == 1
    assert "G[1, 1] = G[2, 2] = G[3, 3] = " in str(derivation["hessian"])


def test_the_potential_keeps_its_brackets():
    model = sg.GradientModel("s*y^2/2 - (a + b*z)*y", "y", "s a b", covariates="z")
    assert model.derivation()["potential"].equations[0].right == model.psi


def test_the_range_names_the_signs_that_it_takes_for_granted():
    a, b = sp.Symbol("a", positive=True), sp.Symbol("b", negative=True)
    text = str(sg.GradientModel("x^2/2 + a*x^4 - b*x^6", "x", [a, b]).derivation())
    assert "Admissible range\n  given a > 0, b < 0:\n  always" in text


def test_no_name_is_one_of_the_users():
    derivation = derived("clashing")[1]
    equations = [e for section in derivation.sections for e in section.equations]
    ours = {re.match("[a-zA-Z]+", left.name)[0] for e in equations for left in e.left}
    ours |= {field.name for e in equations for field in e.right.atoms(Field)}
    assert not ours & {"g", "G", "t", "V"}
    assert "V'" not in str(derivation)


def test_polygamma_takes_psi_from_the_potential():
    k, psi = sp.symbols("k psi", positive=True)
    assert latex(sp.polygamma(1, k)) == r"\psi'{\left(k \right)}"
    assert r"\operatorname{digamma}'" in latex(psi * sp.polygamma(1, k))
    model = sg.GradientModel("x^2/2 + loggamma(x + k)", "x", [k], support=(0, sp.oo))
    assert r"\Psi(x \mid k) = " in model._repr_latex_()
    assert r"\Psi &= " in model.derivation().latex()
    assert "G = psi'(k + x) + 1" in str(model.derivation())


def test_a_general_entry_is_the_entry_of_any_parameters():
    model = sg.GradientModel("x^2 + y^2 + u*cosh(v*x + w*y + k)", "x y", "u v w k")
    general = str(model.derivation()["dual"].equations[0].right)
    entry = str(model.connection(dual=True)[0, 1, 2])
    assert general.translate(str.maketrans("abc", "uvw")) == entry


def test_index_notation_substitutes_back():
    psi = "Sum(x[i]^2/2, (i, 1, n)) + c*log(Sum(exp(x[i]), (i, 1, n)))"
    model = sg.GradientModel(psi, "x[n]", "c")
    derivation = model.derivation()
    assert str(derivation).count("Sum(exp(x[i]), (i, 1, n))") == 1
    found = {key: right for key, _, right in written_out(derivation)}
    assert sp.expand(found["hessian"] - model.hessian().formulas[0]) == 0


def test_a_named_sum_carries_its_free_indices():
    psi = "Sum(x[i]^2, (i, 1, n)) + Sum(cosh(Sum(w[k, j]*x[j], (j, 1, n))), (k, 1, K))"
    model = sg.GradientModel(psi, "x[n]", "w[K,n]")
    derivation = model.derivation()
    (part,) = (e for e in derivation["potential"].equations if e.is_part)
    assert str(part) == "v1[k] = Sum(w[k, j]*x[j], (j, 1, n))"
    (name,) = part.left
    G = (
        derivation["hessian"]
        .equations[0]
        .right.replace(
            lambda e: getattr(e, "base", None) == name.base,
            lambda e: part.right.xreplace({name.indices[0]: e.indices[0]}),
        )
    )
    assert model.hessian().formulas[0] == G


@pytest.mark.slow
def test_thirty_variables_and_twelve_parameters_stay_bounded():
    x, c = sp.symbols("x1:31", real=True), sp.symbols("c1:13", positive=True)
    bends = (c_k * sp.log(sp.cosh(sum(x[k:]))) for k, c_k in enumerate(c))
    text = str(sg.GradientModel(sum(v**2 for v in x) + sum(bends), x, c).derivation())
    assert len(text.splitlines()) < 400
    assert "left out" in text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tex_accepts_the_paper_and_the_notebook_forms(tmp_path):
    body = [
        form for name in MODELS for d in derived(name)[1:] for form in (d.latex(), d._repr_latex_())
    ]
    page = [
        r"\documentclass{article}\usepackage{amsmath}\begin{document}",
        *body,
        r"\end{document}",
    ]
    (tmp_path / "page.tex").write_text("\n\n".join(page), encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "page"], cwd=tmp_path, input=b"", check=True)
