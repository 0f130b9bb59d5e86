"""What an exported file holds, whatever its language: routines, which are made of plans."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symgeom.gradient import inversion
from symgeom.kernels import Plan
from symgeom.kernels.plan import expressible
from symgeom.kernels.printer import Dialect

WIDTH = 100

_PLAN_NAME = re.compile(r"\b[xpt][0-9]+\b")


def numbered(stem: str, count: int) -> list[str]:
    """Return the names stem0, stem1, …"""
    return [f"{stem}{i}" for i in range(count)]


@dataclass(frozen=True)
class Text:
    """A plan in one dialect: its named steps, its outputs, and the names that those read."""

    steps: list[tuple[str, str]]
    outputs: list[str]
    reads: set[str]


@dataclass(frozen=True)
class Block:
    """A plan, and what the source calls its variables and then its parameters."""

    plan: Plan
    inputs: Sequence[str]

    def text(self, dialect: Dialect, stem: str = "t") -> Text:
        """Print the plan, with steps that are named after `stem`."""
        plan, reads = expressible(self.plan, dialect.target), set()
        symbols = [*plan.variables, *plan.params, *(symbol for symbol, _ in plan.steps)]
        steps = numbered(stem, len(plan.steps))
        names = dict(zip((s.name for s in symbols), [*self.inputs, *steps], strict=True))

        def renamed(match: re.Match[str]) -> str:
            reads.add(names[match[0]])
            return names[match[0]]

        def printed(expr: sp.Basic) -> str:
            # Two minus signs cancel; side by side they would be a decrement in C.
            return _PLAN_NAME.sub(renamed, dialect.doprint(expr)).replace("--", "")

        values = [printed(value) for _, value in plan.steps]
        return Text(list(zip(steps, values, strict=True)), list(map(printed, plan.outputs)), reads)


@dataclass(frozen=True)
class Rows:
    """Terms of one form, each a row of `numbers` and of `positions` in the parameter vector.

    A block that runs over the rows calls those numbers a0, a1, … and those parameters q0, q1, …
    """

    label: int
    numbers: Sequence[Sequence[float]]
    positions: Sequence[Sequence[int]]

    @property
    def number_names(self) -> list[str]:
        return numbered("a", len(self.numbers[0]))

    @property
    def param_names(self) -> list[str]:
        return numbered("q", len(self.positions[0]))


Loop = tuple[Rows, Block]


@dataclass(frozen=True)
class Routine:
    """A function of one point, whose entries are called `variables`, and of p0, p1, …

    First the outputs of the loops in `sums` are added up over all rows, to the values `totals`.
    Then `block` gives the result, of this `shape`, followed by the values `carried`. Last, each
    loop in `spreads` adds output j of a row to the entry at that row's position j.
    """

    name: str
    summary: str
    variables: Sequence[str]
    block: Block
    shape: tuple[int, ...]
    sums: Sequence[Loop] = ()
    totals: Sequence[str] = ()
    spreads: Sequence[Loop] = ()
    carried: Sequence[str] = ()
    keeps_shape: bool = False

    @property
    def size(self) -> int:
        """The number of entries of the result."""
        return len(self.block.plan.outputs) - len(self.carried)

    @property
    def operations(self) -> Counter[str]:
        """The operations for one point."""
        counts = Counter(self.block.plan.operations)
        for rows, block in (*self.sums, *self.spreads):
            each = block.plan.operations + Counter(arithmetic=len(block.plan.outputs))
            counts.update({name: count * len(rows.numbers) for name, count in each.items()})
        return counts


@dataclass(frozen=True)
class Inverse:
    """Newton's method for g(x) = y, as a function `name`.

    `move` maps the state of a search, y and the tolerance to the next state. A state starts with
    the `width` entries of x, and its entry `done` tells whether they solve the equation.
    """

    name: str
    move: Routine
    width: int
    done: int

    @property
    def settings(self) -> dict[str, object]:
        """What the text of the iteration needs to know."""
        return {
            "name": self.name,
            "m": self.width,
            "size": self.move.size,
            "inputs": len(self.move.variables),
            "done": self.done,
            "tolerance": inversion.TOLERANCE,
            "loose": inversion.LOOSE_TOLERANCE,
            "strict": inversion.STRICT_MOVES,
            "most": inversion.MOST_MOVES,
        }


@dataclass(frozen=True)
class Unit:
    """One file. `defaults` are the values of the parameters where a caller gives none."""

    routines: Sequence[Routine]
    param_count: int
    defaults: Sequence[float] | None = None
    tables: Sequence[Rows] = ()
    inverse: Inverse | None = None


def used_helpers(helpers: Mapping[str, str], source: str) -> list[str]:
    """Return the definitions of those `helpers` that `source` calls."""
    return [text for name, text in helpers.items() if re.search(rf"\b{name}\(", source)]


def wrapped(text: str, indent: int, hanging: int = 0) -> list[str]:
    """Break code at its spaces, into indented lines that fit the page."""
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_long_words=False,
        break_on_hyphens=False,
    )
