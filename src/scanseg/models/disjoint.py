"""From overlapping candidates to disjoint objects."""

import numpy as np

from scanseg.compiled import kernel
from scanseg.geometry.cells import group_bounds
from scanseg.inputs import Scene
from scanseg.models.ranking import Ranked

LEAST_KEPT = 0.5  # of its mask, after better objects have taken theirs
TOUCHING = 0.3  # metres between parts of one object
LEAST_PART = 0.3  # of the largest part's size; a smaller part that touches nothing is a stray


def disjoint_objects(ranked: Ranked, scene: Scene) -> tuple[np.ndarray, list[int]]:
    """The (M,) object of each superpoint, or -1, and each object's row in `ranked`.

    Better objects choose first, so a higher threshold only ever removes objects.
    """
    sizes = np.bincount(scene.superpoints[0])
    bounds = group_bounds(scene.xyz, scene.superpoints[0], len(sizes))
    owner, rows, masks = np.full(len(sizes), -1), list[int](), ranked.masks
    for row in np.sort(np.unique(ranked.queries, return_index=True)[1]):  # each query under its best class
        free = np.flatnonzero(masks[row] & (owner < 0))
        if sizes[free].sum() > LEAST_KEPT * sizes[masks[row]].sum():
            part = _parts(bounds[free])
            part_size = np.bincount(part, sizes[free])
            owner[free[part_size[part] >= LEAST_PART * part_size.max()]] = len(rows)
            rows.append(int(row))
    return owner, rows


@kernel
def _parts(bounds: np.ndarray) -> np.ndarray:
    """Number the groups of boxes that touch, by flooding."""
    part, queue = np.full(len(bounds), -1), np.arange(len(bounds))
    reached = parts = 0  # queue[:reached] have a part
    for visited in range(len(bounds)):
        if visited == reached:
            part[queue[reached]], reached, parts = parts, reached + 1, parts + 1
        box = queue[visited]
        for place in range(reached, len(bounds)):
            other, gap = queue[place], 0.0
            for axis in range(3):
                gap = max(gap, bounds[box, axis] + bounds[other, 3 + axis], bounds[other, axis] + bounds[box, 3 + axis])
            if gap < TOUCHING:
                part[other], queue[place], queue[reached] = part[box], queue[reached], other
                reached += 1
    return part
