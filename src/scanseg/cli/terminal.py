"""What the commands share: options, and printing that treats names as text."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

import typer

from scanseg.errors import ScanError

Item = TypeVar("Item")
EXPECTED_ERRORS = (ScanError, OSError, MemoryError)

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        help="A model file, a training run, an authors' .pth file or a published model's name.",
        show_default="bundled",
    ),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:1 or mps.")]
Precision = Annotated[str, typer.Option(help="auto, float32 or bfloat16.")]
Up = Annotated[str, typer.Option(help="auto, an axis such as z or -y, or a vector such as 0,0.1,1.")]
Units = Annotated[str, typer.Option(help="auto, m, cm, mm, ft, us-ft or in.")]
Workers = Annotated[
    int | None, typer.Option(min=0, help="Processes to work in.", show_default="by the number of cores")
]


def plain(text: object) -> str:
    """Without the control characters that a file or class name could steer a terminal with."""
    return "".join(letter if letter.isprintable() else "?" for letter in str(text))


def say(text: object, stream: Any = None) -> None:
    stream = stream or sys.stdout
    print(
        plain(text).encode(stream.encoding or "utf-8", "replace").decode(stream.encoding or "utf-8"),
        file=stream,
        flush=True,
    )


def note(text: object) -> None:
    say(text, sys.stderr)


def complain(error: object) -> None:
    if isinstance(error, OSError) and error.filename:
        error = f"{error.filename}: {error.strerror}"
    for line in ("ran out of memory" if isinstance(error, MemoryError) else str(error)).split("\n"):
        note(f"error: {line}")


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is set left, and the rest right."""
    cells = [list(map(plain, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for first, *rest in cells:
        say("  " + "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """A bar on a terminal; in a log, a line for each tenth of a long job."""
    if total > 1 and sys.stderr.isatty() and rank_and_count()[0] == 0:
        import rich.console
        import rich.progress

        yield from rich.progress.track(
            items, description, total, console=rich.console.Console(stderr=True), transient=True
        )
        return
    for done, item in enumerate(items, 1):
        yield item
        if total >= 10 and done * 10 // total > (done - 1) * 10 // total:
            note(f"{description}: {done} of {total}")


def rank_and_count() -> tuple[int, int]:
    """This process's place among those that torchrun started."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: Any) -> None:
            if not self.announced:
                self.announced = True
                note("Compiling kernels for this CPU. They are kept, so later runs start at once.")

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def load_model(name: str | None, device: str, precision: str) -> Any:
    from scanseg.models.loading import PUBLISHED, PUBLISHED_TERMS
    from scanseg.segmenter import load

    if name in PUBLISHED:
        note(f"{name}: {PUBLISHED_TERMS}")
    return load(name, device=device, precision=precision)
