"""Superpoints: Felzenszwalb and Huttenlocher's graph segmentation, on normals."""

from collections.abc import Sequence

import numpy as np

from scanseg.compiled import in_parallel, kernel
from scanseg.sorting import rising_order

Scale = tuple[float, int]  # the merge threshold k, and the fewest points in a superpoint


def mesh_superpoints(xyz: np.ndarray, faces: np.ndarray, scales: Sequence[Scale]) -> np.ndarray:
    """(scales, N) ids from 0, the same partition as ScanNet's segmentator."""
    edges, weights = _mesh_edges(np.ascontiguousarray(xyz, np.float32), np.ascontiguousarray(faces, np.int64))
    return _partitions(len(xyz), edges, weights, scales)


def cloud_superpoints(
    normals: np.ndarray, neighbours: np.ndarray, scales: Sequence[Scale], colour: np.ndarray | None = None
) -> np.ndarray:
    """(scales, N) ids from 0, for points with (N, 3) normals of either sign and (N, k) int32 neighbours.

    The squared difference in the (N, 3) `colour` is added to an edge's weight, so the caller's scaling weighs it.
    """
    colour = np.zeros_like(normals) if colour is None else np.ascontiguousarray(colour, np.float32)
    return _partitions(len(normals), *_cloud_edges(normals, colour, neighbours.view(np.uint32)), scales)


def _partitions(count: int, edges: np.ndarray, weights: np.ndarray, scales: Sequence[Scale]) -> np.ndarray:
    order = rising_order(np.maximum(weights, 0).view(np.int32))  # such floats order as their bits do
    thresholds, min_sizes = np.array([k for k, _ in scales], np.float32), np.array([size for _, size in scales])
    ids = np.empty((len(scales), count), np.int32)
    in_parallel(_merge, len(scales), edges.take(order, 0), weights.take(order), thresholds, min_sizes, ids)
    return ids


@kernel
def _mesh_edges(xyz: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    normals, face_counts = np.zeros(xyz.shape, np.float32), np.zeros(len(xyz), np.float32)
    one = np.float32(1)
    for a, b, c in faces:
        ux, uy, uz = xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], xyz[b, 2] - xyz[a, 2]
        vx, vy, vz = xyz[c, 0] - xyz[a, 0], xyz[c, 1] - xyz[a, 1], xyz[c, 2] - xyz[a, 2]
        normal = (uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx)
        length = np.sqrt(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2])
        if length > 0:
            for vertex in (a, b, c):
                # A running mean, left shorter than 1 at creases: the published partitions depend on that.
                face_counts[vertex] += one
                share = one / face_counts[vertex]
                for axis in range(3):
                    normals[vertex, axis] = share * (normal[axis] / length) + (one - share) * normals[vertex, axis]
    edges, weights = np.empty((3 * len(faces), 2), np.uint32), np.empty(3 * len(faces), np.float32)
    edge = 0
    for a, b, c in faces:
        for tail, head in ((a, b), (a, c), (c, b)):
            agreement = convexity = np.float32(0)
            for axis in range(3):
                agreement += normals[tail, axis] * normals[head, axis]
                convexity += normals[head, axis] * (xyz[head, axis] - xyz[tail, axis])
            weight = one - agreement
            edges[edge, 0], edges[edge, 1], weights[edge] = tail, head, weight * weight if convexity > 0 else weight
            edge += 1
    return edges, weights


@kernel
def _cloud_edges(normals: np.ndarray, colour: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours` is unsigned, as are the indices below, which spares Numba a check for negative ones."""
    edges, weights = np.empty((neighbours.size, 2), np.uint32), np.empty(neighbours.size, np.float32)
    edge = np.uint64(0)
    for tail in range(np.uint32(len(neighbours))):
        for place in range(neighbours.shape[1]):
            head, mutual = neighbours[tail, place], False
            for back in range(neighbours.shape[1]):
                mutual |= neighbours[head, back] == tail
            edges[edge, 0], edges[edge, 1] = tail, head
            edge += np.uint64((tail < head) | (not mutual))
    for row in range(edge):
        tail, head = edges[row, 0], edges[row, 1]
        agreement = contrast = np.float32(0)
        for axis in range(3):
            agreement += normals[tail, axis] * normals[head, axis]
            contrast += (colour[tail, axis] - colour[head, axis]) ** 2
        weights[row] = 1 - abs(agreement) + contrast
    return edges[:edge], weights[:edge]


@kernel
def _root(parent: np.ndarray, point: np.uint32) -> np.uint32:
    while parent[point] != parent[parent[point]]:
        parent[point] = parent[parent[point]]
        point = parent[point]
    return parent[point]


@kernel
def _merge(
    start: int,
    stop: int,
    edges: np.ndarray,
    weights: np.ndarray,
    thresholds: np.ndarray,
    min_sizes: np.ndarray,
    ids: np.ndarray,
) -> None:
    count = ids.shape[1]
    for scale in range(start, stop):
        parent, size = np.arange(count).astype(np.uint32), np.ones(count, np.int32)
        limit = np.full(count, thresholds[scale])
        open_edges, open_count = np.arange(len(edges)).astype(np.uint32), len(edges)
        for absorbing_small in (False, True):
            visited, open_count = open_count, 0
            for edge in open_edges[:visited]:
                a, b = _root(parent, edges[edge, 0]), _root(parent, edges[edge, 1])
                if a == b:
                    continue
                small = min(size[a], size[b]) < min_sizes[scale]
                if small if absorbing_small else weights[edge] <= min(limit[a], limit[b]):
                    a, b = (a, b) if size[a] >= size[b] else (b, a)
                    parent[b] = a
                    size[a] += size[b]
                    limit[a] = weights[edge] + thresholds[scale] / np.float32(size[a])
                else:
                    open_edges[open_count] = edge
                    open_count += small
        id_of_root, used = np.full(count, -1, np.int32), 0
        for point in range(count):
            root = _root(parent, np.uint32(point))
            if id_of_root[root] < 0:
                id_of_root[root] = used
                used += 1
            ids[scale, point] = id_of_root[root]
