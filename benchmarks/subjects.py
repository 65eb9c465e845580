"""The scans and networks that are timed."""

from dataclasses import replace

import numpy as np
import torch

from scanseg.classes import SCANNET_CLASSES
from scanseg.datasets.folder import labels_of
from scanseg.inputs import prepare_scene
from scanseg.models.network import Network
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.simulate import simulate_scan
from scanseg.training.losses import compute_loss
from scanseg.training.optimiser import make_optimiser
from scanseg.training.recipe import load_recipe
from scanseg.training.targets import Targets


def simulated_room(points, first=0):
    """The first simulated room from number `first` on that has about this many points."""
    rooms = (simulate_scan(Furniture(None), 7, number) for number in range(first, first + 1000))
    return next(room for room in rooms if 0.85 < len(room) / points < 1.15)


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
