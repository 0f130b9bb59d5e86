"""Sei, section 1: a three-way interaction"""

from functools import cache
from itertools import combinations, combinations_with_replacement

import numpy as np
import sympy as sp
from scipy.stats import norm

import symgeom as sg
from symgeom.ledger import Checks, claim, close, equal, general, printed, relation

ARCTAN = sg.models.arctan(backend="numpy")
x1, x2, x3 = X = ARCTAN.variables
(epsilon,) = ARCTAN.params
POINTS = np.random.default_rng(0).standard_normal((50, 3))


@cache
def grid(value: float) -> tuple[np.ndarray, np.ndarray]:
    """Return quadrature points that avoid x₃ = 0, and their masses under the arctan model."""
    line, step = np.linspace(-7, 7, 101, retstep=True)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    height, weights = 3.5 * np.r_[nodes + 1, -nodes - 1], 3.5 * np.r_[weights, weights]
    points = np.stack(np.meshgrid(line, line, height), axis=-1)
    masses = ARCTAN(epsilon=value).pdf(points) * weights * step**2
    return points.reshape(-1, 3), masses.ravel()


def third_moment(value: float) -> float:
    """Return E[x₁x₂x₃] by quadrature. It is κ₁₂₃, as the means vanish."""
    points, masses = grid(value)
    return masses @ points.prod(axis=1)


@claim(
    "sei/normal-cgf",
    "holds",
    r"$\log \int e^{i t^\top x} \phi(x \mid \mu, \Sigma)\,dx"
    r" = i \mu^\top t - t^\top \Sigma t / 2$.",
)
def normal_cumulants() -> Checks:
    """The logarithm is the branch that is continuous in $t$. The checks are in one variable."""
    for part, wave in (("real", "cos"), ("imaginary", "sin")):
        mean = sg.expectation(f"{wave}(t*(mu + sigma*z))", "normpdf(z)", "z", sp.Reals)
        yield equal(f"the {part} part", mean, f"exp(-sigma^2*t^2/2)*{wave}(mu*t)")


@claim(
    "sei/intro-f",
    "erratum",
    r"$p = e^{f - C}$ is a density, for $f = \|x\|^2/2 + (x_1 x_2 x_3 \wedge 1) \vee (-1)$.",
)
def clipped_interaction() -> Checks:
    r"""The quadratic needs a minus sign. As printed $e^f \ge 1/e$, so the mass of a cube grows
    with its volume and $e^{-C}$ would be 0.
    """
    clip = sg.parse("Max(Min(t, 1), -1)")
    yield relation("the size of the clipped term, for any product $t$", abs(clip), "<=", 1)
    R = sp.Symbol("R", positive=True)
    least = sg.expectation(1, sp.exp(-1), X, [sp.Interval(-R, R)] * 3)
    bound = sp.Limit(1 / least, R, sp.oo)
    yield printed(relation("the bound on $e^{-C}$ from ever larger cubes", bound, ">", 0))
    most = sg.expectation(1, sp.exp(1 - (x1**2 + x2**2 + x3**2) / 2), X, [sp.Reals] * 3)
    yield equal("a bound on the mass, with the minus sign", most, "E*(2*pi)^(3/2)")


@claim(
    "sei/arctan-convex",
    "holds",
    r"$\psi_\epsilon = \|x\|^2/2 + \epsilon \sum_\lambda \arctan(e_\lambda^\top x)$ is convex "
    r"for small $\epsilon$.",
)
def arctan_is_convex() -> Checks:
    """The certificate gives the range. It is sharp, as $G$ turns singular at its ends."""
    condition = ARCTAN.admissible().condition
    yield general(relation("the certified range", condition, "iff", "abs(epsilon) < 2/sqrt(27)"))
    G = ARCTAN.hessian().doit().subs({x1: 0, x2: 0, x3: 1 / sp.sqrt(3)})
    yield equal(r"$\det G$ at $(0, 0, 1/\sqrt 3)$", G.det(), "1 - 27*epsilon^2/4")


@claim(
    "sei/arctan-bijective",
    "conditional",
    r"As $\psi_\epsilon$ is convex, $\nabla\psi_\epsilon$ is a bijection.",
)
def gradient_is_a_bijection() -> Checks:
    """It also takes strict convexity and superlinear growth, which the certificate finds here."""
    slope = sg.GradientModel("exp(x)", "x").gradient().doit()[0]
    yield relation("the gradient of the convex $e^x$ misses half the line", slope, ">", 0)
    dist = ARCTAN(epsilon=0.35)
    back = dist.to_normal(dist.from_normal(5 * POINTS))
    yield close(r"$g(g^{-1}(y))$ against $y$, at $\epsilon = 0.35$", back, 5 * POINTS, 1e-10)


@claim(
    "sei/arctan-density",
    "holds",
    r"$p_\epsilon = \phi(\nabla\psi_\epsilon) \det \nabla\nabla^\top \psi_\epsilon$.",
)
def arctan_density() -> Checks:
    r"""This is for $\epsilon$ in the certified range."""
    psi = ARCTAN.psi.subs(epsilon, sp.Rational(7, 20))
    g = sg.compile([psi.diff(x) for x in X], X)(POINTS)
    G = sg.compile(sp.hessian(psi, X), X)(POINTS)
    formula = norm.pdf(g).prod(axis=1) * np.linalg.det(G)
    yield close("`pdf` against the formula", ARCTAN(epsilon=0.35).pdf(POINTS), formula, 1e-12)
    for value in (0.05, 0.35):
        yield close(rf"the mass at $\epsilon = {value}$", grid(value)[1].sum(), 1, 1e-5)


@claim("sei/kappa123", "erratum", r"$\kappa_{123} = 0.1237\,\epsilon + O(\epsilon^2)$.")
def third_cumulant() -> Checks:
    r"""The decimal point is one place off: the slope is 1.23665. The remainder is
    $O(\epsilon^3)$.
    """
    series = sg.cumulant_series(ARCTAN, X, epsilon, order=2)
    slope = series.coeff(epsilon)
    yield printed(close("the slope", slope, 0.1237, 5e-5))
    yield equal("the corrected slope", slope, "4/3*(4*sqrt(pi/6)*exp(1/6)*erfc(1/sqrt(6)) - 1)")
    yield equal(r"the coefficient of $\epsilon^2$", series.coeff(epsilon, 2), 0)
    quotient = third_moment(0.05) / 0.05
    yield close(r"$\kappa_{123}/\epsilon$ by quadrature, at 0.05", quotient, 1.237, 2e-3)


@claim("sei/kappa-other", "holds", r"$\kappa_{111} = \kappa_{112} = \dots = O(\epsilon^2)$.")
def other_cumulants() -> Checks:
    r"""They are exactly 0, because a change of two signs leaves $\psi_\epsilon$ as it is and
    negates each of them.
    """
    others = [triple for triple in combinations_with_replacement(X, 3) if triple != X]
    series = sp.Matrix([sg.cumulant_series(ARCTAN, triple, epsilon) for triple in others])
    yield general(equal("all nine, to first order", series, 0))
    flipped = [ARCTAN.psi.xreplace({a: -a, b: -b}) - ARCTAN.psi for a, b in combinations(X, 2)]
    yield equal(r"the change in $\psi_\epsilon$, for each pair of signs", sp.Matrix(flipped), 0)


@claim(
    "sei/fig1",
    "holds",
    r"At $\epsilon = 0.35$, the correlation of $x_1$ and $x_2$ depends on the sign of $x_3$.",
)
def conditional_correlation() -> Checks:
    """![Samples of the arctan model, whole and split by the sign of x3](figures/figure-1.png)

    The figure is drawn from new samples; the paper's own picture was not available.
    """
    points, masses = grid(0.35)
    for name, side, stated in ((">", 1, 0.4286), ("<", -1, -0.4286)):
        cov = np.cov(points[:, :2].T, aweights=masses * (side * points[:, 2] > 0))
        correlation = cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])
        yield close(f"the correlation given $x_3 {name} 0$", correlation, stated, 1e-4)
