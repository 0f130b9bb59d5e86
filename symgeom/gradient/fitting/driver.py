"""The stages of a fit: check the data, find a start, score, and report."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from symgeom.errors import ConvergenceError, InputError, SymgeomError, UncertifiedError
from symgeom.gradient import moments
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.fitting.fence import Fence, OpenFence
from symgeom.gradient.fitting.objective import Objective
from symgeom.gradient.fitting.result import Fit, Iterate
from symgeom.gradient.fitting.scoring import Scoring
from symgeom.gradient.fitting.start import find_starts
from symgeom.gradient.rows import Rows
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, as_floats

if TYPE_CHECKING:
    from symgeom.gradient.model import GradientModel

_ROWS_FOR_CHECKS = 500
_MOST_TERMS_WIDENED = 6  # with more, a proof at given values comes near its time limit


def fit_model(
    model: "GradientModel",
    X: Any,
    kind: str,
    start: Any,
    damped: bool,
    penalty: Any,
    assume_convex: bool,
) -> Fit:
    """Do the work of `GradientModel.fit`."""
    objective = Objective(model, Rows(X, model.variables), _weights(model, penalty))
    with np.errstate(all="ignore"):
        if not model.params:
            run = Scoring(objective, OpenFence(model), kind, damped, [objective.at(np.empty(0))])
            return _report(run, model(assume_convex=assume_convex))
        _require_spread(objective)
        fence, starts = _starts(objective, start, assume_convex)
        _require_identified(objective, starts)
        points = (p for p in map(objective.at, starts) if p.value < np.inf)
        runs = []
        for point in points:
            runs.append(Scoring(objective, fence, kind, damped, [point]).run())
            if model.tangents.is_flat or not damped or sum(not run.failure for run in runs) == 2:
                break
        if not runs:
            raise InputError(
                "the likelihood overflows at the start. Rescale the data, or give another start."
            )
        best = min(runs, key=_rank)
        fit = _widened(best) or _report(best, _certified(best, assume_convex))
    if damped and not fit.converged:
        raise ConvergenceError(
            f"{fit.message}. The likelihood may have no maximum on these rows. Try a penalty, "
            "another start, or fewer parameters; `.attempt` holds the last values.",
            fit,
        )
    return fit


def _widened(run: Scoring) -> Fit | None:
    """Go on where a region held the fit back, but values beyond it can still be proved."""
    model, last = run.objective.model, run.path[-1]
    is_large = len(model.split.ridges) + len(model.split.rest) > _MOST_TERMS_WIDENED
    if is_large or run.failure or not run.damped or isinstance(run.fence, OpenFence):
        return None
    fence = OpenFence(model)
    held, signs = (f.bounds.holds_back(last.u, last.gradient) for f in (run.fence, fence))
    if not run.weight and (held == signs).all():
        return None
    wider = Scoring(run.objective, fence, run.kind, True, [*run.path], [*run.lengths])
    with suppress(SymgeomError):
        if model.certificate.holds(wider.just_beyond()) and not wider.run().failure:
            distribution = _certified(wider, False)
            return _report(wider, distribution) if wider.path[-1].value < last.value else None
    return None


def _certified(run: Scoring, assume_convex: bool) -> GradientDistribution:
    """Return the distribution at the end of a run. On the very edge, a proof needs some room."""
    objective, first, last = run.objective, run.path[0], run.path[-1]
    if run.weight and isinstance(run.fence, OpenFence) and not assume_convex:
        for share in (0, 1e-7, 1e-5):
            if objective.model.certificate.holds(u := last.u + share * (first.u - last.u)):
                run.path[-1] = objective.at(u)
                break
    return objective.model(run.path[-1].u, assume_convex=assume_convex)


def _rank(run: Scoring) -> tuple[bool, float]:
    return run.failure is not None, round(run.path[-1].value, 9)


def _weights(model: "GradientModel", penalty: Any) -> Array:
    if hasattr(penalty, "items"):
        named = {getattr(key, "name", key): weight for key, weight in penalty.items()}
        penalty = model.ordered_values({p.name: 0.0 for p in model.params} | named)
    weights, d = as_floats(penalty, "the penalty"), len(model.params)
    if weights.shape not in ((), (d,)) or not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError(f"penalty is {penalty!r}. Give one finite weight ≥ 0, or {d} of them.")
    return np.broadcast_to(weights, d)


def _require_spread(objective: Objective) -> None:
    rows, model = objective.rows, objective.model
    if objective.penalty.any():
        return
    if rows.n < 2 or rows.n * rows.m < len(model.params):
        raise InputError(
            f"{rows.n} row{'s' * (rows.n > 1)} of {rows.m} values is too few rows for "
            f"the parameters {_names(model.params)}. Bring more rows, or add a penalty."
        )
    for column in np.flatnonzero(rows.low == rows.high)[:1]:
        raise InputError(
            f"column {column} ({model.variables[column]}) is constant, and so has no density. "
            "Drop that variable."
        )


def _starts(objective: Objective, start: Any, assume_convex: bool) -> tuple[Fence, list[Array]]:
    model = objective.model
    fence = model.fence if model.fence and not assume_convex else OpenFence(model)
    if start is not None:
        u = np.array(model(start, assume_convex=assume_convex).values)
        is_inside = (fence.bounds.room(u) >= 0).all() and fence.contains(u)
        return fence if is_inside else OpenFence(model), [u]
    if starts := find_starts(objective, fence):
        return fence, starts
    if isinstance(fence, OpenFence):
        reason = ""
        try:
            model(np.ones(len(model.params)))
        except SymgeomError as error:
            reason = f" For one, {error}"
        raise UncertifiedError(f"no starting values could be certified. Give a start.{reason}")
    raise InputError(
        "no certified starting values with a finite likelihood were found. Give a start that meets "
        "model.admissible(), or rescale the data."
    )


def _require_identified(objective: Objective, starts: list[Array]) -> None:
    """Refuse parameters in which the likelihood is flat or unbounded, at every start."""
    rows, every = objective.rows, np.arange(len(objective.penalty))
    if objective.penalty.all():
        return
    sample = rows.subsample(max(_ROWS_FOR_CHECKS, 4 * len(every)))
    centred = sample - sample.mean(axis=0)
    # On rows that lie in a plane, G can grow without bound where the values of g do not change.
    is_planar = linalg.null_support(centred.T @ centred).any()
    moment = moments.gradient_gram if is_planar else moments.g_metric
    nudge = 1e-2 * np.sin(
        1 + every
    )  # a curved model's metric may be singular at a given start alone
    trials = [(u, sample) for u in starts] + [(starts[0] + nudge, sample), (starts[0], None)]
    flat = np.ones(len(every), dtype=bool)
    for u, points in trials:
        if np.isfinite(J := objective.mean(moment, u, sample=points)).all():
            flat = linalg.null_support(J + np.diag(objective.penalty / rows.n))
            if not flat.any():
                return
    cause = (
        "There are too few rows, or columns that depend linearly on each other"
        if is_planar
        else "They repeat each other or have no effect, or a column lies far from 0 for its spread"
    )
    names = _names(np.array(objective.model.params)[flat])
    raise InputError(
        f"the data cannot tell the parameters {names} apart or determine them. {cause}. "
        "Remove a parameter, centre the data, or add a penalty."
    )


def _names(params: Iterable[Any]) -> str:
    names = list(map(str, params))
    return ", ".join(names[:20]) + f" and {len(names) - 20} more" * (len(names) > 20)


def _report(run: Scoring, distribution: GradientDistribution) -> Fit:
    objective, last = run.objective, run.path[-1]
    names = [p.name for p in objective.model.params]
    held = run.fence.bounds.room(last.u) <= 0
    held[run.run_off] = True
    errors = np.full(len(names), np.nan)
    if len(free := np.flatnonzero(~held)):
        hessian = objective.hessian(last.u, free)
        if run.weight:
            held[free] = _held_by_barrier(run, free, hessian)
            hessian = hessian[np.ix_(~held[free], ~held[free])]
        errors[~held] = _standard_errors(objective.rows.n * hessian)
    where = " at the boundary of the certified values" if held.any() else ""
    return Fit(
        distribution=distribution,
        stderr=dict(zip(names, errors.tolist(), strict=True)),
        loglik=last.loglik,
        converged=run.failure is None,
        at_boundary=tuple(name for name, is_held in zip(names, held, strict=True) if is_held),
        history=tuple(
            Iterate(dict(zip(names, point.u.tolist(), strict=True)), point.loglik, length)
            for point, length in zip(run.path, run.lengths, strict=True)
        ),
        method=run.kind,
        n_rows=objective.rows.n,
        message=f"Not converged: {run.failure}" if run.failure else f"Converged{where}",
    )


def _held_by_barrier(run: Scoring, free: NDArray[np.intp], hessian: Array) -> NDArray[np.bool_]:
    """Return the parameters in which the likelihood would still rise, or the barrier is stiff."""
    point, own = run.path[-1], np.abs(hessian.diagonal())
    stiffness = run.weight * run.fence.derivatives(point.u)[1].diagonal()[free]
    return (stiffness > own) | (point.gradient[free] ** 2 > 1e-8 * own)


def _standard_errors(information: Array) -> Array:
    errors = np.full(len(information), np.inf)
    if np.isfinite(information).all():
        firm = ~linalg.null_support(information)
        unit, scale = linalg.unit_diagonal(information)
        errors[firm] = (
            np.sqrt(np.linalg.pinv(unit, 1e-15, hermitian=True).diagonal()[firm]) / scale[firm]
        )
    return errors
