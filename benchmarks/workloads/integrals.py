"""Means under a model, beside JAX with Gauss–Hermite nodes.

The peer is told the answer beforehand, and so needs no estimate of its error. It takes the fewest
nodes that reach our tolerance: in x, about the median and at the best of several scales, or in the
reference's space, whichever is quicker. Its nodes are an argument of the compiled function.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import peers
from scipy.special import roots_hermitenorm
from small_models import CASES, Case, Columns, dot, inverted, normal, slopes
from timing import Job, Row, compare, seconds

TOLERANCE, MOST_NODES = 1e-7, 2_000_000
SCALES = 0.35, 0.42, 0.5, 0.6, 0.7, 0.85, 1.0
COUNTS = np.unique(np.geomspace(8, 250, 32).astype(int))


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


def quickest_peer(quantity: str, case: Case, dist: Any, is_right: Any) -> tuple[str, Job]:
    def mean(u: Any, x: Columns, weights: Any) -> Any:
        return (
            jnp.stack(jnp.broadcast_arrays(*integrand(quantity, case, list(u), x), weights)[:-1])
            @ weights
        )

    def in_x(u: Any, x: Any, log_weights: Any) -> Any:
        return mean(u, list(x), jnp.exp(log_weights + case.logpdf(u, x)))

    def in_reference(u: Any, z: Any, log_weights: Any) -> Any:
        return mean(u, case.newton(u, list(case.from_normal(z))), jnp.exp(log_weights))

    centre, eye = dist.from_normal(np.zeros((1, case.m))), np.eye(case.m)
    axes = (dist.from_normal(eye) - dist.from_normal(-eye)).T / 2

    def placed(count: int, scale: float | None) -> tuple[Any, Any]:
        z, logs = rule(count, case.m)
        if scale is None:
            return z, logs
        return centre.T + scale * axes @ z, logs - normal(z).sum(axis=0) + np.linalg.slogdet(
            scale * axes
        )[1]

    jobs = {}
    for where, f, scales in ("x", in_x, SCALES), ("the reference's space", in_reference, [None]):
        in_blocks = partial(by_blocks, jax.jit(f), case.u)
        most = min([MOST_NODES, *(count**case.m for count, _ in jobs.values())])
        for count, scale in product(COUNTS[COUNTS**case.m <= most], scales):
            if is_right(in_blocks(*(nodes := placed(count, scale)))):
                jobs[f"JAX, {count} nodes an axis in {where}"] = count, peers.on(f, case.u, *nodes)
                break
    return min(
        ((name, job) for name, (_, job) in jobs.items()),
        key=lambda pair: (pair[1](), seconds(pair[1], 3))[1],
    )


def by_blocks(f: peers.Function, u: Any, nodes: Any, log_weights: Any) -> Any:
    """Sum over blocks of one size, so that the search for a rule compiles once."""
    size, kept = 2048, log_weights > log_weights.max() - 200
    nodes, log_weights, room = nodes[:, kept], log_weights[kept], -kept.sum() % size
    nodes = np.pad(nodes, [(0, 0), (0, room)], "edge")
    log_weights = np.pad(log_weights, (0, room), constant_values=-np.inf)
    blocks = (slice(k, k + size) for k in range(0, len(log_weights), size))
    return sum(np.asarray(f(u, nodes[:, block], log_weights[block])) for block in blocks)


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

        peer = dict([quickest_peer(quantity, case, dist, is_right)])
        title = f"{name}, m = {case.m}, d = {len(case.u)}: {quantity}"
        yield from compare(title, jobs[quantity], peer, 2, agree=agree, warm_up=0.5, rounds=3)


WORKLOADS = {
    "arctan": partial(means, "arctan", "g-metric", "dual connection"),
    "space": partial(means, "space", "g-metric", "dual connection", "cov", "entropy"),
    "plane": partial(means, "plane", "g-metric", "dual connection"),
    "line": partial(means, "line", "g-metric", "dual connection", "cov"),
}
