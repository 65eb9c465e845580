"""The .pth files of the authors' preparation scripts. Their names are alike, so the user states the layout."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from scanseg.classes import S3DIS_CLASSES, SCANNET200_CLASSES, SCANNET_CLASSES
from scanseg.datasets.base import Example
from scanseg.datasets.prepared import Source
from scanseg.datasets.s3dis import area_splits
from scanseg.errors import ScanError, naming
from scanseg.formats.pickles import read_pickle
from scanseg.objects import SURFACES, Labels
from scanseg.scan import Scan

ENDING = "_inst_nostuff.pth"


@dataclass(frozen=True)
class Layout:
    """A tuple of xyz, rgb, `scales` of superpoints, then semantic and instance labels, then `extras` unused items."""

    kind: str
    classes: tuple[str, ...]
    scales: int
    extras: int = 0


LAYOUTS = {
    "spformer-pth": Layout("scannet", SCANNET_CLASSES, 1),
    "maft-pth": Layout("scannet", SCANNET_CLASSES, 1),
    "msta3d-pth": Layout("scannet", SCANNET_CLASSES, 2),
    "msta3d-scannet200-pth": Layout("scannet200", SCANNET200_CLASSES, 2),
    "msta3d-s3dis-pth": Layout("s3dis", S3DIS_CLASSES, 0),
    "softgroup-s3dis-pth": Layout("s3dis", S3DIS_CLASSES, 0, 2),
}


def authors_source(folder: Path, layout_name: str, held_out_area: int) -> Source:
    layout = LAYOUTS[layout_name]
    paths = sorted(path for depth in ("", "*/") for path in folder.glob(f"{depth}[!.]*{ENDING}"))
    if not paths:
        raise ScanError(f"{folder}: holds no *{ENDING} file")
    files, splits = {}, dict[str, list[str]]()
    for path in paths:
        name = path.name.removesuffix(ENDING)
        beside = [
            path.with_name(f"{name}_normals.pth"),
            *(path.parent.parent / f"superpoints_{scale}/{name}.pth" for scale in "hl"),
        ]
        files[name] = [path, *beside]
        if path.parent.name in ("train", "val", "test"):
            splits.setdefault(path.parent.name, []).append(name)
    splits = area_splits(files, held_out_area) if layout.kind == "s3dis" else splits
    return Source(layout.kind, layout.classes, files, partial(_load, layout_name, files), splits)


def _load(layout_name: str, files: dict[str, list[Path]], name: str) -> Example:
    layout, (path, normals_path, *superpoint_paths) = LAYOUTS[layout_name], files[name]
    with naming(path):
        items, unlabelled = read_pickle(path), 2 + layout.scales
        if not isinstance(items, tuple | list) or len(items) not in (unlabelled, unlabelled + 2 + layout.extras):
            raise ScanError(f"is not in the {layout_name} layout, which has {unlabelled + 2 + layout.extras} items")
        xyz, rgb, *columns = (np.asarray(item) for item in items[: unlabelled + 2])
        if any(column.shape != xyz.shape[:1] for column in columns):
            raise ScanError(f"is not in the {layout_name} layout: its items differ in length")
        superpoints = columns[: layout.scales] or [
            np.asarray(read_pickle(file)) for file in superpoint_paths if file.exists()
        ]
        rgb = (
            np.rint((rgb + 1) * 127.5 if rgb.max(initial=0) <= 1.001 and rgb.dtype.kind == "f" else rgb)
            .clip(0, 255)
            .astype(np.uint8)
        )
        normals = np.asarray(read_pickle(normals_path)) if normals_path.exists() else None
        scan = Scan(
            xyz, rgb, normals=normals, superpoints=np.stack(superpoints).astype(np.int64) if superpoints else None
        )
        if len(items) == unlabelled:
            return Example(name, scan, None)
        semantic, instance = (column.astype(np.int64) for column in columns[-2:])
        stuff = 0 if layout.kind == "s3dis" else 2  # wall and floor come first
        if semantic.max() - stuff >= len(layout.classes):
            raise ScanError(f"is not in the {layout_name} layout: it has class {semantic.max()}")
        surface = np.select([semantic == 0, semantic == 1], [SURFACES.index("wall"), SURFACES.index("floor")]).astype(
            np.uint8
        )
        return Example(name, scan, Labels.from_points(instance, semantic - stuff, surface if stuff else None))
