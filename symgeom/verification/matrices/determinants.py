"""Determinants as atoms, tied by det(P Q) = det P det Q and det(I + L R) = det(I + R L)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import sympy as sp

from symgeom.algebra.vocabulary import determinant
from symgeom.verification.claims.typed import held
from symgeom.verification.matrices.groebner import Algebra, Polynomial, Word, factors, rank

_MAX_ATOMS, _MAX_RANK = 80, 4
_RANK = 1000  # above every trace, so that a determinant is written in traces and not the reverse


class _Known(NamedTuple):
    matrix: Polynomial
    size: Any
    atom: sp.Dummy


class Determinants:
    """The determinants of one algebra, and the powers cⁿ that they bring in."""

    def __init__(self, algebra: Algebra, sizes: set[sp.Symbol]) -> None:
        self.algebra, self.scalars, self.sizes = algebra, algebra.scalars, sizes
        self.known: dict[Any, _Known] = {}
        self.derived: set[sp.Dummy] = set()  # the atoms that only the laws brought in
        self.powers: dict[sp.Expr, sp.Dummy] = {}

    def power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr | None:
        """Return a power whose exponent is linear in the sizes, as a product of atoms."""
        terms = sp.expand(exponent).as_coefficients_dict()
        if not all(
            k.is_Integer and abs(k) < 100 and n in {1, *self.sizes} for n, k in terms.items()
        ):
            return None
        base = self.scalars.normal(base)
        if min(terms.values()) < 0 and not self.scalars.can_divide(base):
            return None
        return sp.Mul(*(self._power(base, n) ** k for n, k in terms.items()))

    def _power(self, base: sp.Expr, size: Any) -> sp.Expr:
        if size == 1 or base == 0:
            return base
        parts = factors(base)
        number = sp.cancel(base / sp.Mul(*(f**k for f, k in parts)))
        parts += [(sp.Integer(p), k) for p, k in sp.factorrat(number, limit=1000).items()]
        return sp.Mul(*(self._atom_for_power(f, size) ** k for f, k in parts))

    def _atom_for_power(self, base: sp.Expr, size: sp.Symbol) -> sp.Dummy:
        if (tree := held(sp.Pow, base, size)) not in self.powers:
            atom = self.powers[tree] = sp.Dummy("p", real=True, positive=base.is_positive or None)
            self.scalars.bases[atom] = base
            if base == -1:
                self.scalars.equate(atom**2 - 1)
        return self.powers[tree]

    def _scaling(self, factor: sp.Expr, size: Any) -> sp.Expr:
        if (power := self.power(factor, sp.S(size))) is None:
            raise NotImplementedError(size)
        return power

    def of(self, p: Polynomial, size: Any, **facts: bool) -> sp.Expr:
        """Return the determinant of a reduced polynomial."""
        if p.keys() <= {()}:
            return self._scaling(p[()], size) if p else sp.S.Zero
        if len(p) == 1:
            ((word, c),) = p.items()
            parts = [word[a:b] for a, b in pairwise(self.algebra.cuts(word, size))]
            if parts[1:] or c != 1:
                terms = (self.of({part: sp.S.One}, size) for part in parts)
                return self._scaling(c, size) * sp.Mul(*terms)
        key = frozenset(p.items())
        if key not in self.known:
            atom = self.scalars.atom(_RANK, **facts)
            self.known[key] = _Known(p, size, atom)
        return self.known[key].atom

    def settle(self) -> None:
        """Apply the laws to each determinant, and to those that this brings in."""
        algebra = self.algebra
        given = [known for known in self.known.values() if known.atom not in self.derived]
        if not given:
            return
        multipliers = [(p, size) for p, size, _ in given]
        for letter, p in algebra.inverses.items():
            size = algebra.shapes[letter][0]
            pair = [algebra.sum((1, p)), algebra.reduced([((letter,), sp.S.One)])]
            values = [self.of(q, size) for q in pair]
            for value in values:
                self.scalars.exclude_zero(value)
            self.scalars.equate(sp.Mul(*values) - 1)
            multipliers += [(q, size) for q in (*pair, *map(algebra.transposed, pair))]
        for p, size, atom in given:
            self._multiply(p, size, atom, [q for q, other in multipliers if other == size])
        done: set[Any] = set()
        while (todo := [k for k in self.known if k not in done]) and len(done) < _MAX_ATOMS:
            done.update(todo)
            for p, size, atom in map(self.known.__getitem__, todo):
                p = algebra.sum((1, p))
                for q in (p, algebra.transposed(p)):
                    self.scalars.equate(atom - self.of(q, size))
                for left, right in self._exchanges(p, size):
                    self.scalars.equate(left * atom - right)
        self.derived |= {k.atom for k in self.known.values()} - {k.atom for k in given}

    def _multiply(self, p: Polynomial, size: Any, atom: Any, others: list[Polynomial]) -> None:
        """Use the product law where the product is known, or has the form c I + L R."""
        for q in others:
            for product in (self.algebra.product(p, q), self.algebra.product(q, p)):
                is_short = () in product and len(product) <= len(p)
                if is_short or frozenset(product.items()) in self.known:
                    self.scalars.equate(atom * self.of(q, size) - self.of(product, size))

    def _exchanges(self, p: Polynomial, size: Any) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Yield scalars a and b with a det p = b, by scaling p and by writing it as c I + L R."""
        if not (rest := {word: c for word, c in p.items() if word}):
            return
        lead = max(rest, key=rank)
        if p[lead] != 1 and self.scalars.can_divide(p[lead]):
            monic = self.of(self.algebra.sum((1 / p[lead], p)), size)
            yield sp.S.One, self._scaling(p[lead], size) * monic
        if (c := p.get(())) is None:
            return
        if all(word[0] == lead[0] for word in rest) and 1 not in self.algebra.sizes(lead):
            inner = self.algebra.shapes[lead[0]][1]
            turned = self.algebra.reduced([((), c), *((w[1:] + w[:1], k) for w, k in rest.items())])
            yield self._scaling(c, inner), self._scaling(c, size) * self.of(turned, inner)
        if (gram := self._through_scalars(rest)) is not None:
            small = determinant(sp.ImmutableMatrix(c * sp.eye(gram.rows) + gram))
            yield c**gram.rows, self._scaling(c, size) * small

    def _through_scalars(self, p: Polynomial) -> Any:
        """Return R L, for a sum of columns times rows that is written as L R."""
        rows: dict[Word, Polynomial] = {}
        for word, c in p.items():
            if not (cuts := self.algebra.cuts(word, 1)):
                return None
            rows.setdefault(word[: cuts[0]], {})[word[cuts[0] :]] = c
        if len(rows) > _MAX_RANK:
            return None
        products = [[self.algebra.product(r, {u: sp.S.One}) for u in rows] for r in rows.values()]
        return sp.Matrix([[product.get((), 0) for product in row] for row in products])
