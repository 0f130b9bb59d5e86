"""Values for sizes, parameters and arrays: `bind`, and the flat vector that numeric code takes."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.parser import as_expression
from symgeom.algebra.signature import Signature
from symgeom.errors import InputError
from symgeom.gradient.indexed.declaration import Declaration, Declared, shape_of, spelled
from symgeom.numeric.blocks import Array, as_floats


def chosen(symbols: Sequence[Any], values: Any, named: Mapping[str, Any]) -> dict[Any, Any]:
    """Return the values that `bind` was given, by the one of `symbols` that each names."""
    if not (values is None or isinstance(values, Mapping)):
        raise InputError("bind takes keywords, as in bind(n=10, c=2), or a mapping.")
    known = {symbol.name: symbol for symbol in symbols}
    given = {str(getattr(key, "name", key)): value for key, value in (values or {}).items()}
    if twice := given.keys() & named.keys():
        raise InputError(f"{', '.join(twice)} is given twice. Give each one value.")
    if unknown := [str(name) for name in (*given, *named) if name not in known]:
        raise InputError(
            f"{', '.join(unknown)} is not an open size or a parameter. Choose from {list(known)}."
        )
    return {known[name]: value for name, value in (given | dict(named)).items()}


def with_numbers(psi: sp.Expr, values: Mapping[sp.Symbol, Any]) -> sp.Expr:
    """Return ψ with numbers in place of some scalar parameters. Exact numbers stay exact."""
    numbers_ = {}
    for param, value in values.items():
        checked = _array(param, value)
        is_exact = isinstance(value, sp.Expr | numbers.Rational) and not isinstance(value, bool)
        numbers_[param] = as_expression(value if is_exact else float(checked))
    if (bound := psi.xreplace(numbers_)).has(sp.nan, sp.zoo, sp.I, sp.oo, -sp.oo) and numbers_:
        listed = ", ".join(f"{param} = {value}" for param, value in values.items())
        raise InputError(f"with {listed} psi is undefined. Choose other values.")
    return bound


def bound(declaration: Declaration, values: Any, named: Mapping[str, Any]) -> Declaration:
    """Return the declaration with these sizes and parameters. An array brings its own sizes."""
    given = chosen([*declaration.sizes, *declaration.params], values, named)
    sizes = {size: _whole(size, given[size]) for size in declaration.sizes if size in given}
    tables = {p: value for p, value in given.items() if shape_of(p)}
    for param, value in tables.items():
        for axis, length in zip(param.shape, np.shape(_floats(param, value)), strict=False):
            if len(open_ := (gap := axis.xreplace(sizes) - length).free_symbols) == 1:
                sizes |= {size: root for size in open_ for root in sp.solve(gap, size)}
    arrays = {p: _array(p.xreplace(sizes), value).copy() for p, value in tables.items()}
    scalars = {p: value for p, value in given.items() if p not in sizes and p not in tables}
    return declaration.with_sizes(
        sizes,
        psi=with_numbers(declaration.psi, scalars),
        params=tuple(p for p in declaration.params if p not in given),
        constants={**declaration.constants, **arrays},
    )


@dataclass(frozen=True)
class ArraySignature(Signature):
    """Reads arrays, by the names in `declared`, as values for `params`, which are their entries."""

    declared: Declared = ()

    @cached_property
    def _slices(self) -> dict[str, tuple[Any, slice]]:
        found, start = {}, 0
        for param in self.declared:
            size = int(sp.Mul(*shape_of(param)))
            found[param.name] = param, slice(start, start := start + size)
        return found

    def grouped(self, values: Sequence[float] | Array) -> dict[str, Any]:
        flat = np.array(values, dtype=float)
        return {
            name: flat[part].reshape(param.shape) if shape_of(param) else float(flat[part.start])
            for name, (param, part) in self._slices.items()
        }

    def by_param(self, values: Any, named: Mapping[str, Any] = {}) -> dict[sp.Symbol, Any]:
        """As for scalars. One number stands for every entry of an array."""
        if hasattr(values, "items") and not isinstance(values, Mapping):
            values = dict(values.items())
        if not (values is None or isinstance(values, Mapping)):
            parts = values if isinstance(values, list | tuple) else [values]
            is_flat = all(isinstance(part, float) for part in parts)
            if not is_flat:
                parts = [e for part in parts for e in as_floats(part, "a parameter").ravel()]
            if len(parts) != len(self.params) or named:
                raise InputError(
                    f"{len(parts)} values are given in order, but {self._listed} has "
                    f"{len(self.params)} entries. Give each array by its name."
                )
            return dict(zip(self.params, parts, strict=True))
        entries: dict[sp.Symbol, Any] = {}
        for param, value in chosen(self.declared, values, named).items():
            flat = _array(param, value, signed=False).ravel().tolist()
            entries.update(zip(self.params[self._slices[param.name][1]], flat, strict=True))
        return entries

    def ordered(self, values: Any, named: Mapping[str, Any] = {}) -> list[Any]:
        given = self.by_param(values, named)
        firsts = {name: self.params[part.start] for name, (_, part) in self._slices.items()}
        if missing := [name for name, first in firsts.items() if first not in given]:
            raise InputError(f"no value is given for {', '.join(missing)}. Give {self._listed}.")
        return [given[p] for p in self.params]

    @property
    def _listed(self) -> str:
        return ", ".join(map(spelled, self.declared))


def _whole(size: sp.Symbol, value: Any) -> sp.Integer:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < 1:
        raise InputError(f"the size {size} is {value!r}, but must be a whole number from 1 up.")
    return sp.Integer(int(value))


def _floats(param: Any, value: Any) -> Array:
    if isinstance(value, sp.Expr) and value.is_number and value.is_real:
        value = float(value)
    return as_floats(value.toarray() if hasattr(value, "toarray") else value, param.name)


def _array(param: Any, value: Any, signed: bool = True) -> Array:
    """Return a value in the shape of its parameter, if it is finite and has the declared sign."""
    array, shape = _floats(param, value), shape_of(param)
    if array.shape == (*shape, 1):  # a column, as a vector is in sympy
        array = array[..., 0]
    if not all(size.is_Integer for size in shape) or array.shape not in ((), shape):
        raise InputError(
            f"{param.name} has shape {array.shape}, but is declared as {spelled(param)}. Give an "
            "array of that shape."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{param.name} holds {array[~np.isfinite(array)][0]}. Give finite values.")
    for sign, holds in ("positive", array > 0), ("nonnegative", array >= 0):
        if signed and param.assumptions0.get(sign) and not holds.all():
            raise InputError(
                f"{param.name} holds {array.min():g}, but was declared {sign}. Change the value, "
                "or declare the parameter without a sign."
            )
    return np.broadcast_to(array, tuple(map(int, shape)))
