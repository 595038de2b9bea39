"""Drawing each position of a frame with its verdict, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from station.domain import Array
from station.store.records import StoredPart

_SIDE_FOR_EACH_PEN = 320
_LONGEST_NAME = 6
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
# The page's colours, in BGR, and its symbols on a grid of 10 x 10. The colour alone must not carry the verdict.
_STYLES: dict[str, tuple[tuple[int, int, int], list[list[tuple[int, int]]]]] = {
    "accept": ((70, 160, 20), [[(1, 5), (4, 8), (9, 2)]]),
    "reject": ((35, 25, 215), [[(2, 2), (8, 8)], [(8, 2), (2, 8)]]),
    "rework": ((61, 197, 255), [[(9, 6), (7, 9), (3, 9), (1, 6), (2, 2), (5, 1), (8, 3)], [(8, 0), (8, 3), (5, 4)]]),
    "fault": ((190, 60, 110), [[(5, 1), (5, 6)], [(5, 9), (5, 9)]]),
}
_OTHER = (130, 115, 100), [[(2, 5), (8, 5)]]


def draw_positions(picture: Array, parts: Sequence[StoredPart], view: str, scale: float, chosen: int = 0) -> None:
    """Draws on a BGR picture that is `scale` times the frame's size. The record `chosen` gets a thicker box."""
    pen = max(1, round(max(picture.shape) / _SIDE_FOR_EACH_PEN))
    for part in sorted(parts, key=lambda part: part.id == chosen):
        if not (position := part.position) or view not in position.boxes:
            continue
        colour, symbol = _STYLES.get(part.outcome, _OTHER) if part.confirmed else _OTHER
        x, y, width, height = (round(value * scale) for value in position.boxes[view])
        x, y, thickness = x + pen, y + pen, pen * (3 if part.id == chosen else 1)
        cv2.rectangle(picture, (x, y, width - 2 * pen, height - 2 * pen), colour, thickness)
        # OpenCV's font has only ASCII letters.
        name = position.name if position.name.isascii() and len(position.name) <= _LONGEST_NAME else position.number
        (text_width, _), _ = cv2.getTextSize(str(name), cv2.FONT_HERSHEY_SIMPLEX, 0.45 * pen, pen)
        x, y, ink = max(0, x), max(0, y), _BLACK if part.outcome == "rework" else _WHITE
        cv2.rectangle(picture, (x, y, 19 * pen + text_width, 16 * pen), colour, cv2.FILLED)
        strokes = [(np.array(stroke) + 3) * pen + (x, y) for stroke in symbol]
        cv2.polylines(picture, [stroke.astype(np.int32) for stroke in strokes], False, ink, pen, cv2.LINE_AA)
        origin = x + 16 * pen, y + 13 * pen
        cv2.putText(picture, str(name), origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * pen, ink, pen, cv2.LINE_AA)
