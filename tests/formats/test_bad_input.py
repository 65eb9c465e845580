import io
import json
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scan_files import FILES, written

import scanseg

OWN_PARSERS = [name for name in FILES if name.lower().endswith(("ply", "obj", "xyz", "csv", "pts", "ptx", "txt"))]
SELF_MEASURING = [name for name in FILES if not name.endswith(("obj", "xyz", "csv", "txt"))]


def refusal(path):
    """The message, once it is seen to be one line that names the file and to cost little memory."""
    scanseg.read(written(path.parent, "plain.xyz"))  # so that imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(scanseg.ScanError) as caught:
            scanseg.read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", FILES)
def test_empty_files_and_noise_are_refused(tmp_path, name):
    (path := tmp_path / f"bad_{name}").write_bytes(b"")
    assert "is empty" in refusal(path)
    path.write_bytes(np.random.default_rng(0).bytes(3000))
    refusal(path)


@pytest.mark.parametrize("name", SELF_MEASURING)
@pytest.mark.parametrize("share", [0.03, 0.5, 0.9])
def test_a_cut_off_file_is_refused(tmp_path, name, share):
    content = (path := written(tmp_path, name)).read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    refusal(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scan.fbx", "data", "unknown kind"),
        ("nan.xyz", "nan nan nan\n", "no point with finite"),
        ("short.xyz", "1 2 3\n4 5 6\n7 8", "line 3"),
        ("slip.xyz", "1a 2 3 9 9 9\n4 5 6 9 9 9\n7 8 9 9 9 9\n", "line 1"),
        ("face.obj", "v 0 0 0\nf 1 2 3\n", "damaged"),
        ("wide.csv", "x,y,z\n1,2,3\n".encode("utf-16"), "save it as UTF-8"),
        ("names.csv", "x (m),y (m),z (mm)\n1,2,3\n", "different units"),
    ],
)
def test_the_cause_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert message in refusal(tmp_path / name)


@pytest.mark.parametrize("count", [400_000_000, 4_000_000_000])
@pytest.mark.parametrize(
    "name", ["little.ply", "ascii.ply", "binary.pcd", "compressed.pcd", "counted.pts", "8_bit.laz"]
)
def test_a_header_that_promises_too_much_is_refused_at_once(tmp_path, name, count):
    content = bytearray((path := written(tmp_path, name)).read_bytes())
    if name.endswith("laz"):
        struct.pack_into("<Q", content, 247, count)
    else:
        content = content.replace(b"60\n", b"%d\n" % count, 2 if name.endswith("pcd") else 1)
    path.write_bytes(content)
    refusal(path)


def test_a_decompression_bomb_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (7_000_000, 3)})
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xyz.npy", header.getvalue() + bytes(84_000_000))
    assert "would unpack to" in refusal(tmp_path / "bomb.npz")


def test_a_pickled_array_is_not_opened(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]), allow_pickle=True)
    assert "plain NumPy arrays" in refusal(tmp_path / "objects.npy")


def test_a_mesh_reads_nothing_outside_its_own_folder(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    Image.new("RGB", (1, 1), "red").save(tmp_path / "private.png")
    (inner / "link.png").symlink_to(tmp_path / "private.png")
    (inner / "m.obj").write_text("mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\n")
    for target in ("../private.png", tmp_path / "private.png", "link.png"):
        (inner / "m.mtl").write_text(f"newmtl a\nmap_Kd {target}\n")
        assert scanseg.read(inner / "m.obj").rgb is None

    (tmp_path / "private.bin").write_bytes(bytes(36))
    tree = {
        "asset": {"version": "2.0"},
        "buffers": [{"uri": "../private.bin", "byteLength": 36}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    }
    (inner / "m.gltf").write_text(json.dumps(tree))
    assert "not in its own folder" in refusal(inner / "m.gltf")


WORDS = [
    b"",
    b"\n",
    b" ",
    b"-1",
    b"0",
    b"1e999",
    b"nan",
    b"99999999999999999999",
    b",",
    b'"',
    b"/",
    b"\0",
    b"\xff",
    b"x",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(WORDS) | st.binary(max_size=4)), max_size=4
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", OWN_PARSERS)
@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=EDITS)
def test_a_damaged_file_gives_a_scan_or_one_clear_line(tmp_path, name, edits):
    content = bytearray((path := written(tmp_path, name)).read_bytes())
    for place, length, replacement in edits:
        start = int(len(content) * (1 - np.cos(np.pi * place)) / 2)  # headers and faces are at the ends
        content[start : start + length] = replacement
    path.write_bytes(content)
    try:
        assert scanseg.read(path).xyz.shape[1] == 3
    except scanseg.ScanError as error:
        assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
