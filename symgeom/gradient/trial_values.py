"""Values with which to look at a model, where the user gave none."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from symgeom.errors import InputError, NotConvexError, SymgeomError, UncertifiedError
from symgeom.gradient.base import ModelBase
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel
from symgeom.numeric.blocks import Array

_ROUND = 1.0, 0.5, 0.2, 2.0, 0.1, 3.0, -0.5, 0.01, -1.0, 0.0


def completed(
    model: GradientModel, given: Mapping[str, Any], assume_convex: bool
) -> GradientDistribution:
    """Return the model at the given values, with round, certified values for the rest."""
    named = model.signature.by_param(given)
    missing = {a for a, p in enumerate(model.params) if p not in named}
    known = model.signature.floats([named.get(p, 0) for p in model.params])
    rng, feasible = np.random.default_rng(0), model.feasible_set
    guesses = [np.full(len(known), value) for value in _ROUND]
    guesses += list(rng.choice(_ROUND, (200, len(known))))
    if len(missing) > 3 and not model.is_g_flat:  # equal values would make like terms coincide
        guesses.insert(0, rng.uniform(0.2, 1.5, len(known)).round(1))

    def filled(guess: Array) -> tuple[float, ...]:
        return tuple(float(guess[a]) if a in missing else value for a, value in enumerate(known))

    trials = list(dict.fromkeys(map(filled, guesses)))
    if feasible is not None:
        trials.sort(key=lambda u: not feasible.contains(np.array(u)))
        if len(missing) > 3 and not feasible.contains(np.array(trials[0])):
            with suppress(SymgeomError):  # as for a definite matrix, which few guesses are
                trials.insert(0, filled(_fitted_to_noise(model, rng).round(1)))
    for assume in dict.fromkeys((False, assume_convex)) if missing else ():
        for values in trials[:20]:
            with suppress(InputError, NotConvexError, UncertifiedError):
                return model(values, assume_convex=assume)
    return model(trials[0], assume_convex=assume_convex)


def _fitted_to_noise(model: GradientModel, rng: np.random.Generator) -> Array:
    """Return the estimate from uniform rows around the centre of the support."""
    box, m, k = model.box, len(model.variables), len(model.covariates)
    ends = np.maximum(box.low, box.centre - 2), np.minimum(box.high, box.centre + 2)
    rows = rng.uniform(*ends, (500, m))
    given = covariates_at(model, rng.standard_normal((500, k))) if k else None
    return np.array(model.fit(rows, given=given).distribution.values)


def covariates_at(model: ModelBase, scores: Array) -> Array:
    """Return covariates with these normal scores: normal, or lognormal if they have a sign."""
    return np.where([bool(z.is_nonnegative) for z in model.covariates], np.exp(scores), scores)
