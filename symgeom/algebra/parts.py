"""Names for the parts that several formulas repeat, as in "where t₁ = x₁ + x₂ + x₃".

This is for readers. Code generation shares every repeated operation, however small.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import sympy as sp

from symgeom.algebra.entries import OfEntries
from symgeom.algebra.indices import new_index
from symgeom.algebra.nodes import Folded

MOST_PARTS = 60

_SHORTEST = 6  # the `length` of x + y + z. Twice that if it stands twice, or is a monomial.
_WHOLE = Folded, OfEntries, sp.Indexed, sp.KroneckerDelta


class Label(sp.Dummy):
    """The name of a derived quantity, with its LaTeX. It prints after the user's symbols."""

    tex: str

    @classmethod
    def of(cls, name: str, tex: str) -> "Label":
        """Return a new label, which equals no other."""
        label = cls(name)
        label.tex = tex
        return label

    def sort_key(self, order: Any = None) -> tuple[Any, ...]:
        return (2, 1, "Label"), (1, (self.dummy_index,)), sp.S.One.sort_key(), sp.S.One

    def _sympystr(self, printer: Any) -> str:
        return self.name

    def _latex(self, printer: Any) -> str:
        return self.tex


@lru_cache(maxsize=20_000)
def length(expr: sp.Basic) -> int:
    """Return about how long a formula prints: 2 for a symbol, 1 for a function or a power."""
    if not expr.args or isinstance(expr, _WHOLE):
        return 0 if expr.is_Number else 2
    return sum(map(length, expr.args)) + (not (expr.is_Add or expr.is_Mul))


def name_parts(
    groups: Sequence[Sequence[sp.Expr]],
    variables: Sequence[sp.Basic],
    label: Callable[[int], Label],
) -> Iterator[tuple[list[sp.Expr], dict[Label, sp.Expr]]]:
    """Yield each group of formulas with its parts named, and the parts that it is first to use.

    Multiples of a part count as that part. None holds an index that is bound outside it.

    Examples
    --------
    >>> x, y, z = sp.symbols("x y z")
    >>> formulas = [sp.sin(x + y + z), sp.cos(x + y + z), sp.exp(-2 * (x + y + z))]
    >>> next(name_parts([formulas], [x, y, z], lambda k: Label.of(f"t{k}", f"t_{k}")))
    ([sin(t1), cos(t1), exp(-2*t1)], {t1: x + y + z})
    """
    formulas = [formula for group in groups for formula in group]
    rewrite, parts = _candidates(formulas, variables)
    uses = _uses([*map(rewrite, formulas), *parts.values()])
    final: dict[sp.Basic, sp.Expr] = {}
    depth: dict[sp.Basic, int] = {}
    for part, body in parts.items():
        depth[part] = 1 + max(
            (depth[inner] for inner in _uses([body]) if inner in parts), default=0
        )
    count = 0
    for group in groups:
        named, new = list(map(rewrite, group)), {}
        needed = set(_uses(named))
        for part in reversed(parts):
            needed |= set(_uses([parts[part]])) if part in needed else set()
        for part in sorted(needed & parts.keys() - final.keys(), key=lambda p: (depth[p], p.name)):
            final[part] = parts[part].xreplace(final)
            if uses[part] > 1 and count < MOST_PARTS:
                name = label(count := count + 1)
                new[name], final[part] = final[part], name
        yield [_collected(formula.xreplace(final), variables) for formula in named], new


def name_sums(
    groups: Sequence[Sequence[sp.Expr]], label: Callable[[int], Label]
) -> Iterator[tuple[list[sp.Expr], dict[sp.Expr, sp.Expr]]]:
    """Do as `name_parts` for sums over an index, whose names carry the indices that are free."""
    formulas = [formula for group in groups for formula in group]
    indices, places = _indices(formulas), defaultdict[int, sp.Dummy](new_index)

    @cache
    def pattern(total: sp.Sum) -> tuple[sp.Sum, list[sp.Symbol]]:
        """Return the sum with standard indices, and its free ones."""
        held = list(dict.fromkeys(n for n in sp.preorder_traversal(total) if n in indices))
        standard = {index: places[k] for k, index in enumerate(held)}
        return total.xreplace(standard), [i for i in held if i in total.free_symbols]

    seen: Counter[sp.Sum] = Counter()
    pending: list[sp.Basic] = list(formulas)
    while pending:
        if isinstance(node := pending.pop(), sp.Sum):
            seen[key := pattern(node)[0]] += 1
            if seen[key] > 1:
                continue
        pending += () if isinstance(node, _WHOLE) else node.args
    names: dict[sp.Sum, Label] = {}

    def rewrite(node: sp.Basic, new: dict[sp.Expr, sp.Expr]) -> Any:
        if isinstance(node, _WHOLE) or not node.has(sp.Sum):
            return node
        body = node.func(*(rewrite(arg, new) for arg in node.args))
        if not isinstance(node, sp.Sum) or seen[pattern(node)[0]] < 2:
            return body
        key, free = pattern(node)
        is_new = key not in names
        name = names.setdefault(key, label(len(names) + 1))
        entry = sp.IndexedBase(name)[tuple(free)] if free else name
        new.update({entry: body} if is_new else {})
        return entry

    for group in groups:
        new: dict[sp.Expr, sp.Expr] = {}
        yield [rewrite(formula, new) for formula in group], new


def _indices(formulas: Sequence[sp.Expr]) -> set[sp.Symbol]:
    """Return the symbols that run over a range. A size is an integer too, but is positive."""
    return {i for f in formulas for i in f.atoms(sp.Symbol) if i.is_integer and not i.is_positive}


def _is_power(factor: sp.Expr) -> bool:
    base, exponent = factor.as_base_exp()
    return bool(base.is_Atom and exponent.is_Number)


def _candidates(
    formulas: Sequence[sp.Expr], variables: Sequence[sp.Basic]
) -> tuple[Callable[[sp.Basic], Any], dict[sp.Dummy, sp.Expr]]:
    """Return a function that hides long, repeated parts, and those parts with inner ones first."""
    seen: Counter[sp.Basic] = Counter()
    parts: dict[sp.Dummy, sp.Expr] = {}
    indices = _indices(formulas)

    @cache
    def multiple(node: sp.Basic) -> tuple[list[sp.Expr], sp.Basic]:
        """Return the plain factors of a node, and the rest. As one product they might expand."""
        if node.is_Add:
            number, core = node.primitive()
            number, core = (-number, -core) if core.could_extract_minus_sign() else (number, core)
            return [number] * (number != 1), core
        if not node.is_Mul:
            return [], node
        plain, rest = sp.sift(node.args, lambda f: _is_power(f) or _is_fixed(f, variables), True)
        return (plain, sp.Mul(*rest)) if rest else ([], node)

    def visit(node: sp.Basic) -> None:
        factors, core = multiple(node)
        if factors:
            for factor in (*factors, core):
                visit(factor)
        elif not isinstance(node, _WHOLE):
            seen[node] += 1
            for arg in node.args if seen[node] <= 3 else ():
                visit(arg)

    @cache
    def rewrite(node: sp.Basic) -> Any:
        if not node.args or isinstance(node, _WHOLE):
            return node
        factors, core = multiple(node)
        if factors:
            return sp.Mul(*map(rewrite, [*factors, core]))
        args = tuple(map(rewrite, node.args))
        body = node if args == node.args else node.func(*args)
        is_monomial = body.is_Mul and all(map(_is_power, body.args))
        is_long = length(body) * min(seen[node] - 1, 2 - is_monomial) >= 2 * _SHORTEST
        if not (is_long and isinstance(node, sp.Expr)) or node.free_symbols & indices:
            return body
        parts[part := sp.Dummy(f"{len(parts):06}")] = body
        return part

    for formula in formulas:
        visit(formula)
    for formula in formulas:
        rewrite(formula)
    return rewrite, parts


def _is_fixed(factor: sp.Expr, variables: Sequence[sp.Basic]) -> bool:
    return not factor.has(Label, Folded, OfEntries, *variables)


def _collected(expr: sp.Expr, variables: Sequence[sp.Basic]) -> sp.Expr:
    """Take a parameter out of three or more terms of a sum that it multiplies."""

    def weight_of(term: sp.Expr) -> sp.Expr:
        factors = sp.Mul.make_args(term.as_coeff_Mul()[1])
        return sp.Mul(*(factor for factor in factors if _is_fixed(factor, variables)))

    shared = sp.sift(sp.Add.make_args(expr), weight_of)
    terms = []
    for weight, group in shared.items():
        if len(group) > 2 and weight.free_symbols:
            number, rest = sp.Add(*(term / weight for term in group)).primitive()
            group = [sp.Mul(number, weight, rest)]
        terms += group
    return sp.Add(*terms)


def _uses(formulas: Iterable[sp.Basic]) -> Counter[sp.Basic]:
    return Counter(node for f in formulas for node in sp.preorder_traversal(f) if node.is_Dummy)
