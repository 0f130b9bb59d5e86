"""The functions and constants that a typed formula may use, and the limits on its numbers.

sympy evaluates numbers as it builds an expression, inside compiled code that no time limit can
stop. So sizes are checked before each step as well as after it. A builder that refuses its
arguments raises ValueError, and the parser adds the position.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from symgeom.algebra import matrices, matrix_functions
from symgeom.algebra.functions import RECORDS, Function
from symgeom.algebra.matrices import is_abstract
from symgeom.algebra.statistics import Independent
from symgeom.errors import InputError

MAX_DIGITS = 4000
MAX_COUNT = 1000
TOO_LARGE = f"a number is past the limit of {MAX_DIGITS} digits. Rescale it, or take logarithms"
NO_INVERSE = "a matrix has no inverse. Check that it is square and not singular."
_TAKES_A_MATRIX = "takes a matrix: [[a, b], [c, d]], or one declared as A[n,n]"

CONSTANTS = {
    "pi": sp.pi,
    "π": sp.pi,
    "E": sp.E,
    "oo": sp.oo,
    "∞": sp.oo,
    "EulerGamma": sp.EulerGamma,
    "True": sp.true,
    "False": sp.false,
}


def digits(number: sp.Expr) -> float:
    """Return about how many digits it takes to write a number without an exponent."""
    if number.is_Rational:
        return math.log10(max(abs(number.p), number.q))
    if number.is_Float and number:
        _, _, exponent, bits = number._mpf_
        return min(abs(exponent + bits), 10**9) * math.log10(2)
    return 0.0


def checked(value: Any) -> Any:
    """Return a value that was just built, unless it is undefined or too large."""
    if isinstance(value, sp.MatrixBase):
        return sp.ImmutableMatrix(value).applyfunc(checked)
    if not isinstance(value, sp.Expr):
        return value
    for part in (value, *value.args):
        if part is sp.nan or part is sp.zoo:
            raise ValueError("the value is undefined, as in 1/0 or log(0). Check the numbers here")
        if part.is_Number and digits(part) > MAX_DIGITS:
            raise ValueError(TOO_LARGE)
    is_constant = (value.is_Pow or value.is_Function) and value.is_number
    if is_constant and not value.has(sp.Integral, sp.Sum, sp.Product, sp.Limit):
        size = abs(value.evalf(3))
        if size.is_Float and size > 1 and digits(size) > MAX_DIGITS:
            raise ValueError(TOO_LARGE)
    return value


def power(base: Any, exponent: sp.Expr) -> Any:
    """Return base**exponent, unless that means computing a huge number."""
    if exponent.is_Matrix:
        raise ValueError("an exponent cannot be a matrix")
    if is_abstract(base):
        return counting(matrices.power)(base, exponent)
    if base is sp.E:
        return _exp(exponent)
    largest = max((abs(n) for n in exponent.atoms(sp.Rational)), default=0)
    if isinstance(base, sp.MatrixBase):
        if not exponent.is_Integer or largest > MAX_COUNT:
            raise ValueError(f"the power of a matrix must be a whole number up to {MAX_COUNT}")
        if exponent < 0:
            return inverse(base) ** -exponent
    elif largest > 2:
        constant = [factor for factor in sp.Mul.make_args(base) if factor.is_number]
        size = sum(digits(n) for factor in constant for n in factor.atoms(sp.Rational))
        if size * largest > 2 * MAX_DIGITS:
            raise ValueError(TOO_LARGE)
    return base**exponent


def determinant(matrix: Any) -> sp.Expr:
    """Return a determinant without simplifying it, which is what makes sympy's slow."""
    return matrix.det(method="laplace" if matrix.rows < 7 else "berkowitz")


def inverse(matrix: Any) -> Any:
    """Return an inverse by cofactors, without simplifying it."""
    if not matrix.is_square or (size := determinant(matrix)) == 0:
        raise InputError(NO_INVERSE)
    if matrix.rows == 1 or not matrix.free_symbols:
        return matrix.inv()
    return sp.ImmutableMatrix(
        *matrix.shape,
        lambda i, j: (-1) ** (i + j) * determinant(matrix.minor_submatrix(j, i)) / size,
    )


def _exp(t: sp.Expr) -> sp.Expr:
    for term in sp.Add.make_args(t):  # sympy turns exp(k*log(b)) into b**k
        count, rest = term.as_coeff_Mul()
        for logarithm in rest.atoms(sp.log) if abs(count) > 2 else ():
            power(logarithm.args[0], count)
    # sympy takes a millisecond for each term of a long sum to find that it stays as it is.
    return sp.exp(t, evaluate=not t.is_Add or len(t.args) < 5 or t.has(sp.log) or t.is_number)


def _log(t: sp.Expr, *base: sp.Expr) -> sp.Expr:
    if any(b.is_zero for b in base):  # sympy would give 0
        raise ValueError("a logarithm cannot have the base 0. Check the second argument")
    # sympy takes milliseconds to find that the logarithm of a sum stays as it is.
    return sp.log(t, *base, evaluate=bool(base) or not t.is_Add or t.is_number)


def counting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Guard a function whose work grows with the size of an exact argument."""

    def guarded(*args: Any) -> Any:
        if any(isinstance(a, sp.Rational) and abs(a) > MAX_COUNT for a in args):
            raise ValueError(
                f"an exact argument is past the limit of {MAX_COUNT}. Use a smaller one, "
                "or loggamma of a decimal number"
            )
        return function(*args)

    return guarded


def _piecewise(*branches: Any) -> sp.Expr:
    for branch in branches:
        is_pair = isinstance(branch, tuple) and len(branch) == 2
        if not (is_pair and isinstance(branch[0], sp.Expr) and is_condition(branch[1])):
            raise ValueError("write it as Piecewise((value, x < 0), (other, True))")
    # Piecewise divides by zero on an unevaluated relation between two numbers.
    numeric = (r for _, given in branches for r in given.atoms(sp.Rel) if not r.free_symbols)
    decided = {r: r.func(*r.args) for r in numeric}
    return sp.Piecewise(*((value, given.xreplace(decided)) for value, given in branches))


def is_condition(value: Any) -> bool:
    """Say whether a value is true or false, as opposed to a number."""
    return isinstance(value, Boolean) and not isinstance(value, sp.Symbol)


def _entrywise(operator: Callable[..., Any]) -> Callable[..., Any]:
    def build(body: Any, *rest: Any) -> Any:
        if not rest:
            raise ValueError(
                "name the variable after the formula, as in diff(f, x) or Sum(f, (i, 1, n))"
            )
        if isinstance(body, sp.MatrixBase):
            return body.applyfunc(lambda entry: operator(entry, *rest))
        return operator(body, *rest)

    return build


def _limit(body: sp.Expr, variable: sp.Symbol, point: sp.Expr, side: str = "+-") -> sp.Expr:
    if not variable.is_Symbol:
        raise ValueError("write it as Limit(formula, x, point)")
    return sp.Limit(body, variable, point, side)


def _over_ranges(operator: Callable[..., Any]) -> Callable[..., Any]:
    def build(body: sp.Expr, *ranges: Any) -> sp.Expr:
        is_antiderivative = len(ranges) == 1 and isinstance(ranges[0], sp.Symbol)
        if not (is_antiderivative or all(isinstance(r, tuple) and len(r) == 3 for r in ranges)):
            raise ValueError("give each range as a variable and two ends, as in (x, 0, 1)")
        if not is_antiderivative and any(is_abstract(part) for r in ranges for part in r):
            raise ValueError("a range takes numbers, not a whole vector. Give one for each entry")
        return operator(body, *ranges)

    return _entrywise(build)


def _builder(record: Function) -> Callable[..., Any]:
    build = record.build or record.node
    return counting(build) if record.counts else build


#: Functions of scalars, by lower-case name: those that have a record, and then abbreviations.
SCALAR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _builder(f) for f in RECORDS.values() for name in f.names.lower().split()},
    "exp": _exp,
    "pow": power,
    "log": _log,
    "ln": _log,
    "sqrt": lambda t: sp.sqrt(t),
    "cbrt": lambda t: sp.sign(t) * sp.cbrt(sp.Abs(t)),
    "log2": lambda t: sp.log(t, 2),
    "log10": lambda t: sp.log(t, 10),
    "log1p": lambda t: sp.log(1 + t),
    "expm1": lambda t: _exp(t) - 1,
    "softplus": lambda t: _log(1 + _exp(t)),
    "logsumexp": lambda t, *more: sp.log(sp.Add(*map(_exp, (t, *more)))),
    "sigmoid": lambda t: 1 / (1 + _exp(-t)),
    "expit": lambda t: 1 / (1 + _exp(-t)),
    "logit": lambda t: sp.log(t / (1 - t)),
    "relu": lambda t: sp.Max(0, t),
    "normpdf": lambda t: sp.exp(-(t**2) / 2) / sp.sqrt(2 * sp.pi),
    "normcdf": lambda t: sp.erfc(-t / sp.sqrt(2)) / 2,
    "rational": lambda p, q: p / q,
}

#: Functions of matrices that are written out. `matrices.FUNCTIONS` has those of the others.
MATRIX_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "matrix": lambda m: m,
    "det": determinant,
    "inv": inverse,
    "trace": lambda m: m.trace(),
    "tr": lambda m: m.trace(),
    "transpose": lambda m: m.T,
    "dot": lambda u, v: u.dot(v),
    "norm": lambda m: sp.sqrt(sp.Add(*(entry**2 for entry in m))),
    **matrices.PROPERTIES,
    **matrix_functions.FUNCTIONS,
}

#: Functions of conditions.
LOGIC_FUNCTIONS: dict[str, Callable[..., Any]] = {"and": sp.And, "or": sp.Or, "not": sp.Not}

#: Functions that take ranges, branches or lists. Calculus stays unevaluated.
OTHER_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "piecewise": _piecewise,
    "eq": partial(sp.Eq, evaluate=False),
    "ne": partial(sp.Ne, evaluate=False),
    "diff": _entrywise(sp.Derivative),
    "derivative": _entrywise(sp.Derivative),
    "integral": _over_ranges(sp.Integral),
    "integrate": _over_ranges(sp.Integral),
    "sum": _over_ranges(sp.Sum),
    "product": _over_ranges(sp.Product),
    "limit": _entrywise(_limit),
    "subs": _entrywise(sp.Subs),
    "hessian": sp.hessian,
    "eye": counting(lambda n: sp.eye(n) if n.is_number else sp.Identity(n)),
    "ones": counting(lambda n, m=sp.S.One: (sp.ones if (n * m).is_number else sp.OneMatrix)(n, m)),
    "integer": lambda n: sp.Contains(n, sp.S.Integers),
    "independent": lambda x, *others: Independent(x, *others),
}

FUNCTIONS = SCALAR_FUNCTIONS | MATRIX_FUNCTIONS | LOGIC_FUNCTIONS | OTHER_FUNCTIONS


def call(name: str, args: list[Any]) -> Any:
    """Apply the function with this lower-case name, once the kinds of its arguments are checked."""
    function = FUNCTIONS[name]
    if name in SCALAR_FUNCTIONS:
        args = list(map(matrices.scalar, args))
    if name == "norm" and args[1:]:
        function = matrix_functions.norm
    elif name in matrix_functions.FUNCTIONS:
        if not all(
            getattr(a, "is_Matrix", False) or (name == "diag" and isinstance(a, sp.Expr))
            for a in args
        ):
            raise ValueError(f"{name} {_TAKES_A_MATRIX}")
    elif any(map(is_abstract, args)):
        function = _of_abstract(name, args)
    elif name in SCALAR_FUNCTIONS:
        if name in ("logsumexp", "max", "min") and len(args) == 1 and is_matrix(args[0]):
            args = list(args[0])
        if not all(isinstance(a, sp.Expr) and not is_matrix(a) for a in args):
            raise ValueError(f"{name} takes numbers, not matrices, lists or conditions")
    elif name in MATRIX_FUNCTIONS and not all(map(is_matrix, args)):
        raise ValueError(f"{name} {_TAKES_A_MATRIX}")
    elif name in LOGIC_FUNCTIONS and not all(map(is_condition, args)):
        raise ValueError(f"'{name}' takes conditions, such as x > 0")
    try:
        return function(*args)
    except (TypeError, AttributeError):
        raise ValueError(
            f"{name} cannot take these {len(args)} argument(s). Check their number and kind"
        ) from None


def _of_abstract(name: str, args: list[Any]) -> Callable[..., Any]:
    """Return the builder of a function, for arguments among which is an abstract matrix."""
    if name == "independent" or name in matrices.PROPERTIES:
        return FUNCTIONS[name]
    if name == "pow":
        return power
    if name == "logsumexp" and len(args) == 1:
        return lambda x: sp.log(call("sum", [call("exp", [x])]))
    if name in matrices.FUNCTIONS and (name != "sum" or len(args) == 1):
        return matrices.FUNCTIONS[name]
    vectors = list(filter(is_abstract, args))
    if (
        name not in SCALAR_FUNCTIONS
        or len(vectors) > 1
        or (name in ("max", "min") and not args[1:])
    ):
        raise ValueError(f"{name} cannot take whole matrices. Use their entries, as in A[i, j]")
    return lambda *_: matrices.entrywise(
        lambda t: call(name, [t if is_abstract(arg) else arg for arg in args]), *vectors
    )


def is_matrix(value: Any) -> bool:
    """Say whether a value is an explicit matrix."""
    return isinstance(value, sp.MatrixBase)
