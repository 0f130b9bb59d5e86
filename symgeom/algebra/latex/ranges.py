"""Spell out what print abbreviates: the range of a sum, a run of dots, a set, a prime."""

from collections.abc import Iterable, Iterator, Sequence

from symgeom.algebra.latex.dots import ELLIPSES, without_dots
from symgeom.algebra.latex.spelling import BOLD
from symgeom.algebra.latex.tree import (
    DOTS,
    INFINITY,
    ONE,
    TRUE,
    ZERO,
    Node,
    bare,
    call,
    difference,
    free,
    name,
    node,
    relation,
    rewrite,
    walk,
)
from symgeom.errors import InputError

Names = frozenset[Node]

#: The upper end of a sum that names none.
SIZE = Node("size")

_SIGNED = {"plus": ">", "plusplus": ">", "gt0": ">", "ge0": ">=", "minus": "<"}


def spelled_out(tree: Node, bound: Names = frozenset(), outside: Names = frozenset()) -> Node:
    """Return a tree in which each sum has a variable and two ends.

    `bound` are the indices of outer sums, and `outside` the names that stand outside all sums.
    """
    if tree.kind == "ranged":
        return spelled_out(_ranged(tree, bound, outside), bound, outside)
    if tree.kind in ("Sum", "Product"):
        bound |= {tree.args[1]}
    tree = tree._replace(args=tuple(spelled_out(arg, bound, outside) for arg in tree.args))
    if tree.kind == "name":
        return tree._replace(args=tuple(i for part in tree.args for i in _as_indices(part, bound)))
    if tree.kind in ("+", "*") and any(term in ELLIPSES for term in tree.args):
        return without_dots(tree)
    if tree.kind == "Integral" and len(tree.args) == 3:
        return node("Integral", *tree.args[:2], *_ends(tree.args[2], tree.args[1]))
    if tree.kind == "prime" and tree.args[0].kind == "apply":
        (head, point, *rest), variable = tree.args[0].args, name("t0")
        if BOLD in head.text and head.text[0].isupper() and not tree.text and tree.args[1] == ONE:
            return node("T", tree.args[0])
        is_plain = point.kind == "name" and not any(point in free(arg) for arg in rest)
        variable = point if is_plain else variable
        value = tree.args[0]._replace(args=(head, variable, *rest))
        slope = Node("diff", tree.text, (value, variable, tree.args[1]))
        return slope if is_plain else node("Subs", slope, variable, point)
    if tree[:2] == ("relation", ">") and tree.args[0].args[:1] == (name("Re"),):
        real = tree.args[0].args[1]  # every name is real
        return (
            relation(real, ">", tree.args[1]) if real.kind == "name" and real.text != "i" else tree
        )
    if tree.kind == "relation" and tree.text == r"\in":
        return membership(*tree.args) or tree
    return tree


def _as_indices(part: Node, bound: Names) -> list[Node]:
    """Split a subscript that looks like a word, if sums bind its first letter or all the others."""
    letters = [*map(name, part.text)] if part.kind == "label" else []
    is_led = len(letters) == 3 and letters[0] in bound and not {*part.text[1:]} & {*"aeioun"}
    return letters if len(letters) > 2 and (is_led or {*letters[1:]} <= bound) else [part]


def membership(element: Node, region: Node) -> Node | None:
    """Return the relations that say that an element is in a set, if the set is a usual one."""
    whole = call("integer", element)
    if region.kind == "()" and region.text == r"\{":
        return listed(element, list(region.args))
    if region[:2] == ("()", "[") and len(region.args) == 1:
        return listed(element, [ONE, DOTS, *region.args])
    if region.kind == "()" and len(region.args) == len(region.text) == 2 and region.text[0] in "([":
        (low, high), left, right = region.args, region.text[0], region.text[1]
        parts = [relation(element, ">" if left == "(" else ">=", low)]
        parts += [relation(element, "<" if right == ")" else "<=", high)]
        return node("and", *[p for p in parts if INFINITY not in walk(p)] or [TRUE])
    cone = region.args[0] if region.kind == "^" else region
    if region.kind == "^" and cone.text in ("𝕊", "S" + BOLD) and element.text[:1].isupper():
        signs = [relation(element, ">" if cone.args[1:] else ">=", ZERO)] * bool(cone.args)
        return node("and", call("symmetric", element), *signs)
    if region.kind != "name" or region.text not in "ℝℤℕ":
        return None
    mark = "".join(part.text for part in region.args)
    sign = _SIGNED.get(mark) or ((">=" if mark == "0" else ">") if region.text == "ℕ" else "")
    parts = [whole] * (region.text != "ℝ") + [relation(element, sign, ZERO)] * bool(sign)
    return node("and", *parts or [TRUE]) if sign or not mark else None


def listed(element: Node, values: list[Node]) -> Node | None:
    """Return the relations that say that an element is among 1, 2, ..., n or the like."""
    if DOTS not in values:
        return Node("or", "", tuple(relation(element, "=", value) for value in values))
    first, second = values[0], values[1] if len(values) > 1 else DOTS
    is_index = element.kind == "name" and all(part.kind != "call" for part in walk(first))
    if not is_index or (element.args and free(first)):
        return None
    if first == DOTS or (second != DOTS and _integer(second) != (_integer(first) or 0) + 1):
        return None
    upper = [relation(element, "<=", values[-1])] * (values[-1] not in (DOTS, INFINITY))
    return node("and", call("integer", element), relation(element, ">=", first), *upper)


def as_limit(statement: Node, beside: Iterable[Node]) -> Node:
    """Read f → c as a limit: at an arrow beside it, or for large n if c has lost only n."""
    if statement.kind == "and":
        arrows = list(beside)
        return node("and", *(as_limit(link, arrows) for link in statement.args))
    if statement[:2] != ("relation", "->") or statement.args[0].kind == "name":
        return statement
    body, value = statement.args
    lost = free(body) - free(value)
    counts = {part for part in lost if part.text in "hkmnNtTxε" and not part.args}
    counts |= lost if free(value) - free(body) else set()  # d/n → γ
    large = [relation(n, "->", INFINITY) for n in map(name, "nN") if counts == {n}]
    for arrow in [*beside, *large]:
        if arrow.kind == "relation" and arrow.text == "->" and arrow.args[0] in free(body):
            variable, point = arrow.args
            side, point = (point.text, point.args[0]) if point.kind == "sided" else ("", point)
            return relation(Node("Limit", side, (body, variable, point)), "=", value)
    return statement


def unknown(what: str) -> Node:
    """Return a name for something that the formula leaves unsaid. Only these hold a space."""
    return name(what)


def _ends(region: Node, variable: Node = TRUE) -> tuple[Node, Node]:
    if region.kind == "()" and len(region.args) == 2 and region.text[0] in "([":
        return region.args[0], region.args[1]
    if region.kind == "relation" and region.text == r"\in":
        return _ends(region.args[1])
    if region.text in ("<", "<=") and region.args[0] == call("abs", variable):
        return node("neg", region.args[1]), region.args[1]
    if region == name("ℝ"):
        return node("neg", INFINITY), INFINITY
    if region.text == "ℝ" and _SIGNED.get(region.args[0].text, "")[:1] == ">":
        return ZERO, INFINITY
    spelling = "".join(part.text for part in walk(region) if part.kind != "()").strip()
    return unknown(f"start of {spelling}"), unknown(f"end of {spelling}")


def _ranged(tree: Node, bound: Names, outside: Names) -> Node:
    """Read Σᵢ, Σ over i < j, Σ over a set and the like."""
    body, under, *upper = tree.args
    if DOTS in under.args and under.args[0].text == "=":  # i = 1, ..., n
        index, first = under.args[0].args
        among = listed(index, [first, *under.args[1:]])
        under = under._replace(args=among.args[1:]) if among else under
    if len(under.args) == 1 and (parts := _partition(*under.args)) and tree.text == "Sum":
        body = node("cases", body, *under.args, ZERO, TRUE)
        for index in reversed(parts):
            body = node("Sum", body, index, ZERO, under.args[0].args[1])
        return body
    conditions = tuple(_without_bars(under.args))
    heads = conditions[: int(under.text)] if under.text else conditions
    indices = _indices(body, heads, bound, outside, upper)
    if tree.text not in ("Sum", "Product"):
        if not conditions:
            return node("apply", name(tree.text), body)
        if not (indices := indices or sorted(free(under) & free(body))):
            raise InputError(f"{tree.text} names no variable. Put one under it.")
        stops = [relation(indices[0], "<=", end) for end in upper]
        starts = [p._replace(text=">=") if stops and p.text == "=" else p for p in under.args]
        for index in reversed(indices):
            body = Node("over", tree.text, (body, index, Node("and", "", (*starts, *stops))))
        return body
    if not indices:
        raise InputError(r"the sum names no index. Write it as \sum_{i=1}^n.")
    lows, highs, rest = {}, dict.fromkeys(indices, upper[0]) if upper else {}, []
    for part in conditions:
        is_listed = part.kind not in ("name", "*", "relation") and len(conditions) > 1
        is_in_words = part.kind == "*" and any(len(p.text) > 2 for p in part.args)  # k odd
        is_in_words |= name("±") in free(part) or (part.kind == "name" and part not in indices)
        if is_listed or is_in_words or (part.text == "=" and part.args[0].kind != "name"):
            raise InputError(r"the range of the sum is unclear. Write it as \sum_{k=0}^n.")
        if part.kind == "number" and upper:
            lows[indices[0]] = part
        elif part.kind == "relation":
            a, b = part.args[:: -1 if part.text in (">", ">=") else 1]
            step = [ONE] * (part.text in "<>")
            if part.text == "=" and a in indices and not free(b) & {*indices}:
                lows |= dict.fromkeys([i for i in indices if i == a or i in conditions], b)
            elif part.text == r"\in" and a in indices:
                lows[a], highs[a] = _members(b)
            elif part.text[0] in "<>" and b in indices and b not in lows:
                lows[b] = node("+", a, *step) if step or a not in indices else a
                if a not in indices and b not in highs and not free(a):
                    highs[b] = INFINITY
            elif part.text[0] in "<>" and a in indices and b not in indices:
                high = difference(b, ONE) if step else b
                highs |= {
                    i: high for i in indices if i == a or i not in highs or highs[i] == INFINITY
                }
            else:
                rest.append(part)
    # In Σ k pₖ, unlike Σ pₖ, it matters where the index starts.
    valued = free(rewrite(body, lambda part: ONE if part.kind == "name" and part.args else None))
    if rest:
        neutral = ZERO if tree.text == "Sum" else ONE
        body = node("cases", body, node("and", *rest), neutral, TRUE)
    for index in reversed(indices):
        ends = lows.get(index, ONE), highs.get(index, SIZE)
        is_subscript = any(p.kind == "name" and index in p.args for p in walk(body))
        is_subscript &= index not in valued
        if ends[1] == SIZE and not is_subscript:
            ends = _ends(index) if index not in lows else (ends[0], _ends(index)[1])
        elif index not in lows and not is_subscript:  # under k < n, k may start at 0 or at 1
            ends = _ends(index)[0], ends[1]
        body = Node(tree.text, "", (body, index, *ends))
    return body


def _partition(condition: Node) -> tuple[Node, ...]:
    """Return the indices of a condition such as j + k = n."""
    terms = (
        condition.args[0].args if condition.text == "=" and condition.args[0].kind == "+" else ()
    )
    return terms if all(term.kind == "name" for term in terms) else ()


def _without_bars(conditions: Sequence[Node]) -> Iterator[Node]:
    """Write |k| ≤ n as -n ≤ k ≤ n."""
    for part in conditions:
        if part.kind == "relation" and part.text[0] == "<" and part.args[0].text == "abs":
            (index,), end = part.args[0].args, part.args[1]
            yield relation(node("neg", end), part.text, index)
            yield relation(index, part.text, end)
        else:
            yield part


def _indices(
    body: Node, conditions: Sequence[Node], bound: Names, outside: Names, upper: Sequence[Node]
) -> list[Node]:
    if all(part.kind == "number" for part in conditions):
        used = {index for part in free(body) for index in part.args}
        letters = sorted(
            index for index in used - bound or used if index.text in ("i", "j", "k", "t")
        )
        if conditions and not letters:
            letters = sorted(free(body) & {*map(name, "ijklmnr")} - bound - free(node("+", *upper)))
        return letters if len(letters) == 1 else []
    found: list[Node] = []
    has_start = any(part.text == "=" for part in conditions)
    for before, part, after in zip(
        [TRUE, *conditions], conditions, [*conditions[1:], TRUE], strict=False
    ):
        sides = [bare(side) for side in part.args] if part.kind == "relation" else [part]
        if part.kind == "*":
            sides = list(part.args)
        elif part.kind == "relation":
            is_pair = all(s.kind == "name" and s.text in "ijkl" for s in sides) and sides == sorted(
                sides
            )
            is_pair |= sides[1] == name(sides[0].text + "′") and part.text == "<"
            is_pair |= part.text in ("<", "!=") and _index_one_name(body, *sides)
            is_pair &= not (has_start or (sides[0] in free(body) and sides[1] not in free(body)))
            if has_start and part.text != "=" and {*sides} & {*found}:  # the i ≠ j after i = 1
                continue
            is_chained = before.args[1:] == part.args[:1] and not (is_pair and part.text in "<=")
            is_end = part.args[1:] == after.args[:1] and after.text[0] == part.text[0] != "="
            if (is_chained or is_end) and not is_pair:  # in a < k < b, only k is an index
                sides = sides[1:] if is_end else []
            elif sides[0].kind == "name" and not is_pair:
                sides = sides[:1]
            elif sides[0].kind != "name":
                sides = sides[1:] if part.text in ("<", "<=") else list(sides[0].args)
        if part.kind == "relation" and not upper and part.text != r"\in":  # the i of tᵢ ≤ t
            inner = [
                i for side in sides for i in side.args if side.kind == "name" and i.kind == "name"
            ]
            sides = [i for i in inner[:1] if i not in bound] or ([] if found and inner else sides)
        if part.kind == "relation" and len(sides) > 1:
            sides = [side for side in sides if side not in bound]
            sides = [side for side in sides if side not in outside] or sides
        found += [side for side in sides if side.kind == "name" and side not in found]
    return found


def _index_one_name(body: Node, *letters: Node) -> bool:
    """Say whether each of some letters is a subscript of one name, as s and t are in xₛxₜ."""
    stems = ({p.text for p in walk(body) if p.kind == "name" and x in p.args} for x in letters)
    return bool(set.intersection(*stems))


def _members(region: Node) -> tuple[Node, Node]:
    if region.kind == "()" and DOTS in region.args and listed(name("k"), list(region.args)):
        return region.args[0], INFINITY if region.args[-1] == DOTS else region.args[-1]
    if region == Node("()", r"\{", (ZERO, ONE)):
        return ZERO, ONE
    if region.kind == "()" and region.text == "[" and len(region.args) == 1:
        return ONE, region.args[0]
    mark = "".join(part.text for part in region.args)
    if region.text == "ℕ" and mark in ("0", "plus", "gt0"):
        return ZERO if mark == "0" else ONE, INFINITY
    if region == name("ℤ"):
        return node("neg", INFINITY), INFINITY
    return _ends(region if region.kind != "()" and region.text != "ℝ" else name("the set"))


def _integer(tree: Node) -> int | None:
    return int(tree.text) if tree.kind == "number" and tree.text.isdigit() else None
