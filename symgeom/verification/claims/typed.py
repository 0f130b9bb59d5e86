"""A formula as it was typed: a sympy tree on which no rule of sympy's has acted.

sympy rewrites as it builds: it cancels ∞ − ∞, and drops the bars of |x| under an integral if some
x outside is positive. These trees are built node by node instead, and must be changed only through
`replace` and `rebuild`.
"""

import operator
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from symgeom.algebra import matrices, matrix_functions, shapes, vocabulary
from symgeom.algebra.cursor import Declared
from symgeom.algebra.grammar import Parser
from symgeom.algebra.tokens import Token

RANGED = (sp.Integral, sp.Sum, sp.Product)
CALCULUS = (*RANGED, sp.Limit)
_SIZED = (sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix, sp.OneMatrix)
_MODULES = (matrices.__name__, matrix_functions.__name__, shapes.__name__)
_OF_SIZES = ("eye", "ones", *matrices.PROPERTIES)


class Slope(sp.Expr):
    """``Slope(body, x, order, point)`` is a derivative of `body` by the bound `x` at `point`."""

    is_commutative = True
    is_number = False

    @property
    def free_symbols(self) -> set[Any]:
        body, x, order, point = self.args
        return (body.free_symbols - {x}) | order.free_symbols | point.free_symbols


class Binding(sp.Expr):
    """A `Subs` that waits for `bind`. sympy's own evaluates its body in order to compare it."""

    is_commutative = True
    is_number = False


def held(head: Any, *args: Any) -> Any:
    """Return the node with this head and these arguments, unevaluated."""
    if head in (sp.Add, sp.Mul):
        parts = [part for arg in args for part in (arg.args if arg.func is head else [arg])]
        if all(part.is_Rational for part in parts):
            return head(*parts)
        return head(*parts, evaluate=False)
    if head is sp.Pow and args[0].is_Rational and args[0] and args[1] == -1:
        return 1 / args[0]
    if head in _SIZED:  # n² at n = 3 must be the number 9
        return head(*(arg.doit() for arg in args))
    if head is sp.Subs:
        return Binding(*args)
    if head in (*RANGED, sp.Derivative, sp.Piecewise, ExprCondPair):
        node = sp.Basic.__new__(head, *args)
        if head in RANGED:
            node.is_commutative = args[0].is_commutative
        return node
    if head in (sp.Pow, sp.Max, sp.Min) or issubclass(head, sp.Rel | sp.Function):
        try:
            return head(*args, evaluate=False)
        except TypeError:  # a few of sympy's functions, which never evaluate, take no such option
            return head(*args)
    return head(*args)


def difference(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return a - b, with nothing cancelled."""
    return held(sp.Add, a, held(sp.Mul, sp.S.NegativeOne, b))


def quotient(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return a/b, with nothing cancelled."""
    return held(sp.Mul, a, held(sp.Pow, b, sp.S.NegativeOne))


def branches(*pairs: tuple[Any, Any]) -> sp.Expr:
    """Return the `Piecewise` of these values and conditions, with none decided."""
    return held(sp.Piecewise, *(held(ExprCondPair, *map(sp.S, pair)) for pair in pairs))


def peeled(node: Any) -> tuple[Any, sp.Tuple]:
    """Return what the outermost range of an integral, sum or product acts on, and that range."""
    body, *inner, outer = node.args
    return held(node.func, body, *inner) if inner else body, outer


def outermost(tree: Any, is_wanted: Callable[[Any], bool]) -> list[Any]:
    """Return the wanted parts that do not stand inside another."""
    if is_wanted(tree):
        return [tree]
    return list(dict.fromkeys(part for arg in tree.args for part in outermost(arg, is_wanted)))


def rebuild(tree: Any, step: Callable[[Any, list[Any]], Any]) -> Any:
    """Rebuild from the leaves up. `step` gets a node and its new arguments; None keeps the node."""

    @cache
    def visit(node: Any) -> Any:
        args = [visit(arg) for arg in node.args]
        if (changed := step(node, args)) is not None:
            return changed
        return node if tuple(args) == node.args else held(node.func, *args)

    return visit(tree)


def replace(tree: Any, changes: dict[Any, Any]) -> Any:
    """Replace whole subexpressions, and evaluate nothing."""
    return rebuild(tree, lambda node, _: changes.get(node)) if changes else tree


def bind(tree: Any) -> Any:
    """Give each bound variable a symbol of its own, which has no assumption from outside.

    A derivative becomes a `Slope`, a `Subs` is put in, and each node has one range. Formulas that
    differ only in the names of bound variables become equal.
    """

    def step(node: Any, args: list[Any]) -> Any:
        if not args:
            return None
        body = args[0]
        if isinstance(node, sp.Subs | Binding):
            values = dict(zip(args[1], args[2], strict=True))
            for x in [x for x, value in values.items() if value.is_infinite]:
                body = sp.Limit(body, x, values.pop(x))
            return bind(replace(bind(body), values))
        if isinstance(node, sp.Derivative):
            for x, order in args[1:]:
                body = Slope(*_renamed(body, x, _kind(x)), order, x)
            return body
        if isinstance(node, Slope):
            return Slope(*_renamed(body, args[1], _kind(args[3])), *args[2:])
        if isinstance(node, sp.Limit):
            x, point = args[1:3]
            is_whole = point.is_infinite and (x in counts(body) or (x.is_integer and x not in free))
            return sp.Limit(*_renamed(body, x, "integer" if is_whole else _kind(point)), *args[2:])
        if not isinstance(node, RANGED):
            return None
        for x, *ends in args[1:]:
            if len(ends) == 2:
                kind = _kind(sp.Tuple(*ends)) if isinstance(node, sp.Integral) else "integer"
                body, x = _renamed(body, x, kind)
            body = held(node.func, body, sp.Tuple(x, *ends))
        return body

    free = tree.free_symbols if tree.has(sp.Limit) else set()
    return rebuild(tree, step)


def counts(tree: Any) -> set[sp.Symbol]:
    """Return the symbols that must be whole numbers, as they bound a sum or a product."""
    return {
        symbol
        for node in tree.atoms(sp.Sum, sp.Product)
        for _, *ends in node.limits
        for end in ends
        for symbol in end.free_symbols
        if (end - symbol).is_integer
    }


def _kind(values: Any) -> str:
    declared = any(s.is_complex and not s.is_real for s in values.free_symbols)
    return "complex" if declared or values.has(sp.I) else "real"


def _renamed(body: Any, x: Any, kind: str) -> tuple[Any, sp.Dummy]:
    depth = _depth(body)
    # A tree that is bound anew may hold that symbol already, as the variable of an outer binder.
    while (fresh := _bound_variable(depth, kind)) != x and body.has(fresh):
        depth += 1
    return replace(body, {x: fresh}), fresh


@lru_cache(maxsize=4096)
def _depth(tree: Any) -> int:
    """Return how deeply binders nest, so that an outer one can take a symbol of no inner one."""
    return max(map(_depth, tree.args), default=0) + isinstance(tree, (*CALCULUS, Slope))


@cache
def _bound_variable(depth: int, kind: str) -> sp.Dummy:
    return sp.Dummy(f"t{depth}", **{kind: True})


def opened(tree: sp.Basic) -> sp.Basic:
    """Put each function in the place of its derivative, which has the same breakpoints."""

    def step(node: sp.Basic, args: list[sp.Basic]) -> sp.Basic | None:
        return replace(args[0], {args[1]: args[3]}) if isinstance(node, Slope) else None

    return rebuild(tree, step) if tree.has(Slope) else tree


def parse_as_typed(text: str, declared: Declared) -> Any:
    """Read text that `parse` has accepted."""
    return _TypedParser(text, declared, exact=True, functions=True).formula()


class _TypedParser(Parser):
    """Takes each step on distinct placeholders, about which sympy can conclude nothing."""

    def build(self, token: Token, builder: Callable[..., Any], *args: Any) -> Any:
        name = args[0] if builder is vocabulary.call else None
        given = args[1] if name else args
        is_of_matrices = builder.__module__ in _MODULES
        if is_of_matrices or name in _OF_SIZES or any(map(matrices.is_abstract, given)):
            return sp.sympify(builder(*args), strict=True)  # these builders evaluate nothing
        if name == "piecewise":
            return branches(*args[1])
        if name == "hessian" and len(args[1]) == 2:
            body, xs = args[1][0], [sp.Tuple(x, 1) for x in args[1][1]]
            return sp.ImmutableMatrix([[held(sp.Derivative, body, a, b) for a in xs] for b in xs])
        operands: dict[sp.Symbol, sp.Expr] = {}

        def absorbs(number: sp.Expr) -> bool:
            """Say whether sympy could drop another operand, as in 0·u, u⁰ and lowergamma(u, 0)."""
            if builder is vocabulary.power:
                return args[1] == 0 or args[0] == 1
            if name in vocabulary.SCALAR_FUNCTIONS:
                return len(given) > 1
            return number == 0 and builder in (operator.mul, operator.truediv)

        def masked(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return type(value)(map(masked, value))
            if vocabulary.is_matrix(value):
                return value.applyfunc(lambda entry: entry if entry.is_Number else masked(entry))
            is_scalar = isinstance(value, sp.Expr) and not value.is_Matrix
            if not is_scalar or (value.is_Number and not absorbs(value)):
                return value
            placeholder = _placeholder(len(operands), value.is_commutative is not False)
            operands[placeholder] = value
            return placeholder

        template = builder(*masked(args))
        if all(value.is_Number for value in operands.values()):  # sympy has floor(tanh(1000)) = 1
            number = builder(*args)
            if isinstance(number, sp.Number) and name not in vocabulary.OTHER_FUNCTIONS:
                return number
        return replace(sp.sympify(template, strict=True), operands)


@cache
def _placeholder(index: int, commutes: bool) -> sp.Dummy:
    return sp.Dummy(real=True) if commutes else sp.Dummy(commutative=False)
