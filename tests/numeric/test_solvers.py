import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symgeom.numeric import linalg
from symgeom.numeric.barrier import MatrixInequality
from symgeom.numeric.blocks import for_blocks
from symgeom.numeric.newton import bounded_step

seeds = st.integers(0, 10**6).map(np.random.default_rng)


def definite(rng, *shape):
    root = rng.normal(size=(*shape, shape[-1] + 2))
    return root @ root.swapaxes(-1, -2)


@given(seeds, st.integers(1, 7))
def test_batched_algebra_matches_lapack(rng, m):
    G = definite(rng, 5, m)
    L = linalg.cholesky(G.transpose(1, 2, 0))
    np.testing.assert_allclose(linalg.log_determinant(L), np.linalg.slogdet(G)[1], atol=1e-10)
    inverse = np.linalg.inv(np.linalg.cholesky(G)).transpose(1, 2, 0)
    np.testing.assert_allclose(linalg.invert_lower(L), inverse, atol=1e-10)


@given(seeds, st.integers(1, 9))
def test_a_bounded_step_meets_the_optimality_conditions(rng, d):
    hessian, gradient, side = definite(rng, d), 3 * rng.normal(size=d), rng.integers(-1, 2, d)
    room = np.where(side == 0, np.inf, rng.choice([0, 0.1, 1], d))
    step = bounded_step(np.linalg.cholesky(hessian).T, gradient, side, room)
    slope, slack = gradient + hessian @ step, side * step + room
    assert (slack >= 0).all()
    np.testing.assert_allclose(slope[slack > 0], 0, atol=1e-9)
    assert (side * slope >= -1e-9).all()


def test_the_matrix_barrier_has_the_derivatives_of_its_values():
    directions, owners = np.array([[1.0, 1], [1, -2]]), np.array([0, 0, 1, 1])
    tangents = np.array([np.eye(2), [[0, 1], [1, 0]], np.zeros((2, 2))])
    slopes = np.array([[0, 0, 0], [0, 0, 0.25], [0, 1, -1], [0, 0, 1]])

    def at(u):
        inequality = MatrixInequality(np.tensordot(u, tangents, 1), directions, slopes @ u, owners)
        value, levels = inequality.centre()
        return value, *inequality.derivatives(levels, tangents, slopes)

    u, h = np.array([3.0, 0.2, 0.0]), 1e-3
    sides = [(at(u + h * e), at(u - h * e)) for e in np.eye(3)]
    for order in (0, 1):
        differences = [(high[order] - low[order]) / (2 * h) for high, low in sides]
        np.testing.assert_allclose(at(u)[order + 1], differences, rtol=3e-3, atol=1e-3)


def test_threads_cover_every_row_once_and_pass_errors_on(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    seen = []
    for_blocks(lambda block: seen.extend(range(1000)[block]), 1000, 7, parallel=True)
    assert sorted(seen) == list(range(1000))
    with pytest.raises(ZeroDivisionError):
        for_blocks(lambda block: 1 / (block.start - 70), 1000, 7, parallel=True)


def test_threads_may_call_for_more_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    seen = []
    for_blocks(lambda _: for_blocks(seen.append, 100, 1, parallel=True), 100, 1, parallel=True)
    assert len(seen) == 100 * 100


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_has_threads_of_its_own():
    script = """
import os, threading
from symgeom.numeric.blocks import for_blocks
def meet():
    both = threading.Barrier(2, timeout=60)
    for_blocks(lambda _: both.wait(), 2, 1, parallel=True)
meet()
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
meet()
"""
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | {"OMP_NUM_THREADS": "2"})
    assert done.returncode == 0
