"""Sound decisions about symmetric matrices: definiteness, kernels and positive spans."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from symgeom.convexity.exact import Vector
from symgeom.convexity.interval import as_float, enclose
from symgeom.convexity.sizes import Unproved
from symgeom.numeric.blocks import Array

EPSILON = float(np.finfo(float).eps)


def add_outer(
    base: sp.ImmutableMatrix, terms: Iterable[tuple[sp.Expr, Vector]]
) -> sp.ImmutableMatrix:
    """Return base + Σ c w wᵀ."""
    weights = defaultdict(list)
    sums: dict[tuple[int, int], dict[Vector, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
    for c, w in terms:
        weights[w].append(c)
    for w, parts in weights.items():
        entries = [(i, *_rational_factor(entry)) for i, entry in enumerate(w) if entry != 0]
        for size, atom in map(_rational_factor, sp.Add.make_args(sp.Add(*parts))):
            for (i, a, u), (j, b, v) in combinations_with_replacement(entries, 2):
                sums[i, j][atom, u, v] += size * a * b
    rows = base.tolist()
    for (i, j), sizes in sums.items():
        products = (sp.Mul(sp.Rational(size), *atoms) for atoms, size in sizes.items())
        rows[i][j] = rows[j][i] = sp.Add(rows[i][j], *products)
    return sp.ImmutableMatrix(rows) if sums else base


def _rational_factor(expr: sp.Expr) -> tuple[Fraction, sp.Expr]:
    """Split off a fraction, since Python adds those many times faster than sympy does."""
    size, atom = expr.as_coeff_Mul(rational=True)
    return Fraction(size.p, size.q), atom


def float_matrix(rows: Iterable[Iterable[sp.Expr]]) -> Array:
    """Return exact constants by `as_float`, which keeps their full precision or raises."""
    return np.array([list(map(as_float, row)) for row in rows])


def is_clearly_definite(middle: Array, radius: Array) -> bool:
    """Return True only if every symmetric matrix within `radius` of `middle` is positive definite.

    A Cholesky factor computed in floats is exact for a matrix within (m + 1) ε trace of the given
    one (Higham, Accuracy and Stability of Numerical Algorithms, theorem 10.5).
    """
    diagonal, m = np.diag(middle), len(middle)
    if not (np.isfinite(middle + radius).all() and (diagonal > 1e-200).all()):
        return False
    scale = np.exp2(-np.round(np.log2(diagonal) / 2))  # powers of two, so scaling is exact
    outer = np.outer(scale, scale)
    margin = 2 * (radius * outer).sum(axis=1).max() + 4 * m * (m + 2) * EPSILON
    try:
        return bool(np.isfinite(np.linalg.cholesky(middle * outer - margin * np.eye(m))).all())
    except np.linalg.LinAlgError:
        return False


def is_definite(matrix: sp.ImmutableMatrix) -> bool:
    """Return whether a matrix of exact numbers is shown to be positive definite."""
    entries = matrix.tolist()
    middle = np.array(
        [[float(e if e.is_Rational else enclose(e).mid) for e in row] for row in entries]
    )
    if all(e.is_Rational for row in entries for e in row):
        with np.errstate(all="ignore"):
            if is_clearly_definite(middle, EPSILON * abs(middle)):
                return True
        rows = [[Fraction(e.p, e.q) for e in row] for row in entries]
    else:
        rows = [list(map(enclose, row)) for row in entries]
    return has_positive_pivots(rows)


def has_positive_pivots(rows: list[list[Any]], may_be_singular: bool = False) -> bool:
    """Eliminate a symmetric matrix of fractions or intervals, and say whether it is definite.

    If it `may_be_singular`, a row of zeros is passed over, which tests for semidefiniteness.
    """
    while rows:
        (pivot, *head), *others = rows
        if getattr(pivot, "a", pivot) > 0:
            ratios = [entry / pivot for entry in head]
        elif may_be_singular and all(entry == 0 for entry in rows[0]):
            ratios = head
        else:
            return False
        rows = [[e - row[0] * r for e, r in zip(row[1:], ratios, strict=True)] for row in others]
    return True


def common_kernel(rows: Iterable[Sequence[sp.Expr]], m: int) -> tuple[Vector, ...]:
    """Return rational vectors that are orthogonal to the rows, whatever their symbols are."""
    parts: dict[tuple[int, sp.Expr], list[sp.Expr]] = defaultdict(lambda: [sp.S.Zero] * m)
    for i, row in enumerate(rows):
        for j, entry in enumerate(row):
            for term in sp.Add.make_args(entry) if entry != 0 else ():
                size, atom = term.as_coeff_Mul(rational=True)
                parts[i, atom][j] += size
    stack = list(dict.fromkeys(map(tuple, parts.values()))) or [(sp.S.Zero,) * m]
    with suppress(Unproved):
        if len(stack) > 3 and spans(_unit(float_matrix(stack))):
            return ()
    kernel = DomainMatrix.from_Matrix(sp.Matrix(stack)).to_field().nullspace(divide_last=True)
    return tuple(map(tuple, kernel.to_Matrix().tolist()))


def _unit(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths, lengths, 1)


def projected(directions: Iterable[Vector], kernel: Sequence[Vector]) -> Array:
    """Return the numerical directions in the coordinates of a kernel, scaled to unit length."""
    K = sp.Matrix(kernel).T
    rows = []
    for w in dict.fromkeys(directions):
        row = sp.Matrix([w]) * K
        if row.free_symbols:
            continue
        boxes = [enclose(entry) for entry in row]
        size = max(abs(box).a for box in boxes)
        if all(box.delta < EPSILON * size for box in boxes):
            rows.append([float((box / size).mid) for box in boxes])
    return _unit(np.array(rows).reshape(-1, len(kernel)))


def spans(rows: Array) -> float:
    """Return a lower bound on the least singular value, which is positive only if the rows span."""
    if len(rows) < rows.shape[1]:
        return 0.0
    return max(0.0, np.linalg.svd(rows, compute_uv=False)[-1] - 64 * rows.size * EPSILON)


def spans_positively(rows: Array) -> bool:
    """Return True only if each d ≠ 0 has w·d > 0 for some row w.

    If w·d ≤ 0 for all rows, then weights λ ≥ 1 give |Σ λ w·d| ≥ σ |d|, with σ the least singular
    value. So it is enough to find weights with |Σ λ w| < σ.
    """
    if not (least := spans(rows)):
        return False
    if np.linalg.norm(rows.sum(axis=0)) + 64 * rows.size * EPSILON < least:
        return True
    from scipy.optimize import nnls  # slow to import

    weights = 1 + nnls(rows.T, -rows.sum(axis=0))[0]
    return bool(np.linalg.norm(weights @ rows) + 64 * rows.size * EPSILON * weights.max() < least)
