"""The figures of the ledger. They need matplotlib, from the ``app`` extra."""

from pathlib import Path

import numpy as np
import sympy as sp
from matplotlib.figure import Figure

import symgeom as sg
from derivations.sei.examples import location
from derivations.sei.introduction import ARCTAN

_COLOURS = {"e": "#1f5fa8", "m": "#d9730d", "g": "#2a8a4a"}


def figure_1() -> Figure:
    """Sei's Figure 1: one sample of (x₁, x₂), whole and split by the sign of x₃."""
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    whole, *halves = axes = figure.subplots(1, 3, sharex=True, sharey=True)
    dist, n = ARCTAN(epsilon=0.35), 6000
    x1, x2, _ = dist.sample(n, rng=0).T
    whole.scatter(x1, x2, s=7, alpha=0.5, linewidths=0, color="0.35")
    whole.set(xlabel="x1", ylabel="x2", xlim=(-4.5, 4.5), ylim=(-4.5, 5))
    whole.spines[["top", "right"]].set_visible(False)
    for ax, side in zip(halves, ("above", "below"), strict=True):
        sg.plots.conditional_scatter(dist, threshold=0, side=side, n=n, rng=0, ax=ax)
    for ax, title in zip(axes, (f"(a) all {n:,} draws", "(b) x3 > 0", "(c) x3 < 0"), strict=True):
        ax.set(title=title, aspect="equal")
    return figure


def relative_steps() -> Figure:
    """Δu/u by quadrature and by its series, for the three methods under four tails."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    u = np.geomspace(0.5, 1000, 60)
    names = ("quartic", "power 3/2", "logistic", "Student 5")
    for ax, name in zip(figure.subplots(2, 2, sharex=True, sharey=True).flat, names, strict=True):
        model = location(name)
        ax.axhspan(-2, 0, color="0.93", label="a step comes closer")
        for kind, colour in _COLOURS.items():
            ax.plot(u, model.step(kind, u) / u, color=colour, label=f"{kind}-scoring")
            leading = model.step_series(kind, 1).evalf().expr / model.u
            ax.plot(u, sg.compile(leading, [model.u])(u), "--", color=colour, linewidth=1)
        ax.set(xscale="log", xlim=u[[0, -1]], ylim=(-6.4, 0.3), xlabel="$u$")
        ax.set(ylabel=r"$\Delta u / u$", title=rf"{name}: $f \propto {sp.latex(model.f)}$")
        ax.spines[["top", "right"]].set_visible(False)
        ax.label_outer()
    ax.plot([], [], "--", color="0.3", linewidth=1, label="derived asymptote")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return figure


FIGURES = {"figure-1.png": figure_1, "relative-steps.png": relative_steps}


def save_figures(folder: Path) -> None:
    """Draw each figure into `folder`."""
    folder.mkdir(exist_ok=True)
    for name, draw in FIGURES.items():
        draw().savefig(folder / name, dpi=110, metadata={"Software": None})
