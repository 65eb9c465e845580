"""The stream of training scenes. Sample i depends only on the seed and i, so a run can resume or be split anywhere."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from scanseg.classes import match_classes
from scanseg.compiled import in_parallel
from scanseg.datasets.base import Dataset
from scanseg.errors import ScanError, naming
from scanseg.geometry.sampling import with_face_samples
from scanseg.inputs import Preparation, Scene, with_mesh_geometry
from scanseg.objects import Labels
from scanseg.scan import Scan
from scanseg.training.augmentation import augmented_scene
from scanseg.training.recipe import Recipe
from scanseg.training.targets import Targets

Sample = tuple[Scene, Targets]


class Samples(torch.utils.data.Dataset):
    def __init__(self, dataset: Dataset, recipe: Recipe) -> None:
        self.dataset, self.recipe = dataset, recipe
        self.model_class = match_classes(dataset.classes, recipe.model.classes)
        self.steps_per_epoch = max(1, len(dataset) // recipe.batch_size)  # the last short batch is dropped

    def __getitems__(self, numbers: list[int]) -> list[Sample | ScanError]:
        """A batch, as torch's loader asks for it. Much of a sample's work is serial, so each gets a thread."""
        loaded = {}

        def load(start: int, stop: int) -> None:
            loaded.update({number: self[number] for number in numbers[start:stop]})

        in_parallel(load, len(numbers))
        return [loaded[number] for number in numbers]

    def __getitem__(self, number: int) -> Sample | ScanError:
        """An error is returned, because a loader's worker would wrap a raised one in its traceback."""
        recipe = self.recipe
        epoch, place = divmod(number, self.steps_per_epoch * recipe.batch_size)
        name = self.dataset.names[_shuffled(recipe.seed, epoch, len(self.dataset))[place % len(self.dataset)]]
        try:
            example = self.dataset.load(name)
            with naming(example.scan.path or name):
                if example.labels is None:
                    raise ScanError("has no labels to train on")
                scan, labels = _without_faces(example.scan, example.labels, recipe.model.preparation)
                if not np.array_equal(self.model_class, np.arange(len(self.model_class))):
                    labels = labels.with_classes(self.model_class)
                rng = np.random.default_rng([recipe.seed, 1, number])
                scene, labels = augmented_scene(rng, scan, labels, recipe.model.preparation, recipe.augmentation)
        except ScanError as error:
            return error
        return scene, Targets.of(scene, labels, len(recipe.model.classes))


class Batches:
    """This process's sample numbers for each step, without end, from the step that the run has reached."""

    def __init__(self, batch_size: int, rank: int, processes: int, first_step: int) -> None:
        self.size, self.rank, self.processes, self.first_step = batch_size, rank, processes, first_step

    def __iter__(self) -> Iterator[list[int]]:
        first = self.first_step * self.size
        while True:
            yield list(range(first + self.rank, first + self.size, self.processes))
            first += self.size


@functools.lru_cache(2)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def _without_faces(scan: Scan, labels: Labels, preparation: Preparation) -> tuple[Scan, Labels]:
    """Augmentation drops points, so first take from a mesh what its preparation would."""
    if scan.faces is None or not preparation.thinned:
        return with_mesh_geometry(scan), labels
    cloud, sample_face = with_face_samples(
        (scan.xyz - np.nanmean(scan.xyz, 0)).astype(np.float32), scan, preparation.sample_spacing
    )
    return cloud, labels.take(np.append(np.arange(len(scan)), scan.faces[sample_face, 0]))
