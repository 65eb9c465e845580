"""Reading scans. The file's ending chooses the format."""

import importlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scanseg.errors import ScanError, naming
from scanseg.scan import Scan

# Each module is imported only when needed, and has a function read_<module>(path).
FORMATS = {
    "ply": (".ply",),
    "obj": (".obj",),
    "gltf": (".glb", ".gltf"),
    "las": (".las", ".laz"),
    "e57": (".e57",),
    "pcd": (".pcd",),
    "text": (".xyz", ".xyzrgb", ".pts", ".csv", ".tsv", ".txt", ".asc"),
    "ptx": (".ptx",),
    "arrays": (".npy", ".npz"),
}
SCAN_SUFFIXES = {suffix: name for name, suffixes in FORMATS.items() for suffix in suffixes}


def read(path: str | os.PathLike[str]) -> Scan:
    """Read a scan, keeping the file's own coordinates and order."""
    path = Path(path)
    with naming(path):
        size = path.stat().st_size
        if not path.is_file():
            raise ScanError("is not a file")
        if (name := SCAN_SUFFIXES.get(path.suffix.lower())) is None:
            raise ScanError(f"is of an unknown kind; scanseg reads {', '.join(SCAN_SUFFIXES)}")
        if size == 0:
            raise ScanError("is empty")
        scan = getattr(importlib.import_module(f"{__name__}.{name}"), f"read_{name}")(path)
        if not any(np.isfinite(rows).all(1).any() for rows in (scan.xyz[:1000], scan.xyz)):
            raise ScanError("has no point with finite coordinates")
        return replace(scan, path=path)


def as_scan(source: Any) -> Scan:
    """A Scan as it is, a path read, or an array, tensor, trimesh object or Open3D object converted."""
    if isinstance(source, Scan):
        return source
    if isinstance(source, str | os.PathLike):
        return read(source)
    return importlib.import_module(f"{__name__}.foreign").scan_from_object(source)
