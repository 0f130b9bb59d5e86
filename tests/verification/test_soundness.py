"""A short run of the soundness campaign. benchmarks/soundness.py makes the long one."""

from collections import Counter

import pytest
import sympy as sp

from benchmarks.claims import KINDS, pair, terms
from symgeom import parse

# Far more than any of these claims needs, so that no verdict depends on the machine's speed.
SECONDS = 600


def verdicts(seed):
    """Count the verdicts on one true and one false claim of each kind. None may be wrong."""
    counts = {True: Counter(), False: Counter()}
    for index in range(len(KINDS)):
        for claim in pair(seed, index):
            found = claim.check(SECONDS)
            wrong = ("refuted",) if claim.holds else ("proved", "supported")
            assert found.verdict not in wrong, f"{claim}: {found}"
            counts[claim.holds][found.verdict] += 1
    return counts[True], counts[False]


@pytest.mark.slow
def test_no_verdict_is_wrong_and_most_claims_are_decided():
    true, false = verdicts(seed=1)
    assert true["proved"] >= 16
    assert true["proved"] + true["supported"] >= 19
    assert false["refuted"] >= 16


def test_claims_are_reproducible_and_varied():
    claims = [str(claim) for index in range(200) for claim in pair(0, index)]
    assert claims == [str(claim) for index in range(200) for claim in pair(0, index)]
    assert len(set(claims)) > 380


def test_the_generator_knows_the_slopes_of_its_terms():
    draw, x = terms.Draw(0), sp.Symbol("x", real=True)
    for f in [*terms.RISING, *terms.POSITIVE, *terms.TAME, *(draw.smooth() for _ in range(10))]:
        expected, slope = parse(f("x")).diff(x), parse(f.slope("x"))
        assert float(slope.subs(x, -0.7)) == pytest.approx(float(expected.subs(x, -0.7)))
