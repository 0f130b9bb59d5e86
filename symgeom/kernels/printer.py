"""Print the steps of a plan as source, in the dialect of a back end."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import sympy as sp
from sympy.core.relational import Relational

from symgeom.errors import InputError
from symgeom.symbolic.functions.nodes import Gap, Reciprocal

_SUM, _PRODUCT, _ATOM = range(3)


def calls(prefix: str, names: str) -> dict[str, str]:
    """Return templates for functions of one argument. ``Node=name`` gives a node another name."""
    pairs = (word.partition("=") for word in names.split())
    return {node.lower(): f"{prefix}{name or node}({{0}})" for node, _, name in pairs}


@dataclass(frozen=True)
class Dialect:
    """The spelling of a language.

    `templates` are format strings by the lower-case name of a node, with ``"inf"`` and ``"nan"``
    for those two numbers. Each must give text that needs no brackets around it.
    """

    name: str
    templates: Mapping[str, str]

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
        if name not in self.templates:
            raise InputError(
                f"{type(expr).__name__} has no counterpart in {self.name}. "
                "Rewrite the formula without it."
            )
        if name in ("and", "or"):
            return f"({self.templates[name].join(args)})", _ATOM
        return self.templates[name].format(*args), _ATOM

    def _number(self, expr: sp.Expr) -> str:
        try:
            value = float(expr.doit().evalf(30)) if expr.args else float(expr)
        except TypeError:
            raise InputError(f"{expr} is not a real number. Kernels compute with reals.") from None
        if math.isfinite(value):
            return repr(value)
        return "-" * (value < 0) + self.templates[repr(abs(value))]


def _is_negative(text: str) -> bool:
    return text.startswith("-")


PYTHON_LOGIC = {"and": " & ", "or": " | ", "booleantrue": "True", "booleanfalse": "False"}

NUMPY = Dialect(
    "NumPy",
    PYTHON_LOGIC
    | calls("np.", "exp expm1 log log1p sqrt abs Fold=abs sign floor Ceiling=ceil Not=logical_not")
    | calls("np.", "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh")
    | calls("special.", "erf erfc erfi erfinv erfcinv gamma Loggamma=gammaln Ei=expi")
    | {
        "inf": "np.inf",
        "nan": "np.nan",
        "select": "np.where({0}, {1}, {2})",
        "pow": "np.power({0}, {1})",
        "max": "np.maximum({0}, {1})",
        "shift": "np.maximum({0}, {1})",
        "min": "np.minimum({0}, {1})",
        "mod": "np.mod({0}, {1})",
        "atan2": "np.atan2({0}, {1})",
        "beta": "special.beta({0}, {1})",
        "binomial": "special.binom({0}, {1})",
        "polygamma": "special.polygamma(int({0}), {1})",
        "besseli": "special.iv({0}, {1})",
        "besselj": "special.jv({0}, {1})",
        "besselk": "special.kv({0}, {1})",
        "bessely": "special.yv({0}, {1})",
        "lowergamma": "(special.gamma({0})*special.gammainc({0}, {1}))",
        "uppergamma": "(special.gamma({0})*special.gammaincc({0}, {1}))",
        "lambertw": "np.where({0} >= -np.exp(-1), special.lambertw({0}).real, np.nan)",
    },
)
