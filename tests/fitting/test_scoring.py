"""The loop on likelihoods that are no gradient models."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from symgeom.fitting.factor import factorize, semidefinite_root
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.inference import standard_errors, unidentified
from symgeom.fitting.likelihood import Objective
from symgeom.fitting.multistart import maximize
from symgeom.fitting.scoring import Outcome, damped_scoring, plain_scoring
from symgeom.fitting.starts import find_starts
from symgeom.numeric.newton import Bounds, secant_corrected

seeds = st.integers(0, 10**6).map(np.random.default_rng)


class Plain:
    """A likelihood with no parts that could be placed anew or could degenerate."""

    nonlinear = np.zeros(1, dtype=bool)

    def restarts(self, u, seed):
        return []

    def degenerate(self, u):
        return np.zeros(len(u), dtype=bool)


@dataclass
class Poisson(Plain):
    X: np.ndarray
    y: np.ndarray
    is_concave = True

    @property
    def n_rows(self):
        return len(self.y)

    def value_and_score(self, u):
        rate = np.exp(self.X @ u)
        return np.mean(self.y * (self.X @ u) - rate), (self.y - rate) @ self.X / self.n_rows

    def metric(self, u, basis):
        Z = self.X @ basis
        return (Z.T * np.exp(self.X @ u)) @ Z / self.n_rows

    hessian = metric

    def starts(self):
        yield [np.full(self.X.shape[1], np.nan)]
        yield [np.zeros(self.X.shape[1])]

    def subsample(self, size):
        return replace(self, X=self.X[:size], y=self.y[:size])


@dataclass
class Cauchy(Plain):
    """A location model whose metric is its Hessian, which is negative away from the rows."""

    x: np.ndarray
    is_concave = False

    @property
    def n_rows(self):
        return len(self.x)

    def value_and_score(self, u):
        r = self.x - u
        return -np.log1p(r**2).mean(), np.array([np.mean(2 * r / (1 + r**2))])

    def metric(self, u, basis):
        r = self.x - u
        return basis.T @ basis * np.mean(2 * (1 - r**2) / (1 + r**2) ** 2)

    hessian = metric

    def starts(self):
        yield [np.array([value]) for value in self.x]

    def subsample(self, size):
        return replace(self, x=self.x[:size])


class Ball(FeasibleSet):
    def margins(self, u):
        return np.array([0.25 - u @ u])

    def barrier_derivatives(self, u):
        gap = 0.25 - u @ u
        return 2 * u / gap, 2 * np.eye(len(u)) / gap + 4 * np.outer(u, u) / gap**2


def unbounded(d):
    return Bounds(np.zeros(d), np.zeros(d))


def counts(n):
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(n), rng.normal(size=(n, 2))]
    return Poisson(X, rng.poisson(np.exp(X @ [0.5, 0.4, -0.3])))


def fitted(likelihood, feasible):
    objective = Objective(likelihood, np.zeros(len(feasible.bounds.side)))
    with np.errstate(all="ignore"):
        run = maximize(objective, feasible, find_starts(objective, feasible), explore=True)
        return run, standard_errors(objective, run)


@pytest.mark.parametrize("n", [200, 20_000])
def test_the_rates_of_groups_are_their_means(n):
    group = np.arange(n) % 3
    y = np.random.default_rng(0).poisson(1 + 4 * group)
    run, errors = fitted(Poisson(np.eye(3)[group], y), FeasibleSet(unbounded(3)))
    totals = np.bincount(group, y)
    assert run.outcome is Outcome.CONVERGED
    np.testing.assert_allclose(np.exp(run.last.u), totals / np.bincount(group), rtol=1e-7)
    np.testing.assert_allclose(errors, totals**-0.5, rtol=1e-7)


def test_a_bound_is_met_exactly_and_the_rest_is_the_smaller_model():
    data = counts(500)
    run, errors = fitted(data, FeasibleSet(Bounds(np.array([0, 1, 1.0]), np.zeros(3))))
    smaller, known = fitted(replace(data, X=data.X[:, :2]), FeasibleSet(unbounded(2)))
    assert run.last.u[2] == 0
    np.testing.assert_allclose(run.last.u[:2], smaller.last.u, atol=1e-7)
    np.testing.assert_allclose(errors, [*known, np.nan], rtol=1e-6)


def test_a_barrier_leads_to_the_optimum_on_a_curved_boundary():
    data, ball = counts(500), Ball(unbounded(3), 1)
    run, errors = fitted(data, ball)
    inside = {"type": "ineq", "fun": ball.margins}
    direct = optimize.minimize(
        lambda u: -data.value_and_score(u)[0], np.zeros(3), constraints=inside, tol=1e-14
    )
    assert run.converged
    assert np.isnan(errors).all()
    np.testing.assert_allclose(run.last.u, direct.x, atol=1e-6)


def test_an_indefinite_metric_still_leads_uphill():
    x = stats.cauchy(3).rvs(300, random_state=0)
    objective = Objective(Cauchy(x), np.zeros(1))
    run = damped_scoring(objective, FeasibleSet(unbounded(1)), objective.at(np.array([40.0])))
    assert run.last.u[0] == pytest.approx(stats.cauchy.fit(x, fscale=1)[0], abs=1e-3)


def test_the_highest_of_several_maxima_is_found():
    x = np.array([-20.0, -19, 0, 0.5, 1, 30])
    run, _ = fitted(Cauchy(x), FeasibleSet(unbounded(1)))
    grid = np.linspace(-30, 40, 70_001)
    best = grid[np.log1p((x - grid[:, np.newaxis]) ** 2).sum(axis=1).argmin()]
    assert run.last.u[0] == pytest.approx(best, abs=1e-3)


def test_a_column_far_from_the_origin_keeps_its_slope_and_its_error():
    data, line = counts(500), FeasibleSet(unbounded(3))
    near, known = fitted(data, line)
    far, errors = fitted(replace(data, X=data.X + np.array([0, 1e8, 0])), line)
    assert far.converged
    np.testing.assert_allclose(far.last.u[1:], near.last.u[1:], rtol=1e-6)
    np.testing.assert_allclose(errors[1:], known[1:], rtol=1e-6)


def test_a_saddle_is_left_or_reported():
    objective, line = Objective(Cauchy(np.array([-3.0, 3])), np.zeros(1)), FeasibleSet(unbounded(1))
    start = objective.at(np.zeros(1))
    assert plain_scoring(objective, line, start).outcome is Outcome.SADDLE
    assert abs(damped_scoring(objective, line, start).last.u[0]) == pytest.approx(8**0.5)


def test_columns_that_repeat_each_other_are_found():
    data = counts(50)
    objective = Objective(replace(data, X=data.X[:, [0, 1, 2, 1]]), np.zeros(4))
    assert unidentified(objective, [np.zeros(4)]).tolist() == [False, True, False, True]


@given(seeds, st.integers(1, 6))
def test_roots_give_back_their_matrices(rng, d):
    Z = rng.normal(size=(d, d + 1)) * 10.0 ** rng.integers(-8, 8, d + 1)
    size, M = np.outer(*[np.linalg.norm(Z, axis=0)] * 2), (Z.T * rng.choice([-1, 1], d)) @ Z
    R = semidefinite_root(Z.T @ Z)
    np.testing.assert_allclose(R.T @ R / size, Z.T @ Z / size, atol=1e-12)
    F = factorize(lambda _, basis: basis.T @ M @ basis, Z[0], np.ones(d + 1, dtype=bool))
    np.testing.assert_allclose((F.root.T * F.signs) @ F.root / size, M / size, atol=1e-9)


@given(seeds, st.integers(1, 6))
def test_an_update_meets_the_secant_equation(rng, d):
    move = rng.normal(size=d)
    change = rng.uniform(1, 2, d) * move
    R = secant_corrected(np.eye(d) + 0.1 * rng.random((d, d)), [(move, change)])
    np.testing.assert_allclose(R.T @ R @ move, change, atol=1e-12)
