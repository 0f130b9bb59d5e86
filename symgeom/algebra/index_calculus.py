"""Derivatives of sums over an index with respect to one entry of an array."""

from collections.abc import Sequence
from itertools import product, starmap

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.algebra.entries import Block, Entries
from symgeom.algebra.indices import (
    Ranges,
    at_least,
    contracted,
    holding,
    new_index,
    ranges_of,
    substituted,
    summed,
)


def entry_derivative(expr: sp.Expr, by: sp.Symbol | sp.Indexed, ranges: Ranges) -> sp.Expr:
    """Return the derivative by a symbol, or by an entry whose indices lie in these `ranges`.

    Where a sum does not reach every entry, a bracket such as [k ≥ 2] says which ones it reaches.

    Examples
    --------
    >>> x, (i, k, n) = sp.IndexedBase("x"), sp.symbols("i k n", integer=True)
    >>> entry_derivative(sp.Sum(x[i] * x[i + 1], (i, 1, n - 1)), x[k], {k: (1, n)})
    [k >= 2]*x[k - 1] + [k <= n - 1]*x[k + 1]
    """

    def of_node(node: sp.Expr, _: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.Indexed):
            if not (isinstance(by, sp.Indexed) and node.base == by.base):
                return sp.S.Zero
            return sp.Mul(*map(sp.KroneckerDelta, node.indices, by.indices))
        if not node.has(getattr(by, "base", by)):
            return sp.S.Zero
        if not isinstance(node, sp.Sum):
            return sp.diff(node, by)
        (index, ends), *inner = ranges_of(node).items()
        body = summed(node.function, dict(inner))
        if index in ranges or by.has(index):
            given, index = index, new_index(index.name)
            body = substituted(body, {given: index})
        inside = {**ranges, index: ends}
        return _over(entry_derivative(body, by, inside), index, inside)

    return derivative(expr, by, of_node)


def _over(body: sp.Expr, index: sp.Symbol, ranges: Ranges) -> sp.Expr:
    """Return the sum over an index, in which each delta of that index is contracted."""
    done, left = [], []
    for term in _delta_terms(body, index):
        if (value := contracted(term, index, ranges)) is None:
            left.append(term)
        else:
            done.append(value)
    (varying, fixed), (first, last) = holding(sp.Add(*left), index), ranges[index]
    if varying != 1 or not left:
        return sp.Add(*done, sp.Mul(fixed, summed(varying, {index: (first, last)})))
    return sp.Add(*done, sp.Mul(fixed, last - first + 1, at_least(last, first - 1, ranges)))


def _delta_terms(expr: sp.Expr, index: sp.Symbol) -> list[sp.Expr]:
    """Multiply out just far enough for each delta of the index to be a factor of a term."""
    free = expr.free_symbols
    deltas = [d for d in expr.atoms(sp.KroneckerDelta) if d.has(index) and d.free_symbols <= free]
    if not deltas or expr in deltas:
        return [expr] if expr != 0 else []
    if expr.is_Add:
        return [term for arg in expr.args for term in _delta_terms(arg, index)]
    if expr.is_Mul:
        return list(starmap(sp.Mul, product(*(_delta_terms(arg, index) for arg in expr.args))))
    delta = min(deltas, key=sp.default_sort_key)
    off, on = (_without_empty_sums(expr.xreplace({delta: sp.Integer(k)})) for k in (0, 1))
    return [*_delta_terms(off, index), *(delta * t for t in _delta_terms(on - off, index))]


def _without_empty_sums(expr: sp.Expr) -> sp.Expr:
    return expr.replace(lambda e: isinstance(e, sp.Sum) and e.function == 0, lambda _: sp.S.Zero)


def block_derivative(expr: sp.Expr, by: Block, ranges: Ranges) -> sp.Expr:
    """Return the derivative by the general entry of a block, with tanh where that is shorter."""
    slope = entry_derivative(expr, by.entry, {**ranges, **by.ranges})
    return min(slope, slope.replace(sp.sinh, lambda u: sp.tanh(u) * sp.cosh(u)), key=_length)


def gradient_of(expr: sp.Expr, variables: Sequence[sp.Symbol | sp.IndexedBase]) -> Entries:
    """Return the gradient g in some symbols and arrays, of a formula in smooth branches."""
    rows = list(map(Block.of, variables))
    return Entries.of("g", rows, (), lambda row: block_derivative(expr, row, {}))


def jacobian_of(g: Entries, name: str = "G") -> Entries:
    """Return the derivative of a gradient, which is the Hessian."""
    formulas = {row: formula for row, _, formula in g.cells()}

    def entry(row: Block, column: Block) -> sp.Expr:
        groups: dict[sp.Expr, sp.Expr] = {}
        for term in sp.Add.make_args(block_derivative(formulas[row], column, row.ranges)):
            others, deltas = term.as_independent(sp.KroneckerDelta, as_Add=False)
            groups[deltas] = groups.get(deltas, sp.S.Zero) + others
        return sp.Add(*(deltas * others for deltas, others in groups.items()))

    return Entries.of(name, list(formulas), [Block.of(row.declared) for row in formulas], entry)


def _length(expr: sp.Expr) -> int:
    return sum(1 for _ in sp.preorder_traversal(expr))
