"""LAS, LAZ and COPC. Only coordinates and colour are held in memory; the rest is read again when it is wanted."""

import copy
import io
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from scanseg.errors import ScanError, first_line, require
from scanseg.formats.columns import check_count
from scanseg.geometry.frame import METRES_PER_UNIT
from scanseg.scan import Scan

CHUNK = 1 << 20
KEPT_BYTES = 1 << 27  # a smaller file is kept in memory, so that it may be moved or changed before the result is saved
_COLOUR = ("red", "green", "blue")
_EPSG_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft"}
_MODEL_TYPE_KEY, _PROJECTION_KEY, _UNITS_KEY, _GEOGRAPHIC = 1024, 3072, 3076, 2


class LasRecords(Mapping[str, np.ndarray]):
    """A file's other dimensions, by name."""

    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path.resolve(), _stamp(path)
        self._content = path.read_bytes() if self._stamp[0] < KEPT_BYTES else None
        self._check_record_counts()
        with self.opened() as reader:
            self.header = reader.header
        self._names = [
            name for name in self.header.point_format.dimension_names if name not in ("X", "Y", "Z", *_COLOUR)
        ]

    @contextmanager
    def opened(self) -> Iterator[Any]:
        laspy = require("laspy", "formats")
        if self._content is None and _stamp(self.path) != self._stamp:
            raise ScanError(f"{self.path}: has changed since it was read")
        try:
            with laspy.open(self.path if self._content is None else io.BytesIO(self._content)) as reader:
                yield reader
        except (ScanError, MemoryError, KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:  # the LAZ decoder's panics are not Exceptions
            if isinstance(error, OSError) and error.errno:
                raise
            raise ScanError(f"is cut off, or is not valid LAS ({first_line(error)})") from error

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        with self.opened() as reader:
            return np.concatenate([np.array(chunk[name]) for chunk in reader.chunk_iterator(CHUNK)])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def _check_record_counts(self) -> None:
        """laspy reads as many variable-length records as the header says, however few the file holds."""
        with self.path.open("rb") as file:
            start = file.read(247).ljust(247, b"\0")
        (first_point, records), (extended,) = struct.unpack_from("<II", start, 96), struct.unpack_from("<I", start, 243)
        if start[:4] == b"LASF" and max(first_point, 54 * records, 60 * extended * (start[25] >= 4)) > self._stamp[0]:
            raise ScanError("is cut off: its header promises more than the file holds")


def read_las(path: Path) -> Scan:
    records = LasRecords(path)
    header, count = records.header, records.header.point_count
    check_count(count)
    if not count:
        raise ScanError("has no points")
    with records.opened() as reader:
        if count > _capacity(path, header):
            raise ScanError(f"is cut off: it is too short for the {count:,} points that it promises")
        xyz, start = np.empty((count, 3)), 0
        rgb = np.empty((count, 3), np.uint16) if "red" in header.point_format.dimension_names else None
        # LAZ needs long chunks to decode on several threads; short ones stay in cache between the columns.
        for chunk in reader.chunk_iterator(CHUNK if header.are_points_compressed else CHUNK // 64):
            rows, start = slice(start, start + len(chunk)), start + len(chunk)
            for axis in range(3):
                xyz[rows, axis] = chunk.array["XYZ"[axis]] * header.scales[axis] + header.offsets[axis]
                if rgb is not None:
                    rgb[rows, axis] = chunk.array[_COLOUR[axis]]
        if start < count:
            raise ValueError(f"it promises {count:,} points and holds {start:,}")
    crs, units = _reference_system(header)
    return Scan(
        xyz,
        rgb if rgb is not None and rgb.any() else None,
        fields=records,
        crs=crs,
        up=crs and "z",
        units=units,
        native=records,
    )


def write_las(path: Path, records: LasRecords, renamed: Mapping[str, str], added: Mapping[str, np.ndarray]) -> None:
    """Copy a file, with some extra dimensions renamed and others added."""
    laspy, header = require("laspy", "formats"), copy.deepcopy(records.header)
    # A COPC index would point to the wrong bytes, so the copy is ordinary LAZ.
    header.vlrs = [record for record in header.vlrs if record.user_id not in ("copc", "laszip encoded")]
    extended = [record for record in header.evlrs or () if record.user_id != "copc"]
    header.evlrs, old = None, list(header.point_format.extra_dimensions)
    header.remove_extra_dims([extra.name for extra in old])
    kept = [
        laspy.ExtraBytesParams(
            renamed.get(e.name, e.name)[-32:], e.dtype, e.description, e.offsets, e.scales, e.no_data
        )
        for e in old
    ]
    header.add_extra_dims([*kept, *(laspy.ExtraBytesParams(name, values.dtype) for name, values in added.items())])
    with (
        records.opened() as reader,
        laspy.open(path, "w", header=header, do_compress=path.suffix.lower() == ".laz") as writer,
    ):
        start = 0
        for chunk in reader.chunk_iterator(CHUNK):
            points = laspy.ScaleAwarePointRecord.zeros(len(chunk), header=header)
            # The old dimensions come first and in their order, so their bytes are copied as they are.
            points.array.view(np.uint8).reshape(len(chunk), -1)[:, : chunk.array.itemsize] = chunk.array.view(
                np.uint8
            ).reshape(len(chunk), -1)
            for name, values in added.items():
                points.array[name] = values[start : start + len(chunk)]
            writer.write_points(points)
            start += len(chunk)
        if extended:
            writer.write_evlrs(laspy.vlrs.vlrlist.VLRList(extended))


def _capacity(path: Path, header: Any) -> int:
    """The most points that the file can hold."""
    room = path.stat().st_size - header.offset_to_point_data
    if not header.are_points_compressed:
        return room // header.point_format.size
    lazrs = require("lazrs", "formats")
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        table_at = struct.unpack("<q", file.read(8))[0]
        if table_at > header.offset_to_point_data:  # some writers put no table here
            file.seek(table_at + 4)
            if struct.unpack("<I", file.read(4))[0] > room // 16:  # lazrs would set memory aside for that many chunks
                return 0
        file.seek(header.offset_to_point_data)
        chunks = lazrs.read_chunk_table(file, lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data))
    return sum(points for points, _ in chunks) if sum(size for _, size in chunks) <= room else 0


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


def _reference_system(header: Any) -> tuple[str | None, str | None]:
    """The CRS, and its units if they are spelled out."""
    records = [*header.vlrs, *(header.evlrs or ())]
    keys = {key.id: key.value_offset for record in records for key in getattr(record, "geo_keys", ())}
    text = next(
        (record.string.strip("\0 ") for record in records if record.record_id == 2112 and hasattr(record, "string")), ""
    )
    in_degrees = (
        re.search(r"GEOG(CS|CRS)\[", text) and "PROJ" not in text if text else keys.get(_MODEL_TYPE_KEY) == _GEOGRAPHIC
    )
    if in_degrees and np.abs([*header.mins[:2], *header.maxs[:2]]).max() <= 360:
        raise ScanError("has coordinates in degrees; project it to metres or feet first")
    if not text:
        return f"EPSG:{keys[_PROJECTION_KEY]}" if 0 < keys.get(_PROJECTION_KEY, 0) < 32767 else None, _EPSG_UNITS.get(
            keys.get(_UNITS_KEY, 0)
        )
    factors = re.findall(r'(?<!ANGLE)(?<!SCALE)UNIT\["[^"]*",\s*(\d[\d.]*)', re.split(r"VERT_?C", text)[0])
    matching = [
        name for name, metres in METRES_PER_UNIT.items() if factors and abs(float(factors[-1]) / metres - 1) < 1e-6
    ]
    return text, matching[0] if matching else None
