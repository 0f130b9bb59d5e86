"""Write a unit as C99."""

import re
from collections.abc import Iterable, Sequence

from symgeom.io.exported.layout import Routine, Rows, Text, Unit, used_helpers, wrapped
from symgeom.kernels.printer import C99

_USAGE = [
    "",
    "Each function takes one point. Link with -lm. Do not compile with -ffast-math, as the code",
    "relies on infinities and on the order of its operations.",
]

_INVERSE = """\
/* Move x to the solution of g(x) = y. Return 0, or 1 if none was found. */
static int sg_solve(const double *y, const double *params, double *x)
{{
    double state[{inputs}] = {{0}};
    for (int i = 0; i < {m}; ++i) {{
        if (!isfinite(y[i])) return 1;
        state[i] = x[i];
        state[{size} + i] = y[i];
    }}
    for (int move = 0; move < {most}; ++move) {{
        state[{inputs} - 1] = move < {strict} ? {tolerance} : {loose};
        sg_move(state, params, state);
        if (state[{done}] > 0) {{
            for (int i = 0; i < {m}; ++i) x[i] = state[i];
            return 0;
        }}
    }}
    return 1;
}}

/* The x with g(x) = y, in out[{m}]. Return 0, or 1 with NaN in out if none was found. */
int {name}(const double *y, const double *params, double *out)
{{
    const double origin[{m}] = {{0}};
    double x[{m}] = {{0}};
    /* The search starts from the minimiser of psi, where g is 0. */
    const int failed = sg_solve(origin, params, x) || sg_solve(y, params, x);
    for (int i = 0; i < {m}; ++i) out[i] = failed ? NAN : x[i];
    return failed;
}}"""


def source(unit: Unit, header: Sequence[str]) -> str:
    """Return the text of the file."""
    functions = [_function(routine, unit) for routine in unit.routines]
    if unit.inverse:
        functions += [_function(unit.inverse.move, unit), _INVERSE.format(**unit.inverse.settings)]
    body, usage = "\n\n".join(functions), list(_USAGE)
    data = [table for rows in unit.tables for table in _tables(rows, body)]
    if unit.defaults and "sg_defaults" in body:
        data.append(_array("double sg_defaults[]", map(_number, unit.defaults)))
        usage.append("Pass NULL as params for the default values.")
    comment = "\n".join(["/*", *(f" * {line}".rstrip() for line in [*header, *usage]), " */"])
    parts = [comment, "#include <math.h>", *data, *used_helpers(C99.helpers, body), body]
    return "\n\n".join(parts) + "\n"


def _number(value: float) -> str:
    return repr(value).replace("inf", "INFINITY")


def _array(declaration: str, entries: Iterable[str]) -> str:
    return "\n".join([f"static const {declaration} = {{", *wrapped(", ".join(entries), 4), "};"])


def _tables(rows: Rows, body: str) -> list[str]:
    """Return the arrays that `body` reads. The compiler would warn of any other."""
    tables = ("double", "sg_numbers", rows.numbers), ("int", "sg_positions", rows.positions)
    return [
        _array(
            f"{kind} {stem}{rows.label}[{len(table)}][{len(table[0])}]",
            (f"{{{', '.join(map(_number, row))}}}" for row in table),
        )
        for kind, stem, table in tables
        if f"{stem}{rows.label}[" in body
    ]


def _definitions(pairs: Iterable[tuple[str, str]], indent: int) -> list[str]:
    return [
        line
        for name, value in pairs
        for line in wrapped(f"const double {name} = {value};", indent, 4)
    ]


def _unused(names: Iterable[str]) -> list[str]:
    return wrapped(" ".join(f"(void){name};" for name in names), 4)


def _loop(rows: Rows, text: Text, targets: Sequence[str]) -> list[str]:
    given = [(a, f"sg_numbers{rows.label}[k][{j}]") for j, a in enumerate(rows.number_names)]
    given += [
        (q, f"params[sg_positions{rows.label}[k][{j}]]") for j, q in enumerate(rows.param_names)
    ]
    lines = [f"    for (int k = 0; k < {len(rows.numbers)}; ++k) {{"]
    lines += _definitions([*(pair for pair in given if pair[0] in text.reads), *text.steps], 8)
    for target, value in zip(targets, text.outputs, strict=True):
        lines += wrapped(f"{target} += {value};", 8, 4) if value != "0.0" else []
    return [*lines, "    }"]


def _function(routine: Routine, unit: Unit) -> str:
    text = routine.block.text(C99)
    sums = [(rows, block.text(C99, "u")) for rows, block in routine.sums]
    spreads = [(rows, block.text(C99, "u")) for rows, block in routine.spreads]
    reads = text.reads.union(*(loop.reads for _, loop in sums + spreads))
    given = [(name, f"x[{i}]") for i, name in enumerate(routine.variables)]
    given += [(f"p{a}", f"params[{a}]") for a in range(unit.param_count)]

    lines = _definitions((pair for pair in given if pair[0] in reads), 4)
    if routine.totals:
        lines += wrapped(f"double {', '.join(f'{name} = 0' for name in routine.totals)};", 4, 4)
    for rows, loop in sums:
        lines += _loop(rows, loop, routine.totals)
    lines += _definitions(text.steps, 4)
    carried = zip(routine.carried, text.outputs[routine.size :], strict=True)
    lines += _definitions(carried, 4)
    lines += _unused(name for name in (*routine.totals, *routine.carried) if name not in reads)
    for i, value in enumerate(text.outputs[: routine.size]):
        lines += wrapped(f"out[{i}] = {value};" if routine.shape else f"return {value};", 4, 4)
    for rows, loop in spreads:
        places = [f"out[sg_positions{rows.label}[k][{j}]]" for j in range(len(loop.outputs))]
        lines += _loop(rows, loop, places)

    body = "\n".join(lines)
    arguments = {"x": "const double *x", "params": "const double *params"}
    arguments |= {"out": "double *out"} if routine.shape else {}
    idle = [name for name in arguments if not re.search(rf"\b{name}\[", body)]
    opening = _unused(idle)
    if unit.defaults and "params" not in idle:
        opening.append("    if (!params) params = sg_defaults;")
    kind, name = "void" if routine.shape else "double", routine.name
    start = f"static {kind} sg{name}" if name.startswith("_") else f"{kind} {name}"
    place = f", in out{''.join(f'[{n}]' for n in routine.shape)}" if routine.shape else ""
    signature = f"{start}({', '.join(arguments.values())})"
    return "\n".join([f"/* {routine.summary}{place}. */", signature, "{", *opening, *lines, "}"])
