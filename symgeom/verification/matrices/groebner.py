"""Polynomials in matrices that do not commute, reduced by a Gröbner basis of their relations.

A letter is a matrix with a shape, a word is a product, and a polynomial maps words to scalar
coefficients. Every rule follows from the given relations by the laws of a ring, so a polynomial
that reduces to nothing is zero at every size. The basis may be infinite, and is completed only up
to a degree.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import Any

import sympy as sp

Word = tuple[int, ...]
Polynomial = dict[Word, sp.Expr]

MAX_RULES, MAX_TERMS = 400, 3000


class Scalars:
    """Rational functions of atoms, such as traces, with the equations that are known of them.

    Nothing is divided by unless it is known not to be 0, or is a polynomial in `free` symbols.
    These occur in no assumed equation, so what holds for almost all their values holds, by
    continuity, wherever it is defined. `is_generic` records that this argument was needed.
    """

    def __init__(self, free: Iterable[sp.Symbol]) -> None:
        self.free, self.is_generic = set(free), False
        self.atoms: dict[sp.Dummy, Any] = {}  # each with its rank: the highest is eliminated first
        self.solved: dict[sp.Dummy, sp.Expr] = {}
        self.unsolved: list[sp.Expr] = []
        self.nonzero: set[sp.Expr] = set()
        self.bases: dict[sp.Expr, sp.Expr] = {}  # of the atoms that stand for powers

    def atom(self, rank: int, **facts: bool | None) -> sp.Dummy:
        atom = sp.Dummy("s", real=True, **{fact: True for fact in facts if facts[fact]})
        self.atoms[atom] = rank, len(self.atoms)
        return atom

    def normal(self, value: sp.Expr) -> sp.Expr:
        value = value if value.is_Rational else value.xreplace(self.solved)
        return value if value.is_Atom else sp.cancel(value)

    def exclude_zero(self, value: sp.Expr) -> None:
        self.nonzero.update(factor for factor, _ in factors(self.normal(value)))

    def can_divide(self, value: sp.Expr) -> bool:
        if value.is_Rational:
            return bool(value)
        parts = (self.bases.get(factor, factor) for factor, _ in factors(value))
        doubtful = [f for f in parts if not (f in self.nonzero or f.is_nonzero)]
        if not all(factor.free_symbols <= self.free for factor in doubtful):
            return False
        self.is_generic |= bool(doubtful)
        return True

    def equate(self, value: sp.Expr) -> None:
        """Learn that `value` is 0, and solve for an atom in which it is linear."""
        if (value := self.normal(value).as_numer_denom()[0]) == 0:
            return
        atoms = value.free_symbols & self.atoms.keys()
        for atom in sorted(atoms, key=self.atoms.__getitem__, reverse=True):
            slope = value.diff(atom)
            if not slope.has(atom) and self.can_divide(slope):
                self._substitute({atom: sp.cancel(atom - value / slope)})
                return
        if value not in self.unsolved:
            self.unsolved.append(value)

    def _substitute(self, change: dict[sp.Dummy, sp.Expr]) -> None:
        self.solved = {a: sp.cancel(v.xreplace(change)) for a, v in self.solved.items()} | change
        for value in [value for value in self.nonzero if value.has(*change)]:
            self.exclude_zero(value)
        waiting, self.unsolved = self.unsolved, []
        for value in waiting:
            self.equate(value)

    def is_zero(self, value: sp.Expr) -> bool:
        top = self.normal(value).as_numer_denom()[0]
        if top.is_number or not self.unsolved:
            return bool(top == 0)
        names = sp.ordered(sp.Tuple(top, *self.unsolved).free_symbols)
        return sp.groebner(self.unsolved, *names, order="grevlex", domain=sp.QQ).contains(top)


def factors(value: sp.Expr) -> list[tuple[sp.Expr, int]]:
    """Return the irreducible factors of a rational function that are not numbers, with powers."""
    top, bottom = value.as_numer_denom()
    return [*sp.factor_list(top)[1], *((f, -k) for f, k in sp.factor_list(bottom)[1])]


def rank(word: Word) -> tuple[int, Word]:
    """Order words by length, and then by their letters."""
    return len(word), word


class Algebra:
    """Letters, and the rules that rewrite a word as lower ones. A 1 × 1 word becomes a scalar."""

    def __init__(self, scalars: Scalars) -> None:
        self.scalars = scalars
        self.shapes: list[tuple[Any, Any]] = []
        self.transposes: list[int] = []
        self.semidefinite: set[int] = set()
        self.inverses: dict[int, Polynomial] = {}  # what a letter is the inverse of
        self.words: dict[sp.Dummy, Word] = {}  # the word of which an atom is the trace
        self.rules: dict[Word, Polynomial] = {}
        self.overlaps: list[tuple[int, int, Word, Word]] = []
        self.serial = count()

    def letter(self, rows: Any, cols: Any, is_symmetric: bool = False) -> int:
        first = len(self.shapes)
        self.shapes += [(rows, cols)] if is_symmetric else [(rows, cols), (cols, rows)]
        self.transposes += [first] if is_symmetric else [first + 1, first]
        return first

    def reversed(self, word: Word) -> Word:
        return tuple(self.transposes[letter] for letter in word[::-1])

    def rotations(self, word: Word) -> list[Word]:
        """Return the words that have the same trace."""
        return [w[i:] + w[:i] for w in (word, self.reversed(word)) for i in range(len(word))]

    def transposed(self, p: Polynomial) -> Polynomial:
        return self.reduced((self.reversed(word), c) for word, c in p.items())

    def sum(self, *terms: tuple[Any, Polynomial]) -> Polynomial:
        """Return a linear combination, given as pairs of a scalar and a polynomial."""
        return self.reduced((word, k * c) for k, p in terms for word, c in p.items())

    def product(self, *polynomials: Polynomial) -> Polynomial:
        result: Polynomial = {(): sp.S.One}
        for p in polynomials:
            result = self.reduced((u + v, a * b) for u, a in result.items() for v, b in p.items())
        return result

    def sizes(self, word: Word) -> list[Any]:
        """Return the sizes through which a product passes, from its rows to its columns."""
        return [self.shapes[x][0] for x in word] + [self.shapes[x][1] for x in word[-1:]]

    def cuts(self, word: Word, size: Any) -> list[int]:
        return [place for place, found in enumerate(self.sizes(word)) if found == size]

    def is_semidefinite(self, word: Word) -> bool:
        """Say whether a word has the form uᵀu, or uᵀG u for a semidefinite letter G."""
        half = len(word) // 2
        middle, right = word[half : len(word) - half], word[len(word) - half :]
        left, mirrored = word[:half], self.reversed(right)
        if not set(middle) <= self.semidefinite or self.sizes(left) != self.sizes(mirrored):
            return False
        return not self.reduced([(left, sp.S.One), (mirrored, sp.S.NegativeOne)])

    def reduced(self, terms: Iterable[tuple[Word, sp.Expr]]) -> Polynomial:
        """Return the sum of these terms, rewritten until no rule applies, highest word first."""
        todo: Polynomial = {}
        for word, c in terms:
            todo[word] = todo.get(word, sp.S.Zero) + c
        done = {}
        while todo:
            if len(todo) > MAX_TERMS:
                raise NotImplementedError("too many terms")
            word = max(todo, key=rank)
            if (c := self.scalars.normal(todo.pop(word))) == 0:
                continue
            if (place := self._match(word) or self._new_scalar(word)) is None:
                done[word] = c
                continue
            start, end = place
            for middle, k in self.rules[word[start:end]].items():
                lower = word[:start] + middle + word[end:]
                todo[lower] = todo.get(lower, sp.S.Zero) + c * k
        return done

    def _match(self, word: Word) -> tuple[int, int] | None:
        for length in range(1, len(word) + 1):
            for start in range(len(word) - length + 1):
                if word[start : start + length] in self.rules:
                    return start, start + length
        return None

    def _new_scalar(self, word: Word) -> tuple[int, int] | None:
        """Give a 1 × 1 part of a word an atom, which its transpose shares."""
        if (place := next(pairwise(self.cuts(word, 1)), None)) is None:
            return None
        loop = word[slice(*place)]
        atom = self.scalars.atom(len(loop), nonnegative=self.is_semidefinite(loop))
        self.words[atom] = loop
        self._add_rule(loop, {(): atom})
        mirrored = self.reversed(loop)
        if self._match(mirrored) is None:
            self._add_rule(mirrored, {(): atom})
        else:
            self.scalars.equate(self.reduced([(mirrored, sp.S.One)]).get((), 0) - atom)
        return place

    def relate(self, p: Polynomial) -> None:
        """Learn that a polynomial is 0, and so its transpose too."""
        self._learn(p.items())
        self._learn((self.reversed(word), c) for word, c in p.items())

    def _learn(self, terms: Iterable[tuple[Word, sp.Expr]]) -> None:
        waiting = [list(terms)]
        while waiting:
            if not (p := self.reduced(waiting.pop())):
                continue
            lead = max(p, key=rank)
            if not lead:
                self.scalars.equate(p[lead])
            elif self.scalars.can_divide(pivot := p.pop(lead)):
                for word in [word for word in self.rules if _contains(word, lead)]:
                    waiting.append([(word, sp.S.NegativeOne), *self.rules.pop(word).items()])
                rest = {word: self.scalars.normal(-c / pivot) for word, c in p.items()}
                self._add_rule(lead, rest)
                waiting += self._other_side(lead, rest)

    def _other_side(self, lead: Word, rest: Polynomial) -> Iterator[list[tuple[Word, sp.Expr]]]:
        """For square matrices, and for no others, A B = c I gives B A = c I."""
        cuts = self.cuts(lead, self.shapes[lead[0]][0])[1:-1] if rest.keys() == {()} else []
        for cut in cuts if cuts and self.scalars.can_divide(rest[()]) else []:
            yield [(lead[cut:] + lead[:cut], sp.S.NegativeOne), ((), rest[()])]

    def _add_rule(self, lead: Word, rest: Polynomial) -> None:
        self.rules[lead] = rest
        for other in self.rules:
            for left, right in dict.fromkeys([(lead, other), (other, lead)]):
                for shared in range(1, min(len(left), len(right))):
                    if left[-shared:] == right[:shared]:
                        degree = len(left) + len(right) - shared
                        heapq.heappush(self.overlaps, (degree, next(self.serial), left, right))

    def complete(self, degree: int) -> None:
        """Rewrite each word in which two rules overlap in both ways, and equate the results."""
        while self.overlaps and self.overlaps[0][0] <= degree and len(self.rules) < MAX_RULES:
            length, _, left, right = heapq.heappop(self.overlaps)
            if left in self.rules and right in self.rules:
                tail, head = right[len(left) - length :], left[: length - len(right)]
                first = [(word + tail, c) for word, c in self.rules[left].items()]
                self._learn(first + [(head + word, -c) for word, c in self.rules[right].items()])


def _contains(word: Word, part: Word) -> bool:
    return any(word[i : i + len(part)] == part for i in range(len(word) - len(part) + 1))
