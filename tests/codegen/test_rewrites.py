"""Reverse mode, new brackets and the moderate forms, against the formulas as sympy has them."""

import numpy as np
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from symgeom.codegen import Program, make_plan, stabilize
from symgeom.codegen.association import reassociated
from symgeom.codegen.moderate import flagged, moderate_plan
from symgeom.codegen.reverse import ReverseMode
from symgeom.codegen.runner import Runner

X = x, y, z = sp.symbols("x y z", real=True)
POINTS = np.random.default_rng(0).uniform(-1, 1, (5, 3))

_TERM = st.tuples(st.sampled_from([1, -1, -2]), st.lists(st.integers(0, 9), max_size=3))
_STEPS = st.lists(st.lists(_TERM, min_size=1, max_size=5), min_size=1, max_size=4)


def run(plan, points=POINTS):
    return Runner(plan, "numpy", "points").map(np.array(points, float), np.empty(0))


def plainly(exprs, points=POINTS):
    return [[float(e.evalf(30, subs=dict(zip(X, p, strict=True)))) for e in exprs] for p in points]


def built(steps):
    """Return a program in which each value is the sine of a polynomial in the earlier ones."""
    program, names, whole = Program(X), list(X), list(X)
    for terms in steps:
        for values, let in ((names, program.let), (whole, sp.S)):
            products = (c * sp.Mul(*(values[k % len(values)] for k in ks)) for c, ks in terms)
            values.append(let(sp.sin(let(sp.Add(*products)))))
    return program, names[3:], whole[3:]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(_STEPS)
def test_new_brackets_keep_the_values(steps):
    program, outputs, whole = built(steps)
    assert_allclose(run(reassociated(make_plan(program, outputs))), plainly(whole), atol=1e-12)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(_STEPS)
def test_reverse_mode_gives_the_gradient(steps):
    program, outputs, whole = built(steps)
    found = ReverseMode(program, X).gradient(outputs[-1])
    plan = make_plan(program, [found.get(k, 0) for k in range(3)])
    assert_allclose(run(plan), plainly([whole[-1].diff(v) for v in X]), atol=1e-11)


def test_the_corners_of_a_tetrahedron_share_their_partial_sums():
    plan = make_plan(Program(X), [x + y + z, x + y - z, x - y + z, y + z - x])
    steps = [value for _, value in reassociated(plan).steps if value.is_Add]
    assert len(steps) == 2


def test_moderate_forms_keep_their_digits_or_say_that_they_do_not_hold():
    shapes = sp.log(1 + sp.exp(x)), sp.log(sp.cosh(x)), sp.log(sp.exp(x) + sp.exp(y) + sp.exp(z))
    exprs = [stabilize(f).diff(x, n) for f in shapes for n in (1, 2)] + [stabilize(shapes[0])]
    points = [[1e-9, 0, 1], [-45, 3, 1], [-2, 30, -30], [300, 0, 0]]
    found = run(flagged(moderate_plan(Program(X), exprs, [], "numpy")), points)
    assert found[:, -1].tolist() == [0, 0, 0, 1]
    true = plainly([f.diff(x, n) for f in shapes for n in (1, 2)] + [shapes[0]], points[:3])
    assert_allclose(found[:3, :-1], true, rtol=1e-13)
