"""What the screens of log p need to know of a formula: how much cancels in it, and how large it is.

The first comes from the same analysis as the guard's bound.
"""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from symgeom.codegen.bounds import Analysis
from symgeom.codegen.plan import Program
from symgeom.codegen.runner import runner_for

ULPS = 32
"""The relative error of a value that is computed with no cancellation."""

_LARGEST_CONSTANT = 100
_TRIALS = 1024


def rounding_errors(program: Program, values: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Return the size of what cancels within each stable value, which is often plainly 0.

    The error of a value is `ULPS` units in the last place of that size plus its own.
    """
    analysis = Analysis(Program(list(sp.Tuple(*values).free_symbols)), (), ranged=False)
    errors = [analysis.summed(analysis.of(value).absolute, 1 / ULPS) for value in values]
    program.definitions += analysis.program.definitions
    return errors


def constant_sizes(program: Program, sizes: Sequence[sp.Expr]) -> list[float] | None:
    """Return numbers to stand for sizes that stay small, as softplus's slopes do, or else None.

    They are the largest values at seeded points of all scales.
    """
    rng, shape = np.random.default_rng(0), (len(program.variables), _TRIALS)
    spread = rng.normal(size=shape) * 10.0 ** rng.uniform(-15, 15, shape)
    points = np.hstack([rng.standard_cauchy(shape), spread])
    largest = runner_for(program, sizes, "numpy").run(points, np.empty(0)).max(axis=1)
    return largest.tolist() if largest.sum() < _LARGEST_CONSTANT else None
