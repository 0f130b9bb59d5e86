"""A quadratic that bounds the Hessian of each family of terms from below.

A term in a few affine forms goes to the scalar rules, with a variable for each form. The rules here
are for what has no fixed number of them: norms, log-sum-exp, and functions of a convex sum.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import sympy as sp

from symgeom.algebra.entries import Block
from symgeom.algebra.indices import least
from symgeom.convexity.domain import Domain
from symgeom.convexity.exact import Substitution, exact_split
from symgeom.convexity.indexed.terms import Term, Terms
from symgeom.convexity.interval import enclose, rational, span
from symgeom.convexity.parameter_conditions import ParameterConditions, known_sign
from symgeom.convexity.profiles.infimum import infimum
from symgeom.convexity.sizes import Unproved
from symgeom.convexity.split import Split, T, split_potential
from symgeom.convexity.terms.bounds import term_bounds
from symgeom.convexity.terms.composition import Rules

_RADIUS = sp.Dummy("r", real=True)


class Bound(NamedTuple):
    """A term is ½ min(alternatives) × form, summed over the indices, plus a convex remainder.

    The form is quadratic. It is semidefinite too, unless it is a product of two affine forms.
    """

    indices: tuple[sp.Symbol, ...]
    alternatives: tuple[sp.Expr, ...]
    form: sp.Expr
    is_product: bool = False


class Bounder:
    """The rules for one potential. Each raises `Unproved` if it does not apply.

    Attributes
    ----------
    required : ParameterConditions
        What the rules have assumed so far, in masks.
    definite : list of Expr
        The quadratic forms that they have assumed to be positive definite.
    """

    def __init__(self, terms: Terms, support: Mapping[Any, sp.Interval]) -> None:
        self.terms, self.support = terms, support
        self.definite: list[sp.Expr] = []
        nodes = sp.ordered(terms.psi.atoms(sp.Pow, sp.Function, sp.Indexed, sp.Sum, sp.Symbol))
        fixed = [Substitution()(terms.masked(node)) for node in nodes if not terms.degree(node)]
        params, covariates = terms.roles(terms.meanings)
        self.required = ParameterConditions(covariates=covariates)
        self.required.defined(fixed, params)

    def bounds(self, term: Term) -> list[Bound]:
        """Bound one family of terms."""
        indices, weight, body = term
        if self.terms.degree(body) <= 1:
            return []
        if self.terms.degree(body) == 2:
            return [Bound(indices, (2 * self._scalar(weight),), body, body.is_Mul)]
        routes = self._of_forms, self._of_norm, self._of_softmax, self._of_convex
        found = self.required.first(*(partial(route, weight, body) for route in routes))
        return [bound._replace(indices=indices) for bound in found]

    def convex(self, expr: sp.Expr) -> None:
        """Prove a sum convex."""
        for _, weight, body in self.terms.of(expr):
            if self.terms.degree(body) > 1:
                self._of_convex(weight, body)

    def loss(self, bound: Bound) -> Counter[Any]:
        """Return a ρ for each block, with |Σ form| ≤ Σ ρ |x|². It uses 2|ab| ≤ a² + b²."""
        loss: Counter[Any] = Counter()
        for indices, weight, body in self.terms.of(bound.form):
            if self.terms.degree(body) < 2:
                continue
            factors = body.args if body.is_Mul else (body.base, body.base)
            pair = [[t for t in self.terms.of(factor) if t.body != 1] for factor in factors]
            for own, other in pair, pair[::-1]:
                reach = sum(self._size(t.weight) * self._count(t.indices) for t in other)
                for entry in own:
                    free = _undetermined(entry.body, (*bound.indices, *indices, *entry.indices))
                    share = self._size(weight * entry.weight) * reach * self._count(free) / 2
                    loss[Block(entry.body).declared] += share
        return loss

    def _size(self, coefficient: sp.Expr) -> sp.Expr:
        is_of_sizes = all(s.is_Symbol and s.is_integer for s in coefficient.free_symbols)
        if self.terms.ranges_in(coefficient) or not is_of_sizes:
            raise Unproved
        return abs(self._scalar(coefficient))

    def _count(self, indices: Any) -> sp.Expr:
        count = sp.S.One
        for first, last in (self.terms.ranges[index] for index in indices):
            most = -least(first - last - 1, self.terms.ranges)
            count *= self.terms.masked(most) if most.is_nonnegative else abs(self._scalar(most))
        return count

    def _scalar(self, expr: sp.Expr) -> sp.Expr:
        return Substitution()(self.terms.masked(expr))

    def _split(self, expr: sp.Expr) -> Split:
        """Return a scalar formula in the affine leaves of `expr`, and in the radius."""
        leaves = self.terms.leaves(expr)
        if any(self.terms.degree(leaf) > 1 for leaf in leaves):
            raise Unproved
        radius, psi = [_RADIUS] * expr.has(_RADIUS), self.terms.masked(expr)
        sides = [*map(self._range, leaves), *[sp.S.Reals] * len(radius)]
        params, covariates = self.terms.roles(psi.free_symbols - {_RADIUS})
        split = split_potential(
            psi, [*map(self.terms.masked, leaves), *radius], params + covariates
        )
        return replace(exact_split(split), domain=Domain(tuple(sides), covariates=covariates))

    def _range(self, form: sp.Expr) -> sp.Interval:
        """Return an open interval with every value of an affine leaf."""
        if not isinstance(form, sp.Sum):
            return self.support[Block(form).declared]
        is_positive = all(
            self.terms.masked(weight).is_positive
            and (body == 1 or self._range(body).inf >= 0)
            and all(
                (self.terms.ranges[i][1] - self.terms.ranges[i][0]).is_nonnegative for i in over
            )
            for over, weight, body in self.terms.of(form)
        )
        return sp.Interval.open(0, sp.oo) if is_positive else sp.S.Reals

    def _scalar_bounds(self, split: Split) -> Iterator[tuple[tuple[sp.Expr, ...], sp.Expr]]:
        if any(split.quadratic):
            raise Unproved
        x = sp.Matrix(split.variables)
        for bound in list(term_bounds(split, self.required, merge=False)):
            if bound.alternatives:
                yield bound.alternatives, sp.Add(*(c * x.dot(w) ** 2 for c, w in bound.squares))

    def _of_forms(self, weight: sp.Expr, body: sp.Expr) -> list[Bound]:
        found = self._scalar_bounds(self._split(weight * body))
        return [Bound((), alternatives, self.terms.unmasked(form)) for alternatives, form in found]

    def _of_norm(self, weight: sp.Expr, body: sp.Expr) -> list[Bound]:
        """Bound f(r), for r² a sum of squares. Besides f″, G has f′/r, which is a mean of f″."""
        core, power, profile = self._as_norm(body)
        if power != 2:
            raise Unproved
        found = list(self._scalar_bounds(self._split(weight * profile)))
        self._require_norm(core)
        return [Bound((), options, form.coeff(_RADIUS**2) * core) for options, form in found]

    def _as_norm(self, body: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
        """Return the sum of p-th powers rᵖ on which alone `body` depends, p, and `body` in r."""
        for inner in self._inner_parts(body):
            shift, core = inner.as_independent(*self.terms.variables, as_Add=True)
            powers = {self._norm_power(term.body) for term in self.terms.of(core)}
            if len(powers) == 1 and (power := powers.pop()):
                profile = body.xreplace({inner: shift + abs(_RADIUS) ** power})
                if not profile.has(*self.terms.variables):
                    return core, power, profile
        raise Unproved

    def _norm_power(self, body: sp.Expr) -> sp.Expr | None:
        if self.terms.degree(body) == 2:
            return sp.Integer(2)
        base, power = body.as_base_exp()
        is_size = base.func is sp.Abs and power.is_number
        is_affine = self.terms.degree(base.args[0] if is_size else base) == 1
        is_norm = is_affine and (is_size or power.is_even) and (power - 1).is_positive
        return power if is_norm else None

    def _require_norm(self, core: sp.Expr) -> None:
        parts = list(self.terms.of(core))
        if any(part.body.is_Mul for part in parts):
            factors = (f for part in parts for f in sp.Mul.make_args(part.body))
            forms = (self.terms.of(f.as_base_exp()[0]) for f in factors)
            if any(t.body == 1 for form in forms for t in form) or self.terms.ranges_in(core):
                raise Unproved  # a form about another centre may have a negative minimum
            self.definite.append(core)
        for part in parts if core not in self.definite else ():
            self.required.nonnegative(self._scalar(part.weight))

    def _of_softmax(self, weight: sp.Expr, body: sp.Expr) -> list[Bound]:
        """Allow log Σ exp a negative weight. Its Hessian is a covariance, at most ½ Σ w wᵀ."""
        logs = self._logarithms(body)
        if any(self.terms.degree(log.body) > 1 for log in logs):
            raise Unproved
        form = sp.Add(*(self.terms.total(log.indices, log.body**2 / 2) for log in logs))
        return [Bound((), (sp.S.Zero, self._scalar(weight)), form)]

    def _logarithms(self, body: sp.Expr) -> list[Term]:
        """Return the logarithm of each term of the sum under a logarithm, up to a constant."""
        if body.func is not sp.log:
            raise Unproved
        logs = []
        for indices, weight, part in self.terms.of(body.args[0]):
            if part == body.args[0]:
                raise Unproved
            self.required.positive(self._scalar(weight))
            factors = (f.exp if f.func is sp.exp else sp.log(f) for f in sp.Mul.make_args(part))
            logs.append(Term(indices, sp.S.One, sp.Add(*factors)))
        return logs

    def _of_convex(self, weight: sp.Expr, body: sp.Expr) -> list[Bound]:
        if known_sign(self._scalar(weight)) == -1:
            weight, body = -weight, -body
        self.required.nonnegative(self._scalar(weight))
        rules = self._by_scalar_rules, self._by_norm, self._by_logarithms
        routes = [partial(rule, body) for rule in rules]
        routes += [partial(self._increasing, body, inner) for inner in self._inner_parts(body)]
        self.required.first(*routes)
        return []

    def _by_scalar_rules(self, body: sp.Expr) -> None:
        split = self._split(body)
        Rules(split.variables, self.required, split.domain).convex(self._scalar(body))

    def _by_logarithms(self, body: sp.Expr) -> None:
        """A sum of log-convex functions is log-convex."""
        for log in self._logarithms(body):
            self.convex(log.body)

    def _by_norm(self, body: sp.Expr) -> None:
        core, _, profile = self._as_norm(body)
        self._by_scalar_rules(profile)
        self._require_norm(core)

    def _inner_parts(self, body: sp.Expr) -> Iterator[sp.Expr]:
        for arg in () if isinstance(body, sp.Sum | sp.Indexed) else body.args:
            if arg.has(*self.terms.variables):
                yield from [arg] * isinstance(arg, sp.Expr)
                yield from self._inner_parts(arg)

    def _increasing(self, body: sp.Expr, inner: sp.Expr) -> None:
        """h(u) is convex if u is, and h is increasing and convex on the range of u."""
        if (outer := self._scalar(body.xreplace({inner: T}))).free_symbols != {T}:
            raise Unproved
        self.convex(inner)
        start = self._least(inner)
        if any(infimum(outer, order, start, closed=True).value < 0 for order in (2, 1)):
            raise Unproved

    def _least(self, expr: sp.Expr) -> sp.Expr:
        """Return a lower bound, under the conditions so far."""
        total = sp.S.Zero
        for indices, weight, body in self.terms.of(expr):
            size, low = self._scalar(weight), -sp.oo
            box = {self.terms.masked(leaf): self._span(leaf) for leaf in self.terms.leaves(body)}
            with suppress(Unproved):
                is_scalar = (shape := self._scalar(body)).free_symbols <= box.keys()
                low = rational(enclose(shape, box).a) if is_scalar else low
                low = sp.S.Zero if low < 0 and shape.is_nonnegative else low
            if size.is_number and not indices and (size > 0 or body == 1):
                total += size * low
            elif not (low >= 0 and (size.is_nonnegative or size in self.required.strict)):
                return -sp.oo
        return total

    def _span(self, leaf: sp.Expr) -> Any:
        if isinstance(leaf, sp.Sum):
            return span(self._least(leaf), sp.oo)
        return Domain((self._range(leaf),)).box([leaf])[leaf]


def _undetermined(entry: sp.Expr, indices: tuple[sp.Symbol, ...]) -> list[sp.Symbol]:
    """Return the indices that can still vary once the entry is fixed."""
    free, used = list(indices), set[sp.Symbol]()
    for form in getattr(entry, "indices", ()):
        held = [index for index in indices if form.diff(index).is_nonzero]
        if held and not form.has(*used):
            free.remove(held[-1])
        used |= form.free_symbols & set(indices)
    return free
