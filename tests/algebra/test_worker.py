import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import symgeom as sg
from symgeom.algebra.worker import isolated

x, k = sp.symbols("x k", positive=True)
A = sp.MatrixSymbol("A", 2, 2)


def test_one_huge_integer_power_is_ended_and_the_next_call_is_answered():
    with ThreadPoolExecutor(1) as pool, pytest.raises(sg.TimeLimitError):
        pool.submit(isolated, 0.2, pow, 3, 10**9).result()
    assert isolated(60, pow, 3, 4) == 81


def test_a_worker_is_kept():
    assert isolated(60, os.getpid) == isolated(60, os.getpid) != os.getpid()


@pytest.mark.parametrize(
    "formula",
    [
        sp.Add(x, -x, evaluate=False),
        sp.Abs(x, evaluate=False),
        sp.Eq(x, x, evaluate=False),
        sp.Sum(sp.IndexedBase("w", positive=True)[k], (k, 1, 3)),
        sp.Function("f", real=True)(sp.Dummy("t")).diff(),
        sp.Trace(A * A.T) + sp.ImmutableMatrix([[x]]).det(),
        sp.ImmutableMatrix([[x, sp.Float("0.1", 40)]]),
    ],
    ids=str,
)
def test_a_formula_travels_as_it_stands(formula):
    (copy,) = isolated(60, list, [formula])
    assert sp.srepr(copy) == sp.srepr(formula)
    assert copy == formula
    assert [n.is_positive for n in sp.preorder_traversal(copy)] == [
        n.is_positive for n in sp.preorder_traversal(formula)
    ]


def test_an_error_comes_back():
    with pytest.raises(sg.InputError, match="bracket"):
        isolated(60, sg.parse, "(x")


def test_what_a_worker_cannot_load_runs_here():
    assert isolated(60, lambda: os.getpid()) == os.getpid()


def test_a_fault_in_loading_a_call_does_not_pass_for_a_time_limit():
    class FailsToLoad:
        def __reduce__(self):
            return int, ("no number",)

    assert isolated(60, isinstance, FailsToLoad(), object)
