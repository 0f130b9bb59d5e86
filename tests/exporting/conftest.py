"""Fixtures that run exported source in its own language."""

import ctypes
import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import symgeom as sg


def pytest_generate_tests(metafunc):
    """Run a test that loads source on each target that suits it, unless it names its own."""
    named = any(
        "target" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")
    )
    if "load" in metafunc.fixturenames and not named:
        is_plain = "gradients" not in metafunc.fixturenames
        quick, others = ["c", "numpy"] * is_plain, ["js"] * is_plain + ["jax", "torch"]
        slow = [pytest.param(name, marks=pytest.mark.slow) for name in others]
        metafunc.parametrize("target", quick + slow)


def c_module(text, folder, level="-O1"):
    """Compile `text`, and give its functions the Python form."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    (folder / "model.c").write_text(text, encoding="ascii")
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC model.c -o model.so -lm"
    subprocess.run(["cc", level, *flags.split()], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "model.so"))

    def wrap(name, kind, shape):
        function = getattr(library, name)
        function.restype = {"double": ctypes.c_double, "int": ctypes.c_int, "void": None}[kind]

        def call(points, params=None):
            params = None if params is None else np.array(params, dtype=float).ctypes
            results = []
            for point in np.array(points, dtype=float, order="C"):
                out = np.empty(shape)
                returned = function(point.ctypes, params, out.ctypes)
                if kind == "int" and returned:
                    assert np.isnan(out).all()
                    raise RuntimeError("not solved")
                results.append(returned if kind == "double" else out)
            return np.array(results)

        return call

    found = re.findall(r"^/\* (.*) \*/\n(double|void|int) (\w+)\(", text, re.MULTILINE)
    shapes = {name: tuple(map(int, re.findall(r"\[(\d+)\]", doc))) for doc, _, name in found}
    return SimpleNamespace(**{name: wrap(name, kind, shapes[name]) for _, kind, name in found})


NODE_CALL = """
import {readFileSync} from "node:fs";
import * as model from "./model.mjs";
const [name, points, params] = JSON.parse(readFileSync(0));
const results = points.map(point => model[name](point.map(Number), params?.map(Number)));
console.log(JSON.stringify(results.flat().map(String)));
"""


def js_module(text, folder):
    """Give the functions of `text` the Python form. Numbers travel as text, since JSON lacks ∞."""
    if not shutil.which("node"):
        pytest.skip("no node")
    (folder / "model.mjs").write_text(text, encoding="ascii")
    (folder / "call.mjs").write_text(NODE_CALL)

    def spelt(values):
        return None if values is None else [json.dumps(float(v)) for v in np.ravel(values)]

    def wrap(name, shape):
        def call(points, params=None):
            sent = json.dumps([name, [*map(spelt, points)], spelt(params)])
            done = subprocess.run(
                ["node", "call.mjs"], cwd=folder, input=sent, text=True, capture_output=True
            )
            if done.returncode:
                raise RuntimeError(done.stderr)
            return np.array(json.loads(done.stdout), dtype=float).reshape(len(points), *shape)

        return call

    found = re.findall(r"^/\*\* (.*) \*/\nexport function (\w+)\(", text, re.MULTILINE)
    shapes = {name: tuple(map(int, re.findall(r"\[(\d+)\]", doc))) for doc, name in found}
    return SimpleNamespace(**{name: wrap(name, shape) for name, shape in shapes.items()})


@pytest.fixture
def load(target, tmp_path_factory):
    """Export to `target`, and return the module that results."""

    def exported(source, **options):
        text = sg.export(source, target, **options)
        if target in ("c", "js"):
            module = c_module if target == "c" else js_module
            return module(text, tmp_path_factory.mktemp(target))
        namespace = {}
        exec(text, namespace)
        return SimpleNamespace(**namespace)

    library = None if target in ("c", "js") else pytest.importorskip(target)
    if target == "jax":
        with (library if hasattr(library, "enable_x64") else library.experimental).enable_x64(True):
            yield exported
    else:
        yield exported


@pytest.fixture
def gradients(target):
    """Give the gradients of each point's value, in that point and in the parameters."""
    library = pytest.importorskip(target)

    def of(function, points, values):
        points, values = np.array(points, dtype=float), np.array(values, dtype=float)

        def scalar(point, params):
            return function(point, params).sum()

        if target == "jax":
            both = library.jit(library.vmap(library.grad(scalar, (0, 1)), (0, None)))(
                points, values
            )
        else:
            slopes = library.func.vmap(library.func.grad(scalar, (0, 1)), (0, None))
            both = slopes(library.tensor(points), library.tensor(values))
        return [np.asarray(part) for part in both]

    return of


@pytest.fixture
def compiled(tmp_path):
    """Compile a text of C. Below -O2, GCC would fuse no multiply-add."""
    return lambda text: c_module(text, tmp_path, "-O2")
