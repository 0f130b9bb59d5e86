"""The fields of a saved quasi-linear model."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symgeom.codegen.declared import unfold
from symgeom.errors import InputError
from symgeom.estimators import QuasiLinearCox, QuasiLinearLogisticRegression
from symgeom.estimators.fitting import chosen_generator
from symgeom.io import expression_json as trees
from symgeom.means import Generator
from symgeom.numeric.stored import stored_array

Model = QuasiLinearCox | QuasiLinearLogisticRegression

_LISTS = ("groups_", "block_names_", "tau_", "loglik_", "n_rows_", "n_iter_", "n_features_in_")
_ARRAYS = ("coef_", "intercept_", "block_coef_", "block_intercept_", "stderr_", "_intercept_error")
_OWN = {
    "logistic": (QuasiLinearLogisticRegression, ("classes_",)),
    "cox": (QuasiLinearCox, ("event_times_", "log_baseline_")),
}


def to_json(model: Any) -> dict[str, Any]:
    """Return the fields of a fitted model, without a splitter or a random state in its settings."""
    link, own = next((k, own) for k, (kind, own) in _OWN.items() if isinstance(model, kind))
    names = [*_LISTS, *_ARRAYS, *own, "cv_results_", "feature_names_in_"]
    settings, generator = {}, model.generator_
    for name, value in model.get_params(deep=False).items():
        try:
            settings[name] = _plain(value)
        except TypeError:
            if name not in ("cv", "random_state", "generator"):
                raise InputError(f"{name} cannot be saved. Give it as numbers and lists.") from None
    formula = None
    if model.tau_ is None:
        h = generator.h.xreplace({generator.t: sp.Symbol("t", real=True)})
        formula = trees.to_tree(unfold(h))
    fitted = {name: _plain(getattr(model, name)) for name in names if hasattr(model, name)}
    return {"link": link, "settings": settings, "generator": formula, "fitted": fitted}


def from_json(saved: Any) -> Model:
    """Return the model that `to_json` described."""
    (kind, own), fitted = _OWN[saved["link"]], _restored(saved["fitted"])
    model: Any = kind(**_restored(saved["settings"]))
    vars(model).update({name: fitted[name] for name in _LISTS})
    count, width = len(model.groups_), model.n_features_in_
    row = (1,) * (kind is QuasiLinearLogisticRegression)
    shapes = [(*row, width), row, (count, width), (count,)]
    for name, shape in zip(_ARRAYS, shapes, strict=False):
        setattr(model, name, stored_array(fitted, name, *shape)[()])
    model.stderr_ = np.array(fitted["stderr_"], dtype=float).reshape(*row, width)
    vars(model).update({k: float(fitted[k]) for k in ("_intercept_error", "loglik_", "n_rows_")})
    model.cv_results_ = {key: np.array(row, float) for key, row in fitted["cv_results_"].items()}
    if "feature_names_in_" in fitted:
        if not all(isinstance(name, str) for name in fitted["feature_names_in_"]):
            raise InputError("the name of a column is not text")
        model.feature_names_in_ = np.array(fitted["feature_names_in_"], object).reshape(width)
    if row:
        model.classes_ = np.array(fitted["classes_"]).reshape(2)
    else:
        vars(model).update({k: stored_array(fitted, k, len(fitted["event_times_"])) for k in own})
    if saved["generator"] is not None:
        t = sp.Symbol("t", real=True)
        model.generator = Generator(trees.formula(saved["generator"], [t]), t, sp.S.Reals)
    model.generator_ = chosen_generator(model.generator, model.tau_)
    return model


def _plain(value: Any) -> Any:
    """Return a value in the types of JSON, which has no infinity and only text for keys."""
    if isinstance(value, Mapping):
        return {"items": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range | set):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    return json.loads(json.dumps(value))


def _restored(value: Any) -> Any:
    match value:
        case {"items": list(pairs)}:
            keys = (_restored(key) for key, _ in pairs)
            keys = (tuple(key) if isinstance(key, list) else key for key in keys)
            return dict(zip(keys, (_restored(item) for _, item in pairs), strict=True))
        case {"number": str(text)}:
            return float(text)
        case dict():
            return {key: _restored(item) for key, item in value.items()}
        case list():
            return list(map(_restored, value))
    return value
