r"""Sei, Theorem 6: heavy tails

Here $f \sim A|x|^{-\alpha}$ with $\alpha > 2$, under the conditions (R) of the section above. The
engine expands $f \propto (1 + x^2)^{-\alpha/2}$ with $\alpha$ left as a symbol.
"""

import sympy as sp

import symgeom as sg
from derivations.sei.examples import DENSITIES, alpha, gamma, location, x
from derivations.sei.light_tails import further, leading, outcome, u
from symgeom.ledger import Checks, claim, close, equal, overreach, printed, relation


def student_constant() -> sp.Expr:
    """Return the A of Student's density with 5 degrees of freedom, which has α = 6."""
    f = DENSITIES["Student 5"]
    return sp.limit(x**6 * f, x, sp.oo) / sg.expectation(1, f, x, sp.Reals)


@claim("sei/thm6-e", "erratum", r"$\Delta u^{(e)} \sim -A\alpha / (J^{(e)} u)$.")
def e_step() -> Checks:
    """$A$ cancels in $f'/f$. The table and the proof in the paper have it right."""
    student, model = location("Student 5"), location("heavy")
    stated = -student_constant() * 6 / (student.metric_series("e").expr * u)
    yield printed(leading("the leading term, Student 5", student.step_series("e", 1), stated))
    J = model.metric_series("e").expr
    yield leading("the corrected term", model.step_series("e", 1), -alpha / (J * u))
    yield close(
        r"$u\,\Delta u$ by quadrature at 1000, Student 5", 1000 * student.step("e", 1000), -8, 1e-3
    )
    yield further("Student 5", "e", -8 / u + 80 / (3 * u**3))


@claim("sei/thm6-m", "erratum", r"$\Delta u^{(m)} \sim -u / (A\alpha)$.")
def m_step() -> Checks:
    """Again $A$ cancels, and the table and the proof have it right."""
    student = location("Student 5")
    stated = -u / (student_constant() * 6)
    yield printed(leading("the leading term, Student 5", student.step_series("m", 1), stated))
    yield leading("the corrected term", location("heavy").step_series("m", 1), "-u/alpha")
    yield close(
        r"$u/\Delta u$ by quadrature at 1000, Student 5", 1000 / student.step("m", 1000), -6, 1e-3
    )
    yield further("Student 5", "m", -u / 6 - 5 / (18 * u))


@claim("sei/thm6-g", "conditional", r"$\Delta u^{(g)} \sim -\alpha u$.")
def g_step() -> Checks:
    r"""This needs (R). The approach is slow, with a relative error of the order $1/\log u$."""
    yield leading("the leading term", location("heavy").step_series("g", 1), "-alpha*u")
    yield further("Student 5", "g", -6 * u + 21 * u / sp.log(u))
    for power, stated in ((2, -3.108), (8, -4.996)):
        ratio = location("Student 5").step("g", 10.0**power) / 10**power
        yield close(rf"$\Delta u/u$ by quadrature at $10^{power}$, Student 5", ratio, stated, 1e-3)


@claim(
    "sei/thm6-moments",
    "conditional",
    r"$S \sim -\alpha/u$, $J^{(m)} \sim \alpha^2/u^2$ and $J^{(g)} \sim 1/u^2$.",
)
def moments() -> Checks:
    """This needs (R)."""
    model = location("heavy")
    yield leading("$S$", model.score_series(1), "-alpha/u")
    yield leading("$J^{(m)}$", model.metric_series("m", 1), "alpha^2/u^2")
    yield leading("$J^{(g)}$", model.metric_series("g", 1), "1/u^2")


@claim(
    "sei/thm6-gtail",
    "holds",
    r"$g(x) \sim \operatorname{sgn}(x) \sqrt{2(\alpha - 1) \log|x|}$.",
)
def tail_of_g() -> Checks:
    """The approach is slow: for Student 5 at 1000, the formula gives 8.311."""
    left, right = (location("heavy").to_normal_series(1, side) for side in (-1, 1))
    size = sp.sqrt(2 * (alpha - 1) * sp.log(u))
    yield equal("$g(u)$", right.expr, size, right.conditions & (u > 1))
    yield equal("$g(-u)$", left.expr, -size, left.conditions & (u > 1))
    yield close("$g(1000)$ for Student 5", location("Student 5").to_normal(1000), 7.657, 1e-3)


@claim(
    "sei/thm6-table",
    "conditional",
    r"For all $\alpha > 2$, e-scoring can converge but not linearly, m-scoring can converge "
    "linearly, and g-scoring cannot converge globally.",
)
def outcomes() -> Checks:
    """This needs (R), and speaks of far starts only. For Student 5, a g-step first overshoots its
    own start, on the other side, near $u = 11.96$.
    """
    yield outcome("heavy", "e", "converges more slowly", sp.true)
    yield outcome("heavy", "m", "converges linearly", sp.true)
    yield outcome("heavy", "g", "diverges", sp.true)
    ratio = location("Student 5").step("g", 11.9629) / 11.9629
    yield close(r"$\Delta u^{(g)}/u$ at 11.9629", ratio, -2, 1e-4)


@claim(
    "sei/conclusion",
    "conditional",
    "g-scoring works well for light tails, and m-scoring for heavy tails.",
)
def conclusion() -> Checks:
    r"""Light must mean $\gamma > 1$. Far out, a step multiplies $u$ by $1 + \Delta u/u$, and the
    checks bound the size of that factor. See also [the experiment](#scoring-from-far-starts).
    """
    light, heavy = location("light").verdict("g"), location("heavy").verdict("m")
    factor = abs(1 + light.ratio)
    yield relation(r"g-scoring, for $\gamma > 1$", factor, "<", 1, "gamma > 1")
    yield overreach(
        relation(r"g-scoring, for $\gamma = 3/4$", factor.subs(gamma, sp.Rational(3, 4)), "<=", 1)
    )
    yield relation("m-scoring, for a heavy tail", abs(1 + heavy.ratio), "<", 1, heavy.conditions)
