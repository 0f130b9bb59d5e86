"""One view of the saved models that have a density, for the commands that read them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symgeom.io.saved import load_density
from symgeom.numeric.blocks import Array


@dataclass(frozen=True)
class Saved:
    """A model whose `names` are those of its variables, and then those of its `covariates`.

    `logpdf` takes rows of all these. `sample` takes a row of covariates for each draw, and returns
    such rows.
    """

    names: list[str]
    covariates: tuple[sp.Symbol, ...]
    logpdf: Callable[[Array], Array]
    sample: Callable[[Array, np.random.Generator], Array]


def read(path: str, assume_convex: bool) -> Saved:
    """Return the model in a file."""
    saved = load_density(path, assume_convex)
    if hasattr(saved, "layers_"):
        return Saved(
            saved.columns,
            (),
            lambda rows: saved.score_samples(dict(zip(saved.columns, rows.T, strict=True))),
            lambda z, rng: saved.sample(len(z), rng),
        )
    variables, covariates = saved.model.variables, getattr(saved.model, "covariates", ())

    def given(z: Array) -> dict[str, Any]:
        return {"given": z} if covariates else {}

    return Saved(
        [symbol.name for symbol in (*variables, *covariates)],
        covariates,
        lambda rows: saved.logpdf(rows[:, : len(variables)], **given(rows[:, len(variables) :])),
        lambda z, rng: np.hstack([saved.sample(len(z), rng, **given(z)), z]),
    )
