"""Turn what the user gave into scalar relations between plain sympy expressions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.errors import InputError
from symgeom.symbolic.verification.landmarks import KINKS
from symgeom.symbolic.vocabulary import determinant, inverse, is_condition

CALCULUS = (sp.Integral, sp.Sum, sp.Product, sp.Limit)


class Relation(NamedTuple):
    """``lhs op rhs``. `place` names the entry of a matrix or array."""

    lhs: Any
    rhs: Any
    op: str = "=="
    place: str = ""


@dataclass(frozen=True)
class Claim:
    """Wherever `condition` holds, some relation of each clause holds."""

    clauses: tuple[tuple[Relation, ...], ...]
    condition: Any = sp.true
    off_kinks: bool = False

    @property
    def relations(self) -> list[Relation]:
        return [relation for clause in self.clauses for relation in clause]

    @property
    def parts(self) -> sp.Tuple:
        """Every side, and the condition."""
        return sp.Tuple(*(side for r in self.relations for side in r[:2]), self.condition)

    @property
    def symbols(self) -> list[sp.Symbol]:
        return sorted(self.parts.free_symbols, key=sp.default_sort_key)

    def map(self, change: Callable[[Any], Any]) -> "Claim":
        """Apply `change` to every side and to the condition."""
        clauses = tuple(
            tuple(r._replace(lhs=change(r.lhs), rhs=change(r.rhs)) for r in clause)
            for clause in self.clauses
        )
        return replace(self, clauses=clauses, condition=change(self.condition))

    def substitute(self, functions: dict[Any, sp.Lambda]) -> "Claim":
        """Put in a concrete function for each arbitrary one."""
        return self.map(lambda part: unfold(part, functions)) if functions else self


def equation(lhs: Any, rhs: Any, condition: Any = sp.true) -> Claim:
    """Return the claim that two scalars are equal."""
    return Claim(((Relation(lhs, rhs),),), condition)


def state(relations: list[list[Relation]], condition: Any) -> Claim:
    """Return the claim made by clauses of relations between scalars, matrices or arrays."""
    clauses: list[tuple[Relation, ...]] = []
    for clause in relations:
        clauses += product(*(list(_entries(relation)) for relation in clause))
    derivatives = [d for c in relations for r in c for s in r[:2] for d in s.atoms(sp.Derivative)]
    off_kinks = any(d.has(*KINKS, sp.floor, sp.ceiling) for d in derivatives)
    return Claim(tuple(clauses), unfold(condition), off_kinks)


def clauses_of(statement: Any) -> list[list[Relation]]:
    """Return a logical statement as a conjunction of disjunctions."""
    if not is_condition(statement):
        raise InputError(
            "a single argument must be a relation. Give two sides, as in verify(lhs, rhs), "
            "or a relation such as a <= b or Eq(a, b)."
        )
    if isinstance(statement, sp.Rel):
        return [[Relation(statement.lhs, statement.rhs, statement.rel_op)]]
    if isinstance(statement, sp.And):
        return [clause for part in statement.args for clause in clauses_of(part)]
    if isinstance(statement, sp.Or):
        choices = product(*map(clauses_of, statement.args))
        return [[relation for clause in choice for relation in clause] for choice in choices]
    if not hasattr(statement, "to_nnf") or statement.to_nnf(False) == statement:
        raise InputError(f"cannot check {statement}. State it with =, !=, <, <=, And and Or.")
    return clauses_of(statement.to_nnf(False))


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
    side = unfold(side)
    if isinstance(side, sp.MatrixBase | sp.NDimArray):
        return list(sp.flatten(side.tolist())), tuple(map(int, side.shape))
    return [side], ()


def unfold(node: Any, functions: dict[Any, sp.Lambda] | None = None) -> Any:
    """Carry out derivatives, matrix algebra and folded nodes; keep integrals, sums and limits."""
    done: dict[Any, Any] = {}

    def visit(part: Any) -> Any:
        if isinstance(part, sp.MatrixBase | sp.NDimArray):
            return part.applyfunc(visit).as_immutable()
        if not isinstance(part, sp.Basic):
            return part
        if part not in done:
            done[part] = open_up(part)
        return done[part]

    def open_up(part: Any) -> Any:
        if not isinstance(part, AppliedUndef) and type(part).__module__.split(".")[0] != "sympy":
            opened = part.doit()
            if opened != part:
                return visit(opened)
        if isinstance(part, sp.MatrixSymbol):
            return sp.ImmutableMatrix(*part.shape, lambda i, j: _entry(part, i, j))
        if isinstance(part, MatrixElement):
            return visit(part.parent)[part.i, part.j]
        if isinstance(part, sp.Indexed):
            function = sp.Function(part.base.name, **{"real": True, **part.base.assumptions0})
            return function(*part.indices)
        if isinstance(part, sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
            return part.as_explicit()
        if functions and isinstance(part, sp.Derivative):
            for inner in (v for v in part.variables if not v.is_Symbol):  # as in df(g(x))/dg(x)
                t = sp.Dummy(real=True)
                return visit(part.xreplace({inner: t})).xreplace({t: visit(inner)})
        args = [visit(arg) for arg in part.args]
        if functions and part.func in functions:
            return functions[part.func](*args)
        if isinstance(part, sp.Derivative):
            return sp.diff(*args)
        if isinstance(part, sp.Subs):
            return sp.Subs(*args).doit(deep=False)
        if isinstance(part, sp.Determinant):
            return determinant(args[0])
        if isinstance(part, sp.MatPow) and args[1].is_Integer and args[1] < 0:
            return inverse(args[0]) ** -args[1]
        if isinstance(part, sp.MatrixExpr | sp.Trace):
            result = part.func(*args).doit(deep=False)
            return result.as_explicit() if isinstance(result, sp.MatrixExpr) else result
        return part if tuple(args) == part.args else part.func(*args)

    return visit(node)


def _entry(matrix: sp.MatrixSymbol, i: int, j: int) -> sp.Symbol:
    return sp.Symbol(f"{matrix.name}[{i}, {j}]", real=True)


def working_symbols(parts: sp.Tuple, condition: Any) -> dict[sp.Symbol, sp.Symbol]:
    """Map symbols to ones that say what the claim implies of them.

    A symbol is real unless declared complex, an integer if it bounds a sum, not negative if a sum
    counts up to it, and takes a sign from a bound in `condition`.
    """
    counts = {
        symbol
        for node in parts.atoms(sp.Sum, sp.Product)
        for bounds in node.limits
        for bound in bounds[1:]
        for symbol in bound.free_symbols
        if (bound - symbol).is_integer
    }
    bound = {v for node in parts.atoms(sp.Integral, sp.Sum, sp.Product) for v in node.variables}
    bound |= {node.args[1] for node in parts.atoms(sp.Limit)}
    facts: dict[Any, dict[str, bool]] = {s: {} for s in parts.atoms(sp.Symbol) if s.is_commutative}
    for symbol, known in facts.items():
        if symbol.is_complex is None:
            known["real"] = True
        if symbol in counts:
            known["integer"] = True
    for node in parts.atoms(sp.Sum, sp.Product):
        for _, first, last in node.limits:
            if first.is_nonnegative and last in facts.keys() - bound:
                facts[last]["nonnegative"] = True
    for part in sp.And.make_args(condition):
        if isinstance(part, sp.Rel) and part.rel_op not in ("==", "!="):
            is_strict = part.rel_op in ("<", ">")
            if part.gts in facts and part.gts not in bound and part.lts.is_nonnegative:
                facts[part.gts]["positive" if is_strict else "nonnegative"] = True
            if part.lts in facts and part.lts not in bound and part.gts.is_nonpositive:
                facts[part.lts]["negative" if is_strict else "nonpositive"] = True
    labels = {node.args[3] for node in parts.atoms(sp.Limit)}
    labels |= {base.label for base in parts.atoms(sp.IndexedBase)}
    changes = {}
    for symbol, known in facts.items():
        if known and symbol not in labels and not symbol.assumptions0.items() >= known.items():
            try:
                changes[symbol] = sp.Dummy(symbol.name, **(symbol.assumptions0 | known))
            except ValueError:
                raise InputError(
                    f"the assumptions on {symbol} contradict each other. Drop one of them."
                ) from None
    return changes
