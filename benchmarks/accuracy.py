"""What the guard of `sg.compile` costs: at ordinary points, and at points that it flags."""

import importlib.util
import time

import numpy as np

import symgeom as sg

POINTS = 400_000
ORDINARY = [
    "x^3 - 2*x*y + y^2",
    "exp(-(x - a)^2/2)/sqrt(2*pi)",
    "log(1 + exp(a*x + y))",
    "sqrt(x^2 + y^2)*sin(x)/(1 + y^2)",
    "x^2/2 + a*log(cosh(x - y))",
    "logsumexp(x, y, a*x*y)",
    "normcdf(a*x + y)",
    "loggamma(1 + x^2) - a*y",
]
FLAGGED = [
    ("x^y*exp(-x)/y!", 200, 300),
    ("sqrt(x + 1) - sqrt(x)", 1e14, 2e14),
    ("(1 - cos(x))/x^2", 1e-9, 2e-9),
    ("log(x + 1) - log(x)", 1e14, 2e14),
    ("loggamma(x + 1) - x*log(x) + x", 1e14, 2e14),
    ("sin(x)^2 + cos(x)^2 - 1", 1, 2),
]


def seconds(kernels: list[sg.Kernel], points: np.ndarray, rounds: int) -> list[float]:
    """Return the least processor time for a point. The kernels take turns, to share any load."""
    times = np.empty((rounds + 1, len(kernels)))
    for turn, k in np.ndindex(times.shape):
        started = time.process_time()
        kernels[k](points, [0.7])
        times[turn, k] = time.process_time() - started
    return list(times[1:].min(axis=0) / len(points))


def main() -> None:
    rng = np.random.default_rng(0)
    points = rng.normal(size=(POINTS, 2))
    for backend in ("numpy", "llvm")[: 1 + bool(importlib.util.find_spec("llvm"))]:
        print(f"ns for a point on {backend}: unguarded, guarded, ratio")
        for formula in ORDINARY:
            pair = [sg.compile(formula, "x y", "a", backend, guard=on) for on in (False, True)]
            plain, guarded = seconds(pair, points, 15)
            print(f"  {formula:36} {plain * 1e9:6.1f} {guarded * 1e9:6.1f} {guarded / plain:5.2f}")
    print("microseconds for a flagged point")
    for formula, low, high in FLAGGED:
        kernel = sg.compile(formula, "x y", "a", "numpy")
        (cost,) = seconds([kernel], rng.uniform(low, high, (1000, 2)), 1)
        print(f"  {formula:36} {cost * 1e6:8.2f}")


if __name__ == "__main__":
    main()
