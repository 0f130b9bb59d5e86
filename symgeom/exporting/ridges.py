"""Gather many ridge terms of one form into a table and a loop, so that the source holds it once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp

from symgeom.codegen import Plan, Program, stabilize
from symgeom.codegen.plan import bare, expressible
from symgeom.codegen.reverse import ReverseMode
from symgeom.codegen.statements import Assign, Entry, Loop, Statement, numbered, reads, steps_of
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
        targets = [*self.totals, *counters]
        self.sums: list[Statement] = [Assign(total, sp.S.Zero, "var") for total in targets]
        self.sums += [self._loop(g.rows, self._jet_plan(g), self._x, targets) for g in groups]

    def _jet_plan(self, group: Group) -> Plan:
        """Return the plan of a term's g and G. For arrays, each sum becomes a matrix product."""
        split, (ridge,) = group.split, group.split.ridges
        program = Program([*split.variables, *group.numbers], split.params)
        if self._target not in LIBRARIES:
            return self._planner(program, potential_jet(program, split))
        given = ridge.argument(split.variables), ridge.weight, *ridge.direction
        t, c, *w = (program.let(stabilize(e)) for e in given)
        weights = [c * w_i for w_i in w] + [c * w[i] * w[j] for i, j in pairs(len(w))]
        profile = [program.let(f.xreplace({T: t})) for f in profile_jet(ridge.profile)]
        outputs = [*profile, *weights, *profile]  # what is used twice becomes a step of its own
        plan = expressible(self._planner(program, outputs), self._target)
        slope, bend, *weights = plan.outputs[:-2]
        terms = (bare(sp.Mul, [c, slope if k < len(w) else bend]) for k, c in enumerate(weights))
        return replace(plan, outputs=tuple(sp.S.Zero if 0 in term.args else term for term in terms))

    def scores(self, slopes: Vector) -> list[Statement]:
        """Return the statements that add to a score, given the slopes of log p in g and G."""
        names = [sp.Symbol(f"by_{entry}") for entry in self._entries]
        statements: list[Statement] = list(map(Assign, names, slopes))
        for group in (group for group in self._groups if group.split.params):
            rows, split, weights = group.rows, group.split, [sp.Dummy() for _ in slopes]
            program = Program([*split.variables, *weights, *group.numbers], split.params)
            plan = self._planner(program, ridge_scores(program, split, weights))
            places = [Entry("positions", (rows.label, j)) for j in range(len(split.params))]
            statements.append(self._loop(rows, plan, self._x + names, [*places, *self._counters]))
        return statements

    def _loop(
        self, rows: Rows, plan: Plan, inputs: Vector, targets: Sequence[sp.Symbol | Entry]
    ) -> Loop:
        numbers, params = numbered("a", len(rows.numbers[0])), numbered("q", len(plan.params))
        steps, outputs = steps_of(plan, self._target, [*inputs, *numbers, *params], "u")
        body = reads(numbers, "numbers", rows.label) + reads(params, "term params", rows.label)
        sums = [
            Assign(target, value, "scatter" if isinstance(target, Entry) else "add")
            for target, value in zip(targets, outputs, strict=True)
            if value != 0
        ]
        return Loop("sum", len(rows.numbers), [*body, *steps, *sums])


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
