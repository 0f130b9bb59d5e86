"""Write a unit as a Python module: one template for NumPy, JAX and PyTorch."""

import builtins
import keyword
import math
import re
from collections.abc import Sequence

from symgeom.codegen.printer import wrapped
from symgeom.codegen.statements import Loop, Printed, Statement
from symgeom.codegen.writers.libraries import LIBRARIES, Library
from symgeom.codegen.writers.unit import WIDTH, Routine, Rows, Unit, used_helpers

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

_HELPERS = {
    "_terms": '''\
def _terms(x, count, value):
    """Return the value with a row for each of `count` terms and a column for each point."""
    return {xp}.broadcast_to(_real(value, x), (count, x.shape[0]))''',
    "_weighted_sums": """\
def _weighted_sums(x, count, totals, weights, values):
    matrix = {xp}.hstack([{xp}.broadcast_to(_real(weight, x), (count, 1)) for weight in weights])
    return [total + row for total, row in zip(totals, matrix.T @ _terms(x, count, values))]""",
    "_rows": """\
def _rows(x, values):
    return {xp}.stack([{xp}.broadcast_to(_real(value, x), x.shape[:1]) for value in values])""",
    "_solved": """\
def _solved(x, y, params):
    if not ({xp}.isfinite(y).all() and {xp}.isfinite(params).all()):
        raise ValueError("y and params must be finite.")
    if {xp}.isnan(x).any():
        raise RuntimeError(
            f"g(x) = y was not solved for y = {{y[{xp}.isnan(x).any(1)][0].tolist()}}. The "
            "parameters may not be admissible, or x may be past the range of a double."
        )
    return x""",
}

_INVERSE = '''\
def {name}(y, params{default}):
    """The x with g(x) = y. Raises RuntimeError if none is found{traced}.

    y has shape (..., {width}), and the result has {result}.
    """
    def solve(y, params):
        return {call}

    return _run(solve, y, params, {width}, {shape})'''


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
        routines.append(inverse)
        parts.append(_inverse(inverse, unit.newton, default, library))
    for routine in [*routines, *filter(None, [unit.newton])]:
        steps = library.dialect.source(routine.body, 4, WIDTH)
        parts.append(f"def _{routine.name}_rows(x, params):\n{steps}\n    return out")
    parts += [
        *unit.definitions,
        library.runtime,
        _SHARED.format(count=unit.param_count, xp=library.module),
    ]
    helpers = {name: text.format(xp=library.module) for name, text in _HELPERS.items()}
    helpers |= {**library.helpers, **library.dialect.helpers}
    body = "\n\n\n".join([*parts, *used_helpers(helpers, "".join(parts))])

    data = [f"__all__ = {[routine.name for routine in routines]}"]
    if unit.defaults:
        data.append(wrapped(f"_DEFAULTS = {tuple(unit.defaults)}", 0, WIDTH))
    if "_BLOCK" in body:  # rows whose intermediate values fit in a few tens of megabytes
        held = max(_values_held(routine.body) + math.prod(routine.shape) for routine in routines)
        data.append(f"_BLOCK = {max(16, min(8192, _TEMPORARY_DOUBLES // held))}")
    data += [table for rows in unit.tables for table in _tables(rows, library)]
    code = "\n\n".join(data) + "\n\n\n" + body
    imports = {"math": "import math\n", **library.imports}
    used = [line for module, line in imports.items() if re.search(rf"(?<![\w.]){module}\.", code)]
    comment = "\n".join(f"# {line}".rstrip() for line in [*header, "", library.usage])
    return "\n\n".join([comment, "\n".join(used), code]) + "\n"


def _values_held(statements: Sequence[Statement]) -> int:
    loops = [s for s in statements if isinstance(s, Loop)]
    own = sum(s.values if isinstance(s, Printed) else 1 for s in statements if s not in loops)
    return own + sum(_values_held(s.body) * (s.count if s.kind == "sum" else 1) for s in loops)


def _tables(rows: Rows, library: Library) -> list[str]:
    tables = ("NUMBERS", rows.numbers, "float64"), ("POSITIONS", rows.positions, "int64")
    texts = []
    for stem, table, dtype in tables:
        if table[0]:
            entries = ", ".join(str(list(row)) for row in table).replace("inf", "math.inf")
            array = library.table.format(rows=wrapped(entries, 4, WIDTH, 0), dtype=dtype)
            texts.append(f"_{stem}{rows.label} = {array}")
    return texts


def _result_shape(routine: Routine) -> tuple[tuple[int, ...] | None, str]:
    """Return the shape of a result, as `_checked` takes it and in words."""
    if routine.keeps_shape:
        return None, "the same shape"
    return routine.shape, f"({', '.join(['...', *map(str, routine.shape)])})"


def _inverse(search: Routine, newton: Routine | None, default: str, library: Library) -> str:
    name, (shape, result) = search.name, _result_shape(search)
    if newton:
        call = f"_implicit(_{name}_rows, _{newton.name}_rows, y, params)"
    else:
        call = f"_solved(_{name}_rows(y, params), y, params)"
    sizes = {"width": search.width, "shape": shape, "result": result}
    sizes["traced"] = "; under jit or vmap, x is then NaN" * (library.module == "jnp")
    return _INVERSE.format(name=name, default=default, call=call, **sizes)


def _public(routine: Routine, default: str) -> str:
    width, (shape, result) = routine.width, _result_shape(routine)
    given = "(..., 1) or (...)" if width == 1 else f"(..., {width})"
    call = f"_run(_{routine.name}_rows, x, params, {width}, {shape})"
    return (
        f"def {routine.name}(x, params{default}):\n"
        f'    """{routine.summary}.\n\n'
        f'    x has shape {given}, and the result has {result}.\n    """\n'
        f"    return {call}"
    )
