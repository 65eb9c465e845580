"""Where in the scenes each query finds its objects."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scanseg.viewer.palette import id_colours

PANEL, GUTTER, COLUMNS, MOST_PANELS = 130, 20, 10, 60


def draw_queries(queries: np.ndarray, places: np.ndarray) -> Image.Image:
    """A panel for each of the busiest queries. `places` (n, 2) runs from 0 to 1 over each scene's plan."""
    counts = np.bincount(queries, minlength=1)
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_PANELS, np.count_nonzero(counts))])
    pitch = PANEL + GUTTER
    picture = Image.new("RGB", (COLUMNS * pitch + GUTTER, max(1, -(-len(shown) // COLUMNS)) * pitch + GUTTER), "white")
    canvas, font = ImageDraw.Draw(picture), ImageFont.load_default(12)
    for panel, (query, colour) in enumerate(zip(shown, id_colours(np.arange(len(shown))))):
        left, top = GUTTER + panel % COLUMNS * pitch, GUTTER + panel // COLUMNS * pitch
        canvas.rectangle((left, top, left + PANEL, top + PANEL), outline="grey")
        canvas.text((left, top - 15), f"query {query}: {counts[query]}", "black", font)
        for x, y in places[queries == query].tolist():
            canvas.circle((left + x * PANEL, top + (1 - y) * PANEL), 2, tuple(colour.tolist()))
    return picture
