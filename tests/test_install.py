import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPT = """
import symgeom as sg
assert "site-packages" in sg.__file__
model = sg.models.arctan()
assert model.hessian().shape == (3, 3)
assert abs(model.fit(model(epsilon=0.2).sample(200_000, rng=0)).params["epsilon"] - 0.2) < 0.005
needs = {"learn": lambda: sg.estimators, "fast": lambda: sg.models.arctan("llvm")}
for extra, needs_extra in needs.items():
    try:
        needs_extra()
    except sg.MissingExtraError as error:
        print(f"symgeom[{extra}]" in str(error))
"""


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="installs the last commit")
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_required_packages_suffice_outside_the_checkout(route, tmp_path):
    def run(*words):
        return subprocess.check_output(words, cwd=tmp_path, text=True)

    venv.create(tmp_path / "env", with_pip=True)
    python = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", source)
        (source,) = tmp_path.glob("symgeom-*.whl")
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", source)
    assert run(python, "-c", SCRIPT).split() == ["True", "True"]
    assert "Converged" in run(python.with_name("symgeom"), "explore")
