"""Write moments as polynomials in atoms: means of products that independence cannot split."""

from collections import defaultdict
from functools import partial, reduce
from typing import Any

import sympy as sp
from sympy.utilities.iterables import connected_components

from symgeom.algebra.statistics import Covariance, Mean, Moment, Probability, Variance
from symgeom.algebra.vocabulary import is_condition
from symgeom.verification.claims.rewriting import evaluated
from symgeom.verification.claims.typed import bind, rebuild
from symgeom.verification.moments.variables import OutOfScope, Variables
from symgeom.verification.prover.cases import regions_of

_MAX_POWER, _MAX_UNROLLED = 12, 12

#: The coefficient of each random product, and the ranges of the indices that it is summed over.
Terms = dict[tuple[sp.Expr, tuple[Any, ...]], sp.Expr]


class Indicator(sp.Expr):
    """``Indicator(relation)`` is 1 where the relation holds, and 0 elsewhere."""

    is_commutative = is_real = is_nonnegative = True
    is_number = False

    def _eval_power(self, exponent: sp.Expr) -> sp.Expr | None:
        return self if exponent.is_positive else None

    def _sympystr(self, printer: Any) -> str:
        return f"[{printer.doprint(self.args[0])}]"


def as_branches(tree: Any) -> Any:
    """Write each indicator as a `Piecewise`."""
    return tree.replace(Indicator, lambda event: sp.Piecewise((1, event), (0, True)))


def has_value(f: sp.Expr, condition: Any = sp.true) -> bool:
    """Say whether `f` is real and finite throughout. Elsewhere a proof would say nothing."""
    steps = f.atoms(Mean, sp.Piecewise, sp.Heaviside, sp.Max, sp.Min)
    masks = {node: sp.Dummy(real=True) for node in steps}
    parts = [part.xreplace(masks) for part in f.atoms(sp.Pow, sp.Function)]
    return all(region.is_regular(part) for region in regions_of(condition) for part in parts)


class Linearity:
    """Finds normal forms. `atoms` collects every mean that they take to exist, cancelled or not."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.atoms: dict[Mean, None] = {}
        self.forms: dict[Moment, sp.Expr] = {}

    def normal(self, tree: Any) -> Any:
        """Return a typed tree with each moment in normal form, and all else as it was."""

        def step(node: Any, args: list[Any]) -> sp.Expr | None:
            if isinstance(node, Moment) and node not in self.forms:
                self.forms[node] = self._moment(node, *evaluated(bind(sp.Tuple(*args))))
            return self.forms.get(node)

        return rebuild(tree, step)

    def _moment(self, node: Moment, *args: Any) -> sp.Expr:
        *operands, given = args
        mean = partial(self._conditional, given=given)
        if isinstance(node, Probability):
            return mean(self._indicator(*operands))
        if isinstance(node, Variance | Covariance):
            f, h = operands[0], operands[-1]
            return mean(f * h) - mean(f) * mean(h)
        return mean(*operands)

    def _conditional(self, f: sp.Expr, given: Any) -> sp.Expr:
        if given is sp.true:
            return self._mean(f, frozenset())
        if is_condition(given):
            event = self._indicator(given)
            _, varying = self._parts(f, frozenset())
            is_total = self._have_laws(self.variables.of(f)) or has_value(varying)
            # Outside the event f need not have a value, and then it has no mean to be split off.
            part = f * event if is_total else sp.Piecewise((f, given), (0, True))
            return self._mean(part, frozenset()) / self._mean(event, frozenset())
        known = frozenset(given if isinstance(given, sp.Tuple) else [given])
        if not all(self.variables.is_random(v) and not v.args for v in known):
            raise OutOfScope(f"only events and single variables can be given, not {given}")
        return self._mean(f, known)

    def _mean(self, f: sp.Expr, known: frozenset[Any]) -> sp.Expr:
        """Return E[f], given the `known` variables."""
        variables = self.variables.of(f)
        if len(variables) == 1 and self._have_laws(variables) and not (known or f.has(sp.Sum)):
            masked = f.xreplace({atom: sp.Dummy() for atom in f.atoms(Mean)})
            if not (masked.is_polynomial(*variables) or masked.has(Indicator)):
                constant, f = self._parts(f, known)  # its terms may have no means of their own
                return constant * self._atom(f, known)
        total = []
        for (product, ranges), c in self._terms(f, known).items():
            value = c * self._of_product(product, known)
            total.append(sp.Sum(value, *ranges) if ranges else value)
        return sp.Add(*total)

    def _have_laws(self, variables: frozenset[Any]) -> bool:
        return all(self.variables.law(v) is not None for v in variables)

    def _parts(self, product: sp.Expr, known: frozenset[Any]) -> tuple[sp.Expr, sp.Expr]:
        """Return the factors that are constant once `known` is given, and the others."""
        factors = sp.Mul.make_args(product)
        fixed, others = sp.sift(factors, lambda f: self.variables.of(f) <= known, binary=True)
        return sp.Mul(*fixed), sp.Mul(*others)

    def _terms(self, f: sp.Expr, known: frozenset[Any]) -> Terms:
        """Multiply out whatever is random, and nothing else."""
        of = partial(self._terms, known=known)
        if self.variables.of(f) <= known:
            return {(sp.S.One, ()): f}
        if f.is_Add:
            return _collected(pair for term in f.args for pair in of(term).items())
        if f.is_Mul:
            return reduce(_product, map(of, f.args))
        if f.is_Pow and f.exp.is_Integer and 1 < f.exp <= _MAX_POWER:
            return reduce(_product, (of(f.base) for _ in range(f.exp)))
        if isinstance(f, sp.Sum):
            return self._of_sum(f, known)
        if isinstance(f, sp.Piecewise) and not any(self.variables.of(v) for v, _ in f.args):
            rest = sp.Piecewise(*f.args[1:]) if f.args[1:] else sp.nan
            event = self._indicator(f.args[0].cond)
            return of(f.args[0].expr * event + rest * (1 - event))
        if isinstance(f, sp.exp | sp.Pow) and self.variables.of(f.exp):
            f = sp.expand_power_exp(f.base ** sp.expand_mul(f.exp, deep=False), deep=False)
        constant, product = self._parts(f, known)
        return {(product, ()): constant}

    def _of_sum(self, node: sp.Sum, known: frozenset[Any]) -> Terms:
        *inner, (old, first, last) = node.limits
        if not all(end.is_finite and not self.variables.of(end) for end in (first, last)):
            raise OutOfScope("a mean passes only under a sum whose ends are finite and not random")
        body = sp.Sum(node.function, *inner) if inner else node.function
        if first.is_Integer and last.is_Integer and 0 <= last - first < _MAX_UNROLLED:
            terms = (body.xreplace({old: sp.Integer(k)}) for k in range(first, last + 1))
            return self._terms(sp.Add(*terms), known)
        index = sp.Dummy("i", integer=True)
        found = self._terms(body.xreplace({old: index}), known)
        return {(f, (*ranges, (index, first, last))): c for (f, ranges), c in found.items()}

    def _of_product(self, product: sp.Expr, known: frozenset[Any]) -> sp.Expr:
        variables, factors = self.variables.of(product), sp.Mul.make_args(product)
        if not variables:
            return product
        if known:
            is_unrelated = any(
                all(self.variables.member(v, group) is not None for v in variables | known)
                for group in self.variables.groups
            )
            is_unrelated &= variables.isdisjoint(known)
            return self._mean(product, frozenset()) if is_unrelated else self._atom(product, known)
        if (towered := self._by_tower_law(product)) is not None:
            return towered
        for group in self.variables.groups:
            members = {
                f: {self.variables.member(v, group) for v in self.variables.of(f)} for f in factors
            }
            links = [(f, h) for f in factors for h in factors if members[f] & members[h]]
            blocks = connected_components((factors, links))
            if len(blocks) > 1 and not any(None in found for found in members.values()):
                return sp.Mul(*(self._of_product(sp.Mul(*block), known) for block in blocks))
        by_entry = sp.sift(factors, self.variables.of)
        is_apart = len(by_entry) > 1 and all(len(entries) == 1 for entries in by_entry)
        if is_apart and self.variables.is_sample(variables):
            return self._of_sample(
                {v: sp.Mul(*by_entry[frozenset([v])]) for v in sp.ordered(variables)}
            )
        return self._atom(product, known)

    def _of_sample(self, factors: dict[Any, sp.Expr]) -> sp.Expr:
        """Return the mean of a product over independent entries, whose indices may coincide."""
        (first, f), *others = factors.items()
        mean = partial(self._of_product, known=frozenset())
        if not others:
            return mean(f)
        rest = self._of_sample(dict(others))
        total, is_new = mean(f) * rest, sp.S.One
        for entry, h in others:
            is_same = sp.Mul(*map(sp.KroneckerDelta, first.args, entry.args))
            if first.args and entry.args and is_same != 0:
                moved = f.xreplace({first: entry})
                joint = self._of_sample(dict(others) | {entry: moved * h})
                total += is_new * is_same * (joint - mean(moved) * rest)
                is_new *= 1 - is_same
        return total

    def _by_tower_law(self, product: sp.Expr) -> sp.Expr | None:
        """Use E[u·E[v | Y]] = E[E[u | Y]·E[v | Y]], which is E[u·v] if u is a function of Y."""
        powers = [f.as_base_exp() for f in sp.Mul.make_args(product)]
        inner = [(base, n) for base, n in powers if isinstance(base, Mean)]
        if not inner or len({base.args[1] for base, _ in inner}) > 1:
            return None
        known = self.variables.of(inner[0][0])
        fixed, others = self._parts(product, known)
        if others != 1:
            return self._mean(fixed * self._mean(others, known), frozenset())
        if len(inner) == 1 and inner[0][1] == 1:
            return self._mean(product / inner[0][0] * inner[0][0].args[0], frozenset())
        return None

    def _atom(self, product: sp.Expr, known: frozenset[Any]) -> Mean:
        atom = Mean(product, sp.Tuple(*sp.ordered(known)) if known else sp.true)
        self.atoms[atom] = None
        return atom

    def _indicator(self, event: Any) -> sp.Expr:
        """Return a polynomial in the indicators of relations between a formula and 0."""
        of = self._indicator
        if not self.variables.of(event):
            return sp.Piecewise((1, event), (0, True))
        if isinstance(event, sp.And):
            return sp.Mul(*map(of, event.args))
        if isinstance(event, sp.Or):
            return 1 - sp.Mul(*(1 - of(part) for part in event.args))
        if isinstance(event, sp.Not | sp.Ne):
            return 1 - of(~event)
        if not isinstance(event, sp.Rel):
            raise OutOfScope(f"{event} is not an event")
        return self._without_kinks(event.lhs - event.rhs, event.func)

    def _without_kinks(self, gap: sp.Expr, kind: Any) -> sp.Expr:
        """Split an event on an absolute value, a maximum or a minimum into events on its parts."""
        for node in sp.Add.make_args(gap):
            c, kink = node.as_coeff_Mul()
            if not self.variables.of(kink) or not isinstance(kink, sp.Abs | sp.Max | sp.Min):
                continue
            if kind is not sp.Eq:
                values = [kink.args[0], -kink.args[0]] if isinstance(kink, sp.Abs) else kink.args
                needs_all = bool(kind(-c, 0)) != isinstance(kink, sp.Min)
                each = [self._without_kinks(gap - node + c * v, kind) for v in values]
                return sp.Mul(*each) if needs_all else 1 - sp.Mul(*(1 - part for part in each))
        return self._of_relation(kind(gap, 0, evaluate=False))

    def _of_relation(self, event: sp.Rel) -> sp.Expr:
        """Without a law, write every relation by < and =, so that complements cancel."""
        gap, kind = event.lhs, event.func
        if not self.variables.of(gap):
            return self._indicator(kind(gap, 0))
        if self._have_laws(self.variables.of(gap)):
            return Indicator(event)
        if gap.could_extract_minus_sign():
            gap, kind = -gap, event.reversed.func
        below, at = (Indicator(test(gap, 0, evaluate=False)) for test in (sp.Lt, sp.Eq))
        by_sign = {-1: below, 0: at, 1: 1 - below - at}
        return sp.Add(*(part for sign, part in by_sign.items() if kind(sign, 0)))


def _collected(pairs: Any) -> Terms:
    total: Terms = defaultdict(int)
    for key, c in pairs:
        total[key] += c
    return dict(total)


def _product(first: Terms, second: Terms) -> Terms:
    return _collected(
        ((f * h, (*ranges, *more)), a * b)
        for (f, ranges), a in first.items()
        for (h, more), b in second.items()
    )
