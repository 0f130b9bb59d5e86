"""The derivatives of a potential in x, in stable form, as the kernels take them.

The jet of a function is its gradient followed by its packed Hessian.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache

import sympy as sp

from symgeom.algebra.derivatives import branchwise, derivative
from symgeom.algebra.functions.nodes import Peak, Shift
from symgeom.codegen import Program, stabilize
from symgeom.convexity.split import Ridge, Split, T
from symgeom.gradient.pointwise.factors import Update, Vector
from symgeom.numeric.linalg import pairs

_CENTRE = 1e-200  # a squared norm below this counts as 0; its power −3/2 is still a double


def prepared(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Expr:
    """Return `expr` in the form that is safe to differentiate and then to evaluate."""
    return stabilize(branchwise(expr, variables, _CENTRE))


def jet(expr: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return the jet of a prepared expression."""
    g = [derivative(expr, x) for x in variables]
    return g + [derivative(g[i], variables[j]) for i, j in pairs(len(variables))]


@lru_cache(maxsize=1024)
def profile_jet(profile: sp.Expr) -> tuple[sp.Expr, ...]:
    """Return f′(T) and f″(T)."""
    return tuple(jet(prepared(profile, [T]), [T]))


def rest_jet(split: Split) -> list[sp.Expr]:
    """Return the jet of the terms that are neither quadratic nor ridges."""
    return jet(prepared(sp.Add(*split.rest), split.variables), split.variables)


def potential_jet(program: Program, split: Split) -> list[sp.Expr]:
    """Return g and the packed G, as values of `program`."""
    found = Jet(program, split)
    return [*found.gradient, *found.hessian]


class Jet:
    """g and G as values of a program, with the terms of G that have rank one kept apart.

    A ridge c·f(w·x) has the Hessian c f″ w wᵀ, so each profile is differentiated only once. Any
    other function of a sum s, such as a norm or a log-sum-exp, has F′ ∇∇s + F″ ∇s ∇sᵀ. `added` is
    the jet of further terms.
    """

    def __init__(self, program: Program, split: Split, added: Vector = ()) -> None:
        self._let = cache(lambda e: e if e.is_number else program.let(e))
        self._x, m = (x := split.variables), len(x)
        # A term is a pair of a weight and a value. The values of one weight are added first.
        self._terms: dict[tuple[int, ...], list[tuple[sp.Expr, sp.Expr]]] = defaultdict(list)
        self._outer: dict[tuple[sp.Expr, ...], list[tuple[sp.Expr, sp.Expr]]] = defaultdict(list)

        A = split.quadratic.applyfunc(self._stable)
        linear = [self._stable(b) + A.row(i).dot(x) for i, b in enumerate(split.linear)]
        rest = self._add_hessian(prepared(sp.Add(*split.rest), x), sp.S.One)
        keys = [*((i,) for i in range(m)), *pairs(m)]
        for part in linear + [A[pair] for pair in pairs(m)], rest, added:
            for key, value in zip(keys, part, strict=False):
                self._terms[key].append((sp.S.One, value))

        counts = Counter(_unsigned(ridge.weight)[1] for ridge in split.ridges)
        for ridge in split.ridges:
            w, t = tuple(map(self._stable, ridge.direction)), self._stable(ridge.argument(x))
            is_shared = counts[_unsigned(ridge.weight)[1]] > 1
            (weight, slope), bend = (
                self._weighted(ridge, f.xreplace({T: t}), is_shared)
                for f in profile_jet(ridge.profile)
            )
            for i, w_i in enumerate(w):
                self._terms[i,].append((weight, slope * w_i))
            self._add_outer(w, *bend)
        self.gradient = [self._total(self._terms[i,]) for i in range(m)]

    @cached_property
    def hessian(self) -> list[sp.Expr]:
        """The packed G."""
        terms = {pair: list(self._terms[pair]) for pair in pairs(len(self._x))}
        for u, parts in self._outer.items():
            weight, bend = parts[0] if len(parts) == 1 else (sp.S.One, self._total(parts))
            for i, j in terms:
                if u[i] != 0 != u[j]:
                    terms[i, j].append((weight, self._product(bend, u[i]) * u[j]))
        return list(map(self._total, terms.values()))

    def low_rank(self) -> tuple[Vector, list[Update]] | None:
        """Return G as a diagonal and updates, if each has more entries than there are updates."""
        m, rank = len(self._x), len(self._outer)
        others = (value for i, j in pairs(m) if i != j for _, value in self._terms[i, j])
        sizes = [sum(entry != 0 for entry in u) for u in self._outer]
        if m < 3 or any(value != 0 for value in others) or min(sizes, default=0) <= rank:
            return None
        diagonal = [self._total(self._terms[i, i]) for i in range(m)]
        updates: list[Update] = [(self._total(parts), u) for u, parts in self._outer.items()]
        return None if 0 in diagonal else (diagonal, updates)

    def _stable(self, expr: sp.Expr) -> sp.Expr:
        return self._let(stabilize(expr))

    def _product(self, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        """Name a product but for its number, which may merge with others."""
        number, rest = (a * b).as_coeff_Mul()
        return number * self._let(rest)

    def _weighted(self, ridge: Ridge, f: sp.Expr, is_shared: bool) -> tuple[sp.Expr, sp.Expr]:
        """Return c·f as a term. A weight c that no other ridge has is applied at once."""
        (k, f), (number, c) = f.as_coeff_Mul(), ridge.weight.as_coeff_Mul()
        # The number merges with a direction of numbers, and else with c.
        is_merged = all(w_i.is_number for w_i in ridge.direction) and not is_shared
        outer, inner = (k * number, 1) if is_merged else _unsigned(k * number)
        weight, value = self._let(inner * self._stable(c)), outer * self._let(f)
        return (weight, value) if is_shared else (sp.S.One, self._product(weight, value))

    def _total(self, terms: Iterable[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        groups = sp.sift(terms, lambda term: term[0])
        sums = {weight: sp.Add(*(value for _, value in group)) for weight, group in groups.items()}
        return self._let(sp.Add(*(s if c == 1 else c * self._let(s) for c, s in sums.items())))

    def _add_outer(self, u: tuple[sp.Expr, ...], weight: sp.Expr, bend: sp.Expr) -> None:
        places = [i for i, entry in enumerate(u) if entry != 0]
        if len(places) > 1:
            self._outer[u].append((weight, bend))
        elif places:
            (i,) = places
            self._terms[i, i].append((weight, self._product(bend, u[i]) * u[i]))

    def _add_hessian(self, expr: sp.Expr, scale: sp.Expr) -> list[sp.Expr]:
        """Add a multiple of the Hessian of a prepared expression to G, and return its gradient."""
        x, m, gradients, plain = self._x, len(self._x), [], []
        for term in sp.Add.make_args(expr):
            if (composed := _as_function_of_sum(term, x)) is None:
                plain.append(term)
                continue
            outer, s = composed
            # A shift cancels its own exponent exactly only if the two are the same formula.
            at = {T: s if outer.has(Shift, Peak) else self._let(s)}
            slope, bend = (self._product(f.xreplace(at), sp.S.One) for f in jet(outer, [T]))
            inner = self._add_hessian(s, self._product(scale, slope))
            gradients.append([slope * entry for entry in inner])
            # Without its number, ∇s is the same for all the terms in one norm.
            number = inner[0].as_coeff_Mul()[0] or sp.S.One
            u = tuple(self._let(entry / number) for entry in inner)
            self._add_outer(u, sp.S.One, number**2 * self._product(scale, bend))
        values = jet(sp.Add(*plain), x)
        for pair, value in zip(pairs(m), values[m:], strict=True):
            self._terms[pair].append((sp.S.One, scale * value))
        sums = (sp.Add(*terms) for terms in zip(values[:m], *gradients, strict=True))
        return [self._product(entry, sp.S.One) for entry in sums]


def _unsigned(expr: sp.Expr) -> tuple[int, sp.Expr]:
    return (-1, -expr) if expr.could_extract_minus_sign() else (1, expr)


def _as_function_of_sum(term: sp.Expr, x: Sequence[sp.Symbol]) -> tuple[sp.Expr, sp.Expr] | None:
    """Return F(T) and s, if the term is F(s) for a sum s in several variables."""
    sums = []

    @cache
    def varies(e: sp.Basic) -> bool:
        return not isinstance(e, Shift | Peak) and (e in x or any(map(varies, e.args)))

    @cache
    def outer(e: sp.Basic) -> sp.Basic:
        if not (e.args and varies(e)):
            return e
        varying, fixed = sp.sift(e.args, varies, binary=True)
        if e.is_Add and len(varying) > 1 and len(e.free_symbols.intersection(x)) > 1:
            sums.append(sp.Add(*varying))
            return sp.Add(T, *fixed)
        return e.func(*map(outer, e.args))

    found = outer(term)
    if len(set(sums)) != 1 or varies(found):
        return None
    # Outside its branch, ∇s might not be finite.
    return None if found.has(sp.Piecewise) and not sums[0].is_polynomial(*x) else (found, sums[0])
