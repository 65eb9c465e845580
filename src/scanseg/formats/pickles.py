"""Files that torch.save wrote, read without running any code from them."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from scanseg.errors import ScanError


def read_pickle(path: Path) -> Any:
    """Tensors, NumPy arrays of numbers, and plain containers of them."""
    rebuilders = {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.float64(0).__reduce__()[0]}
    allowed: list[Any] = [np.ndarray, np.dtype, *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}]
    allowed += [
        (rebuild, f"numpy.{core}.multiarray.{name}")
        for name, rebuild in rebuilders.items()
        for core in ("core", "_core")
    ]
    with path.open("rb") as file, torch.serialization.safe_globals(allowed), warnings.catch_warnings(action="ignore"):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:
            raise ScanError(
                "is damaged, is not a torch file, or holds objects other than arrays, which could run code"
            ) from error
