import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import mpmath
import pytest
from sympy.core.parameters import global_parameters

import symgeom as sg
from symgeom.algebra.timelimit import attempt, within


def forever():
    while True:
        with suppress(Exception):
            sum(range(100))


def test_a_loop_that_swallows_exceptions_is_stopped():
    with pytest.raises(sg.TimeLimitError, match="counting"):
        within(0.1, forever, "counting")


def test_the_limit_works_off_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(attempt, 0.1, forever).result() is None
        assert pool.submit(attempt, 5, lambda: 3).result() == 3


def test_an_outer_limit_is_not_taken_for_an_inner_one():
    assert attempt(0.1, lambda: [attempt(60, forever)]) is None
    assert attempt(60, lambda: [attempt(0.1, forever)]) == [None]


def test_an_interrupt_that_meets_a_starting_inner_limit_does_not_hang():
    def many_limits():
        while True:
            attempt(5, lambda: sum(range(50)))

    assert [attempt(0.01, many_limits) for _ in range(20)] == [None] * 20


def test_other_threads_do_not_use_up_the_limit():
    done = threading.Event()

    def busy():
        start = time.thread_time()
        while time.thread_time() - start < 0.4:
            sum(range(1000))
        done.set()

    threading.Thread(target=busy).start()
    assert within(0.1, done.wait)


def test_an_interrupt_leaves_the_settings_of_mpmath_and_sympy_as_they_were():
    def careless():
        mpmath.mp.prec, global_parameters.evaluate = 999, False
        forever()

    def settings_after():
        attempt(0.01, careless)
        return mpmath.mp.prec, global_parameters.evaluate

    assert settings_after() == (53, True)
    assert within(60, settings_after) == (53, True)


def test_threads_that_overlap_leave_the_precision_as_it_was():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def raised(entered, wait):
        with mpmath.workprec(200):
            entered.set()
            wait.wait()

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(within, 60, lambda: raised(first_in, second_in))
        first_in.wait()
        pool.submit(within, 60, lambda: raised(second_in, first_out))
        first.result()
        first_out.set()
    assert mpmath.mp.prec == 53


def test_an_import_is_not_interrupted(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text(
        "import time\nstart = time.thread_time()\nwhile time.thread_time() < start + 0.2: pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert attempt(0.01, lambda: (__import__("slow_to_load"), forever())) is None
    assert sys.modules.pop("slow_to_load")
