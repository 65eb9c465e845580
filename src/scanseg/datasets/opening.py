"""Opening a data set of either form."""

from pathlib import Path

from scanseg.classes import CLASSES_FILE
from scanseg.datasets.base import Dataset
from scanseg.datasets.folder import LabelledFolder
from scanseg.datasets.prepared import INDEX_FILE, PreparedSet
from scanseg.errors import ScanError


def open_dataset(folder: Path, split: str | None = None, usual_split: str = "val") -> Dataset:
    if (folder / INDEX_FILE).exists():
        return PreparedSet(folder, split, usual_split)
    if not folder.is_dir():
        raise ScanError(f"{folder}: no such folder")
    if not (folder / CLASSES_FILE).exists():
        raise ScanError(
            f"{folder}: is neither a labelled folder (no {CLASSES_FILE}) nor a prepared set (no {INDEX_FILE})"
        )
    if split:
        raise ScanError(f"{folder}: a labelled folder has no splits; leave out --split")
    dataset = LabelledFolder(folder)
    dataset.check_frame()
    return dataset
