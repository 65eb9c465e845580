"""CAD models, as the simulator needs them: triangles with one colour each."""

from pathlib import Path

import numpy as np

from scanseg.errors import ScanError, first_line
from scanseg.formats import SCAN_SUFFIXES, read
from scanseg.formats.foreign import scan_from_trimesh
from scanseg.formats.ply import face_colours
from scanseg.geometry.frame import METRES_PER_UNIT, parse_units, parse_up, upright

MODEL_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".glb", ".gltf")


def read_model(path: Path, up: str, units: str) -> tuple[np.ndarray, np.ndarray]:
    """(F, 3, 3) triangles in metres with z up, and (F, 3 or 4) colours. `up="auto"` is y for glTF, else z."""
    if path.suffix.lower() in SCAN_SUFFIXES:
        mesh = read(path)
    else:
        import trimesh

        try:
            mesh = scan_from_trimesh(trimesh.load_mesh(path, process=False))
        except Exception as error:
            raise ScanError(f"cannot be read as a mesh ({first_line(error)})") from error
    if mesh.faces is None or not np.isfinite(mesh.xyz).all():
        raise ScanError("has no faces, or has coordinates that are not finite")
    if (colours := face_colours(mesh)) is None:
        colours = np.full((len(mesh.faces), 3), 160) if mesh.rgb is None else mesh.rgb[mesh.faces].mean(1)
    rotation = upright(parse_up((mesh.up or "z") if up == "auto" else up))
    xyz = (mesh.xyz - mesh.xyz[0]) @ rotation.T * METRES_PER_UNIT[parse_units(units)]
    return xyz[mesh.faces], colours
