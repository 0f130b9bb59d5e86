"""Show that a matrix is semidefinite, or a scalar not negative, as a sum of squares.

The squares are uᵀG u, where G is known to be semidefinite and u is an end of one of the claim's
words, a formula that it transposes, or the sum or difference of two. Least squares finds weights
that are not negative, and exact arithmetic checks them.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations
from typing import Any

import sympy as sp

from symgeom.verification.matrices.groebner import Polynomial, Word, rank
from symgeom.verification.matrices.normal_form import ONE, Forms

_MAX_ENDS = 14


def is_semidefinite(forms: Forms, tree: Any) -> bool:
    """Say whether a matrix is a sum of squares of matrices."""
    p, size = forms.matrix(tree), tree.rows
    ends = [end for end in _ends(forms, list(p), size) + _typed(forms, tree) if end[2] == size]
    squares = [forms.product(forms.transposed(u), g, u) for u, _, g, _ in _pairs(forms, ends)]
    marks: dict[Word, sp.Dummy] = {}

    def linear(q: Polynomial) -> sp.Expr:
        return sp.Add(*(c * marks.setdefault(word, sp.Dummy()) for word, c in q.items()))

    return _in_cone(forms, linear(p), list(map(linear, squares)))


def is_nonnegative(forms: Forms, value: sp.Expr, tree: Any) -> bool:
    """Say whether a scalar is a sum of traces of squares, and of Cauchy–Schwarz gaps."""
    atoms = sorted(value.free_symbols & forms.words.keys(), key=forms.scalars.atoms.__getitem__)
    words = [turn for atom in atoms for turn in forms.rotations(forms.words[atom])]
    sizes = sp.ordered({forms.sizes(word)[0] for word in words})
    typed, squares = _typed(forms, tree), []
    for ends in (typed, typed + [end for size in sizes for end in _ends(forms, words, size)]):
        for u, v, g, cols in _pairs(forms, ends):
            pairs = ((u, u), (v, v), (u, v))
            products = (forms.product(forms.transposed(a), g, b) for a, b in pairs)
            uu, vv, uv = (forms.trace(product, cols) for product in products)
            squares += [uu, uu * vv - uv**2]
        forms.settle()
        if _in_cone(forms, value, squares):
            return True
    return False


def _typed(forms: Forms, tree: Any) -> list[tuple[Polynomial, Any, Any]]:
    """Return the formulas that the claim transposes, with their shapes."""
    parts = {node.arg for node in tree.atoms(sp.Transpose)}
    return [(forms.matrix(part), part.rows, part.cols) for part in sp.ordered(parts)]


def _ends(forms: Forms, words: list[Word], cols: Any) -> list[tuple[Polynomial, Any, Any]]:
    """Return the right ends of words, and their letters times inverses, with their shapes."""
    found = {
        word[i:] for word in words if forms.sizes(word)[-1:] == [cols] for i in range(len(word))
    }
    found |= {
        (letter, word[0])
        for word in found
        for letter, (_, inner) in enumerate(forms.shapes)
        if len(word) == 1 and inner == forms.sizes(word)[0]
        if (letter in forms.inverses) != (word[0] in forms.inverses)
    }
    chosen = sorted(found, key=rank)[:_MAX_ENDS]
    ends = [(forms.reduced([(word, sp.S.One)]), forms.sizes(word)[0], cols) for word in chosen]
    return [(ONE, cols, cols), *ends]


def _pairs(
    forms: Forms, ends: list[Any]
) -> Iterator[tuple[Polynomial, Polynomial, Polynomial, Any]]:
    """Yield u, a second vector v, a semidefinite G that fits them, and their columns."""
    weights = [(p, size) for p, size, _ in forms.assumed]
    weights += [({(x,): sp.S.One}, forms.shapes[x][0]) for x in sorted(forms.semidefinite)]
    vectors = [(u, u, rows, cols) for u, rows, cols in ends]
    for (u, rows, cols), (v, *shape) in combinations(ends, 2):
        if shape == [rows, cols]:
            vectors += [(forms.sum((1, u), (sign, v)), v, rows, cols) for sign in (1, -1)]
    for u, v, rows, cols in vectors:
        for g in (ONE, *(p for p, size in weights if size == rows)):
            yield u, v, g, cols


def _in_cone(forms: Forms, target: sp.Expr, squares: list[sp.Expr]) -> bool:
    """Say whether `target` is a combination of `squares` with weights that are not negative."""
    from scipy.optimize import nnls

    normal = forms.scalars.normal
    top, bottom = normal(target).as_numer_denom()
    if not bottom.is_nonnegative:
        return False
    columns = [sp.expand(normal(square)).as_coefficients_dict() for square in {sp.S.One, *squares}]
    wanted = sp.expand(top).as_coefficients_dict()
    monomials = list({monomial for column in (wanted, *columns) for monomial in column})
    table = [[column.get(monomial, 0) for column in columns] for monomial in monomials]
    goal = [wanted.get(monomial, 0) for monomial in monomials]
    found, _ = nnls([list(map(float, row)) for row in table], list(map(float, goal)))
    weights = [sp.Rational(Fraction(weight).limit_denominator(10**4)) for weight in found]
    used = [(i, weight) for i, weight in enumerate(weights) if weight]
    return all(sum(row[i] * w for i, w in used) == g for row, g in zip(table, goal, strict=True))
