"""Contractions of derivative tensors, as graphs in a canonical form.

The k-th derivative of a function by x is a symmetric tensor, so it is a vertex with k legs in no
order. An edge sums two legs through a power of G: power 0 is the Euclidean product and −1 is G⁻¹.
G itself is always absorbed into an edge, which is how G G⁻¹ cancels. Two products are then equal,
in every dimension, when their graphs are isomorphic.

The legs of V = −log q are derivatives by its own argument, and are taken at g.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple


class Jet(NamedTuple):
    """A function of x, differentiated by some parameters."""

    name: str
    subscripts: tuple[str, ...] = ()
    fixed: bool = False  # it does not depend on the parameters


PSI = Jet("psi")
P0 = Jet("p0", fixed=True)
V = Jet("V(g)")  # no declared function can have this name

Edge = tuple[int, int, int]
"""Two ends and a power of G. An end is the number of a vertex, or ~k for free index k."""

Tangent = tuple[str, ...]
"""A derivative of ψ by these parameters, as a direction in which ψ moves."""


class Graph(NamedTuple):
    """A product of derivative tensors, summed along its edges."""

    vertices: tuple[Jet, ...] = ()
    edges: tuple[Edge, ...] = ()

    @property
    def rank(self) -> int:
        """The number of free indices."""
        return sum((i < 0) + (j < 0) for i, j, _ in self.edges)

    def legs(self, end: int) -> list[tuple[int, int]]:
        """Return the far end and the power of each edge at `end`. A loop counts twice."""
        both = ((a, b, n) for i, j, n in self.edges for a, b in ((i, j), (j, i)))
        return [(b, n) for a, b, n in both if a == end]

    def relabel(self, new: Callable[[int], int]) -> "Graph":
        """Rename the ends of the edges."""
        return Graph(self.vertices, tuple((new(i), new(j), n) for i, j, n in self.edges))

    def beside(self, other: "Graph") -> "Graph":
        """Return the outer product."""
        size, rank = len(self.vertices), self.rank
        shifted = other.relabel(lambda i: i + size if i >= 0 else i - rank)
        return Graph(self.vertices + other.vertices, self.edges + shifted.edges)

    def contract(self, k: int, h: int) -> "Graph":
        """Sum over the free indices `k` and `h`."""
        hinge = len(self.vertices)  # the identity, written as G⁻¹ G
        edges = tuple((i, j, n - (~k in (i, j))) for i, j, n in self.edges)

        def new(i: int) -> int:
            return i if i >= 0 else hinge if ~i in (k, h) else i + (~i > k) + (~i > h)

        return Graph((*self.vertices, PSI), edges).relabel(new)

    def cut(self, v: int) -> "Graph":
        """Remove vertex `v`, and leave its legs as the last free indices."""
        free = iter(range(self.rank, self.rank + len(self.legs(v))))
        opened = self.relabel(lambda i: ~next(free) if i == v else i - (i > v))
        return Graph(self.vertices[:v] + self.vertices[v + 1 :], opened.edges)


def normal_form(graph: Graph) -> tuple[Graph, list[Graph]]:
    """Return the canonical part that has the free indices, and each closed factor."""
    graph = _absorb(graph)
    group = {i: {i} for i in range(-graph.rank, len(graph.vertices))}
    for i, j, _ in graph.edges:
        merged = group[i] | group[j]
        group.update(dict.fromkeys(merged, merged))
    closed = [ends for i, ends in group.items() if i >= 0 and i == min(ends)]
    rest = set(group).difference(*closed)
    return _canonical(graph, rest), [_canonical(graph, ends) for ends in closed]


def _absorb(graph: Graph) -> Graph:
    for v, jet in enumerate(graph.vertices):
        if jet == PSI and len(legs := graph.legs(v)) == 2 and legs[0][0] != v:
            (i, left), (j, right) = legs
            edges = (*(e for e in graph.edges if v not in e[:2]), (i, j, left + 1 + right))
            return _absorb(Graph(graph.vertices, edges).cut(v))
    return graph


def _canonical(graph: Graph, ends: set[int]) -> Graph:
    """Number the vertices among `ends` so that isomorphic graphs come out equal."""
    legs = {v: graph.legs(v) for v in ends if v >= 0}

    def ranked(keys: dict[int, tuple]) -> dict[int, int]:
        order = sorted(set(keys.values()))
        return {v: order.index(key) for v, key in keys.items()}

    def search(colour: dict[int, int]) -> Graph:
        while True:
            seen = {v: sorted((colour.get(i, i), n) for i, n in legs[v]) for v in legs}
            refined = ranked({v: (colour[v], *seen[v]) for v in legs})
            if refined == colour:
                break
            colour = refined
        shades = sorted(colour.values())
        if tied := [c for c in shades if shades.count(c) > 1]:
            firsts = (v for v in legs if colour[v] == tied[0])
            return min(search(ranked({v: (colour[v], v != w) for v in legs})) for w in firsts)
        pairs = ((colour.get(i, i), colour.get(j, j), n) for i, j, n in graph.edges if i in ends)
        return Graph(
            tuple(graph.vertices[v] for v in sorted(legs, key=colour.__getitem__)),
            tuple(sorted((min(i, j), max(i, j), n) for i, j, n in pairs)),
        )

    return search(ranked({v: graph.vertices[v] for v in legs}))


def _exposures(graph: Graph) -> Iterator[tuple[int, Graph]]:
    """Yield each G inside an edge as a last vertex, with its sign in the product rule."""
    v = len(graph.vertices)
    for e, (i, j, n) in enumerate(graph.edges):
        others = graph.edges[:e] + graph.edges[e + 1 :]
        for left in range(n) if n > 0 else range(n, 0):
            edges = (*others, (i, v, left), (v, j, n - 1 - left))
            yield (1 if n > 0 else -1), Graph((*graph.vertices, PSI), edges)


def vary(graph: Graph, by: Tangent | None, flat: bool) -> Iterator[tuple[int, Graph]]:
    """Yield the signed terms of the derivative along a tangent, or by x as a last index."""
    sites = [(1, graph, v) for v in range(len(graph.vertices))]
    sites += [(sign, exposed, len(graph.vertices)) for sign, exposed in _exposures(graph)]
    for sign, site, v in sites:
        if (changed := vary_vertex(site, v, by, flat)) is not None:
            yield sign, changed


def vary_vertex(graph: Graph, v: int, by: Tangent | None, flat: bool) -> Graph | None:
    """Differentiate one factor. None stands for zero."""
    jet = graph.vertices[v]
    if by is None:  # for V, the chain rule brings a G
        return Graph(graph.vertices, (*graph.edges, (v, ~graph.rank, int(jet == V))))
    if jet == V:
        moved = PSI._replace(subscripts=tuple(sorted(by)))
        return Graph((*graph.vertices, moved), (*graph.edges, (v, len(graph.vertices), 0)))
    if jet.fixed or (flat and jet.name == PSI.name and jet.subscripts):
        return None
    changed = jet._replace(subscripts=tuple(sorted((*jet.subscripts, *by))))
    return Graph((*graph.vertices[:v], changed, *graph.vertices[v + 1 :]), graph.edges)


def antiderivatives(graph: Graph) -> Iterator[Graph]:
    """Yield graphs of one more free index whose divergence, with a weight, can hold `graph`."""
    for site in (graph, *(exposed for sign, exposed in _exposures(graph) if sign > 0)):
        for e, (i, j, n) in enumerate(site.edges):
            others: Sequence[Edge] = site.edges[:e] + site.edges[e + 1 :]
            for v, far in ((i, j), (j, i)):
                is_reference = v >= 0 and site.vertices[v] == V
                if v >= 0 and not (is_reference and len(site.legs(v)) == 1):
                    # The derivative fell on this factor,
                    yield Graph(site.vertices, (*others, (far, ~graph.rank, n - is_reference)))
    for v, jet in enumerate(graph.vertices):
        # or on q(g), whose gradient is −q G V′, where V′ = g for the normal.
        if jet in (PSI, V) and len(graph.legs(v)) == 1:
            edges = tuple((i, j, n - (v in (i, j))) for i, j, n in graph.edges)
            yield Graph(graph.vertices, edges).cut(v)
