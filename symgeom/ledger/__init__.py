"""Keep a ledger of a paper's claims: each declares a verdict, and its checks give the evidence."""

from symgeom.ledger.checks import Check, close, equal, general, overreach, printed, relation
from symgeom.ledger.claims import EVIDENCE, VERDICTS, Checks, Claim, Finding, claim

__all__ = [
    "EVIDENCE",
    "VERDICTS",
    "Check",
    "Checks",
    "Claim",
    "Finding",
    "claim",
    "close",
    "equal",
    "general",
    "overreach",
    "printed",
    "relation",
]
