"""Terms at a concrete potential, as plain sympy."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import sympy as sp

from symgeom.algebra.derivatives import derivative
from symgeom.calculus.graphs import PSI, Graph, Jet, V
from symgeom.calculus.scalars import DETERMINANT, DIMENSION, Contraction
from symgeom.calculus.terms import Term
from symgeom.errors import InputError


class Concrete:
    """Formulas for ψ and the other functions, read after the substitution `at`.

    That of V = −log q is in the same variables, and is read at g.
    """

    def __init__(
        self,
        functions: Mapping[str, sp.Expr],
        variables: Sequence[sp.Symbol],
        params: Mapping[str, sp.Symbol],
        at: Mapping[sp.Symbol, sp.Expr],
    ) -> None:
        self.functions, self.variables, self.params, self.at = functions, variables, params, at
        self._derivative, self._power = cache(self._differentiate), cache(self._raise)
        self._contract = cache(self._sum_along_edges)
        m = len(variables)
        self.hessian = sp.Matrix(m, m, lambda i, j: self._entry(PSI, sorted((i, j))))
        self.determinant = self.hessian.det(method="laplace")

    def entries(self, term: Term) -> list[sp.Expr]:
        """Return the entries of a term in row-major order."""
        totals = defaultdict(list)
        for graph, scalar in term.parts:
            rule = {
                s: self._contract(s.graph).get((), sp.S.Zero) for s in scalar.atoms(Contraction)
            }
            rule |= {DIMENSION: sp.Integer(len(self.variables)), DETERMINANT: self.determinant}
            factor = scalar.xreplace({**self.at, **rule})
            for index, value in self._contract(graph).items():
                totals[index].append(factor * value)
        indices = product(range(len(self.variables)), repeat=term.rank)
        return [sp.Add(*totals[index]) for index in indices]

    def _differentiate(self, name: str, symbols: tuple[sp.Symbol, ...]) -> sp.Expr:
        if not symbols:
            return self.functions[name]
        return derivative(self._derivative(name, symbols[:-1]), symbols[-1])

    def _entry(self, jet: Jet, indices: Sequence[int]) -> sp.Expr:
        symbols = *(self.params[a] for a in jet.subscripts), *(self.variables[i] for i in indices)
        at = dict(self.at)
        if jet == V:
            at |= {x: self._entry(PSI, [i]) for i, x in enumerate(self.variables)}
        return self._derivative(jet.name, symbols).xreplace(at)

    def _raise(self, n: int) -> sp.Matrix:
        if n == 0:
            return sp.eye(len(self.variables))
        if n > 0:
            return self._power(n - 1) * self.hessian
        return self._power(n + 1) * self.hessian.adjugate(method="laplace") / self.determinant

    def _sum_along_edges(self, graph: Graph) -> dict[tuple[int, ...], sp.Expr]:
        """Take the edges in turn. A state holds the indices so far at each unfinished end."""
        bare = (self._entry(jet, ()) for v, jet in enumerate(graph.vertices) if not graph.legs(v))
        states: dict[tuple[tuple[int, int], ...], sp.Expr] = {(): sp.Mul(*bare)}
        for e, (i, j, n) in enumerate(graph.edges):
            later = {end for edge in graph.edges[e + 1 :] for end in edge[:2]}
            finished = {v for v in (i, j) if v >= 0} - later
            sums = defaultdict(list)
            for (state, value), ((r, c), link) in product(
                states.items(), self._power(n).todok().items()
            ):
                slots = sorted((*state, (i, r), (j, c)))
                factors = (
                    self._entry(graph.vertices[v], [k for w, k in slots if w == v])
                    for v in finished
                )
                sums[tuple(s for s in slots if s[0] not in finished)].append(
                    sp.Mul(value, link, *factors)
                )
            states = {state: sp.Add(*values) for state, values in sums.items()}
        return {tuple(k for _, k in reversed(state)): value for state, value in states.items()}


def instantiate(term: Term, psi: sp.Expr, variables: Sequence[sp.Symbol], **functions: Any) -> Any:
    """Write a term out for one potential, as a sympy scalar, matrix or array.

    Parameters
    ----------
    term : Term
        Its parameters are the symbols of the same names in the formulas.
    psi : Expr
    variables : sequence of Symbol
    **functions : Expr
        A formula for ``p0`` and for each declared function that the term holds. An arbitrary
        reference takes its density as ``q``, written in the same variables.

    Examples
    --------
    >>> import symgeom as sg
    >>> x, a = sp.symbols("x a")
    >>> instantiate(sg.calculus.Potential().log_p.diff("a"), a * x**2 / 2, [x])
    -a*x**2 + 1/a
    """
    if not isinstance(term, Term):
        raise InputError("instantiate needs a term. For an integral, pass its integrand.")
    formulas = {**functions, PSI.name: psi}
    for name in sorted({PSI.name, *("q" if jet == V else jet.name for jet in term.jets())}):
        if not isinstance(formulas.get(name), sp.Expr):
            raise InputError(f"the term holds {name}. Pass a sympy expression as {name}=...")
    if not variables or not all(isinstance(x, sp.Symbol) for x in variables):
        raise InputError("the variables must be a list of sympy symbols.")
    named = {s.name: s for f in formulas.values() for s in getattr(f, "free_symbols", ())}
    labels = {a for jet in term.jets() for a in jet.subscripts}
    if missing := sorted(labels - set(named)):
        raise InputError(f"the term is a derivative by {missing[0]}, which no formula holds.")
    if V in term.jets():
        if moving := sorted(labels & {s.name for s in formulas["q"].free_symbols}):
            raise InputError(f"q holds {moving[0]}, but a reference has no parameters. Rename it.")
        formulas[V.name] = -sp.log(formulas["q"])
    entries = Concrete(formulas, variables, named, {}).entries(term)
    m = len(variables)
    if term.rank > 2:
        return sp.ImmutableDenseNDimArray(entries, (m,) * term.rank)
    return sp.ImmutableMatrix(m, len(entries) // m, entries) if term.rank else entries[0]
