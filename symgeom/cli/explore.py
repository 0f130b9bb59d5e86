"""Derive a potential, draw a sample from it, and fit the sample back.

examples:
  symgeom explore
  symgeom explore "x^2/2 + c*log(cosh(x))" --at c=2
  symgeom explore "x^2/2 + c*log(cosh(x))" --html page.html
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
from typing import TYPE_CHECKING, Any

from symgeom.cli._output import check_outputs, writing
from symgeom.cli._potential import add_options, declared_model, given_values
from symgeom.errors import InputError

if TYPE_CHECKING:
    from symgeom.gradient.distribution import GradientDistribution

_MOST_ENTRIES = 12


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.add_argument("potential", nargs="?", help="a formula (default: the arctan model)")
    add_options(parser, "values of the parameters, as in a=0.2,b=1 (default: round certified ones)")
    parser.add_argument("-n", type=int, default=5000, help="rows to draw (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the sample (default: %(default)s)")
    parser.add_argument("--latex", action="store_true", help="print only the derivation, as LaTeX")
    parser.add_argument("--plot", metavar="FILE", help="draw the model, as PNG, PDF or SVG")
    parser.add_argument(
        "--html", metavar="FILE", help="write an interactive page, in place of the report"
    )


def run(args: argparse.Namespace) -> int:
    """Print the derivation, the certificate, a sample and its fit."""
    if args.n < 2:
        raise InputError(f"-n is {args.n}, but at least 2 rows are needed.")
    check_outputs(out=args.html, plot=args.plot)
    model = declared_model(args.potential, args)
    from symgeom.gradient.trial_values import completed, covariates_at

    given, dist, fitted = given_values(args.at), None, {}
    sizes = getattr(getattr(model, "declaration", None), "sizes", ())
    binding = f"--bind {','.join(f'{n}=3' for n in sizes)}"
    if args.html:
        if sizes:
            raise InputError(f"the page needs sizes. Add them, as in {binding}.")
        from symgeom.explorer import explore

        dist = completed(model, given, args.assume_convex)
        with writing(args.html) as file:
            file.write(explore(dist).html)
    if args.latex:
        dist = completed(model, given, args.assume_convex) if given or args.plot else None
        print(model.derivation().latex(dist))
    elif not args.html:
        print(model.derivation())
        if sizes:
            print(f"\nFor a sample and a fit, add {binding}")
            if not (given or args.plot):
                return 0
        dist = completed(model, given, args.assume_convex)
        fitted = _print_sample_and_fit(dist, args)
    if args.plot and dist is not None:
        import numpy as np

        from symgeom.plots import overview

        median = (
            covariates_at(model, np.zeros((1, len(model.covariates)))) if model.covariates else None
        )
        overview(dist, rng=args.seed, given=median, **fitted).savefig(args.plot, dpi=130)
    return 0


def _print_sample_and_fit(dist: "GradientDistribution", args: argparse.Namespace) -> dict[str, Any]:
    """Return the fit and its rows, as the arguments of `overview`."""
    import numpy as np

    from symgeom.gradient.trial_values import covariates_at

    model, rng = dist.model, np.random.default_rng(args.seed)
    scores = rng.standard_normal((args.n, len(model.covariates)))
    given = covariates_at(model, scores) if model.covariates else None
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
        return {}
    start = None if model.admissible().condition is not None else dist.params
    fit = model.fit(rows, start=start, assume_convex=args.assume_convex, given=given)
    print(f"\nEstimate from that sample\n{fit.summary()}")
    return {"fit": fit, "data": rows, "data_given": given}
