"""The inverse of a gradient map: in numbers, in closed form, or as functions that evaluate."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
import sympy as sp

from symgeom.algebra.normal_form import AtomField
from symgeom.algebra.timelimit import tried
from symgeom.errors import InputError
from symgeom.geometry.density import invert
from symgeom.geometry.fisher import compiled
from symgeom.geometry.potential import Potential
from symgeom.numeric import linalg
from symgeom.numeric.blocks import Array, Mask

_MOST_STEPS, _MOST_TRIALS = 400, 70
_WEIGHTS = 30.0 ** -np.arange(10)  # of the barrier, relative to the first decrement
_SOLVE_SECONDS, _MOST_OPERATIONS, _TEST_POINTS = 5, 40, 50


class InverseGradient:
    """The map from y = ∇ψ(x) back to x, in the symbols `duals`."""

    def __init__(self, potential: Potential, duals: tuple[sp.Symbol, ...]) -> None:
        self._potential, self.duals, self._d = potential, duals, len(duals)

    def __call__(self, y: Array) -> Array:
        """Minimise ψ(x) − y·x by Newton's method, for y of shape (..., d)."""
        rows, potential = y.reshape(-1, self._d), self._potential
        x = np.tile(self._start, (len(rows), 1))
        with np.errstate(all="ignore"):
            is_solved = self._descend(x, rows, _MOST_STEPS)
            if potential.region.positives and not is_solved.all():
                # Where ψ is not steep, the steps can jam at an edge. A barrier keeps them off it.
                z, targets = np.tile(self._start, ((~is_solved).sum(), 1)), rows[~is_solved]
                for weight in _WEIGHTS * np.nanmax([0, *self._step(z, targets)[1]]):
                    InverseGradient(potential.with_barrier(weight), self.duals)._descend(
                        z, targets, 15
                    )
                is_solved[left := ~is_solved] = self._descend(z, targets, 15)
                x[left] = z
            for _ in range(2):
                x += self._step(x, rows)[0]
            # On the edge of the image, g rounds to y somewhere, but that does not determine x.
            L = self._factor(x)
            for axis in np.eye(self._d):
                change = _solve(L, 1e3 * np.spacing(rows) * axis)
                is_solved &= self._is_linear(x, change, 0.5) & self._is_linear(x, -change, 0.5)
        for i in np.flatnonzero(~is_solved)[:1]:
            raise InputError(
                f"the dual point {rows[i].tolist()} is outside the image of the gradient, or too "
                "near its edge for doubles: no point of the domain was found that maps to it. Give "
                "the gradient at a point of the domain."
            )
        return x.reshape(y.shape)

    @cached_property
    def _start(self) -> Array:
        """The centre, or if G is out of range there, the point at which it is nearest to 1."""
        points = self._potential.points
        with np.errstate(all="ignore"):
            sizes = np.abs(np.log(np.einsum("aan->na", self._factor(points)))).max(axis=1)
        return points[0 if sizes[0] < 100 else np.nan_to_num(sizes, nan=np.inf).argmin()]

    def _descend(self, x: Array, y: Array, steps: int) -> Mask:
        """Move x in place, and return where the next step is in Newton's quadratic range."""
        is_solved, left = np.zeros(len(y), dtype=bool), np.flatnonzero(np.isfinite(y).all(axis=1))
        for _ in range(steps):
            step, decrement = self._step(x[left], y[left])
            is_near = (decrement < 1e-12) | (np.abs(step) <= 1e-10 * np.abs(x[left])).all(axis=1)
            is_near &= self._is_linear(x[left], step, 1e-4)
            is_solved[left[is_near]] = True
            left, step, decrement = left[~is_near], step[~is_near], decrement[~is_near]
            moved = self._searched(x[left], y[left], step, decrement)
            has_moved = (moved != x[left]).any(axis=1) & self._potential.region.contains(moved)
            x[left[has_moved]], left = moved[has_moved], left[has_moved]
            if not len(left):
                break
        return is_solved

    def _factor(self, x: Array) -> Array:
        return linalg.cholesky(self._potential.hessian_at(x).T)

    def _step(self, x: Array, y: Array) -> tuple[Array, Array]:
        residual = y - self._potential.gradient_at(x)
        step = _solve(self._factor(x), residual)
        return step, (step * residual).sum(axis=1)

    def _is_linear(self, x: Array, step: Array, tolerance: float) -> Mask:
        """Return where a step stays inside, and changes the pivots of G by under `tolerance`."""
        before, after = (np.einsum("aan->na", self._factor(p)) ** 2 for p in (x, x + step))
        is_steady = (np.abs(after / before - 1) < tolerance).all(axis=1)
        return is_steady & self._potential.region.contains(x + step)

    def _searched(self, x: Array, y: Array, step: Array, decrement: Array) -> Array:
        """Lengthen or shorten each step until the slope along it has fallen to 0.3 of the first."""
        t, low, high = np.ones(len(x)), np.zeros(len(x)), np.full(len(x), np.inf)
        unit = step / np.abs(step).max(axis=1, keepdims=True)
        first = ((y - self._potential.gradient_at(x)) * unit).sum(axis=1)
        left = np.flatnonzero(decrement >= 0)
        for _ in range(_MOST_TRIALS):
            if not len(left):
                break
            trial = x[left] + t[left, None] * step[left]
            slope = ((self._potential.gradient_at(trial) - y[left]) * unit[left]).sum(axis=1)
            slope[~self._potential.region.contains(trial)] = np.inf
            low[left] = np.where(slope < 0, t[left], low[left])
            high[left] = np.where(slope < 0, high[left], t[left])
            left = left[~(np.abs(slope) <= 0.3 * first[left])]
            is_blocked = high[left] < 1.001 * low[left]  # by the edge of the domain
            t[left[is_blocked]], left = low[left[is_blocked]], left[~is_blocked]
            a, b = low[left], high[left]
            shorter = np.maximum(b * np.minimum(b, 0.5), b * 1e-20)
            t[left] = np.select([a == 0, b == np.inf], [shorter, 2 * a], np.sqrt(a) * np.sqrt(b))
        t[left] = low[left]
        return x + t[:, None] * step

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
        found = compiled(solution, self.duals)(self._potential.gradient_at(x))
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
            digits, x = prec // 3 + 15, sp.Matrix(self(np.array(y, dtype=float)))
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


def _solve(L: Array, b: Array) -> Array:
    """Return the rows x with L Lᵀ x = b, for factors of shape (d, d, n)."""
    inverse = linalg.invert_lower(L)
    return np.einsum("kin,kn->ni", inverse, np.einsum("kjn,nj->kn", inverse, b))
