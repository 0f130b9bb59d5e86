"""Conditions that authors leave unsaid: a logarithm's argument is positive, n! has a whole n."""

from collections.abc import Iterator

from symgeom.algebra.latex.tree import (
    INFINITY,
    MINUS_ONE,
    ONE,
    ZERO,
    Node,
    bare,
    call,
    difference,
    relation,
    walk,
)
from symgeom.algebra.latex.writer import Writer
from symgeom.algebra.statistics import LAWS
from symgeom.documents.quantities import names

_OF_POSITIVES = ("log", "sqrt", "gamma", "beta", "digamma", "trigamma", "abs", "factorial")
_OF_INTEGERS = ("factorial", "factorial2", "binomial", "sin", "cos", "floor", "ceiling")
_LOCATIONS = ("mean", "mu", "x0", "left", "right")


def usual_conditions(tree: Node, ranged: set[Node], writer: Writer) -> Iterator[Node]:
    """Yield conditions under which each part is real, for the names that are not `ranged`."""
    indices = {i for p in walk(tree) if p.kind == "name" for i in p.args if i.text in "ijkl"}
    unranged = {p for p in names(tree) - ranged - indices if not writer.sizes.has_arrays(p)}
    matrices = {p for p in names(tree) if "1" not in (writer.sizes.of(p) or "1")}
    for part in walk(tree):
        function = part.text if part.kind == "call" else ""
        operand = bare(part.args[0]) if part.args else part
        is_root = part.kind == "^" and not _is_integer(part.args[1])
        is_infinite = part.kind in ("Sum", "Subs") and INFINITY in walk(*part.args[2:])
        is_inequality = part is tree and part.text != "="
        positive: set[Node] = set()
        if is_root or function in _OF_POSITIVES:
            positive = set(walk(operand if is_root else part))
            is_difference = operand.kind == "+" and any(t.kind == "neg" for t in operand.args)
            is_free = names(operand) and not set(walk(operand)) & writer.variables
            if (
                is_difference
                and is_free
                and function != "abs"
                and not writer.sizes.has_arrays(operand)
            ):
                yield relation(operand, ">=" if function == "factorial" else ">", ZERO)
        elif is_infinite or is_inequality or part.kind in ("Integral", "Limit"):
            positive = set(walk(part))
        elif part.kind in ("Sum", "Product"):
            exponents = (p.args[1] for p in walk(operand) if p.kind == "^")  # as 0⁰ is 1
            positive, last = {part.args[3], *exponents}, bare(part.args[3])
            if last.kind == "+" and len(names(last)) > 1 and names(last) <= names(tree):
                yield relation(last, ">=", part.args[2])
        yield from (relation(name, ">", ZERO) for name in sorted(positive & unranged))
        if function == "log" or is_root:
            determinants = (p.args[0] for p in walk(operand) if p.text in ("det", "abs"))
            yield from (call("positive_definite", m) for m in determinants if m in matrices)
        if function == "log" and part.args[-1] in unranged and len(part.args) == 2:
            yield relation(part.args[1], ">", ONE)
        if function in _OF_INTEGERS or (is_root and operand.kind == "neg"):
            counts = names(part) & names(tree)
            yield from (call("integer", p) for p in sorted(counts) if p.text in "jkmnN")
        if function == "binomial" and set() < names(part) <= unranged:
            yield relation(part.args[1], ">=", ZERO)
            yield relation(difference(*part.args), ">=", ZERO)


def parameter_ranges(law: Node) -> Iterator[Node]:
    """Yield what a law implies of those of its parameters that are names."""
    roles = LAWS.get(law.text, "").split()
    if len(roles) != len(law.args):
        return
    for role, value in zip(roles, law.args, strict=True):
        value = value.args[0] if value.kind == "^" and role == "std" else value
        if value.kind == "name" and role not in _LOCATIONS:
            yield relation(value, ">", ZERO)
            yield from [relation(value, "<", ONE)] * (role == "p")
            yield from [call("integer", value)] * (role == "n")
    if law.text == "Uniform" and names(law):
        yield relation(law.args[0], "<", law.args[1])


def _is_integer(exponent: Node) -> bool:
    exponent = bare(exponent)
    return exponent.text.isdigit() or exponent == MINUS_ONE
