"""Joining the objects of overlapping tiles, so that one across a seam comes out whole and once."""

from dataclasses import dataclass

import numpy as np

SAME_OBJECT = 0.4  # the share of its points that a second sighting has in common with the first
SAME_CUT_OBJECT = 0.15  # less will do if a tile's edge cut either short


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object as one tile saw it."""

    rows: np.ndarray
    label: int
    score: float
    is_cut: bool  # it reaches the tile's outer edge


def join_sightings(sightings: list[Sighting], point_count: int) -> tuple[np.ndarray, list[Sighting]]:
    """The (N,) object of each point, or -1, and the best sighting of each object, by falling score."""
    owner = np.full(point_count, -1, np.int32)
    firsts: list[Sighting] = []
    merged_into: list[int] = []
    for sighting in sorted(sightings, key=lambda seen: (seen.is_cut, -seen.score)):
        current = owner[sighting.rows]
        free = sighting.rows[current < 0]
        others, shared = np.unique(current[current >= 0], return_counts=True)
        same = [
            int(other)
            for other, count in zip(others, shared)
            if sighting.is_cut
            and firsts[other].label == sighting.label
            and count
            > (SAME_CUT_OBJECT if firsts[other].is_cut else SAME_OBJECT) * min(len(current), len(firsts[other].rows))
        ]
        if same:
            roots = sorted({_root(merged_into, other) for other in same if firsts[other].is_cut} or {same[0]})
            owner[free] = roots[0]
            for root in roots:
                merged_into[root] = roots[0]
        elif len(free) > (1 - SAME_OBJECT) * len(current):
            owner[free] = len(firsts)
            merged_into.append(len(firsts))
            firsts.append(sighting)
    kept = sorted((i for i, root in enumerate(merged_into) if root == i), key=lambda i: -firsts[i].score)
    number = {root: place for place, root in enumerate(kept)}
    renumbered = np.array([*(number[_root(merged_into, i)] for i in range(len(firsts))), -1], np.int32)
    return renumbered[owner], [firsts[i] for i in kept]


def _root(merged_into: list[int], index: int) -> int:
    while merged_into[index] != index:
        index = merged_into[index]
    return index
