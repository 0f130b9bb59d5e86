"""A density for a table that comes with no formula."""

import numbers
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from symgeom.errors import InputError
from symgeom.estimators.density_layers import from_normal, layer_from_state, layer_state, to_normal
from symgeom.estimators.density_report import Interaction, strongest, unusual_rows
from symgeom.estimators.density_search import check_table, search
from symgeom.estimators.fitting import input_errors, readable
from symgeom.gradient.distribution import GradientDistribution
from symgeom.numeric.blocks import Array
from symgeom.numeric.quadrature import sobol_points

_DRAWS_FOR_INTERACTIONS = 2**13


class GradientDensity(OneToOneFeatureMixin, TransformerMixin, DensityMixin, BaseEstimator):
    """A density with an exact likelihood and exact samples, made of certified gradient models.

    An increasing map of each column is followed by the gradient of one convex potential, whose
    ridge terms carry the interactions of two and three columns. Each is fitted by g-scoring.
    Beyond the range of the data, a last map keeps the draws near it, and a column's sign as it is.

    Parameters
    ----------
    order : {1, 2, 3}
        The most columns in one ridge term. With 1, the columns depend on each other only through
        a linear map.
    penalty : float or "auto"
        The L2 weight on the ridge terms. By default Akaike's criterion chooses it.

    Attributes
    ----------
    layers_ : tuple
        The maps from the table to a standard normal, in order. An affine one has `centre`, `scale`
        and `matrix`. A gradient one has `parts`, which are `GradientDistribution` objects. The
        others shape the tails.
    penalty_ : float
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

    def __init__(self, order: int = 3, penalty: float | str = "auto") -> None:
        self.order = order
        self.penalty = penalty

    def fit(
        self, X: ArrayLike, y: Any = None, *, progress: Callable[[str], object] | None = None
    ) -> Self:
        """Fit finite rows of shape (n, m). `progress` is called with the name of each stage."""
        if self.order not in (1, 2, 3):
            raise InputError(f"order is {self.order!r}, but must be 1, 2 or 3.")
        is_weight = isinstance(self.penalty, numbers.Real) and 0 < float(self.penalty) < np.inf
        if not (is_weight or self.penalty == "auto"):
            raise InputError(
                f"penalty is {self.penalty!r}, but must be 'auto' or a number above 0."
            )
        self.__dict__.pop("layers_", None)
        rows = self._rows(X, reset=True)
        check_table(rows, self.columns)
        penalty = float(self.penalty) if is_weight else None
        tell = progress or (lambda stage: None)
        self.layers_, self.penalty_ = search(rows, int(self.order), penalty, tell)
        self.outliers_ = unusual_rows(to_normal(self.layers_, rows)[1])
        return self

    @property
    def columns(self) -> list[str]:
        """The names of the columns, which are x0, x1, … for an array."""
        return list(self.get_feature_names_out())

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log-density of each row, in the table's own units, with shape (n,)."""
        return to_normal(self._layers(), self._rows(X))[1]

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Return the mean log-density of the rows."""
        return float(self.score_samples(X).mean())

    def transform(self, X: ArrayLike) -> Array:
        """Return the image of the rows, shape (n, m), which is standard normal under the model."""
        image = to_normal(self._layers(), self._rows(X))[0]
        for row in np.flatnonzero(np.isnan(image).any(axis=1))[:1]:
            raise InputError(f"row {row} is so far from the data that it overflows. Leave it out.")
        return image

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the rows whose image under `transform` is `X`."""
        layers = self._layers()
        with input_errors():
            y = check_array(readable(X), dtype=np.float64, ensure_min_samples=0)
        if y.shape[1] != self.n_features_in_:
            raise InputError(f"X has shape {y.shape}, but (n, {self.n_features_in_}) is needed.")
        return from_normal(layers, y)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Return exact draws, shape (n_samples, m). `random_state` is a seed or a generator."""
        layers = self._layers()
        try:
            y = np.random.default_rng(random_state).standard_normal(
                (n_samples, self.n_features_in_)
            )
        except (TypeError, ValueError):
            raise InputError(
                f"n_samples is {n_samples!r} and random_state is {random_state!r}. Give a whole "
                "number ≥ 0, and a seed ≥ 0 or a NumPy generator."
            ) from None
        return from_normal(layers, y)

    def interactions(self, count: int = 3) -> list[Interaction]:
        """Return the `count` strongest interactions of two columns, and then those of three."""
        layers = self._layers()
        y = next(sobol_points(self.n_features_in_, _DRAWS_FOR_INTERACTIONS))
        draws = from_normal(layers, y)
        return [found for k in (2, 3) for found in strongest(draws, self.columns, k, count)]

    def to_state(self, write: Callable[[GradientDistribution], Any]) -> dict[str, Any]:
        """Return the fit as plain data, with each distribution as `write` gives it."""
        layers, names = self._layers(), getattr(self, "feature_names_in_", None)
        return {
            "n_columns": self.n_features_in_,
            "columns": None if names is None else list(names),
            "settings": {k: np.asarray(value).item() for k, value in self.get_params().items()},
            "penalty": self.penalty_,
            "outliers": self.outliers_.tolist(),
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
        self.layers_ = tuple(layer_from_state(layer, m, read) for layer in state["layers"])
        self.penalty_, self.outliers_ = float(state["penalty"]), np.array(state["outliers"], int)
        if names is not None:
            if type(names) is not list or [type(name) for name in names] != [str] * m:
                raise InputError(f"'columns' is not a list of {m} names")
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layers_")

    def _layers(self) -> Any:
        check_is_fitted(self)
        return self.layers_

    def _rows(self, X: ArrayLike, reset: bool = False) -> Array:
        with input_errors():
            rows = validate_data(
                self,
                readable(X),
                reset=reset,
                dtype=np.float64,
                order="C",
                ensure_all_finite=False,
                ensure_min_samples=int(reset),
            )
        for i, k in np.argwhere(~np.isfinite(rows))[:1]:
            raise InputError(
                f"row {i} of the column {self.columns[k]} is missing or infinite, counting from 0. "
                "Leave out such rows, or fill them in."
            )
        return rows
