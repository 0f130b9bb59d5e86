"""The answer to a claim."""

from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp

from symgeom.algebra.display import latex, text

Kind = Literal["proved", "supported", "refuted", "undecided"]


@dataclass(frozen=True, repr=False)
class Verdict:
    """How far a claim is known to hold. It is true when proved or supported.

    Attributes
    ----------
    verdict : {"proved", "supported", "refuted", "undecided"}
        "proved" rests on an exact argument, "supported" on agreement at sample points.
    method : str
        The argument, the evidence, or what stood in the way.
    counterexample : dict or None
        For a refuted claim, an exact value for each symbol and a `Lambda` for each arbitrary
        function. It is empty when the claim has neither.
    read_as : str
        The claim as it was understood, as plain text. It is empty if time ran out before that.
    from_latex : bool
        Whether the claim was given in LaTeX. The verdict then always prints with `read_as`.

    Examples
    --------
    >>> Verdict("refuted", "the sides are 1 and -1", {sp.Symbol("x"): -1})
    refuted at x = -1: the sides are 1 and -1
    """

    verdict: Kind
    method: str
    counterexample: dict[Any, Any] | None = None
    read_as: str = field(default="", compare=False, kw_only=True)
    from_latex: bool = field(default=False, compare=False, kw_only=True)

    def __bool__(self) -> bool:
        return self.verdict in ("proved", "supported")

    def __repr__(self) -> str:
        point = ", ".join(f"{name} = {value}" for name, value in assignments(self.counterexample))
        reading = f"\nread as: {self.read_as}" * self.from_latex
        return f"{self.verdict}{' at ' * bool(point)}{point}: {self.method}{reading}"

    def _repr_latex_(self) -> str:
        point = r",\ ".join(f"{latex(k)} = {latex(v)}" for k, v in assignments(self.counterexample))
        place = rf"\text{{ at }} {point}" if point else ""
        reading = f"; read as: {self.read_as}" * self.from_latex
        return rf"$\textbf{{{self.verdict}}}{place}{text(f': {self.method}{reading}')}$"


def assignments(point: dict[Any, Any] | None) -> list[tuple[Any, Any]]:
    """Return the pairs to print for a point, with a function as f(t) and its formula."""
    return [
        (key(*value.variables), value.expr) if isinstance(value, sp.Lambda) else (key, value)
        for key, value in (point or {}).items()
    ]
