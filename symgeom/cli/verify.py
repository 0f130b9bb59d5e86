"""Check whether two formulas are equal, or whether a relation holds.

    symgeom verify "sqrt(x^2)" "x" --positive x
    symgeom verify "Sum(k, (k, 1, n))" "n*(n + 1)/2"
    symgeom verify "p*(1 - p) <= 1/4" --assuming "0 < p < 1"
    symgeom verify "trace(A*B)" "trace(B*A)" --symbols "A[n,m] B[m,n]"
    symgeom verify "Var[X]" "E[X^2] - E[X]^2" --random X

The exit status is 0 for proved or supported, 1 for refuted, 3 for undecided, and 2 for bad input.
"""

import argparse
from dataclasses import replace

from symgeom.cli._potential import split_names
from symgeom.errors import InputError

_EXIT = {"proved": 0, "supported": 0, "refuted": 1, "undecided": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of the command."""
    parser.add_argument("lhs", metavar="LHS", help="the left side, or a whole relation")
    parser.add_argument("rhs", metavar="RHS", nargs="?", help="the right side")
    for fact, text in (("positive", "are positive"), ("integer", "are whole numbers")):
        parser.add_argument(
            f"--{fact}", metavar="A,B", action="append", default=[], help=f"names that {text}"
        )
    parser.add_argument(
        "--assuming",
        metavar="CONDITION",
        action="append",
        default=[],
        help='where the claim is made, such as "0 < p < 1"; may be repeated',
    )
    for option, example, text in (
        ("symbols", "A[n,n] x[n]", "names, with the shapes of matrices and vectors"),
        ("random", "X Y", "arbitrary random variables"),
    ):
        parser.add_argument(
            f"--{option}",
            metavar="NAMES",
            action="append",
            default=[],
            help=f'{text}, such as "{example}"',
        )


def run(args: argparse.Namespace) -> int:
    """Print the verdict and the claim as it was read. Return the verdict's exit status."""
    import sympy as sp

    from symgeom.algebra.parser import names_in
    from symgeom.algebra.shapes import declarations
    from symgeom.verification import verify

    facts: dict[str, dict[str, bool]] = {}
    for fact in ("positive", "integer"):
        for name in split_names(getattr(args, fact)):
            facts.setdefault(name, {})[fact] = True
    sides = [side.strip() for side in (args.lhs, args.rhs) if side is not None]
    symbols = [sp.Symbol(name, **known) for name, known in facts.items()]
    declared = [*symbols, *declarations(" ".join(args.symbols), symbols)]
    used = [name for side in sides for name in names_in(side, declared)] if facts else []
    used = list(dict.fromkeys(used))
    if unknown := [name for name in facts if name not in used]:
        raise InputError(
            f"{unknown[0]!r} is not in the formulas, whose names are: {', '.join(used) or 'none'}. "
            "Separate names with commas."
        )
    verdict = verify(*sides, assuming=args.assuming, symbols=declared, random=" ".join(args.random))
    print(replace(verdict, from_latex=False))
    if verdict.read_as:
        print(f"read as: {verdict.read_as}")
    return _EXIT[verdict.verdict]
