"""How time and memory grow with the rows, the variables and the terms."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import sympy as sp
from timing import Row, medians, peak_megabytes, seconds, warm

import symgeom as sg


def rows() -> Iterator[Row]:
    model = sg.models.arctan()
    x = (dist := model(epsilon=0.2)).sample(10**7, rng=0)
    jobs = {
        "logpdf": lambda n: dist.logpdf(x[:n]),
        "sample": lambda n: dist.sample(n, rng=0),
        "fit": lambda n: model.fit(x[:n]),
    }
    for name, job in jobs.items():
        warm(partial(job, 10**6), 1)
        few, many = medians({str(n): partial(job, n) for n in (10**6, 10**7)}, rounds=1).values()
        peak, result = peak_megabytes(partial(job, 10**7))
        extra = peak - getattr(result, "nbytes", 0) / 1e6
        note = f"{many / few:.1f} times that of 1e6 rows; {extra:.1f} MB beyond input and output"
        yield Row(f"arctan: {name}, 1e7 rows", many, note=note)


def first_value(m: int, terms: int) -> float:
    """Return the seconds from declaring a new potential to its first logpdf value."""
    rng, x = np.random.default_rng([m, terms]), sp.Matrix(sp.symbols(f"x:{m}", real=True))
    forms = sp.Matrix(rng.normal(size=(terms, m))) * x + sp.Matrix(rng.normal(size=terms))
    c = sp.symbols(f"c:{terms}", real=True)
    ridges = (k * sp.log(1 + sp.exp(t)) for k, t in zip(c, forms, strict=True))
    psi = sp.Add(x.dot(x) / 2, *ridges)
    return seconds(lambda: sg.GradientModel(psi, list(x), c)(rng.random(terms)).logpdf(np.ones(m)))


def terms() -> Iterator[Row]:
    first_value(10, 20)  # imports
    for m, count in [(3, 500), (3, 5000), (30, 20), (30, 200)]:
        title = f"{count:,} softplus terms in {m} variables: from sympy to the first logpdf value"
        yield Row(title, first_value(m, count))


WORKLOADS = {"terms": terms, "rows": rows}
