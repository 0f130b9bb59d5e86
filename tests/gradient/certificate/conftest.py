import pytest
import sympy as sp

from symgeom.gradient.certificate import Certificate
from symgeom.gradient.split import split_potential
from symgeom.symbolic.text import parse


def _split(psi, *declared):
    """Split a potential in those of x, y, z that it holds; other names are its parameters."""
    psi = parse(psi, declared) if isinstance(psi, str) else sp.sympify(psi)
    symbols = sorted(psi.free_symbols, key=str)
    variables, params = sp.sift(symbols, lambda s: s.name[0] in "xyz", binary=True)
    return split_potential(psi, variables, params)


@pytest.fixture(scope="session")
def split():
    return _split


@pytest.fixture(scope="session")
def certify():
    return lambda psi, *declared: Certificate(_split(psi, *declared))
