import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.algebra.signature import Signature

a, b = sp.Symbol("a", positive=True), sp.Symbol("b")
SIGNATURE = Signature.read("x", "a b", [a * b])


def test_a_name_stands_for_the_symbol_of_a_formula_or_else_for_a_real_one():
    assert SIGNATURE.params == (a, b)
    assert SIGNATURE.formula("a*x", "f") == a * sp.Symbol("x", real=True)
    assert Signature.read("d", (), [d := sp.Dummy("d")]).variables == (d,)


@pytest.mark.parametrize(
    "values", [(1, 2), np.array([[1], [2]]), {"b": 2, a: 1}, sp.Matrix([1, 2])]
)
def test_values_come_in_declared_order(values):
    assert SIGNATURE.floats(values) == (1, 2)


def test_a_series_is_read_by_its_labels_if_it_has_names():
    pd = pytest.importorskip("pandas")
    assert SIGNATURE.floats(pd.Series({"b": 2, "a": 1})) == SIGNATURE.floats(pd.Series([1, 2]))


@pytest.mark.parametrize(
    "declare",
    [
        lambda f, x: sg.GradientModel(f, x),
        lambda f, x: sg.compile(f, x),
        lambda f, x: sg.Reference(f, x),
        lambda f, x: sg.LocationModel(f, x),
        lambda f, x: sg.Family(f, x, "m", sp.Reals),
        lambda f, x: sg.expectation(1, f, x, sp.Reals),
    ],
)
def test_every_declaration_refuses_two_symbols_of_one_name(declare):
    with pytest.raises(sg.InputError, match="two different symbols are named a"):
        declare(sp.exp(-(a**2)), sp.Symbol("a"))
