from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import symgeom as sg
from symgeom.symbolic.timelimit import attempt, within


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
