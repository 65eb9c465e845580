"""The per-point label fields of a scan file."""

from collections.abc import Iterable

import numpy as np

from scanseg.errors import ScanError
from scanseg.scan import Scan

LABEL_NAMES = ("instance", "class", "score", "surface")
PREFIX = "scalar_"  # CloudCompare loads a PLY property that begins with this without asking


def label_field(scan: Scan, name: str) -> np.ndarray | None:
    """Whole numbers, with -1 for none, from a field in any letter case and with or without CloudCompare's prefix."""
    spelling = {key.lower(): key for key in scan.fields}
    values = scan.fields.get(spelling.get(f"scalar_{name}", spelling.get(name, "")))
    if values is None or values.dtype.kind != "f":
        return None if values is None else values.astype(np.int64).clip(-1)
    values = np.where(np.isnan(values), -1, values)
    if len(odd := values[(values != np.rint(values)) | (np.abs(values) > 2**53)]):
        raise ScanError(f"has {name} values that are not whole numbers, such as {odd[0]:g}")
    return values.astype(np.int64).clip(-1)


def input_label_names(fields: Iterable[str]) -> dict[str, str]:
    """New names for the fields that a result's labels would hide: `instance` becomes `scalar_input_instance`."""
    names = list(fields)
    taken, renamed = {name.lower() for name in names}, {}
    for name in names:
        if (bare := name.lower().removeprefix(PREFIX)) in LABEL_NAMES:
            number = next(n for n in ["", *range(2, len(names) + 2)] if f"{PREFIX}input{n}_{bare}" not in taken)
            renamed[name] = f"{PREFIX}input{number}_{bare}"
            taken.add(renamed[name])
    return renamed
