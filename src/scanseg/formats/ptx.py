"""Leica's PTX: several gridded scans, each with its pose."""

import itertools
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError, first_line
from scanseg.formats.columns import check_count, scan_from_columns
from scanseg.scan import Scan

_NAMES = ("x", "y", "z", "intensity", "red", "green", "blue")


def read_ptx(path: Path) -> Scan:
    tables: list[np.ndarray] = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line for line in file if not line.isspace())
        try:
            while header := list(itertools.islice(lines, 10)):
                count = int(header[0]) * int(header[1])
                pose = np.array([line.split() for line in header[6:]], np.float64).reshape(4, 4)
                check_count(count + sum(map(len, tables)))
                rows = list(itertools.islice(lines, count))
                if len(rows) < count:
                    raise ValueError(f"a scan promises {count:,} points and holds {len(rows):,}")
                if rows:
                    tables.append(_posed(rows, pose))
        except (ValueError, IndexError) as error:
            raise ScanError(f"is cut off, or is not valid PTX ({first_line(error)})") from error
    if not tables:
        raise ScanError("has no points")
    width = min(table.shape[1] for table in tables)
    return scan_from_columns(dict(zip(_NAMES, np.concatenate([table[:, :width] for table in tables]).T)))


def _posed(rows: list[str], pose: np.ndarray) -> np.ndarray:
    # Some scanners leave the colour out where there was no return.
    widths = [row.count(" ") for row in rows]
    width = len(rows[int(np.argmax(widths))].split())
    table = np.loadtxt(
        rows if min(widths) == max(widths) else (f"{row.rstrip()} 0 0 0" for row in rows), ndmin=2, usecols=range(width)
    )
    table[:, :3] = np.where(table[:, :3].any(1, keepdims=True), table[:, :3] @ pose[:3, :3] + pose[3, :3], np.nan)
    return table
