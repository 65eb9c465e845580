"""Gathering what the viewer shows of a file: a plain scan, a labelled one, or a saved result."""

from pathlib import Path

import numpy as np

from scanseg.classes import CLASSES_FILE, read_classes
from scanseg.errors import ScanError, naming
from scanseg.formats import read
from scanseg.formats.labels import label_field
from scanseg.geometry.boxes import fit_box
from scanseg.geometry.cells import group_means, group_members
from scanseg.geometry.frame import Frame
from scanseg.geometry.sampling import sample_faces, spread_rows, without_outliers
from scanseg.geometry.tiles import Tiling
from scanseg.inputs import prepare_scene
from scanseg.objects import Labels
from scanseg.outputs.record import read_record, stored_frame
from scanseg.scan import Scan
from scanseg.segmenter import load
from scanseg.viewer.page import Exhibit, Labelling

MOST_POINTS = 800_000  # that a browser turns smoothly


def read_exhibit(path: Path, truth_path: Path | None = None, up: str = "auto", units: str = "auto") -> Exhibit:
    """Labels come from the scan's own fields, so a result that was corrected by hand shows as corrected."""
    if path.suffix.lower() == ".json" and (record := read_record(path)):
        path = path.with_name(Path(record["scan"]).name)
    scan, model = read(path), load(device="cpu")
    with naming(path):
        frame = (stored_frame(path) if up == units == "auto" else None) or model.find_frame(scan, up, units)
        xyz, rgb, point = _shown_points(scan, frame)
        found = _labelling(scan, "", xyz, point)
        truth = _labelling(scan, "input_", xyz, point)
    if truth_path:
        with naming(truth_path):
            if len(other := read(truth_path)) != len(scan):
                raise ScanError(f"has {len(other):,} points, but {path.name} has {len(scan):,}")
            if (truth := _labelling(other, "", xyz, point)) is None:
                raise ScanError("has no instance and class fields")

    def superpoints() -> np.ndarray:
        ids, tiling = np.full(len(xyz), -1), Tiling(xyz)
        for rows in map(tiling.rows, tiling.tiles):
            ids[rows] = prepare_scene(Scan(xyz, rgb).take(rows), model.config.preparation).point_superpoint
        return ids

    return Exhibit(path.name, xyz, rgb, found, truth, superpoints)


def _shown_points(scan: Scan, frame: Frame) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Positions with the floor near 0, colours, and the scan's point that each takes its labels from."""
    if scan.faces is not None and len(scan.faces) < MOST_POINTS:
        samples = sample_faces(frame.to_canonical(scan.xyz), scan, 0.02)
        xyz, rgb, point = samples.xyz, samples.rgb, scan.faces[samples.face, 0]
    else:
        point = spread_rows(len(scan), MOST_POINTS)
        xyz, rgb = frame.to_canonical(scan.xyz[point]), None if scan.rgb is None else scan.rgb[point]
    rows = np.flatnonzero(without_outliers(xyz))
    rows = rows[spread_rows(len(rows), MOST_POINTS)]
    return (
        xyz[rows] - np.array([0, 0, np.quantile(xyz[rows, 2], 0.01)], np.float32),
        None if rgb is None else rgb[rows],
        point[rows],
    )


def _labelling(scan: Scan, prefix: str, xyz: np.ndarray, point: np.ndarray) -> Labelling | None:
    instance, classes = (label_field(scan, prefix + name) for name in ("instance", "class"))
    if instance is None or classes is None or scan.path is None:
        return None
    labels = Labels.from_points(instance[point], classes[point])
    names = read_classes(scan.path.parent) if (scan.path.parent / CLASSES_FILE).exists() else ()
    count, score = len(labels.object_class), scan.fields.get(f"scalar_{prefix}score")
    scores = (
        np.ones(count)
        if score is None
        else np.nan_to_num(group_means(score[point, None], labels.point_object, count)[:, 0], nan=1)
    )
    members, here = group_members(labels.point_object, count), Frame(np.zeros(3), np.eye(3), "m")
    captions = [
        f"{instance[point[rows[0]]]} {names[label] if label < len(names) else f'class {label}'}"
        for rows, label in zip(members, labels.object_class)
    ]
    return Labelling(labels, captions, scores, [fit_box(rows, xyz.__getitem__, here) for rows in members])
