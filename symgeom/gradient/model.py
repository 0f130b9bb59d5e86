"""`GradientModel`: one declared potential, and everything that is derived from it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from symgeom.algebra.signature import Signature
from symgeom.algebra.support import read_box
from symgeom.codegen.backends import check_backend
from symgeom.convexity.condition import Admissible
from symgeom.errors import InputError
from symgeom.fitting.result import Fit
from symgeom.gradient.base import ModelBase
from symgeom.gradient.dataset import Dataset, with_covariates
from symgeom.gradient.distribution import GradientDistribution, check_kind
from symgeom.gradient.distribution_law import DistributionLaw
from symgeom.gradient.fitting.driver import FitOptions, fit_model
from symgeom.gradient.fitting.redundant import fit_reduced, on_upper_triangles, symmetric_params
from symgeom.gradient.indexed.bind import bound, chosen, with_numbers
from symgeom.gradient.indexed.declaration import (
    Declaration,
    has_arrays,
    has_open_range,
    read_declaration,
    shape_of,
    spelled,
)
from symgeom.gradient.indexed.parts import IndexedParts
from symgeom.gradient.laws import Law, Normal, ProductLaw
from symgeom.gradient.reference import Reference
from symgeom.gradient.symbolic.derivation import derive
from symgeom.gradient.typeset import Derivation

ReferencePart = Reference | GradientDistribution

_MOST_TERMS_SHOWN = 12


class GradientModel(ModelBase):
    """The densities p[g] = q(g) det G of a convex potential ψ, with g = ∇ψ and G = ∇∇ψ.

    Parameters
    ----------
    psi : sympy expression or text
    variables, params : symbols or names
        The m variables and the d parameters, in the order that arrays use. All are real. A
        parameter whose symbol is ``positive`` or ``nonnegative`` is constrained to be so. A shape
        in brackets declares an array, as in ``"c w[K,n]"``; see `IndexedModel`.
    backend : {"auto", "numpy", "llvm"}
        As in `compile`: by default machine code takes over from NumPy once that pays.
    reference : Reference, GradientDistribution, or a list of them, optional
        The density q, by default the standard normal. One in a single variable serves for every
        coordinate. Those in a list are independent, and take the coordinates in order.
    support : sympy.Interval, or a list with one for each variable, optional
        Where the variables lie, by default anywhere. A pair ``(low, high)`` is an interval too.
        g must map this box onto the support of the reference.
    covariates : symbols or names
        The k real values z on which the density p(x | z) is conditional. It is certified for every
        z, or every z of a declared sign. Methods take z as `given`.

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

    reference: ReferencePart | tuple[ReferencePart, ...] | None

    def __new__(cls, psi: Any = None, *args: Any, **named: Any) -> "GradientModel":
        declared = *args[:2], *args[5:], *map(named.get, ("variables", "params", "covariates"))
        is_indexed = has_arrays(*declared) or has_open_range(psi, *declared)
        return super().__new__(IndexedModel if is_indexed else cls)

    def __init__(
        self,
        psi: Any,
        variables: Any,
        params: Any = (),
        backend: str = "auto",
        reference: ReferencePart | Sequence[ReferencePart] | None = None,
        support: Any = None,
        covariates: Any = (),
    ) -> None:
        signature, (expr,) = Signature.closed([psi], variables, params, covariates)
        expr = signature.formula(expr, "the potential", real=True)
        xs, ps = signature.variables, signature.params
        given = tuple(reference) if isinstance(reference, Sequence) else reference
        vars(self).update(reference=given)
        law, box = _law(reference, len(xs)), read_box(support, xs)
        super().__init__(expr, xs, ps, check_backend(backend), law, box, signature.covariates)

    def bind(self, values: Any = None, /, **named: Any) -> "GradientModel":
        """Return the model with some sizes or parameters fixed. No sum is expanded.

        Give them as keywords or as a mapping. An array also fixes the sizes in its shape.

        Examples
        --------
        >>> import symgeom as sg
        >>> model = sg.GradientModel("Sum(x[i]^2/2 + c*log(cosh(x[i])), (i, 1, n))", "x[n]", "c")
        >>> model.bind(n=1000, c=2)().sample(3, rng=0).shape
        (3, 1000)
        """
        given = chosen(self.params, values, named)
        _, variables, params, *others = self._arguments()
        left = [p for p in params if p not in given]
        return GradientModel(with_numbers(self.psi, given), variables, left, *others)

    def gradient(self) -> sp.ImmutableMatrix:
        """Return g = ∇ψ, an m × 1 matrix."""
        return self._real.outward(self.formulas.gradient())

    def hessian(self) -> sp.ImmutableMatrix:
        """Return G = ∇∇ψ, an m × m matrix."""
        return self._real.outward(self.formulas.hessian())

    def log_density(self) -> sp.Expr:
        """Return log p[g] = log q(g) + log det G."""
        return self._real.outward(self.formulas.log_density())

    def score(self) -> sp.ImmutableMatrix:
        """Return ∂ₐ log p = −∇V·gₐ + tr(G⁻¹Gₐ) with V = −log q, a d × 1 matrix."""
        return self._real.outward(self.formulas.score())

    def metric(self, kind: str) -> sp.ImmutableMatrix:
        """Return the d × d integrand of the e-, m- or g-metric, without the weight p₀."""
        return self._real.outward(self.formulas.metric(check_kind(kind)))

    def connection(self, dual: bool = False) -> sp.ImmutableDenseNDimArray:
        """Return the integrand of Γ_{ab,c}, or of its dual, indexed [a, b, c]."""
        return self._real.outward(self.formulas.connection(dual))

    def dual_gradient(self, p0: Any) -> sp.ImmutableMatrix:
        """Return g̃ = p₀ ∇V + Σᵢ ∂ᵢ(p₀ G⁻¹)ᵢ, an m × 1 matrix, for a density given as a formula."""
        density = Signature.read(self.inputs, self.params, [p0]).expression(p0)
        return self._real.outward(self.formulas.dual_gradient(self._real.inward(density)))

    def fisher(self) -> sp.ImmutableMatrix:
        """Return the d × d Fisher metric, in closed form where a rule finds one.

        With covariates, it is the information in one row, as a function of them.
        """
        from symgeom.gradient.symbolic.fisher import (
            fisher_metric,  # numeric work never needs its rules
        )

        return self._real.outward(fisher_metric(self.formulas, self.support))

    def derivation(self) -> Derivation:
        """Return the equations from ψ to the connections, with repeated parts named once.

        Examples
        --------
        >>> import symgeom as sg
        >>> print(sg.GradientModel("x^2/2 + c*log(cosh(x))", "x", "c").derivation()["score"])
        Score
          S is the derivative of log p by a parameter.
          S[c] = -g*tanh(x) + (1 - tanh(x)^2)/G
        """
        return derive(self, self.admissible())

    @property
    def is_g_flat(self) -> bool:
        """Whether g is affine in the parameters. Then −log p is convex for a log-concave q."""
        return self.formulas.is_g_flat

    def admissible(self) -> Admissible:
        """Return a condition on the parameters that proves ψ strictly convex and g onto."""
        found = self.certificate.admissible
        return replace(found, condition=self._real.outward(found.condition))

    def __call__(
        self, values: Any = None, /, *, assume_convex: bool = False, **named: float
    ) -> "GradientDistribution[GradientModel]":
        """Return the distribution at these values, once they are certified.

        Give the values as keywords, as a mapping from symbols or names, or in declared order.

        Raises
        ------
        NotConvexError
            If the values are refuted.
        UncertifiedError
            If they are neither proved nor refuted, unless `assume_convex`.
        """
        given = self.signature.floats(values, named) if named else values
        return GradientDistribution(self, given, assume_convex)

    def fit(
        self,
        X: Any,
        method: str = "g",
        start: Any = None,
        damped: bool = True,
        penalty: Any = 0.0,
        assume_convex: bool = False,
        *,
        given: Any = None,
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
        given : array, DataFrame or mapping of shape (n, k), optional
            The covariates of each row. By default they are the columns of X that have their names.

        Raises
        ------
        ConvergenceError
            If a damped fit does not converge. Its ``attempt`` is the unfinished fit.
        """
        rows = Dataset(with_covariates(X, given, self.variables, self.covariates), self.inputs)
        return self._fit(
            rows, FitOptions(check_kind(method), start, damped, penalty, assume_convex)
        )

    def _fit(self, rows: Dataset, options: FitOptions) -> Fit[GradientDistribution]:
        return fit_model(self, rows, options)

    def _arguments(self) -> tuple[Any, ...]:
        given = self.psi, self.variables, self.params, self.backend
        return *given, self.reference, self.support, self.covariates

    def __repr__(self) -> str:
        terms = len(sp.Add.make_args(self.psi))
        shown = self.psi if terms <= _MOST_TERMS_SHOWN else f"<{terms} terms>"
        optional = {
            "reference": self.reference,
            "support": None if self.box.is_whole else self.support,
            "covariates": self.covariates or None,
        }
        more = "".join(f", {key}={value}" for key, value in optional.items() if value is not None)
        return f"GradientModel({shown}, variables={self.variables}, params={self.params}{more})"


class IndexedModel(IndexedParts, GradientModel):
    """What `GradientModel` returns when a symbol has a shape, or a sum has an open size.

    g, G, log p, the score and `admissible` are in index notation, and hold for every size. Numbers
    need sizes, which `bind` gives. The other symbolic results are those of `expanded`.

    A point holds the entries of the variables by rows. A parameter that has a shape takes and
    returns an array. `support` is one interval for all entries, or one for each declared variable.

    Attributes
    ----------
    declaration : Declaration
        The potential in index notation, the declared shapes, and the arrays that are bound.

    Examples
    --------
    >>> import symgeom as sg
    >>> model = sg.GradientModel("Sum(x[i]^2/2 + c*log(cosh(x[i])), (i, 1, n))", "x[n]", "c")
    >>> model.gradient()
    g[i] = c*tanh(x[i]) + x[i]
    >>> model.admissible().condition
    c > -1
    """

    def __init__(
        self,
        psi: Any,
        variables: Any,
        params: Any = (),
        backend: str = "auto",
        reference: ReferencePart | Sequence[ReferencePart] | None = None,
        support: Any = None,
        covariates: Any = (),
    ) -> None:
        is_read = isinstance(psi, Declaration)
        declaration = psi if is_read else read_declaration(psi, variables, params, covariates)
        sides = read_box(support, declaration.variables)
        given = tuple(reference) if isinstance(reference, Sequence) else reference
        is_shared = given is None or (not isinstance(given, tuple) and _factor(given).width == 1)
        groups = tuple(
            tuple(declaration.originals.get(s, s) for s in g) for g in declaration.groups
        )
        box, law = sides, _law(given if is_shared else None, 1)
        vars(self).update(reference=given, entry_law=law if is_shared else None)
        vars(self).update(sides=dict(zip(declaration.variables, sides, strict=True)))
        if not declaration.sizes:
            box = tuple(s for x, s in self.sides.items() for _ in range(math.prod(shape_of(x))))
            groups, law = (
                tuple(map(declaration.flattened, declaration.groups)),
                _law(given, len(box)),
            )
        shown = declaration.psi.xreplace(declaration.originals)
        x, u, z = groups
        IndexedParts.__init__(self, shown, x, u, check_backend(backend), law, box, z, declaration)

    def bind(self, values: Any = None, /, **named: Any) -> GradientModel:
        _, *others = self._arguments()
        return IndexedModel(bound(self.declaration, values, named), *others)

    def with_columns(self, **columns: Sequence[str]) -> GradientModel:
        """Return the model with names for the entries of some arrays, as in ``x=["age", "mass"]``.

        A table is then read by these names. They also fix the size of a vector.
        """
        declaration, *others = self._arguments()
        arrays = {s.name: s for s in declaration.variables + declaration.covariates if shape_of(s)}
        if unknown := sorted(columns.keys() - arrays.keys()):
            raise InputError(f"{', '.join(unknown)} is not one of the arrays {list(arrays)}.")
        named = {name: tuple(map(str, names)) for name, names in columns.items()}
        widths = {sp.Mul(*arrays[name].shape): len(names) for name, names in named.items()}
        sizes = {size: width for size, width in widths.items() if size in declaration.sizes}
        declaration = replace(declaration, columns={**declaration.columns, **named})
        return IndexedModel(bound(declaration, sizes, {}), *others)

    def expanded(self) -> GradientModel:
        """Return the scalar model with every term written out, in symbols such as ``x[1]``.

        It needs sizes, with at most 12 variables and 2,000 terms.
        """
        return self._expanded

    @cached_property
    def _expanded(self) -> GradientModel:
        return GradientModel(self._written_psi, *GradientModel._arguments(self)[1:])

    def _fit(self, rows: Dataset, options: FitOptions) -> Fit[GradientDistribution]:
        declaration, *others = self._arguments()
        matrices, upper = symmetric_params(declaration), self
        if matrices:
            upper = IndexedModel(on_upper_triangles(declaration, matrices), *others)
        return fit_reduced(self, upper, [A.name for A in matrices], rows, options)

    def metric(self, kind: str) -> sp.ImmutableMatrix:
        return self._expanded.metric(kind)

    def connection(self, dual: bool = False) -> sp.ImmutableDenseNDimArray:
        return self._expanded.connection(dual)

    def dual_gradient(self, p0: Any) -> sp.ImmutableMatrix:
        return self._expanded.dual_gradient(p0)

    def fisher(self) -> sp.ImmutableMatrix:
        return self._expanded.fisher()

    def _arguments(self) -> tuple[Any, ...]:
        return self.declaration, (), (), self.backend, self.reference, tuple(self.sides.values())

    def __repr__(self) -> str:
        x, u, z = (" ".join(map(spelled, group)) for group in self.declaration.groups)
        is_whole = all((side.inf, side.sup) == (-sp.oo, sp.oo) for side in self.sides.values())
        optional = {
            "reference": self.reference,
            "support": None if is_whole else tuple(self.sides.values()),
            "covariates": z or None,
            "bound": " ".join(map(spelled, self.declaration.constants)) or None,
        }
        more = "".join(f", {key}={value!r}" for key, value in optional.items() if value is not None)
        return f"GradientModel({self.psi}, variables={x!r}, params={u!r}{more})"


def _law(reference: Any, m: int) -> ProductLaw:
    """Return the density of all m coordinates of g."""
    if reference is None:
        return ProductLaw((Normal(m),))
    is_list = isinstance(reference, list | tuple)
    factors = tuple(map(_factor, reference if is_list else [reference]))
    law = ProductLaw(factors * m if not is_list and factors[0].width == 1 else factors)
    if law.width != m:
        raise InputError(
            f"the reference has {law.width} variables, and the model {m}. Give one Reference for "
            "all the variables, a list with one for each, or a distribution in as many."
        )
    return law


def _factor(given: Any) -> Law:
    if isinstance(given, GradientDistribution):
        if covariates := given.model.covariates:
            raise InputError(
                f"the reference is conditional on {list(covariates)}, but must be one density. "
                "Put the covariates in the potential of the model itself."
            )
        if isinstance(given.model, IndexedModel):
            given = given.model.expanded()(given.values, assume_convex=True)  # it has its proof
        return DistributionLaw(given)
    if not isinstance(given, Reference):
        raise InputError(
            f"the reference is of type {type(given).__name__}. Give a Reference, as in "
            'sg.Reference("exp(-abs(y))/2", "y"), a GradientDistribution, or a list of those.'
        )
    return given
