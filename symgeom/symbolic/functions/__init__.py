"""One record for each function. Text, derivatives, kernels and exports all read from it.

To add a function, write its `Function` in the list of its family.
"""

import sympy as sp

from symgeom.symbolic.functions.elementary import BRANCHING, CIRCULAR, EXPONENTIAL, HYPERBOLIC
from symgeom.symbolic.functions.gamma import GAMMA
from symgeom.symbolic.functions.normal import NORMAL
from symgeom.symbolic.functions.record import Function
from symgeom.symbolic.functions.special import SPECIAL

__all__ = ["ELEMENTARY", "RECORDS", "Function", "rewritten"]


def _by_class(*records: Function) -> dict[type, Function]:
    return {node: record for record in records for node in (record.node, record.inert) if node}


#: The records, by the class of a node.
ELEMENTARY = _by_class(*EXPONENTIAL, *CIRCULAR, *HYPERBOLIC, *BRANCHING)
RECORDS = ELEMENTARY | _by_class(*NORMAL, *GAMMA, *SPECIAL)


def rewritten(node: sp.Basic) -> sp.Basic | None:
    """Return a node in the other functions that its record computes it from, if it names any."""
    record = RECORDS.get(node.func)
    return record.rewrite(*node.args) if record and record.rewrite else None
