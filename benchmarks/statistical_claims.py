"""Give `verify` true textbook claims on moments and orders, and count its verdicts.

python benchmarks/statistical_claims.py
"""

import time
from collections import Counter

import symgeom as sg

SECONDS = 15

# Each line is a claim, and after a semicolon its assumptions.
CLAIMS = {
    "named laws": """
        E[(X - m)^6] = 15*s^6; X ~ Normal(m, s)
        E[-log(normpdf((X - m)/s)/s)] = log(2*pi*E*s^2)/2; X ~ Normal(m, s)
        E[max(X, 0)] = m*normcdf(m/s) + s*normpdf(m/s); X ~ Normal(m, s)
        E[cos(t*X)] = exp(-t^2/2); X ~ Normal(0, 1)
        E[1/X] = 1/((k - 1)*b); X ~ Gamma(k, b) and k > 1
        Cov[X, log(X)] = b; X ~ Gamma(k, b)
        E[log(X)] = digamma(a) - digamma(a + b); X ~ Beta(a, b)
        Var[X] = 2*k; X ~ ChiSquared(k)
        E[X] = s*gamma(1 + 1/k); X ~ Weibull(s, k)
        E[X] = m + s*EulerGamma; X ~ Gumbel(s, m)
        Var[X] = pi^2*s^2/3; X ~ Logistic(m, s)
        E[X] = n/(n - 2); X ~ FDistribution(m, n) and n > 2
        P[X > x] = (c/x)^a; X ~ Pareto(c, a) and x > c
        P[X <= log(2)/r] = 1/2; X ~ Exponential(r)
        E[exp(t*X)] = exp(r*(exp(t) - 1)); X ~ Poisson(r)
        E[z^X] = (1 - p + p*z)^n; X ~ Binomial(n, p)
        Var[X] = r*(1 - p)/p^2; X ~ NegativeBinomial(r, p)
        P[X > k] = (1 - p)^k; X ~ Geometric(p)
        P[min(X, Y) > 1] = E^(-2*r); X ~ Exponential(r) and Y ~ Exponential(r) and independent(X, Y)
        E[max(X, Y)] = 2/3; X ~ Uniform(0, 1) and Y ~ Uniform(0, 1) and independent(X, Y)
    """,
    "arbitrary variables": """
        Cov[X, Y] = E[X*Y] - E[X]*E[Y]
        Cov[a*X + b, c*Y + d] = a*c*Cov[X, Y]
        Cov[X, Y] = (Var[X + Y] - Var[X - Y])/4
        E[(X - c)^2] >= Var[X]
        Var[(X - E[X])/sqrt(Var[X])] = 1
        Cov[X, Y - Cov[X, Y]/Var[X]*X] = 0
        Cov[X, Y] = E[Cov[X, Y | Z]] + Cov[E[X | Z], E[Y | Z]]
        E[(X + Y - E[X + Y])^3] = E[(X - E[X])^3] + E[(Y - E[Y])^3]; independent(X, Y)
        P[max(X, Y) <= t] = P[X <= t]*P[Y <= t]; independent(X, Y)
        P[X > a or Y > b] <= P[X > a] + P[Y > b]
        P[X >= a] <= E[X]/a; X >= 0 and a > 0
        P[abs(X - E[X]) >= a] <= Var[X]/a^2; a > 0
        E[sqrt(X)] <= sqrt(E[X]); X > 0
        Var[E[X | Y]] <= Var[X]
        sqrt(Var[X + Y]) <= sqrt(Var[X]) + sqrt(Var[Y])
        Var[Sum(a_i*X_i, (i, 1, n))] = v*Sum(a_i^2, (i, 1, n)); independent(X) and Var[X_i] = v
    """,
    "orders": """
        cos(x) = 1 - x^2/2 + x^4/24 + O(x^6); x -> 0
        sqrt(n^2 + n) = n + 1/2 - 1/(8*n) + O(1/n^2); n -> oo
        (1 + 1/n)^n = E - E/(2*n) + o(1/n); n -> oo
        log(n!) = n*log(n) - n + O(log(n)); n -> oo
        1 - normcdf(x) = normpdf(x)*(1/x - 1/x^3 + O(1/x^5)); x -> oo
        log(1 - normcdf(x)) ~ -x^2/2; x -> oo
        gamma((n + 1)/2)/gamma(n/2) ~ sqrt(n/2); n -> oo
        beta(a, x) ~ gamma(a)*x^(-a); x -> oo and a > 0
        binomial(n, k) ~ n^k/k!; n -> oo and k > 0
        n*log(cosh(t/sqrt(n))) = t^2/2 + O(1/n); n -> oo
        (x^h - 1)/h = log(x) + O(h); h -> 0 and x > 0
        Integral(1/log(t), (t, 2, x)) ~ x/log(x); x -> oo
        lambertw(x) ~ log(x); x -> oo
        f(x + h) - 2*f(x) + f(x - h) = h^2*diff(f(x), x, 2) + O(h^4); h -> 0
    """,
}


def main() -> None:
    for kind, lines in CLAIMS.items():
        counts: Counter[str] = Counter()
        for line in lines.strip().splitlines():
            claim, _, assuming = map(str.strip, line.partition(";"))
            random, start = "X Y Z" * (kind == "arbitrary variables"), time.perf_counter()
            found = sg.verify(claim, assuming=assuming or None, random=random, seconds=SECONDS)
            counts[found.verdict] += 1
            if found.verdict != "proved":
                print(f"  {claim} ({time.perf_counter() - start:.1f} s): {found}", flush=True)
        print(f"{kind}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
