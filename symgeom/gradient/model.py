"""`GradientModel`: one declared potential, and everything that is derived from it."""

import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeom.errors import InputError
from symgeom.gradient.certificate import Admissible, Certificate, require_differentiable
from symgeom.gradient.distribution import GradientDistribution, check_kind
from symgeom.gradient.evaluator import Evaluator
from symgeom.gradient.feasible import CertifiedSet
from symgeom.gradient.fitting import Fit, fit_model
from symgeom.gradient.formulas import Formulas
from symgeom.gradient.seams import require_wide_branches
from symgeom.gradient.split import Split, split_potential
from symgeom.gradient.tangents import Tangents
from symgeom.kernels.declared import unfold
from symgeom.kernels.kernel import check_backend
from symgeom.symbolic import display
from symgeom.symbolic.declaration import Symbols, declare_symbols
from symgeom.symbolic.text import as_expression

_MOST_TERMS_SHOWN = 12


@dataclass(frozen=True, init=False, repr=False)
class GradientModel:
    """The densities p[g] = φ(g) det G of a convex potential ψ, with g = ∇ψ and G = ∇∇ψ.

    Parameters
    ----------
    psi : sympy expression or text
    variables, params : symbols or names
        The m variables and the d parameters, in the order that arrays use. All are real. A
        parameter whose symbol is ``positive`` or ``nonnegative`` is constrained to be so.
    backend : {"auto", "numpy", "numba"}
        By default numba takes over from NumPy, if it is installed, once that pays.

    Notes
    -----
    Symbolic results are folded, and in the symbols of `psi`. ``.doit()`` unfolds them.

    Examples
    --------
    >>> import symgeom as sg
    >>> model = sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c")
    >>> model.admissible().condition
    c > -1
    >>> rows = model(c=2).sample(2000, rng=0)
    >>> round(model.fit(rows).params["c"], 1)
    2.0
    """

    psi: sp.Expr
    variables: Symbols
    params: Symbols
    backend: str

    def __init__(self, psi: Any, variables: Any, params: Any = (), backend: str = "auto") -> None:
        (expr,), xs, ps = declare_symbols([psi], variables, params)
        expr = expr[0, 0] if getattr(expr, "shape", None) == (1, 1) else expr  # as xᵀA x is
        if not isinstance(expr, sp.Expr) or expr.is_Matrix:
            raise InputError(f"the potential must be one scalar formula, but it is {expr}.")
        if expr.has(sp.nan, sp.zoo, sp.I):
            raise InputError(f"the potential must be real and finite, but it is {expr}.")
        vars(self).update(psi=expr, variables=xs, params=ps, backend=check_backend(backend))
        require_wide_branches(expr, xs)
        require_differentiable(self.split)

    @cached_property
    def _real(self) -> dict[sp.Symbol, sp.Symbol]:
        """The symbols that are replaced inside, as they do not assume what the model does."""
        real = {x: sp.Symbol(x.name, real=True) for x in self.variables}
        for p in self.params:
            sign = "positive" if p.is_positive else "nonnegative" if p.is_nonnegative else "real"
            real[p] = sp.Symbol(p.name, **{sign: True})
        return {given: inner for given, inner in real.items() if given != inner}

    @cached_property
    def _real_psi(self) -> sp.Expr:
        return unfold(self.psi.xreplace(self._real))

    def _in_given_symbols(self, result: Any) -> Any:
        given = {inner: symbol for symbol, inner in self._real.items()}
        return result.xreplace(given) if given and result is not None else result

    @cached_property
    def split(self) -> Split:
        """ψ as a quadratic, ridge terms and a rest, in real symbols."""
        inner = ([self._real.get(s, s) for s in group] for group in (self.variables, self.params))
        return split_potential(self._real_psi, *inner)

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.split, self.backend)

    @cached_property
    def tangents(self) -> Tangents:
        return Tangents(self.evaluator)

    @cached_property
    def certificate(self) -> Certificate:
        return Certificate(self.split)

    @cached_property
    def feasible_set(self) -> CertifiedSet | None:
        region = self.certificate.region
        return None if region is None else CertifiedSet(region, self.split.params)

    @cached_property
    def _formulas(self) -> Formulas:
        return Formulas(self._real_psi, self.split)

    def gradient(self) -> sp.ImmutableMatrix:
        """Return g = ∇ψ, an m × 1 matrix."""
        return self._in_given_symbols(self._formulas.gradient())

    def hessian(self) -> sp.ImmutableMatrix:
        """Return G = ∇∇ψ, an m × m matrix."""
        return self._in_given_symbols(self._formulas.hessian())

    def log_density(self) -> sp.Expr:
        """Return log p[g] = log φ(g) + log det G."""
        return self._in_given_symbols(self._formulas.log_density())

    def score(self) -> sp.ImmutableMatrix:
        """Return ∂ₐ log p = −g·gₐ + tr(G⁻¹Gₐ), a d × 1 matrix."""
        return self._in_given_symbols(self._formulas.score())

    def metric(self, kind: str) -> sp.ImmutableMatrix:
        """Return the d × d integrand of the e-, m- or g-metric, without the weight p₀."""
        return self._in_given_symbols(self._formulas.metric(check_kind(kind)))

    def connection(self, dual: bool = False) -> sp.ImmutableDenseNDimArray:
        """Return the integrand of Γ_{ab,c}, or of its dual, indexed [a, b, c]."""
        return self._in_given_symbols(self._formulas.connection(dual))

    def dual_gradient(self, p0: Any) -> sp.ImmutableMatrix:
        """Return g̃ = p₀ g + Σᵢ ∂ᵢ(p₀ G⁻¹)ᵢ, an m × 1 matrix, for a density given as a formula."""
        density = as_expression(p0, self.variables + self.params)
        names = {s.name: s for s in self.variables + self.params}
        if twins := [s for s in density.free_symbols if names.get(s.name, s) != s]:
            raise InputError(
                f"p0 holds a symbol {twins[0]} whose assumptions differ from the model's. "
                "Use model.variables, or give p0 as text."
            )
        return self._in_given_symbols(self._formulas.dual_gradient(density.xreplace(self._real)))

    def fisher(self) -> sp.ImmutableMatrix:
        """Return the d × d Fisher metric, in closed form where a rule finds one."""
        return self._in_given_symbols(self._formulas.fisher())

    @property
    def is_g_flat(self) -> bool:
        """Whether g is affine in the parameters, which makes the negative log-likelihood convex."""
        return self._formulas.is_g_flat

    def admissible(self) -> Admissible:
        """Return a condition on the parameters that proves ψ strictly convex and superlinear."""
        found = self.certificate.admissible
        return replace(found, condition=self._in_given_symbols(found.condition))

    def __call__(
        self, values: Any = None, /, *, assume_convex: bool = False, **named: float
    ) -> GradientDistribution:
        """Return the distribution at these values, once they are certified.

        Give the values as keywords, as a mapping from symbols or names, or in declared order.

        Raises
        ------
        NotConvexError
            If the values are refuted.
        UncertifiedError
            If they are neither proved nor refuted, unless `assume_convex`.
        """
        ordered = self.ordered_values(values, named)
        return GradientDistribution(self, ordered, self.certificate.check(ordered, assume_convex))

    def ordered_values(self, values: Any, named: Mapping[str, Any] = {}) -> tuple[float, ...]:
        """Return finite values of all the parameters, in declared order."""
        names = [p.name for p in self.params]
        if values is None or hasattr(values, "items"):
            items = () if values is None else values.items()
            pairs = [(getattr(key, "name", key), value) for key, value in items]
        elif len(listed := np.array(values, dtype=object).ravel()) == len(names):
            pairs = list(zip(names, listed, strict=True))
        else:
            raise InputError(f"{len(listed)} values were given, for the parameters {names}.")
        pairs += named.items()
        given = dict(pairs)
        if len(given) < len(pairs):
            raise InputError("a parameter is given twice. Give each one value.")
        if unknown := sorted(map(str, given.keys() - set(names))):
            raise InputError(f"{', '.join(unknown)} is not a parameter. The model has {names}.")
        if missing := [name for name in names if name not in given]:
            raise InputError(f"no value is given for {', '.join(missing)}. Give one for each.")
        return tuple(_finite(name, given[name]) for name in names)

    def fit(
        self,
        X: Any,
        method: str = "g",
        start: Any = None,
        damped: bool = True,
        penalty: Any = 0.0,
        assume_convex: bool = False,
    ) -> Fit[GradientDistribution]:
        """Maximise the likelihood by scoring, within the certified values.

        Parameters
        ----------
        X : array, DataFrame or Dask array of shape (n, m)
        method : {"g", "m", "e"}
            The metric of the steps Δu = J⁻¹S.
        start : mapping or sequence, optional
            Certified values of all the parameters. By default the fit finds its own.
        damped : bool
            If False, take the paper's plain steps and report where they end, converged or not.
        penalty : float, sequence or mapping
            The weights λ of the penalty ½ Σ λₐ uₐ², which is taken off the summed log-likelihood.
        assume_convex : bool
            Also allow values that are neither proved nor refuted.

        Raises
        ------
        ConvergenceError
            If a damped fit does not converge. Its ``attempt`` is the unfinished fit.
        """
        return fit_model(self, X, check_kind(method), start, damped, penalty, assume_convex)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.psi, self.variables, self.params, self.backend))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._pickled,)

    def __repr__(self) -> str:
        terms = len(sp.Add.make_args(self.psi))
        shown = self.psi if terms <= _MOST_TERMS_SHOWN else f"<{terms} terms>"
        return f"GradientModel({shown}, variables={self.variables}, params={self.params})"

    def _repr_latex_(self) -> str:
        x, u = (display.listed(list(map(display.latex, s))) for s in (self.variables, self.params))
        arguments = rf"{x} \mid {u}" if u else x
        return rf"$\displaystyle \psi({arguments}) = {display.abridged(self.psi)}$"


@lru_cache(maxsize=16)
def _restore(pickled: bytes) -> GradientModel:
    """Rebuild a model once in each process, however many tasks carry it."""
    return GradientModel(*pickle.loads(pickled))


def _finite(name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, complex) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} is {value!r}, but must be a finite real number.")
    return number
