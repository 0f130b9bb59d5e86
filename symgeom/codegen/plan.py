"""From named expressions to a plan: steps in which nothing is computed twice."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import ITE, Boolean

from symgeom.algebra.functions import RECORDS, rewritten
from symgeom.algebra.functions.nodes import (
    Composite,
    Exp,
    Fold,
    Gap,
    Primitive,
    Reciprocal,
    Scaled,
    Select,
    Shift,
    Sqrt,
)
from symgeom.errors import InputError

Step = tuple[sp.Symbol, sp.Basic]

_WIDEST = 8  # operands of one sum or product; Python's compiler fails at a few thousand
_DEEPEST = 4
LARGEST_PRODUCT_POWER = 64
_ARITHMETIC = (Fold, Gap, Reciprocal, Scaled, Select, Shift, Sqrt, sp.Abs, sp.sign)


@dataclass
class Program:
    """The inputs of a kernel and its named intermediate values, all in stable form.

    `variables` change from point to point, and `params` do not.
    """

    variables: Sequence[sp.Symbol]
    params: Sequence[sp.Symbol] = ()
    definitions: list[Step] = field(default_factory=list)

    def let(self, expr: sp.Expr) -> sp.Expr:
        """Name a value, so that the expressions built on it stay small."""
        if expr.is_Symbol or expr in (sp.S.Zero, sp.S.One, sp.S.NegativeOne):
            return expr
        self.definitions.append((sp.Dummy("t"), expr))
        return self.definitions[-1][0]

    def total(self, terms: Iterable[sp.Expr]) -> sp.Expr:
        """Return the sum over the entries of a vector. In an array program a term is an array."""
        return sp.Add(*terms)

    def every(self, conditions: Iterable[sp.Basic]) -> sp.Basic:
        """Return the condition that one holds for each entry of a vector."""
        return sp.And(*conditions)


@dataclass(frozen=True)
class Plan:
    """Steps that lead from `variables` x0, x1, … and `params` p0, p1, … to `outputs`.

    No name that a user chose is left in it.
    """

    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    steps: tuple[Step, ...]
    outputs: tuple[sp.Expr, ...]

    @cached_property
    def operations(self) -> Counter[str]:
        """The operations for one point: ``"arithmetic"``, and the calls of each function."""
        return count_operations([*(value for _, value in self.steps), *self.outputs])


class Repeat(Primitive):
    """The first variable of a state after a loop, as ``Repeat(count, body, *inputs)``.

    The plan of the body maps the state, and the further inputs, to the next state.
    """

    def _eval_is_commutative(self) -> bool:
        return True


class _Body(sp.Atom):
    """A plan as an argument of a `Repeat`."""

    plan: Plan

    def __new__(cls, plan: Plan) -> "_Body":
        body = super().__new__(cls)
        body.plan = plan
        return body

    def __getnewargs__(self) -> tuple[Plan]:
        return (self.plan,)

    def _hashable_content(self) -> tuple[sp.Basic, ...]:
        return (*(value for _, value in self.plan.steps), *self.plan.outputs)


def repeat(count: int, state: Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]) -> Repeat:
    """Return a loop, given the start and the next value of each variable of its state."""
    starts, nexts = zip(*state.values(), strict=True)
    outside = sp.Tuple(*nexts).free_symbols - set(state)
    invariants: dict[sp.Basic, sp.Dummy] = {}

    @cache
    def hoisted(e: sp.Basic) -> sp.Basic:
        if isinstance(e, sp.Expr) and not isinstance(e, sp.Lambda) and e.free_symbols <= outside:
            return e if is_constant(e) else invariants.setdefault(e, sp.Dummy(real=True))
        return bare(e.func, map(hoisted, e.args)) if e.args else e

    outputs = list(map(hoisted, nexts))
    body = make_plan(Program([*state, *invariants.values()]), outputs)
    return bare(Repeat, [sp.Integer(count), _Body(body), *starts, *invariants])


def count_operations(exprs: Iterable[sp.Basic]) -> Counter[str]:
    """Return the ``"arithmetic"`` in the steps of a plan, and the calls of each function."""
    counts: Counter[str] = Counter()
    for node in (node for expr in exprs for node in sp.preorder_traversal(expr)):
        if isinstance(node, Repeat):
            passes, body = int(node.args[0]), node.args[1].plan
            counts.update({name: passes * n for name, n in body.operations.items()})
        elif is_call(node):
            counts[type(node).__name__.lower()] += 1
        elif node.args:
            counts["arithmetic"] += max(1, len(node.args) - 1)
    return counts


def make_plan(
    program: Program,
    outputs: Iterable[sp.Expr],
    differentiable: bool = False,
    lacking: Container[type] = (),
) -> Plan:
    """Lower `outputs` to primitives, drop what they do not need, and share what repeats.

    Every branch of a `Piecewise` is computed at every point, and one is selected. If the plan is
    `differentiable`, a branch shares nothing with the rest and sees its inputs only where it
    applies, so that no NaN from outside its condition reaches an automatic derivative. The
    `lacking` functions are computed from their log forms.
    """
    variables = tuple(sp.Symbol(f"x{i}") for i in range(len(program.variables)))
    params = tuple(sp.Symbol(f"p{i}") for i in range(len(program.params)))
    names = dict(zip((*program.variables, *program.params), variables + params, strict=True))
    graph = _Graph(names, differentiable, lacking)
    for symbol, value in program.definitions:
        graph.nodes[symbol] = graph.add(value)
    return Plan(variables, params, *graph.schedule([graph.add(sp.S(o)) for o in outputs]))


def expressible(plan: Plan, target: str) -> Plan:
    """Return a plan in which log forms stand for the functions that a target cannot spell."""
    lacking = {
        node
        for node, record in RECORDS.items()
        if node.__name__.lower() in plan.operations and target not in record.spelling
        if record.log_form and _has_log_form(node, target)
    }
    program = Program(plan.variables, plan.params, list(plan.steps))
    return make_plan(program, plan.outputs, lacking=lacking) if lacking else plan


@cache
def _has_log_form(node: type, target: str) -> bool:
    """Say whether a target can spell every function in the log form of a node."""
    record, args = RECORDS[node], sp.symbols(f"a:{RECORDS[node].arity}")
    plan = make_plan(Program(args), record.log_form(*args) if record.log_form else ())
    calls = sp.Tuple(*(value for _, value in plan.steps)).atoms(sp.Function)
    return all(target in RECORDS[call.func].spelling for call in calls if is_call(call))


def is_call(node: sp.Basic) -> bool:
    """Say whether an operation of a plan costs more than arithmetic does."""
    if node.is_Pow:
        return not node.exp.is_Integer
    return isinstance(node, sp.Function) and not isinstance(node, _ARITHMETIC)


def bare(func: type, args: Iterable[sp.Basic]) -> sp.Basic:
    """Build a node exactly as given. sympy's constructors would reorder and merge, and are slow."""
    node = sp.Basic.__new__(func, *args)
    if func in (sp.Add, sp.Mul, sp.Pow):
        node.is_commutative = True
    return node


class _Graph:
    """Operations on atoms and on earlier operations, which are referred to by their position."""

    def __init__(
        self, names: dict[sp.Symbol, sp.Symbol], differentiable: bool, lacking: Container[type]
    ) -> None:
        self.nodes: dict[sp.Basic, int | sp.Basic] = dict(names)
        self.positions: dict[tuple[type, tuple[int | sp.Basic, ...]], int] = {}
        self.differentiable, self.lacking = differentiable, lacking

    def operation(self, func: type, *operands: int | sp.Basic) -> int:
        # Positions are negative, and so never equal to a sympy Integer of the same hash.
        key = tuple(
            sp.Float(float(o)) if isinstance(o, sp.Integer) and o < 0 else o for o in operands
        )
        return self.positions.setdefault((func, key), ~len(self.positions))

    def add(self, expr: sp.Basic) -> int | sp.Basic:
        if expr not in self.nodes:
            self.nodes[expr] = self._lower(expr)
        return self.nodes[expr]

    def _lower(self, expr: sp.Basic) -> int | sp.Basic:
        if not expr.args or (not isinstance(expr, Boolean) and is_constant(expr)):
            return expr
        if isinstance(expr, Composite):
            return self.add(expr.lowered())
        if (other := rewritten(expr)) is not None:
            return self.add(other)
        if isinstance(expr, ITE):
            a, b, c = expr.args
            return self.add((a & b) | (~a & c))
        if isinstance(expr, sp.Piecewise):
            return self.add(self._selection(expr))
        if expr.is_Pow:
            return self._power(*expr.args)
        if expr.is_Mul and expr.args[0].is_Number and len(expr.args) > 2:
            return self.operation(sp.Mul, expr.args[0], self.add(bare(sp.Mul, expr.args[1:])))
        if not isinstance(expr, sp.Add | sp.Mul | sp.Max | sp.Min | Shift):
            return self._call(expr)
        operands = [self.add(arg) for arg in expr.args]
        width = _WIDEST if expr.is_Add or expr.is_Mul else 2
        while len(operands) > 1:
            groups = [operands[i : i + width] for i in range(0, len(operands), width)]
            operands = [self.operation(expr.func, *g) if len(g) > 1 else g[0] for g in groups]
        return operands[0]

    def _call(self, expr: sp.Basic) -> int | sp.Basic:
        if (record := RECORDS.get(expr.func)) is None:
            return self.operation(expr.func, *map(self.add, expr.args))
        args = record.arguments(expr)
        if record.log_form and expr.func in self.lacking:
            return self.add(Scaled(*record.log_form(*args)))
        domain = record.domain(*args) if record.domain and record.lenient else sp.true
        if domain is sp.false:
            raise InputError(
                f"{type(expr).__name__} cannot be computed with the constant arguments "
                f"{[a for a in args if a.is_number]}. Check its order or branch."
            )
        call = self.operation(Exp if expr.func is sp.exp else expr.func, *map(self.add, args))
        return call if domain is sp.true else self.operation(Select, self.add(domain), call, sp.nan)

    def _power(self, base: sp.Expr, power: sp.Expr) -> int | sp.Basic:
        """Turn whole and half powers into products, of one shared root and one shared inverse."""
        halves = 2 * float(power) if power.is_Number else 0.5
        if not halves.is_integer() or not 0 < abs(halves) <= 2 * LARGEST_PRODUCT_POWER:
            return self.operation(sp.Pow, self.add(base), self.add(power))
        factor, count = self.add(base), abs(int(halves))
        factor, count = (self.operation(Sqrt, factor), count) if count % 2 else (factor, count // 2)
        result = factor = self.operation(Reciprocal, factor) if halves < 0 else factor
        for bit in f"{count:b}"[1:]:
            result = self.operation(sp.Mul, result, result)
            result = self.operation(sp.Mul, result, factor) if bit == "1" else result
        return result

    def _selection(self, piecewise: sp.Piecewise) -> sp.Expr:
        def branch(value: sp.Expr, condition: Boolean, taken: bool) -> sp.Expr:
            if not (self.differentiable and value.args):
                return value
            inputs = {symbol: sp.Dummy() for symbol in value.free_symbols}
            for symbol, seen in inputs.items():
                sides = (symbol, sp.S.One) if taken else (sp.S.One, symbol)
                self.nodes[seen] = self.add(Select(condition, *sides))
            return renamed(value, inputs)

        (value, condition), *others = piecewise.args
        if condition is sp.true:
            return value
        otherwise = bare(sp.Piecewise, others) if others else sp.nan
        return Select(
            condition, branch(value, condition, True), branch(otherwise, condition, False)
        )

    def schedule(
        self, outputs: list[int | sp.Basic]
    ) -> tuple[tuple[Step, ...], tuple[sp.Expr, ...]]:
        """Return a step for each call and each value used twice, and the outputs."""
        operations = list(self.positions)
        uses = Counter(o for o in outputs if isinstance(o, int))
        for i, (func, operands) in reversed(list(enumerate(operations))):
            if uses[~i]:
                # Some back ends print an operand of these more than once.
                repeats = 2 if func in (Fold, Shift, sp.Max, sp.Min, sp.sign) else 1
                uses.update([o for o in operands if isinstance(o, int)] * repeats)
        steps: list[Step] = []
        built: dict[int, tuple[sp.Basic, int]] = {}
        for i, (func, operands) in enumerate(operations):
            if uses[~i]:
                parts = [built[o] if isinstance(o, int) else (o, 0) for o in operands]
                node = bare(func, (part for part, _ in parts))
                built[~i] = node, 1 + max(depth for _, depth in parts)
                is_step = uses[~i] > 1 or built[~i][1] >= _DEEPEST or is_call(node)
                if is_step and not isinstance(node, Boolean):
                    steps.append((sp.Symbol(f"t{len(steps)}"), node))
                    built[~i] = steps[-1][0], 0
        return tuple(steps), tuple(built[o][0] if isinstance(o, int) else o for o in outputs)


def is_constant(expr: sp.Basic) -> bool:
    """Say whether an expression is made of numbers alone."""
    return all(map(is_constant, expr.args)) if expr.args else bool(expr.is_number)


def renamed(expr: sp.Basic, names: Mapping[sp.Symbol, sp.Symbol]) -> sp.Basic:
    """Replace symbols, and keep the order of every operation."""

    @cache
    def visit(e: sp.Basic) -> sp.Basic:
        return bare(e.func, map(visit, e.args)) if e.args else names.get(e, e)

    return visit(expr) if names else expr


def substituted(expr: sp.Basic, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """Replace symbols and simplify, but decide a comparison only between numbers.

    sympy would take |x| < ∞ for true, which in doubles it need not be.
    """
    args = tuple(substituted(arg, values) for arg in expr.args)
    if args == expr.args:
        return values.get(expr, expr)
    if isinstance(expr, Relational):
        return expr.func(*args, evaluate=all(arg.is_Number and arg is not sp.nan for arg in args))
    return expr.func(*args)
