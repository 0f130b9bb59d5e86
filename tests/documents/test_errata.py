"""The errata of the ledger, each in one instance: `check` refutes the print and accepts the fix."""

import pytest

import symgeom as sg

TAIL = r"Let \[ f(x) = A (1 + x^2/5)^{-3}, \quad A > 0 \] Its tail has $\alpha = 6$. Then"
ERRATA = {
    "sei/intro-f": (
        r"\[ f(x, y, z) := SLIP \frac12 (x^2 + y^2 + z^2) + ((xyz \wedge 1) \vee (-1)) \]"
        r"\[ e^{f(x, 0, 0)} = \sqrt{2\pi}\, \mathcal{N}(x; 0, 1) \]",
        "+",
        "-",
    ),
    "sei/kappa123": (
        r"\[ -12 \int_{-\infty}^\infty \frac{6z^2 - 2}{(1 + z^2)^3}"
        r"\frac{e^{-z^2/6}}{\sqrt{6\pi}}\,dz = SLIP \]",
        "0.1237",
        "1.237",
    ),
    "sei/e-tangent-score": (
        r"Let $C(u) = u^2/2$ and $q(x, u) = \exp(ux - C(u))$. Then"
        r"\[ \frac{\partial}{\partial u} \log q(x, u) = x - SLIP \]",
        "C(u)",
        "C'(u)",
    ),
    "sei/thm5-gtail": (
        r"The normal has $C = 1/2$, $\gamma = 2$ and $g(x) = x$. Then"
        r"\[ g(x) \sim SLIP (2C)^{1/2} |x|^{\gamma/2} \quad \text{as } x \to -\infty \]",
        "",
        r"\operatorname{sgn}(x)",
    ),
    "sei/thm6-e": (
        TAIL + r"\[ \lim_{u \to \infty} \frac{u f'(u)}{f(u)} = - SLIP \alpha \]",
        "A",
        "",
    ),
    "sei/thm6-m": (
        TAIL + r"\[ \frac{f(u)}{f'(u)} \sim -\frac{u}{SLIP \alpha} \quad (u \to \infty) \]",
        "A",
        "",
    ),
    "eguchi/assoc": (
        r"\[ \mathrm{GM}(x, y) := (1 - w) x + w y \]"
        r"\[ \mathrm{GM}(x, \mathrm{GM}(y, z)) = SLIP \]",
        r"\mathrm{GM}(\mathrm{GM}(x, y), z)",
        r"\mathrm{GM}(\mathrm{GM}(x, y), z) + w (1 - w)(x - z)",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("text", "printed", "corrected"), ERRATA.values(), ids=ERRATA)
def test_an_erratum_is_refuted_and_its_correction_holds(tmp_path, text, printed, corrected):
    def verdict(words):
        (tmp_path / "paper.tex").write_text(text.replace("SLIP", words))
        return sg.check(tmp_path / "paper.tex")[-1]

    assert (step := verdict(printed)).verdict == "refuted", step
    assert (step := verdict(corrected)).verdict in ("proved", "supported"), step
