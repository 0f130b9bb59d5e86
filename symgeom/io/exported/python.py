"""Write a unit as a Python module: one template for NumPy, JAX and PyTorch."""

import builtins
import keyword
import re
from collections.abc import Sequence

from symgeom.io.exported.layout import (
    WIDTH,
    Block,
    Routine,
    Rows,
    Text,
    Unit,
    numbered,
    used_helpers,
    wrapped,
)
from symgeom.io.exported.libraries import LIBRARIES, Library

_TEMPORARY_DOUBLES = 2**22

_SHARED = '''\
def _checked(x, params, width, shape):
    """Return the points as rows, the parameters as a vector, and the shape of the result."""
    x = _real(x)
    params = _real(params, x)
    if params.ndim > 1 or math.prod(params.shape) != {count}:
        raise ValueError(f"params has shape {{tuple(params.shape)}}, but ({count},) is needed.")
    given = full = tuple(x.shape)
    if given == (0,) or (width == 1 and x.ndim < 2):
        full += (width,)
    if full[-1:] != (width,):
        raise ValueError(f"the points have shape {{given}}, but (..., {{width}}) is needed.")
    points = x.reshape(math.prod(full[:-1]), width)
    return points, params.reshape({count}), given if shape is None else full[:-1] + shape


def _columns(x, values):
    """Return a row of the values for each point. Some of them may be constant."""
    columns = [{xp}.broadcast_to(_real(value, x), x.shape[:1]) for value in values]
    return {xp}.stack(columns, -1) if columns else x[:, :0]'''

_TERMS = '''\
def _terms(x, count, value):
    """Return the value with a row for each point and a column for each of `count` terms."""
    return {xp}.broadcast_to(_real(value, x), (x.shape[0], count))'''

_INVERSE = '''\
def {name}(y, params{default}):
    """The x with g(x) = y, in the shape of y. Raises RuntimeError if none is found."""
    points, params, shape = _checked(y, params, {m}, None)
    if not (np.isfinite(points).all() and np.isfinite(params).all()):
        raise ValueError("y and params must be finite.")
    minimiser = _solve(np.zeros((1, {m})), 0.0, params)
    return _solve(points, minimiser, params).reshape(shape)[()]


def _solve(y, start, params):
    state = np.zeros((len(y), {inputs}))
    state[:, :{m}], state[:, {size}:-1] = start, y
    x, pending = np.empty(y.shape), np.arange(len(y))
    for move in range({most}):
        state[:, -1] = {tolerance} if move < {strict} else {loose}
        state[:, :{size}] = _run(_move_rows, state, params, {inputs}, ({size},))
        done = state[:, {done}] > 0
        x[pending[done]] = state[done, :{m}]
        state, pending = state[~done], pending[~done]
        if not len(pending):
            return x
    raise RuntimeError(
        f"g(x) = y was not solved for y = {{y[pending[0]].tolist()}}. The parameters may not be "
        "admissible, or x may be past the range of a double."
    )'''


def is_taken(name: str) -> bool:
    """Return whether Python or the exported file has its own use for `name`."""
    modules = {"math", *(module for library in LIBRARIES.values() for module in library.imports)}
    return keyword.iskeyword(name) or name in modules or hasattr(builtins, name)


def source(unit: Unit, header: Sequence[str], library: Library) -> str:
    """Return the text of the module."""
    default = "=_DEFAULTS" if unit.defaults else "" if unit.param_count else "=()"
    parts = [_public(routine, default) for routine in unit.routines]
    routines = list(unit.routines)
    if inverse := unit.inverse:
        routines.append(inverse.move)
        parts.append(_INVERSE.format(default=default, **inverse.settings))
    parts += [_formula(routine, unit.param_count, library) for routine in routines]
    loops = {_sum_name(r, rows): (rows, block) for r in routines for rows, block in r.sums}
    parts += [_sum(name, *loop, library) for name, loop in loops.items()]
    parts += [_spread(r, *loop, library) for r in routines for loop in r.spreads]
    parts += [library.runtime, _SHARED.format(count=unit.param_count, xp=library.module)]
    helpers = {"_terms": _TERMS.format(xp=library.module), **library.helpers}
    helpers |= library.dialect.helpers
    body = "\n\n\n".join([*parts, *used_helpers(helpers, "".join(parts))])

    data = [f"__all__ = {[part.name for part in (*unit.routines, inverse) if part]}"]
    if unit.defaults:
        data.append("\n".join(wrapped(f"_DEFAULTS = {tuple(unit.defaults)}", 0, 4)))
    if "_BLOCK" in body:
        data.append(f"_BLOCK = {min(map(_block_rows, routines))}")
    data += [table for rows in unit.tables for table in _tables(rows, library)]
    code = "\n\n".join(data) + "\n\n\n" + body
    imports = {"math": "import math\n", **library.imports}
    used = [line for module, line in imports.items() if re.search(rf"(?<![\w.]){module}\.", code)]
    comment = "\n".join(f"# {line}".rstrip() for line in [*header, "", library.usage])
    return "\n\n".join([comment, "\n".join(used), code]) + "\n"


def _block_rows(routine: Routine) -> int:
    """Return the rows for which the intermediate values fit in a few tens of megabytes."""
    held = len(routine.block.plan.steps) + routine.size + 1
    for rows, block in (*routine.sums, *routine.spreads):
        held += len(rows.numbers) * (len(block.plan.steps) + len(block.plan.outputs))
    return max(16, min(8192, _TEMPORARY_DOUBLES // held))


def _tables(rows: Rows, library: Library) -> list[str]:
    tables = ("NUMBERS", rows.numbers, "float64"), ("POSITIONS", rows.positions, "int64")
    texts = []
    for stem, table, dtype in tables:
        if table[0]:
            entries = ", ".join(str(list(row)) for row in table).replace("inf", "math.inf")
            array = library.table.format(rows="\n".join(wrapped(entries, 4)), dtype=dtype)
            texts.append(f"_{stem}{rows.label} = {array}")
    return texts


def _public(routine: Routine, default: str) -> str:
    width, shape = len(routine.variables), routine.shape
    given = "(..., 1) or (...)" if width == 1 else f"(..., {width})"
    result = (
        "the same shape" if routine.keeps_shape else f"({', '.join(['...', *map(str, shape)])})"
    )
    call = (
        f"_run(_{routine.name}_rows, x, params, {width}, {None if routine.keeps_shape else shape})"
    )
    return (
        f"def {routine.name}(x, params{default}):\n"
        f'    """{routine.summary}.\n\n'
        f'    x has shape {given}, and the result has {result}.\n    """\n'
        f"    return {call}"
    )


def _assignment(name: str, value: str) -> list[str]:
    line = f"    {name} = {value}"
    return [line] if len(line) <= WIDTH else [f"    {name} = (", *wrapped(value, 8), "    )"]


def _steps(text: Text) -> list[str]:
    # A constant step becomes an array too: torch's functions take no plain number.
    return [
        line
        for name, value in text.steps
        for line in _assignment(name, f"_real({value}, x)" if _is_constant(value) else value)
    ]


def _is_constant(value: str) -> bool:
    return bool(re.fullmatch(r"-?([0-9.e+-]*[0-9]|\w+\.(inf|nan))", value))


def _listed(opening: str, values: Sequence[str], closing: str) -> list[str]:
    line = f"    {opening}[{', '.join(values)}]{closing}"
    if len(line) <= WIDTH:
        return [line]
    entries = (part for value in values for part in wrapped(f"{value},", 8, 4))
    return [f"    {opening}[", *entries, f"    ]{closing}"]


def _reading(text: Text, names: Sequence[str], place: str) -> list[str]:
    """Return the lines that fetch those of `names` that are read, from their `place`."""
    return [f"    {name} = {place.format(i)}" for i, name in enumerate(names) if name in text.reads]


def _sum_name(routine: Routine, rows: Rows) -> str:
    return f"_{'gradient' if routine.keeps_shape else 'jet'}{rows.label}"


def _formula(routine: Routine, param_count: int, library: Library) -> str:
    text, size = routine.block.text(library.dialect), routine.size
    lines = [f"def _{routine.name.lstrip('_')}_rows(x, params):"]
    lines += [f'    """{routine.summary}."""'] if routine.name.startswith("_") else []
    lines += _reading(text, routine.variables, "x[:, {}]")
    lines += _reading(text, numbered("p", param_count), "params[{}]")
    if routine.sums:
        calls = (f"{_sum_name(routine, rows)}(x, params)" for rows, _ in routine.sums)
        lines += _assignment("sums", " + ".join(calls))
        lines += _reading(text, routine.totals, "sums[{}]")
    lines += _steps(text)
    if not routine.spreads:
        return "\n".join(lines + _listed("return _columns(x, ", text.outputs, ")"))
    lines += _listed("result = _columns(x, ", text.outputs[:size], ")")
    lines += _listed("by = _columns(x, ", text.outputs[size:], ")")
    lines += [
        f"    result = _scores{rows.label}(x, params, by, result)" for rows, _ in routine.spreads
    ]
    return "\n".join([*lines, "    return result"])


def _term_steps(rows: Rows, block: Block, text: Text) -> list[str]:
    """Return the lines that compute with a row for each point and a column for each term."""
    variables = [name for name in block.inputs if name.startswith("x")]
    return [
        *_reading(text, variables, "x[:, {}, None]"),
        *_reading(text, rows.number_names, f"_real(_NUMBERS{rows.label}[:, {{}}], x)"),
        *_reading(text, rows.param_names, f"params[_POSITIONS{rows.label}[:, {{}}]]"),
        *_steps(text),
    ]


def _sum(name: str, rows: Rows, block: Block, library: Library) -> str:
    text, count = block.text(library.dialect), len(rows.numbers)
    return "\n".join(
        [
            f"def {name}(x, params):",
            f'    """What {count} terms of one form add to the derivatives of psi."""',
            *_term_steps(rows, block, text),
            *_listed("values = ", text.outputs, ""),
            f"    return {library.module}.stack([_terms(x, {count}, v).sum(-1) for v in values])",
        ]
    )


def _spread(routine: Routine, rows: Rows, block: Block, library: Library) -> str:
    text, count = block.text(library.dialect), len(rows.numbers)
    positions = f"_POSITIONS{rows.label}[:, j]"
    return "\n".join(
        [
            f"def _scores{rows.label}(x, params, by, result):",
            f'    """Add the scores of {count} terms, given the slopes of log p in g and G."""',
            *_reading(text, routine.carried, "by[:, {}, None]"),
            *_term_steps(rows, block, text),
            *_listed("values = ", text.outputs, ""),
            "    for j, value in enumerate(values):",
            f"        result = _spread(result, {positions}, _terms(x, {count}, value))",
            "    return result",
        ]
    )
