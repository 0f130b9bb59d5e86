import numpy as np
import pytest

import symgeom as sg
from symgeom.means import Generator, pool_effects

EFFECTS, STDERR = np.array([-0.9, -0.2, 0.1, -1.4, -0.5]), np.array([0.3, 0.2, 0.25, 0.5, 0.1])


def test_the_arithmetic_mean_gives_the_classical_pooled_effects():
    meta = pytest.importorskip("statsmodels.stats.meta_analysis")
    peer = meta.combine_effects(EFFECTS, STDERR**2, method_re="dl")
    fixed, random = (pool_effects(EFFECTS, STDERR, random_effects=flag) for flag in (False, True))
    assert (fixed.estimate, fixed.stderr) == pytest.approx((peer.mean_effect_fe, peer.sd_eff_w_fe))
    assert (random.estimate, random.between_variance) == pytest.approx(
        (peer.mean_effect_re, peer.tau2)
    )
    assert random.interval() == pytest.approx(peer.conf_int()[1])


def test_the_standard_error_matches_simulation():
    generator, small = Generator.exponential(2), STDERR / 10
    draws = np.random.default_rng(0).normal(EFFECTS, small, (100_000, 5))
    spread = sg.generalized_mean(draws, generator, small**-2).std()
    assert pool_effects(EFFECTS, small, generator).stderr == pytest.approx(spread, rel=0.01)


def test_a_standard_error_of_zero_is_refused():
    with pytest.raises(sg.InputError, match="study 1"):
        pool_effects([1, 2], [1, 0])


def test_one_very_precise_study_does_not_break_random_effects():
    precise, less = (
        sg.means.pool_effects([0.1, 0.5, 0.9], [s, 0.2, 0.3], random_effects=True)
        for s in (1e-9, 1e-4)
    )
    assert precise.between_variance == pytest.approx(less.between_variance, rel=1e-6)
