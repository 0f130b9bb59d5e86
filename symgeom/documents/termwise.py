"""Compare two sums or integrals term by term, which is far cheaper than computing them."""

from symgeom.algebra.latex.tree import (
    INFINITY,
    Node,
    call,
    free,
    name,
    node,
    relation,
    substitute,
    walk,
)

#: Multiplies what stands outside the operator, so that one equation compares both parts.
_OUTSIDE = name("outside")


def termwise(statement: Node) -> tuple[Node, dict[Node, list[Node]]] | None:
    """Return an equation of the terms that implies one of sums, and the range of its variables.

    Both sides must be linear in sums or integrals over one range, or be products over one range.
    """
    left, right = statement.args
    first = next((p for p in walk(left) if p.kind in ("Sum", "Integral", "Product")), None)
    if statement.text != "=" or not first or len(first.args) < 4:
        return None
    if first.args[1] in free(statement) or _OUTSIDE in free(statement):
        return None
    parts = [_split(side, first) for side in (left, right)]
    if not all(parts) or (first.kind == "Product" and not left.kind == right.kind == "Product"):
        return None
    sides = [
        node("+", *filter(None, [a, b and node("*", _OUTSIDE, b)]))
        for a, b in filter(None, parts)
        if a
    ]
    if len(sides) < 2:
        return None
    _, x, low, high = first.args
    is_sum = first.kind != "Integral"
    ranges = [call("integer", x)] if is_sum else []
    # An integral may run backwards, unless its ends are numbers or one is infinite.
    is_forward = low.kind == high.kind == "number" and float(low.text) < float(high.text)
    if is_sum or is_forward or high == INFINITY or low == node("neg", INFINITY):
        ends = ((">=" if is_sum else ">", low), ("<=" if is_sum else "<", high))
        ranges += [relation(x, sign, end) for sign, end in ends if INFINITY not in walk(end)]
    if is_sum and any(x in part.args for part in walk(statement) if part.kind == "name"):
        ranges = []  # an index has no value of its own
    inner = relation(sides[0], "=", sides[1])
    deeper = termwise(inner)
    return (deeper[0], {x: ranges} | deeper[1]) if deeper else (inner, {x: ranges})


def _split(tree: Node, operator: Node) -> tuple[Node | None, Node | None] | None:
    """Return what a formula has inside the operator and outside it; None if it is not linear."""

    def is_operator(part: Node) -> bool:
        is_alike = part.kind == operator.kind and part.args[2:] == operator.args[2:]
        return is_alike and (part.args[1] == x or x not in walk(part))

    x = operator.args[1]
    holders = [k for k, arg in enumerate(tree.args) if any(map(is_operator, walk(arg)))]
    if is_operator(tree):
        return Node("()", "(", (substitute(tree.args[0], {tree.args[1]: x}),)), None
    if not holders:
        return None, tree
    if tree.kind == "+":
        parts = [_split(term, operator) for term in tree.args]
        if not all(parts):
            return None
        inside, outside = (
            list(filter(None, half)) for half in zip(*filter(None, parts), strict=True)
        )
        return node("+", *inside), node("+", *outside) if outside else None
    is_linear = tree.kind == "*" or (tree.kind in ("/", "neg", "()") and holders == [0])
    if not is_linear or len(holders) > 1 or not (found := _split(tree.args[holders[0]], operator)):
        return None
    before, after = tree.args[: holders[0]], tree.args[holders[0] + 1 :]
    inner, outer = (part and tree._replace(args=(*before, part, *after)) for part in found)
    return inner, outer
