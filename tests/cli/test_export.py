import runpy

import pytest
from scipy import stats

import symgeom as sg
from symgeom.cli import main

PSI = "x^2/2 + c*log(cosh(x))"


@pytest.mark.parametrize("target", ["c", "js", "numpy", "jax", "torch"])
def test_the_command_prints_what_export_returns(target, capsys):
    assert main(["export", PSI, "--to", target.upper(), "--out", "-"]) == 0
    assert capsys.readouterr().out == sg.export(sg.GradientModel(PSI, "x", "c"), target)


def test_a_written_module_takes_the_order_the_name_and_the_values(tmp_path, capsys):
    psi, path = "u^2/2 + v^2 + lambda*u^4", tmp_path / "model.py"
    options = "--vars v,u --positive lambda --at lambda=1/4 --name bowl --to numpy --out"
    assert main(["export", psi, *options.split(), str(path)]) == 0
    assert capsys.readouterr().out == ""
    assert "params[0] is lambda, positive, by default 0.25" in path.read_text()
    assert runpy.run_path(str(path))["bowl_to_normal"]([1, 2]).tolist() == [2, 10]


def test_each_variable_takes_its_reference_in_order(tmp_path):
    references = ["--reference", "1/(pi*(1 + t^2))", "--reference", "exp(-t - exp(-t))"]
    path = tmp_path / "model.py"
    assert main(["export", "x^2 + y^2/2", *references, "--to", "numpy", "--out", str(path)]) == 0
    expected = stats.cauchy(scale=0.5).logpdf(3) + stats.gumbel_r.logpdf(-1)
    assert runpy.run_path(str(path))["logpdf"]([3, -1]) == pytest.approx(expected, rel=1e-13)


def test_a_saved_model_exports_as_it_is(tmp_path, capsys):
    dist, path = sg.GradientModel(PSI, "x", "c")(c=2), str(tmp_path / "model.json")
    sg.save(dist, path)
    assert main(["export", path, "--to", "js"]) == 0
    assert "params[0] is c, by default 2.0" in capsys.readouterr().out
    assert main(["export", path, "--to", "js", "--at", "c=1"]) == 2
    assert "--at is for a formula" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["x^2 +"], "position 6"),
        ([PSI, "--at", "c=-2"], "eigenvalue"),
        ([PSI, "--name", "a;"], "name"),
    ],
)
def test_a_refused_export_leaves_the_file_as_it_was(words, cause, tmp_path, capsys):
    path = tmp_path / "model.c"
    path.write_text("kept")
    assert main(["export", *words, "--to", "c", "--out", str(path)]) == 2
    assert cause in capsys.readouterr().err
    assert path.read_text() == "kept"
