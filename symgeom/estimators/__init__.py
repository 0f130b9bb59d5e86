"""Estimators that follow scikit-learn. They need the ``learn`` extra."""

from symgeom.errors import require

require("sklearn", "learn")

from symgeom.estimators.averaging import average_classifiers  # noqa: E402
from symgeom.estimators.clustering import GeneralizedMeanClustering  # noqa: E402
from symgeom.estimators.cox import QuasiLinearCox  # noqa: E402
from symgeom.estimators.density import GradientDensity  # noqa: E402
from symgeom.estimators.logistic import QuasiLinearLogisticRegression  # noqa: E402
from symgeom.estimators.mixed_loss import MixedLossRegressor  # noqa: E402

__all__ = [
    "GeneralizedMeanClustering",
    "GradientDensity",
    "MixedLossRegressor",
    "QuasiLinearCox",
    "QuasiLinearLogisticRegression",
    "average_classifiers",
]
