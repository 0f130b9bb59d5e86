"""Turn what the user gave into scalar relations, both as typed and as the prover takes them."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.vocabulary import is_condition
from symgeom.errors import InputError
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import bind, counts, held, rebuild, replace
from symgeom.verification.matrices.entries import ARRAYS


class Relation(NamedTuple):
    """``lhs op rhs``. `place` names the entry of a matrix or array."""

    lhs: Any
    rhs: Any
    op: str = "=="
    place: str = ""


@dataclasses.dataclass(frozen=True)
class Claim:
    """Wherever `condition` holds, some relation of each clause holds.

    With `is_typed`, the sides are unevaluated trees.
    """

    clauses: tuple[tuple[Relation, ...], ...]
    condition: Any = sp.true
    is_typed: bool = False

    @property
    def relations(self) -> list[Relation]:
        return [relation for clause in self.clauses for relation in clause]

    @property
    def is_equation(self) -> bool:
        return all(relation.op == "==" for relation in self.relations)

    @cached_property
    def sides(self) -> sp.Tuple:
        return sp.Tuple(*(side for relation in self.relations for side in relation[:2]))

    @cached_property
    def parts(self) -> sp.Tuple:
        """Every side, and the condition."""
        return sp.Tuple(*self.sides, self.condition)

    @property
    def conditions(self) -> tuple[Any, ...]:
        """The parts of the condition that all hold."""
        return tuple(sp.And.make_args(self.condition))

    @cached_property
    def symbols(self) -> list[sp.Symbol]:
        return sorted(self.parts.free_symbols, key=sp.default_sort_key)

    def with_parts(self, parts: Any) -> "Claim":
        """Return the claim with these in the place of `parts`."""
        new = iter(parts)
        clauses = tuple(
            tuple(r._replace(lhs=next(new), rhs=next(new)) for r in clause)
            for clause in self.clauses
        )
        return dataclasses.replace(self, clauses=clauses, condition=next(new))

    def where(self, *conditions: Any) -> "Claim":
        """Return the claim with these conditions in the place of its own."""
        return dataclasses.replace(self, condition=sp.And(*conditions))

    def replace(self, changes: dict[Any, Any]) -> "Claim":
        """Replace subexpressions of the sides and of the condition, and evaluate nothing."""
        return self.with_parts(replace(self.parts, changes))

    def bound(self) -> "Claim":
        """Give each bound variable a symbol of its own."""
        return self.with_parts(bind(self.parts))

    def map(self, change: Callable[[Any], Any]) -> "Claim":
        """Apply `change` to every side and to the condition."""
        return self.with_parts(map(change, self.parts))

    def evaluated(self) -> "Claim":
        """Return a typed claim in the prover's form."""
        return dataclasses.replace(self.with_parts(evaluated(self.parts)), is_typed=False)

    def substitute(self, functions: dict[Any, sp.Lambda]) -> "Claim":
        """Put in a concrete function for each arbitrary one."""

        def step(node: Any, args: list[Any]) -> Any:
            if (trial := functions.get(node.func)) is None:
                return None
            return replace(trial.expr, dict(zip(trial.variables, args, strict=True)))

        if not functions:
            return self
        *sides, condition = parts = rebuild(bind(self.parts), step)
        return self.with_parts(
            [*sides, evaluated(condition)] if self.is_typed else evaluated(parts)
        )


def equation(lhs: Any, rhs: Any, condition: Any = sp.true) -> Claim:
    """Return the claim that two scalars are equal."""
    return Claim(((Relation(lhs, rhs),),), condition)


def typed_claim(lhs: Any, op: str, rhs: Any, condition: Any) -> Claim:
    """Return the claim of one relation between unevaluated trees."""
    return Claim(((Relation(lhs, sp.S(rhs), op),),), condition, is_typed=True)


def clauses_of(statement: Any) -> tuple[tuple[Relation, ...], ...]:
    """Return a logical statement as a conjunction of disjunctions."""
    if not is_condition(statement):
        raise InputError(
            "a single argument must be a relation. Give two sides, as in verify(lhs, rhs), "
            "or a relation such as a <= b or Eq(a, b)."
        )
    if isinstance(statement, sp.Rel):
        return ((Relation(statement.lhs, statement.rhs, statement.rel_op),),)
    if isinstance(statement, sp.And):
        return tuple(clause for part in statement.args for clause in clauses_of(part))
    if isinstance(statement, sp.Or):
        return tuple(sum(choice, ()) for choice in product(*map(clauses_of, statement.args)))
    if not hasattr(statement, "to_nnf") or statement.to_nnf(False) == statement:
        raise InputError(f"cannot check {statement}. State it with =, !=, <, <=, And and Or.")
    return clauses_of(statement.to_nnf(False))


def by_entries(claim: Claim) -> Claim:
    """Return a claim about explicit matrices or arrays as one about their entries."""
    clauses = (c for clause in claim.clauses for c in product(*(_entries(r) for r in clause)))
    return dataclasses.replace(claim, clauses=tuple(clauses))


def _entries(relation: Relation) -> Iterator[Relation]:
    (left, shape), (right, other) = (_flatten(side) for side in relation[:2])
    if other == () and right == [0]:
        right = right * len(left)
    elif shape == () and left == [0]:
        left, shape = left * len(right), other
    elif shape != other and (
        len(shape) == len(other) or [n for n in shape if n != 1] != [n for n in other if n != 1]
    ):
        raise InputError(f"the sides have shapes {shape} and {other}. Give sides of one shape.")
    if len(left) > 1 and relation.op != "==":
        raise InputError("matrices can only be claimed equal. Compare single entries instead.")
    for index, a, b in zip(product(*map(range, shape)), left, right, strict=True):
        for side in (a, b):
            if not isinstance(side, sp.Expr) or side is sp.nan or side is sp.zoo:
                raise InputError(
                    f"a side is {type(side).__name__}, not a quantity. Give numbers or formulas; "
                    "a relation goes alone, as in verify(a <= b)."
                )
        yield Relation(a, b, relation.op, str(list(index)) if index else "")


def _flatten(side: Any) -> tuple[list[Any], tuple[int, ...]]:
    if isinstance(side, ARRAYS):
        return list(sp.flatten(side.tolist())), tuple(map(int, side.shape))
    return [side], ()


def without_antiderivatives(claim: Claim) -> Claim:
    """An integral without limits is known only up to a constant, so compare derivatives."""
    nodes = [node for node in claim.parts.atoms(sp.Integral) if len(node.limits[0]) < 3]
    if not nodes:
        return claim
    x, marks = nodes[0].limits[0][0], {node: sp.Dummy(real=True) for node in nodes}
    refusal = InputError("this integral needs limits. Write it as Integral(f, (x, a, b)).")
    is_nested = any(node.function.has(*nodes) for node in nodes)
    if is_nested or not claim.is_equation or claim.condition.has(*nodes):
        raise refusal

    def derived(side: Any) -> Any:
        linear = evaluated(replace(side, marks))
        rest = replace(side, dict.fromkeys(nodes, sp.S.Zero))
        terms = [held(sp.Derivative, rest, sp.Tuple(x, 1))]
        for node in filter(side.has, nodes):
            weight = linear.diff(marks[node])
            if node.limits[0] != (x,) or not weight or weight.has(x, *marks.values()):
                raise refusal
            terms.append(held(sp.Mul, weight, node.function))
        return bind(held(sp.Add, *terms))

    return claim.with_parts([*map(derived, claim.sides), claim.condition])


def working_symbols(claim: Claim) -> dict[sp.Symbol, sp.Symbol]:
    """Map free symbols to ones that say what the claim implies of them.

    A symbol is real unless declared complex, an integer if it bounds a sum or is an index, not
    negative if a sum counts up to it, and takes a sign from a bound in the condition.
    """
    parts = claim.parts
    facts: dict[Any, dict[str, bool]] = {s: {} for s in parts.free_symbols}
    for symbol, known in facts.items():
        if symbol.is_complex is None:
            known["real"] = True
    for symbol in counts(parts) & facts.keys():
        facts[symbol]["integer"] = True
    for node in parts.atoms(sp.Sum, sp.Product):
        for _, first, last in node.limits:
            if first.is_nonnegative and last in facts:
                facts[last]["nonnegative"] = True
    for part in claim.conditions:
        if isinstance(part, sp.Contains) and part.args[0] in facts and part.args[1] == sp.Integers:
            facts[part.args[0]]["integer"] = True
        if isinstance(part, sp.Rel) and part.rel_op not in ("==", "!="):
            is_strict = part.rel_op in ("<", ">")
            if part.gts in facts and part.lts.is_nonnegative:
                facts[part.gts]["positive" if is_strict else "nonnegative"] = True
            if part.lts in facts and part.gts.is_nonpositive:
                facts[part.lts]["negative" if is_strict else "nonpositive"] = True
    changes = {}
    for symbol, known in facts.items():
        if not symbol.assumptions0.items() >= known.items():
            try:
                changes[symbol] = sp.Dummy(symbol.name, **(symbol.assumptions0 | known))
            except ValueError:
                raise InputError(
                    f"the assumptions on {symbol} contradict each other. Drop one of them."
                ) from None
    return changes


def hypotheses(condition: Any) -> tuple[list[Any], Any]:
    """Split off the conditions on an arbitrary function at a variable argument."""
    found, rest = sp.sift(
        sp.And.make_args(condition),
        lambda part: any(f.free_symbols & part.free_symbols for f in part.atoms(AppliedUndef)),
        binary=True,
    )
    return found, sp.And(*rest)
