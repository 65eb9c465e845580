import csv
import json
import os
import shutil
import subprocess
from dataclasses import replace

import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image
from reference import golden
from samples import moved
from scan_files import las

import scanseg
from scanseg.datasets.folder import LabelledFolder
from scanseg.formats.ply import write_ply

SURVEY = [512_345.678, 5_412_345.678, 420]


def test_a_saved_result_loses_nothing_and_opens_again(model, room, tmp_path):
    scan = moved(replace(room, fields=room.fields | {"gps time": np.arange(len(room)) + 1e9 + 0.25}), shift=SURVEY)
    write_ply(tmp_path / "room.ply", scan)
    result = model.segment(tmp_path / "room.ply")
    paths = result.save(tmp_path / "out")
    assert [path.name for path in paths] == ["room.ply", "room.png", "room.json", "classes.txt"]
    assert sorted(paths) == sorted((tmp_path / "out").iterdir())

    saved = scanseg.read(paths[0])
    assert np.array_equal(saved.xyz, scan.xyz) and np.array_equal(saved.rgb, scan.rgb)
    kept = {"gps_time": "gps time", "scalar_input_instance": "instance", "scalar_input_class": "class"}
    assert all(np.array_equal(saved.fields[new], scan.fields[old]) for new, old in kept.items())
    assert np.array_equal(saved.fields["scalar_class"], result.class_ids)

    record = json.loads(paths[2].read_text())
    assert record["model"]["name"] == "bundled" and (record["frame"]["up"], record["frame"]["units"]) == ("z", "m")
    assert str(tmp_path) not in paths[2].read_text()
    again = scanseg.read_result(paths[2])
    assert np.array_equal(again.instance_ids, result.instance_ids)
    for ours, theirs in zip(result.objects, again.objects, strict=True):
        assert (ours.label, ours.score) == (theirs.label, theirs.score)
        assert np.array_equal(ours.box.corners(), theirs.box.corners())
    assert len(Image.open(paths[1]).getcolors(1 << 20)) > 100


def test_las_keeps_its_header_crs_and_dimensions(model, room, tmp_path):
    wkt = 'PROJCS["UTM 32N",GEOGCS["WGS 84",UNIT["degree",0.0174533]],UNIT["metre",1]]'
    las(tmp_path / "room.laz", room.xyz + np.array(SURVEY), room.rgb, wkt=wkt)
    result = model.segment(tmp_path / "room.laz")
    before, after = laspy.read(tmp_path / "room.laz"), laspy.read(result.save(tmp_path / "out")[0])
    assert after.header.are_points_compressed and after.header.system_identifier == "tripod"
    assert after.header.vlrs[0].string == wkt and np.array_equal(after.header.offsets, before.header.offsets)
    assert all(np.array_equal(after[name], before[name]) for name in before.point_format.standard_dimension_names)
    assert np.array_equal(after.scalar_input_instance, before.instance)
    assert result.objects and np.array_equal(after.scalar_instance, result.instance_ids)
    assert len(LabelledFolder(tmp_path / "out").load("room").labels.object_class) == len(result.objects)


def test_the_extras_hold_each_object_and_names_stay_text(result, tmp_path):
    label = '=HYPERLINK("x"),../../up'
    objects = [replace(result.objects[0], label=label), *result.objects[1:]]
    replace(result, objects=objects, classes=(*result.classes, label)).save(tmp_path, "a", ["csv", "glb", "objects"])
    with (tmp_path / "a.objects.csv").open(encoding="utf-8-sig") as file:
        table = list(csv.DictReader(file))
    assert [row["class"] for row in table] == ["'" + label, *(obj.label for obj in objects[1:])]
    assert float(table[1]["length"]) == pytest.approx(objects[1].box.size[0], abs=1e-4)
    files = sorted((tmp_path / "a.objects").iterdir())
    assert [len(scanseg.read(path)) for path in files] == [len(obj.indices) for obj in objects]
    coloured = scanseg.read(tmp_path / "a.objects.glb")
    assert len(coloured) == len(result.scan) and len(np.unique(coloured.rgb, axis=0)) == len(objects) + 1


def test_a_mesh_keeps_its_faces_and_their_ids(model, tmp_path):
    room = golden("scene")
    result = model.segment(scanseg.Scan(room["xyz"], room["rgb"], room["faces"]), min_score=0.05)
    path = result.save(tmp_path, extras=["glb"])[0]
    assert np.array_equal(trimesh.load_mesh(path, process=False).faces, room["faces"])
    assert result.objects and np.array_equal(scanseg.read_result(path).face_ids, result.face_ids)
    assert len(trimesh.load_mesh(tmp_path / "scan.objects.glb", process=False).faces) == len(room["faces"])


@pytest.mark.parametrize("name", ["scan.ply", "scan.json", "scan.png"])
def test_an_edited_output_is_never_replaced(result, tmp_path, name):
    result.save(tmp_path)
    result.save(tmp_path)
    edited = (tmp_path / name).read_bytes().replace(b'"score": 0.', b'"score": 1.') + b" "
    (tmp_path / name).write_bytes(edited)
    with pytest.raises(scanseg.ScanError, match=f"{name}: has been edited"):
        result.save(tmp_path)
    assert (tmp_path / name).read_bytes() == edited


def test_an_input_a_strangers_file_and_other_classes_are_never_replaced(result, tmp_path):
    write_ply(tmp_path / "room.ply", result.scan)
    with pytest.raises(scanseg.ScanError, match="is an input"):
        replace(result, scan=scanseg.read(tmp_path / "room.ply")).save(tmp_path)
    with pytest.raises(scanseg.ScanError, match="is in the way"):
        result.save(tmp_path, "room")
    with pytest.raises(scanseg.ScanError, match="plain file name"):
        result.save(tmp_path, "../room")
    (tmp_path / "classes.txt").write_text("pump\n")
    with pytest.raises(scanseg.ScanError, match="lists other classes"):
        result.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["classes.txt", "room.ply"]


def test_a_failed_save_leaves_the_last_one_whole(result, tmp_path, monkeypatch):
    before = {path: path.read_bytes() for path in result.save(tmp_path)}

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("scanseg.outputs.writers.draw_result", full_disk)
    with pytest.raises(scanseg.ScanError, match="No space left"):
        replace(result, instance_ids=result.instance_ids.clip(max=0)).save(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(not shutil.which("CloudCompare"), reason="needs CloudCompare")
def test_cloudcompare_loads_the_fields_and_saves_training_data(result, tmp_path):
    path = result.save(tmp_path / "out")[0]
    shutil.copytree(tmp_path / "out", tmp_path / "corrected", ignore=shutil.ignore_patterns("scan.*"))
    command = [
        "CloudCompare",
        "-SILENT",
        "-AUTO_SAVE",
        "OFF",
        "-O",
        path,
        "-C_EXPORT_FMT",
        "PLY",
        "-SAVE_CLOUDS",
        "FILE",
    ]
    variables = os.environ | {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path)}
    subprocess.run([*command, tmp_path / "corrected/scan.ply"], env=variables, check=True, capture_output=True)
    example = LabelledFolder(tmp_path / "corrected").load("scan")
    assert set(example.scan.fields) >= {"scalar_instance", "scalar_class", "scalar_score", "scalar_surface"}
    assert np.array_equal(example.labels.point_object, result.instance_ids)
    assert np.array_equal(example.labels.point_class, result.class_ids)
