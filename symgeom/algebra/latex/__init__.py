"""Read LaTeX, by translating it to the plain grammar.

`lexer` and `tidying` drop the layout, `clauses` finds the statements, and `reader` builds a tree
for each. `kinds` settles superscripts and primes, `arrays` finds shapes, `ranges` and `meaning`
supply what print leaves to convention, and `naming` and `writer` give the plain text.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from symgeom.algebra.latex.arrays import stated_shape
from symgeom.algebra.latex.clauses import Clause, as_cases, clauses
from symgeom.algebra.latex.definitions import with_definitions
from symgeom.algebra.latex.kinds import Kinds
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.ranges import as_limit
from symgeom.algebra.latex.statements import is_condition, name_left_side, read_clause
from symgeom.algebra.latex.token import outermost
from symgeom.algebra.latex.tree import TRUE, Node, conjuncts, relation, walk
from symgeom.algebra.latex.usage import Usage, is_among
from symgeom.algebra.latex.writer import Writer
from symgeom.errors import InputError

MAX_LENGTH = 50_000

_OR = re.compile(r"\bor\b(?!,? (in other|equiv))")
# Words between formulas that change nothing, or whose meaning is read.
_JOINING = re.compile(
    r"(?i)([ ,.;:]|\b(and|or|if|for|all|any|every|each|where|with|when(ever)?|as|given|provided"
    r"|such|that|so|then|thus|hence|therefore|i\.e)\b)*"
)


class Formula(NamedTuple):
    """A formula in the plain grammar, and the conditions that were printed beside it."""

    text: str
    conditions: list[str]


class Translation(NamedTuple):
    """The formulas of one claim.

    Attributes
    ----------
    formulas : list of Formula
    arrays : list
        Declarations of the arrays whose shapes were not declared.
    gaps, doubts : list of str
        What the claim leaves unsaid, and what was guessed. With either, a failure of the formulas
        refutes nothing.
    is_faithful : bool
        Whether the claim holds if the formulas do. Otherwise they only show how it was read.
    random : list of str
        The names that were declared random and their variants, as they are spelled in `formulas`.
    """

    formulas: list[Formula]
    arrays: list[Any]
    gaps: list[str]
    doubts: list[str]
    is_faithful: bool
    random: list[str]


def translate(
    texts: Sequence[str],
    declared: Mapping[str, Any],
    functions: bool,
    guesses: bool = False,
    random: Collection[str] = (),
) -> Translation:
    r"""Translate the LaTeX of one claim. Each text helps to settle the names in the others.

    With `guesses`, undeclared names may be found to be arrays, and likely readings are chosen.

    Examples
    --------
    >>> translate([r"\sum_{k=0}^\infty x^k = \frac{1}{1-x}, \quad |x| < 1"], {}, True).formulas
    [Formula(text='Sum(x^k, (k, 0, oo)) = 1/(1 - x)', conditions=['abs(x) < 1'])]
    """
    usage, gaps = Usage(declared, functions, may_guess=guesses), list[str]()
    displays = [(text, _clauses(text, declared, " ".join(texts), gaps)) for text in texts]
    for text, found in displays:  # a first reading finds how each name is used
        for clause in found:
            with suppress(InputError):
                read_clause(clause, text, usage)
    usage.is_strict = True
    trees = [tree for text, found in displays for tree in _trees(found, text, usage, gaps)]
    if guesses and len(found := displays[0][1]) > 1:
        trees[: len(found)] = with_definitions(trees[: len(found)], found, usage)
    stated = {k: shape for fact in walk(*trees) for k, shape in stated_shape(fact).items()}
    kinds = Kinds(trees, usage, stated)
    trees = [kinds.settled(as_limit(tree, trees)) for tree in trees]
    if len(displays) > 1 and trees[0].kind not in ("relation", "and"):  # two sides share a shape
        trees.append(relation(trees[0], "=", trees[len(displays[0][1])]))
    writer = Writer(trees, usage, (), stated if guesses else None)
    rest = iter(writer.meaning.trees)
    formulas = [_written(found, [next(rest) for _ in found], writer) for _, found in displays]
    arrays = writer.arrays(*writer.meaning.trees)
    guessed = [str(arrays[part]) for part in arrays if stated.get(part) != writer.sizes.of(part)]
    doubts = [f"the shapes of {', '.join(guessed)} are guessed. Declare them"] * bool(guessed)
    gaps, doubts = gaps + writer.meaning.gaps, doubts + sorted(usage.doubts)
    spelled = [writer.variable(part) for part in sorted(writer.free) if is_among(part, random)]
    return Translation(formulas, [*arrays.values()], gaps, doubts, writer.is_faithful, spelled)


def _conditions(found: list[Clause]) -> list[int]:
    if found[0].joiner in ("where", "with"):  # it goes on from the prose
        found = [replace(found[0], joiner=""), *found[1:]]
    given = [place for place in range(len(found)) if is_condition(found, place)]
    return given if len(given) < len(found) else []


def _trees(found: list[Clause], text: str, usage: Usage, gaps: list[str]) -> Iterator[Node]:
    """Yield the tree of each clause. A condition that cannot be read is a gap."""
    for place, clause in enumerate(found):
        name_left_side(clause, text, usage)
        try:
            yield read_clause(clause, text, usage)
        except InputError as error:
            if place not in _conditions(found):
                raise
            gaps.append(str(error).rstrip("."))
            yield TRUE


def _written(found: list[Clause], trees: list[Node], writer: Writer) -> Formula:
    given = _conditions(found)
    given += [place for place, tree in enumerate(trees) if tree == TRUE and place not in given]
    claims = tuple(tree for place, tree in enumerate(trees) if place not in given)
    joint = "or" if any(_OR.search(clause.joiner) for clause in found) else "and"
    if any(r"\iff" in clause.joiner or "if and only" in clause.joiner for clause in found):
        raise InputError("an equivalence is two claims. State each direction with `assuming`.")
    if len(claims) > 1 and not all(claim.kind in ("relation", "and", "or") for claim in claims):
        raise InputError("a formula that states nothing stands beside another. Give one claim.")
    places = [place for place in range(len(found)) if place not in given]
    if any("equality" in clause.joiner for clause in found):
        writer.gap("the case of equality is a claim of its own. Give one at a time", False)
    is_chained = sum(r"\implies" in clause.joiner for clause in found[1:]) > 1
    if is_chained or any(places[0] < place < places[-1] for place in given):
        writer.gap("the claims have conditions of their own. Give one at a time", False)
    conditions = []
    for fact in (fact for place in given for fact in conjuncts(trees[place])):
        if fact.text == r"\perp":
            conditions.append(f"independent({writer.listing(fact.args)})")
        elif fact.text not in (r"\in", r"\notin") and fact.kind in ("relation", "or", "call"):
            conditions.append(writer.text(fact))
        elif fact.kind != "name" and not stated_shape(fact):
            writer.gap("a condition could not be used. State it by inequalities")
    return Formula(
        writer.text(claims[0] if len(claims) == 1 else Node(joint, "", claims)), conditions
    )


def to_plain(text: str, declared: Mapping[str, Any], functions: bool) -> str:
    """Translate one formula that leaves nothing unsaid. Conditions beside it follow "and"."""
    ((plain, conditions),), _, gaps, *_ = translate([text], declared, functions)
    if gaps:
        raise InputError(f"{gaps[0]}.")
    return " and ".join([plain, *conditions])


def _clauses(text: str, declared: Mapping[str, Any], claim: str, gaps: list[str]) -> list[Clause]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the LaTeX is past the limit of {MAX_LENGTH:,} characters. Shorten it.")
    tokens = tokenize(text.removesuffix("\\"), declared, claim)
    if not (found := clauses(tokens)):
        raise InputError("the LaTeX holds no formula. Give one, as in $x^2$.")
    words = (token.text for _, token in outermost(as_cases(tokens)) if token.kind == "text")
    gaps += [
        f"the words {w!r} were not read. Use a relation" for w in words if not _JOINING.fullmatch(w)
    ]
    return found
