"""Scalars, vectors and matrices built from an arbitrary potential, and their algebra."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any, TypeAlias

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra.decimals import shortest_decimals
from symgeom.calculus import scalars
from symgeom.calculus.graphs import PSI, Graph, Jet, Tangent, V, vary, vary_vertex
from symgeom.calculus.scalars import DETERMINANT, Contraction, split_off
from symgeom.errors import InputError

Product = tuple[Graph, sp.Expr]
Parameter: TypeAlias = str | sp.Symbol

_KINDS = ("a scalar", "a vector", "a matrix")


def power_of_hessian(n: int) -> Graph:
    """Return the graph of Gⁿ."""
    return Graph((), ((~1, ~0, n),))


@dataclass(frozen=True, repr=False)
class Term:
    """A tensor field of x and the parameters, in any dimension. Get one from `Potential`.

    Terms take ``+``, ``-``, ``*`` and ``/`` by a scalar, ``@`` as in NumPy, and ``**``. Numbers
    and sympy expressions serve as constants. Comparing two scalars gives a claim for `verify`.

    Attributes
    ----------
    rank : int
        0 for a scalar, 1 for a vector, 2 for a matrix, and so on.
    flat : bool
        Whether the potential is affine in the parameters.
    reference : str
        What is known of q, as in `Potential`.

    Examples
    --------
    >>> import symgeom as sg
    >>> model = sg.calculus.Potential()
    >>> (model.G**-1 @ model.g).diff("a")
    -G^-1 G_a G^-1 g + G^-1 g_a
    """

    parts: tuple[Product, ...]
    rank: int
    flat: bool
    reference: str = "normal"

    __array_ufunc__ = None  # a NumPy number on the left defers to the methods below

    def like(self, products: Iterable[Product], rank: int) -> "Term":
        """Return the sum of `products` in canonical form, as a term of the same potential."""
        sums = defaultdict(list)
        for graph, scalar in products:
            rest, closed = split_off(graph)
            sums[rest].append(scalar * closed)
        totals = ((graph, scalars.expanded(sp.Add(*sums[graph]))) for graph in sorted(sums))
        return Term(tuple(pair for pair in totals if pair[1] != 0), rank, self.flat, self.reference)

    def lift(self, other: Any) -> "Term":
        """Return `other`, which may be a constant, as a term of the same potential."""
        if isinstance(other, Term):
            if other.flat != self.flat:
                raise InputError(
                    "one term comes from a flat potential and one from a curved potential. "
                    "Build both from the same Potential."
                )
            if other.reference != self.reference:
                raise InputError(
                    f"one term has the reference {self.reference!r}, and one "
                    f"{other.reference!r}. Build both from the same Potential."
                )
            return other
        value = sp.sympify(other, strict=True) if isinstance(other, Real | sp.Expr) else None
        if value is None or value.is_Matrix or value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            raise InputError(
                f"{other!r} is not a term of the calculus or a finite constant. Build the formula "
                "from the attributes of a Potential, numbers and sympy symbols."
            )
        if value.has(AppliedUndef):
            raise InputError(f"{value} holds an undefined function. Use Potential.function.")
        return self.like([(Graph(), shortest_decimals(value))], 0)

    def require(self, rank: int, action: str) -> None:
        """Refuse a term of any other rank."""
        if self.rank != rank:
            kind = _KINDS[self.rank] if self.rank < 3 else f"a tensor of rank {self.rank}"
            wanted = _KINDS[rank] if rank < 3 else f"a tensor of rank {rank}"
            raise InputError(f"{action} needs {wanted}, but {self} is {kind}.")

    def scalar(self, action: str) -> sp.Expr:
        """Return a scalar term as a sympy expression in its closed graphs."""
        self.require(0, action)
        return self.parts[0][1] if self.parts else sp.S.Zero

    def apply(self, function: Callable[[sp.Expr], sp.Expr], action: str) -> "Term":
        """Apply a sympy function to a scalar."""
        value = function(self.scalar(action))
        if value.has(sp.nan, sp.zoo):
            raise InputError(f"{action} is undefined at {self}.")
        return self.lift(value)

    def __add__(self, other: Any) -> "Term":
        if hasattr(other, "integrand"):
            return NotImplemented
        other = self.lift(other)
        for zero, rest in ((self, other), (other, self)):
            if not zero.parts and zero.rank == 0:
                return rest
        if other.rank != self.rank:
            other.require(self.rank, f"a sum or an identity with {self}")
        return self.like(self.parts + other.parts, self.rank)

    __radd__ = __add__

    def __neg__(self) -> "Term":
        return self * -1

    def __sub__(self, other: Any) -> "Term":
        return self + -other

    def __rsub__(self, other: Any) -> "Term":
        return -self + other

    def outer(self, other: "Term") -> "Term":
        """Return the outer product."""
        pairs = ((g.beside(h), s * t) for g, s in self.parts for h, t in self.lift(other).parts)
        return self.like(pairs, self.rank + other.rank)

    def __mul__(self, other: Any) -> "Term":
        if hasattr(other, "integrand"):
            return NotImplemented
        other = self.lift(other)
        if self.rank and other.rank:
            raise InputError("* needs a scalar on one side. Use @ for a matrix or inner product.")
        return self.outer(other)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "Term":
        return self * self.lift(other).apply(lambda s: 1 / s, "division")

    def __rtruediv__(self, other: Any) -> "Term":
        return self.lift(other) / self

    def contract(self, k: int, h: int) -> "Term":
        """Sum over the indices at positions `k` and `h`."""
        return self.like(((g.contract(k, h), s) for g, s in self.parts), self.rank - 2)

    def __matmul__(self, other: Any) -> "Term":
        other = self.lift(other)
        if not (self.rank and other.rank):
            raise InputError("@ needs a vector or a matrix on each side. Use * for a scalar.")
        return self.outer(other).contract(self.rank - 1, self.rank)

    def __pow__(self, n: Any) -> "Term":
        if self.rank == 0:
            exponent = self.lift(n).scalar("an exponent")
            return self.apply(lambda s: s**exponent, "a power")
        self.require(2, "a power")
        if not isinstance(n, int | sp.Integer):
            raise InputError(f"a matrix takes whole powers only, not {n}.")
        if n > 0:
            return reduce(Term.__matmul__, [self] * int(n))
        scalar, k = self.as_power("a negative power")
        return self.like([(power_of_hessian(k * int(n)), scalar**n)], 2)

    def __rpow__(self, base: Any) -> "Term":
        return self.lift(base) ** self

    def as_power(self, action: str) -> tuple[sp.Expr, int]:
        """Return c and n of a matrix c Gⁿ."""
        self.require(2, action)
        if len(self.parts) != 1 or self.parts[0][0].vertices:
            raise InputError(f"{action} is known only for G and its powers, not for {self}.")
        graph, scalar = self.parts[0]
        return scalar, graph.edges[0][2]

    def inv(self) -> "Term":
        """Return the inverse of G or of a power of it."""
        return self**-1

    @property
    def T(self) -> "Term":
        """The term with its indices reversed."""
        flipped = ((g.relabel(lambda i: i if i >= 0 else ~i - self.rank), s) for g, s in self.parts)
        return self.like(flipped, self.rank)

    def diff(self, *params: Parameter) -> "Term":
        """Differentiate by parameters, which are names or symbols. p₀ is held fixed."""
        for name in map(_name, params):
            self = self.like(self._changes((name,), self.flat), self.rank)
        return self

    def along(self, *params: Parameter) -> "Term":
        """Differentiate as ψ moves along its derivative by `params`, with gₐ and Gₐ held fixed."""
        if self.flat and len(params) > 1:
            return self * 0
        return self.like(self._changes(tuple(map(_name, params)), True), self.rank)

    def grad(self) -> "Term":
        """Differentiate by x, which adds a last index."""
        return self.like(self._changes(None, self.flat), self.rank + 1)

    def div(self) -> "Term":
        """Return the divergence by x over the last index."""
        if not self.rank:
            raise InputError(f"a divergence needs a vector or a matrix, but {self} is a scalar.")
        k, changes = self.rank, self._changes(None, self.flat)
        return self.like(((g.contract(k - 1, k), s) for g, s in changes), k - 1)

    def _changes(self, by: Tangent | None, flat: bool) -> Iterator[Product]:
        """Yield the products of a derivative, by the product rule and the chain rule."""
        for graph, scalar in self.parts:
            yield from ((g, sign * scalar) for sign, g in vary(graph, by, flat))
            for symbol in scalar.free_symbols:
                if isinstance(symbol, Contraction):
                    slope = scalar.diff(symbol)
                    for sign, change in vary(symbol.graph, by, flat):
                        yield graph.beside(change), sign * slope
                elif symbol == DETERMINANT:  # Jacobi's formula: d det G = det G tr(G⁻¹ dG)
                    trace = vary_vertex(scalars.TRACE_OF_IDENTITY, 0, by, flat)
                    assert trace is not None
                    yield graph.beside(trace), scalar.diff(symbol) * symbol
                elif (symbol.name,) == by and symbol != scalars.DIMENSION:
                    yield graph, scalar.diff(symbol)

    def subs(self, function: "Term", value: "Term") -> "Term":
        """Replace p₀ or a declared function, and its derivatives, by a scalar term.

        ``term.diff("a").subs(model.p0, model.p)`` differentiates with p₀ fixed, then sets p₀ = p.
        """
        atom = function.parts[0][1] if isinstance(function, Term) and function.parts else None
        lone = isinstance(atom, Contraction) and not (function.rank or atom.graph.edges)
        jet = function.jets().pop() if lone else PSI
        if jet.subscripts or jet in (PSI, V):
            raise InputError(f"subs replaces p0 or a declared function, not {function}.")
        value = self.lift(value)
        value.require(0, "subs")

        def replaced(graph: Graph) -> Term:
            sites = [v for v, other in enumerate(graph.vertices) if other.name == jet.name]
            if not sites:
                return self.like([(graph, sp.S.One)], graph.rank)
            return _fill(replaced(graph.cut(sites[0])), graph, sites[0], value)

        total = self.like([], self.rank)
        for graph, scalar in self.parts:
            rule = {s: replaced(s.graph).scalar("subs") for s in scalar.atoms(Contraction)}
            total += replaced(graph) * scalar.xreplace(rule)
        return total

    def jets(self) -> set[Jet]:
        """Return the functions, with their subscripts, that the term holds."""
        closed = (s.graph for _, scalar in self.parts for s in scalar.atoms(Contraction))
        return {jet for graph in (*closed, *dict(self.parts)) for jet in graph.vertices}

    def constants(self) -> set[sp.Symbol]:
        """Return the user's own symbols."""
        symbols = (s for _, scalar in self.parts for s in scalar.free_symbols)
        return {s for s in symbols if not isinstance(s, Contraction | scalars.Reserved)}

    @property
    def is_constant(self) -> bool:
        """Whether the term is free of x."""
        curved = (n for graph, _ in self.parts for *_, n in graph.edges)
        return not (self.jets() or any(curved) or any(s.has(DETERMINANT) for _, s in self.parts))

    @property
    def is_zero(self) -> bool:
        """Whether every coefficient cancels to zero."""
        return all(sp.expand(sp.numer(sp.together(s))) == 0 for _, s in self.parts)

    @property
    def density(self) -> sp.Expr:
        """The density p of the term's model, as a scalar."""
        return scalars.density(self.reference)

    def __ge__(self, other: Any) -> "Inequality":
        return Inequality(self, self.lift(other), False)

    def __gt__(self, other: Any) -> "Inequality":
        return Inequality(self, self.lift(other), True)

    def __le__(self, other: Any) -> "Inequality":
        return self.lift(other) >= self

    def __lt__(self, other: Any) -> "Inequality":
        return self.lift(other) > self

    def __repr__(self) -> str:
        return scalars.show(dict(self.parts), self.density)

    def _latex(self, printer: Any = None) -> str:
        return scalars.show(dict(self.parts), self.density, latex=True)

    def _repr_latex_(self) -> str:
        return f"${self._latex()}$"


@dataclass(frozen=True)
class Inequality:
    """The claim that one scalar term is at least another at every point, or is above it.

    Examples
    --------
    >>> import symgeom as sg
    >>> B = sg.calculus.Potential().B
    >>> sg.verify(trace(B("a") @ B("a")) >= 0).verdict
    'proved'
    """

    greater: Term
    lesser: Term
    is_strict: bool

    def __post_init__(self) -> None:
        self.greater.require(0, "an inequality")
        self.lesser.require(0, "an inequality")

    def __bool__(self) -> bool:
        raise InputError("an inequality of terms has no truth value. Pass it to verify.")


def _name(param: Parameter) -> str:
    name = param.name if isinstance(param, sp.Symbol) else param
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"a parameter is a name such as 'a' or 'u_1', not {param!r}.")
    return name


def _fill(hole: Term, graph: Graph, v: int, value: Term) -> Term:
    """Replace vertex `v` by the derivative of `value` that it stood for."""
    legs = range(len(graph.legs(v)))
    jet = reduce(lambda term, _: term.grad(), legs, value.diff(*graph.vertices[v].subscripts))
    return reduce(lambda term, _: term.contract(graph.rank, term.rank - 1), legs, hole.outer(jet))


def as_term(value: Any, action: str) -> Term:
    """Refuse anything but a term."""
    if not isinstance(value, Term):
        raise InputError(f"{action} needs a term built from a Potential, not {value!r}.")
    return value


def trace(matrix: Term) -> Term:
    """Return the trace of a matrix."""
    as_term(matrix, "trace").require(2, "trace")
    return matrix.contract(0, 1)


def det(matrix: Term) -> Term:
    """Return the determinant of G, or of a multiple of a power of it."""
    scalar, n = as_term(matrix, "det").as_power("det")
    return matrix.lift(scalar**scalars.DIMENSION * DETERMINANT**n)


def log(scalar: Term) -> Term:
    """Return the logarithm of a scalar."""
    return as_term(scalar, "log").apply(sp.log, "log")


def exp(scalar: Term) -> Term:
    """Return the exponential of a scalar."""
    return as_term(scalar, "exp").apply(sp.exp, "exp")
