"""Time the writing of the explorer's page, and the redraw of its 200 × 200 density in Chromium.

The limits are 1 MB, 3 s and 30 ms of CPU. A redraw covers the grid, its pixels, contours and axes.
"""

import shutil
import sys
import time

import numpy as np
from playwright.sync_api import Page, sync_playwright

import symgeom as sg

ROUNDS = 25
MODELS = {
    "arctan model, a slice": sg.models.arctan(),
    "log cosh ridge": sg.GradientModel("(x^2 + y^2)/2 + a*log(cosh(x + y))", "x y", "a"),
    "log-sum-exp": sg.GradientModel("x^2 + y^2 + a*log(1 + exp(x) + exp(y))", "x y", "a"),
}
REDRAW = """value => {
    state.values[0] = value;
    drawDensity(plots.density);
    plots.density.pen.getImageData(0, 0, 1, 1);  // so that the canvas is painted now
}"""


def redraw(page: Page) -> float:
    """Return the mean milliseconds of the page's thread for the density at a new value."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def clock() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

    start = clock()
    for value in np.linspace(0.01, 0.38, ROUNDS):
        page.evaluate(REDRAW, value)
    return 1000 * (clock() - start) / ROUNDS


def main() -> int:
    """Print the figures, and return 1 if one is past its limit."""
    print(f"{'':<24}{'page':>9}{'writing':>10}{'redraw':>11}")
    is_within = True
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        for title, model in MODELS.items():
            start = time.process_time()
            html = sg.explore(model).html
            seconds, size = time.process_time() - start, len(html.encode()) / 1000
            page = browser.new_page()
            page.set_content(html)
            page.wait_for_selector(".key")
            milliseconds = redraw(page)
            page.close()
            print(f"{title:<24}{size:>6.0f} kB{seconds:>8.2f} s{milliseconds:>8.1f} ms")
            is_within &= size < 1000 and seconds < 3 and milliseconds < 30
    return int(not is_within)


if __name__ == "__main__":
    sys.exit(main())
