"""Published-size MSTA3D on a GPU, on simulated rooms of about 150,000 points.

With --device cpu it runs the same steps, small, on the plain back end, which checks the script without a card.
"""

import argparse
import os
import warnings
from dataclasses import replace

import numpy as np
import torch

import scanseg
from benchmarks import subjects
from benchmarks.peers import peer_unet
from benchmarks.timing import describe_machine, heading, milliseconds, seconds, show
from scanseg.inputs import prepare_scene
from scanseg.segmenter import Segmenter
from scanseg.sparse.layers import TRITON_SWITCH

BATCH = 4


def main(device):
    describe_machine()
    rooms = (
        subjects.simulated_rooms(150_000, BATCH)
        if device == "cuda"
        else [subjects.simulated_room(50_000).take(slice(1500))]
    )
    recipe, network = subjects.untrained("msta3d-scannet")
    network.to(device)
    samples = [subjects.labelled_scene(room, network) for room in rooms]
    os.environ[TRITON_SWITCH] = "1"
    _same_objects(rooms, device)
    _inference(network, rooms[0])
    _training(recipe, network, samples, device)
    _unet(network, samples[0][0], device)  # last, since the peer's tuning takes an unknown time


def _same_objects(rooms, device):
    heading("The bundled model, in float32")
    models = [scanseg.load(device=name, precision="float32") for name in ("cpu", device)]
    ours, theirs = (np.concatenate([model.segment(room).instance_ids for room in rooms]) for model in models)
    show("points with the same object as on the CPU", f"{np.mean(ours == theirs):.2%}", target="all")


def _inference(network, room):
    heading(f"Inference on {len(room):,} points")
    bare = scanseg.Scan(room.xyz, room.rgb)
    given = replace(bare, superpoints=prepare_scene(bare, network.config.preparation).superpoints)
    model = Segmenter(network.eval(), "bfloat16")
    for work, scan, target in ("superpoints given", given, "15 ms"), ("from bare points", bare, "60 ms"):
        show(work, milliseconds(seconds(lambda scan=scan: model.propose(scan))), target=target)


def _training(recipe, network, samples, device):
    heading(f"Training steps of {len(samples)} prepared rooms")
    for precision in ("bfloat16", "float32"):
        step = subjects.training_step(recipe, network, precision)
        rate = len(samples) / seconds(lambda step=step: step(samples))
        memory = f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if device == "cuda" else ""
        show(precision, f"{rate:.1f} rooms/s", memory, "45 rooms/s in 12 GB")


def _unet(network, scene, device):
    heading("The U-Net with its tables, forward and backward")
    batch = network.train().batch([scene])

    def ours(triton):
        os.environ[TRITON_SWITCH] = str(int(triton))
        return network.backbone(batch.voxel_features, replace(batch.grid))[0]

    jobs = {"Triton": lambda: ours(True), "plain torch": lambda: ours(False)}
    if device == "cuda":
        with warnings.catch_warnings(action="ignore"):
            import spconv_triton.pytorch

        jobs["spconv-triton"] = peer_unet(spconv_triton.pytorch, network.backbone, batch)[1]
    for dtype in (torch.float16, torch.bfloat16, torch.float32) if device == "cuda" else (torch.float32,):

        def both_ways(job, dtype=dtype):
            with torch.autocast(device, dtype, dtype != torch.float32):
                features = job()
            features.float().square().mean().backward()

        durations = seconds(*(lambda job=job: both_ways(job) for job in jobs.values()))
        peers = ", ".join(f"{name} {milliseconds(time)}" for name, time in list(zip(jobs, durations))[1:])
        show(str(dtype), milliseconds(durations[0]), f"{min(durations[1:]) / durations[0]:.1f}x faster; {peers} ", "2x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.gpu")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    main(parser.parse_args().device)
