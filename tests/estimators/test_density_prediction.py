from pathlib import Path

import numpy as np
import pytest
from scipy import integrate

import symgeom as sg

pytest.importorskip("sklearn")

from symgeom.estimators import GradientDensity

pd = pytest.importorskip("pandas")

LEVELS = [0.05, 0.5, 0.95]


def shares(n, seed):
    rng = np.random.default_rng(seed)
    age = rng.exponential(10, n).round()
    return pd.DataFrame({"share": rng.beta(1 + age / 10, 1), "age": age})


TRAIN, TEST = shares(300, 0), shares(1500, 1)


@pytest.fixture(scope="module")
def density():
    return GradientDensity(bounds={"share": (0, 1), 1: (0, None)}).fit(TRAIN)


def test_all_the_mass_and_all_the_draws_are_within_the_bounds(density):
    t = np.linspace(-25, 25, 251)
    share, age = np.meshgrid(1 / (1 + np.exp(-t)), np.exp(np.linspace(-16, 9, 501)))
    scores = density.score_samples({"share": share.ravel(), "age": age.ravel()})
    assert np.exp(scores) @ (share * (1 - share) * age).ravel() * 0.01 == pytest.approx(1, abs=3e-3)
    draws = density.sample(5000, 0)
    assert (draws > 0).all()
    assert (draws[:, 0] < 1).all()


def test_a_row_at_a_bound_has_a_score_and_one_outside_has_none(density):
    rows = pd.DataFrame({"share": [0, 1, 0.5, 1.01, 0.5], "age": [3, 3, 0, 3, -1e-9]})
    assert np.isfinite(density.score_samples(rows)).tolist() == [True] * 3 + [False] * 2
    with pytest.raises(sg.InputError, match=r"row 3 of the column share.*outside its bounds"):
        density.transform(rows)
    inside = TEST[TEST.age > 0][:20]
    assert density.inverse_transform(density.transform(inside)) == pytest.approx(inside.to_numpy())


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [
        ({"Age": (0, 1)}, "'Age' is not a column"),
        ({"age": (1, 0)}, "bounds of age"),
        ({"age": 0}, "bounds of age"),
        ({"age": (0, 5)}, "column age.*outside its bounds"),
        ({"age": (0, None), 1: (0, None)}, "twice"),
        ([(0, 1)], "Give a mapping"),
    ],
)
def test_bad_bounds_are_named(bounds, cause):
    with pytest.raises(sg.InputError, match=cause):
        GradientDensity(bounds=bounds).fit(TRAIN)


def test_quantiles_cut_the_joint_density_at_their_levels(density):
    found = density.quantiles(pd.DataFrame({"age": [12.0]}), "share", LEVELS)[0]
    t = np.linspace(-25, 25, 10_001)
    share = 1 / (1 + np.exp(-t))
    along = np.exp(density.score_samples({"share": share, "age": 0 * t + 12})) * share * (1 - share)
    mass = integrate.cumulative_simpson(along, initial=0)
    assert np.interp(found, share, mass / mass[-1]) == pytest.approx(LEVELS, abs=1e-5)


def test_intervals_cover_and_ignore_the_columns_own_values(density):
    low, _, high = density.quantiles(TEST, "share", LEVELS).T
    assert 0.86 < TEST.share.between(low, high).mean() < 0.94
    spoilt = TEST[:5].assign(share=["x", None, 7, -1, np.inf])
    assert density.quantiles(spoilt, 0, 0.05).ravel() == pytest.approx(low[:5])
    with pytest.raises(sg.InputError, match="between 0 and 1"):
        density.quantiles(TEST, "share", [5, 95])


def test_frames_are_matched_by_name(density):
    other = TEST[["age", "share"]][:9].assign(note="text")
    assert (density.score_samples(other) == density.score_samples(TEST[:9])).all()
    with pytest.raises(sg.InputError, match="no columns named 'age'"):
        density.score_samples(TEST[["share"]])


def test_a_saved_copy_keeps_its_bounds_and_quantiles(density, tmp_path):
    sg.save(density, tmp_path / "m.json")
    copy = sg.load(tmp_path / "m.json")
    assert copy.bounds == {"share": (0, 1), "age": (0, np.inf)}
    assert (copy.quantiles(TEST[:3], 1, LEVELS) == density.quantiles(TEST[:3], 1, LEVELS)).all()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_density_of_format_1_has_quantiles():
    old = sg.load(Path(__file__).parents[1] / "io/data/density-v1.json")
    rows = old.sample(2000, 0)
    grid = np.linspace(*np.mean(rows[:, 0]) + np.array([-9, 9]) * np.std(rows[:, 0]), 4001)
    line = np.where(np.arange(rows.shape[1]) == 0, grid[:, np.newaxis], rows[0])
    mass = integrate.cumulative_simpson(np.exp(old.score_samples(line)), initial=0)
    found = old.quantiles(rows[:1], 0, LEVELS)[0]
    assert np.interp(found, grid, mass / mass[-1]) == pytest.approx(LEVELS, abs=1e-3)


def test_labels_that_are_not_text_are_names_too():
    table = TRAIN[:40].set_axis([2020, 2021], axis=1)
    fitted = GradientDensity(order=1, bounds={2020: (0, 1)}).fit(table)
    assert fitted.score(table[[2021, 2020]]) == fitted.score(table)
    with pytest.raises(sg.InputError, match="name of one column and the position of another"):
        GradientDensity(bounds={1: (0, 1)}).fit(table.set_axis([1, 0], axis=1))
    with pytest.raises(sg.InputError, match="2 columns named 'a'"):
        GradientDensity().fit(table.set_axis(["a", "a"], axis=1))
    numbered = pd.DataFrame(table.to_numpy())
    with pytest.raises(sg.InputError, match="only by position"):
        fitted.set_params(bounds=None).fit(numbered).score(numbered[[1, 0]])


def test_normal_scores_and_records_are_matched_by_name(density):
    rows = TEST[TEST.age > 0][:3]
    scores = pd.DataFrame(density.transform(rows), columns=rows.columns)
    assert density.inverse_transform(scores[["age", "share"]]) == pytest.approx(rows.to_numpy())
    assert density.score(rows[["age", "share"]].to_records()) == density.score(rows)


@pytest.mark.slow
def test_a_short_wide_table_of_noise_has_far_quantiles_and_no_determined_column():
    X = np.random.default_rng(0).normal(size=(62, 30))
    fitted = GradientDensity().fit(X)
    assert fitted.determined_ == []
    assert (np.diff(fitted.quantiles(X[:2], 0, [1e-12, 0.5, 1 - 1e-12])) > 0).all()
