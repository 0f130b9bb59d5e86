"""The scalars of the calculus: sympy expressions in det G, the dimension and closed graphs."""

from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from symgeom.algebra.display import Printer
from symgeom.algebra.log_density import log_density, normal_log_density
from symgeom.algebra.stand_ins import masked
from symgeom.calculus.graphs import P0, PSI, Graph, V, normal_form
from symgeom.calculus.notation import write

_SQUARED_GRADIENT = Graph((PSI, PSI), ((0, 1, 0),))

TRACE_OF_IDENTITY = Graph((PSI,), ((0, 0, -1),))
"""tr(G⁻¹ G), which is the dimension."""


class Contraction(sp.Symbol):
    """A connected graph with no free index, such as tr(G⁻¹ Gₐ), as a sympy symbol."""

    graph: Graph

    def __new__(cls, graph: Graph) -> "Contraction":
        square = graph.vertices[:1] == graph.vertices[1:] and len(graph.edges) == 1  # uᵀGⁿu
        sign = "positive" if graph == Graph((P0,)) else "nonnegative" if square else "real"
        self = sp.Symbol.__xnew__(cls, write(graph), **{sign: True})
        self.graph = graph
        return self

    @property
    def precedence(self) -> int:
        """An inner product is bracketed under a power."""
        return PRECEDENCE["Mul"] + 1 if "." in self.name else PRECEDENCE["Atom"]

    def __getnewargs_ex__(self) -> tuple[tuple[Graph], dict[str, Any]]:
        return (self.graph,), {}

    def __getstate__(self) -> None:
        return None

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.graph


class Reserved(sp.Symbol):
    """A symbol of the calculus, which a user's constant of the same name cannot equal."""


DIMENSION = Reserved("m", positive=True, integer=True)
DETERMINANT = Reserved("det(G)", positive=True)
SQUARED_GRADIENT = Contraction(_SQUARED_GRADIENT)
REFERENCE = Contraction(Graph((V,)))


def log_q(reference: str) -> sp.Expr:
    """Return log q(g), for the standard normal or for an arbitrary reference."""
    if reference == "normal":
        return sp.expand(normal_log_density(SQUARED_GRADIENT, DIMENSION))
    return -REFERENCE


def log_p(reference: str) -> sp.Expr:
    """Return the model's log density, as it is declared for the whole package."""
    return sp.expand(log_density(log_q(reference), sp.log(DETERMINANT)))


def density(reference: str) -> sp.Expr:
    """Return p, with exp(m log c) written as cᵐ."""
    terms = sp.Add.make_args(log_p(reference))
    return sp.Mul(*(sp.exp(t).rewrite(sp.Pow) if t.has(sp.log) else sp.exp(t) for t in terms))


@lru_cache(maxsize=20_000)
def split_off(graph: Graph) -> tuple[Graph, sp.Expr]:
    """Return the canonical open part of a graph, and the product of its closed factors."""
    rest, closed = normal_form(graph)
    return rest, sp.Mul(*(DIMENSION if g == TRACE_OF_IDENTITY else Contraction(g) for g in closed))


def varying(scalar: sp.Expr) -> list[sp.Symbol]:
    """Return the symbols of a scalar that depend on x."""
    found = (s for s in scalar.free_symbols if isinstance(s, Contraction) or s == DETERMINANT)
    return sorted(found, key=str)


def expanded(scalar: sp.Expr) -> sp.Expr:
    """Multiply out, but keep a sum in a denominator as one factor of each product."""
    sums = {p for p in scalar.atoms(sp.Pow) if p.base.is_Add and p.exp.is_negative}
    return masked(sp.expand, scalar, sums)


def _with_density(scalar: sp.Expr, p: sp.Expr) -> sp.Expr:
    """Write q(g) det G as p."""
    rule = {DETERMINANT: Reserved("p", positive=True) * DETERMINANT / p}
    terms = sp.Add.make_args(scalar)
    return sp.Add(*(min(t, expanded(t.xreplace(rule)), key=sp.count_ops) for t in terms))


class _Latex(Printer):
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if isinstance(symbol, Contraction):
            text = write(symbol.graph, latex=True)
            return text if "tr(" in symbol.name or not symbol.graph.edges else f"({text})"
        return r"\det(G)" if symbol == DETERMINANT else super()._print_Symbol(symbol, style)


def show(parts: dict[Graph, sp.Expr], p: sp.Expr, latex: bool = False) -> str:
    """Write a sum of open graphs with scalar coefficients, in which `p` is the density."""
    printer = _Latex().doprint if latex else str
    pieces = []
    for graph, scalar in sorted(parts.items()):
        scalar = sp.factor_terms(_with_density(scalar, p), clear=False)
        if not graph.edges:
            pieces.append(printer(scalar))
        elif scalar in (1, -1):
            pieces.append(("" if scalar == 1 else "-") + write(graph, latex))
        else:
            text = f"({printer(scalar)})" if scalar.is_Add else printer(scalar)
            pieces.append(text + (r"\, " if latex else " * ") + write(graph, latex))
    return " + ".join(pieces).replace("+ -", "- ") or "0"
