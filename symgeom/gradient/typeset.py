"""A derivation, and how it prints: as text, for a paper that loads amsmath, and in a notebook."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from symgeom.algebra import display
from symgeom.algebra.display import latex
from symgeom.convexity.condition import Admissible, PositiveDefinite
from symgeom.gradient.distribution import GradientDistribution

_WIDTH = 58  # glyphs to the right of the equals sign, in a one-column page
_COLUMNS = 100  # of a terminal
_LONGEST_CONDITION = 1000  # characters
_TOO_LONG = "The condition is too long to print here. The model's admissible() returns it."
_MOST_LINES = 12  # of one equation


class _TextPrinter(StrPrinter):
    def _print_polygamma(self, expr: sp.polygamma) -> str:
        order, argument = map(self._print, expr.args)
        return f"psi{display.PRIMES.get(order, f'^({order})')}({argument})"

    def _print_KroneckerDelta(self, expr: sp.KroneckerDelta) -> str:
        return "delta({}, {})".format(*map(self._print, expr.args))


def _text(value: object) -> str:
    return _TextPrinter().doprint(value).replace("**", "^")


@dataclass(frozen=True)
class Equation:
    """Each label in `left` equals `right`. A part is a definition, which follows "where"."""

    left: tuple[sp.Expr, ...]
    right: sp.Expr
    is_part: bool = False

    def latex(self) -> str:
        """Return the equation on one line."""
        return " = ".join([*map(latex, self.left), " ".join(_lines(self.right))])

    def _aligned(self) -> str:
        first, *others = map(latex, self.left)
        chain = [" = ".join(others[k : k + 6]) for k in range(0, len(others), 6)]
        lines = _lines(self.right)
        if len(lines) == 1 and sum(map(_width, [*self.left[1:], self.right])) < _WIDTH - 10:
            return f"{first} &= {' = '.join([*chain, *lines])}"
        return f"{first} &= " + " \\\\\n  &= ".join([*chain, " \\\\\n  &\\quad ".join(lines)])

    def __str__(self) -> str:
        return " = ".join(map(_text, [*self.left, self.right]))


class Sentence:
    """Words with a ``{}`` for each value: a formula, a box, or a list of them."""

    def __init__(self, template: str, *values: Any) -> None:
        self.template, self.values = template, values

    def _filled(self, show: Callable[[Any], str], dots: str, frame: str) -> str:
        def shown(value: Any) -> str:
            items = list(map(show, value if isinstance(value, list | tuple) else [value]))
            return frame.format(display.listed(items, dots))

        return self.template.format(*map(shown, self.values))

    def latex(self) -> str:
        """Return the words for text mode, with the values as mathematics."""
        return self._filled(
            lambda v: v.latex() if hasattr(v, "latex") else latex(v), r"\dots", "${}$"
        )

    def __str__(self) -> str:
        return self._filled(_text, "...", "{}")


@dataclass(frozen=True)
class Section:
    """The equations of one step of a derivation, and the sentences that introduce them."""

    key: str
    title: str
    equations: tuple[Equation, ...]
    sentences: tuple[Sentence, ...] = ()
    refusal: str = ""
    """Why there are no equations, if the model has no such quantity."""

    @property
    def note(self) -> str:
        """The sentences, as plain text."""
        refusal = [f"Not derived: {self.refusal}"] * bool(self.refusal)
        return " ".join([*map(str, self.sentences), *refusal])

    def _rows(self, show: Callable[[Equation], str], where: str, under: str = "") -> list[str]:
        parts = [show(e) for e in self.equations if e.is_part]
        rows = [show(e) for e in self.equations if not e.is_part]
        return rows + [(under if k else where) + part for k, part in enumerate(parts)]

    def latex(self, environment: str = "aligned") -> str:
        """Return the equations as one display, or "" if there are none."""
        end = r", \displaybreak[1] \\" if environment == "align*" else r", \\"
        body = f"{end}\n  ".join(self._rows(Equation._aligned, r"\text{where } "))
        return body and f"\\begin{{{environment}}}\n  {body}.\n\\end{{{environment}}}"

    def __str__(self) -> str:
        rows = map(_broken, self._rows(str, "where ", " " * 6))
        return "\n".join(filter(None, [self.title, _wrapped(self.note), *rows]))


@dataclass(frozen=True, repr=False)
class Derivation:
    """The equations of a model, with repeated parts named once. `model.derivation()` returns it.

    It prints as text, displays as mathematics in a notebook, and gives LaTeX for a paper.

    Attributes
    ----------
    sections : tuple of Section
        ``derivation[key]`` picks one: "potential", "gradient", "hessian", "determinant",
        "reference", "density", "tangents", "score", "metric", "connection" or "dual".
    admissible : Admissible
    signs : tuple of inequalities
        The declared signs, which `admissible` takes for granted.
    """

    sections: tuple[Section, ...]
    admissible: Admissible
    signs: tuple[sp.Basic, ...]

    def __getitem__(self, key: str) -> Section:
        return {section.key: section for section in self.sections}[key]

    def latex(self, dist: GradientDistribution | None = None) -> str:
        """Return paragraphs for the body of a paper, with the values of `dist` if it is given."""
        lines = [r"% Written by symgeom. It needs \usepackage{amsmath}."]
        for section in self.sections:
            if section.refusal:
                lines.append(_comment(f"Not derived: {section.refusal}"))
                continue
            lines += ["", rf"\paragraph{{{section.title}.}}"]
            lines += [*(s.latex() for s in section.sentences), section.latex("align*")]
        lines += ["", r"\paragraph{Admissible range.}", *_admissible(self.admissible, self.signs)]
        if dist is not None and dist.values:
            pairs = zip(dist.model.params, dist.values, strict=True)
            values = [f"{display.name(p.name)} = {display.number(v, 15)}" for p, v in pairs]
            lines += [f"We take ${display.listed(values)}$.", _comment(dist.proof)]
        return "\n".join(lines)

    @property
    def _given(self) -> Sentence:
        return Sentence("given {}:", self.signs)

    def __repr__(self) -> str:
        found = self.admissible
        if found.condition is None:
            lines = [f"no general condition: {found.reason}"]
        elif len(str(found.condition)) > _LONGEST_CONDITION:
            lines = [_TOO_LONG, found.reason]
        else:
            kind = "necessary and sufficient" if found.is_exact else "sufficient"
            shown = {"True": "always", "False": "never"}.get(str(found.condition))
            lines = [shown or f"{_text(found.condition)}   ({kind})", found.reason]
        given = [str(self._given)] * bool(self.signs)
        last = "\n".join(["Admissible range", *map(_wrapped, given + lines)])
        return "\n\n".join([*map(str, self.sections), last])

    def _repr_latex_(self) -> str:
        lines = []
        for section in self.sections:
            lines.append(rf"\\ \textbf{{{section.title}}}")
            lines += [*map(display.text, textwrap.wrap(section.note, 80)), section.latex()]
        is_long = len(str(self.admissible.condition)) > _LONGEST_CONDITION
        last = display.text(_TOO_LONG) if is_long else self.admissible._repr_latex_()[1:-1]
        given = [display.text(str(self._given))] * bool(self.signs)
        lines += [r"\\ \textbf{Admissible range}", *given, last]
        rows = (line.replace("\n", " ") for line in lines if line)
        return display.stacked(rows).replace(r"{l}\\ ", "{l}", 1)


def _broken(equation: str) -> str:
    """Wrap an equation at its signs only."""
    return _wrapped(re.sub(r" (?![-+=] (?!\d+\)))", "\0", equation), 8).replace("\0", " ")


def _wrapped(line: str, hanging: int = 0) -> str:
    """Indent a line for the terminal, and break it at spaces."""
    indents: Any = {"initial_indent": "  ", "subsequent_indent": " " * (2 + hanging)}
    breaks: Any = {"break_long_words": False, "break_on_hyphens": False, "placeholder": " ..."}
    return textwrap.fill(line, _COLUMNS, max_lines=_MOST_LINES, **indents, **breaks)


def _admissible(found: Admissible, signs: Sequence[sp.Basic]) -> Iterator[str]:
    start = f"Given ${display.listed(list(map(latex, signs)))}$, the" if signs else "The"
    claim = f"{start} potential is strictly convex and its gradient is onto, so it gives a density"
    if found.condition is None or (found.condition is sp.false and not found.is_exact):
        yield "No condition for convexity was found."
    elif len(str(found.condition)) > _LONGEST_CONDITION:
        yield _TOO_LONG
    elif found.condition is sp.true:
        yield f"{claim}."
    elif found.condition is sp.false:
        yield f"{start} potential never gives a density."
    else:
        parts = (
            row for part in sp.ordered(sp.And.make_args(found.condition)) for row in _rows(part)
        )
        yield f"{claim}, {'if and only if' if found.is_exact else 'if'}"
        yield "\\begin{gather*}\n  " + ", \\\\\n  ".join(parts) + ".\n\\end{gather*}"
    yield _comment(found.reason)


def _rows(condition: sp.Basic) -> list[str]:
    if not isinstance(condition, PositiveDefinite) or len(condition.args) == 1:
        return [latex(condition)]
    A, c, W = (latex(sp.Matrix(part)) for part in condition.args)
    claim = r"\mathbf{A} + \mathbf{W}^\top \operatorname{diag}(\mathbf{c}) \mathbf{W} \succ 0"
    return [claim, rf"\mathbf{{A}} = {A}", rf"\mathbf{{c}} = {c}, \quad \mathbf{{W}} = {W}"]


def _comment(words: str) -> str:
    return "% " + " ".join(words.split())


def _lines(expr: sp.Expr) -> list[str]:
    """Break a sum into lines between its terms."""
    lines: list[str] = []
    room = 0.0
    for piece, width in _pieces(expr):
        if width <= room:
            lines[-1] += f" {piece}"
            room -= width
        elif len(lines) == _MOST_LINES:
            return [*lines, r"+ \dots"]
        else:
            lines.append(piece)
            room = _WIDTH - width
    return lines


def _pieces(expr: sp.Expr) -> Iterator[tuple[str, float]]:
    """Yield each term with its sign, and its width."""
    for k, term in enumerate(_terms(expr)):
        is_negative = term.could_extract_minus_sign()
        sign = "- " if is_negative else "+ " * bool(k)
        yield sign + latex(-term if is_negative else term), _width(term) + 2


def _terms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Yield the terms, multiplying out the longest bracket of one that is too wide for a line."""
    for term in expr.as_ordered_terms():
        factors = list(sp.Mul.make_args(term))
        sums = [f for f in factors if (f.function if isinstance(f, sp.Sum) else f).is_Add]
        if sums and _width(term) > _WIDTH:
            factors.remove(longest := max(sums, key=sp.count_ops))
            for part in _summands(longest):
                yield from _terms(sp.Mul(*factors, part))
        else:
            yield term


def _summands(total: sp.Expr) -> list[sp.Expr]:
    if not isinstance(total, sp.Sum):
        return total.as_ordered_terms()
    terms = (term.as_coeff_Mul() for term in total.function.as_ordered_terms())
    return [number * sp.Sum(rest, *total.limits) for number, rest in terms]


@lru_cache(maxsize=4096)
def _width(term: sp.Expr) -> float:
    """Estimate the printed width in glyphs. A script counts as one, and a sign as two."""

    def glyphs(source: str) -> int:
        bare = re.sub(r"\\(left|right|frac|math[a-z]+|operatorname|text)\b", "", source)
        bare = re.sub(r"\\(?=arc|log|exp|sin|cos|tan|det)", "", bare)
        bare = re.sub(r"[{}_^ ]", "", re.sub(r"\\[a-zA-Z]+|[_^]\{\w+\}", "x", bare))
        return len(bare) + bare.count("+") + bare.count("-")

    return max(glyphs(latex(part)) for part in sp.fraction(term, exact=True))
