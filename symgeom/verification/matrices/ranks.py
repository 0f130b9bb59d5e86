"""Which claims on ranks the trials can support.

A rank drops only at special matrices. The trials reach those with entries 0 and ±1, and those at
which a sum is special because one of its terms was moved. They do not reach the roots of
A² + A + I, nor a pair for which the ranks of AB and BA differ by 3.
"""

from typing import Any, NamedTuple

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction

from symgeom.algebra.matrices import is_vector
from symgeom.algebra.matrix_functions import Blocks, OfMatrix
from symgeom.verification.claims.claim import Claim, Relation
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import difference, replace
from symgeom.verification.matrices.trials import Trials

_MAX_TERMS, _MAX_BLOCKS = 2, 4


def may_miss_a_drop(claim: Claim, trials: Trials) -> bool:
    """Say whether a claim may fail only at matrices of a rank that no trial reaches."""
    reach = _Reach({term.total for term in trials.terms}, {0, 1, -1, *trials.sizes})
    return (
        any(rank.has(sp.MatAdd, Blocks) for rank in OfMatrix.among(claim.condition, "rank"))
        or not all(reach.covers(rank.args[1]) for rank in OfMatrix.among(claim.parts, "rank"))
        or any(map(_has_slack, claim.relations))
    )


class _Reach(NamedTuple):
    aimed: set[Any]  # the sums in which the trials move a term
    units: set[Any]

    def covers(self, matrix: Any) -> bool:
        """Say whether a rank drops in each of its ways at some trial."""
        if isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer:
            base = matrix.base.arg if isinstance(matrix.base, sp.Transpose) else matrix.base
            if base.is_symbol or base in self.aimed:  # some trials make it nilpotent
                return True
        return self.is_plain(matrix, is_term=False)

    def is_plain(self, tree: Any, is_term: bool) -> bool:
        """Rule out powers, long sums, and terms or blocks that have weights or share a name."""
        if not tree.is_Matrix:
            return tree.atoms() <= self.units or (tree.is_Rational and not is_term)
        if tree in self.aimed or isinstance(
            tree, sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix | sp.OneMatrix
        ):
            return True
        parts = list(tree if isinstance(tree, sp.MatrixBase) else tree.args)
        if isinstance(tree, Blocks):
            parts = [block for row in parts for block in row]
        factors = [part for part in parts if part.is_Matrix]
        names = [name for part in parts for name in part.atoms(sp.MatrixSymbol)]
        has_terms = isinstance(tree, sp.MatAdd | Blocks)
        is_intricate = (
            isinstance(tree, ElementwiseApplyFunction | sp.HadamardProduct)
            or (has_terms and len(set(names)) < len(names))
            or (isinstance(tree, sp.MatPow) and tree.exp != -1)
            or (isinstance(tree, sp.MatMul) and len(set(factors)) < len(factors))
            or (isinstance(tree, sp.MatAdd) and len(parts) > _MAX_TERMS)
            or (isinstance(tree, Blocks) and len(parts) > _MAX_BLOCKS)
        )
        return not is_intricate and all(self.is_plain(part, is_term or has_terms) for part in parts)


def _has_slack(relation: Relation) -> bool:
    """Say whether a number sets ranks apart, other than the 1 that vectors add to one of them."""
    ranks = OfMatrix.among(sp.Tuple(*relation[:2]), "rank")
    if len(ranks) < (1 if relation.op == "!=" else 2):
        return False
    gap = evaluated(replace(difference(*relation[:2]), {rank: sp.Dummy() for rank in ranks}))
    terms = (term for node in gap.atoms(sp.Add, sp.Min, sp.Max) for term in node.args)
    updates = [rank for rank in ranks if any(map(is_vector, rank.atoms(sp.MatrixSymbol)))]
    return any(term.is_number and abs(term) > int(len(updates) == 1) for term in terms)
