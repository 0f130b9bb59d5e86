"""The notation of statistics, as inert nodes. `symgeom.verification` gives them their meaning."""

from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.algebra.matrices import is_abstract

# The parameters of each law, named and ordered as in sympy.stats.
LAWS = {
    "Bernoulli": "p",
    "Beta": "alpha beta",
    "BetaPrime": "alpha beta",
    "Binomial": "n p",
    "Cauchy": "x0 gamma",
    "Chi": "k",
    "ChiSquared": "k",
    "Erlang": "k rate",
    "Exponential": "rate",
    "FDistribution": "d1 d2",
    "Gamma": "k theta",
    "GammaInverse": "a b",
    "Geometric": "p",
    "Gumbel": "beta mu",
    "Kumaraswamy": "a b",
    "Laplace": "mu b",
    "LogNormal": "mean std",
    "Logistic": "mu s",
    "Lomax": "alpha lamda",
    "Maxwell": "a",
    "NegativeBinomial": "r p",
    "Normal": "mean std",
    "Pareto": "xm alpha",
    "Poisson": "lamda",
    "Rayleigh": "sigma",
    "StudentT": "nu",
    "Uniform": "left right",
    "Wald": "mean shape",
    "Weibull": "alpha beta",
}


class Moment(sp.Expr):
    """A number that depends on a law. Its last argument is what is given, or `true`."""

    is_commutative = True
    is_number = False
    name: str

    def _sympystr(self, printer: Any) -> str:
        *operands, given = map(printer.doprint, self.args)
        return f"{self.name}[{', '.join(operands)}{f' | {given}' * (self.args[-1] != sp.true)}]"


class Mean(Moment):
    """``Mean(f, given)`` is E[f | given]."""

    name = "E"


class Variance(Moment):
    """``Variance(f, given)`` is Var[f | given]."""

    name = "Var"


class Covariance(Moment):
    """``Covariance(f, h, given)`` is Cov[f, h | given]."""

    name = "Cov"


class Probability(Moment):
    """``Probability(event, given)`` is P[event | given]."""

    name = "P"


class MatrixMoment(sp.MatrixExpr):
    """``MatrixMoment(moment)`` is the mean of a matrix, or a covariance matrix of columns."""

    @property
    def shape(self) -> tuple[Any, Any]:
        *operands, _ = (moment := self.args[0]).args
        if isinstance(moment, Mean):
            return operands[0].shape
        return operands[0].rows, operands[-1].rows

    def _sympystr(self, printer: Any) -> str:
        return printer.doprint(self.args[0])


class Distributed(Boolean):
    """``Distributed(X, Str("Normal"), m, s)`` is X ~ Normal(m, s)."""

    def _sympystr(self, printer: Any) -> str:
        variable, law, *params = map(printer.doprint, self.args)
        return f"{variable} ~ {law}({', '.join(params)})"


class Independent(Boolean):
    """``Independent(X, Y, ...)`` says that the variables are mutually independent."""

    def _sympystr(self, printer: Any) -> str:
        return f"independent({', '.join(map(printer.doprint, self.args))})"


class Tends(Boolean):
    """``Tends(x, point, side)`` is x -> point. The side is 1 from above, -1 from below, or 0."""

    def _sympystr(self, printer: Any) -> str:
        x, point, side = self.args
        return f"{printer.doprint(x)} -> {printer.doprint(point)}{('', '+', '-')[side]}"


class Asymptotic(Boolean):
    """``Asymptotic(f, h)`` is f ~ h: their ratio tends to 1."""

    def _sympystr(self, printer: Any) -> str:
        return " ~ ".join(map(printer.doprint, self.args))


MOMENTS = {node.name: node for node in (Mean, Variance, Covariance, Probability)}


def moment(name: str, operands: list[Any], given: Any) -> sp.Expr:
    """Return a moment by its name. Cov[x] is Var[x]. Raises ValueError if the shapes do not fit."""
    node = (Variance if name == "Cov" and not operands[1:] else MOMENTS[name])(*operands, given)
    if not any(operand.is_Matrix for operand in operands):
        return node
    if not all(map(is_abstract, operands)):
        raise ValueError(f"{name} takes numbers, or declared vectors. Use entries, as in x[i]")
    if name != "E" and any(operand.cols != 1 for operand in operands):
        raise ValueError(f"{name} takes numbers or columns. Check the transposes")
    return MatrixMoment(node)
