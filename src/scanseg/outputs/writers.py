"""Each file that a result can be saved as."""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError
from scanseg.formats.labels import PREFIX, input_label_names
from scanseg.formats.las import LasRecords, write_las
from scanseg.formats.ply import write_ply
from scanseg.scan import Scan
from scanseg.segmentation import Segmentation
from scanseg.viewer.palette import id_colours
from scanseg.viewer.picture import draw_result

EXTRAS = ("csv", "glb", "objects")
Writer = Callable[[Path], None]


def check_extras(extras: Iterable[str]) -> None:
    if unknown := set(extras) - set(EXTRAS):
        raise ScanError(f"there is no extra output {unknown.pop()!r}; choose from {', '.join(EXTRAS)}")


def scan_suffix(source: Path | None) -> str:
    return source.suffix.lower() if source and source.suffix.lower() in (".las", ".laz") else ".ply"


def writers(result: Segmentation, name: str, extras: Iterable[str]) -> dict[str, Writer]:
    """By path within the output folder. The labelled scan is first."""
    suffix = scan_suffix(result.scan.path) if isinstance(result.scan.native, LasRecords) else ".ply"
    files: dict[str, Writer] = {
        f"{name}{suffix}": partial(_write_labelled, result),
        f"{name}.png": lambda path: draw_result(result).save(path, compress_level=2),
    }
    if "csv" in extras:
        files[f"{name}.objects.csv"] = partial(_write_inventory, result)
    if "glb" in extras:
        files[f"{name}.objects.glb"] = partial(_write_coloured, result)
    if "objects" in extras:
        loaded = replace(
            result.scan, fields={key: values for key, values in result.scan.fields.items() if values.ndim == 1}
        )
        for index, obj in enumerate(result.objects):
            word = re.sub(r"[^\w-]+", "_", obj.label)[:40]
            files[f"{name}.objects/{index:03}_{word}.ply"] = partial(_write_object, result, loaded, index)
    return files


def _write_labelled(result: Segmentation, path: Path) -> None:
    scan, scores = result.scan, np.array([*(obj.score for obj in result.objects), 0], np.float32)
    labels = {
        "instance": result.instance_ids.astype(np.int32, copy=False),
        "class": result.class_ids,
        "score": scores[result.instance_ids],
    }
    if result.surface_ids is not None:
        labels["surface"] = result.surface_ids.astype(np.uint8)
    added, renamed = {PREFIX + name: values for name, values in labels.items()}, input_label_names(scan.fields)
    if path.suffix != ".ply":
        write_las(path, scan.native, renamed, added)
        return
    fields = {renamed.get(name, name): values for name, values in scan.fields.items()}
    face_fields = {
        "input_instance" if name == "instance" else name: values for name, values in scan.face_fields.items()
    }
    if result.face_ids is not None:
        face_fields["instance"] = result.face_ids.astype(np.int32)
    write_ply(path, replace(scan, fields=fields | added, face_fields=face_fields))


def _write_object(result: Segmentation, scan: Scan, index: int, path: Path) -> None:
    rows, faces = result.objects[index].indices, None
    if scan.faces is not None:
        own = scan.faces[result.face_ids == index]
        rows = np.union1d(rows, own)
        faces = np.searchsorted(rows, own)
    write_ply(path, replace(scan.take(rows), faces=faces))


def _write_coloured(result: Segmentation, path: Path) -> None:
    from scanseg.formats.gltf import write_glb

    xyz, ids, faces = result.frame.to_canonical(result.scan.xyz), result.instance_ids, result.scan.faces
    if (
        faces is not None and result.face_ids is not None
    ):  # a vertex for each object that meets there keeps borders sharp
        span = len(result.objects) + 1
        usable = np.isfinite(xyz).all(1)[faces].all(1)
        pairs, corner = np.unique(faces[usable] * span + result.face_ids[usable, None] + 1, return_inverse=True)
        write_glb(path, xyz[pairs // span], id_colours(pairs % span - 1), corner.reshape(-1, 3))
    else:
        finite = np.isfinite(xyz).all(1)
        write_glb(path, xyz[finite], id_colours(ids[finite]), None)


def _write_inventory(result: Segmentation, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark makes Excel read UTF-8
        table = csv.writer(file)
        columns = (
            "id class score points centre_x centre_y centre_z length width height units length_x length_y length_z"
        )
        table.writerow(columns.split())
        for index, obj in enumerate(result.objects):
            label = (
                "'" + obj.label if obj.label.lstrip().startswith(("=", "+", "-", "@")) else obj.label
            )  # not a formula
            place = np.round([*obj.box.centre, *obj.box.size], 4).tolist()
            table.writerow(
                [
                    index,
                    label,
                    round(obj.score, 3),
                    len(obj.indices),
                    *place,
                    result.frame.units,
                    *obj.box.rotation[:, 0].round(5).tolist(),
                ]
            )
