"""Large scans through the command: objects, time and memory against those of one room."""

import json
from dataclasses import replace

import numpy as np

import scanseg
from benchmarks import subjects
from benchmarks.timing import heading, run_python, seconds, show
from scanseg.formats.ply import write_ply

ROOMS, MOST_POINTS = 40, 50_000_000


def measure(path, scratch):
    heading(f"Buildings made of {path.name}")
    model, scan = scanseg.load(device="cpu"), scanseg.read(path)
    room = scanseg.Scan(model.find_frame(scan).to_canonical(scan.xyz), scan.rgb)
    storey, found = subjects.side_by_side(room, ROOMS), len(model.segment(room).objects)
    one, many = seconds(lambda: model.segment(room)), seconds(lambda: model.segment(storey), repeats=1)
    show(f"{ROOMS} rooms, segment", f"{many:.1f} s", f"{many / one / ROOMS:.2f} of one room's time, each", "3")

    def command(name, rooms, limit):
        duration, memory = run_python("-m", "scanseg", "segment", scratch / name, "-o", scratch / "buildings")
        record = json.loads((scratch / "buildings" / name).with_suffix(".json").read_text())
        objects = f"{len(record['objects']) / found / rooms:.2f} of the objects expected"
        show(f"{record['input']['points']:,} points, {name}", f"{duration:.1f} s", f"{memory:.2f} GB; {objects}", limit)

    write_ply(scratch / "storey.ply", storey)
    command("storey.ply", ROOMS, "3 GB; within 25%")
    rng = np.random.default_rng(0)
    for name, scan, rooms in ("dense_storey.laz", storey, ROOMS), ("dense_room.laz", room, 1):
        passes = range(-(-MOST_POINTS // len(scan)))
        scans = (replace(scan, xyz=scan.xyz + rng.normal(0, 0.002, scan.xyz.shape)) for _ in passes)
        subjects.write_las(scratch / name, scans)
        command(name, rooms, "4 GB")
