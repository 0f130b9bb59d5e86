"""What a location model returns: expansions, verdicts and iterations."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.algebra.display import latex

DIVERGES, LINEAR, SLOWER, UNDECIDED = (
    "diverges",
    "converges linearly",
    "converges more slowly",
    "undecided",
)


@dataclass(frozen=True, repr=False)
class Expansion:
    """A quantity as u → ∞: it equals `expr` + O(`remainder`) wherever `conditions` hold.

    Attributes
    ----------
    terms : tuple of Expr
        The terms, largest first.
    remainder : Expr
        A bound on the order of the error. It is 0 only if `expr` is exact for all large u.
    conditions : Boolean
        What the derivation needs of the constants, beyond their declared assumptions.
    note : str
        Why there are fewer terms than were asked for; empty otherwise.
    """

    terms: tuple[sp.Expr, ...]
    remainder: sp.Expr
    conditions: Boolean = sp.true
    note: str = ""

    @property
    def expr(self) -> sp.Expr:
        """The sum of the terms."""
        return sp.Add(*self.terms)

    def evalf(self, digits: int = 10) -> "Expansion":
        """Return the expansion with its coefficients, and any integrals in them, as decimals."""
        parts = (term.as_independent(*term.free_symbols, as_Add=False) for term in self.terms)
        terms = (rest * (c if c.is_Rational else c.evalf(digits)) for c, rest in parts)
        return replace(self, terms=tuple(terms))

    def __repr__(self) -> str:
        text = " + ".join(sp.sstr(term, full_prec=False) for term in self.terms)
        text = text.replace(" + -", " - ")
        text += f" + O({self.remainder})" if self.remainder != 0 else " exactly"
        return text if self.conditions == sp.true else f"{text}, if {self.conditions}"

    def _repr_latex_(self) -> str:
        text = " + ".join(map(latex, self.terms)).replace(" + -", " -")
        if self.remainder != 0:
            text += rf" + O\left({latex(self.remainder)}\right)"
        if self.conditions != sp.true:
            text += rf", \quad {latex(self.conditions)}"
        return f"${text}$"


@dataclass(frozen=True, repr=False)
class ScoringVerdict:
    """What the undamped steps of one method do, far to the right of the optimum.

    Attributes
    ----------
    cases : dict of str to Boolean
        Each outcome that can occur, and the condition on the constants under which it does.
        The outcomes are "diverges", "converges linearly", "converges more slowly" and "undecided".
    conditions : Boolean
        What all the cases presuppose.
    ratio : Expr
        The leading term of Δu/u.
    note : str
        Set if f is not symmetric and a step may overshoot into the other tail.
    """

    cases: dict[str, Boolean]
    conditions: Boolean
    ratio: sp.Expr
    note: str = ""

    @property
    def verdict(self) -> str:
        """The outcome, or "depends on the constants" if there are several."""
        return next(iter(self.cases)) if len(self.cases) == 1 else "depends on the constants"

    def condition(self, outcome: str) -> Boolean:
        """Return the condition for an outcome, which is false if it never occurs."""
        return self.cases.get(outcome, sp.false)

    def __repr__(self) -> str:
        text = "; ".join(k if v == sp.true else f"{k} if {v}" for k, v in self.cases.items())
        text += "" if self.conditions == sp.true else f" (given {self.conditions})"
        return f"{text}. {self.note}" if self.note else text

    def _repr_latex_(self) -> str:
        rows = [
            rf"\text{{{k}}} & {'' if v == sp.true else latex(v)}" for k, v in self.cases.items()
        ]
        cases = r" \\ ".join(rows)
        given = "" if self.conditions == sp.true else rf" \quad {latex(self.conditions)}"
        ratio = rf"\Delta u / u \sim {latex(self.ratio)}"
        return rf"${ratio}: \begin{{cases}} {cases} \end{{cases}}{given}$"


@dataclass(frozen=True, repr=False)
class Iteration:
    """The undamped iteration u ← u + Δu.

    Attributes
    ----------
    path : tuple of float
        The start and each iterate.
    outcome : {"converged", "diverged", "unfinished"}
    """

    path: tuple[float, ...]
    outcome: str

    @property
    def converged(self) -> bool:
        """Whether the path reached the optimum, u = 0."""
        return self.outcome == "converged"

    def __repr__(self) -> str:
        shown = [f"{u:.6g}" for u in self.path]
        shown = shown if len(shown) <= 7 else [*shown[:4], "...", *shown[-2:]]
        steps = len(self.path) - 1
        return f"{self.outcome} after {steps} step{'s' * (steps != 1)}: {', '.join(shown)}"
