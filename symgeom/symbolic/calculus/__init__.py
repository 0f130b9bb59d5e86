"""State identities for an arbitrary potential in any dimension, for `symgeom.verify` to decide.

Examples
--------
>>> import symgeom as sg
>>> model = sg.calculus.Potential()
>>> proof = sg.verify(model.mean(model.g @ model.g, under=model.p), model.m)
>>> proof.verdict, proof.flux
('proved', -p * G^-1 g)
"""

from symgeom.symbolic.calculus.catalogue import identities
from symgeom.symbolic.calculus.concrete import instantiate
from symgeom.symbolic.calculus.integrals import Integral
from symgeom.symbolic.calculus.potential import Potential
from symgeom.symbolic.calculus.proofs import Proof
from symgeom.symbolic.calculus.terms import Inequality, Term, det, exp, log, trace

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
