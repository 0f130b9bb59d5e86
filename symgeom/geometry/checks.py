"""Whether a formula is a regular family of densities, and for which parameter values."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from symgeom.algebra.assumptions import Facts
from symgeom.algebra.breakpoints import branch, kinks, named_points
from symgeom.algebra.signature import RealSymbols
from symgeom.algebra.support import Cell
from symgeom.errors import ConvergenceError, InputError
from symgeom.geometry.density import closed_total, log_derivative
from symgeom.geometry.ends import moving_ends, vanishing_order
from symgeom.integrals.unevaluated import unevaluated

Values = dict[sp.Symbol, sp.Expr]

_MASS_TOLERANCE = 1e-8
_NEAR = sp.Rational(1, 10**40)
_TRIALS, _SAMPLES = 200, 4


@dataclass(frozen=True)
class Candidate:
    """A formula in real symbols, to be checked. `real` translates it back for messages."""

    formula: sp.Expr
    params: tuple[sp.Symbol, ...]
    constants: tuple[sp.Symbol, ...]
    cells: Sequence[Cell]
    domain: sp.Basic
    real: RealSymbols

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return tuple(span.x for span in self.cells[0])

    def conditions(self, has_mass: bool) -> list[sp.Expr]:
        """Check the family, and return what else must be positive for it to exist."""
        facts = Facts(self.domain)
        facts.may_assume = True
        for expr in self._evidently_positive():
            facts.add(expr)
        facts.may_assume = False
        self._check_switches(facts)
        mass = sp.S.One if has_mass else closed_total(self.formula, self.cells, facts)
        if mass is None or mass.has(sp.Abs):
            facts.may_assume = True
            mass = closed_total(self.formula, self.cells, facts)
        self._require_regular(facts)
        samples = self._samples(facts)
        if mass != 1:
            self._check_mass(mass, samples)
        needed = facts.conditions(Facts(self.domain))
        return [e for e in needed if not any((gap := e - f).is_number and gap > 0 for f in needed)]

    def probes(self) -> list[sp.Expr]:
        """Return the formula at the points that `negative_point` tries."""
        points = (itertools.islice(_points(cell, {}), 100) for cell in self.cells[:50])
        return [self.formula.xreplace(point) for point in itertools.chain(*points)]

    def negative_point(self, values: Values) -> Values | None:
        """Return a point of the support, if one is found, where the formula is no probability."""
        f = self.formula.xreplace(values)
        for cell in self.cells[:50]:
            for point in itertools.islice(_points(cell, values), 100):
                value = f.evalf(8, subs=point)
                if value.is_negative or (value.is_finite and value.is_real is False):
                    return point
        return None

    def jump(self, expr: sp.Expr, facts: Facts) -> str | None:
        """Return the equation of a jump of `expr` that moves with the parameters, if any."""
        switches = [switch for _, switch in self._moving_kinks(expr)]
        samples = self._samples(facts) if switches else []
        for switch, values, x in itertools.product(switches, samples, self.variables):
            at = values | {y: sp.Float(3 / 7, 60) for y in self.variables if y != x}
            for root in named_points(sp.sign(switch.xreplace(at)), x):
                above, below = (
                    expr.xreplace(at | {x: root + side * _NEAR}).evalf(50) for side in (1, -1)
                )
                if (above - below).is_real and abs(above - below) > 1e-6:
                    return f"{self.real.outward(switch)} = 0"
        return None

    def period(self, param: sp.Symbol) -> float:
        """Return the period of a parameter that is a free angle, else 0."""
        if param.is_positive or self.domain.has(param):
            return 0.0
        waves = [w.args[0].diff(param) for w in self.formula.atoms(sp.cos, sp.sin) if w.has(param)]
        for period in sorted(2 * sp.pi / abs(slope) for slope in waves if slope.is_number):
            shifted = self.formula.xreplace({param: param + period})
            if sp.expand(shifted) == sp.expand(self.formula):
                return float(period)
        return 0.0

    def show(self, values: Values) -> str:
        return ", ".join(f"{s.name} = {float(v):g}" for s, v in values.items())

    def irregular_end(self, values: Values) -> str | None:
        """Say which moving end, if any, gives infinite information at these values.

        If p ~ t^k at a distance t from the end, the score is like k/t, and its square needs k > 1.
        """
        for cell, x, end, side in moving_ends(self.cells, self.params):
            at = values | next(_points(cell, values))
            at = {symbol: sp.Float(value, 60) for symbol, value in at.items()}
            nudged = {
                symbol: v + _NEAR**0.5 * (1 + abs(v)) / k
                for k, (symbol, v) in enumerate(at.items(), 7)
            }
            if end.xreplace(at) == end.xreplace(nudged):  # at these values the other end moves
                continue
            t = sp.Dummy(positive=True)
            slope = log_derivative(self.formula.xreplace({x: end + side * t}), t)
            order = (t * slope).xreplace(at | {t: sp.Float(_NEAR, 60)}).evalf(15)
            if not (order.is_extended_real and order > 1 + 1e-6):
                names = ", ".join(p.name for p in self.params if end.has(p))
                return (
                    f"the support moves with the parameter {names}, and the density does not "
                    f"vanish faster than linearly at that end of {x.name}"
                )
        return None

    def _require_regular(self, facts: Facts) -> None:
        """Add the conditions under which the moving ends are regular, or refuse the family."""
        ends = list(moving_ends(self.cells, self.params))
        if any(
            s.discrete and sp.Tuple(s.lo, s.hi).has(*self.params) for c in self.cells for s in c
        ):
            raise _moving("the set of outcomes moves with the parameters")
        for _, x, end, side in ends:
            if (order := vanishing_order(self.formula, x, end, side, facts)) is not None:
                facts.add(order - 1)
        if ends and all(causes := list(map(self.irregular_end, self._samples(facts)))):
            raise _moving(str(causes[0]))

    def _check_switches(self, facts: Facts) -> None:
        """Refuse a support, or a jump, that moves inside a Piecewise or a step function."""
        for node, switch in self._moving_kinks(self.formula):
            if any(self.formula.xreplace({node: branch(node, sign)}) == 0 for sign in (1, -1)):
                place = f"{self.real.outward(switch)} = 0"
                raise InputError(
                    f"the support moves with the parameters: it ends where {place}. Give its ends "
                    "in support=, as an Interval, so that they can be checked for regularity."
                )
        if jump := self.jump(self.formula, facts):
            raise _moving(f"the density has a jump that moves with the parameters, at {jump}")

    def _moving_kinks(self, expr: sp.Expr) -> list[tuple[sp.Basic, sp.Expr]]:
        return [(n, s) for n, s in kinks(expr) if s.has(*self.params) and s.has(*self.variables)]

    def _evidently_positive(self) -> Iterator[sp.Expr]:
        """Yield what the formula plainly needs to be positive, such as p and 1 - p in p**k."""
        f = self.formula
        found = [node.args[0] for node in f.atoms(sp.log)]
        found += [node.base for node in f.atoms(sp.Pow) if not node.exp.is_Integer]
        found += [a for node in f.atoms(sp.gamma, sp.beta) for a in node.args if a.is_Symbol]
        signs = Facts(self.domain)
        unsigned = [c for c in sp.Mul.make_args(f) if not (c.is_nonnegative or signs.sign(c) == 1)]
        if all(c.is_rational_function() for c in unsigned):
            found.append(sp.Mul(*unsigned))
        if all(s.discrete and (s.hi - s.lo).is_Integer for cell in self.cells for s in cell):
            points = (point for cell in self.cells for point in _points(cell, {}))
            found += [f.xreplace(point) for point in itertools.islice(points, 50)]
        for expr in sorted(sp.ordered(found), key=lambda e: len(e.free_symbols)):
            if not expr.has(*self.variables):
                yield expr

    def _samples(self, facts: Facts) -> list[Values]:
        """Return values in the domain at which the formula is not seen to be negative."""
        rng, samples, negative = random.Random(0), [], []
        symbols = (*self.params, *self.constants)
        region = sp.And(self.domain, *(positive > 0 for positive in facts.positives))
        chart = [facts.chart.get(s, s) for s in symbols]
        for trial in range(_TRIALS):
            free = {s: _draw(s, rng, trial) for s in sp.ordered(sp.Tuple(*chart).free_symbols)}
            values = {s: e.xreplace(free) for s, e in zip(symbols, chart, strict=True)}
            values = {s: sp.ceiling(v) if s.is_integer else v for s, v in values.items()}
            if not holds(region, values):
                continue
            if point := self.negative_point(values):
                negative.append(values | point)
            else:
                samples.append(values)
            if len(samples) == _SAMPLES or len(negative) == 40:
                break
        if samples:
            return samples
        if negative:
            raise InputError(
                f"the density is negative or complex, for example at {self.show(negative[0])}. "
                "Check the formula and the support, or give a domain where it is a density."
            )
        raise InputError(
            f"found no parameter values in the domain {self.real.outward(region)}. Check it "
            "against the symbols' assumptions."
        )

    def _check_mass(self, closed: sp.Expr | None, samples: list[Values]) -> None:
        mass = unevaluated(self.formula, self.cells) if closed is None else closed
        numbers, failures = [], []
        if closed is None and len(self.variables) > 1:
            samples = samples[:1]
        for values in samples:
            try:
                numbers.append((self.show(values), mass.xreplace(values).evalf(15)))
            except ConvergenceError as failure:
                failures.append(f"at {self.show(values)}, {str(failure).replace(' _', ' ')}")
        right = [place for place, n in numbers if n.is_real and abs(n - 1) <= _MASS_TOLERANCE]
        if wrong := [pair for pair in numbers if pair[0] not in right]:
            place, number = wrong[0]
            found = (
                f"{number.evalf(10)} at {place}" if closed is None else self.real.outward(closed)
            )
            remedy = (
                f"It is 1 at {right[0]}, so give domain= for the values that you mean."
                if right
                else "Divide it by its mass, or check the support and the domain."
            )
            names = ", ".join(s.name for s in self.constants)
            raise InputError(
                f"the density has mass {found} on its support, not 1. {remedy}"
                + f" Neither variable nor parameter: {names}." * bool(names)
            )
        if len(failures) == len(samples):
            raise InputError(
                f"the mass of the density is not finite, or not computable: {failures[0]}"
            )


def holds(condition: sp.Basic, values: Values) -> bool:
    """Say whether a condition is true at the given values."""
    try:
        return bool(condition.xreplace(values) == sp.true)
    except TypeError:  # sympy refuses to compare a complex number
        return False


def inequality(positive: sp.Expr) -> sp.Basic:
    """Return ``positive > 0`` with its number on the right, as in p + q < 1."""
    number, rest = sp.expand_mul(positive).as_coeff_Add()
    return (
        -rest < number
        if all(t.could_extract_minus_sign() for t in sp.Add.make_args(rest))
        else rest > -number
    )


def _moving(cause: str) -> InputError:
    return InputError(
        f"{cause}. Such a family is not regular and has no Fisher metric. Fix that value, or "
        "change the variable so that it stays in place."
    )


def _draw(symbol: sp.Symbol, rng: random.Random, trial: int) -> sp.Expr:
    # A float, as sympy would try to work out a fraction to the power of a fraction.
    size = sp.Float(2 ** (rng.uniform(-1, 1) * (2 + trial / 30)), 60)
    sign = 1 if symbol.is_nonnegative else -1 if symbol.is_nonpositive else rng.choice((1, 1, -1))
    return sign * size


def _points(cell: Cell, outer: Values) -> Iterator[Values]:
    """Yield some points of a cell."""
    if not cell:
        yield {}
        return
    x, lo, hi, discrete = cell[0]
    lo, hi = lo.xreplace(outer), hi.xreplace(outer)
    offsets = (
        [sp.S(k) for k in range(50)]
        if discrete
        else [sp.Rational(n, 103) for n in (1, 30, 110, 250, 900)]
    )
    if lo.is_infinite:
        values = (
            [hi - d for d in offsets] if hi.is_finite else offsets[:5] + [-d for d in offsets[:5]]
        )
    elif hi.is_infinite:
        values = [lo + d for d in offsets[:8]]
    elif discrete:
        values = [lo + d for d in offsets if (hi - lo - d).is_nonnegative]
    else:
        values = [lo + (hi - lo) * sp.Rational(n, 103) for n in (1, 20, 41, 62, 83, 102)]
    for value in values:
        for rest in _points(cell[1:], outer | {x: value}):
            yield {x: value} | rest
