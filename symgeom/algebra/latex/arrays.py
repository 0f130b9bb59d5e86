"""Find the vectors and matrices of a claim that does not declare them all."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from symgeom.algebra.latex.sizes import Shape, Sizes, key
from symgeom.algebra.latex.spelling import BOLD, OF_ARRAYS
from symgeom.algebra.latex.tree import MINUS_ONE, ZERO, Node, bare, free, name, walk
from symgeom.algebra.latex.usage import Usage

_OF_ARRAYS = ("det", "tr", "norm", "dot")
_MAX_CHANGES, _MAX_NAMES, _MAX_PARTS = 8, 20, 1000  # of the search for shapes that fit
_COEFFICIENTS = "αγηλστncktN"  # letters that are the last to be taken for arrays


def used_as_arrays(trees: Iterable[Node]) -> set[Node]:
    """Return the names that a transpose, an inverse, a trace or bold type shows to be arrays."""
    found: set[Node] = set()
    for part in walk(*trees):
        inner = bare(part.args[0]) if part.args else part
        if part.kind == "T" or (part.kind == "call" and part.text in _OF_ARRAYS):
            found.update(*map(_carriers, part.args[: 1 + (part.text == "dot")]))
        elif part.kind == "^" and bare(part.args[1]) == MINUS_ONE:
            found |= set(filter(is_capital, _carriers(inner))) - {*map(name, "NTZ")}
        elif part.kind == "name" and BOLD in part.text:
            found |= {part} if not (part.text[0].isupper() and len(part.args) == 2) else set()
        elif part.kind == "apply" and operator_name(part.args[0]) and part.args[0].text != "circ":
            found |= set(filter(is_capital, set().union(*map(_carriers, part.args[1:]))))
        elif part.kind == "apply" and inner.text == "𝒩" and part.args[-1].text in tuple("ΣΛΩ"):
            found.update(*map(_carriers, part.args[1:]))
        elif part.kind == "Subs" and inner.text == "∇":
            found |= _carriers(part.args[2])
        elif part.text == "∇" and inner.kind == "apply":
            found |= _carriers(part.args[1])
        elif part.text == "abs" and inner.text in ("Σ", "Λ", "Σ̂") and len(inner.args) < 2:
            found.add(inner)
        elif part.kind == "+" and len(part.args) == 2 and _is_identity_sum(*part.args):
            found |= set(filter(is_capital, _carriers(part)))
    return {part for part in found if not _is_constant(part)}


def operator_name(function: Node) -> str:
    """Return the plain name of diag, ⊗, λ_max or the like, or else nothing."""
    return OF_ARRAYS.get("_".join(part.text for part in (function, *function.args)), "")


def stated_shape(fact: Node) -> dict[Node, Shape]:
    """Return the shape that x ∈ ℝⁿ or A ∈ ℝ^{m×n} gives, if that is the fact."""
    if fact.kind != "relation" or fact.text != r"\in":
        return {}
    element, space = map(bare, fact.args)
    if space.kind != "^" or space.args[0] != name("ℝ"):
        return {}
    exponent = bare(space.args[1])
    sizes = exponent.args if exponent.kind == "*" else (exponent,)
    is_plain = len(sizes) < 3 and all(p.kind in ("name", "number") and not p.args for p in sizes)
    return {element: (*(size.text for size in sizes), "1")[:2]} if is_plain else {}


def guessed_shapes(
    trees: Sequence[Node], known: Collection[Node], stated: Mapping[Node, Shape], usage: Usage
) -> dict[Node, Shape]:
    """Return a shape for each name that looks like an array. `known` are arrays elsewhere.

    Beside one array, a capital is a matrix; a small letter is a vector if it follows a matrix or
    is added to a vector. Beside a declared array, only its variants and stated shapes count.
    """
    everything = set().union(*map(free, trees))
    everything |= {part.args[1] for part in walk(*trees) if part.kind == "Subs"}
    present = {part for part in everything if not usage.declaration(part)}
    if any(usage.shape(part._replace(args=())) for part in everything):
        transposed = {bare(part.args[0]) for part in walk(*trees) if part.kind == "T"}
        members = {
            p
            for p in present
            if p in transposed or 0 < len(usage.shape(name(p.text))) < len(p.args)
        }
        counters = {p.args[:1] for p in members if len(p.args) > 1}  # the t of a family Kₜ,ᵢ
        variants = {part: shape for part in present if (shape := _inherited(part, counters, usage))}
        variants |= _sequences(trees, present, usage)
        marked = (p for p in used_as_arrays(trees) & present if BOLD in p.text or p in transposed)
        new = (
            p for p in (*marked, *_between_arrays(trees, usage)) if not usage.shape(name(p.text))
        )
        variants = {p: _shapes(p, _sums(trees))[is_capital(p)] for p in new} | variants
        return _without_bold(variants | {part: stated[part] for part in present & stated.keys()})
    scalars = set().union(*map(_scalars, walk(*trees)))
    divisors = set().union(*map(_divisors, walk(*trees)))
    scalars |= divisors
    found = used_as_arrays(trees) - divisors | ({*known, *stated} & present) - scalars
    if not (found := found & present):
        return {}
    capitals = {p for p in present - scalars if is_capital(p) and p.text not in ("I", "N")}
    if any(BOLD in p.text for p in found):  # this author marks arrays, so a capital must act as one
        pairs = (pair for p in walk(*trees) if p.kind == "*" for pair in pairwise(p.args))
        capitals &= {left for left, right in pairs if _carriers(right) & found}
    found |= capitals
    candidates = present - scalars
    for _ in range(3):
        for part in walk(*trees):
            if part.kind == "*":
                for left, right in pairwise(part.args):
                    is_matrix = left.kind == "T" or all(map(is_capital, _carriers(left)))
                    if is_matrix and _carriers(left) & found:
                        found |= _carriers(right) & candidates
            elif part.kind in ("+", "relation"):
                ends = [_carriers(term) for term in part.args if _is_linear(term)]
                if any(end & found for end in ends):
                    found |= set().union(*ends) & candidates
    sums = _sums(trees)
    arrays = (part for part in found if not _is_constant(part))
    norms = walk(*(part for part in walk(*trees) if part.kind == "moment"))
    points = {
        x
        for part in norms
        if part.text == "norm"
        for x in _carriers(part.args[0])
        if x.text[0] in "XYZ"
    }
    return _without_bold(
        {p: stated.get(p) or _shapes(p, sums)[is_capital(p) and p not in points] for p in arrays}
    )


def _between_arrays(trees: Sequence[Node], usage: Usage) -> Iterator[Node]:
    """Yield the undeclared capitals that stand between two declared arrays in a product."""
    for factors in (part.args for part in walk(*trees) if part.kind == "*"):
        for left, part, right in zip(factors, factors[1:], factors[2:], strict=False):
            is_between = any(map(usage.shape, _carriers(left))) and usage.shape(right)
            if is_between and part.kind == "name" and is_capital(part):
                yield from [part] * (not usage.declaration(part))


def _sequences(trees: Sequence[Node], present: set[Node], usage: Usage) -> dict[Node, Shape]:
    """Return the xₜ that are vectors like x, and no entries: in bold, or after a matrix."""
    shapes = {p: usage.shape(name(p.text)) for p in present if len(p.args) == 1}
    vectors = {p: (str(shape[0]), "1") for p, shape in shapes.items() if len(shape) == 1}
    sizes = Sizes((), usage, {})
    pairs = (pair for p in walk(*trees) if p.kind == "*" for pair in pairwise(p.args))
    whole = {x.text for a, x in pairs if x in vectors and "1" not in (sizes.of(a) or "1")}
    in_time = (x for x in vectors if name("t") in free(x) and vectors[x][0] != "T")
    whole |= {x.text for x in in_time if BOLD in x.text}
    ends = {
        total.args[1:2]: total.args[3] for total in _sums(trees) if total.args[3].kind == "name"
    }
    others = (x for x in vectors if x.args in ends and ends[x.args].text != vectors[x][0])
    whole |= {x.text for x in others if BOLD in x.text}
    return {x: shape for x, shape in vectors.items() if x.text in whole}


def _inherited(part: Node, counters: Collection[tuple[Node, ...]], usage: Usage) -> Shape:
    """Return the declared shape of x for x⁽ᵏ⁾, x*, x̂, x′, or a member xₜ,ᵢ of a family."""
    is_variant = not part.args or part.args[0].kind == "label"
    is_variant |= len(part.args) > 1 and part.args[:1] in counters
    if part.text[:1] == "Δ" and part.text[1:2].isalpha() and not part.args:  # an increment
        part = part._replace(text=part.text[1:])
    if part.kind != "name" or part.text[1:2].isalpha():
        return ()
    shape = usage.shape(name(part.text[0], *part.args))
    shape = shape or (usage.shape(name(part.text[0])) if is_variant else ())
    return (*map(str, shape), "1")[:2] if shape else ()


def _without_bold(shapes: dict[Node, Shape]) -> dict[Node, Shape]:
    """Add each name as it is written, which is without bold type."""
    return shapes | {p._replace(text=p.text.replace(BOLD, "")): s for p, s in shapes.items()}


def fitted(trees: Sequence[Node], sizes: Sizes) -> Sizes:
    """Change the guessed shapes for as long as that leaves fewer misfits."""
    for _ in range(_MAX_CHANGES if len(sizes.shapes) < _MAX_PARTS else 0):
        trials = [
            (changes, Sizes(trees, sizes.usage, sizes.arrays | changes))
            for changes in _changes(trees, sizes)
        ]
        better = [pair for pair in trials if len(pair[1].misfits) < len(sizes.misfits)]
        if not better:
            break
        sizes = min(better, key=lambda p: (min(p[0]).text in _COEFFICIENTS, len(p[1].misfits)))[1]
    return sizes


def _changes(trees: Sequence[Node], sizes: Sizes) -> Iterator[dict[Node, Shape]]:
    """Yield another shape for one name of a misfit, and then for the capitals of data together."""
    inside = (part for part in walk(*sizes.misfits) if key(part).kind in ("name", "apply"))
    known, sums = sizes.usage.declaration, _sums(trees)
    parts = list(dict.fromkeys(key(p) for p in inside if not known(p) and " " not in p.text))
    parts = [
        p
        for p in parts
        if not (
            p.args
            and p.args[0].kind == "number"
            and sizes.usage.shape(name(p.text))
            and p.args[0] != ZERO
        )
    ]
    sides = {side for p in walk(*trees) if p.kind == "relation" for side in p.args}
    bold = {p.text.replace(BOLD, "") for p in (*sizes.arrays, *walk(*trees)) if BOLD in p.text}
    for part in parts[:_MAX_NAMES]:
        column, matrix = _shapes(part, sums)
        is_bold = part.text in bold
        is_free = part.kind == "apply" or part in sides or is_bold
        is_plain = not is_free and any(_alphabet(part.text) == _alphabet(text) for text in bold)
        if is_plain and not sizes.arrays.get(part) and not is_capital(part):
            continue  # this author would have set it in bold
        others = [matrix, column[::-1]] if is_free else [matrix] * is_capital(part)
        yield from ({part: shape} for shape in [*[()] * (not is_bold), column, *others])
    if data := [part for part in parts if part.text[0] in "EUVXYZ" and sizes.arrays.get(part)]:
        yield {part: _shapes(part, sums)[0] for part in data}


def _alphabet(text: str) -> tuple[bool, bool]:
    return text[0].isascii(), text[0].isupper()


def is_capital(part: Node) -> bool:
    """Say whether a name is one capital letter, and no entry such as Aᵢⱼ."""
    is_entry = any(index.text in ("i", "j") for index in part.args[1:2])
    is_entry &= all(index.kind != "label" for index in part.args)
    return part.text[:1].isupper() and not (part.text[1:2].isalpha() or is_entry)


def _is_constant(part: Node) -> bool:
    return part.text.rstrip(BOLD) in ("I", "Id", "1")


def _is_identity_sum(first: Node, second: Node) -> bool:
    """Say whether a sum is I - ηH or A + λI."""
    is_scaled = second.kind == "*" and second.args[-1] == name("I") and first.kind != "number"
    is_scaled = is_scaled and not second.args[-2].text.isascii() and second.args[-2].kind == "name"
    return is_scaled or (first == name("I") and second.kind == "neg")


def _shapes(part: Node, sums: Sequence[Node]) -> list[Shape]:
    """Return the shapes of a name as a vector, whose size a sum may give, and as a matrix."""
    sizes = (
        total.args[3].text
        for total in sums
        if total.args[3].kind == "name" and not (total.args[3].args or part.args)
        if name(part.text, total.args[1]) in walk(total)
    )
    return [(next(sizes, f"?rows{part}"), "1"), (f"?rows{part}", f"?columns{part}")]


def _sums(trees: Sequence[Node]) -> list[Node]:
    return [part for part in walk(*trees) if part.kind == "Sum"]


def _carriers(tree: Node) -> set[Node]:
    """Return the names that must be arrays if a formula is one."""
    if tree.kind == "name":
        return {tree}
    if tree.kind in ("()", "+", "neg"):
        return set().union(*map(_carriers, tree.args))
    if tree.kind == "*":
        capitals = {p for factor in tree.args for p in _carriers(factor) if is_capital(p)}
        return capitals | _carriers(tree.args[-1])
    is_marked = tree.kind == "^" and (tree.args[1].text in ("0", "") or tree.args[1].kind == "name")
    return _carriers(tree.args[0]) if tree.kind in ("T", "/") or is_marked else set()


def _is_linear(term: Node) -> bool:
    transposed = (part for part in walk(term) if part.kind == "T")
    return all(is_capital(name) for part in transposed for name in _carriers(part))


def _divisors(tree: Node) -> set[Node]:
    """Return the Latin names whose inverse averages a sum, or that count its terms."""
    pairs = pairwise(tree.args if tree.kind == "*" else ())
    powers = (a for a, b in pairs if a.kind == "^" and b.kind in ("Sum", "Integral"))
    ends = tree.args[3:] if tree.kind == "Sum" else ()
    return {*ends, *(power.args[0] for power in powers if power.args[0].text.isascii())}


def _scalars(tree: Node) -> Iterator[Node]:
    """Yield the names that a node shows to be numbers: divisors, exponents, ends and indices."""
    is_scalar = tree.kind == "call" and tree.text in ("log", "exp", "sqrt", "factorial")
    parts = tree.args[1:] if tree.kind in ("/", "^", "Sum", "Product") else tree.args
    if is_scalar or tree.kind in ("/", "^", "Sum", "Product", "name"):
        yield from (bare(part) for part in parts if bare(part).kind == "name")
    if tree.kind == "apply" and tree.args[0].text in ("Γ", "Φ"):
        yield from (part for arg in tree.args[1:] for part in _carriers(arg))
    if tree.kind == "^" and tree.args[0].kind == "name" and not is_capital(tree.args[0]):
        yield tree.args[0]
