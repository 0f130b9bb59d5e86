"""Gather many ridge terms of one form into a table, so that the source holds the form once."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp

from symgeom.codegen.writers.unit import Rows
from symgeom.convexity.split import Ridge, Split

_MOST_WRITTEN_OUT = 8


@dataclass(frozen=True)
class Group:
    """A potential of one ridge, in `numbers` and parameters that each of the `rows` fills in."""

    split: Split
    numbers: tuple[sp.Symbol, ...]
    rows: Rows


def gather(split: Split) -> tuple[Split, list[Group]]:
    """Return the potential without its frequent forms of ridge, and a group for each of those."""
    position = {p: a for a, p in enumerate(split.params)}
    forms = defaultdict(list)
    for ridge in split.ridges:
        slots: dict[sp.Symbol, sp.Symbol] = {}
        entries = ridge.weight, ridge.offset, *ridge.direction
        numbers, factors = zip(*map(_number_and_factor, entries), strict=True)
        for part in (ridge.profile, *factors):
            for p in sorted(part.free_symbols & position.keys(), key=position.__getitem__):
                slots.setdefault(p, _slot(len(slots), frozenset(p.assumptions0.items())))
        form = tuple(part.xreplace(slots) for part in (ridge.profile, *factors))
        forms[form, tuple(slots.values())].append((ridge, numbers, [position[p] for p in slots]))

    kept: list[Ridge] = []
    groups: list[Group] = []
    for ((profile, *parts), params), members in forms.items():
        ridges, table, positions = zip(*members, strict=True)
        if len(members) <= _MOST_WRITTEN_OUT:
            kept += ridges
            continue
        columns = list(zip(*table, strict=True))
        varying = {j: sp.Dummy(real=True) for j, c in enumerate(columns) if len(set(c)) > 1}
        weight, offset, *direction = (varying.get(j, table[0][j]) * f for j, f in enumerate(parts))
        m, ridge = len(direction), Ridge(weight, profile, tuple(direction), offset)
        zero = sp.ImmutableMatrix.zeros(m, m)
        alone = Split(split.variables, params, zero, (sp.S.Zero,) * m, (ridge,), ())
        rows = Rows(len(groups), [[float(row[j]) for j in varying] for row in table], positions)
        groups.append(Group(alone, tuple(varying.values()), rows))
    return replace(split, ridges=tuple(kept)), groups


def _number_and_factor(entry: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return (entry, sp.S.One) if entry.is_number else entry.as_coeff_Mul()


@cache
def _slot(number: int, assumptions: frozenset[tuple[str, bool]]) -> sp.Symbol:
    """Return the symbol that stands, in every form, for a parameter of this rank and sign."""
    return sp.Dummy(f"q{number}", **dict(assumptions))
