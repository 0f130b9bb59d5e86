"""Laws that equate two numbers. Both sides are finite and real wherever the names range.

Each function lists laws of one kind, in random terms. A law comes with a mistake: another right
side, or two other sides, that differ from each other or have no value somewhere.
"""

from typing import NamedTuple

from .terms import Draw


class Law(NamedTuple):
    left: str
    right: str
    wrong_right: str
    wrong_left: str | None = None


def _unless(condition: str, special: object, generic: object) -> str:
    return f"Piecewise(({special}, {condition}), ({generic}, True))"


def algebra(draw: Draw) -> list[Law]:
    u, v, p, q = draw.term("x"), draw.term("y"), draw.positive("x"), draw.positive("y", "q")
    return [
        Law(f"({u} + {v})^2", f"{u}^2 + 2*{u}*{v} + {v}^2", f"{u}^2 + {v}^2"),
        Law(f"({u}^2 - {p}^2)/{p}", f"{u}^2/{p} - {p}", f"{u}^2/{p} + {p}"),
        Law(f"sin({u} + {v})", f"sin{u}*cos{v} + cos{u}*sin{v}", f"sin{u}*cos{v} - cos{u}*sin{v}"),
        Law(f"cos(2*{u})", f"1 - 2*sin{u}^2", f"1 - sin{u}^2"),
        Law(f"log({p}*{q})", f"log({p}) + log({q})", f"log({p})*log({q})"),
        Law(f"({p}*{q})^a", f"{p}^a*{q}^a", f"{p}^a*{q}"),
        Law(f"softplus{u} - softplus(-{u})", u, f"abs{u} + 1"),
        Law(f"tanh{u}", f"2*sigmoid(2*{u}) - 1", f"2*sigmoid{u} - 1"),
        Law(f"normcdf{u} + normcdf(-{u})", "1", f"2*normcdf{u}"),
        Law(f"gamma({p} + 1)", f"{p}*gamma({p})", f"({p} + 1)*gamma({p})"),
        Law(f"digamma({p} + 1) - digamma({p})", f"1/{p}", f"1/({p} + 1)"),
        Law("beta(p + 1, q)", "beta(p, q)*p/(p + q)", "beta(p, q)*q/(p + q)"),
    ]


def branches(draw: Draw) -> list[Law]:
    u, v, p = draw.signed("x"), draw.signed("y"), draw.positive("x")
    below = _unless(f"{u} < 0", 1, 0)
    return [
        Law(f"sqrt({u}^2)", f"abs{u}", u),
        Law(f"({u}^2)^(3/2)", f"abs{u}^3", f"{u}^3"),
        Law(f"cbrt({u}^3)", u, f"abs{u}"),
        Law(f"sqrt({u}^2*{p})", f"abs{u}*sqrt({p})", f"{u}*sqrt({p})"),
        Law(f"max({u}, {v})", f"({u} + {v} + abs({u} - {v}))/2", f"({u} + {v} + abs({u} + {v}))/2"),
        Law(f"relu{u} - relu(-{u})", u, f"abs{u}"),
        Law(f"sign{u}^2", _unless(f"{u} == 0", 0, 1), "1"),
        Law(f"1 - {below}", _unless(f"{u} >= 0", 1, 0), _unless(f"{u} > 0", 1, 0)),
        Law(f"floor(-{u})", f"-ceiling{u}", f"-floor{u} - 1"),
        Law("floor(x) + floor(x + 1/2)", "floor(2*x)", "2*floor(x)"),
        Law(f"atan({p}) + atan(1/{p})", "pi/2", "pi/2", f"atan{u} + atan(1/{u})"),
        Law(f"cos(asin(sin{u}))", f"abs(cos{u})", f"cos{u}"),
        Law(f"acosh(cosh{u})", f"abs{u}", u),
    ]


def derivatives(draw: Draw) -> list[Law]:
    f, g, h, c, t = draw.smooth(), draw.rising(), draw.odd(), draw.number(), draw.bound("x")
    step = draw.bounded()[0]
    filled = _unless(f"{t} != {c}", g(t), g(c))
    return [
        Law(f"diff({f('3*x')}, x)", f"3*{f.slope('3*x')}", f.slope("3*x")),
        Law(f"diff({f('x*y')}, y)", f"x*{f.slope('x*y')}", f"y*{f.slope('x*y')}"),
        Law(f"diff({f('x')}*{g('y')}, x, y)", f"{f.slope('x')}*{g.slope('y')}", "0"),
        Law(f"diff({f('x')}, x, 2)", f"diff({f.slope('x')}, x)", f"diff({f.slope('x')} + x, x)"),
        Law(
            f"diff({h('x')}*abs{h('x')}, x)",
            f"2*abs{h('x')}*{h.slope('x')}",
            f"2*{h('x')}*{h.slope('x')}",
        ),
        Law(f"Subs(diff({filled}, {t}), {t}, {c})", g.slope(c), "0"),
        Law(
            f"Subs(diff(abs{h(t)}^3, {t}), {t}, 0)", "0", "0", f"Subs(diff(abs{h(t)}, {t}), {t}, 0)"
        ),
        Law(f"diff(Integral({f(t)}, ({t}, 0, 2*x)), x)", f"2*{f('2*x')}", f("2*x")),
        Law(
            f"diff(Integral({_unless(f'{t} < x', step.slope(t), 0)}, ({t}, -oo, oo)), x)",
            step.slope("x"),
            "0",
        ),
        Law(f"Subs(diff({g(t)}, {t}), {t}, x)", g.slope("x"), "0"),
    ]


def bound_variables(draw: Draw) -> list[Law]:
    f, g, c, k = draw.odd(), draw.rising(), draw.number(), draw.one(2, 3, 4)
    v = draw.one("p", "q", "n")
    return [
        Law(f"Subs(abs{f(v)}, {v}, -{v})", f(v), f"-{f(v)}"),
        Law(f"Subs(sqrt({v}^2), {v}, x) + {v}", f"abs(x) + {v}", f"x + {v}"),
        Law(f"Integral(sign({v})*{f.slope(v)}, ({v}, -{c}, {c}))", "0", f"2*{f(c)}"),
        Law(f"Integral(abs({v}), ({v}, -{v}, {v}))", f"{v}^2", "0"),
        Law(f"Integral(sin(pi*n), (n, 0, 1))*{g('n')}", f"2*{g('n')}/pi", "0"),
        Law(f"Sum(max({v}, 0), ({v}, -{k}, {k}))", f"{k * (k + 1) // 2}", "0"),
        Law(f"Limit(abs({v})/{v}, {v}, 0, '-')*{v}", f"-{v}", v),
        Law(f"Integral({g.slope('x')}, (x, 0, x))", f"{g('x')} - {g(0)}", g("x") + " + 5"),
        Law(f"Sum(Sum(k, (k, 1, k)), (k, 1, {k}))", f"{k * (k + 1) * (k + 2) // 6}", f"{k**3}"),
        Law(f"Subs(Integral(y*x, (x, 0, {c})), y, x)", f"x*{c}^2/2", f"{c}^3/3"),
        Law(f"Subs(Subs(x - 2*y, x, y), y, {f('x')})", f"-{f('x')}", f"y - 2*{f('x')}"),
        Law(f"Integral(Integral({v}, ({v}, 0, {v})), ({v}, -1, 1))", "1/3", "2/3"),
        Law("Integral(max(r, 1), (r, 0, 3)) + r", "5 + r", "3 + r"),
    ]


def special_values(draw: Draw) -> list[Law]:
    c, t, wave = draw.whole(), draw.one("t", "x", "p"), draw.one("sin", "cos")
    a = draw.one("a", f"(a - {c})", "(p - q)", f"(n - {c})", "(x*y - 1)")

    def law(left: str, condition: str, special: object, generic: object) -> Law:
        """The mistake is to keep the generic form, or to give its pole another value."""
        wrong = generic if generic == 0 else _unless(condition, 0, generic)
        return Law(left, _unless(condition, special, generic), str(wrong))

    return [
        law(f"Integral({wave}({c}*{t})*{wave}(n*{t}), ({t}, 0, 2*pi))", f"n == {c}", "pi", 0),
        law(f"Integral({wave}(m*{t})*{wave}(n*{t}), ({t}, 0, pi))", "n == m", "pi/2", 0),
        law(f"Integral(cos((d + {c})*{t}), ({t}, -pi, pi))", f"d == -{c}", "2*pi", 0),
        law(f"Integral(exp({a}*s), (s, 0, {c}))", f"{a} == 0", c, f"(exp({c}*{a}) - 1)/{a}"),
        law(f"Integral(s^({a} - 1), (s, 1, {c}))", f"{a} == 0", f"log({c})", f"({c}^{a} - 1)/{a}"),
        law("Sum(x^k, (k, 1, n))", "x == 1", "n", "(x^(n + 1) - x)/(x - 1)"),
        law("Sum((-1)^k*k*binomial(n, k), (k, 0, n))", "n == 1", -1, 0),
        law(f"Limit((1 + s^n)/(1 + s^({c} + abs(n - {c})*2*{c})), s, oo)", f"n == {c}", 1, 0),
        Law(f"cos(pi*d*{2 * c + 1})", "(-1)^d", "-1"),
        Law("floor(d/2) + ceiling(d/2)", "d", "2*floor(d/2)"),
        Law("binomial(n + 1, 2)", "n*(n + 1)/2", "n*(n - 1)/2 + 1"),
    ]


def finite_sums(draw: Draw) -> list[Law]:
    f, g, u, c = draw.smooth(), draw.rising(), draw.term("x"), draw.one(2, 3, 5)
    k, last = draw.one("k", "j", "m", "p"), draw.one("n", "n", c)
    steps = f"Sum({g(f'{k} + 1')} - {g(k)}, ({k}, 1, {last}))"
    written = " + ".join(f(i) for i in range(1, c + 1))
    return [
        Law(steps, f"{g(f'{last} + 1')} - {g(1)}", f"{g(last)} - {g(1)}"),
        Law(f"Sum({f(k)}, ({k}, 1, {c}))", written, f"{written} + 1"),
        Law(f"Sum({k}^2 + {u}, ({k}, 1, n))", f"n*(n + 1)*(2*n + 1)/6 + n*{u}", f"n^3/3 + n*{u}"),
        Law(
            f"Sum({k}, ({k}, 1, n))",
            "n*(n + 1)/2",
            "n*(n + 1)/2 + " + "*".join(f"(n - {i})" for i in range(1, draw.whole() + 1)),
        ),
        Law(f"Sum(binomial(n, k)*{c}^k, (k, 0, n))", f"{c + 1}^n", f"{c}^n + 1"),
        Law(f"Sum((-1)^{k}, ({k}, 1, n))", "((-1)^n - 1)/2", "0"),
        Law(f"Product(({k} + 1)/{k}, ({k}, 1, n))", "n + 1", "n! + 1"),
        Law("Sum(Sum(1, (j, 1, k)), (k, 1, n))", "n*(n + 1)/2", "n^2"),
    ]


def series(draw: Draw) -> list[Law]:
    (g, _, top), c, u = draw.bounded(), draw.whole(), draw.one("x", "sin(x)", "exp(a)", "-p")
    z = draw.one("r", "(r^2)", "(-r)", "(1/(1 + p))", "(sin(x)/2)")
    return [
        Law(f"Sum({z}^k, (k, 1, oo))", f"{z}/(1 - {z})", f"1/(1 - {z})"),
        Law(f"Sum(k*{z}^k, (k, 1, oo))", f"{z}/(1 - {z})^2", f"{z}/(1 - {z})"),
        Law(
            f"Sum((r/{c})^k, (k, 1, oo))",
            f"r/({c} - r)",
            f"x/({10 * c} - x)",
            f"Sum((x/{10 * c})^k, (k, 1, oo))",
        ),
        Law(f"Sum(({u})^k/k!, (k, 1, oo))", f"exp({u}) - 1", f"exp({u})"),
        Law(f"Sum({z}^k/k, (k, 1, oo))", f"-log(1 - {z})", f"log(1 + {z})"),
        Law(f"Sum({g('k + 1')} - {g('k')}, (k, 0, oo))", f"{top} - {g(0)}", f"-{g(0)}"),
        Law(f"Sum(1/((k + {c})*(k + {c + 1})), (k, 0, oo))", f"1/{c}", f"1/{c + 1}"),
        Law("Sum(k^(-1 - p), (k, 1, oo))", "zeta(1 + p)", "zeta(p/2)", "Sum(k^(-p/2), (k, 1, oo))"),
        Law("Sum((-1/2)^k, (k, 0, oo))", "2/3", "1/2", "Sum((-1)^k, (k, 0, oo))"),
        Law(
            f"Sum(1/k^2, (k, {c}, oo)) - Sum(1/j^2, (j, {c}, oo))",
            "0",
            "0",
            f"Sum(1/k, (k, {c}, oo)) - Sum(1/k, (k, {c}, oo))",
        ),
    ]


def indexed_data(draw: Draw) -> list[Law]:
    f, c, last = draw.rising(), draw.one(2, 3), draw.one("n", "n", "n", 4)
    name, i = draw.one("u", "w", "z"), draw.one("i", "j")
    u, v = f"{name}_{i}", f"v_{i}"

    def total(term: str, end: object = last) -> str:
        return f"Sum({term}, ({i}, 1, {end}))"

    squares, mean = total(f"{u}^2"), f"{total(u)}/{last}"
    written = " + ".join(f(f"{name}_{index}") for index in range(1, c + 1))
    return [
        Law(total(f"{c}*{f(u)} + x"), f"{c}*{total(f(u))} + {last}*x", f"{c}*{total(f(u))} + x"),
        Law(total(f(u), c), written, f"{c}*{f(f'{name}_1')}"),
        Law(
            total(f"({u} - x)^2"),
            f"{squares} - 2*x*{total(u)} + {last}*x^2",
            f"{last}*({mean} - x)^2",
        ),
        Law(f"{total(u)}^2", f"Sum({total(f'{u}*{name}_k')}, (k, 1, {last}))", f"{last}*{squares}"),
        Law(
            total(f"({u} + {v})*{u}"),
            f"{squares} + {total(f'{u}*{v}')}",
            f"{squares} + {mean}*{total(v)}",
        ),
        Law(f"log(Product(exp({u}), ({i}, 1, {last})))", total(u), total(f"abs({u})")),
        Law(
            f"diff({total(f'({u} - x)^2')}, x)", f"2*{last}*x - 2*{total(u)}", f"2*x - 2*{total(u)}"
        ),
    ]


def integrals(draw: Draw) -> list[Law]:
    f, g, c, t = draw.smooth(), draw.rising(), draw.number(), draw.bound("x", "p", "r")
    (step, low, top), k = draw.bounded(), draw.one(1, 2, 3)
    end, rate = draw.one("x", c, "p"), draw.one("p", "(1 + x^2)", c)
    return [
        Law(
            f"Integral({f.slope(t)}, ({t}, -1, {c}))",
            f"{f(c)} - {f(-1)}",
            f"{f(c)} - {f(-1)} + 1/1000",
        ),
        Law(f"Integral({g.slope(t)}, ({t}, 0, {end}))", f"{g(end)} - {g(0)}", f"{g(0)} - {g(end)}"),
        Law(f"Integral({step.slope(t)}, ({t}, -oo, oo))", f"{top} - {low}", f"2*({top} - {low})"),
        Law(
            f"Integral({step.slope(t)}, ({t}, x, oo))",
            f"{top} - {step('x')}",
            f"{step('x')} - {low}",
        ),
        Law(
            f"Integral({t}^{k}*exp(-{rate}*{t}), ({t}, 0, oo))",
            f"{k}!/{rate}^{k + 1}",
            f"{k}!/a^{k + 1}",
            f"Integral({t}^{k}*exp(-a*{t}), ({t}, 0, oo))",
        ),
        Law(f"Integral({t}^2*normpdf({t} - x), ({t}, -oo, oo))", "1 + x^2", "1 + x"),
        Law(
            f"Integral({t}^(p - 1)*(1 - {t})^{k}, ({t}, 0, 1))",
            f"beta(p, {k + 1})",
            f"beta(p, {k})",
        ),
        Law(
            f"Integral(abs({t} - r), ({t}, -1, 1))",
            "1 + r^2",
            "1 + x^2",
            f"Integral(abs({t} - x), ({t}, -1, 1))",
        ),
        Law(
            f"Integral(1/{t}^2, ({t}, {c}, oo))",
            f"1/{c}",
            f"-2/{c}",
            f"Integral(1/{t}^2, ({t}, -{c}, {c}))",
        ),
        Law(
            f"Integral({t}/(1 + {t}^2)^2, ({t}, -oo, oo))",
            "0",
            "0",
            f"Integral({t}/(1 + {t}^2), ({t}, -oo, oo))",
        ),
        Law(f"Integral(y*{t}^{k}, (y, 0, {t}), ({t}, 0, 1))", f"1/{2 * k + 6}", f"1/{2 * k + 2}"),
    ]


def limits(draw: Draw) -> list[Law]:
    f, g, u, t = draw.smooth(), draw.odd(), draw.term("x"), draw.bound("x", "p", "n")
    step, low, top = draw.bounded()
    return [
        Law(f"Limit(({f(f'x + {t}')} - {f('x')})/{t}, {t}, 0)", f.slope("x"), "0"),
        Law(f"Limit({step(f'p*{t}')}, {t}, oo)", top, top, f"Limit({step(f'x*{t}')}, {t}, oo)"),
        Law(f"Limit({step(f'1/{t}')}, {t}, 0, '-')", low, top),
        Law(f"Limit({step(f'1/{t}')}, {t}, 0, '+')", top, top, f"Limit({step(f'1/{t}')}, {t}, 0)"),
        Law(f"Limit((1 + x/{t})^{t}, {t}, oo)", "exp(x)", "1"),
        Law(f"Limit({g(f'{u}*{t}')}/{t}, {t}, 0)", f"{u}*{g.slope(0)}", "0"),
        Law(f"Limit(sin({t})/{t}, {t}, oo)", "0", "0", f"Limit(sin(pi*{t}), {t}, oo)"),
        Law(f"Limit(floor({t}), {t}, 2, '-')", "1", "2"),
        Law(f"Limit({t}^p, {t}, 0, '+')", "0", "0", f"Limit({t}^(x^2), {t}, 0, '+')"),
    ]


def arbitrary_functions(draw: Draw) -> list[Law]:
    h, t = draw.odd(), draw.bound("x", "n")
    f, g = draw.sample(["f", "g", "h", "F"], 2)
    df, dg = f"diff({f}(x), x)", f"diff({g}(x), x)"
    at = f"Subs(diff({f}({t}), {t}), {t}, {h('x')})"
    return [
        Law(f"diff({f}(x)*{g}(x), x)", f"{df}*{g}(x) + {f}(x)*{dg}", f"{df}*{dg}"),
        Law(f"diff({h(f'{f}(x)')}, x)", f"{h.slope(f'{f}(x)')}*{df}", h.slope(f"{f}(x)")),
        Law(f"diff({f}{h('x')}, x)", f"{at}*{h.slope('x')}", f"{f}{h.slope('x')}"),
        Law(f"sqrt({f}(x)^2)", f"abs({f}(x))", f"{f}(x)"),
        Law(f"abs(diff(-{f}(x), x, 2))", f"abs(diff({df}, x))", f"diff({df}, x)"),
        Law(f"Integral(diff({f}({t}), {t}), ({t}, 0, x))", f"{f}(x) - {f}(0)", f"{f}(x)"),
        Law(
            f"Sum({f}(k), (k, 1, n))",
            f"Sum({f}(n + 1 - k), (k, 1, n))",
            f"Sum({f}(n - k), (k, 1, n))",
        ),
        Law(
            f"abs(Sum(-{f}(k), (k, 1, n)))",
            f"abs(Sum({f}(k), (k, 1, n)))",
            f"Sum(abs({f}(k)), (k, 1, n))",
        ),
        Law(f"diff({f}(x, y), x, y)", f"diff({f}(x, y), y, x)", f"diff({f}(y, x), x, y)"),
        Law(f"{f}(sin(x)^2 + cos(x)^2)*{g}(y)", f"{f}(1)*{g}(y)", f"{g}(1)*{f}(y)"),
    ]


LAWS = [
    algebra,
    branches,
    derivatives,
    bound_variables,
    special_values,
    finite_sums,
    series,
    indexed_data,
    integrals,
    limits,
    arbitrary_functions,
]
