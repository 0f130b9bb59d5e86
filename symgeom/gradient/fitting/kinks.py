"""The maximum of a likelihood whose reference has kinks, as Laplace's has.

At the maximum some rows lie on a kink, so the score does not vanish and scoring cannot converge.
The fit uses continuation instead: it maximises under rounded kinks, whose width tends to 0.
"""

from dataclasses import replace

from symgeom.fitting.likelihood import Objective
from symgeom.fitting.multistart import maximize
from symgeom.fitting.scoring import Run
from symgeom.gradient import integrands
from symgeom.gradient.fitting.likelihood import GradientLikelihood

_WIDEST, *_NARROWER = (10.0**-k for k in range(1, 9))  # in units of the reference's scale


def rounded(likelihood: GradientLikelihood, width: float = _WIDEST) -> GradientLikelihood:
    """Return the likelihood with its kinks rounded."""
    model = likelihood.model
    return replace(likelihood, model=model.with_law(replace(model.law, rounding=width)))


def sharpened(likelihood: GradientLikelihood, objective: Objective, run: Run) -> Run:
    """Follow a run under the widest rounding to the maximum of `likelihood` itself."""
    newton = replace(likelihood, integrand=integrands.g_metric, under_model=False)
    for width in _NARROWER if run.converged else ():
        narrower = replace(objective, likelihood=rounded(newton, width))
        run = run.followed_by(maximize(narrower, run.feasible, [run.last.u]))
    last = replace(run.last, loglik=objective.at(run.last.u).loglik)
    return replace(run, path=[*run.path[:-1], last])
