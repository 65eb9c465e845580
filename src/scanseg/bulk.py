"""Segmenting many files into one folder."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scanseg.errors import ScanError
from scanseg.files import digest
from scanseg.formats import SCAN_SUFFIXES
from scanseg.formats.listing import is_by_product, scans_in
from scanseg.outputs.record import read_record
from scanseg.outputs.saving import check_replaceable, free_name, place_of
from scanseg.outputs.writers import scan_suffix


@dataclass(frozen=True)
class Job:
    source: Path
    folder: Path
    name: str

    @property
    def scan_file(self) -> str:
        return self.name + scan_suffix(self.source)

    def is_done(self, model: dict[str, Any], settings: dict[str, Any], extras: Sequence[str]) -> bool:
        """The same input has been saved with the same model and settings. Edits made since then do not matter."""
        record = read_record(self.folder / f"{self.name}.json")
        if (
            record is None
            or (record.get("model"), record.get("settings")) != (model, settings)
            or not self.source.is_file()
        ):
            return False
        marks = {"csv": ".objects.csv", "glb": ".objects.glb", "objects": ".objects/" if record.get("objects") else ""}
        has_extras = all(any(file.startswith(self.name + marks[extra]) for file in record["files"]) for extra in extras)
        whole = all((self.folder / file).exists() for file in record["files"])
        return has_extras and whole and record["input"].get("sha256") == digest(self.source)

    def check(self) -> None:
        """Fail before the work, if saving would."""
        check_replaceable(self.folder, self.name, [self.scan_file, f"{self.name}.png"], [self.source])


def expand(arguments: Sequence[str], output: Path) -> tuple[list[Path], list[str]]:
    """The scans that files, folders and patterns name, each once, and a complaint for each argument that names none."""
    found: dict[Path, Path] = {}
    problems = []
    for argument in arguments:
        path = Path(argument)
        if path.is_dir():
            paths = scans_in(path)
        elif path.exists() or not glob.has_magic(argument):
            paths = [path]
        else:  # Windows, and quoting, leave patterns to us
            matches = sorted(map(Path, glob.glob(argument, recursive=True)))  # noqa: PTH207
            paths = [
                match
                for match in matches
                if match.is_file() and match.suffix.lower() in SCAN_SUFFIXES and not is_by_product(match)
            ]
            paths = [
                match
                for match in paths
                if not (match.parent.resolve() == output.resolve() and read_record(match.with_suffix(".json")))
            ]
        problems += [] if paths else [f"{argument}: no scans found"]
        for match in paths:
            found.setdefault(match.resolve(), match)
    return list(found.values()), problems


def plan(sources: Sequence[Path], folder: Path) -> list[Job]:
    """Give each scan its own name in the folder. Every process of a run arrives at the same names."""
    if folder.exists() and not folder.is_dir():
        raise ScanError(f"{folder}: is a file, not a folder")
    taken: set[str] = set()
    jobs, inputs = [], {_identity(source) for source in sources if source.exists()}
    for source in sources:
        identity = {"place": place_of(source)}
        if (
            (record := read_record(folder / f"{source.stem}.json"))
            and record["input"].get("place") != identity["place"]
            and source.is_file()
        ):
            identity["sha256"] = digest(source)  # it may only have moved
        jobs.append(Job(source, folder, free_name(folder, source.stem, identity, taken)))
        taken.add(jobs[-1].name.casefold())
        for target in (folder / jobs[-1].scan_file, folder / (source.stem + scan_suffix(source))):
            if target.exists() and _identity(target) in inputs:
                raise ScanError(
                    f"{target}: is an input, and saving to {folder} would overwrite it; choose another output folder"
                )
    return jobs


def _identity(path: Path) -> tuple[int, int]:
    return path.stat().st_dev, path.stat().st_ino
