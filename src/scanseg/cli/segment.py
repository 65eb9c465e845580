"""scanseg segment"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scanseg.cli import terminal

if TYPE_CHECKING:
    from scanseg.result import Result


def segment(
    scans: Annotated[list[str], typer.Argument(help="Files, folders or patterns.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")],
    model: terminal.Model = None,
    up: terminal.Up = "auto",
    units: terminal.Units = "auto",
    min_score: Annotated[float | None, typer.Option(help="From 0 to 1.", show_default="the model's own")] = None,
    classes: Annotated[list[str] | None, typer.Option(help="Keep only these, separated by commas.")] = None,
    also: Annotated[
        list[str] | None, typer.Option(help="Further outputs, separated by commas: csv, glb, objects.")
    ] = None,
    device: terminal.Device = "auto",
    precision: terminal.Precision = "auto",
) -> None:
    """Find the objects in scans. Writes each labelled scan, its JSON and a picture."""
    from scanseg import bulk
    from scanseg.classes import check_classes
    from scanseg.outputs.writers import check_extras

    extras, wanted = _split(also), _split(classes) or None
    check_extras(extras)
    sources, problems = bulk.expand(scans, output)
    jobs, (rank, count) = bulk.plan(sources, output), terminal.rank_and_count()
    segmenter = terminal.load_model(model, device, precision)
    settings = segmenter.settings(min_score, wanted, up, units)
    check_classes(output, segmenter.classes)
    for problem in problems:
        terminal.complain(problem)
    with terminal.announcing_compilation():
        for job in jobs[rank::count]:
            try:
                if job.is_done(segmenter.description, settings, extras):
                    terminal.say(f"{job.source}: already done, in {output / job.scan_file}")
                    continue
                job.check()
                result = segmenter.segment(
                    job.source, **settings, progress=lambda tiles: terminal.track(tiles, "Tiles", len(tiles))
                )
                _report(job.source, result, result.save(output, job.name, extras))
                del result
            except terminal.EXPECTED_ERRORS as error:
                problems.append(str(job.source))
                terminal.complain(f"{job.source}: ran out of memory" if isinstance(error, MemoryError) else error)
    if problems:
        raise typer.Exit(1)


def _split(values: list[str] | None) -> list[str]:
    return [word.strip() for value in values or [] for word in value.split(",") if word.strip()]


def _report(source: Path, result: "Result", written: list[Path]) -> None:
    count, scores = len(result.objects), dict[str, list[float]]()
    terminal.say(
        f"{source}: {count} object{'s' * (count != 1)} in {len(result.scan):,} points; {result.frame.describe()}"
    )
    for obj in result.objects:
        scores.setdefault(obj.label, []).append(obj.score)
    if scores:
        terminal.show_table(
            ["class", "objects", "best score"],
            [(label, len(found), f"{found[0]:.2f}") for label, found in scores.items()],
        )
    terminal.say(f"  wrote {written[0]}, with its .png and .json")
