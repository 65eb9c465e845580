"""Generated doors, windows, things on walls, bins and screens. A wall's face is y = 0 and the wall lies behind it."""

import numpy as np

from scanseg.geometry.noise import ripple
from scanseg.simulation import colours
from scanseg.simulation.pieces import CLUTTER, Colour, Piece, Span, about, block, cushion, group, lathe, sheet, weld

Random = np.random.Generator


def _frame(width: float, z: Span, y: Span, bar: float, colour: Colour, with_bottom: bool = True) -> list[Piece]:
    bars = [block(about(bar, x), y, z, colour) for x in about(width - bar)]
    rails = [(z[1] - bar, z[1]), (z[0], z[0] + bar)]
    return bars + [block(about(width), y, rail, colour) for rail in rails[: 1 + with_bottom]]


def _fitted(model: Piece, x: Span, y: Span, z: Span) -> Piece:
    low, high = np.array([x, y, z]).T
    return model.moved(*-model.bounds[0]).scaled(*(high - low) / model.size.clip(1e-3)).moved(*low)


def door(
    rng: Random, width: float, height: float, wall_thickness: float, swing: float | None, model: Piece | None = None
) -> Piece:
    """A frame with leaves that are open by `swing` radians, into the room if positive. None gives a bare frame."""
    colour = colours.finish(rng) if rng.random() < 0.7 else colours.paint(rng)
    trim, proud = rng.uniform(0.04, 0.14), rng.uniform(0.004, 0.04)
    trim_colour = colour if rng.random() < 0.6 else colours.finish(rng)
    frame = _frame(
        width + 2 * trim - 0.03, (0, height + trim - 0.015), (-proud, wall_thickness + proud), trim, trim_colour, False
    )
    if swing is None:
        return weld("door", frame)
    leaf_width = width / 2 if width > 1.15 else width
    parts = [block((0, leaf_width), (0, 0.04), (0.01, height), colour)]
    parts.append(block((leaf_width - 0.17, leaf_width - 0.05), (-0.06, 0.1), about(0.04, 1.0), colours.grey(rng)))
    if rng.random() < 0.4:
        for panel in (0.2, 0.9), (1.1, height - 0.15):
            parts.append(block((0.13, leaf_width - 0.13), (-0.008, 0.048), panel, colour * rng.uniform(0.85, 1.05)))
    if rng.random() < 0.15:  # a pane, or a poster
        pane = about(leaf_width * rng.uniform(0.15, 0.7), leaf_width / 2), (-0.004, 0.044), (rng.uniform(0.3, 1.3), 1.8)
        parts.append(block(*pane, colours.anything(rng)))
    if rng.random() < 0.12:  # glazed, between a low rail and the stiles
        parts = [*_frame(leaf_width, (0.01, height), (0, 0.04), rng.uniform(0.08, 0.2), colour)]
        parts.append(block(about(leaf_width), (0, 0.04), (0.01, rng.choice([0.25, 1.0])), colour))
        parts.append(block(about(leaf_width), about(0.006, 0.02), (0.01, height), colours.glass(rng)))
        parts = [part.moved(leaf_width / 2) for part in parts]
    if rng.random() < 0.15:  # a push bar or a closer
        parts.append(block((0.1, leaf_width - 0.1), (-0.07, 0), about(0.07, rng.choice([1, 1.95])), colours.grey(rng)))
    if model is not None and rng.random() < 0.2:
        parts = [_fitted(model, (0, leaf_width), (-0.03, 0.08), (0.01, height))]
    recess = rng.choice([0, rng.uniform(0, wall_thickness)])
    leaves = [weld("door", parts).turned(-swing).moved(-width / 2, recess if swing <= 0 else 0)]
    if leaf_width < width:
        leaves.append(leaves[0].scaled(-1, 1, 1))
    # A leaf that stands open is an object apart from its frame. Annotators often leave a frame to the wall.
    frame_label, shut = "wall" if rng.random() < 0.3 else "door", abs(swing) < 0.35
    if shut and frame_label == "door" and rng.random() < 0.75:
        whole = weld("door", frame + leaves)
    else:
        whole = group([weld(frame_label, frame), *([weld("door", leaves)] if shut else leaves)])
    return whole.scaled(rng.choice([-1, 1]), 1, 1)


def window(rng: Random, width: float, z: Span, wall_thickness: float, model: Piece | None = None) -> Piece:
    colour = colours.paint(rng) if rng.random() < 0.7 else colours.finish(rng)
    depth, bar = rng.uniform(0.02, wall_thickness), rng.uniform(0.04, 0.09)
    parts = _frame(width, z, (depth - 0.03, depth + 0.03), bar, colour)
    parts += _frame(width + 0.02, (z[0] - 0.01, z[1] + 0.01), (0, wall_thickness), 0.02, colour)
    if rng.random() < 0.5:
        parts += _frame(width + 0.14, (z[0] - 0.07, z[1] + 0.07), (-0.02, 0), 0.07, colour)
    if rng.random() < 0.6:
        parts.append(block(about(width + 0.1), (-rng.uniform(0.02, 0.12), depth), (z[0] - 0.03, z[0] + 0.012), colour))
    for x in np.linspace(*about(width), max(1, round(width / rng.uniform(0.5, 1.3))) + 1)[1:-1]:
        parts.append(block(about(bar, x), about(0.06, depth), z, colour))
    if rng.random() < 0.5:
        parts.append(
            block(about(width), about(0.06, depth), about(bar, z[0] + (z[1] - z[0]) * rng.uniform(0.4, 0.75)), colour)
        )
    if model is not None and rng.random() < 0.15:
        parts = [_fitted(model, about(width + 0.06), (-0.02, wall_thickness), (z[0] - 0.03, z[1] + 0.03))]
    x, height = np.meshgrid(np.linspace(*about(width), 12), np.linspace(*z, 12))
    pane = np.stack([x, np.full_like(x, depth), height], 2)
    pane[1:-1, 1:-1, 1] += rng.choice([0, 0.04]) * np.abs(ripple(rng, pane[1:-1, 1:-1], 0.6)[..., 0])  # reflections
    parts.append(sheet(pane, colours.glass(rng)))
    if rng.random() < 0.55:
        bottom = z[0] + (z[1] - z[0]) * rng.choice([0, 0, rng.uniform(0, 0.8)])
        x, height = np.meshgrid(np.linspace(*about(width), 12), np.linspace(bottom, z[1], 24))
        slats = rng.uniform(-0.04, depth - 0.03) + rng.normal(0, rng.uniform(0, 0.012), x.shape)
        parts.append(sheet(np.stack([x, slats, height], 2), colours.paint(rng) * rng.uniform(0.35, 1.1)))
    return weld("window", parts)


def picture(rng: Random) -> Piece:
    width, height, thickness = rng.uniform([0.28, 0.28, 0.008], [rng.choice([0.7, 1.4]), 1.0, 0.05])
    z = about(height, rng.uniform(1.35, 1.75))
    x, up = np.meshgrid(np.linspace(*about(width), 10), np.linspace(*z, 10))
    canvas = np.stack([x, np.full_like(x, -thickness * 0.9), up], 2)
    image = colours.fabric(rng) + rng.uniform(15, 55) * (
        ripple(rng, canvas[1:, 1:], 0.4) + 0.5 * ripple(rng, canvas[1:, 1:], 0.4, 3)
    )
    frame = _frame(width, z, (-thickness, 0), rng.uniform(0.01, 0.06), colours.finish(rng))
    return weld("picture", [sheet(canvas, image), *frame])


def wall_board(rng: Random) -> Piece:
    """A whiteboard, screen or mirror: flat like a picture, but in no class."""
    width, height = rng.uniform([0.7, 0.55], [2.6, 1.25])
    z, kind = about(height, rng.uniform(1.3, 1.55)), rng.integers(3)
    face = [colours.paint(rng) + 15, colours.grey(rng) * 0.2, (150, 150, 150, 0)][kind]
    width, thickness = (width, 0.02) if kind == 0 else (height * 1.6, rng.uniform(0.03, 0.12))
    frame = _frame(width, z, (-thickness - 0.005, 0), 0.03, colours.grey(rng))
    return weld(CLUTTER, [block(about(width), (-thickness, 0), z, face), *frame])


def wall_fitting(rng: Random) -> Piece:
    """A dispenser, switch box, grab rail or notice board."""
    kind, colour = rng.random(), colours.enamel(rng)
    if kind < 0.6:
        width, depth, height = rng.uniform([0.1, 0.05, 0.12], [0.4, 0.22, 0.45])
        return cushion(about(width), (-depth, 0), about(height, rng.uniform(0.6, 1.5)), colour, rng.uniform(3, 12))
    if kind < 0.8:
        return block(about(rng.uniform(0.5, 1.2)), (-0.09, -0.05), about(0.04, rng.uniform(0.8, 1.4)), colour)
    size = rng.uniform([0.7, 0.6], [2.0, 1.2])
    notes = [
        block(about(0.21, x), (-0.025, 0), about(0.29, 1.5 + z), colours.paint(rng))
        for x, z in rng.uniform(-0.5, 0.5, (rng.integers(12), 2)) * (size - 0.3)
    ]
    return weld(CLUTTER, [block(about(size[0]), (-0.02, 0), about(size[1], 1.5), colours.finish(rng)), *notes])


def radiator(rng: Random) -> Piece:
    width, depth, bottom, height = rng.uniform([0.6, 0.08, 0.03, 0.4], [2.0, 0.24, 0.18, 0.7])
    colour, pitch = colours.paint(rng) * rng.uniform(0.7, 1), rng.choice([0.07, width])
    if rng.random() < 0.35:  # in a long casing, or a skirting heater
        width, depth, height = rng.uniform([1.0, 0.08, 0.18], [2.8, 0.32, 0.8])
        return block(about(width), (-depth, 0), (bottom / 2, bottom + height), colour, "otherfurniture")
    fins = [
        block((x, x + pitch * 0.7), (-depth, 0), (bottom, bottom + height), colour)
        for x in np.arange(0, width - 0.01, pitch)
    ]
    return weld("otherfurniture", fins)


def bathtub(rng: Random) -> Piece:
    """Built in, behind a flat panel."""
    (length, width, height), colour = rng.uniform([1.4, 0.68, 0.33], [1.75, 0.82, 0.58]), colours.paint(rng)
    hollow = lathe([(0, 0.08), (0.7, 0.1), (0.84, height), (1, height)], colour, rng.uniform(5, 14))
    panels = [block(about(length), about(0.06, y), (0, height), colour) for y in about(width - 0.06)]
    panels += [block(about(0.08, x), about(width), (0, height), colour) for x in about(length - 0.08)]
    return weld("bathtub", [hollow.scaled(length / 2, width / 2, 1), *panels])


def waste_bin(rng: Random) -> Piece:
    radius, height = rng.uniform([0.1, 0.22], [0.19, 0.47]) * rng.choice([1, 1, 1.7])
    base = radius * rng.uniform(0.7, 1)
    inside = (
        [(0, height + 0.03)]
        if rng.random() < 0.35
        else [(radius - 0.02, height), (base - 0.02, rng.uniform(0.02, height * 0.7)), (0, 0.1)]
    )
    colour = colours.grey(rng) if rng.random() < 0.7 else colours.fabric(rng)
    body = lathe([(base, 0), (radius, height), *inside], colour, rng.choice([2, 6]))
    return weld("otherfurniture", [body.scaled(rng.uniform(1, 1.35), 1, 1)])


def screen(rng: Random) -> Piece:
    width, lift, colour = rng.uniform(0.42, rng.choice([0.65, 1.2])), rng.uniform(0.04, 0.16), colours.grey(rng) * 0.3
    panel = block(about(width), about(0.05), (lift, lift + width * 0.6), colour)
    foot = block(about(0.24), about(0.18), (0, 0.02), colour)
    return weld("monitor", [panel, foot, block(about(0.07), (0.02, 0.06), (0, lift + 0.1), colour)])
