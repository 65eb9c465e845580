"""Finding the scans in a folder."""

from pathlib import Path

from scanseg.formats import SCAN_SUFFIXES


def scans_in(folder: Path) -> list[Path]:
    """In order of name. Hidden files, such as the "._" twins that macOS leaves, are passed over."""
    return sorted(
        path
        for path in folder.glob("[!.]*")
        if path.suffix.lower() in SCAN_SUFFIXES and path.is_file() and not is_by_product(path)
    )


def is_by_product(path: Path) -> bool:
    """What commonly lies beside scans under an ending that a scan could have."""
    name = path.name.lower()
    return name in ("classes.txt", "readme.txt", "license.txt", "licence.txt") or name.endswith(
        (".objects.csv", ".objects.glb")
    )
