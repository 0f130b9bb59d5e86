"""Comments that give context: assuming, symbols, random and skip."""

import re
from functools import partial

import sympy as sp

from symgeom.algebra.cursor import by_name
from symgeom.algebra.latex import to_plain
from symgeom.algebra.parser import names_in, parse
from symgeom.algebra.shapes import declarations
from symgeom.algebra.timelimit import tried
from symgeom.algebra.tokens import is_latex
from symgeom.algebra.vocabulary import is_condition
from symgeom.documents.memory import Memory
from symgeom.documents.stream import Place
from symgeom.errors import InputError


def apply(directive: str, place: Place, memory: Memory) -> bool:
    """Add what a directive says to the memory. Return whether it skips the next display."""
    word, _, rest = directive.partition(" ")
    try:
        if word == "symbols" and rest:
            memory.declared = memory.declared | by_name(declarations(rest))
        elif word == "random" and rest:
            memory.random += re.findall(r"[^\s,]+", rest)
        elif word == "assuming" and rest:
            _assume(rest, memory)
        elif word != "skip":
            raise InputError(
                f"{directive!r} is no directive. Write assuming a > 0, symbols A[n,n], random X "
                "or skip."
            )
    except InputError as error:
        raise InputError(f"{place.file}:{place.line}: {error}") from None
    return word == "skip"


def _assume(text: str, memory: Memory) -> None:
    if is_latex(text, memory.declared):
        text = to_plain(text, memory.declared, functions=True)
    else:
        text = re.sub(r"\([^()]*\)|\[[^\[\]]*\]|(,)", lambda m: " and " if m[1] else m[0], text)
    read = partial(parse, symbols=memory.declared.values(), exact=True, functions=True)
    if not is_condition(condition := read(text)):
        raise InputError("`assuming` takes a condition, such as 0 < p < 1.")
    used = set(names_in(text, memory.declared.values()))
    memory.assumed = [old for old in memory.assumed if not _is_replaced(read(old[0]), condition)]
    memory.assumed.append((text, used))
    memory.declared = by_name(sorted(used - {"I"})) | memory.declared


def _is_replaced(old: sp.Basic, new: sp.Basic) -> bool:
    """A new law or limit of a name replaces its old one, as does a range that contradicts it."""
    if not isinstance(new, sp.Rel | sp.And | sp.Or):
        return old.func is new.func and old.args[0] == new.args[0]
    both = sp.And(old, new)
    return both is sp.false or (
        len(both.free_symbols) == 1 and tried(1, both.as_set) == sp.EmptySet
    )
