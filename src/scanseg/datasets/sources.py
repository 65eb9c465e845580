"""Choosing a source to prepare, with the user's own split lists and superpoints."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from scanseg.datasets.authors import LAYOUTS, authors_source
from scanseg.datasets.base import Example
from scanseg.datasets.folder import LabelledFolder
from scanseg.datasets.prepared import Source
from scanseg.datasets.s3dis import s3dis_source
from scanseg.datasets.scannet import scannet_source
from scanseg.errors import ScanError, first_line, naming
from scanseg.formats.pickles import read_pickle

KINDS = ("folder", "scannet", "scannet200", "s3dis", *LAYOUTS)
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class SourceOptions:
    splits: Path | None = None  # a folder of lists
    superpoints: tuple[Path, ...] = ()  # a folder for each scale
    label_table: Path | None = None
    held_out_area: int = 5
    up: str | None = None
    units: str | None = None


def find_source(kind: str, folder: Path, options: SourceOptions) -> Source:
    if kind not in KINDS:
        raise ScanError(f"there is no kind {kind!r}; choose from {', '.join(KINDS)}")
    if not folder.is_dir():
        raise ScanError(f"{folder}: no such folder")
    if kind == "folder":
        labelled = LabelledFolder(folder, options.up, options.units)
        if not (options.up and options.units):
            labelled.check_frame()
        files = {name: [path, path.with_suffix(".json")] for name, path in labelled.paths.items()}
        source = Source(kind, labelled.classes, files, labelled.load, variant=f"{options.up} {options.units}")
    elif kind in LAYOUTS:
        source = replace(authors_source(folder, kind, options.held_out_area), variant=kind)
    else:
        source = (
            s3dis_source(folder, options.held_out_area)
            if kind == "s3dis"
            else scannet_source(folder, kind, options.label_table)
        )

    if options.splits or kind.startswith("scannet"):
        source = replace(
            source, splits=_read_splits(options.splits or folder, required=bool(options.splits)) or source.splits
        )
    if options.superpoints:
        own = {name: [_superpoint_file(scale, name) for scale in options.superpoints] for name in source.files}
        files = {name: [*paths, *own[name]] for name, paths in source.files.items()}
        source = replace(source, files=files, load=partial(_with_superpoints, source.load, own))
    if source.splits and not set(source.files).intersection(name for names in source.splits.values() for name in names):
        raise ScanError(f"{folder}: none of its scans is in the split lists")
    return source


def _read_splits(folder: Path, required: bool) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    for split in SPLITS:
        for path in [path for name in (f"scannetv2_{split}.txt", f"{split}.txt") if (path := folder / name).is_file()][
            :1
        ]:
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
            names = list(dict.fromkeys(filter(None, map(str.strip, lines))))
            if twice := set(names).intersection(name for other in splits.values() for name in other):
                raise ScanError(f"{path}: {min(twice)} is in another split too")
            splits[split] = names
    if required and not splits:
        raise ScanError(f"{folder}: holds no split list, such as scannetv2_train.txt or train.txt")
    return splits


def _superpoint_file(folder: Path, name: str) -> Path:
    choices = [folder / f"{name}{ending}" for ending in (".npy", ".pth", ".txt", ".json")]
    return next((path for path in choices if path.exists()), choices[0])


def _with_superpoints(load: Callable[[str], Example], files: dict[str, list[Path]], name: str) -> Example:
    example, scales = load(name), []
    for path in files[name]:
        with naming(path):
            try:
                match path.suffix:
                    case ".npy":
                        ids = np.load(path)
                    case ".pth":
                        ids = read_pickle(path)
                    case ".json":
                        ids = json.loads(path.read_bytes())["segIndices"]
                    case _:
                        ids = np.loadtxt(path)
                scales.append(np.asarray(ids).astype(np.int64).reshape(len(example.scan)))
            except (ValueError, KeyError, TypeError, EOFError) as error:
                raise ScanError(
                    f"must hold one superpoint id for each of {len(example.scan):,} points ({first_line(error)})"
                ) from error
    return replace(example, scan=replace(example.scan, superpoints=np.stack(scales)))
