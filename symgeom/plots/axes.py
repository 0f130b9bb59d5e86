"""What the pictures share: their axes, labels that stay text, and the choice of coordinates."""

import textwrap
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from symgeom.errors import InputError, require
from symgeom.numeric.blocks import Array, as_floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f5fa8", "#d9730d", "#8a8a8a"

_LONGEST_LABEL, _TITLE_WIDTH = 60, 38
_LAYER = "symgeom.layer"


def axes_or_new(ax: "Axes | None") -> "Axes":
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is None:
        return require("matplotlib.pyplot", "app").subplots(layout="constrained")[1]
    if not isinstance(ax, require("matplotlib.axes", "app").Axes):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def plain(name: object) -> str:
    """Return a label that matplotlib shows as it is: not as mathtext, nor hidden from a legend."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) > _LONGEST_LABEL:
        text = textwrap.wrap(text, _LONGEST_LABEL)[0] + "…"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def finish(ax: "Axes", across: object, up: object, title: str = "", legend: bool = False) -> "Axes":
    """Name the axes, and return them."""
    texts = [ax.set_xlabel(plain(across)), ax.set_ylabel(plain(up))]
    tied = title.replace(" = ", "\xa0=\xa0")  # `plain` turns these back into spaces
    if lines := textwrap.wrap(tied, _TITLE_WIDTH, max_lines=2, placeholder=" …"):
        texts.append(ax.set_title("\n".join(map(plain, lines)), fontsize="medium"))
    if legend:
        dots = require("matplotlib.collections", "app").PathCollection
        scale = 1 + any(isinstance(c, dots) for c in ax.collections)  # too small to tell colours by
        box = ax.legend(fontsize="small", framealpha=0.85, edgecolor="none", markerscale=scale)
        texts += box.get_texts()
    for text in texts:
        text.set(usetex=False, parse_math=True)  # whatever the style is, as `plain` assumes these
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def set_layer(ax: "Axes", colours: Any, label: str, *others: Any, **options: Any) -> None:
    """Give an image or filled contours a colour bar. They replace those of an earlier call.

    The bar is an inset, so the axes keep their place in the figure. `others` belong to the layer.
    """
    for earlier in reversed([child for child in ax.get_children() if child.get_gid() == _LAYER]):
        earlier.remove()  # the bar first, as it refers to its image
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), **options)
    bar.set_label(plain(label), fontsize="small", usetex=False, parse_math=True)
    bar.ax.tick_params(labelsize="small")
    for artist in (colours, bar.ax, *others):
        artist.set_gid(_LAYER)


def positions(chosen: Any, names: Sequence[Any], what: str, most: int = 2) -> list[int]:
    """Return the positions of the chosen names, symbols or positions; by default the first few."""
    known = [getattr(name, "name", name) for name in names]
    if chosen is None:
        return list(range(min(most, len(known))))
    found = []
    for key in chosen if np.iterable(chosen) and not isinstance(chosen, str) else [chosen]:
        name = getattr(key, "name", key)
        if isinstance(name, Integral) and 0 <= int(name) < len(known):
            found.append(int(name))
        elif isinstance(name, str) and name in known:
            found.append(known.index(name))
        else:
            raise InputError(f"{name!r} is not one of the {what}. Name one of {known[:20]}.")
    if not 1 <= len(set(found)) == len(found) <= most:
        count = "one" if most == 1 else "one or two"
        raise InputError(f"this picture takes {count} of the {what}, each once, not {chosen!r}.")
    return found


def checked_limits(limits: Any, count: int) -> Array:
    """Return `count` pairs (low, high), from one pair for all or one for each."""
    pairs = as_floats(limits, "limits")
    if pairs.shape in ((2,), (count, 2)):
        pairs = np.broadcast_to(pairs, (count, 2))
        if np.isfinite(pairs).all() and (pairs[:, 0] < pairs[:, 1]).all():
            return pairs
    raise InputError(f"limits is {limits!r}. Give finite (low, high), once or for each axis.")


def checked_count(count: Any, name: str, most: int) -> int:
    """Return `count` if it is a whole number from 2 to `most`."""
    if not isinstance(count, Integral) or not 2 <= int(count) <= most:
        raise InputError(f"{name} is {count!r}, but must be a whole number from 2 to {most}.")
    return int(count)


def plane(base: Array, shown: Sequence[int], lines: Sequence[Array]) -> Array:
    """Return copies of `base` whose `shown` coordinates run over a grid, laid out as an image."""
    grids = np.meshgrid(*lines)
    points = np.tile(base, (*grids[0].shape, 1))
    points[..., shown] = np.stack(grids, axis=-1)
    return points
