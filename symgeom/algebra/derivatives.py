"""Derivatives that are quick on large expressions and right at the breakpoints of a formula."""

from collections.abc import Callable, Sequence
from functools import cache

import sympy as sp

from symgeom.algebra.breakpoints import branch
from symgeom.algebra.functions import partial_derivative


def derivative(
    expr: sp.Expr, symbol: sp.Symbol, otherwise: Callable[[sp.Expr, sp.Symbol], sp.Expr] = sp.diff
) -> sp.Expr:
    """Return the derivative of `expr`, visiting each distinct subexpression once.

    It applies each function's own rule, as `sympy.diff` does, but a power keeps the form
    p·u^(p−1), which is finite at u = 0 where sympy's p·u^p/u is not. A node with no chain rule,
    such as a sum over an index, goes to `otherwise`.
    """

    @cache
    def d(e: sp.Expr) -> sp.Expr:
        if not e.args:
            return sp.S.One if e == symbol else sp.S.Zero
        if isinstance(e, sp.Piecewise):
            pieces = [(d(value), condition) for value, condition in e.args]
            return sp.Piecewise(*pieces) if any(value != 0 for value, _ in pieces) else sp.S.Zero
        if not (e.is_Add or e.is_Mul or e.is_Pow or _has_chain_rule(e)):
            return otherwise(e, symbol)
        inner = [(i, slope) for i, arg in enumerate(e.args) if (slope := d(arg)) != 0]
        return sp.Add(*(_partial(e, i) * slope for i, slope in inner))

    return d(expr)


def _has_chain_rule(expr: sp.Expr) -> bool:
    return getattr(type(expr), "_eval_derivative", None) is sp.Function._eval_derivative and all(
        isinstance(arg, sp.Expr) for arg in expr.args
    )


def _partial(expr: sp.Expr, i: int) -> sp.Expr:
    """Return the derivative of a node with respect to its i-th argument."""
    if expr.is_Add:
        return sp.S.One
    if expr.is_Mul:
        return sp.Mul(*expr.args[:i], *expr.args[i + 1 :])
    if not expr.is_Pow:
        return partial_derivative(expr, i)
    base, power = expr.args
    if i == 0:
        return power * base ** (power - 1)
    if base.is_zero:
        return sp.S.Zero
    slope = expr * sp.log(base)
    vanishes = sp.Eq(base, 0) & (power > 0)
    return slope if base.is_positive else sp.Piecewise((0, vanishes), (slope, True))


def branchwise(expr: sp.Expr, variables: Sequence[sp.Symbol], tiny: float = 0) -> sp.Expr:
    """Write `expr` as smooth branches, so that its derivatives hold no Dirac delta and no 0/0.

    The derivatives are right wherever `expr` has them. Abs, Max, Min, sign and Heaviside become
    `Piecewise`, and the centre of a norm, where its square is at most `tiny`, gets a branch with
    the Taylor polynomial of degree two.
    """

    @cache
    def visit(e: sp.Basic) -> sp.Basic:
        if not e.args or not isinstance(e, sp.Expr):
            return e
        if isinstance(e, sp.Piecewise):
            return sp.Piecewise(*((centred(value), condition) for value, condition in e.args))
        if (pieces := _pieces(e)) is not None:
            return sp.Piecewise(*((visit(value), condition) for value, condition in pieces))
        args = tuple(map(visit, e.args))
        if e.is_Pow and isinstance(args[0], sp.Piecewise) and not args[1].is_negative:
            return sp.Piecewise(
                *((value ** args[1], condition) for value, condition in args[0].args)
            )
        return e if args == e.args else e.func(*args)

    def centred(e: sp.Expr) -> sp.Expr:
        return _guard_centres(visit(e), variables, tiny)

    return centred(expr)


def _pieces(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]] | None:
    args = expr.args
    if isinstance(expr, sp.Max | sp.Min):
        beats = sp.Ge if isinstance(expr, sp.Max) else sp.Le
        # As a difference, since sympy's Piecewise rewrites 0.3*t >= -0.7*t without end.
        wins = [sp.And(*(beats(a - b, 0) for b in args[i + 1 :])) for i, a in enumerate(args)]
        return list(zip(args, wins, strict=True))
    if isinstance(expr, sp.Abs | sp.sign | sp.Heaviside):
        return [(branch(expr, 1), args[0] >= 0), (branch(expr, -1), sp.true)]
    return None


def _guard_centres(expr: sp.Expr, variables: Sequence[sp.Symbol], tiny: float) -> sp.Expr:
    """Give the terms that hold a root of one sum of squares a branch for where that sum is 0."""
    roots = [p for p in expr.atoms(sp.Pow) if p.base.args and not p.exp.is_integer]
    for square in sp.ordered({p.base for p in roots}):
        if not _has_zero_minimum(square, variables):
            continue
        r = sp.Dummy("r", positive=True)
        radial = {p: r ** (2 * p.exp) for p in roots if p.base == square}
        others, inside = expr.as_independent(*radial, as_Add=True)
        along = inside.xreplace(radial)
        value, bend = (f.subs(r, 0) for f in (along, derivative(derivative(along, r), r)))
        is_quadratic = square.is_polynomial(*variables) and sp.total_degree(square, *variables) == 2
        if not is_quadratic and bend.has(sp.zoo, sp.nan):
            bend = sp.S.Zero
        taylor = value + bend * square / 2
        if not taylor.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
            centre = sp.Abs(square, evaluate=False) <= tiny if tiny else sp.Eq(square, 0)
            expr = others + sp.Piecewise((taylor, centre), (inside, True))
    return expr


def _has_zero_minimum(square: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    if square.is_positive or not square.has(*variables) or isinstance(square, sp.Piecewise):
        return False
    if not square.is_polynomial(*variables):
        return bool(square.xreplace(dict.fromkeys(variables, sp.S.Zero)).is_zero)
    degree = sp.total_degree(square, *variables)
    if degree < 2 or all(term.has(*variables) for term in square.args):
        return bool(degree >= 2)
    if degree > 2 or not square.free_symbols <= set(variables):
        return False
    centres = sp.linsolve([square.diff(x).expand() for x in variables], *variables)
    at_centres = (dict(zip(variables, centre, strict=True)) for centre in centres)
    return any(square.xreplace(values).expand().is_zero for values in at_centres)
