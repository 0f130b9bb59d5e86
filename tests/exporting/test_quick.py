"""The quick paths of the C file give the library's values, or hand over to the general routines."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgeom as sg
from symgeom.codegen.writers import c_quick
from symgeom.exporting import source_of

SQUARE = "(x^2 + y^2 + z^2)/2 + "
KNOTS = " + ".join(f"a*log(1 + exp(x - {k}/10))/70" for k in range(70))
POTENTIALS = {
    "log-sum-exp": (SQUARE + "a*log(exp(b*x) + exp(y) + exp(z))", "x y z"),
    "two updates": (SQUARE + "a*sqrt(1 + x^2 + y^2 + z^2) + log(cosh(x + b*y - z))", "x y z"),
    "small diagonal": ("x^4 + x^2/10^9 + y^2 + z^2 + a*log(cosh(x + b*y + z))", "x y z"),
    "sparse": (SQUARE + "u^2 + v^2 + a*(cosh(x - y) + cosh(y - z) + cosh(u - v - b))", "x y z u v"),
    "branches": ("x^2 + y^2 + a*abs(x - y)^(b + 3) + log(1 + exp(y))^2", "x y"),
    "a table": (f"b*x^2 + {KNOTS}", "x"),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (k > 1)) for k, n in enumerate(POTENTIALS)]
)
def test_quick_and_general_routines_agree_at_every_scale(name, compiled):
    psi, variables = POTENTIALS[name]
    model, values = sg.GradientModel(psi, variables, "a b", "numpy"), [1.5, 0.7]
    text = source_of(model, "c")
    assert text.count("if (SG_CAN_FUSE)") == 2
    module = compiled(text)
    rng, general = np.random.default_rng(0), {}
    x = rng.normal(size=(400, len(model.variables)))
    x *= 10 ** rng.uniform(-6, 2.7, size=x.shape)
    exec(source_of(model, "numpy"), general)
    assert_allclose(module.logpdf(x, values), general["logpdf"](x, values), 1e-11, 1e-11)
    near = x[np.abs(x).max(axis=1) < 8]
    assert_allclose(module.score(near, values), general["score"](near, values), 1e-9, 1e-9)
    dist = model(values, assume_convex=True)
    assert_allclose(module.logpdf(near, values), dist.logpdf(near), 1e-9, 1e-9)
    assert_allclose(module.score(near, values).mean(axis=0), dist.score(near), 1e-8)


def test_a_nan_that_a_branch_would_hide_still_gives_nan(compiled):
    model = sg.GradientModel("x^2 + max(x - a, 0)^4 + b", "x", "a b")
    logpdf = compiled(source_of(model, "c")).logpdf
    assert np.isfinite(logpdf([[1]], [2, 0]))
    assert np.isnan([logpdf([[1]], [np.nan, 0]), logpdf([[1]], [2, np.nan])]).all()


def test_a_score_survives_a_hessian_that_is_singular_by_rounding(compiled):
    psi = "a*(x^2 + y^2 + z^2 + u^2) + b*cosh(x + y + z + u) + exp(x - y) + (y + z)^4 + (x - u)^2"
    model, general = sg.GradientModel(psi, "x y z u", "a b", "numpy"), {}
    exec(source_of(model, "numpy"), general)
    x, values = np.random.default_rng(0).normal([-20, -2, 1, -21], 0.5, (5000, 4)), [1.8, 0.5]
    found, expected = compiled(source_of(model, "c")).score(x, values), general["score"](x, values)
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.slow
def test_an_overflow_in_the_score_of_a_table_is_left_to_the_general_routine(compiled):
    terms = " + ".join(f"a/(1 + exp({k}/50 - x))^4/1000" for k in range(1, 67))
    score = compiled(source_of(sg.GradientModel(f"x^2 + {terms}", "x", "a"), "c")).score
    assert_allclose(score(np.linspace(170, 180, 5001)[:, np.newaxis], [1]), 0, atol=1e-60)


def test_a_static_program_with_a_stack_protector_runs(tmp_path):
    text = source_of(sg.GradientModel("a*x^2/2", "x", "a"), "c", name="SG")
    main = "int main(void) { double x = 0, a = 1; return (int) (-100*SG_logpdf(&x, &a)); }"
    (tmp_path / "main.c").write_text(text + main)
    command = ["cc", "-static", "-fstack-protector-all", "main.c", "-o", "main", "-lm"]
    if not shutil.which("cc") or subprocess.run(command, cwd=tmp_path, check=False).returncode:
        pytest.skip("no static C library")
    assert subprocess.run(tmp_path / "main", check=False).returncode == int(50 * np.log(2 * np.pi))


@pytest.mark.parametrize("switch", ["", "#define SG_PORTABLE"])
def test_the_functions_from_tables_keep_thirteen_digits(switch, compiled):
    names = "exp", "expm1", "log"
    callers = (
        f"SG_FUSED double fused_{name}(double t) {{ return sg_{name}(t); }}\n"
        f"/* {name} */\ndouble call_{name}(const double *x)\n"
        f"{{ return SG_CAN_FUSE ? fused_{name}(x[0]) : sg_{name}(x[0]); }}"
        for name in names
    )
    parts = [switch, "#include <math.h>", c_quick.PREAMBLE, *c_quick.HELPERS.values(), *callers]
    module = compiled("\n".join(parts) + "\n")
    rng = np.random.default_rng(0)
    t = rng.choice([-1, 1], 3000) * 10 ** rng.uniform(-4, 2.3, 3000)
    for name, points in zip(names, (t, t, np.exp(3 * t)), strict=True):
        found = getattr(module, f"call_{name}")(points[:, np.newaxis])
        assert_allclose(found, getattr(np, name)(points), rtol=1e-13)
