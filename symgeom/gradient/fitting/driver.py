"""The stages of a gradient model's fit: check the data, start, score, certify and report."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symgeom.errors import ConvergenceError, InputError, SymgeomError, UncertifiedError, listed
from symgeom.fitting.direction import Direction, SampledMetric
from symgeom.fitting.feasible import FeasibleSet
from symgeom.fitting.inference import standard_errors, unidentified
from symgeom.fitting.likelihood import Objective
from symgeom.fitting.multistart import first_point, maximize
from symgeom.fitting.result import Fit, report
from symgeom.fitting.scoring import NEARLY, Outcome, Run, plain_scoring
from symgeom.fitting.starts import find_starts
from symgeom.gradient import integrands
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import Dataset, require_signs
from symgeom.gradient.distribution import METRICS, GradientDistribution
from symgeom.gradient.fitting import kinks
from symgeom.gradient.fitting.centring import Centring, centring_for
from symgeom.gradient.fitting.feasible import SearchedSet
from symgeom.gradient.fitting.likelihood import ArrayLikelihood, GradientLikelihood
from symgeom.gradient.indexed.array_model import ArrayModel
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, as_floats

_MANY, _MOST = 32, 4096  # parameters of an array program
_MOST_NAMES = 20


class FitOptions(NamedTuple):
    """The arguments of `GradientModel.fit` beside the data."""

    kind: str
    start: Any
    damped: bool
    penalty: Any
    assume_convex: bool


def fit_model(model: ModelBase, rows: Dataset, options: FitOptions) -> Fit[GradientDistribution]:
    """Do the work of `GradientModel.fit`."""
    kind, start, damped, penalty, assume_convex = options
    weights = penalty_weights(model, penalty)
    _require_support(model, rows)
    if model.params and not weights.any():
        _require_spread(model, rows)
    if start is not None or not model.params:
        start = np.array(GradientDistribution(model, start, assume_convex).values)
    with np.errstate(all="ignore"):
        has_forms = damped and not isinstance(model, ArrayModel)
        centring = centring_for(model, rows, weights) if has_forms else None
        inner = (centring.model, centring.rows) if centring else (model, rows)
        likelihood, is_large = _likelihood(*inner, kind, damped)
        objective = Objective(likelihood, weights / rows.n, is_large)
        start = centring.centred(start) if centring and start is not None else start
        run, distribution = _estimate(likelihood, objective, start, damped, assume_convex)
        jacobian = centring.jacobian(run.last.u) if centring else None
        errors = standard_errors(objective, run, jacobian)
        if centring:
            run = _uncentred(centring, objective, run)
            distribution = GradientDistribution(model, run.last.u, assume_convex)
    fit = report(run, distribution, errors, rows.n, "m" if is_large else kind, "Gradient model")
    if damped and not fit.converged:
        names = listed((model.params[a] for a in run.suspects), _MOST_NAMES) or "the parameters"
        message = (
            f"no estimate of {names} was found, and there may be none on these rows: "
            f"{run.outcome.value}. Fix such a parameter, remove its term, add a penalty, or give "
            "another start"
        )
        if not (is_large and run.outcome in (Outcome.SETTLED, Outcome.DEGENERATE)):
            raise ConvergenceError(f"{message}; `.attempt` holds the last values.", fit)
        # With no penalty a network seldom has a maximum, but its last values give a density.
        warnings.warn(
            f"{message}; or judge the last values on held-out rows.",
            stacklevel=5 if isinstance(model, ArrayModel) else 4,
        )
    return fit


def _likelihood(
    model: ModelBase, rows: Dataset, kind: str, damped: bool
) -> tuple[GradientLikelihood, bool]:
    """Return the likelihood, and whether it is large. Then only the m-metric is quick to form."""
    if not isinstance(model.tangents, ArrayTangents):
        return GradientLikelihood(model, rows, METRICS[kind], kind == "e", not damped), False
    if len(model.params) > _MOST:
        raise InputError(
            f"the model has {len(model.params):,} parameters, and a fit is limited to {_MOST:,}, "
            "as each step factors their metric. Bind some of them."
        )
    if damped and len(model.params) > _MANY:
        return ArrayLikelihood(model, rows, integrands.steadied_metric, False, False), True
    return ArrayLikelihood(model, rows, METRICS[kind], kind == "e", not damped), False


def _estimate(
    likelihood: GradientLikelihood,
    objective: Objective,
    start: Array | None,
    damped: bool,
    assume_convex: bool,
) -> tuple[Run, GradientDistribution]:
    model = likelihood.model
    if damped and model.law.smoothness == 1:
        smooth = kinks.rounded(likelihood)
        run, _ = _estimate(
            smooth, replace(objective, likelihood=smooth), start, True, assume_convex
        )
        run = kinks.sharpened(likelihood, objective, run)
        return _certified(model, objective, run, assume_convex)
    feasible, starts = _starts(model, objective, start, assume_convex)
    if not (objective.penalty.all() or objective.is_large):
        _require_identified(likelihood, objective.penalty, starts)
    if not model.params:
        run = plain_scoring(objective, feasible, objective.at(starts[0]))
    elif not damped:
        run = plain_scoring(objective, feasible, first_point(objective, feasible, starts))
    elif isinstance(feasible, SearchedSet) or objective.is_large:
        run = maximize(objective, feasible, starts, explore=start is None)
    else:
        return _with_region(model, objective, feasible, starts, explore=start is None)
    return _certified(model, objective, run, assume_convex)


def _with_region(
    model: ModelBase, objective: Objective, region: FeasibleSet, starts: list[Array], explore: bool
) -> tuple[Run, GradientDistribution]:
    """Return the best estimate that can be proved, within a sufficient range or beyond it."""
    searched = SearchedSet(model.certificate, model.tangents, model.params)
    if explore and not objective.likelihood.is_concave:
        # The best maximum within the range need not be near the best beyond, so look there first.
        run = maximize(objective, searched.relaxed(), starts, explore)
        with suppress(SymgeomError):
            if run.converged or _is_inside(region, run.last.u):
                return _certified(model, objective, run, False)
    run = maximize(objective, region, starts, explore)
    if run.converged and (wider := _widened(model, objective, searched, run)):
        with suppress(SymgeomError):
            return _certified(model, objective, wider, False)
        run = replace(run, note="; a higher maximum lies beyond, but could not be proved")
    return _certified(model, objective, run, False)


def _is_inside(feasible: FeasibleSet, u: Array) -> bool:
    return bool((feasible.bounds.room(u) >= 0).all()) and feasible.contains(u)


def _uncentred(centring: Centring, objective: Objective, run: Run) -> Run:
    """Return the run in the original parameters, and failed if doubles cannot hold its end."""
    path = [replace(point, u=centring.original(point.u)) for point in run.path]
    J = objective.metric(run.last.u, np.eye(len(run.last.u)))
    rounding = objective.likelihood.n_rows * np.spacing(path[-1].u) ** 2 @ np.abs(J.diagonal())
    is_lost = run.converged and rounding > NEARLY
    return replace(run, path=path, outcome=Outcome.ROUNDING if is_lost else run.outcome)


def _widened(model: ModelBase, objective: Objective, searched: SearchedSet, run: Run) -> Run | None:
    """Continue a run that ended on an active constraint, if values just beyond are proved."""
    last = run.last
    held, signs = (f.bounds.holds_back(last.u, last.gradient) for f in (run.feasible, searched))
    if not run.weight and (held == signs).all():
        return None
    with suppress(SymgeomError):
        step = Direction(SampledMetric(objective), searched.bounds, last).step(last)
        if model.certificate.holds(step.to(0.01)):
            wider = maximize(objective, searched, [last.u])
            if wider.converged and wider.last.value < last.value:
                return run.followed_by(wider)
    return None


def _certified(
    model: ModelBase, objective: Objective, run: Run, assume_convex: bool
) -> tuple[Run, GradientDistribution]:
    """Prove the end of a run. A proof needs strict inequalities, so step back from a boundary."""
    if run.weight and isinstance(run.feasible, SearchedSet) and not assume_convex:
        for share in (1e-7, 1e-5):
            u = run.last.u + share * (run.path[0].u - run.last.u)
            with suppress(SymgeomError):
                path = [*run.path[:-1], objective.at(u, run.last.length)]
                return replace(run, path=path), GradientDistribution(model, u)
    return run, GradientDistribution(model, run.last.u, assume_convex)


def penalty_weights(model: ModelBase, penalty: Any) -> Array:
    """Return the weight of each parameter, given one for all, one for each, or some by name."""
    if hasattr(penalty, "items"):
        given = model.signature.by_param(penalty)
        penalty = [given.get(p, 0.0) for p in model.params]
    weights, d = as_floats(penalty, "the penalty"), len(model.params)
    if weights.shape not in ((), (d,)) or not ((weights >= 0) & (weights < np.inf)).all():
        raise InputError(f"penalty is {penalty!r}. Give one finite weight ≥ 0, or {d} of them.")
    return np.broadcast_to(weights, d)


def _require_support(model: ModelBase, rows: Dataset) -> None:
    m = len(model.variables)
    require_signs(rows.low[m:], model.covariates)
    extremes = np.array([rows.low, rows.high])[:, :m]
    for end, i in np.argwhere(model.box.excludes(extremes))[:1]:
        raise InputError(
            f"column {i} ({model.variables[i]}) holds {extremes[end, i]}, but the model has a "
            f"density only on {model.box.side(i)}. Mend such rows, or widen the support."
        )


def _require_spread(model: ModelBase, rows: Dataset) -> None:
    m = len(model.variables)
    if rows.n < 2 or rows.n * m < len(model.params):
        raise InputError(
            f"{rows.n} row{'s' * (rows.n > 1)} of {m} values is too few rows for "
            f"the parameters {listed(model.params, _MOST_NAMES)}. Bring more rows, or add a "
            "penalty."
        )
    for column in np.flatnonzero(rows.low[:m] == rows.high[:m])[:1]:
        raise InputError(
            f"column {column} ({model.variables[column]}) is constant, and so has no density. "
            "Drop that variable."
        )


def _starts(
    model: ModelBase, objective: Objective, start: Array | None, assume_convex: bool
) -> tuple[FeasibleSet, list[Array]]:
    region = None if assume_convex else model.feasible_set
    if region and start is not None and _is_inside(region, start):
        return region, [start]
    if region and start is None and (starts := find_starts(objective, region)):
        return region, starts
    searched = SearchedSet(model.certificate, model.tangents, model.params)
    if starts := find_starts(objective, searched) if start is None else [start]:
        return searched, starts
    if not region:
        reason = ""
        try:
            GradientDistribution(model, np.ones(len(model.params)))
        except SymgeomError as error:
            reason = f" For one, {error}"
        raise UncertifiedError(f"no starting values could be certified. Give a start.{reason}")
    raise InputError(
        "no certified starting values with a finite likelihood were found. Give a start that meets "
        "model.admissible(), or rescale the data."
    )


def _require_identified(
    likelihood: GradientLikelihood, penalty: Array, starts: list[Array]
) -> None:
    """Refuse parameters in which the likelihood is flat or unbounded, at every start."""
    if likelihood.model.law.smoothness == 1:
        likelihood = kinks.rounded(likelihood)
    sample = likelihood.rows.subsample(max(500, 4 * len(penalty), 2 * len(likelihood.model.inputs)))
    centred = sample - sample.mean(axis=0)
    # On rows that lie in a plane, G can grow without bound where the values of g do not change.
    is_planar = linalg.null_support(centred.T @ centred).any()
    integrand = integrands.gradient_gram if is_planar else integrands.g_metric
    objective = Objective(replace(likelihood, integrand=integrand, under_model=False), penalty)
    if not (flat := unidentified(objective, starts)).any():
        return
    cause = (
        "There are too few rows, or columns that depend linearly on each other"
        if is_planar
        else "They repeat each other, or have no effect on these rows"
    )
    names = listed(np.array(likelihood.model.params)[flat], _MOST_NAMES)
    raise InputError(
        f"the data cannot tell the parameters {names} apart or determine them. {cause}. "
        "Remove a parameter, or add a penalty."
    )
