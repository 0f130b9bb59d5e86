"""The page in headless Chromium. Each test fails on a request or on a message in the console."""

import shutil

import numpy as np
import pytest
import sympy as sp

import symgeom as sg

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
slow = pytest.mark.slow

SCREEN = {"width": 1000, "height": 1700}  # a frame that is out of sight is not drawn
UNIT = sp.Interval(0, 1)
RIDGES = "(x^2 + y^2)/2 + a*log(cosh(x + y)) + b*atan(x - y)"
MODELS = {
    "ridges": lambda: sg.GradientModel(RIDGES, "x y", "a b")(a=-0.3, b=0.5),
    "arctan": lambda: sg.models.arctan()(epsilon=0.2),
    "no parameter": lambda: sg.GradientModel("cosh(x)", "x")(),
    "square": lambda: sg.GradientModel(
        "(x^2 + y^2)/2 - t*cos(pi*x)*cos(pi*y)/pi^2",
        "x y",
        "t",
        reference=sg.Reference("1", "u", UNIT),
        support=UNIT,
    )(t=0.5),
    "covariate": lambda: sg.GradientModel("s*y^2/2 - (a + b*z)*y", "y", "s a b", covariates="z")(
        s=2, a=1, b=-1
    ),
    "kinked reference": lambda: sg.GradientModel(
        "a*x^2/2 + b*x", "x", "a b", reference=sg.Reference("exp(-abs(y))/2", "y")
    )(a=2, b=1),
    "arrays": lambda: sg.GradientModel(
        "Sum(x[i]^2/2 + c[i]*log(cosh(x[i])), (i, 1, n))", "x[n]", "c[n]"
    ).bind(n=4)(c=[1, 2, -0.5, 0]),
    "matrix condition": lambda: sg.models.gaussian(3)([2, 0.5, 0, 1, 0.2, 1, 0, 1, -1]),
}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"], timeout=0)


@pytest.fixture
def visit(browser, tmp_path):
    path, page, events = tmp_path / "page.html", browser.new_page(viewport=SCREEN), []
    page.set_default_timeout(300_000)
    for kind in "console", "pageerror", "dialog":
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda request: events.append(request.url))

    def load(source):
        html = source if isinstance(source, str) else sg.explore(source).html
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return settled(page)

    yield load
    page.close()
    assert events == [path.as_uri()]


def settled(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    page.locator("[aria-busy=true]").wait_for(state="detached")
    return page


def picture(page, name):
    return page.locator(f"#{name} canvas").evaluate("canvas => canvas.toDataURL()")


def verdict_at(page, **values):
    for name, value in values.items():
        page.get_by_label(f"Value of {name}", exact=True).fill(str(value))
    return settled(page).inner_text("#verdict")


def test_a_slider_moved_by_keyboard_changes_the_picture(visit):
    page = visit(sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c"))
    before = picture(page, "density")
    page.get_by_role("slider", name="c").press("ArrowRight")
    assert picture(settled(page), "density") != before
    assert float(page.get_by_label("Value of c").input_value()) > 1
    assert page.inner_text(".param small") == "certified above −1"
    page.get_by_role("slider", name="c").press("Home")
    assert settled(page).inner_text("#density h3") == "Where convexity fails"


@slow
@pytest.mark.parametrize("name", MODELS)
def test_the_page_has_the_log_density_of_the_library(visit, name):
    dist = MODELS[name]()
    given = np.full((20, 1), 0.7) if dist.model.covariates else None
    x = dist.sample(20, rng=0, given=given)
    rows, page = x if given is None else np.hstack([x, given]), visit(dist)
    found = page.evaluate("rows => rows.map(x => model.logpdf(x, data.values))", rows.tolist())
    np.testing.assert_allclose(found, dist.logpdf(x, given=given), rtol=1e-12, atol=1e-12)
    assert page.inner_text("#verdict") == "Admissible."
    assert "no x was found" not in page.inner_text("#sample")
    page.set_viewport_size({"width": 360, "height": 700})
    assert settled(page).evaluate("document.documentElement.scrollWidth") <= 360


@slow
@pytest.mark.parametrize("name", ["ridges", "arrays", "matrix condition"])
def test_the_page_has_the_condition_of_the_certificate(visit, name):
    dist = MODELS[name]()
    trials = dist.values + np.random.default_rng(0).normal(0, 0.6, (60, len(dist.values)))
    test = "trials => trials.map(u => algebra.holds(u).every(Boolean))"
    found = visit(dist).evaluate(test, trials.tolist())
    assert found == [dist.model.feasible_set.contains(u) for u in trials]
    assert 5 < sum(found) < 55


@slow
def test_convexity_is_refuted_just_past_the_end_of_the_range_and_off_the_slice(visit):
    page = visit(sg.models.arctan())  # it is convex for |epsilon| < 2√3/9 = 0.3849
    assert verdict_at(page, epsilon=0.384) == "Admissible."
    assert verdict_at(page, epsilon=0.386) == "Not convex."
    assert page.locator(".part.fails").count() == 1


@slow
def test_a_condition_that_is_only_sufficient_refutes_nothing(visit):
    # G = 1 - a (cos x + cos 2x) stays positive down to a = -8/9.
    page = visit(sg.GradientModel("x^2/2 + a*cos(x) + b*cos(2*x)/4", "x", "a b")(a=0.1, b=0.1))
    assert verdict_at(page, a=-0.7, b=-0.7) == "Not certified."
    assert verdict_at(page, a=-1, b=-1) == "Not convex."


@slow
def test_the_three_paths_reach_the_optimum_from_a_click(visit):
    page = visit(dist := MODELS["ridges"]())
    before = picture(page, "likelihood")
    page.click("#likelihood canvas")
    assert picture(page, "likelihood") != before
    keys = page.locator(".key").all_inner_texts()
    assert [key[0] for key in keys if "stopped" not in key] == ["e", "m", "g"]
    ends = "Object.values(METHODS).map(how => scoringPath([1, -0.3], how).points.at(-1))"
    estimate = dist.model.fit(page.evaluate("surface.rows")).distribution.values
    np.testing.assert_allclose(page.evaluate(ends), [estimate] * 3, atol=1e-3)


@slow
def test_another_pair_and_another_slice_change_the_picture(visit):
    page = visit(MODELS["arctan"]())
    first = picture(page, "density")
    verdict_at(page, x3=1)
    second = picture(page, "density")
    page.locator("#variable-pair select").first.select_option("x3")
    assert len({first, second, picture(settled(page), "density")}) == 3
    assert page.inner_text("#density h3").startswith("Density at x1 = ")


@slow
def test_two_pages_in_a_notebook_work_apart_and_copy(visit):
    model = sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c")
    page = visit("<textarea></textarea>" + sg.explore(model)._repr_html_() * 2)
    first, second = (settled(frame) for frame in page.frames[1:])
    assert (verdict_at(first, c=-2), second.inner_text("#verdict")) == (
        "Not convex.",
        "Admissible.",
    )
    first.get_by_text("Copy LaTeX").first.click()
    page.press("textarea", "ControlOrMeta+v")
    assert page.input_value("textarea") == model.derivation().sections[0].latex()


@slow
def test_names_stay_text(visit):
    x, c = "</script>", "<img src=x onerror=alert(1)>"
    page = visit(sg.GradientModel(f"`{x}`^2/2 + `{c}`*log(cosh(`{x}`))", [x], [c]))
    assert verdict_at(page, **{c: -2}) == "Not convex."
    assert f"{x} = " in page.inner_text("#why")
    assert page.locator("img").count() == 0
