"""The same room, saved in another frame, gives the same objects."""

import numpy as np
import pytest
from samples import SHARED, matched_share, moved, needs_shared
from scipy.spatial.transform import Rotation

import scanseg
from scanseg.geometry.frame import METRES_PER_UNIT, turn_about_z

Y_UP = Rotation.from_euler("x", -90, degrees=True).as_matrix()
WAYS = {
    "y up": (Y_UP, "m", 0),
    "y down": (Y_UP.T, "m", 0),
    "z down": (Y_UP @ Y_UP, "m", 0),
    "tilted": (Rotation.from_euler("xy", [4, -3], degrees=True).as_matrix(), "m", 0),
    "turned": (turn_about_z(0.6), "m", 0),
    "centimetres": (np.eye(3), "cm", 0),
    "millimetres, y up": (Y_UP, "mm", 0),
    "feet": (np.eye(3), "ft", 0),
    "survey": (np.eye(3), "m", [512_345.678, 5_412_345.678, 420]),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_frame_is_found(model, room, result, way):
    rotation, units, shift = WAYS[way]
    scan = moved(room, rotation / METRES_PER_UNIT[units], shift)
    found = model.segment(scan)
    assert found.frame.units == units and found.frame.up @ rotation[:, 2] > np.cos(np.radians(1.5))
    assert matched_share(result.instance_ids, found.instance_ids) >= 0.85
    for obj in found.objects:  # boxes are in the input's frame and units
        local = (scan.xyz[obj.indices] - obj.box.centre) @ obj.box.rotation
        np.testing.assert_allclose([-local.min(0), local.max(0)], [obj.box.size / 2] * 2, atol=1e-5)


def test_far_outliers_and_missing_points_get_no_object(model, room, result):
    extra = np.array([[900, 0, 0], [0, -4e4, 30], [1e12, 0, 0], [np.nan, 0, 0], [np.inf, 1, 1]])
    found = model.segment(scanseg.Scan(np.vstack([extra, room.xyz]), np.vstack([room.rgb[:5], room.rgb])))
    assert found.instance_ids[:5].tolist() == [-1] * 5
    assert matched_share(result.instance_ids, found.instance_ids[5:]) >= 0.85


def test_given_up_and_units_are_obeyed(model, room):
    frame = model.segment(room, up=[0, 0, -2], units="FT").frame
    assert frame.describe() == "up is -z (as given), units are ft (as given)"


def test_two_equally_good_readings_stop_and_name_the_option(model, room, monkeypatch):
    frames = [model.find_frame(room, up, "m") for up in ("x", "z", "-z")]
    monkeypatch.setattr("scanseg.segmenter.plausible_frames", lambda *_: frames)
    monkeypatch.setattr(model, "_evidence", lambda _, frame: 0.0 if frame is frames[0] else 5.0)
    with pytest.raises(scanseg.ScanError, match=r"two ways.*--up"):
        model.segment(room)


@needs_shared
@pytest.mark.parametrize(
    ("name", "reading"),
    [
        ("pcd/kinect_organised_nan.pcd", "-y up in m"),
        ("obj/room.obj", "y up in m"),
        ("text/cloudcompare.csv", "z up in m"),
        ("e57/room_two_posed_scans.e57", "z up in m"),
    ],
)
def test_frames_of_real_files(model, name, reading):
    assert model.find_frame(scanseg.read(SHARED / "formats" / name)).brief() == reading
