"""Read one clause of a display, and say whether it is a claim or a condition of one."""

import re
from collections.abc import Sequence
from functools import partial

from symgeom.algebra.latex.clauses import Clause, signs
from symgeom.algebra.latex.ranges import listed, spelled_out
from symgeom.algebra.latex.reader import Reader
from symgeom.algebra.latex.spelling import BOLD, FUNCTIONS, WIDE
from symgeom.algebra.latex.token import Token, outermost
from symgeom.algebra.latex.tree import (
    DOTS,
    ONE,
    Node,
    bare,
    free,
    name,
    node,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.tokens import error_at
from symgeom.errors import InputError

# Outside brackets: one letter or word with its scripts and arguments, a bracket, or a derivative.
_NAMING = re.compile(
    r"(\\(hat|bar|tilde|wide\w+) )?(letter|word|\\?\{|\\langle)( [_^] \S+| ')*( [(\[])*( [_^] \S+)?"
    r"|\\frac \{ \{|word letter"
)
_GIVEN = re.compile(
    r"\b([Ii]f|[Ff]or|when(ever)?|where|with|as|given|provided|such that|s\.t|subject to|forall)\b"
)


def read_tokens(tokens: Sequence[Token], text: str, usage: Usage, left: Node | None = None) -> Node:
    """Return the tree of a formula or of a chain of relations, or of what follows `left` ~."""
    reader = Reader(tokens, text, usage)
    try:
        tree = reader.whole(partial(reader.right_side, left, "~") if left else reader.statement)
        usage.outside |= free(rewrite(tree, lambda part: ONE if part.kind == "ranged" else None))
        return spelled_out(tree, outside=frozenset(usage.outside))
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
    found = signs(clause.tokens)
    place, sign, _ = next((s for s in found if s[1] == "~"), found[0] if found else (0, "", 0))
    if not _is_given(clause.tokens[:place]) and found:
        place, sign, _ = found[0]
    side = clause.tokens[:place]
    outline = " ".join(token.kind for _, token in outermost(side))
    is_slope = [token.text for token in side[2:3]] in (["d"], [r"\partial"])
    is_naming = _NAMING.fullmatch(outline) and (is_slope or side[0].kind != r"\frac")
    is_naming = is_naming and (outline != "word letter" or side[0].text != "d")
    is_bracket = re.fullmatch(r"[(\[]( [_^] \S+)*", outline)
    is_given = sign in ("~", "=") and _is_given(side[1:-1] if is_bracket else side)
    is_named = sign in ("=", r"\equiv") and (is_naming or is_bracket)
    if not ((sign == ":=" and side) or is_given or is_named):
        return
    try:
        is_read = not any(map(_is_private, walk(read_tokens(side, text, usage))))
    except InputError as error:
        is_read = "or a product" in str(error) or side[0].text in (*FUNCTIONS, "E", "P")
        has_words = any(token.kind == "text" for token in side)
        is_read = (is_read or bool(is_bracket)) and not (is_given or has_words)
        rest = {token.text for token in clause.tokens[place:]}
        inner = {token.text for token in side[1:] if token.kind == "letter"}
        if "or a product" in str(error) and side[0].text not in rest and inner <= rest:
            usage.functions.add(name(side[0].text))  # T(x + b) = a formula in x and b
    if not is_read:
        words = ("|" if t.kind == r"\mid" else t.text.replace(BOLD, "") for t in side)
        spelling = re.sub(r"(?<![a-z]) | (?![A-Za-z])", "", " ".join(words))
        clause.tokens[:place] = [Token("word", spelling.replace("`", ""), side[0].start)]


def _is_given(side: Sequence[Token]) -> bool:
    """Say whether a side has a bar without a partner, as y | x has."""
    return sum(token.kind in ("|", r"\mid") for _, token in outermost(side)) % 2 == 1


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
    if "then" in clause.joiner:
        return False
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
    kinds = {kind for _, kind, _ in signs(clause.tokens)}
    if is_listed and any(_GIVEN.search(clauses[k].joiner) for k in row if k < place):
        is_opened = "all" in clauses[row[0]].joiner
        return not (
            is_opened and "=" in kinds and clause.tokens[0].gap == WIDE and not clause.values
        )
    first = clauses[row[0]].tokens
    if _is_a_second_claim(clause.tokens, first, [clauses[k].tokens for k in row if k != place]):
        return False
    if kinds == {"="} and clause.joiner == "," and is_condition(clauses, place - 1):
        end = signs(clause.tokens)[-1][0]
        if end > 2 and [token.text for token in clause.tokens[end + 1 :]] in (["0"], ["1"]):
            return True  # a constraint, as in p > 0, p + q = 1
    is_range = clause.values and len(clause.tokens) - signs(clause.tokens)[0][0] < 5
    return bool(is_range or (kinds and not kinds & {"=", ":=", r"\approx", r"\equiv"}))


def _is_a_second_claim(own: list[Token], first: list[Token], others: list[list[Token]]) -> bool:
    """Say whether a relation has the form of the first one, or bounds a capital of its own."""
    kinds = [{kind for _, kind, _ in signs(tokens)} for tokens in (own, first)]
    has_functions = all(any(t.text in FUNCTIONS for t in tokens) for tokens in (first, own))
    if has_functions and kinds[0] == kinds[1]:
        return True
    subject = own[0].text
    is_new = all(token.text[:1] != subject[:1] for tokens in others for token in tokens)
    is_bounded = any(len(own) - place - length > 2 for place, _, length in signs(own)[-1:])
    return (
        is_new
        and is_bounded
        and kinds[0] <= {"<", "<=", ">", ">="}
        and subject.isupper()
        and subject not in "KMNT"
    )
