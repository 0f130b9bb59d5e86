"""The accuracy of the quasi-linear estimators, beside their linear peers.

Run ``python benchmarks/quasi_linear.py``.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from symgeom.estimators import QuasiLinearLogisticRegression


def mixture(rows: int, blocks: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unit normals in which each case is shifted by 2 in the first column of one block."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, blocks.size)), rng.integers(2, size=rows)
    X[np.arange(rows), rng.choice(blocks[:, 0], rows)] += 2 * y
    return X, y


def mixture_accuracy() -> None:
    blocks = np.arange(4).reshape(2, 2)
    train, (X, y) = mixture(2000, blocks, 0), mixture(500_000, blocks, 1)
    print("Held-out AUC on the mixture")
    print(f"  {roc_auc_score(y, np.logaddexp(2 * X[:, 0], 2 * X[:, 2])):.4f}  Bayes rule")
    for name, model in {
        "logistic regression": LogisticRegression(),
        "defaults": QuasiLinearLogisticRegression(random_state=0),
        "given blocks, tau=1": QuasiLinearLogisticRegression(blocks, 1, random_state=0),
    }.items():
        print(f"  {roc_auc_score(y, model.fit(*train).decision_function(X)):.4f}  {name}")


def cancer_accuracy() -> None:
    X, y = load_breast_cancer(return_X_y=True)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    thirds = np.arange(30).reshape(3, 10)  # the means, standard errors and worst values
    print("Cross-validated AUC on the breast-cancer table")
    for name, model in {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
        "defaults": QuasiLinearLogisticRegression(random_state=0),
        "the table's three blocks": QuasiLinearLogisticRegression(thirds, random_state=0),
        "three blocks, tau=1": QuasiLinearLogisticRegression(thirds, 1, random_state=0),
        "found blocks, tau=1": QuasiLinearLogisticRegression(2, 1, random_state=0),
    }.items():
        print(f"  {cross_val_score(model, X, y, cv=folds, scoring='roc_auc').mean():.4f}  {name}")


if __name__ == "__main__":
    mixture_accuracy()
    cancer_accuracy()
