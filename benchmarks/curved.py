"""How often the default fit of a curved model reaches the likelihood of the true values.

    python benchmarks/curved.py [SEEDS [MODEL ...]]

Each fit is to 1,000 rows drawn from the model. A converged fit counts as degenerate if a standard
error is infinite, or if it is 0.1 nats a row below the truth on 5,000 new rows.
"""

import sys
import time

import numpy as np

import symgeom as sg

LINE = "a*x^2/2 + b*x"
PLANE = "a*(x^2 + y^2)/2 + b*x + e*y"
MODELS = {
    "three knots": (
        f"{LINE} + c*softplus(3*(x - l)) + d*softplus(3*(x - m)) + e*softplus(3*(x - n))",
        "a=0.1 b=-1.6 c=0.4 l=-5 d=0.3 m=0 e=0.4 n=4",
    ),
    "two dips": (
        f"{LINE} + c*log(cosh(x - m)) + d*log(cosh(x - n))",
        "a=1 b=0 c=-0.8 m=-1.5 d=-0.7 n=2",
    ),
    "hinge": (f"{LINE} + c*Max(0, x - k)^3", "a=0.3 b=-1 c=0.2 k=4"),
    "knot and rate": (f"{LINE} + c*softplus(w*x + k)", "a=0.4 b=-0.5 c=0.3 w=5 k=-7"),
    "knot and scale": (f"{LINE} + c*s*log(cosh((x - m)/s))", "a=0.004 b=-4 c=0.7 m=1100 s=30"),
    "two rates": (f"{LINE} + c*exp(r*x) + d*exp(-s*x)", "a=0.2 b=0 c=0.02 r=1.5 d=0.1 s=0.6"),
    "direction": (
        f"{PLANE} + c*softplus(v*x + w*y + k)",
        "a=0.6 b=0 e=0.5 c=0.4 v=2 w=-3 k=1",
    ),
    "angle": (
        f"{PLANE} + c*log(cosh(2*(cos(t)*x + sin(t)*y) - k))",
        "a=0.5 b=0.2 e=0 c=0.4 t=2.2 k=1.5",
    ),
    "two directions": (
        "a*(x^2 + y^2 + z^2)/2 + c*log(cosh(p*x + q*y + r*z + k))"
        " + d*softplus(u*x + v*y + w*z + l)",
        "a=0.6 c=0.3 p=2 q=1 r=-1 k=1 d=0.3 u=-1 v=3 w=2 l=-2",
    ),
    "centre": (
        f"{PLANE} + c*sqrt(s^2 + (x - m)^2 + (y - n)^2)",
        "a=0.2 b=-1 e=0.5 c=1 s=0.7 m=7 n=-4",
    ),
}


def main(seeds: int, names: list[str]) -> None:
    print(f"{'model':<16}{'reached':>9}{'below':>7}{'errors':>8}{'degenerate':>12}{'median s':>10}")
    for name in names:
        psi, text = MODELS[name]
        values = {key: float(value) for key, value in (pair.split("=") for pair in text.split())}
        model = sg.GradientModel(psi, [v for v in "xyz" if f"{v}^2" in psi], list(values))
        truth = model(values)
        new, times = truth.sample(5000, rng=10**6), []
        reached = below = degenerate = 0
        for seed in range(seeds):
            rows, start = truth.sample(1000, rng=seed), time.process_time()
            try:
                fit = model.fit(rows)
            except sg.SymgeomError as error:
                print(f"  seed {seed}: {error}", file=sys.stderr)
                continue
            finally:
                times.append(time.process_time() - start)
            is_reached = fit.loglik >= truth.logpdf(rows).sum()
            reached, below = reached + is_reached, below + (not is_reached)
            loss = np.mean(truth.logpdf(new) - fit.distribution.logpdf(new))
            is_degenerate = np.isinf(list(fit.stderr.values())).any() or not loss < 0.1
            degenerate += is_degenerate
            if is_degenerate or not is_reached:
                print(f"  seed {seed}: {fit}, {loss:.3g} below on new rows", file=sys.stderr)
        counts = f"{reached:>9}{below:>7}{seeds - reached - below:>8}{degenerate:>12}"
        print(f"{name:<16}{counts}{np.median(times):>10.2f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20, sys.argv[2:] or list(MODELS))
