"""The two examples of T. Sei, "Gradient modeling and information geometry"."""

import sympy as sp

from symgeom.errors import InputError
from symgeom.gradient.model import GradientModel

__all__ = ["arctan", "gaussian"]


def arctan(backend: str = "auto") -> GradientModel:
    """Return ψ = ‖x‖²/2 + ε Σ arctan(e·x), over the four corners e of a tetrahedron.

    Its three variables are uncorrelated, but the correlation of any two follows the sign of the
    third.

    Examples
    --------
    >>> arctan().admissible().condition
    Abs(epsilon) < 2*sqrt(3)/9
    """
    x, epsilon = sp.Matrix(sp.symbols("x1:4", real=True)), sp.Symbol("epsilon", real=True)
    corners = sp.Matrix([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    psi = x.dot(x) / 2 + epsilon * sum(map(sp.atan, corners * x))
    return GradientModel(psi, list(x), [epsilon], backend)


def gaussian(m: int, backend: str = "auto") -> GradientModel:
    """Return the model g = Ax + b, which is the normal N(−A⁻¹b, A⁻²) in m variables.

    The parameters are the upper triangle of A, row by row, and then b.

    Examples
    --------
    >>> gaussian(2).params
    (a_1_1, a_1_2, a_2_2, b_1, b_2)
    """
    if not hasattr(m, "__index__") or m < 1:
        raise InputError(f"m is {m!r}, but must be a whole number of variables, at least 1.")
    x, b = sp.symbols(f"x1:{m + 1}", real=True), sp.symbols(f"b_1:{m + 1}", real=True)
    upper = [(i, j) for i in range(m) for j in range(i, m)]
    a = {(i, j): sp.Symbol(f"a_{i + 1}_{j + 1}", real=True) for i, j in upper}
    quadratic = (a[i, j] * x[i] * x[j] / (2 if i == j else 1) for i, j in upper)
    psi = sp.Add(*quadratic, *(b_i * x_i for b_i, x_i in zip(b, x, strict=True)))
    return GradientModel(psi, x, [*a.values(), *b], backend)
