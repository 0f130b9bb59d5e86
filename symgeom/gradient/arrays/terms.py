"""A formula that was typed term by term as an array program, by grouping like terms.

Formulas are read many at a time, as the entries of one node. Each is a sum of coefficients times
parts that vary. Parts that differ only in their arguments share one elementwise formula.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Exp, Gap
from symgeom.codegen.arrays.graph import elementwise, gather, scatter, total
from symgeom.codegen.arrays.matrices import Matrix
from symgeom.codegen.arrays.nodes import Constant, Largest, Node, argument
from symgeom.codegen.precise import as_double
from symgeom.codegen.stable import exponentials
from symgeom.gradient.arrays.reading import stable_formula

_LONG = 4  # terms that vary; a shorter sum stays in its formula, where it may have a stable form


class _Peak(sp.Function):
    """The largest of its arguments, which counts as constant."""


class TermReader:
    """Reads formulas in symbols, given the node and the place in it of each."""

    def __init__(
        self, places: Mapping[sp.Symbol, tuple[Node, int]], variables: Sequence[sp.Symbol]
    ) -> None:
        self._places, self._variables = places, set(variables)
        self._varies, self._is_affine = cache(self._find_varying), cache(self._find_affine)
        self._read, self._template = cache(self._sums), cache(self._find_template)

    def read(self, expr: sp.Expr) -> Node:
        """Return a formula, up to a constant, as a node of size 1."""
        terms = [term for term in self._terms(expr, sp.S.One) if term[1] != 1]
        forms = defaultdict(list)  # Σ Aᵢⱼxᵢxⱼ is read as Σ xᵢ(Σ Aᵢⱼxⱼ), and so as a matrix product
        for weight, part in terms:
            is_bilinear = part.is_Mul and len(part.args) == 2 and self._variables >= set(part.args)
            forms[part.args[0] if is_bilinear else None].append((weight, part))
        terms = forms.pop(None, [])
        for x, pairs in forms.items():
            form = sp.Add(*(weight * part.args[1] for weight, part in pairs))
            terms.append((sp.S.One, _Bilinear(x, form)))
        return self._combined([terms])

    def _find_varying(self, expr: sp.Basic) -> bool:
        is_fixed = isinstance(expr, _Peak)
        return expr in self._variables or (not is_fixed and any(map(self._varies, expr.args)))

    def _find_affine(self, expr: sp.Basic) -> bool:
        varying = list(filter(self._varies, expr.args))
        is_linear = expr.is_Add or (expr.is_Mul and len(varying) == 1)
        return expr.is_Symbol or (is_linear and all(map(self._is_affine, varying)))

    def _terms(self, expr: sp.Expr, weight: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Yield each coefficient with the part that it multiplies."""
        for term in sp.Add.make_args(expr):
            varying, fixed = sp.sift(sp.Mul.make_args(_absorbed(term)), self._varies, binary=True)
            if len(varying) == 1 and varying[0].is_Add:
                yield from self._terms(varying[0], sp.Mul(weight, *fixed))
            else:
                yield sp.Mul(weight, *fixed), sp.Mul(*varying)

    def _sums(self, exprs: tuple[sp.Expr, ...]) -> Node:
        """Return a node with an entry for each expression."""
        if len(distinct := dict.fromkeys(exprs)) < len(exprs):
            index = {expr: k for k, expr in enumerate(distinct)}
            return gather(self._read(tuple(distinct)), np.array([index[e] for e in exprs]))
        if not any(map(self._varies, exprs)) or not any(e.is_Add or e.is_Mul for e in exprs):
            return self._parts(exprs)
        return self._combined([list(self._terms(expr, sp.S.One)) for expr in exprs])

    def _combined(self, sums: Sequence[Sequence[tuple[sp.Expr, sp.Expr]]]) -> Node:
        """Return sums of terms, by one matrix for each formula of their parts."""
        groups = defaultdict(list)
        for row, terms in enumerate(sums):
            for weight, part in terms:
                groups[self._template(part)[0]].append((row, weight, part))
        products = []
        for group in groups.values():
            rows, weights, parts = zip(*group, strict=True)
            index = {part: k for k, part in enumerate(dict.fromkeys(parts))}
            columns, shape = np.array([index[part] for part in parts]), (len(sums), len(index))
            matrix = Matrix(shape, np.array(rows), columns, self._read(weights))
            products.append(matrix.apply(self._parts(tuple(index))))
        return total(products)

    def _parts(self, exprs: Sequence[sp.Expr]) -> Node:
        groups = defaultdict(list)
        for k, expr in enumerate(exprs):
            groups[self._template(expr)[0]].append(k)
        return total(
            scatter(self._alike(template, [exprs[k] for k in at]), np.array(at), len(exprs))
            for template, at in groups.items()
        )

    def _alike(self, template: Any, exprs: Sequence[sp.Expr]) -> Node:
        """Return expressions that share a template."""
        if template is Constant:
            return Constant(list(map(as_double, exprs)))
        if isinstance(template, Node):
            return gather(template, np.array([self._places[symbol][1] for symbol in exprs]))
        if template is _Peak:
            lengths = np.array([len(peak.args) for peak in exprs])
            exponents = self._read(tuple(t for peak in exprs for t in peak.args))
            return Largest(exponents, lengths.cumsum() - lengths)
        formula, varying, sums = template
        columns = zip(*(self._template(expr)[1] for expr in exprs), strict=True)
        nodes = {argument(j): self._read(column) for j, column in enumerate(columns)}
        return elementwise(stable_formula(formula, varying, sums), nodes, len(exprs))

    def _find_template(self, expr: sp.Expr) -> tuple[Any, tuple[sp.Expr, ...]]:
        """Return what like expressions have in common, and the arguments of this one."""
        if expr.is_Symbol:
            return self._places[expr][0], ()
        if isinstance(expr, _Peak) or not expr.free_symbols:
            return (_Peak if expr.free_symbols else Constant), ()
        parts: dict[sp.Expr, sp.Symbol] = {}
        formula = self._abstracted(expr, expr, parts)
        varying = tuple(symbol for part, symbol in parts.items() if self._varies(part))
        sums = frozenset(
            s for part, s in parts.items() if s in varying and not self._is_affine(part)
        )
        return (formula, varying, sums), tuple(parts)

    def _abstracted(
        self, expr: sp.Basic, whole: sp.Expr, parts: dict[sp.Expr, sp.Symbol]
    ) -> sp.Basic:
        """Put a symbol for each affine form, each long sum, and each float or parameter."""

        def symbol(part: sp.Expr) -> sp.Symbol:
            return parts.setdefault(part, argument(len(parts)))

        expr = _absorbed(expr) if expr.is_Mul else expr
        is_form = self._varies(expr) and self._is_affine(expr)
        is_fraction = expr.is_Float and not (expr % 1).is_zero
        if is_form or is_fraction or expr.is_Symbol or isinstance(expr, _Peak):
            return symbol(expr)
        if expr.is_Add and sum(map(self._varies, expr.args)) > _LONG:
            pairs = exponentials(sp.Add(*map(_absorbed, expr.args)))
            if not any(self._varies(t) for _, t in pairs):
                return symbol(expr)
            peak = _Peak(*(t for _, t in pairs))
            return sp.exp(symbol(peak)) * symbol(sp.Add(*(k * Exp(Gap(t, peak)) for k, t in pairs)))
        if expr.is_Mul and expr.args[0].is_Number and not self._varies(whole):
            return symbol(expr.args[0]) * self._abstracted(sp.Mul(*expr.args[1:]), whole, parts)
        if isinstance(expr, Gap | _Bilinear):
            return (Gap if isinstance(expr, Gap) else sp.Mul)(*map(symbol, expr.args))
        if expr.is_Pow and expr.exp.is_Number:
            return self._abstracted(expr.base, whole, parts) ** expr.exp
        args = [self._abstracted(arg, whole, parts) for arg in expr.args]
        return expr.func(*args) if args else expr


class _Bilinear(sp.Function):
    """The product of a variable and a linear form."""


def _absorbed(term: sp.Expr) -> sp.Expr:
    """Undo what sympy does to an exponential: a float leaves it, and each k·log f becomes fᵏ."""
    k, rest = term.as_coeff_Mul()
    if len(factors := sp.Mul.make_args(rest)) > _LONG:
        powers, others = sp.sift(factors, _is_positive_power, binary=True)
        if len(powers) > _LONG:
            pairs = (power.as_base_exp() for power in powers)
            exponent = sp.Add(*(p * sp.log(base) for base, p in pairs))
            rest = sp.Mul(sp.exp(exponent, evaluate=False), *others)
            term = k * rest
    if not (k.is_Float and k > 0 and rest.func is sp.exp):
        return term
    shift, form = rest.args[0].as_coeff_Add()  # a plain sum would rebuild every term of the form
    exponent = sp.Add(shift + sp.log(k), *sp.Add.make_args(form), evaluate=False)
    return sp.exp(exponent, evaluate=False)


def _is_positive_power(factor: sp.Expr) -> bool:
    return bool(factor.args and factor.as_base_exp()[0].is_positive)
