"""C and C++ for a gradient model from SymForce, wrenfold and sympy's `cse`, and a loop to time it.

Each peer gets the gradient g as an expert would write it, and differentiates it by itself. It then
prints log p and the score in several forms, of which a benchmark keeps the quickest.
"""

import ctypes
import itertools
import logging
import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import sympy as sp
from sympy.printing.c import C99CodePrinter

_LARGEST_DIFFERENTIATED = 3  # variables, beyond which the derivative of det G is far too long
_SIGNATURES = {
    "logpdf": "double {}(const double *x, const double *params)",
    "score": "void {}(const double *x, const double *params, double *out)",
}
_LOOPS = f"""
void logpdf({_SIGNATURES["logpdf"].format("(*f)")},
    int n, int m, int d, const double *x, const double *params, double *out)
{{
    for (int i = 0; i < n; ++i) out[i] = f(x + i*m, params);
}}
void score({_SIGNATURES["score"].format("(*f)")},
    int n, int m, int d, const double *x, const double *params, double *out)
{{
    for (int i = 0; i < n; ++i) f(x + i*m, params, out + i*d);
}}
"""


def compiled(source: str, language: str = "c") -> ctypes.CDLL:
    """Return the library that the system's compiler makes at plain -O2."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-O2", "-shared", "-fPIC", "-x", language, "-", "-lm", "-o", "made.so"]
        subprocess.run(command, input=source, text=True, check=True, cwd=folder)
        return ctypes.CDLL(str(Path(folder, "made.so")))


@cache
def _loops() -> ctypes.CDLL:
    return compiled(_LOOPS)


def looped(function, kind: str, x: np.ndarray, params: np.ndarray) -> Callable[[], np.ndarray]:
    """Return a job that calls a compiled "logpdf" or "score" on each row of x."""
    out = np.empty((len(x), len(params)) if kind == "score" else len(x))
    arguments = function, *x.shape, len(params), x.ctypes, params.ctypes, out.ctypes

    def job() -> np.ndarray:
        getattr(_loops(), kind)(*arguments)
        return out

    return job


def _by_minors(G: list) -> tuple:
    """Return det G and G⁻¹ from Laplace's expansion, in which each minor is formed once."""

    @cache
    def minor(rows: tuple, columns: tuple):
        rest = partial(minor, rows[1:])
        terms = ((-1) ** k * G[rows[0]][j] * rest(_but(columns, k)) for k, j in enumerate(columns))
        return sum(terms) if rows else 1

    every = tuple(range(len(G)))
    determinant = minor(every, every)
    return (
        determinant,
        lambda i, j: (-1) ** (i + j) * minor(_but(every, i), _but(every, j)) / determinant,
    )


def _but(items: tuple, k: int) -> tuple:
    return items[:k] + items[k + 1 :]


def _by_pivots(G: list) -> tuple:
    """Return det G and G⁻¹ from G = L D Lᵀ."""
    m, L, D = len(G), {}, []
    for j in range(m):
        D.append(G[j][j] - sum(L[j, k] ** 2 * D[k] for k in range(j)))
        for i in range(j + 1, m):
            L[i, j] = (G[i][j] - sum(L[i, k] * L[j, k] * D[k] for k in range(j))) / D[j]

    @cache
    def inverse(i: int, j: int):
        later = sum(L[k, j] * inverse(max(i, k), min(i, k)) for k in range(j + 1, m))
        return (1 / D[j] if i == j else 0) - later

    return math.prod(D), inverse


def _formulas(algebra, gradient, x: list, params: list) -> Iterator[tuple[str, list]]:
    """Yield the forms of log p and of the score, in the symbols of a peer."""
    g, m = gradient(algebra, x, params), len(x)
    G = [[g[max(i, j)].diff(x[min(i, j)]) for j in range(m)] for i in range(m)]
    lower = [(i, j) for i in range(m) for j in range(i + 1)]
    for determinant, inverse in (_by_minors(G), _by_pivots(G)):
        value = algebra.log(determinant) - (sum(e**2 for e in g) + m * math.log(2 * math.pi)) / 2
        yield "logpdf", [value]
        jacobi = [
            sum((1 + (i != j)) * inverse(i, j) * G[i][j].diff(p) for i, j in lower)
            - sum(e * e.diff(p) for e in g)
            for p in params
        ]
        yield "score", jacobi
        if m <= _LARGEST_DIFFERENTIATED:
            yield "score", [value.diff(p) for p in params]


def _wrapper(kind: str, name: str, call: str) -> str:
    """Give code that writes to `out` the signature of symgeom's function."""
    body = f"double out[1];\n{call}\nreturn out[0];" if kind == "logpdf" else call
    return f'extern "C" {_SIGNATURES[kind].format(name)} {{\n{body}\n}}\n'


def _arguments(m: int, d: int, count: int, prefix: str) -> str:
    arrays = ("x", m), ("params", d), (f"{prefix}out", count)
    return ", ".join(f"{name}[{k}]" for name, size in arrays for k in range(size))


class _Products(C99CodePrinter):
    """Prints whole and half powers as products, which the compiler would leave to ``pow``."""

    def _print_Pow(self, expr: sp.Pow) -> str:
        if not (2 * expr.exp).is_Integer:
            return super()._print_Pow(expr)
        base, halves = self._print(expr.base), abs(int(2 * expr.exp))
        product = "*".join([f"({base})"] * (halves // 2) + [f"sqrt({base})"] * (halves % 2))
        return f"(1/({product}))" if expr.exp < 0 else f"({product})"


def _sympy(gradient, m: int, d: int) -> Iterator[tuple[str, str, str]]:
    x, params = ([sp.Symbol(f"{s}[{i}]") for i in range(n)] for s, n in (("x", m), ("params", d)))
    text = _Products({"order": "none"}).doprint
    for kind, values in _formulas(sp, gradient, x, params):
        steps, results = sp.cse(values, sp.numbered_symbols("t"), order="none")
        lines = [f"const double {name} = {text(value)};" for name, value in steps]
        lines += [f"out[{k}] = {text(value)};" for k, value in enumerate(results)]
        yield kind, "", "\n".join(lines)


def _symforce(gradient, m: int, d: int) -> Iterator[tuple[str, str, str]]:
    import symforce

    symforce.set_epsilon_to_zero()
    symforce.logger.setLevel(logging.ERROR)
    import symforce.symbolic as sf
    from symforce import codegen
    from symforce.values import Values

    inputs = {f"a{k}": sf.Symbol(f"a{k}") for k in range(m + d)}
    symbols, config = list(inputs.values()), codegen.CppConfig()
    for k, (kind, values) in enumerate(_formulas(sf, gradient, symbols[:m], symbols[m:])):
        outputs = Values(**{f"r{i}": value for i, value in enumerate(values)})
        with tempfile.TemporaryDirectory() as folder:
            made = codegen.Codegen(Values(**inputs), outputs, config, name=f"form{k}")
            text = made.generate_function(folder).generated_files[0].read_text()
        # With scalar arguments it needs nothing of Eigen. It is compiled into its one caller.
        text = text.replace("#include <Eigen/Core>", "").replace("#pragma once", "")
        text = text.replace("\nvoid ", "\n__attribute__((always_inline)) inline void ")
        yield kind, text, f"sym::Form{k}<double>({_arguments(m, d, len(values), '&')});"


def _wrenfold(gradient, m: int, d: int) -> Iterator[tuple[str, str, str]]:
    import wrenfold as wf

    real = wf.type_info.ScalarType(wf.type_info.NumericType.Float)

    def declared(name: str) -> tuple:
        function = wf.FunctionDescription(name)
        return function, [function.add_input_argument(f"a{k}", real) for k in range(m + d)]

    symbols = declared("any")[1]
    for k, (kind, values) in enumerate(_formulas(wf.sym, gradient, symbols[:m], symbols[m:])):
        function = declared(f"form{k}")[0]
        for i, value in enumerate(values):
            function.add_output_argument(f"r{i}", False, value)
        text = wf.CppGenerator().generate(wf.transpile(function))
        text = text.replace("\nvoid ", "\n__attribute__((always_inline)) inline void ")
        yield kind, text, f"form{k}<double>({_arguments(m, d, len(values), '')});"


PEERS = {"wrenfold": _wrenfold, "sympy's `cse`": _sympy}
# SymForce installs its own symengine over the usual one, so it needs an environment of its own.
PEERS |= {"SymForce": _symforce} if find_spec("symforce") else {}


def peer_functions(peer: str, gradient, m: int, d: int) -> list[tuple[str, object]]:
    """Return a peer's compiled functions, each with its kind: "logpdf" or "score"."""
    forms = list(PEERS[peer](gradient, m, d))
    parts = ([text, _wrapper(kind, f"f{k}", call)] for k, (kind, text, call) in enumerate(forms))
    library = compiled("\n".join(["#include <cmath>", *itertools.chain(*parts)]), "c++")
    return [(kind, getattr(library, f"f{k}")) for k, (kind, _, _) in enumerate(forms)]
