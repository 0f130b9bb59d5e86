import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symgeom.numeric.line_integrals import integrate, peak_cuts
from symgeom.numeric.roots import monotone_root, search_grid, sign_changes


@pytest.mark.parametrize(
    ("f", "cuts", "expected"),
    [
        (lambda x: 1 / (1 + x**2), [-np.inf, 0, np.inf], np.pi),
        (lambda x: x**-0.9, [0, 1], 10),
        (lambda x: x**2 * np.exp(x) / (1 + np.exp(x)) ** 2, [0, np.inf], np.pi**2 / 6),
        (lambda x: np.exp(x / 1e12), [-np.inf, 0], 1e12),
    ],
)
def test_known_integrals(f, cuts, expected):
    value, error = integrate(lambda points: f(points.sum(axis=-1)), cuts)
    assert value == pytest.approx(expected, rel=1e-13)
    assert error < 1e-11 * expected


def test_offsets_keep_the_digits_beside_a_pole():
    value, _ = integrate(lambda p: ((1 - p[..., 0]) - p[..., 1]) ** -0.9, [0, 1])
    assert value == pytest.approx(10, rel=1e-13)


@pytest.mark.parametrize("f", [lambda x: 1 / x, lambda x: np.exp(x) / np.exp(x)])
def test_a_divergent_integral_has_a_large_error(f):
    value, error = integrate(lambda points: f(points.sum(axis=-1)), [1, np.inf])
    assert not error < 1e-3 * value


@given(st.floats(-1e10, 1e10), st.floats(-4, 20))
def test_a_peak_is_found_at_any_place_and_width(centre, decades):
    width = 10**decades
    cuts = peak_cuts(lambda x: -(((x - centre) / width) ** 2), search_grid(-np.inf, np.inf))
    value, _ = integrate(
        lambda p: np.exp(-((((p[..., 0] - centre) + p[..., 1]) / width) ** 2)),
        [-np.inf, *cuts, np.inf],
    )
    assert value == pytest.approx(width * np.sqrt(np.pi), rel=1e-12)


@pytest.mark.parametrize("f", [np.sinh, np.cbrt, lambda x: x + np.sin(x) / 2])
def test_a_root_keeps_its_digits_at_every_scale(f):
    x = np.array([[-700, -1e-300, 0], [1e-18, 0.7, 40]])
    np.testing.assert_allclose(monotone_root(f, f(x), -1e308, 1e308), x, rtol=2e-15)


def test_a_root_beyond_the_bracket_gives_the_nearer_end():
    assert monotone_root(np.negative, [5, -5], 0, 1, sign=-1).tolist() == [0, 1]


def test_sign_changes_come_nearest_first():
    changes = sign_changes(lambda x: (x - 3) * (x + 1e50) * (x - 1e-20), search_grid(-np.inf, 9))
    assert changes == pytest.approx([1e-20, 3, -1e50], rel=1e-15, abs=0)
