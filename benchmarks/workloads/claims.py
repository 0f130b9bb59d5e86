"""`verify`, `check`, `expectation`, the general identities and the asymptotics.

sympy remembers its results, so each job is timed once, on its first call and with sympy's cache
cleared. A row for `sg.verify` or a command includes the start of its worker processes.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import sympy as sp
from sympy.core.cache import clear_cache
from timing import Row, timed

import symgeom as sg
from symgeom.algebra.worker import _end_all as end_workers
from symgeom.verification.driver import limited_verify

_NESTED = "log(1 + exp(a*x + b*tanh(c*x + y)))"
_POWERS = "(a + b + c + x + y)^8"

# Each line is two equal sides. The symbols p and q are positive, and n is a positive whole number.
EQUATIONS = {
    "8 short identities": """
        (x + y)^3; x^3 + 3*x^2*y + 3*x*y^2 + y^3
        1/(p*(p + 1)); 1/p - 1/(p + 1)
        log(p*q^2); log(p) + 2*log(q)
        sin(x + y); sin(x)*cos(y) + cos(x)*sin(y)
        tanh(x); 2/(1 + exp(-2*x)) - 1
        gamma(p + 2)/gamma(p); p*(p + 1)
        diff(log(1 + exp(x)), x, 2); exp(x)/(1 + exp(x))^2
        diff(-(x - a)^2/(2*p^2) - log(p), p); ((x - a)^2 - p^2)/p^3
    """,
    "6 integrals, sums and limits": """
        Integral(x^2*exp(-p*x), (x, 0, oo)); 2/p^3
        Integral(x^2*exp(-(x - a)^2/(2*p^2)), (x, -oo, oo)); sqrt(2*pi)*p*(a^2 + p^2)
        Integral(log(x)*x^p, (x, 0, 1)); -1/(p + 1)^2
        Sum(k^3, (k, 1, n)); n^2*(n + 1)^2/4
        Sum(k*p^k/k!, (k, 0, oo)); p*exp(p)
        Limit((1 + x/t)^t, t, oo); exp(x)
    """,
    "a power of 495 terms": f"{_POWERS}; {sp.expand(sg.parse(_POWERS))}",
    "a third derivative in 5 symbols": (
        f"diff({_NESTED}, x, x, y); {sg.parse(_NESTED).diff(*sp.symbols('y x x', real=True))}"
    ),
}
SYMBOLS = [*sp.symbols("p q", positive=True), sp.Symbol("n", integer=True, positive=True)]
SHAPES = "A[n,n] C[p,p] U[n,p] V[p,n] x[n] m[n]"
WOODBURY = "inv(A + U*C*V) = inv(A) - inv(A)*U*inv(inv(C) + V*inv(A)*U)*V*inv(A)"

# Claims that sympy cannot state: the claim, its condition, its shapes, and its verdict.
STATEMENTS = {
    "an inequality": ("log(1 + x) >= x/(1 + x)", "x > -1", "", "proved"),
    "a false inequality": ("log(1 + x) >= x - x^2/2", "x > -1", "", "refuted"),
    "Woodbury's identity, any size": (WOODBURY, None, SHAPES, "proved"),
    "a mean under a law": ("E[log(X)] = digamma(k) + log(b)", "X ~ Gamma(k, b)", "", "proved"),
    "the variance of a quadratic form": (
        "Var[x.T*x] = 2*trace(A*A) + 4*m.T*A*m",
        "x ~ Normal(m, A)",
        SHAPES,
        "proved",
    ),
    "Stirling's formula": ("n! = sqrt(2*pi*n)*(n/E)^n*(1 + O(1/n))", "n -> oo", "", "proved"),
}

# True steps of a paper, in which @ is a whole number from 2 and # is the next one.
STEPS = r"""
    (x + @)(x - #) = x^2 - x - @ \cdot #
    \frac{1}{x + @} - \frac{1}{x + #} = \frac{1}{(x + @)(x + #)}
    \frac{d}{dx} \log(1 + e^{@ x}) = \frac{@}{1 + e^{-@ x}}
    \int_0^\infty x e^{-@ x} \, dx = \frac{1}{@^2}
    \int_0^1 x^{@} (1 - x) \, dx = \frac{1}{# (# + 1)}
    \sum_{k=1}^n (@ k + 1) = n + \frac{@ n (n + 1)}{2}
    \sum_{i=1}^n (y_i - @)^2 = \sum_{i=1}^n y_i^2 - 2 \cdot @ \sum_{i=1}^n y_i + @^2 n
    \lim_{t \to 0} \frac{\sin(@ t)}{t} = @
    \operatorname{Var}(@ X + #) = @^2 \operatorname{Var}(X)
    e^{@ x} \geq 1 + @ x
"""
DENSITIES = {
    "normal": "exp(-x^2/2)",
    "quartic": "exp(-x^4)",
    "logistic": "1/cosh(x/2)^2",
    "Student t, 5": "(1 + x^2/5)^-3",
}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


def _cold(job: Callable[[], Any]) -> tuple[float, Any]:
    clear_cache()
    return timed(job)


def _verdicts(verify: Callable[..., sg.Verdict], rows: list[list[str]]) -> set[str]:
    return {verify(lhs, rhs).verdict for lhs, rhs in rows}


def _in_process(lhs: str, rhs: Any = None, assuming: Any = None, symbols: Any = SYMBOLS) -> Any:
    return limited_verify(lhs, rhs, assuming, symbols, 25)


def _by_simplify(rows: list[list[str]]) -> list[bool]:
    sides = ([sg.parse(side, SYMBOLS, exact=True).doit() for side in row] for row in rows)
    return [sp.simplify(lhs - rhs) == 0 for lhs, rhs in sides]


def verify() -> Iterator[Row]:
    """A running worker does what `_in_process` does."""
    first = [["Integral(sin(u)^2, (u, 0, v))", "v/2 - sin(2*v)/4"]]
    _verdicts(_in_process, first), _by_simplify(first)  # sympy imports much on demand
    for title, text in EQUATIONS.items():
        rows = [line.split(";") for line in _lines(text)]
        ours, verdicts = _cold(partial(_verdicts, _in_process, rows))
        theirs, shown = _cold(partial(_by_simplify, rows))
        assert verdicts == {"proved"}, title
        note = "" if all(shown) else f"sympy shows {sum(shown)} of them"
        yield Row(f"`verify`, {title}", ours, "sympy's `simplify`", theirs, 2, note)
    for title, (claim, condition, shapes, expected) in STATEMENTS.items():
        ours, found = _cold(partial(_in_process, claim, None, condition, shapes))
        assert found.verdict == expected, title
        yield Row(f"`verify`, {title}", ours, target=25)


def start() -> Iterator[Row]:
    rows = [line.split(";") for line in _lines(EQUATIONS["8 short identities"])]

    def in_a_new_worker() -> set[str]:
        verdicts = _verdicts(partial(sg.verify, symbols=SYMBOLS), rows)
        end_workers()  # only then does their time count
        return verdicts

    ours, verdicts = timed(in_a_new_worker)
    assert verdicts == {"proved"}
    yield Row("`sg.verify`, the 8 short identities in a new worker", ours)
    lhs, rhs = "sin(2*x)", "2*sin(x)*cos(x)"
    script = f"from sympy import *; x = Symbol('x'); assert simplify({lhs} - {rhs}) == 0"
    ours, theirs = (
        timed(partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True))[0]
        for words in (["-m", "symgeom", "verify", lhs, rhs], ["-c", script])
    )
    yield Row("`symgeom verify`, one identity", ours, "a script with sympy's `simplify`", theirs)


def paper() -> Iterator[Row]:
    steps = [
        step.replace("@", str(k)).replace("#", str(k + 1))
        for k in range(2, 22)
        for step in _lines(STEPS)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paper.tex")
        path.write_text("\n".join(f"Next,\n\\[ {step} \\]" for step in steps))
        ours, (found, _) = timed(lambda: (sg.check(path), end_workers()))
    counts = Counter(step.verdict for step in found)
    assert counts["proved"] + counts["supported"] == len(steps), counts
    note = f"{counts['proved']} proved; the time of all workers together"
    yield Row(f"`sg.check`, a paper of {len(steps)} steps", ours, target=120, note=note)


def expectation() -> Iterator[Row]:
    x, a, b = sp.symbols("x a b", positive=True)
    t, m = sp.symbols("t m", real=True)
    gamma = b**a * x ** (a - 1) * sp.exp(-b * x) / sp.gamma(a)
    normal = sp.exp(-((t - m) ** 2) / (2 * b**2)) / (b * sp.sqrt(2 * sp.pi))
    point = {a: 2.3, b: 0.7, m: -0.4}
    for title, f, density, (variable, *ends) in [
        ("x² under a gamma law", x**2, gamma, (x, 0, sp.oo)),
        ("x log x under a gamma law", x * sp.log(x), gamma, (x, 0, sp.oo)),
        ("x⁸ under a normal law", t**8, normal, (t, -sp.oo, sp.oo)),
    ]:
        ours, value = _cold(partial(sg.expectation, f, density, variable, sp.Interval(*ends)))
        theirs, other = _cold(partial(sp.integrate, f * density, (variable, *ends)))
        assert abs((value / other).subs(point).evalf() - 1) < 1e-9, title
        yield Row(f"`sg.expectation`, {title}", ours, "sympy's `integrate`", theirs, 2)


def identities() -> Iterator[Row]:
    for reference in ("normal", "any"):
        ours, verdicts = _cold(
            lambda r=reference: _verdicts(_in_process, list(sg.calculus.identities(r).values()))
        )
        assert verdicts == {"proved"}
        yield Row(f"the general identities, with reference {reference!r}", ours, target=25)


def asymptotics() -> Iterator[Row]:
    """Each time includes reading and checking the density, and is that of the slowest metric."""

    def step(density: str, kind: str) -> float:
        return sg.LocationModel(density).step(kind, 100)

    def series(density: str, kind: str) -> Any:
        return sg.LocationModel(density).step_series(kind, terms=3)

    step("1/(1 + x^2)", "g")  # loads the modules that are imported on first use
    for name, density in DENSITIES.items():
        for title, job, limit in (("a step at u = 100", step, 1), ("its series", series, 10)):
            slowest = max(_cold(partial(job, density, kind))[0] for kind in "emg")
            yield Row(f"`LocationModel`, {name}: {title}", slowest, target=limit)
    model = sg.models.arctan()
    ours, _ = _cold(partial(sg.cumulant_series, model, model.variables[:1] * 4, "epsilon", 2))
    yield Row("`cumulant_series`, a fourth cumulant to second order", ours, target=120)


WORKLOADS = {
    job.__name__: job for job in (verify, start, paper, expectation, identities, asymptotics)
}
