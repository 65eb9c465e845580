"""glTF and GLB. The format states y up and metres."""

import json
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh

from scanseg.errors import ScanError, first_line
from scanseg.formats.columns import check_count
from scanseg.formats.companions import find_companion
from scanseg.formats.foreign import scan_from_trimesh
from scanseg.scan import Scan

_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
MOST_GROWTH = 200  # how far nodes that repeat a mesh may multiply a large file


class _OwnFolder(trimesh.resolvers.FilePathResolver):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.mesh_path = path

    def get(self, name: str) -> bytes:
        if (found := find_companion(self.mesh_path, unquote(name))) is None:
            raise ScanError(f"needs {name[:80]!r}, which is not in its own folder")
        return found.read_bytes()


def read_gltf(path: Path) -> Scan:
    try:
        _check(path)
        with path.open("rb") as file:
            scene = trimesh.load_scene(file, path.suffix.lower()[1:], _OwnFolder(path), process=False)
        return replace(scan_from_trimesh(scene), up="y", units="m")
    except (ScanError, MemoryError):
        raise
    except Exception as error:
        raise ScanError(f"is cut off, or is not valid glTF ({first_line(error)})") from error


def write_glb(path: Path, xyz: np.ndarray, rgb: np.ndarray, faces: np.ndarray | None) -> None:
    """(N, 3) points in metres with z up, and their colours."""
    y_up, rgba = (
        xyz @ np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], xyz.dtype),
        np.c_[rgb, np.full(len(rgb), 255, np.uint8)],
    )
    shape = (
        trimesh.PointCloud(y_up, rgba)
        if faces is None
        else trimesh.Trimesh(y_up, faces, vertex_colors=rgba, process=False)
    )
    path.write_bytes(trimesh.exchange.gltf.export_glb(trimesh.Scene(shape)))


def _check(path: Path) -> None:
    """Refuse what trimesh would read as zeros, or would run out of memory on."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if path.suffix.lower() == ".glb":
            magic, _, length, text_length, _ = struct.unpack("<4s4I", file.read(20))
            if magic != b"glTF" or max(length, text_length) > size:
                raise ValueError(
                    "it is shorter than its header says" if magic == b"glTF" else 'it does not begin with "glTF"'
                )
        tree: dict[str, Any] = json.loads(file.read(text_length if file.tell() else -1))
    if packed := _COMPRESSIONS.intersection(tree.get("extensionsRequired", ())):
        raise ScanError(f"is compressed with {packed.pop()}; export it again without compression")
    accessors = tree.get("accessors", [])
    if any("bufferView" not in accessor and accessor["count"] > size for accessor in accessors):
        raise ScanError("declares data that it does not hold")
    vertices = [
        sum(accessors[part["attributes"]["POSITION"]]["count"] for part in mesh["primitives"])
        for mesh in tree.get("meshes", [])
    ]
    count = sum(vertices[node["mesh"]] for node in tree.get("nodes", []) if "mesh" in node)
    check_count(count)
    if count > max(5_000_000, min(size, MOST_GROWTH * sum(vertices)), sum(vertices)):
        raise ScanError(f"repeats its meshes to {count:,} points, far more than it stores")
