"""Square roots of a metric or a Hessian, which may be indefinite or singular."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from symgeom.errors import ConvergenceError
from symgeom.numeric.blocks import Array, Mask
from symgeom.numeric.linalg import unit_diagonal

BilinearForm = Callable[[Array, Array], Array]
"""Maps the parameters and a basis B to BᵀMB."""

# These are eigenvalues of a matrix with unit diagonal.
_WELL_CONDITIONED = 1e-10
_ROUNDING = 1e-14
_SINGULAR = 1e-11  # times _ROUNDING


@dataclass(frozen=True)
class Factorization:
    """M = Rᵀ diag(`signs`) R, with an invertible `root` R and signs 1, 0 or −1.

    Steps use RᵀR, so they are descent directions whatever the signs are.
    """

    root: Array
    signs: Array
    diagonal: Array

    def moving(self, chosen: Mask) -> Mask:
        """Return the coordinates that move along the chosen columns of R⁻¹."""
        directions = np.linalg.inv(self.root / np.linalg.norm(self.root, axis=0))[:, chosen]
        return (np.abs(directions) > 1e-3 * np.linalg.norm(directions, axis=0)).any(axis=1)


def factorize(form: BilinearForm, u: Array, among: Mask) -> Factorization:
    """Return the factor of a form in some of the parameters.

    A Gram matrix has the squared condition number of its vectors, so data 1e8 spreads from the
    origin make it singular in doubles. It is then formed again in the basis that the first factor
    gives, where the large parts cancel before they are squared (as in shifted CholeskyQR2).
    """
    basis = np.eye(len(u))[:, among]
    matrix = _finite(form(u, basis))
    unit, scale = unit_diagonal(matrix)
    root, failed = lapack.dpotrf(unit)
    if not failed and lapack.dpocon(root, 1.0)[0] > _WELL_CONDITIONED:
        return Factorization(root * scale, np.ones(len(root)), matrix.diagonal())
    values, vectors = np.linalg.eigh(unit)
    root = (vectors * np.sqrt(np.maximum(np.abs(values), _ROUNDING))).T * scale
    if np.abs(values).min() < _WELL_CONDITIONED:
        values, vectors = np.linalg.eigh(_finite(form(u, basis @ np.linalg.inv(root))))
        values[np.abs(values) < _SINGULAR] = 0
        root = (vectors * np.sqrt(np.where(values == 0, 1, np.abs(values)))).T @ root
    return Factorization(root, np.sign(values), matrix.diagonal())


def semidefinite_root(matrix: Array) -> Array:
    """Return R with RᵀR = `matrix`, with as many rows as its rank."""
    unit, scale = unit_diagonal(_finite(matrix))
    upper, pivots, rank, _ = lapack.dpstrf(unit)
    return np.triu(upper)[:rank, np.argsort(pivots)] * scale


def _finite(matrix: Array) -> Array:
    if not np.isfinite(matrix).all():
        raise ConvergenceError("the metric is not finite")
    return matrix
