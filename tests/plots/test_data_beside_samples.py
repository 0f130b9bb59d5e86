import io

import numpy as np
import pytest

from symgeom.errors import InputError
from symgeom.plots.tables import data_beside_samples

pytest.importorskip("matplotlib")

DATA, SAMPLES = np.random.default_rng(0).normal(size=(2, 50, 2))


def test_mirrored_panels_show_data_and_samples_on_the_same_axes():
    figure = data_beside_samples(DATA, SAMPLES, [r"$\notmath{$", "b"])
    _, above, below, _ = figure.axes
    for ax, rows in ((below, DATA), (above, SAMPLES)):
        assert sorted(ax.collections[0].get_offsets().tolist()) == sorted(rows.tolist())
    assert above.axis() == below.axis()
    figure.savefig(io.BytesIO())  # a name that was read as markup would fail here


def test_a_far_outlier_does_not_set_the_axes():
    data = np.vstack([DATA, DATA, [1e6, 0]])
    assert data_beside_samples(data, SAMPLES, "ab").axes[0].get_xlim()[1] < 10


def test_a_heavy_tail_does_not_squeeze_the_data_into_one_bin():
    data, samples = np.random.default_rng(0).lognormal(0, 3, (2, 400, 1))
    shares = data_beside_samples(data, samples, "a").axes[0].patches[0].get_data().values
    assert shares.max() < 0.4


def test_draws_outside_the_axes_are_missing_from_the_histogram():
    samples = np.vstack([DATA, DATA + 100])
    data, model = data_beside_samples(DATA, samples, "ab").axes[0].patches
    assert model.get_data().values == pytest.approx(data.get_data().values / 2)


def test_the_shapes_must_fit_the_names():
    with pytest.raises(InputError, match=r"\(n, 3\)"):
        data_beside_samples(DATA, SAMPLES, "abc")
