"""What the logistic and the Cox model share: settings, the choice of τ, and the predictor."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.validation import check_is_fitted

from symgeom.errors import InputError
from symgeom.estimators.blocks import are_disjoint, found_blocks, given_blocks, is_count
from symgeom.estimators.design import Design
from symgeom.estimators.fitting import (
    check_count,
    check_nonnegative,
    chosen_generator,
    input_errors,
    new_rows,
    random_state_of,
)
from symgeom.estimators.inference import standard_errors
from symgeom.estimators.likelihoods import Loss
from symgeom.estimators.predictor import Penalty
from symgeom.estimators.separation import MOST_NAMED
from symgeom.estimators.training import Solution, Training
from symgeom.fitting.result import Summary, wald_table
from symgeom.means import Generator, generalized_mean, mean_gradient
from symgeom.means.curves import show
from symgeom.numeric.blocks import Array

AUTO_TAUS = (0.0, 1.0, -1.0)
CV_TAUS = (0.0, 0.25, -0.25, 1.0, -1.0, 4.0, -4.0)


@dataclass(frozen=True)
class Rows:
    """Checked data. Folds keep the proportions of `strata`."""

    X: Array
    outcome: Array
    weights: Array
    strata: Array

    def __getitem__(self, chosen: Any) -> "Rows":
        return Rows(*(field[chosen] for field in vars(self).values()))

    def weighted(self) -> "Rows":
        """Return the rows of positive weight."""
        return self if self.weights.all() else self[self.weights > 0]


class QuasiLinearModel(BaseEstimator):
    """A model of f(x) = h⁻¹(mean of h(bₖ + βₖ·x)). Subclasses supply the likelihood."""

    coef_: Array
    intercept_: Array
    stderr_: Array
    _TITLE: ClassVar[str]
    _RATIO: ClassVar[str]

    def __init__(
        self,
        groups: Any = None,
        tau: Any = "auto",
        alpha: float = 1.0,
        *,
        penalty: str = "l2",
        product_alpha: float | None = None,
        generator: Any = None,
        cv: Any = 5,
        n_init: int = 4,
        max_iter: int = 5000,
        tol: float = 1e-10,
        random_state: Any = None,
    ) -> None:
        self.groups = groups
        self.tau = tau
        self.alpha = alpha
        self.penalty = penalty
        self.product_alpha = product_alpha
        self.generator = generator
        self.cv = cv
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _loss(self, rows: Rows) -> Loss:
        raise NotImplementedError

    def _fit(self, rows: Rows) -> Array:
        """Fit rows of positive weight, and return f in each."""
        rng = random_state_of(self.random_state)
        self.cv_results_: dict[str, Array] = {}
        generators, training = self._generators(rows, rng), self._training(rows)
        solutions = [self._solve(training, generator, rng) for generator in generators]
        if columns := solutions[0].separating:  # of several, the first is the linear model
            names = [self._column_names()[j] for j in columns]
            listed = ", ".join(names[:MOST_NAMED]) + " and more" * (len(names) > MOST_NAMED)
            raise InputError(
                f"with alpha=0 there is no estimate for {listed}: the outcome is separated, so the "
                "likelihood keeps rising as the coefficients grow. Use alpha > 0, or leave out "
                f"{'that column' if len(names) == 1 else 'some of those columns'}."
            )
        best = min((s for s in solutions if not s.separating), key=lambda s: s.cost)
        self.generator_, self.block_names_ = best.generator, training.names
        self.groups_, self.n_iter_ = best.blocks, best.steps
        self.block_coef_, self.block_intercept_ = best.in_units()
        self.tau_ = best.generator.float_order if self.generator is None else None
        design = best.problem.design
        scores = best.coef @ design.Z + best.intercepts[:, None]
        f, slopes = scores[0], np.ones_like(scores)
        if len(scores) > 1:
            f = generalized_mean(scores, best.generator, axis=0)
            slopes = mean_gradient(scores, best.generator, axis=0)
        self.loglik_, self.n_rows_ = -training.loss(f)[0], design.total
        self.coef_ = slopes @ design.shares @ best.coef / design.scale
        self.intercept_ = design.shares @ f - design.centre @ self.coef_
        errors = standard_errors(best.problem, best.generator, best.coef, scores, f, slopes)
        self._intercept_error, self.stderr_ = errors[0], errors[1:] / design.scale
        return f

    def summary(self) -> Summary:
        """Return a table of `coef_` with Wald tests, and ratios per unit with 95 % intervals."""
        check_is_fitted(self, "coef_")
        names, values, errors = self._column_names(), self.coef_.ravel(), self.stderr_.ravel()
        if np.ndim(self.intercept_):  # Cox's likelihood has none
            names, values = ["intercept", *names], np.r_[self.intercept_, values]
            errors = np.r_[self._intercept_error, errors]
        mean = self.generator_ if self.tau_ is None else f"tau = {self.tau_:g}"
        lines = [f"{self._TITLE}, with {mean} and {len(self.groups_)} block(s)"]
        lines += [f"Rows: {self.n_rows_:g}      Log-likelihood: {self.loglik_:.10g}"]
        reasons = np.where(np.isnan(errors), "not in the fit", "not determined")
        lines += wald_table(list(zip(names, values, errors, reasons, strict=True)), self._RATIO)
        if self.tau_ != 0 and len(self.groups_) > 1:
            lines += ["Each coef is a mean slope over the rows, so its ratio is a geometric mean."]
        if self.alpha or self.product_alpha:
            lines += [
                f"The {self.penalty} penalty shrinks the estimates, so the tests and intervals are "
                "not exact.\nThe errors are posterior deviations. Use alpha=0 for Wald's."
            ]
        return Summary("\n".join(lines))

    def _column_names(self) -> list[str]:
        default = [f"x{j}" for j in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", default))

    def _penalty(self, total: float) -> Penalty:
        alpha = check_nonnegative(self.alpha, "alpha")
        if self.penalty not in ("l2", "l1", "product"):
            raise InputError(f"penalty is {self.penalty!r}, but must be 'l2', 'l1' or 'product'.")
        if self.penalty != "product" and self.product_alpha is not None:
            raise InputError("product_alpha has no effect unless penalty='product'.")
        if self.penalty == "l1":
            return Penalty(l1=alpha, level=alpha)
        product = alpha * np.sqrt(total) if self.penalty == "product" else 0.0
        if self.product_alpha is not None:
            product = check_nonnegative(self.product_alpha, "product_alpha")
        return Penalty(l2=alpha, product=product, level=alpha)

    def _training(self, rows: Rows) -> Training:
        design, loss = Design(rows.X, rows.weights), self._loss(rows)
        penalty = self._penalty(design.total)
        if are_found := is_count(self.groups):
            blocks = found_blocks(design, self.groups, trend=-loss(np.zeros(len(rows.X)))[1])
            names = list(range(len(blocks)))
        else:
            columns = list(getattr(self, "feature_names_in_", ()))
            names, blocks = given_blocks(self.groups, len(design.Z), columns)
            if self.penalty == "product" and are_disjoint(blocks):
                raise InputError(
                    "the product penalty acts on columns that blocks share, and these share none. "
                    "Give overlapping blocks, or a number of blocks."
                )
        return Training(rows.X, design, loss, penalty, names, blocks, are_found)

    def _solve(
        self, training: Training, generator: Generator, rng: np.random.RandomState
    ) -> Solution:
        n_init, max_iter = (
            check_count(self.n_init, "n_init"),
            check_count(self.max_iter, "max_iter"),
        )
        return training.solve(generator, rng, n_init, max_iter, check_nonnegative(self.tol, "tol"))

    def _generators(self, rows: Rows, rng: np.random.RandomState) -> list[Generator]:
        """Return the generators to fit to all the rows."""
        if self.generator is not None:
            generator = chosen_generator(self.generator, None)
            if generator.domain != sp.S.Reals:
                raise InputError(
                    f"{generator} has the domain {show(generator.domain)}, but a block's score can "
                    "be any real number. Use a generator that is defined on the whole line."
                )
            return [generator]
        if not isinstance(self.tau, Iterable):
            return [chosen_generator(None, self.tau)]
        if not isinstance(self.tau, str):
            return [self._cross_validate(list(self.tau), rows, rng)]
        if self.tau == "cv":
            return [self._cross_validate(list(CV_TAUS), rows, rng)]
        if self.tau == "auto":
            return [Generator.exponential(tau) for tau in AUTO_TAUS]
        raise InputError(f"tau is {self.tau!r}, but must be a number, a list, 'auto' or 'cv'.")

    def _cross_validate(self, taus: list[Any], rows: Rows, rng: np.random.RandomState) -> Generator:
        """Return the generator of the τ with the best held-out log-likelihood."""
        generators = [chosen_generator(None, tau) for tau in taus]
        if not generators:
            raise InputError("tau is an empty list. Give at least one candidate.")
        with input_errors():
            splitter = check_cv(self.cv)
            if isinstance(self.cv, numbers.Integral):
                splitter = StratifiedKFold(self.cv, shuffle=True, random_state=rng)
            folds = list(splitter.split(rows.X, rows.strata))
        logliks = np.zeros(len(generators))
        for train, test in folds:
            # Score the change on adding the test rows, as Cox's likelihood is no sum over rows.
            both = rows[np.concatenate([train, test])]
            with_test, training = self._loss(both), self._training(rows[train])
            for i, generator in enumerate(generators):
                f = self._solve(training, generator, rng)(both.X)
                logliks[i] += training.loss(f[: len(train)])[0] - with_test(f)[0]
        self.cv_results_ = {"tau": np.array(taus, dtype=float), "loglik": logliks}
        return generators[int(logliks.argmax())]

    def block_scores(self, X: Any) -> Array:
        """Return each block's linear score bₖ + βₖ·x, shape (n, K)."""
        return new_rows(self, X) @ self.block_coef_.T + self.block_intercept_

    def block_shares(self, X: Any) -> Array:
        """Return each block's share in each prediction, shape (n, K). A row adds up to 1.

        A share is the slope of the prediction in the block's score, over the sum of those slopes.
        For a mixture of kinds of case at τ = 1, it is the probability that a case is of that kind.
        """
        slopes = mean_gradient(self.block_scores(X), self.generator_)
        return slopes / slopes.sum(axis=1, keepdims=True)

    def expression(self) -> sp.Expr:
        """Return the fitted f in sympy, in real symbols named after the columns, or x0, x1, …."""
        check_is_fitted(self, "coef_")
        x = sp.Matrix([sp.Symbol(name, real=True) for name in self._column_names()])
        scores = sp.Matrix(self.block_coef_.tolist()) * x + sp.Matrix(
            self.block_intercept_.tolist()
        )
        return generalized_mean(list(scores), self.generator_)

    def _predictor(self, X: Any) -> Array:
        return generalized_mean(self.block_scores(X), self.generator_)
