"""scanseg train"""

import re
from pathlib import Path
from typing import Annotated

import typer

from scanseg.cli import terminal
from scanseg.errors import ScanError, require


def train(
    recipe: Annotated[
        str, typer.Argument(help="A recipe's name, such as compact or fine-tune; a TOML file; a run.json.")
    ],
    data: Annotated[Path, typer.Argument(help="A labelled folder or a prepared set.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder. If it holds a run, that resumes.")],
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="key=value, to change a setting of the recipe.")
    ] = None,
    init: Annotated[str | None, typer.Option(help="A model to start from: bundled, a file or a run.")] = None,
    val: Annotated[Path | None, typer.Option(help="Data to validate on.", show_default="the set's val split")] = None,
    time_limit: Annotated[
        str | None, typer.Option(help="Such as 90s, 10m or 2h; a bare number is seconds. The schedule shrinks to fit.")
    ] = None,
    device: terminal.Device = "auto",
    devices: Annotated[int, typer.Option(min=1, help="GPUs, or CPU processes, on this machine.")] = 1,
    workers: terminal.Workers = None,
) -> None:
    """Train a model."""
    seconds = None if time_limit is None else _seconds(time_limit)
    require("pytorch_lightning", "train")
    from scanseg.training import run
    from scanseg.training.recipe import load_recipe

    launch = run.Launch(data, output, init, val, seconds, device, devices, workers)
    with terminal.announcing_compilation():
        model = run.train(load_recipe(recipe, changes or []), launch, terminal.say)
    terminal.say(f"The model is {model}")


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*)\s*(s|m|min|h|)", text.strip().lower())
    if not found or not float(found[1]):
        raise ScanError(f"--time-limit must be a time such as 90s, 10m or 2h; got {text!r}")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2][:1], 1)
