"""Write a unit as an ES module."""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files

from symgeom.codegen.printer import Dialect, wrapped
from symgeom.codegen.writers.c import C99
from symgeom.codegen.writers.unit import WIDTH, Routine, Unit, used_helpers

_FROM_C: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"static \w+ (\w+\([^)]*\))\n": lambda found: (
        "function " + re.sub(r"(const )?(double|int) \*?", "", found[1]) + " "
    ),
    r"(\w+)\[\] = \{\{(\w+)\}\}": r"\1 = [\2]",
    r"(const )?double \*const|const double": "const",
    r"\b(double|int) ": "let ",
    r"\bf?(abs|log)\(": r"Math.\1(",
    r"\nfree\(work\);": "",
    "INFINITY": "Infinity",
    "NAN": "NaN",
    "NULL": "null",
}


def translated(c: str) -> str:
    """Return one of symgeom's own templates or helpers of C in JavaScript."""
    for pattern, replacement in _FROM_C.items():
        c = re.sub(pattern, replacement, c)
    return c


JAVASCRIPT = Dialect(
    "JavaScript", "js", {key: translated(text) for key, text in C99.templates.items()}
)

_TAKEN = """
    arguments await break case catch class const continue debugger default delete do else enum eval
    export extends false finally for function if implements import in instanceof interface let new
    null package private protected public return static super switch then this throw true try typeof
    undefined var void while with yield Array Float64Array Infinity Int32Array Math NaN Number
    RangeError
"""
_USAGE = [
    "",
    "Each function takes one point as an array. One with several results returns them in a flat",
    "array, row by row. To use an array of your own for that, pass it as a last argument.",
]
_UNSOLVED = """\
    if (Number.isNaN(out[0])) {
        throw new RangeError(
            `g(x) = y was not solved for y = ${x}. The parameters may not be admissible.`);
    }"""


def is_taken(name: str) -> bool:
    """Return whether JavaScript or the exported file has its own use for `name`."""
    return name in _TAKEN.split() or name.startswith("sg_")


def source(unit: Unit, header: Sequence[str]) -> str:
    """Return the text of the module."""
    routines = [*unit.routines, *filter(None, [unit.inverse])]
    body = "\n\n".join([*unit.definitions, *(_function(routine, unit) for routine in routines)])
    data: dict[str, object] = {"sg_defaults": list(unit.defaults or ())}
    for rows in unit.tables:
        data[f"sg_numbers{rows.label}"] = rows.numbers
        data[f"sg_positions{rows.label}"] = rows.positions
    tables = {
        name: wrapped(f"const {name} = {json.dumps(table)};", 0, WIDTH)
        for name, table in data.items()
    }
    comment = "\n".join(f"// {line}".rstrip() for line in [*header, *_USAGE])
    return "\n\n".join([comment, *used_helpers(tables | _helpers(), body), body]) + "\n"


@cache
def _helpers() -> dict[str, str]:
    text = files(__package__).joinpath("functions.js").read_text(encoding="ascii")
    definitions = text.strip().split("\n\n")[1:]
    return {re.findall(r"sg_\w+", definition)[0]: definition for definition in definitions}


def _function(routine: Routine, unit: Unit) -> str:
    has_defaults = unit.defaults or not unit.param_count
    arguments = ["x", "params" + " = sg_defaults" * bool(has_defaults)]
    lines = [
        f'    sg_check("The point", x, {routine.width});',
        f'    sg_check("params", params, {unit.param_count});',
        JAVASCRIPT.source(routine.body, 4, WIDTH),
        *([_UNSOLVED] if routine is unit.inverse else []),
    ]
    summary = "The x with g(x) = y, given y" if routine is unit.inverse else routine.summary
    if routine.shape:
        arguments.append(f"out = new Array({math.prod(routine.shape)})")
        lines.append("    return out;")
        summary += f", in out{''.join(f'[{n}]' for n in routine.shape)}"
    signature = f"export function {routine.name}({', '.join(arguments)}) {{"
    return "\n".join([f"/** {summary}. */", signature, *lines, "}"])
