"""Read one clause of a display, and say whether it is a claim or a condition of one."""

import re
from collections.abc import Sequence

from symgeom.algebra.latex.clauses import Clause, signs
from symgeom.algebra.latex.lexer import Token, outermost
from symgeom.algebra.latex.ranges import listed, spelled_out
from symgeom.algebra.latex.reader import Reader
from symgeom.algebra.latex.spelling import BOLD, FUNCTIONS
from symgeom.algebra.latex.tree import DOTS, Node, bare, node, substitute, walk
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.tokens import error_at
from symgeom.errors import InputError

# Outside brackets: one letter or word with its scripts and arguments, a bracket, or a derivative.
_NAMING = re.compile(
    r"(\\(hat|bar|tilde|wide\w+) )?(letter|word|\\?\{|\\langle)( [_^] \S+| ')*( [(\[])*( [_^] \S+)?"
    r"|\\frac \{ \{|word letter"
)
_GIVEN = re.compile(
    r"\b(if|for|when(ever)?|where|with|as|given|provided|such that|s\.t|subject to|forall)\b"
)


def read_tokens(tokens: Sequence[Token], text: str, usage: Usage) -> Node:
    """Return the tree of a formula, or of a chain of relations."""
    reader = Reader(tokens, text, usage)
    try:
        return spelled_out(reader.whole(reader.statement))
    except RecursionError:
        raise reader.error("the formula is nested too deeply. Flatten it") from None


def read_clause(clause: Clause, text: str, usage: Usage) -> Node:
    """Return the tree of a clause, with "a, b > 0" and "i = 1, ..., n" spelled out."""
    tree = read_tokens(clause.tokens, text, usage)
    first = signs(clause.tokens)[:1]
    if clause.values:
        values = [read_tokens(tokens, text, usage) for tokens in clause.values]
        is_list = tree.kind == "relation" and tree.text == "="
        if not (is_list and (among := listed(tree.args[0], [tree.args[1], *values]))):
            message = "this list is unclear. Write each relation out, and decimals with a point"
            raise error_at(text, clause.values[0][0].start, message)
        tree = among
    if not clause.subjects:
        return tree
    subject = read_tokens(clause.tokens[: first[0][0]], text, usage)
    others = [read_tokens(tokens, text, usage) for tokens in clause.subjects]
    if clause.values and any(x.kind != "name" for x in others):
        raise error_at(text, clause.subjects[0][0].start, "this states nothing. Add a relation")
    return node("and", *(substitute(tree, {subject: x}) for x in others if x != DOTS), tree)


def name_left_side(clause: Clause, text: str, usage: Usage) -> None:
    """Make one name of a left side that only names a quantity, in a notation of its own."""
    place, sign, _ = next(iter(signs(clause.tokens)), (0, "", 0))
    side = clause.tokens[:place]
    outline = " ".join(token.kind for _, token in outermost(side))
    is_slope = [token.text for token in side[2:3]] in (["d"], [r"\partial"])
    is_naming = _NAMING.fullmatch(outline) and (is_slope or side[0].kind != r"\frac")
    is_naming = is_naming and (outline != "word letter" or side[0].text != "d")
    is_given = sign == "~" and (outline.count("|") % 2 or r"\mid" in outline)  # y | x ~ ...
    if not ((sign == ":=" and side) or is_given) and not (sign in ("=", r"\equiv") and is_naming):
        return
    try:
        tree = read_tokens(side, text, usage)
        is_read = not any(map(_is_private, walk(tree)))
    except InputError as error:
        is_read = "or a product" in str(error) or side[0].text in (*FUNCTIONS, "E", "P")
        is_read &= not is_given
    if not is_read:
        words = ("|" if t.kind == r"\mid" else t.text.replace(BOLD, "") for t in side)
        spelling = re.sub(r"(?<![a-z]) | (?![A-Za-z])", "", " ".join(words))
        clause.tokens[:place] = [Token("word", spelling.replace("`", ""), side[0].start)]


def _is_private(tree: Node) -> bool:
    """Say whether a part is an entry of a function's value, or a derivative by a product."""
    if tree.kind == "entry":
        return bare(tree.args[0]).kind in ("apply", "call")
    return tree.kind == "diff" and any(x.kind == "*" for x in tree.args[1::2])


def is_condition(clauses: Sequence[Clause], place: int) -> bool:
    """Say whether a clause only says where the others are claimed."""
    clause = clauses[place]
    row = [k for k, other in enumerate(clauses) if other.row == clause.row]
    if _GIVEN.search(clause.joiner):
        return True
    if place == row[-1] and clause.row == 0 and _GIVEN.search(clauses[0].joiner):
        return False  # what follows "for all x,"
    if any(r"\implies" in clauses[k].joiner for k in row if k > place):
        return True
    if place == row[0] or r"\implies" in clause.joiner or r"\iff" in clause.joiner:
        return False
    if re.search(r"\b(and|or)\b", clause.joiner):
        return is_condition(clauses, place - 1)
    is_listed = clause.joiner == "," and not any(
        _GIVEN.search(clauses[k].joiner) for k in row if k > place
    )
    if is_listed and any(_GIVEN.search(clauses[k].joiner) for k in row if k < place):
        return True
    kinds = {kind for _, kind, _ in signs(clause.tokens)}
    first = clauses[row[0]].tokens
    has_functions = all(any(t.text in FUNCTIONS for t in ts) for ts in (first, clause.tokens))
    if has_functions and kinds == {kind for _, kind, _ in signs(first)}:  # two claims of one form
        return False
    is_range = clause.values and len(clause.tokens) - signs(clause.tokens)[0][0] < 5
    return bool(is_range or (kinds and not kinds & {"=", ":=", r"\approx", r"\equiv"}))
