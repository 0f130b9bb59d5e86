"""Split a display into its statements, at commas, words, wide spaces and new rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from symgeom.algebra.latex.expressions import relation_sign
from symgeom.algebra.latex.spelling import ACCENTS, BRACKETS, DOUBLED, RELATIONS, WIDE
from symgeom.algebra.latex.token import Token, outermost

_SEPARATORS = ("text", ",", ";", ".", ":", r"\implies", r"\iff", r"\forall", r"\checkmark")
_OPERATORS = ("+", "-", "*", "/")
_CASE = re.compile(r"\W*(if|when|for|otherwise|else)\W*")
_LEADS = ("text", ";", r"\\", "=")  # what may stand before the value of a further case
_TAG = re.compile(r"\(([ivx]{1,4}|[IVX]{1,4}|[A-Za-z]?[\d.]*)\)")
_ROMAN = re.compile(r"\((v?i{1,3}|iv)\)")  # these are tags before any space
# The kinds of the tokens outside brackets, in a name with its scripts and arguments.
_NAME = re.compile(r"letter( [_^] \S+| ')*( \()?")


@dataclass
class Clause:
    """One formula or chain of relations.

    `joiner` holds the words and signs before it, and `row` counts the display's statements. The
    a of "a, b > 0" is in `subjects`, and the rest of "i = 1, ..., n" in `values`.
    """

    tokens: list[Token]
    joiner: str
    row: int
    subjects: list[list[Token]] = field(default_factory=list)
    values: list[list[Token]] = field(default_factory=list)


def signs(tokens: Sequence[Token]) -> list[tuple[int, str, int]]:
    """Return the place, kind and length of each relation sign outside brackets."""
    found: list[tuple[int, str, int]] = []
    for place, _ in outermost(tokens):
        is_script = place and tokens[place - 1].kind in "^_"
        if not is_script and (not found or place >= found[-1][0] + found[-1][2]):
            kind, length = relation_sign(tokens, place)
            found += [(place, kind, length)] * bool(kind)
    return found


def clauses(tokens: Sequence[Token]) -> list[Clause]:
    """Return the statements of a display. A row that continues a chain is joined to it."""
    found: list[Clause] = []
    main = 0
    is_array = [token.text for token in (*tokens[:1], *tokens[-1:])] == ["array"] * 2
    if is_array and len(list(outermost(tokens))) == 1 and signs(tokens[1:-1]):
        tokens = tokens[1:-1]  # it only arranges the rows
    if [token.kind for token in tokens if token.kind != "&"][:2] in (["text", "="], ["text", ":="]):
        first = next(k for k, token in enumerate(tokens) if token.kind == "text")
        tokens = [tokens[first]._replace(kind="word"), *tokens[first + 1 :]]
    for row in _rows(as_cases(_without_systems(tokens))):
        for place, kind, length in signs(row):  # the x → 0 over an arrow is a condition
            note = row[place + 2 : place + length]
            note = note[: next((k for k in range(len(note)) if _is_closed(note[: k + 1])), 0)]
            if kind == "->" and any(token.kind == "->" for token in note):
                row += [Token("text", "as", row[place].start), *note]
        pieces = list(_pieces(row, found[-1].row + 1 if found else 0))
        if not pieces or [token.kind for token in pieces[0].tokens] == [r"\dots"]:
            continue
        if found and _continues(found[main], pieces, row):
            chain, rest = found[main].tokens, pieces.pop(0).tokens
            is_repeated = chain[-1].kind == rest[0].kind and rest[0].kind in ("=", "+", "*")
            chain += rest[is_repeated and (rest[0].kind == "=" or _ends_open(chain)) :]
            for piece in pieces:
                piece.row = found[main].row
        else:
            main = len(found) + next((k for k, p in enumerate(pieces) if signs(p.tokens)), 0)
        _part_cases(pieces)
        found += pieces
    return _with_lists(found)


def _is_closed(tokens: Sequence[Token]) -> bool:
    """Say whether tokens close a brace that was opened before them."""
    return sum((token.kind == "}") - (token.kind == "{") for token in tokens) > 0


def _without_systems(tokens: Sequence[Token]) -> Sequence[Token]:
    """Make rows of the equations that a brace joins, where that brace starts a statement."""
    places = [place for place, _ in outermost(tokens)]
    for start, end in pairwise([*places, len(tokens)]):
        if tokens[start][:2] == (r"\begin", "cases") and _is_a_system(tokens, start):
            rows = [*tokens[:start], *tokens[start + 1 : end - 1], *tokens[end:]]
            return _without_systems(rows)
    return tokens


def _is_a_system(tokens: Sequence[Token], start: int) -> bool:
    before = [token.kind for token in tokens[:start] if token.kind != "&"][-1:]
    row = takewhile(
        lambda kind: kind not in (r"\\", r"\end"), (t.kind for t in tokens[start + 1 :])
    )
    left, sign, _ = " ".join(kind[:1] if kind in "=&" else "x" for kind in row).partition("=")
    return {*before} <= {*_SEPARATORS, r"\\"} and bool(sign) and "&" not in left.strip("& ")


def as_cases(tokens: Sequence[Token]) -> Sequence[Token]:
    """Put the values of "y = a if x > 0 and b otherwise" into the environment `cases`."""
    outer = dict(outermost(tokens))
    marks = [k for k, t in outer.items() if t.kind == "text" and _CASE.fullmatch(t.text)]
    head = signs(tokens[: marks[0]]) if len(marks) > 1 else []
    if not head or head[-1][1] not in ("=", ":="):
        return tokens
    done, at = head[-1][0] + head[-1][2], tokens[marks[0]].start
    found = [*tokens[:done], Token(r"\begin", "cases", at)]
    breaks = [k for k, t in outer.items() if t.kind in (";", r"\\") or t.gap == WIDE]
    is_otherwise = re.search("otherwise|else", tokens[marks[-1]].text)
    end = next((k for k in breaks if k > marks[-1] + 1), len(tokens))
    end = marks[-1] + 1 if is_otherwise else end
    for mark, following in pairwise(marks):
        inner = [k for k in range(mark + 1, following) if tokens[k].kind not in ",&"]
        commas = [k for k in outer if outer[k].kind == "," and "for" not in tokens[following].text]
        cut = max((k for k in breaks + commas if inner and inner[0] < k <= inner[-1]), default=0)
        start = next((k for k in inner if k >= cut and tokens[k].kind not in _LEADS), 0)
        condition = [tokens[k].text for k in inner if k < cut]
        is_repeated = condition == [
            t.text for t in tokens[marks[-1] + 1 : end] if t.kind not in ",."
        ]
        if not (start and signs(tokens[mark:cut])) or is_repeated or signs(tokens[start:following]):
            return tokens
        found += [*tokens[done:cut], Token(r"\\", r"\\", at)]
        done = start
    return [*found, *tokens[done:end], Token(r"\end", "cases", at), *tokens[end:]]


def _part_cases(pieces: list[Clause]) -> None:
    """Count the second case of "y = a if x > 0 and y = b if x < 0" as a statement of its own."""
    has_case = False
    for place, (piece, following) in enumerate(pairwise(pieces)):
        is_case = _CASE.fullmatch(following.joiner) and not _CASE.fullmatch(piece.joiner)
        is_alike = "for" not in following.joiner or piece.tokens[0][:2] == pieces[0].tokens[0][:2]
        if has_case and is_case and is_alike and signs(piece.tokens):
            for later in pieces[place:]:
                later.row += 1
        has_case |= bool(is_case)


def _rows(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Split at each \\\\, but not within a matrix or a bracket that runs on."""
    row: list[Token] = []
    opened: list[str] = []
    has_stack = False
    for token in tokens:
        if token.kind in BRACKETS:
            opened.append(token.kind)
        elif token.kind in BRACKETS.values():
            opened = opened[:-1]
        has_stack |= token.kind == r"\substack"
        is_inner = (has_stack and "{" in opened) or r"\begin" in opened
        if token.kind == r"\\" and not opened:
            yield row
            row, has_stack = [], False
        elif token.kind not in (r"\\", "&") or is_inner or not opened:
            row.append(token)
    yield row


def _pieces(row: list[Token], number: int) -> Iterator[Clause]:
    outer = dict(outermost(row))
    breaks = [place for place, token in outer.items() if token.kind in _SEPARATORS]
    joiner = ""
    for start, end in zip([-1, *breaks], [*breaks, len(row)], strict=True):
        joiner = f"{joiner} {row[start].text}".strip() if start >= 0 else ""
        run = [
            token._replace(gap=WIDE) if place - 1 in outer and row[place - 1].kind == "&" else token
            for place, token in enumerate(row[start + 1 : end], start + 1)
            if not (place in outer and token.kind == "&")
        ]
        ends_list = start > 0 and row[start - 1].kind == r"\dots"
        is_listed = row[end : end + 1] and row[end].kind == "," and signs(row[end:]) and signs(run)
        tail = max((k for k, token in outermost(run) if token.gap == WIDE), default=0)
        is_subject = (
            is_listed
            and len(run) - tail == 1
            and run[tail - 1].kind not in (*RELATIONS, *_OPERATORS)
        )
        parts = [run[:tail], run[tail:]] if is_subject else [run]  # the a of "y = x  a, b > 0"
        for clause in (found for part in parts for found in _at_spaces(part, number, ends_list)):
            clause.joiner, joiner = joiner or clause.joiner, ""
            yield clause


def _at_spaces(run: list[Token], row: int, ends_list: bool = False) -> Iterator[Clause]:
    """Split at the spaces between statements. With `ends_list`, the n of 1, ..., n comes first."""
    if 0 < (tag := _tag(run)) < len(run) and run[tag].kind not in (*"+*/", *RELATIONS):
        is_tag = run[tag].gap == WIDE or (run[tag].gap and _tag(run, _ROMAN))
        run = run[tag:] if is_tag else run
    found = signs(run)
    ends = {place + length for place, _, length in found}
    for place, token in outermost(run):
        if place and not token.gap:
            continue
        rest = run[place:]
        is_bracket = (
            token.kind == "("
            or (token.kind == "[" and (token.gap == WIDE) and bool(signs(rest[1:-1])))
        ) and len(list(outermost(rest))) == 1
        is_note = is_bracket and (
            signs(rest[1:-1]) or len(rest) < 4 or rest[1].kind == "text" or _tag(rest)
        )
        if place == 0 and is_bracket and signs(rest[1:-1]):
            yield from _pieces(rest[1:-1], row)
            return
        if not (found and (found[0][0] < place or (ends_list and place))) or place in ends:
            continue
        is_joined = token.kind in _OPERATORS or _ends_open(run[:place])
        starts_relation = found[-1][0] > place and not relation_sign(run, place)[0]
        is_apart = starts_relation and (token.gap == WIDE or _starts_anew(run, place))
        if not is_joined and (is_apart or (token.gap and is_note)):
            if is_note and not signs(rest[1:-1]) and token.gap < WIDE:
                continue
            yield Clause(run[:place], "", row)
            yield from _at_spaces(rest, row) if starts_relation or signs(rest[1:-1]) else ()
            return
    if run:
        yield Clause(run, "", row)


def _tag(run: list[Token], pattern: re.Pattern[str] = _TAG) -> int:
    """Return the number of tokens of a leading tag, such as (ii) or (A1)."""
    length = next((k + 1 for k, token in enumerate(run[:6]) if token.kind == ")"), 0)
    return length if pattern.fullmatch("".join(token.text for token in run[:length])) else 0


def _starts_anew(run: list[Token], place: int) -> bool:
    """Say whether a narrow space parts two relations, as in a ≥ 0 b > 0, and not two factors."""
    before, (end, second, _) = signs(run[:place]), signs(run[place:])[0]
    subject = (t.kind for _, t in outermost(run[place : place + end]) if t.kind not in ACCENTS)
    if not _NAME.fullmatch(" ".join(subject)):
        return False
    if not before:  # it follows the end of a list
        return True
    start, first, length = before[-1]
    is_no_factor = [token.text for token in run[start + length : place]] in (["0"], ["1"])
    return is_no_factor or {first[0], second[0]} == {"<", ">"} or run[place].gap == DOUBLED


def _ends_open(tokens: list[Token]) -> bool:
    """Say whether tokens end in an operator, and not in a mark such as that of θ*."""
    return tokens[-1].kind in _OPERATORS and not any(t.kind in "^_" for t in tokens[-2:-1])


def _continues(chain: Clause, pieces: list[Clause], row: list[Token]) -> bool:
    piece = pieces[0]
    first, own, earlier = piece.tokens[0], signs(piece.tokens), signs(chain.tokens)
    if own and own[0][0] == 0:
        return True
    if piece.joiner or [other.joiner for other in pieces[1:2]] == [":"]:  # as in H₁: ...
        return False
    is_open = _ends_open(chain.tokens)
    if is_open or not earlier or earlier[-1][0] + earlier[-1][2] == len(chain.tokens):
        return True
    return not own or (first.kind in _OPERATORS and (row[0].kind == "&" or first.kind != "-"))


def _has_a_subject(piece: Clause, before: list[Clause]) -> bool:
    """Say whether a relation is said of the names before it too, unlike that of "∀ i, aᵢ > 0"."""
    letters = {other.tokens[0].text for other in before if len(other.tokens) == 1}
    return not any(token.kind == "letter" and token.text in letters for token in piece.tokens)


def _with_lists(pieces: list[Clause]) -> list[Clause]:
    found: list[Clause] = []
    waiting: list[Clause] = []
    for piece in pieces:
        is_listed = piece.joiner == "," and not signs(piece.tokens)
        last = found[-1] if found and not waiting else None
        if (
            last
            and is_listed
            and (
                piece.tokens[0].kind in ("number", r"\dots", "-")
                or (last.values and last.values[-1][0].kind == r"\dots")
            )
        ):
            last.values.append(piece.tokens)
        elif not signs(piece.tokens):
            if piece.joiner != ",":
                found, waiting = found + waiting, []
            waiting.append(piece)
        else:
            bars = [t for w in waiting for _, t in outermost(w.tokens) if t.kind in ("|", r"\mid")]
            if len(bars) % 2 and piece.joiner == ",":  # the n of θ | y, n ~ ... is no subject
                comma = Token(",", ",", piece.tokens[0].start)
                piece.tokens = [t for w in (*waiting, piece) for t in (comma, *w.tokens)][1:]
            elif waiting and piece.joiner == "," and _has_a_subject(piece, waiting):
                piece.subjects, piece.joiner = [w.tokens for w in waiting], waiting[0].joiner
            else:
                found += waiting
            found, waiting = [*found, piece], []
    return found + waiting
