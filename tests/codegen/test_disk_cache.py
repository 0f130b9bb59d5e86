"""The cache of compiled kernels, always in a folder of the test's own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from symgeom.codegen import disk_cache

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMGEOM_CACHE", str(tmp_path))
    return tmp_path / "kernels"


def test_the_cache_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert os.environ["SYMGEOM_CACHE"] == "off"
    disk_cache.write("a", b"code")
    assert disk_cache.read("a") is None
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_or_renamed_entry_is_not_read(folder, damage):
    disk_cache.write("a", b"some\ncode")
    assert disk_cache.read("a") == b"some\ncode"
    (folder / "b.kernel").write_bytes(content := (folder / "a.kernel").read_bytes())
    (folder / "a.kernel").write_bytes(damage(content))
    assert disk_cache.read("a") is disk_cache.read("b") is None


@posix
def test_only_what_no_other_user_can_write_is_used(folder, monkeypatch):
    disk_cache.write("a", b"code")
    assert not (folder.stat().st_mode | (folder / "a.kernel").stat().st_mode) & 0o077
    with monkeypatch.context() as patch:
        patch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
        assert disk_cache.read("a") is None
    (folder / "a.kernel").chmod(0o666)
    assert disk_cache.read("a") is None
    folder.chmod(0o777)
    disk_cache.write("b", b"code")
    assert not (folder / "b.kernel").exists()


def test_a_place_that_cannot_be_written_does_no_harm(folder):
    folder.write_text("a file in the way")
    disk_cache.write("a", b"code")
    assert disk_cache.read("a") is None


def test_there_is_no_cache_without_the_package_that_finds_its_place(monkeypatch):
    monkeypatch.delenv("SYMGEOM_CACHE")
    monkeypatch.setitem(sys.modules, "platformdirs", None)
    disk_cache.write("a", b"code")
    assert disk_cache.read("a") is None


@pytest.mark.parametrize("limit", [("MOST_BYTES", 2500), ("MOST_ENTRIES", 2)])
def test_the_entries_unused_for_longest_make_room(folder, monkeypatch, limit):
    monkeypatch.setattr(disk_cache, *limit)
    for age, key in enumerate("ab"):
        disk_cache.write(key, bytes(1000))
        os.utime(folder / f"{key}.kernel", (age, age))
    (folder / "notes.txt").write_bytes(bytes(5000))
    disk_cache.read("a")
    disk_cache.write("c", bytes(1000))
    assert {path.name for path in folder.iterdir()} == {"a.kernel", "c.kernel", "notes.txt"}


def test_racing_writers_leave_only_whole_entries(folder):
    def write_and_read(k):
        disk_cache.write("a", bytes([k]) * 50_000)
        return disk_cache.read("a")

    with ThreadPoolExecutor(4) as pool:
        found = list(filter(None, pool.map(write_and_read, range(16))))
    assert found
    assert all(entry == entry[:1] * 50_000 for entry in found)


def test_an_entry_that_cannot_be_linked_is_compiled_again(folder):
    llvm = pytest.importorskip("symgeom.codegen.llvm")

    def first_argument(code):
        return code.arguments[0]

    llvm.compiled.__wrapped__(first_argument, 1, 4)
    (entry,) = folder.iterdir()
    disk_cache.write(entry.stem, b"no object file")
    assert llvm.compiled.__wrapped__(first_argument, 1, 4).address
    assert len(disk_cache.read(entry.stem)) > 100


@pytest.mark.slow
def test_a_second_process_does_not_compile_again(folder):
    pytest.importorskip("llvmlite")
    script = """
import symgeom as sg
from symgeom.codegen import llvm
compiled, compile = [], llvm._machine_code
llvm._machine_code = lambda module: compiled.append(module) or compile(module)
scalar = sg.GradientModel("x^2 + y^2 + c*log(cosh(x - y))", "x y", "c", "llvm")(c=1)
bound = sg.GradientModel("Sum(cosh(x[i]), (i, 1, n))", "x[n]", backend="llvm").bind(n=9)()
print(scalar.logpdf([1, 2]), scalar.sample(2, rng=0).sum(), bound.logpdf(range(9)))
print(bool(compiled))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], text=True, env=os.environ | {"PYTHONHASHSEED": seed}
        ).split()
        for seed in "12"
    )
    assert first[:-1] == second[:-1]
    assert (first[-1], second[-1]) == ("True", "False")
