"""Points on the faces of a mesh that is too coarse to stand for its surface."""

from dataclasses import dataclass

import numpy as np

from scanseg.compiled import kernel
from scanseg.errors import ScanError
from scanseg.geometry.normals import face_area_vectors
from scanseg.scan import Scan

MOST_SAMPLES = 60_000_000
_GOLDEN_STEPS = np.array([0.7548776662466927, 0.5698402909980532])  # the R2 sequence: even, and repeatable


@dataclass(frozen=True, eq=False)
class FaceSamples:
    xyz: np.ndarray  # (n, 3) float32
    rgb: np.ndarray | None
    face: np.ndarray  # (n,)


def spread_rows(count: int, most: int) -> np.ndarray:
    """At most `most` rising rows. Their irregular strides cannot fall in step with an organised cloud's."""
    if count <= most:
        return np.arange(count)
    starts = np.arange(most + 1) * count // most
    return starts[:-1] + (np.arange(most) * _GOLDEN_STEPS[0] % 1 * np.diff(starts)).astype(np.int64)


def without_outliers(xyz: np.ndarray) -> np.ndarray:
    """(N,) mask of the finite points that are not far from the rest, for points centred on the origin."""
    distance = np.sqrt(np.einsum("ij,ij->i", xyz, xyz))
    finite = np.isfinite(distance)
    return distance <= 3 * np.quantile(distance[finite], 0.9) if finite.any() else finite


def sample_faces(xyz: np.ndarray, mesh: Scan, spacing: float) -> FaceSamples:
    """At least one point on each face, and about one for each spacing² of area. `xyz` replaces the mesh's own."""
    assert mesh.faces is not None
    with np.errstate(all="ignore"):
        areas = np.linalg.norm(face_area_vectors(xyz, mesh.faces), axis=1).astype(np.float64)
    counts = np.where(np.isfinite(areas), np.ceil(areas / spacing**2).clip(1), 0)
    if counts.sum() > max(MOST_SAMPLES, 2 * len(counts)):
        area, limit = np.nansum(areas), MOST_SAMPLES * spacing**2
        raise ScanError(f"the mesh covers {area:,.0f} square metres, past the limit of {limit:,.0f}; check --units")
    counts, rgb = counts.astype(np.int64), None
    face = np.repeat(np.arange(len(counts)), counts)

    def blend(values: np.ndarray, corners: np.ndarray = mesh.faces) -> np.ndarray:
        return _blend(np.ascontiguousarray(values, np.float32), np.ascontiguousarray(corners, np.int64), counts)

    if mesh.texture is not None:
        corner_uv = mesh.texture.corner_uv.reshape(-1, 2)
        rgb = mesh.texture.colour_at(face, blend(corner_uv, np.arange(len(corner_uv)).reshape(-1, 3)))
    elif mesh.rgb is not None:
        rgb = blend(mesh.rgb).round().astype(np.uint8)
    return FaceSamples(blend(xyz), rgb, face)


@kernel
def _blend(values: np.ndarray, corners: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The (n, D) values at each face's samples, from the rows of `values` at its (F, 3) corners."""
    out, row = np.empty((counts.sum(), values.shape[1]), np.float32), 0
    for face in range(len(corners)):
        a, b, c = corners[face, 0], corners[face, 1], corners[face, 2]
        for place in range(counts[face]):
            u, v = 1 / 3 + place * _GOLDEN_STEPS[0], 1 / 3 + place * _GOLDEN_STEPS[1]
            u, v = u - np.floor(u), v - np.floor(v)
            if u + v > 1:  # the square's other half folds onto the triangle
                u, v = 1 - u, 1 - v
            for axis in range(values.shape[1]):
                out[row, axis] = (1 - u - v) * values[a, axis] + u * values[b, axis] + v * values[c, axis]
            row += 1
    return out


def with_face_samples(xyz: np.ndarray, mesh: Scan, spacing: float) -> tuple[Scan, np.ndarray]:
    """A bare cloud of the vertices followed by samples of the faces, and the face of each sample."""
    samples = sample_faces(xyz, mesh, spacing)
    rgb = None if mesh.rgb is None or samples.rgb is None else np.concatenate([mesh.rgb, samples.rgb])
    return Scan(np.concatenate([xyz, samples.xyz]), rgb), samples.face
