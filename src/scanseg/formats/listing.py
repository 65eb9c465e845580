"""Finding the scans in a folder."""

from pathlib import Path

from scanseg.formats import SCAN_SUFFIXES

# What scanseg itself writes beside a scan, under endings that it can also read.
BY_PRODUCTS = ("classes.txt", ".objects.csv", ".objects.glb")


def scans_in(folder: Path) -> list[Path]:
    """In order of name. Hidden files, such as the "._" twins that macOS leaves, are passed over."""
    return sorted(
        path
        for path in folder.glob("[!.]*")
        if path.suffix.lower() in SCAN_SUFFIXES
        and path.is_file()
        and not path.name.lower().endswith(BY_PRODUCTS)
        and not path.name.lower().startswith(("readme", "licen"))
    )
