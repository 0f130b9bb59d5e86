"""Arrays: declarations such as ``"c w[K,n] b[K]"``, and their entries, counted from 1."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sympy as sp

from symgeom.algebra.tokens import NAME
from symgeom.errors import InputError

MAX_AXIS = 10**9

_ITEM = re.compile(r"(?:_\{[^{}]*\}|\s*\[[^\]]*\]?|[^\s,\[])+")
_ARRAY = re.compile(rf"({NAME})\s*\[([^\[\]]*)\]")
_SIZE = re.compile(rf"[0-9]{{1,12}}|{NAME}")
_SUBSCRIPTED = re.compile(r"([^_]+?)(?:_(.+)|([₀-₉ₐ-ₜᵢ-ᵥⱼ₊₋]+))")


def declarations(text: str, symbols: Iterable[Any] = ()) -> list[str | sp.IndexedBase]:
    """Read names that are separated by spaces or commas. A shape in brackets makes an array.

    A size is a whole number, a name, or a sum of products, such as ``2*n - 1``. A name stands for
    that one of `symbols`, or else for a positive integer.

    Examples
    --------
    >>> c, w = declarations("c w[K,n]")
    >>> c, w, w.shape
    ('c', w, (K, n))
    """
    known = {s.name: s for s in symbols if isinstance(s, sp.Symbol)}
    items = [item.strip() for item in _ITEM.findall(text)]
    return [_array(item, known) if has_shape(item) else item for item in items]


def has_shape(text: str) -> bool:
    """Say whether a declaration gives a shape, or tries to."""
    return "[" in text or "]" in text


def array(name: str, shape: Sequence[Any] | None = None) -> sp.IndexedBase:
    """Return the real array of this name. One that was never declared has no shape."""
    return sp.IndexedBase(name, shape=shape and tuple(shape), real=True)


def sizes_of(symbols: Iterable[Any]) -> list[sp.Symbol]:
    """Return the symbolic sizes of the arrays among `symbols`, in order of first appearance."""
    arrays = (s for s in symbols if isinstance(s, sp.IndexedBase | sp.MatrixSymbol))
    axes = (sp.S(axis) for s in arrays for axis in s.shape or ())
    return list(dict.fromkeys(n for axis in axes for n in sp.ordered(axis.free_symbols)))


def as_matrix(base: sp.IndexedBase) -> sp.MatrixSymbol:
    """Return a declared array as a whole. A vector is a column."""
    if base.shape is None or len(base.shape) > 2:
        raise InputError(
            f"{base} is not a declared vector or matrix, so it needs indices in brackets."
        )
    return sp.MatrixSymbol(base.name, *(*base.shape, 1)[:2])


def entry(base: sp.IndexedBase, indices: Sequence[Any]) -> sp.Indexed:
    """Return an entry of an array, unless the indices cannot lie within its shape."""
    check_indices(base.name, base.shape, indices)
    return base[tuple(indices)]


def check_indices(name: str, shape: Sequence[Any] | None, indices: Sequence[Any]) -> None:
    """Refuse indices that are not whole numbers from 1 to the sizes in `shape`."""
    typed = f"{name}[{', '.join(map(str, indices))}]"
    if any(not isinstance(i, sp.Expr) or i.is_Matrix or _is_fractional(i) for i in indices):
        raise InputError(f"{typed} has an index that is not a whole number. Give whole numbers.")
    if shape is None:
        return
    declared = f"{name}[{','.join(map(str, shape))}]"
    if len(indices) != len(shape):
        raise InputError(f"{typed} does not fit the shape {declared}. Give {len(shape)} index(es).")
    for index, size in zip(indices, shape, strict=True):
        if (index.is_number and not index.is_positive) or (index - size).is_positive:
            raise InputError(f"{typed} is outside {declared}. Indices run from 1 to {size}.")


def split_subscript(name: str, known: Collection[str]) -> tuple[str, list[str]] | None:
    """Split a name into its stem and the text of each index. A word, as in x_max, is no index.

    Examples
    --------
    >>> split_subscript("a_{i,2j+1}", ()), split_subscript("a_ij", "ij")
    (('a', ['i', '2*j+1']), ('a', ['i', 'j']))
    """
    if not (match := _SUBSCRIPTED.fullmatch(name)):
        return None
    subscript = unicodedata.normalize("NFKC", match[2] or match[3])
    parts = re.split("[,_]", re.sub("[{}]", "", subscript))
    first, names = parts[0], set(known)
    if len(parts) == 1 and first not in names and first.isalnum() and not first[0].isdigit():
        parts = list(first) if all(c.isdigit() or c in names for c in first) else parts
    words = {word for part in parts for word in re.findall(r"[^\W\d]\w*", part)}
    if any(len(word) > 1 and word not in names for word in words):
        return None
    return match[1], [re.sub(r"(?<=\d)(?=[^\W\d])", "*", part) for part in parts]


def _is_fractional(index: sp.Expr) -> bool:
    return bool(index.is_number and not index.is_integer)


def _array(item: str, known: dict[str, sp.Symbol]) -> sp.IndexedBase:
    if not (match := _ARRAY.fullmatch(item)):
        raise InputError(f"the shape in {item!r} is malformed. Write it as in x[n] or A[n,3].")
    shape = [_size(axis, item, known) for axis in match[2].split(",")]
    if match[1] in map(str, sp.Tuple(*shape).free_symbols):
        raise InputError(f"in {item!r}, the array is its own size. Give the size another name.")
    return array(match[1], shape)


def _size(text: str, item: str, known: dict[str, sp.Symbol]) -> sp.Expr:
    refusal = InputError(
        f"the shape in {item!r} is malformed: {text.strip()!r} is not a size. Give a name, a whole "
        f"number from 1 to {MAX_AXIS:,}, or a sum such as n + 1."
    )
    size = sp.S.Zero
    pieces = re.split(r"\s*([-+])\s*", "+" + text.strip())
    for sign, term in zip(pieces[1::2], pieces[2::2], strict=True):
        if not all(map(_SIZE.fullmatch, words := term.split("*"))):
            raise refusal
        factors = (
            int(w) if w.isdigit() else known.get(w, sp.Symbol(w, integer=True, positive=True))
            for w in words
        )
        size += sp.Mul(int(sign + "1"), *factors)
    if size.is_nonpositive or size.is_integer is False or (size.is_number and size > MAX_AXIS):
        raise refusal
    return size
