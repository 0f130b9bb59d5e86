"""Read a run of dots as a sum or a product, where the terms around it fix the general one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    MINUS_ONE,
    ONE,
    TWO,
    ZERO,
    Node,
    bare,
    call,
    difference,
    free,
    name,
    node,
    number,
    rewrite,
    substitute,
    walk,
)

#: The number of terms that stay before a series, then its general term, index and ends.
Series = tuple[int, Node, Node, Node, Node]

ELLIPSES = (DOTS, node("neg", DOTS))
#: Marks a series whose dots may also stand for any higher terms.
ENDLESS = "the series that continues the last terms"


def without_dots(tree: Node) -> Node:
    """Write a₁ + ... + aₙ as a sum, if the terms around the dots fix the general one."""
    place = next(k for k, term in enumerate(tree.args) if term in ELLIPSES)
    before, after = list(tree.args[:place]), list(tree.args[place + 1 :])
    if before and not after and before[-1].kind == "number" and "." in before[-1].text:
        return node(tree.kind, *before)  # 3.14...
    if after and tree.args[place] != DOTS and after[0].kind == "neg" and after[0] not in ELLIPSES:
        return _subtracted(before, after) or tree
    if not before or (after and (tree.args[place] != DOTS or after[0] in ELLIPSES)):
        return tree
    shown = after or before[-1:]
    if any(p.kind == "name" and len(p.args) == 2 and len({*p.args}) == 1 for p in walk(*shown[:1])):
        before = [rewrite(term, _on_the_diagonal) for term in before]
    if (power := shown[0]).kind == "^":  # the x of x + x² + ... + xⁿ
        before = [
            node("^", power.args[0], ONE) if bare(term) == bare(power.args[0]) else term
            for term in before
        ]
    index = next(name(c) for c in [*"kjil", "i0"] if name(c) not in walk(tree))
    if after:
        found = _counted(before, after[0], index, tree.kind) or _stepped(before, after[0], index)
        fits = (
            (kept, *fit)
            for kept in range(len(before) if free(before[-1]) else 1)
            for fit in _fitted(before[kept:], after[0], index)
        )
        found = found or next(fits, None)
    else:
        found = _endless(before, index)
    if not found:
        return tree
    kept, *series = found
    if after[1:] == [DOTS] and series[-1] in map(name, "nk"):  # the last term is the general one
        series[-1], after = INFINITY, after[:1]
    whole = Node("Sum" if tree.kind == "+" else "Product", "" if after else ENDLESS, (*series,))
    joined = node(tree.kind, *before[:kept], whole, *after[1:])
    return without_dots(joined) if {*ELLIPSES} & {*after} else joined


def _subtracted(before: list[Node], after: list[Node]) -> Node | None:
    """Read ... - a₁ - ... - aₙ as minus the sum of those terms."""
    start = max((k + 1 for k, term in enumerate(before) if term.kind != "neg"), default=0)
    terms = [*(term.args[0] for term in before[start:]), DOTS, after[0].args[0]]
    total = without_dots(node("+", *terms))
    parts = total.args if total.kind == "+" else (total,)
    joined = node("+", *before[:start], *(node("neg", part) for part in parts), *after[1:])
    if DOTS in parts:
        return None
    return without_dots(joined) if {*ELLIPSES} & {*after} else joined


def _on_the_diagonal(tree: Node) -> Node | None:
    """Read the 22 of c₂₂ as two indices."""
    text = tree.args[0].text if tree.kind == "name" and len(tree.args) == 1 else ""
    is_doubled = len(text) == 2 and text.isdigit() and text[0] == text[1]
    return name(tree.text, *map(number, text)) if is_doubled else None


def _counted(before: list[Node], end: Node, index: Node, kind: str) -> Series | None:
    """Read terms that count upward by one."""
    pairs = set(_differences(before[-1], end))
    if len(pairs) != 1:
        return None
    ((start, last),) = pairs
    general, (symbolic, first) = _general(lambda _: index, before[-1], end), _linear(start)
    if symbolic:  # a_{m+1} + ... + a_n
        is_rising = first == 1 and free(last) and not any(p.kind == "neg" for p in last.args)
        return (0, general, index, start, last) if is_rising and len(before) == 1 else None
    if start.kind != "number":
        return None
    is_second = before[-2:-1] == [substitute(general, {index: number(first - 1)})]
    is_factor = kind == "*" and len(before) > 1 and first == 1
    if not (is_second or is_factor or (first <= 1 and (len(before) == 1 or general.args))):
        return None
    while first and before[-2:-1] == [substitute(general, {index: number(first - 1)})]:
        before, first = before[:-1], first - 1
    return len(before) - 1, general, index, number(first), last


def _stepped(before: list[Node], end: Node, index: Node) -> Series | None:
    """Read terms in which one quantity moves by a constant step: n(n - 1)...(n - k + 1)."""
    terms = [*map(bare, before), bare(end)]
    places = set(_differences(*terms))
    if len(places) != 1:
        return None
    ((*values, last),) = places
    if not (step := _step(values)) or not (steps := _steps(difference(last, values[0]), step)):
        return None
    return 0, _general(lambda _: _moved(values, index), *terms), index, ZERO, steps


def _fitted(before: list[Node], end: Node, index: Node) -> Iterator[tuple[Node, Node, Node, Node]]:
    """Yield the rules that give every printed term, as in a₀bₙ + a₁bₙ₋₁ + ... + aₙb₀."""
    if len(before) < 2:
        return
    counts = sorted(part for part in free(end) if part.text in "djkmnprtJKMNT" and not part.args)
    rules = [(substitute(end, {n: index}), first) for n in counts for first in range(3)]
    if (
        before[-1].kind == "*" and before[-2].kind == "^" and len(before[-1].args) == 2
    ):  # xⁿ + xⁿ⁻¹y
        power, y = before[-1].args
        padded = [node("*", x, node("^", y, k)) for x, k in ((before[-2], ZERO), (power, ONE))]
        rules += [
            (general, 0) for general in [_continued(padded, index)] if general and len(before) == 2
        ]
    bases = {part.args[0] for part in before[-1].args if part.kind == "^"}
    raised = tuple(node("^", x, ONE) if x in bases else x for x in before[-2].args)
    if general := _continued([before[-2]._replace(args=raised), before[-1]], index):
        rules += [(substitute(general, {index: difference(index, number(len(before) - 2))}), 0)]
    for general, first in rules:
        places = [number(first + k) for k in range(len(before))]
        for last in (x for n in counts for x in (n, difference(n, ONE))):
            if _gives(general, index, [*places, last], [*before, end]):
                yield rewrite(general, collected), index, places[0], last


def _continued(terms: list[Node], index: Node) -> Node | None:
    """Return the general term, if all that differs between the terms moves by constant steps."""
    steps = {_step(values) for values in _differences(*terms)}
    return _general(lambda v: _moved(v, index), *terms) if steps and 0 not in steps else None


def _gives(general: Node, index: Node, places: list[Node], terms: list[Node]) -> bool:
    values = (substitute(general, {index: place}) for place in places)
    return all(_factors(a) == _factors(b) for a, b in zip(values, terms, strict=False))


def _endless(before: list[Node], index: Node) -> Series | None:
    """Read a series without end if one rule gives its last three terms, as in 1 - x + x² - ..."""
    signs = [term.kind == "neg" for term in before]
    terms = [bare(term.args[0] if term.kind == "neg" else term) for term in before]
    if len(terms) < 3 or signs[-1] != signs[-3]:
        return None
    lowered = substitute(terms[-1], {TWO: ONE})  # print leaves out the ones of x¹/1!
    for shown in (terms[-3:], terms[-2:], [lowered, terms[-1]]):
        places = [MINUS_ONE, *map(number, range(len(shown)))][-3:]
        if (general := _continued(shown, index)) and _gives(general, index, places, terms[-3:]):
            break
    else:  # the dots may stand for any higher terms
        return None
    length = len(shown)
    if signs[-1] != signs[-2]:
        general = node("*", node("^", MINUS_ONE, index), general)
    general = node("neg", general) if signs[-length] else general
    return len(terms) - length, general, index, ZERO, INFINITY


def _factors(term: Node) -> list[tuple[int, Node]]:
    """Return the factors of a term with their exponents, without those that equal 1."""
    term = bare(rewrite(term, collected))
    if term.kind == "diff" and term.args[2] == ZERO:
        return _factors(term.args[0])
    if term.kind == "*":
        return sorted(pair for factor in term.args for pair in _factors(factor))
    if term.kind == "/":
        return sorted([*_factors(term.args[0]), *((-k, x) for k, x in _factors(term.args[1]))])
    if term.kind == "^" and term.args[1].text.isdigit():
        power = int(term.args[1].text)
        return [(power * k, x) for k, x in _factors(term.args[0]) if power]
    is_one = term in (ONE, call("factorial", ZERO), call("factorial", ONE))
    return [] if is_one else [(1, term)]


def collected(tree: Node) -> Node | None:
    """Return a sum with like terms collected, in a fixed order."""
    symbolic, value = _linear(tree)
    counts = [*sorted(symbolic.items()), (ONE, value)]
    return _combination(counts) if tree.kind in ("+", "()") else None


def _step(values: Sequence[Node]) -> int:
    """Return the constant integer by which values move, or 0 if there is none."""
    moves = [_linear(difference(b, a)) for a, b in pairwise(values)]
    steps = {0 if symbolic else step for symbolic, step in moves}
    return steps.pop() if len(steps) == 1 else 0


def _moved(values: Sequence[Node], index: Node) -> Node:
    """Return the first of the values, moved on by `index` steps."""
    step = _step(values)
    moved = node("*", *[number(abs(step))] * (abs(step) > 1), index)
    return node("+", values[0], moved if step > 0 else node("neg", moved))


def _steps(distance: Node, step: int) -> Node | None:
    """Return the number of steps in a distance, if that is whole whatever its names are."""
    symbolic, constant = _linear(distance)
    counts = {**symbolic, ONE: constant}
    is_whole = all(p.kind == "name" for p in symbolic) and not any(
        k % step for k in counts.values()
    )
    if not (is_whole and any(count * step > 0 for count in counts.values())):
        return None
    return _combination((part, count // step) for part, count in counts.items())


def _combination(counts: Iterable[tuple[Node, int]]) -> Node:
    terms = []
    for part, count in counts:
        size = abs(count)
        term = number(size) if part == ONE else node("*", *[number(size)] * (size > 1), part)
        terms += [term if count > 0 else node("neg", term)] * bool(size)
    return node("+", *terms or [ZERO])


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


def _general(fill: Callable[[Sequence[Node]], Node], *terms: Node) -> Node:
    """Return what the terms share, with each place where they differ filled from its values."""
    if _are_alike(*terms):
        columns = zip(*(term.args for term in terms), strict=True)
        return terms[0]._replace(args=tuple(_general(fill, *parts) for parts in columns))
    return terms[0] if len(set(terms)) == 1 else fill([*map(bare, terms)])
