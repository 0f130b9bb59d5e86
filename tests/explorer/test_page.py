"""What can be checked without a browser."""

from html.parser import HTMLParser

import pytest

import symgeom as sg
from symgeom.cli import main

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
