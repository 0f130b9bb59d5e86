import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, folder, *more_cells):
    """Return what the notebook shows, by MIME type."""
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    notebook.cells += map(nbformat.v4.new_code_cell, more_cells)
    client = nbclient.NotebookClient(notebook, timeout=600)
    # Acting as the front end of a widget, nbclient writes to the socket on which it awaits the
    # kernel's reply, and now and then misses that. Without this, a widget's output is its cell's.
    client.comm_open_handlers = {"jupyter.widget": lambda message: None}
    client.execute(cwd=folder)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    # An error inside a widget's output does not stop the notebook.
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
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
def test_the_sliders_of_explore_end_where_convexity_does(tmp_path):
    # The two ridges are orthogonal, so they need 1 + 2a > 0 and 1 - 2|b| 3√3/8 > 0.
    moves = """
np.testing.assert_allclose([sliders["a"].min, sliders["a"].max], [-0.49, 2.65])
np.testing.assert_allclose([sliders["b"].min, sliders["b"].max], [-0.76, 0.76])
sliders["a"].value = sliders["b"].value = -100
np.testing.assert_allclose([sliders["a"].value, sliders["b"].value], [-0.49, -0.76])
"""
    assert len(run("explore", tmp_path, moves)["image/png"]) == 3
