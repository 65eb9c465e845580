"""The working cloud: a scan in the canonical frame, with a coarse mesh sampled, and the way back to the scan."""

from dataclasses import dataclass

import numpy as np

from scanseg.errors import ScanError
from scanseg.geometry.boxes import fit_box
from scanseg.geometry.cells import cell_groups, group_means
from scanseg.geometry.frame import Frame
from scanseg.geometry.normals import face_area_vectors
from scanseg.geometry.sampling import with_face_samples
from scanseg.inputs import Preparation, with_mesh_geometry
from scanseg.objects import Box
from scanseg.scan import Scan

FARTHEST = 50_000.0  # metres from the middle; a point beyond is an outlier, and gets no object
WIDEST_SCAN = 5_000.0
DENSE_POINTS = 300_000  # a tile with more is thinned before its preparation
FINE_FACE_AREA = 0.001  # square metres; ScanNet's faces are about half this


@dataclass(frozen=True, eq=False)
class Cloud:
    scan: Scan
    frame: Frame
    points: Scan  # the scan's points, then samples of its faces
    sample_face: np.ndarray | None

    @classmethod
    def of(cls, scan: Scan, frame: Frame, preparation: Preparation) -> "Cloud":
        xyz = frame.levelled.to_canonical(scan.xyz, FARTHEST)
        glimpse = xyz[:: 1 + len(xyz) // 2000]
        if (
            len(glimpse := glimpse[np.isfinite(glimpse[:, 0])])
            and (extent := np.ptp(np.quantile(glimpse, [0.05, 0.95], axis=0), axis=0).max()) > WIDEST_SCAN
        ):
            raise ScanError(
                f"is {extent:,.0f} m across in {frame.units}, past the limit of {WIDEST_SCAN:,.0f} m; check --units"
            )
        if not preparation.thinned and (scan.superpoints is not None or _is_fine_mesh(xyz, scan.faces)):
            whole = with_mesh_geometry(
                Scan(xyz, scan.rgb, scan.faces, superpoints=scan.superpoints), "normal" in preparation.features
            )
            return cls(scan, frame, Scan(xyz, scan.rgb, normals=whole.normals, superpoints=whole.superpoints), None)
        if scan.faces is None:
            return cls(scan, frame, Scan(xyz, scan.rgb), None)
        return cls(scan, frame, *with_face_samples(xyz, scan, preparation.sample_spacing))

    def part(self, rows: np.ndarray | slice, spacing: float) -> tuple[Scan, np.ndarray | slice]:
        """Some rows, thinned to `spacing` if they are very many, and where each row went."""
        points = self.points.take(rows)
        if len(points) <= DENSE_POINTS or points.superpoints is not None:
            return points, slice(None)
        groups, first = cell_groups(points.xyz, spacing)
        rgb = None if points.rgb is None else group_means(points.rgb, groups, len(first)).astype(np.uint8)
        return Scan(group_means(points.xyz, groups, len(first)), rgb), groups

    def face_ids(self, ids: np.ndarray) -> np.ndarray | None:
        """The commonest id on each face, from the id of each row."""
        if (faces := self.scan.faces) is None:
            return None
        if self.sample_face is None:
            first, second, third = ids[faces.T]
            return np.where(second == third, second, first)
        span = int(ids.max()) + 2
        pairs, votes = np.unique(self.sample_face * span + ids[len(self.scan) :] + 1, return_counts=True)
        face_ids, rising = np.full(len(faces), -1, np.int32), pairs[np.argsort(votes, kind="stable")]
        face_ids[rising // span] = rising % span - 1  # of repeated indices, the last is kept
        return face_ids

    def box(self, rows: np.ndarray) -> Box:
        """Round some rising rows."""
        return fit_box(rows, self._places, self.frame)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        """In the scan's coordinates. Its own points keep their full precision."""
        own, samples = np.split(rows, [np.searchsorted(rows, len(self.scan))])
        frame = self.frame.levelled
        sampled = self.points.xyz.take(samples, 0) @ frame.rotation / frame.metres_per_unit + frame.origin
        return np.concatenate([self.scan.xyz[own], sampled])


def around_origin(scan: Scan, frame: Frame, reach: float = 5.0) -> Scan | None:
    """A room's worth of bare points near the frame's origin, or None if there are hardly any."""
    rows = slice(None, None, 1 if scan.faces is not None else 1 + len(scan) // 4_000_000)
    points = Scan(frame.levelled.to_canonical(scan.xyz[rows], reach), None if scan.rgb is None else scan.rgb[rows])
    if scan.faces is not None:  # faces that reach further have no finite area, and get no samples
        points = with_face_samples(points.xyz, scan, 0.025)[0]
    first = cell_groups(points.xyz, 0.015)[1]
    return points.take(first) if len(first) >= 100 else None


def _is_fine_mesh(xyz: np.ndarray, faces: np.ndarray | None) -> bool:
    """Like ScanNet's: small faces that share their vertices, so that its segmentator applies."""
    if faces is None or len(faces) < 1.7 * len(xyz):
        return False
    return bool(
        np.linalg.norm(face_area_vectors(xyz, faces[:: 1 + len(faces) // 5000]), axis=1).mean() < FINE_FACE_AREA
    )
