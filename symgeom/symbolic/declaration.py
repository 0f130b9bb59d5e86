"""Match the symbols of a formula with the variables and parameters that a user declares."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.errors import InputError
from symgeom.symbolic.text import as_expression

Symbols = tuple[sp.Symbol, ...]


def declare_symbols(
    formulas: Sequence[Any], variables: Any, params: Any
) -> tuple[list[sp.Expr], Symbols, Symbols]:
    """Return the formulas as expressions, and the variables and parameters as their symbols.

    Each declaration is a symbol, a name, several names in one string, or a sequence of symbols
    and names. A name stands for the formulas' symbol of that name.
    """
    groups = _listed(variables, "variables"), _listed(params, "params")
    declared = [*groups[0], *groups[1]]
    if not groups[0]:
        raise InputError("no variable is declared. Name at least one.")
    names = Counter(item if isinstance(item, str) else item.name for item in declared)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{_join(twice)} is declared twice. Give each symbol its own name.")
    expressions = [as_expression(formula, declared) for formula in formulas]
    found = set().union(*(expr.free_symbols for expr in expressions))
    if unknown := set().union(
        *(expr.atoms(AppliedUndef, sp.Indexed, sp.MatrixSymbol) for expr in expressions)
    ):
        raise InputError(f"{_join(unknown)} is undefined. Replace it by a formula or by Symbols.")
    by_name: dict[str, sp.Symbol] = {}
    for symbol in [*found, *(item for item in declared if not isinstance(item, str))]:
        if by_name.setdefault(symbol.name, symbol) != symbol:
            raise InputError(
                f"two different symbols are named {symbol.name}, as their assumptions differ. "
                "Use one Symbol throughout, or declare it by name."
            )
    if undeclared := by_name.keys() - names.keys():
        raise InputError(
            f"the formula holds {_join(undeclared)}, which is neither a variable nor a parameter. "
            "Declare it, or substitute a value."
        )
    symbols = tuple(by_name.get(name, sp.Symbol(name, real=True)) for name in names)
    return expressions, symbols[: len(groups[0])], symbols[len(groups[0]) :]


def _listed(declared: Any, what: str) -> list[sp.Symbol | str]:
    if isinstance(declared, str):
        return list(declared.replace(",", " ").split())
    if isinstance(declared, set | frozenset) and len(declared) > 1:
        raise InputError(f"{what} is a set, which has no order. Pass a list.")
    items = (
        list(declared)
        if hasattr(declared, "__len__") or isinstance(declared, Iterable)
        else [declared]
    )
    for item in items:
        if not isinstance(item, sp.Symbol | str):
            raise InputError(f"{what} holds {item!r}, but takes only sympy Symbols or names.")
    return items


def _join(items: Iterable[object]) -> str:
    return ", ".join(sorted(map(str, items)))
