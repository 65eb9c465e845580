"""S3DIS, as it is downloaded: a text file for each object of each room."""

import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from scanseg.classes import S3DIS_CLASSES
from scanseg.datasets.base import Example
from scanseg.datasets.prepared import Source
from scanseg.errors import ScanError, first_line
from scanseg.objects import Labels
from scanseg.scan import Scan

# A few files hold control characters or stray bytes among their numbers.
_BLANK_STRAYS = bytes(byte if byte in b"0123456789+-.eE\n" else 32 for byte in range(256))


def s3dis_source(folder: Path, held_out_area: int) -> Source:
    rooms = sorted(path.parent for depth in ("", "*/") for path in folder.glob(f"{depth}Area_*/*/Annotations"))
    if not rooms:
        raise ScanError(f"{folder}: holds no S3DIS room, such as Area_1/office_1/Annotations")
    files = {f"{room.parent.name}_{room.name}": sorted(room.glob("Annotations/[!.]*.txt")) for room in rooms}
    return Source("s3dis", S3DIS_CLASSES, files, partial(_load, files), area_splits(files, held_out_area))


def area_splits(names: Iterable[str], held_out_area: int) -> dict[str, list[str]]:
    prefix = f"Area_{held_out_area}_"
    return {
        "train": [name for name in names if not name.startswith(prefix)],
        "val": [name for name in names if name.startswith(prefix)],
    }


def _load(files: dict[str, list[Path]], name: str) -> Example:
    tables = [_read_object(path) for path in files[name]]
    if not sum(map(len, tables)):
        raise ScanError(f"{name}: has no annotated points")
    prefixes = [path.stem.rpartition("_")[0] for path in files[name]]
    classes = np.array([S3DIS_CLASSES.index(prefix if prefix in S3DIS_CLASSES else "clutter") for prefix in prefixes])
    table, instance = np.concatenate(tables), np.repeat(np.arange(len(tables)), list(map(len, tables)))
    return Example(
        name,
        Scan(table[:, :3].astype(np.float32), table[:, 3:].astype(np.uint8)),
        Labels.from_points(instance, classes[instance]),
    )


def _read_object(path: Path) -> np.ndarray:
    raw = path.read_bytes()
    if not (text := raw.translate(_BLANK_STRAYS)).strip():
        return np.empty((0, 6))
    try:
        return np.loadtxt(io.BytesIO(text), ndmin=2).reshape(-1, 6)
    except ValueError:
        pass  # a stray character inside a number split it in two
    whole_rows = [
        line
        for line, original in zip(text.split(b"\n"), raw.split(b"\n"))
        if len(line.split()) == 6 or line == original.replace(b"\r", b" ")
    ]
    try:
        return np.loadtxt(whole_rows, ndmin=2).reshape(-1, 6)
    except ValueError as error:
        raise ScanError(f"{path}: is not rows of x y z r g b ({first_line(error)})") from error
