"""The many-digit quadrature, whose radius must cover the known value."""

import pytest

from symgeom.precise.ball_arithmetic import Ball, Divergent
from symgeom.precise.context import mp, precision
from symgeom.precise.quadrature import Accuracy, integral

ACCURACY = Accuracy(1e-15, 1e-15, 1e-21, step=1 / 8, reach=(4.5, 7))


def over_half_line(f):
    with precision(110):
        return integral(mp, lambda x: Ball(f(x), 0), [mp.zero, mp.inf], ACCURACY)


@pytest.mark.parametrize(
    ("f", "value"),
    [
        (lambda x: mp.exp(-x / 10**40) / 10**40, 1),
        (lambda x: mp.exp(-x * 10**9) * 10**9, 1),
        (lambda x: mp.exp(-x) * (1 + x**5000 / mp.factorial(5000)), 2),
    ],
    ids=["wide", "narrow", "a far peak beside a near one"],
)
def test_the_mass_is_found_at_any_scale(f, value):
    mid, radius = over_half_line(f)
    assert abs(mid - value) <= radius < 1e-14


def test_a_tail_that_falls_like_a_reciprocal_diverges():
    with pytest.raises(Divergent):
        over_half_line(lambda x: 1 / (1 + x))
