import pickle

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.means import Generator
from symgeom.precise import limits

t, y = sp.symbols("t y", real=True)


@pytest.mark.parametrize(
    ("h", "domain", "increasing"),
    [
        ("log(t)", sp.Interval.open(0, sp.oo), True),
        ("1/t", sp.Interval.open(0, sp.oo), False),
        ("sqrt(t)", sp.Interval(0, sp.oo), True),
        ("logit(t)", sp.Interval.open(0, 1), True),
        ("tan(t)", sp.Interval.open(-sp.pi / 2, sp.pi / 2), True),
        ("acos(t)", sp.Interval(-1, 1), False),
        ("-log(1 - t)", sp.Interval.open(-sp.oo, 1), True),
        ("cbrt(t)", sp.S.Reals, True),
        ("Piecewise((t, t < 0), (2*t, True))", sp.S.Reals, True),
        (sp.Symbol("u", positive=True) ** 2, sp.Interval.open(0, sp.oo), True),
    ],
)
def test_domain_and_direction_come_from_the_formula(h, domain, increasing):
    generator = Generator(h)
    assert (generator.domain, generator.increasing) == (domain, increasing)


@pytest.mark.parametrize(
    ("generator", "inverse"),
    [
        (("log(exp(t) - 1)",), sp.log(sp.exp(y) + 1)),
        (("2^t",), sp.log(y) / sp.log(2)),
        (("t^2", "t", (-5, 0)), -sp.sqrt(y)),
        (("t^3",), sp.sign(y) * sp.cbrt(abs(y))),
    ],
)
def test_the_exact_inverse_is_the_branch_on_the_domain(generator, inverse):
    assert Generator(*generator).inverse(y) == inverse


@pytest.mark.parametrize("h", ["t + sin(t)/2", "t + t^3", "-sinh(t)", "t + exp(t) - 1"])
def test_the_numeric_inverse_keeps_its_digits_at_every_scale(h):
    generator, x = Generator(h), np.array([-300, -1, -1e-12, 0, 1e-9, 0.7, 40])
    np.testing.assert_allclose(generator.inverse(generator(x)), x, rtol=1e-12, atol=1e-300)


def test_an_inverse_with_no_formula_evaluates_differentiates_and_compiles():
    generator = Generator("t + sin(t)/2")
    root = generator.inverse(y)
    assert generator.exact_inverse is None
    assert abs(root.subs(y, 1 + sp.sin(1) / 2).evalf(40) - 1) < 1e-38
    value, slope = sg.compile([root, root.diff(y)], [y])(generator(2.0))
    assert (value, slope) == pytest.approx((2, 1 / (1 + np.cos(2) / 2)), rel=1e-13)


def test_monotonicity_is_called_proved_only_after_an_exact_argument():
    assert Generator("t + t^3").monotonicity == "proved"
    assert Generator("t + sin(t)").monotonicity == "supported"
    assert Generator("t + a*sin(t)").monotonicity == "assumed"


@pytest.mark.parametrize(
    ("h", "message"),
    [
        ("t^2", "not monotone"),
        ("t*log(t)", "not monotone"),
        ("t + 1.001*sin(t)", "not monotone"),
        ("t^3 - t/10^12", "not monotone"),
        ("t - exp(-10000*(t - 370)^2)/2", "falls at t = 369.9"),
        ("asinh(t) - t^3/10^60", "not monotone"),
        ("(t - 1)^3 - (t - 1)/10^24", "not monotone"),
        ("Max(t, 0)", "not strictly monotone"),
        ("3", "not strictly monotone"),
        ("t + sign(t)", "jumps at t = 0"),
        ("sqrt(-1 - t^2)", "not real"),
    ],
)
def test_a_bad_generator_is_refused_by_name(h, message):
    with pytest.raises(sg.InputError, match=message):
        Generator(h)


def test_a_domain_beyond_the_formula_is_refused():
    with pytest.raises(sg.InputError, match=r"but on \(0, 1\]"):
        Generator("log(t)", domain=(-1, 1))


@pytest.mark.parametrize(("h", "value"), [("exp(t)", -1), ("tanh(t)", 2), ("sqrt(t)", -1)])
def test_a_value_outside_the_range_has_no_inverse(h, value):
    with pytest.raises(sg.InputError, match="outside the range"):
        Generator(h).inverse(value)


def test_parameters_are_checked_once_they_have_values():
    generator = Generator("t + a*sin(t)")
    assert generator.subs({"a": 0.5})(1.0) == pytest.approx(1 + np.sin(1) / 2)
    with pytest.raises(sg.InputError, match="not monotone"):
        generator.subs({"a": 2})
    assert Generator.power("p").subs({"p": 0}) == Generator.power(0)


def test_generators_pickle_and_are_immutable():
    for generator in (Generator("logit(t)"), Generator.power(1e-3), Generator.exponential(np.inf)):
        assert pickle.loads(pickle.dumps(generator)) == generator
        with pytest.raises(AttributeError):
            generator.h = t


def test_a_name_does_not_become_markup():
    name = sp.Symbol(r"$\input{x}<b>")
    latex = Generator(sp.sinh(name), name)._repr_latex_()
    assert latex.replace(r"\$", "").count("$") == 2
    assert r"\input" not in latex
    assert "<b" not in latex


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [
        (t * sp.log(t) + 1, 1, [0, 1.001, sp.oo]),
        (1 / sp.log(t), 0, [1, -sp.oo]),
        (sp.log(-sp.log(t)), sp.oo, [0, 10, -sp.oo]),
    ],
)
def test_a_limit_is_taken_only_if_the_values_bear_it_out(monkeypatch, formula, right, wrong):
    assert limits.right_limit(formula, t) == right
    for claim in map(sp.S, wrong):
        monkeypatch.setattr(sp, "limit", lambda *_, claim=claim: claim)
        assert limits.right_limit(formula, t) is None


def test_box_and_cox_at_zero_is_the_logarithm():
    assert sg.Generator("(t^p - 1)/p", "t").subs({"p": 0}) == sg.Generator.power(0)
    with pytest.raises(sg.InputError, match="becomes nan"):
        sg.Generator("sinh(a*t)/a", "t").subs({"a": 0})
