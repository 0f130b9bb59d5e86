"""Put the definitions that follow a claim into it, as in "f′(x) = 2x, where f(x) = x²"."""

from collections.abc import Sequence

from symgeom.algebra.latex.clauses import Clause
from symgeom.algebra.latex.tree import BINDERS, TRUE, Node, bare, free, substitute, walk
from symgeom.algebra.latex.usage import Usage

_JOINERS = {"", ",", "where", "with", ", where", ", with"}


def with_definitions(trees: Sequence[Node], clauses: Sequence[Clause], usage: Usage) -> list[Node]:
    """Return the trees of a display's clauses. A definition that was put in becomes `TRUE`."""
    found = list(trees)
    for place, clause in enumerate(clauses[1:], 1):
        if clause.row or clause.joiner not in _JOINERS or not _is_about(found[place], found[0]):
            continue
        head, value = found[place].args
        others = found[:place] + found[place + 1 :]
        if _can_replace(head, value, others):
            found[place] = TRUE
            found = [_with_value(tree, head, value) for tree in found]
        elif not any(word in clause.joiner for word in ("where", "with")):
            usage.doubts.add('a later equation may be a condition. Put "where" before it')
    return found


def _name(head: Node) -> Node:
    return head.args[0] if head.kind == "apply" else head


def _is_about(tree: Node, claim: Node) -> bool:
    """Say whether an equation starts with a name that a claim uses, and does not only define."""
    if tree.kind != "relation" or tree.text not in ("=", ":=") or claim.kind != "relation":
        return False
    word = _name(tree.args[0])
    sides = claim.args[_name(bare(claim.args[0])) == word :]
    return word.kind == "name" and word in walk(*sides)


def _can_replace(head: Node, value: Node, trees: Sequence[Node]) -> bool:
    """Say whether a formula can take the place of every use of a name or a function."""
    word, parts = _name(head), list(walk(*trees))
    variables = head.args[1:] if head.kind == "apply" else ()
    uses = {(p.text, len(p.args)) for p in parts if p.kind == "apply" and p.args[0] == word}
    kin = (p for p in parts if p.text == word.text and p.args and p != word)  # x̄ₙ₊₁ beside x̄ₙ
    is_bound = any(word in p.args[1:2] for p in parts if p.kind in (*BINDERS, "diff", "Subs"))
    return (
        {*variables} <= free(value)
        and not (variables and word.text in "pPqπ")  # p(x) and p(y) are different densities
        and uses <= {(head.text, len(head.args))}
        and word not in walk(value)
        and bool(free(value))
        and not (is_bound or any(kin) or trees[0].args[0] in free(value))
    )


def _with_value(tree: Node, head: Node, value: Node) -> Node:
    if tree == _name(head):
        return Node("()", "(", (value,))
    if tree.kind == head.kind == "apply" and tree.args[0] == head.args[0]:
        points = (Node("()", "(", (_with_value(x, head, value),)) for x in tree.args[1:])
        changes = {x: p for x, p in zip(head.args[1:], points, strict=True) if x != bare(p)}
        return Node("()", "(", (substitute(value, changes),))
    return tree._replace(args=tuple(_with_value(arg, head, value) for arg in tree.args))
