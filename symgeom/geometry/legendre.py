"""The inverse of a gradient map as a formula: in closed form, or as functions that evaluate."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.normal_form import AtomField
from symgeom.algebra.timelimit import tried
from symgeom.geometry.density import invert
from symgeom.geometry.inversion import invert_gradient
from symgeom.geometry.kernels import compiled
from symgeom.geometry.potential import Potential

_SOLVE_SECONDS, _MOST_OPERATIONS, _TEST_POINTS = 5, 40, 50


class InverseGradient:
    """The map from y = ∇ψ(x) back to x, in the symbols `duals`."""

    def __init__(self, potential: Potential, duals: tuple[sp.Symbol, ...]) -> None:
        self._potential, self.duals, self._d = potential, duals, len(duals)

    @cached_property
    def closed(self) -> list[sp.Expr] | None:
        """A short solution of ∇ψ(x) = y that is right at points all over the domain, or None."""
        return tried(_SOLVE_SECONDS, lambda: next(filter(self._inverts, self._solutions()), None))

    def _solutions(self) -> Iterator[list[sp.Expr]]:
        """Solve in eˣ for a variable that stands only in exponents, and in e^g for a logarithm."""
        xs, gradient = self._potential.params, sp.Tuple(*self._potential.gradient)
        bare = gradient.xreplace({node: sp.Dummy() for node in gradient.atoms(sp.exp)})
        unknowns = [sp.Dummy(positive=not bare.has(x) or None) for x in xs]
        forms = {x: w if bare.has(x) else sp.log(w) for x, w in zip(xs, unknowns, strict=True)}
        equations = []
        for g, y in zip(gradient.xreplace(forms), self.duals, strict=True):
            power = sp.expand_power_exp(sp.exp(g))
            is_log = g.has(sp.log) and power.is_rational_function(*unknowns)
            equations.append(sp.numer(sp.together(power - sp.exp(y) if is_log else g - y)))
        found = sp.solve(equations, unknowns, dict=True, check=False, simplify=False)
        complete = (s for s in found if len(s) == self._d)
        plain = [[form.xreplace(s) for form in forms.values()] for s in complete]
        # A root in the denominator, and not above it, removes the 0/0 of (√(1 + y²) − 1)/y.
        return chain(plain, ([sp.factor(1 / sp.radsimp(1 / x)) for x in s] for s in plain))

    def _inverts(self, solution: list[sp.Expr]) -> bool:
        whole = sp.Tuple(*solution)
        if whole.has(sp.I, sp.zoo, sp.nan) or sp.count_ops(whole) > _MOST_OPERATIONS * self._d:
            return False
        x = np.vstack([np.zeros(self._d), self._potential.points[:_TEST_POINTS]])
        x = x[self._potential.region.contains(x)]
        found = compiled(solution, self.duals)(self._potential.jet(x.T)[0].T)
        return bool(np.allclose(found, x, rtol=1e-6, atol=1e-9))

    @cached_property
    def nodes(self) -> tuple[sp.Expr, list[sp.Expr]]:
        """The conjugate ψ*(y) and the x(y), as functions that evaluate and differentiate."""
        potential, xs = self._potential, self._potential.params

        @cache
        def inverse_hessian() -> sp.Matrix:
            atoms = AtomField(list(potential.hessian), potential.facts)
            return sp.Matrix(
                [list(map(atoms.to_expr, row)) for row in invert(atoms, self._d) or ()]
            )

        @lru_cache(maxsize=256)
        def solved(y: tuple[sp.Expr, ...], prec: int) -> dict[sp.Symbol, sp.Expr]:
            digits, x = (
                prec // 3 + 15,
                sp.Matrix(invert_gradient(potential, np.array(y, dtype=float))),
            )
            for _ in range(digits.bit_length() - 2):  # each Newton step doubles the digits
                at = dict(zip(xs, (sp.Float(entry, digits) for entry in x), strict=True))
                residual = sp.Matrix(y) - sp.Matrix(potential.gradient).xreplace(at)
                step = potential.hessian.xreplace(at).evalf(digits).LUsolve(residual.evalf(digits))
                x = sp.Matrix(list(at.values())) + step
            return dict(zip(xs, x, strict=True))

        def function(
            name: str, value: Callable[..., sp.Expr], slope: Callable[..., sp.Expr]
        ) -> Any:
            def evaluate(node: sp.Expr, prec: int) -> sp.Expr | None:
                if node.free_symbols:
                    return None
                return value(node.args).xreplace(solved(node.args, prec))._evalf(prec)

            def fdiff(node: sp.Expr, argindex: int = 1) -> sp.Expr:
                at = {x: f(*node.args) for x, f in zip(xs, inverses, strict=True)}
                return slope(argindex - 1).xreplace(at)

            members = {"_eval_evalf": evaluate, "fdiff": fdiff, "is_real": True, "nargs": self._d}
            return type(name, (sp.Function,), members)

        inverses = [
            function(x.name, lambda _, x=x: x, lambda j, i=i: inverse_hessian()[i, j])
            for i, x in enumerate(xs)
        ]
        conjugate = function("psi_star", self.conjugate, xs.__getitem__)
        return conjugate(*self.duals), [f(*self.duals) for f in inverses]

    def conjugate(self, y: Sequence[sp.Expr]) -> sp.Expr:
        """Return x·y − ψ(x)."""
        return sp.Matrix(self._potential.params).dot(sp.Matrix(y)) - self._potential.psi
