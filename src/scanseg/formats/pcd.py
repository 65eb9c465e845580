"""The Point Cloud Library's PCD."""

import struct
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError, first_line, require
from scanseg.formats.columns import check_count, scan_from_columns
from scanseg.scan import Scan

MOST_EXPANSION = 100  # LZF cannot do better than 88


def read_pcd(path: Path) -> Scan:
    pypcd4 = require("pypcd4", "formats")
    try:
        count = _checked_count(path)
        rows = np.atleast_1d(pypcd4.PointCloud.from_path(path).pc_data)
        if len(rows) != count:
            raise ValueError(f"it promises {count:,} points and holds {len(rows):,}")
    except (ScanError, MemoryError):
        raise
    except Exception as error:
        raise ScanError(f"is cut off, or is not valid PCD ({first_line(error)})") from error
    columns = {name: rows[name] for name in rows.dtype.names or () if not name.startswith(("_", "#"))}
    for name in ("rgb", "rgba"):
        if name in columns and columns[name].itemsize == 4:
            packed = np.ascontiguousarray(columns.pop(name))
            if packed.dtype.kind == "f" and packed.max() > 1 and (packed % 1 == 0).all():  # text holds it as an integer
                packed = packed.astype(np.uint32)
            columns |= zip(("blue", "green", "red"), packed.view(np.uint8).reshape(-1, 4).T)
    return scan_from_columns(columns)


def _checked_count(path: Path) -> int:
    """The number of points, once the file is seen to be large enough for them."""
    header: dict[str, list[str]] = {}
    with path.open("rb") as file:
        for _ in range(200):
            key, *values = file.readline(1 << 16).decode(errors="replace").split() or [""]
            header[key.upper()] = values
            if "DATA" in header:
                break
        else:
            raise ValueError("its header has no DATA line")
        room, encoding = path.stat().st_size - file.tell(), header["DATA"][0].lower()
        count = int(header["POINTS"][0]) if "POINTS" in header else int(header["WIDTH"][0]) * int(header["HEIGHT"][0])
        check_count(count)
        if count <= 0:
            raise ScanError("has no points")
        repeats = list(map(int, header.get("COUNT") or ["1"] * len(header["SIZE"])))
        needed = count * sum(repeats if encoding == "ascii" else map(int.__mul__, repeats, map(int, header["SIZE"])))
        if encoding.startswith("binary_"):
            packed, unpacked = struct.unpack("<II", file.read(8))
            room = unpacked if packed <= room and unpacked <= MOST_EXPANSION * packed else 0
    if needed > room:
        raise ValueError(f"it is too short for the {count:,} points that it promises")
    return count
