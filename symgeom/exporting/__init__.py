"""Source for C99, JavaScript, NumPy, JAX and PyTorch that runs without symgeom.

The stages: `ridges` turns frequent terms into tables, `routines` makes the statements, `quick`
adds the quick paths of C, `header` describes them, `audit` finds where they lose digits, and one of
`codegen.writers` writes the file.

For sums over an index, and for many variables, `arrays` makes the routines; `families` and
`densities` make those of a family and of the density of a table.
"""

import re
from collections.abc import Collection
from typing import Any

from symgeom.codegen import Kernel
from symgeom.codegen.declared import declare
from symgeom.codegen.writers import c, c_names, javascript, python
from symgeom.codegen.writers.libraries import LIBRARIES
from symgeom.codegen.writers.unit import Unit
from symgeom.errors import InputError
from symgeom.exporting.arrays import ArrayRoutines
from symgeom.exporting.audit import expression_audit, model_audit
from symgeom.exporting.families import family_routines
from symgeom.exporting.header import (
    comment_lines,
    density_header,
    expression_header,
    family_header,
    model_header,
)
from symgeom.exporting.quick import QuickPaths
from symgeom.exporting.routines import DIFFERENTIATED, ModelRoutines, program_routine
from symgeom.geometry import Family, FamilyDistribution
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.indexed.array_model import ArrayModel
from symgeom.gradient.kernels.lowering import is_for_kernels
from symgeom.gradient.model import GradientModel
from symgeom.gradient.pointwise.integrands import INTEGRANDS

__all__ = ["export"]

_LANGUAGES = {"c": "C99", "js": "JavaScript", "numpy": "NumPy", "jax": "JAX", "torch": "PyTorch"}
_OPTIONAL = {"hessian": [], "metric": ["metric"], "connections": ["connection", "dual_connection"]}
_LARGEST_WRITTEN_OUT = 32  # variables, for which the factors of G are plain statements


def export(
    source: Any,
    target: str,
    *,
    name: str | None = None,
    variables: Any = None,
    params: Any = (),
    include: str | Collection[str] = (),
) -> str:
    """Return self-contained source for a model, a distribution, a kernel or an expression.

    Parameters
    ----------
    source : GradientModel, Family, GradientDensity, Kernel, or anything that `compile` takes
        A model gives ``logpdf``, ``score``, ``to_normal`` and ``from_normal``. Under another
        reference the two maps are ``to_reference`` and ``from_reference``. A family gives the
        first two. A distribution of either gives the same, with its values as the default
        parameters. A fitted density gives ``logpdf``, and the others one function.
    target : {"c", "js", "numpy", "jax", "torch"}
    name : str, optional
        The name of that one function, by default ``kernel``. For a model it is a prefix, as in
        ``name_logpdf``.
    variables, params : symbols or names
        The arguments of an expression, in order.
    include : some of "hessian", "metric" and "connections"
        Further functions of a model: ``hessian`` is G. The means under the model of
        ``metric_integrand``, ``connection_integrand`` and ``dual_connection_integrand`` are J, Γ
        and Γ̃.

    Returns
    -------
    str
        ASCII text. In Python, ``f(x, params)`` takes x of shape (..., m) and d values. In C,
        ``double f(const double *x, const double *params)`` takes one point, and a function with
        several results writes them to a last argument ``double *out``. JavaScript takes one point
        as an array, and returns a number or a flat array. The k covariates of a model follow the m
        entries of each x or y.

    Raises
    ------
    NotConvexError
        If a model without parameters is refuted. With parameters, the header gives the condition.

    Examples
    --------
    >>> import symgeom as sg
    >>> module = {}
    >>> exec(sg.export(sg.models.arctan(), "numpy"), module)
    >>> module["logpdf"]([0, 0, 0], [0.2]).round(6)
    np.float64(-2.756816)
    >>> text = sg.export("a*erf(t)", "c", name="ramp", variables="t", params="a")
    >>> print(text[text.index("double ramp") :])
    double ramp(const double *x, const double *params)
    {
        const double x0 = x[0];
        const double p0 = params[0];
        const double t0 = erf(x0);
        return p0*t0;
    }
    """
    return source_of(source, target, name, variables, params, include, audited=True)


def source_of(
    source: Any,
    target: str,
    name: str | None = None,
    variables: Any = None,
    params: Any = (),
    include: str | Collection[str] = (),
    audited: bool = False,
) -> str:
    """Return the text of `export`, by default without the audit, which can take seconds."""
    target, included = _checked_target(target), _checked_include(include)
    kind, is_model = type(source).__name__, isinstance(source, GradientModel | GradientDistribution)
    is_density = hasattr(source, "score_samples") and hasattr(source, "to_state")
    is_family = isinstance(source, Family | FamilyDistribution)
    is_formula = not (is_model or is_density or is_family or isinstance(source, Kernel))
    if not is_formula and (variables is not None or not isinstance(params, tuple) or params):
        raise InputError(f"a {kind} has its own variables and parameters. Leave both out.")
    if is_formula and variables is None:
        raise InputError(
            f"the source is of type {kind}. Pass a GradientModel, a distribution "
            "(fit.distribution, for a fit), a Family, a GradientDensity, a Kernel, or an "
            "expression together with variables=."
        )
    if included and not is_model:
        raise InputError("include= adds functions to a gradient model alone. Leave it out.")
    if is_model:
        unit, header = _of_model(source, _prefix(name, target), target, included, audited)
    elif is_family:
        unit, header = _of_family(source, _prefix(name, target), target)
    elif is_density:
        unit, header = _of_density(source, _prefix(name, target), target)
    else:
        name = "kernel" if name is None else _checked_name(name, target)
        declared = declare(source, variables, params) if is_formula else source.declared
        summary, (program, outputs) = "The formula in the header", declared.program()
        routine = program_routine(name, summary, declared.shape, program, outputs, target)
        unit = Unit([routine], len(declared.params))
        header = expression_header(declared, unit, _LANGUAGES[target])
        header += ["", *expression_audit(declared, routine, target)] if audited else []
    header = comment_lines(header)
    if target in LIBRARIES:
        return python.source(unit, header, LIBRARIES[target])
    return (c if target == "c" else javascript).source(unit, header)


def _of_model(
    source: GradientModel | GradientDistribution,
    prefix: str,
    target: str,
    included: list[str],
    audited: bool,
) -> tuple[Unit, list[str]]:
    model, dist = (source, None) if isinstance(source, GradientModel) else (source.model, source)
    if isinstance(model, ArrayModel):
        model.declaration.require_sizes()
    if dist is None and not model.params:
        dist = model(assume_convex=True)  # raises if there is no density to export
    values = dist.values if dist else None
    made: ModelRoutines | ArrayRoutines
    if _needs_arrays(model):
        made = ArrayRoutines(model, values, prefix, target)
    else:
        made = ModelRoutines(model, prefix, target)
    logpdf, scores = made.logpdf(), [made.score()] if model.law.smoothness else []
    if target == "c" and isinstance(made, ModelRoutines):
        quick = QuickPaths(model)
        logpdf, scores = quick.of_logpdf(logpdf), list(map(quick.of_score, scores))
    routines = [logpdf, made.to_normal(), *scores]
    if "hessian" in included:
        routines.append(made.hessian())
    for name in (name for key in included for name in _OPTIONAL[key]):
        model.law.require_derivatives(INTEGRANDS[name][0])
        routines.append(made.integrand(name))
    inverse, newton = made.from_normal(), made.newton() if target in DIFFERENTIATED else None
    unit = made.with_tables(Unit(routines, len(model.params), values, (), inverse, newton))
    header = model_header(model, dist.proof if dist else None, unit, _LANGUAGES[target])
    return unit, [*header, "", *model_audit(unit, target, model.box)] if audited else header


def _needs_arrays(model: GradientModel) -> bool:
    """Say whether plain statements would be too long: for sums, many variables or nested terms."""
    if isinstance(model, ArrayModel) or len(model.variables) > _LARGEST_WRITTEN_OUT:
        return True
    return bool(model.split.rest) and not is_for_kernels(model.split)


def _of_family(
    source: Family | FamilyDistribution, prefix: str, target: str
) -> tuple[Unit, list[str]]:
    family = source if isinstance(source, Family) else source.model
    values = None if isinstance(source, Family) else source.values.tolist()
    routines = family_routines(family.kernels.density, prefix, target)
    unit = Unit(routines, len(family.params), values)
    return unit, family_header(family, unit, _LANGUAGES[target])


def _of_density(density: Any, prefix: str, target: str) -> tuple[Unit, list[str]]:
    from symgeom.exporting.densities import density_unit  # it imports scikit-learn

    if not hasattr(density, "layers_"):
        raise InputError("the density is not fitted. Call its fit first.")
    unit = density_unit(density.layers_, density.n_features_in_, prefix, target)
    return unit, density_header(density.columns, unit, _LANGUAGES[target])


def _prefix(name: Any, target: str) -> str:
    return "" if name is None else f"{_checked_name(name, target, '_logpdf')}_"


def _checked_include(include: Any) -> list[str]:
    names = include.replace(",", " ").split() if isinstance(include, str) else include
    if not isinstance(names, Collection) or not all(name in [*_OPTIONAL] for name in names):
        raise InputError(f"include is {include!r}, but must list some of {', '.join(_OPTIONAL)}.")
    return [name for name in _OPTIONAL if name in names]


def _checked_target(target: Any) -> str:
    for key, language in _LANGUAGES.items():
        if isinstance(target, str) and target.lower() in (key, language.lower()):
            return key
    raise InputError(f"the target is {target!r}, but must be one of {', '.join(_LANGUAGES)}.")


def _checked_name(name: Any, target: str, suffix: str = "") -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"the name is {name!r}, but must be a letter followed by ASCII letters, digits or _."
        )
    if {"c": c_names, "js": javascript}.get(target, python).is_taken(name + suffix):
        raise InputError(f"the name {name} is taken in {_LANGUAGES[target]}. Choose another.")
    return name
