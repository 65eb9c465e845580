"""Surface normals, of bare points and of meshes."""

import numpy as np

from scanseg.compiled import in_parallel, kernel


def point_normals(xyz: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(N, 3) float32 unit normals of either sign: the direction in which the (N, k) neighbours spread least.

    A point whose neighbours span no plane gets zeros.
    """
    normals = np.zeros((len(xyz), 3), np.float32)
    in_parallel(_point_normals, len(xyz), np.ascontiguousarray(xyz, np.float32), neighbours, normals, grain=4096)
    return normals


def face_area_vectors(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3) normals whose length is the face's area."""
    first, second, third = (xyz.take(faces[:, corner], 0) for corner in range(3))
    return np.cross(second - first, third - first) / 2


def vertex_normals(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(N, 3) float32 unit normals, weighted by face area. An unused vertex gets zeros."""
    areas = np.repeat(face_area_vectors(xyz, faces), 3, axis=0)
    sums = np.stack([np.bincount(faces.ravel(), areas[:, axis], len(xyz)) for axis in range(3)], 1)
    return (sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-30)).astype(np.float32)


@kernel
def _point_normals(start: int, stop: int, xyz: np.ndarray, neighbours: np.ndarray, normals: np.ndarray) -> None:
    share = 1.0 / (neighbours.shape[1] + 1)
    for point in range(np.uint64(start), np.uint64(stop)):
        x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for place in range(neighbours.shape[1]):
            other = np.uint32(neighbours[point, place])
            dx, dy, dz = xyz[other, 0] - xyz[point, 0], xyz[other, 1] - xyz[point, 1], xyz[other, 2] - xyz[point, 2]
            x, y, z = x + dx, y + dy, z + dz
            xx, xy, xz, yy, yz, zz = xx + dx * dx, xy + dx * dy, xz + dx * dz, yy + dy * dy, yz + dy * dz, zz + dz * dz
        xx, xy, xz = xx - x * x * share, xy - x * y * share, xz - x * z * share
        yy, yz, zz = yy - y * y * share, yz - y * z * share, zz - z * z * share
        # The adjugate's largest eigenvector is the covariance's smallest; squaring it four times isolates that one.
        xx, xy, xz, yy, yz, zz = (
            yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy,
            xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy,
        )  # fmt: skip
        if xx + yy + zz < 1e-14:
            continue
        scale = 1 / (xx + yy + zz)
        xx, xy, xz, yy, yz, zz = xx * scale, xy * scale, xz * scale, yy * scale, yz * scale, zz * scale
        for _ in range(4):
            xx, xy, xz, yy, yz, zz = (
                xx * xx + xy * xy + xz * xz, xx * xy + xy * yy + xz * yz, xx * xz + xy * yz + xz * zz,
                xy * xy + yy * yy + yz * yz, xy * xz + yy * yz + yz * zz, xz * xz + yz * yz + zz * zz,
            )  # fmt: skip
        x, y, z = (xx, xy, xz) if xx >= max(yy, zz) else (xy, yy, yz) if yy >= zz else (xz, yz, zz)
        scale = 1 / np.sqrt(x * x + y * y + z * z)
        normals[point, 0], normals[point, 1], normals[point, 2] = x * scale, y * scale, z * scale
