import numpy as np
import pytest

figures = pytest.importorskip("derivations.figures", reason="needs matplotlib")


def test_figure_1_splits_one_sample_into_opposite_correlations():
    whole, above, below = (ax.collections[0].get_offsets().data for ax in figures.figure_1().axes)
    assert sorted(map(tuple, whole)) == sorted(map(tuple, np.vstack([above, below])))
    correlations = [np.corrcoef(points.T)[0, 1] for points in (whole, above, below)]
    assert correlations == pytest.approx([0, 0.4286, -0.4286], abs=0.06)


@pytest.mark.slow
def test_the_steps_approach_their_drawn_asymptotes():
    for ax in figures.relative_steps().axes:
        for steps, asymptote in zip(ax.lines[:6:2], ax.lines[1:6:2], strict=True):
            gap = np.abs(steps.get_ydata() / asymptote.get_ydata() - 1)
            assert gap[-1] < min(gap[len(gap) // 2] + 1e-9, 0.4)


@pytest.mark.slow
def test_each_figure_is_saved(tmp_path):
    figures.save_figures(tmp_path / "figures")
    for name in figures.FIGURES:
        assert (tmp_path / "figures" / name).read_bytes().startswith(b"\x89PNG")
