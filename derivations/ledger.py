"""The claims of both papers, in the order in which they are printed."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from types import ModuleType

import symgeom as sg
from derivations.eguchi import generalized_means, quasi_linear
from derivations.sei import (
    connections,
    flat_models,
    heavy_tails,
    introduction,
    light_tails,
    metrics,
    open_problems,
    scoring,
)
from symgeom.ledger import Claim

SECTIONS = (
    introduction,
    flat_models,
    metrics,
    connections,
    scoring,
    light_tails,
    heavy_tails,
    open_problems,
    generalized_means,
    quasi_linear,
)


def claims_of(section: ModuleType) -> list[Claim]:
    """Return the claims that a module defines."""
    return [value for value in vars(section).values() if isinstance(value, Claim)]


CLAIMS = {claim.id: claim for section in SECTIONS for claim in claims_of(section)}


def select(patterns: Sequence[str]) -> list[Claim]:
    """Return the claims whose ids match, or all of them. The paper's name alone selects it all."""
    chosen: set[str] = set()
    for pattern in patterns or ["*"]:
        forms = pattern, f"*/{pattern}", f"{pattern.rstrip('/')}/*"
        found = {id for id in CLAIMS if any(fnmatchcase(id.lower(), f.lower()) for f in forms)}
        if not found:
            raise sg.InputError(f"no claim has the id {pattern!r}. --list shows the ids.")
        chosen |= found
    return [claim for id, claim in CLAIMS.items() if id in chosen]
