import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder):
    """Return what the notebook shows, by MIME type."""
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600).execute(cwd=folder)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [o for o in outputs if o.get("name") == "stderr"]
    shown = {}
    for output in outputs:
        for kind, value in output.get("data", {"stream": output.get("text")}).items():
            shown.setdefault(kind, []).append(value)
    return shown


@pytest.mark.parametrize("name", ["explore", "generate", "verify"])
def test_notebooks_are_stored_without_outputs(name):
    cells = json.loads((EXAMPLES / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.slow
def test_verify_refutes_the_wrong_claim_and_proves_the_others(tmp_path):
    shown = run("verify", tmp_path)
    verdicts = [text.replace(":", " ").split()[0] for text in shown["text/plain"]]
    assert (verdicts.count("refuted"), verdicts.count("proved")) == (1, 2)
    assert len(shown["image/png"]) == 2


@pytest.mark.slow
def test_generate_prints_source_for_three_targets(tmp_path):
    printed = "".join(run("generate", tmp_path)["stream"])
    assert all(line in printed for line in ("def logpdf(", "double logpdf(", "def fisher("))


@pytest.mark.slow
def test_explore_shows_the_page_and_the_fit(tmp_path):
    shown = run("explore", tmp_path)
    assert sum(html.startswith("<iframe") for html in shown["text/html"]) == 1
    assert len(shown["image/png"]) == 1
