"""Print the steps of a plan as source, in the dialect of a back end."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp
from sympy.core.relational import Relational

from symgeom.errors import InputError
from symgeom.kernels.precise import as_double
from symgeom.symbolic.functions import RECORDS
from symgeom.symbolic.functions.nodes import Gap, Primitive, Reciprocal

_SUM, _PRODUCT, _ATOM = range(3)


@dataclass(frozen=True)
class Dialect:
    """The spelling of a language.

    Functions are spelt as their records say for the `target`. `templates` are format strings for
    the logical nodes, by lower-case name, and for ``"inf"`` and ``"nan"``.
    """

    name: str
    target: str
    templates: Mapping[str, str]

    @property
    def helpers(self) -> dict[str, str]:
        """The source of the functions that the target lacks and that spellings call, by name."""
        texts = (f.helpers[self.target] for f in RECORDS.values() if self.target in f.helpers)
        return {re.findall(r"(?:def|static double) (\w+)", text)[0]: text for text in texts}

    def doprint(self, expr: sp.Basic) -> str:
        """Return the source of one expression of a plan."""
        return self._print(expr, _SUM)

    def _print(self, expr: sp.Basic, context: int) -> str:
        text, level = self._text(expr)
        return f"({text})" if level < context else text

    def _text(self, expr: sp.Basic) -> tuple[str, int]:
        if expr.is_Symbol:
            return expr.name, _ATOM
        if isinstance(expr, sp.Expr) and not any(
            node.is_Symbol for node in sp.preorder_traversal(expr)
        ):
            return self._number(expr), _ATOM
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
        template = record.template(self.target) if record else self.templates.get(name)
        if template is None:
            raise InputError(
                f"{_written_name(expr)} has no counterpart in {self.name}. "
                "Rewrite the formula without it."
            )
        if name in ("and", "or"):
            return f"({template.join(args)})", _ATOM
        return template.format(*args), _ATOM

    def _number(self, expr: sp.Expr) -> str:
        value = as_double(expr)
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


def _python(module: str, negation: str) -> dict[str, str]:
    logic = {"and": " & ", "or": " | ", "booleantrue": "True", "booleanfalse": "False"}
    return logic | {"not": negation, "inf": f"{module}.inf", "nan": f"{module}.nan"}


NUMPY = Dialect("NumPy", "numpy", _python("np", "np.logical_not({0})"))
NUMBA = Dialect("numba", "numba", _python("math", "(not {0})"))
JAX = Dialect("JAX", "jax", _python("jnp", "({0} ^ True)"))
TORCH = Dialect("PyTorch", "torch", _python("torch", "({0} ^ True)"))
C99 = Dialect(
    "C99",
    "c",
    {"and": " && ", "or": " || ", "booleantrue": "1", "booleanfalse": "0"}
    | {"not": "(!{0})", "inf": "INFINITY", "nan": "NAN"},
)
