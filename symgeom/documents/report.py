"""One self-contained page that sets each step beside its verdict. It has no script."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from symgeom.algebra.latex.mathml import mathml
from symgeom.documents.answers import VERDICTS, Step

_COLOURS = dict(
    zip(VERDICTS, ("1a7f37", "0b6e99", "cf222e", "9a6700", "6e7781", "8250df"), strict=True)
)
_STYLE = """
:root { color-scheme: light dark }
body { font: 16px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere }
label { display: inline-block; margin: 0 1rem .5rem 0; cursor: pointer }
article { display: grid; grid-template-columns: 7.5rem minmax(0, 1fr); gap: 1rem;
  padding: .8rem 0; border-top: 1px solid #8884 }
article.refuted { background: #cf222e14 }
b { background: var(--colour); color: white; border-radius: .3rem; padding: .1rem .45rem;
  font-size: .85rem }
p, small { margin: .3rem 0 0; overflow-wrap: anywhere }
small { display: block; opacity: .75 }
math { font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", "DejaVu Math TeX Gyre",
  math }
.formula { overflow-x: auto; padding: .3rem 0; font-size: 1.1rem }
"""


def summary(steps: Sequence[Step]) -> str:
    """Return the count of each verdict, as one line."""
    counts = Counter(step.verdict for step in steps)
    listed = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    return (
        f"{len(steps)} step{'s' * (len(steps) != 1)}: {listed}"
        if steps
        else "no displayed relation was found"
    )


def page(steps: Sequence[Step], title: str) -> str:
    """Return the report as HTML. A box for each verdict hides or shows its steps."""
    counts = Counter(step.verdict for step in steps)
    rules = "".join(
        f".{verdict} {{ --colour: #{colour} }} "
        f"body:has(#{verdict}:not(:checked)) article.{verdict} {{ display: none }}\n"
        for verdict, colour in _COLOURS.items()
    )
    boxes = "".join(
        f'<label class="{verdict}"><input type="checkbox" id="{verdict}" checked> '
        f"<b>{counts[verdict]} {verdict}</b></label>\n"
        for verdict in VERDICTS
    )
    links = ", ".join(
        f'<a href="#step-{k}">{escape(_place(step, title))}</a>'
        for k, step in enumerate(steps)
        if step.verdict == "refuted"
    )
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>Check of {escape(title)}</title>\n<style>{_STYLE}{rules}</style>\n"
        f"<h1>Check of {escape(title)}</h1>\n<nav>\n{boxes}</nav>\n"
        f"<p>{f'Refuted: {links}.' if links else 'No step is refuted.'}</p><br>\n"
        + "".join(_article(k, step, title) for k, step in enumerate(steps))
        + "</html>\n"
    )


def _place(step: Step, title: str) -> str:
    return f"line {step.line}" if step.file == title else f"{step.file}:{step.line}"


def _article(number: int, step: Step, title: str) -> str:
    reading = f"<small>read as <code>{escape(step.read_as)}</code></small>" * bool(step.read_as)
    return (
        f'<article class="{step.verdict}" id="step-{number}">'
        f"<div><b>{step.verdict}</b><small>{escape(_place(step, title))}</small></div>"
        f'<div><div class="formula">{mathml(step.printed)}</div>'
        f"<p>{escape(step.reason)}</p>{reading}</div></article>\n"
    )
