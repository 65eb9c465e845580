"""Files that a mesh refers to: materials, buffers and texture images."""

import io
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from scanseg.errors import ScanError, first_line

MOST_TEXELS = 16384**2
SHARPEST_TEXTURE = 1024  # pixels across that suffice for colour on a grid of centimetres


def find_companion(mesh_path: Path, name: str) -> Path | None:
    """The named file if it is in or below the mesh's own folder. Nothing outside that folder is ever read."""
    folder, written = mesh_path.resolve().parent, PureWindowsPath(name.replace("\0", ""))
    # Exporters often write a path from another machine, and put the file itself beside the mesh.
    for candidate in (written.as_posix(), written.name):
        path = (folder / candidate).resolve()
        if path.is_relative_to(folder) and path.is_file():
            return path
    return None


def texture_pixels(source: Path | bytes | Image.Image) -> np.ndarray:
    """(height, width, 3) uint8, reduced if it is much sharper than needed."""
    try:
        image = source if isinstance(source, Image.Image) else _open(source)
        if image.width * image.height > MOST_TEXELS:
            raise ValueError(f"{image.width} x {image.height} pixels is past the limit")
        image.draft("RGB", (SHARPEST_TEXTURE, SHARPEST_TEXTURE))
        return np.asarray(image.convert("RGB").reduce(max(1, min(image.size) // SHARPEST_TEXTURE)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ScanError(f"has a texture that cannot be read ({first_line(error)})") from error


def _open(source: Path | bytes) -> Image.Image:
    return Image.open(
        io.BytesIO(source) if isinstance(source, bytes) else source,
        formats=["JPEG", "PNG", "WEBP", "BMP", "TIFF", "TGA"],
    )
