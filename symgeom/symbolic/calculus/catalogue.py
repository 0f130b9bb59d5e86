"""The general identities of Sei's paper, stated in the calculus."""

from symgeom.symbolic.calculus.integrals import Integral
from symgeom.symbolic.calculus.potential import Potential
from symgeom.symbolic.calculus.terms import Term, trace

Side = Term | Integral | int


def identities() -> dict[str, tuple[Side, Side]]:
    """Return the two sides of each general identity of gradient models, by name.

    They are statements only: `symgeom.verify` proves them.

    Examples
    --------
    >>> import symgeom as sg
    >>> sg.verify(*identities()["Lemma 2"]).verdict
    'proved'
    """
    model, flat = Potential(), Potential(flat=True)
    g, B, dual = model.g, model.B, model.dual_gradient()
    J, gamma = model.metric, model.connection
    return {
        "score": (model.log_p.diff("a"), -(g @ g.diff("a")) + trace(B("a"))),
        "Theorem 4": (
            -flat.log_p.diff("a", "b"),
            flat.g.diff("a") @ flat.g.diff("b") + trace(flat.B("a") @ flat.B("b")),
        ),
        "Lemma 2": (J("e", "a", "b"), J("g", "a", "b", under=model.p)),
        "duality": (
            J("g", "b", "c").diff("a"),
            gamma("a", "b", "c") + gamma("a", "c", "b", dual=True),
        ),
        "dual gradient: metric": (Integral(g.diff("a") @ dual.diff("b")), J("g", "a", "b")),
        "dual gradient: connection": (
            Integral(g.diff("a", "b") @ dual.diff("c")),
            gamma("a", "b", "c"),
        ),
        "dual gradient: dual connection": (
            Integral(g.diff("c") @ dual.diff("a", "b")),
            gamma("a", "b", "c", dual=True),
        ),
        "dual gradient: score": (model.score("a"), -Integral(g.diff("a") @ dual)),
        "dual gradient at the model": (model.dual_gradient(under=model.p), 0),
        "mean score": (model.score("a", under=model.p), 0),
        "Hessian of the divergence": (
            model.mean(-model.log_p).diff("a", "b"),
            J("g", "a", "b") + model.mean(g @ g.diff("a", "b") - trace(B("a", "b"))),
        ),
        "dual connection of a flat model": (
            flat.mean(-flat.log_p).diff("a", "b", "c"),
            flat.connection("a", "b", "c", dual=True),
        ),
    }
