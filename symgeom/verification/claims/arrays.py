"""Bring the ways to write an array into one form: whole matrices, or functions of an index."""

from functools import partial
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.matrices import MatrixDerivative, element, is_abstract
from symgeom.algebra.shapes import as_matrix
from symgeom.verification.claims.claim import Claim
from symgeom.verification.claims.subscripts import with_indices
from symgeom.verification.claims.typed import bind, branches, held, rebuild, replace
from symgeom.verification.matrices.entries import as_matrices


def with_arrays(claim: Claim) -> Claim:
    """Read entries and subscripts, and symbols that do not commute as matrices of any size."""
    parts = claim.parts
    if any(type(s) is not sp.MatrixSymbol and not s.is_commutative for s in parts.free_symbols):
        lift = partial(as_matrices, size=sp.Symbol("size", integer=True))
        claim = claim.with_parts([*map(lift, parts[:-1]), claim.condition])
    if any(map(is_abstract, claim.parts.atoms(sp.MatrixExpr))):
        claim = _in_whole_matrices(claim)
    ranges = _ranges(claim.sides)
    (*sides, condition), signs = with_indices(claim.parts)
    sides, parts = _with_sums_put_in(sides, list(sp.And.make_args(condition)))
    return claim.with_parts([*sides, sp.And(*parts, *signs, *ranges)])


def _with_sums_put_in(sides: list[Any], parts: list[Any]) -> tuple[list[Any], list[Any]]:
    """Put in each name that a condition defines by a sum, as a mean is, if nothing captures it."""
    for part in parts:
        is_definition = isinstance(part, sp.Eq) and part.rhs.has(sp.Sum)
        if not is_definition or part.lhs != sp.Symbol(str(part.lhs), real=True):
            continue
        name, value, others = part.lhs, part.rhs, [other for other in parts if other != part]
        rest = sp.Tuple(*sides, *others)
        is_captured = {name, *bind(value).free_symbols} & set(_scalar_variables(list(rest)))
        if not (is_captured or value.has(name) or rest.has(sp.Derivative, sp.Subs)):
            put = [[replace(node, {name: value}) for node in nodes] for nodes in (sides, others)]
            return _with_sums_put_in(*put)
    return sides, parts


def _ranges(sides: sp.Tuple) -> list[Any]:
    """Return the conditions that keep the free indices of declared arrays within their shapes."""
    entries = [entry for entry in sides.atoms(sp.Indexed) if entry.base.shape]
    free = bind(sides).free_symbols if entries else set()
    return [
        bound
        for entry in entries
        for index, size in zip(entry.indices, entry.base.shape, strict=True)
        if index.free_symbols and index.free_symbols <= free and not _is_bound(index, sides)
        for bound in (index.doit() >= 1, index.doit() <= size)
    ]


def _is_bound(index: sp.Expr, tree: Any) -> bool:
    return any(index.has(*node.variables) for node in tree.atoms(sp.Sum, sp.Product))


def _in_whole_matrices(claim: Claim) -> Claim:
    """Take each entry from its matrix, and put in the definitions among the conditions."""
    *sides, condition = rebuild(claim.parts, _whole)
    parts = list(sp.And.make_args(condition))
    variables = {node.args[1] for node in sp.Tuple(*sides).atoms(MatrixDerivative)}
    while found := _definition(parts, sp.Tuple(*variables, *_scalar_variables(sides))):
        part, change = found
        parts = [replace(other, change) for other in parts if other != part]
        sides = [replace(side, change) for side in sides]
    everything = sp.Tuple(*sides, *parts)
    whole = [power.exp for power in everything.atoms(sp.MatPow)]
    whole += [i for entry in sp.Tuple(*sides).atoms(MatrixElement) for i in entry.args[1:]]
    symbols = sp.Tuple(*whole).free_symbols & bind(sp.Tuple(*sides)).free_symbols
    integers = [sp.Contains(symbol, sp.S.Integers) for symbol in symbols]
    parts = [_for_every_entry(part, symbols) for part in parts]
    return claim.with_parts([*sides, sp.And(*parts, *integers)])


def _scalar_variables(sides: list[Any]) -> list[Any]:
    nodes = sp.Tuple(*sides).atoms(sp.Derivative, sp.Integral, sp.Sum, sp.Product, sp.Limit)
    return [arg[0] if isinstance(arg, sp.Tuple) else arg for node in nodes for arg in node.args[1:]]


def _whole(node: Any, args: list[Any]) -> Any:
    if isinstance(node, sp.Indexed) and 0 < len(node.base.shape or ()) < 3:
        return element(as_matrix(node.base), *args[1:])
    if not (isinstance(node, sp.Derivative) and sp.Tuple(*args).has(sp.MatrixSymbol)):
        return None
    body, *variables = args
    for x, order in variables:
        is_plain = x.is_Symbol and not (x.is_Matrix or body.is_Matrix)
        if is_plain or not order.is_Integer or (x.is_Matrix and body.is_Matrix):
            body = held(sp.Derivative, body, sp.Tuple(x, order))
            continue
        for _ in range(order):
            if isinstance(x, MatrixElement) and not body.is_Matrix:
                body = MatrixElement(MatrixDerivative(body, x.parent), *x.args[1:])
            else:
                body = MatrixDerivative(body, x)
    return body


def _definition(parts: list[Any], variables: sp.Tuple) -> tuple[Any, dict[Any, Any]] | None:
    """Find an equation name = formula in matrices. A variable of a derivative names a point."""
    for part in parts:
        is_of_matrices = isinstance(part, sp.Eq) and part.has(sp.MatrixExpr)
        for name, value in (part.args, part.args[::-1]) if is_of_matrices else ():
            is_name = isinstance(name, sp.MatrixSymbol) or (name.is_Symbol and not name.is_integer)
            is_free = is_name and not (value.has(name) or variables.has(name))
            if is_free and (name.is_Matrix or not (name.is_nonnegative or name.is_nonpositive)):
                return part, {name: value}
    return None


def _for_every_entry(part: Any, in_claim: set[Any]) -> Any:
    """State a condition such as x[i] > 0 as a count of the entries that break it."""
    ranges = {
        index: sp.Tuple(index, 1, size)
        for entry in sp.ordered(part.atoms(MatrixElement))
        for place, size in zip(entry.args[1:], entry.parent.shape, strict=True)
        for index in place.free_symbols & part.free_symbols
        if index not in sp.Tuple(*entry.parent.shape).free_symbols
    }
    is_equation = isinstance(part, sp.Eq)
    if not ranges or (is_equation and in_claim & ranges.keys()):
        return part
    breaks = branches((0, part), (1, True))
    count = held(sp.Sum, breaks, *ranges.values())
    return sp.Rel(count, 0, "==" if is_equation else "<=", evaluate=False)
