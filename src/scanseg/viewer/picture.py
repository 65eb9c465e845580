"""A picture of a result: two cut-away views from opposite corners, and a legend."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from scanseg.compiled import kernel
from scanseg.geometry.normals import face_area_vectors
from scanseg.geometry.sampling import sample_faces, spread_rows, without_outliers
from scanseg.segmentation import Segmentation
from scanseg.viewer.palette import id_colours

VIEW_WIDTH, VIEW_HEIGHT, LEGEND_WIDTH, LEGEND_ROW = 720, 640, 250, 22
ELEVATION = np.radians(48)
CUT_HEIGHT = 2.0  # above the floor; what is higher and in no object is taken for ceiling
POINT_RADIUS = 0.028
MOST_POINTS = 600_000


def draw_result(result: Segmentation) -> Image.Image:
    scan, ids = result.scan, result.instance_ids
    if scan.faces is not None and result.face_ids is not None and len(scan.faces) < MOST_POINTS:
        xyz = result.frame.to_canonical(scan.xyz)
        area = np.nansum(np.linalg.norm(face_area_vectors(xyz, scan.faces), axis=1))
        samples = sample_faces(xyz, scan, max(POINT_RADIUS * 0.8, np.sqrt(area / MOST_POINTS)))
        xyz, rgb, ids = samples.xyz, samples.rgb, result.face_ids[samples.face]
    else:
        rows = spread_rows(len(scan), MOST_POINTS)
        xyz = result.frame.to_canonical(scan.xyz[rows])
        rgb = None if scan.rgb is None else scan.rgb[rows]
        ids = ids[rows]
    near = without_outliers(xyz)
    captions = [f"{index}  {obj.label[:20]}  {obj.score:.2f}" for index, obj in enumerate(result.objects)]
    return draw_picture(xyz[near], None if rgb is None else rgb[near], ids[near], captions)


def draw_picture(xyz: np.ndarray, rgb: np.ndarray | None, ids: np.ndarray, captions: Sequence[str]) -> Image.Image:
    """Draw (N, 3) points in metres with z up. Object i has `ids == i` and the legend's line `captions[i]`."""
    colours = id_colours(ids)
    if rgb is not None:
        colours[ids < 0] = 130 + 0.45 * rgb[ids < 0].mean(1, keepdims=True)
    picture = Image.new("RGB", (2 * VIEW_WIDTH + LEGEND_WIDTH, VIEW_HEIGHT), "white")
    for column, heading in enumerate(np.radians([30, 210]) if len(xyz) else []):
        picture.paste(draw_view(xyz, colours, ids >= 0, heading), (column * VIEW_WIDTH, 0))
    _draw_legend(ImageDraw.Draw(picture), captions)
    return picture


def draw_view(xyz: np.ndarray, colours: np.ndarray, always_shown: np.ndarray, heading: float) -> Image.Image:
    """One parallel projection, without the ceiling and the walls that face away from the viewer."""
    across = xyz[:, 0] * np.cos(heading) + xyz[:, 1] * np.sin(heading)
    away = xyz[:, 1] * np.cos(heading) - xyz[:, 0] * np.sin(heading)
    height = xyz[:, 2] - np.quantile(xyz[:, 2], 0.01)
    _, strip = np.unique(across // 0.15, return_inverse=True)
    nearest = np.full(strip.max() + 1, np.inf)
    np.minimum.at(nearest, strip, away)
    near_wall = (away < nearest[strip] + 0.45) & (height > 0.3)
    shown = always_shown | ((height < CUT_HEIGHT) & ~near_wall)
    if shown.any():
        across, away, height, colours = across[shown], away[shown], height[shown], colours[shown]

    screen = np.stack([across, -away * np.sin(ELEVATION) - height * np.cos(ELEVATION)], 1)
    depth = away * np.cos(ELEVATION) - height * np.sin(ELEVATION)
    low, high = np.quantile(screen, [0.0005, 0.9995], axis=0)
    size = np.array([VIEW_WIDTH, VIEW_HEIGHT])
    pixels_per_metre = float((0.94 * size / np.maximum(high - low, 0.5)).min())
    pixels = ((screen - (low + high) / 2) * pixels_per_metre + size / 2).clip(-99, 9999).astype(np.int64)
    radius = max(1.0, POINT_RADIUS * pixels_per_metre)
    return Image.fromarray(_splat(pixels, depth.astype(np.float64), np.ascontiguousarray(colours), radius))


@kernel
def _splat(pixels: np.ndarray, depth: np.ndarray, colours: np.ndarray, radius: float) -> np.ndarray:
    image = np.full((VIEW_HEIGHT, VIEW_WIDTH, 3), 255, np.uint8)
    nearest = np.full((VIEW_HEIGHT, VIEW_WIDTH), np.inf)
    reach = int(radius) + 1
    for point in range(len(pixels)):
        x, y = pixels[point, 0], pixels[point, 1]
        for row in range(max(0, y - reach), min(VIEW_HEIGHT, y + reach + 1)):
            for column in range(max(0, x - reach), min(VIEW_WIDTH, x + reach + 1)):
                if (row - y) ** 2 + (column - x) ** 2 <= radius * radius and depth[point] < nearest[row, column]:
                    nearest[row, column] = depth[point]
                    for channel in range(3):
                        image[row, column, channel] = colours[point, channel]
    # Eye-dome lighting: a pixel darkens by how far it lies behind its neighbours, which shows shape without normals.
    for row in range(reach, VIEW_HEIGHT - reach):
        for column in range(reach, VIEW_WIDTH - reach):
            if np.isfinite(nearest[row, column]):
                behind = 0.0
                for down, right in ((-reach, 0), (reach, 0), (0, -reach), (0, reach)):
                    behind += min(0.2, max(0.0, nearest[row, column] - nearest[row + down, column + right]))
                for channel in range(3):
                    image[row, column, channel] = image[row, column, channel] / (1 + 2.5 * behind)
    return image


def _draw_legend(canvas: ImageDraw.ImageDraw, captions: Sequence[str]) -> None:
    font, left = ImageFont.load_default(15), 2 * VIEW_WIDTH + 10
    shown = min(len(captions), VIEW_HEIGHT // LEGEND_ROW - 2)
    for row, colour in enumerate(id_colours(np.arange(shown))):
        top = 14 + row * LEGEND_ROW
        canvas.rectangle((left, top, left + 15, top + 15), tuple(colour.tolist()))
        canvas.text((left + 24, top - 1), captions[row], "black", font)
    if shown < len(captions) or not captions:
        rest = f"and {len(captions) - shown} more" if captions else "no objects found"
        canvas.text((left, 14 + shown * LEGEND_ROW), rest, "black", font)
