"""The result of a fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from symgeom.algebra import display
from symgeom.fitting.scoring import Run
from symgeom.numeric.blocks import Array

_NORMAL_975 = 1.959963984540054


class Fitted(Protocol):
    """A model with `variables` at given `params`, and the `proof` that they give a density."""

    @property
    def model(self) -> Any: ...
    @property
    def params(self) -> dict[str, Any]: ...
    @property
    def proof(self) -> str: ...


D = TypeVar("D", bound=Fitted)


@dataclass(frozen=True)
class Iterate:
    """One entry of a fit's history, and the multiple of the scoring step that led to it."""

    params: dict[str, Any]
    loglik: float
    length: float


class Summary(str):
    """Text that shows itself unquoted, at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, repr=False)
class Fit(Generic[D]):
    """A maximum-likelihood fit.

    Attributes
    ----------
    distribution : GradientDistribution
        The model at the estimate, certified.
    stderr : dict of str to float, or to an array in the shape of its parameter
        From the observed Hessian, with the penalty's added. A parameter at the boundary has none
        and gets NaN; the others' are conditional on it. Infinite where the Hessian is flat.
    loglik : float
        The sum over the rows, without the penalty.
    at_boundary : tuple of str
        The parameters at an active constraint of the certified values, or that diverge and have
        ceased to have an effect. An entry is named as in w[1,2]. Empty for an interior fit.
    history : tuple of Iterate
        The start, and the state after each step.
    message : str
        Why the steps ended.
    title : str
        The kind of model, which heads the summary.
    repeated : int
        How many entries only repeat others, as those below the diagonal of a symmetric matrix do.
    """

    distribution: D
    stderr: dict[str, Any]
    loglik: float
    converged: bool
    at_boundary: tuple[str, ...]
    history: tuple[Iterate, ...]
    method: str
    n_rows: int
    message: str
    title: str
    repeated: int = 0

    @property
    def params(self) -> dict[str, Any]:
        """The estimate, by name. A parameter that has a shape is an array."""
        return self.distribution.params

    @property
    def _rows(self) -> list[tuple[str, float, float]]:
        """The name, the estimate and the standard error of each entry."""
        errors = entries(self.stderr)
        return [(name, value, errors[name]) for name, value in entries(self.params).items()]

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting every parameter once."""
        return 2 * (len(self._rows) - self.repeated) - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Schwarz's criterion, counting every parameter once."""
        return math.log(self.n_rows) * (len(self._rows) - self.repeated) - 2 * self.loglik

    def to_dict(self) -> dict[str, Any]:
        """Return the fields in the types of JSON, with None for a missing standard error."""
        return {
            "variables": [x.name for x in self.distribution.model.variables],
            "params": _plain(self.params),
            "stderr": _plain(self.stderr),
            "at_boundary": list(self.at_boundary),
            "history": [vars(step) | {"params": _plain(step.params)} for step in self.history],
            "proof": self.distribution.proof,
        } | {
            name: getattr(self, name)
            for name in ("loglik", "converged", "method", "n_rows", "message", "aic", "bic")
        }

    def summary(self) -> Summary:
        """Return a table of the estimates, with Wald tests and 95 % intervals."""
        x, rows = [x.name for x in self.distribution.model.variables], self._rows
        names = ", ".join(x if len(x) <= display.MOST_SHOWN else [x[0], "…", x[-1]])
        facts = [
            ("Method:", f"{self.method}-scoring", "Log-likelihood:", f"{self.loglik:.10g}"),
            ("Rows:", self.n_rows, "AIC:", f"{self.aic:.10g}"),
            ("Steps:", len(self.history) - 1, "BIC:", f"{self.bic:.10g}"),
        ]
        table = wald_table([(*row, f"{self._reason(row[0])}: no standard error") for row in rows])
        lines = [f"{self.title} in {names}", table[0]]
        lines += [f"{a:<8}{b:>14}      {c:<16}{d:>16}" for a, b, c, d in facts]
        lines += [*table, f"{self.message}.", f"Certificate: {self.distribution.proof}"]
        return Summary("\n".join(lines))

    def _reason(self, name: str) -> str:
        return "at the boundary" if name in self.at_boundary else "not determined"

    def __repr__(self) -> str:
        shown = [f"{name}={value:.6g}" for name, value, _ in self._rows[:8]]
        shown += ["…"] * (len(self._rows) > 8)
        return (
            f"Fit({', '.join([*shown, f'loglik={self.loglik:.6g}'])}, converged={self.converged})"
        )

    def _repr_latex_(self) -> str:
        lines = [self.distribution.model._repr_latex_()[1:-1]]
        for name, value, error in self._rows[: display.MOST_SHOWN]:
            spread = rf"\quad {display.text(f'({self._reason(name)})')}"
            if math.isfinite(error):
                spread = rf"\pm {display.number(error, 2)}"
            lines.append(f"{display.name(name)} = {display.number(value, 5)} {spread}")
        if (hidden := len(self._rows) - display.MOST_SHOWN) > 0:
            lines.append(display.text(f"and {hidden} more in summary()"))
        likelihood = rf"\log L = {display.number(self.loglik, 8)}, \quad n = {self.n_rows}"
        return display.stacked([*lines, likelihood, display.text(f"{self.message}.")])


def wald_table(rows: Sequence[tuple[str, float, float, str]], ratio: str = "") -> list[str]:
    """Return the ruled lines of a table with Wald tests and 95 % intervals.

    A row is a name, a value, its standard error, and the words that stand in for an error that is
    not finite. `ratio` heads a column for exp of the value, which the interval is then for.
    """
    width = max([9, *(len(row[0]) for row in rows)])
    titles = ["estimate", "std err", "z", "P>|z|", "[0.025", "0.975]"]
    if ratio:
        titles = ["coef", *titles[1:4], ratio, *titles[4:]]
    header = " " * width + "".join(f"{title:>13}" for title in titles)
    lines = ["=" * len(header), header, "-" * len(header)]
    for name, value, error, reason in rows:
        cells = f"   ({reason})"
        if math.isfinite(error):
            z, ends = value / error, value + _NORMAL_975 * error * np.array([0, -1, 1])
            cells = f"{error:>13.4g}{z:>13.3f}{math.erfc(abs(z) / math.sqrt(2)):>13.3f}"
            with np.errstate(over="ignore"):
                cells += "".join(f"{end:>13.4g}" for end in (np.exp(ends) if ratio else ends[1:]))
        lines.append(f"{name:<{width}}{value:>13.5g}{cells}")
    return [*lines, lines[0]]


def report(
    run: Run, distribution: D, stderr: Array, n_rows: int, method: str, title: str
) -> Fit[D]:
    """Return the fit that a run ends on."""
    params = distribution.params
    errors = _shaped_like(params, stderr)
    held = tuple(name for name, error in entries(errors).items() if math.isnan(error))
    where = " at the boundary of the certified values" if held else ""
    message = run.outcome.value + where if run.converged else f"Not converged: {run.outcome.value}"
    return Fit(
        distribution=distribution,
        stderr=errors,
        loglik=run.last.loglik,
        converged=run.converged,
        at_boundary=held,
        history=tuple(Iterate(_shaped_like(params, p.u), p.loglik, p.length) for p in run.path),
        method=method,
        n_rows=n_rows,
        message=message + run.note,
        title=title,
    )


def _shaped_like(params: Mapping[str, Any], flat: Array) -> dict[str, Any]:
    """Return a flat vector by the names of the parameters, and in their shapes."""
    parts = np.split(flat, np.cumsum([np.size(value) for value in params.values()], dtype=int))
    return {
        name: part.reshape(value.shape) if np.ndim(value) else part.item()
        for (name, value), part in zip(params.items(), parts, strict=False)
    }


def entries(params: Mapping[str, Any]) -> dict[str, float]:
    """Return each entry of some numbers and arrays by its name, such as w[1,2]."""
    return {
        f"{name}[{','.join(str(k + 1) for k in at)}]" if at else name: float(value)
        for name, values in params.items()
        for at, value in np.ndenumerate(values)
    }


def _plain(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.ma.masked_invalid(values).tolist() for name, values in params.items()}
