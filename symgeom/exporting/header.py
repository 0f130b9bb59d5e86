"""The comment at the top of an exported file: the only place where a user's names appear."""

import itertools
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from symgeom import __version__
from symgeom.algebra.fields import ReferenceField
from symgeom.codegen.declared import Declared
from symgeom.codegen.statements import operations
from symgeom.codegen.writers.unit import WIDTH, Unit
from symgeom.geometry import Family
from symgeom.gradient.indexed.array_model import ArrayModel
from symgeom.gradient.indexed.declaration import shape_of, spelled
from symgeom.gradient.model import GradientModel

_MOST_TERMS, _MOST_ENTRIES, _MOST_CHARACTERS = 200, 100, 20_000


def model_header(model: GradientModel, proof: str | None, unit: Unit, language: str) -> list[str]:
    """Return the lines that give ψ, the order of the arguments, the condition and the cost."""
    subject = "at the default values" if model.params else "as it stands"
    q = "phi" if model.law.is_normal else "q"
    return [
        f"A gradient model for {language}, written by symgeom {__version__}.",
        f"The density is {q}(g) det G, with the gradient g and the Hessian G of",
        "",
        f"psi = {_formula(model.psi)}",
        *([] if q == "phi" else [f"log q(y) = {_formula(-ReferenceField(model.law).formula)}"]),
        *_domain(model),
        "",
        *_model_arguments(model, unit),
        *([f"Admissible {subject} ({proof})."] if proof else []),
        *(_condition(model) if model.params else []),
        "",
        *_costs(unit),
    ]


def _model_arguments(model: GradientModel, unit: Unit) -> list[str]:
    if not isinstance(model, ArrayModel):
        return _arguments(model.inputs, model.params, unit.defaults)
    variables, params, covariates = model.declaration.groups
    lines = []
    for argument, group in (("x", variables + covariates), ("params", params)):
        ends = itertools.accumulate((int(math.prod(shape_of(s))) for s in group), initial=0)
        for symbol, (start, stop) in zip(group, itertools.pairwise(ends), strict=True):
            last = f" to {argument}[{stop - 1}]" * (stop - start > 1)
            order = ", row by row" * (len(shape_of(symbol)) > 1)
            sign = _sign(symbol, ", {}")
            lines.append(f"{argument}[{start}]{last} is {spelled(symbol)}{order}{sign}")
    return [*lines, *([] if params else ["params is empty"]), ""]


def family_header(family: Family, unit: Unit, language: str) -> list[str]:
    """Return the lines that give the density, its support, its domain and the cost."""
    sets = " x ".join(map(_formula, family.support))
    return [
        f"A family for {language}, written by symgeom {__version__}.",
        "",
        f"p = {_formula(family.density)}",
        f"The support is {sets}. Outside it logpdf is -inf.",
        "",
        *_arguments(family.variables, family.params, unit.defaults),
        *([] if family.domain == sp.true else [f"The domain is {_formula(family.domain)}"]),
        "The code does not check params. It is not audited for cancellation.",
        "",
        *_costs(unit),
    ]


def density_header(columns: Sequence[str], unit: Unit, language: str) -> list[str]:
    """Return the lines that give the order of a table's columns, and the cost."""
    return [
        f"The density of a table for {language}, written by symgeom {__version__}.",
        "logpdf is in the table's own units. It is -inf outside any bounds, and NaN for NaN.",
        "",
        *_arguments(list(map(sp.Symbol, columns)), (), None),
        *_costs(unit),
    ]


def _domain(model: GradientModel) -> list[str]:
    lines = []
    if not model.box.is_whole:
        lines.append(f"The support is {model.box}. Outside it logpdf is -inf.")
    if not model.law.box.is_whole:
        lines.append(f"The support of q is {model.law.box}.")
    if model.covariates:
        names = ", ".join(_name(z) + _sign(z, " ({})") for z in model.covariates)
        lines.append(f"The density is conditional on {names}, with which each x or y must end.")
    return lines


def _sign(symbol: sp.Symbol, form: str) -> str:
    signs = "positive", "nonnegative", "negative", "nonpositive"
    return next((form.format(sign) for sign in signs if getattr(symbol, f"is_{sign}")), "")


def _condition(model: GradientModel) -> list[str]:
    found = model.admissible()
    if found.condition is None:
        condition = "No admissible condition is known. Check values with symgeom before use."
    elif found.condition is sp.true:
        condition = "Admissible for all values that have the declared signs."
    else:
        link = "if and only if" if found.is_exact else "if"
        condition = f"Admissible {link} {_formula(found.condition)}"
    return [condition, "The code does not check params. Other values may not give a density."]


def expression_header(declared: Declared, unit: Unit, language: str) -> list[str]:
    """Return the lines that give the formula, the order of the arguments and the cost."""
    name, entries = unit.routines[0].name, declared.entries
    indices = itertools.product(*map(range, declared.shape))
    shown = [
        f"{name}{list(index) or ''} = {_formula(entry)}"
        for index, entry in zip(indices, entries[:_MOST_ENTRIES], strict=False)
    ]
    if len(entries) > len(shown):
        shown.append(f"... and {len(entries) - len(shown)} more entries")
    return [
        f"A formula for {language}, written by symgeom {__version__}.",
        "It is computed in double precision, and is NaN where it has no real value.",
        "",
        *shown,
        "",
        *_arguments(declared.variables, declared.params, None),
        *_costs(unit),
    ]


def _arguments(
    variables: Sequence[sp.Symbol], params: Sequence[sp.Symbol], defaults: Sequence[float] | None
) -> list[str]:
    lines = [f"x[{i}] is {_name(x)}" for i, x in enumerate(variables)]
    for a, p in enumerate(params):
        default = f", by default {defaults[a]!r}" if defaults else ""
        lines.append(f"params[{a}] is {_name(p)}{_sign(p, ', {}')}{default}")
    return [*lines, *([] if params else ["params is empty"]), ""]


def _costs(unit: Unit) -> list[str]:
    named = [(routine.name, routine) for routine in unit.routines]
    if unit.inverse:
        named.append((f"{unit.inverse.name}, each move", unit.inverse))
    lines = ["Operations for one point"]
    for name, routine in named:
        counts = [f"{count} {kind}" for kind, count in sorted(operations(routine.body).items())]
        lines.append(f"  {name}: {', '.join(counts) or 'none'}")
    return lines


def _name(symbol: sp.Symbol) -> str:
    """Return a name as it is, or in quotes if it could be read as part of a formula."""
    return symbol.name if symbol.name.isidentifier() else repr(symbol.name)


class _Printer(StrPrinter):
    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return _name(symbol)

    _print_Dummy = _print_Symbol


def _formula(expr: Any) -> str:
    printer, terms = _Printer({"full_prec": False}), expr.args if isinstance(expr, sp.Add) else ()
    if len(terms) > _MOST_TERMS:
        shown = " + ".join(map(printer.doprint, terms[:10]))
        return f"{shown} + ... ({len(terms)} terms in all)"
    text = printer.doprint(expr)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} ... (cut short)"


def comment_lines(paragraphs: Sequence[str]) -> list[str]:
    """Return lines of printable ASCII with no trigraph, which open or close no comment or tag."""
    lines = []
    for paragraph in paragraphs:
        text = re.sub(r"[^ -~]", lambda match: ascii(match[0])[1:-1], paragraph)
        text = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)|<(?=[/!])", r"\g<0>\\", text)
        lines += textwrap.wrap(
            text, WIDTH - 3, subsequent_indent="    ", break_on_hyphens=False
        ) or [""]
    return lines
