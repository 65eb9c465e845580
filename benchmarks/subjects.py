"""The scans and networks that are timed."""

import itertools
from dataclasses import replace

import numpy as np
import torch

from scanseg.classes import SCANNET_CLASSES
from scanseg.datasets.folder import labels_of
from scanseg.inputs import prepare_scene
from scanseg.models.network import Network
from scanseg.scan import Scan
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.simulate import simulate_scan
from scanseg.training.losses import compute_loss
from scanseg.training.optimiser import make_optimiser
from scanseg.training.recipe import load_recipe
from scanseg.training.targets import Targets


def simulated_rooms(points, count):
    """The first simulated rooms that have about this many points."""
    rooms = (simulate_scan(Furniture(None), 7, number) for number in itertools.count())
    return list(itertools.islice((room for room in rooms if 0.85 < len(room) / points < 1.15), count))


def simulated_room(points):
    return simulated_rooms(points, 1)[0]


def side_by_side(room, count):
    """Copies of a room in rows of eight, with a wall's thickness between them."""
    pitch = np.ptp(room.xyz, axis=0) + 0.2
    xyz = np.concatenate([room.xyz + pitch * np.float32([place % 8, place // 8, 0]) for place in range(count)])
    return Scan(xyz, np.tile(np.full_like(room.xyz, 128, np.uint8) if room.rgb is None else room.rgb, (count, 1)))


def write_las(path, scans):
    import laspy

    header = laspy.LasHeader(point_format=2)
    header.scales = np.full(3, 0.001)
    with laspy.open(path, "w", header=header) as writer:
        for scan in scans:
            points = laspy.ScaleAwarePointRecord.zeros(len(scan), header=header)
            points.x, points.y, points.z = scan.xyz.T
            points.red, points.green, points.blue = scan.rgb.T.astype(np.uint16) * 257
            writer.write_points(points)


def untrained(recipe_name):
    """A recipe and its network. Speed does not depend on what the weights are."""
    torch.manual_seed(0)
    recipe = load_recipe(recipe_name)
    recipe = recipe.model_copy(update={"model": recipe.model.model_copy(update={"classes": SCANNET_CLASSES})})
    return recipe, Network(recipe.model).eval()


def labelled_scene(scan, network):
    """A scan without labels gets cubes of 1.5 m as its objects."""
    if "instance" not in scan.fields:
        cubes = np.unique(np.nan_to_num(scan.xyz) // 1.5, axis=0, return_inverse=True)[1]
        scan = replace(scan, fields={"instance": cubes, "class": cubes % len(SCANNET_CLASSES)})
    scene, count = prepare_scene(scan, network.config.preparation), len(SCANNET_CLASSES)
    return scene, Targets.of(scene, labels_of(scan, count).take(scene.site_point), count)


def training_step(recipe, network, precision):
    """A job that takes a list of labelled scenes through forward, matching, loss, backward and the optimiser."""
    optimiser, device = make_optimiser(network, recipe.optimiser), next(network.parameters()).device

    def step(samples):
        scenes, truths = zip(*samples)
        with torch.autocast(device.type, torch.bfloat16, precision == "bfloat16"):
            decoded, superpoints = network.train()(network.batch(scenes))
        compute_loss(decoded, superpoints, Targets.joined(truths, device, torch.float32), recipe.loss).total.backward()
        optimiser.step()
        optimiser.zero_grad()

    return step
