"""Make tokens say what a reader sees: drop idle braces, and add the signs that typists omit."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise, takewhile

from symgeom.algebra.latex import spelling
from symgeom.algebra.latex.spelling import ACCENTS, BOLD, BRACKETS, DOUBLED, PROSE, RELATIONS, THIN
from symgeom.algebra.latex.token import Token, outermost

_ARITY = dict.fromkeys(["^", "_", r"\sqrt", r"\substack", *ACCENTS], 1)
_ARITY |= dict.fromkeys([r"\frac", r"\binom", r"\overset", r"\underset"], 2)
_AROUND_A_VALUE = {*RELATIONS, *"+-*/{}", ""} - {"~", r"\in", r"\notin"}
_VALUES = ("letter", "number", r"\frac", *ACCENTS)
_GROUPED = {"+", "-", "/", ","}
_INFIXES = {r"\over": r"\frac", r"\choose": r"\binom"}
# The kinds of the tokens outside brackets, in a name with its scripts.
_SCRIPTED = re.compile(r"(letter|\S+ (letter|\{))( [_^] \S+| ')*")
_SIGNS = {*RELATIONS, *"+-/("}
_PHRASE = re.compile(rf"(?i)(?!({PROSE.pattern[4:]}|by|in|on|is|such)\b)[\w\\#][\w\\# -]*")


def tidied(tokens: list[Token]) -> list[Token]:
    """Return tokens without idle braces, and with a comma between the items of each list."""
    tokens = _without_prescripts(_without_idle_braces(_without_infixes(_with_plain_bars(tokens))))
    return list(_with_commas(list(_with_signs(tokens))))


def _without_infixes(tokens: list[Token]) -> list[Token]:
    """Write {a \\over b} as a fraction, and {n \\choose k} as a binomial coefficient."""
    found: list[Token] = []
    starts, are_open = [0], [False]  # of each group
    for token in [*tokens, Token("end", "", 0)]:
        braces = [Token(kind, kind, token.start) for kind in "{}"]
        if token.kind in _INFIXES and len(starts) > 1 and not are_open[-1]:
            command = Token(_INFIXES[token.kind], token.text, token.start)
            found[starts[-1] :] = [command, braces[0], *found[starts[-1] :], *braces[::-1]]
            are_open[-1] = True
            continue
        if token.kind == "}" and len(starts) > 1:
            starts.pop()
            found += braces[1:] * are_open.pop()
        found.append(token)
        if token.kind == "{":
            starts, are_open = [*starts, len(found)], [*are_open, False]
    return found[:-1]


def _without_prescripts(tokens: list[Token]) -> list[Token]:
    """Write the left transpose ᵗA as (A)ᵀ, and ⁿCₖ as a binomial coefficient."""
    kinds = [token.kind for token in tokens]
    start = next((k for k in range(len(kinds)) if kinds[k : k + 3] == ["{", "}", "^"]), None)
    if start is None:
        return tokens
    rest = tokens[start + 3 :]
    ends = [*(place for place, _ in outermost(rest)), _closing(rest)][1:5]
    parts = [rest[a:b] for a, b in pairwise([0, *ends])]
    texts, at = ["".join(t.text for t in part).strip("{}") for part in parts], tokens[start].start
    if texts[1:3] == ["C", "_"] and len(parts) == 4:
        new, end = [Token(r"\binom", "C", at), *parts[0], *parts[3]], ends[3]
    elif texts[:1] in (["t"], ["T"], [r"\top"]) and len(parts) > 1 and texts[2:3] != ["_"]:
        marks = [Token(kind, kind, at) for kind in ("{", "}", "^", r"\top")]
        new, end = [marks[0], *parts[1], *marks[1:]], ends[1]
    else:
        return tokens
    return _without_prescripts([*tokens[:start], *new, *rest[end:]])


def _closing(rest: list[Token]) -> int:
    """Return the place of the first bracket that closes none among some tokens, or their number."""
    depths = accumulate((t.kind in BRACKETS) - (t.kind in BRACKETS.values()) for t in rest)
    return next((place for place, depth in enumerate(depths) if depth < 0), len(rest))


def _with_plain_bars(tokens: list[Token]) -> list[Token]:
    """Make plain bars of sided ones that do not pair, as in \\lVert x \\lVert."""
    counts = Counter(token.kind for token in tokens)
    plain = {
        side: bar
        for left, right, bar in [(r"\lvert", r"\rvert", "|"), (r"\lVert", r"\rVert", r"\|")]
        for side in (left, right) * (counts[left] != counts[right])
    }
    return [
        t._replace(kind=plain[t.kind], text=plain[t.kind]) if t.kind in plain else t for t in tokens
    ]


def _with_signs(tokens: list[Token]) -> Iterator[Token]:
    """Add the signs left out around dots, make a name of words between signs, and ⊥ of ⊥⊥."""
    kinds = ["", "", *(token.kind for token in tokens), ""]
    for place, token in enumerate(tokens):
        earlier, before, _, after = kinds[place : place + 4]
        is_between = {before, after} <= _AROUND_A_VALUE and bool(before or after)
        is_between &= before != "}" and after != "{"
        if token.kind == "text" and is_between and _PHRASE.fullmatch(token.text):
            token = token._replace(kind="word", gap=0)
        is_range = before == "number" and (earlier in (r"\{", "[", "=") or after == ",")
        is_range &= earlier != "=" or (place > 2 and tokens[place - 3].text in "ijkt")
        is_last = kinds[place + 4 : place + 5] in ([""], ["."], [","])
        if (earlier, token.kind) == ("=", ":") and is_range and is_last:
            token = token._replace(kind=r"\dots")  # i = 1:n
        if token.kind == r"\perp" == before:
            continue
        if token.kind != r"\dots":
            yield token
            continue
        yield from [Token(",", ",", token.start)] * (is_range and after in (",", *_VALUES))
        yield token
        sign = "," if is_range else before
        yield from [Token(sign, sign, token.start)] * (sign in (",", "+") and after in _VALUES)


def _with_commas(tokens: list[Token]) -> Iterator[Token]:
    """Part the items of a row that has only spaces between them, as [a  b  c] has."""
    starts = {
        place + 1 + start
        for place, token in enumerate(tokens)
        if token.kind in ("(", "[") and (not place or tokens[place - 1].kind in RELATIONS)
        for start in _item_starts(tokens[place + 1 :], token.kind == "[")
    }
    for place, token in enumerate(tokens):
        yield from [Token(",", ",", token.start)] * (place in starts)
        yield token


def _item_starts(rest: list[Token], is_square: bool) -> list[int]:
    """Return where the later items start, in the tokens after a bracket that opens a side."""
    outer = list(outermost(rest))
    kinds = {token.kind for _, token in outer}
    end = _closing(rest) + 1
    after = [token.text for token in rest[end : end + 3] if token.kind not in "^{"][:1]
    is_side = all(text in (*RELATIONS, *",.;'T", r"\top", r"\\") for text in after)
    if not is_side or kinds & {*RELATIONS, ",", ";", "|", "text", r"\int", r"\sum"}:
        return []
    is_plain = not kinds & {*"+-/*"}
    are_columns = is_square and is_plain and r"\dots" in kinds and BOLD in rest[0].text
    items = [
        token.kind
        for place, token in outer
        if token.kind not in "^_" and rest[place - 1].kind not in "^_"
    ]
    are_alike = {*items} <= {"number", "-"} or ({*items} == {"letter"} and len(items) > 2)
    least = THIN if is_square and are_alike else DOUBLED
    return [
        place
        for place, token in outer[1:]
        if token.kind not in "+/*^_'" and rest[place - 1].kind not in "+-/*^_"
        if (token.gap >= least and (token.kind != "-" or is_square))
        or (are_columns and r"\dots" in (token.kind, rest[place - 1].kind))
    ]


def _without_idle_braces(tokens: list[Token]) -> list[Token]:
    """Drop braces that group nothing, as in ={}, {|}, {\\rm Var}(X) and {\\sum_i} x_i."""
    idle: set[int] = set()
    opened: list[tuple[int, bool]] = []
    owed: list[int] = [0]  # at each depth, the arguments that a command still waits for
    kinds = [token.kind for token in tokens]
    for place, kind in enumerate(kinds):
        if kind == "}" and opened:
            start, is_argument = opened.pop()
            owed.pop()
            inner = [tokens[k] for k in range(start + 1, place) if k not in idle]
            before, after = tokens[max(start - 1, 0) : start], tokens[place + 1 : place + 9]
            if not is_argument and _are_idle(before, inner, after, tokens[start].gap > 0):
                idle |= {start, place}
            continue
        is_argument, owed[-1] = owed[-1] > 0, max(owed[-1] - (kind not in "[]"), 0)
        if kind == "{":
            opened.append((place, is_argument or kinds[place - 1 : place] in (["]"], ["/"])))
            owed.append(0)
        owed[-1] += _ARITY.get(kind, 0)
    return [token for place, token in enumerate(tokens) if place not in idle]


def _are_idle(before: list[Token], group: list[Token], after: list[Token], is_spaced: bool) -> bool:
    inner = [token for _, token in outermost(group)]
    kinds, following = [token.kind for token in inner], after[0].kind if after else ""
    if before and before[0].text in spelling.FUNCTIONS:  # \log{x} y, but not \log{x}_i
        return not group or (len(group) == 1 and following == "_")
    if before and before[0].kind == "=" and {",", r"\dots"} <= {*kinds}:
        return group[-1].kind not in BRACKETS.values()  # i = {1, ..., n}
    if (kinds or [following])[0] in ("^", "_"):  # x{}_i, but not the prescript of {}^n C_k
        return not is_spaced and any(token.kind in ("letter", "word", "}", ")") for token in before)
    is_whole = not {token.kind for token in before} - {"&", r"\\"} and following not in ("^", "_")
    if len(group) < 2 or (is_whole and RELATIONS & {*kinds}):
        return True
    if group[0].text == "d" and len(group) == 2 and following == "^":  # {dx}^n
        return True
    if following in ("^", "_", "'"):  # {x_i}^2, but not {x^a}^b
        is_name = _SCRIPTED.fullmatch(" ".join(kinds)) and kinds[0] in ("letter", *ACCENTS)
        scripts = takewhile(lambda t: t.kind not in _SIGNS, (t for _, t in outermost(after)))
        outer = {"^" if token.kind == "'" else token.kind for token in scripts}
        return bool(is_name) and not outer & {*kinds} & {"^", "_"}
    is_open_call = any(t.text in spelling.FUNCTIONS for t in inner) and kinds[-1] not in BRACKETS
    return not (following == "!" or is_open_call or _GROUPED & {*kinds})
