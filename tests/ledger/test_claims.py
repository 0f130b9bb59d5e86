import numpy as np
import pytest
import sympy as sp

import symgeom as sg
from symgeom.ledger import Finding, claim, close, equal, general, overreach, printed, relation

TRUE, FALSE = equal("true", "x + x", "2*x"), equal("false", "x + x", "x")


def found(verdict, *checks, argued=False):
    return claim("paper/1", verdict, "A statement.", argued)(lambda: checks).run()


@pytest.mark.parametrize(
    ("verdict", "checks", "evidence"),
    [
        ("holds", [general(TRUE), close("near", 1, 1.01, 0.1)], "proved"),
        ("holds", [TRUE], "supported"),
        ("holds", [general(TRUE), general(close("near", 1, 1, 0.1))], "supported"),
        ("conditional", [general(TRUE), overreach(FALSE)], "proved"),
        ("cited", [general(TRUE)], "argument"),
        ("cited", [], "argument"),
        ("erratum", [printed(FALSE), general(TRUE)], "refuted"),
    ],
)
def test_evidence_is_no_stronger_than_the_checks(verdict, checks, evidence):
    finding = found(verdict, *checks)
    assert (finding.evidence, finding.faults) == (evidence, [])


def test_an_argued_claim_is_never_proved():
    assert found("holds", general(TRUE), argued=True).evidence == "argument"


@pytest.mark.parametrize(
    ("verdict", "checks"),
    [
        ("holds", [general(TRUE), FALSE]),
        ("holds", [printed(FALSE), TRUE]),
        ("holds", []),
        ("cited", [FALSE]),
        ("conditional", [TRUE, overreach(TRUE)]),
        ("erratum", [TRUE]),
        ("erratum", [printed(FALSE)]),
        ("erratum", [printed(TRUE), TRUE]),
        ("erratum", [printed(FALSE), FALSE]),
    ],
)
def test_a_verdict_that_the_checks_do_not_bear_out_is_a_fault(verdict, checks):
    assert found(verdict, *checks).faults


def test_an_undecided_check_is_not_evidence():
    finding = Finding(found("holds", TRUE).claim, ((TRUE, sg.Verdict("undecided", "no time")),))
    assert finding.evidence == "undecided"
    assert finding.faults


def test_an_unknown_verdict_is_refused():
    with pytest.raises(sg.InputError, match="erratum"):
        found("wrong", TRUE)


def test_nan_is_close_to_nothing():
    assert not close("nan", [1, np.nan], 1, 0.1).run()


def test_text_takes_the_symbols_of_the_other_side():
    x = sp.Symbol("x", positive=True)
    assert equal("root", "sqrt(x^2)", x).run()


def test_conditions_that_differ_at_one_point_are_told_apart():
    assert relation("range", "abs(a) < 1", "iff", "a^2 < 1").run().verdict == "proved"
    assert relation("range", "abs(a) < 1", "iff", "a^2 <= 1").run().verdict == "refuted"
    assert relation("range", "abs(a) < 1", "iff", "a < 1", "a > 0").run()


def test_conditions_on_two_symbols_are_refused():
    with pytest.raises(sg.InputError, match="one symbol"):
        relation("range", "a < b", "iff", "b > a").run()
