"""Four density estimators. Each takes standardised rows, and returns the test rows' log-density.

They need scikit-learn, pyvinecopulib and zuko.
"""

import copy
import warnings

import numpy as np
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture


def mixture(train, test):
    """Full covariances, with 1 to 64 components by BIC."""
    best, least, misses = None, np.inf, 0
    for k in (1, 2, 3, 4, 5, 6, 8, 11, 16, 22, 32, 45, 64):
        fit = GaussianMixture(k, n_init=3 if len(train) < 2000 else 1, random_state=0).fit(train)
        bic = fit.bic(train)
        best, least, misses = (fit, bic, 0) if bic < least else (best, least, misses + 1)
        if misses == 3:
            break
    return best.score_samples(test)


def bayesian(train, test):
    """A Dirichlet process, of which the posterior means are scored as a normal mixture."""
    k = int(np.clip(len(train) // 30, 5, 30))
    with warnings.catch_warnings(action="ignore"):
        fit = BayesianGaussianMixture(n_components=k, max_iter=150, random_state=0).fit(train)
    plain = GaussianMixture(k)  # the Bayesian model's own score is not normalised
    plain.weights_, plain.means_ = fit.weights_, fit.means_
    plain.precisions_cholesky_ = fit.precisions_cholesky_
    return plain.score_samples(test)


def vine(train, test):
    """Local-likelihood margins, and normal or nonparametric pair copulas by AIC."""
    import pyvinecopulib as pv

    margins = [pv.Kde1d.from_data(column) for column in np.ascontiguousarray(train.T)]

    def each(method, rows):
        pairs = zip(margins, np.ascontiguousarray(rows.T), strict=True)
        return np.column_stack([getattr(margin, method)(column) for margin, column in pairs])

    def uniform(rows):
        return each("cdf", rows).clip(0.5 / len(train), 1 - 0.5 / len(train))

    families = [pv.BicopFamily.indep, pv.BicopFamily.gaussian, pv.BicopFamily.tll]
    controls = pv.FitControlsVinecop(family_set=families, selection_criterion="aic")
    copula = pv.Vinecop.from_data(uniform(train), controls=controls)
    floor = 0.01 / len(train)  # the margins vanish beyond their grid
    logs = np.log(np.maximum(each("pdf", test), floor)).sum(axis=1)
    return logs + np.log(np.maximum(copula.pdf(uniform(test)), 1e-12))


def flow(train, test):
    """A neural spline flow of three layers, stopped early on a tenth of the rows."""
    import torch
    import zuko

    torch.manual_seed(0)
    rows = torch.tensor(train, dtype=torch.float32)
    held, rows = rows[: len(rows) // 10], rows[len(rows) // 10 :]
    model = zuko.flows.NSF(train.shape[1], transforms=3, hidden_features=(64, 64))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, "max", 0.3, patience=4)
    best, most, misses = model, -np.inf, 0
    for _ in range(min(300, 1_200_000 // len(rows))):
        for batch in rows[torch.randperm(len(rows))].split(256):
            optimiser.zero_grad()
            (-model().log_prob(batch).mean()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimiser.step()
        with torch.no_grad():
            score = model().log_prob(held).mean().item()
        schedule.step(score)
        best, most, misses = (
            (copy.deepcopy(model), score, 0) if score > most else (best, most, misses + 1)
        )
        if misses == 12:
            break
    with torch.no_grad():
        return best().log_prob(torch.tensor(test, dtype=torch.float32)).double().numpy()


PEERS = {"mixture": mixture, "Bayesian": bayesian, "vine": vine, "flow": flow}
