"""Every check can fail: alter what it states, and its result turns."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

from derivations.ledger import CLAIMS
from symgeom.ledger import Finding

pytestmark = pytest.mark.slow

OPPOSITE = {"<": ">", "<=": ">", ">": "<", ">=": "<"}


def spoiled(check):
    """Give a true check another sign and another factor. An inequality is turned round."""
    stated = check.stated
    if check.relation in OPPOSITE:
        return [replace(check, relation=OPPOSITE[check.relation])]
    if check.relation == "iff":
        doubled = stated.xreplace({s: 2 * s for s in stated.free_symbols})
        wrong = [~stated, doubled] if stated.free_symbols else [~stated]
    elif check.relation == "~":
        wrong = [-stated, 1.1 * stated] if np.any(stated) else [stated + 1e-3]
    elif stated == 0 and isinstance(check.derived, sp.MatrixBase):
        wrong = [sp.ones(*check.derived.shape)]
    else:
        wrong = [1] if stated == 0 else [-stated, 2 * stated]
    return [replace(check, stated=value) for value in wrong]


def mended(check):
    """Make a false check state what the engine derives."""
    if check.relation in OPPOSITE:
        return replace(check, stated=check.derived + (1 if "<" in check.relation else -1))
    return replace(check, stated=check.derived)


@pytest.mark.parametrize("id", [id for id in CLAIMS if id != "eguchi/outlook"])
def test_each_check_turns_when_its_claim_is_perturbed(finding, id):
    found = finding(id)
    assert found.results
    for k, (check, _) in enumerate(found.results):
        for altered in [mended(check)] if check.should_fail else spoiled(check):
            result = altered.run()
            assert result if check.should_fail else result.verdict == "refuted", (altered, result)
            results = (*found.results[:k], (altered, result), *found.results[k + 1 :])
            changed = Finding(found.claim, results)
            assert changed.faults
            if check.role != "overreach":
                assert (changed.evidence == "refuted") == (check.role != "printed")
