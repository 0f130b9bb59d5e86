"""Refuse the branches of a potential at which its derivatives would be silently wrong."""

from collections.abc import Iterable

import numpy as np
import sympy as sp

from symgeom.errors import InputError
from symgeom.gradient.evaluator import Evaluator
from symgeom.kernels import Program, stabilize
from symgeom.kernels.runner import runner_for
from symgeom.symbolic.breakpoints import switches


def require_wide_branches(psi: sp.Expr, variables: Iterable[sp.Symbol]) -> None:
    """Refuse a branch that holds on a set with no interior, and so has no derivative of its own."""
    for condition in psi.atoms(sp.Eq, sp.Ne):
        if condition.has(*variables):
            raise InputError(
                f"the condition {condition} gives a branch with no width, and so with no "
                "derivatives. Use a Taylor polynomial on a small interval, such as abs(x) < 0.01."
            )


def require_smooth_likelihood(evaluator: Evaluator, terms: Iterable[sp.Expr]) -> None:
    """Refuse a parameter that moves a jump of G, as Huber's threshold does.

    The likelihood then jumps each time that the breakpoint passes a row, and no score describes it.
    Those of `terms` are looked for along one line, at unrelated values of the parameters.
    """
    x, params = evaluator.split.variables, evaluator.split.params
    rng = np.random.default_rng(0)
    values, (origin, direction) = (
        rng.uniform(0.5, 1.5, len(params)),
        rng.normal(size=(2, len(x), 1)),
    )
    profiles = sp.Tuple(*(ridge.profile for ridge in evaluator.split.ridges), *evaluator.split.rest)
    exponents = sp.Tuple(*(power.exp for power in profiles.atoms(sp.Pow))).free_symbols
    values += [2 * (p in exponents) for p in params]  # |x − m|^p has a continuous G for p > 2
    for gap in sp.ordered(gap for gap in switches(terms) if gap.has(*x) and gap.has(*params)):
        runner = runner_for(Program(x, params), [stabilize(gap)], "numpy")
        t = np.sinh(np.linspace(-12, 12, 1001))
        for _ in range(5):
            signs = np.sign(runner.run(origin + direction * t, values)[0])
            crossings = np.flatnonzero(np.abs(np.diff(signs)) > 0)
            if not len(crossings):
                break
            t = np.linspace(t[crossings[0]], t[crossings[0] + 1], 101)
        else:
            sides = origin + direction * (t[[0, -1]] + [-1e-11, 1e-11])
            G = evaluator.hessian(sides.T, values)
            moved = runner.run(sides, values * rng.uniform(1.1, 1.3, len(params)))
            if np.abs(G[0] - G[1]).max() > 1e-3 * np.abs(G).max() and np.abs(moved).min() > 1e-6:
                names = ", ".join(p.name for p in params if gap.has(p))
                raise InputError(
                    f"the Hessian jumps where {gap} = 0, so the likelihood is not continuous in "
                    f"{names} and has no score. Fix that value, or use a potential with a "
                    "continuous Hessian, such as log(cosh(t)) or Max(0, t)^3."
                )
