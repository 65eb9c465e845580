"""A labelled folder: classes.txt, and scans with `instance` and `class` fields."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanseg.classes import CLASSES_FILE, read_classes
from scanseg.datasets.base import Dataset, Example
from scanseg.errors import ScanError, naming
from scanseg.formats import read
from scanseg.formats.labels import label_field
from scanseg.formats.listing import scans_in
from scanseg.geometry.frame import Frame, parse_units, parse_up, upright
from scanseg.geometry.orientation import plausible_frames
from scanseg.objects import SURFACES, Labels
from scanseg.outputs.record import stored_frame
from scanseg.scan import Scan


class LabelledFolder(Dataset):
    """Scans are in metres with z up, unless `up` and `units`, a result's JSON or their format says otherwise."""

    def __init__(self, folder: Path, up: str | None = None, units: str | None = None) -> None:
        self.folder, self._up, self._units = folder, up, units
        self.classes, paths = read_classes(folder), scans_in(folder)
        if not paths:
            raise ScanError(f"{folder}: holds no scans")
        stems = Counter(path.stem.casefold() for path in paths)
        self.paths = {path.stem if stems[path.stem.casefold()] == 1 else path.name: path for path in paths}
        self.names = list(self.paths)

    def load(self, name: str) -> Example:
        with naming(self.paths[name]):
            scan = read(self.paths[name])
            labels = labels_of(scan, len(self.classes))
            if frame := self._frame(scan):
                normals = None if scan.normals is None else scan.normals @ frame.rotation.T
                scan = replace(scan, xyz=frame.to_canonical(scan.xyz), normals=normals, up=None, units=None)
            return Example(name, scan, labels)

    def check_frame(self) -> None:
        """Refuse scans that are plainly not in metres with z up, on which everything would run and be wrong."""
        readings = []
        for name in self.names[:: 1 + len(self) // 5]:
            with suppress(ScanError):  # bad files are named later, all together
                readings.append(plausible_frames(self.load(name).scan))
        odd = [frames[0] for frames in readings if not any(frame.brief() == "z up in m" for frame in frames)]
        if 2 * len(odd) > len(readings):
            raise ScanError(
                f"{self.folder}: its scans seem to have {odd[0].brief()}, not z up in m; "
                "say which with `scanseg prepare folder --up AXIS --units UNITS`"
            )

    def _frame(self, scan: Scan) -> Frame | None:
        if self._up is None and self._units is None and scan.path and (frame := stored_frame(scan.path)):
            return frame
        up, units = self._up or scan.up or "z", self._units or scan.units or "m"
        if (up, units) == ("z", "m"):
            return None
        origin = scan.xyz[np.isfinite(scan.xyz).all(1).argmax()].astype(np.float64)
        return Frame(origin, upright(parse_up(up)), parse_units(units))


def labels_of(scan: Scan, class_count: int) -> Labels:
    instance, classes, surface = (label_field(scan, name) for name in ("instance", "class", "surface"))
    if instance is None or classes is None:
        missing, present = "instance" if instance is None else "class", ", ".join(scan.fields) or "none"
        raise ScanError(f"has no {missing} field (its fields: {present})")
    if classes.max() >= class_count:
        raise ScanError(
            f"uses class {classes.max()}, but {CLASSES_FILE} has only 0 to {class_count - 1}; use -1 for no class"
        )
    if instance.max() >= 1 << 31:
        instance = np.where(instance < 0, -1, np.unique(instance, return_inverse=True)[1])
    if surface is not None:  # a field of this name with other values is the user's own
        surface = surface.clip(0).astype(np.uint8) if surface.max() < len(SURFACES) else None
    return Labels.from_points(instance, classes, surface)
