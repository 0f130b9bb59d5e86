"""What can be checked without a browser."""

import json
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
import sympy as sp

import symgeom as sg
from symgeom.cli import main
from symgeom.explorer.generated import conditions, script

MODEL = sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c")


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def test_a_notebook_shows_the_saved_page_in_a_frame(tmp_path):
    page = sg.explore(MODEL)
    page.save(tmp_path / "page.html")
    ((tag, attributes),) = elements(page._repr_html_())
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"] == (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (tmp_path / "page.html").stat().st_size < 1_000_000


def test_the_command_writes_the_page_of_the_given_values(tmp_path):
    path = tmp_path / "page.html"
    assert main(["explore", "x^2/2 + c*log(cosh(x))", "--at", "c=2.5", "--html", str(path)]) == 0
    assert '"values":[2.5]' in path.read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_definite_matrix_of_parameters_gets_opening_values():
    assert '"isProved":true' in sg.explore(sg.models.gaussian(5)).html


PAIRS = "norm(x)^2/2 + Sum(Sum(w[i,j]*softplus(x[i] - x[j]), (j, i+1, n)), (i, 1, n))"
EDGES = {
    "an assumption that the model does not keep": (
        lambda: sg.GradientModel("x^2/2 - a*x^4", "x", [sp.Symbol("a", negative=True)]),
        [0],
        [1],
    ),
    "a singular matrix with rounded pivots": (
        lambda: sg.models.gaussian(3),
        [0.6, 0.3, 0.3, 0.6, -0.3, 0.600001, 0, 0, 0],
        [0.6, 0.3, 0.3, 0.6, -0.3, 0.6, 0, 0, 0],
    ),
    "a range that depends on an index": (
        lambda: sg.GradientModel(PAIRS, "x[n]", "w[n,n]").bind(n=2),
        [-9, 1, -9, -9],
        [1, -9, 1, 1],
    ),
}


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize("name", EDGES)
def test_the_condition_holds_only_of_values_that_give_a_density(name):
    make, inside, outside = EDGES[name]
    model = make()
    test = f"console.log({[inside, outside]}.map(u => algebra.holds(u).every(Boolean)))"
    source = script(model, conditions(model)[0]) + test
    found = subprocess.run(["node"], input=source, capture_output=True, text=True, check=True)
    assert json.loads(found.stdout) == [True, False]
    with pytest.raises(sg.NotConvexError):
        model(outside)


def test_names_add_no_element():
    def tags(x, c):
        model = sg.GradientModel(f"`{x}`^2/2 + `{c}`*log(cosh(`{x}`))", [x], [c])
        return [tag for tag, _ in elements(sg.explore(model).html) if not tag.startswith("m")]

    assert tags("</script><!--", '"><img src=x onerror=alert(1)>$1') == tags("x", "c")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "x^2/2", "takes a GradientModel"),
        (lambda: sg.GradientModel("Sum(x[i]^2, (i, 1, n))", "x[n]"), "bind"),
        (lambda: sg.GradientModel("Sum(x[i]^2, (i, 1, 101))", "x[101]"), "takes 100"),
    ],
)
def test_what_has_no_page_is_refused(make, words):
    with pytest.raises(sg.InputError, match=words):
        sg.explore(make())
