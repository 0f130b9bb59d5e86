import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from symgeom.numeric.student import Students, lower_roots, rough_cdf


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(1, 80), st.floats(-1e6, 1e6))
def test_the_series_is_students_distribution_function(dof, t):
    points = np.array([t, t / 1e3, t / 1e6])
    assert rough_cdf(dof, points) == pytest.approx(special.stdtr(dof, points), rel=0, abs=1e-14)


def test_a_margin_times_a_conditional_law_is_the_joint_law_in_any_order():
    rng = np.random.default_rng(0)
    factor, centre, y = rng.normal(size=(3, 3)), rng.normal(size=3), rng.normal(size=(4, 3))
    joint = stats.multivariate_t(centre, np.linalg.inv(factor.T @ factor), df=5).logpdf(y)
    order = np.array([2, 0, 1])
    law = Students(5, np.ones(1), centre[np.newaxis], lower_roots(factor[np.newaxis]))
    margin, centres, scales = law.reordered(order).next_variable(y[:, order[:2]])
    last = stats.t(7, centres, scales).logpdf(y[:, [1]])
    assert (margin + last).ravel() == pytest.approx(joint)
