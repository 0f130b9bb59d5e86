from dataclasses import replace

import pytest
import sympy as sp

from symgeom.algebra.parser import parse
from symgeom.convexity.certificate import Certificate
from symgeom.convexity.domain import Domain
from symgeom.convexity.profiles.removable import fill_removable
from symgeom.convexity.smoothness import require_differentiable
from symgeom.convexity.split import split_potential
from symgeom.gradient.kernels.evaluator import Evaluator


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


@pytest.fixture(scope="session")
def certify_on():
    """Certify on a support and for a reference's support; u and v are covariates."""

    def certificate(psi, support=None, image=None, declared=(), is_onto=True):
        everything = _split(psi, *declared)
        covariates, params = sp.sift(everything.params, lambda s: s.name in "uv", binary=True)
        split = replace(everything, params=tuple(params))
        m = len(split.variables)
        boxes = ((box,) * m if isinstance(box, sp.Interval) else box for box in (support, image))
        domain = Domain(*boxes, tuple(covariates), is_onto)
        require_differentiable(split, domain)
        ordered = replace(everything, params=(*params, *covariates))
        hessian = Evaluator(fill_removable(ordered, domain), "numpy").hessian
        return Certificate(split, hessian, domain=domain)

    return certificate
