"""A formula as it is printed, before any meaning is given to its names."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

#: Kinds whose arguments are a body, the variable that they bind, and any ends.
BINDERS = ("Sum", "Product", "Integral", "Limit", "Subs", "over")


class Node(NamedTuple):
    """One node of a formula.

    ==================  ===================  =================================================
    kind                text                 args
    ==================  ===================  =================================================
    number, constant    as in plain text
    name                the letter or word   subscripts: formulas, or of kind "label"
    + * / ^ neg T                            operands; T is the transpose
    ()                  the opening bracket  items
    call                a known function     arguments
    apply               the separators       a name, then arguments: f(x | a, b) has "|,"
    prime                                    an "apply" or a bracket, and the order
    relation            its sign             both sides
    law                 its name             parameters
    Sum ... over        see `BINDERS`        "over" is an operator such as max over x
    ranged              Sum, max, ...        a body, the conditions under it, and any upper end
    diff                                     a body, then each variable and its order
    cases               ..                   each value and its condition
    matrix                                   rows, of kind "()"
    ==================  ===================  =================================================
    """

    kind: str
    text: str = ""
    args: tuple["Node", ...] = ()


DOTS, INFINITY, TRUE = Node("dots"), Node("constant", "oo"), Node("constant", "True")
ZERO, ONE, TWO = (Node("number", digit) for digit in "012")
MINUS_ONE = Node("neg", "", (ONE,))
#: Among a name's subscripts, these mark the rest as printed in x⁽ⁱ⁾ and in x₍ᵢ₎.
AT, ORDERED = Node("label", "at"), Node("label", "ordered")
#: The signs that part a subscript, as in t|s and 1:n.
PARTINGS = {Node("label", "given"): "|", Node("label", "to"): ":", Node("label", "is"): "="}
PARTINGS |= {
    Node("label", word): sign
    for word, sign in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")]
}


def number(value: int | str) -> Node:
    """Return a number without a sign."""
    return Node("number", str(value))


def name(text: str, *subscripts: Node) -> Node:
    """Return a name."""
    return Node("name", text, subscripts)


def labelled(base: Node, label: str) -> Node:
    """Return a name with a word among its subscripts."""
    return base._replace(args=(*base.args, Node("label", label)))


def node(kind: str, *args: Node) -> Node:
    """Return an operation. A sum or product of one operand is that operand."""
    return args[0] if len(args) == 1 and kind in ("+", "*", "and") else Node(kind, "", args)


def call(function: str, *args: Node) -> Node:
    """Return a known function of arguments."""
    return Node("call", function, args)


def relation(left: Node, sign: str, right: Node) -> Node:
    """Return a relation."""
    return Node("relation", sign, (left, right))


def difference(left: Node, right: Node) -> Node:
    """Return left - right."""
    return node("+", left, node("neg", right))


def bare(tree: Node) -> Node:
    """Return a formula without the brackets around it."""
    return bare(tree.args[0]) if tree.kind == "()" and len(tree.args) == 1 else tree


def primed(prime: Node) -> Node:
    """Return x′ as a name of its own."""
    base, order = prime.args
    return base._replace(text=base.text + "′" * int(order.text))


def walk(*trees: Node) -> Iterator[Node]:
    """Yield every node, each before its arguments."""
    stack = list(reversed(trees))
    while stack:
        yield (tree := stack.pop())
        stack += reversed(tree.args)


def conjuncts(tree: Node) -> Iterator[Node]:
    """Yield the statements that "and" joins."""
    if tree.kind == "and":
        for part in tree.args:
            yield from conjuncts(part)
    elif tree != TRUE:
        yield tree


def rewrite(tree: Node, step: Callable[[Node], Node | None]) -> Node:
    """Rebuild from the leaves up. Where `step` gives None, the node stays."""
    if tree.args:
        tree = Node(tree.kind, tree.text, tuple([rewrite(arg, step) for arg in tree.args]))
    return step(tree) or tree


@lru_cache(maxsize=20_000)
def free(tree: Node) -> frozenset[Node]:
    """Return the names that no operator binds, with the names in subscripts but no function."""
    if tree.kind in BINDERS and len(tree.args) > 2:
        body, variable, *ends = tree.args
        return (free(body) - {variable}).union(*map(free, ends))
    if tree.kind == "ranged":
        return frozenset().union(*map(free, tree.args)) - set(leading_names(tree))
    is_applied = tree.kind in ("apply", "moment")
    args = (*tree.args[0].args, *tree.args[1:]) if is_applied else tree.args
    return frozenset([tree] * (tree.kind == "name")).union(*map(free, args))


def leading_names(ranged: Node) -> list[Node]:
    """Return the first name of each condition under a sum, which is an index of that sum."""
    conditions = ranged.args[1].args
    names = (next((p for p in walk(part) if p.kind == "name"), None) for part in conditions)
    return list(filter(None, names)) or [name(letter) for letter in "ijk"]


def substitute(tree: Node, changes: Mapping[Node, Node]) -> Node:
    """Replace whole subformulas, but not a variable where it is bound, nor a function's name."""
    if tree in changes:
        return changes[tree]
    if tree.kind == "diff" and (moved := next((x for x in tree.args[1::2] if x in changes), None)):
        slope = substitute(tree, {old: new for old, new in changes.items() if old != moved})
        return node("Subs", slope, moved, changes[moved])
    if tree.kind in BINDERS and len(tree.args) > 2:
        body, variable, *ends = tree.args
        incoming = (free(changes[old]) for old in free(body) & changes.keys() if old != variable)
        if variable in frozenset().union(*incoming):  # it would capture a name from outside
            fresh = variable._replace(text=variable.text + "0")
            tree = tree._replace(args=(substitute(body, {variable: fresh}), fresh, *ends))
    args = [substitute(arg, changes) for arg in tree.args]
    if tree.kind in BINDERS and len(args) > 2 and (variable := tree.args[1]) in changes:
        inner = {old: new for old, new in changes.items() if old != variable}
        args[:2] = substitute(tree.args[0], inner), variable
    elif tree.kind in ("apply", "moment"):
        head = tree.args[0]
        args[0] = head._replace(args=tuple(substitute(index, changes) for index in head.args))
    return tree._replace(args=tuple(args))
