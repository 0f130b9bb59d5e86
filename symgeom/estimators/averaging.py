"""Model averaging: a generalized mean of the probabilities that fitted classifiers give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgeom.errors import InputError
from symgeom.means import generalized_mean
from symgeom.means.inversion import EPS
from symgeom.numeric.blocks import Array


def average_classifiers(
    classifiers: Sequence[Any], X: Any, generator: Any = "t", weights: Any = None
) -> Array:
    """Return the generalized mean of the classifiers' probabilities, normalised over the classes.

    Parameters
    ----------
    classifiers : sequence of fitted classifiers
        Each has ``predict_proba``, and all have the same ``classes_``.
    X : array_like of shape (n, n_features)
    generator : Generator or formula
        ``t`` is soft voting, ``log(t)`` the product of experts, and ``Generator.power(-inf)`` lets
        any one veto a class. Probabilities are kept 2.2e-16 away from 0 and 1.
    weights : array_like, optional
        One for each classifier.

    Returns
    -------
    ndarray of shape (n, n_classes)

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> even = DummyClassifier().fit([[0]] * 2, [0, 1])
    >>> sure = DummyClassifier().fit([[0]] * 10, [0] + [1] * 9)
    >>> average_classifiers([even, sure], [[0]], "log(t)")
    array([[0.25, 0.75]])
    """
    if not (classifiers := list(classifiers)):
        raise InputError("there are no classifiers to average. Give at least one.")
    for i, classifier in enumerate(classifiers):
        if not (hasattr(classifier, "predict_proba") and hasattr(classifier, "classes_")):
            raise InputError(f"classifier {i} is not fitted, or has no predict_proba.")
        if not np.array_equal(classifier.classes_, classifiers[0].classes_):
            raise InputError(
                f"classifier {i} has the classes {classifier.classes_}, but the first has "
                f"{classifiers[0].classes_}. Fit them to the same classes."
            )
    votes = np.array([classifier.predict_proba(X) for classifier in classifiers], dtype=float)
    pooled = generalized_mean(votes.clip(EPS, 1 - EPS), generator, weights, axis=0)
    return pooled / pooled.sum(axis=1, keepdims=True)
