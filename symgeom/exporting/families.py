"""The routines of a `Family`: its log density and its score."""

import math
from collections.abc import Sequence

import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Select, below, equal, is_whole
from symgeom.algebra.support import Span
from symgeom.codegen import Program
from symgeom.codegen.declared import Declared
from symgeom.codegen.plan import renamed
from symgeom.codegen.writers.unit import Routine
from symgeom.exporting.routines import SUMMARIES, is_number, program_routine
from symgeom.geometry.density import Density


def family_routines(density: Density, prefix: str, target: str) -> list[Routine]:
    """Return ``logpdf``, which is −∞ outside the support, and ``score``, which is NaN there."""
    spans, d = [span for cell in density.cells for span in cell], len(density.params)
    entries = density.log, *density.scores, *(end for span in spans for end in (span.lo, span.hi))
    inner, (value, *others) = Declared(entries, (-1,), density.variables, density.params).program()
    # The inner symbols may assume what only the support ensures, so the tests are on fresh ones.
    point = [sp.Dummy() for _ in inner.variables]
    program = Program(point, inner.params, list(zip(inner.variables, point, strict=True)))
    m, scores, ends = len(point), others[:d], iter(others[d:])
    spans = [Span(point[k % m], next(ends), next(ends), s.discrete) for k, s in enumerate(spans)]
    cells = [spans[start : start + m] for start in range(0, len(spans), m)]
    is_inside = sp.Or(*(sp.And(*map(_holds, cell)) for cell in cells))

    # At an end the formula may be 0·log 0 or ∞ − ∞. A point just inside has the limit, which is
    # −∞ if the density underflows there.
    moved = {x: program.let(_inwards(point[k], spans[k::m])) for k, x in enumerate(inner.variables)}
    value, beside = program.let(value), program.let(renamed(value, moved))
    limit = Select(below(beside, math.log(math.ulp(0))), -sp.oo, beside)
    value = program.let(Select(is_number(Fold(value)), value, limit))
    outside = Select(is_number(sp.Add(*map(Fold, point))), -sp.oo, sp.nan)
    logpdf, score = (
        Select(is_inside, value, outside),
        [Select(is_inside, s, sp.nan) for s in scores],
    )
    return [
        program_routine(prefix + name, SUMMARIES[name], shape, program, results, target)
        for name, shape, results in (("logpdf", (), [logpdf]), ("score", (d,), score))
    ]


def _holds(span: Span) -> sp.Basic:
    x, low, high, is_discrete = span
    pairs = ((low, x), (x, high))
    tests = [sp.Le(a, b, evaluate=False) for a, b in pairs if not (a.is_infinite or b.is_infinite)]
    return sp.And(
        below(Fold(x), sp.oo), *tests, is_whole(x) if is_discrete and low != high else True
    )


def _inwards(x: sp.Symbol, spans: Sequence[Span]) -> sp.Expr:
    """Return x, or at an end of a continuous span the point next to it."""
    moved = x
    for span in spans:
        for end, sign in ((span.lo, 1), (span.hi, -1)):
            if not (span.discrete or end.is_infinite):
                moved = Select(equal(x, end), x + sign * (2.0**-52 * Fold(x) + 1e-300), moved)
    return moved
