import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from symgeom.algebra.parser import parse
from symgeom.verification.claims.typed import parse_as_typed
from symgeom.verification.claims.wording import as_text
from symgeom.verification.driver import limited_verify


@pytest.mark.parametrize(
    "text",
    [
        "x - (y - 1)/(2*y)",
        "(-x)^2 + (x^y)^2 + x^(-1/2) - (1/2)^x",
        "diff(f(x), x, 2) + Subs(diff(f(x), x), x, 0)",
        "Limit(1/x, x, 0, '+') + Sum(x_i^2, (i, 1, n))",
        "Piecewise((x, x > 0), (-x, True)) + `petal width`",
        "[[x, 1], [0, y]]",
        "Or(x < 0, x = y)",
    ],
)
def test_a_claim_is_shown_as_it_was_typed(text):
    shown = as_text(parse_as_typed(text, []))
    assert parse(shown, exact=True, functions=True) == parse(text, exact=True, functions=True)


FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "2", "1/3", "-1", "-2/3"]),
    lambda parts: st.builds(
        str.format,
        st.sampled_from(["({})+({})", "({})-({})", "-({})*({})", "({})/(x+{})", "(y*{})^({})"]),
        parts,
        parts,
    ),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(FORMULAS)
def test_the_text_reads_back_with_the_same_value(text):
    point = {sp.Symbol("x", real=True): 0.713, sp.Symbol("y", real=True): 1.234}
    a, b = (complex(parse(t).subs(point)) for t in (text, as_text(parse_as_typed(text, []))))
    assert a == pytest.approx(b)


@pytest.mark.parametrize("text", ["(A*A)[i, 1] = 0", "A*ones(n) = ones(n, n)*A*ones(n)"])
def test_a_claim_on_matrices_is_shown_as_it_was_typed(text):
    assert limited_verify(text, None, None, "A[n,n]", 60).read_as == text


def test_a_verdict_says_how_its_claim_was_read():
    assert limited_verify("1/2*x", "x - x/2", None, "x", 25).read_as == "x/2 = x - x/2"
