"""Print the schedule of an array program: as loops over tables, or as calls on whole arrays.

A `Writer` names the arrays, collects the tables and helpers that they need, and prints each step
by the templates of its language. Kernels are printed by the language's `Dialect`.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symgeom.codegen.arrays.kernels import Entrywise, as_slice
from symgeom.codegen.arrays.nodes import (
    Alias,
    Constant,
    Gather,
    Inverse,
    Largest,
    Linear,
    LogDeterminant,
    Node,
    Pivots,
    Product,
)
from symgeom.codegen.arrays.schedule import Schedule
from symgeom.codegen.arrays.steps import Step
from symgeom.codegen.differentiable import differentiable_plan
from symgeom.codegen.printer import Dialect, wrapped
from symgeom.codegen.statements import Printed, steps_of
from symgeom.codegen.writers.unit import WIDTH, used_helpers
from symgeom.errors import InputError
from symgeom.numeric.blocks import Array, Indices

MOST_ENTRIES = 2_000_000
"""Of all the tables of one file."""


@dataclass(frozen=True)
class Language:
    """Format strings for each kind of step, and the `helpers` that they call.

    A language `has_loops` if it takes one point, and the entries of an array one by one.
    """

    dialect: Dialect
    templates: Mapping[str, str]
    helpers: Mapping[str, str]
    has_loops: bool
    is_differentiated: bool = False


class Writer:
    """Prints the schedules of one file."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self._tables: dict[tuple[str, bytes], tuple[str, Array | Indices]] = {}
        self._names: dict[Node, str] = {}
        self._printed: list[str] = []
        self._counts: Counter[str] = Counter()
        self._held, self._numbers = 0, itertools.count()

    def lines(self, template: str, **fields: object) -> list[str]:
        """Return the lines of a template."""
        return self.language.templates[template].format(**fields).splitlines()

    def steps(self, schedule: Schedule, inputs: Mapping[Node, str]) -> tuple[list[str], list[str]]:
        """Return the lines of a schedule whose inputs have these values, and its outputs' names."""
        self._names, lines = {}, []
        needed = {*schedule.outputs, *(node for step in schedule.steps for node in step.inputs)}
        for node, value in inputs.items():
            if node in needed:
                self._names[node] = f"given{next(self._numbers)}"
                lines += self.lines("named", name=self._names[node], value=value)
        lines += [line for step in schedule.steps for line in self._step(step)]
        return lines, [self._names[node] for node in schedule.outputs]

    def part(self, array: str, start: int, stop: int) -> str:
        """Return some consecutive entries of an array."""
        return self.lines("state", state=array, start=start, stop=stop)[0]

    def columns(self, start: int, stop: int) -> str:
        """Return some consecutive entries of the point, as an array."""
        return self.lines("columns", start=start, stop=stop)[0]

    def array(self, size: int) -> tuple[str, list[str]]:
        """Return the name of a new array, and the lines that make room for it."""
        name, self._held = f"v{self._held}", self._held + size
        return name, self.lines(
            "array", name=name, start=self._held - size, size=size, number=next(self._numbers)
        )

    def finished(self, lines: Sequence[str]) -> Printed:
        """Return the body of a function, and begin the next."""
        body = [*self.lines("begin", size=self._held + 1), *lines]
        printed = Printed(body, self._counts, self._held)
        self._printed, self._counts, self._held = self._printed + body, Counter(), 0
        return printed

    def definitions(self) -> list[str]:
        """Return the tables and the helpers that the finished functions use."""
        if (count := sum(len(values) for _, values in self._tables.values())) > MOST_ENTRIES:
            raise InputError(
                f"the tables of this model have {count:,} entries, and export is limited to "
                f"{MOST_ENTRIES:,}. Bind smaller sizes, or use the model's own methods."
            )
        templates, tables = self.language.templates, []
        for (kind, _), (name, values) in self._tables.items():
            numbers = values.tolist() or [0] * self.language.has_loops  # C has no empty array
            entries = ", ".join(map(self.language.dialect.number, numbers))
            tables.append(templates[kind].format(name=name, entries=wrapped(entries, 4, WIDTH, 0)))
        helpers = used_helpers(self.language.helpers, "\n".join(self._printed))
        return [*self.lines("preamble"), *tables, *helpers]

    def table(self, values: Array | Indices) -> str:
        """Return the name of a table of numbers or of indices."""
        kind = "numbers" if values.dtype.kind == "f" else "indices"
        name = self.language.templates["table"].format(len(self._tables))
        key = kind, values.astype(float).tobytes()
        return self._tables.setdefault(key, (name, values))[0]

    def constant(self, values: Array) -> str:
        """Return known numbers as an array."""
        return self.language.templates["constant"].format(self.table(values.astype(float)))

    def _at(self, name: str, index: Indices) -> str:
        """Return the entries of an array at an index: the one for pass k of a loop, or all."""
        rows, templates = as_slice(index), self.language.templates
        if not isinstance(rows, slice):
            return f"{name}[{templates['lookup'].format(self.table(index))}]"
        start, stop, step = int(rows.start), int(rows.stop), int(rows.step or 0)
        if not self.language.has_loops:
            return f"{name}[{start}:{stop}{f':{step}' * (step > 1)}]"
        terms = [f"{step}*k" if step > 1 else "k"] * (step > 0) + [str(start)] * bool(start)
        return f"{name}[{' + '.join(terms) or 0}]"

    def _step(self, step: Step) -> Iterator[str]:
        (node, *_), args = step.outputs, [self._names[arg] for arg in step.inputs]
        if isinstance(node, Constant | Alias | Pivots):  # a determinant here finds its own pivots
            self._names[node] = (
                self.constant(node.values) if isinstance(node, Constant) else args[0]
            )
            return
        for output in step.outputs:
            self._names[output], lines = self.array(output.size)
            yield from lines
        out = self._names[node]
        if step.kernel:
            yield from self._kernel(step.kernel, args, [self._names[n] for n in step.outputs])
        elif isinstance(node, Gather):
            taken = self._at(args[0], node.index)
            yield from self._loop(
                node.size, self.lines("store", out=out, value=taken, size=node.size)
            )
        elif isinstance(node, Linear):
            yield from self._linear(node, out, args)
        elif isinstance(node, Product):
            left, right, result = node.axes
            i, j = result[0], result[1]
            p, q, r = (node.lengths[axis] for axis in (i, left.replace(i, ""), j))
            yield from self._product(out, args[0], args[1], p, q, r, left[0] != i, right[1] != j)
        elif isinstance(node, Largest):
            ends = np.r_[node.starts[1:], node.args[0].size]
            width = int((ends - node.starts).max())
            index = np.minimum(
                node.starts[:, np.newaxis] + np.arange(width), ends[:, np.newaxis] - 1
            )
            fields = {"index": self.table(index.ravel()), "size": node.size, "width": width}
            yield from self.lines("largest", out=out, a=args[0], **fields)
        else:
            assert isinstance(node, Inverse | LogDeterminant)
            work, lines = self.array(node.order**2)
            self._counts["arithmetic"] += 2 * node.order**3
            name = "inverse" if isinstance(node, Inverse) else "log determinant"
            yield from lines + self.lines(name, out=out, a=args[0], work=work, order=node.order)

    def _loop(self, count: int, body: Sequence[str]) -> list[str]:
        inner = ["    " * self.language.has_loops + line for line in body]
        return [*self.lines("for", count=count), *inner, *self.lines("end")]

    def _kernel(self, kernel: Entrywise, args: Sequence[str], outs: Sequence[str]) -> list[str]:
        dialect, (program, outputs, plan) = self.language.dialect, kernel.formulas
        if self.language.is_differentiated:
            plan = differentiable_plan(program, outputs, cusps=True)
        steps, results = steps_of(plan, dialect.target)
        self._counts.update({name: kernel.size * n for name, n in plan.operations.items()})
        indices = [*kernel.indices, *[np.arange(kernel.size)] * len(plan.params)]
        body = [
            dialect.templates["let"].format(symbol, self._at(name, index))
            for symbol, name, index in zip(plan.variables + plan.params, args, indices, strict=True)
        ]
        body += dialect.source(steps, 0, WIDTH - 12).splitlines()
        for out, result in zip(outs, results, strict=True):
            body += self.lines("store", out=out, value=dialect.doprint(result), size=kernel.size)
        return self._loop(kernel.size, body)

    def _linear(self, node: Linear, out: str, args: Sequence[str]) -> Iterator[str]:
        if len(args) == 1 and 2 * node.matrices[0].nnz > node.size * node.args[0].size:
            matrix = self.constant(node.matrices[0].toarray().ravel())
            yield from self._product(out, matrix, args[0], node.size, node.args[0].size, 1)
            return
        yield from self.lines("zero", out=out, size=node.size)
        for matrix, name in zip(node.matrices, args, strict=True):
            if (entries := matrix.tocoo()).nnz:
                value, every = self._at(name, entries.col), np.arange(entries.nnz)
                if (entries.data != 1).any():
                    value = f"{self._at(self.constant(entries.data), every)}*{value}"
                self._counts["arithmetic"] += 2 * entries.nnz
                is_looped = self.language.has_loops
                target = self._at(out, entries.row) if is_looped else self.table(entries.row)
                yield from self._loop(
                    entries.nnz, self.lines("add", out=out, at=target, value=value)
                )

    def _product(
        self, out: str, a: str, b: str, p: int, q: int, r: int, ta: bool = False, tb: bool = False
    ) -> list[str]:
        """Return the lines of A B, where either may be stored as its transpose."""
        self._counts["arithmetic"] += 2 * p * q * r
        return self.lines("product", out=out, a=a, b=b, p=p, q=q, r=r, ta=int(ta), tb=int(tb))
