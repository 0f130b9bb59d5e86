"""A density for a table that comes with no formula."""

import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from symgeom.errors import InputError
from symgeom.estimators.densities.bounds import (
    bounding,
    check_within,
    column_position,
    read_limits,
    reflected,
)
from symgeom.estimators.densities.layers import (
    Bounded,
    Chain,
    chain_from_state,
    draws,
    from_normal,
    layer_state,
    log_density,
    standardising,
    through,
)
from symgeom.estimators.densities.prediction import NOMINAL, calibrated, calibration, quantiles
from symgeom.estimators.densities.report import (
    DeterminedColumnsWarning,
    Interaction,
    about_determined,
    determined_columns,
    strongest,
    unusual_rows,
)
from symgeom.estimators.densities.search import search
from symgeom.estimators.densities.table import check_table, untied
from symgeom.estimators.densities.tails import fitted_tails
from symgeom.estimators.fitting import input_errors, readable
from symgeom.gradient.dataset import labels_of, named_columns
from symgeom.gradient.distribution import GradientDistribution
from symgeom.numeric.blocks import Array, Mask, as_floats
from symgeom.numeric.stored import stored_array

_DRAWS_FOR_INTERACTIONS = 2**15


class GradientDensity(OneToOneFeatureMixin, TransformerMixin, DensityMixin, BaseEstimator):
    """A density with an exact likelihood, exact samples and conditional quantiles.

    Each column passes through the gradient of a convex potential, and a mixture of Student laws is
    the reference. Several such maps and sizes of mixture are weighted on held-out rows. Beyond the
    range of the data, a last map keeps the draws near it, and a column's sign as it is.

    Parameters
    ----------
    order : {1, 2, 3}
        With 1, the columns depend on each other only through linear maps. Otherwise they may in
        any way.
    penalty : float or "auto"
        The L2 weight on the ridge terms of the columns. By default Akaike's criterion chooses it.
    bounds : mapping, optional
        ``(low, high)`` for some columns, by name or position, with None for no bound. The density
        is 0 outside.

    Attributes
    ----------
    layers_ : tuple
        The maps from the table to a standard normal, in order. An affine one has `centre`, `scale`
        and `matrix`. The last has `branches`, each with its `maps` and its `reference`.
    penalty_ : float
        The median over the columns.
    determined_ : list of str
        The columns that the others almost determine. `fit` warns of them.
    outliers_ : ndarray of int
        The rows whose log-density is far below the others', counted from 0. They are fitted too.
    n_features_in_, feature_names_in_
        As in scikit-learn. The limit is 30 columns.

    Examples
    --------
    >>> X = np.random.default_rng(0).lognormal(size=(300, 2))
    >>> density = GradientDensity().fit(X)
    >>> round(density.score(X), 1)
    -2.8
    >>> density.sample(5, random_state=0).shape
    (5, 2)
    """

    def __init__(
        self, order: int = 3, penalty: float | str = "auto", bounds: Mapping[Any, Any] | None = None
    ) -> None:
        self.order = order
        self.penalty = penalty
        self.bounds = bounds

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        names: Sequence[str] | None = None,
        progress: Callable[[str], object] | None = None,
    ) -> Self:
        """Fit finite rows of shape (n, m).

        `names` gives the columns of an array names. `progress` is called with that of each stage.
        """
        if self.order not in (1, 2, 3):
            raise InputError(f"order is {self.order!r}, but must be 1, 2 or 3.")
        is_weight = isinstance(self.penalty, numbers.Real) and 0 < float(self.penalty) < np.inf
        if not (is_weight or self.penalty == "auto"):
            raise InputError(
                f"penalty is {self.penalty!r}, but must be 'auto' or a number above 0."
            )
        self.__dict__.pop("layers_", None)
        rows = self._rows(X, reset=True)
        if names is not None:
            if not len(set(names)) == len(names) == rows.shape[1]:
                raise InputError(f"names is {names!r}. Give {rows.shape[1]} different names.")
            self.feature_names_in_ = np.array(names, dtype=object)
        names, tell = self.columns, progress or (lambda stage: None)
        limits = read_limits(self.bounds, names)
        check_within(rows, limits, names)
        check_table(rows, names)
        spread = reflected(untied(rows, np.random.default_rng(0)), limits)
        bounded = bounding(rows, spread, limits)
        opened = bounded.forward(spread)[0]
        standard = standardising(opened)
        penalty = float(self.penalty) if is_weight else None
        Z = standard.forward(opened)[0]
        mixture, self.penalty_, held_out = search(Z, self.order == 1, penalty, tell)
        self._calibration = calibration(held_out, len(names))
        first: Chain = (bounded,) if np.isfinite(limits).any() else ()
        self.layers_ = (*first, fitted_tails(rows, bounded, standard, mixture), standard, mixture)
        self.outliers_ = unusual_rows(log_density(self.layers_, rows))
        determined = determined_columns(self.layers_, rows, held_out)
        self.determined_ = [names[k] for k in determined]
        if self.determined_:
            message = about_determined(self.determined_)
            warnings.warn(message, DeterminedColumnsWarning, stacklevel=2)
        tell("done")
        return self

    @property
    def columns(self) -> list[str]:
        """The names of the columns, which are x0, x1, … for an array."""
        return list(self.get_feature_names_out())

    def score_samples(self, X: Any) -> Array:
        """Return the log-density of each row, in the table's own units, with shape (n,)."""
        return log_density(self._layers(), self._rows(X))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log-density of the rows."""
        return float(self.score_samples(X).mean())

    def transform(self, X: ArrayLike) -> Array:
        """Return the image of the rows, shape (n, m), which is standard normal under the model."""
        layers, rows = self._layers(), self._rows(X)
        image, log_jacobian = through(layers, rows)
        self._check_reached(rows, np.isfinite(log_jacobian))
        return image

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the rows whose image under `transform` is `X`."""
        layers = self._layers()
        if set(self.columns) <= set(map(str, labels_of(X := readable(X)))):
            X = self._rows(X)
        with input_errors():
            y = check_array(X, dtype=np.float64, ensure_min_samples=0)
        if y.shape[1] != self.n_features_in_:
            raise InputError(f"X has shape {y.shape}, but (n, {self.n_features_in_}) is needed.")
        rows = from_normal(layers, y)
        for row in np.flatnonzero(~np.isfinite(rows).all(axis=1))[:1]:
            raise InputError(f"row {row} is so far from 0 that it overflows. Leave it out.")
        return rows

    def quantiles(self, X: ArrayLike, column: str | int, levels: ArrayLike) -> Array:
        """Return quantiles of one column given the others, with shape (n, len(levels)).

        The `column` is a name or a position. Its own values in `X` are ignored: they may be
        missing, and a table with names need not have it. Where held-out rows showed the model's
        intervals for this column to be too wide or too narrow, the levels are adjusted to that.
        """
        layers, levels = self._layers(), np.atleast_1d(as_floats(levels, "the levels"))
        if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"the levels are {levels}. Give a list of numbers between 0 and 1.")
        k = column_position(column, self.columns)
        rows = self._rows(X, ignored=k)
        found = quantiles(layers, rows, k, calibrated(levels, self._calibration[k]))
        self._check_reached(rows, np.isfinite(found).all(axis=1), ", or ask for milder levels")
        return found

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Return exact draws, shape (n_samples, m). `random_state` is a seed or a generator."""
        layers = self._layers()
        try:
            rng, count = np.random.default_rng(random_state), len(np.empty(n_samples, dtype=bool))
        except (TypeError, ValueError):
            raise InputError(
                f"n_samples is {n_samples!r} and random_state is {random_state!r}. Give a whole "
                "number ≥ 0, and a seed ≥ 0 or a NumPy generator."
            ) from None
        return draws(layers, count, self.n_features_in_, rng)

    def interactions(self, count: int = 3) -> list[Interaction]:
        """Return the `count` strongest interactions of two columns, and then those of three."""
        rows, names = self.sample(_DRAWS_FOR_INTERACTIONS, 0), self.columns
        return [found for k in (2, 3) for found in strongest(rows, names, k, count)]

    def to_state(self, write: Callable[[GradientDistribution], Any]) -> dict[str, Any]:
        """Return the fit as plain data, with each distribution as `write` gives it."""
        layers, names = self._layers(), getattr(self, "feature_names_in_", None)
        return {
            "n_columns": self.n_features_in_,
            "columns": None if names is None else list(names),
            "settings": {k: np.asarray(getattr(self, k)).item() for k in ("order", "penalty")},
            "penalty": self.penalty_,
            "outliers": self.outliers_.tolist(),
            "calibration": self._calibration.tolist(),
            "determined": self.determined_,
            "layers": [layer_state(layer, write) for layer in layers],
        }

    @classmethod
    def from_state(cls, state: Any, read: Callable[[Any], GradientDistribution]) -> Self:
        """Return the density that `to_state` described. `read` undoes its `write`."""
        m, names = state["n_columns"], state["columns"]
        if type(m) is not int or m < 1 or not state["layers"]:
            raise InputError("it has no columns or no layers")
        self = cls(**state["settings"])
        self.n_features_in_ = m
        self.layers_ = chain_from_state(state["layers"], m, read)
        state = {"calibration": np.tile(NOMINAL, (m, 1))} | state
        self._calibration = stored_array(state, "calibration", m, len(NOMINAL))
        if (np.diff(self._calibration, prepend=0) < 0).any():
            raise InputError("a calibration does not increase")
        self.determined_ = list(map(str, state.get("determined", ())))
        self.penalty_, self.outliers_ = float(state["penalty"]), np.array(state["outliers"], int)
        if names is not None:
            if type(names) is not list or [type(name) for name in names] != [str] * m:
                raise InputError(f"'columns' is not a list of {m} names")
            self.feature_names_in_ = np.array(names, dtype=object)
        if isinstance(first := self.layers_[0], Bounded):
            pairs = zip(names or range(m), first.limits.T.tolist(), strict=True)
            self.bounds = {key: tuple(pair) for key, pair in pairs if np.isfinite(pair).any()}
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layers_")

    def _layers(self) -> Any:
        check_is_fitted(self)
        return self.layers_

    def _check_reached(self, rows: Array, is_reached: Mask | np.bool_, remedy: str = "") -> None:
        for row in np.flatnonzero(~is_reached)[:1]:
            if isinstance(first := self.layers_[0], Bounded):
                check_within(rows[: row + 1], first.limits, self.columns)
            raise InputError(
                f"row {row} is so far from the data that it overflows. Leave it out{remedy}."
            )

    def _rows(self, X: Any, reset: bool = False, ignored: int | None = None) -> Array:
        """Return checked rows in the fitted order of the columns, with NaN in the `ignored` one."""
        X, options = readable(X), {"dtype": np.float64, "order": "C", "ensure_all_finite": False}
        labels = labels_of(X)
        names, positions = list(map(str, labels)), list(range(len(labels)))
        is_named = labels != positions
        if reset and is_named:
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        has_names = hasattr(self, "feature_names_in_") or isinstance(X, Mapping)
        if has_names and (is_named or (not reset and set(self.columns) <= set(names))):
            rows = self._by_name(X, labels, ignored)
        elif is_named and set(labels) == set(positions):
            raise InputError(
                f"the columns are numbered {labels}, but the fit knows them only by position. "
                "Sort them, or pass an array."
            )
        else:
            with input_errors():
                rows = validate_data(self, X, reset=reset, ensure_min_samples=int(reset), **options)
        is_used = np.arange(rows.shape[1]) != ignored
        for i, k in np.argwhere(~np.isfinite(rows) & is_used)[:1]:
            raise InputError(
                f"row {i} of the column {self.columns[k]} is missing or infinite, counting from 0. "
                "Leave out such rows, or fill them in."
            )
        return rows if ignored is None else np.where(is_used, rows, np.nan)

    def _by_name(self, X: Any, labels: list[Any], ignored: int | None) -> Array:
        names = [name for k, name in enumerate(self.columns) if k != ignored]
        columns = named_columns(X, labels, names)
        if ignored is not None:
            columns.insert(ignored, np.full(np.shape(X[labels[0]])[:1], np.nan))
        if len(shapes := {np.shape(c) or (1,) for c in columns}) != 1 or len(*shapes) > 1:
            raise InputError(f"the columns have the shapes {shapes}. Give flat ones of one length.")
        return np.column_stack(columns)
