"""Read LaTeX, by translating it to the plain grammar.

`lexer` drops the layout, `clauses` finds the statements, `reader` builds a tree for each, `ranges`
and `meaning` settle what print leaves to convention, and `writer` gives the plain text.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from symgeom.algebra.latex.clauses import Clause, clauses
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.meaning import Meaning
from symgeom.algebra.latex.ranges import as_limit
from symgeom.algebra.latex.statements import is_condition, read_clause
from symgeom.algebra.latex.tree import Node, relation
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.latex.writer import Writer
from symgeom.errors import InputError

MAX_LENGTH = 50_000

_OR = re.compile(r"\bor\b(?!,? (in other|equiv))")
_DELIMITERS = ("$", r"\[", r"\]", r"\(", r"\)")


class Translation(NamedTuple):
    """A formula in the plain grammar, and the conditions that were printed beside it."""

    text: str
    conditions: list[str]


def translate(
    texts: Sequence[str], declared: Mapping[str, Any], functions: bool
) -> list[Translation]:
    r"""Translate the LaTeX of one claim. Each text helps to settle the names in the others.

    Examples
    --------
    >>> translate([r"\sum_{k=0}^\infty x^k = \frac{1}{1-x}, \quad |x| < 1"], {}, True)
    [Translation(text='Sum(x^k, (k, 0, oo)) = 1/(1 - x)', conditions=['abs(x) < 1'])]
    """
    displays = [(text, _clauses(text, declared, " ".join(texts))) for text in texts]
    usage = Usage(declared, functions)
    for text, found in displays:  # a first reading finds how each name is used
        for clause in found:
            with suppress(InputError):
                read_clause(clause, text, usage)
    usage.is_strict = True
    trees = [read_clause(clause, text, usage) for text, found in displays for clause in found]
    meaning = Meaning([as_limit(tree, trees) for tree in trees], usage)
    writer = Writer(meaning, {})
    if len(trees) > 1 and trees[0].kind != "relation":
        writer.sizes.of(relation(meaning.trees[0], "=", meaning.trees[1]))
    rest = iter(meaning.trees)
    translations = [_written(found, [next(rest) for _ in found], writer) for _, found in displays]
    if meaning.gaps:
        raise InputError(f"{meaning.gaps[0]}.")
    return translations


def _written(found: list[Clause], trees: list[Node], writer: Writer) -> Translation:
    given = [place for place in range(len(found)) if is_condition(found, place)]
    given = given if len(given) < len(found) else []
    claims = tuple(tree for place, tree in enumerate(trees) if place not in given)
    joint = "or" if any(_OR.search(clause.joiner) for clause in found) else "and"
    whole = claims[0] if len(claims) == 1 else Node(joint, "", claims)
    return Translation(writer.text(whole), [writer.text(trees[place]) for place in given])


def to_plain(text: str, declared: Mapping[str, Any], functions: bool) -> str:
    """Translate one formula. Conditions beside it are joined to it by "and"."""
    ((plain, conditions),) = translate([text], declared, functions)
    return " and ".join([plain, *conditions])


def _clauses(text: str, declared: Mapping[str, Any], claim: str) -> list[Clause]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the LaTeX is past the limit of {MAX_LENGTH:,} characters. Shorten it.")
    tokens = [token for token in tokenize(text, declared, claim) if token.kind not in _DELIMITERS]
    if not (found := clauses(tokens)):
        raise InputError("the LaTeX holds no formula. Give one, as in $x^2$.")
    return found
