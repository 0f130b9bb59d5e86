r"""Eguchi, section 2: quasi-linear logistic regression

The checks take two blocks, with linear predictors $a$ and $b$ and weights $1 - w$ and $w$.
"""

import sympy as sp

import symgeom as sg
from derivations.eguchi.generalized_means import mean, w
from symgeom.ledger import Checks, claim, close, equal, general, overreach, relation

a, b, f, x, y, tau = sp.symbols("a b f x y tau", real=True)


def predictor(order: sp.Expr | int = tau) -> sp.Expr:
    return mean(a, b, w, sg.Generator.exponential(order))


def normal_mixture() -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]:
    """Return the likelihood ratio of (2.4), each βₖxₖ, and each weight, with its shrinkage.

    There are two blocks of one variable, and μₖ = μ₀ + Σ bₖ, where bₖ is βₖ in block k.
    """
    beta, mu0 = sp.symbols("beta1:3", real=True), sp.Matrix([1, 0])
    Sigma, point = sp.Matrix([[1, 1], [1, 2]]), sp.Matrix([x, y])

    def square(v: sp.Matrix) -> sp.Expr:
        return sp.expand(v.dot(Sigma.inv() * v)) / 2

    means = [mu0 + Sigma[:, k] * beta[k] for k in range(2)]
    priors = list(zip((1 - w, w), means, strict=True))
    ratio = sum(prior * sp.exp(square(point - mu0) - square(point - mu)) for prior, mu in priors)
    weights = [prior * sp.exp(square(mu0) - square(mu)) for prior, mu in priors]
    return ratio, [beta[0] * x, beta[1] * y], weights


@claim(
    "eguchi/2.1",
    "holds",
    r"For real numbers, $\mathrm{RGM}(x, y) = \phi^{-1}((1 - \pi)\phi(x) + \pi\phi(y))$.",
)
def real_mean() -> Checks:
    r"""This is (1.1) with $\phi$ and its inverse exchanged."""
    stated = "log(exp((1 - w)*softplus(a) + w*softplus(b)) - 1)"
    yield equal(
        r"the mean for $\phi(t) = \log(1 + e^t)$", mean(a, b, w, "softplus(t)"), stated, w < 1
    )


@claim("eguchi/2.2", "holds", r"$p(y \mid x) = e^{y f(x)} / (1 + e^{f(x)})$ for $y = 0, 1$.")
def logistic_model() -> Checks:
    """This is a distribution, and $f$ is its log odds."""
    p, support = sp.exp(y * f) / (1 + sp.exp(f)), sp.FiniteSet(0, 1)
    yield general(equal("the mass", sg.expectation(1, p, y, support), 1))
    chance = sg.expectation(y, p, y, support)
    yield general(equal("the odds", chance / (1 - chance), sp.exp(f)))


@claim(
    "eguchi/2.3",
    "holds",
    r"The quasi-linear predictor is $f_\tau = \tau^{-1} \log \sum_k \pi_k "
    r"\exp(\tau \beta_k^\top x_k)$.",
)
def quasi_linear_predictor() -> Checks:
    r"""It is the mean (2.1) for $\phi = e^{\tau t}$, if the weights are a distribution. Its
    negative log-likelihood is not convex, nor does the note say that it is.
    """
    yield equal("the mean", predictor(), "log((1 - w)*exp(tau*a) + w*exp(tau*b))/tau", w < 1)
    loss = sp.log(1 + sp.exp(-predictor(1))).subs(w, sp.S.Half)
    least = min(sp.hessian(loss, [a, b]).subs({a: 0, b: 0}).eigenvals())
    what = r"the least eigenvalue of the Hessian at $\tau = y = 1$, $a = b = 0$"
    yield overreach(relation(what, least, ">=", 0))


@claim(
    "eguchi/2.3-max-min",
    "conditional",
    r"As $\tau \to \pm\infty$, $f_\tau$ tends to the largest and the smallest $\beta_k^\top x_k$.",
)
def extreme_limits() -> Checks:
    r"""Every weight must be positive. The error is about $\log(\pi_k)/\tau$."""
    d = sp.Symbol("d", positive=True)
    ordered = predictor().subs({b: a + d, w: sp.Rational(1, 3)})
    yield equal(r"$\tau \to \infty$, for $b = a + d$", sp.Limit(ordered, tau, sp.oo), a + d)
    yield equal(r"$\tau \to -\infty$", sp.Limit(ordered, tau, -sp.oo), a)
    generator = sg.Generator.exponential(1e4)
    error = sg.generalized_mean([1, 2, 4], generator, [0.5, 0.3, 0.2]) - 4
    yield close(
        r"$\tau$ times the error, at $\tau = 10^4$ and weight 0.2", 1e4 * error, sp.log(0.2), 1e-6
    )
    idle = sg.generalized_mean([1, 2, 4], generator, [0.5, 0.5, 0])
    yield overreach(close("the mean of 1, 2 and 4, if 4 has no weight", idle, 4, 1e-3))


@claim("eguchi/2.3-linear", "conditional", r"As $\tau \to 0$, $f_\tau$ becomes linear.")
def linear_limit() -> Checks:
    r"""The weights must add to 1. The limit is $\sum_k \pi_k \beta_k^\top x_k$, and the next term
    is $\tau/2$ times the variance of the blocks.
    """
    linear = (1 - w) * a + w * b
    yield equal("the limit", sp.Limit(predictor(), tau, 0), linear, w < 1)
    slope = (tau * predictor()).diff(tau, 2).subs(tau, 0) / 2
    yield equal(r"the coefficient of $\tau$", slope, w * (1 - w) * (a - b) ** 2 / 2)


@claim(
    "eguchi/2.4",
    "conditional",
    r"If class 0 is $N(\mu_0, \Sigma)$ and class 1 is $\sum_k \pi_k^* N(\mu_k, \Sigma)$, "
    "then $f_1$ is their log likelihood ratio.",
)
def likelihood_ratio() -> Checks:
    r"""Three things are needed. $b_k = \Sigma^{-1}(\mu_k - \mu_0)$ must vanish outside block $k$,
    and then $\beta_k$ is that block. $\pi_k$ must be proportional not to $\pi_k^*$ but to
    $c_k = \pi_k^* \exp((\mu_0^\top \Sigma^{-1} \mu_0 - \mu_k^\top \Sigma^{-1} \mu_k)/2)$. And the
    predictor needs the intercept $\log \sum_k c_k$. The checks take correlated blocks.
    """
    ratio, blocks, weights = normal_mixture()
    order_1 = sg.Generator.exponential(1)
    fitted = sum(weights) * sp.exp(sg.generalized_mean(blocks, order_1, weights).doit())
    yield equal("the ratio, with these weights and the intercept", ratio, fitted, w < 1)
    plain = sp.exp(sg.generalized_mean(blocks, order_1, [1 - w, w]).doit())
    yield overreach(equal(r"the ratio, with $\pi^*$", ratio, plain, w < 1))


@claim("eguchi/optimality", "cited", "The quasi-linear predictor then discriminates best.")
def optimality() -> Checks:
    """This is the Neyman–Pearson lemma, under the conditions of (2.4). The log odds of (2.2) are
    the log likelihood ratio plus the prior log odds.
    """
    joint = (w * sp.exp(f)) ** y * (1 - w) ** (1 - y)
    odds = sg.expectation(y, joint, y, sp.FiniteSet(0, 1)) / joint.subs(y, 0)
    yield equal("the posterior odds, at the prior $w$", odds, "exp(f + logit(w))", w < 1)


@claim(
    "eguchi/outlook",
    "open",
    "Clustering can find the blocks, an $L_1$ penalty can select, and other models can gain too.",
    argued=True,
)
def outlook() -> Checks:
    """This is a programme, with nothing to check. [Quasi-linear models](how-to/quasi-linear.md)
    shows the part of it that symgeom carries out.
    """
    return ()
