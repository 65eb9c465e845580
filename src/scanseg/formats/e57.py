"""E57: one or more scans, each with its own pose. The format states metres."""

from pathlib import Path
from typing import Any

import numpy as np

from scanseg.errors import ScanError, first_line, require
from scanseg.formats.columns import check_count
from scanseg.scan import Scan, colour_bytes

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOUR = ("colorRed", "colorGreen", "colorBlue")


def read_e57(path: Path) -> Scan:
    pye57 = require("pye57", "formats")
    try:
        with pye57.E57(str(path)) as file:
            headers = [header for index in range(file.scan_count) if (header := file.get_header(index)).point_count]
            count = sum(header.point_count for header in headers)
            check_count(count)
            if not 0 < count <= 8 * path.stat().st_size:
                raise ScanError(f"promises {count:,} points, more than it can hold" if count else "has no points")
            parts = [_read_scan(pye57.libe57, file, header) for header in headers]
            crs = file.root["coordinateMetadata"].value() if file.root.isDefined("coordinateMetadata") else None
    except (ScanError, MemoryError):
        raise
    except Exception as error:
        raise ScanError(f"is cut off, or is not valid E57 ({first_line(error)})") from error

    def joined(name: str, missing: float) -> np.ndarray:
        like = next(part[name] for part in parts if name in part)
        pieces = [
            part[name] if name in part else np.full((len(part["xyz"]), *like.shape[1:]), missing, like.dtype)
            for part in parts
        ]
        return np.concatenate(pieces) if len(pieces) > 1 else like

    names = dict.fromkeys(name for part in parts for name in part)
    fields = {name: joined(name, np.nan) for name in names if name not in ("xyz", "rgb")}
    if len(parts) > 1:
        fields["scan_index"] = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part["xyz"]) for part in parts])
    return Scan(
        joined("xyz", np.nan), joined("rgb", 128) if "rgb" in names else None, fields=fields, crs=crs or None, units="m"
    )


def _read_scan(libe57: Any, file: Any, header: Any) -> dict[str, np.ndarray]:
    """Everything is read as float64: pye57's own buffers are too narrow for 16-bit colour and survey coordinates."""
    prototype = libe57.StructureNode(header.points.prototype())
    numeric = (libe57.NodeType.E57_INTEGER, libe57.NodeType.E57_SCALED_INTEGER, libe57.NodeType.E57_FLOAT)
    names = [name for name in header.point_fields if prototype.get(name).type() in numeric]
    triples = {key: np.empty((3, header.point_count)) for key in (_CARTESIAN, _COLOUR) if set(key) <= set(names)}
    rows = {name: row for key, triple in triples.items() for name, row in zip(key, triple)}
    columns = {name: np.empty(header.point_count) for name in names if name not in rows}
    vector = libe57.VectorSourceDestBuffer()
    for name, buffer in (rows | columns).items():
        vector.append(libe57.SourceDestBuffer(file.image_file, name, buffer, len(buffer), True, True))
    reader = header.points.reader(vector)
    try:
        if reader.read() < header.point_count:
            raise ValueError("a scan holds fewer points than it promises")
    finally:
        reader.close()

    if _CARTESIAN in triples:
        xyz, invalid = triples[_CARTESIAN].T, columns.pop("cartesianInvalidState", 0)
    else:
        distance, azimuth, elevation = (columns.pop(name) for name in _SPHERICAL)
        xyz = distance[:, None] * np.stack(
            [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], 1
        )
        invalid = columns.pop("sphericalInvalidState", 0)
    xyz[np.broadcast_to(invalid, len(xyz)) != 0] = np.nan
    columns["xyz"] = _posed(xyz, header.node)
    if _COLOUR in triples:
        whole = prototype.get(_COLOUR[0]).type() == libe57.NodeType.E57_INTEGER
        columns["rgb"] = colour_bytes(triples[_COLOUR].astype(np.uint16) if whole else triples[_COLOUR]).T
    return columns


def _posed(xyz: np.ndarray, node: Any) -> np.ndarray:
    if node.isDefined("pose") and node["pose"].isDefined("rotation"):
        w, *axis = (node["pose"]["rotation"][name].value() for name in "wxyz")
        if any(axis):  # some writers leave the quaternion all zero
            cross = np.cross(np.eye(3), axis)
            xyz = xyz @ (np.eye(3) + 2 * (w * cross + cross @ cross) / (w * w + np.dot(axis, axis))).T
    if node.isDefined("pose") and node["pose"].isDefined("translation"):
        xyz += [node["pose"]["translation"][name].value() for name in "xyz"]
    return xyz
