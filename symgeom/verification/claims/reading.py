"""Read the arguments of `verify`: text, numbers, sympy objects, and lists of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from symgeom.algebra import matrices
from symgeom.algebra.cursor import by_name
from symgeom.algebra.latex import translate
from symgeom.algebra.parser import as_expression, names_in, parse
from symgeom.algebra.shapes import declarations, has_shape
from symgeom.algebra.tokens import is_latex
from symgeom.algebra.vocabulary import is_condition
from symgeom.errors import InputError
from symgeom.verification.claims.typed import parse_as_typed


class Statement(NamedTuple):
    """The arguments of `verify`, with their LaTeX as plain text. See `Translation` for the rest."""

    sides: list[Any]
    conditions: list[Any]
    declared: list[Any]
    gaps: Sequence[str] = ()
    is_faithful: bool = True
    random: Sequence[str] = ()


def stated(
    sides: list[Any], assuming: Any, symbols: Iterable[Any], random: Collection[str] = ()
) -> Statement:
    """Translate all the LaTeX of a claim together. A condition printed beside a side is assumed."""
    conditions = list(assuming) if isinstance(assuming, list | tuple) else [assuming]
    parts = [*sides, *conditions]
    declared = _declared(symbols, sp.Tuple(*(p for p in _leaves(parts) if isinstance(p, sp.Basic))))
    places = [k for k, part in enumerate(parts) if is_latex(part, by_name(declared))]
    if not places:
        return Statement(sides, conditions, declared)
    plain = [part for k, part in enumerate(parts) if isinstance(part, str) and k not in places]
    known = by_name([*declared, *(name for part in plain for name in names_in(part, declared))])
    found = translate(
        [parts[k] for k in places], known, functions=True, guesses=True, random=random
    )
    for place, (text, beside) in zip(places, found.formulas, strict=True):
        parts[place] = text
        parts += beside
    declared = list(by_name([*declared, *found.arrays]).values())
    sides, conditions = parts[: len(sides)], parts[len(sides) :]
    return Statement(
        sides, conditions, declared, found.gaps + found.doubts, found.is_faithful, found.random
    )


def read(statement: Statement) -> tuple[list[Any], Any, set[str]]:
    """Return the sides and the condition as typed, and the names that only text brought in."""
    sides, conditions, declared, gaps, is_faithful, _ = statement
    if not is_faithful:
        raise InputError(f"{gaps[0]}.")

    def convert(value: Any) -> Any:
        if isinstance(value, str):
            _refuse_lookalikes(parse(value, declared, exact=True, functions=True), declared)
            return parse_as_typed(value, declared)
        if _is_nested(value):
            try:
                return sp.Array([convert(item) for item in _items(value)])
            except InputError:
                raise
            except ValueError:
                raise InputError("a side has rows of different lengths. Give equal rows.") from None
        if isinstance(value, bool):
            raise InputError(
                f"got the Python value {value}, not a claim: == compares the form of two "
                "expressions. Write verify(a, b) or Eq(a, b)."
            )
        value = as_expression(value.item() if hasattr(value, "dtype") else value)
        return value.as_expr() if isinstance(value, sp.Poly) else _immutable(value)

    read_sides = [convert(side) for side in sides]
    if any(map(matrices.is_abstract, read_sides)):
        is_text = sides[1:] and all(isinstance(side, str) for side in sides)
        read_sides = _of_one_shape(*read_sides) if is_text else [*map(matrices.scalar, read_sides)]
    parts = [convert(c) for c in conditions if c is not None and c is not True]
    if not all(map(is_condition, parts)):
        raise InputError("`assuming` takes conditions, such as '0 < p < 1' or p > 0.")
    if sp.Tuple(*read_sides).has(sp.Order):
        raise InputError(
            "a side has an O(...) term. Drop it with .removeO() and compare the polynomials, "
            "or state a coefficient as a Limit."
        )
    everything = sp.Tuple(*read_sides, *parts)
    _refuse_double_use(everything)
    names = {node.name for node in everything.atoms(sp.Symbol, AppliedUndef)}
    return read_sides, sp.And(*parts), names - set(map(str, declared))


def _declared(symbols: Any, given: sp.Tuple) -> list[Any]:
    """Return what `symbols` declares, and the symbols of the sympy objects that were given."""
    items = [symbols] if isinstance(symbols, str) else list(symbols)
    texts = [s for s in items if s is symbols or (isinstance(s, str) and has_shape(s))]
    declared = [item for item in items if item not in texts]
    declared += [s for s in given.free_symbols if type(s) in (sp.Symbol, sp.MatrixSymbol)]
    declared += [n for m in given.atoms(sp.MatrixSymbol) for n in sp.Tuple(*m.shape).free_symbols]
    declared += {call.func for call in given.atoms(AppliedUndef)}
    return list(by_name([*declared, *declarations(" ".join(texts), declared)]).values())


def _of_one_shape(lhs: Any, rhs: Any) -> list[Any]:
    try:
        return list(matrices.compare(lhs, rhs, "==").args)
    except ValueError as error:
        raise InputError(f"the sides have different shapes: {error}.") from None


def _immutable(value: Any) -> Any:
    return value.as_immutable() if isinstance(value, sp.MatrixBase | sp.NDimArray) else value


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | sp.Tuple) or (
        hasattr(value, "dtype") and value.ndim > 0
    )


def _items(value: Any) -> list[Any]:
    return list(value.tolist() if hasattr(value, "dtype") else value)


def _leaves(value: Any) -> Iterator[Any]:
    if _is_nested(value):
        for item in _items(value):
            yield from _leaves(item)
    else:
        yield _immutable(value)


def _refuse_lookalikes(formula: Any, declared: list[Any]) -> None:
    """Refuse names that most readers take for something fixed, and that text leaves free."""
    for name in {call.name for call in formula.atoms(AppliedUndef)} - set(map(str, declared)):
        if name in ("Phi", "Φ"):
            raise InputError(
                f"{name} would be an arbitrary function here. Write normcdf and normpdf for the "
                "normal distribution, or F for an arbitrary function."
            )
    if "e" not in map(str, declared) and any(
        str(p.base) == "e" and not p.exp.is_number for p in formula.atoms(sp.Pow)
    ):
        raise InputError(
            "e is an ordinary name here. Write exp(x) or E^x for the exponential, "
            "or declare e as a symbol."
        )


def _refuse_double_use(parts: sp.Tuple) -> None:
    names = {str(symbol) for symbol in parts.free_symbols}
    for name in sorted(names & {call.name for call in parts.atoms(AppliedUndef)}):
        raise InputError(
            f"{name} is used both as a number and as a function. For a product, write {name}*(...)."
        )
