"""Read a run of dots as a sum or a product, where the terms around it fix the general one."""

from collections import Counter
from collections.abc import Iterator

from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    Node,
    bare,
    difference,
    free,
    name,
    node,
    number,
    substitute,
    walk,
)

#: The number of terms that stay before a series, then its general term, index and ends.
Series = tuple[int, Node, Node, Node, Node]

_ONE = number(1)


def without_dots(tree: Node) -> Node:
    """Write a₁ + ... + aₙ as a sum, if the terms around the dots differ in one index alone."""
    place = tree.args.index(DOTS)
    before, after = list(tree.args[:place]), list(tree.args[place + 1 :])
    if before and not after and before[-1].kind == "number" and "." in before[-1].text:
        return node(tree.kind, *before)  # 3.14...
    if not before:
        return tree
    shown = after or before[-1:]
    if (power := shown[0]).kind == "^":  # the x of x + x² + ... + xⁿ
        before = [node("^", term, _ONE) if term == power.args[0] else term for term in before]
    index = next(name(c) for c in [*"kjil", "i0"] if name(c) not in walk(tree))
    found = _counted(before, after[0], index, tree.kind) if after else None
    if not (found := found or _progression(before, after[:1], index)):
        return tree
    kept, *series = found
    whole = node("Sum" if tree.kind == "+" else "Product", *series)
    joined = node(tree.kind, *before[:kept], whole, *after[1:])
    return without_dots(joined) if DOTS in after else joined


def _counted(before: list[Node], end: Node, index: Node, kind: str) -> Series | None:
    """Read terms that count upward by one."""
    pairs = set(_differences(before[-1], end))
    if len(pairs) != 1:
        return None
    ((start, last),) = pairs
    general, (symbolic, first) = _general(index, before[-1], end), _linear(start)
    if symbolic:  # a_{m+1} + ... + a_n
        is_rising = first == 1 and free(last) and not any(p.kind == "neg" for p in last.args)
        return (0, general, index, start, last) if is_rising and len(before) == 1 else None
    if start.kind != "number":
        return None
    is_second = before[-2:-1] == [_general(number(first - 1), before[-1], end)]
    is_factor = kind == "*" and len(before) > 1 and first == 1
    if not (is_second or is_factor or (first <= 1 and (len(before) == 1 or general.args))):
        return None
    while first and before[-2:-1] == [substitute(general, {index: number(first - 1)})]:
        before, first = before[:-1], first - 1
    return len(before) - 1, general, index, number(first), last


def _progression(before: list[Node], end: list[Node], index: Node) -> Series | None:
    """Read terms in which one quantity moves by a constant step: n(n - 1)...(n - k + 1)."""
    terms = [*map(bare, before[-2:] + end)]
    places = set(_differences(*terms))
    if len(before) < 2 + (not end) or len(places) != 1:
        return None
    ((one, two, *last),) = places
    (symbolic, first), (other, second) = _linear(one), _linear(two)
    step = second - first
    if symbolic != other or not step or (not end and (step != 1 or symbolic)):
        return None
    if last and not _has_steps(_linear(difference(last[0], one)), step):
        return None
    moved = node("*", *[number(abs(step))] * (abs(step) > 1), index)
    general = _general(node("+", one, moved if step > 0 else node("neg", moved)), *terms)
    kept = len(before) - 2
    is_zeroth_power = before[:kept] == [_ONE] and terms[0].kind == "^"
    earlier = (
        _continues(bare(term), terms, symbolic, first - step * distance)
        for distance, term in enumerate(reversed(before[:kept]), 1)
    )
    is_zeroth_power &= two == number(2) and terms[0].args[1:] == (_ONE,)
    if not (is_zeroth_power or all(earlier)):
        return None
    if not last:
        return kept, general, index, number(0), INFINITY
    span = difference(last[0], one) if step > 0 else difference(one, last[0])
    steps = node("/", span, number(abs(step))) if abs(step) > 1 else span
    return kept, general, index, number(0), steps


def _continues(earlier: Node, terms: list[Node], symbolic: Counter[Node], value: int) -> bool:
    """Say whether the term before a progression is one of it."""
    places = set(_differences(earlier, *terms))
    return len(places) == 1 and _linear(places.pop()[0]) == (symbolic, value)


def _has_steps(span: tuple[Counter[Node], int], step: int) -> bool:
    """Say whether a distance is a whole number of steps, whatever its names are."""
    symbolic, constant = span
    is_forward = any(count * step > 0 for count in symbolic.values()) or constant * step > 0
    is_linear = all(part.kind == "name" for part in symbolic)
    return is_forward and is_linear and not any(k % step for k in (constant, *symbolic.values()))


def _linear(tree: Node, factor: int = 1) -> tuple[Counter[Node], int]:
    """Split a formula into whole multiples of its other parts, and an integer."""
    tree = bare(tree)
    if tree.kind == "number" and tree.text.isdigit():
        return Counter(), factor * int(tree.text)
    if tree.kind == "neg":
        return _linear(tree.args[0], -factor)
    if tree.kind == "*" and len(tree.args) == 2 and tree.args[0].text.isdigit():
        return _linear(tree.args[1], factor * int(tree.args[0].text))
    if tree.kind != "+":
        return Counter({tree: factor}), 0
    symbolic, constant = Counter[Node](), 0
    for part, value in (_linear(term, factor) for term in tree.args):
        symbolic.update(part)
        constant += value
    return Counter({part: count for part, count in symbolic.items() if count}), constant


def _are_alike(a: Node, *others: Node) -> bool:
    return bool(a.args) and all(a[:2] == b[:2] and len(a.args) == len(b.args) for b in others)


def _differences(*terms: Node) -> Iterator[tuple[Node, ...]]:
    if _are_alike(*terms):
        for parts in zip(*(term.args for term in terms), strict=True):
            yield from _differences(*parts)
    elif len(set(terms)) > 1:
        yield tuple(map(bare, terms))


def _general(index: Node, *terms: Node) -> Node:
    if _are_alike(*terms):
        columns = zip(*(term.args for term in terms), strict=True)
        return terms[0]._replace(args=tuple(_general(index, *parts) for parts in columns))
    return terms[0] if len(set(terms)) == 1 else index
