"""The densities that print abbreviates by the name of their law, as in Ga(x | a, b)."""

from collections.abc import Sequence
from functools import cache

from symgeom.algebra.latex.letters import PI, Usual
from symgeom.algebra.latex.lexer import tokenize
from symgeom.algebra.latex.sizes import Shape
from symgeom.algebra.latex.spelling import BOLD, LAW_NAMES
from symgeom.algebra.latex.statements import read_tokens
from symgeom.algebra.latex.tree import (
    MINUS_ONE,
    TWO,
    ZERO,
    Node,
    call,
    difference,
    free,
    name,
    node,
    rewrite,
    substitute,
    walk,
)
from symgeom.algebra.latex.usage import Usage
from symgeom.algebra.latex.uses import Uses

# Each density at x, with parameters a and b, and its support. A gamma law has a rate.
_DENSITIES = {
    "Bernoulli": (r"\binom{1}{x} a^x \cdot (1-a)^{1-x}", ""),
    "Beta": (r"\frac{\Gamma(a+b)}{\Gamma(a) \Gamma(b)} x^{a-1} \cdot (1-x)^{b-1}", "0 < x < 1"),
    "Binomial": (r"\binom{a}{x} b^x \cdot (1-b)^{a-x}", ""),
    "Exponential": (r"a \exp(-a x)", "x > 0"),
    "Gamma": (r"\frac{b^a}{\Gamma(a)} x^{a-1} \exp(-b x)", "x > 0"),
    "GammaInverse": (r"\frac{b^a}{\Gamma(a)} x^{-a-1} \exp(-b/x)", "x > 0"),
    "Poisson": (r"\frac{a^x \exp(-a)}{x!}", ""),
}


def density(value: Node, shapes: Sequence[Shape], uses: Uses) -> Usual | None:
    """Return the formula of a named density. `shapes` are those of its arguments."""
    (head, *args), separators = value.args, value.text
    if head.args or separators not in (";", "|", ";,", "|,"):
        return None
    if head.text in tuple("𝒩NφϕΦ") and len(args) == 3:
        return _normal(head.text, args, shapes)
    law = LAW_NAMES.get(head.text, "")
    if law not in _DENSITIES or len(head.text) < 2 or any(shapes) or value in uses.named:
        return None
    formula, values = _formula(law), dict(zip(map(name, "xab"), args, strict=False))
    if free(formula) != values.keys():
        return None
    return substitute(formula, values), f"the {law} density"


def is_covariance(variance: Node) -> bool:
    """Say whether the second parameter of a normal law is printed as a matrix is."""
    is_marked = any(part.text[0] in "ΣΛΩΨICK" or BOLD in part.text for part in free(variance))
    return is_marked or any(part.text in ("otimes", "diag") for part in walk(variance))


def _normal(letter: str, args: Sequence[Node], shapes: Sequence[Shape]) -> Usual | None:
    x, mean, spread = args
    error = x if mean == ZERO else difference(x, mean)
    if any(shapes) or is_covariance(spread):
        if letter == "Φ":
            return None
        spread = spread if is_covariance(spread) or shapes[2] else node("*", spread, name("I"))
        form = node("*", node("T", error), node("^", spread, MINUS_ONE), error)
        volume = call("sqrt", call("det", node("*", TWO, PI, spread)))
        return node(
            "/", call("exp", node("neg", node("/", form, TWO))), volume
        ), "the normal density"
    scale = spread if letter in "φϕΦ" and spread.text == "σ" else call("sqrt", spread)
    score = node("/", error, scale)
    if letter == "Φ":
        return call("normcdf", score), "normcdf"
    return node("/", call("normpdf", score), scale), "normpdf" * (letter != "𝒩")


@cache
def _formula(law: str) -> Node:
    text, support = _DENSITIES[law]
    text = rf"\begin{{cases}} {text} & {support} \\ 0 \end{{cases}}" if support else text
    tree = read_tokens(tokenize(text), text, Usage())
    return rewrite(tree, lambda p: call("gamma", p.args[1]) if p.kind == "apply" else None)
