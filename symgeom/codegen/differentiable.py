"""Plans for automatic differentiation, which needs a right slope as well as a right value."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import sympy as sp

from symgeom.algebra.functions.nodes import Composite, Select
from symgeom.codegen.plan import Plan, Program, make_plan


def differentiable_plan(program: Program, outputs: Iterable[sp.Expr], cusps: bool = False) -> Plan:
    """Return a plan whose gradients hold no NaN from a branch that is not taken, nor from 0·∞.

    With `cusps`, every root has the slope 0 at 0. Otherwise √t keeps its infinite one.
    """

    @cache
    def visit(e: sp.Basic) -> sp.Basic:
        if isinstance(e, sp.Lambda | sp.Set):
            return e
        args = tuple(map(visit, e.args))
        node = e if args == e.args else e.func(*args)
        if isinstance(node, Composite):
            return node.differentiable()
        return _flat_at_zero(node, cusps) if node.is_Pow and not node.is_number else node

    definitions = [(name, visit(value)) for name, value in program.definitions]
    program = replace(program, definitions=definitions)
    return make_plan(program, [visit(sp.S(o)) for o in outputs], differentiable=True)


def _flat_at_zero(node: sp.Pow, cusps: bool) -> sp.Expr:
    """Keep the infinite slope of a root at 0 out of t^(3/2), and out of the centre of a norm."""
    base, power = node.args
    if not (power.is_number and power.is_positive) or float(power).is_integer():
        return node
    shift, varying = base.as_coeff_Add()
    is_square = all(map(_is_square, sp.Add.make_args(varying)))
    if (is_square and shift > 0) or not (cusps or power > 1 or (is_square and shift == 0)):
        return node
    is_zero = sp.Eq(base, 0, evaluate=False)
    return Select(is_zero, 0, Select(is_zero, 1, base) ** power)


def _is_square(term: sp.Expr) -> bool:
    factors = sp.Mul.make_args(term)
    return all(f.is_positive or (f.is_Pow and f.exp.is_even) for f in factors)
