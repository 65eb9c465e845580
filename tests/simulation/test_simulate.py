import numpy as np
import pytest
import trimesh
from samples import simulated

import scanseg
from scanseg.classes import SCANNET_CLASSES
from scanseg.datasets.folder import LabelledFolder
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.kinds import KINDS
from scanseg.simulation.simulate import simulate_scan


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_room_is_labelled_consistently(kind):
    scan = simulated(kind)
    instance, classes, surface = (scan.fields[name] for name in ("instance", "class", "surface"))
    assert (
        np.isfinite(scan.xyz).all() and np.array_equal(instance < 0, classes < 0) and not surface[instance >= 0].any()
    )
    assert np.unique([instance, classes], axis=1).shape[1] == instance.max() + 2 > 1
    assert classes.max() < len(SCANNET_CLASSES)
    assert abs(np.median(scan.xyz[surface == scanseg.SURFACES.index("floor"), 2])) < 0.1


def test_a_seed_and_number_fix_a_room():
    again = simulate_scan(Furniture(None), 5, 0, "office")
    assert np.array_equal(again.xyz, simulated("office").xyz) and len(again) != len(simulated("office", 1))


@pytest.fixture
def cad(tmp_path):
    shapes = {
        "gas tank/a.stl": trimesh.creation.cylinder(300, 1400),
        "pallet/b.obj": trimesh.creation.box([1200, 800, 150]),
    }
    for name, shape in shapes.items():
        (tmp_path / "cad" / name).parent.mkdir(parents=True)
        shape.export(tmp_path / "cad" / name)
    return tmp_path / "cad"


def test_cad_models_alone_make_a_labelled_folder(cli, cad, tmp_path):
    assert "3 simulated scans of 2 classes" in cli("simulate", cad, tmp_path / "rooms", "-n", 3, "--units", "mm").out
    rooms = LabelledFolder(tmp_path / "rooms")
    assert rooms.classes == ("gas tank", "pallet")
    examples = list(map(rooms.load, rooms.names))
    tanks, pallets = (np.concatenate([e.scan.xyz[e.labels.point_class == c, 2] for e in examples]) for c in (0, 1))
    assert 1.1 < tanks.max() < 1.7 and 0.1 < pallets.max() < 0.3


def test_generated_things_get_a_users_class_of_their_name(tmp_path):
    (tmp_path / "Monitor").mkdir()
    trimesh.creation.box([0.5, 0.1, 0.3]).export(tmp_path / "Monitor/on_the_floor.stl")
    scans = [simulate_scan(Furniture(tmp_path), 5, number, "office") for number in range(3)]
    assert max(scan.xyz[scan.fields["class"] == 0, 2].max(initial=0) for scan in scans) > 0.8  # on a desk


def test_wrong_units_and_a_missing_folder_are_named(cli, cad, tmp_path):
    assert "--units" in cli("simulate", cad, tmp_path / "rooms", "-n", 1, code=1).err
    assert "no meshes in folders named by class" in cli("simulate", cad / "pallet", tmp_path / "rooms", code=1).err
