"""Fill the template. A name reaches the page only as escaped text, or as MathML made of that."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from importlib.resources import files
from itertools import pairwise
from string import Template
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtri

from symgeom import __version__
from symgeom.algebra import display
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.mathml import mathml
from symgeom.algebra.latex.token import Token, outermost
from symgeom.errors import InputError
from symgeom.explorer.generated import Condition, conditions, script
from symgeom.exporting import source_of
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel
from symgeom.gradient.reference import Reference
from symgeom.gradient.trial_values import covariates_at
from symgeom.gradient.typeset import Derivation, Equation, Section

_SCRIPTS = "plot.js", "state.js", "pictures.js", "scoring.js", "controls.js"
_TARGETS = {"numpy": "NumPy", "jax": "JAX", "torch": "PyTorch", "c": "C", "js": "JavaScript"}
_PROBABILITIES = [0.01, *np.arange(1, 10) / 10, 0.99]
_LONGEST_INLINE = 160  # characters of LaTeX in a condition that stands beside the verdict
# The reader of papers would take these for other signs, or does not know them.
_SIGNS = {"mathinner": "", "succ": "≻", "backslash": "∖", **{c: f"`{c}`" for c in "#$%&_"}}


def document(dist: GradientDistribution, exported: GradientModel | GradientDistribution) -> str:
    """Return the page that opens at `dist`, and shows the source of `exported`."""
    model = dist.model
    (parts, suffices), derivation = conditions(model), model.derivation()
    sections = derivation.sections
    data = json.dumps(_data(dist, parts, suffices), separators=(",", ":")).replace("<", r"\u003c")
    return Template(_asset("page.html")).substitute(
        version=__version__,
        title=escape(f"Gradient model of {', '.join(x.name for x in model.variables[:6])}"),
        style=_asset("page.css"),
        outline=_outline(model),
        potential=_equations([replace(sections[0].equations[0], right=model.psi)]),
        params=_controls("param", model.params),
        variables=_controls("input", model.variables),
        covariates=_controls("input", model.covariates),
        conditions=_inline_conditions(parts, suffices) if model.params else "",
        derivation="".join(map(_section, sections)) + _admissible(derivation),
        sources="".join(_source(exported, target) for target in _TARGETS),
        generated=f"{script(model, parts)}const data = {data};",
        script="\n".join(map(_asset, _SCRIPTS)),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _data(dist: GradientDistribution, parts: Sequence[Condition], suffices: bool) -> dict[str, Any]:
    """Return the values that the scripts read. The page draws no random numbers of its own."""
    model, rng = dist.model, np.random.default_rng(0)
    m, k = len(model.variables), len(model.covariates)
    n = int(np.clip(10_000 // m, 300, 1500))
    draws = model.law.from_normal(rng.standard_normal((n, m)))
    given = covariates_at(model, rng.standard_normal((n, k)))
    strata = np.tile(ndtri((np.arange(1000) + 0.5) / 1000), (m, 1))
    spread = model.law.from_normal(rng.permuted(strata, axis=1).T)
    lowest = [np.finfo(float).tiny if z.is_nonnegative else -np.inf for z in model.covariates]
    return {
        "variables": m,
        "values": dist.values,
        "isProved": not dist.proof.startswith("assumed"),
        "suffices": suffices,
        "isNecessary": [part.is_necessary for part in parts],
        "point": [*model.box.centre, *covariates_at(model, np.zeros(k))],
        "low": [*model.box.low, *lowest],
        "high": [*model.box.high, *[np.inf] * k],
        "draws": [[float(f"{value:.8g}") for value in row] for row in np.hstack([draws, given])],
        "quantiles": np.quantile(spread, _PROBABILITIES, axis=0).T.tolist(),
    }


def _tokens(latex: str) -> list[Token]:
    return tokenize(re.sub(r"\\([A-Za-z]+|.)", lambda found: _SIGNS.get(found[1], found[0]), latex))


def _math(latex: str) -> str:
    return mathml(_tokens(latex))


def _equations(equations: Sequence[Equation]) -> str:
    """Return a row for each equation, whose right side can wrap between its terms."""
    rows, first_part = [], next((e for e in equations if e.is_part), None)
    for equation in equations:
        tokens = _tokens(equation.latex())
        signs = [at for at, token in outermost(tokens) if token.kind in ("=", "+", "-")]
        cuts = [at for at in signs if at - 1 not in signs]
        left = "<i>where</i>" * (equation is first_part) + mathml(tokens[: cuts[0]])
        terms = "".join(mathml(tokens[start:end]) for start, end in pairwise([*cuts, None]))
        rows.append(f'<div class="left">{left}</div><div class="terms">{terms}</div>')
    return f'<div class="equations">{"".join(rows)}</div>' if rows else ""


def _section(section: Section) -> str:
    pieces = re.split(r"(?<!\\)\$", " ".join(sentence.latex() for sentence in section.sentences))
    words = "".join(_math(piece) if k % 2 else escape(piece) for k, piece in enumerate(pieces))
    note = escape(section.note) if section.refusal else words
    return _article(section.title, _equations(section.equations), section.latex(), note)


def _article(title: str, body: str, latex: str, note: str) -> str:
    button = f'<button data-copy="{escape(latex)}">Copy LaTeX</button>' * bool(latex)
    return (
        f'<article><h3>{title}</h3>{button}<div>{body}<p class="note">{note}</p></div></article>\n'
    )


def _admissible(derivation: Derivation) -> str:
    found = derivation.admissible
    parts = [] if found.condition is None else list(sp.ordered(sp.And.make_args(found.condition)))
    formulas = [display.latex(part) for part in parts if part not in (sp.true, sp.false)]
    kind = "Necessary and sufficient" if found.is_exact else "Sufficient"
    kind = {sp.true: "All values", sp.false: "No value", None: "No condition"}.get(
        found.condition, kind
    )
    body = "".join(f'<div class="formula">{_math(formula)}</div>' for formula in formulas)
    given = f" Given {_math(', '.join(map(display.latex, derivation.signs)))}."
    note = escape(f"{kind}: {found.reason}.") + given * bool(derivation.signs)
    return _article("Admissible range", body, r", \quad ".join(formulas), note)


def _inline_conditions(parts: Sequence[Condition], suffices: bool) -> str:
    if not suffices:
        lead = "The page has no condition that proves other values." + " It needs" * bool(parts)
    elif not parts:
        lead = "No condition on the values is needed."
    else:
        is_exact = all(part.is_necessary for part in parts)
        lead = "Necessary and sufficient:" if is_exact else "Sufficient:"
    long = "the condition under “Admissible range”, below"
    shown = (_math(p.latex) if len(p.latex) <= _LONGEST_INLINE else long for p in parts)
    return f"<span>{lead}</span>" + "".join(f'<span class="part">{text}</span>' for text in shown)


def _outline(model: GradientModel) -> str:
    sizes = len(model.variables), len(model.covariates), len(model.params)
    counts = zip(sizes, ("variable", "covariate", "parameter"), strict=True)
    facts = [f"{n} {word}{'s' * (n > 1)}" for n, word in counts if n]
    if not model.box.is_whole:
        sides = model.box.intervals
        is_cube = len(sides) > 1 and len(set(sides)) == 1
        box = f"{model.box.side(0).latex()}^{{{len(sides)}}}" if is_cube else model.box.latex()
        facts.append(f"support {_math(box)}")
    if isinstance(q := model.reference, Reference):
        formula = _math(f"q({display.latex(q.variable)}) = {display.latex(q.density)}")
        facts.append(f"reference {formula}")
    else:
        facts.append("standard normal reference" if model.law.is_normal else "given reference")
    return " · ".join(facts)


def _controls(kind: str, symbols: Sequence[sp.Symbol]) -> str:
    return "".join(
        f'<div class="control {kind}" data-name="{name}"><label>{_math(display.name(s.name))}'
        f'</label><input type="range" aria-label="{name}">'
        f'<input type="number" step="any" aria-label="Value of {name}"><small></small></div>\n'
        for s in symbols
        for name in [escape(s.name)]
    )


def _source(exported: GradientModel | GradientDistribution, target: str) -> str:
    try:
        text = escape(source_of(exported, target), quote=False)
        body = f'<button data-copy>Copy source</button><pre tabindex="0">{text}</pre>'
    except InputError as error:
        body = f'<p class="note">Not exported: {escape(str(error))}</p>'
    return f'<details name="source"><summary>{_TARGETS[target]}</summary>{body}</details>\n'
