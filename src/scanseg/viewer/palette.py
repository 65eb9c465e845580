"""Colours that tell ids apart."""

import numpy as np

BACKGROUND = (205, 205, 205)
_FIRST = np.array(
    [
        (230, 60, 60), (50, 120, 220), (60, 175, 80), (245, 150, 30), (150, 80, 200), (30, 190, 200),
        (235, 90, 190), (200, 200, 30), (150, 95, 50), (20, 120, 110), (255, 165, 150), (130, 175, 255),
        (140, 20, 60), (150, 225, 120), (60, 60, 160), (255, 215, 110), (205, 160, 245), (110, 120, 20),
    ],
    np.float32,
)  # fmt: skip


def id_colours(ids: np.ndarray) -> np.ndarray:
    """(n, 3) uint8 colours of (n,) ids; -1 is grey. Each pass through the list shifts its colours a little."""
    passes, place = np.divmod(np.arange(ids.max(initial=0) + 1), len(_FIRST))
    shift = 45 * np.sin(passes[:, None] * np.array([2.1, 4.3, 5.2]))
    return np.vstack([(_FIRST[place] + shift).clip(0, 255), BACKGROUND]).astype(np.uint8)[ids]
