"""python -m benchmarks [SCAN...] [--only PART...]"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import buildings, commands, files, networks, subjects
from benchmarks.timing import describe_machine
from scanseg.formats.ply import write_ply

PARTS = ("networks", "loading", "commands", "files", "buildings")
parser = argparse.ArgumentParser("python -m benchmarks", description="Print each CPU timing beside its peer or floor.")
parser.add_argument("scans", nargs="*", type=Path, help="rooms in metres with z up; by default, two simulated ones")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
arguments = parser.parse_args()

describe_machine()
with tempfile.TemporaryDirectory() as folder:
    scratch, paths = Path(folder), arguments.scans
    for name, points in {} if paths else {"small_room.ply": 40_000, "large_room.ply": 150_000}.items():
        paths.append(scratch / name)
        write_ply(paths[-1], subjects.simulated_room(points))
    jobs = {
        "networks": lambda: list(map(networks.measure, paths)),
        "loading": lambda: networks.measure_loading(scratch),
        "commands": lambda: commands.measure(paths, scratch),
        "files": lambda: files.measure(scratch),
        "buildings": lambda: buildings.measure(paths[0], scratch),
    }
    for part in arguments.only:
        jobs[part]()
