"""Saved models: JSON with a format version, which is data alone and is certified on loading."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import sympy as sp

from symgeom import __version__
from symgeom.codegen.declared import unfold
from symgeom.errors import InputError, SymgeomError
from symgeom.fitting.result import Fit
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.indexed.declaration import read_declaration
from symgeom.gradient.model import GradientModel, IndexedModel, ReferencePart
from symgeom.gradient.reference import Reference
from symgeom.io import expression_json as trees
from symgeom.io.files import replacing
from symgeom.numeric.stored import stored_array

if TYPE_CHECKING:
    from symgeom.estimators.density import GradientDensity

FORMAT, VERSION = "symgeom", 2
MAX_BYTES = 64 * 2**20
MAX_NESTING = 16


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a distribution, that of a fit, or a fitted density or quasi-linear model as JSON.

    The file is replaced in one step, so that a failure leaves an earlier one whole.

    Examples
    --------
    >>> import symgeom as sg
    >>> path = getfixture("tmp_path") / "model.json"
    >>> sg.save(sg.models.arctan()(epsilon=0.2), path)
    >>> sg.load(path).params
    {'epsilon': 0.2}
    """
    if isinstance(model, Fit):
        model = model.distribution
    if isinstance(model, GradientDistribution):
        body = {"kind": "distribution", **_distribution_to_json(model)}
    elif hasattr(model, "logpdf") and hasattr(getattr(model, "model", None), "domain"):
        body = {"kind": "family", **_family_to_json(model)}
    elif hasattr(model, "to_state") and hasattr(model, "layers_"):
        body = {"kind": "density", **model.to_state(_distribution_to_json)}
    elif hasattr(model, "block_coef_"):
        from symgeom.io.saved_estimators import to_json

        body = {"kind": "quasi-linear", **to_json(model)}
    else:
        raise InputError(
            f"this {type(model).__name__} cannot be saved. Give a distribution, as in "
            "model(epsilon=0.2), a fit, or a fitted GradientDensity or quasi-linear model."
        )
    head = {"format": FORMAT, "version": VERSION, "written_by": f"symgeom {__version__}"}
    lines = (f"{json.dumps(k)}: {json.dumps(v, allow_nan=False)}" for k, v in (head | body).items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise InputError(f"the model is past the limit of {MAX_BYTES >> 20} MiB. Use fewer terms.")
    with replacing(path) as file:
        file.write(text)


def load(path: str | os.PathLike[str], assume_convex: bool = False) -> Any:
    """Read a file that `save` wrote, and certify each potential in it again.

    Parameters
    ----------
    path : path
    assume_convex : bool
        Accept a potential that is neither proved nor refuted. A file cannot ask for that itself.

    Raises
    ------
    InputError
        If the file is truncated, damaged, of a newer format or past a limit.
    NotConvexError, UncertifiedError
        As for values given to a model.
    """
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a saved model.")
    try:
        saved = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is truncated, or is not JSON ({error}). Copy it or save it again."
        ) from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved model. Write one with sg.save or fit --out.")
    if type(version := saved.get("version")) is int and version > VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than the {VERSION} that symgeom "
            f"{__version__} reads. Upgrade symgeom."
        )
    with _blaming(path):
        if type(version) is not int or version < 1:
            raise InputError(f"its format version is {version!r}")
        if saved["kind"] not in _READERS:
            raise InputError(f"its kind is {saved['kind']!r}")
        if version == 1:
            saved["reference"] = None
        return _READERS[saved["kind"]](saved, assume_convex)


@contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report a field that is missing or of the wrong kind as a fault of the file."""
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path} is damaged: {cause.rstrip('.')}. Save the model again.") from None
    except SymgeomError as error:
        error.args = (f"in {path}, {error}",)
        raise


def _distribution_to_json(dist: GradientDistribution, depth: int = 0) -> dict[str, Any]:
    _check_nesting(depth)
    model, optional = dist.model, dict[str, Any]()
    declared: Any = model
    support = model.support
    if isinstance(model, IndexedModel):
        declared, support = model.declaration, tuple(model.sides.values())
        indices = {index.name for total in declared.psi.atoms(sp.Sum) for index in total.variables}
        optional["indices"] = sorted(indices)
        optional["columns"] = declared.columns
        optional["bound"] = [
            trees.symbol_to_json(base) | {"values": values.tolist()}
            for base, values in declared.constants.items()
        ]
    if not model.box.is_whole:
        optional["support"] = list(map(trees.set_to_json, support))
    if model.covariates:
        optional["covariates"] = list(map(trees.symbol_to_json, declared.covariates))
    return {
        "variables": list(map(trees.symbol_to_json, declared.variables)),
        "params": list(map(trees.symbol_to_json, declared.params)),
        "values": list(dist.values),
        "potential": trees.to_tree(unfold(model.psi) if declared is model else declared.psi),
        "reference": _reference_to_json(model.reference, depth),
    } | optional


def _reference_to_json(
    reference: ReferencePart | tuple[ReferencePart, ...] | None, depth: int
) -> Any:
    if reference is None:
        return None
    if isinstance(reference, tuple):
        return [_reference_to_json(factor, depth) for factor in reference]
    if isinstance(reference, GradientDistribution):
        return {"kind": "distribution", **_distribution_to_json(reference, depth + 1)}
    variable, density = reference.variable, unfold(reference.density)
    return {
        "kind": "formula",
        "variable": trees.symbol_to_json(variable),
        "density": trees.to_tree(density),
    } | ({} if reference.box.is_whole else {"support": trees.set_to_json(reference.support)})


def _check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"the references are nested past the limit of {MAX_NESTING} levels.")


def _distribution_from_json(
    saved: Any, assume_convex: bool, depth: int = 0
) -> GradientDistribution:
    _check_nesting(depth)
    variables, params = (
        list(map(trees.symbol_from_json, saved[k])) for k in ("variables", "params")
    )
    covariates = list(map(trees.symbol_from_json, saved.get("covariates", ())))
    support = list(map(trees.set_from_json, saved["support"])) if "support" in saved else None
    indices = [sp.Symbol(name, integer=True) for name in saved.get("indices", ())]
    bound = {
        trees.symbol_from_json(entry): stored_array(entry, "values", *entry["shape"])
        for entry in saved.get("bound", ())
    }
    psi = trees.formula(saved["potential"], [*variables, *params, *covariates, *indices, *bound])
    reference = _reference_from_json(saved["reference"], assume_convex, depth)
    given: dict[str, Any] = {"reference": reference, "support": support, "covariates": covariates}
    if "indices" in saved:
        declaration = read_declaration(psi, variables, params, covariates, bound)
        model = IndexedModel(declaration, (), **given).with_columns(**saved.get("columns", {}))
    else:
        model = GradientModel(psi, variables, params, **given)
    return model(stored_array(saved, "values", len(model.params)), assume_convex=assume_convex)


def _reference_from_json(
    saved: Any, assume_convex: bool, depth: int
) -> ReferencePart | list[ReferencePart] | None:
    def factor(entry: Any) -> ReferencePart:
        match entry:
            case {"kind": "distribution"}:
                return _distribution_from_json(entry, assume_convex, depth + 1)
            case {"kind": "formula"}:
                variable = trees.symbol_from_json(entry["variable"])
                support = (
                    trees.set_from_json(entry["support"]) if "support" in entry else sp.S.Reals
                )
                return Reference(trees.formula(entry["density"], [variable]), variable, support)
        raise InputError(f"the reference {str(entry)[:40]} is no formula and no distribution")

    if not isinstance(saved, list):
        return None if saved is None else factor(saved)
    # Each factor tabulates its quantiles, so one that repeats is built once.
    keys = [json.dumps(entry) for entry in saved]
    built = {key: factor(entry) for key, entry in dict(zip(keys, saved, strict=True)).items()}
    return [built[key] for key in keys]


def _family_to_json(dist: Any) -> dict[str, Any]:
    family = dist.model
    return {
        "variables": list(map(trees.symbol_to_json, family.variables)),
        "params": list(map(trees.symbol_to_json, family.params)),
        "values": dist.values.tolist(),
        "density": trees.to_tree(family.density),
        "support": list(map(trees.set_to_json, family.support)),
        "domain": trees.to_tree(family.domain),
    }


def _family_from_json(saved: Any, assume_convex: bool) -> Any:
    from symgeom.geometry import Family

    variables, params = (
        list(map(trees.symbol_from_json, saved[k])) for k in ("variables", "params")
    )
    density, domain = (trees.formula(saved[k], variables + params) for k in ("density", "domain"))
    support = [trees.set_from_json(values, variables + params) for values in saved["support"]]
    family = Family(density, variables, params, support, domain)
    return family(stored_array(saved, "values", len(params)))


def _density_from_json(saved: Any, assume_convex: bool) -> "GradientDensity":
    from symgeom.estimators.density import GradientDensity

    return GradientDensity.from_state(
        saved, lambda layer: _distribution_from_json({"reference": None} | layer, assume_convex)
    )


def _quasi_linear_from_json(saved: Any, assume_convex: bool) -> Any:
    from symgeom.io.saved_estimators import from_json

    return from_json(saved)


_READERS: dict[str, Any] = {
    "distribution": _distribution_from_json,
    "family": _family_from_json,
    "density": _density_from_json,
    "quasi-linear": _quasi_linear_from_json,
}


def load_density(path: str | os.PathLike[str], assume_convex: bool) -> Any:
    """Return a saved model that has samples and a log-density."""
    if hasattr(model := load(path, assume_convex), "block_coef_"):
        raise InputError(f"{path} is a regression, which has no density. Open it with sg.load.")
    return model
