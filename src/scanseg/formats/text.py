"""Tables of points as text: XYZ, PTS, CSV and their like."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanseg.errors import ScanError
from scanseg.formats.arrays import column_names
from scanseg.formats.columns import check_count, scan_from_columns
from scanseg.scan import Scan

MOST_TITLE_LINES = 100
_NUMBER = re.compile(r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_MISSING = re.compile(r"NA|N/A|n/a|null|#N/A|#[A-Z/0]+[!?]")  # as R and spreadsheets write it
_COMMENT = re.compile(rf"[ \t]*(?!{_MISSING.pattern})(?:#|//)")
_FILLER = re.compile(rf'^(?:[ \t,;"]*|{_COMMENT.pattern}.*)\n', re.MULTILINE)


def read_text(path: Path) -> Scan:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = [file.readline(1 << 16) for _ in range(MOST_TITLE_LINES)]
    if "\0" in head[0]:
        raise ScanError("is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    first, separator = _first_row(head)
    cells, titles = _split(head[first], separator), [line for line in head[:first] if line.strip(" \t\n,;")]
    header = _header(titles, separator, len(cells))
    if titles and len(above := _split(titles[-1], separator)) == len(cells) and _mostly_numbers(above):
        first = head.index(titles[-1]) if not _COMMENT.match(titles[-1]) else first  # a row with a gap or a slip
    rows = [_split(line, separator) for line in head[first:] if not _COMMENT.match(line)]
    numeric = [
        place
        for place, cell in enumerate(cells)
        if _mostly_numbers([row[place] for row in rows if place < len(row)]) or (not cell and header and header[place])
    ]
    counted = bool(titles) and titles[-1].strip().isdecimal() and header is None  # as PTS begins
    check_count(int(titles[-1]) if counted else 0)
    table, further_counts = _table(path, first, separator, numeric, counted)
    if counted and len(table) < (promised := int(titles[-1]) + further_counts):
        raise ScanError(f"is cut off: it promises {promised:,} points and holds {len(table):,}")
    if header is None:
        if separator == "," and table.shape[1] >= 6 and _may_be_split_decimals(table):
            raise ScanError("seems to use commas both as decimal marks and between values; save it with decimal points")
        return scan_from_columns(dict(zip(column_names(table), table.T)))

    columns, units = {}, set[str | None]()
    for place, values in zip(numeric, table.T):
        name = header[place]
        if (
            axis := re.fullmatch(
                r"(?:(?:pos(?:ition)?|points?|coord\w*?)[\s_.:]*)?([xyz])[\s_]*(?:[(\[]?(mm|cm|m|ft)[)\]]?)?",
                name,
                re.I,
            )
        ) and axis[1].lower() not in columns:
            name, units = axis[1].lower(), units | {axis[2] and axis[2].lower()}
        columns[name if name and name not in columns else f"column_{place + 1}"] = values
    if len(units - {None}) > 1:
        raise ScanError("gives x, y and z in different units")
    return replace(scan_from_columns(columns), units=units.pop() if len(units) == 1 else None)


def _split(line: str, separator: str | None) -> list[str]:
    words = (
        re.findall(r'"[^"]*"|\S+', line)
        if separator is None
        else next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    )
    return [word.strip().strip('"') for word in words]


def _mostly_numbers(column: list[str]) -> bool:
    """One odd cell must not turn a column of numbers into one of names, which would shift those after it."""
    filled = [cell for cell in column if cell and not _MISSING.fullmatch(cell)]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in filled) > len(filled)


def _first_row(head: list[str]) -> tuple[int, str | None]:
    """The first line that is mostly numbers, three at least, and what separates them. None stands for blanks."""
    for index, line in enumerate(head):
        for separator in (";", "|", None, "\t", ","):
            cells = [cell for cell in _split(line, separator) if cell]
            numbers = sum(bool(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell)) for cell in cells)
            commas_between = separator is None and re.search(r",\s", line)
            if numbers >= max(3, len(cells) / 2) and not commas_between and not _COMMENT.match(line):
                return (
                    index,
                    "\t" if separator is None and "\t" in line.strip() and " " not in line.strip() else separator,
                )
    raise ScanError(f"has no row of at least three numbers in its first {MOST_TITLE_LINES} lines")


def _header(titles: list[str], separator: str | None, width: int) -> list[str] | None:
    for line in reversed(titles):
        for mark in dict.fromkeys([separator, "\t", ",", ";", None]):
            names = _split(re.sub(r"^\s*(?:#|//)+\s*", "", line), mark)
            axes = sum(
                bool(re.search(r"(?<![a-z])[xyz](?![a-z])|east|north|elevation|height", name, re.I)) for name in names
            )
            if axes >= 3 and len(list(filter(None, names))) <= width + 8:
                return (names + [""] * width)[:width]
    return None


def _table(path: Path, first: int, separator: str | None, columns: list[int], counted: bool) -> tuple[np.ndarray, int]:
    """The numbers, and the sum of the counts that begin any further blocks."""

    def parse(source: Path | Iterable[str], skipped: int = 0) -> np.ndarray:
        return np.loadtxt(
            source,
            delimiter=separator,
            skiprows=skipped,
            usecols=columns,
            ndmin=2,
            quotechar='"',
            encoding="utf-8-sig",
            comments=None,
        )

    try:
        return parse(path, first), 0
    except ValueError:
        pass  # most files are clean, and tidying one takes longer than parsing it
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace("\x1a", "").split("\n", first)[-1] + "\n"
    count_line = re.compile(r"^[ \t]*(\d+)[ \t]*$(?=\n\s*\S)", re.MULTILINE)
    counts = sum(map(int, count_line.findall(lines))) if counted else 0
    text = _FILLER.sub("\n", count_line.sub("", lines) if counted else lines)
    text = re.sub(r'"\s*(-?\d+),(\d+)\s*"', r"\1.\2", text) if separator == "," else text.replace(",", ".")
    text = _MISSING.sub("nan", text)
    if separator:
        mark = re.escape(separator)
        text = re.sub(rf'(?:^(?=[^\n])|(?<={mark})) *(?:"")? *(?={mark}|$)', "nan", text, flags=re.MULTILINE)
    try:
        return parse(io.StringIO(text)), counts
    except ValueError:
        for number, line in enumerate(text.split("\n"), first + 1):
            cells = _split(line, separator)
            if cells and (len(cells) <= columns[-1] or not all(_NUMBER.fullmatch(cells[place]) for place in columns)):
                shown = lines.split("\n")[number - first - 1].strip()[:60]
                raise ScanError(
                    f"line {number} is cut off, or is not {len(columns)} numbers like the rest: {shown!r}"
                ) from None
        raise ScanError("holds rows that are not numbers") from None


def _may_be_split_decimals(table: np.ndarray) -> bool:
    whole, fractions = table[:, 0:6:2], table[:, 1:6:2]
    return bool(
        (table[:, :6] % 1 == 0).all() and fractions.min() >= 0 and fractions.std(0).min() > 10 * whole.std(0).max() > 0
    )
