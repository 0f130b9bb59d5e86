"""Find by sampling where exported code, which has no guard, loses digits. Its header lists them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import sympy as sp

from symgeom.algebra.functions import ELEMENTARY
from symgeom.algebra.timelimit import attempt
from symgeom.codegen import Kernel, Plan, Precise, Program
from symgeom.codegen.declared import Declared
from symgeom.codegen.moderate import flagged
from symgeom.codegen.plan import expressible
from symgeom.codegen.runner import Runner
from symgeom.codegen.writers.unit import Routine, Unit
from symgeom.errors import InputError
from symgeom.gradient.box import Box
from symgeom.numeric.blocks import Array

_TOLERANCE = 1e-10
_SECONDS = 2  # for one function
_LARGEST_FORMULA, _LARGEST_MODEL = 3000, 600  # operations
_MOST_SWEPT, _MOST_SWEPT_IN_MODEL = 8, 2
_SIZES = np.sort([*10.0 ** np.arange(-14, 15), 40, 700])
_WIDE_SIZES = np.array([1e-300, 1e-200, 1e-100, 1, 1e100, 1e200, 1e300])
_MODEL_SIZES = np.array([1e-9, 1e-3, 1, 10, 40, 1e3, 1e6])

Sweep = tuple[str, Array, Array]
"""What varies, the sizes that it takes, and a row of variables and parameters for each."""


def expression_audit(declared: Declared, routine: Routine, target: str) -> list[str]:
    """Return the header's lines on a formula, which is compared with its guarded kernel."""
    m, d = len(declared.variables), len(declared.params)
    names = [*(f"x[{i}]" for i in range(m)), *(f"params[{a}]" for a in range(d))]

    def kernel(rows: Array) -> Array:
        whole = Declared(declared.entries, (-1,), declared.variables + declared.params, ())
        return Kernel(whole, "numpy")(rows)

    # At a vast order, mpmath needs seconds for each value of a Bessel or incomplete function.
    calls = (f for entry in declared.entries for f in entry.atoms(sp.Function) if f.args[1:])
    has_order = any(f.func not in ELEMENTARY and not f.args[0].is_number for f in calls)
    sizes = _SIZES[_SIZES <= 1e3] if has_order else np.union1d(_SIZES, _WIDE_SIZES)
    sweeps = _sweeps(names, _near_one(m + d), sizes, _MOST_SWEPT)
    if m + d > 2 and not has_order:
        sweeps += _opposed_sweeps(names)
    return [
        f"Relative errors above {_TOLERANCE:g}, in a sample: arguments of size "
        f"{sizes[0]:g} to {sizes[-1]:g}, one at a time with the others near 1, and all together",
        *_findings(routine, target, sweeps, kernel, 0.0, _LARGEST_FORMULA),
    ]


def model_audit(unit: Unit, target: str, support: Box) -> list[str]:
    """Return the header's lines on a model, whose steps are repeated with many digits."""
    values = unit.defaults or [0.25] * unit.param_count
    where = "the default params" if unit.defaults else "params of 0.25"
    lines = [
        f"Errors above {_TOLERANCE:g}, both absolute and relative, in a sample: "
        f"x of size {_MODEL_SIZES[0]:g} to {_MODEL_SIZES[-1]:g}"
        + ", measured from an end of the support" * (not support.is_whole)
        + f", at {where}" * bool(unit.param_count)
    ]
    for routine in unit.routines:
        names = [f"x[{i}]" for i in range(routine.width)]
        centre = np.r_[_near_one(len(names)), values]
        sweeps = _sweeps(names, centre, _MODEL_SIZES, _MOST_SWEPT_IN_MODEL)
        sweeps = [(name, sizes, _from_ends(rows, support)) for name, sizes, rows in sweeps]
        precise = partial(_precise, routine.plan)
        lines += _findings(routine, target, sweeps, precise, 1.0, _LARGEST_MODEL)
    return lines


def _from_ends(rows: Array, support: Box) -> Array:
    """Read a positive entry as a distance from the lower end, and a negative one from the upper."""
    moved = rows.copy()
    for x, low, high in zip(moved.T, support.low, support.high, strict=False):
        if np.isfinite([low, high]).any():
            distance = np.abs(x) * min(1, high - low)
            is_low = np.isfinite(low) & ((x > 0) | np.isinf(high))
            x[:] = np.where(is_low, low + distance, high - distance)
    return moved


def _near_one(count: int) -> Array:
    """Return numbers between ½ and 1 that are neither round nor alike."""
    return 0.5 + (np.arange(1, count + 1) * np.sqrt(2) % 1) / 2


def _sweeps(names: Sequence[str], centre: Array, sizes: Array, most: int) -> list[Sweep]:
    signed, chosen = (
        np.r_[-sizes[::-1], sizes],
        [(name, [i]) for i, name in enumerate(names[:most])],
    )
    sweeps = []
    for name, columns in chosen + [("all", list(range(len(names))))] * (len(names) > 1):
        rows = np.tile(centre, (len(signed), 1))
        rows[:, columns] *= signed[:, np.newaxis] * 1.5
        sweeps.append((name, signed, rows))
    return sweeps


def _opposed_sweeps(names: Sequence[str]) -> Iterator[Sweep]:
    """Make one argument small as the others grow, so that x*y*z leaves the range and comes back."""
    for i, name in enumerate(names[:_MOST_SWEPT]):
        rows = np.outer(_WIDE_SIZES, _near_one(len(names)))
        rows[:, i] = 1 / rows[:, i]
        yield f"1/{name} and the others", _WIDE_SIZES, rows


def _precise(plan: Plan | None, rows: Array) -> Array:
    assert plan  # a routine without one is not compared
    program = Program(plan.variables, plan.params, list(plan.steps))
    return np.array(list(map(Precise(program, plan.outputs, _TOLERANCE / 100), rows)))


def _findings(
    routine: Routine,
    target: str,
    sweeps: Sequence[Sweep],
    reference: Callable[[Array], Array],
    unit: float,
    largest: int,
) -> list[str]:
    """Compare a routine with a `reference`, relative to the larger of the value and `unit`."""
    if routine.plan is None or routine.plan.operations.total() > largest:
        cause = "is too large" if routine.plan else "has loops over tables"
        return [f"  {routine.name}: not audited, as it {cause}"]
    exported = _on_numpy(routine.plan, target)
    quick = routine.quick and routine.quick.plan and _on_numpy(flagged(routine.quick.plan), target)
    found: list[str] = []

    def compare() -> bool:
        for name, sizes, rows in sweeps if math.prod(routine.shape) else ():
            values = exported(rows)
            if quick:
                tried, has_failed = np.hsplit(quick(rows), [-1])
                values = np.where(has_failed, values, tried)
            errors = _errors(values, reference(rows), unit)
            found.extend(f"{name} {run}" for run in _runs(sizes, errors))
        return True

    try:
        ending = [] if attempt(_SECONDS, compare) else ["the audit ran out of time"]
    except InputError:  # the writer names the function that it lacks
        ending = ["not audited"]
    return [f"  {routine.name}: {text}" for text in found + ending or ["none found"]]


def _on_numpy(plan: Plan, target: str) -> Callable[[Array], Array]:
    """Return the steps that a target runs, as a function of rows of variables and parameters."""
    plan = expressible(plan, target)
    inputs = Plan(plan.variables + plan.params, (), plan.steps, plan.outputs)
    return partial(Runner(inputs, "numpy", "points").map, params=np.empty(0))


def _errors(values: Array, true: Array, unit: float) -> Array:
    """Return the worst error in each row. Past the range, ±inf or an underflow is right."""
    with np.errstate(all="ignore"):
        errors = abs(values - true) / np.maximum(abs(true), unit)
    is_tiny = np.maximum(abs(values), abs(true)) < np.finfo(float).tiny
    is_right = (values == true) | is_tiny | np.isnan(true)
    return np.where(is_right, 0, np.nan_to_num(errors, nan=np.inf)).max(axis=1)


def _runs(sizes: Array, errors: Array) -> Iterator[str]:
    """Describe each run of neighbouring points of one sign that are past the tolerance."""
    points = zip(sizes, errors, strict=True)
    for (_, is_wrong), run in groupby(points, lambda point: (point[0] > 0, point[1] > _TOLERANCE)):
        places, lost = zip(*run, strict=True)
        if is_wrong:
            span = f"from {places[0]:g} to {places[-1]:g}" if places[1:] else f"near {places[0]:g}"
            yield f"{span}, " + (f"up to {max(lost):.0e}" if max(lost) < 0.1 else "every digit")
