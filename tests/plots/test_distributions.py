import io

import matplotlib
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symgeom as sg
from symgeom import plots

A, B = np.array([[2.0, 0.6], [0.6, 1.0]]), np.array([1.0, -3.0])
NORMAL = stats.multivariate_normal(-np.linalg.solve(A, B), np.linalg.inv(A @ A))


@pytest.fixture(scope="module")
def normal():
    return sg.models.gaussian(2)([2, 0.6, 1, *B])


@pytest.fixture(scope="module")
def arctan():
    return sg.models.arctan()(epsilon=0.35)


def pixels(ax):
    """Return the centres of the pixels of the image, and its values."""
    (image,) = ax.images
    values, (left, right, bottom, top) = image.get_array(), image.get_extent()
    x = np.linspace(left, right, 2 * values.shape[1] + 1)[1::2]
    y = np.linspace(bottom, top, 2 * values.shape[0] + 1)[1::2]
    assert image.origin == "lower"
    return np.stack(np.meshgrid(x, y), axis=-1), np.asarray(values)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_each_pixel_has_the_density_of_its_place(normal, order, ax):
    assert plots.density(normal, order, ax=ax) is ax
    places, values = pixels(ax)
    np.testing.assert_allclose(values, NORMAL.pdf(places[..., order]), rtol=1e-8)
    assert values.mean() * np.ptp(ax.get_xlim()) * np.ptp(ax.get_ylim()) > 0.99


def test_a_new_slice_replaces_the_last(arctan, ax):
    plots.density(arctan, ax=ax)
    assert ax.get_title() == "density at x3 = 0"
    plots.density(arctan, ["x3", "x1"], at={"x2": 1}, limits=[(-1, 2), (0, 3)], size=4, ax=ax)
    places, values = pixels(ax)
    np.testing.assert_allclose(places[1, 3], [2, 1])
    assert values[1, 3] == pytest.approx(arctan.pdf([1, 1, 2]))


def test_a_curve_resolves_a_peak_that_is_narrower_than_the_grid(ax):
    spiked = sg.GradientModel("x^2/2 + log(cosh(5000*x))/5000", "x")()
    x, p = plots.density(spiked, ax=ax).lines[0].get_data()
    assert p.max() == pytest.approx(spiked.pdf(0), rel=0.01)
    assert x[p.argmax()] == pytest.approx(0, abs=1e-5)


def test_marginals_of_a_normal_are_normal(normal, ax):
    heights, edges, _ = plots.marginal(normal, "x2", ax=ax).patches[0].get_data()
    exact = stats.norm(NORMAL.mean[1], np.sqrt(NORMAL.cov[1, 1])).pdf
    np.testing.assert_allclose(heights, exact((edges[1:] + edges[:-1]) / 2), atol=0.025)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), exact(ax.lines[0].get_xdata()), atol=0.005)
    places, values = pixels(plots.marginal(normal, [0, 1], ax=ax))
    np.testing.assert_allclose(values, NORMAL.pdf(places), atol=0.05)


def test_the_correlation_of_the_arctan_model_follows_the_third_sign(arctan, ax):
    plots.conditional_scatter(arctan, given="x1", ax=ax)
    above, below = (np.corrcoef(dots.get_offsets().T)[0, 1] for dots in ax.collections)
    assert min(above, -below) > 0.35
    assert ax.get_legend_handles_labels()[1][1] == f"x1 < 0: r = {below:.2f}"
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x3")


def test_g_straightens_the_transport_grid(normal, ax):
    images = [
        line.get_xydata() @ A + B for line in plots.transport_grid(normal, lines=3, ax=ax).lines
    ]
    for k, image in enumerate(images):
        np.testing.assert_allclose(image[:, k // 3], 3 * (k % 3 - 1), atol=1e-9)
        assert np.ptp(image[:, 1 - k // 3]) == pytest.approx(6)


def test_in_one_variable_the_transport_is_the_graph_of_g(ax):
    x, g = plots.transport_grid(sg.GradientModel("cosh(x)", "x")(), ax=ax).lines[0].get_data()
    np.testing.assert_allclose(g, np.sinh(x), atol=1e-9)


def test_a_second_image_replaces_the_contours_and_the_colour_bar(arctan, ax):
    for x3 in (0, 1):
        plots.density(arctan, at={"x3": x3}, size=40, ax=ax)
    (contours,), (bar,) = ax.collections, ax.child_axes
    assert bar.get_ylim() == pytest.approx((0, ax.images[0].get_array().max()))
    on_line = contours.get_paths()[3].vertices
    heights = arctan.pdf(np.c_[on_line, np.ones(len(on_line))])
    np.testing.assert_allclose(heights, contours.levels[3], rtol=0.15)


def test_names_stay_text():
    names = [r"$\nosuch{$", "cost in $ or $", "_hidden"]
    x, a = list(map(sp.Symbol, names)), sp.Symbol("$a^$")
    model = sg.GradientModel(a * sum(v**2 for v in x), x, [a])
    fit = model.fit(rows := model([1]).sample(50, rng=0))
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.overview(fit.distribution, fit, data=rows).savefig(file, format="svg")
    assert all(shown in file.getvalue() for shown in [*names, ">$a^$ = "])


def test_without_axes_a_picture_opens_a_figure(normal):
    from matplotlib import pyplot

    with matplotlib.rc_context({"backend": "agg"}):
        figure = plots.density(normal, "x1").figure
    assert pyplot.gcf() is figure
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("draw", "options", "cause"),
    [
        (plots.density, {"variables": "y"}, "'y' is not one of the variables"),
        (plots.density, {"variables": [0, 0]}, "each once"),
        (plots.density, {"at": {"x1": 0}}, "on an axis"),
        (plots.density, {"at": {"x3": np.nan}}, "finite number"),
        (plots.density, {"limits": (1, -1)}, "low, high"),
        (plots.density, {"size": 10**6}, "from 2 to 2000"),
        (plots.conditional_scatter, {"variables": [0, 1], "given": 1}, "three different"),
        (plots.conditional_scatter, {"threshold": 40}, "Move the threshold"),
        (plots.conditional_scatter, {"side": "up"}, "'above'"),
    ],
)
def test_bad_options_name_the_cause(arctan, draw, options, cause, ax):
    with pytest.raises(sg.InputError, match=cause):
        draw(arctan, **options, ax=ax)


def test_a_model_without_values_is_told_to_take_some(arctan, ax):
    with pytest.raises(sg.InputError, match="Call a model with values"):
        plots.marginal(arctan.model, ax=ax)


@pytest.fixture(scope="module")
def cauchy():
    """Three independent Cauchy variables with median 5 and scale 1/2."""
    reference = sg.Reference("1/(pi*(1 + (t - 10)^2))", "t")
    return sg.GradientModel("x^2 + y^2 + z^2", "x y z", reference=reference)()


@pytest.mark.parametrize("draw", [plots.density, plots.marginal, plots.conditional_scatter])
def test_the_view_holds_the_bulk_of_heavy_tails(cauchy, draw, ax):
    low, high = draw(cauchy, ax=ax).get_xlim()
    assert 0.85 < np.diff(stats.cauchy(5, 0.5).cdf([low, high])) < 0.95


def test_the_transport_of_one_variable_is_g_under_any_reference(cauchy, ax):
    x, g = plots.transport_grid(cauchy, "x", ax=ax).lines[0].get_data()
    np.testing.assert_allclose(g, 2 * x)
    assert g.mean() == pytest.approx(10)


def test_a_conditional_density_is_drawn_at_one_row(ax):
    dist = sg.GradientModel("x*log(x) - x - z*x", "x", support=(0, None), covariates="z")()
    x, y = plots.density(dist, given=1, ax=ax).lines[0].get_data()
    assert y == pytest.approx(stats.lognorm(1, scale=np.e).pdf(x))
    assert ax.get_title() == "density, given z = 1"
    with pytest.raises(sg.InputError, match="one row of covariates"):
        plots.marginal(dist, given=[1, 2], ax=ax)


def test_the_contours_of_a_narrow_marginal_lie_at_their_levels(ax):
    dist = sg.GradientModel("(x^2 + y^2)/4 + log(cosh(x - 3*y))", "x y")()
    plots.marginal(dist, ["x", "y"], ax=ax)
    (contours,) = ax.collections
    heights = dist.pdf(contours.get_paths()[3].vertices)
    assert np.median(heights) == pytest.approx(contours.levels[3], rel=0.25)
