"""Time the redraw of a 200 × 200 density grid at a new parameter value. The limit is 0.1 s.

Each timing starts from the bare number, so it includes the certificate's check.
"""

import sys

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from timing import seconds

import symgeom as sg

LIMIT, ROUNDS = 0.1, 25
MODELS = {
    "arctan model, a slice": sg.models.arctan(),
    "log cosh ridge": sg.GradientModel("(x^2 + y^2)/2 + a*log(cosh(x + y))", ["x", "y"], "a"),
    "log-sum-exp": sg.GradientModel("x^2 + y^2 + a*log(1 + exp(x) + exp(y))", ["x", "y"], "a"),
}


def times(model: sg.GradientModel, render: bool) -> list[float]:
    """Return the seconds for each of some values that the model has not seen."""
    canvas = FigureCanvasAgg(Figure())
    ax = canvas.figure.subplots()

    def redraw(value: float) -> None:
        sg.plots.density(model([value]), size=200, ax=ax)
        if render:
            canvas.draw()

    redraw(0.2)
    values = np.random.default_rng(int(render)).uniform(0.01, 0.38, ROUNDS)
    return [seconds(lambda value=value: redraw(value)) for value in values]


def main() -> int:
    """Print the medians and the worst case, and return 1 if a median is past the limit."""
    print(f"{'':<24}{'grid':>12}{'and pixels':>14}{'slowest':>12}")
    medians = []
    for title, model in MODELS.items():
        grid, whole = times(model, render=False), times(model, render=True)
        medians.append(np.median(whole))
        cells = (1e3 * np.median(grid), 1e3 * medians[-1], 1e3 * max(whole))
        print("{:<24}{:>9.1f} ms{:>11.1f} ms{:>9.1f} ms".format(title, *cells))
    return int(max(medians) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
