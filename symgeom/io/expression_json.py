"""Formulas as JSON trees that give back the same sympy objects. No text is ever run or parsed.

A symbol or an array is its name, and a whole number is itself. Any other node is
``[head, *arguments]``.
"""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from symgeom.algebra import vocabulary
from symgeom.algebra.functions import RECORDS
from symgeom.algebra.functions.nodes import Primitive
from symgeom.algebra.parser import MAX_SECONDS
from symgeom.algebra.timelimit import within
from symgeom.errors import InputError

MAX_DEPTH = 200
MAX_NODES = 1_000_000

_MOST_BITS = 4 * vocabulary.MAX_DIGITS
_CONSTANTS = {
    type(constant).__name__: constant
    for constant in (
        *vocabulary.CONSTANTS.values(),
        *(-sp.oo, sp.Catalan, sp.GoldenRatio, sp.TribonacciConstant),
    )
}
_FUNCTIONS = {f.node.__name__: f for f in RECORDS.values() if f.names}
_LATTICES = {name: getattr(sp.S, name) for name in ("Integers", "Naturals", "Naturals0")}
_OF_INDICES = sp.Sum, sp.Tuple, sp.Indexed, sp.KroneckerDelta
_OTHERS = (
    *(sp.Add, sp.Mul, sp.Pow, sp.Piecewise, ExprCondPair, sp.And, sp.Or, sp.Not, sp.Xor, sp.ITE),
    *(sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge, sp.re, sp.im, sp.sinc, sp.exp, sp.log),
    *_OF_INDICES,
)
_HEADS: dict[str, Any] = {
    head.__name__: head for head in (*(f.node for f in _FUNCTIONS.values()), *_OTHERS)
}
_GUARDED: dict[str, Callable[..., Any]] = {
    **{name: vocabulary.counting(f.node) for name, f in _FUNCTIONS.items() if f.counts},
    **{name: vocabulary.SCALAR_FUNCTIONS[name] for name in ("exp", "log")},
    "Pow": vocabulary.power,
}


def symbol_to_json(symbol: sp.Symbol | sp.IndexedBase) -> dict[str, Any]:
    """Return the name and the assumptions, and the shape of an array."""
    entry = {"name": symbol.name, "assumptions": _shortest(tuple(symbol.assumptions0.items()))}
    return entry if symbol.is_Symbol else entry | {"shape": list(map(int, symbol.shape))}


@lru_cache
def _shortest(facts: tuple[tuple[str, bool], ...]) -> dict[str, bool]:
    """Return one assumption from which the others follow, or else all of them."""
    choices = ({}, *({key: value} for key, value in sorted(facts, key=lambda f: len(f[0]))))
    return next(
        (c for c in choices if sp.Symbol("x", **c).assumptions0 == dict(facts)), dict(facts)
    )


def symbol_from_json(entry: Any) -> sp.Symbol | sp.IndexedBase:
    """Return the symbol that `symbol_to_json` describes."""
    name, facts = entry["name"], entry["assumptions"]
    if not (isinstance(name, str) and all(type(value) is bool for value in facts.values())):
        raise InputError("a symbol needs a name, and assumptions that are true or false")
    if "shape" not in entry:
        return sp.Symbol(name, **facts)
    if not (entry["shape"] and all(type(size) is int for size in entry["shape"])):
        raise InputError(f"the shape of {name} is not a list of whole numbers")
    return sp.IndexedBase(sp.Symbol(name, **facts), shape=entry["shape"])


class _Budget:
    def __init__(self) -> None:
        self.nodes = 0

    def spend(self, depth: int) -> None:
        self.nodes += 1
        if depth > MAX_DEPTH or self.nodes > MAX_NODES:
            raise InputError(
                f"a formula is past the limit of {MAX_DEPTH} levels or {MAX_NODES:,} nodes"
            )


def to_tree(expr: sp.Basic) -> Any:
    """Return the tree of a formula, or name the part that has none."""
    budget = _Budget()

    def visit(node: Any, depth: int) -> Any:
        budget.spend(depth)
        if isinstance(node, Primitive):
            return visit(node.plain(), depth)
        head = type(node).__name__
        if node.is_Symbol or isinstance(node, sp.IndexedBase):
            return node.name
        if node.is_Rational:
            return int(node.p) if node.is_Integer else ["Rational", int(node.p), int(node.q)]
        if node.is_Float:
            sign, mantissa, exponent, _ = node._mpf_
            return ["Float", f"{'-' * sign}{int(mantissa):#x}", int(exponent), node._prec]
        if _CONSTANTS.get(head) is not node and _HEADS.get(head) is not type(node):
            raise InputError(f"{head} cannot be saved. Write the formula in other functions")
        return [head, *(visit(arg, depth + 1) for arg in node.args)]

    return visit(expr, 0)


def from_tree(tree: Any, symbols: Mapping[str, sp.Symbol]) -> sp.Basic:
    """Return the formula of a tree, node for node as it was.

    Each node is also evaluated under the limits of typed formulas, so that no later step can meet
    a number such as 9**9**9.
    """
    budget = _Budget()

    def visit(node: Any, depth: int) -> tuple[Any, Any]:
        budget.spend(depth)
        if (atom := _atom(node, symbols)) is not None:
            return atom, vocabulary.checked(atom)
        name, *rest = node
        if name not in _HEADS:
            raise InputError(f"{str(name)[:40]!r} is not a known function")
        args, values = zip(*(visit(arg, depth + 1) for arg in rest), strict=True)
        head = _HEADS[name]
        value = vocabulary.checked(_GUARDED.get(name, head)(*values))
        is_same = type(value) is head and value.args == args
        return value if is_same else _unevaluated(head, args), value

    return visit(tree, 0)[0]


def _unevaluated(head: Any, args: tuple[Any, ...]) -> Any:
    always_evaluated = ExprCondPair, sp.And, sp.Or, *_OF_INDICES
    return head(*args) if head in always_evaluated else head(*args, evaluate=False)


def _atom(node: Any, symbols: Mapping[str, sp.Symbol]) -> sp.Basic | None:
    match node:
        case str():
            if node not in symbols:
                raise InputError(f"{node[:40]!r} is neither a variable nor a parameter")
            return symbols[node]
        case int() if not isinstance(node, bool):
            return sp.Integer(node)
        case ["Rational", int(p), int(q)]:
            return sp.Rational(p, q)
        case ["Float", str(digits), int(exponent), int(bits)]:
            mantissa = int(digits, 16)
            if not max(mantissa.bit_length(), 1) <= bits <= _MOST_BITS:
                raise InputError(f"a float has the precision {bits}, which does not fit it")
            parts = (int(mantissa < 0), abs(mantissa), exponent) if mantissa else 0
            return sp.Float(parts, precision=bits)
        case [str(name)] if name in _CONSTANTS:
            return _CONSTANTS[name]
        case [str(), _, *_]:
            return None
    raise InputError(f"{str(node)[:40]!r} is not a part of a formula")


def formula(tree: Any, symbols: Collection[sp.Symbol] = ()) -> sp.Basic:
    """Return the formula of a tree from a file, within the time limit of typed formulas."""
    by_name = {symbol.name: symbol for symbol in symbols}
    return within(MAX_SECONDS, lambda: from_tree(tree, by_name), "reading")


def set_to_json(values: sp.Set | range) -> Any:
    """Return the support of a variable, or of several."""
    if isinstance(values, sp.Interval):
        ends = {"low": to_tree(values.start), "high": to_tree(values.end)}
        return ends | {"low_open": bool(values.left_open), "high_open": bool(values.right_open)}
    if isinstance(values, range):
        values = sp.Range(values.start, values.stop, values.step)
    write = set_to_json if isinstance(values, sp.Union | sp.ProductSet) else to_tree
    return [type(values).__name__, *map(write, values.args)]


def set_from_json(saved: Any, symbols: Collection[sp.Symbol] = ()) -> sp.Set:
    """Return the set that `set_to_json` describes."""
    match saved:
        case dict():
            low, high = (formula(saved[end], symbols) for end in ("low", "high"))
            return sp.Interval(low, high, saved["low_open"], saved["high_open"])
        case [str(name)] if name in _LATTICES:
            return _LATTICES[name]
        case ["Range" | "FiniteSet" as head, *trees]:
            return getattr(sp, head)(*(formula(tree, symbols) for tree in trees))
        case ["Union" | "ProductSet" as head, *parts]:
            return getattr(sp, head)(*(set_from_json(part, symbols) for part in parts))
    raise InputError(f"{str(saved)[:40]!r} is not a set")
