"""Textbook inequalities. Each is a true relation, its condition, and a false twin.

A twin is another relation, or with ``if`` the same relation under a wider condition.
"""

TAIL = "(1 - normcdf(x))"
BINARY_KL = "p*log(p/q) + (1 - p)*log((1 - p)/(1 - q))"
UNIT = "0 < p < 1 and 0 < q < 1"
TWO, THREE = "a > 0 and b > 0", "a > 0 and b > 0 and c > 0"
FOUR = f"{THREE} and d > 0"

INEQUALITIES = {
    "Mills, upper": (f"{TAIL} < normpdf(x)/x", "x > 0", f"{TAIL} < normpdf(x)/(x + 1/1000)"),
    "Mills, lower": (
        f"{TAIL} > x*normpdf(x)/(1 + x^2)",
        "x > 0",
        f"{TAIL} > x*normpdf(x)/(0.99 + x^2)",
    ),
    "Birnbaum": (
        f"{TAIL}/normpdf(x) > (sqrt(x^2 + 4) - x)/2",
        "x > 0",
        f"{TAIL}/normpdf(x) > (sqrt(x^2 + 4.1) - x)/2",
    ),
    "Chernoff, normal": (f"{TAIL} <= exp(-x^2/2)/2", "x >= 0", "if x >= -1/1000"),
    "Pinsker": (f"{BINARY_KL} >= 2*(p - q)^2", UNIT, f"{BINARY_KL} >= 2.001*(p - q)^2"),
    "Gibbs": (f"{BINARY_KL} >= 0", UNIT, f"{BINARY_KL} > 0"),
    "Gibbs, any size": (
        "Sum(p_i*log(p_i/q_i), (i, 1, n)) >= 0",
        "p_i > 0 and q_i > 0 and Sum(p_i, (i, 1, n)) = 1 and Sum(q_i, (i, 1, n)) = 1",
        "if p_i > 0 and q_i > 0 and Sum(p_i, (i, 1, n)) = 1",
    ),
    "KL below chi-square": (
        f"{BINARY_KL} <= (p - q)^2/(q*(1 - q))",
        UNIT,
        f"{BINARY_KL} <= (p - q)^2/(2*q*(1 - q))",
    ),
    "binary entropy": (
        "-p*log(p) - (1 - p)*log(1 - p) <= log(2)",
        "0 < p < 1",
        "-p*log(p) - (1 - p)*log(1 - p) <= 0.693147",
    ),
    "log-sum": (
        "a*log(a/b) + c*log(c/d) >= (a + c)*log((a + c)/(b + d))",
        FOUR,
        "a*log(a/b) + c*log(c/d) > (a + c)*log((a + c)/(b + d))",
    ),
    "Young": (
        "a*b <= a^p/p + b^q/q",
        f"{TWO} and p > 1 and 1/p + 1/q = 1",
        f"if {TWO} and p > 1/2 and 1/p + 1/q = 1",
    ),
    "Fenchel": ("x*y <= exp(x) + y*log(y) - y", "y > 0", "x*y <= exp(x) + y*log(y) - 1.001*y"),
    "AM-GM, two": ("sqrt(a*b) <= (a + b)/2", "a >= 0 and b >= 0", "sqrt(a*b) < (a + b)/2"),
    "AM-GM, three": ("(a*b*c)^(1/3) <= (a + b + c)/3", THREE, "(a*b*c)^(1/3) <= (a + b + c)/3.001"),
    "AM-GM, four": (
        "a^4 + b^4 + c^4 + d^4 >= 4*a*b*c*d",
        FOUR,
        "a^4 + b^4 + c^4 + d^4 >= 4.001*a*b*c*d",
    ),
    "AM-GM, weighted": (
        "a^t*b^(1 - t) <= t*a + (1 - t)*b",
        f"{TWO} and 0 <= t <= 1",
        f"if {TWO} and 0 <= t <= 1.001",
    ),
    "HM-GM": ("2/(1/a + 1/b) <= sqrt(a*b)", TWO, "2/(1/a + 1/b) < sqrt(a*b)"),
    "AM-QM": ("(x + y)/2 <= sqrt((x^2 + y^2)/2)", "", "(x + y)/2 <= sqrt((x^2 + y^2)/2.001)"),
    "logarithmic mean": (
        "(a - b)/(log(a) - log(b)) <= (a + b)/2",
        "a > b > 0",
        "(a - b)/(log(a) - log(b)) <= (a + b)/2.001",
    ),
    "Cauchy-Schwarz": (
        "(a*x + b*y + c*z)^2 <= (a^2 + b^2 + c^2)*(x^2 + y^2 + z^2)",
        "",
        "(a*x + b*y + c*z)^2 <= (a^2 + b^2 + c^2)*(x^2 + y^2 + 0.99*z^2)",
    ),
    "Cauchy-Schwarz, any size": (
        "Sum(x_i*y_i, (i, 1, n))^2 <= Sum(x_i^2, (i, 1, n))*Sum(y_i^2, (i, 1, n))",
        "",
        "Sum(x_i*y_i, (i, 1, n))^2 <= Sum(x_i^2*y_i^2, (i, 1, n))",
    ),
    "Minkowski": (
        "sqrt((a + x)^2 + (b + y)^2) <= sqrt(a^2 + b^2) + sqrt(x^2 + y^2)",
        "",
        "sqrt((a + x)^2 + (b + y)^2) <= sqrt(a^2 + b^2 + x^2 + y^2)",
    ),
    "triangle": ("abs(abs(x) - abs(y)) <= abs(x - y)", "", "abs(abs(x) - abs(y)) < abs(x - y)"),
    "Nesbitt": (
        "a/(b + c) + b/(a + c) + c/(a + b) >= 3/2",
        THREE,
        "a/(b + c) + b/(a + c) + c/(a + b) > 3/2",
    ),
    "Bernoulli": ("(1 + x)^r >= 1 + r*x", "x > -1 and r >= 1", "if x > -1 and r >= 0.999"),
    "Bernoulli, concave": (
        "(1 + x)^r <= 1 + r*x",
        "x > -1 and 0 <= r <= 1",
        "if x > -1 and r >= 0",
    ),
    "subadditive power": ("(a + b)^p <= a^p + b^p", f"{TWO} and 0 < p < 1", f"if {TWO} and p > 0"),
    "log, lower": ("log(1 + x) >= x/(1 + x)", "x > -1", "log(1 + x) >= x/(0.999 + x)"),
    "log, second order": ("log(1 + x) >= x - x^2/2", "x >= 0", "if x >= -1/1000"),
    "log, Padé": ("log(1 + x) >= 2*x/(2 + x)", "x >= 0", "if x > -1"),
    "log below a root": ("log(x) < sqrt(x)", "x > 0", "log(x) < 0.735*sqrt(x)"),
    "exp, third order": ("exp(x) >= 1 + x + x^2/2 + x^3/6", "", "exp(x) >= 1 + x + x^2/2"),
    "exp, upper": ("exp(x) <= 1 + x + x^2", "x <= 1", "if x <= 1.8"),
    "compound interest": ("(1 + 1/x)^x < E", "x > 0", "(1 + 1/x)^x < 2.71828"),
    "Bennett to Bernstein": (
        "(1 + u)*log(1 + u) - u >= u^2/(2 + 2*u/3)",
        "u >= 0",
        "(1 + u)*log(1 + u) - u >= u^2/(2 + 0.66*u)",
    ),
    "Hoeffding, cosh": ("cosh(x) <= exp(x^2/2)", "", "cosh(x) <= exp(x^2/2.001)"),
    "Hoeffding's lemma": (
        "log(1 - p + p*exp(t)) - p*t <= t^2/8",
        "0 < p < 1",
        "log(1 - p + p*exp(t)) - p*t <= t^2/8.01",
    ),
    "Jensen, exp": (
        "exp(t*x + (1 - t)*y) <= t*exp(x) + (1 - t)*exp(y)",
        "0 < t < 1",
        "if 0 < t < 1.001",
    ),
    "log-sum-exp": (
        "max(x, y) < logsumexp(x, y) <= max(x, y) + log(2)",
        "",
        "max(x, y) < logsumexp(x, y) < max(x, y) + log(2)",
    ),
    "Jordan": ("2*x/pi <= sin(x)", "0 <= x <= pi/2", "if 0 <= x <= 1.571"),
    "sine": ("abs(sin(x)) <= abs(x)", "", "abs(sin(x)) <= 0.999*abs(x)"),
    "cosine": ("cos(x) >= 1 - x^2/2", "", "cos(x) >= 1 - x^2/2.001"),
    "tangent": ("tan(x) > x", "0 < x < pi/2", "if 0 <= x < pi/2"),
    "arctangent": ("x/(1 + x^2) < atan(x) < x", "x > 0", "if x >= 0"),
    "tanh": ("tanh(x) <= x", "x >= 0", "tanh(x) <= 0.999*x"),
    "digamma": ("digamma(x) < log(x)", "x > 0", "digamma(x) < log(x) - 0.501/x"),
    "Stirling": (
        "gamma(x + 1) > sqrt(2*pi*x)*(x/E)^x",
        "x > 0",
        "gamma(x + 1) > 1.001*sqrt(2*pi*x)*(x/E)^x",
    ),
    "normal tail moment": (f"x^2*{TAIL} <= 0.166", "x > 0", f"x^2*{TAIL} <= 0.165"),
}


def twins(name: str) -> list[tuple[str, str]]:
    """Return the relation and the condition of an inequality, and those of its twin."""
    relation, condition, twin = INEQUALITIES[name]
    is_wider = twin.startswith("if ")
    return [(relation, condition), (relation, twin[3:]) if is_wider else (twin, condition)]
