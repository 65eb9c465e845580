"""scanseg view"""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from scanseg.cli import terminal
from scanseg.errors import require


def view(
    file: Annotated[Path, typer.Argument(help="A scan, a labelled scan, or a result's JSON.")],
    truth: Annotated[Path | None, typer.Option(help="A labelled copy of the scan to show beside it.")] = None,
    up: terminal.Up = "auto",
    units: terminal.Units = "auto",
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1; the next free one if it is taken.")] = 8080,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Look at a scan or a result in the browser."""
    require("viser", "view")
    from scanseg.exhibits import read_exhibit
    from scanseg.viewer.page import Page

    with terminal.announcing_compilation():
        page = Page(read_exhibit(file, truth, up, units), port)
    terminal.say(f"Showing {file} at {page.address} until Ctrl+C")
    if browser:
        threading.Thread(target=webbrowser.open, args=[page.address], daemon=True).start()
    page.serve()
