"""What a user declares beside a formula: its variables and parameters, and values for them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from symgeom.algebra.decimals import simplest_fractions
from symgeom.algebra.parser import as_expression, parse
from symgeom.errors import InputError

Symbols = tuple[sp.Symbol, ...]

_UNDEFINED = (AppliedUndef, sp.Indexed, sp.MatrixSymbol)


@dataclass(frozen=True)
class Signature:
    """The symbols of a declaration. It reads formulas in them, and values for the parameters.

    Attributes
    ----------
    variables, params : tuple of Symbol
        In declared order.
    others : tuple of Symbol
        Undeclared symbols of the sympy objects that were given. Text may name them too.
    exact : bool
        Whether a decimal in text is the fraction that it spells, and not the nearest double.
    covariates : tuple of Symbol
        What a conditional density is given, in declared order.
    """

    variables: Symbols
    params: Symbols = ()
    others: Symbols = ()
    exact: bool = False
    covariates: Symbols = ()

    @classmethod
    def read(
        cls,
        variables: Any,
        params: Any,
        given: Iterable[Any],
        exact: bool = False,
        covariates: Any = (),
    ) -> Self:
        """Read the declarations, each as `listed` does.

        A name stands for the symbol of that name in whichever of `given` are sympy objects, or else
        for a real symbol.
        """
        first, second = listed(variables, "variables"), listed(params, "params")
        if not first:
            raise InputError("no variable is declared. Name at least one.")
        declared = first + second + listed(covariates, "covariates")
        names = Counter(map(_name, declared))
        if twice := [name for name, count in names.items() if count > 1]:
            raise InputError(f"{_join(twice)} is declared twice. Give each symbol its own name.")
        known = _by_name([*given, *declared])
        symbols = tuple(
            known.pop(_key(s), None) or known.pop((s, True), None) or sp.Symbol(s, real=True)
            for s in declared
        )
        m, end = len(first), len(first) + len(second)
        return cls(symbols[:m], symbols[m:end], tuple(known.values()), exact, symbols[end:])

    @classmethod
    def closed(
        cls, formulas: Sequence[Any], variables: Any, params: Any, covariates: Any = ()
    ) -> tuple[Self, list[Any]]:
        """Return a signature and its formulas, which may hold nothing that is not declared."""
        signature = cls.read(variables, params, formulas, covariates=covariates)
        read = list(map(signature.expression, formulas))
        if unknown := set().union(*(e.atoms(*_UNDEFINED) for e in read)):
            raise InputError(f"{_join(unknown)} is undefined. Replace it by a formula or Symbols.")
        typed = (e for e, given in zip(read, formulas, strict=True) if isinstance(given, str))
        if undeclared := signature.others or signature.undeclared(*typed):
            raise InputError(
                f"the formula holds {_join(undeclared)}, which is neither a variable nor a "
                "parameter. Declare it, or substitute a value."
            )
        return signature, read

    def undeclared(self, *formulas: Any) -> Symbols:
        """Return the symbols of the formulas that are not declared."""
        found = set().union(*(formula.free_symbols for formula in formulas))
        return tuple(sp.ordered(found - {*self.variables, *self.params, *self.covariates}))

    def expression(self, value: Any) -> Any:
        """Return text, a number or a sympy object as a sympy object."""
        if isinstance(value, str):
            known = self.variables + self.params + self.covariates + self.others
            return parse(value, known, exact=self.exact)
        return as_expression(value)

    def formula(self, value: Any, role: str, real: bool = False) -> sp.Expr:
        """Return one scalar formula. If it must be `real`, it may hold no i and no 1/0."""
        expr = self.expression(value)
        expr = expr[0, 0] if getattr(expr, "shape", None) == (1, 1) else expr  # as xᵀA x is
        if not isinstance(expr, sp.Expr) or expr.is_Matrix:
            raise InputError(f"{role} must be one scalar formula, but it is {expr}.")
        if unknown := expr.atoms(AppliedUndef):
            raise InputError(f"in {role}, {_join(unknown)} is undefined. Give its formula.")
        if real and expr.has(sp.nan, sp.zoo, sp.I):
            raise InputError(f"{role} must be real and finite, but it is {expr}.")
        return expr

    def condition(self, value: Any) -> Boolean:
        """Return a condition, text for one, or a list of either as a sympy Boolean."""
        if isinstance(value, list | tuple):
            return sp.And(*map(self.condition, value))
        condition = sp.S(value) if isinstance(value, bool) else self.expression(value)
        if not isinstance(condition, Boolean) or isinstance(condition, sp.Expr):
            raise InputError(f"the domain must be a condition, such as sigma > 0, not {condition}.")
        return condition

    def by_param(self, values: Any, named: Mapping[str, Any] = {}) -> dict[sp.Symbol, Any]:
        """Return values for some parameters, given by symbol or name, or for all in their order."""
        params = {p.name: p for p in self.params}
        labels = values.keys() if hasattr(values, "keys") else ()  # a pandas Series may have some
        if isinstance(values, Mapping) or any(isinstance(key, str | sp.Symbol) for key in labels):
            pairs = [(_name(key), value) for key, value in values.items()]
        else:
            pairs = [] if values is None else _in_order(values, list(params))
        pairs += named.items()
        if len(given := dict(pairs)) < len(pairs):
            raise InputError("a parameter is given twice. Give each one value.")
        if unknown := given.keys() - params.keys():
            raise InputError(f"{_join(unknown)} is not a parameter. Choose from {list(params)}.")
        return {params[name]: value for name, value in pairs}

    def ordered(self, values: Any, named: Mapping[str, Any] = {}) -> list[Any]:
        """Return values for all the parameters, in declared order."""
        given = self.by_param(values, named)
        if missing := [p.name for p in self.params if p not in given]:
            names = [p.name for p in self.params]
            raise InputError(f"no value is given for {', '.join(missing)}. Give exactly {names}.")
        return [given[p] for p in self.params]

    def floats(self, values: Any, named: Mapping[str, Any] = {}) -> tuple[float, ...]:
        """Return `ordered` values as finite floats."""
        return tuple(map(_finite, self.params, self.ordered(values, named)))

    def grouped(self, values: Sequence[float]) -> dict[str, Any]:
        """Return values in declared order by the names of the parameters."""
        return {p.name: float(value) for p, value in zip(self.params, values, strict=True)}


class RealSymbols:
    """Translates a user's symbols to real stand-ins, and back.

    Real `symbols` stay as they are. A symbol in `assumed` gets just those assumptions in place of
    its own. As `kind`, Symbol gives stand-ins that print as the originals do.
    """

    def __init__(
        self,
        symbols: Iterable[sp.Symbol],
        assumed: Mapping[sp.Symbol, Mapping[str, bool | None]] = {},
        kind: type[sp.Symbol] = sp.Dummy,
    ) -> None:
        plain = sp.ordered(s for s in symbols if not s.is_real)
        facts: dict[sp.Symbol, Any] = {s: {} for s in plain} | dict(assumed)
        stand_ins = {s: kind(s.name, real=True, **known) for s, known in facts.items()}
        self._inward = {given: inner for given, inner in stand_ins.items() if given != inner}
        self._outward = {inner: given for given, inner in self._inward.items()}

    @classmethod
    def between(cls, originals: Mapping[sp.Basic, sp.Basic]) -> Self:
        """Return the translation for stand-ins that exist, given the original of each."""
        self = cls(())
        self._outward = dict(originals)
        self._inward = {given: inner for inner, given in originals.items()}
        return self

    def inward(self, expr: Any) -> Any:
        """Return `expr` in the stand-ins."""
        return expr.xreplace(self._inward)

    def exact(self, expr: Any) -> Any:
        """Return `expr` as the rules of integration need it: in the stand-ins, with no floats."""
        return self.inward(simplest_fractions(expr))

    def outward(self, expr: Any) -> Any:
        """Return `expr` in the user's symbols."""

        @cache  # one integral may stand a thousand times in a curvature
        def translate(node: Any) -> Any:
            if isinstance(node, sp.ImmutableMatrix | sp.NDimArray):
                return node.applyfunc(translate)
            if not isinstance(node, sp.Add | sp.Mul | sp.Pow | sp.UnevaluatedExpr):
                return node.xreplace(self._outward)
            args = tuple(map(translate, node.args))
            return node if args == node.args else node.func(*args)

        return translate(expr) if self._outward and expr is not None else expr


def listed(declared: Any, what: str) -> list[sp.Symbol | str]:
    """Read a symbol, a name, several names in one string, or a sequence of symbols and names."""
    if isinstance(declared, str):
        return list(declared.replace(",", " ").split())
    if isinstance(declared, set | frozenset) and len(declared) > 1:
        raise InputError(f"{what} is a set, which has no order. Pass a list.")
    is_many = hasattr(declared, "__len__") or isinstance(declared, Iterable)
    items = list(declared) if is_many else [declared]
    for item in items:
        if not isinstance(item, sp.Symbol | str) or item == "":
            raise InputError(f"{what} holds {item!r}, but takes only sympy Symbols or names.")
    return items


def positions(declared: Any, symbols: Symbols, what: str) -> list[int]:
    """Return where among `symbols` each of the `listed` ones stands."""
    names, chosen = list(map(_name, symbols)), list(map(_name, listed(declared, what)))
    if unknown := set(chosen) - set(names):
        raise InputError(f"{_join(unknown)} is not one of the {what}, which are {names}.")
    return list(map(names.index, chosen))


def _by_name(given: Iterable[Any]) -> dict[tuple[str, bool], sp.Symbol]:
    found: dict[tuple[str, bool], sp.Symbol] = {}
    for item in given:
        if isinstance(item, sp.Range | sp.Interval):
            item = sp.Tuple(*item.args)
        for symbol in getattr(item, "free_symbols", ()):
            if found.setdefault(_key(symbol), symbol) != symbol:
                raise InputError(
                    f"two different symbols are named {symbol.name}, as their assumptions differ. "
                    "Use one Symbol throughout, or declare it by name."
                )
    return found


def _name(item: Any) -> Any:
    return getattr(item, "name", item)


def _key(item: Any) -> tuple[str, bool]:
    """A Dummy may share its name with a Symbol."""
    return _name(item), isinstance(item, sp.Dummy)


def _in_order(values: Any, names: list[str]) -> list[tuple[str, Any]]:
    flat = sp.flatten([values.tolist() if hasattr(values, "tolist") else values])
    if len(flat) != len(names):
        raise InputError(
            f"the parameter values have shape {(len(flat),)}, not {(len(names),)}. Give one for "
            f"each of {names}."
        )
    return list(zip(names, flat, strict=True))


def _finite(param: sp.Symbol, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, complex) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{param.name} is {value!r}, but must be a finite real number.")
    return number


def _join(items: Iterable[object]) -> str:
    return ", ".join(sorted(map(str, items)))
