"""How time and memory grow with the rows and the terms, and how soon the command answers."""

import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import sympy as sp
from timing import medians, seconds, warm

import symgeom as sg


def rows() -> None:
    model = sg.models.arctan()
    dist = model(epsilon=0.2)
    x = dist.sample(10**7, rng=0)
    jobs = {
        "logpdf": lambda n: dist.logpdf(x[:n]),
        "sample": lambda n: dist.sample(n, rng=0),
        "fit": lambda n: model.fit(x[:n]),
        "np.ones": lambda n: np.ones(n),  # what it costs just to get fresh memory for a result
    }
    print("arctan model: seconds at 1e6 and 1e7 rows, and memory at 1e7 beyond input and output")
    for name, job in jobs.items():
        warm(partial(job, 10**6))
        sizes = {str(n): partial(job, n) for n in (10**6, 10**7)}
        few, many = medians(sizes, rounds=1 if name == "fit" else 5).values()
        tracemalloc.start()
        result = job(10**7)
        extra = tracemalloc.get_traced_memory()[1] - getattr(result, "nbytes", 0)
        tracemalloc.stop()
        print(f"  {name:<8}{few:8.3f}{many:8.3f}   x{many / few:.1f}{extra / 1e6:8.1f} MB")


def first_value(m: int, terms: int) -> float:
    """Return the seconds from declaring a new potential to its first logpdf value."""
    rng, x = np.random.default_rng([m, terms]), sp.Matrix(sp.symbols(f"x:{m}", real=True))
    forms = sp.Matrix(rng.normal(size=(terms, m))) * x + sp.Matrix(rng.normal(size=terms))
    c = sp.symbols(f"c:{terms}", real=True)
    ridges = (k * sp.log(1 + sp.exp(t)) for k, t in zip(c, forms, strict=True))
    psi = sp.Add(x.dot(x) / 2, *ridges)
    return seconds(lambda: sg.GradientModel(psi, list(x), c)(rng.random(terms)).logpdf(np.ones(m)))


def terms() -> None:
    print("seconds from declaration to the first logpdf value; the first line includes imports")
    for m, count in [(10, 50), (30, 50), (30, 500), (3, 500), (3, 5000)]:
        print(f"  m = {m}, {count:>4} ridge terms{first_value(m, count):8.2f}")


def command() -> None:
    print("seconds for the command")
    for word in ("--help", "explore"):
        job = partial(subprocess.check_output, [sys.executable, "-m", "symgeom", word])
        print(f"  symgeom {word:<8}{medians({word: job}, rounds=3)[word]:8.2f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("terms", "rows", "command"):
        {"terms": terms, "rows": rows, "command": command}[part]()
