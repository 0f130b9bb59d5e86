"""What the calculus proves things about is what a `GradientModel` computes."""

from itertools import product

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.algebra import log_density as declaration
from symgeom.calculus import Potential, instantiate

x, y, a, b = sp.symbols("x y a b", real=True)
PSI = sp.exp(a) * x**2 / 2 + y**2 / 2 + a * b * y + sp.log(1 + sp.exp(b * x + y))
AT = {x: 0.5, y: -1.25, a: 0.3, b: -0.8}
GUMBEL, STUDENT = sp.exp(-x - sp.exp(-x)), 6 * sp.sqrt(3) / (sp.pi * (3 + y**2) ** 2)


@pytest.mark.parametrize("reference", ["normal", "any"])
def test_the_definitions_give_the_numbers_of_a_distribution(reference):
    factors = None if reference == "normal" else [sg.Reference(GUMBEL, x), sg.Reference(STUDENT, y)]
    dist = sg.GradientModel(PSI, [x, y], [a, b], reference=factors)([AT[a], AT[b]])
    model, row = Potential(reference=reference), [[AT[x], AT[y]]]

    def value(term):
        plain = instantiate(term, PSI, [x, y], p0=sp.S.One, q=GUMBEL * STUDENT)
        return float(plain.xreplace(AT))

    def agree(numbers, mean):
        entries = [value(mean(*params).integrand) for params in product("ab", repeat=numbers.ndim)]
        np.testing.assert_allclose(numbers.ravel(), entries, rtol=1e-11, atol=1e-13)

    assert dist.logpdf(row) == pytest.approx([value(model.log_p)], rel=1e-12)
    assert dist.pdf(row) == pytest.approx([value(model.p)], rel=1e-12)
    agree(dist.score(row), model.score)
    agree(dist.metric("m", row), lambda *params: model.metric("m", *params))
    agree(dist.metric("g", row), lambda *params: model.metric("g", *params))
    agree(dist.connection(False, row), model.connection)
    agree(dist.connection(True, row), lambda *params: model.connection(*params, dual=True))


def test_the_calculus_follows_the_one_declaration_of_log_p(monkeypatch):
    def doubled(log_reference, log_determinant):
        return 2 * (log_reference + log_determinant)

    model = Potential(reference="any")
    p, metric = model.p, model.metric("g", "a", "b")
    monkeypatch.setattr(declaration.log_density, "__code__", doubled.__code__)
    assert model.p == p**2
    assert model.metric("g", "a", "b") == 2 * metric
