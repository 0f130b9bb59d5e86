"""A cheap normal form: a ratio of polynomials whose atoms are symbols and special functions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.polys.fields import FracElement, FracField
from sympy.polys.rings import PolyElement

from symgeom.algebra.assumptions import Bound, Facts

_Rewrite = Callable[[sp.Expr], sp.Expr]

_MOST_TERMS_TO_FACTOR = 40
_LONGEST_SHIFT = 50


def tidy(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """Return `expr` with everything cancelled that cancels by recurrences and laws of powers."""
    if expr.is_Atom:
        return expr
    if expr not in facts.memo:
        result = expr
        for _ in range(3):  # roots and I are atoms, and their squares show only in the next pass
            atoms = AtomField([result], facts)
            result = atoms.to_expr(atoms.elements[0])
            if not atoms.has_roots or not result.has(sp.Add):
                break
        facts.memo[expr] = result
    return facts.memo[expr]


class AtomField:
    """The field of rational functions in the atoms of some expressions.

    Attributes
    ----------
    elements : list
        The expressions, as members of `field`.
    """

    def __init__(self, exprs: Sequence[sp.Expr], facts: Facts) -> None:
        self._facts = facts
        canonical: _Rewrite = cache(lambda e: _canonical(e, canonical, facts))
        exprs = [canonical(expr) for expr in exprs]
        found: set[sp.Expr] = set()
        for expr in exprs:
            _collect_atoms(expr, found)
        # Where sqrt(a) is an atom, a is its square and no atom of its own; so too for exp(a/2).
        roots = _common_roots(found)
        self._atoms = sorted({root for root, _ in roots.values()}, key=sp.default_sort_key)
        self.has_roots = any(a is sp.I or a.as_base_exp()[1].as_coeff_Mul()[0] != 1 for a in found)
        self.field = FracField([f"a{i}" for i in range(len(self._atoms) or 1)], sp.ZZ)
        generators = dict(zip(self._atoms, self.field.ring.gens, strict=False))
        self._generators = {atom: generators[root] ** n for atom, (root, n) in roots.items()}
        # For r = sqrt(a² + b²) inside a function, r² = a² + b² decides most cancellations.
        self._relations: list[PolyElement] = []
        inside = {arg for atom in found if atom.is_Function for arg in atom.args}
        for root in sp.ordered(inside & found):
            if (
                root.is_Pow
                and root.exp == sp.S.Half
                and root.base.free_symbols <= found
                and root.base.is_Add
            ):
                with suppress(ValueError):  # the base is no polynomial in symbols
                    names = {s: self._generators[s].as_expr() for s in root.base.free_symbols}
                    base = self.field.ring(root.base.xreplace(names))
                    self._relations.append(base - self._generators[root] ** 2)
        self.elements = [self.field.new(*self._fraction(expr)) for expr in exprs]

    def to_expr(self, element: FracElement) -> sp.Expr:
        """Return a member of the field as a factored expression."""
        if not element:
            return sp.S.Zero
        reduced = self.field.new(*map(self._pythagoras, (element.numer, element.denom)))
        if len(reduced.numer) + len(reduced.denom) < len(element.numer) + len(element.denom):
            element = reduced
        factors = self._factors(element.numer) + [1 / f for f in self._factors(element.denom)]
        exponents = defaultdict(list)
        for factor in sp.Mul.make_args(sp.Mul(*factors)):
            base, exponent = (factor, sp.S.One) if factor.is_Number else factor.as_base_exp()
            exponents[base].append(exponent)
        return sp.Mul(
            *(b ** (tidy(sp.Add(*e), self._facts) if e[1:] else e[0]) for b, e in exponents.items())
        )

    def total(self, fractions: Iterable[tuple[PolyElement, PolyElement]]) -> FracElement:
        """Add pairs of numerator and denominator, over their least common denominator."""
        ring = self.field.ring
        by_denominator: dict[PolyElement, PolyElement] = defaultdict(lambda: ring.zero)
        for top, bottom in fractions:
            by_denominator[bottom] += top
        numer, denom = ring.zero, ring.one
        for bottom, top in by_denominator.items():
            _, own, other = denom.cofactors(bottom)
            numer, denom = numer * other + top * own, denom * other
        for relation in self._relations:
            numer, denom = numer.rem(relation), denom.rem(relation)
        return self.field.new(numer, denom)

    def _fraction(self, expr: sp.Expr) -> tuple[PolyElement, PolyElement]:
        ring = self.field.ring
        if expr.is_Rational:
            return ring(expr.p), ring(expr.q)
        if expr.is_Add:
            total = self.total(map(self._fraction, expr.args))
            return total.numer, total.denom
        if expr.is_Mul:
            numer, denom = ring.one, ring.one
            for top, bottom in map(self._fraction, expr.args):
                numer, denom = numer * top, denom * bottom
            return numer, denom
        base, n = _as_integer_power(expr)
        top, bottom = (
            (self._generators[base], ring.one) if base in self._generators else self._fraction(base)
        )
        return (top**n, bottom**n) if n > 0 else (bottom**-n, top**-n)

    def _pythagoras(self, polynomial: PolyElement) -> PolyElement:
        for atom, sine in self._generators.items():
            if isinstance(atom, sp.sin) and (cosine := self._generators.get(sp.cos(atom.args[0]))):
                polynomial = polynomial.rem(sine**2 + cosine**2 - 1)
        return polynomial

    def _factors(self, polynomial: PolyElement) -> list[sp.Expr]:
        if polynomial.is_ground:
            return [sp.Integer(polynomial.LC)]
        if len(polynomial) == 1:
            return [polynomial.as_expr(*self._atoms)]
        ring = polynomial.ring
        common = ring({tuple(map(min, zip(*polynomial, strict=True))): polynomial.content()})
        rest = polynomial.exquo(common)
        factors = [common.as_expr(*self._atoms)]
        for part, n in _split(rest):
            factor = part.as_expr(*self._atoms)
            is_short = len(part) <= 6 and factor.is_polynomial() and not factor.has(Bound)
            if is_short and self._facts.sign(factor) == -1:  # 1 - p, not p - 1
                factors.append(sp.S.NegativeOne**n)
                factor = -factor
            factors.append(factor**n)
        return factors


def _split(polynomial: PolyElement) -> list[tuple[PolyElement, int]]:
    """Return factors with their powers. Only small parts are factored in full, which is slow."""
    ring, degrees = polynomial.ring, polynomial.degrees()
    used = [i for i, degree in enumerate(degrees) if degree]
    if polynomial.LC < 0:
        return [(-ring.one, 1), *_split(-polynomial)]
    for i in used if len(polynomial) > 3 else ():
        coefficients = sorted((polynomial.coeff_wrt(i, n) for n in range(degrees[i] + 1)), key=len)
        content = ring.zero
        for coefficient in filter(None, coefficients):
            if len(content := content.gcd(coefficient)) == 1:
                break
        if len(content) > 1:
            return _split(content) + _split(polynomial.exquo(content))
    if not used or 1 in degrees or max(degrees) > 40 or len(polynomial) > _MOST_TERMS_TO_FACTOR:
        return [(polynomial, 1)]
    small = polynomial.set_ring(ring.clone([ring.symbols[i] for i in used]))
    scale, parts = small.factor_list() if len(used) <= 3 else small.sqf_list()
    return [(ring(scale), 1), *((part.set_ring(ring), n) for part, n in parts)]


def _as_integer_power(expr: sp.Expr) -> tuple[sp.Expr, int]:
    if not (expr.is_Pow or isinstance(expr, sp.exp)):
        return expr, 1
    base, exponent = expr.as_base_exp()
    n = exponent.as_coeff_Mul(rational=True)[0].p
    root = base ** (exponent / n)
    return (root, n) if exponent.is_Integer or not root.is_Mul else (expr, 1)


def _common_roots(atoms: set[sp.Expr]) -> dict[sp.Expr, tuple[sp.Expr, int]]:
    """Write each atom as a whole power of the finest root that it shares with others."""
    groups: dict[tuple[sp.Expr, sp.Expr], dict[sp.Expr, sp.Rational]] = defaultdict(dict)
    for atom in sp.ordered(atoms):
        base, exponent = atom.as_base_exp()
        share, rest = exponent.as_coeff_Mul(rational=True)
        groups[base, rest][atom] = share
    roots = {}
    for group in groups.values():
        finest = min(group, key=lambda atom: abs(group[atom]))
        for atom, share in group.items():
            n = share / group[finest]
            roots[atom] = (finest, int(n)) if n.is_Integer and n > 0 else (atom, 1)
    return roots


def _collect_atoms(expr: sp.Expr, found: set[sp.Expr]) -> None:
    if expr.is_Add or expr.is_Mul:
        for argument in expr.args:
            _collect_atoms(argument, found)
    elif expr.is_Pow and expr.exp.is_Integer:
        _collect_atoms(expr.base, found)
    elif not expr.is_Rational:
        found.add(_as_integer_power(expr)[0])


def _canonical(expr: sp.Expr, recurse: _Rewrite, facts: Facts) -> sp.Expr:
    """Rewrite one node so that equal quantities are built from equal atoms."""

    def flat(argument: sp.Expr) -> sp.Expr:
        return sp.expand_mul(tidy(argument, facts))

    if expr.is_Add or expr.is_Mul:
        return expr.func(*map(recurse, expr.args))
    if expr.is_Pow and expr.exp.is_Integer:
        return recurse(expr.base) ** expr.exp
    if expr.is_Pow or isinstance(expr, sp.exp):
        base, exponent = expr.as_base_exp()
        parts = []
        for factor in sp.Mul.make_args(facts.power(tidy(base, facts), exponent)):
            base, exponent = factor.as_base_exp()
            parts += [base**term for term in sp.Add.make_args(flat(exponent))]
        return sp.Mul(*parts)
    if isinstance(expr, sp.log):
        return facts.log(tidy(expr.args[0], facts))
    if isinstance(expr, sp.Abs):
        return (
            facts.power(tidy(expr.args[0], facts) ** 2, sp.S.Half) if expr.args[0].is_real else expr
        )
    if isinstance(expr, sp.sign) and (sign := facts.sign(expr.args[0])) is not None:
        return sp.Integer(sign)
    if isinstance(expr, HyperbolicFunction):
        return recurse(expr.rewrite(sp.exp))
    if isinstance(expr, (sp.beta, sp.factorial, sp.binomial)):
        return recurse(expr.rewrite(expr.func, sp.gamma))
    if isinstance(expr, (sp.gamma, sp.polygamma)):
        return _shifted(expr, flat(expr.args[-1]), facts)
    if isinstance(expr, (sp.besseli, sp.besselk)):
        return _bessel(expr.func, flat(expr.args[0]), tidy(expr.args[1], facts), recurse)
    if isinstance(expr, (sp.erf, sp.erfc, sp.sin, sp.cos, sp.expint, sp.uppergamma)):
        return expr.func(*(tidy(argument, facts) for argument in expr.args))
    return expr


def _shifted(function: sp.Expr, argument: sp.Expr, facts: Facts) -> sp.Expr:
    """Shift the argument of gamma or polygamma by their recurrence, without crossing a pole."""
    constant = argument.as_coeff_Add(rational=True)[0]
    n = int(sp.floor(constant))
    n -= next((i for i in range(4) if facts.sign(argument - n + i) == 1), 0)
    if abs(n) > _LONGEST_SHIFT:
        n = 0
    z = argument - n
    steps, direction = [z + i for i in range(min(n, 0), max(n, 0))], 1 if n > 0 else -1
    if isinstance(function, sp.gamma):
        return sp.gamma(z) * sp.Mul(*steps) ** direction
    order = function.args[0]
    jump = direction * (-1) ** order * sp.factorial(order)
    return sp.polygamma(order, z) + jump * sp.Add(*(step ** (-order - 1) for step in steps))


def _bessel(kind: type, order: sp.Expr, z: sp.Expr, recurse: _Rewrite) -> sp.Expr:
    """Reduce a modified Bessel function to the two lowest orders of its recurrence."""
    constant = order.as_coeff_Add(rational=True)[0]
    sign = 1 if kind is sp.besseli else -1
    if abs(order) == sp.S.Half:
        if kind is sp.besselk:
            return recurse(sp.sqrt(sp.pi / 2) / sp.sqrt(z) * sp.exp(-z))
        return recurse(sp.sqrt(2 / sp.pi) / sp.sqrt(z) * (sp.sinh(z) if order > 0 else sp.cosh(z)))
    if order.is_Rational and kind is sp.besselk and order < 0:
        return recurse(kind(-order, z))
    if 1 < constant <= _LONGEST_SHIFT:
        return recurse(kind(order - 2, z) - sign * 2 * (order - 1) / z * kind(order - 1, z))
    if -_LONGEST_SHIFT <= constant <= -1:
        return recurse(kind(order + 2, z) + sign * 2 * (order + 1) / z * kind(order + 1, z))
    return kind(order, z)
