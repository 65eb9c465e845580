"""A training run: its folder, and starting or resuming it."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as lightning
import torch
from pytorch_lightning.callbacks import TQDMProgressBar
from pytorch_lightning.loggers import CSVLogger, TensorBoardLogger

from scanseg.classes import match_classes
from scanseg.datasets.base import Dataset
from scanseg.datasets.opening import open_dataset
from scanseg.errors import ScanError, first_line, naming
from scanseg.evaluation import Options, score_model, summarise
from scanseg.files import write_text
from scanseg.models.loading import choose_device, choose_precision, model_path
from scanseg.models.network import Network
from scanseg.segmenter import Segmenter
from scanseg.training.checks import check_labels
from scanseg.training.module import BEST_FILE, LAST_FILE, STATE_FILE, Training
from scanseg.training.recipe import Recipe
from scanseg.training.samples import Samples
from scanseg.training.transfer import start_from

RUN_FILE = "run.json"
FORMAT_VERSION = 1
# These may change when a run resumes, to lengthen it or watch it more closely.
PACING = {"epochs", "steps", "validate_every", "validate_every_epochs", "save_every", "precision"}


@dataclass(frozen=True)
class Launch:
    """Everything about a run that its recipe does not say."""

    data: Path
    folder: Path
    init: str | None = None
    validation: Path | None = None
    time_limit: float | None = None  # seconds of training, over all of the run's starts
    device: str = "auto"
    devices: int = 1  # on this machine; torchrun's count overrides it
    workers: int | None = None


def train(recipe: Recipe, launch: Launch, say: Callable[[str], None] = print) -> Path:
    """Train, or resume the run that the folder holds. Returns the path of the model to use."""
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", launch.devices))
    processes, device = int(os.environ.get("WORLD_SIZE", devices)), choose_device(launch.device)
    is_first = int(os.environ.get("RANK", os.environ.get("LOCAL_RANK", 0))) == 0
    say = say if is_first else lambda _: None
    if recipe.batch_size % processes:
        raise ScanError(
            f"a batch of {recipe.batch_size} does not divide among {processes} processes; "
            "change batch_size with --set, or --devices"
        )
    dataset, held_out = _open_data(recipe, launch)
    census = check_labels(dataset)
    classes = recipe.model.classes or dataset.classes
    counts = dict(zip(match_classes(dataset.classes, classes).tolist(), census.objects.tolist()))
    if absent := [name for index, name in enumerate(classes) if not counts.get(index)]:
        if len(absent) == len(classes):
            raise ScanError(f"{launch.data}: has no object of the recipe's classes")
        say(f"No training object for: {', '.join(absent)}")
    if held_out and match_classes(held_out.classes, classes).max() < 0:
        raise ScanError(f"{launch.validation or launch.data}: shares no class with the model, so it cannot validate it")
    model = recipe.model.checked(
        recipe.model.model_dump() | {"classes": classes, "labels_surfaces": census.has_surfaces}
    )
    recipe = recipe.model_copy(update={"model": model})

    resuming = _check_folder(launch.folder, recipe, dataset)
    torch.manual_seed(recipe.seed)
    network = Network(model)
    if launch.init and not resuming:
        if (init := model_path(launch.init)).resolve().parent == launch.folder.resolve():
            raise ScanError(f"{init}: would be overwritten; choose another folder for the run")
        say(
            f"Starting from {launch.init}"
            if start_from(network, init)
            else f"Starting from the backbone of {launch.init}"
        )
    if is_first:
        stored = {"format": FORMAT_VERSION, "recipe": recipe.model_dump(mode="json"), "scans": dataset.names}
        write_text(launch.folder / RUN_FILE, json.dumps(stored, indent=1))

    cores = max(1, (os.cpu_count() or 1) // devices)
    workers = (
        launch.workers if launch.workers is not None else min(cores - 1, 14) if device.type != "cpu" else cores // 8
    )
    precision = choose_precision(recipe.precision, device)
    validation = partial(_validate, held_out, precision) if held_out and model.decoder.kind != "pretraining" else None
    module = Training(network, Samples(dataset, recipe), launch.folder, workers, launch.time_limit, validation)
    if resuming:
        module.resume(say)
    if module.progress < 1:
        _fit(module, _trainer(module, device, devices, processes, precision), resuming)
    return launch.folder / (BEST_FILE if (launch.folder / BEST_FILE).exists() else LAST_FILE)


def _open_data(recipe: Recipe, launch: Launch) -> tuple[Dataset, Dataset | None]:
    dataset = open_dataset(launch.data, usual_split="train")
    if recipe.needs_split and dataset.split is None:
        raise ScanError(
            f"{launch.data}: is not split, so this recipe would train on validation scans; prepare it with --splits"
        )
    if launch.validation:
        return dataset, open_dataset(launch.validation)
    return dataset, open_dataset(launch.data) if "val" in dataset.splits else None


def _check_folder(folder: Path, recipe: Recipe, dataset: Dataset) -> bool:
    """Whether the folder holds a run to resume. Refuses one that holds a different run, or models without a state."""
    with naming(folder):
        if not (folder / STATE_FILE).exists():
            if any((folder / name).exists() for name in (LAST_FILE, BEST_FILE)):
                raise ScanError(
                    f"holds a model but no {STATE_FILE} to resume from; choose another folder, and give this as --init"
                )
            return False
        try:
            stored = json.loads((folder / RUN_FILE).read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise ScanError(
                    f"has run format {stored['format']}, but this scanseg reads up to {FORMAT_VERSION}; upgrade scanseg"
                )
            before, scans = Recipe.checked(stored["recipe"]).model_dump(exclude=PACING), stored["scans"]
        except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
            raise ScanError(f"its {RUN_FILE} is missing or damaged ({first_line(error)})") from error
        if scans != dataset.names:
            raise ScanError("holds a run on other scans; choose another folder, and give this one as --init")
        if change := _first_difference(before, recipe.model_dump(exclude=PACING)):
            raise ScanError(
                f"holds a run that differs in {change}; choose another folder, or give its {RUN_FILE} as the recipe"
            )
        return True


def _first_difference(before: Any, now: Any, name: str = "") -> str | None:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return None if before == now else name.lstrip(".")
    return next(filter(None, (_first_difference(before.get(key), now[key], f"{name}.{key}") for key in now)), None)


def _validate(dataset: Dataset, precision: str, network: Network) -> dict[str, float]:
    report = summarise(score_model(Segmenter(network, precision), dataset, Options(objects=False)), dataset.classes)
    return {name: report[name] for name in ("map", "ap50", "ap25")}


def _trainer(module: Training, device: torch.device, devices: int, processes: int, precision: str) -> lightning.Trainer:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    table = CSVLogger(module.folder, "logs")  # each start of a run gets a numbered folder of its own
    return lightning.Trainer(
        accelerator=device.type,
        devices=[device.index] if processes == 1 and device.type == "cuda" else devices,
        num_nodes=processes // devices,
        strategy="ddp_find_unused_parameters_true" if processes > 1 else "auto",
        sync_batchnorm=processes > 1 and device.type == "cuda",  # torch has it for GPUs only
        precision="bf16-mixed" if precision == "bfloat16" else "32-true",
        max_steps=module.steps,
        max_epochs=-1,
        logger=[table, TensorBoardLogger(module.folder, "logs", table.version, default_hp_metric=False)],
        log_every_n_steps=min(10, module.steps),
        callbacks=[_Progress(refresh_rate=1 if sys.stdout.isatty() else 100)],
        enable_checkpointing=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )


def _fit(module: Training, trainer: lightning.Trainer, resuming: bool) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")  # its advice is for writers of training loops
        trainer.fit(module, ckpt_path=module.folder / STATE_FILE if resuming else None, weights_only=True)


class _Progress(TQDMProgressBar):
    @property
    def total_train_batches(self) -> int:
        return self.trainer.max_steps

    def on_train_epoch_start(self, trainer: lightning.Trainer, *_: Any) -> None:
        super().on_train_epoch_start(trainer)
        self.train_progress_bar.set_description("Training")

    def get_metrics(self, trainer: lightning.Trainer, pl_module: lightning.LightningModule) -> dict[str, Any]:
        return dict(trainer.progress_bar_metrics)
