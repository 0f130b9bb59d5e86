"""Inequalities with near misses, and laws of matrices. Each is a true relation and a false one."""

from .terms import Draw

#: Two sides, or one relation.
Sides = tuple[str, ...]


def inequalities(draw: Draw) -> list[tuple[Sides, Sides]]:
    u, v, p = draw.signed("x"), draw.signed("y"), draw.positive("x")
    step, _, top = draw.bounded()
    tiny, c = draw.one("1e-3", "1e-8", "1e-30"), draw.whole()
    total, squares = "Sum(u_i, (i, 1, n))", "Sum(u_i^2, (i, 1, n))"
    # Each of these is an equality somewhere, as u and v take every value.
    sharp = [
        (f"1 + {u}", f"exp{u}"),
        (f"1 + {u}^2/2", f"cosh{u}"),
        (f"1 - {u}^2/2", f"cos{u}"),
        (f"log(1 + {u}^2)", f"{u}^2"),
        (f"abs(sin{u})", f"abs{u}"),
        (f"{u}/(1 + {u}^2)", "1/2"),
        (f"{u}*exp(-{u})", "exp(-1)"),
        (f"sigmoid{u}*sigmoid(-{u})", "1/4"),
        (f"2*{u}*{v}", f"{u}^2 + {v}^2"),
        (f"abs({u} + {v})", f"abs{u} + abs{v}"),
        (f"exp(({u} + {v})/2)", f"(exp{u} + exp{v})/2"),
        (f"log(p/{c})", f"p/{c} - 1"),
        ("sqrt(p*q)", "(p + q)/2"),
        (f"Integral(t^2, (t, 0, abs{u}))", f"abs{u}^3"),
    ]
    pairs = []
    for small, large in sharp:
        wrap = draw.one("#", "#", f"{p}*(#)", f"# + {draw.term('y')}", "atan(#)")
        small, large = (wrap.replace("#", side) for side in (small, large))
        miss = draw.one(f"{small} < {large}", f"{small} + {tiny} <= {large}")
        pairs.append((draw.one(f"{small} <= {large}", f"{large} >= {small}"), miss))
    pairs += [
        (f"{step(u)} < {top}", f"{step(u)} < {top} - {tiny}"),
        (f"softplus{u} > relu{u}", f"softplus{u} > relu{u} + {tiny}"),
        (f"log(p) < {c}*p^(1/{c})", f"log(p) < {c}*10"),
        ("n^2 <= 2^n + 1", "n^2 <= 2^n"),
        (f"(d - {c})*(d - {c + 1}) >= 0", f"(d - {c})*(d - {c + 2}) >= 0"),
        (f"{total}^2 <= n*{squares}", f"{total}^2 <= {draw.one(3, 5)}*{squares}"),
        (f"f(x)^2 + {p} > 0", f"f(x) + {p} > 0"),
        (f"{u} <= {v} or {u} > {v}", f"{u} < {v} or {u} > {v}"),
        (f"0 < sigmoid{u} < 1", f"{tiny} < sigmoid{u} < 1"),
    ]
    return [((true,), (false,)) for true, false in pairs]


def fixed_matrices(draw: Draw) -> list[tuple[Sides, Sides]]:
    size = draw.one(2, 2, 3, 4)

    def bidiagonal(corner: str, beside: str, offset: int) -> str:
        rows = [["0"] * size for _ in range(size)]
        for i in range(size):
            rows[i][i] = str(draw.one(1, 2, 3)) if i else corner
            if 0 <= i + offset < size:
                rows[i][i + offset] = "1" if min(i, i + offset) else beside
        return "[" + ", ".join(f"[{', '.join(row)}]" for row in rows) + "]"

    # Only (AB)[1, 1], of the two products' first entries, varies with y.
    a, b = bidiagonal(draw.positive("x"), "1", 1), bidiagonal("1", draw.term("y"), -1)
    laws = [
        (f"transpose({a}*{b})", f"transpose({b})*transpose({a})", f"transpose({a})*transpose({b})"),
        (f"inv({a}*{b})", f"inv({b})*inv({a})", f"inv({a})*inv({b})"),
        (f"({a} + {b})^2", f"{a}^2 + {a}*{b} + {b}*{a} + {b}^2", f"{a}^2 + 2*{a}*{b} + {b}^2"),
        (f"det({a}*{b})", f"det({a})*det({b})", f"det({a} + {b})"),
        (f"trace({a}*{b})", f"trace({b}*{a})", f"trace({a})*trace({b})"),
        (f"det(3*{a})", f"3^{size}*det({a})", f"3*det({a})"),
        (
            f"diff(log(det({a})), x) + 1",
            f"trace(inv({a})*diff({a}, x)) + 1",
            f"trace(inv({a})*diff({a}, x) + eye({size}))",
        ),
    ]
    return [((left, right), (left, wrong)) for left, right, wrong in laws]


def matrices_of_any_size(draw: Draw) -> list[tuple[Sides, Sides]]:
    """A, C and M are n by n, and X is n by m."""
    # Each of a and b can be any matrix, whatever the other is.
    a = draw.one("A", "A", "transpose(A)", "(2*A)", "(A + M)", "(A - transpose(M))")
    b = draw.one("C", "C", "transpose(C)", "(C + M*M)")
    k, norm = draw.one(3, 3, 4, 6), f"trace(transpose({a})*{a})"
    laws = [
        (f"transpose({a}*{b})", f"transpose({b})*transpose({a})", f"transpose({a})*transpose({b})"),
        (f"({a} + {b})*({a} - {b})", f"{a}^2 - {a}*{b} + {b}*{a} - {b}^2", f"{a}^2 - {b}^2"),
        (f"trace({a}*{b})", f"trace({b}*{a})", f"trace({a}*transpose({b}))"),
        (
            f"trace({a}*{b}*X*transpose(X))",
            f"trace(transpose(X)*{a}*{b}*X)",
            f"trace(transpose(X)*{b}*{a}*X)",
        ),
        (f"det({a}*{b})", f"det({b})*det({a})", f"det({a}) + det({b}) - det({a} - {b})"),
        (f"det(-{a})", f"(-1)^n*det({a})", f"-det({a})"),
        ("trace(X*transpose(X))*n", "trace(transpose(X)*X)*n", "trace(transpose(X)*X)*m"),
        (f"trace({a})*n", f"n*trace(transpose({a}))", f"min(n, {k})*trace({a})"),
    ]
    return [
        *(((left, right), (left, wrong)) for left, right, wrong in laws),
        ((f"trace({a})^2 <= n*{norm}",), (f"trace({a})^2 <= {k}*{norm}",)),
        ((f"{norm} >= 0",), (f"trace({a}*{a}) >= 0",)),
    ]


RELATIONS = [inequalities, fixed_matrices, matrices_of_any_size]
