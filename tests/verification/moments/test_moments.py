import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy.core.symbol import Str

from symgeom.algebra.statistics import LAWS, Distributed
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.driver import limited_verify
from symgeom.verification.moments import laws, verdicts
from symgeom.verification.moments.densities import law_of
from symgeom.verification.moments.linearity import Linearity


def check(row, symbols=""):
    """Verify "claim; condition". Without a law, X, Y and Z are arbitrary."""
    claim, _, condition = row.partition(";")
    random = "" if "~" in condition else "X Y Z"
    return limited_verify(claim, None, condition.strip() or None, symbols, 60, random)


def slow(row):
    return pytest.param(row, marks=pytest.mark.slow)


MEAN = "Sum(X_j, (j, 1, n))/n"
SAMPLE = "independent(X) and E[X_i] = m and Var[X_i] = s^2"


@pytest.mark.parametrize(
    "row",
    [
        "Var[a*X + Y] = a^2*Var[X] + Var[Y] + 2*a*Cov[X, Y]",
        "E[exp(X + Y)] = E[exp(X)]*E[exp(Y)]; independent(X, Y)",
        "Var[X] = E[Var[X | Y]] + Var[E[X | Y]]",
        "P[X > a or Y > b] = P[X > a] + P[Y > b] - P[X > a, Y > b]",
        "Var[Y] = a^2*Var[X]; Y = a*X + b",
        "Cov[X, Y]^2 <= Var[X]*Var[Y]",
        "E[1/X] >= 1/E[X]; X > 0",
        f"E[Sum((X_i - {MEAN})^2, (i, 1, n))] = (n - 1)*s^2; {SAMPLE}",
        "Var[X] = n*p*(1 - p); X ~ Binomial(n, p)",
        "sqrt(x^2) >= x; log(Y) ~ Normal(0, 1)",
        "P[max(X, Y) <= t] = P[X <= t]*P[Y <= t]; independent(X, Y)",
        slow("E[sqrt(X)] <= sqrt(E[X]); X >= 0"),
        slow("P[max(X, 0) <= 1] = 1 - exp(-1); X ~ Exponential(1)"),
        slow("P[X > k] = (1 - p)^k; X ~ Geometric(p)"),
        slow("P[X = k] = r^k*exp(-r)/k!; X ~ Poisson(r)"),
        slow("E[X | X > c] = normpdf(c)/(1 - normcdf(c)); X ~ Normal(0, 1)"),
        slow("Var[X] = nu/(nu - 2); X ~ StudentT(nu) and nu > 2"),
        slow(f"Var[{MEAN}] = r/n; X_i ~ Poisson(r) and independent(X_i)"),
    ],
)
def test_a_true_claim_is_proved(row):
    assert check(row).verdict == "proved"


@pytest.mark.parametrize(
    "row",
    [
        "Var[X] > 0",
        "Var[X*Y] = Var[X]*Var[Y]; independent(X, Y)",
        "Var[X] = E[Var[X | Y]]",
        "P[X < a] + P[X > a] = 1",
        "P[X >= a] <= E[X]/a; a > 0",
        "E[X^4] = 1; E[X] = 0 and Var[X] = 1",
        "Cov[X_i, X_j] = 0; independent(X)",
        f"E[Sum((X_i - {MEAN})^2, (i, 1, n))] = n*s^2; {SAMPLE}",
        "Var[X] > 0; X ~ Bernoulli(p)",
        slow("E[log(X) | X > 0]*P[X > 0] <= E[X]"),
        slow("E[1/X^2] >= 1/E[X]^2"),
        slow("E[exp(2*X)] <= 200*E[exp(X)]^2"),
    ],
)
def test_a_false_claim_is_refuted(row):
    assert check(row).verdict == "refuted"


def test_a_counterexample_is_a_joint_law_that_breaks_the_claim():
    law = check("Var[X + Y] = Var[X] + Var[Y]").counterexample
    x, y, p = (np.array(values, dtype=float) for values in law.values())
    assert p.sum() == pytest.approx(1)
    assert abs(p @ (x * y) - (p @ x) * (p @ y)) > 0.01


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Var[X + Y] = 2*p*(1 - p); X ~ Bernoulli(p) and Y ~ Bernoulli(p)", "independent(X, Y)"),
        ("E[X] = 1; X ~ Poisson(L) and L ~ Exponential(1)", "random parameter"),
        ("E[X] = 0; X ~ Normal(0, 1) and X > 0", "does not follow from the law"),
        pytest.param("Cov[X, 1] = 0; X ~ Cauchy(0, 1)", "does not exist", marks=pytest.mark.slow),
    ],
)
def test_an_open_claim_says_why(row, reason):
    result = check(row)
    assert result.verdict == "undecided"
    assert reason in result.method


@pytest.mark.slow
@pytest.mark.parametrize(
    "row",
    [
        "Cov[X, 1] = 0; X ~ Pareto(1, a)",
        "E[X*Y] = E[Y*X]; X ~ Cauchy(0, 1) and Y ~ Normal(0, 1)",
        "E[X*Y*Z] = E[X]*E[Y]*E[Z]; independent(X, Y) and independent(X, Z) and independent(Y, Z)",
        "Limit(P[X < t], t, 0, '+') = P[X < 0]",
        "P[X > a] = exp(-a); X ~ Exponential(1) and (a + 173/31)^2*(a - 1) >= 0",
    ],
)
def test_a_claim_with_a_hidden_gap_is_not_accepted(row):
    assert not check(row)


@pytest.mark.parametrize(
    "row",
    [
        "P[Y > E[X]] <= 0; X > Y",
        "Sum(E[X^k], (k, 1, n)) = 0; E[X^k] = 0",
        "E[log(X) | X > 0]*P[X > 0] <= E[X]",
        "Cov[X_j, X_{i+1}] = 0; independent(X_i, X_{i+1})",
    ],
)
@pytest.mark.slow
def test_the_rules_prove_nothing_false_without_finite_laws(monkeypatch, row):
    monkeypatch.setattr(verdicts, "is_borne_out", lambda *_: True)
    monkeypatch.setattr(verdicts, "by_outcomes", lambda *args: args[-1] or Verdict("undecided", ""))
    assert not check(row)


def test_convexity_at_whole_numbers_does_not_give_jensens_inequality():
    # It fails for a fair coin, as the function is concave between 0 and 1.
    result = check("E[X^4 - 2*X^3] >= E[X]^4 - 2*E[X]^3", [sp.Symbol("X", integer=True)])
    assert result.verdict != "proved"


def test_shifted_indices_may_coincide():
    assert not check("Cov[X_{i+1}, X_{j+1}] = 0; independent(X)")


def test_a_random_vector_is_not_taken_for_a_constant():
    assert not check("E[dot(X, X)] = dot(X, X)", "X[n]")


def test_finite_laws_overrule_a_wrong_normal_form(monkeypatch):
    monkeypatch.setattr(Linearity, "_moment", lambda *_: sp.S.Zero)
    assert check("Var[X] = 0").verdict == "refuted"


def test_quadrature_overrules_a_wrong_closed_form(monkeypatch):
    monkeypatch.setattr(laws, "integrate_by_rules", lambda *_: sp.Integer(7))
    assert check("E[X^5] = 7; X ~ Uniform(0, 11)").verdict == "refuted"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("E[W] = m", 'random="W"'),
        ("E[X] = 0; X ~ Normal(0, -1)", "is not a law"),
        ("E[X] = 1; X ~ Poisson(1) and X ~ Exponential(1)", "two laws"),
    ],
)
def test_bad_input_is_refused_with_its_cause(row, cause):
    with pytest.raises(InputError, match=cause):
        check(row)


PEERS = {
    "Bernoulli": ([0.3], stats.bernoulli(0.3)),
    "Beta": ([2, 3], stats.beta(2, 3)),
    "BetaPrime": ([2, 3], stats.betaprime(2, 3)),
    "Binomial": ([5, 0.3], stats.binom(5, 0.3)),
    "Cauchy": ([2, 3], stats.cauchy(2, 3)),
    "Chi": ([3], stats.chi(3)),
    "ChiSquared": ([3], stats.chi2(3)),
    "Erlang": ([2, 4], stats.erlang(2, scale=0.25)),
    "Exponential": ([4], stats.expon(scale=0.25)),
    "FDistribution": ([3, 5], stats.f(3, 5)),
    "Gamma": ([2, 3], stats.gamma(2, scale=3)),
    "GammaInverse": ([2, 3], stats.invgamma(2, scale=3)),
    "Geometric": ([0.3], stats.geom(0.3)),
    "Gumbel": ([2, 3], stats.gumbel_r(3, 2)),
    "Kumaraswamy": ([1, 3], stats.beta(1, 3)),
    "Laplace": ([2, 3], stats.laplace(2, 3)),
    "LogNormal": ([2, 3], stats.lognorm(3, scale=np.exp(2))),
    "Logistic": ([2, 3], stats.logistic(2, 3)),
    "Lomax": ([2, 3], stats.lomax(2, scale=3)),
    "Maxwell": ([2], stats.maxwell(scale=2)),
    "NegativeBinomial": ([3, 0.3], stats.nbinom(3, 0.3)),
    "Normal": ([2, 3], stats.norm(2, 3)),
    "Pareto": ([2, 3], stats.pareto(3, scale=2)),
    "Poisson": ([3], stats.poisson(3)),
    "Rayleigh": ([2], stats.rayleigh(scale=2)),
    "StudentT": ([3], stats.t(3)),
    "Uniform": ([2, 5], stats.uniform(2, 3)),
    "Wald": ([2, 3], stats.invgauss(2 / 3, scale=3)),
    "Weibull": ([2, 3], stats.weibull_min(3, scale=2)),
}


@pytest.mark.parametrize("name", LAWS)
def test_each_law_has_the_density_and_support_of_scipy(name):
    (params, peer), x = PEERS[name], sp.Symbol("x", real=True)
    law, at = law_of(Distributed(x, Str(name), *map(sp.S, params)), x), float(peer.ppf(0.8))
    expected = peer.pmf(at) if law.is_discrete else peer.pdf(at)
    assert float(law.density.subs(x, at)) == pytest.approx(expected)
    assert (float(law.low), float(law.high)) == peer.support()
