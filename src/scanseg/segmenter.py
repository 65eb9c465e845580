"""The main job: from a scan to its objects."""

import difflib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scanseg.classes import match_classes
from scanseg.cloud import Cloud, around_origin
from scanseg.compiled import one_blas_thread
from scanseg.errors import ScanError, naming
from scanseg.files import digest
from scanseg.formats import as_scan
from scanseg.geometry.cells import group_members
from scanseg.geometry.frame import Frame, Up, parse_units, parse_up
from scanseg.geometry.orientation import plausible_frames
from scanseg.geometry.tiles import MARGIN, Tile, Tiling
from scanseg.inputs import Scene, prepare_scene
from scanseg.models.contract import Decoded
from scanseg.models.disjoint import disjoint_objects
from scanseg.models.files import save_network
from scanseg.models.loading import BUNDLED_NAME, BUNDLED_PATH, choose_device, choose_precision, model_path, read_model
from scanseg.models.network import Network
from scanseg.models.ranking import Ranked, rank
from scanseg.objects import SURFACES, Candidate, Object
from scanseg.result import Result
from scanseg.scan import Scan
from scanseg.seams import Sighting, join_sightings

Progress = Callable[[Sequence[Tile]], Iterable[Tile]]
FEWEST_SITES = 12  # of an object
CLEAR_LEAD, SOME_EVIDENCE = 1.15, 0.03  # between readings of a scan; a furnished room's evidence is 0.2 or more


def load(model: str | os.PathLike[str] | None = None, *, device: str = "auto", precision: str = "auto") -> "Segmenter":
    """The bundled model, or a published model's name, a model file, a training run or an authors' .pth file."""
    name = BUNDLED_NAME if model is None else model
    path, chosen = model_path(name), choose_device(device)
    network = read_model(path)
    if network.config.decoder.kind == "pretraining":
        raise ScanError(f"{path}: is a pretrained backbone, which finds no objects; give it to `scanseg train --init`")
    return Segmenter(network.to(chosen), precision, Path(name).name, path)


@dataclass(frozen=True, eq=False)
class Inference:
    """The network's view of one scan."""

    scene: Scene
    decoded: Decoded

    @cached_property
    def point_superpoint(self) -> np.ndarray:
        return self.scene.point_superpoint

    @cached_property
    def superpoint_points(self) -> torch.Tensor:
        return torch.from_numpy(
            np.bincount(self.point_superpoint + 1, minlength=self.scene.superpoints[0].max() + 2)[1:]
        )


class Segmenter:
    def __init__(
        self, network: Network, precision: str = "auto", name: str = "unsaved", path: Path | None = None
    ) -> None:
        self.network, self.config, self.name, self.path = network, network.config, name, path
        self.device = next(network.parameters()).device
        self.precision = choose_precision(precision, self.device)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.config.classes

    @one_blas_thread()
    def segment(
        self,
        scan: Any,
        *,
        min_score: float | None = None,
        classes: Iterable[str] | None = None,
        up: Up = "auto",
        units: str = "auto",
        progress: Progress = iter,
    ) -> Result:
        """Find the disjoint objects of a Scan, a path, an array, or a trimesh or Open3D object.

        `progress` wraps the list of tiles, as `rich.progress.track` does.
        """
        settings = self.settings(min_score, classes, up, units)
        scan = as_scan(scan)
        with naming(scan.path):
            frame = self.find_frame(scan, up, units)
            cloud = Cloud.of(scan, frame, self.config.preparation)
            tiling = Tiling(cloud.points.xyz)
            surfaces = np.zeros(len(cloud.points), np.int8)
            sightings = [
                seen
                for tile in progress(tiling.tiles)
                for seen in self._sight(cloud, tiling, tile, settings["min_score"], surfaces)
            ]
            del tiling
            ids, found = join_sightings(sightings, len(cloud.points))
            return self._result(cloud, ids, found, surfaces, settings)

    def propose(self, scan: Any) -> list[Candidate]:
        """Ranked, overlapping candidates, as benchmarks want them. The scan must be in metres with z up."""
        inference = self.infer(as_scan(scan))
        ranked = self.rank(inference)
        return [
            Candidate(self.classes[label], float(score), mask, inference.point_superpoint)
            for label, score, mask in zip(ranked.classes, ranked.scores, ranked.masks)
        ]

    def save(self, path: str | os.PathLike[str], *, half: bool = False) -> None:
        """Write this model as one safetensors file. `half` stores its matrices as float16."""
        with naming(path):
            if self.path and Path(path).exists() and self.path.samefile(path):
                raise ScanError("is the file that this model was loaded from; choose another")
            save_network(self.network, Path(path), half=half)

    def infer(self, scan: Scan, every_layer: bool = False) -> Inference:
        with naming(scan.path):
            scene = prepare_scene(scan, self.config.preparation)
        with torch.no_grad(), torch.autocast(self.device.type, torch.bfloat16, self.precision == "bfloat16"):
            return Inference(scene, self.network(self.network.batch([scene]), every_layer)[0])

    def rank(self, inference: Inference, layer: int = -1) -> Ranked:
        return rank(inference.decoded.layers[layer], inference.superpoint_points, self.config.ranking)

    def settings(self, min_score: float | None, classes: Iterable[str] | None, up: Up, units: str) -> dict[str, Any]:
        """The arguments of `segment`, checked, as a result records them."""
        min_score = self.config.ranking.min_score if min_score is None else min_score
        if not 0 <= min_score <= 1:
            raise ScanError(f"min_score must be from 0 to 1; got {min_score}")
        names = None if classes is None else [classes] if isinstance(classes, str) else list(classes)
        wanted = match_classes(names or [], self.classes)
        if names and wanted.min() < 0:
            unknown = names[wanted.argmin()]
            nearest = difflib.get_close_matches(unknown, self.classes, 1, 0)[0]
            raise ScanError(
                f"the model has no class {unknown!r}; the nearest of its {len(self.classes)} is {nearest!r}"
            )
        if not (isinstance(up, str) and up == "auto"):
            up = parse_up(up).tolist()
        chosen = None if names is None else [self.classes[index] for index in np.unique(wanted)]
        return {
            "min_score": float(min_score),
            "classes": chosen,
            "up": up,
            "units": units if units == "auto" else parse_units(units),
        }

    @cached_property
    def description(self) -> dict[str, Any]:
        sha256 = self.path and digest(self.path)
        return {"name": self.name, "decoder": self.config.decoder.kind, "sha256": sha256, "precision": self.precision}

    def find_frame(self, scan: Scan, up: Up = "auto", units: str = "auto") -> Frame:
        """Where geometry leaves several frames open, take the one in which the bundled model recognises most."""
        frames = plausible_frames(scan, up, units)
        if len(frames) == 1:
            return frames[0]
        judge = self if self.path == BUNDLED_PATH else load(device=str(self.device))
        evidence = np.array([judge._evidence(scan, frame) for frame in frames])
        evidence[0] = CLEAR_LEAD * evidence[0] + SOME_EVIDENCE  # geometry's favourite keeps the benefit of the doubt
        first, second = np.argsort(-evidence, kind="stable")[:2]
        if first and evidence[first] < CLEAR_LEAD * evidence[second]:
            option = "--units" if np.array_equal(frames[first].up, frames[second].up) else "--up"
            ways = f"{frames[first].brief()}, or {frames[second].brief()}"
            raise ScanError(f"could be read two ways ({ways}); say which with {option}")
        return frames[first]

    def _evidence(self, scan: Scan, frame: Frame) -> float:
        """A wrong reading finds objects too, but unsure ones, and if its units are too large, many small ones."""
        near = around_origin(scan, frame)
        if near is None:
            return 0.0
        inference = self.infer(near)
        ranked = self.rank(inference)
        owner, rows = disjoint_objects(ranked, inference.scene)
        sites = np.bincount(owner[inference.scene.superpoints[0]] + 1)
        return float(ranked.scores[rows] ** 4 @ np.sqrt(sites[1:] / sites.sum()))

    def _sight(
        self, cloud: Cloud, tiling: Tiling, tile: Tile, min_score: float, surfaces: np.ndarray
    ) -> list[Sighting]:
        """The objects that a tile answers for. Its share of `surfaces` is filled in."""
        rows = tiling.rows(tile)
        points, thinned_row = cloud.part(rows, self.config.preparation.sample_spacing / 2)
        inference = self.infer(points)
        prediction, superpoint = inference.decoded.layers[-1], inference.point_superpoint
        every_query = {"candidates": 4 * prediction.class_logits.shape[1], "more_points_than": FEWEST_SITES}
        ranking = self.config.ranking.model_copy(
            update=every_query | {"duplicate_iou": self.config.ranking.duplicate_iou or 0.4}
        )
        ranked = rank(prediction, torch.from_numpy(np.bincount(inference.scene.superpoints[0])), ranking).above(
            min_score
        )
        owner, chosen = disjoint_objects(ranked, inference.scene)

        depth = tile.depth(points.xyz[:, :2])
        if self.config.labels_surfaces and (votes := inference.decoded.votes):
            surface = votes.class_logits[0, :, -len(SURFACES) :].argmax(1).cpu().numpy().astype(np.int8)
            surfaces[rows] = np.where((depth >= 0)[thinned_row], surface[superpoint][thinned_row], surfaces[rows])
        point_object = owner.astype(np.int32)[superpoint]
        members = group_members(point_object, len(chosen))
        full_members = (
            members if isinstance(thinned_row, slice) else group_members(point_object[thinned_row], len(chosen))
        )
        return [
            Sighting(
                full if isinstance(rows, slice) else rows[full],
                int(ranked.classes[row]),
                min(1.0, float(ranked.scores[row])),
                depth[own].min() < 0.3 - MARGIN,
            )
            for row, own, full in zip(chosen, members, full_members)
            if depth[own].max() >= 0
        ]

    def _result(
        self, cloud: Cloud, ids: np.ndarray, found: list[Sighting], surfaces: np.ndarray, settings: dict[str, Any]
    ) -> Result:
        count = len(cloud.scan)
        surfaces[ids >= 0] = 0
        if settings["classes"] is not None:
            wanted = np.array([self.classes[seen.label] in settings["classes"] for seen in found], bool)
            ids = np.append(np.where(wanted, np.cumsum(wanted) - 1, -1), -1).astype(np.int32)[ids]
            found = [seen for seen, keep in zip(found, wanted) if keep]
        objects = [
            Object(self.classes[seen.label], seen.score, rows[: np.searchsorted(rows, count)], cloud.box(rows))
            for seen, rows in zip(found, group_members(ids, len(found)))
        ]
        surface_ids = surfaces[:count] if self.config.labels_surfaces else None
        return Result(
            cloud.scan,
            objects,
            ids[:count],
            cloud.face_ids(ids),
            surface_ids,
            cloud.frame,
            self.classes,
            self.description,
            settings,
        )
