"""Scans from other libraries' objects, without importing those libraries."""

from typing import Any

import numpy as np

from scanseg.errors import ScanError
from scanseg.formats.arrays import scan_from_array
from scanseg.formats.companions import texture_pixels
from scanseg.scan import Scan, Texture


def scan_from_object(source: Any) -> Scan:
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "trimesh" in libraries:
        return scan_from_trimesh(source)
    if "open3d" in libraries:
        return _from_open3d(source.to_legacy() if hasattr(source, "to_legacy") else source)
    if "torch" in libraries:
        source = source.detach().cpu()
        source = source.float() if source.is_floating_point() and source.element_size() < 4 else source
    elif not isinstance(source, list | tuple) and not hasattr(source, "__array__"):
        raise ScanError(
            f"a scan must be a Scan, a path, an array, or a trimesh or Open3D object; got {type(source).__name__}"
        )
    try:
        return scan_from_array(np.asarray(source))
    except ValueError as error:
        raise ScanError("the rows of the array differ in length") from error


def scan_from_trimesh(source: Any) -> Scan:
    """A mesh, a cloud, or a scene of them with its nodes' transforms applied."""
    placed = [source.graph[node] for node in source.graph.nodes_geometry] if hasattr(source, "graph") else []
    shapes = (
        [(matrix, source.geometry[name]) for matrix, name in placed]
        if hasattr(source, "graph")
        else [(np.eye(4), source)]
    )
    shapes = [
        (matrix, shape)
        for matrix, shape in shapes
        if np.shape(getattr(shape, "vertices", ()))[1:] == (3,) and len(shape.vertices)
    ]
    if not shapes:
        raise ScanError("has no points")
    pixels: dict[int, np.ndarray] = {}
    parts = [_part(shape, _placed(np.asarray(shape.vertices), matrix), pixels) for matrix, shape in shapes]
    if len(parts) == 1:
        return parts[0]
    firsts = np.cumsum([0, *map(len, parts)])
    faces = [part.faces + first for part, first in zip(parts, firsts) if part.faces is not None]
    rgb = None
    if any(part.rgb is not None for part in parts):
        rgb = np.concatenate(
            [np.full((len(part), 3), 160, np.uint8) if part.rgb is None else part.rgb for part in parts]
        )
    xyz = np.concatenate([part.xyz for part in parts])
    texture = _joined_texture([part for part in parts if part.faces is not None])
    return Scan(xyz, rgb, np.concatenate(faces) if faces else None, texture=texture)


def _placed(xyz: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return xyz if np.array_equal(matrix, np.eye(4)) else xyz @ matrix[:3, :3].T + matrix[:3, 3]


def _part(shape: Any, xyz: np.ndarray, pixels: dict[int, np.ndarray]) -> Scan:
    faces, visual = Scan(xyz, faces=getattr(shape, "faces", None)).faces, shape.visual
    material = getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and faces is not None and np.shape(visual.uv) == (len(xyz), 2):
        if id(image) not in pixels:
            pixels[id(image)] = texture_pixels(image)
        texture = Texture(
            (pixels[id(image)],), np.zeros(len(faces), np.int32), np.asarray(visual.uv, np.float32)[faces]
        )
        return Scan(xyz, texture.vertex_colours(faces, len(xyz)), faces, texture=texture)
    if material is None:
        colours = visual.vertex_colors if visual.kind else ()
    else:
        plain = getattr(material, "baseColorFactor", None)
        colours = visual.vertex_attributes.get("color", () if plain is None else np.tile(plain, (len(xyz), 1)))
    return Scan(xyz, np.asarray(colours)[:, :3] if len(colours) == len(xyz) else None, faces)


def _joined_texture(meshes: list[Scan]) -> Texture | None:
    if all(mesh.texture is None for mesh in meshes):
        return None
    images: dict[int, np.ndarray] = {}
    face_image, corner_uv = [], []
    for mesh in meshes:
        assert mesh.faces is not None
        plain = np.full(3, 160) if mesh.rgb is None else mesh.rgb.mean(0)
        image = mesh.texture.images[0] if mesh.texture else plain.astype(np.uint8).reshape(1, 1, 3)
        images.setdefault(id(image), image)
        face_image.append(np.full(len(mesh.faces), list(images).index(id(image))))
        corner_uv.append(mesh.texture.corner_uv if mesh.texture else np.zeros((len(mesh.faces), 3, 2), np.float32))
    return Texture(tuple(images.values()), np.concatenate(face_image), np.concatenate(corner_uv))


def _from_open3d(shape: Any) -> Scan:
    is_mesh = hasattr(shape, "triangles")
    xyz, rgb = (
        np.array(values)
        for values in ((shape.vertices, shape.vertex_colors) if is_mesh else (shape.points, shape.colors))
    )
    return Scan(xyz, rgb if len(rgb) else None, np.array(shape.triangles) if is_mesh else None)
