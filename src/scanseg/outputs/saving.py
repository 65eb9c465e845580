"""Putting results in a folder without ever replacing an input, another scan's result, or a file that was edited."""

import hashlib
import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from scanseg.classes import CLASSES_FILE, write_classes
from scanseg.errors import ScanError, naming
from scanseg.files import atomic, digest
from scanseg.outputs.record import Record, checksum, read_record, record_text
from scanseg.outputs.writers import check_extras, writers
from scanseg.segmentation import Segmentation


def save_result(result: Segmentation, folder: Path, name: str | None, extras: Sequence[str]) -> list[Path]:
    check_extras(extras)
    path = result.scan.path
    if path and path.exists():
        source = describe_source(path)
    else:
        source = {
            "name": path and path.name,
            "sha256": hashlib.sha256(np.ascontiguousarray(result.scan.xyz).data).hexdigest(),
        }
    if name is None:
        name = free_name(folder, path.stem if path else "scan", source, set())
    elif not name or Path(name).name != name:
        raise ScanError(f"{name!r} is not a plain file name")
    files, record_path = writers(result, name, extras), folder / f"{name}.json"
    previous = check_replaceable(folder, name, list(files), [path] if path else [])
    with naming(folder):
        write_classes(folder, result.classes)
        with ExitStack() as drafts:  # nothing takes its place until everything is written, and the JSON goes last
            record_draft, digests = drafts.enter_context(atomic(record_path)), {}
            for relative, write in files.items():
                write(draft := drafts.enter_context(atomic(folder / relative)))
                digests[relative] = digest(draft)
            record_draft.write_text(record_text(result, source, next(iter(files)), digests), encoding="utf-8")
        for relative, old_digest in (previous["files"] if previous else {}).items():
            stale = folder / relative
            if relative not in files and _is_own(name, relative) and stale.is_file() and digest(stale) == old_digest:
                stale.unlink()
    return [*(folder / relative for relative in files), record_path, folder / CLASSES_FILE]


def describe_source(path: Path) -> Record:
    """`place` recognises the file when it has changed, without giving away the folders that it is in."""
    return {"name": path.name, "sha256": digest(path), "place": place_of(path)}


def place_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def free_name(folder: Path, stem: str, source: Record, taken: set[str]) -> str:
    """`stem`, or `stem-2` and so on where that is in `taken` or belongs to another scan's result."""
    for name in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2))):
        if name.casefold() not in taken:
            record = read_record(folder / f"{name}.json")
            if record is None or any(
                key in source and record["input"].get(key) == source[key] for key in ("place", "sha256")
            ):
                return name
    raise AssertionError


def check_replaceable(folder: Path, name: str, relatives: Sequence[str], inputs: Sequence[Path]) -> Record | None:
    """Raise unless each file is absent or just as it was written. Returns the record of the last save."""
    record_path = folder / f"{name}.json"
    record = read_record(record_path)
    for path in (*(folder / relative for relative in relatives), record_path):
        if not path.exists():
            continue
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise ScanError(f"{path}: is an input, and saving here would overwrite it; choose another output folder")
        if record is None or (path != record_path and path.relative_to(folder).as_posix() not in record["files"]):
            raise ScanError(
                f"{path}: is in the way, and is not part of a scanseg result; move it or choose another output folder"
            )
        if (
            record.get("checksum") != checksum(record)
            if path == record_path
            else digest(path) != record["files"][path.relative_to(folder).as_posix()]
        ):
            raise ScanError(
                f"{path}: has been edited since it was written, and is kept; move it or choose another output folder"
            )
    return record


def _is_own(name: str, relative: str) -> bool:
    """A record could list any path, so only those that a save makes are ever removed."""
    return relative.startswith(f"{name}.") and ".." not in Path(relative).parts
