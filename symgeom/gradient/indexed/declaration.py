"""A potential in index notation: how it is read and checked, and how its sizes are fixed."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import sympy as sp

from symgeom.algebra import shapes
from symgeom.algebra.index_notation import in_indices
from symgeom.algebra.indices import Ranges, index_names, least, ranges_of, summed
from symgeom.algebra.parser import as_expression
from symgeom.algebra.signature import Signature, Symbols, listed
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array

Declared = tuple[sp.Symbol | sp.IndexedBase, ...]

MOST_ENTRIES = 100_000
"""Of the variables, of the parameters and of the covariates. A bound array has no limit."""
MOST_TERMS = 10**9

_SIGNS = "positive", "nonnegative"


@dataclass(frozen=True, eq=False)
class Declaration:
    """A potential whose sums are not expanded.

    Attributes
    ----------
    psi : Expr
        In `Indexed` entries, counted from 1, and `Sum`. A range that runs backwards is empty.
    variables, params, covariates : tuple of Symbol or IndexedBase
        Numeric code takes each group flattened by rows, in this order.
    constants : mapping of IndexedBase to ndarray
        The arrays that `bind` has fixed.
    originals : mapping
        For each symbol and array, which are all real, the sympy object that the user gave for it.
    columns : mapping of str to tuple of str
        For some arrays, the names of their entries in a table.
    """

    psi: sp.Expr
    variables: Declared
    params: Declared = ()
    covariates: Declared = ()
    constants: Mapping[sp.IndexedBase, Array] = field(default_factory=dict)
    originals: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for base in (*self.symbols, *self.constants):
            if any(size.is_nonpositive for size in shape_of(base)):
                raise InputError(f"{spelled(base)} has no entries. Choose larger sizes.")
        _check_indices(self.psi, {})
        for group in () if self.sizes else self.groups:
            if (count := sum(math.prod(shape_of(s)) for s in group)) > MOST_ENTRIES:
                raise InputError(
                    f"{', '.join(map(spelled, group))} has {int(count):,} entries, and the limit "
                    f"is {MOST_ENTRIES:,}. Choose smaller sizes, or bind known arrays with them."
                )

    @property
    def groups(self) -> tuple[Declared, Declared, Declared]:
        return self.variables, self.params, self.covariates

    @property
    def symbols(self) -> Declared:
        return self.variables + self.params + self.covariates

    @cached_property
    def sizes(self) -> list[sp.Symbol]:
        """The sizes that are still open: the symbols of the shapes and of the ends of ranges."""
        ends = _sizes_of_ranges(self.psi) - set(self.symbols)
        return list(dict.fromkeys([*shapes.sizes_of(self.symbols), *sp.ordered(ends)]))

    def flattened(self, group: Declared) -> Symbols:
        """Return a symbol for each entry, by rows, with a name such as w[2,3] or its column's."""
        flat = []
        for symbol, facts in zip(group, map(_facts, group), strict=True):
            places = list(product(*(range(1, size + 1) for size in shape_of(symbol))))
            names = self.columns.get(symbol.name) or [_entry_name(symbol, at) for at in places]
            if len(set(names)) != len(places) or len(names) != len(places):
                raise InputError(
                    f"{spelled(symbol)} has {len(places)} entries, but its columns are "
                    f"{', '.join(names)}. Name one for each entry."
                )
            entries = [sp.Symbol(name, **facts) for name in names]
            flat += entries if shape_of(symbol) else [self.originals.get(symbol, symbol)]
        return tuple(flat)

    def require_sizes(self) -> None:
        """Refuse numeric work while a size is open."""
        if names := [size.name for size in self.sizes]:
            example = ", ".join(f"{name}=3" for name in names)
            subject = f"sizes {', '.join(names)} are" if names[1:] else f"size {names[0]} is"
            raise InputError(
                f"the {subject} not bound, and this needs numbers. Call model.bind({example}) "
                "with your sizes."
            )

    def with_sizes(self, sizes: Mapping[sp.Symbol, sp.Integer], **changes: Any) -> "Declaration":
        """Return the declaration with these changes to its fields, and then these sizes."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__} | changes
        for name in ("variables", "params", "covariates"):
            fields[name] = tuple(symbol.xreplace(sizes) for symbol in fields[name])
        fields["psi"] = fields["psi"].xreplace(sizes)
        fields["constants"] = {a.xreplace(sizes): v for a, v in fields["constants"].items()}
        theirs = {self.originals.get(size, size): value for size, value in sizes.items()}
        pairs = ((ours, given) for ours, given in self.originals.items() if ours not in sizes)
        fields["originals"] = {a.xreplace(sizes): b.xreplace(theirs) for a, b in pairs}
        return replace(self, **fields)


def shape_of(symbol: sp.Symbol | sp.IndexedBase) -> tuple[Any, ...]:
    """Return the shape of an array, or () for a scalar."""
    return tuple(getattr(symbol, "shape", ()))


def spelled(symbol: sp.Symbol | sp.IndexedBase) -> str:
    """Return a symbol as it is declared, such as w[K,n]."""
    return _entry_name(symbol, shape_of(symbol))


def entries_of(group: Declared) -> list[sp.Symbol | sp.Indexed]:
    """Return the entries for which the `flattened` symbols stand."""
    return [
        symbol[at] if at else symbol
        for symbol in group
        for at in product(*(range(1, size + 1) for size in shape_of(symbol)))
    ]


def _entry_name(symbol: sp.Symbol | sp.IndexedBase, at: tuple[Any, ...]) -> str:
    return f"{symbol.name}[{','.join(map(str, at))}]" if at else symbol.name


def _facts(symbol: Any) -> dict[str, bool]:
    known = getattr(symbol, "assumptions0", {})
    return {"real": True} | {sign: True for sign in _SIGNS if known.get(sign)}


def has_arrays(*groups: Any) -> bool:
    """Say whether declarations, as the user gave them, hold a shape."""
    items = (item for g in groups for item in (g if isinstance(g, list | tuple) else [g]))
    return any(map(_is_array, items))


def has_open_range(psi: Any, *groups: Any) -> bool:
    """Say whether a sum in a potential with no arrays runs up to a size that is not declared."""
    is_text = isinstance(psi, str)
    if not ("sum" in psi.lower() if is_text else isinstance(psi, sp.Expr) and psi.has(sp.Sum)):
        return False
    declared = [item for group in groups if group is not None for item in listed(group, "symbols")]
    sizes = _sizes_of_ranges(as_expression(psi, declared))
    return bool({size.name for size in sizes} - {getattr(s, "name", s) for s in declared})


def _sizes_of_ranges(psi: sp.Basic) -> set[sp.Basic]:
    limits = [limit for total in psi.atoms(sp.Sum) for limit in total.limits]
    return sp.Tuple(*limits).free_symbols - {limit[0] for limit in limits}


def _is_array(item: Any) -> bool:
    return isinstance(item, sp.IndexedBase | sp.MatrixSymbol) or (
        isinstance(item, str) and shapes.has_shape(item)
    )


def read_declaration(
    psi: Any, variables: Any, params: Any, covariates: Any, bound: Mapping[Any, Array] = {}
) -> Declaration:
    """Read a potential, as text or in sympy, whose symbols have shapes or are `bound` arrays."""
    roles = {"variables": variables, "params": params, "covariates": covariates}
    given = [*(_items(group, role) for role, group in roles.items()), list(bound)]
    if not given[0]:
        raise InputError("no variable is declared. Name at least one.")
    names = Counter(getattr(item, "name", item) for group in given for item in group)
    formula = None if isinstance(psi, str) else as_expression(psi)
    theirs = _by_name([formula, *(item for group in given for item in group)])
    groups = [
        tuple(_real(item, theirs, signed=k > 0) for item in group) for k, group in enumerate(given)
    ]
    ours = {s.name: s for group in groups for s in group}
    sizes = {size.name: size for size in shapes.sizes_of(ours.values())}
    if twice := [name for name, count in names.items() if count > 1 or name in sizes]:
        raise InputError(f"{', '.join(twice)} is declared twice. Give each symbol its own name.")
    if formula is None:
        formula = as_expression(psi, list(ours.values()))
    formula = formula.xreplace({index: index.label for index in formula.atoms(sp.Idx)})
    arrays = {name: s for name, s in ours.items() if shape_of(s)}
    formula = _renamed(in_indices(formula, arrays), ours | sizes)
    formula = Signature(()).formula(formula, "the potential", real=True)
    originals = {
        symbol: theirs[name]
        for name, symbol in (_by_name([formula]) | ours | sizes).items()
        if isinstance(theirs.get(name), type(symbol)) and symbol in formula.atoms(type(symbol))
    }
    constants = dict(zip(groups.pop(), bound.values(), strict=True))
    return Declaration(formula, groups[0], groups[1], groups[2], constants, originals)


def _items(group: Any, role: str) -> list[Any]:
    if not has_arrays(group):
        return listed(group, role)
    if isinstance(group, list | tuple):
        return [found for item in group for found in _items(item, role)]
    return shapes.declarations(group) if isinstance(group, str) else [group]


def _by_name(given: Iterable[Any]) -> dict[str, Any]:
    """Return the symbols and arrays that sympy objects hold, an array before its label."""
    held = sp.Tuple(*(item for item in given if isinstance(item, sp.Basic)))
    return {s.name: s for kind in (sp.Symbol, sp.IndexedBase) for s in _first_seen(held, kind)}


def _first_seen(held: sp.Tuple, kind: type) -> list[Any]:
    return [node for node in sp.preorder_traversal(held) if isinstance(node, kind)][::-1]


def _size(symbol: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(symbol.name, integer=True, positive=True)


def _real(item: Any, theirs: Mapping[str, Any], signed: bool) -> sp.Symbol | sp.IndexedBase:
    """Return the real symbol or array for a declared item, with its sign if that counts."""
    name = getattr(item, "name", item)
    facts = _facts(theirs.get(name, item) if signed else None)
    if not _is_array(item):
        return sp.Symbol(name, **facts)
    if item.shape is None:
        raise InputError(f"{name} has no shape. Give it one, as in IndexedBase('x', shape=(n,)).")
    is_column = isinstance(item, sp.MatrixSymbol) and item.cols == 1
    shape = sp.Tuple(*item.shape[: 1 if is_column else None])
    shape = shape.xreplace({size: _size(size) for size in shape.free_symbols})
    return sp.IndexedBase(name, shape=shape, **facts)


def _renamed(psi: sp.Basic, declared: Mapping[str, Any]) -> sp.Expr:
    """Return ψ in the declared symbols, with integer indices of which none hides another."""
    written = {s.name for s in psi.atoms(sp.Symbol) if not s.is_Dummy} | declared.keys()
    sizes = {size.name: _size(size) for size in _sizes_of_ranges(psi) if size.is_Symbol}
    known = sizes | dict(declared)

    def visit(node: sp.Basic, indices: Mapping[sp.Symbol, sp.Symbol]) -> Any:
        if isinstance(node, sp.Indexed):
            if not shape_of(base := known.get(node.base.name, node.base.label)):
                raise InputError(
                    f"the formula holds {node}, but {node.base} is not declared as an array. "
                    f"Declare it with its shape, as in {node.base}[n]."
                )
            return shapes.entry(base, [visit(index, indices) for index in node.indices])
        if node.is_Symbol:
            symbol = indices.get(node, known.get(node.name))
            if symbol is None or shape_of(symbol):
                raise InputError(
                    f"the formula holds {node}, which is neither a scalar variable, a parameter "
                    "nor the index of a sum around it. Declare it, or sum over it."
                )
            return symbol
        if isinstance(node, sp.Product | sp.Integral | sp.Derivative | sp.Limit):
            raise InputError(f"a potential with arrays cannot hold {node}. Write it with Sum.")
        if not isinstance(node, sp.Sum):
            return node.func(*(visit(arg, indices) for arg in node.args)) if node.args else node
        ranges = {}
        for given, first, last in reversed(node.limits):
            used = {index.name for index in indices.values()}
            is_free = not given.is_Dummy and given.name not in used | known.keys()
            index = next(index_names(written | used))
            index = sp.Symbol(given.name, integer=True) if is_free else index
            ranges[index] = visit(first, indices), visit(last, indices)
            indices = {**indices, given: index}
        return summed(visit(node.function, indices), ranges)

    return visit(psi, {})


def _check_indices(expr: sp.Basic, ranges: Ranges) -> None:
    """Refuse an index or a range that is not affine and whole, or that leaves its array."""

    def bounds(form: sp.Expr, where: sp.Basic) -> tuple[sp.Expr, sp.Expr]:
        is_whole = form.is_integer and form.is_polynomial() and not form.has(sp.Indexed)
        if not is_whole or (low := least(form, ranges)).is_infinite:
            raise InputError(
                f"in {where}, {form} is not a sum of whole multiples of indices and sizes. Write "
                "an end term apart, as x[n]*x[1] closes a ring."
            )
        return low, -least(-form, ranges)

    if isinstance(expr, sp.Indexed):
        for index, size in zip(expr.indices, expr.shape, strict=True):
            low, high = bounds(index, expr)
            if (low - 1).is_negative or (high - size).is_positive:
                raise InputError(
                    f"{expr} is out of range for {spelled(expr.base)}: its index {index} reaches "
                    f"{high if (high - size).is_positive else low}, and indices run from 1 to "
                    f"{size}. Shorten the range of the sum, or enlarge the array."
                )
    elif isinstance(expr, sp.Sum):
        (index, (first, last)), *inner = ranges_of(expr).items()
        count = bounds(last, expr)[1] - bounds(first, expr)[0]
        if count.is_number and count > MOST_TERMS:
            raise InputError(f"the sum over {index} is past the limit of {MOST_TERMS:,} terms.")
        _check_indices(summed(expr.function, dict(inner)), {**ranges, index: (first, last)})
    elif expr.has(sp.Indexed, sp.Sum):
        for arg in expr.args:
            _check_indices(arg, ranges)
