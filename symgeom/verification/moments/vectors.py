"""Claims about random vectors, as claims about their means and covariance matrices.

For a polynomial f and a normal x, E[f(x)] = Σₖ Δᵏf(m)/(2ᵏ k!), where Δ = Σᵢⱼ Cov[x]ᵢⱼ ∂ᵢ∂ⱼ. Up to
the second degree, that holds under any law. The derivatives are those of matrix calculus. Each
result is checked against the moment's definition, entry by entry, at exact matrices.
"""

import dataclasses
import random
from collections.abc import Callable, Collection
from itertools import combinations, product
from typing import Any

import sympy as sp

from symgeom.algebra import matrices
from symgeom.algebra.statistics import (
    Distributed,
    Independent,
    MatrixMoment,
    Mean,
    Moment,
    Probability,
)
from symgeom.algebra.timelimit import Clock
from symgeom.algebra.verdict import Verdict
from symgeom.errors import InputError
from symgeom.verification.claims.arrays import with_arrays
from symgeom.verification.claims.claim import Claim
from symgeom.verification.claims.typed import rebuild, replace
from symgeom.verification.matrices.differentials import differentiated
from symgeom.verification.matrices.entries import explicit
from symgeom.verification.matrices.trials import trial_matrix
from symgeom.verification.moments.variables import OutOfScope, stem

_CHECKS = 2
_NOISE = sp.symbols("z:2", cls=sp.Dummy, real=True)
_NOISE_SIZE = sp.Symbol("size(z)", integer=True, positive=True)


def random_vectors(claim: Claim, names: Collection[str]) -> list[sp.MatrixSymbol]:
    """Return the whole arrays that are declared random, or have a law, or are independent."""
    stated = {law.args[0] for law in claim.condition.atoms(Distributed)}
    stated.update(*(group.args for group in claim.condition.atoms(Independent)))
    found = (x for x in claim.parts.atoms(sp.MatrixSymbol) if x.name in names or x in stated)
    return sorted(found, key=str)


def judge_with_vectors(
    judge: Callable[[Claim, Clock], Verdict], names: Collection[str], claim: Claim, clock: Clock
) -> Verdict:
    """Return the verdict on a claim that has `random_vectors`."""
    if any(stem(s.name) in names for s in claim.parts.atoms(sp.Symbol)):
        raise OutOfScope("random numbers cannot stand beside random vectors. Use entries")
    stated, others = sp.sift(claim.conditions, lambda c: c.has(Distributed, Independent), True)
    law = _JointLaw(random_vectors(claim, names), stated)
    reduced = claim.where(*others).map(law.without_moments)
    if reduced.parts.has(*law.vectors):
        raise OutOfScope("a random vector can stand only inside E, Var and Cov")
    reduced = reduced.where(reduced.condition, *law.conditions)
    verdict = judge(with_arrays(reduced), clock)
    if verdict.verdict == "refuted" and law.has_open_covariance(reduced):
        # Not every matrix is a covariance between two vectors, so the point may be no law.
        verdict = judge(with_arrays(reduced.where(reduced.condition, *law.factored())), clock)
        if verdict.verdict == "refuted":
            note = "; each vector x is E[x] + L[x] z, for a standard normal z"
            return dataclasses.replace(verdict, method=verdict.method + note)
    source = "means of polynomials, checked against their definition; then " * bool(verdict)
    return dataclasses.replace(verdict, method=source + verdict.method)


class _JointLaw:
    """The means and covariances of some vectors, as symbols, and the `conditions` on those."""

    def __init__(self, vectors: list[sp.MatrixSymbol], statements: list[Any]) -> None:
        if (matrix := next((x for x in vectors if x.cols != 1), None)) is not None:
            raise OutOfScope(f"the random matrix {matrix} must be written entry by entry")
        self.vectors = vectors
        self.means = {x: sp.MatrixSymbol(f"E[{x}]", *x.shape) for x in vectors}
        self.normal: set[sp.MatrixSymbol] = set()
        self.groups: list[set[sp.MatrixSymbol]] = []
        semidefinite = matrices.PROPERTIES["positive_semidefinite"]
        self.conditions = [semidefinite(self.covariance(x, x)) for x in vectors]
        for statement in statements:
            self._learn(statement)

    def _learn(self, statement: Any) -> None:
        x, *rest = statement.args
        if isinstance(statement, Independent) and rest and {x, *rest} <= set(self.vectors):
            self.groups.append({x, *rest})
            pairs = combinations(sorted({x, *rest}, key=str), 2)
            self.conditions += [_equal(self.covariance(*pair), sp.S.Zero) for pair in pairs]
            return
        if not (isinstance(statement, Distributed) and x in self.vectors):
            raise OutOfScope(f"{statement} cannot be used beside whole random vectors")
        name, *params = rest
        if x in self.normal:
            raise InputError("a variable is given two laws. Drop one of them.")
        if name.name != "Normal" or sp.Tuple(*params).has(*self.vectors):
            raise OutOfScope("the law of a vector must be Normal, with constant parameters")
        self.normal.add(x)
        try:
            self.conditions += map(_equal, (self.means[x], self.covariance(x, x)), params)
        except ValueError as error:
            raise InputError(
                f"{statement} needs a mean vector and a covariance matrix: {error}."
            ) from None

    def covariance(self, x: sp.MatrixSymbol, y: sp.MatrixSymbol) -> Any:
        if x.name > y.name:
            return self.covariance(y, x).T
        return sp.MatrixSymbol(f"Cov[{x}]" if x == y else f"Cov[{x}, {y}]", x.rows, y.rows)

    def has_open_covariance(self, claim: Claim) -> bool:
        """Say whether a claim holds a covariance of two vectors that is not assumed to be 0."""
        crosses = (self.covariance(*pair) for pair in combinations(self.vectors, 2))
        return any(
            claim.parts.has(c) and _equal(c, sp.S.Zero) not in claim.conditions for c in crosses
        )

    def factored(self) -> list[Any]:
        """Return equations that say of the covariances that they are those of one joint law."""
        factors = {x: sp.MatrixSymbol(f"L[{x}]", x.rows, _NOISE_SIZE) for x in self.vectors}
        pairs = ((x, y) for x, y in product(self.vectors, repeat=2) if x.name <= y.name)
        return [_equal(self.covariance(x, y), factors[x] * factors[y].T) for x, y in pairs]

    def without_moments(self, tree: Any) -> Any:
        """Return a typed tree with each moment as a formula in means and covariances."""

        def step(node: Any, args: list[Any]) -> Any:
            if isinstance(node, MatrixMoment):
                return args[0]
            if not isinstance(node, Moment):
                return None
            *operands, given = args
            if isinstance(node, Probability) or given is not sp.true:
                raise OutOfScope("events and conditions on random vectors cannot be worked out")
            f, h = operands[0], operands[-1]
            if isinstance(node, Mean):
                return self.means[f] if f in self.vectors else self._mean(f)
            if f in self.vectors and h in self.vectors:
                return self.covariance(f, h)
            f, h = (_centred(g, self._mean(g)) for g in (f, h))
            return self._mean(sp.MatMul(f, sp.Transpose(h)) if f.is_Matrix else f * h)

        return rebuild(tree, step)

    def _mean(self, f: Any) -> Any:
        if (degree := _degree(f, self.vectors)) > 2:
            self._require_normal_moments(f)
        f, constants = _with_plain_constants(f, self.vectors)
        try:
            form = self._by_derivatives(f.doit(), degree)
        except NotImplementedError:
            raise OutOfScope("the derivatives of a polynomial could not be taken") from None
        if not all(self._agrees(f, form, seed) for seed in range(_CHECKS)):
            raise OutOfScope("the exact and numeric means differ")
        return replace(form, constants)

    def _by_derivatives(self, f: Any, degree: int) -> Any:
        """The mean of a matrix F is the gradient by W of the mean of tr(WᵀF)."""
        present = [x for x in self.vectors if f.has(x)]
        weights = sp.MatrixSymbol("#W", *f.shape) if f.is_Matrix else None
        terms = [sp.Trace(weights.T * f) if weights is not None else f]
        for k in range(1, degree // 2 + 1):
            traces = (
                sp.Trace(self.covariance(y, x) * _derivative(_derivative(terms[-1], x), y))
                for x, y in product(present, repeat=2)
            )
            terms.append((sp.Add(*traces) / (2 * k)).doit())
        total = sp.Add(*terms)
        return replace(total if weights is None else _derivative(total, weights), self.means)

    def _require_normal_moments(self, f: Any) -> None:
        """Each moment in the mean of `f` must be that of one normal law."""
        present = [x for x in self.vectors if f.has(x)]
        if present[1:] and not any(set(present) <= group for group in self.groups):
            raise OutOfScope("a mean past the second degree needs its vectors to be independent")
        for x in present:
            if x not in self.normal and _degree(f, [x]) > 2:
                raise OutOfScope(f"a mean past the second degree needs a law, {x} ~ Normal(m, S)")

    def _agrees(self, f: Any, form: Any, seed: int) -> bool:
        """Write each vector as m + L z, multiply out, and take the normal moments of z."""
        rng, everything = random.Random(seed), sp.Tuple(f, form, *self.means.values())
        arrays = sorted(everything.atoms(sp.MatrixSymbol), key=str)
        numbers = sp.ordered(everything.atoms(sp.Symbol))
        values: dict[Any, Any] = {s: sp.Integer(2 + (k + seed) % 3) for k, s in enumerate(numbers)}

        def drawn(*shape: Any) -> sp.ImmutableMatrix:
            rows, cols = (int(sp.S(n).xreplace(values)) for n in shape)
            return trial_matrix(rows, cols, 0, rng)

        values |= {array: drawn(*array.shape) for array in arrays}
        factors = {x: drawn(x.rows, len(_NOISE)) for x in self.vectors}
        for x, y in product(self.vectors, repeat=2):
            values[self.covariance(x, y)] = factors[x] * factors[y].T
            values[x] = values[self.means[x]] + factors[x] * sp.ImmutableMatrix(_NOISE)
        outcomes, expected = (sp.flatten([explicit(g, values).doit()]) for g in (f, form))
        return [_normal_mean(entry) for entry in outcomes] == expected


def _equal(left: Any, right: Any) -> sp.Rel:
    return matrices.compare(left, right, "==")


def _centred(f: Any, mean: Any) -> Any:
    return sp.MatAdd(f, sp.MatMul(-1, mean)) if f.is_Matrix else f - mean


def _derivative(f: Any, x: sp.MatrixSymbol) -> Any:
    return differentiated(matrices.MatrixDerivative(f, x)).doit()


def _with_plain_constants(f: Any, vectors: list[sp.MatrixSymbol]) -> tuple[Any, dict[Any, Any]]:
    """Put a symbol for each constant part, which sympy then cannot rewrite. Return those parts."""
    masks: dict[Any, Any] = {}

    def masked(node: Any) -> Any:
        if node.is_Rational or isinstance(node, sp.MatrixSymbol | sp.Identity):
            return node
        if node.has(*vectors):
            return node.func(*map(masked, node.args))
        name = f"#{len(masks)}"
        mask = sp.MatrixSymbol(name, *node.shape) if node.is_Matrix else sp.Dummy(name, real=True)
        return masks.setdefault(node, mask)

    return masked(f), {mask: part for part, mask in masks.items()}


def _degree(f: Any, vectors: list[sp.MatrixSymbol]) -> int:
    if f in vectors or not f.has(*vectors):
        return int(f in vectors)
    if isinstance(f, sp.Mul | sp.Add | sp.Transpose | sp.Trace):
        return (sum if f.is_Mul else max)(_degree(arg, vectors) for arg in f.args)
    if isinstance(f, sp.Pow | sp.MatPow):
        base, power = f.args
        if base.is_Pow and base.exp == sp.S.Half:  # as in norm(x)^2
            base, power = base.base, power / 2
        if power.is_Integer and power >= 0:
            return int(power) * _degree(base, vectors)
    raise OutOfScope("a mean is worked out only for polynomials in whole random vectors")


def _normal_mean(polynomial: sp.Expr) -> sp.Expr:
    terms = sp.Poly(polynomial, *_NOISE).terms()
    moments = (sp.prod(0 if k % 2 else sp.factorial2(k - 1) for k in ks) for ks, _ in terms)
    return sp.Add(*(c * moment for (_, c), moment in zip(terms, moments, strict=True)))
