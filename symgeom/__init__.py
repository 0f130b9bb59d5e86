"""Declare a convex potential; get its density, geometry, samples, fits and fast code.

Names load on first use, so that ``import symgeom`` costs nothing and needs no extra.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": (
        "ConvergenceError InputError MissingExtraError NotConvexError SymgeomError "
        "TimeLimitError UncertifiedError"
    ),
    "symbolic.text": "parse",
    "symbolic.verification": "Verdict verify",
    "symbolic.expectations": "expectation",
    "kernels": "Kernel compile",
    "geometry": "Family",
    "means": "Generator generalized_geodesic generalized_kl generalized_mean",
    "gradient.model": "GradientModel",
    "gradient.distribution": "GradientDistribution",
    "gradient.fitting": "Fit",
    "gradient.certificate": "Admissible",
    "asymptotics": "LocationModel cumulant_series",
    "io.saved": "load save",
    "io.exported": "export",
}
_NAMES = {name: home for home, names in _HOMES.items() for name in names.split()}
_MODULES = {
    "asymptotics": "asymptotics",
    "calculus": "symbolic.calculus",
    "estimators": "estimators",
    "geometry": "geometry",
    "means": "means",
    "models": "gradient.models",
    "plots": "plots",
}

__all__ = sorted(_NAMES)


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        return getattr(importlib.import_module(f"symgeom.{_NAMES[name]}"), name)
    if name in _MODULES:
        return importlib.import_module(f"symgeom.{_MODULES[name]}")
    raise AttributeError(f"module 'symgeom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])
