"""Split a potential into a quadratic, ridge terms and a rest.

    ψ(x) = ½ xᵀA x + b·x + Σₖ cₖ fₖ(wₖ·x + oₖ) + Σ rest + constant

The certificate, the formulas and the kernels all start from this split, so that each distinct
profile f is differentiated and bounded once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symgeom.convexity.domain import WHOLE_SPACE, Domain, Ends

T = sp.Dummy("t", real=True)
"""The argument of every ridge profile."""

Polynomial = dict[tuple[int, ...], sp.Expr]
"""Coefficients by the sorted indices of the variables in a monomial."""


@dataclass(frozen=True)
class Ridge:
    """The term ``weight * profile(direction·x + offset)``. Any field may hold parameters."""

    weight: sp.Expr
    profile: sp.Expr
    direction: tuple[sp.Expr, ...]
    offset: sp.Expr

    @property
    def shape_symbols(self) -> set[sp.Symbol]:
        """The parameters that it holds outside its weight."""
        return sp.Tuple(self.profile, self.offset, *self.direction).free_symbols - {T}

    @property
    def axes(self) -> set[int]:
        """The indices of the variables that it holds."""
        return {i for i, w in enumerate(self.direction) if w != 0}

    @property
    def lead(self) -> sp.Expr:
        """The first entry of the direction that is not 0."""
        return next(w for w in self.direction if w != 0)

    def argument(self, variables: Sequence[sp.Symbol]) -> sp.Expr:
        """Return w·x + o."""
        products = (w * x for w, x in zip(self.direction, variables, strict=True) if w != 0)
        return sp.Add(*products, self.offset)

    def term(self, variables: Sequence[sp.Symbol]) -> sp.Expr:
        """Return the term as a function of the variables."""
        return self.weight * self.profile.xreplace({T: self.argument(variables)})


@dataclass(frozen=True)
class Split:
    """A potential, up to a constant, as ½ xᵀ`quadratic` x + `linear`·x + `ridges` + `rest`."""

    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    quadratic: sp.ImmutableMatrix
    linear: tuple[sp.Expr, ...]
    ridges: tuple[Ridge, ...]
    rest: tuple[sp.Expr, ...]
    domain: Domain = WHOLE_SPACE

    def range_of(self, ridge: Ridge) -> Ends:
        """Return an open interval with every value of a ridge's argument on the support."""
        return self.domain.range_of(ridge.direction, ridge.offset)

    def plus(self, psi: sp.Expr) -> "Split":
        """Return the split with the terms of `psi` added."""
        if psi == 0:
            return self
        more = split_potential(psi, self.variables, ())
        return replace(
            self,
            quadratic=self.quadratic + more.quadratic,
            linear=tuple(a + b for a, b in zip(self.linear, more.linear, strict=True)),
            ridges=self.ridges + more.ridges,
            rest=self.rest + more.rest,
        )

    def formula(self) -> sp.Expr:
        """Return the sum of the terms that G depends on."""
        x = sp.Matrix(self.variables)
        ridges = (ridge.term(self.variables) for ridge in self.ridges)
        return sp.Add(x.dot(self.quadratic * x) / 2, *ridges, *self.rest)

    def parts(self) -> list[sp.Expr]:
        """Return the entries of the quadratic, the fields of the ridges, and the rest."""
        fields = (e for r in self.ridges for e in (r.weight, r.profile, r.offset, *r.direction))
        return [*self.quadratic.flat(), *fields, *self.rest]


def split_potential(
    psi: sp.Expr, variables: Sequence[sp.Symbol], params: Sequence[sp.Symbol]
) -> Split:
    """Sort the terms of `psi`, whose symbols are real, by their kind."""
    reader = _Reader(variables)
    coefficients = defaultdict(list)
    ridges, rest = [], []
    for weight, term in reader.terms(psi, sp.S.One):
        if (polynomial := reader.polynomial(term, 2)) is not None:
            for monomial, value in polynomial.items():
                coefficients[monomial].append(weight * value)
        elif (ridge := reader.ridge(weight, term)) is not None:
            ridges.append(ridge)
        else:
            rest.append(weight * term)

    m = len(variables)
    linear = tuple(sp.Add(*coefficients[i,]) for i in range(m))
    pairs = {key: sp.Add(*terms) for key, terms in coefficients.items() if len(key) == 2}
    entries = {(i, j): value * (2 if i == j else 1) for (i, j), value in pairs.items()}
    entries |= {(j, i): value for (i, j), value in entries.items()}
    quadratic = sp.ImmutableMatrix.from_dok(m, m, entries)
    return Split(tuple(variables), tuple(params), quadratic, linear, tuple(ridges), tuple(rest))


class _NotRidge(Exception):
    """A term varies along two directions."""


class _Reader:
    """Reads the dependence of expressions on the variables, without expanding them."""

    def __init__(self, variables: Sequence[sp.Symbol]) -> None:
        self.index = {x: i for i, x in enumerate(variables)}
        self._varies: dict[sp.Basic, bool] = {}

    def varies(self, expr: sp.Basic) -> bool:
        if not expr.args:
            return expr in self.index
        if expr not in self._varies:
            self._varies[expr] = any(self.varies(arg) for arg in expr.args)
        return self._varies[expr]

    def terms(self, expr: sp.Expr, weight: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Yield each varying term with its constant factor, distributing those over sums."""
        for term in filter(self.varies, sp.Add.make_args(expr)):
            varying, fixed = sp.sift(sp.Mul.make_args(term), self.varies, binary=True)
            if len(varying) == 1 and varying[0].is_Add:
                yield from self.terms(varying[0], sp.Mul(weight, *fixed))
                continue
            k, others = sp.Mul(weight, *fixed).as_coeff_Mul()
            if k.is_Float and not 1e-3 < abs(k) < 1e3 and all(f.func is sp.exp for f in varying):
                # k may be past the range of a double
                yield sp.sign(k) * others, sp.Mul(abs(k), *varying)
            else:
                yield k * others, sp.Mul(*varying)

    def polynomial(self, expr: sp.Basic, degree: int) -> Polynomial | None:
        """Return the coefficients of `expr` if it is a polynomial of at most this degree."""
        if not self.varies(expr):
            return {(): expr} if isinstance(expr, sp.Expr) else None
        if expr.is_Symbol:
            return {(self.index[expr],): sp.S.One}
        squared = expr.is_Pow and expr.exp.is_Number and (expr.exp - 2).is_zero
        if not (expr.is_Add or expr.is_Mul or squared):
            return None
        result: Polynomial = {} if expr.is_Add else {(): sp.S.One}
        for arg in (expr.base, expr.base) if squared else expr.args:
            if (part := self.polynomial(arg, degree)) is None:
                return None
            if not expr.is_Add:
                if max(map(len, result)) + max(map(len, part)) > degree:
                    return None
                pairs = [
                    (tuple(sorted(i + j)), a * b)
                    for i, a in result.items()
                    for j, b in part.items()
                ]
                result = {}
            for monomial, value in part.items() if expr.is_Add else pairs:
                result[monomial] = result[monomial] + value if monomial in result else value
        return result

    def ridge(self, weight: sp.Expr, term: sp.Expr) -> Ridge | None:
        """Return `term` as a ridge if it depends on x through one affine form."""
        forms: list[Polynomial] = []
        try:
            profile = self._profile(term, forms)
        except _NotRidge:
            return None
        direction = tuple(forms[0].get((i,), sp.S.Zero) for i in range(len(self.index)))
        return Ridge(weight, profile, direction, forms[0].get((), sp.S.Zero))

    def _profile(self, expr: sp.Basic, forms: list[Polynomial]) -> sp.Basic:
        if not self.varies(expr):
            return expr
        if (form := self.polynomial(expr, 1)) is not None:
            return _along_first(form, forms)
        args = list(expr.args)
        if expr.is_Add:
            affine, args = sp.sift(args, lambda a: self.polynomial(a, 1) is not None, binary=True)
            args.append(sp.Add(*affine))
        elif expr.is_Mul and (form := self._exponent(expr)) is not None:
            return sp.exp(_along_first(form, forms), evaluate=False)
        return expr.func(*(self._profile(arg, forms) for arg in args))

    def _exponent(self, product: sp.Mul) -> Polynomial | None:
        """Read k·exp(s)·exp(t) as exp(log k + s + t): sympy moves a float out of an exponent."""
        k, factors = product.as_coeff_Mul()
        powers = sp.Mul.make_args(factors)
        if not (k == 1 or (k.is_Float and k > 0)) or any(p.func is not sp.exp for p in powers):
            return None
        return self.polynomial(sp.Add(sp.log(k), *(p.args[0] for p in powers), evaluate=False), 1)


def _along_first(form: Polynomial, forms: list[Polynomial]) -> sp.Expr:
    """Write an affine form in terms of T, which stands for the first form of its term."""
    forms.append(form)
    first = forms[0]
    if form == first:
        return T
    keys = set(first) - {()}
    if keys != set(form) - {()}:
        raise _NotRidge
    ratios = {form[key] / first[key] for key in keys}
    scale = ratios.pop()
    if ratios or not scale.is_number:  # a ratio of parameters may have a pole
        raise _NotRidge
    return scale * T + form.get((), 0) - scale * first.get((), 0)
