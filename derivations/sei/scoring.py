"""Sei, section 4: scoring, and location models"""

import numpy as np
import sympy as sp
from scipy.stats import norm

import symgeom as sg
from derivations.sei.examples import ANY, DENSITIES, location, x
from derivations.sei.metrics import u
from symgeom.ledger import Checks, claim, close, equal, general

ROWS = np.linspace(-1, 2, 7)


@claim(
    "sei/score",
    "holds",
    r"With $S_a = E_0[\partial_a \log p]$, scoring takes the step $\Delta u = J^{-1} S$.",
)
def score() -> Checks:
    """$S$ is minus the gradient of the divergence, so it is right to add the step."""
    model = sg.GradientModel("a*x^2/2 + b*x + log(cosh(x))", "x", "a b", backend="numpy")
    start, h = np.array([1.5, 0.5]), 1e-5

    def gain(step: np.ndarray) -> float:
        return float(np.mean(model(start + step).logpdf(ROWS) - model(start).logpdf(ROWS)))

    slopes = [(gain(step) - gain(-step)) / (2 * h) for step in h * np.eye(2)]
    S = model(start).score(ROWS)
    yield close("$S$ on seven points, against differences of $-D$", S, slopes, 1e-7)
    signs = [np.sign(gain(model(start).step(kind, ROWS) / 100)) for kind in "emg"]
    yield close("the sign of the fall in $D$ along each of the three steps", signs, 1, 0.01)


@claim("sei/lem3", "holds", "Lemma 3. On an s-flat model, s-scoring is Newton's method.")
def scoring_is_newton() -> Checks:
    """In affine coordinates each metric is the Hessian of $D$, as `sei/e-hessian`, `sei/m-hessian`
    and `sei/g-hessian` prove. A full step may still leave the parameter domain.
    """
    for kind, psi, tolerance in (
        ("e", "sqrt(c)*x^2/2", 1e-7),
        ("g", "x^2/2 + c*log(cosh(x))", 1e-10),
    ):
        model = sg.GradientModel(psi, "x", sp.Symbol("c", positive=True), backend="numpy")
        (c,), log_p = model.params, model.log_density().doit()
        derivatives = sg.compile([log_p.diff(c), log_p.diff(c, 2)], model.variables, [c])
        slope, bend = derivatives(ROWS, [1]).mean(axis=0)
        step = model(c=1).step(kind, under=ROWS)
        what = f"the {kind}-step on seven points, against Newton's"
        yield close(what, step, -slope / bend, tolerance)


@claim(
    "sei/empirical",
    "conditional",
    r"The empirical density tends to $p(x \mid u_0)$.",
    argued=True,
)
def empirical_limit() -> Checks:
    """The limit is weak: by the law of large numbers, means of bounded continuous functions
    converge. Point masses come near no density in total variation.
    """
    model = sg.GradientModel("cosh(x)", "x", backend="numpy")
    mean = sg.expectation("1/(1 + x^2)", "normpdf(sinh(x))*cosh(x)", "x", sp.Reals)
    sample = np.mean(1 / (1 + model().sample(40_000, rng=0) ** 2))
    yield close(
        r"the mean of $1/(1 + x^2)$ in 40,000 draws, for $\psi = \cosh x$", sample, mean, 0.01
    )


@claim(
    "sei/location-g",
    "holds",
    r"In a location model $f = \phi(g)\,g'$ with $g = \Phi^{-1}(F)$, and $J^{(e)}$ is constant.",
)
def location_map() -> Checks:
    """The checks use the logistic density."""
    f, model, t = DENSITIES["logistic"] / 4, location("logistic"), np.linspace(-6, 6, 13)
    g = sp.sqrt(2) * sp.erfinv(sp.tanh(x / 2))
    yield equal(r"$\phi(g)\,g'$", sg.parse("normpdf(x)").subs(x, g) * g.diff(x), f)
    density = norm.pdf(model.to_normal(t)) * model.to_normal_slope(t)
    yield close("the same in numbers", density, sg.compile(f, [x])(t), 1e-10)
    yield equal(
        "$J^{(e)}$ at any $u$", sg.Family(f.subs(x, x - u), x, u, sp.Reals).metric()[0], "1/3"
    )


@claim(
    "sei/location-metrics",
    "holds",
    r"$S = -E_0[(f'/f)(x - u)]$, $J^{(m)} = E_0[(f'/f)^2(x - u)]$ and "
    r"$J^{(g)} = E_0[(g'^2 + (\log g')'^2)(x - u)]$.",
)
def location_metrics() -> Checks:
    r"""The general integrands are written out for an arbitrary $\psi(x - u)$."""
    psi = sp.Function("psi")(x - u)
    g = psi.diff(x)
    f = sp.exp(-(g**2) / 2) * g.diff(x)
    stated = {
        "S": (ANY.score("u"), -f.diff(x) / f),
        "J^{(m)}": (ANY.metric("m", "u", "u"), (f.diff(x) / f) ** 2),
        "J^{(g)}": (ANY.metric("g", "u", "u"), g.diff(x) ** 2 + (g.diff(x, 2) / g.diff(x)) ** 2),
    }
    for name, (mean, integrand) in stated.items():
        derived = sg.calculus.instantiate(mean.integrand, psi, [x], p0=sp.S.One)
        yield general(equal(f"the integrand of ${name}$", derived, integrand))
    model = sg.GradientModel((x - u) ** 2 / 2 + (x - u) ** 4 / 4, [x], [u], backend="numpy")
    shifted = sg.LocationModel("normpdf(x + x^3)*(1 + 3*x^2)")
    steps = [model(u=1).step(kind, under=model(u=0)).item() for kind in "emg"]
    what = r"the three steps for $g = x + x^3$, from $\psi$ and from $f$"
    yield close(what, steps, [shifted.step(kind, 1) for kind in "emg"], 1e-5)
