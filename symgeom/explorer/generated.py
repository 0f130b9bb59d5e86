"""The JavaScript that gives the page its numbers. The code generator prints all of it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import sympy as sp

from symgeom.algebra.display import latex, name
from symgeom.algebra.entries import Definite, ForAll
from symgeom.algebra.functions.nodes import Fold, Select
from symgeom.codegen import Program
from symgeom.codegen.declared import Declared
from symgeom.codegen.writers import javascript
from symgeom.codegen.writers.unit import Routine, Unit
from symgeom.convexity.condition import PositiveDefinite
from symgeom.errors import InputError
from symgeom.exporting import source_of
from symgeom.exporting.routines import program_routine
from symgeom.gradient.model import GradientModel, IndexedModel
from symgeom.gradient.pointwise.factors import Factors, Vector
from symgeom.numeric.linalg import pairs

LARGEST_FACTORED = 20
"""The most rows of a matrix whose pivots the page computes."""

_ROUNDING = 1e-13  # the share of its terms by which a number must be positive


@dataclass(frozen=True)
class Condition:
    """A part of the admissible condition: some matrices must be definite, or some numbers ≥ 0.

    A number that must be positive is a definite 1 × 1 matrix.
    """

    latex: str
    is_necessary: bool
    definite: Sequence[sp.MatrixBase] = ()
    nonnegative: Sequence[sp.Expr] = ()


def conditions(model: GradientModel) -> tuple[list[Condition], bool]:
    """Return the declared signs and the certificate's condition, and whether they suffice."""
    # In the user's symbols, sympy would drop what follows from assumptions that no slider keeps.
    found = model.certificate.admissible
    indexed = model if isinstance(model, IndexedModel) else None
    listed = list(_signs(model))
    if found.condition is None or found.condition is sp.false:
        return listed, False
    parts = [part for part in sp.ordered(sp.And.make_args(found.condition)) if part is not sp.true]
    if any(part.args[0].rows > LARGEST_FACTORED for part in parts if _is_matrix(part)):
        return listed, False
    return listed + [_condition(part, found.is_exact, indexed) for part in parts], True


def _signs(model: GradientModel) -> Iterator[Condition]:
    for label, places in model.signature.grouped(range(len(model.params))).items():
        entries = [model._real.inward(model.params[int(a)]) for a in np.ravel(places)]
        if entries[0].is_positive:
            yield Condition(f"{name(label)} > 0", True, [sp.Matrix([p]) for p in entries])
        elif entries[0].is_nonnegative:
            yield Condition(rf"{name(label)} \geq 0", True, nonnegative=entries)


def _is_matrix(part: sp.Basic) -> bool:
    return isinstance(part, PositiveDefinite | Definite)


def _condition(part: sp.Basic, is_necessary: bool, indexed: IndexedModel | None) -> Condition:
    def flat(expr: sp.Tuple) -> sp.Tuple:
        return indexed._real.inward(indexed.flattened(expr)) if indexed else expr

    if _is_matrix(part):
        matrix, *terms = part.args
        matrix = matrix.doit() if isinstance(part, Definite) else matrix
        if terms:
            weights, W = terms
            matrix += W.T * sp.diag(*weights) * W
        entries = flat(sp.Tuple(*matrix))
        return Condition(latex(part), is_necessary, [sp.Matrix(*matrix.shape, entries)])
    relation, *limits = part.args if isinstance(part, ForAll) else [part]
    is_unequal = isinstance(relation, sp.Ne)
    margin = abs(relation.lhs - relation.rhs) if is_unequal else relation.gts - relation.lts
    margins = flat(sp.Tuple(*_cases(margin, limits)))
    if isinstance(relation, sp.Ge | sp.Le):
        return Condition(latex(part), is_necessary, nonnegative=margins)
    return Condition(latex(part), is_necessary, [sp.Matrix([e]) for e in margins])


def _cases(expr: sp.Expr, limits: Sequence[sp.Tuple]) -> Iterator[sp.Expr]:
    """Yield a formula for each value of its indices. A range may depend on those before it."""
    if not limits:
        yield expr
        return
    (index, first, last), *inner = limits
    for k in range(first, last + 1):
        yield from _cases(expr.subs(index, k), [limit.subs(index, k) for limit in inner])


def script(model: GradientModel, parts: Sequence[Condition]) -> str:
    """Return the definitions of the objects ``model`` and ``algebra``."""
    m, d = len(model.variables), len(model.params)
    routines = [_holds(list(map(model._real.inward, model.params)), parts)] if parts else []
    routines += [_step(min(d, 2))] if d else []
    routines += [_pivots(m)] if m <= LARGEST_FACTORED else []
    algebra = javascript.source(Unit(routines, 0), [])
    return _object("model", _model_source(model)) + _object("algebra", algebra)


def _model_source(model: GradientModel) -> str:
    """Return the export, with the Hessian and the g-metric where the model allows them."""
    hessian = ["hessian"] * (len(model.variables) <= LARGEST_FACTORED)
    for include in [*hessian, "metric"], hessian:
        with suppress(InputError):
            return source_of(model, "js", include=include)
    return source_of(model, "js")


def _object(label: str, module: str) -> str:
    """Return a module as the definition of an object with its functions."""
    exported = ", ".join(re.findall(r"^export function (\w+)", module, re.MULTILINE))
    body = re.sub(r"^export ", "", module, flags=re.MULTILINE)
    return f"const {label} = (() => {{\n{body}\nreturn {{ {exported} }};\n}})();\n"


def _holds(params: Sequence[sp.Symbol], parts: Sequence[Condition]) -> Routine:
    entries = [
        entry
        for part in parts
        for entry in (*part.nonnegative, *(e for A in part.definite for e in _lowered(A)))
    ]
    program, outputs = Declared(tuple(entries), (len(entries),), tuple(params), ()).program()
    values, results = map(program.let, outputs), []
    for part in parts:
        tests = [sp.Ge(next(values), 0, evaluate=False) for _ in part.nonnegative]
        for A in part.definite:
            packed = list(islice(values, A.rows * (A.rows + 1) // 2))
            tests += [sp.Gt(D, 0, evaluate=False) for D in Factors(program, packed, A.rows).D]
        results.append(Select(sp.And(*tests), 1, 0))
    return _routine("holds", "1 for each part of the condition that holds", program, results)


def _lowered(A: sp.MatrixBase) -> Iterator[sp.Expr]:
    """Yield a packed matrix with its diagonal lowered, so that rounding cannot make it definite."""
    for i, j in pairs(A.rows):
        sizes = (Fold(term) for term in sp.Add.make_args(A[i, j]) if i == j)
        yield A[i, j] - _ROUNDING * sp.Add(*sizes)


def _pivots(m: int) -> Routine:
    program, factors = _factored(m)
    return _routine("pivots", "The pivots of a symmetric matrix", program, factors.D)


def _step(d: int) -> Routine:
    score = [sp.Dummy() for _ in range(d)]
    program, factors = _factored(d, score)
    return _routine(
        "step", "The solution of J du = S, given J and S", program, factors.solve(score)
    )


def _factored(m: int, more: Vector = ()) -> tuple[Program, Factors]:
    """Return a program that takes a matrix by rows and then `more`, and the matrix's factors."""
    matrix = [sp.Dummy() for _ in range(m * m)]
    program = Program([*matrix, *more])
    return program, Factors(program, [matrix[i * m + j] for i, j in pairs(m)], m)


def _routine(label: str, summary: str, program: Program, results: Vector) -> Routine:
    return program_routine(label, summary, (len(results),), program, results, "js")
