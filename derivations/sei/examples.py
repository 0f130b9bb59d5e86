"""The potentials and densities that several sections share."""

from functools import cache

import sympy as sp

import symgeom as sg
from symgeom.ledger import Check, equal

#: Any potential in any dimension, and any that is affine in its parameters.
ANY, FLAT = sg.calculus.Potential(), sg.calculus.Potential(flat=True)

x = sp.Symbol("x", real=True)
A, C, alpha, gamma = sp.symbols("A C alpha gamma", positive=True)

DENSITIES = {
    "light": A * sp.exp(-C * abs(x) ** gamma),
    "heavy": A * (1 + x**2) ** (-alpha / 2),
    "quartic": sp.exp(-(x**4)),
    "normal": sp.exp(-(x**2) / 2),
    "power 3/2": sp.exp(-(abs(x) ** sp.Rational(3, 2))),
    "logistic": 1 / sp.cosh(x / 2) ** 2,
    "power 3/4": sp.exp(-(abs(x) ** sp.Rational(3, 4))),
    "Student 5": (1 + x**2 / 5) ** -3,
}


identities = cache(sg.calculus.identities)


def identity(what: str, name: str, reference: str = "normal") -> Check:
    """Return one of the calculus's general identities as a check."""
    return equal(what, *identities(reference)[name])


@cache
def location(name: str) -> sg.LocationModel:
    """Return the location model of a density. It remembers the series that it has derived."""
    return sg.LocationModel(DENSITIES[name], x)
