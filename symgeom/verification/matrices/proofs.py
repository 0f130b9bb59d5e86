"""Prove a claim about whole matrices, for every size, from its normal form."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.index_notation import in_indices, matrix_entry
from symgeom.algebra.indices import new_index
from symgeom.algebra.matrices import LeastEigenvalue, is_order
from symgeom.algebra.matrix_functions import Blocks
from symgeom.algebra.sums import sum_normal_form
from symgeom.errors import InputError
from symgeom.verification.claims.claim import Claim, Relation, typed_claim
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, Slope, held, replace
from symgeom.verification.matrices import squares
from symgeom.verification.matrices.differentials import differentiated
from symgeom.verification.matrices.normal_form import DEFINITE, SEMIDEFINITE, Forms
from symgeom.verification.matrices.partitions import PartitionedForms

#: Says whether a claim about scalars is proved.
ScalarProver = Callable[[Claim], bool]

_OF_ENTRIES = (
    MatrixElement,
    ElementwiseApplyFunction,
    sp.HadamardProduct,
    sp.DiagMatrix,
    sp.DiagonalOf,
)
_DEGREES = (0, 3, 4, 5, 6, 7, 8, 10, 12)


def prove_by_algebra(claim: Claim, sizes: list[sp.Symbol], scalar_prover: ScalarProver) -> bool:
    """Say whether a bound claim, in its working symbols, holds wherever it has a value."""
    return all(
        any(
            _Proof(relation, claim.condition, sizes, scalar_prover).is_found()
            for relation in clause
        )
        for clause in claim.clauses
    )


class _Proof:
    """The search for a proof of one relation."""

    def __init__(
        self, relation: Relation, condition: Any, sizes: list[sp.Symbol], prover: ScalarProver
    ) -> None:
        self.relation, self.sizes, self.prover = relation, sizes, prover
        parts = sp.And.make_args(condition)
        self.facts = [
            part for part in parts if part.has(sp.MatrixExpr) and isinstance(part, sp.Rel)
        ]
        self.facts.sort(key=lambda fact: (not fact.has(LeastEigenvalue), len(str(fact))))
        self.region = sp.And(*(part for part in parts if not part.has(sp.MatrixExpr)))
        self.asked: set[Claim] = set()

    def is_found(self) -> bool:
        """Try with division by polynomials in free symbols, and then without, if that mattered."""
        ties = [f for f in self.facts if isinstance(f, sp.Eq) or f.has(LeastEigenvalue)]
        free = sp.Tuple(*self.relation[:2]).free_symbols - sp.Tuple(*ties).free_symbols
        for symbols in (free - set(self.sizes), frozenset[sp.Symbol]()):
            forms = PartitionedForms(symbols, self.sizes)
            with suppress(NotImplementedError):
                if self.search(forms):
                    return True
            if not forms.scalars.is_generic:
                break
        with suppress(InputError, NotImplementedError):
            return self.relation.op == "==" and self.holds_by_entries()
        return False

    def holds_by_entries(self) -> bool:
        """Compare a general entry of each side, as sums over indices. This uses no assumption."""
        lhs, rhs = map(differentiated, self.relation[:2])
        if not sp.Tuple(lhs, rhs).has(*_OF_ENTRIES):
            return False
        shape = (lhs if lhs.is_Matrix else rhs).shape if lhs.is_Matrix or rhs.is_Matrix else (1, 1)
        place = [sp.S.One if n == 1 else new_index() for n in shape]
        ranges = {i: (sp.S.One, n) for i, n in zip(place, shape, strict=True) if n != 1}
        left, right = (
            matrix_entry(s, *place) if s.is_Matrix else in_indices(s) for s in (lhs, rhs)
        )
        gap = sum_normal_form(evaluated(left - right), ranges)
        return bool(sp.cancel(gap.xreplace({node: sp.Dummy() for node in gap.atoms(sp.Sum)})) == 0)

    def search(self, forms: Forms) -> bool:
        self.assume(forms)
        lhs, rhs, op, _ = self.relation
        _grant(forms, _regular(sp.Tuple(lhs, rhs)))
        lhs, rhs = map(differentiated, (rhs, lhs) if op[0] == "<" else (lhs, rhs))
        if op != "==":
            return self.has_sign(forms, lhs, rhs, op.replace("<", ">"))
        gap = forms.sum((1, forms.matrix(lhs)), (-1, forms.matrix(rhs)))
        for degree in _DEGREES:
            forms.complete(degree)
            forms.settle()
            gap = forms.sum((1, gap))
            rest = [c for c in gap.values() if not forms.scalars.is_zero(c)]
            if all(self.by_scalars(forms, c, "==") for c in rest):
                return True
        return False

    def assume(self, forms: Forms) -> None:
        """Learn what the conditions say. One that has no normal form is left out."""
        for fact in self.facts:
            _grant(forms, _regular(fact))
            with suppress(NotImplementedError):
                lhs, rhs = map(differentiated, fact.args)
                if is_order(fact):
                    _assume_definite(forms, lhs.args[0], fact.rel_op == ">")
                elif isinstance(fact, sp.Eq):
                    _assume_equal(forms, lhs, rhs, self.relation)
                elif isinstance(fact, sp.Ne) and isinstance(rhs, sp.ZeroMatrix) and rhs.cols == 1:
                    forms.nonzero_columns.add(lhs)
        for fact in self.facts:
            if isinstance(fact.lhs, LeastEigenvalue):
                _grant(forms, iter(fact.lhs.args if fact.rel_op == ">" else ()))
            elif fact.rel_op in ("!=", "<", ">") and 0 in fact.args and not fact.lhs.is_Matrix:
                _grant(forms, _nonzero(fact.rhs if fact.lhs == 0 else fact.lhs))

    def has_sign(self, forms: Forms, high: Any, low: Any, op: str) -> bool:
        needed = SEMIDEFINITE if op == ">=" else DEFINITE
        forms.complete(6)
        if isinstance(high, LeastEigenvalue):
            matrix = high.args[0]
            holds = forms.sign(matrix) >= needed or (
                op == ">=" and squares.is_semidefinite(forms, matrix)
            )
        elif high.is_Matrix or low.is_Matrix:
            return False
        else:
            if forms.sign(high) and forms.sign(low) and sp.Tuple(high, low).has(sp.S.Half):
                high, low = (held(sp.Pow, side, sp.Integer(2)) for side in (high, low))
            gap = forms.scalar(high) - forms.scalar(low)
            forms.settle()
            holds = (
                (low == 0 and forms.sign(high) >= needed)
                or (op == ">=" and squares.is_nonnegative(forms, gap, sp.Tuple(high, low)))
                or self.by_scalars(forms, gap, op)
            )
        return holds and not forms.scalars.is_generic

    def by_scalars(self, forms: Forms, value: sp.Expr, op: str) -> bool:
        """Hand a relation between functions of traces and determinants to the scalar prover."""
        tree = forms.unmasked(value := forms.scalars.normal(value))
        claim = typed_claim(tree, op, 0, self.region)
        if forms.scalars.is_generic or claim in self.asked or (tree == value and op == "=="):
            return False
        self.asked.add(claim)
        return self.prover(claim)


def _grant(forms: Forms, regular: Iterator[Any]) -> None:
    for tree in sorted(regular, key=lambda tree: tree.has(Blocks)):  # pivots come first
        with suppress(NotImplementedError):
            forms.grant(differentiated(tree))


def _regular(tree: Any) -> Iterator[Any]:
    """Yield the matrices and scalars that are invertible wherever a formula has a value."""
    if isinstance(tree, (sp.Piecewise, sp.Lambda, *CALCULUS)):
        return
    for arg in (
        [replace(tree.args[0], {tree.args[1]: tree.args[3]})]
        if isinstance(tree, Slope)
        else tree.args
    ):
        yield from _regular(arg)
    if isinstance(tree, sp.log) or (isinstance(tree, sp.Pow | sp.MatPow) and tree.exp.is_negative):
        yield from _nonzero(tree.args[0])


def _nonzero(tree: Any) -> Iterator[Any]:
    """Yield a regular matrix or a scalar that is not 0, after the parts for which that follows."""
    if isinstance(tree, sp.Determinant | sp.Abs) or (tree.is_Pow and tree.exp.is_positive):
        yield from _nonzero(tree.args[0])
    elif tree.is_Mul and not tree.is_Matrix:
        for factor in tree.args:
            yield from _nonzero(factor)
    yield tree


def _assume_definite(forms: Forms, tree: Any, is_strict: bool) -> None:
    p = forms.matrix(tree)
    forms.relate(forms.sum((1, p), (-1, forms.transposed(p))))
    forms.assumed.append((p, tree.rows, DEFINITE if is_strict else SEMIDEFINITE))
    if isinstance(tree, sp.MatrixSymbol):
        forms.semidefinite.add(forms.letters[tree])


def _assume_equal(forms: Forms, lhs: Any, rhs: Any, goal: Relation) -> None:
    forms.relate(forms.sum((1, forms.matrix(lhs)), (-1, forms.matrix(rhs))))
    if lhs.is_Matrix and lhs.rows == lhs.cols and sp.Tuple(*goal[:2]).has(sp.Determinant):
        forms.scalars.equate(forms.determinant(lhs) - forms.determinant(rhs))
    if sp.Tuple(lhs, rhs).has(sp.S.Half) and not lhs.is_Matrix:  # as in norm(x) = 1
        left, right = (forms.scalar(held(sp.Pow, side, sp.Integer(2))) for side in (lhs, rhs))
        forms.scalars.equate(left - right)
