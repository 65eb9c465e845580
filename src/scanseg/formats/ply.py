"""PLY clouds, meshes and Gaussian splats.

Read here with NumPy because trimesh's reader accepts a cut-off text file, and refuses binary ones that mix triangles
with quads or end in a newline.
"""

import io
import re
import struct
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from scanseg.errors import ScanError, first_line
from scanseg.formats.columns import check_count, fan_corners, scan_from_columns
from scanseg.formats.companions import find_companion, texture_pixels
from scanseg.scan import Scan, Texture, colour_bytes

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint", "f4": "float"}
_CODES = {name: code for code, name in _NAMES.items()} | {"double": "f8"}
_CODES |= {np.dtype(code).name: code for code in (*_NAMES, "f2", "f8", "i8", "u8")}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
MOST_HEADER_LINES = 10_000

Ragged = tuple[np.ndarray, np.ndarray]  # each row's length, and the rows end to end


@dataclass
class _Element:
    name: str
    count: int
    types: dict[str, np.dtype] = field(default_factory=dict)
    length_types: dict[str, np.dtype] = field(default_factory=dict)  # of the properties that are lists
    scalars: dict[str, np.ndarray] = field(default_factory=dict)
    lists: dict[str, Ragged] = field(default_factory=dict)

    def cut_off(self) -> ScanError:
        return ScanError(
            f"is cut off or damaged: it does not hold the {self.count:,} {self.name} rows that its header promises"
        )


def read_ply(path: Path) -> Scan:
    with path.open("rb") as file:
        is_text, elements, images = _read_header(file)
        size, last = path.stat().st_size, max(i for i, e in enumerate(elements) if e.name in ("vertex", "face"))
        for element in elements[: last + 1]:
            if element.count * len(element.types) > size - file.tell():
                raise element.cut_off()
            if element.count and element.types:
                _read_text_rows(file, element) if is_text else _read_binary_rows(file, element, size)
    by_name = {element.name: element for element in elements}
    if not by_name["vertex"].count:
        raise ScanError("has no points")
    scan, face = scan_from_columns(by_name["vertex"].scalars), by_name.get("face", _Element("face", 0))
    if (polygons := face.lists.get("vertex_indices") or face.lists.get("vertex_index")) is None:
        return scan
    corners = fan_corners(polygons[0])
    triangles = (polygons[0].astype(np.int64) - 2).clip(0)
    face_fields = {name: np.repeat(values, triangles) for name, values in face.scalars.items()}
    scan = replace(scan, faces=polygons[1][corners], face_fields=face_fields)
    if scan.rgb is None and (colours := face_colours(scan)) is not None:
        rgb = np.full((len(scan), 3), 128, np.uint8)
        rgb[scan.faces] = colours[:, None, :3]
        scan = replace(scan, rgb=rgb)
    texture = _texture(scan, face, corners, [find_companion(path, name) for name in images])
    if texture is None or scan.faces is None:
        return scan
    return replace(
        scan, texture=texture, rgb=texture.vertex_colours(scan.faces, len(scan)) if scan.rgb is None else scan.rgb
    )


def face_colours(scan: Scan) -> np.ndarray | None:
    """(F, 3 or 4) uint8, where a file colours faces instead of vertices."""
    channels = [scan.face_fields[name] for name in ("red", "green", "blue", "alpha") if name in scan.face_fields]
    return colour_bytes(np.stack(channels, 1)) if len(channels) >= 3 else None


def _read_header(file: BinaryIO) -> tuple[bool, list[_Element], list[str]]:
    if file.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise ScanError('is not a PLY file: it does not begin with "ply"')
    order, images = None, []
    elements: list[_Element] = []
    for _ in range(MOST_HEADER_LINES):
        if not (line := file.readline(1 << 16).decode(errors="replace")):
            break
        try:
            match line.split():
                case ["end_header"] if order is not None:
                    if not any(element.name == "vertex" for element in elements):
                        raise ScanError("has no points")
                    return not order, elements, images
                case ["format", encoding, *_]:
                    order = _BYTE_ORDERS[encoding]
                case ["comment", key, *name] if key.lower() == "texturefile":
                    images.append(" ".join(name))
                case ["element", name, count] if count.isdecimal():
                    elements.append(_Element(name, int(count)))
                    check_count(int(count) // (2 if name == "face" else 1))
                case ["property", "list", length, kind, name] if (
                    name not in elements[-1].types and _CODES[length][0] != "f"
                ):
                    elements[-1].types[name] = np.dtype(f"{order}{_CODES[kind]}")
                    elements[-1].length_types[name] = np.dtype(f"{order}{_CODES[length]}")
                case ["property", kind, *words] if words and " ".join(words) not in elements[-1].types:
                    elements[-1].types[" ".join(words)] = np.dtype(f"{order}{_CODES[kind]}")
                case ["element" | "property" | "end_header", *_]:
                    raise KeyError
        except (KeyError, IndexError, TypeError, ValueError):
            raise ScanError(f"has a header line that is not valid PLY: {line.strip()[:60]!r}") from None
    raise ScanError("is cut off: its header never ends")


def _read_binary_rows(file: BinaryIO, element: _Element, file_size: int) -> None:
    """Lists nearly always have one length throughout, so try the first row's for all before going row by row."""
    start, layout = file.tell(), list[tuple]()
    for place, (name, (kind, values)) in enumerate(zip(element.types, _binary_row(file, element))):
        layout += [(f"length{place}", element.length_types[name], ())] if name in element.length_types else []
        layout.append((str(place), kind, (len(values),) if name in element.length_types else ()))
    file.seek(start)
    if element.count * np.dtype(layout).itemsize <= file_size - start:
        rows = np.fromfile(file, layout, element.count)
        columns = {name: (rows[str(place)], place) for place, name in enumerate(element.types)}
        lists = {
            name: (rows[f"length{i}"], values) for name, (values, i) in columns.items() if name in element.length_types
        }
        if all((lengths == values.shape[1]).all() for lengths, values in lists.values()):
            element.scalars = {name: values for name, (values, _) in columns.items() if name not in lists}
            element.lists = {name: (lengths, values.ravel()) for name, (lengths, values) in lists.items()}
            return
    if not element.length_types:
        raise element.cut_off()
    file.seek(start)
    _store_rows(element, [[values for _, values in _binary_row(file, element)] for _ in range(element.count)])


def _binary_row(file: BinaryIO, element: _Element) -> list[tuple[np.dtype, tuple[float, ...]]]:
    def unpack(kind: np.dtype, count: int) -> tuple:
        if not 0 <= count <= 1 << 16 or len(data := file.read(count * kind.itemsize)) < count * kind.itemsize:
            raise element.cut_off()
        return struct.unpack(
            f"{'>' if kind.str[0] == '>' else '<'}{count}{kind.char.replace('l', 'q').replace('L', 'Q')}", data
        )

    lengths = element.length_types
    return [
        (kind, unpack(kind, unpack(lengths[name], 1)[0] if name in lengths else 1))
        for name, kind in element.types.items()
    ]


def _read_text_rows(file: BinaryIO, element: _Element) -> None:
    lines = [line for _, line in zip(range(element.count), (line for line in file if not line.isspace()))]
    if len(lines) < element.count:
        raise element.cut_off()
    try:
        if not _store_even_text_rows(element, lines):
            _store_rows(element, [_text_row(line.split(), element) for line in lines])
    except (ValueError, IndexError, OverflowError) as error:
        raise ScanError(f"is cut off or damaged in its {element.name} rows ({first_line(error)})") from error


def _store_even_text_rows(element: _Element, lines: list[bytes]) -> bool:
    """All at once, if every row's lists are as long as the first row's."""
    first = _text_row(lines[0].split(), element)
    stops = np.cumsum([len(values) + (name in element.length_types) for name, values in zip(element.types, first)])
    if element.length_types and any(len(line.split()) < stops[-1] for line in lines):
        return False
    table = np.loadtxt(io.BytesIO(b"".join(lines)), ndmin=2, usecols=range(stops[-1]), comments=None)
    for (name, kind), columns in zip(element.types.items(), np.split(table, stops[:-1], axis=1)):
        if name not in element.length_types:
            element.scalars[name] = _typed(columns[:, 0], kind)
        elif (columns[:, 0] == columns.shape[1] - 1).all():
            element.lists[name] = columns[:, 0].astype(np.int64), _typed(columns[:, 1:].ravel(), kind)
        else:
            return False
    return True


def _text_row(words: list[bytes], element: _Element) -> list[tuple[float, ...]]:
    row, at = [], 0
    for name in element.types:
        count, at = (int(words[at]), at + 1) if name in element.length_types else (1, at)
        if not 0 <= count <= len(words) - at:
            raise ValueError("a row is too short")
        row.append(tuple(map(float, words[at : at + count])))
        at += count
    return row


def _store_rows(element: _Element, rows: list[list[tuple[float, ...]]]) -> None:
    for (name, kind), cells in zip(element.types.items(), zip(*rows)):
        values = _typed(np.array([value for cell in cells for value in cell], np.float64), kind)
        if name in element.length_types:
            element.lists[name] = np.array([len(cell) for cell in cells]), values
        else:
            element.scalars[name] = values


def _typed(values: np.ndarray, kind: np.dtype) -> np.ndarray:
    """As the declared type, unless the text holds more: survey coordinates are often declared as float."""
    with warnings.catch_warnings(action="ignore"):
        typed = values.astype(kind)
        exact = np.allclose(typed, values, rtol=0, atol=1e-5 if kind.kind == "f" else 0, equal_nan=True)
    return typed if exact else values


def _texture(scan: Scan, face: _Element, corners: np.ndarray, images: list[Path | None]) -> Texture | None:
    if not images or None in images or scan.faces is None:
        return None
    polygons = (face.lists.get("vertex_indices") or face.lists["vertex_index"])[0].astype(np.int64)
    names = next(
        (pair for pair in (("texture_u", "texture_v"), ("s", "t"), ("u", "v")) if set(pair) <= set(scan.fields)), None
    )
    if "texcoord" in face.lists and (face.lists["texcoord"][0] == 2 * polygons).all():
        uv = face.lists["texcoord"][1].reshape(-1, 2)[corners]
    elif names:
        uv = np.stack([scan.fields[name] for name in names], 1)[scan.faces]
    else:
        return None
    face_image = scan.face_fields.get("texnumber", np.zeros(len(scan.faces), int))
    return Texture(tuple(texture_pixels(image) for image in images if image), face_image, uv)


def write_ply(path: Path, scan: Scan) -> None:
    """Binary, with each column in its own precision. trimesh's writer would round coordinates to float32."""
    columns = dict(zip("xyz", scan.xyz.T))
    if scan.rgb is not None:
        columns |= zip(("red", "green", "blue"), scan.rgb.T)
    if scan.normals is not None:
        columns |= zip(("nx", "ny", "nz"), scan.normals.T)
    vertices, properties = _table([*columns.items(), *scan.fields.items()], [])
    header, tables = ["ply", "format binary_little_endian 1.0", f"element vertex {len(scan)}", *properties], [vertices]
    if scan.faces is not None:
        faces, properties = _table(
            list(scan.face_fields.items()), [(" count", "u1"), ("vertex_indices", "<i4", 3)], len(scan.faces)
        )
        faces[" count"], faces["vertex_indices"] = 3, scan.faces
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices", *properties]
        tables.append(faces)
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for table in tables:
            file.write(table.data)


def _table(
    columns: list[tuple[str, np.ndarray]], leading: list[tuple], count: int | None = None
) -> tuple[np.ndarray, list[str]]:
    """Packed rows that begin with the unfilled `leading` entries, and the header's lines for the columns."""
    codes: dict[str, str] = {}
    for name, values in columns:
        word = re.sub(r"[^!-~]", "_", name)
        while word in codes or not word:
            word += "_"
        codes[word] = values.dtype.str[1:] if values.dtype.str[1:] in _NAMES else "f8"
    table = np.empty(
        len(columns[0][1]) if count is None else count, leading + [(word, f"<{code}") for word, code in codes.items()]
    )
    for word, (_, values) in zip(codes, columns):
        table[word] = values
    return table, [f"property {_NAMES.get(code, 'double')} {word}" for word, code in codes.items()]
