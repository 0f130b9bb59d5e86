"""Time the writing of the explorer's page, and the redraw of its 200 × 200 density in Chromium.

The limits are 1 MB, 3 s and 30 ms. A redraw covers the grid, its pixels, contours and axes.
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
LAST_REDRAW = """new Promise(requestAnimationFrame)
    .then(() => performance.getEntriesByName("density")[0].duration)"""


def redraw(page: Page, value: float) -> float:
    """Return the milliseconds that the density takes at a new value."""
    page.fill(".param input[type=number]", str(value))
    return page.evaluate(LAST_REDRAW)


def main() -> int:
    """Print the figures, and return 1 if one is past its limit."""
    print(f"{'':<24}{'page':>9}{'writing':>10}{'redraw':>11}{'quickest':>11}")
    is_within = True
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for title, model in MODELS.items():
            start = time.process_time()
            html = sg.explore(model).html
            seconds, size = time.process_time() - start, len(html.encode()) / 1000
            page = browser.new_page()
            page.set_content(html)
            times = [redraw(page, value) for value in np.linspace(0.01, 0.38, ROUNDS)]
            page.close()
            cells = title, size, seconds, np.median(times), min(times)
            print("{:<24}{:>6.0f} kB{:>8.2f} s{:>8.1f} ms{:>8.1f} ms".format(*cells))
            is_within &= size < 1000 and seconds < 3 and np.median(times) < 30
    return int(not is_within)


if __name__ == "__main__":
    sys.exit(main())
