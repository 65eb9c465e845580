"""A labelled folder: classes.txt, and scans with `instance` and `class` fields."""

from collections import Counter
from pathlib import Path

import numpy as np

from scanseg.datasets.base import Dataset, Example
from scanseg.datasets.classes import CLASSES_FILE, read_classes
from scanseg.errors import ScanError, naming
from scanseg.formats import read
from scanseg.formats.listing import scans_in
from scanseg.objects import SURFACES, Labels
from scanseg.scan import Scan


class LabelledFolder(Dataset):
    def __init__(self, folder: Path) -> None:
        self.classes, paths = read_classes(folder), scans_in(folder)
        if not paths:
            raise ScanError(f"{folder}: holds no scans")
        stems = Counter(path.stem.casefold() for path in paths)
        self._paths = {path.stem if stems[path.stem.casefold()] == 1 else path.name: path for path in paths}
        self.names = list(self._paths)

    def load(self, name: str) -> Example:
        with naming(self._paths[name]):
            scan = read(self._paths[name])
            return Example(name, scan, labels_of(scan, len(self.classes)))


def label_field(scan: Scan, name: str) -> np.ndarray | None:
    """Whole numbers, with -1 for none, from a field in any letter case and with or without CloudCompare's prefix."""
    fields = {key.lower(): values for key, values in scan.fields.items()}
    values = fields.get(f"scalar_{name}", fields.get(name))
    if values is None or values.dtype.kind != "f":
        return None if values is None else values.astype(np.int64).clip(-1)
    values = np.where(np.isnan(values), -1, values)
    if len(odd := values[(values != np.rint(values)) | (np.abs(values) > 2**53)]):
        raise ScanError(f"has {name} values that are not whole numbers, such as {odd[0]:g}")
    return values.astype(np.int64).clip(-1)


def labels_of(scan: Scan, class_count: int) -> Labels:
    instance, classes, surface = (label_field(scan, name) for name in ("instance", "class", "surface"))
    if instance is None or classes is None:
        missing, present = "instance" if instance is None else "class", ", ".join(scan.fields) or "none"
        raise ScanError(f"has no {missing} field (its fields: {present})")
    if classes.max() >= class_count:
        raise ScanError(f"uses class {classes.max()}, but {CLASSES_FILE} has only 0 to {class_count - 1}; use -1 for no class")
    if instance.max() >= 1 << 31:
        instance = np.where(instance < 0, -1, np.unique(instance, return_inverse=True)[1])
    if surface is not None:  # a field of this name with other values is the user's own
        surface = surface.clip(0).astype(np.uint8) if surface.max() < len(SURFACES) else None
    return Labels.from_points(instance, classes, surface)
