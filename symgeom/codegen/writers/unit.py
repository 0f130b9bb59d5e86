"""What an exported file holds, whatever its language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from symgeom.codegen.plan import Plan
from symgeom.codegen.statements import Statement

WIDTH = 100


@dataclass(frozen=True)
class Rows:
    """Terms of one form, each a row of `numbers` and of `positions` in the parameter vector."""

    label: int
    numbers: Sequence[Sequence[float]]
    positions: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Routine:
    """A function of the parameters and of one point with `width` entries.

    Its result has this `shape`, or with `keeps_shape` that of the points. Where one `plan` gives
    the whole `body`, the routine can be audited. A `quick` path gives the same values where it
    applies, and the last output of its plan says where.
    """

    name: str
    summary: str
    width: int
    shape: tuple[int, ...]
    body: Sequence[Statement]
    plan: Plan | None = None
    keeps_shape: bool = False
    quick: "Routine | None" = None


@dataclass(frozen=True)
class Unit:
    """One file. `defaults` are the values of the parameters where a caller gives none.

    The routine `inverse` maps y to the x with g(x) = y, or to NaN. The file keeps it private, and
    gives its name to a function that reports a failure. Automatic derivatives of that x are taken
    from `newton`, which maps x followed by the argument of `inverse` to G⁻¹(y − g). `definitions`
    are further tables and functions, already in the language of the file.
    """

    routines: Sequence[Routine]
    param_count: int
    defaults: Sequence[float] | None = None
    tables: Sequence[Rows] = ()
    inverse: Routine | None = None
    newton: Routine | None = None
    definitions: Sequence[str] = ()


def used_helpers(helpers: Mapping[str, str], source: str) -> list[str]:
    """Return the definitions of those `helpers` that `source` needs, directly or not."""
    words, needed = set(re.findall(r"\w+", source)), set[str]()
    while found := (words & helpers.keys()) - needed:
        needed |= found
        words = {word for name in found for word in re.findall(r"\w+", helpers[name])}
    return [text for name, text in helpers.items() if name in needed]
