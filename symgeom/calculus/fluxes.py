"""The search for a flux whose divergence is a given integrand.

Removing one derivative from a product of the integrand, as in integration by parts, gives candidate
fluxes. Their divergences give more. The coefficients then solve a linear system over the rational
functions of m.
"""

from collections.abc import Iterator

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from symgeom.calculus.graphs import P0, PSI, Graph, antiderivatives
from symgeom.calculus.scalars import REFERENCE, SQUARED_GRADIENT, Contraction, varying
from symgeom.calculus.terms import Product, Term

_P0 = Contraction(Graph((P0,)))


def find_flux(integrand: Term, rounds: int) -> Term | None:
    """Return F with integrand = div F + c (p₀ − p) for a constant c, or None if none is found."""
    zero = integrand.like([], integrand.rank + 1)
    densities = _P0, integrand.density
    masses = integrand.like([(Graph(), densities[0] - densities[1])], 0)
    columns: dict[Product, tuple[Term, Term]] = {}  # a flux, and what it accounts for
    done: set[Product] = set()
    # Leave out ψ itself, which only enlarges the search: by parts, ψ div A is the same as −A g.
    values = {
        Contraction(Graph((jet,))) for jet in integrand.jets() | {PSI} if jet.name == PSI.name
    }
    unwanted = values.difference(*(scalar.free_symbols for _, scalar in integrand.parts))
    for _ in range(rounds):
        sources = [integrand, *(image for _, image in columns.values())]
        fresh = [
            p for p in dict.fromkeys(p for t in sources for p in _monomials(t)) if p not in done
        ]
        done.update(fresh)
        for graph, scalar in fresh:
            for density in densities:
                ratio = integrand.like([(graph, scalar / density)], graph.rank)
                if ratio.is_constant:
                    columns[graph, scalar] = zero, ratio * masses
            for product in _candidates(graph, scalar, zero):
                is_new = product not in columns and unwanted.isdisjoint(product[1].free_symbols)
                if is_new and _may_vanish(*product):
                    flux = zero.like([product], zero.rank)
                    columns[product] = flux, flux.div()
        if (weights := _solve([image for _, image in columns.values()], integrand)) is not None:
            chosen = [(w, *pair) for w, pair in zip(weights, columns.values(), strict=True) if w]
            if (sum((w * image for w, _, image in chosen), -integrand)).is_zero:
                return sum((w * flux for w, flux, _ in chosen), zero)
    return None


def _monomials(term: Term) -> dict[Product, sp.Expr]:
    """Return the coefficient, a polynomial in the constants, of each product in a term."""

    def is_coefficient(factor: sp.Expr) -> bool:
        base, power = factor.as_base_exp()
        constant = base.is_Symbol and not varying(base) and power.is_Integer and power > 0
        return bool(factor.is_Rational or constant)

    found: dict[Product, sp.Expr] = {}
    for graph, scalar in term.parts:
        for product in sp.Add.make_args(scalar):
            fixed, moving = sp.sift(sp.Mul.make_args(product), is_coefficient, binary=True)
            key = graph, sp.Mul(*moving)
            found[key] = found.get(key, sp.S.Zero) + sp.Mul(*fixed)
    return found


def _candidates(graph: Graph, scalar: sp.Expr, zero: Term) -> Iterator[Product]:
    sites = [(graph, scalar)]
    for factor in sp.Mul.make_args(scalar):
        base, power = factor.as_base_exp()
        if isinstance(base, Contraction) and power.is_positive:
            sites.append((graph.beside(base.graph), scalar / base))
    for site, rest in sites:
        yield from _monomials(zero.like(((g, rest) for g in antiderivatives(site)), zero.rank))


def _may_vanish(graph: Graph, scalar: sp.Expr) -> bool:
    """Whether a flux is smooth and has a density as a factor, so that it can vanish at infinity.

    Without this, ∫ tr G dx = 0 would follow from the flux g, under a condition that never holds.
    """
    roots = [p.base for p in scalar.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0)]
    roots += [f.args[0] for f in scalar.atoms(sp.Function) if not isinstance(f, sp.exp)]
    if any(varying(base) and not base.is_positive for base in roots):
        return False
    degree = sp.Integer(graph.vertices.count(P0))
    for factor in sp.Mul.make_args(scalar):
        base, power = factor.as_base_exp()
        if isinstance(base, Contraction):
            degree += power * base.graph.vertices.count(P0)
        elif base is sp.E:
            degree -= 2 * power.coeff(SQUARED_GRADIENT) + power.coeff(REFERENCE)
    return bool(degree.is_positive)


def _solve(columns: list[Term], target: Term) -> list[sp.Expr] | None:
    """Return weights, valid for every m and all constants, by which the columns sum to target."""
    rows: dict[Product, dict[int, sp.Expr]] = {}
    for j, term in enumerate([*columns, target]):
        for product, coefficient in _monomials(term).items():
            rows.setdefault(product, {})[j] = coefficient
    last = len(columns)
    system = DomainMatrix.from_dict_sympy(len(rows), last + 1, dict(enumerate(rows.values())))
    reduced, pivots = system.to_field().rref()
    if last in pivots:
        return None
    weights = [sp.S.Zero] * last
    for i, j in enumerate(pivots):
        weights[j] = reduced.getitem_sympy(i, last)
    return weights if all(sp.denom(w).is_zero is False for w in weights) else None
