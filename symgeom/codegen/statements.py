"""The tree of statements that every back end and every export prints."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import sympy as sp

from symgeom.codegen.plan import Plan, Repeat, count_operations, expressible, renamed

ITERATION = sp.Symbol("iteration")
"""The number of passes that the enclosing ``"while"`` loop has completed."""


@dataclass(frozen=True)
class Entry:
    """An entry of an array, which a dialect spells by its template for `array`."""

    array: str
    index: tuple[int | str, ...]


@dataclass(frozen=True)
class Assign:
    """``"let"`` defines a constant and ``"var"`` a variable, which ``"set"`` changes.

    In a ``"sum"`` loop, ``"add"`` adds to a variable, and ``"scatter"`` to the result that the
    target indexes.
    """

    target: sp.Symbol | Entry
    value: sp.Basic | Entry
    kind: Literal["let", "var", "set", "add", "scatter", "delete"] = "let"


@dataclass(frozen=True)
class WeightedSums:
    """In a ``"sum"`` loop on arrays, adds weight·value to each target, by one matrix product.

    The `weights` are the same for all points.
    """

    targets: Sequence[sp.Symbol]
    weights: Sequence[sp.Expr]
    value: sp.Expr


@dataclass(frozen=True)
class Loop:
    """A ``"for"`` loop changes its `state` `count` times.

    A ``"while"`` loop stops sooner, once the last variable of its state is 1. The passes of a
    ``"sum"`` are independent, so that an array library can make them all at once.
    """

    kind: Literal["for", "while", "sum"]
    count: int
    body: Sequence["Statement"]
    state: Sequence[sp.Symbol] = ()


@dataclass(frozen=True)
class Results:
    """The values that a function gives: one number if it `is_scalar`, and otherwise an array."""

    values: Sequence[sp.Expr]
    is_scalar: bool = False


@dataclass(frozen=True)
class Require:
    """Unless the `condition` holds, a quick path hands the call to its general routine."""

    condition: sp.Basic


@dataclass(frozen=True)
class Printed:
    """Lines that are already in the target's language, with what they compute for one point."""

    lines: Sequence[str]
    operations: Counter[str]
    values: int


Statement = Assign | WeightedSums | Loop | Results | Require | Printed


def numbered(stem: str, count: int) -> list[sp.Symbol]:
    """Return the symbols stem0, stem1, …"""
    return [sp.Symbol(f"{stem}{i}") for i in range(count)]


def reads(symbols: Sequence[sp.Symbol], array: str, *index: int) -> list[Statement]:
    """Return the statements that read consecutive entries of an array into `symbols`."""
    return [Assign(symbol, Entry(array, (*index, i))) for i, symbol in enumerate(symbols)]


def steps_of(
    plan: Plan, target: str, inputs: Sequence[sp.Symbol] = (), stem: str = "t"
) -> tuple[list[Statement], list[sp.Expr]]:
    """Return the statements of a plan for a target, and its outputs.

    The first variables and parameters take the names `inputs`, and steps are named after `stem`.
    """
    plan = expressible(plan, target)
    names = dict(zip(plan.variables + plan.params, inputs, strict=False))
    names |= zip(dict(plan.steps), numbered(stem, len(plan.steps)), strict=True)
    changed = {old: new for old, new in names.items() if old != new}
    statements: list[Statement] = []
    for symbol, step in plan.steps:
        name, value = names[symbol], renamed(step, changed)
        statements += (
            _repeat(name, value, target) if isinstance(value, Repeat) else [Assign(name, value)]
        )
    return statements, [renamed(output, changed) for output in plan.outputs]


def _repeat(name: sp.Symbol, node: Repeat, target: str) -> list[Statement]:
    count, body, *values = node.args
    inputs, size = [name, *numbered(f"{name}_in", len(values) - 1)], len(body.plan.outputs)
    steps, outputs = steps_of(body.plan, target, inputs, f"{name}_")
    return [
        *map(Assign, inputs[size:], values[size:]),
        *(Assign(s, value, "var") for s, value in zip(inputs[:size], values, strict=False)),
        Loop("for", int(count), steps + updates(inputs[:size], outputs), inputs[:size]),
    ]


def updates(state: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> list[Statement]:
    """Return the statements that set variables to `values`, which may read their old ones."""
    new = {s: sp.Symbol(f"next_{s}") for s in state}
    return [*map(Assign, new.values(), values), *(Assign(s, new[s], "set") for s in state)]


def used(statement: Statement) -> set[sp.Symbol]:
    """Return the symbols whose values a statement needs."""
    if isinstance(statement, Printed):
        return set()
    if isinstance(statement, Loop):
        return set(statement.state).union(*map(used, statement.body))
    if isinstance(statement, WeightedSums):
        return sp.Tuple(*statement.targets, *statement.weights, statement.value).free_symbols
    if isinstance(statement, Require):
        return statement.condition.free_symbols
    values = statement.values if isinstance(statement, Results) else [statement.value]
    return set().union(*(value.free_symbols for value in values if not isinstance(value, Entry)))


def pruned(statements: Sequence[Statement], live: set[sp.Symbol]) -> list[Statement]:
    """Drop what neither a result nor the `live` symbols need, as a C compiler would warn of it."""
    backwards: list[Statement] = []
    for statement in reversed(statements):
        if isinstance(statement, Loop):
            live.update(statement.state)
            if body := pruned(statement.body, live):
                backwards.append(replace(statement, body=body))
            continue
        if isinstance(statement, WeightedSums) and live.isdisjoint(statement.targets):
            continue
        if isinstance(statement, Assign) and not isinstance(statement.target, Entry):
            if statement.target not in live:
                continue
            live -= {statement.target} if statement.kind == "let" else set()
        live |= used(statement)
        backwards.append(statement)
    return backwards[::-1]


def operations(statements: Sequence[Statement]) -> Counter[str]:
    """Return the operations for one point, with one pass of each ``"while"`` loop."""
    counts: Counter[str] = Counter()
    for s in statements:
        if isinstance(s, Loop):
            passes = 1 if s.kind == "while" else s.count
            counts.update({name: passes * n for name, n in operations(s.body).items()})
        elif isinstance(s, Printed):
            counts += s.operations
        elif isinstance(s, WeightedSums):
            counts += count_operations([s.value]) + Counter(arithmetic=2 * len(s.targets))
        elif isinstance(s, Results):
            counts += count_operations(s.values)
        elif isinstance(s, Assign) and not isinstance(s.value, Entry):
            counts += count_operations([s.value])
            counts += Counter(arithmetic=int(s.kind in ("add", "scatter")))
    return counts
