"""Source for C99, JavaScript, NumPy, JAX and PyTorch that runs without symgeom.

The stages: `ridges` turns frequent terms into tables, `routines` makes the statements, `header`
describes them, `audit` finds where they lose digits, and one of `codegen.writers` writes the file.
For sums over an index, and for many variables, `arrays` makes the routines.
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
from symgeom.exporting.header import comment_lines, expression_header, model_header
from symgeom.exporting.routines import DIFFERENTIATED, ModelRoutines, expression_routine
from symgeom.gradient.array_model import ArrayModel
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel

__all__ = ["export"]

_LANGUAGES = {"c": "C99", "js": "JavaScript", "numpy": "NumPy", "jax": "JAX", "torch": "PyTorch"}
_OPTIONAL = ("hessian", "metric", "connections")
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
    source : GradientModel, GradientDistribution, Kernel, or anything that `compile` takes
        A model gives ``logpdf``, ``to_normal`` and ``score`` and ``from_normal``.
        Under another reference the two maps are ``to_reference`` and ``from_reference``.
        A distribution gives the same, with its values as the default parameters. The others give
        one function.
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
        as an array, and returns a number or a flat array. The k covariates of a model
        follow the m entries of each x or y.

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
    language = _LANGUAGES[target]
    is_declared = isinstance(source, GradientModel | GradientDistribution | Kernel)
    if is_declared and (variables is not None or not isinstance(params, tuple) or params):
        raise InputError(
            f"a {type(source).__name__} has its own variables and parameters. Leave both out."
        )
    if not is_declared and variables is None:
        raise InputError(
            f"the source is of type {type(source).__name__}. Pass a GradientModel, a distribution "
            "(fit.distribution, for a fit), a Kernel, or an expression together with variables=."
        )
    if isinstance(source, GradientModel | GradientDistribution):
        prefix = "" if name is None else f"{_checked_name(name, target, '_logpdf')}_"
        unit, header = _of_model(source, prefix, target, included, audited)
    else:
        if included:
            raise InputError("include= adds functions to a model, and the source is a formula.")
        name = "kernel" if name is None else _checked_name(name, target)
        declared = source.declared if is_declared else declare(source, variables, params)
        unit = Unit([expression_routine(declared, name, target)], len(declared.params))
        header = expression_header(declared, unit, language)
        header += ["", *expression_audit(declared, unit.routines[0], target)] if audited else []
    header = comment_lines(header)
    if target in LIBRARIES:
        return python.source(unit, header, LIBRARIES[target])
    return (c if target == "c" else javascript).source(unit, header)


def _of_model(
    source: GradientModel | GradientDistribution,
    prefix: str,
    target: str,
    included: set[str],
    audited: bool,
) -> tuple[Unit, list[str]]:
    model, dist = (source, None) if isinstance(source, GradientModel) else (source.model, source)
    if dist is None and not model.params:
        dist = model(assume_convex=True)  # raises if there is no density to export
    values = dist.values if dist else None
    made: ModelRoutines | ArrayRoutines
    if isinstance(model, ArrayModel) or len(model.variables) > _LARGEST_WRITTEN_OUT:
        made = ArrayRoutines(model, values, prefix, target)
    else:
        made = ModelRoutines(model, prefix, target)
    routines = [made.logpdf(), made.to_normal(), *([made.score()] if model.law.smoothness else [])]
    if "hessian" in included:
        routines.append(made.hessian())
    if "metric" in included:
        routines.append(made.integrand("metric"))
    if "connections" in included:
        routines += map(made.integrand, ["connection", "dual_connection"])
    inverse = None if target in DIFFERENTIATED else made.from_normal()
    unit = made.with_tables(Unit(routines, len(model.params), values, inverse=inverse))
    header = model_header(model, dist.proof if dist else None, unit, _LANGUAGES[target])
    return unit, [*header, "", *model_audit(unit, target, model.box)] if audited else header


def _checked_include(include: Any) -> set[str]:
    names = include.replace(",", " ").split() if isinstance(include, str) else include
    if not isinstance(names, Collection) or not all(name in _OPTIONAL for name in names):
        raise InputError(f"include is {include!r}, but must list some of {', '.join(_OPTIONAL)}.")
    return set(names)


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
