"""The one declaration of a gradient model's log density.

The symbolic results, the kernels, the fit and the exports all call `log_density`, and obtain the
score, the metrics and the connections by differentiating what it returns.
"""

import sympy as sp


def log_density(log_reference: sp.Expr, log_determinant: sp.Expr) -> sp.Expr:
    """Return log p, given log q(g) and log det G (Sei's Theorem 1)."""
    return log_reference + log_determinant


def normal_log_density(square: sp.Expr, m: int | sp.Expr) -> sp.Expr:
    """Return log q(y) for the standard normal in m variables, given y·y."""
    return -square / 2 - m * sp.log(2 * sp.pi) / 2
