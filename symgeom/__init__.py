"""Declare a convex potential; get its density, geometry, samples, fits and fast code.

Names load on first use, so that ``import symgeom`` costs nothing and needs no extra.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the same names as below, for editors and type checkers
    from symgeom import asymptotics as asymptotics
    from symgeom import calculus as calculus
    from symgeom import estimators as estimators
    from symgeom import geometry as geometry
    from symgeom import ledger as ledger
    from symgeom import means as means
    from symgeom import plots as plots
    from symgeom.algebra.display import init_printing as init_printing
    from symgeom.algebra.parser import parse as parse
    from symgeom.asymptotics import LocationModel as LocationModel
    from symgeom.asymptotics import cumulant_series as cumulant_series
    from symgeom.codegen import Kernel as Kernel
    from symgeom.codegen import compile as compile
    from symgeom.convexity.condition import Admissible as Admissible
    from symgeom.documents import Step as Step
    from symgeom.documents import check as check
    from symgeom.errors import ConvergenceError as ConvergenceError
    from symgeom.errors import InputError as InputError
    from symgeom.errors import MissingExtraError as MissingExtraError
    from symgeom.errors import NotConvexError as NotConvexError
    from symgeom.errors import SymgeomError as SymgeomError
    from symgeom.errors import TimeLimitError as TimeLimitError
    from symgeom.errors import UncertifiedError as UncertifiedError
    from symgeom.explorer import Explorer as Explorer
    from symgeom.explorer import explore as explore
    from symgeom.exporting import export as export
    from symgeom.fitting.result import Fit as Fit
    from symgeom.geometry import Family as Family
    from symgeom.geometry import HessianManifold as HessianManifold
    from symgeom.gradient import models as models
    from symgeom.gradient.distribution import GradientDistribution as GradientDistribution
    from symgeom.gradient.model import GradientModel as GradientModel
    from symgeom.gradient.reference import Reference as Reference
    from symgeom.integrals import expectation as expectation
    from symgeom.io.saved import load as load
    from symgeom.io.saved import save as save
    from symgeom.means import Generator as Generator
    from symgeom.means import generalized_geodesic as generalized_geodesic
    from symgeom.means import generalized_kl as generalized_kl
    from symgeom.means import generalized_mean as generalized_mean
    from symgeom.verification import Verdict as Verdict
    from symgeom.verification import verify as verify

__version__ = "0.1.0"

_HOMES = {
    "errors": (
        "ConvergenceError InputError MissingExtraError NotConvexError SymgeomError "
        "TimeLimitError UncertifiedError"
    ),
    "algebra.display": "init_printing",
    "algebra.parser": "parse",
    "verification": "Verdict verify",
    "documents": "Step check",
    "integrals": "expectation",
    "codegen": "Kernel compile",
    "geometry": "Family HessianManifold",
    "means": "Generator generalized_geodesic generalized_kl generalized_mean",
    "gradient.model": "GradientModel",
    "gradient.distribution": "GradientDistribution",
    "gradient.reference": "Reference",
    "fitting.result": "Fit",
    "convexity.condition": "Admissible",
    "asymptotics": "LocationModel cumulant_series",
    "io.saved": "load save",
    "exporting": "export",
    "explorer": "Explorer explore",
}
_NAMES = {name: home for home, names in _HOMES.items() for name in names.split()}
_MODULES = {
    "asymptotics": "asymptotics",
    "calculus": "calculus",
    "estimators": "estimators",
    "geometry": "geometry",
    "ledger": "ledger",
    "means": "means",
    "models": "gradient.models",
    "plots": "plots",
}

__all__ = sorted(_NAMES)


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        value = getattr(importlib.import_module(f"symgeom.{_NAMES[name]}"), name)
    elif name in _MODULES:
        value = importlib.import_module(f"symgeom.{_MODULES[name]}")
    else:
        raise AttributeError(f"module 'symgeom' has no attribute {name!r}")
    globals()[name] = value  # later look-ups do not come here
    return value


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])
