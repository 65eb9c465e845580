"""What `segment` returns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from scanseg.segmentation import Segmentation

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True, eq=False, repr=False)
class Result(Segmentation):
    def save(self, folder: str | os.PathLike[str], name: str | None = None, extras: Iterable[str] = ()) -> list[Path]:
        """Write the labelled scan, its JSON, its picture and classes.txt, and return the paths.

        `name` defaults to the stem of the scan's file. `extras` may hold "csv", "glb" and "objects".
        Neither an input nor an output that was edited since it was written is ever replaced.
        """
        from scanseg.outputs.saving import save_result

        return save_result(self, Path(folder), name, tuple(extras))

    def picture(self) -> "Image":
        """Two cut-away views and a legend."""
        from scanseg.viewer.picture import draw_result

        return draw_result(self)

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows it."""
        return self.picture()._repr_png_()

    def __repr__(self) -> str:
        return f"Result({len(self.objects)} objects in {len(self.scan):,} points; {self.frame.describe()})"


def read_result(path: str | os.PathLike[str]) -> Result:
    """Open a saved result, by its JSON file or its labelled scan."""
    from scanseg.outputs.record import read_segmentation

    return Result(**vars(read_segmentation(Path(path))))
