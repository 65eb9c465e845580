import numpy as np

from scanseg.simulation.fusion import Fusion, fused_surface

FUSION = Fusion(voxel=0.025, band=0.08, blur_passes=1, least_weight=0.2)


def fused_from_above(heights_at):
    plan = np.random.default_rng(0).random((40_000, 2), np.float32)
    returns = np.c_[plan, heights_at(plan)].astype(np.float32)
    down = np.tile(np.float32([0, 0, -1]), (len(plan), 1))
    return returns, *fused_surface(returns, down, np.ones(len(plan), np.float32), FUSION)


def test_a_noisy_plane_fuses_to_one_smooth_sheet():
    returns, xyz, nearest = fused_from_above(lambda plan: np.random.default_rng(1).normal(0.4, 0.008, len(plan)))
    assert len(xyz) > 1500 and np.quantile(np.abs(xyz[:, 2] - 0.4), 0.95) < 0.004
    assert np.linalg.norm(xyz - returns[nearest], axis=1).max() < 3.5 * FUSION.voxel


def test_a_narrow_groove_closes_and_a_wide_one_stays():
    def grooves(plan):
        return -0.05 * ((np.abs(plan[:, 0] - 0.25) < 0.008) | (np.abs(plan[:, 0] - 0.7) < 0.1))

    _, xyz, _ = fused_from_above(grooves)
    narrow, wide = (xyz[np.abs(xyz[:, 0] - middle) < 0.03, 2] for middle in (0.25, 0.7))
    assert narrow.min() > -0.03 and wide.max() < -0.04
