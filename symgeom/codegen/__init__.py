"""Expressions become stable, shared, compiled functions.

The stages: `stabilize` rewrites what would overflow or cancel, a `Program` names the inputs and
outputs, `make_plan` shares subexpressions, and `statements` makes the tree that every dialect
prints. `writers` puts that in a file, and a `Kernel` runs it on NumPy or as machine code.
The kernel's guard bounds the errors, and recomputes doubtful points by `in_range` or `Precise`.
"""

from symgeom.codegen.kernel import Kernel, compile
from symgeom.codegen.plan import Plan, Program, make_plan
from symgeom.codegen.precise import Precise
from symgeom.codegen.stable import stabilize

__all__ = [
    "Kernel",
    "Plan",
    "Precise",
    "Program",
    "compile",
    "make_plan",
    "stabilize",
]
