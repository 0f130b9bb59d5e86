"""A formula in index notation as an array program.

Each part is evaluated on its domain: the values that its free indices take. A sum is then a
matrix of coefficients, which hold no variable, times the vector of what they multiply.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Exp, Gap, Select, Shift, equal
from symgeom.codegen.arrays.graph import elementwise, filled, gather, times, total
from symgeom.codegen.arrays.matrices import Matrix, runs
from symgeom.codegen.arrays.nodes import Constant, Largest, Node, argument
from symgeom.codegen.stable import exponentials
from symgeom.convexity.profiles.removable import filled as without_holes
from symgeom.convexity.split import T
from symgeom.errors import InputError
from symgeom.gradient.pointwise.jets import prepared
from symgeom.numeric.blocks import Indices

MOST_TERMS = 2**24
"""Of one sum, with the sums around it."""

_CENTRE = 1e-120  # added to a sum under a root; its power −5/2 is still a double


class Peak(sp.Function):
    """The largest term of the sum that is its argument."""


@dataclass(frozen=True, eq=False)
class Domain:
    """`size` distinct combinations of the values of some indices."""

    size: int
    values: Mapping[sp.Symbol, Indices]

    def at(self, places: Indices) -> "Domain":
        """Return some of the combinations."""
        return Domain(len(places), {i: values[places] for i, values in self.values.items()})

    def projected(self, symbols: Collection[sp.Basic]) -> tuple["Domain", Indices]:
        """Return the domain of some of the indices, and where in that each combination falls."""
        kept = {i: values for i, values in self.values.items() if i in symbols}
        if len(kept) == len(self.values):
            return self, np.arange(self.size)
        keys = np.zeros(self.size, dtype=np.intp)
        for values in kept.values():
            keys = keys * (np.ptp(values) + 1) + values - values.min()
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        return Domain(len(first), kept).at(first), places


class Reader:
    """Reads formulas whose symbols and arrays have the flat values `nodes`."""

    def __init__(self, nodes: Mapping[sp.Basic, Node], variables: Collection[sp.Basic]) -> None:
        self._nodes, self._variables = nodes, set(variables)
        self._varies = cache(self._find_varying)
        self._known: dict[tuple[object, ...], Node] = {}

    def read(self, expr: sp.Expr) -> Node:
        """Return a formula with no free index, as a node of size 1."""
        return self._node(self._shifted(expr, False), Domain(1, {}))

    def _find_varying(self, expr: sp.Basic) -> bool:
        if isinstance(expr, sp.Indexed):
            return expr.base in self._variables
        if isinstance(expr, Peak):
            return False
        return expr in self._variables or any(map(self._varies, expr.args))

    def _shifted(self, expr: sp.Basic, is_inside: bool) -> sp.Basic:
        """Take the largest exponent out of each sum of exponentials under a log or a power."""
        if (_is_leaf(expr) and not isinstance(expr, sp.Sum)) or not self._varies(expr):
            return expr
        if not isinstance(expr, sp.Sum):
            is_inside = is_inside or expr.func is sp.log or expr.is_Pow
            args = tuple(self._shifted(arg, is_inside) for arg in expr.args)
            return expr if args == expr.args else expr.func(*args)
        term = self._shifted(expr.function, False)
        pairs = exponentials(term) if is_inside else []
        if not any(self._varies(t) for _, t in pairs):
            return sp.Sum(term, *expr.limits)
        exponents = [t for _, t in pairs]
        peak = Peak(sp.Sum(Shift(*exponents) if pairs[1:] else exponents[0], *expr.limits))
        return sp.exp(peak) * sp.Sum(
            sp.Add(*(k * Exp(Gap(t, peak)) for k, t in pairs)), *expr.limits
        )

    def _node(self, expr: sp.Expr, domain: Domain) -> Node:
        if isinstance(expr, sp.Indexed):
            return gather(self._nodes[expr.base], self._places(expr, domain))
        if expr in domain.values:
            return Constant(domain.values[expr])
        own, places = domain.projected(expr.free_symbols)
        key = expr, *((i, values.tobytes()) for i, values in own.values.items())
        if key not in self._known:
            self._known[key] = self._computed(expr, own)
        return gather(self._known[key], places)

    def _computed(self, expr: sp.Expr, domain: Domain) -> Node:
        if expr.is_Symbol:
            return self._nodes[expr]
        if isinstance(expr, sp.Sum):
            return self._sum(expr, domain)
        if isinstance(expr, Peak):
            inner, owners = domain, np.arange(domain.size)
            for limit in reversed(expr.args[0].limits):
                inner, outer = self._extended(inner, limit)
                owners = owners[outer]
            if not inner.size:
                return filled(domain.size, 0)
            present, starts = np.unique(owners, return_index=True)
            largest = Largest(self._node(expr.args[0].function, inner), starts)
            return gather(largest, np.searchsorted(present, range(domain.size)) % len(present))
        parts: dict[sp.Expr, sp.Symbol] = {}
        formula = self._abstracted(expr, expr, parts)
        varying = tuple(symbol for part, symbol in parts.items() if self._varies(part))
        sums = frozenset(symbol for part, symbol in parts.items() if part.has(sp.Sum))
        nodes = {symbol: self._node(part, domain) for part, symbol in parts.items()}
        return elementwise(stable_formula(formula, varying, sums), nodes, domain.size)

    def _abstracted(
        self, expr: sp.Basic, whole: sp.Expr, parts: dict[sp.Expr, sp.Symbol]
    ) -> sp.Basic:
        """Put a symbol for each entry, each sum, and each affine form in those."""
        if _is_leaf(expr) or (
            expr is not whole and self._is_form(expr) and not _has_one_leaf(expr)
        ):
            return parts.setdefault(expr, argument(len(parts)))
        args = [self._abstracted(arg, whole, parts) for arg in expr.args]
        if isinstance(expr, sp.KroneckerDelta):
            return Select(equal(*args[:2]), 1, 0)
        if isinstance(expr, sp.Mod):
            return args[0] - args[1] * sp.floor((args[0] + sp.S.Half) / args[1])
        return expr.func(*args) if args else expr

    def _is_form(self, expr: sp.Basic) -> bool:
        """Say whether `expr` varies, and is affine in the entries and the sums that do."""
        varying, fixed = sp.sift(expr.args, self._varies, binary=True)
        if any(arg.has(Peak) for arg in fixed):  # its exponential must meet the logarithm outside
            return False
        is_linear = (expr.is_Add and varying) or (expr.is_Mul and len(varying) == 1)
        return bool(is_linear) and all(_is_leaf(arg) or self._is_form(arg) for arg in varying)

    def _integers(self, expr: sp.Expr, domain: Domain) -> Indices:
        node = self._node(sp.S(expr), domain)
        if not isinstance(node, Constant) or (node.values != node.values.round()).any():
            raise InputError(f"{expr} is used as an index, but is not a known whole number.")
        return node.values.astype(np.intp)

    def _places(self, entry: sp.Indexed, domain: Domain) -> Indices:
        indices = [self._integers(i, domain) - 1 for i in entry.indices]
        try:
            return np.ravel_multi_index(indices, tuple(map(int, entry.base.shape)))
        except ValueError:
            raise InputError(
                f"{entry} lies outside the shape {entry.base.shape}. Indices run from 1."
            ) from None

    def _extended(self, domain: Domain, limit: sp.Tuple) -> tuple[Domain, Indices]:
        """Return the domain inside a sum, and the outer combination of each of its own."""
        index, low, high = limit[0], *(self._integers(end, domain) for end in limit[1:])
        if (count := (lengths := np.maximum(high - low + 1, 0)).sum()) > MOST_TERMS:
            raise InputError(
                f"the sum over {index} has {count:,} terms in all, and the limit is "
                f"{MOST_TERMS:,}. Bind smaller sizes."
            )
        owners, offsets = runs(lengths)
        return Domain(count, {**domain.at(owners).values, index: low[owners] + offsets}), owners

    def _sum(self, expr: sp.Sum, domain: Domain) -> Node:
        *within, limit = expr.limits
        inner, owners = self._extended(domain, limit)
        if not inner.size:
            return filled(domain.size, 0)
        terms = []
        for term in sp.Add.make_args(sp.Sum(expr.function, *within) if within else expr.function):
            factors = sp.sift(sp.Mul.make_args(term), lambda f: limit[0] in f.free_symbols)
            varying, fixed = sp.sift(factors[True], self._varies, binary=True)
            weights = self._node(sp.Mul(*fixed), inner)
            kept = np.arange(inner.size)
            if isinstance(weights, Constant) and weights.values.any():
                kept = np.flatnonzero(weights.values)
            own, columns = inner.at(kept).projected(sp.Mul(*varying).free_symbols)
            matrix = Matrix((domain.size, own.size), owners[kept], columns, gather(weights, kept))
            inside = matrix.apply(self._node(sp.Mul(*varying), own))
            terms.append(times(self._node(sp.Mul(*factors[False]), domain), inside))
        return total(terms)


def _is_leaf(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.Symbol | sp.Indexed | sp.Sum | Peak)


def _has_one_leaf(expr: sp.Basic) -> bool:
    """Say whether all but one of the ends of the tree are numbers."""
    others = [arg for arg in expr.args if not arg.is_number]
    return _is_leaf(expr) or (len(others) == 1 and _has_one_leaf(others[0]))


@lru_cache(maxsize=1024)
def stable_formula(
    expr: sp.Expr, varying: tuple[sp.Symbol, ...], sums: frozenset[sp.Symbol]
) -> sp.Expr:
    """Return the form that is safe to differentiate, also at the centre of a norm."""
    roots = [p for p in expr.atoms(sp.Pow) if p.base in sums and not p.exp.is_integer]
    expr = expr.xreplace({p: (p.base + _CENTRE) ** p.exp for p in roots})
    if len(varying) == 1 and not roots:
        expr = without_holes(expr.xreplace({varying[0]: T})).xreplace({T: varying[0]})
    return prepared(expr, varying)
