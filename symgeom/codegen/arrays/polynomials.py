"""Linear maps, with the products before them and the sums after them, as one operation.

Elimination and its derivatives consist of little else. Merged, they pass through memory once.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy import sparse

from symgeom.codegen.arrays.nodes import (
    Alias,
    Gather,
    Linear,
    Map,
    Node,
    OverPoints,
    argument,
    ordered,
    selection,
)
from symgeom.numeric.blocks import Indices

_HIGHEST_DEGREE = 2


class Factor(NamedTuple):
    """The entries of a node at an index."""

    node: Node
    entries: Indices

    @classmethod
    def of(cls, node: Node) -> "Factor":
        """Return all of a node, which is read through a `Gather` if it varies by point."""
        if isinstance(node, Gather) and node.per_point:
            return cls(node.args[0], node.index)
        return cls(node, np.arange(node.size))


class Term(NamedTuple):
    """A known matrix times the product, entry by entry, of some factors."""

    matrix: sparse.csr_array
    factors: tuple[Factor, ...]


Polynomial = Sequence[Term]


def polynomials(outputs: Sequence[Node]) -> dict[Node, Polynomial]:
    """Return the sum of terms that gives each linear operation on the values of points.

    A vector that only one other node reads is merged into that one, unless this would repeat work.
    For `OverPoints` the terms give what is summed.
    """
    nodes, found = ordered(outputs), dict[Node, Polynomial]()
    readers = Counter(outputs)
    for node in nodes:
        if node in outputs or not isinstance(node, Gather):
            readers.update({Factor.of(arg).node for arg in node.args})

    linear = set[Node]()
    for node in nodes:
        if terms := _own_terms(node):
            found[node] = merged = list[Term]()
            for term in terms:
                inner = term.factors[0].node
                is_private = readers[inner] == 1 and inner.level == node.level
                is_merged = is_private and inner in found and inner.per_point and inner.size > 1
                if node.size == 1 and node.per_point and (term.matrix.data == 1).all():
                    is_merged &= inner in linear  # a kernel can add up its own results
                parts = _substituted(term, found[inner]) if is_merged else None
                merged += parts or [term]
                if not isinstance(node, Map) or (parts and inner in linear):
                    linear.add(node)
    return {node: terms for node, terms in found.items() if node in linear}


def _own_terms(node: Node) -> list[Term]:
    if not any(arg.per_point for arg in node.args):
        return []
    if isinstance(node, Map):
        terms = list(_monomials(node))
        return terms if len(terms) == len(sp.Add.make_args(node.expr)) else []
    if isinstance(node, Linear | Gather):
        matrices = node.matrices if isinstance(node, Linear) else [node.matrix]
    elif isinstance(node, Alias | OverPoints):
        matrices = [identity(node.size)]
    else:
        return []
    return [Term(A, (Factor.of(arg),)) for A, arg in zip(matrices, node.args, strict=True)]


def _monomials(node: Map) -> Iterator[Term]:
    """Yield those terms of a formula that are a number times a few of its arguments."""
    args = {argument(j): arg for j, arg in enumerate(node.args)}
    for term in sp.Add.make_args(node.expr):
        number, product = term.as_coeff_Mul()
        powers = product.as_powers_dict()
        if number.is_finite and all(s in args and k in (1, 2) for s, k in powers.items()):
            factors = [Factor.of(args[s]) for s, k in powers.items() for _ in range(k)]
            if len(factors) <= _HIGHEST_DEGREE:
                factors.sort(key=lambda factor: not factor.node.per_point)
                yield Term(identity(node.size, float(number)), tuple(factors))


def _substituted(term: Term, inner: Polynomial) -> list[Term] | None:
    """Put a polynomial for the one factor of a term, unless the result is more work than both."""
    (node, entries), *others = term.factors
    if others:
        return None
    matrix = term.matrix @ selection(entries, node.size)
    parts = [Term(matrix @ part.matrix, part.factors) for part in inner]
    return parts if _work(parts) <= _work([term, *inner]) + node.size else None


def _work(terms: Polynomial) -> int:
    return sum(term.matrix.nnz * len(term.factors) for term in terms)


def identity(size: int, factor: float = 1.0) -> sparse.csr_array:
    """Return a multiple of I."""
    return selection(np.arange(size), size) * factor
