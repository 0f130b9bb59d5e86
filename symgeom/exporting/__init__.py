"""Source for C99, NumPy, JAX and PyTorch that runs without symgeom.

The stages: `ridges` turns frequent terms into tables, `routines` makes the statements, `header`
describes them, `audit` finds where they lose digits, and one of `codegen.writers` writes the file.
For sums over an index, and for many variables, `arrays` makes the routines.
"""

import re
from typing import Any

from symgeom.codegen import Kernel
from symgeom.codegen.declared import declare
from symgeom.codegen.writers import c, c_names, python
from symgeom.codegen.writers.libraries import LIBRARIES
from symgeom.codegen.writers.unit import Unit
from symgeom.errors import InputError
from symgeom.exporting.arrays import array_unit
from symgeom.exporting.audit import expression_audit, model_audit
from symgeom.exporting.header import comment_lines, expression_header, model_header
from symgeom.exporting.routines import ModelRoutines, expression_routine
from symgeom.gradient.array_model import ArrayModel
from symgeom.gradient.base import ModelBase
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel

__all__ = ["export"]

_LANGUAGES = {"c": "C99", "numpy": "NumPy", "jax": "JAX", "torch": "PyTorch"}
_LARGEST_WRITTEN_OUT = 32  # variables, for which the factors of G are plain statements


def export(
    source: Any, target: str, *, name: str | None = None, variables: Any = None, params: Any = ()
) -> str:
    """Return self-contained source for a model, a distribution, a kernel or an expression.

    Parameters
    ----------
    source : GradientModel, GradientDistribution, Kernel, or anything that `compile` takes
        A model gives ``logpdf``, ``to_normal`` and ``score``, and for C and NumPy ``from_normal``.
        Under another reference the two maps are ``to_reference`` and ``from_reference``.
        A distribution gives the same, with its values as the default parameters. The others give
        one function.
    target : {"c", "numpy", "jax", "torch"}
    name : str, optional
        The name of that one function, by default ``kernel``. For a model it is a prefix, as in
        ``name_logpdf``.
    variables, params : symbols or names
        The arguments of an expression, in order.

    Returns
    -------
    str
        ASCII text. In Python, ``f(x, params)`` takes x of shape (..., m) and d values. In C,
        ``double f(const double *x, const double *params)`` takes one point, and a function with
        several results writes them to a last argument ``double *out``. The k covariates of a model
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
    target = _checked_target(target)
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
        unit, header = _of_model(source, prefix, target)
    else:
        name = "kernel" if name is None else _checked_name(name, target)
        declared = source.declared if is_declared else declare(source, variables, params)
        unit = Unit([expression_routine(declared, name, target)], len(declared.params))
        header = expression_header(declared, unit, language)
        header += ["", *expression_audit(declared, unit.routines[0], target)]
    header = comment_lines(header)
    return (
        c.source(unit, header) if target == "c" else python.source(unit, header, LIBRARIES[target])
    )


def _of_model(
    source: GradientModel | GradientDistribution, prefix: str, target: str
) -> tuple[Unit, list[str]]:
    model, dist = (source, None) if isinstance(source, GradientModel) else (source.model, source)
    if dist is None and not model.params:
        dist = model(assume_convex=True)  # raises if there is no density to export
    is_large = isinstance(model, ArrayModel) or len(model.variables) > _LARGEST_WRITTEN_OUT
    unit = (array_unit if is_large else _unit)(model, dist.values if dist else None, prefix, target)
    header = model_header(model, dist.proof if dist else None, unit, _LANGUAGES[target])
    return unit, [*header, "", *model_audit(unit, target, model.box)]


def _unit(model: ModelBase, values: tuple[float, ...] | None, prefix: str, target: str) -> Unit:
    made = ModelRoutines(model, prefix, target)
    return Unit(
        [made.logpdf(), made.to_normal(), *([made.score()] if model.law.smoothness else [])],
        len(model.params),
        values,
        [group.rows for group in made.groups],
        None if made.differentiable else made.from_normal(),
    )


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
    if (c_names if target == "c" else python).is_taken(name + suffix):
        raise InputError(f"the name {name} is taken in {_LANGUAGES[target]}. Choose another.")
    return name
