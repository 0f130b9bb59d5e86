"""`GradientDensity` beside scikit-learn's Gaussian mixture, and saving and loading."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture
from timing import Row, medians, timed

import symgeom as sg
from symgeom.estimators import GradientDensity

PEER = "GaussianMixture, sized by BIC"


def _table(n: int, m: int) -> np.ndarray:
    """Return skewed columns with curved dependence."""
    z = np.random.default_rng([n, m]).normal(size=(n, m))
    z[:, 1:] += np.sin(2 * z[:, :-1]) + z[:, :-1] / 2
    z[:, ::2] = np.exp(z[:, ::2] / 2)
    return z


def _mixture(rows: np.ndarray) -> GaussianMixture:
    """Double the components for as long as BIC improves."""
    best, least = None, np.inf
    for count in 2 ** np.arange(8):
        fitted = GaussianMixture(count, random_state=0).fit(rows)
        if (criterion := fitted.bic(rows)) > least:
            break
        best, least = fitted, criterion
    return best


def _density(n: int, m: int, asked: int) -> Iterator[Row]:
    """The models differ, so each row of the fit gives their held-out scores instead of agreeing."""
    train, test = np.split(_table(n + asked, m), [n])
    GradientDensity().fit(train[:20, :1])  # compiles the ridges
    ours, density = timed(lambda: GradientDensity().fit(train))
    theirs, mixture = timed(lambda: _mixture(train))
    lead = density.score(test) - mixture.score(test)
    assert lead > 0
    size = density.layers_[-1].size
    note = f"{lead:.2f} nats a row better, with {size} components for {mixture.n_components}"
    yield Row(f"`GradientDensity.fit`, {n:,} × {m}", ours, PEER, theirs, note=note)
    for name, argument in (("score_samples", test), ("sample", asked)):
        jobs = {"": getattr(density, name), PEER: getattr(mixture, name)}
        times = medians({key: partial(job, argument) for key, job in jobs.items()}, 3)
        yield Row(f"then `{name}`, {asked:,} rows", times[""], PEER, times[PEER])

    rows = test[:1000]
    taken, found = timed(lambda: density.quantiles(rows, 1, [0.05, 0.95]))
    covered = np.mean((found[:, 0] < rows[:, 1]) & (rows[:, 1] < found[:, 1]))
    yield Row("then two `quantiles`, 1,000 rows", taken, note=f"they cover {covered:.0%} for 90%")
    taken, image = timed(lambda: density.transform(rows))
    yield Row("then `transform`, 1,000 rows", taken)
    taken, back = timed(lambda: density.inverse_transform(image))
    np.testing.assert_allclose(back, rows, atol=1e-6)
    yield Row("then `inverse_transform`, 1,000 rows", taken)
    yield from _saved("that density", density, lambda model: model.score_samples(rows))


def _saved(title: str, model: object, answer: object) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        saving, _ = timed(lambda: sg.save(model, path))
        loading, loaded = timed(lambda: sg.load(path))
        np.testing.assert_allclose(answer(loaded), answer(model), rtol=1e-12)
        yield Row(f"`save` {title}", saving, note=f"{path.stat().st_size / 1e3:,.0f} kB")
        yield Row(f"`load` {title}", loading)


def saved() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    ridges = (
        f"c{k}*log(cosh({a:.3f}*x + {b:.3f}*y))" for k, (a, b) in enumerate(rng.random((200, 2)))
    )
    large = sg.GradientModel(
        "(x^2 + y^2)/2 + " + " + ".join(ridges), "x y", [f"c{k}" for k in range(200)]
    )
    for title, dist in {
        "the arctan model": sg.models.arctan()(epsilon=0.2),
        "200 ridges": large(rng.random(200)),
    }.items():
        point = np.ones(len(dist.model.variables))
        yield from _saved(title, dist, lambda model, point=point: model.logpdf(point))


WORKLOADS = {
    "small": partial(_density, 500, 3, 1000),
    "large": partial(_density, 20_000, 7, 50_000),
    "saved": saved,
}
