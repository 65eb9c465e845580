"""Scanning a furnished room as real devices do: with gaps, noise, drift and rounded corners."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from scanseg.errors import require
from scanseg.geometry.cells import cell_groups, group_means
from scanseg.geometry.neighbours import nearest_neighbours, neighbour_mean
from scanseg.geometry.noise import ripple
from scanseg.geometry.normals import point_normals
from scanseg.simulation import appearance
from scanseg.simulation.fusion import Fusion, fused_surface
from scanseg.simulation.pieces import Piece
from scanseg.simulation.room import Room

RAYS_PER_FRAME = 3600


@dataclass(frozen=True)
class Device:
    share: float
    frames_per_square_metre: tuple[float, float]
    pitch: tuple[float, float]  # radians: mean and spread of where it looks
    half_view: float  # tangent of half the horizontal field of view
    reach: float
    swelling: float  # a depth image thickens things by up to this much
    roughness: float
    voxel: tuple[float, float] | None = None  # of the volume that it fuses its frames in
    blur_passes: tuple[int, ...] = (1,)
    stations: int = 0  # a tripod stands in a few places only
    low_share: float = 0.0  # of views from near the floor, which stand in for meshing that closes undersides


DEVICES = {
    "depth camera": Device(0.74, (3, 7), (-0.45, 0.3), 0.58, 3.6, 0.014, 0.007, (0.022, 0.03)),
    "phone": Device(0.19, (4, 7), (-0.1, 0.6), 0.7, 5.0, 0.02, 0.004, (0.025, 0.04), (1, 2, 3), low_share=0.15),
    "laser": Device(0.07, (5, 7), (0.0, 0.65), 0.9, 30.0, 0.002, 0.001, stations=4),
}


@dataclass(frozen=True, eq=False)
class _Returns:
    xyz: np.ndarray
    ray: np.ndarray
    triangle: np.ndarray
    facing: np.ndarray  # the triangle's normal on the side that was seen


def scan_rooms(rng: np.random.Generator, rooms: list[Room], world: Piece) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(N, 3) points, their (N, 3) uint8 colours and their (N,) parts of `world`."""
    device = DEVICES[rng.choice(list(DEVICES), p=[device.share for device in DEVICES.values()])]
    origins, directions = _rays(rng, rooms, device)
    caster = require("embreex.rtcore_scene", "simulate").EmbreeScene()
    require("embreex.mesh_construction", "simulate").TriangleMesh(caster, world.triangles)
    returns = _cast(rng, world, caster.run(origins, directions, output=True), origins, directions, device)
    spacing = rng.uniform(0.022, 0.032)
    xyz, source = (
        _fused(rng, returns, directions, device) if device.voxel else (returns.xyz, np.arange(len(returns.xyz)))
    )
    cell, first = cell_groups(xyz + rng.random(3, np.float32), spacing)
    xyz, source = group_means(xyz, cell, len(first)), source[first]
    triangle, facing = returns.triangle[source], returns.facing.take(source, 0)

    neighbours = nearest_neighbours(xyz, 6, 2 * spacing)
    rgb = appearance.lit(rng, xyz, appearance.patterned(rng, xyz, world, triangle), facing)
    rgb *= appearance.shade(rng, caster, xyz, facing, neighbours)
    rgb = 0.5 * rgb + 0.5 * neighbour_mean(rgb, neighbours)
    if device.voxel:
        for _ in range(rng.integers(3)):
            xyz = 0.4 * xyz + 0.6 * neighbour_mean(xyz, neighbours)
        for _ in range(rng.integers(4)):  # colour is projected from blurred, slightly misplaced frames
            rgb = neighbour_mean(rgb, neighbours)
        xyz = xyz + _lumps(rng, xyz, facing, neighbours, world.part[triangle])
    kept = _kept(rng, xyz, neighbours, device)
    drift = device.roughness * 1.6 * rng.random() ** 2 * (ripple(rng, xyz, 0.9, 3) * 0.5 + ripple(rng, xyz, 4, 3) * 1.5)
    return (xyz + drift)[kept].astype(np.float32), rgb[kept].clip(0, 255).astype(np.uint8), world.part[triangle[kept]]


def _fused(
    rng: np.random.Generator, returns: _Returns, directions: np.ndarray, device: Device
) -> tuple[np.ndarray, np.ndarray]:
    """The surface that the returns fuse to when each frame is a little out of place, and each point's return."""
    assert device.voxel
    frame_errors = rng.normal(0, device.roughness * rng.uniform(0.3, 2), (len(directions) // RAYS_PER_FRAME, 3))
    if rng.random() < 0.3:  # a second pass that does not quite meet the first
        frame_errors[rng.random(len(frame_errors)) < rng.uniform(0.1, 0.5)] += rng.normal(0, 2.5 * device.roughness, 3)
    xyz = returns.xyz + frame_errors.astype(np.float32).take(returns.ray // RAYS_PER_FRAME, 0)
    xyz += np.float32(device.roughness * rng.random() ** 2) * returns.facing * ripple(rng, xyz, 0.16)
    directions = directions.take(returns.ray, 0)
    slants = -np.einsum("ij,ij->i", directions, returns.facing)
    voxel, band, least_weight = rng.uniform(*device.voxel), rng.uniform(0.055, 0.12), rng.uniform(0.08, 0.4)
    return fused_surface(xyz, directions, slants, Fusion(voxel, band, rng.choice(device.blur_passes), least_weight))


def _lumps(
    rng: np.random.Generator, xyz: np.ndarray, facing: np.ndarray, neighbours: np.ndarray, part: np.ndarray
) -> np.ndarray:
    """(N, 3) shifts. A real scan's large planes are clean, while its edges and small things are ragged."""
    around = facing
    for _ in range(3):
        around = neighbour_mean(around, neighbours)
    intricacy = np.sqrt((1 - np.einsum("ij,ij->i", around, around)).clip(0))[:, None]
    strength = (rng.uniform(0.002, 0.016) * rng.uniform(0.3, 1.6, part.max(initial=0) + 1)).astype(np.float32)
    return strength[part, None] * intricacy * (ripple(rng, xyz, 0.11, 3) + ripple(rng, xyz, 0.3, 3))


def _rays(rng: np.random.Generator, rooms: list[Room], device: Device) -> tuple[np.ndarray, np.ndarray]:
    visited = rooms if rng.random() < 0.6 else rooms[:1]  # otherwise the second is only glimpsed through its door
    spots = np.concatenate([room.standing_spots() for room in visited])
    area = sum(room.area for room in visited)
    frames = int((area + 12) * rng.uniform(*device.frames_per_square_metre))
    places = spots[rng.integers(len(spots), size=device.stations or int(6 + area * rng.uniform(0.5, 1.5)))]
    heights = rng.uniform(1.15, 1.75, len(places))
    heights[rng.random(len(places)) < device.low_share] = 0.2
    places = np.c_[places, heights][rng.integers(len(places), size=frames)]
    yaw = rng.uniform(0, 2 * np.pi, frames)
    pitch = rng.normal(device.pitch[0] + rng.normal(0, 0.1), device.pitch[1], frames).clip(-1.3, 1.3)
    forward = np.stack([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)], 1)
    right = np.stack([np.sin(yaw), -np.cos(yaw), np.zeros(frames)], 1)
    axes = np.stack([right * device.half_view, np.cross(right, forward) * device.half_view * 0.75, forward], 1)
    # Rays of one frame go in raster order, which the ray caster is fastest on.
    side = int(np.sqrt(RAYS_PER_FRAME))
    raster = np.indices((side, side), np.float32).reshape(2, -1).T
    pixels = np.ones((frames, side * side, 3), np.float32)
    pixels[..., :2] = (raster + rng.random((frames, side * side, 2), np.float32)) * (2 / side) - 1
    directions = (pixels @ axes.astype(np.float32)).reshape(-1, 3)
    directions /= np.sqrt(np.einsum("ij,ij->i", directions, directions))[:, None]
    return np.repeat(places.astype(np.float32), side * side, 0), directions


def _cast(
    rng: np.random.Generator,
    world: Piece,
    hits: dict[str, np.ndarray],
    origins: np.ndarray,
    directions: np.ndarray,
    device: Device,
) -> _Returns:
    triangle, distance, normal = hits["primID"], hits["tfar"], hits["Ng"]
    with np.errstate(all="ignore"):  # a ray that misses has no normal
        length = np.sqrt(np.einsum("ij,ij->i", normal, normal))
        slant = np.einsum("ij,ij->i", normal, directions) / length
    # Some objects are dark or shiny, and return only in patches.
    dull = np.where(rng.random(len(world.labels)) < 0.09, rng.uniform(0.4, 0.9, len(world.labels)), 1)
    dull[np.isin(world.labels, ["wall", "ceiling"])] = 1
    chance = (world.rgba[:, 3] / 255 * dull[world.part]).astype(np.float32)[triangle]
    returned = (
        (triangle >= 0) & (distance > 0.3) & (distance < device.reach) & (np.abs(slant) > rng.uniform(0.08, 0.25))
    )
    patchy = np.flatnonzero(returned & (chance < 1))
    at = origins[patchy] + directions[patchy] * distance[patchy, None]
    returned[patchy] = ndtr(ripple(rng, at, rng.uniform(0.3, 0.9))[:, 0]) < chance[patchy]
    rows = np.flatnonzero(returned)
    facing = normal.take(rows, 0) * (-np.sign(slant[rows]) / length[rows])[:, None]
    distance = distance[rows] * (1 + np.float32(device.roughness * 0.3) * rng.standard_normal(len(rows), np.float32))
    xyz = origins.take(rows, 0) + directions.take(rows, 0) * distance[:, None]
    return _Returns(xyz + np.float32(device.swelling * rng.random()) * facing, rows, triangle[rows], facing)


def _kept(rng: np.random.Generator, xyz: np.ndarray, neighbours: np.ndarray, device: Device) -> np.ndarray:
    kept = np.ones(len(xyz), bool)
    if device.voxel and rng.random() < 0.5:  # mesh decimation leaves few vertices where the surface is flat
        normals = point_normals(xyz, neighbours)
        kept = np.abs(np.einsum("ij,ij->i", normals, normals.take(neighbours[:, -1], 0))) < rng.uniform(0.88, 0.995)
        kept[cell_groups(xyz + 0.01 * rng.standard_normal(xyz.shape, np.float32), rng.uniform(0.04, 0.07))[1]] = True
    if rng.random() < 0.35:
        kept &= xyz[:, 2] < rng.uniform(1.3, 2.5) + 0.1 * ripple(rng, xyz, 1.5)[:, 0]
    if rng.random() < 0.15:  # one side of the room was left out
        along = xyz[:, :2] @ rng.normal(size=2) + 0.15 * ripple(rng, xyz, 1)[:, 0]
        kept &= along < np.quantile(along, rng.uniform(0.6, 0.95))
    if rng.random() < 0.25:
        kept &= ripple(rng, xyz, rng.uniform(1, 3))[:, 0] < rng.uniform(1.1, 2.2)
    return kept
