r"""Eguchi, section 1: generalized means and geodesics

The note's $\phi$ is the inverse of a symgeom generator. Its weight $\pi$ is `w` in the checks.
"""

import numpy as np
import sympy as sp

import symgeom as sg
from symgeom.ledger import Checks, claim, close, equal, general, overreach, printed, relation

x, y, z, w = sp.symbols("x y z w", positive=True)
LOG, SOFT = sg.Generator("log(t)"), sg.Generator("log(exp(t) - 1)")
P, Q, R = np.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1], [0.1, 0.8, 0.1]])


def mean(a: sp.Expr, b: sp.Expr, weight: sp.Expr, generator: sg.Generator | str) -> sp.Expr:
    return sg.generalized_mean([a, b], generator, [1 - weight, weight]).doit()


@claim(
    "eguchi/1.1",
    "conditional",
    r"$\mathrm{GM}(x, y) = \phi((1 - \pi)\phi^{-1}(x) + \pi\phi^{-1}(y))$, for a monotone $\phi$.",
)
def definition() -> Checks:
    r"""$\phi$ must be continuous and strictly monotone, with $x$ and $y$ in its range, and
    $0 \le \pi \le 1$.
    """
    stated = "softplus((1 - w)*log(exp(x) - 1) + w*log(exp(y) - 1))"
    yield equal(r"the mean for $\phi(t) = \log(1 + e^t)$", mean(x, y, w, SOFT), stated)
    between = mean(x, y, w, "t")
    yield relation("the arithmetic mean, for $x < y$", between, "<=", y, (w <= 1) & (x < y))
    yield overreach(relation("the same at any positive weight", between, "<=", y, x < y))


@claim(
    "eguchi/assoc",
    "erratum",
    r"$\mathrm{GM}(x, \mathrm{GM}(y, z)) = \mathrm{GM}(\mathrm{GM}(x, y), z)$.",
)
def associativity() -> Checks:
    r"""The weights must change: $\mathrm{GM}_p(x, \mathrm{GM}_q(y, z)) =
    \mathrm{GM}_{pq}(\mathrm{GM}_r(x, y), z)$ with $r = p(1 - q)/(1 - pq)$. Bisymmetry does hold at
    fixed weights. In the coordinate $\phi^{-1}$ every mean is arithmetic, so the checks use that.
    """
    p, q, v = sp.symbols("p q v", positive=True)

    def M(a: sp.Expr, b: sp.Expr, weight: sp.Expr) -> sp.Expr:
        return mean(a, b, weight, "t")

    left, right = M(x, M(y, z, w), w), M(M(x, y, w), z, w)
    yield printed(equal("the left side", left, right, w < 1))
    yield equal("the gap between the sides", left - right, w * (1 - w) * (x - z))
    regrouped = M(M(x, y, p * (1 - q) / (1 - p * q)), z, p * q)
    yield general(equal("the corrected law", M(x, M(y, z, q), p), regrouped, (p < 1) & (q < 1)))
    yield equal("bisymmetry", M(M(x, y, p), M(z, v, p), q), M(M(x, z, q), M(y, v, q), p))


@claim(
    "eguchi/examples",
    "conditional",
    "The arithmetic, geometric and harmonic means are among these means.",
)
def classical_means() -> Checks:
    r"""Take $\phi = t$, $e^t$ and $1/t$. The first and last are positive only on $(0, \infty)$, so
    the domain cannot be all of $\mathbb R$.
    """
    yield general(equal("arithmetic", mean(x, y, w, "t"), "(1 - w)*x + w*y", w < 1))
    yield general(equal("geometric", mean(x, y, w, LOG), "x^(1 - w)*y^w", w < 1))
    yield general(equal("harmonic", mean(x, y, w, "1/t"), "x*y/((1 - w)*y + w*x)", w < 1))


@claim("eguchi/axioms", "cited", "Axioms characterise these means (Kolmogorov, Nagumo).")
def axioms() -> Checks:
    """The checks go the easy way only, for the geometric mean with equal weights."""

    def M(*values: sp.Expr) -> sp.Expr:
        return sg.generalized_mean(list(values), LOG).doit()

    yield equal("the mean of equal values", M(x, x, x), x)
    yield relation("its slope in one value", M(x, y, z).diff(x), ">", 0)
    yield equal("two values replaced by their mean", M(M(x, y), M(x, y), z), M(x, y, z))


@claim(
    "eguchi/1.2",
    "holds",
    "$D(p, r) = D(p, q) + D(q, r)$ if and only if the mixture geodesic from $p$ and the "
    "exponential geodesic from $r$ are orthogonal at $q$.",
)
def pythagoras() -> Checks:
    r"""The divergences must be finite. At each point, the integrand of the gap is minus the product
    of the two tangents; a constant in the exponential one drops out, as $p - q$ has no mass.
    """
    p, q, r = sp.symbols("p q r", positive=True)
    gap = p * sp.log(p / r) - p * sp.log(p / q) - q * sp.log(q / r)
    mixture, exponential = mean(q, p, w, "t"), sp.log(mean(q, r, w, LOG))
    yield general(equal("minus that product", -mixture.diff(w) * exponential.diff(w), gap))
    inner = (P - Q) @ np.log(Q / R)
    yield close("the gap on three points", sg.means.pythagorean_gap(P, Q, R, LOG), inner, 1e-12)


@claim(
    "eguchi/1.3",
    "holds",
    r"The exponential geodesic is $\exp((1 - \pi)\log q + \pi\log r - \kappa(\pi))$.",
)
def exponential_geodesic() -> Checks:
    r"""Here $\kappa = \log \int q^{1 - \pi} r^\pi$, which by Hölder's inequality is at most 0."""
    product = Q**0.7 * R**0.3
    point = sg.generalized_geodesic(Q, R, 0.3, LOG)
    yield close("the geodesic on three points", point, product / product.sum(), 1e-12)
    mass = sg.expectation(1, "normpdf(t)^(1 - w)*normpdf(t - mu)^w", "t", sp.Reals)
    yield equal(r"$\kappa$ from $N(0, 1)$ to $N(\mu, 1)$", sp.log(mass), "-w*(1 - w)*mu^2/2")


@claim(
    "eguchi/1.4",
    "conditional",
    r"The generalized geodesic is $\phi((1 - \pi)\phi^{-1}q + \pi\phi^{-1}r - \kappa_\phi(\pi))$.",
)
def generalized_geodesic() -> Checks:
    r"""$\kappa_\phi$ is the root of an equation for the mass, and in general no logarithm of a
    mass. It exists on a finite space if $\phi$ rises continuously from $\mathbb R$ onto
    $(0, \infty)$; elsewhere it needs integrability. The checks take $\phi(t) = \log(1 + e^t)$.
    """
    kappa, chord = sg.means.geodesic_normalizer(Q, R, 0.3, SOFT), 0.7 * SOFT(Q) + 0.3 * SOFT(R)
    yield close(
        r"the mass at the engine's $\kappa_\phi$", np.logaddexp(0, chord - kappa).sum(), 1, 1e-12
    )
    log_mass = np.log(np.logaddexp(0, chord).sum())
    yield overreach(close(r"$\kappa_\phi$ against the log of the mass", kappa, log_mass, 1e-6))


@claim(
    "eguchi/gen-pythagoras",
    "cited",
    "A generalized KL divergence also obeys Pythagoras' theorem.",
)
def generalized_pythagoras() -> Checks:
    r"""The note does not define it, and its source was not consulted. One that works, for a convex
    $\phi$, is the mean of $\phi^{-1}p - \phi^{-1}q$ under the escort of $p$, which is proportional
    to $\phi'(\phi^{-1}p)$. The mixture geodesic must then join the escorts.
    """
    gap, tangent = sg.means.pythagorean_gap(P, Q, R, SOFT), SOFT(Q) - SOFT(R)
    escorts = sg.means.escort(P, SOFT) - sg.means.escort(Q, SOFT)
    yield close("the gap against the inner product, with escorts", gap, escorts @ tangent, 1e-12)
    yield overreach(close("the same with the plain mixture", gap, (P - Q) @ tangent, 1e-6))
