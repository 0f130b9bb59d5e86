"""Write a claim as plain text that reads back as the same claim."""

import re
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.precedence import PRECEDENCE, precedence
from sympy.printing.str import StrPrinter

from symgeom.algebra.vocabulary import CONSTANTS

_PLAIN_NAME = re.compile(r"[^\W\d](?:_\{[\w,+\- ]+\}|[\w\u0300-\u036f])*")
_SUM, _PRODUCT, _POWER = (PRECEDENCE[level] for level in ("Add", "Mul", "Pow"))


def as_text(*sides: Any) -> str:
    """Return one statement, or the equation of two sides, as text.

    Examples
    --------
    >>> from symgeom.verification.claims.typed import parse_as_typed
    >>> as_text(parse_as_typed("1/2*x - (y - x)/(2*y)", []), sp.S.Zero)
    'x/2 - (y - x)/(2*y) = 0'
    """
    return " = ".join(map(_Wording({"order": "none"}).doprint, sides))


def _is_divisor(node: Any) -> bool:
    return bool(node.is_Pow and node.exp == -1 and node.is_commutative)


def _is_scalar(node: Any) -> bool:
    """Say whether a trace only makes a number of a product such as ``x.T*y``."""
    return isinstance(node, sp.Trace) and node.arg.shape == (1, 1)


class _Text(sp.Symbol):
    """Stands for a formula that is printed already."""


class _Wording(StrPrinter):
    def bracketed(self, node: Any, level: int) -> str:
        """Print a node, in brackets unless it binds more tightly than `level`."""
        text = self._print(node)
        own = _SUM if text.startswith("-") else _PRODUCT if _is_divisor(node) else precedence(node)
        return text if own > level and not _is_scalar(node) else f"({text})"

    def call(self, name: str, *args: Any) -> str:
        return f"{name}({', '.join(map(self._print, args))})"

    def _print_Symbol(self, symbol: Any) -> str:
        name = symbol.name
        is_plain = _PLAIN_NAME.fullmatch(name) and name not in (*CONSTANTS, "and", "or", "not")
        return name if is_plain else f"`{name.replace('`', '``')}`"

    _print_Dummy = _print_MatrixSymbol = _print_Symbol

    def _print_Add(self, node: sp.Add, order: Any = None) -> str:
        first, *rest = map(self._print, node.args)
        return first + "".join(f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in rest)

    def _print_Mul(self, node: sp.Mul) -> str:
        factors, sign, text = list(node.args), "", ""
        if factors[0].is_Number and factors[0].is_extended_negative:
            sign, factors[:1] = "-", [] if factors[0] == -1 else [-factors[0]]
        if factors and factors[0].is_Rational and factors[0].p == 1:
            factors.append(factors.pop(0))
        for factor in sorted(factors, key=_is_divisor):
            if _is_divisor(factor):
                text = f"{text or 1}/{self.bracketed(factor.base, _PRODUCT)}"
            elif factor.is_Rational and factor.p == 1 and factor.q > 1 and text:
                text += f"/{factor.q}"
            else:
                is_leading = factor.is_Rational and factor > 0 and not text
                shown = self._print(factor) if is_leading else self.bracketed(factor, _SUM)
                text += "*" * bool(text) + shown
        return sign + text

    def _print_Pow(self, node: sp.Pow, rational: bool = False) -> str:
        if node.exp == sp.S.Half:
            return self.call("sqrt", node.base)
        if node.exp == -1:
            return f"1/{self.bracketed(node.base, _PRODUCT)}"
        return "^".join(self.bracketed(part, _POWER) for part in node.args)

    def _print_MatPow(self, node: sp.MatPow) -> str:
        return "^".join(self.bracketed(part, _POWER) for part in node.args)

    def _print_Inverse(self, node: sp.Inverse) -> str:
        return self.call("inv", node.arg)

    def _print_Determinant(self, node: sp.Determinant) -> str:
        return self.call("det", node.arg)

    def _print_Trace(self, node: sp.Trace) -> str:
        return self._print(node.arg) if _is_scalar(node) else self.call("trace", node.arg)

    def _print_ElementwiseApplyFunction(self, node: Any) -> str:
        (entry,), body = node.function.args
        is_plain = isinstance(node.expr, sp.MatrixSymbol) or isinstance(body, sp.Function)
        text = self._print(node.expr)
        return self._print(body.xreplace({entry: _Text(text if is_plain else f"({text})")}))

    def _print__Text(self, node: sp.Symbol) -> str:
        return str(node.name)

    def parenthesize(self, item: Any, level: int, strict: bool = False) -> str:
        if _is_scalar(item):
            return f"({self._print(item)})"
        return str(super().parenthesize(item, level, strict))

    def _print_Identity(self, node: sp.Identity) -> str:
        return self.call("eye", node.rows)

    def _print_DiagMatrix(self, node: Any) -> str:
        return self.call("diag", *node.args)

    _print_DiagonalOf = _print_DiagMatrix

    def _print_HadamardProduct(self, node: sp.HadamardProduct) -> str:
        return self.call("hadamard", *node.args)

    def _print_OneMatrix(self, node: sp.OneMatrix) -> str:
        return self.call("ones", *node.shape[: 1 if node.cols == 1 else 2])

    def _print_MatrixElement(self, node: Any) -> str:
        matrix, *indices = node.args  # sympy counts from 0
        return self.bracketed(matrix, _POWER) + self._print([(i + 1).doit() for i in indices])

    def _print_MatrixBase(self, matrix: Any) -> str:
        return self._print(matrix.tolist())

    _print_NDimArray = _print_MatrixBase

    def _print_ImaginaryUnit(self, _: Any) -> str:
        return "sqrt(-1)"

    def _print_Function(self, node: sp.Function) -> str:
        is_named = isinstance(node, AppliedUndef)
        return self.call(self._print_Symbol(node) if is_named else type(node).__name__, *node.args)

    def _print_Derivative(self, node: sp.Derivative) -> str:
        variables: list[Any] = []
        for x, order in node.args[1:]:
            variables += [x] if order == 1 else [x, order] if order.is_Integer else [(x, order)]
        return self.call("diff", node.args[0], *variables)

    def _print_Subs(self, node: Any) -> str:
        body, *lists = node.args
        return self.call("Subs", body, *(items[0] if len(items) == 1 else items for items in lists))

    _print_Binding = _print_Subs

    def _print_Limit(self, node: sp.Limit) -> str:
        body, x, point, side = node.args
        sides = [] if point.is_infinite or str(side) == "+-" else [f"'{side}'"]
        return self.call("Limit", body, x, point, *sides)

    def _print_Relational(self, node: sp.Rel) -> str:
        return f" {node.rel_op.replace('==', '=')} ".join(map(self._print, node.args))

    def _print_And(self, node: sp.And) -> str:
        return " and ".join(map(self._print, node.args))

    def _print_Or(self, node: sp.Or) -> str:
        return self.call("Or", *node.args)

    def _print_Not(self, node: sp.Not) -> str:
        return self.call("Not", *node.args)
