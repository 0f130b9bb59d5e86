import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import symgeom as sg

ROOT = Path(sg.__file__).parent
ROWS = [
    ["errors"],
    ["algebra", "numeric"],
    ["precise"],
    ["integrals", "calculus", "codegen"],
    ["convexity", "fitting"],
    ["means", "gradient", "series"],
    ["asymptotics", "estimators", "geometry", "verification"],
    ["documents", "exporting", "io", "ledger", "plots"],
    ["explorer"],
    ["cli"],
]
ROW = {package: row for row, packages in enumerate(ROWS) for package in packages}


def nodes(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def imports(package):
    for path, node in nodes(package):
        if isinstance(node, ast.Import):
            yield from ((path, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("package", sorted(set(ROW) - {"errors", "cli"}))
def test_a_package_imports_only_from_lower_rows(package):
    for path, name in imports(package):
        top, second, *_ = [*name.split("."), ""]
        if top == "symgeom" and second not in (package, "__version__"):
            assert ROW.get(second, len(ROWS)) < ROW[package], f"{path} imports {name}"


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for type checkers count too."""

    def module(path):
        parts = path.relative_to(ROOT.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    needs = {module(path): set() for path in ROOT.rglob("*.py")}
    for package in ROW:
        for path, name in imports(package):
            needs[module(path)].add(name if name in needs else name.rpartition(".")[0])
    assert len(list(TopologicalSorter(needs).static_order())) >= len(needs)


def test_algebra_uses_no_arrays_and_numeric_no_symbols():
    assert not [n for _, n in imports("algebra") if n.startswith(("numpy", "scipy"))]
    assert not [n for _, n in imports("numeric") if n.startswith("sympy")]


def test_only_codegen_turns_text_into_code():
    for package in set(ROW) - {"codegen"}:
        for path, node in nodes(package):
            if isinstance(node, ast.Call):
                name = ast.unparse(node.func)
                assert name not in ("eval", "exec"), path
                assert not name.endswith(("lambdify", "parse_expr")), path


def test_every_top_level_name_resolves():
    assert all(getattr(sg, name) is not None for name in dir(sg))


def test_type_checkers_see_every_top_level_name():
    module = ast.parse((ROOT / "__init__.py").read_text(encoding="utf-8"))
    (guarded,) = (node for node in module.body if isinstance(node, ast.If))
    assert sorted(alias.name for node in guarded.body for alias in node.names) == dir(sg)


def test_deriving_sampling_and_fitting_load_no_extra():
    script = """
import sys
import symgeom as sg
assert "sympy" not in sys.modules
model = sg.models.arctan()
model.fit(model(epsilon=0.2).sample(100, rng=0))
print({"llvmlite", "sklearn", "matplotlib", "dask", "pandas"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
