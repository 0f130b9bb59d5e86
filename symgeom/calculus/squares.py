"""Signs of scalar terms, from the graphs that are squared norms.

A graph is one if it is two mirror images, joined only through positive semidefinite matrices:
powers of G, and V″ for a log-concave reference. So tr(G⁻¹ Gₐ G⁻¹ Gₐ) is the square of Gₐ, in the
norm that G⁻¹ gives to each of its indices.
"""

from collections.abc import Iterator
from itertools import combinations, permutations

import sympy as sp

from symgeom.calculus.graphs import PSI, Graph, Jet, V
from symgeom.calculus.scalars import Contraction
from symgeom.calculus.terms import Term


def is_nonnegative(term: Term, strictly: bool) -> bool:
    """Whether the sign of a scalar follows from that of its squared norms. False means unknown."""
    definite = (PSI, V) if term.reference == "log-concave" else (PSI,)
    scalar = term.scalar("a sign")
    unsigned = (s for s in scalar.atoms(Contraction) if not s.is_nonnegative)
    squares = {s: sp.Dummy(nonnegative=True) for s in unsigned if _is_square(s.graph, definite)}
    signed = scalar.xreplace(squares)
    return bool(signed.is_positive if strictly else signed.is_nonnegative)


def _is_square(graph: Graph, definite: tuple[Jet, ...]) -> bool:
    vertices = range(len(graph.vertices))
    matrices = [v for v in vertices if graph.vertices[v] in definite and len(graph.legs(v)) == 2]
    return any(
        _is_reflection(graph, axis, pairs)
        for count in range(len(matrices) + 1)
        for axis in combinations(matrices, count)
        for pairs in _halves([v for v in vertices if v not in axis])
    )


def _halves(vertices: list[int]) -> Iterator[dict[int, int]]:
    """Yield each way to match one half of the vertices with the other half."""
    for half in combinations(vertices, len(vertices) // 2) if len(vertices) % 2 == 0 else ():
        for images in permutations(v for v in vertices if v not in half):
            yield dict(zip(half, images, strict=True))


def _is_reflection(graph: Graph, axis: tuple[int, ...], pairs: dict[int, int]) -> bool:
    """Whether swapping the `pairs` keeps the graph, and each edge across the `axis` in place."""
    mirror = {v: v for v in axis} | pairs | {w: v for v, w in pairs.items()}
    side = dict.fromkeys(axis, 0) | dict.fromkeys(pairs, 1) | dict.fromkeys(pairs.values(), -1)
    image = graph.relabel(mirror.__getitem__)
    return (
        all(graph.vertices[v] == graph.vertices[w] for v, w in pairs.items())
        and all(mirror[i] == j for i, j, _ in graph.edges if side[i] + side[j] == 0)
        and all(sorted(graph.legs(v)) == sorted(image.legs(v)) for v in mirror)
    )
