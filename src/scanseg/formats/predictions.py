"""One scan's candidates on disk: in scanseg's compact form, or in the ScanNet benchmark's text form."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from scanseg.errors import ScanError, first_line, naming
from scanseg.files import atomic

FORMAT_VERSION = 1
MASK_FOLDER = "predicted_masks"


@dataclass(frozen=True, eq=False)
class Predictions:
    labels: Sequence[str]  # (K,) class names
    scores: np.ndarray  # (K,)
    masks: np.ndarray  # (K, M) bool
    point_group: np.ndarray  # (N,) index into M, or -1

    def painted(self, min_score: float) -> "Predictions":
        """Those that reach `min_score`, where each group of points stays only with the best that has it."""
        rows = np.argsort(-self.scores, kind="stable")[: (self.scores >= min_score).sum()]
        masks = self.masks[rows] & (self.masks[rows].cumsum(0) == 1)
        return Predictions([self.labels[row] for row in rows], self.scores[rows], masks, self.point_group)


def write_predictions(folder: Path, name: str, predictions: Predictions) -> None:
    arrays = {
        "scores": predictions.scores,
        "masks": predictions.masks,
        "point_group": predictions.point_group.astype(np.int32),
    }
    header = json.dumps({"format": FORMAT_VERSION, "labels": list(predictions.labels)})
    with atomic(folder / f"{name}.predictions.safetensors") as draft:
        draft.write_bytes(
            safetensors.numpy.save(
                {key: np.ascontiguousarray(value) for key, value in arrays.items()}, {"scanseg": header}
            )
        )


def read_predictions(folder: Path, name: str, point_count: int, class_ids: Mapping[str, int]) -> Predictions:
    """`class_ids` gives the data set's own id of each class, which the text form uses."""
    path, listing = folder / f"{name}.predictions.safetensors", folder / f"{name}.txt"
    with naming(listing if listing.exists() else path):
        try:
            found = _read_text(listing, point_count, class_ids) if listing.exists() else _read_compact(path)
        except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
            raise ScanError(f"is damaged ({first_line(error)})") from error
        if len(found.point_group) != point_count:
            raise ScanError(f"is for {len(found.point_group):,} points, but the scan has {point_count:,}")
        return found


def add_to_submission(
    archive: zipfile.ZipFile, name: str, predictions: Predictions, class_ids: Mapping[str, int]
) -> None:
    lines, text = [], np.full((len(predictions.point_group), 2), ord("\n"), np.uint8)
    for index, (label, score, mask) in enumerate(zip(predictions.labels, predictions.scores, predictions.masks)):
        text[:, 0] = np.append(mask, False).astype(np.uint8)[predictions.point_group] + ord("0")
        archive.writestr(mask_path := f"{MASK_FOLDER}/{name}_{index:03}.txt", text.tobytes())
        lines.append(f"{mask_path} {class_ids[label]} {score:.9f}\n")  # fewer digits would make ties
    archive.writestr(f"{name}.txt", "".join(lines))


def _read_compact(path: Path) -> Predictions:
    with safetensors.safe_open(path, "np") as file:
        header = json.loads((file.metadata() or {})["scanseg"])
        if header["format"] > FORMAT_VERSION:
            raise ScanError(
                f"has format {header['format']}, but this scanseg reads up to {FORMAT_VERSION}; upgrade scanseg"
            )
        return Predictions(header["labels"], *(file.get_tensor(key) for key in ("scores", "masks", "point_group")))


def _read_text(listing: Path, point_count: int, class_ids: Mapping[str, int]) -> Predictions:
    name_of, labels, scores = {number: name for name, number in class_ids.items()}, [], []
    # Points that are in all the same masks share a group, so that no (K, N) array is needed.
    point_group, masks = np.zeros(point_count, np.int64), np.zeros((0, 1), bool)
    for line in filter(str.strip, listing.read_text(encoding="utf-8-sig").splitlines()):
        relative, number, score = line.split()
        if not (path := (listing.parent / relative).resolve()).is_relative_to(listing.parent.resolve()):
            raise ScanError(f"names a mask outside its own folder: {relative!r}")
        mask = np.frombuffer(path.read_bytes().translate(None, b" \r\n"), np.uint8) != ord("0")
        if len(mask) != point_count:
            raise ScanError(f"{relative} has {len(mask):,} lines of 0 or 1, but the scan has {point_count:,} points")
        used = np.bincount(split := 2 * point_group + mask) > 0
        point_group, old = (np.cumsum(used) - 1)[split], np.flatnonzero(used)
        masks = np.vstack([masks[:, old // 2], old % 2 == 1])
        labels.append(name_of.get(int(float(number)), ""))
        scores.append(float(score))
    return Predictions(labels, np.array(scores), masks, point_group)
