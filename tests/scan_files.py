"""One small cloud, written in each format by that format's own library where there is one."""

import laspy
import numpy as np
import pye57
import pypcd4
import trimesh

_rng = np.random.default_rng(0)
XYZ = (_rng.random((60, 3)) * [4, 5, 2.5] - 1).round(3)
RGB = (_rng.integers(0, 200, (60, 1)) + _rng.integers(0, 50, (60, 3))).astype(np.uint8)
RGB[:5] = 0  # the depth of colour must not be judged by the first points
FACES = np.arange(60).reshape(-1, 3)


def rows(separator=" ", table=None):
    table = np.c_[XYZ, RGB] if table is None else table
    return "".join(separator.join(f"{value:.10g}" for value in row) + "\n" for row in table)


def ply(encoding, colour_type="uchar", scale=1):
    order = ">" if "big" in encoding else "<"
    code = order + {"uchar": "u1", "ushort": "u2", "float": "f4"}[colour_type]
    header = ["ply", f"format {encoding} 1.0", "comment café", "element vertex 60"]
    header += [f"property double {name}" for name in "xyz"]
    header += [f"property {colour_type} {name}" for name in ("red", "green", "blue")]
    header += ["element face 2", "property list uchar int vertex_indices", "end_header\n"]
    colour = (RGB * float(scale)).astype(code)
    if encoding == "ascii":
        body = (rows(table=np.c_[XYZ, colour]) + "3 0 1 2\n4 3 4 5 6\n").encode()
    else:
        body = b"".join(xyz.astype(f"{order}f8").tobytes() + rgb.tobytes() for xyz, rgb in zip(XYZ, colour))
        body += b"".join(
            bytes([len(face)]) + np.array(face, f"{order}i4").tobytes() for face in ([0, 1, 2], [3, 4, 5, 6])
        )
    return "\n".join(header).encode() + body


def las(path, xyz=XYZ, rgb=RGB, depth=257, wkt=None):
    data = laspy.create(point_format=7, file_version="1.4")
    data.header.scales, data.header.offsets = np.full(3, 0.001), xyz.min(0).round()
    data.header.system_identifier = "tripod"
    if wkt:
        data.header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    data.add_extra_dim(laspy.ExtraBytesParams("instance", np.int16))
    data.x, data.y, data.z = xyz.T
    data.red, data.green, data.blue = rgb.T.astype(np.uint16) * depth
    data.intensity = data.instance = np.arange(len(xyz)) % 1000
    data.write(path)


def e57(path):
    """Two scans, the second turned a quarter about z and moved."""
    local = (XYZ[30:] - [1, 2, 3]) @ np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
    poses = [([1, 0, 0, 0], [0, 0, 0]), ([0.5**0.5, 0, 0, 0.5**0.5], [1, 2, 3])]
    with pye57.E57(str(path), "w") as file:
        for xyz, rgb, (rotation, translation) in zip((XYZ[:30], local), np.split(RGB, 2), poses):
            columns = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), xyz.T))
            columns |= zip(("colorRed", "colorGreen", "colorBlue"), rgb.T)
            file.write_scan_raw(columns, rotation=np.array(rotation, float), translation=np.array(translation, float))


def pcd(encoding):
    table = np.c_[XYZ, pypcd4.PointCloud.encode_rgb(RGB)].astype(np.float32)
    return lambda path: pypcd4.PointCloud.from_xyzrgb_points(table).save(path, pypcd4.Encoding(encoding))


def glb(path):
    scene, shift = trimesh.Scene(), trimesh.transformations.translation_matrix([1, 2, 3])
    scene.add_geometry(trimesh.Trimesh(XYZ - [1, 2, 3], FACES, vertex_colors=RGB, process=False), transform=shift)
    scene.export(path)


_OBJ = (
    "".join(f"v {row}\n" for row in rows(table=np.c_[XYZ, RGB / 255]).splitlines()) + "f 1//1 2//1 3//1\nf -1 -2 -3\n"
)
_WITH_INTENSITY = rows(table=np.c_[XYZ, np.linspace(-2000, 900, 60).round(), RGB])
_POSE = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n"
FILES = {
    "ascii.ply": ply("ascii"),
    "windows.ply": ply("ascii").replace(b"\n", b"\r\n"),
    "little.ply": ply("binary_little_endian"),
    "big_16_bit.PLY": ply("binary_big_endian", "ushort", 257),
    "float_colour.ply": ply("binary_little_endian", "float", 1 / 255),
    "16_bit.las": las,
    "8_bit.laz": lambda path: las(path, depth=1),
    "posed.e57": e57,
    "binary.pcd": pcd("binary"),
    "compressed.pcd": pcd("binary_compressed"),
    "coloured.obj": _OBJ,
    "node.glb": glb,
    "plain.xyz": rows(),
    "tabs.txt": "X\tY\tZ\tRed\tGreen\tBlue\n" + rows("\t"),
    "cloudcompare.csv": "//X,Y,Z,R,G,B\n" + rows(","),
    "excel.csv": "\ufeffSurvey 3;;\r\nx;y;z;r;g;b\r\n"
    + rows(";").replace(".", ",").replace("\n", "\r\n")
    + ";;;;;\r\n",
    "reordered.csv": '"Blue","Green","Red","Z","Y","X"\n' + rows(", ", np.c_[XYZ, RGB][:, ::-1]),
    "counted.pts": "60\n" + _WITH_INTENSITY,
    "posed.ptx": f"6\n10\n{_POSE}1 2 3 1\n" + rows(table=np.c_[XYZ - [1, 2, 3], np.full(60, 0.5), RGB]),
    "table.npy": lambda path: np.save(path, np.c_[XYZ, RGB / 255]),
    "named.npz": lambda path: np.savez_compressed(path, points=XYZ, colors=RGB),
}


def written(folder, name):
    path, content = folder / name, FILES[name]
    content(path) if callable(content) else path.write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return path
