import pytest

from symgeom.documents.reading import questions


@pytest.fixture
def paper(tmp_path):
    """Write a file of a paper, and give its path."""

    def write(text, name="paper.tex"):
        path = tmp_path / "paper" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def read(paper):
    """Give the line and the reading of each step, or why it is unread. No verdict is sought."""

    def lines(text, name="paper.tex"):
        return [(q.link.place.line, q.read_as or q.reason) for q in questions(paper(text, name))]

    return lines
