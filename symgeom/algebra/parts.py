"""Names for the parts that several formulas repeat, as in "where t₁ = x₁ + x₂ + x₃".

This is for readers. Code generation shares every repeated operation, however small.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import sympy as sp

from symgeom.algebra.entries import OfEntries
from symgeom.algebra.nodes import Folded

MOST_PARTS = 60

_SHORTEST = 6  # the `length` of x + y + z. A part that stands only twice must be twice as long.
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
    """Return about how long a formula prints: 1 for a number, 2 for a symbol or a function."""
    if not expr.args or isinstance(expr, _WHOLE):
        return 1 if expr.is_Number else 2
    return sum(map(length, expr.args)) + 2 * (not (expr.is_Add or expr.is_Mul or expr.is_Pow))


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
        yield [formula.xreplace(final) for formula in named], new


def _candidates(
    formulas: Sequence[sp.Expr], variables: Sequence[sp.Basic]
) -> tuple[Callable[[sp.Basic], Any], dict[sp.Dummy, sp.Expr]]:
    """Return a function that hides long, repeated parts, and those parts with inner ones first."""
    seen: Counter[sp.Basic] = Counter()
    parts: dict[sp.Dummy, sp.Expr] = {}
    indices = {i for f in formulas for e in f.atoms(sp.Indexed) for i in e.atoms(sp.Symbol)}
    indices = {i for i in indices if i.is_integer and not i.is_positive}  # a size is positive

    @cache
    def multiple(node: sp.Basic) -> tuple[sp.Expr, sp.Basic]:
        if node.is_Add:
            factor, core = node.primitive()
            return (-factor, -core) if core.could_extract_minus_sign() else (factor, core)
        varies = node.is_Mul and node.has(*variables)
        return node.as_independent(*variables, as_Add=False) if varies else (sp.S.One, node)

    def visit(node: sp.Basic) -> None:
        factor, core = multiple(node)
        if factor != 1:
            visit(factor)
            visit(core)
        elif not isinstance(node, _WHOLE):
            seen[node] += 1
            for arg in node.args if seen[node] <= 3 else ():
                visit(arg)

    @cache
    def rewrite(node: sp.Basic) -> Any:
        if not node.args or isinstance(node, _WHOLE):
            return node
        factor, core = multiple(node)
        if factor != 1:
            return rewrite(factor) * rewrite(core)
        args = tuple(map(rewrite, node.args))
        body = node if args == node.args else node.func(*args)
        is_long = length(body) * min(seen[node] - 1, 2) >= 2 * _SHORTEST
        if not (is_long and isinstance(node, sp.Expr)) or node.free_symbols & indices:
            return body
        parts[part := sp.Dummy(f"{len(parts):06}")] = body
        return part

    for formula in formulas:
        visit(formula)
    for formula in formulas:
        rewrite(formula)
    return rewrite, parts


def _uses(formulas: Iterable[sp.Basic]) -> Counter[sp.Basic]:
    return Counter(node for f in formulas for node in sp.preorder_traversal(f) if node.is_Dummy)
