import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import symgeom as sg
from symgeom.io import expression_json as trees
from symgeom.io.files import replacing

DATA = Path(__file__).parent / "data"
x = sp.Symbol("x", real=True)


def through_json(expr):
    tree = json.loads(json.dumps(trees.to_tree(expr)))
    return trees.from_tree(tree, {s.name: s for s in expr.free_symbols})


@pytest.fixture
def edited(tmp_path):
    def edited(name="distribution-v1.json", **changes):
        path = tmp_path / "edited.json"
        path.write_text(json.dumps(json.loads((DATA / name).read_text()) | changes))
        return path

    return edited


@pytest.mark.parametrize(
    "expr",
    [
        sp.Float("0.1", 50) * x**2 + sp.Rational(10**40 + 1, 3) * sp.pi * x + sp.E,
        sp.log(1 + sp.exp(x - 800.0)),
        sp.exp(x - 0.25, evaluate=False),
        sp.Mul(2, x + 1, evaluate=False),
        sp.Piecewise((0, x <= 1), (x * sp.log(x), (x > 1) & (x < 3) | (x > 9)), (x**2, True)),
        sp.Max(0, x, x**2 - 1) ** 3 + sp.Abs(x) ** 3 + sp.Heaviside(x) * sp.erfc(-x),
        sp.loggamma(2 + x**2) + sp.besseli(0, x) + sp.atan2(x, 2) + sp.sqrt(2) * sp.LambertW(x**2),
    ],
    ids=str,
)
def test_a_formula_comes_back_node_for_node(expr):
    back = through_json(expr)
    assert back == expr
    assert sp.srepr(back) == sp.srepr(expr)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_keeps_every_bit(value):
    assert through_json(sp.Float(value)) == sp.Float(value)


def test_odd_names_and_assumptions_survive(tmp_path):
    u, v = sp.Symbol('__import__("os") é'), sp.Symbol("Add", real=True)
    a, b = sp.Symbol("pi", positive=True), sp.Symbol("lambda", nonnegative=True, rational=True)
    psi = a * sp.pi * u**2 + v**2 / 2 + b * sp.log(sp.cosh(u - v))
    dist = sg.GradientModel(psi, [v, u], [b, a])([0.1 + 0.2, 1e-3])
    sg.save(dist, tmp_path / "m.json")
    assert sg.load(tmp_path / "m.json") == dist


def test_a_new_process_gives_the_same_logpdf(tmp_path):
    dist, path = sg.models.arctan()(epsilon=0.35), tmp_path / "m.json"
    sg.save(dist, path)
    points = dist.sample(20, rng=0).tolist()
    code = f"import symgeom, sys; print(symgeom.load(sys.argv[1]).logpdf({points}).tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code, path])
    assert json.loads(printed) == pytest.approx(dist.logpdf(points), rel=0, abs=1e-13)


def test_the_distribution_file_of_version_1_still_loads():
    points = [[0.3, -1, 2]]
    expected = sg.models.arctan()(epsilon=0.2).logpdf(points)
    assert sg.load(DATA / "distribution-v1.json").logpdf(points) == pytest.approx(expected, 1e-13)


@pytest.mark.parametrize(
    ("version", "rows", "scores"),
    [
        (1, [[1, 2], [3, 1]], [-2.9994247924118778, -3.8830657743059325]),
        (
            2,
            [[1, 2], [0.1, 5.5], [-3, 100]],
            [-2.442829385682763, -14.758891954645657, -53.96251105377638],
        ),
    ],
)
def test_a_density_file_of_each_version_scores_as_when_it_was_saved(version, rows, scores):
    pytest.importorskip("sklearn")
    density = sg.load(DATA / f"density-v{version}.json")
    assert density.columns == ["größe", "mass in g"]
    del density.feature_names_in_
    assert density.score_samples(rows) == pytest.approx(scores, rel=1e-12)


def test_a_file_cannot_vouch_for_its_own_convexity(edited):
    with pytest.raises(sg.NotConvexError, match=r"edited\.json.*eigenvalue") as caught:
        sg.load(edited(values=[0.5], proof="proved", assume_convex=True), assume_convex=True)
    assert caught.value.witness.shape == (3,)


def test_an_assumed_potential_must_be_assumed_again(tmp_path):
    model = sg.GradientModel("x^2 + y^2 + sin(x*y/(1 + x^2 + y^2))/100", "x y")
    sg.save(model(assume_convex=True), tmp_path / "m.json")
    with pytest.raises(sg.UncertifiedError):
        sg.load(tmp_path / "m.json")
    assert sg.load(tmp_path / "m.json", assume_convex=True).proof.startswith("assumed")


def test_a_file_cut_anywhere_is_refused(tmp_path):
    content = (DATA / "distribution-v1.json").read_bytes().rstrip()
    for end in range(0, len(content), 37):
        (tmp_path / "cut.json").write_bytes(content[:end])
        with pytest.raises(sg.InputError, match="truncated"):
            sg.load(tmp_path / "cut.json")


def nested(depth):
    return ["sin", nested(depth - 1)] if depth else "x1"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 3}, "version 3, which is newer"),
        ({"version": "1"}, "format version is '1'"),
        ({"format": "other"}, "not a saved model"),
        ({"kind": "other"}, "its kind"),
        ({"values": [float("nan")]}, "finite"),
        ({"values": ["0.2"]}, "finite"),
        ({"variables": [{"name": "x1"}]}, "'assumptions' is missing"),
        ({"potential": "x1**2/2"}, "neither a variable nor a parameter"),
        ({"potential": ["sympify", "x1"]}, "not a known function"),
        ({"potential": ["Pow", 9, ["Pow", 9, 9]]}, "limit"),
        ({"potential": ["factorial", 10**9]}, "limit"),
        ({"potential": ["Float", "0x1", 10**12, 53]}, "limit"),
        ({"potential": ["Rational", 1, 0]}, "undefined"),
        ({"potential": ["sin", "x1", "x2"]}, "damaged"),
        ({"potential": nested(201)}, "limit of 200 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(edited, changes, cause):
    with pytest.raises(sg.InputError, match=cause):
        sg.load(edited(**changes))


@pytest.fixture(scope="module")
def references():
    logistic = sg.Reference("exp(-y)/(1 + exp(-y))^2", "y")
    laplace = sg.Reference(sp.exp(-abs(x - 0.1)) / 2, x)
    nested = sg.GradientModel("a*t^2/2", "t", "a", reference=logistic)(a=2)
    return {
        "one": logistic,
        "each": [laplace, nested],
        "joint": sg.models.gaussian(2)([2, 0.6, 1, 0, 1]),
    }


@pytest.mark.parametrize("kind", ["one", "each", "joint"])
def test_a_reference_is_saved_and_pickled(references, kind, tmp_path):
    model = sg.GradientModel(
        "u^2 + v^2 + c*softplus(u - v)", "u v", "c", reference=references[kind]
    )
    dist = model(c=0.5)
    sg.save(dist, tmp_path / "m.json")
    for back in (sg.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(dist))):
        assert back.model.reference == model.reference
        assert back.logpdf([0.3, -4]) == pytest.approx(dist.logpdf([0.3, -4]), rel=1e-13)


def test_the_distribution_file_of_version_2_still_loads():
    expected = stats.cauchy(scale=1 / 2).logpdf(3) + stats.logistic(scale=1 / 6).logpdf(-1)
    assert sg.load(DATA / "distribution-v2.json").logpdf([3, -1]) == pytest.approx(expected, 1e-13)


def typed(density):
    return {"kind": "formula", "variable": {"name": "y", "assumptions": {}}, "density": density}


def stacked(depth):
    plain = json.loads((DATA / "distribution-v1.json").read_text())
    return plain | {"reference": stacked(depth - 1) if depth else None}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "'reference' is missing"),
        ({"reference": "logistic"}, "no formula and no distribution"),
        ({"reference": [None]}, "no formula and no distribution"),
        ({"reference": []}, "reference has 0 variables"),
        ({"reference": {"kind": "formula"}}, "'variable' is missing"),
        ({"reference": typed("x1")}, "'x1' is neither"),
        ({"reference": typed(["Pow", ["cosh", "y"], -1])}, "mass 3.14159"),
        ({"reference": stacked(16)}, "limit of 16 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_reference_is_refused_with_the_cause(edited, changes, cause):
    with pytest.raises(sg.InputError, match=f"damaged: .*{cause}"):
        sg.load(edited(version=2, **changes))


def test_a_nested_distribution_is_certified_again(edited):
    with pytest.raises(sg.NotConvexError):
        sg.load(edited(version=2, reference=stacked(0) | {"values": [0.5]}))


def test_a_singular_affine_layer_is_refused(edited):
    pytest.importorskip("sklearn")
    layer = {"centre": [0, 0], "scale": [1, 1], "matrix": np.ones((2, 2)).tolist()}
    with pytest.raises(sg.InputError, match="not invertible"):
        sg.load(edited("density-v1.json", layers=[layer]))


@pytest.mark.parametrize("changes", [{"start": [[1, 1], [0, 2]]}, {"rise": [[1, 1], [0, 1]]}])
def test_tails_that_do_not_increase_are_refused(edited, changes):
    pytest.importorskip("sklearn")
    layer = json.loads((DATA / "density-v2.json").read_text())["layers"][0] | changes
    with pytest.raises(sg.InputError, match="not invertible"):
        sg.load(edited("density-v2.json", layers=[layer]))


def test_a_model_without_values_is_not_saved(tmp_path):
    with pytest.raises(sg.InputError, match="Give a distribution"):
        sg.save(sg.models.arctan(), tmp_path / "m.json")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "m.json"
    path.write_text("old")

    def interrupted():
        with replacing(path) as file:
            file.write("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_saving_again_keeps_a_link_and_a_private_mode(tmp_path):
    path, link = tmp_path / "m.json", tmp_path / "link.json"
    path.touch(0o600)
    link.symlink_to(path)
    sg.save(sg.models.arctan()(epsilon=0.1), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert sg.load(path).values == (0.1,)


@pytest.mark.parametrize(
    ("density", "support", "values"),
    [
        ("r^x*exp(-r)/factorial(x)", sp.Naturals0, [2.5]),
        ("r*exp(-r*x)", sp.Interval.open(0, sp.oo), [0.5]),
        ("r^x*(1 - r)^(1 - x)", sp.FiniteSet(0, 1), [0.3]),
    ],
)
def test_the_fit_of_a_family_is_saved(tmp_path, density, support, values):
    family = sg.Family(density, "x", "r", support)
    fit = family.fit(rows := family(values).sample(50, rng=0))
    sg.save(fit, tmp_path / "m.json")
    loaded = sg.load(tmp_path / "m.json")
    assert (loaded.model.support, loaded.params) == (family.support, fit.params)
    assert loaded.logpdf(rows).sum() == pytest.approx(fit.loglik)


@pytest.mark.parametrize(
    "values",
    [
        sp.Reals,
        sp.Range(0, 9, 2),
        sp.Interval(0, x) * sp.Integers,
        sp.Interval.Ropen(-2, -1) | sp.Interval(1, sp.pi),
    ],
)
def test_a_support_comes_back(values):
    assert trees.set_from_json(json.loads(json.dumps(trees.set_to_json(values))), [x]) == values
