"""The exported density of a table, against the library's own layers."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgeom as sg
from symgeom.estimators import GradientDensity
from symgeom.estimators.densities.layers import ShearedTails, Tails, log_density

SAVED = Path(__file__).parents[1] / "io" / "data"


@cache
def fitted():
    rng = np.random.default_rng(0)
    share = rng.beta(1, 2, 80).round(2)
    X = np.c_[share, rng.lognormal(share), 1e9 + rng.standard_t(3, 80)]
    return GradientDensity(bounds={0: (0, 1), 1: (0, None)}).fit(X), X


@pytest.mark.parametrize("target", ["c", "js", "numpy"])
def test_a_density_keeps_its_bounds_and_tails(load):
    density, X = fitted()
    edges = [[0, 1, 1e9], [1, 0, 1e9], [0.5, 1e30, -1e12], [1.1, 1, 1e9], [0.5, -1, 1e9]]
    points = np.vstack([X[:10], edges])
    found = np.asarray(load(density).logpdf([*points.tolist(), [np.nan, 1, 1]]))
    assert_allclose(found, [*density.score_samples(points), np.nan], rtol=1e-11)


def test_a_density_has_gradients(load, gradients):
    density, X = fitted()
    points = X[(X[:, 0] > 0) & (X[:, 0] < 1)][:5]
    found = gradients(load(density).logpdf, points, [])[0]
    logpdf, h = density.score_samples, 2.0**-20
    differences = [
        (logpdf(points + step) - logpdf(points - step)) / 2 / h for step in h * np.eye(3)
    ]
    assert_allclose(found, np.transpose(differences), 1e-5, 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "version"), [("c", 1), ("numpy", 2)])
def test_the_layers_of_older_files_export(load, version):
    density = sg.load(SAVED / f"density-v{version}.json")
    m, rng = density.n_features_in_, np.random.default_rng(0)
    sizes = [np.outer([-1, 1], np.ones(m)), *rng.uniform(0.5, 2, (4, 2, m))]
    density.layers_ += (Tails(*sizes), ShearedTails(*sizes, np.eye(m) + np.tri(m, k=-1) / 3))
    points = density.inverse_transform(2 * rng.normal(size=(10, m)))
    assert_allclose(load(density).logpdf(points), log_density(density.layers_, points), 1e-10)


def test_an_unfitted_density_is_refused():
    with pytest.raises(sg.InputError, match="not fitted"):
        sg.export(GradientDensity(), "c")
