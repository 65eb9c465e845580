"""Reading and writing each format against its library alone, and scoring saved predictions."""

import laspy
import numpy as np
import pye57
import pypcd4
import trimesh

import scanseg
from benchmarks import subjects
from benchmarks.timing import heading, milliseconds, run_python, seconds, show
from scanseg.classes import SCANNET_CLASSES, write_classes
from scanseg.formats.gltf import write_glb
from scanseg.formats.las import write_las
from scanseg.formats.ply import write_ply

POINTS, TEXT_POINTS = 2_000_000, 200_000
VALIDATION_ROOMS = 312


def measure(scratch):
    heading(f"Formats: {POINTS:,} coloured points, or {TEXT_POINTS:,} as text")
    room = subjects.simulated_room(100_000)
    scan = subjects.side_by_side(room, POINTS // len(room) + 1).take(slice(POINTS))
    for name, (write, read) in _formats(scan).items():
        write(path := scratch / name)
        _compare(f"read {name}", lambda path=path: scanseg.read(path), lambda path=path, read=read: read(path))

    cloud, labels = trimesh.PointCloud(scan.xyz, scan.rgb), {"scalar_instance": np.zeros(POINTS, np.int32)}
    _compare("write PLY", lambda: write_ply(scratch / "a.ply", scan), lambda: cloud.export(scratch / "b.ply"))
    _compare(
        "write GLB",
        lambda: write_glb(scratch / "a.glb", scan.xyz, scan.rgb, None),
        lambda: trimesh.PointCloud(scan.xyz, scan.rgb).export(scratch / "b.glb"),
    )
    for name in ("cloud.las", "cloud.laz"):
        records = scanseg.read(scratch / name).native
        _compare(
            f"copy {name} with a new dimension",
            lambda records=records, name=name: write_las(scratch / f"a_{name}", records, {}, labels),
            lambda name=name: _labelled_copy(scratch / name, scratch / f"b_{name}", labels),
        )
    _saved_predictions(scratch)


def _compare(work, ours, library):
    mine, theirs = seconds(ours, library, repeats=5)
    show(work, milliseconds(mine), f"{mine / theirs:.2f} of the library's time", "1.3")


def _formats(scan):
    """How to write each file, and how its library alone gets coordinates and colour from it."""
    short = scan.take(slice(TEXT_POINTS))
    table, faces = np.c_[short.xyz, short.rgb], np.arange(TEXT_POINTS)[:, None] + [0, -1, -2]
    mesh = trimesh.Trimesh(short.xyz, faces % TEXT_POINTS, vertex_colors=short.rgb, process=False)
    packed = pypcd4.PointCloud.from_xyzrgb_points(np.c_[scan.xyz, pypcd4.PointCloud.encode_rgb(scan.rgb)])

    def with_trimesh(path):
        shape = next(iter(trimesh.load_scene(path, process=False).geometry.values()))
        return shape.vertices, shape.visual.vertex_colors

    def with_laspy(path):
        data = laspy.read(path)
        return data.xyz, np.stack([data.red, data.green, data.blue], 1)

    def with_pypcd4(path):
        rows = pypcd4.PointCloud.from_path(path).numpy()
        return rows[:, :3], pypcd4.PointCloud.decode_rgb(rows[:, 3])

    def with_pye57(path):
        with pye57.E57(str(path)) as file:
            return file.read_scan(0, colors=True, ignore_missing_fields=True)

    def write_e57(path):
        names = ("cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue")
        with pye57.E57(str(path), "w") as file:
            file.write_scan_raw(dict(zip(names, [*scan.xyz.T, *scan.rgb.T])))

    return {
        "cloud.ply": (lambda path: write_ply(path, scan), with_trimesh),
        "text_mesh.ply": (lambda path: mesh.export(path, encoding="ascii"), with_trimesh),
        "mesh.obj": (mesh.export, with_trimesh),
        "cloud.glb": (lambda path: write_glb(path, scan.xyz, scan.rgb, None), with_trimesh),
        "cloud.las": (lambda path: subjects.write_las(path, [scan]), with_laspy),
        "cloud.laz": (lambda path: subjects.write_las(path, [scan]), with_laspy),
        "cloud.e57": (write_e57, with_pye57),
        "cloud.pcd": (packed.save, with_pypcd4),
        "cloud.xyz": (lambda path: np.savetxt(path, table, "%.7g"), np.loadtxt),
        "cloud.npz": (lambda path: np.savez(path, xyz=scan.xyz, rgb=scan.rgb), lambda path: dict(np.load(path))),
    }


def _labelled_copy(source, destination, labels):
    data = laspy.read(source)
    for name, values in labels.items():
        data.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        data[name] = values
    data.write(destination)


def _saved_predictions(scratch):
    rooms, kept, room = scratch / "rooms", scratch / "predictions", subjects.simulated_room(150_000)
    write_classes(rooms, SCANNET_CLASSES)
    write_ply(rooms / "0.ply", room)
    run_python("-m", "scanseg", "evaluate", rooms, "--save-predictions", kept)
    for number in range(1, VALIDATION_ROOMS):
        for folder, ending in (rooms, "ply"), (kept, "predictions.safetensors"):
            (folder / f"{number}.{ending}").hardlink_to(folder / f"0.{ending}")
    duration = run_python("-m", "scanseg", "evaluate", rooms, "--predictions", kept)[0]
    show(
        f"evaluate {VALIDATION_ROOMS} rooms' saved predictions",
        f"{duration:.1f} s",
        f"{len(room):,} points each",
        "10 s",
    )
