"""The general identities of Sei's paper, stated in the calculus."""

from symgeom.calculus.integrals import Integral
from symgeom.calculus.potential import Potential
from symgeom.calculus.terms import Term, trace

Side = Term | Integral | int


def identities(reference: str = "normal") -> dict[str, tuple[Side, Side]]:
    """Return the two sides of each general identity of gradient models, by name.

    They are statements only: `symgeom.verify` proves them. The calculus derives one side from the
    density, and the other is the paper's formula, with V″ where the normal has the identity matrix.

    Parameters
    ----------
    reference : {"normal", "log-concave", "any"}
        As in `Potential`.

    Examples
    --------
    >>> import symgeom as sg
    >>> sg.verify(*identities()["Lemma 2"]).verdict
    'proved'
    """
    model, flat = Potential(reference=reference), Potential(flat=True, reference=reference)
    g, dual, mean = model.g, model.dual_gradient(), model.mean
    J, skewness = mean(_metric(model, "a", "b")), mean(_skewness(model))
    gamma = mean(_connection(model, "a", "b", "c"))
    bend = model.V(1) @ g.diff("a", "b") - trace(model.B("a", "b"))

    def slope(a: str, b: str, c: str) -> Integral:
        return model.metric("g", b, c).diff(a)

    return {
        "score": (model.log_p.diff("a"), -(model.V(1) @ g.diff("a")) + trace(model.B("a"))),
        "Theorem 4": (-flat.log_p.diff("a", "b"), _metric(flat, "a", "b")),
        "Lemma 2": (model.metric("e", "a", "b"), J.subs(model.p0, model.p)),
        "duality": (
            slope("a", "b", "c"),
            gamma + mean(_connection(model, "a", "c", "b")) + skewness,
        ),
        "dual gradient: metric": (Integral(g.diff("a") @ dual.diff("b")), J),
        "dual gradient: connection": (Integral(g.diff("a", "b") @ dual.diff("c")), gamma),
        "dual gradient: dual connection": (
            Integral(g.diff("c") @ dual.diff("a", "b")),
            gamma + skewness,
        ),
        "dual gradient: score": (model.score("a"), -Integral(g.diff("a") @ dual)),
        "dual gradient at the model": (model.dual_gradient(under=model.p), 0),
        "mean score": (model.score("a", under=model.p), 0),
        "Hessian of the divergence": (mean(-model.log_p).diff("a", "b"), J + mean(bend)),
        "dual connection of a flat model": (
            flat.mean(-flat.log_p).diff("a", "b", "c"),
            flat.mean(_skewness(flat)),
        ),
        "connection": (model.connection("a", "b", "c"), gamma),
        "Levi-Civita connection": (
            (slope("a", "b", "c") + slope("b", "a", "c") - slope("c", "a", "b")) / 2,
            gamma + skewness / 2,
        ),
    }


def _metric(model: Potential, a: str, b: str) -> Term:
    return model.g.diff(a) @ model.V(2) @ model.g.diff(b) + trace(model.B(a) @ model.B(b))


def _connection(model: Potential, a: str, b: str, c: str) -> Term:
    return model.g.diff(a, b) @ model.V(2) @ model.g.diff(c) + trace(model.B(a, b) @ model.B(c))


def _skewness(model: Potential) -> Term:
    """Return the integrand of Γ̃ − Γ, which is symmetric in a, b and c."""
    t, B = model.g.diff, model.B
    return model.V(3) @ t("a") @ t("b") @ t("c") - 2 * trace(B("a") @ B("b") @ B("c"))
