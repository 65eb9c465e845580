"""A scan: points, and whatever else its file knows about them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scanseg.errors import ScanError


@dataclass(frozen=True, eq=False)
class Texture:
    """The colour of a mesh between its vertices."""

    images: tuple[np.ndarray, ...]  # each (height, width, 3) uint8
    face_image: np.ndarray  # (F,) index into images
    corner_uv: np.ndarray  # (F, 3, 2), with v pointing up

    def colour_at(self, faces: np.ndarray, uv: np.ndarray) -> np.ndarray:
        """(n, 3) uint8 colours at the (n, 2) coordinates `uv` on the (n,) faces. Images repeat."""
        rgb = np.zeros((len(faces), 3), np.uint8)
        uv = np.nan_to_num(uv, posinf=0, neginf=0)
        uv -= np.floor(uv) * (uv != 1)
        image_of_sample = self.face_image[faces]
        for index, image in enumerate(self.images):
            mine = np.flatnonzero(image_of_sample == index)
            u, v = uv.take(mine, 0).T
            rows = np.rint((1 - v) * (image.shape[0] - 1)).astype(np.intp)
            columns = np.rint(u * (image.shape[1] - 1)).astype(np.intp)
            rgb[mine] = image[rows, columns]
        return rgb

    def vertex_colours(self, faces: np.ndarray, vertex_count: int) -> np.ndarray:
        rgb = np.full((vertex_count, 3), 128, np.uint8)
        rgb[faces.ravel()] = self.colour_at(np.repeat(np.arange(len(faces)), 3), self.corner_uv.reshape(-1, 2))
        return rgb


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """N points in their file's own frame, units and order. Arrays may be given as tensors or lists too."""

    xyz: np.ndarray  # (N, 3) float32 or float64; rows that are not finite keep their place
    rgb: np.ndarray | None = None  # (N, 3) uint8
    faces: np.ndarray | None = None  # (F, 3) indices into xyz
    normals: np.ndarray | None = None  # (N, 3)
    superpoints: np.ndarray | None = None  # (scales, N) ids, finest first
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # the file's other values, each (N,)
    crs: str | None = None  # well-known text, or "EPSG:code"
    up: str | None = None  # the up axis, where the format states it
    units: str | None = None  # likewise
    texture: Texture | None = None
    face_fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # the file's values for faces, each (F,)
    path: Path | None = None
    native: Any = None  # the reading library's own object, where writing the format back needs it

    def __post_init__(self) -> None:
        xyz = _numbers("xyz", self.xyz, (None, 3))
        checked = {"xyz": xyz if xyz.dtype in (np.float32, np.float64) else xyz.astype(np.float64)}
        count = len(xyz)
        if self.rgb is not None:
            checked["rgb"] = colour_bytes(_numbers("rgb", self.rgb, (count, 3)))
        if self.normals is not None:
            checked["normals"] = _numbers("normals", self.normals, (count, 3))
        if self.superpoints is not None:
            scales = np.atleast_2d(_numbers("superpoints", self.superpoints))
            checked["superpoints"] = _numbers("superpoints", scales, (None, count))
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "faces", _checked_faces(self.faces, count))
        if isinstance(self.fields, dict):  # a reader's own mapping may load each field only when it is asked for
            fields = {name: _numbers(f"field {name!r}", values, (count,)) for name, values in self.fields.items()}
            object.__setattr__(self, "fields", fields)

    def __len__(self) -> int:
        return len(self.xyz)

    def __repr__(self) -> str:
        faces = "" if self.faces is None else f", {len(self.faces):,} faces"
        return f"Scan({len(self):,} points{faces}, {'no ' if self.rgb is None else ''}colour)"

    def take(self, rows: np.ndarray | slice) -> "Scan":
        """Some of the points, as a bare cloud. `rows` holds indices or is a mask."""
        return Scan(
            self.xyz[rows],
            None if self.rgb is None else self.rgb[rows],
            normals=None if self.normals is None else self.normals[rows],
            superpoints=None if self.superpoints is None else self.superpoints[:, rows],
            fields={name: values[rows] for name, values in self.fields.items()},
            crs=self.crs,
        )


def colour_bytes(colour: np.ndarray) -> np.ndarray:
    """Colour as uint8, from 0 to 1 floats, 8 bits or 16 bits. The depth is judged over all points."""
    if colour.dtype == np.uint8:
        return colour
    if colour.dtype.kind == "f":
        colour = np.nan_to_num(colour, posinf=0, neginf=0)
    top = colour.max(initial=0)
    if top > 255:
        colour = colour >> 8 if colour.dtype.kind in "iu" else colour // 256
    elif colour.dtype.kind == "f":
        colour = np.rint(colour * 255 if top < 2 else colour)  # exposure correction leaves some floats just above 1
    return (colour if colour.dtype == np.uint16 else colour.clip(0, 255)).astype(np.uint8)


def _numbers(name: str, value: Any, shape: tuple[int | None, ...] | None = None) -> np.ndarray:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise ScanError(f"{name} is not an array of numbers") from error
    if array.dtype.kind not in "fiub":
        raise ScanError(f"{name} is not an array of numbers")
    if shape and (array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape))):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ScanError(f"{name} has shape {array.shape}, but must have shape ({wanted})")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _checked_faces(faces: Any, vertex_count: int) -> np.ndarray | None:
    if faces is None or len(faces) == 0:
        return None
    faces = _numbers("faces", faces, (None, 3))
    if faces.dtype.kind not in "iu" or faces.min() < 0 or faces.max() >= vertex_count:
        raise ScanError(f"faces must be whole numbers that refer to the {vertex_count:,} vertices")
    return np.ascontiguousarray(faces, np.int64)
