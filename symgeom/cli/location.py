"""Expand the e-, m- and g-scoring steps of a location density, and say which converge.

Examples:
  symgeom location "(1 + x^2/5)^-3"
  symgeom location "1/cosh(x/2)^2" --terms 3 --u 5,10,20
  symgeom location "exp(-C*abs(x)^gamma)" --positive C,gamma --terms 1
"""

import argparse
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from typing import TYPE_CHECKING

from symgeom.cli._potential import split_names
from symgeom.errors import ConvergenceError, InputError, SymgeomError

if TYPE_CHECKING:
    from symgeom.asymptotics import LocationModel


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("density", help="a positive function on the line; it need not have mass 1")
    parser.add_argument("--vars", default="x", metavar="NAME", help="the variable (default: x)")
    for name, words in (("positive", "constants that are positive"), ("at", "values, as a=0.2")):
        parser.add_argument(f"--{name}", metavar="LIST", action="append", help=words)
    parser.add_argument("--terms", type=int, default=2, help="terms in each series (default: 2)")
    parser.add_argument(
        "--u", default="2,10,100", metavar="LIST", help="where to step (default: 2,10,100)"
    )
    parser.add_argument("--start", type=float, help="also run the undamped iteration from here")


def run(args: argparse.Namespace) -> int:
    """Print each method's series, verdict and steps. The status is 1 if a series is declined."""
    from symgeom.asymptotics.location import KINDS, check_terms

    check_terms(args.terms)
    points, model = _points(args.u), _model(args)
    print(f"f({model.x}) ∝ {model.f}, as {model.u} → +∞")
    derived = [_report(model, kind, points, args) for kind in KINDS]
    if model.constants:
        print(f"\nFor numeric steps, give values: --at {model.constants[0]}=...")
    return 0 if all(derived) else 1


def _points(text: str) -> list[float]:
    with suppress(ValueError):
        if all(map(isfinite, points := [float(word) for word in split_names([text])])):
            return points
    raise InputError(f"--u takes numbers with commas between them, not {text!r}.")


def _model(args: argparse.Namespace) -> "LocationModel":
    import sympy as sp

    from symgeom.algebra.parser import parse
    from symgeom.asymptotics import LocationModel

    pairs = [[side.strip() for side in item.split("=")] for item in split_names(args.at)]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("--at takes name=value pairs, as in --at C=1,gamma=1.5.")
    positive = [sp.Symbol(name, positive=True) for name in split_names(args.positive)]
    plain = {name for name, _ in pairs} - {s.name for s in positive}
    model = LocationModel(parse(args.density, [args.vars, *positive, *plain]), args.vars)
    if strangers := sorted(s.name for s in positive if s not in model.constants):
        raise InputError(f"--positive names {', '.join(strangers)}, which the density lacks.")
    return model(dict(pairs)) if pairs else model


def _report(
    model: "LocationModel", kind: str, points: list[float], args: argparse.Namespace
) -> bool:
    """Print one method, and return whether its series could be derived."""
    import sympy as sp

    print(f"\n{kind}-scoring")
    series = None
    try:
        series = model.step_series(kind, args.terms)
        if series.expr.has(sp.Integral) and not model.constants:
            series = series.evalf(8)
        print(f"  Δu = {series}" + (f"\n  {series.note}" if series.note else ""))
        print(f"  verdict: {model.verdict(kind)}")
        if not model.is_symmetric:
            print(
                f"  verdict as {model.u} → −∞: {replace(model.mirrored().verdict(kind), note='')}"
            )
    except SymgeomError as error:
        print(f"  declined: {error}")
    if not model.constants:
        print(f"  {'u':>10}  {'Δu':>17}  {'series':>17}")
        for u in points:
            # The series describes large positive u, and may hold log log u.
            shown = f"{series.expr.subs(model.u, u).evalf(15):.10g}" if series and u > 1 else ""
            print(f"  {u:>10g}  {_step(model, kind, u):>17}  {shown:>17}".rstrip())
        if args.start is not None:
            try:
                print(f"  iteration: {model.iterate(kind, args.start)}")
            except SymgeomError as error:
                print(f"  iteration: {error}")
    return series is not None


def _step(model: "LocationModel", kind: str, u: float) -> str:
    try:
        return f"{model.step(kind, u):.10g}"
    except ConvergenceError:
        return "out of range"
