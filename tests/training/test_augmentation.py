import numpy as np
import pytest
from reference import assert_close, golden

from scanseg.datasets.folder import labels_of
from scanseg.inputs import Preparation
from scanseg.objects import Labels
from scanseg.scan import Scan
from scanseg.training.augmentation import Augmentation, augmented_scene, crop, elastic
from scanseg.training.recipe import load_recipe


@pytest.mark.parametrize(("grain", "strength"), [(6, 40), (20, 160)])
def test_elastic_distortion_is_the_authors(grain, strength):
    case = golden("augment")
    moved = elastic(case["elastic_in"], case[f"elastic_noise_{grain}"], grain, strength)
    assert_close(moved, case[f"elastic_out_{grain}"], 1e-4)


def test_the_crop_is_the_authors():
    case = golden("augment")
    moved, kept = crop(case["crop_in"], 700, iter(case["crop_uniform"]))
    assert np.array_equal(kept, case["crop_keep"])
    assert_close(moved, case["crop_out"])


@pytest.mark.parametrize(("recipe", "budget"), [("compact", "most_voxels"), ("msta3d-scannet", "most_points")])
def test_a_scene_is_cut_to_its_budget_and_keeps_its_labels(room, recipe, budget):
    recipe = load_recipe(recipe, [f"augmentation.{budget}=5000", "augmentation.floorless_chance=0"])
    for seed in range(3):
        scene, labels = augmented_scene(
            np.random.default_rng(seed), room, labels_of(room, 18), recipe.model.preparation, recipe.augmentation
        )
        assert 0 < len(np.unique(scene.cells, axis=0)) < 6000
        assert len(labels.point_object) == len(scene.xyz)
        assert set(labels.point_object) - {-1} == set(range(len(labels.object_class)))


@pytest.mark.parametrize("seed", range(4))
def test_changed_proportions_keep_levels_level_and_in_order(seed):
    xyz = np.indices((5, 5, 30), np.float32).reshape(3, -1).T / 10
    labels = Labels.from_points(np.zeros(len(xyz), int), np.zeros(len(xyz), int))
    config = Augmentation(shear=0, elastic=(), proportions=0.4)
    scene, _ = augmented_scene(np.random.default_rng(seed), Scan(xyz), labels, Preparation(), config)
    heights = scene.xyz[:, 2].reshape(25, 30)
    assert np.ptp(heights, axis=0).max() < 1e-5
    steps = np.diff(heights[0])
    assert 0.06 < steps.min() < steps.max() < 0.14
    assert np.ptp(steps) > 1e-3
