"""Fusing depth rays in a signed distance volume, as scanning apps do.

This is what makes a real scan blobby: thin things swell or vanish, and things that nearly touch grow together.
"""

from dataclasses import dataclass

import numpy as np

from scanseg.compiled import kernel


@dataclass(frozen=True)
class Fusion:
    voxel: float  # metres
    band: float  # metres before and behind its return that a ray writes to
    blur_passes: int
    least_weight: float  # in rays; where a voxel had fewer, the surface has a hole


def fused_surface(
    returns: np.ndarray, directions: np.ndarray, slants: np.ndarray, fusion: Fusion
) -> tuple[np.ndarray, np.ndarray]:
    """(M, 3) points of the surface, and for each the nearest of the (N, 3) returns.

    `directions` are the rays' unit vectors, and `slants` the cosines at which they met a surface.
    """
    by_axis, margin = np.ascontiguousarray(returns.T), fusion.band + 4 * fusion.voxel
    origin = by_axis.min(1) - np.float32(margin)
    shape = ((by_axis.max(1) + margin - origin) / fusion.voxel).astype(int)
    places = (returns - origin) / np.float32(fusion.voxel)
    volume, returned = np.zeros((*shape, 2), np.float32), np.zeros(shape, np.int32)
    _integrate(volume, returned, places, directions, slants, round(fusion.band / fusion.voxel))
    for _ in range(fusion.blur_passes):
        for axis in range(3):
            _blur(volume.reshape(shape[:axis].prod(), shape[axis], -1))
    xyz, nearest = _zero_crossings(volume, returned, places, fusion.least_weight)
    return xyz * np.float32(fusion.voxel) + origin, nearest


@kernel
def _integrate(
    volume: np.ndarray, returned: np.ndarray, places: np.ndarray, directions: np.ndarray, slants: np.ndarray, band: int
) -> None:
    """Sum distances and weights in `volume`, and note in `returned` one ray, counted from 1, that ended in a voxel."""
    for ray in range(len(places)):
        (x, y, z), (dx, dy, dz) = places[ray], directions[ray]
        returned[int(x), int(y), int(z)] = ray + 1
        for step in range(-band, band + 1):
            i, j, k = int(x + step * dx), int(y + step * dy), int(z + step * dz)
            ahead = (x - i - 0.5) * dx + (y - j - 0.5) * dy + (z - k - 0.5) * dz
            volume[i, j, k, 0] += ahead * max(slants[ray], 0.3)
            volume[i, j, k, 1] += 1


@kernel
def _blur(values: np.ndarray) -> None:
    """In place, along the middle one of three axes."""
    before = np.empty(values.shape[2], np.float32)
    for outer in range(values.shape[0]):
        before[:] = 0
        for middle in range(values.shape[1] - 1):
            for inner in range(values.shape[2]):
                own = values[outer, middle, inner]
                beside = before[inner] + values[outer, middle + 1, inner]
                values[outer, middle, inner], before[inner] = np.float32(0.6) * own + np.float32(0.2) * beside, own


@kernel
def _zero_crossings(
    volume: np.ndarray, returned: np.ndarray, places: np.ndarray, least_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where the distance changes sign between neighbouring voxels. A crossing far from any return is no surface."""
    xyz, nearest, count = np.empty((4 * len(places), 3), np.float32), np.empty(4 * len(places), np.int32), 0
    for i in range(1, returned.shape[0] - 2):
        for j in range(1, returned.shape[1] - 2):
            for k in range(1, returned.shape[2] - 2):
                if volume[i, j, k, 1] < least_weight:
                    continue
                for di, dj, dk in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
                    total, weight = volume[i + di, j + dj, k + dk, 0], volume[i + di, j + dj, k + dk, 1]
                    if weight < least_weight or (total > 0) == (volume[i, j, k, 0] > 0) or count == len(xyz):
                        continue
                    own = volume[i, j, k, 0] / volume[i, j, k, 1]
                    share = own / (own - total / weight)
                    x, y, z = i + 0.5 + share * di, j + 0.5 + share * dj, k + 0.5 + share * dk
                    xyz[count, 0], xyz[count, 1], xyz[count, 2] = x, y, z
                    nearest[count] = _nearest_return(returned, places, x, y, z)
                    count += nearest[count] >= 0
    return xyz[:count], nearest[:count]


@kernel
def _nearest_return(returned: np.ndarray, places: np.ndarray, x: float, y: float, z: float) -> int:
    nearest, least = -1, np.inf
    for i in range(int(x) - 1, int(x) + 2):
        for j in range(int(y) - 1, int(y) + 2):
            for k in range(int(z) - 1, int(z) + 2):
                ray = returned[i, j, k] - 1
                if ray >= 0:
                    distance = (places[ray, 0] - x) ** 2 + (places[ray, 1] - y) ** 2 + (places[ray, 2] - z) ** 2
                    if distance < least:
                        nearest, least = ray, distance
    return nearest
