"""Derive a potential, draw a sample from it, and fit the sample back.

examples:
  symgeom explore
  symgeom explore "x^2/2 + c*log(cosh(x))" --at c=2
  symgeom explore "x^2/2 + c*log(cosh(x))" --reference "exp(-y)/(1 + exp(-y))^2"
  symgeom explore "a*(u^2 + v^2) + log(exp(u) + exp(v))" --vars u,v --positive a
  symgeom explore "x^2/2 + a*x^4" --positive a --latex --plot quartic.pdf
  symgeom explore "a*(x*log(x) - x)" --support "x > 0"
  symgeom explore "s*y^2/2 - (a + b*z)*y" --given z
  symgeom explore "Sum(x[i]^2/2 + c*log(cosh(x[i])), (i, 1, n))" --vars "x[n]" --bind n=10

For the sample, a covariate is drawn from the standard normal, or the lognormal if it has a sign.
While a size is not bound, only the derivation is printed.
"""

import argparse
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from symgeom.cli._output import check_outputs
from symgeom.cli._potential import add_options, declared_model, given_values
from symgeom.errors import InputError, NotConvexError, UncertifiedError

if TYPE_CHECKING:
    from symgeom.gradient.distribution import GradientDistribution
    from symgeom.gradient.fitting import Fit
    from symgeom.gradient.model import GradientModel
    from symgeom.numeric.blocks import Array

_MOST_ENTRIES = 12


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.add_argument("potential", nargs="?", help="a formula (default: the arctan model)")
    add_options(parser, "values of the parameters, as in a=0.2,b=1 (default: round certified ones)")
    parser.add_argument("-n", type=int, default=5000, help="rows to draw (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the sample (default: %(default)s)")
    parser.add_argument("--latex", action="store_true", help="print only the derivation, as LaTeX")
    parser.add_argument("--plot", metavar="FILE", help="draw the model, as PNG, PDF or SVG")


def run(args: argparse.Namespace) -> int:
    """Print the derivation, the certificate, a sample and its fit."""
    if args.n < 2:
        raise InputError(f"-n is {args.n}, but at least 2 rows are needed.")
    check_outputs(plot=args.plot)
    model = declared_model(args.potential, args)
    given = given_values(args.at)
    if args.latex:
        dist = _distribution(model, given, args.assume_convex) if given or args.plot else None
        print(model.derivation().latex(dist))
        fit = None
    else:
        print(model.derivation())
        if sizes := getattr(getattr(model, "declaration", None), "sizes", ()):
            print(f"\nFor a sample and a fit, add --bind {','.join(f'{n}=3' for n in sizes)}")
            if not (given or args.plot):
                return 0
        dist = _distribution(model, given, args.assume_convex)
        fit = _print_sample_and_fit(dist, args)
    if args.plot and dist is not None:
        import numpy as np

        from symgeom.plots import overview

        median = _covariates(model, np.zeros((1, len(model.covariates))))
        overview(dist, fit, args.seed, given=median).savefig(args.plot, dpi=130)
    return 0


def _covariates(model: "GradientModel", scores: "Array") -> "Array | None":
    """Return the covariates that have these normal scores, or None if the model has none."""
    import numpy as np

    has_sign = [bool(z.is_nonnegative) for z in model.covariates]
    return np.where(has_sign, np.exp(scores), scores) if has_sign else None


def _print_sample_and_fit(dist: "GradientDistribution", args: argparse.Namespace) -> "Fit | None":
    import numpy as np

    model, rng = dist.model, np.random.default_rng(args.seed)
    given = _covariates(model, rng.standard_normal((args.n, len(model.covariates))))
    rows = dist.sample(args.n, rng, given=given)
    values = [f"{p} = {value:g}" for p, value in zip(model.params, dist.values, strict=True)]
    at = ", ".join(values[:_MOST_ENTRIES] + ["..."] * (len(values) > _MOST_ENTRIES))
    print(f"\nSample of {args.n} rows{f' at {at}' if at else ''} ({dist.proof})")
    for x, column in zip(model.variables[:_MOST_ENTRIES], rows.T, strict=False):
        if model.law.is_normal:
            print(f"  {x}: mean {column.mean():.4g}, standard deviation {column.std(ddof=1):.4g}")
        else:  # there may be no mean
            low, median, high = np.quantile(column, [0.25, 0.5, 0.75])
            print(f"  {x}: median {median:.4g}, quartiles {low:.4g} and {high:.4g}")
    if not (model.params and model.law.smoothness):
        return None
    start = None if model.admissible().condition is not None else dist.params
    fit = model.fit(rows, start=start, assume_convex=args.assume_convex, given=given)
    print(f"\nEstimate from that sample\n{fit.summary()}")
    return fit


def _distribution(
    model: "GradientModel", given: dict[str, Any], assume_convex: bool
) -> "GradientDistribution":
    """Return the model at the given values, with round, certified values for the rest."""
    import numpy as np

    named = model.signature.by_param(given)
    missing = [a for a, p in enumerate(model.params) if p not in named]
    round_values = (1.0, 0.5, 0.2, 2.0, 0.1, 3.0, -0.5, 0.01, -1.0, 0.0)
    guesses = [np.full(len(missing), value) for value in round_values]
    guesses += list(np.random.default_rng(0).choice(round_values, (200, len(missing))))
    known = model.signature.floats([named.get(p, 0) for p in model.params])
    table = np.tile(known, (len(guesses), 1))
    table[:, missing] = guesses
    trials = list(dict.fromkeys(map(tuple, table.tolist())))
    if (feasible := model.feasible_set) is not None:
        trials.sort(key=lambda u: not feasible.contains(np.array(u)))
    for assume in dict.fromkeys((False, assume_convex)) if missing else ():
        for values in trials[:20]:
            with suppress(InputError, NotConvexError, UncertifiedError):
                return model(values, assume_convex=assume)
    return model(trials[0], assume_convex=assume_convex)
