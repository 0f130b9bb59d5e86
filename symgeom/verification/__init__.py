"""Decide a claim: exactly where possible, and otherwise at points.

`interface` starts a worker, in which `driver` reads the `claims` and passes them down through
`moments`, `orders`, `matrices` and `scalars`. Each of those four decides its own kind, and reduces
it to the next. They weigh the `prover` against the `evidence`, which share no rewriting.
"""

from symgeom.algebra.verdict import Verdict
from symgeom.verification.interface import verify

__all__ = ["Verdict", "verify"]
