"""Choose the brackets of sums and products, for a processor that runs one point at a time.

A pair of operands that several of them hold is formed once. The others are taken in the order in
which they become ready, as the longest chain of operations sets the time of a short function.
"""

from collections import Counter
from functools import cache
from itertools import combinations

import sympy as sp

from symgeom.algebra.functions.nodes import Reciprocal, Sqrt
from symgeom.codegen.plan import Plan, Program, bare, is_call, is_constant, make_plan

Operand = tuple[int, int]
"""The position of a node, and a sign."""

_MOST_PAIRED = 24  # operands of one sum
_DIVISION, _CALL = 4, 10  # latencies, in multiplications


def reassociated(plan: Plan) -> Plan:
    """Return the same plan, up to the order of the operands of its sums and products."""
    graph = _Graph()
    for symbol, value in plan.steps:
        graph.named[symbol] = graph.read(value)
    outputs = list(map(graph.read, plan.outputs))
    while graph.share_pairs():
        pass
    program = Program(plan.variables, plan.params)

    @cache
    def written(position: int) -> tuple[int, sp.Basic]:
        """Return the time at which a node is ready, and its name."""
        head, operands = graph.nodes[position]
        parts = list(map(signed, operands))
        if head not in (sp.Add, sp.Mul):
            return step(head, parts) if parts else (0, head)
        parts.sort(key=lambda part: part[0])
        while len(parts) > 1:
            parts[:2] = [step(head, parts[:2])]
            if head is sp.Mul:  # a sum stays one chain, whose steps can fuse with their products
                parts.sort(key=lambda part: part[0])
        return parts[0]

    def signed(operand: Operand) -> tuple[int, sp.Basic]:
        time, name = written(operand[0])
        return time, name if operand[1] > 0 else -name

    def step(func: type, parts: list[tuple[int, sp.Basic]]) -> tuple[int, sp.Basic]:
        node = bare(func, (name for _, name in parts))
        latency = _DIVISION if func in (Reciprocal, Sqrt) else _CALL if is_call(node) else 1
        program.definitions.append((name := sp.Dummy(), node))
        return max(time for time, _ in parts) + latency, name

    for position in graph.named.values():  # in order, so that the recursion stays shallow
        written(position[0])
    return make_plan(program, [signed(output)[1] for output in outputs])


class _Graph:
    """Nodes, each an atom or a function with its operands. Signs are carried out of products."""

    def __init__(self) -> None:
        self.nodes: list[tuple[type | sp.Basic, list[Operand]]] = []
        self.named: dict[sp.Basic, Operand] = {}
        self._positions: dict[tuple[object, ...], int] = {}

    def _node(self, head: type | sp.Basic, operands: list[Operand]) -> int:
        key = (head, *operands)
        if key not in self._positions:
            self._positions[key] = len(self.nodes)
            self.nodes.append((head, operands))
        return self._positions[key]

    def read(self, expr: sp.Basic) -> Operand:
        if expr.is_Number and expr.is_extended_negative:
            return self._node(-expr, []), -1
        if not expr.args or (isinstance(expr, sp.Expr) and is_constant(expr)):
            return self.named.get(expr) or (self._node(expr, []), 1)
        if not (expr.is_Add or expr.is_Mul):
            return self._node(expr.func, list(map(self.read, expr.args))), 1
        operands, sign = sorted(map(self.read, _flat(expr))), 1
        if expr.is_Mul:
            sign = (-1) ** sum(s < 0 for _, s in operands)
            operands = [(p, 1) for p, _ in operands if self.nodes[p][0] not in (1, 1.0)]
        if len(operands) < 2:
            position, inner = operands[0] if operands else self.read(sp.S.One)
            return position, sign * inner
        return self._node(expr.func, operands), sign

    def share_pairs(self) -> bool:
        """Give a node to the pairs that occur more than once, and say whether there were any."""
        holders = [
            (head, operands)
            for head, operands in self.nodes
            if head in (sp.Add, sp.Mul) and 2 <= len(operands) <= _MOST_PAIRED
        ]
        found: dict[tuple[type, int, int, int], list[list[Operand]]] = {}
        for head, operands in holders:
            pairs = combinations(sorted(operands), 2)
            for key in dict.fromkeys((head, a, b, s * t) for (a, s), (b, t) in pairs):
                found.setdefault(key, []).append(operands)
        is_changed = False
        for (head, a, b, relative), lists in sorted(found.items(), key=lambda item: -len(item[1])):
            places = [
                (operands, s)
                for operands in (lists if len(lists) > 1 and (a != b or relative > 0) else ())
                for s in (1, -1)
                if Counter([(a, s), (b, s * relative)]) <= Counter(operands)
            ]
            if len(places) > 1:
                pair = self._node(head, [(a, 1), (b, relative)])
                for operands, s in places:
                    if operands is not self.nodes[pair][1]:
                        operands.remove((a, s))
                        operands.remove((b, s * relative))
                        operands.append((pair, s))
                        is_changed = True
        return is_changed


def _flat(expr: sp.Basic) -> list[sp.Basic]:
    parts = (_flat(e) if e.func is expr.func and not is_constant(e) else [e] for e in expr.args)
    return [operand for part in parts for operand in part]
