"""Put a law in a context, spoil it for its twin, and declare its names."""

import re
from dataclasses import dataclass
from typing import Any

import sympy as sp

import symgeom as sg

from . import arrays, textbook
from .equations import LAWS, Law
from .inequalities import INEQUALITIES, twins
from .relations import RELATIONS
from .statements import STATEMENTS
from .structures import STRUCTURES
from .terms import Draw

_ARRAYS = {"matrix identities": arrays.matrices, "sums over an index": arrays.sums_over_an_index}
_BUILDERS = {
    builder.__name__.replace("_", " "): builder for builder in (*LAWS, *RELATIONS, *STATEMENTS)
}
KINDS = [*_BUILDERS, *_ARRAYS, "textbook inequalities"]
SUITES = {"general": KINDS, "structures": list(STRUCTURES)}


@dataclass(frozen=True)
class Claim:
    """The arguments of one call of `verify`, and whether the claim holds."""

    kind: str
    holds: bool
    sides: tuple[str, ...]
    assuming: tuple[str, ...]
    symbols: Any = ()
    random: str = ""

    def check(self, seconds: float) -> sg.Verdict:
        """Return the verdict of `verify`."""
        return sg.verify(
            *self.sides,
            assuming=self.assuming,
            symbols=self.symbols,
            seconds=seconds,
            random=self.random,
        )

    def __str__(self) -> str:
        declared = [f"{s} > 0" for s in self.symbols if isinstance(s, sp.Symbol) and s.is_positive]
        given = ", ".join([*self.assuming, *(f"declared {d}" for d in declared)])
        return "  =  ".join(self.sides) + f"  [{given}]" * bool(given)


def pair(seed: int, index: int, suite: str = "general") -> tuple[Claim, Claim]:
    """Return a true claim and its false twin. They depend on nothing but the arguments."""
    draw = Draw(f"{seed}/{index}")
    kind = SUITES[suite][index % len(SUITES[suite])]
    if build := (_ARRAYS | STRUCTURES).get(kind):
        rows = build(draw)
        return _both(kind, [(row.statement, row.assuming) for row in rows], textbook.SYMBOLS)
    if kind not in _BUILDERS:
        return _both(kind, twins(draw.choice(list(INEQUALITIES))))
    builder = _BUILDERS[kind]
    chosen = draw.choice(builder(draw))
    if builder in STATEMENTS:
        rows = [(text, chosen.assuming) for text in chosen[:2]]
        return _both(kind, rows, chosen.symbols, chosen.random)
    true, false = _equations(chosen, draw) if builder in LAWS else chosen
    by_symbol = draw.one(True, False)
    return (
        Claim(kind, True, true, *_declarations(true, by_symbol)),
        Claim(kind, False, false, *_declarations(false, by_symbol)),
    )


def _both(kind: str, rows: list[tuple[str, str]], *declarations: Any) -> tuple[Claim, Claim]:
    """Return the claims for a true relation and a false one, each with its condition."""
    true, false = (
        Claim(kind, not i, (text,), (condition,) * bool(condition), *declarations)
        for i, (text, condition) in enumerate(rows)
    )
    return true, false


def _equations(law: Law, draw: Draw) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the sides of a law in a context, and those of a mistake or of a subtle flaw."""
    on_left, on_right = _context(draw)
    left, right = on_left.replace("#", law.left), on_right.replace("#", law.right)
    if draw.random() < 0.3:
        wrong = left, f"{right} + {_flaw(draw)}"
    else:
        wrong_left = law.wrong_left or law.left
        wrong = on_left.replace("#", wrong_left), on_right.replace("#", law.wrong_right)
    order = draw.one(1, 1, -1)
    return (left, right)[::order], wrong[::order]


def _context(draw: Draw) -> tuple[str, str]:
    """Return one map of ``#``, written in two ways. It is one-to-one, so a mistake stays one."""
    other = draw.choice(draw.choice(LAWS)(draw))
    same = draw.one("#", f"{draw.positive('y', 'q')}*(#)", f"{draw.term('a')} - (#)", "atan(#)")
    # The names b and c occur in no law.
    return draw.one(
        ("#", "#"),
        ("#", "#"),
        (same, same),
        (same, same),
        (f"# + {other.left}", f"{other.right} + #"),
        draw.one(
            ("diff(b*(#), b)", "#"),
            (f"Subs({draw.odd()('b')} + b, b, 0) + #", "#"),
            ("Subs(b^3 + b, b, #)", "(#)^3 + #"),
            ("Sum(c*(#), (c, 1, 3))", "6*(#)"),
            ("Integral(2*b*(#), (b, 0, 1))", "#"),
            ("Piecewise((#, b > 2), (0, True))", "Piecewise((0, b <= 2), (#, True))"),
        ),
    )


def _flaw(draw: Draw) -> str:
    """Return a term that is 0, or nearly, at ordinary points, but not everywhere."""
    x, n = draw.one("x", "y", "p"), draw.one("n", "d")
    at, whole = draw.one("22/7", "41.3", "0.0123", "977"), draw.one(4, 6, 17, 101, 1234)
    return draw.one(
        "1e-30",
        f"{x}^2/10^30",
        f"exp(-70 - {x}^2)",
        "(1 - cos(1e-15))",
        f"Piecewise((1, {n} == {whole}), (0, True))",
        f"floor(1/(1 + ({n} - {whole})^2))",
        f"max(0, 1 - abs({n} - {whole}))",
        f"Piecewise((1, {x} == {at}), (0, True))",
        f"Piecewise((1, {at} < {x} < {at} + 1e-4), (0, True))",
        f"relu(1e-6 - abs({x} - {at}))",
        f"relu({x} - 10^7)",
        f"floor(abs({x})/10^12)",
    )


def _declarations(sides: tuple[str, ...], by_symbol: bool) -> tuple[tuple[str, ...], tuple]:
    """Give each name its range. A sign is stated as a condition, or by the symbol itself."""
    names = set(re.findall(r"\b[A-Za-z]\b", " ".join(sides)))
    n, m = sp.symbols("n m", integer=True, positive=True)
    shapes = {"A": (n, n), "C": (n, n), "M": (n, n), "X": (n, m)}
    symbols = [sp.MatrixSymbol(name, *shapes[name]) for name in shapes if name in names]
    by_symbol = by_symbol or bool(symbols)
    assuming = ["-1 < r < 1"] * ("r" in names)
    for name in sorted(names & set("dmnpq")):
        is_whole, is_positive = name in "dmn", name != "d"
        if is_positive and not by_symbol:
            assuming.append(f"{name} >= 1" if is_whole else f"{name} > 0")
        if is_whole or by_symbol:
            flags = {"integer": is_whole, "positive": is_positive and by_symbol}
            symbols.append(sp.Symbol(name, **{flag: True for flag in flags if flags[flag]}))
    return tuple(assuming), tuple(symbols)
