"""Class lists: those of the benchmarks, and a labelled folder's own."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError, naming
from scanseg.files import write_text

CLASSES_FILE = "classes.txt"

_BENCHMARKS = json.loads(Path(__file__).with_name("classes.json").read_text(encoding="utf-8"))
SCANNET_IDS: dict[str, int] = _BENCHMARKS["scannet"]  # the data set's own id of each class, in model order
SCANNET200_IDS: dict[str, int] = _BENCHMARKS["scannet200"]
SCANNET200_GROUPS: dict[str, list[str]] = _BENCHMARKS["scannet200_groups"]
SCANNET_CLASSES = tuple(SCANNET_IDS)
SCANNET200_CLASSES = tuple(SCANNET200_IDS)
S3DIS_CLASSES: tuple[str, ...] = tuple(_BENCHMARKS["s3dis"])


def class_key(name: str) -> str:
    """Names are the same class if they differ only in letter case, or in underscores for spaces."""
    return " ".join(name.replace("_", " ").casefold().split())


def match_classes(names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """The index in `wanted` of each name, or -1."""
    index = {class_key(name): place for place, name in enumerate(wanted)}
    return np.array([index.get(class_key(name), -1) for name in names], np.int64)


def read_classes(folder: Path) -> tuple[str, ...]:
    path = folder / CLASSES_FILE
    with naming(path):
        try:
            names = tuple(line.strip() for line in path.read_text(encoding="utf-8-sig").rstrip().splitlines())
        except UnicodeDecodeError:
            raise ScanError("is not UTF-8 text; save it as UTF-8") from None
        if not names:
            raise ScanError("is empty; it needs one class name a line")
        first_line: dict[str, int] = {}
        for line, name in enumerate(names, 1):
            if not name:
                raise ScanError(f"line {line} is blank, so the numbers of the classes after it are unclear")
            if first_line.setdefault(class_key(name), line) != line:
                raise ScanError(f"line {line} repeats the class {name!r}")
        return names


def check_classes(folder: Path, names: Sequence[str]) -> None:
    """Refuse a labelled folder that numbers its classes another way. One that has added more at the end will do."""
    path = folder / CLASSES_FILE
    if path.exists() and read_classes(folder)[: len(names)] != tuple(name.strip() for name in names):
        raise ScanError(f"{path}: lists other classes, which the scans beside it depend on; choose another folder")


def write_classes(folder: Path, names: Sequence[str]) -> None:
    check_classes(folder, names)
    if not (folder / CLASSES_FILE).exists():
        write_text(folder / CLASSES_FILE, "".join(f"{name}\n" for name in names))
