"""The page in the browser, served by viser on loopback only."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scanseg.errors import require
from scanseg.objects import Box, Labels
from scanseg.viewer.palette import id_colours

HOST = "127.0.0.1"
EVERYTHING = "all"
_EDGES = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: Labels
    captions: list[str]
    scores: np.ndarray
    boxes: list[Box]


@dataclass(frozen=True, eq=False)
class Exhibit:
    title: str
    xyz: np.ndarray  # (N, 3) metres, z up, the floor near 0
    rgb: np.ndarray | None
    found: Labelling | None
    truth: Labelling | None
    superpoints: Callable[[], np.ndarray]


class Page:
    def __init__(self, exhibit: Exhibit, port: int) -> None:
        self.exhibit, found = exhibit, exhibit.found
        with contextlib.redirect_stdout(io.StringIO()):  # its banner
            self.server = require("viser", "view").ViserServer(HOST, port, label=exhibit.title, verbose=False)
        self.address, gui = f"http://{HOST}:{self.server.get_port()}", self.server.gui
        gui.configure_theme(show_share_button=False, show_logo=False)  # sharing would send the scan to a relay
        low, high = exhibit.xyz.min(0), exhibit.xyz.max(0)
        self.beside = np.array([high[0] - low[0] + 1, 0, 0])
        top = round(float(high[2]) + 0.1, 1)

        modes = ["instance", "class"] * bool(found) + ["photo", "superpoint"]
        self.colouring = gui.add_dropdown("Colour by", modes)
        self.isolated = gui.add_dropdown(
            "Object", [EVERYTHING, *(found.captions if found else [])], visible=bool(found)
        )
        self.min_score = gui.add_slider("Least score", 0.0, 1.0, 0.01, 0.0, visible=bool(found))
        self.show_boxes = gui.add_checkbox("Boxes", True, visible=bool(found))
        self.show_truth = gui.add_checkbox("Truth beside", bool(exhibit.truth), visible=bool(exhibit.truth))
        self.cut = gui.add_slider("Cut above (m)", 0.0, max(top, 0.1), 0.05, max(0.0, min(top, max(2.0, top - 1.0))))
        self.point_size = gui.add_slider("Point size (m)", 0.005, 0.08, 0.005, 0.025)
        for control in (
            self.colouring,
            self.isolated,
            self.min_score,
            self.show_boxes,
            self.show_truth,
            self.cut,
            self.point_size,
        ):
            control.on_update(lambda _: self.redraw())

        shift = self.beside * bool(exhibit.truth)
        middle, span = (low + high + shift) / 2 * [1, 1, 0.5], float(np.max(high - low + shift))
        self.server.initial_camera.look_at = tuple(middle)
        self.server.initial_camera.position = tuple(middle + (span + 1) * np.array([0.1, -0.5, 0.65]))
        self._drawn: list[Any] = []
        self.redraw()

    def serve(self) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            self.server.sleep_forever()

    def redraw(self) -> None:
        found, truth, before = self.exhibit.found, self.exhibit.truth, self._drawn
        with self.server.atomic():
            for node in before:
                node.remove()
            self._drawn = self._draw("found", found, np.zeros(3), self.isolated.value)
            if truth and self.show_truth.value:
                self._drawn += self._draw("truth", truth, self.beside, EVERYTHING)

    @cached_property
    def _superpoints(self) -> np.ndarray:
        return self.exhibit.superpoints()

    def _draw(self, name: str, labelling: Labelling | None, position: np.ndarray, isolated: str) -> list[Any]:
        xyz, scene, mode = self.exhibit.xyz, self.server.scene, self.colouring.value
        objects, ids, tints = np.empty(0, int), np.full(len(xyz), -1), np.empty(0, int)
        if labelling:
            wanted = np.array([isolated in (EVERYTHING, caption) for caption in labelling.captions], bool)
            objects = np.flatnonzero(wanted & (labelling.scores >= self.min_score.value))
            ids = np.where(np.isin(labelling.labels.point_object, objects), labelling.labels.point_object, -1)
            tints = labelling.labels.object_class if mode == "class" else np.arange(len(wanted))
        if mode == "photo":
            colours = (
                np.repeat(90 + 130 * xyz[:, 2:].clip(0, 3) / 3, 3, 1) if self.exhibit.rgb is None else self.exhibit.rgb
            )
        else:
            colours = id_colours(self._superpoints if mode == "superpoint" else np.append(tints, -1)[ids])
        shown = xyz[:, 2] <= self.cut.value if isolated == EVERYTHING else ids >= 0
        style = {
            "point_size": self.point_size.value,
            "point_shape": "circle",
            "precision": "float32",
            "position": position,
        }
        nodes = [scene.add_point_cloud(f"/{name}_points", xyz[shown], colours[shown].astype(np.uint8), **style)]
        if labelling and self.show_boxes.value and len(objects):
            lines = np.concatenate([labelling.boxes[index].corners()[_EDGES] for index in objects])
            line_colours = np.repeat(id_colours(tints[objects]), 2 * len(_EDGES), 0).reshape(-1, 2, 3)
            nodes.append(scene.add_line_segments(f"/{name}_boxes", lines, line_colours, position=position))
        return nodes
