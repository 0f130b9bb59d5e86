"""Distances in closed form, through an isometry to flat space, the half plane or the sphere.

The isometry is derived from the metric. It is used only if its image is geodesically convex.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import sympy as sp

from symgeom.algebra.functions.nodes import Fold, Gap, Select, Shift, below
from symgeom.algebra.normal_form import tidy
from symgeom.algebra.timelimit import tried
from symgeom.geometry.density import Density
from symgeom.geometry.kernels import compiled
from symgeom.geometry.region import Region
from symgeom.numeric.blocks import Array

Distance = Callable[[Array, Array], Array]
"""Of two arrays of shape (k, d). It gives NaN where rounding has taken too many digits."""

_SECONDS = 3
_LEAST_GAP = 1e-6  # between two images, relative to their size


def family_distance(density: Density, metric: sp.Matrix, region: Region) -> Distance | None:
    """Return the distance of a family, if it is found in closed form."""
    if metric.has(sp.Integral, sp.Sum):
        metric = tried(10 * _SECONDS, lambda: _of_location_and_scale(density, metric))
    return None if metric is None else _sphere(density, region) or closed_distance(metric, region)


def closed_distance(metric: sp.Matrix, region: Region) -> Distance | None:
    """Return the distance under a metric, if it is found in closed form."""
    if region.edges or not region.is_plain:
        return None
    return tried(_SECONDS, lambda: _flat(metric, region)) or tried(
        _SECONDS, lambda: _half_plane(metric, region, 0) or _half_plane(metric, region, 1)
    )


def _of_location_and_scale(density: Density, metric: sp.Matrix) -> sp.Matrix | None:
    """Return g(0, 1)/s², if the density is f((x − m)/s)/s on the line."""
    (x, lo, hi, discrete), *others = (span for cell in density.cells for span in cell)
    if others or discrete or (lo, hi) != (-sp.oo, sp.oo) or len(density.params) != 2:
        return None
    for m, s in (density.params, density.params[::-1]):
        standard = s * density.formula.xreplace({x: m + s * x})
        if not tidy(standard, density.facts).has(m, s):
            return metric.xreplace({m: 0, s: 1}).evalf().applyfunc(sp.Rational) / s**2
    return None


def _flat(metric: sp.Matrix, region: Region) -> Distance | None:
    """Use the coordinates ∫ √gₐₐ, if the metric is diagonal and each entry has its own symbol."""
    entries = list(zip(metric.diagonal(), region.params, strict=True))
    if not metric.is_diagonal() or any(g.free_symbols - {p} for g, p in entries):
        return None
    chart = [_primitive(region.facts.power(g, sp.S.Half), p) for g, p in entries]
    return _through(chart, region, lambda chord, p, q: chord)


def _half_plane(metric: sp.Matrix, region: Region, i: int) -> Distance | None:
    """Write the metric as (du² + dy²)/(k y²), with y a function of one coordinate, s.

    If g_mm = h(m)² e(s), completing the square gives e du² + rest ds², and then y = 1/√(k e).
    """
    if metric.rows != 2:
        return None
    m, s, facts = region.params[i], region.params[1 - i], region.facts
    e, h_squared = sp.factor(metric[i, i]).as_independent(m, as_Add=False)
    h = facts.power(h_squared, sp.S.Half)
    shear = tidy(metric[0, 1] / (h * e), facts)
    rest = tidy(metric[1 - i, 1 - i] - e * shear**2, facts)
    k = tidy((e.diff(s) / e) ** 2 / (4 * rest), facts)
    if h.has(s) or shear.has(m) or k.free_symbols or k == 0:
        return None
    y, along = facts.power(k * e, -sp.S.Half), _primitive(h, m)
    if sp.oo not in _limits(y, s, region):
        return None
    if shear != 0 and _limits(along, m, region) != {-sp.oo, sp.oo}:
        return None

    def length(chord: sp.Expr, p: sp.Tuple, q: sp.Tuple) -> sp.Expr:
        return 2 / sp.sqrt(k) * sp.asinh(chord / (2 * sp.sqrt(p[1]) * sp.sqrt(q[1])))

    return _through([along + _primitive(shear, s), y], region, length)


def _sphere(density: Density, region: Region) -> Distance | None:
    """Use 2√p, if there are d + 1 outcomes and the domain is all of their simplex."""
    points: list[dict[sp.Symbol, sp.Expr]] = []
    size = len(region.params) + 1
    for cell in density.cells:
        if not all(s.discrete and (s.hi - s.lo).is_Integer and s.hi - s.lo < size for s in cell):
            return None
        axes = [[s.lo + n for n in range(s.hi - s.lo + 1)] for s in cell]
        points += [dict(zip(density.variables, p, strict=True)) for p in product(*axes)]
    masses = [density.formula.xreplace(point) for point in points]
    is_affine = all(p.is_polynomial() and sp.total_degree(p) == 1 for p in masses)
    is_whole = region.is_plain and set(region.positives) <= set(masses)
    if len(masses) != size or not (is_affine and is_whole):
        return None
    return _through(list(map(sp.sqrt, masses)), region, lambda chord, p, q: 4 * sp.asin(chord / 2))


def _through(chart: list[sp.Expr], region: Region, length: Callable[..., sp.Expr]) -> Distance:
    """Compile a `length`, given the Euclidean distance between two images and the images."""
    others = {x: sp.Dummy(**x.assumptions0) for x in region.params}
    p, chord = sp.Tuple(*chart), sp.Dummy(positive=True)
    q = p.xreplace(others)
    gap = sp.sqrt(sp.Add(*(Gap(a, b) ** 2 for a, b in zip(p, q, strict=True))), evaluate=False)
    is_clear = below(_LEAST_GAP * Shift(*map(Fold, p)), chord)
    formula = Select(is_clear, length(chord, p, q), sp.nan).xreplace({chord: gap})
    kernel = compiled([formula], [*others, *others.values()])
    return lambda a, b: kernel(np.vstack([a.T, b.T]).T)[:, 0]


def _primitive(f: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Return an antiderivative of a sum of powers and exponentials, or raise `ValueError`."""
    f = sp.powsimp(sp.expand(f))
    if f.atoms(sp.Function) - f.atoms(sp.exp) - {c for c in f.atoms(sp.Function) if c.is_number}:
        raise ValueError(f)
    found = sp.integrate(f, x, meijerg=False, heurisch=False)
    if found.has(sp.Integral, sp.I, sp.Piecewise):
        raise ValueError(f)
    return found.replace(sp.log, lambda t: sp.log(abs(t)))


def _limits(f: sp.Expr, x: sp.Symbol, region: Region) -> set[sp.Expr]:
    """Return the limits of f at both ends of the interval of x."""
    low, high = region.ends(x)
    return {sp.limit(f, x, low, "+"), sp.limit(f, x, high, "-")}
