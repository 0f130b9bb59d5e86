"""A model's derivation as LaTeX for the body of a paper. It needs amsmath alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from symgeom.algebra.display import latex, listed, name, number
from symgeom.convexity import PositiveDefinite
from symgeom.errors import InputError
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel, IndexedModel

_WIDTH = 58  # glyphs to the right of the equals sign, in a one-column page
_MOST_ENTRIES = 55  # the upper triangle of a 10 × 10 matrix

_Equation = tuple[str, sp.Expr]


def derivation(model: GradientModel, dist: GradientDistribution | None = None) -> str:
    """Return the derivation, and the certified values if there is a `dist`."""
    paragraphs = _in_indices(model) if isinstance(model, IndexedModel) else _paragraphs(model)
    lines = [r"% Written by symgeom. It needs \usepackage{amsmath}.", *paragraphs]
    lines += _admissible(model)
    if dist is not None and dist.values:
        pairs = zip(model.params, dist.values, strict=True)
        values = listed([f"{name(p.name)} = {number(value, 15)}" for p, value in pairs])
        lines += [f"We take ${values}$.", _comment(dist.proof)]
    return "\n".join(lines)


def _in_indices(model: IndexedModel) -> Iterator[str]:
    yield "The potential is"
    yield _aligned([(r"\psi", model.psi)])
    yield r"Its gradient $g = \nabla\psi$ and its Hessian $G = \nabla\nabla\psi$ have the entries"
    yield _aligned(row for M in (model.gradient(), model.hessian()) for row in M.labelled_latex())
    yield r"The density $p = q(g) \det G$, for the reference density $q$, has"
    yield _aligned([(r"\log p", model.log_density())])
    if model.params:
        yield "A subscript on $G$ stands for a derivative. The score has the entries"
        yield _aligned(model.score().labelled_latex())


def _paragraphs(model: GradientModel) -> Iterator[str]:
    x, u = ([latex(s) for s in group] for group in (model.variables, model.params))
    g, G = model.gradient(), model.hessian()
    with_params = f", with the parameter{'s' * (len(u) > 1)} ${listed(u)}$," if u else ""
    where = "" if model.box.is_whole else f" on ${model.box.latex()}$"
    given = f" given ${listed(list(map(latex, model.covariates)))}$" if model.covariates else ""
    yield f"The potential of ${listed(x)}${where}{given}{with_params} is"
    yield _aligned([(r"\psi", model.psi)])
    yield r"Its gradient $g = \nabla\psi$ has the components"
    yield _aligned((rf"\partial_{{{a}}} \psi", g[i]) for i, a in enumerate(x))
    yield r"Its Hessian $G = \nabla\nabla\psi$ is symmetric, with"
    yield _aligned(
        (rf"\partial_{{{x[i]}}} \partial_{{{x[j]}}} \psi", G[i, j]) for i, j in _upper(x)
    )
    yield from _density(model)
    yield _aligned([(r"\log p", model.log_density())])
    if u:
        try:
            yield from _score_and_metric(model, u)
        except InputError as error:
            yield _comment(f"Not derived: {error}")
        yield "The model is $g$-flat." if model.is_g_flat else "The model is curved."


def _density(model: GradientModel) -> Iterator[str]:
    """Define p, up to the display of its logarithm. The references are typed ones."""
    if model.reference is None:
        yield (
            r"The density is $p = \varphi(g) \det G$, for the standard normal density $\varphi$, so"
        )
        return
    factors: Any = model.law.factors
    if len(factors) == 1:
        names, joint = ["q"], "q(g)"
    elif len(set(factors)) == 1:
        names, joint = ["q"], r"\prod_i q(g^i)"
    else:
        names, joint = [f"q_{{{i + 1}}}" for i in range(len(factors))], r"\prod_i q_i(g^i)"
    entries = ", where $g^i$ is component $i$ of $g$," * (len(factors) > 1)
    where = "" if model.law.box.is_whole else f" on ${model.law.box.latex()}$"
    yield rf"The density is $p = \det G \cdot {joint}${entries} for the reference{where}"
    pairs = zip(names, factors, strict=False)
    yield _aligned((f"{name}({latex(q.variable)})", q.density) for name, q in pairs)
    yield rf"Let $V(g) = -\log {joint}$, and let $V'(g)[u]$ be its derivative along $u$. Then"


def _score_and_metric(model: GradientModel, u: Sequence[str]) -> Iterator[str]:
    S = model.score()
    yield "A subscript on $g$ or $G$ stands for a derivative. The score is"
    yield _aligned((rf"\partial_{{{a}}} \log p", S[i]) for i, a in enumerate(u))
    J = model.metric("g")
    yield "The $g$-metric is the mean of $j$ under the distribution of the data, where"
    yield _aligned((f"j_{{{u[i]},{u[j]}}}", J[i, j]) for i, j in _upper(u))


def _admissible(model: GradientModel) -> Iterator[str]:
    found = model.admissible()
    signs = [
        latex(p) + (" > 0" if p.is_positive else r" \geq 0")
        for p in model.params + model.covariates
        if p.is_nonnegative
    ]
    start = f"Given ${', '.join(signs)}$, the" if signs else "The"
    is_whole = model.box.is_whole and model.law.box.is_whole
    onto = "superlinear" if is_whole else "$g$ maps onto the support of the reference"
    claim = f"{start} potential is strictly convex and {onto}"
    if found.condition is None or (found.condition is sp.false and not found.is_exact):
        yield _comment("No condition for convexity was found.")
    elif found.condition is sp.true:
        yield f"{claim}, so that $p$ is a density."
    elif found.condition is sp.false:
        yield f"{start} potential never gives a density."
    else:
        parts = (
            row for part in sp.ordered(sp.And.make_args(found.condition)) for row in _rows(part)
        )
        yield f"{claim}, so that $p$ is a density, {'if and only if' if found.is_exact else 'if'}"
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


def _upper(indices: Sequence[str]) -> Iterator[tuple[int, ...]]:
    return combinations_with_replacement(range(len(indices)), 2)


def _aligned(equations: Iterable[_Equation]) -> str:
    """Return a display of the equations that are not 0, which may break across pages."""
    every = list(equations)
    shown = [(left, right) for left, right in every if right != 0] or every[:1]
    rows = [
        f"  {left} &= " + " \\\\\n  &\\quad ".join(_lines(right))
        for left, right in shown[:_MOST_ENTRIES]
    ]
    body = ", \\displaybreak[1] \\\\\n".join(rows)
    notes = []
    if len(shown) > _MOST_ENTRIES:
        notes.append(f"There are {len(shown) - _MOST_ENTRIES} more such entries.")
    if len(shown) < len(every):
        notes.append("The other entries are $0$.")
    return "\n".join([r"\begin{align*}", f"{body}.", r"\end{align*}", *notes])


def _lines(expr: sp.Expr) -> list[str]:
    """Break a sum into lines between its terms."""
    lines: list[str] = []
    room = 0.0
    for term in _terms(expr):
        is_negative, width = term.could_extract_minus_sign(), _width(term) + 2
        sign = "- " if is_negative else "+ " * bool(lines)
        piece = sign + latex(-term if is_negative else term)
        if width <= room:
            lines[-1] += f" {piece}"
            room -= width
        else:
            lines.append(piece)
            room = _WIDTH - width
    return lines


def _terms(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Yield the terms, multiplying out the longest bracket of one that is too wide for a line."""
    for term in expr.as_ordered_terms():
        factors = list(sp.Mul.make_args(term))
        sums = [factor for factor in factors if factor.is_Add]
        if sums and _width(term) > _WIDTH:
            factors.remove(longest := max(sums, key=sp.count_ops))
            for part in longest.as_ordered_terms():
                yield from _terms(sp.Mul(*factors, part))
        else:
            yield term


def _width(term: sp.Expr) -> float:
    """Estimate the printed width in glyphs. A script counts as one, and a sign as two."""

    def glyphs(source: str) -> int:
        bare = re.sub(r"\\(left|right|frac|math[a-z]+|operatorname|text)\b", "", source)
        bare = re.sub(r"\\(?=arc|log|exp|sin|cos|tan|det)", "", bare)
        bare = re.sub(r"[{}_^ ]", "", re.sub(r"\\[a-zA-Z]+|[_^]\{\w+\}", "x", bare))
        return len(bare) + bare.count("+") + bare.count("-")

    return max(glyphs(latex(part)) for part in sp.fraction(term, exact=True))
