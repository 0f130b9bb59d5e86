"""Cumulants of a perturbed normal potential, as power series in the perturbation.

Let ψ be quadratic at ε = 0, with gradient z = Ax + b. Then z is standard normal at ε = 0, and

    log p(x | ε) − log p(x | 0) = −(|g|² − |z|²)/2 + tr log(A⁻¹G).

The exponential of this series weights each moment, and moments give cumulants by partitions.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product
from math import factorial, prod
from numbers import Integral
from typing import Any

import sympy as sp
from sympy.polys.ring_series import rs_exp, rs_mul
from sympy.utilities.iterables import multiset_partitions

from symgeom.algebra.signature import RealSymbols, positions
from symgeom.algebra.timelimit import within
from symgeom.asymptotics.density import slope_of
from symgeom.asymptotics.gaussian import normal_mean
from symgeom.convexity.smoothness import require_differentiable
from symgeom.convexity.split import T, split_potential
from symgeom.errors import InputError
from symgeom.gradient.model import GradientModel
from symgeom.series.signs import with_opaque

_SECONDS = 120.0
_MOST_VARIABLES = 10

#: Every change of signs is tried as a symmetry up to this many variables.
_MOST_SIGNS = 8


def cumulant_series(model: GradientModel, variables: Any, param: Any, order: int = 1) -> sp.Expr:
    """Return a joint cumulant as a polynomial in `param`, up to the power `order`.

    Parameters
    ----------
    model : GradientModel
        Its potential must be quadratic where `param` is 0. Other parameters stay symbolic.
    variables : sequence of Symbol or str
        Variables of the model, which may repeat: (x, x, y) asks for κ₁₁₂.
    param : Symbol or str

    Returns
    -------
    Expr
        A coefficient that the expectation rules do not reach holds integrals, which evaluate.

    Examples
    --------
    >>> from symgeom.gradient.model import GradientModel
    >>> model = GradientModel("x^2/2 + a*x^4/4", "x", "a")
    >>> cumulant_series(model, "x x x x", "a", order=2)
    1152*a**2 - 24*a
    """
    if not isinstance(model, GradientModel):
        raise InputError(f"model must be a GradientModel, not {type(model).__name__}.")
    if not model.law.is_normal:
        raise InputError(
            "the series perturbs a normal density, but this model has another reference. Leave out "
            "`reference`, or estimate the cumulant from a sample."
        )
    if not isinstance(order, Integral) or order < 0:
        raise InputError(f"order must be a whole number, 0 or more, not {order!r}.")
    indices = positions(variables, model.variables, "variables")
    if not 1 <= len(indices) <= _MOST_VARIABLES:
        raise InputError(f"list from 1 to {_MOST_VARIABLES} variables, not {len(indices)}.")
    given = model.params[positions([param], model.params, "parameters")[0]]
    real = RealSymbols(model.params, {s: {} for s in (*model.variables, given)})
    psi, x = real.exact(model.psi.doit()), list(map(real.inward, model.variables))

    def work() -> list[sp.Expr]:
        return _cumulant(_Perturbation(psi, x, real.inward(given), int(order)), indices)

    coefficients = within(_SECONDS, work, f"the cumulant to order {order}")
    return sp.Add(*(real.outward(c) * given**k for k, c in enumerate(coefficients)))


def _cumulant(perturbation: "_Perturbation", indices: list[int]) -> list[sp.Expr]:
    """Return the coefficients of Σ over partitions of (−1)^(k−1) (k − 1)! Π moments."""
    order = perturbation.order
    moment = cache(perturbation.moment)
    counts: dict[tuple[tuple[int, ...], ...], int] = defaultdict(int)
    for blocks in multiset_partitions(len(indices)):
        key = tuple(sorted(tuple(sorted(indices[i] for i in block)) for block in blocks))
        counts[key] += (-1) ** (len(blocks) - 1) * factorial(len(blocks) - 1)

    def coefficient(blocks: tuple[tuple[int, ...], ...], k: int) -> sp.Expr:
        if not blocks:
            return sp.S.One if k == 0 else sp.S.Zero
        rests = ((j, coefficient(blocks[1:], k - j)) for j in range(k + 1))
        return sp.Add(*(moment(blocks[0], j) * rest for j, rest in rests if rest != 0))

    return [
        with_opaque(
            sp.expand, sp.Add(*(n * coefficient(blocks, k) for blocks, n in counts.items()))
        )
        if not perturbation.forbids(indices, k)
        else sp.S.Zero
        for k in range(order + 1)
    ]


class _Perturbation:
    """The density's series in ε, with the non-polynomial derivatives of ψ held as atoms."""

    def __init__(self, psi: sp.Expr, x: list[sp.Symbol], epsilon: sp.Symbol, order: int) -> None:
        self.x, self.order = x, order
        self.parts = _taylor(psi, epsilon, order)
        gradient = sp.Matrix([slope_of(self.parts[0], s) for s in x]).expand()
        A = gradient.jacobian(x)
        if A.has(*x) or A.is_positive_definite is False:
            raise InputError(
                f"the potential is not a positive definite quadratic at {epsilon.name} = 0, so the "
                "model is not a perturbed normal. Choose a parameter that scales all other terms."
            )
        self.z = [sp.Dummy(f"z{i}", real=True) for i in range(len(x))]
        self.inverse = A.inv().applyfunc(sp.cancel)
        point = self.inverse * (sp.Matrix(self.z) - gradient.xreplace(dict.fromkeys(x, sp.S.Zero)))
        self.in_z = dict(zip(x, point, strict=True))
        self.atoms: dict[sp.Symbol, tuple[sp.Expr, tuple[sp.ImmutableMatrix, ...]]] = {}
        self.symmetries = self._symmetries()
        self._weights: dict[int, Any] = {}

    def forbids(self, indices: Sequence[int], k: int) -> bool:
        """Whether a symmetry ψ(Sx | ε) = ψ(x | ±ε) changes the sign of this coefficient."""
        return any(prod(signs[i] for i in indices) * e**k == -1 for signs, e in self.symmetries)

    def moment(self, indices: tuple[int, ...], k: int) -> sp.Expr:
        """Return the coefficient of εᵏ in the mean of a product of variables."""
        if self.forbids(indices, k):
            return sp.S.Zero
        monomial = sp.Mul(*(self.in_z[self.x[i]] for i in indices))
        groups: dict[frozenset[sp.ImmutableMatrix], dict[sp.Expr, sp.Expr]] = defaultdict(dict)
        for powers, polynomial in self._weight(k).items():
            held = [(self.atoms[atom], n) for atom, n in powers]
            group = groups[frozenset(w for (_, directions), _ in held for w in directions)]
            function = sp.Mul(*(value**n for (value, _), n in held))
            group[function] = group.get(function, 0) + polynomial * monomial
        return sp.Add(
            *(normal_mean(terms, self.z, list(sp.ordered(w))) for w, terms in groups.items())
        )

    def _weight(self, k: int) -> dict[tuple[tuple[sp.Symbol, int], ...], sp.Expr]:
        """Return the coefficient of εᵏ in p(x | ε)/p(x | 0): a polynomial for each set of atoms."""
        if k not in self._weights:
            grouped = defaultdict(list)
            weight, m = self._ratio(k), len(self.z)
            for (power, *rest), c in weight.terms():
                if power == k:
                    key = tuple((a, n) for a, n in zip(self.atoms, rest[m:], strict=True) if n)
                    monomial = sp.Mul(*(s**n for s, n in zip(self.z, rest, strict=False)))
                    grouped[key].append(weight.ring.domain.to_sympy(c) * monomial)
            self._weights[k] = {key: sp.Add(*terms) for key, terms in grouped.items()}
        return self._weights[k]

    def _ratio(self, k: int) -> Any:
        """Return p(x | ε)/p(x | 0) to order k, as a polynomial in ε, z and the atoms."""
        m, epsilon = len(self.x), sp.Dummy("epsilon")
        shift, bend = sp.zeros(m, 1), sp.zeros(m, m)
        for j in range(1, k + 1):
            g, G = self._derivatives(self.parts[j])
            shift, bend = shift + epsilon**j * g, bend + epsilon**j * self.inverse * G
        entries = [*shift, *bend]
        ring, polynomials = sp.sring(entries, epsilon, *self.z, *self.atoms, field=True)
        e, z, d, B = ring.gens[0], ring.gens[1:], polynomials[:m], polynomials[m:]

        def times(a: Any, b: Any) -> Any:
            return rs_mul(a, b, e, k + 1)

        log = -sum((times(d[i], z[i] + d[i] / 2) for i in range(m)), ring.zero)
        power = B
        for n in range(1, k + 1):
            log -= sum(power[:: m + 1], ring.zero) * (-1) ** n / n
            power = [
                sum((times(power[i * m + h], B[h * m + j]) for h in range(m)), ring.zero)
                for i, j in product(range(m), repeat=2)
            ]
        return rs_exp(log, e, k + 1) if log else ring.one

    def _derivatives(self, part: sp.Expr) -> tuple[sp.Matrix, sp.Matrix]:
        """Return the gradient and the Hessian of a part of ψ, as polynomials in z and the atoms."""
        x, m = self.x, len(self.x)
        split = split_potential(part, x, tuple(sp.ordered(part.free_symbols - set(x))))
        require_differentiable(split)  # a kink that moves with ε would put a Dirac delta in G
        G = sp.Matrix(split.quadratic)
        g = (G * sp.Matrix(x) + sp.Matrix(split.linear)).xreplace(self.in_z)
        for ridge in split.ridges:
            w, first = sp.Matrix(ridge.direction), slope_of(ridge.profile.doit(), T)
            slope, curvature = (
                ridge.weight * self._held(f.xreplace({T: ridge.argument(x)}), [w])
                for f in (first, slope_of(first, T))
            )
            g, G = g + slope * w, G + curvature * w * w.T
        for term in split.rest:
            axes = [sp.eye(m)[:, i] for i in range(m) if term.has(x[i])]
            slopes = [slope_of(term, s) for s in x]
            g += sp.Matrix([self._held(slope, axes) for slope in slopes])
            G += sp.Matrix([[self._held(slope_of(slope, s), axes) for s in x] for slope in slopes])
        return g, G

    def _held(self, expr: sp.Expr, directions: list[sp.Matrix]) -> sp.Expr:
        """Return `expr` in z if it is a polynomial, and else an atom that stands for it."""
        value = expr.xreplace(self.in_z)
        if expr.is_polynomial(*self.x):
            return value
        entry = value, tuple(sp.ImmutableMatrix(self.inverse * w) for w in directions)
        atom = next((a for a, known in self.atoms.items() if known == entry), sp.Dummy("f"))
        self.atoms[atom] = entry
        return atom

    def _symmetries(self) -> list[tuple[tuple[int, ...], int]]:
        m, found = len(self.x), []
        if m <= _MOST_SIGNS:
            changes = list(product((1, -1), repeat=m))[1:]
        else:
            changes = [(-1,) * m, *(tuple(-1 if i == j else 1 for j in range(m)) for i in range(m))]
        for signs in changes:
            flip = {s: sign * s for s, sign in zip(self.x, signs, strict=True)}
            for e in (1, -1):
                gaps = (part.xreplace(flip) - e**j * part for j, part in enumerate(self.parts))
                if all(not sp.expand(gap).has(*self.x) for gap in gaps):
                    found.append((signs, e))
        return found


def _taylor(psi: sp.Expr, epsilon: sp.Symbol, order: int) -> list[sp.Expr]:
    parts = []
    for k in range(order + 1):
        parts.append(psi.xreplace({epsilon: sp.S.Zero}) / factorial(k))
        if parts[-1].has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.DiracDelta, sp.Derivative, sp.Subs):
            raise InputError(
                f"the potential has no derivative of order {k} at {epsilon.name} = 0, so there "
                "is no power series. Use a parameter in which it is smooth."
            )
        psi = psi.diff(epsilon)
    return parts
