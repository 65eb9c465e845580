"""The networks on a CPU, against the yardstick: the U-Net alone on spconv's CPU build, with one thread."""

import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import scanseg
from benchmarks import subjects
from benchmarks.peers import convolution_flops, peak_job, peer_unet
from benchmarks.timing import heading, milliseconds, run_python, seconds, show, threads
from scanseg.datasets.folder import LabelledFolder
from scanseg.inputs import prepare_scene
from scanseg.models.loading import choose_precision
from scanseg.segmenter import Inference, Segmenter
from scanseg.simulation.furniture import Furniture
from scanseg.simulation.simulate import simulate_folder
from scanseg.training.samples import Samples

PRECISION = choose_precision("auto", torch.device("cpu"))
SPEED_UPS = {"msta3d": 6, "maft": 5, "spformer": 5}  # with bfloat16 hardware; half that without


def measure(path):
    scan = scanseg.read(path)
    heading(f"{path.name}: {len(scan):,} points, {'a mesh' if scan.faces is not None else 'bare'}; {PRECISION}")
    recipe, network = subjects.untrained("msta3d-scannet")
    scene = prepare_scene(scan, network.config.preparation)
    models = {kind: Segmenter(subjects.untrained(f"{kind}-scannet")[1]) for kind in SPEED_UPS}
    trainee = subjects.untrained("msta3d-scannet")[1]
    step, sample = subjects.training_step(recipe, trainee, PRECISION), subjects.labelled_scene(scan, trainee)
    proposals = [partial(model.propose, scan) for model in models.values()]
    yardstick, stepping, *durations = seconds(_yardstick(network, scene), lambda: step([sample]), *proposals, repeats=5)
    show("yardstick", milliseconds(yardstick))
    for (kind, model), duration in zip(models.items(), durations):
        with threads(1):
            alone = seconds(partial(model.propose, scan), repeats=3)
        comparison = f"{yardstick / duration:.1f}x faster; on one thread {yardstick / alone:.1f}x"
        target = f"{SPEED_UPS[kind] / (1 if PRECISION == 'bfloat16' else 2):g}x"
        show(f"{kind}, points to candidates", milliseconds(duration), comparison, target)
        _stages(model, scan)
    _efficiency(network, scene)

    bundled, bare = scanseg.load(device="cpu"), scanseg.Scan(scan.xyz, scan.rgb)
    show("bundled model, segment", milliseconds(seconds(lambda: bundled.segment(bare))), target="300 ms")
    _stages(bundled, bare)

    show("msta3d, a training step", milliseconds(stepping), f"{stepping / yardstick:.2f} of the yardstick", "0.5")
    show("  its process's peak memory", f"{run_python('-m', __name__, path)[1]:.2f} GB", target="2.5 GB")


def measure_loading(scratch, rooms=16):
    heading("Training the bundled recipe, with loading in the same process")
    (recipe, network), folder = subjects.untrained("compact"), scratch / "training"
    list(simulate_folder(Furniture(None), folder, rooms, 7, 1))
    samples, step = Samples(LabelledFolder(folder), recipe), subjects.training_step(recipe, network, PRECISION)
    batches, loaded = np.arange(rooms).reshape(-1, recipe.batch_size).tolist(), []

    def load():
        loaded[:] = map(samples.__getitems__, batches)

    loading, stepping = seconds(load, lambda: list(map(step, loaded)), repeats=2)
    share = f"{loading / (loading + stepping):.0%} of a step of {milliseconds((loading + stepping) / len(batches))}"
    show("loading and augmentation", milliseconds(loading / len(batches)), share, "15%")


@torch.no_grad()
def _yardstick(network, scene):
    with warnings.catch_warnings(action="ignore"):
        import spconv.pytorch

    batch = network.batch([scene])
    forward = peer_unet(spconv.pytorch, network.backbone, batch)[1]

    def job():
        with torch.no_grad(), threads(1):  # with more, its values are wrong
            return forward()

    torch.testing.assert_close(job(), network.backbone(batch.voxel_features, batch.grid)[0], atol=1e-3, rtol=1e-3)
    return job


@torch.no_grad()
def _stages(model, scan):
    network, state = model.network, {}
    stages = {
        "superpoints": lambda: prepare_scene(scan, model.config.preparation),
        "voxels": lambda: network.batch([state["superpoints"]]),
        "U-Net": lambda: network.pool(state["voxels"]),
        "decoder": lambda: network.decoder(state["U-Net"], every_layer=False),
        "ranking": lambda: model.rank(Inference(state["superpoints"], state["decoder"])),
    }

    def stage(name):
        with torch.autocast("cpu", torch.bfloat16, PRECISION == "bfloat16" and name in ("U-Net", "decoder")):
            state[name] = stages[name]()

    durations = seconds(*(lambda name=name: stage(name) for name in stages), repeats=3)
    print("      " + ", ".join(f"{name} {milliseconds(duration)}" for name, duration in zip(stages, durations)))


@torch.no_grad()
def _efficiency(network, scene):
    batch = network.batch([scene])

    def unet():
        grid = replace(batch.grid)  # without the tables that it has cached
        network.backbone(batch.voxel_features, grid.levels(len(network.backbone.widths))[0])

    flops = convolution_flops(network, unet)
    for precision in dict.fromkeys(["float32", PRECISION]):
        spin, spin_flops = peak_job(precision)
        with torch.autocast("cpu", torch.bfloat16, precision == "bfloat16"):
            duration, spinning = seconds(unet, spin)
        peak = spin_flops / spinning
        comparison = f"{flops / duration / peak:.0%} of the peak of {peak / 1e9:,.0f} GFLOP/s"
        show(f"U-Net with its tables, {precision}", milliseconds(duration), comparison, "60%")


if __name__ == "__main__":  # training steps in a process of their own, to see its memory
    recipe, network = subjects.untrained("msta3d-scannet")
    step = subjects.training_step(recipe, network, PRECISION)
    for _ in range(3):
        step([subjects.labelled_scene(scanseg.read(sys.argv[1]), network)])
