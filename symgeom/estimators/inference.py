"""Standard errors of a quasi-linear model's mean slopes."""

import numpy as np

from symgeom.estimators.blocks import Blocks
from symgeom.estimators.design import inverse_root
from symgeom.estimators.predictor import Problem
from symgeom.means import Generator, mean_gradient
from symgeom.numeric.blocks import Array

_STEP = 1e-4  # in a block's score, for the slopes of the blocks' shares
_SMOOTHED = 10.0  # the τ that stands for ±∞ there, as a maximum's shares are steps
_FLAT = 1e-11  # of the largest curvature, in standardised parameters
_NEGLIGIBLE = 1e-6  # the share of an estimate that may lie along flat directions


def standard_errors(
    problem: Problem, generator: Generator, coef: Array, scores: Array, f: Array, slopes: Array
) -> Array:
    """Return that of the intercept at x = 0, and those of the mean slopes in standardised columns.

    The covariance of the blocks' parameters is the inverse of Fisher's information plus the L2
    penalty's Hessian, and the delta method does the rest. An error is NaN if no coefficient bears
    on its column, and infinite if the data cannot tell that column from others.

    Parameters
    ----------
    coef : ndarray of shape (K, p)
    scores, slopes : ndarray of shape (K, n)
        The blocks' scores, and the derivatives in them of the predictor `f`.
    """
    design, penalty, count = problem.design, problem.penalty, problem.count
    is_free = coef != 0 if problem.is_split else np.broadcast_to(design.varies, coef.shape)
    blocks: Blocks = [[j for j in b if is_free[k, j]] for k, b in enumerate(problem.blocks)]
    origin, unseen = -design.centre / design.scale, np.zeros(1 + coef.shape[1])
    tangents, jacobians = [], []
    for k, (columns, share) in enumerate(zip(blocks, slopes @ design.shares, strict=True)):
        features = design.with_ones(columns)
        if not columns or (penalty.l2 and len(columns) < len(f)):
            axes = np.eye(len(columns))
        else:  # unless whitened, the Hessian of columns such as a year's powers would seem flat
            axes = design.principal_axes(columns)[0] if penalty.l2 else design.whitening(columns)
            features = np.vstack([features[:1], axes.T @ features[1:]])
        if axes.shape[1] < len(columns):  # the penalty alone bears on what the rows do not span
            span = design.principal_axes(columns)[0]
            unseen[1:][columns] += share**2 * (1 - np.square(span).sum(axis=1))
            outside = origin[columns] - span @ (origin[columns] @ span)
            unseen[0] += share**2 * outside @ outside
        # The mean slopes are the blocks' mean shares times their βₖ, and both move.
        jacobian = np.zeros((coef.shape[1], len(features)))
        jacobian[columns, 1:] = share * axes
        if count > 1:
            jacobian += coef.T @ (_share_slopes(scores, k, generator) * design.shares @ features.T)
            features = slopes[k] * features
        tangents.append(features)
        jacobians.append(np.vstack([features @ design.shares + origin @ jacobian, jacobian]))

    hessian = problem.loss.information(f, np.vstack(tangents) if count > 1 else tangents[0])
    is_level = np.concatenate([np.arange(len(part)) == 0 for part in tangents])
    hessian[np.diag_indices_from(hessian)] += np.where(is_level, penalty.level, penalty.l2) / count
    hessian[np.ix_(is_level, is_level)] -= penalty.level / count**2
    variances = _variances(hessian, np.hstack(jacobians))
    if penalty.l2:
        variances += unseen * count / penalty.l2
    else:
        variances[unseen > _NEGLIGIBLE] = np.inf
    is_used = np.isin(np.arange(-1, coef.shape[1]), [-1, *set().union(*blocks)])
    return np.where(is_used, np.sqrt(variances), np.nan)


def _share_slopes(scores: Array, k: int, generator: Generator) -> Array:
    """Return the derivative of each block's share in the score of block k, shape (K, n)."""
    if generator.h is None:
        generator = Generator.exponential(np.sign(generator.float_order or 0) * _SMOOTHED)
    step = _STEP * np.eye(len(scores))[:, [k]]
    up, down = (mean_gradient(moved, generator, axis=0) for moved in (scores + step, scores - step))
    return (up - down) / (2 * _STEP)


def _variances(hessian: Array, jacobian: Array) -> Array:
    """Return the diagonal of J H⁻¹ Jᵀ, which is infinite where J has a part along a flat axis."""
    if (root := inverse_root(hessian)) is not None:
        return np.square(jacobian @ root).sum(axis=1)
    curvatures, axes = np.linalg.eigh(hessian)
    is_flat, parts = curvatures <= _FLAT * curvatures[-1], np.square(jacobian @ axes)
    is_lost = parts[:, is_flat].sum(axis=1) > _NEGLIGIBLE * parts.sum(axis=1)
    return np.where(is_lost, np.inf, parts[:, ~is_flat] @ (1 / curvatures[~is_flat]))
