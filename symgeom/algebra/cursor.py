"""A parser's state: the declared names, the place among the tokens, and errors at that place."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import sympy as sp
from sympy.core.function import UndefinedFunction

from symgeom.algebra import shapes, vocabulary
from symgeom.algebra.tokens import Token, error_at, tokenize
from symgeom.errors import InputError

Declared = Iterable[sp.Symbol | sp.IndexedBase | sp.MatrixSymbol | str]

NAMES = ("name", "odd", "quoted")
_OTHER_LANGUAGES = {
    "if": "write cases as Piecewise((a, x < 0), (b, True))",
    "mod": "write a remainder as a - b*floor(a/b)",
    "for": "write a sum as Sum(x[i], (i, 1, n))",
    "in": "write a range as 0 < x < 1",
    "choose": "write it as binomial(n, k)",
}


def by_name(symbols: Declared) -> dict[str, Any]:
    """Index the declared symbols and the sizes of arrays. A symbol wins over its bare name."""
    if isinstance(symbols, str) and shapes.has_shape(symbols):
        symbols = shapes.declarations(symbols)
    given = [symbols] if isinstance(symbols, str | sp.Basic) else list(symbols)
    declared: dict[str, Any] = {}
    for symbol in [*given, *shapes.sizes_of(given)]:
        if isinstance(symbol, str):
            continue
        if isinstance(symbol, sp.MatrixSymbol):
            symbol = shapes.array(symbol.name, symbol.shape[: 1 if symbol.cols == 1 else 2])
        if not isinstance(symbol, sp.Symbol | sp.IndexedBase | UndefinedFunction):
            raise InputError(f"{symbol!r} cannot be declared. Give a sympy Symbol or a name.")
        if declared.setdefault(symbol.name, symbol) != symbol:
            raise InputError(
                f"two different symbols are named {symbol.name!r}. Declare it once, "
                "with one shape and one set of assumptions."
            )
    return {n: sp.Symbol(n, real=True) for n in given if isinstance(n, str)} | declared


class Cursor:
    """Steps through the tokens of one formula. Every operation on formulas goes through `build`."""

    def __init__(self, text: str, symbols: Declared) -> None:
        self.text, self.declared = text, by_name(symbols)
        self.tokens = tokenize(text, self.declared)
        self.index = 0

    @cached_property
    def names(self) -> set[str]:
        """Every name in the text."""
        return {token.text for token in self.tokens if token.kind in NAMES}

    @property
    def next(self) -> Token:
        return self.ahead(0)

    def ahead(self, steps: int) -> Token:
        return self.tokens[min(self.index + steps, len(self.tokens) - 1)]

    def take(self) -> Token:
        token = self.next
        self.index += 1
        return token

    def error(self, message: str, token: Token | None = None) -> InputError:
        return error_at(self.text, (token or self.next).start, message)

    def build(self, token: Token, builder: Callable[..., Any], *args: Any) -> Any:
        """Apply one sympy operation, and report any error at the position of `token`."""
        try:
            return vocabulary.checked(builder(*args))
        except (ValueError, TypeError, ArithmeticError, NotImplementedError) as error:
            message = " ".join(str(error).split())
            if not message or "unsupported operand" in message:
                message = "the shapes do not fit this operation. Check the sizes of the matrices"
            raise self.error(message, token) from None

    def quantity(self, value: Any, token: Token) -> Any:
        if not (isinstance(value, sp.Expr) or vocabulary.is_matrix(value)):
            raise self.error(
                "expected a number or a formula here, not a condition or a list. "
                "Use Piecewise for cases, and a point for decimals",
                token,
            )
        return value

    def expect(self, kind: str) -> None:
        token = self.next
        if token.kind == kind:
            self.take()
            return
        if token.kind in (*NAMES, "number", "fraction", "(", "[", "√"):
            message = _OTHER_LANGUAGES.get(token.text) or self.missing_operator()
        elif token.kind == "end":
            message = f"a bracket is still open. Add {kind!r}"
        elif token.kind == ",":
            message = (
                "a comma cannot stand here. Write decimals with a point, as in 0.5, and join "
                "conditions with 'and'"
            )
        else:
            message = f"{token.text!r} cannot stand here. Check the brackets and operators"
        raise self.error(message, token)

    def missing_operator(self) -> str:
        """Say what two values side by side were probably meant to be."""
        before = [token.text for token in self.tokens[max(self.index - 3, 0) : self.index]]
        after = "(...)" if self.next.kind == "(" else self.next.text
        functions = [w for w in before if w.lower() in vocabulary.FUNCTIONS.keys() - self.declared]
        if before[-1] in functions:
            return (
                f"{before[-1]} needs brackets around its argument. Write {before[-1]}({after}), "
                "or a * for a product"
            )
        if functions and (before[1:2] == ["^"] or self.ahead(-1).kind == "raised"):
            return f"a power follows the argument. Write {functions[0]}(x)^{before[-1]}"
        if before[-1] == "]" and after == "[":
            return "give all the indices in one bracket, as in A[i, j]"
        left = {")": "(...)", "]": "x[...]"}.get(before[-1], before[-1])
        return f"an operator is missing. For a product, write {left}*{after}"
