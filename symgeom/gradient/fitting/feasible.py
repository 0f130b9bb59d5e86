"""The feasible sets of a gradient model: the certificate's region, and what is not refuted."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from symgeom.convexity.certificate import Certificate
from symgeom.convexity.region import ProvedRegion
from symgeom.errors import InputError, NotConvexError, SymgeomError
from symgeom.fitting.feasible import FeasibleSet
from symgeom.gradient.arrays.batch import ArrayTangents
from symgeom.gradient.integrands import batch_of
from symgeom.gradient.kernels.tangents import Tangents
from symgeom.gradient.parameter_functions import ParameterFunctions
from symgeom.numeric import linalg
from symgeom.numeric.barrier import MatrixInequality
from symgeom.numeric.blocks import Array
from symgeom.numeric.newton import Bounds

_MARGIN = 1e-14  # of a matrix with unit diagonal, so that rounding cannot decide the test
_MOST_WITNESSES = 60


class CertifiedSet(FeasibleSet):
    """A region of the certificate: scalar inequalities and one matrix inequality."""

    def __init__(self, region: ProvedRegion, params: Sequence[sp.Symbol]) -> None:
        index = {p: a for a, p in enumerate(params)}
        bounds, scalars = Bounds(np.zeros(len(params)), np.zeros(len(params))), []
        for constraint in region.constraints:
            shift, varying = constraint.lhs.as_coeff_Add()
            side, p = varying.as_coeff_Mul()
            is_simple = constraint.rel_op == ">=" and p in index and abs(side) == 1
            if is_simple and sp.Rational(float(shift)) == shift and not bounds.side[index[p]]:
                bounds.side[index[p]], bounds.limit[index[p]] = side, -side * shift
            else:
                scalars.append(constraint.lhs)
        functions = partial(ParameterFunctions, params=params)
        self._scalars = functions(scalars)
        self._m = 0 if region.base is None else region.base.rows
        self._base = functions([] if region.base is None else region.base.flat())
        self._directions = functions([entry for _, w in region.terms for entry in w])
        self._alternatives = functions([a for options, _ in region.terms for a in options])
        counts = [len(options) for options, _ in region.terms]
        self._owners = np.repeat(np.arange(len(counts)), counts)
        super().__init__(bounds, len(scalars) + self._m + len(self._owners))

    def _inequality(self, u: Array) -> MatrixInequality:
        base = self._base(u).reshape(self._m, -1)
        directions = self._directions(u).reshape(-1, self._m)
        return MatrixInequality(base, directions, self._alternatives(u), self._owners)

    def margins(self, u: Array) -> Array:
        if not self._m:
            return self._scalars(u)
        inequality = self._inequality(u)
        unit = linalg.unit_diagonal(inequality.matrix(inequality.minima()))[0]
        if not np.isfinite(unit).all():
            return np.r_[self._scalars(u), [-np.inf] * self._m]
        return np.r_[self._scalars(u), np.linalg.eigvalsh(unit) - _MARGIN]

    def barrier(self, u: Array) -> float:
        matrix_part = self._inequality(u).centre()[0] if self._m else 0.0
        return float(matrix_part - np.log(self._scalars(u)).sum())

    def barrier_derivatives(self, u: Array) -> tuple[Array, Array]:
        h = self._scalars(u)
        scaled = self._scalars.jacobian(u).toarray() / h[:, np.newaxis]
        gradient, hessian = -scaled.sum(axis=0), scaled.T @ scaled
        bend = self._scalars.hessian(u, -1 / h)
        if self._m:
            inequality = self._inequality(u)
            _, levels = inequality.centre()
            slopes = self._alternatives.jacobian(u).toarray()
            parts = inequality.derivatives(levels, self._matrix_slopes(u, levels), slopes)
            gradient, hessian = gradient + parts[0], hessian + parts[1]
            R, gaps = inequality.whitener(levels), inequality.alternatives - levels[self._owners]
            bend += self._base.hessian(u, -(R.T @ R).ravel())
            bend += self._alternatives.hessian(u, -1 / gaps)
        if bend.any():
            values, vectors = np.linalg.eigh(bend)
            hessian += (vectors * np.maximum(values, 0)) @ vectors.T
        return gradient, hessian

    def _matrix_slopes(self, u: Array, levels: Array) -> Array:
        """Return the derivatives of the matrix at fixed levels, with shape (d, m, m)."""
        m, d = self._m, len(u)
        tangents = self._base.jacobian(u).T.toarray().reshape(d, m, m)
        if self._directions.varying:
            turned = self._directions.jacobian(u).T.toarray().reshape(d, -1, m)
            half = (self._directions(u).reshape(-1, m).T * levels) @ turned
            tangents += half + half.swapaxes(1, 2)
        return tangents


class SearchedSet(CertifiedSet):
    """The values that a search does not refute. A proof is slow, so only the estimate gets one.

    This is a cutting-plane method: each refuted trial leaves a witness x, and −log det G(x) joins
    the barrier. So the fit can follow a boundary that has no formula.
    """

    def __init__(
        self,
        certificate: Certificate,
        tangents: Tangents | ArrayTangents,
        params: Sequence[sp.Symbol],
    ) -> None:
        self._region = ProvedRegion({p: bool(p.is_positive) for p in params if p.is_nonnegative})
        super().__init__(self._region, params)
        self._certificate, self._tangents, self._params = certificate, tangents, params
        self._witnesses = np.empty((0, 0))
        self._objection = lru_cache(maxsize=4)(self._search)

    def relaxed(self) -> FeasibleSet:
        return CertifiedSet(self._region, self._params)

    def _at_witnesses(self, u: Array) -> Array:
        if not len(self._witnesses):
            return np.empty(0)
        G = self._tangents.evaluator.hessian(self._witnesses, u)
        return linalg.log_determinant(linalg.cholesky(G.transpose(1, 2, 0)))

    def _search(self, values: tuple[float, ...]) -> SymgeomError | None:
        try:
            self._certificate.refute(values)
        except (NotConvexError, InputError) as error:
            return error
        return None

    def _is_within_known(self, u: Array) -> bool:
        return super().contains(u) and bool(np.isfinite(self._at_witnesses(u)).all())

    def contains(self, u: Array) -> bool:
        return self._is_within_known(u) and self._objection(tuple(u)) is None

    def cut(self, u: Array) -> bool:
        if len(self._witnesses) >= _MOST_WITNESSES or not self._is_within_known(u):
            return False
        witness = getattr(self._objection(tuple(u)), "witness", None)
        if witness is not None:
            self._witnesses = np.array([*self._witnesses, witness])
            self.size += len(witness)
        return witness is not None

    def barrier(self, u: Array) -> float:
        return float(super().barrier(u) - self._at_witnesses(u).sum())

    def barrier_derivatives(self, u: Array) -> tuple[Array, Array]:
        gradient, hessian = super().barrier_derivatives(u)
        if not len(self._witnesses):
            return gradient, hessian
        batch = batch_of(self._tangents.at(u), self._witnesses)
        B = np.nan_to_num(batch.hessian_tangents())
        flat = B.reshape(len(u), -1)
        return gradient - np.einsum("aiin->a", B), hessian + flat @ flat.T
