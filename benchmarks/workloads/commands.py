"""Each command from a cold start, and the redraw of a density."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from timing import Row, medians, timed

import symgeom as sg

_RIDGE = '"x^2/2 + c*log(cosh(x))"'
_TWO = '"a*x^2/2 + b*y^2/2 + c*log(cosh(x + y))"'

# A title, the arguments, and what the output must hold. Each may use the files of those before it.
_COMMANDS = [
    ("`--help`", "--help", "verify"),
    ("`explore`", "explore", "Converged"),
    ("`explore --plot`", f"explore {_RIDGE} --plot ridge.png", "Converged"),
    ("`verify`", 'verify "Sum(k, (k, 1, n))" "n*(n + 1)/2"', "proved"),
    ("`check`, two steps", "check notes.tex", "proved"),
    ("`location`", 'location "(1 + x^2/5)^-3"', "verdict"),
    ("`export --to c`", f"export {_RIDGE} --to c", "logpdf"),
    ("`fit`, 500 rows of 2", "fit table.csv -o density.json", "Held-out gain"),
    ("`sample` of that density", "sample density.json", "x,y"),
    ("`score` under that density", "score density.json table.csv", "501,"),
    ("`fit --potential`", f"fit table.csv --potential {_TWO} -o model.json", "Converged"),
    ("`sample`, 1e6 rows", "sample model.json -n 1000000 -o long.csv", ""),
    ("`score`, 1e6 rows", "score model.json long.csv", "1000001,"),
    ("`fit --potential`, 1e6 rows", f"fit long.csv --potential {_TWO}", "Converged"),
]
_POTENTIALS = {
    "a log-cosh ridge": "(x^2 + y^2)/2 + a*log(cosh(x + y))",
    "log-sum-exp": "x^2 + y^2 + a*log(1 + exp(x) + exp(y))",
}


def cold() -> Iterator[Row]:
    settings = os.environ | {"PYTHONPATH": str(Path(sg.__file__).parents[1])}
    with tempfile.TemporaryDirectory() as folder:
        rows = np.random.default_rng(0).logistic(size=(500, 2)) @ [[1, -0.4], [0, 1]]
        np.savetxt(Path(folder, "table.csv"), rows, "%.5f", ",", header="x,y", comments="")
        Path(folder, "notes.tex").write_text(r"\[ (a + b)^2 = (a + b)(a + b) = a^2 + 2ab + b^2 \]")
        for title, arguments, expected in _COMMANDS:
            words = [sys.executable, "-m", "symgeom", *shlex.split(arguments)]
            taken, output = timed(partial(subprocess.check_output, words, cwd=folder, env=settings))
            assert expected.encode() in output, output[:1000]
            yield Row(f"symgeom {title}", taken)


def redraw() -> Iterator[Row]:
    """Each timing starts from a bare new value, so it includes the certificate's check."""
    models = {name: sg.GradientModel(psi, "x y", "a") for name, psi in _POTENTIALS.items()}
    rng = np.random.default_rng(0)
    for name, model in ({"the arctan model": sg.models.arctan()} | models).items():
        canvas = FigureCanvasAgg(Figure())
        ax = canvas.figure.subplots()

        def draw(model: sg.GradientModel = model, ax: object = ax) -> None:
            sg.plots.density(model([rng.uniform(0.01, 0.38)]), size=200, ax=ax)
            ax.figure.canvas.draw()

        draw()
        taken = medians({name: draw}, 15)[name]
        yield Row(f"redraw of a 200 × 200 density with its pixels, {name}", taken, target=0.1)


WORKLOADS = {"cold": cold, "redraw": redraw}
