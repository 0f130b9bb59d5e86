"""What the data say of each parameter: whether they determine it, and how well."""

from contextlib import suppress

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.fitting.factor import Mask, factor
from symgeom.fitting.likelihood import Objective
from symgeom.fitting.scoring import Run
from symgeom.numeric.blocks import Array

_ROWS = 500


def unidentified(objective: Objective, starts: list[Array]) -> Mask:
    """Return the parameters in which the metric is singular, if it is so at every start."""
    every = np.ones(len(starts[0]), dtype=bool)
    sampled = objective.subsample(max(_ROWS, 4 * len(every)))
    nudged = starts[0] + 1e-2 * np.sin(1 + np.arange(len(every)))  # a start may be a special point
    found = every
    for rows, u in [*((sampled, u) for u in [*starts, nudged]), (objective, starts[0])]:
        with suppress(ConvergenceError):
            J = factor(rows.metric, u, every)
            if not (found := J.moving(J.signs == 0)).any():
                break
    return found


def standard_errors(objective: Objective, run: Run) -> Array:
    """Return them from the Hessian: NaN at the boundary, and infinite where it is not definite."""
    u = run.last.u
    free = (run.feasible.bounds.room(u) > 0) & ~run.faded
    if run.weight:
        free[free] = ~_held_by_barrier(objective, run, free)
    errors = np.where(free, np.inf, np.nan)
    if free.any():
        with suppress(ConvergenceError):
            H = factor(objective.hessian, u, free)
            spread = np.linalg.norm(np.linalg.inv(H.root)[:, H.signs > 0], axis=1)
            errors[free] = np.where(H.moving(H.signs < 1), np.inf, spread)
    return errors / np.sqrt(objective.likelihood.n_rows)


def _held_by_barrier(objective: Objective, run: Run, free: Mask) -> Mask:
    """Return the parameters in which the likelihood would still rise, or the barrier is stiff."""
    u, slope = run.last.u, run.last.gradient[free]
    own = np.abs(objective.hessian(u, np.eye(len(u))[:, free]).diagonal())
    stiffness = run.weight * run.feasible.barrier_derivatives(u)[1].diagonal()[free]
    return (stiffness > own) | (slope**2 > 1e-8 * own)
