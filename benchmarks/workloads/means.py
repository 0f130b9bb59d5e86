"""Generalized means of few and of many values, beside SciPy and beside NumPy by hand."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise
from timing import Row, compare

import symgeom as sg

SIZES = {"10 values": 10, "1e7 values": 10**7}
SHAPES = {"1e6 rows of 4": ((10**6, 4), 1), "4 columns of 1e6": ((10**6, 4), 0)}
_compare = partial(compare, rounds=3)


def _values(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.1, 5, shape)


def _power(title: str, x: np.ndarray, p: float, w: np.ndarray | None, axis: int) -> Iterator[Row]:
    yield from _compare(
        f"power mean, p = {p}, {title}",
        lambda: sg.generalized_mean(x, sg.Generator.power(p), w, axis),
        {"scipy.stats.pmean": lambda: stats.pmean(x, p, axis=axis, weights=w)},
        1,
    )


def _exponential(
    title: str, x: np.ndarray, tau: float, w: np.ndarray | None, axis: int
) -> Iterator[Row]:
    def peer() -> np.ndarray:
        total = x.shape[axis] if w is None else w.sum()
        return (special.logsumexp(x if tau == 1 else tau * x, axis, w) - np.log(total)) / tau

    yield from _compare(
        f"exponential mean, τ = {tau}, {title}",
        lambda: sg.generalized_mean(x, sg.Generator.exponential(tau), w, axis),
        {"scipy.special.logsumexp": peer},
        1,
    )


def families() -> Iterator[Row]:
    for title, size in SIZES.items():
        x = _values(size)
        for p in (1.7, 2, 0, 0.01):
            yield from _power(title, x, p, None, 0)
        for tau in (1, 0.001):
            yield from _exponential(title, x, tau, None, 0)
        w = x[::-1].copy()
        yield from _power(f"{title}, weighted", x, -2.5, w, 0)
        yield from _exponential(f"{title}, weighted", x, -3, w, 0)


def axes() -> Iterator[Row]:
    for title, (shape, axis) in SHAPES.items():
        yield from _power(title, _values(*shape), 3, None, axis)
        yield from _exponential(title, _values(*shape), 1, None, axis)


def typed() -> Iterator[Row]:
    """Generators as text. The peers by hand check neither the domain nor their rounding."""
    for title, size in SIZES.items():
        x = _values(size)
        yield from _compare(
            f"mean under `(t^3 - 1)/3`, {title}",
            partial(sg.generalized_mean, x, "(t^3 - 1)/3"),
            {"scipy.stats.pmean": partial(stats.pmean, x, 3)},
            1,
        )
        yield from _compare(
            f"mean under `log(exp(t) - 1)`, {title}",
            partial(sg.generalized_mean, x, "log(exp(t) - 1)"),
            {"NumPy by hand": lambda x=x: np.logaddexp(0, np.log(np.expm1(x)).mean())},
            warm_up=2 * (size > 10),
        )

    def h(t: np.ndarray, y: np.ndarray | float = 0) -> np.ndarray:
        return t + np.sin(t) / 2 - y

    def by_search(x: np.ndarray) -> np.ndarray:
        bracket = x.min(axis=-1), x.max(axis=-1)
        return elementwise.find_root(h, bracket, args=(h(x).mean(axis=-1),)).x

    for title, x in {"10 values": _values(10), "1e5 rows of 4": _values(10**5, 4)}.items():
        yield from _compare(
            f"mean under `t + sin(t)/2`, which has no inverse in closed form, {title}",
            partial(sg.generalized_mean, x, "t + sin(t)/2"),
            {"NumPy with SciPy's `find_root`": partial(by_search, x)},
        )


WORKLOADS = {"families": families, "axes": axes, "typed": typed}
