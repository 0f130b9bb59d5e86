"""Logistic regression on a generalized mean of linear scores."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from symgeom.errors import InputError
from symgeom.estimators.fitting import input_errors, readable, row_weights
from symgeom.estimators.likelihoods import BernoulliLoss
from symgeom.estimators.quasi_linear import QuasiLinearModel, Rows
from symgeom.numeric.blocks import Array


class QuasiLinearLogisticRegression(ClassifierMixin, QuasiLinearModel):
    """A binary classifier whose log odds are log(mean of exp(τ(bₖ + βₖ·x)))/τ over K blocks.

    For τ > 0 one high score predicts the positive class; for τ < 0 all the scores must be high.

    Parameters
    ----------
    groups : int, list of lists, or dict of lists, optional
        The columns of each block, by position, name or mask. Blocks may overlap, and a column in
        none is not used. A number, by default 2, asks for blocks found by clustering the columns.
    tau : float, "auto", "cv" or list of float
        0 gives logistic regression, and ±inf the largest or the smallest score. "auto" takes the
        best of 0 and ±1 by Akaike's criterion on the penalised likelihood. Of a list, the value
        with the best cross-validated likelihood is used; "cv" is 0, ±1/4, ±1 and ±4.
    alpha : float
        The weight of the penalty against the summed loss; 0 turns it off, and separation is
        then an error. The penalty is the mean over blocks, on standardised columns.
    penalty : {"l2", "l1", "product"}
        "product" adds to L2 the sum of ``|βₖⱼ βₗⱼ|`` over columns j and pairs of blocks, which
        drives each column into one block. With a number of blocks, all start with every column.
    product_alpha : float, optional
        The weight of those products; by default `alpha` times the root of the number of rows.
    generator : Generator or formula, optional
        Any generator on the whole line, in place of the exponential one. `tau` is then unused.
    cv : int or splitter
        The folds that choose τ.
    n_init : int
        The number of starts: the linear fit, and random ones. The likelihood is not concave.
    max_iter : int
    tol : float
        The fit ends when the gradient for each row is this small, or the loss stops falling.
    random_state : int, RandomState, numpy.random.Generator or None

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        The slope of the log odds in each column, averaged over the training rows. At τ = 0 these
        are the coefficients of logistic regression.
    stderr_ : ndarray of shape (1, n_features)
        The standard errors of `coef_`, given τ and the blocks. Under a penalty they are approximate
        posterior deviations. One is NaN for a column that is not in the fit, and infinite for one
        that the data do not determine.
    intercept_ : ndarray of shape (1,)
        With it, the linear function of `coef_` has the log odds' mean over those rows.
    block_coef_ : ndarray of shape (K, n_features)
        The βₖ, in the units of X, and 0 outside a block.
    block_intercept_ : ndarray of shape (K,)
    groups_ : list of lists of int
    block_names_ : list
    tau_ : float or None
    generator_ : Generator
    loglik_ : float
        Without the penalty.
    cv_results_ : dict
        ``"tau"`` and ``"loglik"``, if τ was cross-validated, and otherwise empty.
    classes_, n_rows_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = X.max(axis=1) > 1
    >>> model = QuasiLinearLogisticRegression([[0], [1]], random_state=0).fit(X, y)
    >>> model.predict([[2, -2], [-2, 2], [0, 0]])
    array([ True,  True, False])
    >>> model.block_shares([[2, -2]]).round(2)
    array([[1., 0.]])
    """

    _TITLE, _RATIO = "Quasi-linear logistic regression", "odds ratio"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "QuasiLinearLogisticRegression":
        """Fit to X of shape (n, n_features) and labels y of shape (n,), of two classes.

        A row with the `sample_weight` k counts as k rows.
        """
        with input_errors():
            X, y = validate_data(self, readable(X), y, dtype=np.float64)
            check_classification_targets(y)
        weights = row_weights(sample_weight, len(X))
        classes = np.unique(y[weights > 0])
        if len(classes) == 1:
            raise InputError(
                f"y holds a single class, {classes[0]}, and one class cannot be told from "
                "another. Give rows of two."
            )
        if len(classes) > 2:
            raise InputError(
                f"y holds {len(classes)} classes. Only binary classification is supported. "
                "Wrap the model in scikit-learn's OneVsRestClassifier."
            )
        self.classes_ = classes
        cases = (y == classes[1]).astype(float)
        self._fit(Rows(X, cases, weights, strata=cases).weighted())
        self.coef_, self.intercept_ = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        self.stderr_ = np.atleast_2d(self.stderr_)
        return self

    def _loss(self, rows: Rows) -> BernoulliLoss:
        return BernoulliLoss(rows.outcome, rows.weights)

    def decision_function(self, X: Any) -> Array:
        """Return the log odds of ``classes_[1]``, shape (n,)."""
        return self._predictor(X)

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of `classes_`, shape (n, 2)."""
        return expit(np.outer(self._predictor(X), [-1, 1]))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the log probabilities of `classes_`, shape (n, 2)."""
        return log_expit(np.outer(self._predictor(X), [-1, 1]))

    def predict(self, X: Any) -> Any:
        """Return the more probable class, shape (n,)."""
        is_case = self._predictor(X) > 0
        return self.classes_[is_case.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
