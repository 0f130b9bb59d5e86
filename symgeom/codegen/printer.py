"""Print statements as source, in the dialect of a language."""

import math
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from symgeom.algebra.functions import RECORDS
from symgeom.algebra.functions.nodes import Gap, Primitive, Reciprocal
from symgeom.codegen.plan import is_constant
from symgeom.codegen.precise import as_double
from symgeom.codegen.statements import (
    Assign,
    Entry,
    Loop,
    Printed,
    Require,
    Statement,
    WeightedSums,
)
from symgeom.errors import InputError

_SUM, _PRODUCT, _ATOM = range(3)
_WHOLE = r"-?\d+\.0"


@dataclass(frozen=True)
class Dialect:
    """The spelling of a language.

    Functions are spelt as their records say for the `target`. `templates` are format strings for
    other spellings and for the logical nodes, by lower-case name, for ``"inf"`` and ``"nan"``, for
    each kind of statement and for each array. A loop without a template is unrolled. The optional
    ``"constant"`` converts a number that is assigned, and ``"long"`` encloses a value that needs
    several lines.
    """

    name: str
    target: str
    templates: Mapping[str, str]

    @property
    def helpers(self) -> dict[str, str]:
        """The source of the functions that the target lacks and that spellings call, by name."""
        texts = (f.helpers[self.target] for f in RECORDS.values() if self.target in f.helpers)
        return {re.findall(r"(?:def|static double) (\w+)", text)[0]: text for text in texts}

    def source(self, statements: Sequence[Statement], indent: int, width: int | None = None) -> str:
        """Return the source of statements, with lines of at most `width` columns."""
        return "\n".join(line for s in statements for line in self._lines(s, indent, width))

    def _lines(self, s: Statement, indent: int, width: int | None) -> Iterator[str]:
        if isinstance(s, Loop):
            yield from self._loop(s, indent, width)
        elif isinstance(s, Printed):
            yield from (" " * indent + line for line in s.lines)
        elif isinstance(s, Require):
            text = self.templates["require"].format(self.doprint(s.condition))
            yield wrapped(text, indent, width)
        elif isinstance(s, WeightedSums):
            lists = (", ".join(map(self.doprint, e)) for e in (s.targets, s.weights, [s.value]))
            yield wrapped(self.templates["weighted sums"].format(*lists), indent, width)
        elif isinstance(s, Assign):
            target, value = self.doprint(s.target), self.doprint(s.value)
            if s.kind in ("let", "var") and not isinstance(s.value, Entry) and is_constant(s.value):
                value = self.templates.get("constant", "{0}").format(value)
            if width and indent + len(self.templates[s.kind].format(target, value)) > width:
                value = self.templates.get("long", "{0}").format(value)
            yield wrapped(self.templates[s.kind].format(target, value), indent, width)
        elif "results" in self.templates:
            values = ", ".join(map(self.doprint, s.values))
            yield wrapped(self.templates["results"].format(values), indent, width)
        else:
            template = self.templates["return" if s.is_scalar else "result"]
            for i, value in enumerate(s.values):
                yield wrapped(template.format(i, self.doprint(value)), indent, width)

    def _loop(self, loop: Loop, indent: int, width: int | None) -> Iterator[str]:
        if loop.kind not in self.templates:
            yield from [self.source(loop.body, indent, width)] * loop.count
            return
        names = [s.name for s in loop.state]
        fields = {"count": loop.count, "state": ", ".join(names), "done": "".join(names[-1:])}
        for line in self.templates[loop.kind].splitlines():
            inner = indent + len(line) - len(text := line.lstrip())
            if text == "{body}":
                yield self.source(loop.body, inner, width)
            else:
                yield wrapped(text.format(**fields), inner, width)

    def doprint(self, expr: sp.Basic | Entry) -> str:
        """Return the source of one expression of a plan, or of an entry of an array."""
        if isinstance(expr, Entry):
            return self.templates[expr.array].format(*expr.index)
        return self._print(expr, _SUM)

    def _print(self, expr: sp.Basic, context: int) -> str:
        text, level = self._text(expr)
        return f"({text})" if level < context else text

    def _text(self, expr: sp.Basic) -> tuple[str, int]:
        if expr.is_Symbol:
            return expr.name, _ATOM
        if isinstance(expr, sp.Expr) and not any(
            node.is_Symbol for node in sp.preorder_traversal(expr)
        ):  # as a later factor, a negative number is enclosed: "--" is a decrement in C
            text = self.number(as_double(expr))
            return text, _PRODUCT if _is_negative(text) else _ATOM
        if expr.is_Add:
            first, *terms = sorted((self._print(t, _PRODUCT) for t in expr.args), key=_is_negative)
            signed = (f" - {term[1:]}" if _is_negative(term) else f" + {term}" for term in terms)
            return first + "".join(signed), _SUM
        if expr.is_Mul:
            first, *others = expr.args
            text = "*".join(
                [self._print(first, _PRODUCT), *(self._print(f, _ATOM) for f in others)]
            )
            return text.replace("1.0*", "", 1) if text.startswith("-1.0*") else text, _PRODUCT
        if isinstance(expr, Reciprocal):
            return f"1.0/{self._print(expr.args[0], _ATOM)}", _PRODUCT
        if isinstance(expr, Gap):
            return f"{self.doprint(expr.args[0])} - {self._print(expr.args[1], _ATOM)}", _SUM
        args = [self.doprint(arg) for arg in expr.args]
        if isinstance(expr, Relational):
            return f"({args[0]} {expr.rel_op} {args[1]})", _ATOM
        name = type(expr).__name__.lower()
        record = RECORDS.get(expr.func)
        template = self.templates.get(name) or (record.template(self.target) if record else None)
        if template is None:
            raise InputError(
                f"{_written_name(expr)} has no counterpart in {self.name}. "
                "Rewrite the formula without it."
            )
        if record and self.target in record.whole_orders and not re.fullmatch(_WHOLE, args[0]):
            raise InputError(
                f"{self.name} has {_written_name(expr)} only for an order that is a fixed whole "
                "number. Choose such an order, or export to NumPy."
            )
        if name in ("and", "or"):
            return f"({template.join(args)})", _ATOM
        return template.format(*args), _ATOM

    def number(self, value: float) -> str:
        """Return the source of a number."""
        if math.isfinite(value):
            return repr(value)
        return "-" * (value < 0) + self.templates[repr(abs(value))]


def _written_name(expr: sp.Basic) -> str:
    """Return the name of a function, or of the one in a formula that it is a scaled form of."""
    if isinstance(expr, Primitive):
        calls = (f for f in expr.plain().atoms(sp.Function) if f.args == expr.args)
        expr = next(calls, expr)
    return type(expr).__name__


def _is_negative(text: str) -> bool:
    return text.startswith("-")


def wrapped(code: str, indent: int, width: int | None, hanging: int = 4) -> str:
    """Indent code, and break it at spaces to fit the `width`, but never inside ``a = b``.

    Nor does a line end with ``return``, which JavaScript would take for a whole statement.
    """
    if width is None:
        return " " * indent + code
    return textwrap.fill(
        code.replace(" = ", "\0=\0").replace("return ", "return\0"),
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\0", " ")


def defined(source: str, namespace: Mapping[str, Any]) -> Callable[..., Any]:
    """Return the function ``kernel`` of Python source, with that source as its docstring."""
    names = dict(namespace)
    exec(source, names)  # printed from a plan, which holds no text of the user's
    names["kernel"].__doc__ = source
    return names["kernel"]


def python_templates(module: str, negation: str) -> dict[str, str]:
    """Return what the dialects of Python have in common."""
    logic = {"and": " & ", "or": " | ", "booleantrue": "True", "booleanfalse": "False"}
    logic |= {"not": negation, "inf": f"{module}.inf", "nan": f"{module}.nan"}
    return logic | dict.fromkeys(["let", "var", "set"], "{0} = {1}") | {"long": "({0})"}


FOR = "for _ in range({count}):\n    {body}"
NUMPY = Dialect(
    "NumPy",
    "numpy",
    python_templates("np", "np.logical_not({0})")
    | {"for": FOR, "delete": "del {0}", "results": "return [{0}]"},
)
