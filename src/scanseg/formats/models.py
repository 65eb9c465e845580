"""CAD models, as the simulator needs them: triangles with one colour each."""

from pathlib import Path

import numpy as np

from scanseg.errors import ScanError, first_line
from scanseg.geometry.frame import METRES_PER_UNIT, parse_units, parse_up, upright

MODEL_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".glb", ".gltf")


def read_model(path: Path, up: str, units: str) -> tuple[np.ndarray, np.ndarray]:
    """(F, 3, 3) triangles in metres with z up, and (F, 4) colours. `up="auto"` means y for glTF and z otherwise."""
    import trimesh

    try:
        mesh = trimesh.load_mesh(path, process=False, skip_materials=True)
        triangles, visual = np.asarray(mesh.triangles), mesh.visual
    except Exception as error:
        raise ScanError(f"cannot be read as a mesh ({first_line(error)})") from error
    if len(triangles) == 0 or not np.isfinite(triangles).all():
        raise ScanError("has no faces, or has coordinates that are not finite")
    if up == "auto":
        up = "y" if path.suffix.lower() in (".glb", ".gltf") else "z"
    rgba = visual.face_colors if isinstance(visual, trimesh.visual.ColorVisuals) else np.full((len(triangles), 4), 255)
    return triangles @ upright(parse_up(up)).T * METRES_PER_UNIT[parse_units(units)], np.asarray(rgba)
