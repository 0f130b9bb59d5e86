"""How a graph is written: as matrix products where it is a chain or a ring, else with indices."""

from itertools import count

from symgeom.algebra import display
from symgeom.calculus.graphs import PSI, Graph, Jet, V

_LETTERS = "ijklnqrstuvw"


def write(graph: Graph, latex: bool = False) -> str:
    """Return a graph as plain text or LaTeX. A repeated index is summed."""
    degrees = [len(graph.legs(v)) for v in range(len(graph.vertices))]
    names = [_name(jet, k, latex) for jet, k in zip(graph.vertices, degrees, strict=True)]
    if not graph.edges:
        return names[0]
    if max(degrees, default=0) <= 2 and (text := _chain(graph, names, latex)):
        return text
    return _indexed(graph, names, latex)


def _name(jet: Jet, degree: int, latex: bool) -> str:
    if jet == V:
        return "V" + "'" * degree + "(g)"
    stem = jet.name
    if stem == PSI.name and degree:
        stem, degree = ("g", 0) if degree == 1 else ("G", degree - 2)
    if latex:
        stem, *labels = map(display.name, (stem, *jet.subscripts))
        return r"\nabla " * degree + (f"{{{stem}}}_{{{' '.join(labels)}}}" if labels else stem)
    short = all(len(label) == 1 for label in jet.subscripts)
    subscript = "".join(jet.subscripts) if short else "{" + ",".join(jet.subscripts) + "}"
    return "∇" * degree + stem + ("_" + subscript if subscript else "")


def _power(n: int, latex: bool) -> list[str]:
    return [] if n == 0 else ["G"] if n == 1 else [f"G^{{{n}}}" if latex else f"G^{n}"]


def _chain(graph: Graph, names: list[str], latex: bool) -> str | None:
    """Walk from one end to the other, or round the ring. None if that misses an edge."""
    tips = [v for v in range(len(names)) if len(graph.legs(v)) == 1]
    here = ~0 if graph.rank else tips[0] if tips else len(names) - 1
    words = [names[here]] if tips and not graph.rank else []
    edges = list(graph.edges)
    while (edge := next((e for e in edges if here in e[:2]), None)) is not None:
        edges.remove(edge)
        here = edge[0] + edge[1] - here
        words += _power(edge[2], latex) + ([names[here]] if here >= 0 else [])
    if edges:
        return None
    if graph.rank:
        return " ".join(words) or "I"
    if not tips:
        word = " ".join(_power(graph.edges[0][2] + 1, latex) if graph.vertices == (PSI,) else words)
        return rf"\operatorname{{tr}}({word})" if latex else f"tr({word})"
    rest = " ".join(words[1:])
    if latex:
        return rf"{{{words[0]}}}^{{\top}} {rest}"
    return f"{words[0]}.({rest})" if len(words) > 2 else f"{words[0]}.{rest}"


def _indexed(graph: Graph, names: list[str], latex: bool) -> str:
    letters = (letter + "'" * primes for primes in count() for letter in _LETTERS)
    free = {~k: next(letters) for k in range(graph.rank)}
    slots: list[list[str]] = [[] for _ in names]
    links = []
    for i, j, n in graph.edges:
        left = free.get(i) or next(letters)  # a free end always comes first
        right = free.get(j) or (next(letters) if n else left)
        if left != right:
            links.append((" ".join(_power(n, latex)) or "I", [left, right]))
        for end, letter in ((i, left), (j, right)):
            if end >= 0:
                slots[end].append(letter)
    factors = [*links, *zip(names, slots, strict=True)]
    if latex:
        return " ".join(f"({name})_{{{' '.join(indices)}}}" for name, indices in factors)
    return "(" + " ".join(f"{name}[{','.join(indices)}]" for name, indices in factors) + ")"
