"""ScanNet v2 and ScanNet200, as they are downloaded."""

import csv
import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from scanseg.classes import SCANNET200_IDS, SCANNET_IDS
from scanseg.datasets.base import Example
from scanseg.datasets.prepared import Source
from scanseg.errors import ScanError, first_line, naming
from scanseg.formats import read
from scanseg.inputs import with_mesh_geometry
from scanseg.objects import SURFACES, Labels
from scanseg.scan import Scan

LABEL_TABLE = "scannetv2-labels.combined.tsv"
MESH = "_vh_clean_2.ply"
VERTEX_LABELS = "_vh_clean_2.labels.ply"
GROUPS = ".aggregation.json"
SEGMENTS = "_vh_clean_2.0.010000.segs.json"
_NYU_SURFACES = {1: "wall", 2: "floor", 22: "ceiling"}


@dataclass(frozen=True)
class _Category:
    id: int
    nyu40: int


def scannet_source(folder: Path, kind: str, label_table: Path | None) -> Source:
    """`folder` holds `scans` and perhaps `scans_test`, or is one of them."""
    meshes = sorted(path for depth in ("*/", "*/*/") for path in folder.glob(f"{depth}scene*{MESH}"))
    if not meshes:
        raise ScanError(f"{folder}: holds no ScanNet scan, such as scans/scene0000_00/scene0000_00{MESH}")
    label_table = label_table or next(
        (path for base in (folder, folder.resolve().parent) if (path := base / LABEL_TABLE).exists()), None
    )
    stems = {path.name.removesuffix(MESH): path.with_name(path.name.removesuffix(MESH)) for path in meshes}
    files = {
        name: [Path(f"{stem}{ending}") for ending in (MESH, VERTEX_LABELS, GROUPS, SEGMENTS, ".txt")]
        for name, stem in stems.items()
    }
    if label_table is None and any(paths[2].exists() for paths in files.values()):
        raise ScanError(f"{folder}: {LABEL_TABLE} is not in it or beside it; give its path with --label-table")
    load = partial(_load, kind, stems, _read_table(label_table) if label_table else {})
    return Source(kind, tuple(SCANNET_IDS if kind == "scannet" else SCANNET200_IDS), files, load)


def _read_table(path: Path) -> dict[str, _Category]:
    with naming(path), path.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        try:
            return {
                row["raw_category"]: _Category(int(row["id"]), int(row["nyu40id"] or 0))
                for row in csv.DictReader(lines, delimiter="\t")
            }
        except (KeyError, ValueError, TypeError) as error:
            raise ScanError(f"is not ScanNet's label table ({first_line(error)})") from error


def _load(kind: str, stems: dict[str, Path], table: dict[str, _Category], name: str) -> Example:
    stem = stems[name]
    mesh = read(f"{stem}{MESH}")
    scan = Scan(mesh.xyz, mesh.rgb, mesh.faces)
    try:
        labels = _labels(kind, stem, table, len(scan))
        if (
            kind == "scannet200"
            and (matrix := _alignment(Path(f"{stem}.txt"), required=labels is not None)) is not None
        ):
            # Superpoints are found on the raw mesh, before it is aligned.
            scan = with_mesh_geometry(scan, normals=False)
            scan = replace(scan, xyz=(scan.xyz @ matrix[:3, :3].T + matrix[:3, 3]).astype(np.float32))
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise ScanError(f"{name}: its label files are damaged ({first_line(error)})") from error
    return Example(name, scan, labels)


def _alignment(path: Path, required: bool) -> np.ndarray | None:
    """The test scans have none."""
    lines = path.read_text(encoding="utf-8").splitlines() if required or path.exists() else []
    found = [line.partition("=")[2].split() for line in lines if line.startswith("axisAlignment")]
    return np.array(found[0], np.float64).reshape(4, 4) if found else None


def _labels(kind: str, stem: Path, table: dict[str, _Category], count: int) -> Labels | None:
    groups_path, vertex_path = Path(f"{stem}{GROUPS}"), Path(f"{stem}{VERTEX_LABELS}")
    if not groups_path.exists() and not vertex_path.exists() and not Path(f"{stem}{SEGMENTS}").exists():
        return None
    groups = json.loads(groups_path.read_bytes())["segGroups"]
    segment = np.array(json.loads(Path(f"{stem}{SEGMENTS}").read_bytes())["segIndices"], np.int64)
    if len(segment) != count:
        raise ValueError(f"{len(segment):,} segment ids for {count:,} vertices")
    half = len(groups) // 2
    if [group["segments"] for group in groups[:half]] == [group["segments"] for group in groups[half:]]:
        groups = groups[:half]  # scene0217_00 lists its groups twice

    ids = list((SCANNET_IDS if kind == "scannet" else SCANNET200_IDS).values())
    vertex_nyu40 = read(vertex_path).fields["label"] if kind == "scannet" and vertex_path.exists() else None
    instance, classes, surface = np.full(count, -1), np.full(count, -1), np.zeros(count, np.uint8)
    for number, group in enumerate(groups):
        category, members = table.get(group["label"], _Category(0, 0)), np.isin(segment, group["segments"])
        surface[members] = SURFACES.index(_NYU_SURFACES.get(category.nyu40, "other"))
        if members.any() and (kind == "scannet200" or category.nyu40 not in (1, 2)):
            nyu40 = category.nyu40 if vertex_nyu40 is None else np.bincount(vertex_nyu40[members]).argmax()
            own_id = int(nyu40) if kind == "scannet" else category.id
            instance[members], classes[members] = number, ids.index(own_id) if own_id in ids else -1
    return Labels.from_points(instance, classes, surface)
