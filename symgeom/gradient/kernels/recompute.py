"""log p at the points that `screen` did not pass, in stages of rising precision.

1. The sums and the factors of G in `numpy.longdouble`, with a first-order bound on the error.
2. The whole formula in mpmath, one point at a time.
3. At a removable singularity, the limit, from two neighbouring points.
"""

from functools import cached_property

import numpy as np
import sympy as sp

from symgeom.algebra.derivatives import branchwise, derivative
from symgeom.codegen import Kernel, Precise, Program, compile
from symgeom.codegen.term_sizes import ULPS
from symgeom.convexity.split import split_potential
from symgeom.gradient.kernels.evaluator import OVERFLOWED, Evaluator, PotentialAt
from symgeom.gradient.kernels.lowering import Unrolled
from symgeom.gradient.pointwise.factors import Factors
from symgeom.gradient.pointwise.jets import potential_jet
from symgeom.gradient.transport import value_or_limit
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array

_ULP, _LONG_ULP = 2.0**-53, np.finfo(np.longdouble).eps / 2
_LARGEST_LOG_PIVOT = 1e4


class Recomputation:
    """The slower routes to log p for one potential."""

    def __init__(self, psi: sp.Expr, lowering: Unrolled) -> None:
        self._psi, self._usual = psi, lowering.evaluator
        self.declared, self.m = lowering.declared, lowering.m

    @cached_property
    def evaluator(self) -> Evaluator:
        """The potential again, split so that no product of its floats is rounded."""
        if not (longer := {f: sp.Float(f, 60) for f in self._psi.atoms(sp.Float)}):
            return self._usual
        split = self._usual.split
        split = split_potential(self._psi.xreplace(longer), split.variables, split.params)
        return Evaluator(split, "numpy", self._usual.covariates)

    def extended(self, potential: PotentialAt, points: Array) -> tuple[Array, Array]:
        """Return log p and a bound on its error, for a column per point and a long `potential`."""
        m, (b, A, c, o, W) = self.m, potential.coefficients
        x, (jet, profiles) = points[:m], potential.jet_and_profiles(points)
        g, L = jet[:m], linalg.cholesky(linalg.unpack(jet[m:]))
        value = self.declared(g.astype(float), linalg.log_determinant(L).astype(float))

        # The errors of f′ and f″, taking f‴ to be no larger than f″.
        sizes, t = np.abs(profiles), W @ x + o[:, None]
        moved = _ULP * np.abs(t) + 4 * _LONG_ULP * (np.abs(W) @ np.abs(x) + np.abs(o)[:, None])
        own = potential.profile_errors(x)
        errors = ULPS * _ULP * (sizes if own is None else sizes + own) + sizes[1] * moved
        slopes, bends = np.abs(c)[:, None] * errors
        rest = ULPS * _ULP * potential.rest_sizes(points)

        affine = 4 * _LONG_ULP * (np.abs(b)[:, None] + np.abs(A) @ np.abs(x))
        of_g = affine + np.abs(W.T) @ slopes + rest[:m] + _ULP * np.abs(g)
        steepness = (np.abs(self.declared.tensor(1, (g + e).astype(float))) for e in (of_g, -of_g))
        error = (of_g * np.maximum(*steepness)).sum(axis=0)

        # An error in f″ is amplified only by wᵀG⁻¹w, and other errors by the diagonal of G⁻¹.
        R = linalg.invert_lower(L)
        summed = np.abs(A.diagonal())[:, None] + (W.T**2 * np.abs(c)) @ sizes[1]
        inverse = np.einsum("kin,kin->in", R, R)
        roots = np.sqrt(inverse)[linalg.triangle(m)[0]] * np.sqrt(inverse)[linalg.triangle(m)[1]]
        of_G = (bends * np.square(np.einsum("ijn,kj->ikn", R, W)).sum(axis=0)).sum(axis=0)
        of_G += (4 * _LONG_ULP * summed * inverse).sum(axis=0) + 2 * (rest[m:] * roots).sum(axis=0)
        error += np.where(of_G < 0.01, of_G, m * _LARGEST_LOG_PIVOT)

        error[(sizes >= OVERFLOWED).any(axis=(0, 1)) | np.isinf(value)] = np.nan
        if self.declared.law.is_normal:  # where g·g is surely past the range of a double
            error[(np.isinf(g) | (np.abs(g) - of_g > 2e154)).any(axis=0)] = 0
        return value, error

    @cached_property
    def _precise(self) -> Precise:
        split, m = self.evaluator.split, self.m
        program = Program(self.evaluator.inputs, split.params)
        jet = potential_jet(program, split)
        log_determinant = Factors(program, jet[m:], m).log_determinant()
        value = self.declared.steps(program, jet[:m], log_determinant)
        return Precise(program, [value], absolute=1e-15)

    def precise(self, point: Array, values: Array) -> float:
        """Return log p at one point, or NaN if it has no value."""
        return value_or_limit(lambda x: self._precise(x, values)[0], point, self.m)

    @cached_property
    def gradient(self) -> Kernel:
        """g to a relative 1e-9, even where its terms cancel."""
        split = self._usual.split
        psi = branchwise(self._psi, split.variables)
        g = [derivative(psi, x) for x in split.variables]
        return compile(g, self._usual.inputs, split.params, backend="numpy")
