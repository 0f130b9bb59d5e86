"""Draw the README's picture. Run it with no argument; it writes readme.png beside itself."""

from pathlib import Path

from matplotlib.figure import Figure

import symgeom as sg


def main() -> None:
    """Draw x1 against x2 for each sign of x3."""
    dist = sg.models.arctan()(epsilon=0.35)
    figure = Figure((8, 4.2), layout="constrained")
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    for ax, side in zip(axes, ("above", "below"), strict=True):
        sg.plots.conditional_scatter(dist, side=side, n=5000, ax=ax)
        ax.set(xlim=(-3.5, 3.5), ylim=(-3.5, 3.5))
        ax.set_title(ax.get_legend_handles_labels()[1][0].replace("-", "−"))
        ax.legend().remove()
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
