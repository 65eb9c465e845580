"""A prepared set: prepared.json, and one safetensors file a scan with its superpoints already found."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy

from scanseg.datasets.base import Dataset, Example
from scanseg.errors import ScanError, first_line, naming
from scanseg.files import atomic, write_text
from scanseg.inputs import with_mesh_geometry
from scanseg.objects import Labels
from scanseg.scan import Scan
from scanseg.workers import map_in_processes

INDEX_FILE = "prepared.json"
FORMAT_VERSION = 1
UNSPLIT = "all"
_SCAN_ARRAYS = ("xyz", "rgb", "faces", "normals", "superpoints")
_LABEL_ARRAYS = ("point_object", "object_class", "point_surface")


@dataclass(frozen=True)
class Source:
    """A data set as its makers distribute it."""

    kind: str
    classes: Sequence[str]
    files: Mapping[str, Sequence[Path]]  # by scan; a scan is prepared again if one of its files changes
    load: Callable[[str], Example]  # must survive pickling
    splits: Mapping[str, Sequence[str]] = field(default_factory=dict)  # may name scans that are not there
    variant: str = ""  # any other choice that changes what `load` gives


class PreparedSet(Dataset):
    def __init__(self, folder: Path, split: str | None, usual_split: str) -> None:
        """`usual_split` is taken if none is asked for and the set is split."""
        self.folder, index = folder, _read_index(folder)
        self.classes, splits = tuple(index["classes"]), index["splits"]
        self.splits = tuple(name for name in splits if splits[name])
        chosen = split or (UNSPLIT if UNSPLIT in splits else usual_split)
        if not splits.get(chosen):
            raise ScanError(f"{folder}: has no scans in a split {chosen!r}; it has {', '.join(self.splits)}")
        self.names, self.split = splits[chosen], None if chosen == UNSPLIT else chosen

    def load(self, name: str) -> Example:
        path = _scan_path(self.folder, name)
        with naming(path):
            try:
                arrays = safetensors.numpy.load_file(path)
            except safetensors.SafetensorError as error:
                raise ScanError(f"is damaged; delete it and prepare the set again ({first_line(error)})") from error
            scan = Scan(**{key: arrays[key] for key in _SCAN_ARRAYS if key in arrays}, path=path)  # type: ignore[arg-type]
            labels = {key: arrays[key] for key in _LABEL_ARRAYS if key in arrays}
            return Example(name, scan, Labels(**labels) if labels else None)


def prepare(source: Source, folder: Path, workers: int | None = None) -> Iterator[tuple[str, str | None]]:
    """Write a prepared set, yielding each scan's name and its problem, if it has one. Finished scans are kept."""
    if (folder / INDEX_FILE).exists():
        index = _read_index(folder)
        if (index["kind"], index["classes"]) != (source.kind, list(source.classes)):
            raise ScanError(
                f"{folder}: already holds a set of another kind or with other classes; choose another folder"
            )
    names, done = list(source.files), set()
    for name, problem in zip(names, map_in_processes(partial(_prepare_scan, source, folder), names, workers)):
        done |= set() if problem else {name}
        yield name, problem
    if done:
        splits = {
            split: [name for name in listed if name in done]
            for split, listed in (source.splits or {UNSPLIT: names}).items()
        }
        index = {"format": FORMAT_VERSION, "kind": source.kind, "classes": list(source.classes), "splits": splits}
        write_text(folder / INDEX_FILE, json.dumps(index, indent=1))


def _prepare_scan(source: Source, folder: Path, name: str) -> str | None:
    try:
        path = _scan_path(folder, name)
        stats = [(file.name, file.stat()) for file in source.files[name] if file.exists()]
        stamp = json.dumps(
            [
                source.kind,
                source.variant,
                source.classes,
                [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats],
            ]
        )
        if path.exists():
            with safetensors.safe_open(path, "np") as file:
                if (file.metadata() or {}).get("source") == stamp:
                    return None
        example = source.load(name)
        scan = with_mesh_geometry(example.scan)
        arrays = {key: getattr(scan, key) for key in _SCAN_ARRAYS}
        arrays |= {key: getattr(example.labels, key, None) for key in _LABEL_ARRAYS}
        arrays["faces"] = None if scan.faces is None else scan.faces.astype(np.int32)
        stored = {key: np.ascontiguousarray(array) for key, array in arrays.items() if array is not None}
        with atomic(path) as draft:
            draft.write_bytes(safetensors.numpy.save(stored, {"source": stamp}))
    except (ScanError, OSError, safetensors.SafetensorError) as error:
        return str(error) if name in str(error) else f"{name}: {error}"
    return None


def _scan_path(folder: Path, name: str) -> Path:
    if Path(name).name != name:
        raise ScanError(f"{folder}: {name!r} is not a plain name for a scan")
    return folder / "scans" / f"{name}.safetensors"


def _read_index(folder: Path) -> dict:
    with naming(folder / INDEX_FILE):
        try:
            index = json.loads((folder / INDEX_FILE).read_bytes())
            if index["format"] > FORMAT_VERSION:
                raise ScanError(
                    f"has format {index['format']}, but this scanseg reads up to {FORMAT_VERSION}; upgrade scanseg"
                )
            return {"kind": str(index["kind"]), "classes": list(index["classes"]), "splits": dict(index["splits"])}
        except (ValueError, KeyError, TypeError) as error:
            raise ScanError(f"is damaged; delete it and prepare the set again ({first_line(error)})") from error
