"""Random changes to a training scan, before its preparation and after."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import ndimage

from scanseg.compiled import one_blas_thread
from scanseg.geometry.cells import cell_groups
from scanseg.geometry.frame import turn_about_z, upright
from scanseg.geometry.noise import ripple
from scanseg.inputs import Preparation, Scene, prepare_scene, voxel_superpoints
from scanseg.objects import Labels
from scanseg.scan import Scan
from scanseg.settings import Settings

CROP_WINDOW, CROP_STEP = 512, 32  # voxels


class Augmentation(Settings):
    """The defaults are SPFormer's and MAFT's."""

    colour_shift: NonNegativeFloat = 0.1  # spread of one offset a channel, where colour runs from -1 to 1
    brightness: float = Field(0.0, ge=0, lt=1)  # colour is multiplied by 1 ± this
    colour_noise: NonNegativeFloat = 0.0  # at most this spread, for each point
    colour_patches: NonNegativeFloat = 0.0  # at most this share of light and shade, as from patterns and shadows
    colourless_chance: float = Field(0.0, ge=0, le=1)
    shear: NonNegativeFloat = 0.1  # spread of the noise added to the identity matrix
    stretch: float = Field(0.0, ge=0, lt=1)  # each axis is scaled by 1 ± this
    scale: float = Field(0.0, ge=0, lt=1)  # and all three together by 1 ± this
    proportions: float = Field(0.0, ge=0, lt=0.7)  # and stretches of each by up to 1 ± this, which keeps walls flat
    tilt_degrees: NonNegativeFloat = 0.0
    roughness: NonNegativeFloat = 0.0  # metres; at most this spread of bumps a hand's width across
    floorless_chance: float = Field(0.0, ge=0, le=1)  # most of the floor, and what is near it, goes missing
    gappy_chance: float = Field(0.0, ge=0, le=1)  # large patches go missing
    point_share: float = Field(1.0, gt=0, le=1)
    most_voxels: PositiveInt | None = None  # a larger scan is cut to a square round one of its objects
    elastic: tuple[tuple[PositiveFloat, float], ...] = ((6, 40), (20, 160))  # grain and strength, in voxels
    most_points: PositiveInt = 250_000


@one_blas_thread()
def augmented_scene(
    rng: np.random.Generator, scan: Scan, labels: Labels, preparation: Preparation, config: Augmentation
) -> tuple[Scene, Labels]:
    """A scene to train on, and the labels of its sites."""
    kept = _kept_points(rng, scan, labels, preparation.voxel_size, config)
    scan, labels = (
        (replace(scan, faces=None), labels) if len(kept) == len(scan) else (scan.take(kept), labels.take(kept))
    )
    matrix = _random_matrix(rng, config)
    normals = None if scan.normals is None else scan.normals @ np.linalg.inv(matrix).T
    if normals is not None:
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    xyz = scan.xyz - scan.xyz[0]
    if config.proportions:
        rates, phases = 2 * np.pi / rng.uniform(0.8, 3, 3), rng.uniform(0, 2 * np.pi, 3)
        swing = config.proportions * rng.random(3) / rates
        xyz += swing.astype(np.float32) * np.sin(xyz * rates.astype(np.float32) + phases.astype(np.float32))
    xyz = xyz @ matrix.astype(scan.xyz.dtype)
    if config.roughness:
        bumps = ripple(rng, xyz, rng.uniform(0.12, 0.35), 3) + 1.5 * ripple(rng, xyz, rng.uniform(0.6, 1.5), 3)
        # Real scans are rough in places, and smooth elsewhere.
        xyz += np.float32(config.roughness * rng.random() ** 2) * bumps * (0.7 + 0.4 * ripple(rng, xyz, 2)).clip(0)
    scan = replace(scan, xyz=xyz, normals=normals)
    scene = prepare_scene(scan, preparation, _random_colour(rng, scan, config))

    if config.elastic or len(scene.xyz) > config.most_points:
        voxels = scene.xyz.astype(np.float64) / preparation.voxel_size
        for grain, strength in config.elastic:
            noise = rng.standard_normal((3, *(np.abs(voxels).max(0) // grain).astype(int) + 3), np.float32)
            voxels = elastic(voxels, noise, grain, strength)
        voxels, inside = crop(voxels - voxels.min(0), config.most_points, iter(lambda: rng.random(3).tolist(), None))
        scene = scene.cropped(inside, voxels.astype(np.int64))
        if preparation.superpoints == "voxels":
            scene = replace(scene, superpoints=voxel_superpoints(scene.cells))
    return scene, labels.take(scene.site_point)


def elastic(voxels: np.ndarray, noise: np.ndarray, grain: float, strength: float) -> np.ndarray:
    """Move (N, 3) positions by blurred (3, X, Y, Z) noise whose nodes are 2 * grain apart, centred on 0."""
    for axis in (1, 2, 3, 1, 2, 3):
        noise = ndimage.uniform_filter1d(noise, 3, axis, mode="constant")
    nodes = (voxels / grain + noise.shape[1:] - 1).T / 2
    return voxels + strength * np.stack(
        [ndimage.map_coordinates(grid, nodes, np.float64, order=1) for grid in noise], 1
    )


def crop(voxels: np.ndarray, most_points: int, uniforms: Iterator[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Shrink a randomly placed window until it holds few enough points. Returns moved positions and the mask."""
    window, extent = np.full(3, CROP_WINDOW), voxels.max(0)
    moved, inside = voxels, np.ones(len(voxels), bool)
    while inside.sum() > most_points:
        trial = voxels + np.minimum(window - extent + 0.001, 0) * next(uniforms)
        in_window = ((trial >= 0) & (trial < window)).all(1)
        if in_window.any():
            moved, inside = trial, in_window
        if window[0] <= CROP_STEP:  # too dense for any window
            return moved, inside & (np.cumsum(inside) <= most_points)
        window[:2] -= CROP_STEP
    return moved, inside


def _kept_points(
    rng: np.random.Generator, scan: Scan, labels: Labels, voxel_size: float, config: Augmentation
) -> np.ndarray:
    kept = np.flatnonzero(np.isfinite(scan.xyz @ np.ones(3, scan.xyz.dtype)))
    if config.point_share < 1:
        kept = np.sort(rng.choice(kept, int(np.ceil(len(kept) * config.point_share)), replace=False))
    floorless, gappy = rng.random(2) < (config.floorless_chance, config.gappy_chance)
    if floorless or gappy:
        xyz = scan.xyz.take(kept, 0) - scan.xyz[kept[0]]
        patches = ripple(rng, xyz, rng.uniform(1.2, 3))[:, 0]
        low = xyz[:, 2] - np.quantile(xyz[:, 2], 0.02) < rng.uniform(0.08, 0.45) + 0.08 * patches
        present = ~(floorless & low & (patches < rng.uniform(0.3, 3))) & ~(gappy & (patches < rng.uniform(-1.2, -0.3)))
        kept = kept[present] if present.mean() > 0.2 else kept
    if config.most_voxels is None:
        return kept
    xyz = scan.xyz.take(kept, 0)
    _, voxel_point = cell_groups(xyz, voxel_size)
    if len(voxel_point) <= config.most_voxels:
        return kept
    objects = labels.point_object[kept]
    chosen = np.flatnonzero(objects == rng.integers(max(1, len(labels.object_class))))
    middle = xyz[rng.choice(chosen if len(chosen) else len(xyz)), :2] + rng.normal(0, 0.5, 2)
    distance = np.maximum(np.abs(xyz[:, 0] - middle[0]), np.abs(xyz[:, 1] - middle[1]))
    return kept[distance <= np.partition(distance[voxel_point], config.most_voxels)[config.most_voxels]]


def _random_matrix(rng: np.random.Generator, config: Augmentation) -> np.ndarray:
    matrix = np.eye(3) + config.shear * rng.standard_normal((3, 3))
    matrix[0, 0] *= rng.choice([-1, 1])  # the releases mirror by this one entry
    lean = np.append(np.tan(np.radians(config.tilt_degrees) * rng.uniform(-1, 1, 2)), 1)
    stretch = 1 + config.stretch * rng.uniform(-1, 1, 3)
    if config.scale:
        stretch *= 1 + config.scale * rng.uniform(-1, 1)
    return matrix * stretch @ turn_about_z(rng.uniform(0, 2 * np.pi)) @ upright(lean / np.linalg.norm(lean))


def _random_colour(rng: np.random.Generator, scan: Scan, config: Augmentation) -> np.ndarray:
    if scan.rgb is None or rng.random() < config.colourless_chance:
        return np.zeros((len(scan), 3), np.float32)
    gain, shift = 1 + config.brightness * rng.uniform(-1, 1), rng.normal(0, config.colour_shift, 3)
    light = np.full((1, 1), gain / 127.5, np.float32)
    for wavelength in (0.15, 0.7) if config.colour_patches else ():
        light = light * np.exp(
            np.float32(config.colour_patches * rng.random()) * ripple(rng, scan.xyz, wavelength * rng.uniform(0.6, 2))
        )
    colour = scan.rgb * light + (shift - 1).astype(np.float32)
    if config.colour_patches:
        colour = colour.clip(-1.2, 1.2)
    if config.colour_noise:
        colour += np.float32(config.colour_noise * rng.random()) * rng.standard_normal((len(scan), 1), np.float32)
    return colour
