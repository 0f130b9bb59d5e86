"""LaTeX in which a user's name stays a name, for Jupyter and for a paper alike.

sympy passes a symbol's name through as markup, and reads ``term`` as "te" in roman type. All the
LaTeX that symgeom writes comes from here instead.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.printing.latex import LatexPrinter, greek_letters_set, tex_greek_dictionary

MOST_SHOWN = 12
PRIMES = {"0": "", "1": "'", "2": "''"}

# These are written in math mode, as MathJax and TeX do not agree on escapes inside \text.
_SIGNS = {c: rf"\{c}" for c in "#$%&_{}"} | {
    "\\": r"\backslash",
    "^": r"{}^{\wedge}",
    "~": r"\sim",
    "<": "<",
    ">": ">",
    "|": "|",
}
_GREEK = {word: rf"\{word}" for word in greek_letters_set} | tex_greek_dictionary
# Beta and omicron would look like the symbols B and o, so those names stay words.
_SPELLED = {word for word, command in _GREEK.items() if command == rf"\{word}"}
_LETTERS_OF = {  # the letters in which functions and their derivatives print
    (sp.gamma, sp.loggamma, sp.polygamma, sp.beta, sp.factorial, sp.binomial): ("psi", "Gamma"),
    (sp.lowergamma, sp.uppergamma): ("gamma", "Gamma"),
    (sp.besselj, sp.besseli, sp.besselk): ("J", "I", "K"),
}
_PART = r"\\?[^\W_]+"
_ENTRY = re.compile(r"(\w+)\[([0-9]+(?:,[0-9]+)*)\]")
_SUBSCRIPTED = re.compile(rf"{_PART}(_{_PART})*|{_PART}_\{{[^\W_]+(, ?[^\W_]+)*\}}")


def text(words: object) -> str:
    r"""Return mathematics that shows `words` as they are.

    Examples
    --------
    >>> print(text("50% of x_1"))
    \text{50}{\%}\text{ of x}{\_}\text{1}
    """
    printable = "".join(c if c.isprintable() else " " for c in str(words))
    pieces = re.split(f"([{re.escape(''.join(_SIGNS))}])", printable)
    return "".join(f"{{{_SIGNS[p]}}}" if p in _SIGNS else rf"\text{{{p}}}" for p in pieces if p)


def name(given: str) -> str:
    r"""Return a name as mathematics, with Greek letters and subscripts. Others stay text.

    Examples
    --------
    >>> print(name("beta_1"), name("x2"), name("rate"), name("a; b"))
    \beta_{1} x_{2} \mathrm{rate} \text{a; b}
    """
    if entry := _ENTRY.fullmatch(given):
        return f"{{{name(entry[1])}}}_{{{entry[2]}}}"
    if _SUBSCRIPTED.fullmatch(given):
        parts = re.findall(_PART, given)
        if len(parts) == 1 and (numbered := re.fullmatch(r"(\D+)([0-9]+)", given)):
            parts = list(numbered.groups())
        if all(part[1:] in _SPELLED for part in parts if part.startswith("\\")):
            stem, *subscripts = (_word(part.lstrip("\\")) for part in parts)
            if not given[0].isdigit():
                return f"{stem}_{{{','.join(subscripts)}}}" if subscripts else stem
    return f"{{{text(given)}}}" if _SIGNS.keys() & set(given) else text(given)


def _word(word: str) -> str:
    if len(word) == 1:
        title = unicodedata.name(unicodedata.normalize("NFKC", word)[0], "")
        if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (.+)", title):
            letter = greek[2].replace("LAMDA", "LAMBDA").replace("FINAL ", "VAR").title()
            return _GREEK.get(letter.lower() if greek[1] == "SMALL" else letter, text(word))
    if word in _SPELLED:
        return _GREEK[word]
    if not word.isascii():
        return text(word)
    return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"


class Letters:
    """Chooses letters that look like no symbol or function of some formulas, nor like each other.

    Examples
    --------
    >>> letters = Letters(sp.Symbol("t_1") + sp.loggamma(sp.Symbol("k")))
    >>> letters.new("t", "u"), letters.new("psi", "phi"), letters.new("u")
    ('u', 'phi', 'uu')
    """

    def __init__(self, *formulas: sp.Basic) -> None:
        whole = sp.Tuple(*formulas)
        names = [s.name for s in whole.atoms(sp.Symbol, AppliedUndef)]
        names += [n for kinds, used in _LETTERS_OF.items() if whole.has(*kinds) for n in used]
        self._taken = {name(given).split("_")[0].strip("{}") for given in names}

    def __contains__(self, wish: str) -> bool:
        return name(wish).strip("{}") in self._taken

    def new(self, *wishes: str) -> str:
        """Take the first free one of these names, or else a repetition of the first."""
        wish = next(w for w in chain(wishes, (wishes[0] * k for k in count(2))) if w not in self)
        self._taken.add(name(wish).strip("{}"))
        return wish


class Printer(LatexPrinter):
    """sympy's printer, with the names of symbols and of undefined functions made safe."""

    _has_psi = False

    def doprint(self, expr: Any) -> str:
        symbols = expr.atoms(sp.Symbol) if hasattr(expr, "atoms") else ()
        self._has_psi = any(name(s.name) == r"\psi" and not s.is_Dummy for s in symbols)
        return super().doprint(expr)

    def _applied(self, head: str, argument: sp.Basic, exp: str | None) -> str:
        value = rf"{head}{{\left({self._print(argument)} \right)}}"
        return value if exp is None else rf"\left[{value}\right]^{{{exp}}}"

    def _print_polygamma(self, expr: sp.polygamma, exp: str | None = None) -> str:
        order = self._print(expr.args[0])
        letter = r"\operatorname{digamma}" if self._has_psi else r"\psi"
        return self._applied(letter + PRIMES.get(order, f"^{{({order})}}"), expr.args[1], exp)

    def _print_loggamma(self, expr: sp.loggamma, exp: str | None = None) -> str:
        return self._applied(r"\log\Gamma", expr.args[0], exp)

    def _print_Symbol(self, expr: sp.Symbol, style: str = "plain") -> str:
        shown = name(expr.name)
        is_word = shown.startswith((r"\mathrm", r"\text", "{"))
        return rf"\mathinner{{{shown}}}" if is_word else shown  # spaces it from the next factor

    def _print_Function(self, expr: sp.Function, exp: str | None = None) -> str:
        if not isinstance(expr, AppliedUndef):
            return super()._print_Function(expr, exp)
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"{name(expr.name)}{power}{{\left({', '.join(map(self._print, expr.args))}\right)}}"

    def _print_UndefinedFunction(self, expr: UndefinedFunction) -> str:
        return name(expr.__name__)


def latex(value: Any) -> str:
    r"""Return a sympy object or a number as LaTeX, and anything else as text.

    Examples
    --------
    >>> print(latex(sp.atan(sp.Symbol("term")) * sp.Symbol("epsilon")))
    \epsilon \arctan{\left(\mathinner{\mathrm{term}} \right)}
    """
    if isinstance(value, int | float | sp.Basic | sp.MatrixBase):
        return _typeset(value)
    return text(value)


def _typeset(value: Any) -> str:
    return Printer({"inv_trig_style": "full"}).doprint(value)


def number(value: float, digits: int = 6) -> str:
    r"""Return a float to so many significant digits.

    Examples
    --------
    >>> print(number(0.35), number(-1.27e-9, 2))
    0.35 -1.3 \cdot 10^{-9}
    """
    mantissa, _, exponent = f"{value:.{digits}g}".replace("inf", r"\infty").partition("e")
    return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa


def listed(items: Sequence[str], dots: str = r"\dots") -> str:
    """Join pieces of LaTeX with commas, and leave out the middle of a long list."""
    return ", ".join(items if len(items) <= MOST_SHOWN else [*items[:4], dots, items[-1]])


def abridged(expr: sp.Expr) -> str:
    """Return `latex`, with the first terms only of a long sum."""
    terms = sp.Add.make_args(expr)
    if len(terms) <= MOST_SHOWN:
        return latex(expr)
    return latex(sp.Add(*terms[:4])) + rf" + \dots \quad {text(f'({len(terms)} terms)')}"


def stacked(lines: Iterable[str]) -> str:
    """Return lines of mathematics, flush left, as the value of a ``_repr_latex_``."""
    return r"$\begin{array}{l}" + r" \\ ".join(lines) + r"\end{array}$"


def init_printing() -> None:
    """Let a notebook show every sympy formula as symgeom writes it, such as ψ′(k) for trigamma.

    This calls `sympy.init_printing`, and so holds for the whole session.
    """
    sp.init_printing(use_latex="mathjax", latex_printer=lambda value, **_: _typeset(value))
