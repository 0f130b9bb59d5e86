"""Write a unit as C99."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from symgeom.codegen.printer import Dialect, wrapped
from symgeom.codegen.writers import c_quick
from symgeom.codegen.writers.unit import WIDTH, Routine, Rows, Unit, used_helpers

C99 = Dialect(
    "C99",
    "c",
    {"and": " && ", "or": " || ", "booleantrue": "1", "booleanfalse": "0"}
    | {"not": "(!{0})", "inf": "INFINITY", "nan": "NAN"}
    | {
        "let": "const double {0} = {1};",
        "var": "double {0} = {1};",
        "set": "{0} = {1};",
        "add": "{0} += {1};",
        "scatter": "out[{0}] += {1};",
        "result": "out[{0}] = {1};",
        "return": "return {1};",
        "for": "for (int j = 0; j < {count}; ++j) {{\n    {body}\n}}",
        "sum": "for (int k = 0; k < {count}; ++k) {{\n    {body}\n}}",
        "while": "for (int iteration = 0; iteration < {count} && !{done}; ++iteration) {{\n"
        "    {body}\n}}",
        "point": "x[{0}]",
        "params": "params[{0}]",
        "numbers": "sg_numbers{0}[k][{1}]",
        "positions": "sg_positions{0}[k][{1}]",
        "term params": "params[sg_positions{0}[k][{1}]]",
    },
)

_USAGE = [
    "",
    "Each function takes one point. Link with -lm. Do not compile with -ffast-math, as the code",
    "relies on infinities and on the order of its operations.",
]

_QUICK_USAGE = [
    "logpdf and score first try a quick path, with fewer operations than are counted above. Define",
    "SG_PORTABLE to keep GCC from also compiling that for fused multiply-adds.",
]

_INVERSE = """\
/* The x with g(x) = y, in out[{m}]. Return 0, or 1 with NaN in out if none was found. */
int {name}(const double *y, const double *params, double *out)
{{
    double x[{m}] = {{0}};
    int failed = 0;
    for (int i = 0; i < {width}; ++i) failed |= !isfinite(y[i]);
    if (!failed) sg_search(y, params, x);
    failed |= isnan(x[0]) != 0;
    for (int i = 0; i < {m}; ++i) out[i] = failed ? NAN : x[i];
    return failed;
}}"""


def source(unit: Unit, header: Sequence[str]) -> str:
    """Return the text of the file."""
    functions = [text for routine in unit.routines for text in _functions(routine, unit)]
    if inverse := unit.inverse:
        functions.append(_function(replace(inverse, name="sg_search"), unit, "static "))
        functions.append(
            _INVERSE.format(name=inverse.name, m=inverse.shape[0], width=inverse.width)
        )
    body, usage = "\n\n".join(functions), list(_USAGE)
    data = [table for rows in unit.tables for table in _tables(rows, body)]
    if unit.defaults and "sg_defaults" in body:
        data.append(_array("double sg_defaults[]", map(_number, unit.defaults)))
        usage.append("Pass NULL as params for the default values.")
    is_quick = any(routine.quick for routine in unit.routines)
    usage += _QUICK_USAGE * is_quick
    comment = "\n".join(["/*", *(f" * {line}".rstrip() for line in [*header, *usage]), " */"])
    parts = [comment, "#include <math.h>", *[c_quick.PREAMBLE] * is_quick]
    parts += [*data, *unit.definitions, *used_helpers(C99.helpers | c_quick.HELPERS, body), body]
    return "\n\n".join(parts) + "\n"


def _number(value: float) -> str:
    return repr(value).replace("inf", "INFINITY")


def _array(declaration: str, entries: Iterable[str]) -> str:
    return f"static const {declaration} = {{\n{wrapped(', '.join(entries), 4, WIDTH, 0)}\n}};"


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


def _functions(routine: Routine, unit: Unit) -> list[str]:
    """Return a routine, or its general form and the quick path that falls back on that."""
    if routine.quick is None:
        return [_function(routine, unit)]

    def form(kind: str, summary: str, of: Routine) -> Routine:
        return replace(of, name=f"sg_{kind}_{routine.name}", summary=summary)

    def call(of: Routine) -> str:
        return f"{of.name}(x, params, out);" if routine.shape else f"return {of.name}(x, params);"

    general = form("general", f"{routine.summary} at any point", routine)
    quick = form("quick", "The same by the quick path", routine.quick)
    fused = form("fused", "The same with fused multiply-adds", routine)
    fallback = "{{ " + call(general) + " return; }}" if routine.shape else call(general)
    templates = {**C99.templates, **c_quick.TEMPLATES, "require": f"if (!{{0}}) {fallback}"}
    return [
        _function(general, unit, "static "),
        _function(quick, unit, "SG_INLINE ", replace(C99, templates=templates)),
        _defined(fused, [f"    {call(quick)}"], "SG_FUSED "),
        _defined(routine, [f"    if (SG_CAN_FUSE) {call(fused)}", f"    else {call(quick)}"]),
    ]


def _function(routine: Routine, unit: Unit, linkage: str = "", dialect: Dialect = C99) -> str:
    body = dialect.source(routine.body, 4, WIDTH)
    arguments = ["x", "params"] + ["out"] * bool(routine.shape)
    idle = [name for name in arguments if not re.search(rf"\b{name}\[", body)]
    opening = [f"    (void){name};" for name in idle]
    if unit.defaults and "params" not in idle:
        opening.append("    if (!params) params = sg_defaults;")
    return _defined(routine, [*opening, body], linkage)


def _defined(routine: Routine, lines: Sequence[str], linkage: str = "") -> str:
    arguments = "const double *x, const double *params" + ", double *out" * bool(routine.shape)
    kind = linkage + ("void" if routine.shape else "double")
    place = f", in out{''.join(f'[{n}]' for n in routine.shape)}" if routine.shape else ""
    signature = f"{kind} {routine.name}({arguments})"
    return "\n".join([f"/* {routine.summary}{place}. */", signature, "{", *lines, "}"])
