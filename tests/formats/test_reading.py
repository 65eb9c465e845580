import re
import types

import numpy as np
import pytest
from PIL import Image
from samples import SHARED, needs_shared
from scan_files import FILES, RGB, XYZ, las, rows, written

import scanseg
from scanseg.formats import as_scan
from scanseg.formats.ply import write_ply


@pytest.mark.parametrize("name", FILES)
def test_each_way_of_saving_gives_the_same_points_and_colours(tmp_path, name):
    scan = scanseg.read(written(tmp_path, name))
    np.testing.assert_allclose(scan.xyz, XYZ, atol=1e-5)
    np.testing.assert_array_equal(scan.rgb, RGB)


@pytest.mark.parametrize("name", ["ascii.ply", "big_16_bit.PLY"])
def test_polygons_become_triangles(tmp_path, name):
    assert scanseg.read(written(tmp_path, name)).faces.tolist() == [[0, 1, 2], [3, 4, 5], [3, 5, 6]]


@pytest.mark.parametrize("sizes", [(3, 3), (4, 4), (3, 4), (4, 3), (0, 3)])
def test_a_text_ply_keeps_what_follows_each_polygon(tmp_path, sizes):
    header = "ply\nformat ascii 1.0\nelement vertex 60\n" + "".join(f"property float {name}\n" for name in "xyz")
    header += "element face 2\nproperty list uchar int vertex_indices\nproperty int label\nend_header\n"
    polygons = [[size, *range(size), label] for size, label in zip(sizes, (7, 8))]
    (tmp_path / "mesh.ply").write_text(header + rows(table=XYZ) + rows(table=polygons))
    scan = scanseg.read(tmp_path / "mesh.ply")
    assert scan.faces.tolist() == [[0, corner - 1, corner] for size in sizes for corner in range(2, size)]
    assert scan.face_fields["label"].tolist() == [label for size, *_, label in polygons for _ in range(2, size)]


def test_an_obj_keeps_every_vertex_and_takes_colour_from_its_texture(tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0], [0, 0, 255]]])).save(tmp_path / "my skin.png")
    (tmp_path / "m.mtl").write_text("newmtl skin\nmap_Kd -s 1 1 1 C:\\scans\\my skin.png\n")
    text = "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 9 9 9\nv 0 1 0\nvt 0 0\nvt 1 0\nusemtl skin\nf 1/1 2/2 4/1\n"
    (tmp_path / "m.obj").write_text(text)
    scan = scanseg.read(tmp_path / "m.obj")
    assert scan.faces.tolist() == [[0, 1, 3]] and scan.rgb[[0, 1]].tolist() == [[255, 0, 0], [0, 0, 255]]


def test_a_splat_takes_its_base_colour(tmp_path):
    fields = {f"f_dc_{channel}": (RGB[:, channel] / 255 - 0.5) / 0.28209479 for channel in range(3)}
    write_ply(tmp_path / "splat.ply", scanseg.Scan(XYZ, fields=fields))
    np.testing.assert_array_equal(scanseg.read(tmp_path / "splat.ply").rgb, RGB)


def test_survey_coordinates_keep_their_precision_and_missing_points_their_place(tmp_path):
    xyz = XYZ + np.array([512_345, 5_412_345, 400])
    xyz[3, 2] = np.nan
    (tmp_path / "survey.csv").write_text("x,y,z\n" + rows(",", xyz).replace("nan", ""))
    scan = scanseg.read(tmp_path / "survey.csv")
    np.testing.assert_allclose(scan.xyz, xyz, rtol=0, atol=1e-6)
    write_ply(tmp_path / "survey.ply", scan)
    np.testing.assert_array_equal(scanseg.read(tmp_path / "survey.ply").xyz, scan.xyz)


@pytest.mark.parametrize("text", ["NA 2 3\n4 5 6\n", "x,y,z\n#N/A,2,3\n4,5,6\n", "x;y;z\n;2;3\n4;5;6\n"])
def test_a_gap_in_the_first_row_keeps_its_place(tmp_path, text):
    (tmp_path / "gap.csv").write_text(text)
    np.testing.assert_array_equal(scanseg.read(tmp_path / "gap.csv").xyz, [[np.nan, 2, 3], [4, 5, 6]])


def test_files_state_their_frame(tmp_path):
    las(tmp_path / "feet.laz", wkt='PROJCS["a",GEOGCS["b",UNIT["degree",0.01745]],UNIT["US foot",0.304800609601219]]')
    (tmp_path / "mm.csv").write_text("X [mm],Y [mm],Z [mm]\n" + rows(",", XYZ))
    scans = map(scanseg.read, [tmp_path / "feet.laz", tmp_path / "mm.csv", written(tmp_path, "node.glb")])
    assert [(scan.up, scan.units) for scan in scans] == [("z", "us-ft"), (None, "mm"), ("y", "m")]


def test_a_spherical_e57_scan(tmp_path):
    from pye57 import E57, libe57

    distance = np.linalg.norm(XYZ, axis=1)
    values = distance, np.arctan2(XYZ[:, 1], XYZ[:, 0]), np.arcsin(XYZ[:, 2] / distance)
    with E57(str(tmp_path / "sphere.e57"), "w") as file:
        image, buffers = file.image_file, libe57.VectorSourceDestBuffer()
        prototype, node = libe57.StructureNode(image), libe57.StructureNode(image)
        for name, column in zip(("sphericalRange", "sphericalAzimuth", "sphericalElevation"), values):
            prototype.set(name, libe57.FloatNode(image))
            buffers.append(libe57.SourceDestBuffer(image, name, column, 60, True, True))
        node.set("points", points := libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True)))
        file.data3d.append(node)
        writer = points.writer(buffers)
        writer.write(60)
        writer.close()
    np.testing.assert_allclose(scanseg.read(tmp_path / "sphere.e57").xyz, XYZ, atol=1e-9)


def test_an_object_with_open3ds_attributes_is_a_scan():
    cloud = types.new_class("PointCloud", exec_body=lambda body: body.update(__module__="open3d.cpu.pybind.geometry"))()
    cloud.points, cloud.colors = XYZ, RGB / 255
    np.testing.assert_array_equal(as_scan(cloud).rgb, RGB)


@needs_shared
def test_files_from_real_tools_have_the_listed_points():
    table = re.findall(r"^\| `(\S+)` \|.*\| ([\d,]+) \(([^|]*)\) \|$", (SHARED / "formats/README.md").read_text(), re.M)
    assert len(table) > 20
    for name, count, remark in table:
        if not name.endswith(".zip"):
            count = (re.findall(r"([\d,]+) `v` lines", remark) or [count])[0].replace(",", "")
            assert np.isfinite(scanseg.read(SHARED / "formats" / name).xyz).all(1).sum() == int(count), name
