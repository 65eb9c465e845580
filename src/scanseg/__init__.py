"""scanseg finds each object in a 3D scan.

>>> result = scanseg.load().segment("room.ply")
>>> result.save("out")
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from scanseg.errors import ScanError

if TYPE_CHECKING:
    from scanseg.formats import read
    from scanseg.objects import SURFACES, Box, Candidate, Object
    from scanseg.result import Result, read_result
    from scanseg.scan import Scan
    from scanseg.segmenter import Segmenter, load

# After each operation torch's threads spin for milliseconds, on cores that our kernels or other programs need.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

__version__ = "0.4.0"
__all__ = [
    "SURFACES",
    "Box",
    "Candidate",
    "Object",
    "Result",
    "Scan",
    "ScanError",
    "Segmenter",
    "load",
    "read",
    "read_result",
]

# Imported on first use, so that `scanseg --help` does not wait for torch.
_MODULES = {
    "formats": ("read",),
    "objects": ("SURFACES", "Box", "Candidate", "Object"),
    "result": ("Result", "read_result"),
    "scan": ("Scan",),
    "segmenter": ("Segmenter", "load"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
