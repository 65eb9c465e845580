"""The `scanseg` command. Each subcommand imports what it needs when it runs, so that help appears at once."""

import atexit
import gc
import sys
from typing import Annotated

import typer

import scanseg
from scanseg.cli import evaluate, prepare, segment, simulate, train, view
from scanseg.cli.terminal import EXPECTED_ERRORS, complain

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (segment.segment, view.view, evaluate.evaluate, prepare.prepare, simulate.simulate, train.train):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"scanseg {scanseg.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find each object in a 3D scan."""


def main(arguments: list[str] | None = None) -> None:
    # Importing torch makes a million lasting objects. Collecting them, on the way and at exit, takes a fifth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="scanseg")
    except EXPECTED_ERRORS as error:
        complain(error)
        sys.exit(1)
