"""Prove a polynomial convex by writing vᵀG(x)v as a sum of squares.

That form is bᵀQb for a vector b of monomials vᵢxᵃ and for each Q of an affine family. A barrier
method finds a nearly semidefinite Q in floats, which is then rounded and tested exactly.
"""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, combinations_with_replacement, product
from operator import add

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from symgeom.convexity.matrices import has_positive_pivots
from symgeom.numeric.blocks import Array

Powers = tuple[int, ...]
Monomial = tuple[int, Powers]
"""The index i and the powers a of vᵢxᵃ."""
Form = dict[tuple[int, int, Powers], Fraction]
"""The coefficients of the entries of G on and above the diagonal."""

_MOST_MONOMIALS, _MOST_UNKNOWNS = 80, 700
_STAGES, _STEPS = 14, 25


def is_sos_convex(p: sp.Poly) -> bool:
    """Return True only if the Hessian of a polynomial over the rationals is a sum of squares."""
    form = {
        (i, j, powers): Fraction(int(c.p), int(c.q)) * (1 if i == j else 2)
        for i, j in combinations_with_replacement(range(len(p.gens)), 2)
        for powers, c in p.diff(p.gens[i], p.gens[j]).terms()
        if c
    }
    if not form:
        return True
    if len(basis := _basis(form, len(p.gens))) > _MOST_MONOMIALS:
        return False
    cells = defaultdict(list)
    for (k, (i, a)), (n, (j, b)) in combinations_with_replacement(enumerate(basis), 2):
        cells[i, j, _times(a, b)].append((k, n))
    moves = [(first, other) for first, *others in cells.values() for other in others]
    if not form.keys() <= cells.keys() or len(moves) > _MOST_UNKNOWNS:
        return False

    def gram(amounts: list[Fraction]) -> NDArray[np.object_]:
        """Each cell's share of a coefficient is split between its two mirror images."""
        shares = np.full((len(basis),) * 2, Fraction(0))
        for key, c in form.items():
            shares[cells[key][0]] = c
        for (first, other), amount in zip(moves, amounts, strict=True):
            shares[first] -= amount
            shares[other] += amount
        return np.asarray((shares + shares.T) / 2)

    size = max(map(abs, form.values()))
    directions = np.zeros((len(moves), len(basis), len(basis)))
    for direction, (first, other) in zip(directions, moves, strict=True):
        direction[first], direction[other] = -0.5, 0.5
    start = (gram([Fraction(0)] * len(moves)) / size).astype(float)
    for amounts in _candidates(start, directions + directions.swapaxes(1, 2)):
        if has_positive_pivots(gram([size * a for a in amounts]).tolist(), may_be_singular=True):
            return True
    return False


def _times(a: Powers, b: Powers) -> Powers:
    return tuple(map(add, a, b))


def _basis(form: Form, m: int) -> list[Monomial]:
    """Return the monomials that can occur: the square of each needs a term to cancel it."""
    basis = []
    for i in range(m):
        diagonal = [a for k, j, a in form if k == j == i]
        ranges = (range(max(column) // 2 + 1) for column in zip(*diagonal, strict=True))
        degree = max(map(sum, diagonal), default=-1)
        own = [a for a in product(*ranges) if 2 * sum(a) <= degree]
        while True:
            reached = {*diagonal, *(_times(a, b) for a, b in combinations(own, 2))}
            if own == (own := [a for a in own if _times(a, a) in reached]):
                break
        basis += [(i, a) for a in own]
    return basis


def _candidates(start: Array, directions: Array) -> Iterator[list[Fraction]]:
    """Yield rational z that may make start + Σ zₖ directionₖ semidefinite.

    Damped Newton steps follow the central path of: maximise t with that matrix above tI.
    """
    basis = np.concatenate([directions, [-np.eye(len(start))]])
    z = np.r_[np.zeros(len(directions)), np.linalg.eigvalsh(start)[0] - 1]
    for weight in 10.0 ** np.arange(_STAGES):
        for _ in range(_STEPS):
            values, vectors = np.linalg.eigh(start + np.tensordot(z, basis, 1))
            if not values[0] > 0:
                break
            root = vectors / np.sqrt(values)
            scaled = root.T @ basis @ root
            gradient, flat = np.einsum("kii->k", scaled), scaled.reshape(len(z), -1)
            gradient = np.r_[gradient[:-1], gradient[-1] + weight]
            step = np.linalg.lstsq(flat @ flat.T, gradient, rcond=1e-15)[0]
            decrement = np.sqrt(abs(step @ gradient))
            z = z + step / (1 + decrement)
            if decrement < 0.25:
                break
        if z[-1] > 0:
            unit = Fraction(2) ** int(np.log2(z[-1] / 4 / len(z)) - 1)
            yield [unit * round(Fraction(amount) / unit) for amount in z[:-1]]
            return
        if z[-1] + 2 * len(start) / weight < 0:  # the duality gap leaves no room
            return
        if weight >= 1e6:  # on the edge of convexity, Q is singular and may have simple entries
            yield [Fraction(amount).limit_denominator(1000) for amount in z[:-1]]
