"""Wavefront OBJ. Read here because trimesh splits and drops vertices, and a result needs one id for each `v` line."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError, first_line
from scanseg.formats.columns import fan_corners
from scanseg.formats.companions import find_companion, texture_pixels
from scanseg.scan import Scan, Texture

_MAP_OPTIONS = re.compile(r"^(?:-\w+(?:\s+(?:[-+.\d]+|on|off)(?=\s))*\s+)*")


def read_obj(path: Path) -> Scan:
    text = "\n" + path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", " ")
    if not (vertex_lines := _statements("v", text)):
        raise ScanError("has no points: there is no `v` line")
    try:
        scan, polygons = _vertices(vertex_lines), _statements("f", text)
        if not polygons:
            return scan
        counts = np.array([len(polygon.split()) for polygon in polygons])
        if counts[-1] < 3 and not text.endswith("\n"):  # whole files may hold such faces too
            raise ValueError("the last face has fewer than three corners")
        words, corners = " ".join(polygons), fan_corners(counts)
        scan = replace(scan, faces=_indices(re.sub(r"/\S*", "", words), "v", text, counts)[corners])
        texture = _texture(path, text, words, counts, corners)
    except (ValueError, IndexError, OverflowError, ScanError) as error:
        raise ScanError(f"is cut off or damaged ({first_line(error)})") from error
    if texture is None or scan.faces is None:
        return scan
    return replace(scan, texture=texture, rgb=texture.vertex_colours(scan.faces, len(scan)))


def _pattern(keywords: str) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]*{keywords}[ \t]+([^\n#]*)")


def _statements(keyword: str, text: str) -> list[str]:
    return _pattern(keyword).findall(text)


def _numbers(lines: list[str], columns: int) -> np.ndarray:
    return np.loadtxt(io.StringIO("\n".join(lines)), ndmin=2, usecols=range(columns))


def _vertices(lines: list[str]) -> Scan:
    coloured = len(lines[0].split()) >= 6 and all(len(line.split()) >= 6 for line in lines)
    table = _numbers(lines, 6 if coloured else 3)
    return Scan(table[:, :3], table[:, 3:] if coloured else None)


def _indices(words: str, keyword: str, text: str, counts: np.ndarray) -> np.ndarray:
    """From 0. A negative index counts back from the last `keyword` line before its face."""
    indices = np.array(words.split(), np.int64)
    if indices.min() >= 0:
        return indices - 1
    is_face = np.array([found == "f" for found, _ in _pattern(f"({keyword}|f)").findall(text)])
    return np.where(indices < 0, indices + np.repeat(np.cumsum(~is_face)[is_face], counts), indices - 1)


def _texture(path: Path, text: str, words: str, counts: np.ndarray, corners: np.ndarray) -> Texture | None:
    maps = {}
    for library in filter(None, (find_companion(path, name.strip()) for name in _statements("mtllib", text))):
        for material in re.split(
            r"\n\s*newmtl[ \t]+", "\n" + library.read_text(encoding="utf-8-sig", errors="replace")
        )[1:]:
            for line in _statements("map_Kd", material)[:1]:
                maps[material.partition("\n")[0].strip()] = find_companion(path, _MAP_OPTIONS.sub("", line.strip()))
    files, uv_lines = list(dict.fromkeys(filter(None, maps.values()))), _statements("vt", text)
    if not files or not uv_lines:
        return None
    numbers = {name: files.index(file) for name, file in maps.items() if file}
    image, polygon_image = 0, []
    for keyword, rest in _pattern("(usemtl|f)").findall(text):
        if keyword == "f":
            polygon_image.append(image)
        else:
            image = numbers.get(rest.strip(), len(files))
    uv_words = " ".join(word or "1" for word in re.findall(r"[^\s/]+(?:/(-?\d*)\S*)?", words))
    uv = _numbers(uv_lines, 2)[_indices(uv_words, "vt", text, counts)[corners]]
    images = (*map(texture_pixels, files), np.full((1, 1, 3), 160, np.uint8))  # the last is for faces without one
    return Texture(images, np.repeat(polygon_image, (counts - 2).clip(0)), uv.astype(np.float32))
