"""Machine code on other processors, and on machines where it cannot run."""

import math
import os
import subprocess
import sys
from ctypes import py_object

import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.codegen import backends, fused, llvm
from symgeom.codegen.arrays import tiles

x = sp.Symbol("x", real=True)


def forget_the_trial():
    for function in backends._can_compile, llvm.try_out, llvm.compiled:
        function.cache_clear()


@pytest.mark.parametrize(
    ("step", "error"), [("_machine_code", AttributeError), ("_linker", RuntimeError)]
)
def test_numpy_does_the_work_where_machine_code_cannot_run(step, error, monkeypatch, request):
    def fail(*_):
        raise error("not on this machine")

    monkeypatch.setattr(llvm, step, fail)
    forget_the_trial()
    request.addfinalizer(forget_the_trial)
    kernel = sg.compile(sp.exp(7 * x) + 11, [x])
    assert not kernel._runner.prepare(math.inf)
    assert kernel(0) == 12
    with pytest.raises(sg.MissingExtraError, match=r"not on this machine.*symgeom\[fast\]"):
        sg.compile(x, [x], backend="llvm")


def test_numpy_takes_over_from_code_that_fails_after_the_trial(monkeypatch):
    failures = []

    def fail(*_):
        failures.append(RuntimeError("not this kernel"))
        raise failures[-1]

    monkeypatch.setattr(fused, "compiled", fail)
    monkeypatch.setattr(tiles, "compiled", fail)
    kernel = sg.compile(sp.exp(5 * x) + 13, [x])
    model = sg.GradientModel("a*Sum(x[i]^2/2, (i, 1, n))", "x[n]", "a").bind(n=11)
    schedule = model.lowering.at([1.0]).programs.screened
    for _ in range(2):
        assert not kernel._runner.prepare(math.inf)
        assert not schedule.prepare(math.inf)
    assert len(failures) == 2
    assert kernel(0) == 14
    assert model(a=1).logpdf(np.zeros(11)) == pytest.approx(-5.5 * math.log(2 * math.pi))
    with pytest.raises(RuntimeError, match="not this kernel"):
        sg.compile(sp.exp(5 * x) + 13, [x], backend="llvm")(0)


def test_many_outputs_are_not_compiled_however_few_their_operations():
    kernel = sg.compile(sp.Array([x, 0] * 2600), [x], guard=False)
    assert not kernel._runner.prepare(math.inf)
    assert kernel(3).sum() == 3 * 2600


@pytest.mark.parametrize("lanes", [4, 32])
def test_functions_are_accurate_without_fused_multiplication(lanes, monkeypatch):
    """Each architecture has a generic processor, which on x86 has SSE2 and nothing later."""
    monkeypatch.setattr(llvm, "_processor", lambda: {"cpu": "generic"})
    monkeypatch.setattr(llvm, "_machine", llvm._machine.__wrapped__)
    names = "exp", "expm1", "log", "log1p", "sinh", "cosh", "tanh", "floor", "sin"
    source = f"def kernel(x):\n    return [{', '.join(f'vector.{name}(x)' for name in names)}]"
    code = llvm.compiled.__wrapped__(fused._write_loop, 3, lanes, source, "rows", 1, 0, len(names))
    rng, edges = np.random.default_rng(0), [0, -1, 709.7, 710.4, -745, 1e308, np.inf, np.nan]
    points = np.r_[5e-324, edges, rng.normal(size=999) * 10 ** rng.uniform(-9, 3, 999)]
    found = np.empty((len(names), len(points)))
    code.as_function(*[py_object] * 3)(points[:, np.newaxis], np.empty(0), found.T)
    with np.errstate(all="ignore"):
        expected = [getattr(np, name)(points) for name in names]
    np.testing.assert_allclose(found, expected, rtol=1.2e-15, atol=1e-323)
    assert found[names.index("sinh"), 0] == 5e-324


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_can_compile_if_a_thread_of_its_parent_was_compiling():
    script = """
import os, signal, threading, time
from symgeom.codegen import llvm
has_begun = threading.Event()
def slowly(code):
    has_begun.set()
    time.sleep(0.5)
threading.Thread(target=llvm.compiled, args=(slowly, 1, 4)).start()
has_begun.wait()
if not os.fork():
    signal.alarm(60)
    llvm.try_out()
    os._exit(0)
print(os.wait()[1])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it is a setting of Linux")
def test_a_process_that_may_not_make_code_stays_on_numpy():
    script = """
import ctypes, symgeom as sg
is_forbidden = ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0  # PR_SET_MDWE, since Linux 6.3
kernel = sg.compile("exp(x)", "x")
print(kernel._runner.prepare(1e12) != is_forbidden, kernel(0))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True 1.0\n"
