"""The grammar of formulas: operators by precedence, names, arrays, and statistics."""

import difflib
import operator
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.function import UndefinedFunction
from sympy.core.symbol import Str

from symgeom.algebra import matrices, matrix_functions, shapes, vocabulary
from symgeom.algebra.cursor import NAMES, Cursor, Declared, by_name
from symgeom.algebra.latex import to_plain
from symgeom.algebra.matrices import is_abstract
from symgeom.algebra.statistics import LAWS, MOMENTS, Asymptotic, Distributed, Tends, moment
from symgeom.algebra.tokens import Token, is_latex
from symgeom.algebra.vocabulary import CONSTANTS, FUNCTIONS, is_condition, is_matrix
from symgeom.errors import InputError

MAX_NESTING = 100

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_OR, _AND, _STATEMENT, _COMPARE, _SUM, _PRODUCT, _POWER = range(7)
_LEVELS = {"|": _OR, "&": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_LEVELS |= dict.fromkeys(_COMPARISONS, _COMPARE) | {"~": _STATEMENT, "->": _STATEMENT}
_FRACTIONS = {"¼": sp.Rational(1, 4), "½": sp.S.Half, "¾": sp.Rational(3, 4)}
# Short names only, so that a misspelt function is an error and not a new function.
_ARBITRARY = re.compile(r"(?:\w|[Pp][sh]i)(?:[\d₀-₉]*|_.+)")
_OF_ONE_BY_ONE = ("det", "inv", "norm", "tr", "trace", "transpose")


class Parser(Cursor):
    """Reads one formula."""

    def __init__(self, text: str, symbols: Declared, exact: bool, functions: bool) -> None:
        declared = by_name(symbols)
        plain = to_plain(text, declared, functions) if is_latex(text, declared) else text
        super().__init__(plain, declared.values())
        self.exact, self.functions = exact, functions
        self.depth, self.in_moment = 0, False
        self.unambiguous: set[str] = set()
        #: The arrays of which a subscript is an index, and the names that have brackets.
        self.subscripted = {n: s for n, s in self.declared.items() if isinstance(s, sp.IndexedBase)}
        self.indexed = {a.text for a, b in pairwise(self.tokens) if b.kind == "["} - MOMENTS.keys()

    def formula(self) -> Any:
        self.index = 0
        value = self.expression(_OR)
        self.expect("end")
        return value if is_condition(value) else self.quantity(value, self.tokens[0])

    def expression(self, lowest: int) -> Any:
        """Read operators from level `lowest` up. A run at one level is joined in one step."""
        if self.depth > MAX_NESTING:
            raise self.error(f"the nesting is past the limit of {MAX_NESTING}. Flatten the formula")
        self.depth += 1
        value = self.operand()
        while (level := self.level()) >= lowest:
            if level == _STATEMENT:
                value = self.statement(self.quantity(value, self.next))
                continue
            signs, values = [], [value]
            while self.level() == level:
                signs.append(self.take())
                values.append(self.expression(level + 1))
            value = self.join(level, signs, values)
        self.depth -= 1
        return value

    def level(self) -> int:
        """Return the level of the next token, or -1 if it ends the expression."""
        is_given = self.next.text == "|" and self.in_moment
        return -1 if is_given else _LEVELS.get(self.next.kind, -1)

    def join(self, level: int, signs: list[Token], values: list[Any]) -> Any:
        if level <= _AND:
            return self.build(signs[0], vocabulary.call, "or" if level == _OR else "and", values)
        for sign, value in zip([signs[0], *signs], values, strict=True):
            self.quantity(value, sign)
        first, rest = values[0], list(zip(signs, values[1:], strict=True))
        if level == _COMPARE:
            links = zip(signs, pairwise(values), strict=True)
            return sp.And(*(self.build(s, matrices.compare, *pair, s.kind) for s, pair in links))
        if level == _SUM:
            terms = [first, *(self.signed(sign, value) for sign, value in rest)]
            if not all(term.is_Matrix for term in terms):
                terms = list(map(matrices.scalar, terms))
            if any(map(is_abstract, terms)):
                return self.build(signs[0], matrices.add, *terms)
            if any(map(is_matrix, terms)):
                return self.build(signs[0], sum, terms[1:], first)
            return self.build(signs[0], sp.Add, *terms)
        for sign, value in rest:
            first = self.product(sign, first, value)
        return first

    def product(self, sign: Token, left: Any, right: Any) -> Any:
        if sign.kind == "/" and (right := matrices.scalar(right)).is_Matrix:
            if is_abstract(left) or is_abstract(right):
                raise self.error("cannot divide by a matrix. Multiply by inv(A)", sign)
        elif sign.kind == "/" and is_abstract(left):
            right = self.build(sign, operator.truediv, sp.S.One, right)
        if is_abstract(left) or is_abstract(right):
            return self.build(sign, matrices.multiply, left, right)
        return self.build(sign, operator.mul if sign.kind == "*" else operator.truediv, left, right)

    def signed(self, sign: Token, value: Any) -> Any:
        if sign.kind == "-" and is_abstract(value):
            return matrices.multiply(sp.S.NegativeOne, value)
        return self.build(sign, operator.neg, value) if sign.kind == "-" else value

    def operand(self) -> Any:
        """Read an atom with its signs and powers: -x^2 is -(x^2), and 2^3^2 is 2^9."""
        if self.next.kind in ("+", "-"):
            sign = self.take()
            return self.signed(sign, self.quantity(self.expression(_POWER), sign))
        if self.next.kind == "~":
            return self.build(self.take(), vocabulary.call, "not", [self.expression(_STATEMENT)])
        value = self.atom()
        while self.next.kind in ("^", "raised", "!", ".T") or (
            self.next.kind == "[" and isinstance(value, sp.MatrixExpr)
        ):
            sign = self.take()
            self.quantity(value, sign)
            if sign.kind == "^" and self.next.text == "T" and self.is_transpose(value):
                sign = self.take()._replace(kind=".T")
            if sign.kind == ".T":
                value = self.call(sign, "transpose", [value])
            elif sign.kind == "[":
                value = self.build(sign, matrices.element, value, *self.items("]"))
            elif sign.kind == "!":
                if self.next.kind == "!":
                    raise self.error("write a double factorial as factorial2(n)")
                value = self.build(sign, vocabulary.call, "factorial", [value])
            else:
                exponent = self.expression(_POWER) if sign.kind == "^" else self.number(sign)
                value = self.build(sign, vocabulary.power, value, self.quantity(exponent, sign))
        return value

    def is_transpose(self, base: Any) -> bool:
        """Say whether the T of base^T is a transpose, and not a number."""
        return "T" not in self.declared and (base.is_Matrix or base.has(sp.MatrixSymbol))

    def atom(self) -> Any:
        token = self.take()
        if token.kind == "number":
            return self.number(token)
        if token.kind == "fraction":
            return _FRACTIONS[token.text]
        if token.kind in NAMES:
            if self.is_moment(token):
                return self.moment(token)
            if self.next.kind == "[":
                return self.entry(token)
            return self.application(token) if self.next.kind == "(" else self.name(token)
        if token.kind == "(":
            items = self.items(")")
            return items[0] if len(items) == 1 else tuple(items)
        if token.kind == "[":
            return self.matrix(token)
        if token.kind == "√":
            is_bracketed, value = self.next.kind == "(", self.atom()
            if not is_bracketed and self.next.kind in ("^", "raised", "!"):
                raise self.error("the reach of √ is unclear. Add brackets, as in √(x²)", token)
            return self.build(token, vocabulary.call, "sqrt", [value])
        if token.kind == "|":
            raise self.error("write an absolute value as abs(x)", token)
        place = "at the end" if token.kind == "end" else f"before {token.text!r}"
        raise self.error(f"a value is missing {place}. Add a number, a name or a bracket", token)

    def matrix(self, token: Token) -> Any:
        """Read rows in brackets, or a column. Columns that are written out become rows."""
        rows = self.items("]", self.row)
        if all(isinstance(row, list) or (is_matrix(row) and row.cols == 1) for row in rows):
            rows = [list(row) for row in rows]
        elif any(isinstance(row, list) for row in rows):
            raise self.error("give rows of one length, as in [[a, b], [c, d]]", token)
        else:
            rows = [[item] for item in rows]
        rows = [[self.quantity(item, token) for item in row] for row in rows]
        return self.build(token, matrix_functions.blocks, rows)

    def row(self) -> Any:
        """Read an item of a matrix: a list if it is one pair of brackets, and else a formula."""
        depth, length = int(self.next.kind == "["), 1
        while depth and (kind := self.ahead(length).kind) != "end":
            depth, length = depth + (kind == "[") - (kind == "]"), length + 1
        if self.next.kind != "[" or self.ahead(length).kind not in (",", "]"):
            return self.expression(_OR)
        self.take()
        return self.items("]")

    def items(self, closing: str, read: Callable[[], Any] | None = None) -> list[Any]:
        items, outer, self.in_moment = [], self.in_moment, False
        while True:
            if self.next.kind == "side":
                items.append(self.take().text)
            else:
                items.append(read() if read else self.expression(_OR))
            if self.next.kind != ",":
                self.expect(closing)
                self.in_moment = outer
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
        if isinstance(self.declared.get(name), sp.IndexedBase):
            return matrices.scalar(self.build(token, shapes.as_matrix, self.declared[name]))
        if name in self.declared:
            return self.declared[name]
        if token.kind == "name" and name in CONSTANTS:
            return CONSTANTS[name]
        if token.kind == "name" and self.subscripted and (found := self.of_arrays(token)):
            return found[0]
        if name in self.indexed:
            raise self.error(f"{name} has indices elsewhere. Declare it, as in {name}[n]", token)
        return sp.Symbol(name, real=True)

    def entry(self, token: Token) -> sp.Expr:
        name = token.text
        base = self.declared.get(name, shapes.array(name))
        if not isinstance(base, sp.IndexedBase):
            raise self.error(
                f"{name} is not declared as an array. Declare it as {name}[n], or write "
                f"{name}*(...) for a product",
                token,
            )
        self.take()
        return self.checked_entry(token, base, self.items("]"))

    def checked_entry(self, token: Token, base: sp.IndexedBase, indices: list[Any]) -> sp.Expr:
        try:
            return shapes.entry(base, indices)
        except InputError as error:
            raise self.error(str(error), token) from None

    def of_arrays(self, token: Token) -> list[Any]:
        """Return what a name means among arrays, if anything: x_i an entry, I the identity."""
        known = self.names | self.declared.keys()
        stem, _, letters = re.sub("[{}]", "", token.text).partition("_")
        if len(letters) == len(getattr(self.subscripted.get(stem), "shape", None) or ()) > 1:
            parts = list(letters)  # A_ij, A_12
        else:
            stem, parts = shapes.split_subscript(token.text, known) or ("", [])
        if stem in self.subscripted:
            indices = self.subscripts(token, parts)
            return [self.checked_entry(token, self.subscripted[stem], indices)]
        sizes = {n for base in self.subscripted.values() for n in base.shape or ()}
        if stem == "I" and len(parts) == 1 and (size := self.subscripts(token, parts)[0]) in sizes:
            return [sp.Identity(size)]
        if token.text != "I" or not sizes:
            return []
        if len(sizes) > 1:
            raise self.error("the size of I is unclear. Write eye(n) for the identity", token)
        return [sp.Identity(*sizes)]

    def subscripts(self, token: Token, parts: list[str]) -> list[Any]:
        try:
            return [Parser(part, self.declared.values(), True, False).formula() for part in parts]
        except InputError:
            raise self.error("cannot read the subscript. Write x_{i+1} or a_{i,j}", token) from None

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
        if function is None and self.functions and token.kind == "quoted":
            function = sp.Function(name, real=True)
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
                return self.call(token, known, self.items(")"))
            if not (self.functions and _ARBITRARY.fullmatch(name)):
                close = difflib.get_close_matches(known, FUNCTIONS, 1, 0.7)
                guess = f" Did you mean {close[0]}?" if close else ""
                raise self.error(
                    f"{name} is not a known function.{guess} For a product, write {name}*(...)",
                    token,
                )
            function = sp.Function(name, real=True)
        self.take()
        args = [matrices.scalar(self.quantity(item, token)) for item in self.items(")")]
        if any(map(is_abstract, args)):
            raise self.error(f"{name} cannot take whole matrices. Use their entries", token)
        return self.build(token, function, *args)

    def call(self, token: Token, name: str, args: list[Any]) -> Any:
        is_scalar = len(args) == 1 and isinstance(args[0], sp.Expr) and not args[0].is_Matrix
        if is_scalar and name in _OF_ONE_BY_ONE and args[0].has(sp.MatrixSymbol):
            if name == "inv":
                return self.build(token, vocabulary.power, args[0], sp.S.NegativeOne)
            return self.call(token, "abs", args) if name == "norm" else args[0]
        return self.build(token, vocabulary.call, name, args)

    def is_moment(self, token: Token) -> bool:
        """Say whether a name starts E[X] or the like. P(x), with no relation, is a function."""
        name = token.text
        if token.kind != "name" or name not in MOMENTS or self.next.kind not in ("(", "["):
            return False
        if isinstance(self.declared.get(name), sp.IndexedBase | UndefinedFunction):
            return False
        if self.next.kind == "[":
            return True
        depth = 0
        for following in self.tokens[self.index :] if name == "P" else ():
            depth += (following.kind in ("(", "[")) - (following.kind in (")", "]"))
            if depth == 0 or (depth == 1 and following.kind in _COMPARISONS):
                return depth == 1
        return name not in self.declared

    def moment(self, token: Token) -> sp.Expr:
        """Read E[f | given] and the like. A bar outside further brackets means "given"."""
        name, closing = token.text, ")" if self.take().kind == "(" else "]"
        outer, self.in_moment = self.in_moment, True
        groups: list[list[Any]] = [[self.expression(_OR)]]
        while self.next.kind in (",", "|"):
            if (sign := self.take()).kind == "|":
                is_bracketed = self.ahead(-2).kind == ")" and self.next.kind == "("
                if len(groups) > 1 or (name == "P" and is_bracketed):
                    raise self.error("write 'or' for a union, and one bare | for given", sign)
                groups.append([])
            groups[-1].append(self.expression(_OR))
        self.expect(closing)
        self.in_moment = outer
        operands, given = groups[0], groups[1] if groups[1:] else []
        if name == "P":
            if not all(map(is_condition, operands)):
                raise self.error("P takes a condition, as in P[X < 1]. Or declare P[n,n]", token)
            operands = [sp.And(*operands)]
        elif len(operands) != 1 + (name == "Cov") and not (
            name == "Cov" and len(operands) == 1 and is_abstract(operands[0])
        ):
            raise self.error("write it as in E[X], Var[X | Y] or Cov[X, Y]", token)
        else:
            operands = [self.quantity(operand, token) for operand in operands]
        if all(map(is_condition, given)):
            given = [sp.And(*given)]
        given = [part if is_condition(part) else self.quantity(part, token) for part in given]
        try:
            return moment(name, operands, sp.Tuple(*given) if given[1:] else given[0])
        except ValueError as error:
            raise self.error(str(error), token) from None

    def statement(self, left: sp.Expr) -> Any:
        """Read the rest of x -> 0, X ~ Normal(m, s) or f ~ h."""
        sign, law = self.take(), self.next
        if sign.kind == "->":
            if not left.is_Symbol:
                raise self.error("only a name can tend to a point, as in x -> 0", sign)
            point = self.quantity(self.expression(_SUM), sign)
            side = self.take().text if self.next.kind == "side" else ""
            return Tends(left, point, sp.Integer({"+": 1, "-": -1}.get(side, 0)))
        start, is_call = self.index, law.kind == "name" and self.ahead(1).kind == "("
        if is_call and law.text in LAWS:
            self.index += 2
            params = [self.quantity(item, law) for item in self.items(")")]
            if len(params) == len(LAWS[law.text].split()) and self.level() <= _AND:
                return Distributed(left, Str(law.text), *params)
            if law.text.lower() not in FUNCTIONS:
                typed = ", ".join(LAWS[law.text].split())
                raise self.error(f"write this law as {law.text}({typed})", law)
            self.index = start
        elif is_call and left.is_Symbol and law.text.lower() not in FUNCTIONS:
            raise self.error(f"{law.text} is not a known law. Choose from {', '.join(LAWS)}", law)
        return Asymptotic(left, self.quantity(self.expression(_SUM), sign))
