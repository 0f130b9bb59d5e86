"""State identities for an arbitrary potential in any dimension, for `symgeom.verify` to decide.

Examples
--------
>>> import symgeom as sg
>>> model = sg.calculus.Potential()
>>> proof = sg.verify(model.mean(model.g @ model.g, under=model.p), model.m)
>>> proof.verdict, proof.flux
('proved', -p * G^-1 g)
"""

from symgeom.calculus.catalogue import identities
from symgeom.calculus.concrete import instantiate
from symgeom.calculus.integrals import Integral
from symgeom.calculus.potential import Potential
from symgeom.calculus.proofs import Proof
from symgeom.calculus.terms import Inequality, Term, det, exp, log, trace

__all__ = [
    "Inequality",
    "Integral",
    "Potential",
    "Proof",
    "Term",
    "det",
    "exp",
    "identities",
    "instantiate",
    "log",
    "trace",
]
