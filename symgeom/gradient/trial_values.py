"""Values with which to look at a model, where the user gave none."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from symgeom.errors import InputError, NotConvexError, UncertifiedError
from symgeom.gradient.base import ModelBase
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel
from symgeom.numeric.blocks import Array


def completed(
    model: GradientModel, given: Mapping[str, Any], assume_convex: bool
) -> GradientDistribution:
    """Return the model at the given values, with round, certified values for the rest."""
    named = model.signature.by_param(given)
    missing = [a for a, p in enumerate(model.params) if p not in named]
    round_values = (1.0, 0.5, 0.2, 2.0, 0.1, 3.0, -0.5, 0.01, -1.0, 0.0)
    guesses = [np.full(len(missing), value) for value in round_values]
    guesses += list(np.random.default_rng(0).choice(round_values, (200, len(missing))))
    known = model.signature.floats([named.get(p, 0) for p in model.params])
    table = np.tile(known, (len(guesses), 1))
    table[:, missing] = guesses
    trials = list(dict.fromkeys(map(tuple, table.tolist())))
    if (feasible := model.feasible_set) is not None:
        trials.sort(key=lambda u: not feasible.contains(np.array(u)))
    for assume in dict.fromkeys((False, assume_convex)) if missing else ():
        for values in trials[:20]:
            with suppress(InputError, NotConvexError, UncertifiedError):
                return model(values, assume_convex=assume)
    return model(trials[0], assume_convex=assume_convex)


def covariates_at(model: ModelBase, scores: Array) -> Array:
    """Return covariates with these normal scores: normal, or lognormal if they have a sign."""
    return np.where([bool(z.is_nonnegative) for z in model.covariates], np.exp(scores), scores)
