"""From a scan to network input. Training, evaluation and segmenting all come through here.

The network sees *sites*: the scan's points, or their means over a grid if the preparation thins them.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from scanseg.compiled import one_blas_thread
from scanseg.errors import ScanError
from scanseg.geometry.cells import cell_groups, group_means
from scanseg.geometry.frame import floor_level, turn_about_z, wall_heading
from scanseg.geometry.neighbours import bucket_keys, nearest_neighbours
from scanseg.geometry.normals import point_normals, vertex_normals
from scanseg.geometry.sampling import with_face_samples
from scanseg.geometry.superpoints import cloud_superpoints, mesh_superpoints
from scanseg.scan import Scan
from scanseg.settings import Settings
from scanseg.sorting import rising_order

Feature = Literal["colour", "position", "normal", "tilt", "height"]
FEATURE_WIDTHS = {"colour": 3, "position": 3, "normal": 3, "tilt": 6, "height": 1}
Scale = Literal["fine", "coarse"]
SCALES: tuple[Scale, ...] = ("fine", "coarse")
MESH_SCALES = ((0.01, 20), (0.1, 40))
NEIGHBOURS = 8
WIDEST_SCENE = 2000.0  # metres


class Preparation(Settings):
    """The defaults are the papers' protocol."""

    voxel_size: float = Field(0.02, ge=0.001)
    features: tuple[Feature, ...] = Field(("colour", "position"), min_length=1)
    scales: tuple[Scale, ...] = Field(SCALES, min_length=1, max_length=2)  # masks use the first
    superpoints: Literal["surface", "voxels"] = "surface"  # "voxels" makes each voxel its own superpoint
    thinned: bool = False  # sites are means over a grid of `spacing`; faces and given superpoints are not used
    spacing: float = Field(0.03, ge=0.001)  # bare points are thinned to this to find normals and superpoints
    cloud_scales: tuple[tuple[PositiveFloat, PositiveInt], tuple[PositiveFloat, PositiveInt]] = ((0.05, 10), (0.3, 40))
    colour_edges: float = Field(0.0, ge=0)  # how strongly a change of colour separates a cloud's superpoints
    levels_exposure: bool = False  # scale the colours to a middling brightness
    square_to_walls: bool = False  # turn the scene so that its walls run along x and y

    @property
    def sample_spacing(self) -> float:
        """How finely a mesh is sampled, so that hardly a cell of its surface stays empty."""
        return 0.6 * (self.spacing if self.thinned else self.voxel_size)

    @property
    def feature_width(self) -> int:
        return sum(FEATURE_WIDTHS[name] for name in self.features)


@dataclass(frozen=True, eq=False)
class Scene:
    xyz: np.ndarray  # (sites, 3) float32, centred
    features: np.ndarray  # (sites, feature_width) float32
    cells: np.ndarray  # (sites, 3) int64 voxel
    superpoints: np.ndarray  # (scales, sites) ids from 0
    site_point: np.ndarray  # (sites,) one of the scan's points in each site
    point_site: np.ndarray  # (N,) -1 for a point that is in none

    @property
    def point_superpoint(self) -> np.ndarray:
        return np.append(self.superpoints[0], -1)[self.point_site]

    def cropped(self, kept: np.ndarray, cells: np.ndarray) -> "Scene":
        """Only the sites in the mask `kept`, in new voxels."""
        point_site = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[self.point_site]
        superpoints = _renumbered(self.superpoints[:, kept])
        return Scene(self.xyz[kept], self.features[kept], cells[kept], superpoints, self.site_point[kept], point_site)


@dataclass(frozen=True, eq=False)
class _Sites:
    xyz: np.ndarray
    colour: np.ndarray  # from -1 to 1
    site_point: np.ndarray
    point_site: np.ndarray
    normals: np.ndarray | None = None
    superpoints: np.ndarray | None = None


@one_blas_thread()
def prepare_scene(scan: Scan, preparation: Preparation, colour: np.ndarray | None = None) -> Scene:
    """`scan` is in metres with z up. `colour`, (N, 3) from -1 to 1, replaces its own."""
    point_count, xyz = len(scan), _centred(scan.xyz)
    if preparation.thinned and scan.faces is not None:
        scan, _ = with_face_samples(xyz, scan, preparation.sample_spacing)
        xyz, colour = scan.xyz, None
    if colour is None:
        colour = np.zeros_like(xyz) if scan.rgb is None else scan.rgb / np.float32(127.5) - 1
    if preparation.levels_exposure and scan.rgb is not None:
        colour = _levelled(colour)
    sites = (
        _thinned_sites(xyz, colour, preparation) if preparation.thinned else _all_sites(scan, xyz, colour, preparation)
    )
    if preparation.square_to_walls:
        assert sites.normals is not None
        turn = turn_about_z(wall_heading(sites.normals)).astype(np.float32)
        sites = replace(sites, xyz=sites.xyz @ turn, normals=sites.normals @ turn)

    features = np.concatenate([_feature(name, sites) for name in preparation.features], 1, dtype=np.float32)
    scaled = np.ascontiguousarray(sites.xyz.T) * np.float32(1 / preparation.voxel_size)
    cells = np.ascontiguousarray((scaled - scaled.min(1, keepdims=True)).astype(np.int64).T)
    superpoints = sites.superpoints
    if superpoints is None or preparation.superpoints == "voxels":
        superpoints = voxel_superpoints(cells)
    return Scene(sites.xyz, features, cells, superpoints, sites.site_point, sites.point_site[:point_count])


def with_mesh_geometry(scan: Scan, normals: bool = True, superpoints: bool = True) -> Scan:
    """A mesh with the normals and superpoints that its faces give, where it has none of its own."""
    if scan.faces is None or not np.isfinite(scan.xyz).all():
        return scan
    # The segmentator works in float32 on the file's own coordinates, which are kept unless too large for that.
    xyz = scan.xyz if np.abs(scan.xyz[0]).max() < WIDEST_SCENE else scan.xyz - scan.xyz[0]
    if superpoints and scan.superpoints is None:
        scan = replace(scan, superpoints=mesh_superpoints(xyz, scan.faces, MESH_SCALES))
    if normals and scan.normals is None and scan.faces is not None:
        scan = replace(scan, normals=vertex_normals(xyz, scan.faces))
    return scan


def voxel_superpoints(cells: np.ndarray) -> np.ndarray:
    return cell_groups(cells.astype(np.float32), 1.0)[0][None]


def _centred(xyz: np.ndarray) -> np.ndarray:
    by_axis = np.ascontiguousarray(xyz.T, np.float64)
    finite = np.isfinite(by_axis).all(0)
    usable = by_axis if finite.all() else by_axis[:, finite]
    if usable.size == 0:
        raise ScanError("has no point with finite coordinates")
    if (extent := np.ptp(usable, axis=1).max()) > WIDEST_SCENE:
        raise ScanError(f"is {extent:,.0f} m across, past the limit of {WIDEST_SCENE:,.0f} m; it must be in metres")
    return np.ascontiguousarray((by_axis - usable.mean(1, keepdims=True)).T, np.float32)


def _levelled(colour: np.ndarray) -> np.ndarray:
    """From -1 to 1, with a mean of about 0. A scan that is all black has no colour."""
    brightness = float(colour.mean()) + 1
    return np.minimum((colour + 1) / brightness - 1, 1.2) if brightness > 0.02 else np.zeros_like(colour)


def _thinned_sites(xyz: np.ndarray, colour: np.ndarray, preparation: Preparation) -> _Sites:
    point_cell, first = cell_groups(xyz, preparation.spacing)
    reach = 2.7 * preparation.spacing
    # With neighbours near each other in memory, every later stage is as fast on a shuffled file as on any other.
    order, site_of_cell = (
        rising_order(bucket_keys(xyz.take(first, 0), 1 / reach)),
        np.full(len(first) + 1, -1, np.int32),
    )
    site_of_cell[order] = np.arange(len(order))
    point_site, site_point = site_of_cell.take(point_cell), first.take(order)
    xyz, colour = (group_means(values, point_site, len(site_point)) for values in (xyz, colour.astype(np.float32)))
    neighbours = nearest_neighbours(xyz, NEIGHBOURS, reach)
    normals = point_normals(xyz, neighbours)
    scales = [preparation.cloud_scales[SCALES.index(name)] for name in preparation.scales]
    superpoints = cloud_superpoints(normals, neighbours, scales, colour * preparation.colour_edges**0.5)
    return _Sites(xyz, colour, site_point, point_site, normals, superpoints)


def _all_sites(scan: Scan, xyz: np.ndarray, colour: np.ndarray, preparation: Preparation) -> _Sites:
    """Every finite point, with the scan's own normals and superpoints, else its mesh's, else estimated ones."""
    needs_normals = preparation.square_to_walls or not {"colour", "position"}.issuperset(preparation.features)
    needs_superpoints = preparation.superpoints == "surface"
    scan = with_mesh_geometry(scan, needs_normals, needs_superpoints)
    normals, superpoints = scan.normals if needs_normals else None, None
    if scan.superpoints is not None:
        superpoints = scan.superpoints[
            [min(SCALES.index(name), len(scan.superpoints) - 1) for name in preparation.scales]
        ]
    if (needs_superpoints and superpoints is None) or (needs_normals and normals is None):
        thin = _thinned_sites(xyz, colour, preparation)
        assert thin.normals is not None and thin.superpoints is not None
        if superpoints is None:
            superpoints = thin.superpoints[:, thin.point_site]
        if needs_normals and normals is None:
            inward = -np.sign(np.einsum("ij,ij->i", thin.normals, thin.xyz))  # a room is seen from within
            normals = (thin.normals * inward[:, None])[thin.point_site]

    finite = np.isfinite(xyz @ np.ones(3, np.float32))
    rows = slice(None) if finite.all() else finite
    return _Sites(
        xyz[rows],
        colour[rows],
        np.flatnonzero(finite),
        np.where(finite, np.cumsum(finite) - 1, -1),
        None if normals is None else np.nan_to_num(normals[rows]),
        None if superpoints is None else _renumbered(superpoints[:, rows]),
    )


def _feature(name: Feature, sites: _Sites) -> np.ndarray:
    if name in ("colour", "position"):
        return sites.colour if name == "colour" else sites.xyz
    assert sites.normals is not None
    if name == "height":
        return (sites.xyz[:, 2:] - floor_level(sites.xyz[:, 2], sites.normals)).clip(-0.5, 3)
    if name == "tilt":  # products of the normal's components, which do not depend on its unknown sign
        x, y, z = sites.normals.T
        return np.stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z], 1)
    return sites.normals


def _renumbered(superpoints: np.ndarray) -> np.ndarray:
    """Each row's ids from 0, in rising order."""
    if superpoints.dtype.kind in "iu" and superpoints.min() >= 0 and superpoints.max() < 8 * superpoints.shape[1]:
        return np.stack([(np.cumsum(np.bincount(ids) > 0) - 1)[ids] for ids in superpoints.astype(np.int64)])
    return np.stack([np.unique(ids, return_inverse=True)[1] for ids in superpoints])
