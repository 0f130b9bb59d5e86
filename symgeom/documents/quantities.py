"""What a formula of a paper is about: its names, and whether it defines or bounds one."""

from collections import defaultdict

from symgeom.algebra.latex.tree import ONE, TWO, Node, free, name, substitute, walk

EQUAL = ("=", ":=", "=:", r"\equiv")
EXACT = (*EQUAL, "<", "<=", ">", ">=", "!=", "~")
CALCULUS = ("Sum", "Product", "Integral", "Limit", "diff", "Subs", "moment")
CONSTANTS = {name("e"), name("π")}

#: The relations that give the range of each set of names.
Bounds = dict[frozenset[Node], list[Node]]


def names(*trees: Node) -> set[Node]:
    """Return the free names that are no constants."""
    return set().union(*map(free, trees)) - CONSTANTS


def stems(*trees: Node) -> set[str]:
    """Return the free names without their indices, so that xᵢ and xⱼ count as one."""
    indexed = {part for tree in trees for part in walk(tree) if part.kind == "name" and part.args}
    subscripts = {index for part in indexed for index in walk(*part.args)}
    bare_ones = names(*(substitute(tree, dict.fromkeys(indexed, ONE)) for tree in trees))
    return {stem(part) for part in names(*trees) if part in bare_ones or part not in subscripts}


def stem(part: Node) -> str:
    """Return a name with its labels and numbers, but with a dot for each index."""
    marks = ["·" if {p.text for p in free(i)} & set("ijkl") else i.text for i in part.args]
    return "_".join([part.text, *marks])


def varied(tree: Node, chosen: set[Node]) -> Node:
    """Return a formula with a primed name in the place of each chosen one."""
    return substitute(tree, {part: part._replace(text=part.text + "ʹ") for part in chosen})


def has_calculus(*trees: Node) -> bool:
    """Say whether formulas hold a sum, an integral, a limit, a derivative or a mean."""
    return any(part.kind in CALCULUS for part in walk(*trees))


def is_quantity(tree: Node) -> bool:
    """Say whether a formula only names something, as x̄, f(x), E[X], σ² and log p(y) do."""
    if tree.kind == "^" and tree.args[1] == TWO:
        return tree.args[0].kind == "name"
    if tree.kind == "call" and tree.text == "log" and len(tree.args) == 1:
        return tree.args[0].kind in ("name", "apply")
    return tree.kind in ("name", "apply", "moment")


def defines(left: Node, right: Node) -> bool:
    """Say whether left = right gives a value to a quantity, and is no equation for it."""
    core = left.args[0] if left.kind in ("^", "call") and left.args else left
    return is_quantity(left) and core not in walk(right)


def is_bound(fact: Node) -> bool:
    """Say whether a relation only gives a name's range, as 0 < p and |x| < r do."""
    if fact.kind != "relation":
        return fact.text == "integer" and fact.args[0].kind == "name"
    sides = [side.args[0] if side.text == "abs" else side for side in fact.args]
    is_simple = all(
        side.kind == "name" or (not names(side) and side.kind != "apply") for side in sides
    )
    return fact.text in ("<", "<=", ">", ">=", "!=") and is_simple and bool(names(fact))


def with_bounds(known: Bounds, facts: list[Node]) -> Bounds:
    """Return `known` with the ranges among `facts` in the place of those of the same names."""
    new: Bounds = defaultdict(list)
    for fact in filter(is_bound, facts):
        new[frozenset(names(fact))].append(fact)
    return known | new
