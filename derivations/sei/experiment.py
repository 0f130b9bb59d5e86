r"""Scoring from far starts

Theorems 5 and 6 describe one step, far out. This experiment runs the whole undamped iteration, with
$S$ and $J$ by quadrature. A cell gives the steps from $u = 10$ and from $u = 50$ until $|u|$ is
below $10^{-6}$ standard errors of one observation. A run diverges once it is a million times as far
out as it started.

The table bears out the paper's conclusion, with the condition of `sei/conclusion`. g-scoring is the
one method that arrives within 200 steps from both starts for every $\gamma \ge 1$ tried. For the
two heavier tails it diverges from 50, and m-scoring is the quickest from there.
"""

from derivations.sei.examples import location

TAILS = ("quartic", "normal", "power 3/2", "logistic", "power 3/4", "Student 5")
STARTS, MOST_STEPS = (10.0, 50.0), 200


def steps_to_converge(name: str, kind: str, start: float) -> str:
    """Return the number of steps, or how the run failed."""
    run = location(name).iterate(kind, start, steps=MOST_STEPS, tolerance=1e-6)
    failures = {"diverged": "diverges", "unfinished": f"over {MOST_STEPS}"}
    return failures.get(run.outcome, str(len(run.path) - 1))


def experiment() -> dict[tuple[str, str], list[str]]:
    """Return the result at each start, by density and method."""
    return {
        (name, kind): [steps_to_converge(name, kind, start) for start in STARTS]
        for name in TAILS
        for kind in "emg"
    }
