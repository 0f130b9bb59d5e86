"""Find the vectors and matrices of a claim whose paper declares none."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from symgeom.algebra.latex.sizes import Shape
from symgeom.algebra.latex.spelling import BOLD
from symgeom.algebra.latex.tree import Node, bare, free, name, node, number, walk
from symgeom.algebra.latex.usage import Usage

_OF_ARRAYS = ("det", "tr", "norm", "dot")
_MINUS_ONE = node("neg", number(1))


def used_as_arrays(trees: Iterable[Node]) -> set[Node]:
    """Return the names that a transpose, an inverse, a trace or bold type shows to be arrays."""
    found: set[Node] = set()
    for part in walk(*trees):
        if part.kind == "T" or (part.kind == "call" and part.text in _OF_ARRAYS):
            found.update(*map(_carriers, part.args[: 1 + (part.text == "dot")]))
        elif part.kind == "^" and bare(part.args[1]) == _MINUS_ONE:
            found |= set(filter(_is_capital, _carriers(part.args[0]))) - {name("N"), name("T")}
        elif part.kind == "name" and BOLD in part.text and not part.args:
            found.add(part)
    return {part for part in found if part.text.rstrip(BOLD) not in ("I", "1")}


def shapes(
    trees: list[Node], known: set[Node], stated: Mapping[Node, Shape], usage: Usage
) -> dict[Node, Shape]:
    """Return a shape for each array of a claim. `known` are arrays elsewhere in the paper.

    Beside one array, a capital is a matrix; a small letter is a vector if it follows a matrix or
    is added to a vector.
    """
    present = {part for part in set().union(*map(free, trees)) if not usage.declaration(part)}
    scalars = set().union(*map(_scalars, walk(*trees)))
    found = used_as_arrays(trees) | ((known | stated.keys()) & present) - scalars
    if not (found := found & present):
        return {}
    capitals = {p for p in present - scalars if _is_capital(p) and p.text != "I"}
    if any(BOLD in p.text for p in found):  # this author marks arrays, so a capital must act as one
        pairs = (pair for p in walk(*trees) if p.kind == "*" for pair in pairwise(p.args))
        capitals &= {left for left, right in pairs if _carriers(right) & found} - {name("N")}
    found |= capitals
    candidates = present - scalars
    for _ in range(3):
        for part in walk(*trees):
            if part.kind == "*":
                for left, right in pairwise(part.args):
                    is_matrix = left.kind == "T" or all(map(_is_capital, _carriers(left)))
                    if is_matrix and _carriers(left) & found:
                        found |= _carriers(right) & candidates
            elif part.kind in ("+", "relation"):
                ends = [_carriers(term) for term in part.args if _is_linear(term)]
                if any(end & found for end in ends):
                    found |= set().union(*ends) & candidates
    constants = {part for part in found if part.text.rstrip(BOLD) in ("I", "1")}
    result = {part: stated.get(part) or _unknown(part, trees) for part in found - constants}
    return result | {p._replace(text=p.text.replace(BOLD, "")): s for p, s in result.items()}


def _is_capital(part: Node) -> bool:
    is_entry = any(index.text in ("i", "j") for index in part.args[1:])
    return part.text[0].isupper() and not (part.text[1:2].isalpha() or is_entry)


def _unknown(part: Node, trees: list[Node]) -> Shape:
    if _is_capital(part):
        return f"?rows{part}", f"?columns{part}"
    sizes = (
        total.args[3].text
        for total in walk(*trees)
        if total.kind == "Sum" and total.args[3].kind == "name" and not total.args[3].args
        if name(part.text, total.args[1]) in walk(total)
    )
    return next(sizes, f"?rows{part}"), "1"


def _carriers(tree: Node) -> set[Node]:
    """Return the names that must be arrays if a formula is one."""
    if tree.kind == "name":
        return {tree}
    if tree.kind in ("()", "+", "neg"):
        return set().union(*map(_carriers, tree.args))
    if tree.kind == "*":
        capitals = {p for factor in tree.args for p in _carriers(factor) if _is_capital(p)}
        last = _carriers(tree.args[-1])
        return capitals | last if last or not capitals else capitals
    is_inverse = tree.kind == "^" and bare(tree.args[1]) == _MINUS_ONE
    return _carriers(tree.args[0]) if tree.kind in ("T", "/") or is_inverse else set()


def _is_linear(term: Node) -> bool:
    transposed = (part for part in walk(term) if part.kind == "T")
    return all(_is_capital(name) for part in transposed for name in _carriers(part))


def _scalars(tree: Node) -> Iterator[Node]:
    """Yield the names that a node shows to be numbers: divisors, exponents, ends and indices."""
    is_scalar = tree.kind == "call" and tree.text in ("log", "exp", "sqrt", "factorial")
    parts = tree.args[1:] if tree.kind in ("/", "^", "Sum", "Product") else tree.args
    if is_scalar or tree.kind in ("/", "^", "Sum", "Product", "name"):
        yield from (bare(part) for part in parts if bare(part).kind == "name")
    if tree.kind == "apply" and tree.args[0].text in ("Γ", "Φ"):
        yield from (part for arg in tree.args[1:] for part in _carriers(arg))
    if tree.kind == "^" and tree.args[0].kind == "name" and not _is_capital(tree.args[0]):
        yield tree.args[0]
