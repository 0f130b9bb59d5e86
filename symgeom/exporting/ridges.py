"""Gather many ridge terms of one form into a table and a loop, so that the source holds it once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp

from symgeom.codegen import Plan, Program, stabilize
from symgeom.codegen.reverse import ReverseMode
from symgeom.codegen.statements import (
    Assign,
    Entry,
    Loop,
    Statement,
    WeightedSums,
    numbered,
    reads,
    steps_of,
)
from symgeom.codegen.writers.libraries import LIBRARIES
from symgeom.codegen.writers.unit import Rows
from symgeom.convexity.split import Ridge, Split, T
from symgeom.gradient.pointwise.factors import Vector
from symgeom.gradient.pointwise.jets import potential_jet, profile_jet
from symgeom.numeric.linalg import pairs

Planner = Callable[[Program, Vector], Plan]

_MOST_WRITTEN_OUT = 8


@dataclass(frozen=True)
class Group:
    """A potential of one ridge, in `numbers` and parameters that each of the `rows` fills in."""

    split: Split
    numbers: tuple[sp.Symbol, ...]
    rows: Rows


class Tables:
    """The loops over some groups. They add up their g and G in the variables `totals`.

    The `planner` may append outputs of its own to a loop, which are added up in the `counters`.
    """

    def __init__(
        self, groups: Sequence[Group], m: int, target: str, planner: Planner, counters: Vector = ()
    ) -> None:
        self._groups, self._target, self._planner = groups, target, planner
        self._x, self._counters = numbered("x", m), counters
        self._entries = [f"g{i}" for i in range(m)] + [f"G{i}_{j}" for i, j in pairs(m)]
        self.totals = [sp.Symbol(f"sum_{entry}") for entry in self._entries] if groups else []
        self.sums: list[Statement] = [
            Assign(s, sp.S.Zero, "var") for s in (*self.totals, *counters)
        ]
        self.sums += map(self._array_sums if target in LIBRARIES else self._scalar_sums, groups)

    def _scalar_sums(self, group: Group) -> Loop:
        program = Program([*group.split.variables, *group.numbers], group.split.params)
        steps, outputs = self._steps(group, program, potential_jet(program, group.split), self._x)
        return _loop(group, steps + _added([*self.totals, *self._counters], outputs))

    def _array_sums(self, group: Group) -> Loop:
        """Return the sums of c·w f′ and of c·w wᵀ f″, in which only f depends on the point."""
        x, m, (ridge,) = group.split.variables, len(self._x), group.split.ridges
        program = Program([*x, *group.numbers], group.split.params)
        given = ridge.argument(x), ridge.weight, *ridge.direction
        t, c, *w = (program.let(stabilize(e)) for e in given)
        profile = [f.xreplace({T: t}) for f in profile_jet(ridge.profile)]
        weights = [c * w_i for w_i in w] + [c * w[i] * w[j] for i, j in pairs(m)]
        steps, (slope, bend, *weights) = self._steps(group, program, profile + weights, self._x)
        for value, part in ((slope, slice(m)), (bend, slice(m, None))):
            kept = {s: c for s, c in zip(self.totals[part], weights[part], strict=True) if c != 0}
            steps.append(WeightedSums(list(kept), list(kept.values()), value))
        return _loop(group, steps)

    def scores(self, slopes: Vector) -> list[Statement]:
        """Return the statements that add to a score, given the slopes of log p in g and G."""
        names = [sp.Symbol(f"by_{entry}") for entry in self._entries]
        statements: list[Statement] = list(map(Assign, names, slopes))
        for group in (group for group in self._groups if group.split.params):
            rows, split, weights = group.rows, group.split, [sp.Dummy() for _ in slopes]
            program = Program([*split.variables, *weights, *group.numbers], split.params)
            scores = ridge_scores(program, split, weights)
            steps, outputs = self._steps(group, program, scores, self._x + names)
            places = [Entry("positions", (rows.label, j)) for j in range(len(split.params))]
            statements.append(_loop(group, steps + _added([*places, *self._counters], outputs)))
        return statements

    def _steps(
        self, group: Group, program: Program, outputs: Vector, inputs: Vector
    ) -> tuple[list[Statement], list[sp.Expr]]:
        """Return the statements for one row, from the reading of its entries on."""
        numbers, params = numbered("a", len(group.numbers)), numbered("q", len(program.params))
        plan, label = self._planner(program, outputs), group.rows.label
        steps, results = steps_of(plan, self._target, [*inputs, *numbers, *params], "u")
        entries = reads(numbers, "numbers", label) + reads(params, "term params", label)
        return entries + steps, results


def _loop(group: Group, body: Sequence[Statement]) -> Loop:
    return Loop("sum", len(group.rows.numbers), body)


def _added(targets: Sequence[sp.Symbol | Entry], values: Vector) -> list[Statement]:
    return [
        Assign(target, value, "scatter" if isinstance(target, Entry) else "add")
        for target, value in zip(targets, values, strict=True)
        if value != 0
    ]


def ridge_scores(program: Program, split: Split, slopes: Vector) -> list[sp.Expr]:
    """Return the scores of some terms in reverse mode, given the slopes of log p in g and G."""
    seeds = zip(potential_jet(program, split), slopes, strict=True)
    found = ReverseMode(program, program.params).pullback(seeds)
    return [found.get(a, sp.S.Zero) for a in range(len(program.params))]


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
