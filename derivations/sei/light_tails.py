r"""Sei, Theorem 5: light tails

Theorems 5 and 6 need conditions, of which the paper's second footnote concedes a part. Call them
(R): $f$ is positive and locally absolutely continuous, $f'/f$ is locally square integrable, and the
tail equivalence may be differentiated. Laplace's density meets them. $e^{-|x|^\gamma}$ meets them
only for $\gamma > 1/2$, as a sharper cusp makes all three metrics infinite.

The engine expands $f = A e^{-C|x|^\gamma}$ with its constants left as symbols. That is one family
and not every $f$, so these rows are supported at most. Throughout, $u \to \infty$.
"""

import sympy as sp

import symgeom as sg
from derivations.sei.examples import A, C, gamma, location, x
from symgeom.ledger import Check, Checks, claim, close, equal, overreach, printed, relation

u = sp.Symbol("u", positive=True)
m2 = sp.gamma(sp.Rational(3, 4)) / sp.gamma(sp.Rational(1, 4))


def leading(what: str, series: sg.asymptotics.Expansion, stated: sp.Expr | str) -> Check:
    """Compare the first term of a series with a stated one, where the series holds."""
    return equal(what, series.terms[0], stated, series.conditions)


def further(name: str, kind: str, stated: sp.Expr) -> Check:
    """Compare further terms of a step, which the paper does not give."""
    series = location(name).step_series(kind, len(sp.Add.make_args(stated)))
    return equal(f"further terms, {name}", series.expr, stated)


def outcome(name: str, kind: str, word: str, stated: sp.Basic | str) -> Check:
    """Compare the constants for which a method has an outcome with the stated ones."""
    found = location(name).verdict(kind)
    return relation(
        f"where {kind}-scoring {word}", found.condition(word), "iff", stated, found.conditions
    )


def by_quadrature(kind: str, stated: float) -> Check:
    step = location("power 3/2").step(kind, 1000.0)
    what = r"quadrature over the formula, at $\gamma = 3/2$ and $u = 1000$"
    return close(what, step / stated, 1, 1e-3)


@claim("sei/eq3", "conditional", r"$f(x) \sim e^{-C|x|^\gamma}$.")
def tail_condition() -> Checks:
    r"""Read $f \sim A e^{-C|x|^\gamma}$. To the letter, (3) shuts out even the standard normal.
    No step depends on $A$.
    """
    ratio = sp.Limit(sg.parse("normpdf(x)") * sp.exp(x**2 / 2), x, sp.oo)
    yield overreach(equal("$A$ for the standard normal", ratio, 1))
    steps = sp.Matrix([location("light").step_series(kind, 1).expr for kind in "emg"])
    yield equal("the slopes of the three steps in $A$", steps.diff(A), 0)
    yield relation(
        "where Fisher's metric is finite", location("light").conditions, "iff", 2 * gamma > 1
    )


@claim("sei/thm5-e", "conditional", r"$\Delta u^{(e)} \sim -C\gamma\, u^{\gamma - 1} / J^{(e)}$.")
def e_step() -> Checks:
    """This needs (R)."""
    model = location("light")
    J = model.metric_series("e").expr
    yield leading("the leading term", model.step_series("e", 1), -C * gamma * u ** (gamma - 1) / J)
    yield by_quadrature("e", -1.5 * 1000**0.5 / location("power 3/2").metric("e", 0))
    yield further("quartic", "e", -(u**3) / (3 * m2) - u)
    yield further("logistic", "e", -3 + 6 * u * sp.exp(-u) - 6 * sp.exp(-u))


@claim("sei/thm5-m", "conditional", r"$\Delta u^{(m)} \sim -u^{1 - \gamma} / (C\gamma)$.")
def m_step() -> Checks:
    """This needs (R)."""
    series = location("light").step_series("m", 1)
    yield leading("the leading term", series, "-u^(1 - gamma)/(C*gamma)")
    yield by_quadrature("m", -(1000**-0.5) / 1.5)
    yield further("normal", "m", -1 / u + 1 / u**3)
    yield further("quartic", "m", -1 / (4 * u**3) + 3 * m2 / u**5)
    yield further("logistic", "m", -1 - 2 * u * sp.exp(-u) + 6 * sp.exp(-u))


@claim("sei/thm5-g", "conditional", r"$\Delta u^{(g)} \sim -2u / \gamma$.")
def g_step() -> Checks:
    """This needs (R)."""
    yield leading("the leading term", location("light").step_series("g", 1), "-2*u/gamma")
    yield by_quadrature("g", -2000 / 1.5)
    yield further("quartic", "g", -u / 2 - m2 / u)
    yield further("logistic", "g", -2 * u + sp.log(4 * sp.pi * u) - 1)


@claim(
    "sei/thm5-moments",
    "conditional",
    r"$S \sim -C\gamma u^{\gamma - 1}$, $J^{(m)} \sim (C\gamma)^2 u^{2\gamma - 2}$ and "
    r"$J^{(g)} \sim C\gamma^2 u^{\gamma - 2}/2$.",
)
def moments() -> Checks:
    """This needs (R)."""
    model = location("light")
    yield leading("$S$", model.score_series(1), "-C*gamma*u^(gamma - 1)")
    yield leading("$J^{(m)}$", model.metric_series("m", 1), "(C*gamma)^2*u^(2*gamma - 2)")
    yield leading("$J^{(g)}$", model.metric_series("g", 1), "C*gamma^2*u^(gamma - 2)/2")


@claim("sei/thm5-gtail", "erratum", r"$g(x) \sim (2C)^{1/2} |x|^{\gamma/2}$.")
def tail_of_g() -> Checks:
    r"""A factor $\operatorname{sgn} x$ is missing. Nothing else suffers, as $J^{(g)}$ holds only
    squares.
    """
    left, right = (location("light").to_normal_series(1, side) for side in (-1, 1))
    yield printed(leading("$g(-u)$", left, "sqrt(2*C)*u^(gamma/2)"))
    yield leading("$g(-u)$, corrected", left, "-sqrt(2*C)*u^(gamma/2)")
    yield leading("$g(u)$", right, "sqrt(2*C)*u^(gamma/2)")


@claim(
    "sei/thm5-table-e",
    "conditional",
    r"e-scoring does not diverge if $\gamma < 2$. It converges linearly only if $\gamma = 2$ and "
    r"$C/J^{(e)} < 1$, and then it does not diverge either.",
)
def e_outcomes() -> Checks:
    r"""This needs (R). The normal has $C/J^{(e)} = 1/2$, so the last check takes a density with the
    tail $e^{-x^2}$ and a flatter peak.
    """
    yield outcome("light", "e", "diverges", gamma > 2)
    yield outcome("light", "e", "converges linearly", sp.Eq(gamma, 2))
    flat_top = sg.LocationModel("exp(-x^4/(30 + x^2))")
    ratio = flat_top.step("e", 1000.0) / 1000
    what = r"$\Delta u/u$ against $-2C/J^{(e)}$, for $\log f = -x^4/(30 + x^2)$"
    yield close(what, ratio, -2 / flat_top.metric("e", 0), 1e-4)


@claim(
    "sei/thm5-table-m",
    "conditional",
    r"m-scoring diverges for no $\gamma$, and never converges linearly.",
)
def m_outcomes() -> Checks:
    """This needs (R)."""
    yield outcome("light", "m", "converges more slowly", sp.true)


@claim(
    "sei/thm5-table-g",
    "conditional",
    r"g-scoring does not diverge if $\gamma > 1$, and converges linearly only then.",
)
def g_outcomes() -> Checks:
    r"""This needs (R). At $\gamma = 1$, $\Delta u/u$ can tend to $-2$ from above, so the first
    condition is sufficient but not necessary.
    """
    yield outcome("light", "g", "converges linearly", gamma > 1)
    yield outcome("light", "g", "diverges", gamma < 1)
    end = location("logistic").iterate("g", 30.0).path[-1]
    yield close("where g-scoring ends for the logistic, from 30", end, 0, 1e-8)
