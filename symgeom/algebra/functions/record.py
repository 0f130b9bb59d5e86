"""Everything that symgeom knows about one function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from symgeom.errors import InputError

Formula = Callable[..., Any]
Turn = tuple[Any, Any, Any]
"""An interval of the argument, and a bound on the extreme value that a function takes in it."""


@dataclass(frozen=True)
class Function:
    """The record of a function. Only `node` is required, and a formula takes the node's arguments.

    Attributes
    ----------
    node, inert : type
        The sympy class, and a class of the same value that never rewrites itself.
    names : str
        Its names in text, separated by spaces.
    build : formula
        Makes the node from the arguments in text, if those are not the node's own.
    counts : bool
        Whether sympy's work grows with the size of an exact argument.
    arity, defaults
        The number of arguments, and the values of the last ones where a node leaves them out.
    domain : formula
        The condition under which it has a real value.
    lenient : bool
        Whether some target gives a number outside the domain, so that a plan must test for it.
    derivative : formula
        All the partial derivatives, if sympy lacks them.
    rewrite : formula
        The same value in other functions, to be computed in its place; or None to keep the node.
    log_form : formula
        A pair (m, t) with the value m·eᵗ, where m holds the sign and stays in range. A target
        that has no spelling computes the function from it.
    limits : formula
        Branches (condition, limit, remainder), the last of which holds everywhere. The value is
        limit + remainder, and the remainder keeps its digits as it goes to 0.
    spelling : mapping
        By target, the name of a function or a format string that needs no brackets around it.
    helpers : mapping
        By target, the source of the function that the spelling calls, if the target has none.
    whole_orders : sequence of str
        The targets that have it only where the first argument is a fixed whole number.
    precise : str or callable
        The name of mpmath's function, or a function of an mpmath context and the arguments.
    ulps, scale
        Each target's error is at most ``ulps * scale(value, *args)`` times 2⁻⁵³. The default scale
        is the size of the value.
    underflow : float
        A size below which a target may return 0 early.
    slope, growth, condition
        Bounds on |f′|, on |f′/f| and on |t f′/f| in the last argument t. The first two are formulas
        of the value and the arguments. Without them, an error bound costs two more evaluations.
    steps : bool
        Whether it is constant between whole numbers.
    nonnegative : bool
        Whether no value is negative.
    turns : formula of the arguments but the last
        The turns between which it is monotone in t, or None. The first and the last are the ends
        of an interval on which it is analytic, each with the limit there.
    at_infinity : formula of the arguments and s
        A formula that has the same value for each t ≥ 1, with some s in [0, 1].
    at_zero : formula
        The same value for t > 0, with the pole at 0 written out.
    log_curvature : formula
        A power p of t and numbers c, a and b, such that a < (log(p·f))″ ≤ b for t > c; or None.
    """

    node: type
    names: str = ""
    inert: type | None = None
    build: Formula | None = None
    counts: bool = False
    arity: int = 1
    defaults: Sequence[int] = ()
    domain: Formula | None = None
    lenient: bool = False
    derivative: Formula | None = None
    rewrite: Formula | None = None
    log_form: Formula | None = None
    limits: Formula | None = None
    spelling: Mapping[str, str] = field(default_factory=dict)
    helpers: Mapping[str, str] = field(default_factory=dict)
    whole_orders: Sequence[str] = ()
    precise: str | Formula | None = None
    ulps: float = 4
    scale: Formula | None = None
    underflow: float = 0.0
    slope: Formula | None = None
    growth: Formula | None = None
    condition: float | None = None
    steps: bool = False
    nonnegative: bool = False
    turns: Formula | None = None
    at_infinity: Formula | None = None
    at_zero: Formula | None = None
    log_curvature: Formula | None = None

    def arguments(self, node: sp.Basic) -> tuple[Any, ...]:
        """Return all the arguments of a node, with the defaults filled in."""
        missing = self.arity - len(node.args)
        if not 0 <= missing <= len(self.defaults):
            raise InputError(
                f"{type(node).__name__} cannot be computed with {len(node.args)} arguments. "
                f"Write it with {self.arity}."
            )
        return (*node.args, *map(sp.S, self.defaults[len(self.defaults) - missing :]))

    def template(self, target: str) -> str | None:
        """Return the format string of a call in a target, if it has one."""
        text = self.spelling.get(target)
        places = ", ".join(f"{{{i}}}" for i in range(self.arity))
        return text if text is None or "{" in text else f"{text}({places})"


def monotone(start: Any, first: Any, stop: Any, last: Any) -> list[Turn]:
    """Return the turns of a function that goes steadily from `first` to `last`."""
    return [(start, start, first), (stop, stop, last)]


def standard(name: str, **others: str) -> dict[str, str]:
    """Return the spelling of a function that the targets have under one name, but for `others`."""
    modules = {"numpy": "np.", "llvm": "math.", "c": "", "jax": "jnp.", "torch": "torch."}
    modules["js"] = "Math."
    return {target: module + name for target, module in modules.items()} | others


def scipy(name: str, **others: str) -> dict[str, str]:
    """Return the spelling of a function that SciPy and JAX have, with `others`."""
    return {"numpy": f"special.{name}", "jax": f"special.{name}"} | others
