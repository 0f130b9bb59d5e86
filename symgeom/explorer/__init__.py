"""One page that makes a gradient model visible, and needs no server, Python or network.

`generated` writes the functions that give the page its numbers, and `page` puts them in the
template beside the derivation. The scripts draw, average and search, and know no formula.
"""

import os
from dataclasses import dataclass
from html import escape

from symgeom.errors import InputError
from symgeom.explorer.page import document
from symgeom.gradient.distribution import GradientDistribution
from symgeom.gradient.model import GradientModel
from symgeom.gradient.trial_values import completed
from symgeom.io.files import replacing

__all__ = ["Explorer", "explore"]

MOST_VARIABLES, MOST_PARAMS = 100, 200


@dataclass(frozen=True, repr=False)
class Explorer:
    """The page of a model. It shows itself in a notebook.

    Attributes
    ----------
    html : str
        The whole document.
    """

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, which any browser opens."""
        with replacing(path) as file:
            file.write(self.html)

    def _repr_html_(self) -> str:
        return (
            '<iframe title="Explorer of a gradient model" sandbox="allow-scripts" style="width: '
            "100%; height: 760px; border: 1px solid #8884; box-sizing: border-box; resize: "
            f'vertical" srcdoc="{escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Explorer of {len(self.html.encode()) // 1000} kB: .save(path) writes the page>"


def explore(model: GradientModel | GradientDistribution) -> Explorer:
    """Return an interactive page with the derivation, the pictures and the source of a model.

    Parameters
    ----------
    model : GradientModel or GradientDistribution
        With its sizes bound, and at most 100 variables and 200 parameters. The page opens at the
        values of a distribution, or at round values that are certified.

    Raises
    ------
    NotConvexError
        If all the round values are refuted. Pass a distribution.

    Examples
    --------
    >>> import symgeom as sg
    >>> page = sg.explore(sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c"))
    >>> page.html.startswith("<!doctype html>")
    True
    """
    given = model
    model = given.model if isinstance(given, GradientDistribution) else given
    if not isinstance(model, GradientModel):
        raise InputError(
            f"explore takes a GradientModel or its distribution, and got {type(given).__name__}. "
            "For a fit, pass fit.distribution."
        )
    if len(model.inputs) > MOST_VARIABLES or len(model.params) > MOST_PARAMS:
        raise InputError(
            f"the model has {len(model.inputs)} variables and covariates, and {len(model.params)} "
            f"parameters. The explorer takes {MOST_VARIABLES} and {MOST_PARAMS}. Bind smaller "
            "sizes, or bind some of the parameters."
        )
    if isinstance(given, GradientDistribution):
        return Explorer(document(given, given))
    return Explorer(document(completed(model, {}, assume_convex=True), model))
