"""A result's JSON: its objects, how they were found, and checksums that show whether its files have been edited."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scanseg.errors import ScanError, first_line, naming
from scanseg.formats import read
from scanseg.formats.labels import LABEL_NAMES, PREFIX, label_field
from scanseg.geometry.cells import group_members
from scanseg.geometry.frame import Frame, parse_units
from scanseg.objects import SURFACES, Box, Object
from scanseg.segmentation import Segmentation

FORMAT_VERSION = 1
Record = dict[str, Any]


def record_text(result: Segmentation, source: Record, scan_file: str, files: dict[str, str]) -> str:
    frame = result.frame
    record = {
        "scanseg_result": FORMAT_VERSION,
        "input": source | {"points": len(result.scan), "crs": result.scan.crs},
        "model": result.model,
        "settings": result.settings,
        "frame": {
            "up": frame.up_axis,
            "up_vector": frame.up.tolist(),
            "up_source": frame.up_source,
            "units": frame.units,
            "units_source": frame.units_source,
            "origin": frame.origin.tolist(),
            "rotation": frame.rotation.tolist(),
        },
        "classes": list(result.classes),
        "surfaces": None if result.surface_ids is None else list(SURFACES),
        "objects": [
            {
                "id": index,
                "class": obj.label,
                "score": obj.score,
                "points": len(obj.indices),
                "box": {name: values.tolist() for name, values in vars(obj.box).items()},
            }
            for index, obj in enumerate(result.objects)
        ],
        "scan": scan_file,
        "files": files,
    }
    return json.dumps(record | {"checksum": checksum(record)}, indent=1) + "\n"


def checksum(record: Record) -> str:
    return hashlib.sha256(
        json.dumps({key: value for key, value in record.items() if key != "checksum"}).encode()
    ).hexdigest()


def read_record(path: Path) -> Record | None:
    """None if there is no such file, or it is not a result's."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, ValueError):
        return None
    kinds = {"scanseg_result": int, "input": dict, "files": dict, "scan": str}
    if not isinstance(record, dict) or not all(isinstance(record.get(key), kind) for key, kind in kinds.items()):
        return None
    if (version := record["scanseg_result"]) > FORMAT_VERSION:
        raise ScanError(
            f"{path}: has result format {version}, but this scanseg reads up to {FORMAT_VERSION}; upgrade scanseg"
        )
    return record


def stored_frame(scan_path: Path) -> Frame | None:
    """The frame that was found for a labelled scan, if its JSON lies beside it."""
    record = read_record(scan_path.with_suffix(".json"))
    try:
        return None if record is None else _frame(record)
    except (KeyError, TypeError, ValueError) as error:
        raise ScanError(f"{scan_path.with_suffix('.json')}: its frame is damaged ({first_line(error)})") from error


def read_segmentation(path: Path) -> Segmentation:
    with naming(path):
        if (record := read_record(path.with_suffix(".json"))) is None:
            raise ScanError(
                f"is not a saved result: {path.with_suffix('.json').name} is missing, damaged, or not scanseg's"
            )
        scan = read(path.with_name(Path(record["scan"]).name))
        ids, surfaces = label_field(scan, "instance"), label_field(scan, "surface")
        try:
            listed = record["objects"]
            if ids is None or np.bincount(ids.clip(max=len(listed)) + 1, minlength=len(listed) + 1)[1:].tolist() != [
                obj["points"] for obj in listed
            ]:
                raise ScanError("its labels no longer match its JSON; open it with scanseg.read")
            objects = [
                Object(
                    obj["class"],
                    obj["score"],
                    rows,
                    Box(**{name: np.array(values) for name, values in obj["box"].items()}),
                )
                for obj, rows in zip(listed, group_members(ids, len(listed)))
            ]
            if isinstance(scan.fields, dict):
                scan = replace(
                    scan,
                    fields={
                        name: values
                        for name, values in scan.fields.items()
                        if name not in [PREFIX + label for label in LABEL_NAMES]
                    },
                )
            face_ids, scan = scan.face_fields.get("instance"), replace(scan, crs=record["input"]["crs"])
            return Segmentation(
                scan,
                objects,
                ids,
                face_ids,
                surfaces,
                _frame(record),
                tuple(record["classes"]),
                record["model"],
                record["settings"],
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ScanError(f"its JSON is damaged ({first_line(error)})") from error


def _frame(record: Record) -> Frame:
    frame = record["frame"]
    origin, rotation = np.array(frame["origin"], float).reshape(3), np.array(frame["rotation"], float).reshape(3, 3)
    return Frame(origin, rotation, parse_units(frame["units"]), frame["up_source"], frame["units_source"])
