"""scanseg simulate"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from scanseg.cli import terminal
from scanseg.errors import require


def simulate(
    furniture: Annotated[Path, typer.Argument(help="Meshes in folders named by class.")],
    destination: Annotated[Path, typer.Argument(help="The labelled folder to write.")],
    rooms: Annotated[int, typer.Option("--rooms", "-n", min=1, help="How many.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other rooms.")] = 0,
    share: Annotated[
        Literal["all", "train", "test"], typer.Option(help="test uses an eighth of the meshes, and train the rest.")
    ] = "all",
    up: Annotated[str, typer.Option(help="The meshes' up axis. auto is y for glTF and z otherwise.")] = "auto",
    units: Annotated[str, typer.Option(help="The meshes' units: m, cm, mm, ft or in.")] = "m",
    workers: terminal.Workers = None,
) -> None:
    """Make labelled scans of generated rooms. A second run does only what is missing."""
    from scanseg.simulation.furniture import Furniture
    from scanseg.simulation.simulate import simulate_folder

    require("embreex", "simulate")
    stock = Furniture(furniture, share, up, units)
    with terminal.announcing_compilation():
        written = list(terminal.track(simulate_folder(stock, destination, rooms, seed, workers), "Rooms", rooms))
    terminal.say(f"{destination}: {len(written)} simulated scans of {len(stock.classes)} classes")
