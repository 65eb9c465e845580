"""Train for one step, and save the gradients that the optimiser is given: DATA RUN RECIPE PROCESSES CHANGE..."""

import sys
from pathlib import Path

import torch

from scanseg.training import run
from scanseg.training.module import Training
from scanseg.training.recipe import load_recipe

data, folder, recipe, processes, *changes = sys.argv[1:]


def save_gradients(module, _):
    gradients = {name: value.grad for name, value in module.named_parameters() if value.grad is not None}
    torch.save(gradients, Path(folder, f"gradients{module.global_rank}.pt"))


Training.on_before_optimizer_step = save_gradients
run.train(load_recipe(recipe, changes), run.Launch(Path(data), Path(folder), device="cpu", devices=int(processes)))
