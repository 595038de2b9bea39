"""A tray of four nests for the toy model. A part is a bright plate, and an empty nest shows a dark pocket."""

import cv2
import numpy as np

from tests.kit import plate, view_of, write_recipe

CORNERS = {"A1": (10, 10), "A2": (170, 10), "B1": (10, 140), "B2": (170, 140)}
NESTS = {"empty_image": "empty-tray", "width": 150, "height": 120}
NESTS["places"] = [{"name": name, "x": x, "y": y} for name, (x, y) in CORNERS.items()]
LOCATOR = {"step": "part", "threshold": 70, "length_px": [95, 115], "width_px": [65, 85], "margin_px": 0}
INSIDE = {"step": "rectangle", "x": 4, "y": 4, "width": 96, "height": 66}
FIXED = {"step": "rectangle", "x": 27, "y": 27, "width": 96, "height": 66}


def part(*marks, seed=0):
    return plate(104, 74, *marks, seed=seed)


def tray(*contents, seed=0):
    """A frame with these pictures in the middle of the first nests. None leaves a nest empty."""
    frame = np.full((270, 330), 50, np.float32)
    for x, y in CORNERS.values():
        frame[y + 16 : y + 104, x + 16 : x + 134] = 30
    for (x, y), content in zip(CORNERS.values(), contents, strict=False):
        if content is not None:
            top, left = y + 60 - content.shape[0] // 2, x + 75 - content.shape[1] // 2
            frame[top : top + content.shape[0], left : left + content.shape[1]] = content
    return cv2.convertScaleAbs(frame + np.random.default_rng(seed).normal(0, 0.7, frame.shape))


def write_tray_recipe(folder, steps=(FIXED,), region=None, nests=None, **changes):
    (folder / "patterns").mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(folder / "patterns" / "empty-tray.png"), tray(seed=99))
    view = view_of({"steps": list(steps)} | (region or {}), nests=NESTS | (nests or {}))
    return write_recipe(folder, **{"views": [view]} | changes)
