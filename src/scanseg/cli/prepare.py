"""scanseg prepare"""

from pathlib import Path
from typing import Annotated

import typer

from scanseg.cli import terminal


def prepare(
    kind: Annotated[
        str, typer.Argument(help="folder, scannet, scannet200, s3dis, or an authors' layout such as msta3d-pth.")
    ],
    source: Annotated[Path, typer.Argument(help="The data as downloaded.")],
    destination: Annotated[Path, typer.Argument(help="The folder to write to.")],
    splits: Annotated[
        Path | None, typer.Option(help="A folder of lists: scannetv2_train.txt or train.txt, and so on.")
    ] = None,
    superpoints: Annotated[
        list[Path] | None, typer.Option(help="A folder of your own; give it twice for fine, then coarse.")
    ] = None,
    label_table: Annotated[Path | None, typer.Option(help="ScanNet's scannetv2-labels.combined.tsv.")] = None,
    held_out_area: Annotated[int, typer.Option(min=1, max=6, help="The S3DIS area to validate on.")] = 5,
    up: Annotated[str | None, typer.Option(help="A labelled folder's up axis.", show_default="z")] = None,
    units: Annotated[str | None, typer.Option(help="A labelled folder's units.", show_default="m")] = None,
    workers: terminal.Workers = None,
) -> None:
    """Convert a data set to a prepared set, for training and evaluation. A second run does only what is missing."""
    from scanseg.datasets import prepared
    from scanseg.datasets.sources import SourceOptions, find_source

    found = find_source(
        kind, source, SourceOptions(splits, tuple(superpoints or ()), label_table, held_out_area, up, units)
    )
    failed = set()
    for name, problem in terminal.track(prepared.prepare(found, destination, workers), "Scans", len(found.files)):
        if problem:
            failed.add(name)
            terminal.complain(problem)
    ready = set(found.files) - failed
    terminal.say(
        f"{destination}: {len(ready)} of {len(found.files)} scans prepared" + ("" if found.splits else ", not split")
    )
    for split, names in found.splits.items():
        terminal.say(f"  {split}: {len(ready.intersection(names))} of {len(names)} listed")
    if failed:
        raise typer.Exit(1)
