"""Cut a paper into displays, the prose between them, headings and directives."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from symgeom.algebra.latex.spelling import DISPLAYS
from symgeom.documents.source import DIRECTIVE, FAULT, PAST_THE_LIMIT, UNITS, expanded, is_markdown
from symgeom.documents.stream import Place

_MARKED = r"[\x01\x02][^\x03]*\x03"
_INLINE = r"\$(?P<a>(?:\\.|[^$\\\n\x01\x02]|\n(?![ \t]*\n)){1,2000}?)\$|\\\((?P<b>.{1,2000}?)\\\)"
_PARTS = rf"""(?P<marked>{_MARKED})
    |(?P<display>\$\$.*?\$\$|\\\[.*?\\\]
        |\\begin\ ?\{{(?P<environment>(?:{"|".join(sorted(DISPLAYS))})\*?)\}}
            .*?\\end\ ?\{{(?P=environment)\}})(?:[\ \t]*\x01skip\x03)?
    |(?P<open>\$\$|\\\[|\\begin\ ?\{{(?:{"|".join(sorted(DISPLAYS))})\*?\}})
    |(?P<heading>\\(?:chapter|(?:sub)*section)\b(?:[\ *]*\{{[^{{}}]*\}})?
        |\\begin\ ?\{{(?:{UNITS})\*?\}}%s)
    |{_INLINE}|\\."""


class Passage(NamedTuple):
    """A piece of a paper, and the place of each of its characters."""

    kind: Literal["display", "prose", "heading", "directive", "fault"]
    text: str
    places: list[Place]

    def cut(self, start: int, end: int | None) -> "Passage":
        return Passage(self.kind, self.text[start:end], self.places[start:end])


def passages(path: Path) -> Iterator[Passage]:
    """Yield the passages of a paper in order. A directive within a display comes before it."""
    text, places = expanded(path)
    parts = _PARTS % (r"|^\#{1,6}\ [^\n\x01]*" * is_markdown(path))
    done = 0
    for match in re.finditer(parts, text, re.VERBOSE | re.DOTALL | re.MULTILINE):
        if not any(match[kind] for kind in ("marked", "display", "open", "heading")):
            continue
        start, end = match.span()
        yield Passage("prose", text[done:start], places[done:start])
        done = end
        for mark in re.compile(_MARKED).finditer(text, start, end):
            if match["marked"] and PAST_THE_LIMIT in mark[0]:  # no display is lost
                continue
            kind: Literal["directive", "fault"] = (
                "directive" if mark[0][0] == DIRECTIVE else "fault"
            )
            yield Passage(kind, mark[0][1:-1], [places[mark.start()]])
        if match["open"]:
            yield Passage("fault", "this display is never closed", [places[start]])
        elif match["heading"]:
            yield Passage("heading", "", [])
        elif match["display"] and FAULT not in match[0]:
            margin = 0 if match["environment"] else 2
            body = re.sub(_MARKED, lambda mark: " " * len(mark[0]), match["display"])
            whole = Passage("display", body, places[start : start + len(body)])
            if len(body) > 2 * margin:
                yield whole.cut(margin, len(body) - margin)
    yield Passage("prose", text[done:], places[done:])


def inline_formulas(prose: str) -> Iterator[tuple[int, str]]:
    """Yield each formula within prose, with the place at which it starts."""
    for match in re.finditer(rf"{_INLINE}|\\.", prose, re.DOTALL):
        if formula := match["a"] or match["b"]:
            yield match.start(), formula


def wording(prose: str) -> str:
    """Return the words of prose in lower case, with a $ for each formula."""
    prose = re.sub(_INLINE, " $ ", prose, flags=re.DOTALL)
    prose = re.sub(
        r"\\(?:label|\w*ref|cite\w*|begin|end) ?\{[^}]*\}|\\[A-Za-z]+|[*_{}\[\]~]", " ", prose
    )
    return " ".join(prose.lower().split())
