"""Read a formula from text, with a precedence parser. No text is ever run as code."""

import difflib
import numbers
import operator
import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.function import UndefinedFunction

from symgeom.algebra import vocabulary
from symgeom.algebra.timelimit import within
from symgeom.algebra.tokens import Token, error_at, tokenize
from symgeom.algebra.vocabulary import CONSTANTS, FUNCTIONS, is_condition, is_matrix
from symgeom.errors import InputError, TimeLimitError

MAX_NESTING = 100
MAX_SECONDS = 120

Declared = Iterable[sp.Symbol | str]

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_OR, _AND, _COMPARE, _SUM, _PRODUCT, _POWER = range(6)
_LEVELS = {"|": _OR, "&": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_LEVELS |= dict.fromkeys(_COMPARISONS, _COMPARE)
_NAMES = ("name", "odd", "quoted")
_FRACTIONS = {"¼": sp.Rational(1, 4), "½": sp.S.Half, "¾": sp.Rational(3, 4)}
# Short names only, so that a misspelt function is an error and not a new function.
_ARBITRARY = re.compile(r"(?:\w|[Pp][sh]i)(?:[\d₀-₉]*|_.+)")


def parse(
    text: str, symbols: Declared = (), *, exact: bool = False, functions: bool = False
) -> Any:
    """Return the sympy object that a formula stands for.

    Parameters
    ----------
    text : str
        The formula. Powers are ``^`` or ``**``; any name can be quoted in backticks.
    symbols : iterable of Symbol or str
        Declared names, which win over functions and constants. Other names become real symbols.
    exact : bool
        Read 0.1 as 1/10. By default it is the nearest double.
    functions : bool
        Read a short unknown name before a bracket, as in ``f(x)``, as an arbitrary function.

    Returns
    -------
    Expr, ImmutableMatrix or Boolean

    Raises
    ------
    InputError
        With the position, for text that is not a formula or is past a limit.

    Examples
    --------
    >>> parse("gamma*x^2/2 + softplus(x)")
    gamma*x**2/2 + log(exp(x) + 1)
    >>> parse("petal width^2 - 0.1", ["petal width"], exact=True)
    petal width**2 - 1/10
    """
    parser = Parser(text, symbols, exact, functions)
    try:
        return within(MAX_SECONDS, parser.formula)
    except TimeLimitError:
        raise parser.error(f"reading is past the limit of {MAX_SECONDS} s. Simplify it") from None
    except RecursionError:
        raise parser.error("the nesting is past sympy's limit. Flatten the formula") from None


def names_in(text: str, symbols: Declared = ()) -> list[str]:
    """Return the names that are neither functions nor constants, in order of first appearance.

    Examples
    --------
    >>> names_in("gamma*y^2 + gamma(pi*x)")
    ['gamma', 'y', 'x']
    """
    declared = _by_name(symbols)
    found = (
        token.text
        for token, following in pairwise(tokenize(text, declared))
        if token.kind in _NAMES
        and (
            token.kind != "name"
            or token.text in declared
            or (following.kind != "(" and token.text not in CONSTANTS)
        )
    )
    return list(dict.fromkeys(found))


def as_expression(value: Any, symbols: Declared = ()) -> Any:
    """Return text, a number or a sympy object as a sympy object. Text goes through `parse`.

    Examples
    --------
    >>> as_expression("x^2"), as_expression(3)
    (x**2, 3)
    """
    if isinstance(value, str):
        return parse(value, symbols)
    if isinstance(value, sp.Basic | sp.MatrixBase | sp.NDimArray):
        return value
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return sp.Float(float(value))
    raise InputError(
        f"expected a formula, got {type(value).__name__}. "
        "Give text, a sympy expression or a real number."
    )


def _by_name(symbols: Declared) -> dict[str, Any]:
    """Index the declared symbols. A symbol wins over its bare name."""
    given = [symbols] if isinstance(symbols, str | sp.Symbol) else list(symbols)
    declared: dict[str, Any] = {}
    for symbol in given:
        if isinstance(symbol, str):
            continue
        if not isinstance(symbol, sp.Symbol | UndefinedFunction):
            raise InputError(f"{symbol!r} cannot be declared. Give a sympy Symbol or a name.")
        if declared.setdefault(symbol.name, symbol) != symbol:
            raise InputError(
                f"two different symbols are named {symbol.name!r}. Declare it once, "
                "with one set of assumptions."
            )
    return {n: sp.Symbol(n, real=True) for n in given if isinstance(n, str)} | declared


class Parser:
    """Reads one formula. Every operation on formulas goes through `build`."""

    def __init__(self, text: str, symbols: Declared, exact: bool, functions: bool) -> None:
        self.declared = _by_name(symbols)
        self.text, self.exact, self.functions = text, exact, functions
        self.tokens = tokenize(text, self.declared)
        self.index = self.depth = 0
        self.unambiguous: set[str] = set()

    @property
    def next(self) -> Token:
        return self.tokens[min(self.index, len(self.tokens) - 1)]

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
        if not (isinstance(value, sp.Expr) or is_matrix(value)):
            raise self.error(
                "expected a number or a formula here, not a condition or a list. "
                "Use Piecewise for cases, and a point for decimals",
                token,
            )
        return value

    def expect(self, kind: str) -> None:
        token = self.take()
        if token.kind == kind:
            return
        if token.kind in (*_NAMES, "number", "fraction", "(", "[", "√"):
            before = self.tokens[self.index - 2].text
            message = f"an operator is missing. For a product, write {before}*{token.text}"
        elif token.kind == "end":
            message = f"a bracket is still open. Add {kind!r}"
        elif token.kind == ",":
            message = "a comma cannot stand here. Write decimals with a point, as in 0.5"
        else:
            message = f"{token.text!r} cannot stand here. Check the brackets and operators"
        raise self.error(message, token)

    def formula(self) -> Any:
        value = self.expression(_OR)
        self.expect("end")
        return value if is_condition(value) else self.quantity(value, self.tokens[0])

    def expression(self, lowest: int) -> Any:
        """Read operators from level `lowest` up. A run at one level is joined in one step."""
        if self.depth > MAX_NESTING:
            raise self.error(f"the nesting is past the limit of {MAX_NESTING}. Flatten the formula")
        self.depth += 1
        value = self.operand()
        while (level := _LEVELS.get(self.next.kind, -1)) >= lowest:
            signs, values = [], [value]
            while _LEVELS.get(self.next.kind) == level:
                signs.append(self.take())
                values.append(self.expression(level + 1))
            value = self.join(level, signs, values)
        self.depth -= 1
        return value

    def join(self, level: int, signs: list[Token], values: list[Any]) -> Any:
        if level <= _AND:
            return self.build(signs[0], vocabulary.call, "or" if level == _OR else "and", values)
        for sign, value in zip([signs[0], *signs], values, strict=True):
            self.quantity(value, sign)
        first, rest = values[0], list(zip(signs, values[1:], strict=True))
        if level == _COMPARE:
            links = zip(signs, pairwise(values), strict=True)
            return sp.And(*(sp.Rel(*pair, sign.kind, evaluate=False) for sign, pair in links))
        if level == _SUM:
            terms = [first, *(self.signed(sign, value) for sign, value in rest)]
            if any(map(is_matrix, terms)):
                return self.build(signs[0], sum, terms[1:], first)
            return self.build(signs[0], sp.Add, *terms)
        for sign, value in rest:
            step = operator.mul if sign.kind == "*" else operator.truediv
            first = self.build(sign, step, first, value)
        return first

    def signed(self, sign: Token, value: Any) -> Any:
        return self.build(sign, operator.neg, value) if sign.kind == "-" else value

    def operand(self) -> Any:
        """Read an atom with its signs and powers: -x^2 is -(x^2), and 2^3^2 is 2^9."""
        if self.next.kind in ("+", "-"):
            sign = self.take()
            return self.signed(sign, self.quantity(self.expression(_POWER), sign))
        if self.next.kind == "~":
            return self.build(self.take(), vocabulary.call, "not", [self.expression(_COMPARE)])
        value = self.atom()
        while self.next.kind in ("^", "raised", "!"):
            sign = self.take()
            self.quantity(value, sign)
            if sign.kind == "!":
                if self.next.kind == "!":
                    raise self.error("write a double factorial as factorial2(n)")
                value = self.build(sign, vocabulary.call, "factorial", [value])
            else:
                exponent = self.expression(_POWER) if sign.kind == "^" else self.number(sign)
                value = self.build(sign, vocabulary.power, value, self.quantity(exponent, sign))
        return value

    def atom(self) -> Any:
        token = self.take()
        if token.kind == "number":
            return self.number(token)
        if token.kind == "fraction":
            return _FRACTIONS[token.text]
        if token.kind in _NAMES:
            return self.application(token) if self.next.kind == "(" else self.name(token)
        if token.kind == "(":
            items = self.items(")")
            return items[0] if len(items) == 1 else tuple(items)
        if token.kind == "[":
            items = [self.quantity(item, token) for item in self.items("]")]
            if any(map(is_matrix, items)):
                if len({getattr(item, "shape", None) for item in items}) > 1 or items[0].cols > 1:
                    raise self.error("give rows of one length, as in [[a, b], [c, d]]", token)
                items = [list(item) for item in items]
            return sp.ImmutableMatrix(items)
        if token.kind == "√":
            is_bracketed, value = self.next.kind == "(", self.atom()
            if not is_bracketed and self.next.kind in ("^", "raised", "!"):
                raise self.error("the reach of √ is unclear. Add brackets, as in √(x²)", token)
            return self.build(token, vocabulary.call, "sqrt", [value])
        if token.kind == "|":
            raise self.error("write an absolute value as abs(x)", token)
        place = "at the end" if token.kind == "end" else f"before {token.text!r}"
        raise self.error(f"a value is missing {place}. Add a number, a name or a bracket", token)

    def items(self, closing: str) -> list[Any]:
        items = []
        while True:
            items.append(self.take().text if self.next.kind == "side" else self.expression(_OR))
            if self.next.kind != ",":
                self.expect(closing)
                return items
            self.take()

    def number(self, token: Token) -> sp.Expr:
        exponent = token.text.lower().partition("e")[2]
        if len(token.text) > vocabulary.MAX_DIGITS or len(exponent.lstrip("+-0")) > 4:
            raise self.error(vocabulary.TOO_LARGE, token)
        if token.text.lstrip("-").isdigit():
            return sp.Integer(int(token.text))
        value = sp.Rational(token.text)
        return self.build(token, lambda: value if self.exact else sp.Float(value, precision=53))

    def name(self, token: Token) -> Any:
        name = token.text
        if token.kind == "odd" and name not in self.unambiguous:
            if self.is_formula_in_other_names(name):
                raise self.error(
                    f"{name!r} is both a declared name and a formula in other names. Write "
                    f"`{name}` for the name, or put brackets around a part of the formula",
                    token,
                )
            self.unambiguous.add(name)
        if isinstance(self.declared.get(name), UndefinedFunction):
            raise self.error(f"{name} is a function. Give its argument, as in {name}(x)", token)
        if name in self.declared:
            return self.declared[name]
        if token.kind == "name" and name in CONSTANTS:
            return CONSTANTS[name]
        return sp.Symbol(name, real=True)

    def is_formula_in_other_names(self, name: str) -> bool:
        others = {n: symbol for n, symbol in self.declared.items() if n != name}
        try:
            used = Parser(name, others.values(), False, False).formula().free_symbols
        except InputError:
            return False
        return bool(used) and used <= set(others.values())

    def application(self, token: Token) -> Any:
        name, known = token.text, token.text.lower()
        function = self.declared.get(name)
        if not isinstance(function, UndefinedFunction):
            if function is not None or token.kind != "name" or name in CONSTANTS:
                other = name.capitalize() if name.islower() else known
                raise self.error(
                    f"{name} is not a function here. For a product, write {name}*(...)"
                    + f"; for the function, {other}(...)" * (known in FUNCTIONS),
                    token,
                )
            if known in FUNCTIONS:
                self.take()
                return self.build(token, vocabulary.call, known, self.items(")"))
            if not (self.functions and _ARBITRARY.fullmatch(name)):
                close = difflib.get_close_matches(known, FUNCTIONS, 1, 0.7)
                guess = f" Did you mean {close[0]}?" if close else ""
                raise self.error(
                    f"{name} is not a known function.{guess} For a product, write {name}*(...)",
                    token,
                )
            function = sp.Function(name, real=True)
        self.take()
        return self.build(token, function, *(self.quantity(a, token) for a in self.items(")")))
