import json
from html.parser import HTMLParser

from symgeom.cli import main


def test_json_lists_the_steps_and_a_refuted_one_sets_the_status(tmp_path, capsys):
    (path := tmp_path / "a.md").write_text("$$a + a = 2a$$\n\n$$a \\cdot a = 2a$$")
    assert main(["check", str(path), "--json"]) == 1
    steps = json.loads(capsys.readouterr().out)
    assert [(s["line"], s["verdict"], s["read_as"]) for s in steps] == [
        (1, "proved", "a + a = 2*a"),
        (3, "refuted", "a*a = 2*a"),
    ]


def test_the_report_keeps_a_papers_text_as_text(tmp_path, capsys):
    path, report = tmp_path / "<img>.tex", tmp_path / "report.html"
    path.write_text(r"\[ \text{<script>x</script>} = \href{x}{y} \] \[ y = \frac{`<img>`}{2} \]")
    assert main(["check", str(path), "--html", str(report)]) == 0
    assert "tex:1: definition" in capsys.readouterr().out
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(report.read_text(encoding="utf-8"))
    assert "mfrac" in tags
    assert not tags & {"script", "img", "link"}


def test_the_report_cannot_replace_the_paper(tmp_path, capsys):
    (path := tmp_path / "a.tex").write_text(r"\[ a = 1 \]")
    assert main(["check", str(path), "--html", str(path)]) == 2
    assert "would replace" in capsys.readouterr().err
