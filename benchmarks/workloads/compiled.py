"""`sg.compile` beside other compilers of formulas, and what its guard costs.

The peers compute each formula as it is written, with no bound on the error.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import peers
import sympy as sp
from jax.scipy import special
from timing import Row, compare, seconds, timed, warm

import symgeom as sg

ORDINARY = [
    "x^3 - 2*x*y + y^2",
    "exp(-(x - y)^2/2)/sqrt(2*pi)",
    "log(1 + exp(0.7*x + y))",
    "x^2/2 + log(cosh(x - y))",
    "log(exp(x) + exp(y) + exp(x*y))",
    "sqrt(x^2 + y^2)*sin(x)/(1 + y^2)",
    "erfc(x + y/2)/2",
    "loggamma(1 + x^2) - y",
]
FLAGGED = [
    ("x^y*exp(-x)/y!", 200, 300),
    ("sqrt(x + 1) - sqrt(x)", 1e14, 2e14),
    ("log(x + 1) - log(x)", 1e14, 2e14),
    ("loggamma(x + 1) - x*log(x) + x", 1e14, 2e14),
    ("sin(x)^2 + cos(x)^2 - 1", 1, 2),
]
XY = sp.symbols("x y")


def normal(n: int) -> Any:
    return np.random.default_rng(0).normal(size=(n, 2))


def others(expr: sp.Expr, points: Any) -> dict[str, Any]:
    on_jax = sp.lambdify(XY, expr, [{"erfc": special.erfc, "loggamma": special.gammaln}, "jax"])
    return {
        "`sympy.lambdify`": peers.lambdified(expr, XY, points),
        "symengine, LLVM": peers.symengined(expr, XY, points),
        "jitted JAX": peers.on(lambda columns: on_jax(*columns), jnp.asarray(points.T)),
    }


def against_the_best(title: str, formula: str, points: Any) -> Row:
    """Return the row of the quickest peer, with the time of a kernel that has no guard."""
    expr = sg.parse(formula)
    expr = expr.xreplace({s: sp.Symbol(s.name) for s in expr.free_symbols})
    guarded, plain = (partial(sg.compile(expr, XY, guard=on), points) for on in (True, False))
    warm(plain, 0.3)
    rows = compare(
        title, guarded, others(expr, points) | {"no guard": plain}, warm_up=0.3, rounds=3
    )
    *rows, unguarded = rows
    best = min(rows, key=lambda row: row.peer_seconds)
    notes = [f"{row.peer} {row.peer_seconds / row.seconds:.1f}×" for row in rows if row is not best]
    notes.append(f"the guard takes {best.seconds / unguarded.peer_seconds:.1f} times as long")
    return replace(best, note="; ".join(notes))


def large() -> Iterator[Row]:
    for formula in ORDINARY:
        yield against_the_best(f"`{formula}`, 1,000,000 points", formula, normal(1_000_000))


def small() -> Iterator[Row]:
    for n in 1, 100:
        yield against_the_best(f"`{ORDINARY[4]}`, {n} point{'s' * (n > 1)}", ORDINARY[4], normal(n))


def hessian(m: int = 6) -> Iterator[Row]:
    """Many outputs that share their parts, from the expression to the first values and warm."""
    x, points = sp.symbols(f"x:{m}"), np.random.default_rng(0).normal(size=(100_000, m))
    psi = sp.log(sum(map(sp.exp, x))) + sp.sqrt(1 + sum(v**2 for v in x))
    entries, columns = list(sp.hessian(psi, x)), points.T.copy()
    ours, kernel = timed(lambda: (kernel := sg.compile(entries, x), kernel(points[:100]))[0])
    theirs, function = timed(lambda: sp.lambdify(x, entries, cse=True))
    title = f"a Hessian of {m * m} entries"
    yield Row(f"{title}: to its first values", ours, "`sympy.lambdify`", theirs)
    peer = {"`sympy.lambdify`": lambda: np.transpose(function(*columns))}
    yield from compare(f"{title}, 100,000 points", partial(kernel, points), peer, warm_up=2)


def flagged() -> Iterator[Row]:
    for formula, low, high in FLAGGED:
        points = np.random.default_rng(0).uniform(low, high, (200, 2))
        job = partial(sg.compile(formula, "x y"), points)
        job()
        yield Row(f"`{formula}` near {low:g}: one point that the guard flags", seconds(job) / 200)


WORKLOADS = {"large": large, "small": small, "hessian": hessian, "flagged": flagged}
