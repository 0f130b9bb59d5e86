"""What the data say of each parameter: whether they determine it, and how well."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from symgeom.errors import ConvergenceError
from symgeom.fitting.factor import factorize
from symgeom.fitting.likelihood import Objective
from symgeom.fitting.scoring import Outcome, Run
from symgeom.numeric.blocks import Array, Mask

_ROWS = 500


def unidentified(objective: Objective, starts: list[Array]) -> Mask:
    """Return the parameters in which the metric is singular, if it is so at every start."""
    every = np.ones(len(starts[0]), dtype=bool)
    sampled = objective.subsample(max(_ROWS, 4 * len(every)))
    nudged = starts[0] + 1e-2 * np.sin(1 + np.arange(len(every)))  # a start may be a special point
    found = every
    for rows, u in [*((sampled, u) for u in [*starts, nudged]), (objective, starts[0])]:
        with suppress(ConvergenceError):
            J = factorize(rows.metric, u, every)
            if not (found := J.moving(J.signs == 0)).any():
                break
    return found


def diagnosed(objective: Objective, run: Run) -> Run:
    """Return the run with the parameters that have no estimate, and failed if there are any."""
    suspects, outcome = np.zeros(len(run.last.u), dtype=bool), run.outcome
    if (degenerate := objective.likelihood.degenerate(run.last.u) & (objective.penalty == 0)).any():
        suspects, outcome = degenerate, Outcome.DEGENERATE
    elif not run.converged:
        late, early = run.last.u, run.path[(len(run.path) - 1) // 2].u
        drift = np.nan_to_num(np.abs(late - early) / (np.abs(late) + np.abs(early)))
        suspects = drift > 0.3 * drift.max()
    elif not objective.is_large and (
        not objective.likelihood.is_concave or outcome is Outcome.NEARLY
    ):
        suspects = _undetermined(objective, run)
        outcome = Outcome.SINGULAR if suspects.any() else outcome
    return replace(run, outcome=outcome, suspects=tuple(np.flatnonzero(suspects).tolist()))


def _undetermined(objective: Objective, run: Run) -> Mask:
    """Return the parameters in which the metric or the Hessian is singular, at an interior end.

    At the boundary that is no failure: a weight of 0 leaves the rest of its term undetermined.
    """
    if np.isnan(errors := standard_errors(objective, run)).any():
        return np.zeros(len(errors), dtype=bool)
    J = factorize(objective.metric, run.last.u, np.ones(len(errors), dtype=bool))
    return np.isinf(errors) | (J.moving(J.signs == 0) & (J.diagonal != 0))


def standard_errors(objective: Objective, run: Run, jacobian: Array | None = None) -> Array:
    """Return them from the Hessian: NaN at the boundary, and infinite where it is not definite.

    With a `jacobian`, they are those of new parameters, by the delta method.
    """
    u = run.last.u
    free = (run.feasible.bounds.room(u) > 0) & ~run.inert
    if objective.is_large and not run.converged:  # the Hessian is slow, and says nothing here
        return np.where(free, np.inf, np.nan)
    if run.weight:
        with suppress(ConvergenceError):
            free[free] = ~_held_by_barrier(objective, run, free)
    errors = np.where(free, np.inf, np.nan)
    if free.any():
        with suppress(ConvergenceError):
            H = factorize(objective.hessian, u, free)
            spread, is_open = np.linalg.inv(H.root)[:, H.signs > 0], H.moving(H.signs < 1)
            if jacobian is not None:
                chain = jacobian[np.ix_(free, free)]
                spread, is_open = chain @ spread, np.abs(chain) @ is_open > 0
            errors[free] = np.where(is_open, np.inf, np.linalg.norm(spread, axis=1))
    return errors / np.sqrt(objective.likelihood.n_rows)


def _held_by_barrier(objective: Objective, run: Run, free: Mask) -> Mask:
    """Return the parameters in which the likelihood would still rise, or the barrier dominates.

    The barrier dominates if it gives most of the curvature that is left once the other parameters
    have adjusted. For nearly collinear parameters that is far less than the diagonal.
    """
    u, slope = run.last.u, run.last.gradient[free]
    bend = run.weight * run.feasible.barrier_derivatives(u)[1]
    total = factorize(lambda u, B: objective.hessian(u, B) + B.T @ bend @ B, u, free)
    variance = (np.linalg.inv(total.root)[:, total.signs > 0] ** 2).sum(axis=1)
    stiffness, own = bend.diagonal()[free], np.abs(total.diagonal)
    return (2 * stiffness * variance > 1) | (2 * stiffness > own) | (slope**2 > 1e-8 * own)
