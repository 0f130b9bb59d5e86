"""Claims about matrices and sums over an index: textbook identities in changed variables.

Each change takes every value, or all but a few. So an identity stays true, and its twin false.
"""

import re

from .terms import Draw
from .textbook import GROUPS, SUMS, Identity

# The names D and w occur in no identity.
_OF_COLUMNS = ("#", "#", "(D*#)", "(D.T*#)", "(inv(D)*#)", "(3*#/2)", "(-#)")
_CHANGES = {
    "ABSQ": (*_OF_COLUMNS, "(#.T)", "inv(#)", "(# + D)", "(# - w*w.T)", "(# + 2*eye(n))"),
    "XU": (*_OF_COLUMNS, "(# + w*ones(1, p))"),
    "V": ("#", "(#*D)", "(#/3)"),
    "C": ("#", "(#.T)", "inv(#)", "(# - eye(p))"),
    "xyuv": (*_OF_COLUMNS, "(# - w)", "(# + D*w)", "(# - ones(n))"),
}
_OF_ENTRIES = ("@", "(2*@ - 1)", "(@ + w[#])", "(@*w[#])", "sinh(@)", "(@^3)")


def matrices(draw: Draw) -> tuple[Identity, Identity]:
    """Return an identity of whole matrices, and its false twin."""
    identity = draw.choice([row for rows in GROUPS.values() if rows is not SUMS for row in rows])
    return in_other_variables(identity, draw)


def in_other_variables(
    identity: Identity, draw: Draw, may_invert: bool = True
) -> tuple[Identity, Identity]:
    """Return an identity and its false twin, with a formula in the place of each free array."""
    statement = identity.statement
    for names, changes in _CHANGES.items():
        changes = [change for change in changes if may_invert or change != "inv(#)"]
        for name in names:
            is_variable = f", {name})" in statement and re.search("diff|hessian", statement)
            if not (is_variable or re.search(rf"\b{name}\b", identity.assuming)):
                statement = re.sub(
                    rf"\b{name}\b", draw.choice(changes).replace("#", name), statement
                )
    return identity._replace(statement=statement).twins()


def sums_over_an_index(draw: Draw) -> tuple[Identity, Identity]:
    """Return an identity of sums of entries, and its false twin."""
    statement = draw.choice(SUMS).statement
    for name in "xy" if not re.search(r"A|, x\[k\]\)", statement) else "":
        change = draw.choice(_OF_ENTRIES).replace("@", f"{name}[#]").replace("#", r"\1")
        statement = re.sub(rf"{name}\[([^\]]*)\]", change, statement)
    return Identity(statement).twins()
