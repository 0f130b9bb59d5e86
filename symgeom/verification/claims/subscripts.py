"""Read a subscript that a sum binds as the index of an array."""

import re
from functools import partial, reduce
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.parser import parse
from symgeom.algebra.shapes import split_subscript
from symgeom.errors import InputError
from symgeom.verification.claims.typed import Slope, bind, held, rebuild

_SIGNS = {"positive": ">", "nonnegative": ">=", "negative": "<", "nonpositive": "<="}


def with_indices(tree: sp.Tuple) -> tuple[sp.Tuple, list[Any]]:
    """Read x_i as entry i of an array if a sum binds i, and so too x_1 and x_{i+1}.

    An array, also sympy's `IndexedBase`, becomes an arbitrary function of its indices. The
    conditions that are returned make free indices whole, and keep the signs of single entries.
    """
    entries, conditions = _entries(tree), []
    arrays = {function for function, _ in entries.values()}
    if not (entries or tree.has(sp.Indexed, sp.Idx)):
        return tree, []

    def step(node: Any, args: list[Any]) -> Any:
        if isinstance(node, sp.Idx):
            return node.label
        if isinstance(node, sp.Derivative) and any(x.func in arrays for x, _ in args[1:]):
            return reduce(partial(_by_entry, arrays), args[1:], args[0])
        if isinstance(node, sp.Indexed):
            function = sp.Function(node.base.name, **{"real": True, **node.base.assumptions0})
            arrays.add(function)
            return function(*args[1:])
        if node not in entries:
            return None
        function, indices = entries[node]
        entry = function(*indices, *args)
        for fact, op in _SIGNS.items():
            if node.is_Symbol and getattr(node, f"is_{fact}") and not getattr(entry, f"is_{fact}"):
                conditions.append(sp.Rel(entry, 0, op))
        return entry

    result = rebuild(tree, step)
    indices = [indices for _, indices in entries.values()]
    indices += [sp.Tuple(*node.indices) for node in tree.atoms(sp.Indexed)]
    whole = sp.Tuple(*indices).free_symbols & result.free_symbols
    return result, conditions + [sp.Contains(i, sp.S.Integers) for i in whole]


def _entries(tree: sp.Tuple) -> dict[Any, tuple[Any, sp.Tuple]]:
    """Map each subscripted name that is an entry to its array and its indices."""
    bound = {str(x) for node in tree.atoms(sp.Sum, sp.Product) for x in node.variables}
    symbols = {s.name: s for s in tree.atoms(sp.Symbol)}
    named = tree.atoms(sp.Symbol, AppliedUndef) if bound else set()
    split = {
        node: found
        for node in named
        if node.name not in bound and (found := _entry(node.name, symbols, bound))
    }
    facts: dict[str, dict[str, bool]] = {}
    for node, (stem, indices) in split.items():
        if bound & set(map(str, indices.free_symbols)):
            own = {"real": True, **(node.assumptions0 if node.is_Symbol else {})}
            facts[stem] = dict(facts.get(stem, own).items() & own.items())
    taken, entries = {node.name for node in named}, {}
    for node, (stem, indices) in split.items():
        if stem in facts:
            # Arrays of one name and different ranks are different arrays.
            ranks = sorted({len(i) + len(n.args) for n, (s, i) in split.items() if s == stem})
            primes = ranks.index(len(indices) + len(node.args)) + (stem in taken)
            entries[node] = sp.Function(stem + "_" * primes, **facts[stem]), indices
    return entries


def _by_entry(arrays: set[Any], body: Any, variable: sp.Tuple) -> Any:
    """Differentiate by one entry, which every entry with an equal index follows."""
    x, order = variable
    if x.func not in arrays:
        return held(sp.Derivative, body, variable)
    shift = sp.Dummy(real=True)

    def step(node: Any, args: list[Any]) -> Any:
        if node.func != x.func:
            return None
        deltas = map(sp.KroneckerDelta, args, x.args)
        return held(sp.Add, node.func(*args), held(sp.Mul, shift, *deltas))

    return Slope(rebuild(bind(body), step), shift, order, sp.S.Zero)


def _entry(name: str, symbols: dict[str, Any], bound: set[str]) -> tuple[str, sp.Tuple] | None:
    """Split a name into its stem and its indices. A word, as in x_max, is no index."""
    if not (found := split_subscript(name, symbols)):
        return None
    stem, parts = found
    words = set(re.findall(r"[^\W\d]\w*", " ".join(parts)))
    declared = [symbols.get(word, sp.Symbol(word, integer=True)) for word in words]
    try:
        indices = [parse(part, declared) for part in parts]
    except InputError:
        if bound & words:
            raise InputError(
                f"cannot read the subscript of {name}. Write it as in x_{{i+1}} or a_{{i,j}}."
            ) from None
        return None
    return stem, sp.Tuple(*indices)
