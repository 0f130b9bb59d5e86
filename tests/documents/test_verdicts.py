"""Each line of a case ends in a comment with the verdict of its last step."""

import re

import pytest

import symgeom as sg

CASES = {
    "a chain": r"""
        \begin{align} (a+b)^2 &= (a+b)(a+b) \\ % proved
          &= a^2 + ab + b^2 \\ % refuted
          &= a(a + b) + b^2 \end{align} % proved
    """,
    "definitions": r"""
        Define \[ f(x) = x^2 \] % definition
        \[ f'(t) + f(2) = 2t + 4 \] % proved
        \[ f(a + b) = f(a) + f(b) \] % refuted
        Let \[ g(x) = (x - m)^2 + x \] Then \[ g'(m) + g''(m) = 3 \] % proved
        Let $v = bt + c$, $L(b) = (v - bt)^2$. Then \[ L'(b) = 2t(bt - v) \] % proved
        Now let \[ f(x) = x^3 \] % definition
        \[ f(2) = 8 \] % proved
        \[ y^2 - 1 = z, \quad \text{where } z = (y-1)(y+1) \] % definition
    """,
    "two values": r"""
        \[ h(X) = a + \ln b \] % definition
        \[ h(X) = \ln b + a \] % proved
        \begin{align} h(X) &= -\mathrm{E}[\ln p(X)] \\ % undecided
          &= a - \ln b \end{align} % refuted
        \section{Another case} \[ h(X) = 2a + \ln b \] % undecided
    """,
    "conditions": r"""
        \[ x^2 - 3x + 2 = 0 \] % undecided
        We solve \[ t^2 = 2t + 3 \] % undecided
        With $p + q = 1$, \[ p^2 + pq = p(1 + p + q)/2 \] % undecided
        \[ \sin^2 x + \cos^2 x = 2 \] % refuted
        \[ (x + 1)^2 = x^2 + 1 \] % refuted
    """,
    "signs": r"""
        \[ \sqrt{y^2} = y \] % refuted
        The scale is $s$. \[ \sqrt{s^2} = s \] % undecided
        % symgeom: assuming y > 0
        \[ \sqrt{y^2} = y \] % proved
        % symgeom: assuming y < 0
        \[ \sqrt{y^2} = -y \] % proved
    """,
    "reused letters": r"""
        For $n > 2$, \[ x = \tan\theta \] \section{Later} \[ \min(n, 2) = 2 \] % undecided
        \[ x + x = 2\cos\theta \] % undecided
        \[ \frac{pq}{(1-q)^2} = \frac{q}{p} \] % undecided
    """,
    "term by term": r"""
        \[ 2 \int_0^\infty \sqrt{t^2} g(t)\,dt = \int_0^\infty 2 u\, g(u)\,du \] % proved
        For $x > 0$, \[ \int_{-1}^1 |x|\,dx = \int_{-1}^1 x\,dx \] % refuted
        \[ S(a) := \sum_{k=1}^2 a k \] \[ S(k) = 3k \] % proved
        \[ p(y | m) \propto e^{-(y - m)^2} \propto e^{2my - y^2} \] % proved
    """,
    "estimates": r"""
        There are $n$ rows and $p$ columns. Hence \[ p/n^2 \le \sqrt{p/n} \] % undecided
        \[ p^2 + n^2 + 1 \le 2pn \] % refuted
        For $n > 0$ and $p > 0$, \[ p/n^2 \le \sqrt{p/n} \] % refuted
        For $x > 0$ large enough, \[ x \le x^2 \] % undecided
    """,
    "stated ranges": r"""
        Let $p, q \in (0, 1)$, where $p$ is a rate. Write \[ D = (p - q)^2 \] % definition
        Then \[ D \le p q \] % refuted
        \[ p q \le q/2 \] % refuted
        \section{Later} Let $u$ and $v$ be positive. Then \[ 4uv \le u^2 + v^2 \] % refuted
        For all real $a$, $b$ and $c$, \[ (a + b + c)^2 \le a^2 + b^2 + c^2 \] % refuted
        Let $m$ be a positive constant of the model. Then \[ m \le m^2 \] % undecided
    """,
    "special cases": r"""
        For a fair die, \[ p_i = \frac16 \] Then \[ 6 p_i = 1 \] % proved
        That is all. We return to any die. We have \[ \sum_{i=1}^6 p_i^2 = \frac16 \] % undecided
        \[ p_i^2 \le \frac1{40} \] % undecided
        If $s = 1$, the law is degenerate. Then \[ s \ln s = 0 \] % proved
        If $t = 1$, the law is degenerate. A short sum gives \[ t \ln t = 0 \] % undecided
        Take $r = 1$ first. In general, \[ r^2 = r \] % undecided
        \[ c = 3 \] It is a constant. It never changes. In general, \[ c^2 = 9 \] % proved
    """,
    "values that pass": r"""
        \[ u^2 \ge 0 \] \[ 2w = w + w \] Write $u = w + 1$ and $v = w + 2$. \[ v - u = 1 \] % proved
        \[ v^2 - u^2 = 2u + 1 \] % undecided
        A plot has $k = 1$. It is flat. We go on. Then \[ k^2 + k = 2k \] % undecided
        For $k = 1$, \[ k^2 + k = 2k \] % proved
        \[ g(x) = x^2 \] Recall that \[ g(x) = x^2 \] % definition
        With the cubic link we have \[ g(x) = x^3 \] % undecided
    """,
    "other notations": r"""
        We test \[ H_0: m = q \] against \[ H_1: m = 2q \] % undecided
        \[ c_i = x_i - 2x_j \] \[ c_j = x_j - 2x_i \] % definition
        \[ w = [0.2, 0.8] \] After one round, \[ w = [0.5, 0.8] \] % undecided
        \[ s^{A+B} = s^A + s^B \] % undecided
        \[ K(t) = e^{-t} \] A smoother one is \[ K(t) = \frac{1}{1 + t^2} \] % undecided
        \[ V(t) = t(1 - t) \] It is known that \[ V(t) = t(1 + t) \] % refuted
        \[ e(n) = \frac{n-1}{n+1} \] This can be written as \[ e(n) = 1 - \frac1n \] % refuted
        \[ L(t) = (t - 1)^2 \] In the last step we used \[ L(t) = (t + 1)^2 \] % refuted
    """,
    "nothing is proved in a circle": r"""
        \[ G(t) = 0 \] \[ 0 = G(t) \] % definition
        \[ y = z \] For any $y \in S$, \[ |x - y| = |x - z| + |z - y| \] % undecided
        \[ Q^2 < \infty \] % undecided
        \[ f(x) = 1 \] \section{Later} \[ f(a) \le f(b) \] % undecided
    """,
    "printed digits": r"""
        \[ \sqrt2 = 1.4142 \] % supported
        \[ \sqrt2 = 1.4412 \] % refuted
        \[ \pi \approx 3.2 \] % undecided
    """,
}
SLOW_CASES = {
    "laws": r"""
        Let $X \sim \mathcal{N}(\mu, \sigma^2)$. Then \[ E[X^2] = \mu^2 + \sigma^2 \] % proved
        \[ \operatorname{Var}(X) = \sigma \] % refuted
        Let $Y \sim \mathrm{Gamma}(a, b)$. Then \[ E[Y] = ab \] % undecided
        \[ E[UV] = E[U] E[V] \] % undecided
        % symgeom: random U V
        \[ E[UV] = E[U] E[V] \] % refuted
    """,
    "matrices": r"""
        \[ (CD)^\top = D^\top C^\top \] % proved
        \[ CD = DC \] % undecided
        % symgeom: symbols A[n,n] B[n,n]
        \[ (AB)^\top = A^\top B^\top \] % refuted
    """,
    "random vectors": r"""
        % symgeom: symbols x[n] mu[n] A[n,n] Sigma[n,n]
        Let $x \sim \mathcal{N}(\mu, \Sigma)$.
        \[ \operatorname{Cov}(Ax) = A \Sigma A^\top \] % proved
        \[ E[x x^\top] = \Sigma - \mu \mu^\top \] % refuted
    """,
    "calculus": r"""
        \[ \int_0^\infty e^{-cx}\,dx = \frac1c \] % proved
        \[ \int_0^\infty b e^{-x}\,dx = 1 \] % undecided
        \[ \int_0^\infty x e^{-ax}\,dx = 2 \] % refuted
        \[ \sum_{k=1}^n k^2 = \frac{n(n+1)(2n-1)}{6} \] % refuted
        \[ e^h = 1 + h + h^2 + O(h^3), \quad h \to 0 \] % refuted
        \[ \log(uv) = \log u + \log v \] % proved
    """,
}


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=name) for name, text in CASES.items()]
    + [pytest.param(text, id=name, marks=pytest.mark.slow) for name, text in SLOW_CASES.items()],
)
def test_verdicts(paper, text):
    marks = (re.search(r"% (\w+)$", line) for line in text.splitlines())
    expected = {line: mark[1] for line, mark in enumerate(marks, 1) if mark}
    assert {step.line: step.verdict for step in sg.check(paper(text))} == expected


def test_what_is_not_defined_is_named_and_refutes_nothing(paper):
    steps = sg.check(paper(r"\[ 2 g(x) = x \] \[ x + x = C x \]"))
    assert [step.verdict for step in steps] == ["undecided"] * 2
    assert "g(x)" in steps[0].reason
    assert "C " in steps[1].reason


def test_progress_is_reported_from_the_first_step_that_is_read(paper):
    calls = []
    path = paper(r"\[ a = 1 \] \[ b = 2 \]")
    sg.check(path, on_read=calls.append, progress=lambda *counts: calls.append(counts))
    assert calls == [1, 2, (1, 2), (2, 2)]


def test_a_counterexample_is_one(paper):
    (step,) = sg.check(paper(r"\[ (a+b)^2 = a^2 + b^2 \]"))
    a, b = (sg.parse(step.counterexample[name]) for name in "ab")
    assert (a + b) ** 2 != a**2 + b**2
