"""Which names of a claim are random, what their laws are, and which of them are independent."""

import dataclasses
from collections.abc import Iterable
from itertools import combinations
from typing import Any, Self

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.statistics import Distributed, Independent, Moment
from symgeom.algebra.vocabulary import is_condition
from symgeom.errors import InputError
from symgeom.verification.claims.typed import replace


class OutOfScope(Exception):
    """The claim is well formed, but of a kind that is not decided. The message says why."""


def stem(name: str) -> str:
    """Return a name without its subscript."""
    return name.split("_")[0].rstrip("₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₙ")


def is_generic(variable: Any) -> bool:
    """Say whether a variable stands for every entry of an array, as X_i does in an assumption."""
    return bool(variable.args) and all(index.is_Symbol for index in variable.args)


@dataclasses.dataclass(frozen=True)
class Variables:
    """The random variables. Each is a symbol, or an entry X(i) of an array.

    The members of each of `groups` are mutually independent, an array counting as one member.
    `samples` are the arrays whose entries are mutually independent.
    """

    names: frozenset[str]
    stems: frozenset[str]
    laws: tuple[Distributed, ...]
    groups: tuple[frozenset[Any], ...]
    samples: frozenset[str]

    @classmethod
    def read(cls, condition: Any, declared: Iterable[str]) -> tuple[Self, Any]:
        """Return the variables, and what is left of the condition."""
        parts = sp.And.make_args(condition)
        laws = tuple(part for part in sp.ordered(parts) if isinstance(part, Distributed))
        stated = [part.args for part in sp.ordered(parts) if isinstance(part, Independent)]
        rest = sp.And(*(p for p in parts if not isinstance(p, Distributed | Independent)))
        members = [law.args[0] for law in laws] + [v for group in stated for v in group]
        if rest.has(Distributed, Independent):
            raise OutOfScope("a law or independence under `or` or `not` cannot be used")
        if odd := [v for v in members if not isinstance(v, sp.Symbol | AppliedUndef)]:
            raise OutOfScope(f"{odd[0]} is not a single variable, so its law cannot be used")
        if len({law.args[0] for law in laws}) < len(laws):
            raise InputError("a variable is given two laws. Drop one of them.")
        samples = {
            stem(group[0].name)
            for group in stated
            if len(group) == 1
            or (len({v.func for v in group}) == 1 and all(map(is_generic, group)))
        }
        groups = tuple(
            frozenset(stem(v.name) if is_generic(v) else v for v in group) for group in stated
        )
        for group in stated:  # X_i is not independent of itself
            for a, b in combinations(group, 2):
                if a.args and a.func == b.func and is_generic(a) != is_generic(b):
                    raise OutOfScope(f"state that all entries of {stem(a.name)} are independent")
                if a.func == b.func and len(a.args) == len(b.args) == 1:
                    rest &= sp.Ne(*a.args, *b.args)
        names = frozenset({*declared, *(v.name for v in members)})
        stems = frozenset({*declared, *samples})
        return cls(
            names, stems, laws, tuple(g for g in groups if len(g) > 1), frozenset(samples)
        ), rest

    def within(self, tree: sp.Basic) -> Self:
        """Keep only the laws of the variables of a tree."""
        used = set(map(self.stated_law, self.anywhere_in(tree)))
        return dataclasses.replace(self, laws=tuple(law for law in self.laws if law in used))

    def is_random(self, node: Any) -> bool:
        if isinstance(node, AppliedUndef):
            return node.name.rstrip("_") in map(stem, self.names)
        return type(node) is sp.Symbol and (
            node.name in self.names or stem(node.name) in self.stems
        )

    def anywhere_in(self, tree: sp.Basic) -> list[Any]:
        """Return the variables of a tree, those inside its moments too."""
        return list(sp.ordered(filter(self.is_random, tree.atoms(sp.Symbol, AppliedUndef))))

    def of(self, tree: sp.Basic) -> frozenset[Any]:
        """Return the variables on which the value of a tree depends."""
        if self.is_random(tree):
            return frozenset([tree])
        if isinstance(tree, Moment):
            return frozenset() if is_condition(tree.args[-1]) else self.of(tree.args[-1])
        return frozenset().union(*map(self.of, tree.args))

    def stated_law(self, variable: Any) -> Distributed | None:
        """Return the statement that gives a variable its law, or gives its whole array one."""
        for law in sorted(self.laws, key=lambda law: law.args[0] != variable):
            named = law.args[0]
            is_array = named.is_Symbol or (
                is_generic(named) and len(named.args) == len(variable.args)
            )
            is_namesake = named.name.rstrip("_") == variable.name.rstrip("_")
            if named == variable or (variable.args and is_array and is_namesake):
                return law
        return None

    def law(self, variable: Any) -> Distributed | None:
        """Return the law of a variable, with the parameters of its own index."""
        if (law := self.stated_law(variable)) is None:
            return None
        indices = dict(zip(law.args[0].args, variable.args, strict=False))
        own = {old: new for old, new in indices.items() if old != new}
        return Distributed(variable, *replace(law, own).args[1:])

    def member(self, variable: Any, group: frozenset[Any]) -> Any:
        """Return the member of a group that a variable is, or is an entry of; else None."""
        arrays = (m for m in group if variable.args and str(m) == stem(variable.name))
        return variable if variable in group else next(arrays, None)

    def is_sample(self, variables: Iterable[Any]) -> bool:
        """Say whether these are all entries of one array of independent variables."""
        stems = {stem(v.name) for v in variables}
        return len(stems) == 1 and stems <= self.samples

    def are_independent(self, variables: Iterable[Any]) -> bool:
        """Say whether different variables are stated to be mutually independent."""
        chosen = list(variables)
        if len(chosen) < 2 or self.is_sample(chosen):
            return True
        for group in self.groups:
            blocks = sp.sift(chosen, lambda v, group=group: self.member(v, group))
            if len(blocks) > 1 and None not in blocks:
                return all(map(self.are_independent, blocks.values()))
        return False
