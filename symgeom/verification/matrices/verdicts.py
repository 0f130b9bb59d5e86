"""Decide a claim at fixed sizes of its matrices, and for all sizes."""

import dataclasses
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeom.algebra.breakpoints import KINKS
from symgeom.algebra.matrices import LeastEigenvalue, MatrixDerivative, is_abstract, is_vector
from symgeom.algebra.matrix_functions import Arrangement, OfMatrix
from symgeom.algebra.timelimit import Clock, attempt, tried
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.claims.claim import (
    Claim,
    by_entries,
    without_antiderivatives,
    working_symbols,
)
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import CALCULUS, Slope, bind
from symgeom.verification.evidence.points import Point, at, functions_of, ordinary_value
from symgeom.verification.evidence.search import search
from symgeom.verification.matrices.entries import explicit
from symgeom.verification.matrices.proofs import prove_by_algebra
from symgeom.verification.matrices.ranks import may_miss_a_drop
from symgeom.verification.matrices.trials import KINDS, PATTERNS, SPARSE, Trials, trial_sizes
from symgeom.verification.scalars.verdicts import decide

_TRIAL_POINTS, _MAX_SIZE, _ENOUGH = 8, 32, 10
_MAX_SYMBOLIC, _USUAL = 8, 12
_STRUCTURES = (OfMatrix, Arrangement, sp.HadamardProduct, sp.DiagMatrix, sp.DiagonalOf)
_MEANINGS = {
    "sigma_min": "a matrix of n × p has min(n, p) singular values",
    "norm 1": "a matrix's norm 1 is its largest absolute column sum",
    "norm oo": "a matrix's norm oo is its largest absolute row sum",
}
_SMALL = 4  # the largest size in the first trials, and in all trials of a derivative


def judge_claim(claim: Claim, clock: Clock) -> Verdict:
    """Return the verdict on a typed claim, which may hold matrices of symbolic size."""
    shapes = sp.Tuple(*(n for m in claim.parts.atoms(sp.MatrixExpr) for n in m.shape))
    if not (shapes.free_symbols or claim.parts.has(sp.MatrixSymbol)):
        return _at_fixed_size(claim, clock)
    return _MatrixClaim(claim, list(sp.ordered(shapes.free_symbols)), clock).verdict()


class _MatrixClaim:
    """Weighs exact trials of a claim as typed against its normal form."""

    def __init__(self, claim: Claim, sizes: list[sp.Symbol], clock: Clock) -> None:
        self.given, self.given_sizes, self.clock = claim, sizes, clock
        bound = claim.bound()
        changes = {
            s: w for s, w in working_symbols(bound).items() if s not in sizes and s.is_Symbol
        }
        self.claim = bound.replace(changes)
        self.sizes, self.names = sizes, {working: s for s, working in changes.items()}
        self.trials = Trials(self.claim, sizes)
        self.agreed, self.largest, self.is_complete = 0, 0, True
        self.lopsided: Verdict | None = None

    def verdict(self) -> Verdict:
        """Try a few small matrices, then the algebra, then symbolic entries and many matrices."""
        clock, rows = self.clock, self.trials.allowed_sizes(min(self.constant() + 1, _MAX_SIZE))
        small = [row for row in rows if max(row.values(), default=0) <= _SMALL] or rows[:1]
        kinds = [0, 1, KINDS] if len(small) < 5 else [0, KINDS]
        if (found := self.refutation(small, kinds, clock.left(0.3))) is not None:
            return found
        if not self.lopsided and tried(clock.left(0.4), self.has_proof):
            larger = [] if self.has_derivative else rows[len(small) : len(small) + 3]
            if self.agreed < 3:
                larger, kinds = small + larger, list(range(KINDS))
            found = self.refutation(
                larger, kinds[: 1 if self.agreed >= 3 else None], clock.left(0.3)
            )
            if found is not None or self.agreed:
                return found if found is not None else self.proved()
        self.is_complete = True
        rows = small if self.has_derivative else rows
        if (found := self.at_special_matrices(small, rows)) is not None:
            return found
        trials_suffice = self.sizes and self.is_rational and self.agreed
        symbolic = None if trials_suffice else self.with_symbolic_entries()
        decisive = ("refuted",) if self.sizes else ("refuted", "proved")
        if symbolic is not None and symbolic.verdict in decisive:
            return self.reworded(symbolic)
        found = self.refutation(rows, range(2, KINDS + 4), clock.left(0.8))
        return found if found is not None else self.without_proof(symbolic)

    def at_special_matrices(self, small: list[Point], rows: list[Point]) -> Verdict | None:
        """Try those at which ranks drop, eigenvalues tie and bounds on norms are reached."""
        if self.is_rational or not self.claim.parts.has(*_STRUCTURES):
            return None
        found = self.refutation(small, [SPARSE] * 36 + [KINDS] * 12, self.clock.left(0.4))
        patterns = [*PATTERNS] * 2  # once as they are, and once aimed at sums
        return found if found is not None else self.refutation(rows, patterns, self.clock.left(0.5))

    @property
    def has_derivative(self) -> bool:
        return bool(self.claim.parts.has(MatrixDerivative, Slope, sp.Derivative))

    @property
    def is_rational(self) -> bool:
        """Whether the claim, if it fails at some size, fails at almost every point of that size."""
        parts = self.claim.parts
        has_roots = not all(p.exp.is_integer for p in parts.atoms(sp.Pow, sp.MatPow))
        return self.claim.is_equation and not (
            has_roots or parts.has(sp.Function, OfMatrix, *KINKS, *CALCULUS)
        )

    @property
    def has_slow_factor(self) -> bool:
        """Whether a norm or a spectrum meets log n or a high root, which √n overtakes only late."""
        sides = self.claim.sides
        roots = (p for p in sides.atoms(sp.Pow) if not (2 * p.exp).is_integer)
        bases = (node.args[0].free_symbols for node in (*sides.atoms(sp.log), *roots))
        return sides.has(OfMatrix) and any(set() < base <= set(self.sizes) for base in bases)

    def constant(self) -> int:
        """An inequality such as tr(A)² ≤ 20 tr(AᵀA) holds up to the size of its constant.

        Beside a root, as in ‖x‖₁ ≤ 5 ‖x‖₂, it holds up to the square.
        """
        is_smooth = self.claim.is_equation and not self.claim.parts.has(OfMatrix, *KINKS)
        numbers = () if is_smooth else self.claim.parts.atoms(sp.Rational, sp.Float)
        largest = max((max(abs(c), 1 / abs(c)) for c in numbers if c), default=0)
        has_root = any(power.exp == sp.S.Half for power in self.claim.parts.atoms(sp.Pow))
        has_root |= bool(OfMatrix.among(self.claim.parts, "norm 2", "sigma_min", "sigma_max"))
        return int(largest**2 if has_root else largest)

    def has_proof(self) -> bool:
        def is_proved(scalar: Claim) -> bool:
            found = tried(self.clock.left(0.2), lambda: _at_fixed_size(scalar, Clock(seconds)))
            return found is not None and found.verdict == "proved"

        seconds = min(self.clock.left(0.15), 2)
        return prove_by_algebra(self.claim, self.sizes, is_proved)

    def proved(self) -> Verdict:
        powers = self.claim.parts.atoms(sp.MatPow)
        return Verdict(
            "proved",
            "the laws of matrix algebra"
            + ", for every size" * bool(self.sizes)
            + ", wherever the inverses exist" * any(power.exp.is_negative for power in powers)
            + f"; checked in {self.checks()}",
        )

    def checks(self) -> str:
        sizes = f" at sizes up to {self.largest}" * bool(self.sizes)
        return f"{self.agreed} exact trial{'s' * (self.agreed > 1)}{sizes}"

    def without_proof(self, symbolic: Verdict | None) -> Verdict:
        if self.lopsided is not None:
            return self.lopsided
        if symbolic is not None and not symbolic:
            return symbolic
        if not self.agreed:
            reason = "no matrices were found that meet the assumptions and give the sides a value"
        elif any(map(_is_hard_to_meet, self.trials.conditions)):
            reason = (
                "no exact argument, and trial matrices may miss solutions of an assumed equation"
            )
        elif may_miss_a_drop(self.claim, self.trials):
            reason = "no exact argument, and trial matrices may miss those at which a rank drops"
        elif self.constant() >= max(self.largest, _USUAL) and self.sizes:
            reason = f"it holds up to size {self.largest}, but has a larger constant"
        elif self.has_slow_factor:
            reason = f"it holds up to size {self.largest}, but a factor grows slowly with the size"
        elif self.agreed < _ENOUGH or not (self.is_complete or self.is_rational):
            reason = f"no exact argument, and time ran out after {self.checks()}"
        else:
            return Verdict("supported", f"it holds in {self.checks()}; no exact argument was found")
        return Verdict("undecided", reason)

    def refutation(self, rows: list[Point], kinds: Iterable[int], seconds: float) -> Verdict | None:
        """Evaluate the claim as typed at exact matrices of these sizes and kinds."""
        clock = Clock(seconds)
        for sizes in rows:
            for kind in kinds:
                limit = clock.left(0.3)
                if limit < seconds / 100:
                    self.is_complete = False
                    return None
                if (found := tried(limit, partial(self.trial, sizes, kind, limit))) is not None:
                    return self.reworded(found)
        return None

    def trial(self, sizes: Point, kind: int, seconds: float) -> Verdict | None:
        if (values := self.trials.draw(sizes, kind)) is None:
            return None
        written = self.claim.with_parts(explicit(self.claim.parts, values))
        typed = by_entries(written.where(evaluated(written.condition)))
        if typed.condition is sp.false:
            return None
        clauses = tuple(c for c in typed.clauses if not any(map(_holds_exactly, c)))
        agreed, point = not clauses, {self.names.get(s, s): value for s, value in values.items()}
        if clauses:
            typed = dataclasses.replace(typed, clauses=clauses).bound()
            found = search(typed.evaluated(), 0.8 * seconds, _TRIAL_POINTS, typed)
            if found.counterexample:
                return Verdict("refuted", found.counterexample[1], point | found.counterexample[0])
            if (doubt := found.doubt or found.lopsided) and self.lopsided is None:
                self.lopsided = Verdict("undecided", at(point) + doubt[1])
            agreed = bool(found.agreed)
        self.agreed += agreed
        self.largest = max([self.largest, *sizes.values()]) if agreed else self.largest
        return None

    def reworded(self, verdict: Verdict) -> Verdict:
        """Explain a refutation that rests on a convention."""
        method, parts = re.sub(r"entry \[(\d+), (\d+)\]", _place, verdict.method), self.claim.parts
        if any(isinstance(relation.lhs, LeastEigenvalue) for relation in self.claim.relations):
            method = "it fails in Loewner's order"  # the numbers had only the sign of an eigenvalue
        if any(all(arg.is_Matrix for arg in node.args) for node in parts.atoms(MatrixDerivative)):
            method += "; row i of a vector's derivative is the gradient of its entry i"
        for name, meaning in _MEANINGS.items():
            if not all(is_vector(node.args[1]) for node in OfMatrix.among(parts, name)):
                method += f"; {meaning}"
        is_refuted = verdict.verdict == "refuted"
        return dataclasses.replace(verdict, method=method) if is_refuted else verdict

    def with_symbolic_entries(self) -> Verdict | None:
        """Decide at the first two sizes at which the claim means something."""
        is_large = any(n.is_number and n > _MAX_SYMBOLIC for n in self.trials.axes)
        if is_large or self.trials.indices or (self.sizes and self.claim.parts.has(MatrixElement)):
            return None
        if self.sizes and OfMatrix.among(self.claim.condition, "rank"):
            return None
        verdicts: list[Verdict] = []
        refusals, clock = [], Clock(self.clock.left(0.5))
        for index, values in enumerate(trial_sizes(self.sizes)):
            if index >= 2 and verdicts:
                break
            sized = self.given.replace(values)
            try:
                verdict = attempt(
                    clock.left(0.6), partial(_at_fixed_size, sized, Clock(clock.left(0.5)))
                )
            except InputError as refusal:  # no inverse at this size, or the assumptions exclude it
                refusals.append(refusal)
                continue
            if verdict is None:
                verdict = Verdict("undecided", "no answer in time, even for small sizes")
            if verdict.counterexample is not None:
                named = {str(m): m for m in self.given.parts.free_symbols}
                point = {named.get(str(k), k): v for k, v in verdict.counterexample.items()}
                return dataclasses.replace(verdict, counterexample=values | point)
            verdicts.append(verdict)
        if not verdicts:
            raise refusals[0]
        # Single entries seldom meet conditions on whole matrices, except at size 1.
        return max(verdicts, key=bool) if self.trials.conditions else verdicts[0]


def _place(entry: re.Match[str]) -> str:
    """Name an entry in words, since formulas count from 1 and sympy from 0."""
    return f"row {int(entry[1]) + 1}, column {int(entry[2]) + 1}"


def _holds_exactly(relation: Any) -> bool:
    lhs, rhs, op, _ = relation
    return bool(lhs.is_Rational and rhs.is_Rational and sp.Rel(lhs, rhs, op))


def _is_hard_to_meet(condition: Any) -> bool:
    """Say whether a condition has an equation other than symmetry or that of a rank."""
    equations = (e for e in condition.atoms(sp.Eq) if e.lhs not in OfMatrix.among(e, "rank"))
    return not all(is_abstract(e.lhs) and e.rhs == e.lhs.T and e.rhs.is_symbol for e in equations)


def _scalar_claim(claim: Claim) -> tuple[Claim, dict[sp.Symbol, sp.Symbol]]:
    """Return the claim entry by entry, in its working symbols, and the map to those."""
    claim = by_entries(claim.map(explicit)).bound()
    claim = claim.replace(changes := working_symbols(claim))
    if (condition := evaluated(claim.condition)) is sp.false:
        raise InputError("the assumptions contradict each other. Drop one of them.")
    return claim.where(condition), changes


def _restore(claim: Claim, changes: dict[Any, Any], point: Point) -> dict[Any, Any]:
    """Return a point in the user's symbols, with a value for each symbol that cancelled."""
    found = functions_of(point)
    parts = claim.parts if claim.parts.has(sp.MatrixSymbol) else bind(claim.parts)
    for symbol in sorted(parts.free_symbols, key=str):
        if isinstance(symbol, sp.MatrixSymbol):
            found[symbol] = explicit(symbol).applyfunc(lambda e: point.get(changes.get(e, e), 2))
        elif isinstance(symbol, sp.Symbol):
            working = changes.get(symbol, symbol)
            found[symbol] = point.get(working, ordinary_value(working))
    return found


def _at_fixed_size(claim: Claim, clock: Clock) -> Verdict:
    scalar, changes = _scalar_claim(claim)
    derived = without_antiderivatives(scalar)
    verdict = decide(derived, clock, partial(_restore, claim, changes))
    note = "as to the derivatives of both sides, " * (derived is not scalar)
    return dataclasses.replace(verdict, method=note + verdict.method)
