"""NumPy's NPY and NPZ files, and tables whose columns have no names."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from scanseg.errors import ScanError, first_line
from scanseg.formats.columns import check_count, scan_from_columns
from scanseg.scan import Scan

MOST_EXPANSION = 200  # coordinates hardly compress, so an archive that grows more than this is no scan
_ALIASES = {
    "xyz": ("xyz", "points", "coords", "coord", "coordinates", "vertices", "positions", "pos"),
    "rgb": ("rgb", "colors", "colours", "color", "colour"),
    "normals": ("normals", "normal"),
    "faces": ("faces", "triangles"),
    "superpoints": ("superpoints", "superpoint"),
}


def read_arrays(path: Path) -> Scan:
    try:
        if not zipfile.is_zipfile(path):
            mapped = np.lib.format.open_memmap(path, "r")  # checks the header against the file's size
            check_count(len(mapped) if mapped.ndim else 0)
            return scan_from_array(np.array(mapped))
        with np.load(path, allow_pickle=False) as archive:
            for member in archive.zip.infolist():
                _check_member(archive.zip, member, path.stat().st_size)
            return _from_named(dict(archive))
    except (
        ValueError,
        EOFError,
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
        NotImplementedError,
    ) as error:
        raise ScanError(f"is cut off, or does not hold plain NumPy arrays ({first_line(error)})") from error


def scan_from_array(table: np.ndarray) -> Scan:
    """Rows that begin with x, y and z. Colour and normals among the later columns are known by their values."""
    if table.dtype.names:
        return scan_from_columns(
            {name: table[name].ravel() for name in table.dtype.names if table.dtype[name].kind in "fiub"}
        )
    table = table.reshape(-1, table.shape[2]) if table.ndim == 3 else table
    if table.ndim == 2 and len(table) in (3, 6) and table.shape[1] > 64:
        table = table.T
    if table.ndim != 2 or table.shape[1] < 3 or table.dtype.kind not in "fiu":
        raise ScanError(f"must hold numbers in rows of x, y and z; got shape {table.shape} of {table.dtype}")
    return scan_from_columns(dict(zip(column_names(table), table.T))) if table.shape[1] > 3 else Scan(table)


def column_names(table: np.ndarray) -> list[str]:
    names = [f"column_{place + 1}" for place in range(table.shape[1])]
    sample = table[:: 1 + len(table) // 20_000]
    sample = sample[np.isfinite(sample).all(1)]
    numbered = table.shape[1] > 3 and len(table) > 20 and (np.diff(table[:, 0]) == 1).all()
    first = int(numbered)
    names[first : first + 3] = "xyz"
    free = list(range(first + 3, table.shape[1] - 2)) if len(sample) else []

    def claim(places: list[int], labels: tuple[str, ...]) -> None:
        if places:
            names[places[0] : places[0] + 3] = labels
            free[:] = [place for place in free if abs(place - places[0]) > 2]

    def is_colour(values: np.ndarray) -> bool:
        whole = (values == np.rint(values)).all()
        return bool(values.min() >= 0 and values.max() <= (65535 if whole else 1.001))

    def channel_mismatch(place: int) -> float:
        """Red, green and blue rise and fall together, more than an intensity or a label beside them does."""
        values = sample[:, place : place + 3].astype(np.float64)
        return float(np.abs(np.diff(values)).mean() / (values.mean() + 1e-9))

    lengths = {place: np.linalg.norm(sample[:, place : place + 3], axis=1) for place in free}
    claim([place for place in free if (np.abs(lengths[place] - 1) < 0.02).mean() > 0.9], ("nx", "ny", "nz"))
    claim(
        sorted((place for place in free if is_colour(sample[:, place : place + 3])), key=channel_mismatch),
        ("red", "green", "blue"),
    )
    return names


def _check_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, archive_size: int) -> None:
    if member.file_size > max(1 << 26, MOST_EXPANSION * archive_size):
        raise ScanError(
            f"would unpack to {member.file_size:,} bytes, past the limit of {MOST_EXPANSION} times its size"
        )
    with archive.open(member) as file:
        version = np.lib.format.read_magic(file)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, kind = read_header(file)
    if np.prod(shape, dtype=float) * kind.itemsize > member.file_size:
        raise ValueError(f"{member.filename} is shorter than its header says")


def _from_named(arrays: Mapping[str, np.ndarray]) -> Scan:
    rest, spelling = dict(arrays), {name.lower(): name for name in arrays}
    known = {
        key: rest.pop(spelling[found[0]])
        for key, names in _ALIASES.items()
        if (found := [n for n in names if n in spelling])
    }
    if "xyz" in known or len(rest) == 1:
        scan = scan_from_array(known.pop("xyz") if "xyz" in known else rest.popitem()[1])
    elif {"x", "y", "z"} <= set(spelling):
        shape = rest[spelling["x"]].shape
        scan = scan_from_columns({name: rest.pop(name).ravel() for name in list(rest) if rest[name].shape == shape})
    else:
        raise ScanError(f"has no array named xyz or points (it has {', '.join(arrays) or 'none'})")
    if "rgb" in known and known["rgb"].ndim > 1:
        known["rgb"] = known["rgb"].reshape(-1, known["rgb"].shape[-1])[:, :3]
    fields = {
        name: values.ravel()
        for name, values in rest.items()
        if values.size == len(scan) and values.dtype.kind in "fiub"
    }
    return replace(scan, **known, fields={**scan.fields, **fields})  # type: ignore[arg-type]
