"""Build a furniture folder for `scanseg simulate` from Sweet Home 3D's libraries.

python scripts/sweethome3d_furniture.py /usr/share/sweethome3d/furniture furniture
"""

import argparse
import csv
import re
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError
from scanseg.files import atomic
from scanseg.formats.models import read_model
from scanseg.formats.ply import write_ply
from scanseg.scan import Scan

MOST_TRIANGLES = 60_000  # more would slow the simulator down
OUTDOORS = ("Exterior", "Vehicles", "Staircases")
# The first pattern that the end of a piece's name matches gives its class and kind. Others are clutter.
RULES = {
    r"lower.* cabinet|drawers cabinet|sink|sink cabinet|vanity|island|island extension|living room": None,  # fused
    r"bedside table": "clutter night_stand",
    r"stool": "clutter stool",
    r"stove|^oven": "clutter stove",
    r"^tv|^tv 16:9|laptop|ibook|imac \d+": "clutter monitor",
    r"wheelchair": "clutter",
    r"tv stand|television cabinet": "otherfurniture tv_stand",
    r"trash ?can|dustbin|recycling bin": "otherfurniture trash_can",
    r"radiator": "otherfurniture radiator",
    r"(?<!abdominal )bench|puff": "otherfurniture bench",
    r"wardrobe|bunk bed|baby bed|crib|piano|(washing|dryer) machine|treadmill|ladder|water cooler|crate|clothes rack"
    r"|(pool|football|changing) table|table tennis|futon couch": "otherfurniture",
    r"armchair": "chair armchair",
    r"chair|chair with cushion|class seat": "chair dining_chair",
    r"corner sofa": "sofa corner_sofa",
    r"couch|sofa|sofa \d seats|sofa bz": "sofa sofa",
    r"\bbed|mattress|futon": "bed",
    r"desk|(desk|dressing|technical) table": "desk",
    r"coffee table": "table coffee_table",
    r"\btable|table with tablecloth|table on trestles": "table dining_table",
    r"bookcase": "bookshelf",
    r"(filing|high) cabinet|cupboard": "cabinet cabinet",
    r"fridge|refrigerator|freezer": "refrigerator",
    r"toilets unit": "toilet toilet",
    r"washbasin|lavatory": "sink pedestal_sink",
    r"bath|bathtub": "bathtub",
    r"shower curtain": "shower_curtain",
    r"curtain": "curtain",
    r"^frame .*": "picture",
    r"door|door with panes": "door",
    r"window|window .*panes?": "window",
}


def pieces(library):
    found = defaultdict(dict)
    text = library.read("PluginFurnitureCatalog.properties").decode("latin-1")
    for key, number, value in re.findall(r"^(\w+)#(\d+)=([^\r\n]*)", text, re.MULTILINE):
        found[number][key] = value
    return found.values()


def class_and_kind(piece):
    matches = (role for pattern, role in RULES.items() if re.search(f"(?:{pattern})$", piece["name"].lower()))
    role = next(matches, None if piece["doorOrWindow"] == "true" else "clutter")
    return None if role is None or piece["category"] in OUTDOORS else (role.split() * 2)[:2]


def mesh(library, piece, scratch):
    """In metres with z up and the front towards -y. The libraries have y up, and give sizes in centimetres."""
    (scratch / "piece.obj").write_bytes(library.read(piece["model"].lstrip("/")))
    rotation = np.array(piece.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
    xyz = read_model(scratch / "piece.obj", "z", "m")[0].reshape(-1, 3) @ rotation.T
    xyz *= [float(piece[side]) / 100 for side in ("width", "height", "depth")] / np.ptp(xyz, axis=0).clip(1e-9)
    vertices, corners = np.unique((xyz[:, [0, 2, 1]] * [1, -1, 1]).astype(np.float32), axis=0, return_inverse=True)
    return Scan(vertices, faces=corners.reshape(-1, 3))


def placement(piece, size):
    elevation = float(piece.get("elevation", 0)) / 100
    if elevation > 0.2:
        return "ceiling" if elevation + size[2] > 2.35 else "wall" if elevation > 1 else "on_top", elevation
    return "on_top" if size.max() < 0.45 else "floor", 0


def build(source, destination, scratch):
    for path in sorted(source.glob("*.sh3f")):
        with zipfile.ZipFile(path) as library:
            for number, piece in enumerate(pieces(library)):
                if (role := class_and_kind(piece)) is None:
                    continue
                try:
                    shape = mesh(library, piece, scratch)
                except ScanError as error:
                    print(f"left out {piece['id']}: {error}")
                    continue
                size, file = np.ptp(shape.xyz, axis=0), f"{role[0]}/{path.stem}-{number}.ply"
                if len(shape.faces) <= MOST_TRIANGLES and 0.1 < size.max() < 4:
                    with atomic(destination / file) as draft:
                        write_ply(draft, shape)
                    yield file, role[1], *placement(piece, size), path.stem, piece["name"], piece["creator"]
            with atomic(destination / "licences" / f"{path.stem}.txt") as draft:
                draft.write_bytes(library.read("LICENSE.TXT"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="the folder of .sh3f files")
    parser.add_argument("destination", type=Path, help="a folder that does not exist yet")
    arguments = parser.parse_args()
    if arguments.destination.exists() or not any(arguments.source.glob("*.sh3f")):
        parser.error("the source must hold .sh3f files, and the destination must not exist yet")
    with tempfile.TemporaryDirectory() as folder:
        rows = list(build(arguments.source, arguments.destination, Path(folder)))
    with (
        atomic(arguments.destination / "catalogue.csv") as draft,
        draft.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerows([["file", "kind", "placement", "elevation_m", "source", "title", "author"], *rows])
    print(f"{arguments.destination}: {len(rows)} meshes")
