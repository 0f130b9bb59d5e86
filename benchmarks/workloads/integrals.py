"""Means under a model, beside JAX with Gauss–Hermite nodes.

The peer is told the answer beforehand, and so needs no estimate of its error. It takes the fewest
nodes from which on it meets our tolerance: in x, about the median and at the best of five scales,
or in the reference's space, whichever is quicker. Placing the nodes is not timed.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, pairwise, product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
from scipy.special import roots_hermitenorm
from small_models import CASES, ByPoint, Case, Columns, dot, inverted, normal, slopes
from timing import Job, Row, compare, seconds

TOLERANCE, MOST_NODES, BLOCK = 1e-7, 500_000, 2048
SCALES = 0.35, 0.45, 0.6, 0.8, 1.0
COUNTS = np.unique(np.geomspace(8, 100, 21).astype(int))


def integrand(quantity: str, case: Case, u: Any, x: Columns) -> list[Any]:
    """Return the distinct entries. A dual connection's are by pairs a ≤ b, and then by c."""
    if quantity == "entropy":
        return [-case.logpdf(u, x)]
    if quantity == "cov":
        return [*x, *(a * b for a, b in combinations_with_replacement(x, 2))]
    inverse, m, d = inverted(case.jet(u, x)[1])[1], range(case.m), range(len(u))
    tangents = partial(slopes, lambda v: case.jet(v, x))

    def relative(g: Columns, G: list[Columns]) -> Any:
        return g, [[dot(row, column) for column in G] for row in inverse]

    def paired(s: Any, t: Any) -> Any:
        return dot(s[0], t[0]) + sum(s[1][i][j] * t[1][j][i] for i in m for j in m)

    first = [relative(*t) for t in tangents(u)]
    if quantity == "g-metric":
        return [paired(s, t) for s, t in combinations_with_replacement(first, 2)]
    second, entries = slopes(tangents, u), []
    for a, b in combinations_with_replacement(d, 2):
        (g, B), A, C = relative(*second[a][b]), first[a][1], first[b][1]
        AC = [[sum(A[i][k] * C[k][j] for k in m) for j in m] for i in m]
        entries += [paired((g, [[B[i][j] - 2 * AC[i][j] for j in m] for i in m]), t) for t in first]
    return entries


def distinct(quantity: str, dist: Any, tolerance: float | None = None) -> Any:
    """Return our result in the peer's form."""
    if quantity == "entropy":
        return dist.entropy(tolerance)
    if quantity == "cov":
        mean, cov = dist.mean(tolerance), dist.cov(tolerance)
        return np.r_[mean, (cov + np.outer(mean, mean))[np.triu_indices(len(mean))]]
    found = (
        dist.metric("g", None, tolerance)
        if quantity == "g-metric"
        else dist.connection(True, None, tolerance)
    )
    return found[np.triu_indices(len(found))].ravel()


def rule(count: int, m: int) -> tuple[Any, Any]:
    """Return standard normal nodes of shape (m, n), and the logarithms of their weights."""
    t, w = roots_hermitenorm(count)
    nodes, logs = (np.reshape(np.meshgrid(*[v] * m), (m, -1)) for v in (t, np.log(w / w.sum())))
    return nodes, logs.sum(axis=0)


def in_x(quantity: str, case: Case, u: Any, x: Any, log_weights: Any) -> Any:
    weights = jnp.exp(log_weights + case.logpdf(u, x))
    return weighted(integrand(quantity, case, list(u), list(x)), weights)


def in_reference(quantity: str, case: Case, u: Any, z: Any, log_weights: Any) -> Any:
    x = case.newton(u, list(case.from_normal(z)))
    return weighted(integrand(quantity, case, list(u), x), jnp.exp(log_weights))


def weighted(entries: list[Any], weights: Any) -> Any:
    return jnp.stack([jnp.broadcast_to(entry, weights.shape) for entry in entries]) @ weights


def placed(dist: Any, count: int, scale: float | None) -> tuple[Any, Any]:
    """Return nodes and log weights: in x at some scale, or else in the reference's space."""
    z, logs = rule(count, m := len(dist.model.variables))
    if scale is None:
        return z, logs
    centre, eye = dist.from_normal(np.zeros((1, m))), np.eye(m)
    axes = scale * (dist.from_normal(eye) - dist.from_normal(-eye)).T / 2
    return centre.T + axes @ z, logs - normal(z).sum(axis=0) + np.linalg.slogdet(axes)[1]


def tuned_peers(quantity: str, case: Case, dist: Any, is_right: Any) -> dict[str, Job]:
    """Return the quickest rule that is right, and not by chance: the next must be right too."""
    found, counts = [], COUNTS[COUNTS**case.m <= MOST_NODES]
    for form, scales in (in_x, SCALES), (in_reference, [None]):
        of_block = partial(jax.jit(partial(form, quantity, case)), case.u)

        def total(count: int, scale: float | None, of_block: Any = of_block) -> Any:
            return np.sum(list(map(of_block, *blocks(*placed(dist, count, scale), BLOCK))), axis=0)

        for pair, scale in product(pairwise(counts), scales):
            if all(is_right(total(count, scale)) for count in pair):
                nodes, counts = placed(dist, pair[0], scale), counts[counts <= pair[1]]
                (job := compiled(partial(form, quantity, case), case.u, *nodes))()
                where = "x" if scale else "the reference's space"
                name = f"JAX in forward mode, {pair[0]} nodes an axis in {where}"
                found.append((seconds(job, 3), name, job, form, nodes))
                break
    _, name, job, form, nodes = min(found, key=lambda entry: entry[0])
    if len(case.u) > 1:
        return {name: job}
    usual = compiled(partial(form, quantity, ByPoint(**vars(case))), case.u, *nodes)
    return {name: job, "JAX with jax.hessian, the same nodes": usual}


def blocks(nodes: Any, log_weights: Any, size: int) -> tuple[Any, Any]:
    """Split a rule into blocks of one size, which stay in the cache and share one compilation."""
    room = -len(log_weights) % size
    nodes = np.pad(nodes, [(0, 0), (0, room)], "edge").reshape(len(nodes), -1, size)
    log_weights = np.pad(log_weights, (0, room), constant_values=-np.inf)
    return nodes.swapaxes(0, 1), log_weights.reshape(-1, size)


def compiled(f: peers.Function, u: Any, nodes: Any, log_weights: Any) -> Job:
    def total(u: Any, *parts: Any) -> Any:
        return jax.lax.map(lambda block: f(u, *block), parts).sum(axis=0)

    if len(log_weights) <= 4 * BLOCK:
        return peers.on(f, u, nodes, log_weights)
    return peers.on(total, u, *blocks(nodes, log_weights, BLOCK))


def means(name: str, *quantities: str) -> Iterator[Row]:
    dist = (case := CASES[name]).model()(case.values)
    jobs = {
        "g-metric": partial(dist.metric, "g"),
        "dual connection": partial(dist.connection, dual=True),
        "cov": dist.cov,
        "entropy": dist.entropy,
    }
    for quantity in quantities:
        exact = distinct(quantity, dist, TOLERANCE / 100)

        def is_right(found: Any, exact: Any = exact) -> bool:
            return np.abs(found - exact).max() <= TOLERANCE * np.abs(exact).max()

        def agree(theirs: Any, _: Any, quantity: str = quantity, is_right: Any = is_right) -> None:
            assert all(map(is_right, [theirs, distinct(quantity, dist)]))

        peer = tuned_peers(quantity, case, dist, is_right)
        title = f"{name}, m = {case.m}, d = {len(case.u)}: {quantity}"
        yield from compare(title, jobs[quantity], peer, 2, agree=agree, warm_up=0.7, rounds=3)


WORKLOADS = {
    "arctan": partial(means, "arctan", "g-metric", "dual connection"),
    "space": partial(means, "space", "g-metric", "cov"),
    "plane": partial(means, "plane", "g-metric", "dual connection", "entropy"),
    "line": partial(means, "line", "g-metric"),
}
