"""Claims with E, Var, Cov and P, and with O, o and ~. Each is a true relation and a false one."""

from typing import NamedTuple

from .terms import Draw


class Statement(NamedTuple):
    """Two relations under the same assumptions, which give the range of every name."""

    true: str
    false: str
    assuming: str = ""
    random: str = ""
    symbols: str = ""


#: A law, its mean, its variance and its third central moment.
_CUMULANTS = [
    ("Normal(a, p)", "a", "p^2", "0"),
    ("Exponential(p)", "1/p", "1/p^2", "2/p^3"),
    ("Gamma(p, q)", "p*q", "p*q^2", "2*p*q^3"),
    ("Poisson(p)", "p", "p", "p"),
    ("Uniform(0, p)", "p/2", "p^2/12", "0"),
    ("Laplace(a, p)", "a", "2*p^2", "0"),
    ("ChiSquared(p)", "p", "2*p", "8*p"),
    ("Binomial(n, r)", "n*r", "n*r*(1 - r)", "n*r*(1 - r)*(1 - 2*r)"),
    ("Geometric(r)", "1/r", "(1 - r)/r^2", "(1 - r)*(2 - r)/r^3"),
]
#: A function that is x + c*x^k + O(x^(k + 1)) near 0, with c and k.
_NEAR_IDENTITY = [
    ("sin(#)", "(-1/6)", 3),
    ("tan(#)", "(1/3)", 3),
    ("atan(#)", "(-1/3)", 3),
    ("sinh(#)", "(1/6)", 3),
    ("asin(#)", "(1/6)", 3),
    ("(exp(#) - 1)", "(1/2)", 2),
    ("log(1 + #)", "(-1/2)", 2),
    ("(#/(1 - #))", "1", 2),
]


def named_laws(draw: Draw) -> list[Statement]:
    law, *cumulants = draw.choice(_CUMULANTS)
    mean, variance, third = (f"({c})" for c in cumulants)
    c, given = draw.one(2, 3, -2, 5), f"X ~ {law}"
    flaw = draw.one("1e-30", "1", "Piecewise((1, b == 22/7), (0, True))")
    pair, sample = f"{given} and Y ~ {law}", f"X_i ~ {law} and independent(X_i)"
    total, skew = "Sum(X_i, (i, 1, m))", f"E[(X - E[X])^3] = {third}"
    return [
        Statement(
            f"Var[{c}*X + b] = {c * c}*{variance}", f"Var[{c}*X + b] = {c}*{variance}", given
        ),
        Statement(skew, f"{skew} + {flaw}", given),
        Statement(f"E[(X - b)^2] >= {variance}", f"E[(X - b)^2] >= {variance} + 1e-8", given),
        Statement(f"E[X + Y] = 2*{mean}", f"Var[X + Y] = 2*{variance}", pair),
        Statement(f"Var[{total}] = m*{variance}", f"Var[{total}] = m^2*{variance}", sample),
        # The twins below fail as a moment does not exist, at least for some parameters.
        Statement("P[X > a] = 1/2", f"E[{c}*X] = {c}*a", "X ~ Cauchy(a, p)"),
        Statement("E[1/X] = p/(p + 1)", "Var[X] = E[X^2] - E[X]^2", "X ~ Pareto(1, p) and p > 1"),
        Statement("E[exp(-b^2*X)] = p/(p + b^2)", "E[exp(b*X)] = p/(p - b)", "X ~ Exponential(p)"),
        Statement(
            f"P[X > {abs(c)}*b^2] = exp(-{abs(c)}*p*b^2)",
            f"P[X > {c}*b] = exp({-c}*p*b)",
            "X ~ Exponential(p)",
        ),
    ]


def arbitrary_variables(draw: Draw) -> list[Statement]:
    u, v = (draw.one("#", "#^2", "exp(#)", "(a*# + 1)", "abs(#)").replace("#", x) for x in "XY")
    c, total = draw.one(2, 3, 7), "Sum(X_i, (i, 1, n))"
    apart, spread = f"Var[{u}] + Var[{v}]", "Sum(Var[X_i], (i, 1, n))"
    pairs = [
        (f"Var[{u} - {v}] = {apart} - 2*Cov[{u}, {v}]", f"Var[{u} - {v}] = {apart}", ""),
        (f"E[{u}*{v}] = E[{u}]*E[{v}]", f"Var[{u}*{v}] = Var[{u}]*Var[{v}]", "independent(X, Y)"),
        (f"Cov[{u}, {v}]^2 <= Var[{u}]*Var[{v}]", f"Cov[{u}, {v}]^2 < Var[{u}]*Var[{v}]", ""),
        (f"E[{u}^2] >= E[{u}]^2", f"E[{u}^2] <= {c * 100}*E[abs({u})]^2", ""),
        (f"Var[{u}] = E[Var[{u} | Y]] + Var[E[{u} | Y]]", f"Var[{u}] = Var[E[{u} | Y]]", ""),
        (f"P[X <= {c}] + P[X > {c}] = 1", f"P[X < {c}] + P[X > {c}] = 1", ""),
        (f"P[abs(X) >= {c}] <= E[abs(X)]/{c}", f"P[X >= {c}] <= E[X]/{c}", ""),
        (f"E[1/(X + {c})] >= 1/(E[X] + {c})", f"E[sqrt(X + {c})] >= sqrt(E[X] + {c})", "X > 0"),
        (f"Var[{total}] = {spread}", f"E[{total}^2] = {spread}", "independent(X)"),
        ("E[X*Z] = E[X]*E[Z]", "E[Y*Z] = E[Y]*E[Z]", "independent(X, Y) and independent(X, Z)"),
    ]
    return [Statement(*pair, "X Y Z") for pair in pairs]


def random_vectors(draw: Draw) -> list[Statement]:
    # Each map takes every value, and is given with its linear part.
    u, M = draw.one(("x", "eye(n)"), ("(B*x)", "B"), ("(B.T*x - a)", "B.T"), ("(3*x + B*a)", "3"))
    mean, S = u.replace("x", "m"), f"({M}*S*{M}.T)" if "B" in M else f"({M}*S*{M})"
    A = draw.one("A", "A.T", "(A*B)", "(A + eye(n))")
    square, given, normal = f"{u}.T*{A}*{u}", "E[x] = m and Cov[x] = S", "x ~ Normal(m, S)"
    value, both = f"trace({A}*{S}) + {mean}.T*{A}*{mean}", f"({A} + {A}.T)"
    spread = f"trace({both}*{S}*{both}*{S})/2 + {mean}.T*{both}*{S}*{both}*{mean}"
    apart, cross = f"Cov[{u} - y] = Cov[{u}] + Cov[y]", f"Cov[{u}, y]"
    pairs = [
        (f"Cov[{A}*{u}] = {A}*{S}*{A}.T", f"Cov[{A}*{u}] = {A}.T*{S}*{A}", given),
        (f"E[{square}] = {value}", f"E[{square}] = {mean}.T*{A}*{mean}", given),
        (f"E[{u}*{u}.T] = {S} + {mean}*{mean}.T", f"E[{u}*{u}.T] = {S}", normal),
        (f"Var[{square}] = {spread}", f"Var[{square}] = 2*trace({A}*{S}*{A}*{S})", normal),
        (f"{apart} - {cross} - {cross}.T", f"{apart} - 2*{cross}", ""),
        (apart, f"Cov[{u} - y] = Cov[{u}] - Cov[y]", "independent(x, y)"),
        (f"Var[a.T*{u}] >= 0", f"Var[a.T*{u}] > 0", ""),
        # The twins below hold under a normal law, or for independent vectors.
        (f"E[{square}] = {value}", f"Var[{square}] = {spread}", given),
        (f"E[{u} + y] = {mean} + a", f"{cross} = 0", f"{normal} and y ~ Normal(a, S)"),
    ]
    shapes = "A[n,n] B[n,n] S[n,n] a[n] m[n] x[n] y[n]"
    return [Statement(*pair, "x y", shapes) for pair in pairs]


def orders(draw: Draw) -> list[Statement]:
    template, c, k = draw.choice(_NEAR_IDENTITY)
    t, limit = draw.one(("x", "x -> 0"), ("(1/x)", "x -> oo"), ("(x - 3)", "x -> 3"))
    f, scaled = (template.replace("#", u) for u in (t, f"(a*{t})"))
    head, at = f"{t} + {c}*{t}^{k}", draw.one("22/7", "977", "0.0123")
    tiny, gap = draw.one("1e-30", "exp(-70)", "1"), f"(a - {at})"
    pairs = [
        (f"{f} = {head} + O({t}^{k + 1})", f"{f} = {t} + O({t}^{k + 1})"),
        (f"{f} = {t} + O({t}^{k})", f"{f} = {t} + o({t}^{k})"),
        (f"{f} = {head} + o({t}^{k})", f"{f} = {head} + {tiny}*{t} + o({t}^{k})"),
        (f"{f} - {t} ~ {c}*{t}^{k}", f"{f} ~ (1 + {tiny})*{t}"),
        (f"{scaled} = a*{t} + O({t}^{k})", f"{scaled} + {t}^2 ~ a*{t}"),
        (f"{f}/(abs({t}) + {gap}^2) = O(1)", f"{f}/(abs({t}) + {gap}^2) = o(1)"),
        (f"abs({f}) ~ abs({t})", f"abs({f}) ~ {t}" if "oo" not in limit else f"{f} ~ -{t}"),
        (f"{f}*log(abs({t})) = o(1)", f"{f}*log(-log(abs({t}))) = O({t})"),
        (f"{f}*cos(1/{t}) = O({t})", f"{f}*cos(1/{t}) = O({t}^2)"),
    ]
    return [Statement(*pair, limit) for pair in pairs]


STATEMENTS = [named_laws, arbitrary_variables, random_vectors, orders]
