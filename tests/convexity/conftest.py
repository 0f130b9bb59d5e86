import pytest
import sympy as sp

from symgeom.algebra.parser import parse
from symgeom.convexity import Certificate, fill_removable
from symgeom.convexity.split import split_potential
from symgeom.gradient.evaluator import Evaluator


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
    def certificate(psi, *declared):
        split = _split(psi, *declared)
        return Certificate(split, Evaluator(fill_removable(split), "numpy").hessian)

    return certificate
