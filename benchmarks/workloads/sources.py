"""Exported Python and JavaScript beside code by hand, large exports, and the explorer's page."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
import sympy as sp
import torch
from generated_c import compiled
from playwright.sync_api import Page, sync_playwright
from timing import Row, compare, timed

import symgeom as sg

jax.config.update("jax_enable_x64", True)

_IN_NODE = """
function byHand(x, c) {  // for `softplus_model` in two variables
    let g0 = x[0], g1 = x[1], G00 = 1, G10 = 0, G11 = 1;
    for (let k = 0; k < c.length; ++k) {
        const u = table[k][1], v = table[k][2];
        const s = 1/(1 + Math.exp(-table[k][0] - u*x[0] - v*x[1])), b = c[k]*s*(1 - s);
        g0 += c[k]*s*u, g1 += c[k]*s*v, G00 += b*u*u, G10 += b*u*v, G11 += b*v*v;
    }
    return Math.log(G00*G11 - G10*G10) - (g0*g0 + g1*g1)/2 - Math.log(2*Math.PI);
}
const points = Array.from({length: 1e5}, (_, k) => [3*Math.sin(k), 3*Math.cos(2*k)]);
function run(f, c = table.map(() => 0.5)) {
    const start = process.cpuUsage();
    let total = 0;
    for (const x of points) total += f(x, c);
    const {user, system} = process.cpuUsage(start);
    return [(user + system)/1e6, total];
}
console.log(JSON.stringify(Array.from({length: 9}, () => [run(logpdf), run(byHand)])));
"""
_REDRAW = """value => {
    state.values[0] = value;
    drawDensity(plots.density);
    plots.density.pen.getImageData(0, 0, 1, 1);  // so that the canvas is painted now
}"""


def softplus_model(table, weights=None) -> sg.GradientModel:
    """Return ‖x‖²/2 + Σ c·softplus(b + w·x), for the rows (b, w) of a table."""
    x = sp.symbols(f"x:{len(table[0]) - 1}", real=True)
    params = () if weights else sp.symbols(f"c:{len(table)}", nonnegative=True)
    arguments = np.array(table) @ np.array([1, *x])
    terms = (c * sp.log(1 + sp.exp(t)) for c, t in zip(weights or params, arguments, strict=True))
    return sg.GradientModel(sp.Add(*(v**2 / 2 for v in x), *terms), x, params)


def _module(model: sg.GradientModel, target: str) -> dict:
    exec(sg.export(model, target), module := {})
    return module


def _by_hand(xp, table, x, c):
    """Return log p for `softplus_model`, from matrix products and a library's determinant."""
    (n, m), W = x.shape, table[:, 1:]
    s = 1 / (1 + xp.exp(-(x @ W.T + table[:, 0])))
    g, outer = x + (c * s) @ W, (W[:, :, None] * W[:, None]).reshape(len(W), -1)
    G = ((c * s * (1 - s)) @ outer).reshape(n, m, m) + xp.eye(m)
    return xp.linalg.slogdet(G)[1] - ((g * g).sum(1) + m * np.log(2 * np.pi)) / 2


def _as_numpy(function, *args) -> np.ndarray:
    return np.asarray(function(*args))


def libraries() -> Iterator[Row]:
    for m, count in ((3, 4), (6, 40)):
        rng = np.random.default_rng(0)
        table, x = rng.normal(size=(count, m + 1)), rng.normal(size=(20_000, m))
        model = softplus_model(table)
        for target, xp in (("numpy", np), ("jax", jax.numpy), ("torch", torch)):
            functions = _module(model, target)["logpdf"], partial(_by_hand, xp, xp.asarray(table))
            args = xp.asarray(x), xp.asarray(np.full(count, 0.5))
            functions = map(jax.jit, functions) if target == "jax" else functions
            ours, theirs = (partial(_as_numpy, function, *args) for function in functions)
            title = f"exported `logpdf` for {target}, {count} ridges, m = {m}, 20,000 rows"
            yield from compare(title, ours, {"by hand": theirs}, rounds=3)


def javascript() -> Iterator[Row]:
    for count in (4, 40):
        table = np.random.default_rng(0).normal(size=(count, 3))
        script = (
            f"{sg.export(softplus_model(table), 'js')}const table = {table.tolist()};{_IN_NODE}"
        )
        output = subprocess.check_output(["node", "--input-type=module"], input=script, text=True)
        (ours, total), (theirs, expected) = np.median(json.loads(output)[2:], axis=0)
        np.testing.assert_allclose(total, expected, rtol=1e-9)
        title = f"exported `logpdf` for JavaScript, {count} ridges, m = 2, 100,000 calls"
        yield Row(title, ours, "by hand", theirs)


def large() -> Iterator[Row]:
    knots = [[sp.Rational(-k, 1000), 1] for k in range(3500)]
    for title, model in {
        "3,500 softplus terms, m = 1": softplus_model(knots, [sp.S(1) / 3500] * 3500),
        "50 weighted softplus terms, m = 10": softplus_model(
            np.random.default_rng(0).normal(size=(50, 11))
        ),
    }.items():
        taken, source = timed(partial(sg.export, model, "c"))
        yield Row(f"export to C, {title}", taken, note=f"{len(source) / 1000:.0f} kB")
        yield Row(f"`cc -O2`, {title}", timed(partial(compiled, source))[0])
        logpdf = _module(model, "jax")["logpdf"]
        args = np.ones((10, len(model.variables))), np.ones(len(model.params))
        gradient = jax.grad(lambda *args, f=logpdf: f(*args).sum(), (0, 1))
        for name, function in (("`logpdf`", logpdf), ("its gradient", gradient)):
            taken = timed(jax.jit(function).lower(*args).compile)[0]
            yield Row(f"compiling {name} in JAX, {title}", taken)


def _redraw_seconds(page: Page, rounds: int = 25) -> float:
    """Return the mean time of the page's thread for the density at a new value."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def clock() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    start = clock()
    for value in np.linspace(0.01, 0.38, rounds):
        page.evaluate(_REDRAW, value)
    return (clock() - start) / rounds


def explorer() -> Iterator[Row]:
    models = {
        "the arctan model": sg.models.arctan(),
        "a log cosh ridge": sg.GradientModel("(x^2 + y^2)/2 + a*log(cosh(x + y))", "x y", "a"),
        "log-sum-exp": sg.GradientModel("x^2 + y^2 + a*log(1 + exp(x) + exp(y))", "x y", "a"),
    }
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        for title, model in models.items():
            taken, made = timed(partial(sg.explore, model))
            size = f"{len(made.html.encode()) / 1000:.0f} kB, of at most 1,000"
            yield Row(f"writing the explorer's page, {title}", taken, target=3, note=size)
            page = browser.new_page()
            page.set_content(made.html)
            page.wait_for_selector(".key")
            yield Row(f"redrawing 200 × 200 points, {title}", _redraw_seconds(page), target=0.03)
            page.close()


WORKLOADS = {f.__name__: f for f in (libraries, javascript, large, explorer)}
