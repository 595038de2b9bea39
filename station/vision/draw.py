"""A frame with its defects drawn, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.evidence import Outline
from station.core.judgement import Defect
from station.vision.measure import paint

_ORANGE, _BLACK, _WHITE = (0, 140, 255), (0, 0, 0), (255, 255, 255)
_MARGIN = 10
_MOST_NUMBERS = 20
_LEAST_CLOSE_UP = 64
_SUBPIXEL_BITS = 4


def outline_of(defect: Defect) -> Outline:
    """Around the defect's own pixels in the frame, or around its box if it has no mask."""
    x, y, width, height = defect.box
    layer = np.empty((y + height, x + width), np.uint8)
    layer[y:, x:] = 0
    paint(defect, layer, 1)
    contours = cv2.findContours(layer[y:, x:], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y))[0]
    return [contour.reshape(-1, 2).tolist() for contour in contours]


def drawn(
    frame: Array, defects: Sequence[Defect], longest_side: int, *, scale: float = 1, outlines: Sequence[Outline] = ()
) -> Array:
    """In colour. `scale` is how much `frame` has been reduced already: 0.25 for a quarter of the camera's width.

    Each defect gets its outline, a box that leaves a small one visible, and its place in `defects`, from 1.
    Stored defects have no masks, and bring their `outlines`.
    """
    factor = longest_side / max(frame.shape)
    size = [max(1, round(side * factor)) for side in frame.shape[::-1]]
    grey = cv2.resize(frame, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)
    canvas = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    for number, (defect, outline) in enumerate(zip(defects, outlines or map(outline_of, defects), strict=True), 1):
        _draw(canvas, defect, outline, scale * factor, str(number) if number <= _MOST_NUMBERS else "")
    return canvas


def close_up(frame: Array, defect: Defect, side: int) -> Array:
    """The defect and its surroundings, with nothing drawn over them."""
    x, y, width, height = defect.box
    span = max(_LEAST_CLOSE_UP, 2 * width, 2 * height)
    left = max(0, min(x + (width - span) // 2, frame.shape[1] - span))
    top = max(0, min(y + (height - span) // 2, frame.shape[0] - span))
    return drawn(frame[top : top + span, left : left + span], (), side)


def as_jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _draw(canvas: Array, defect: Defect, outline: Outline, scale: float, label: str) -> None:
    lines = [((np.array(line) + 0.5) * scale - 0.5) * 2**_SUBPIXEL_BITS for line in outline]
    cv2.polylines(canvas, [line.round().astype(np.int32) for line in lines], True, _ORANGE, 1, shift=_SUBPIXEL_BITS)
    x, y, width, height = (round(value * scale) for value in defect.box)
    left, top, right, bottom = x - _MARGIN, y - _MARGIN, x + width + _MARGIN, y + height + _MARGIN
    corner = (min(max(left, 2), canvas.shape[1] - 16 * len(label)), top - 6 if top > 26 else top + 2 * _MARGIN + 28)
    for colour, thickness in ((_BLACK, 4), (_ORANGE, 2)):
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
    if label:
        cv2.rectangle(canvas, (corner[0] - 2, corner[1] - 19), (corner[0] + 15 * len(label), corner[1] + 4), _BLACK, -1)
        cv2.putText(canvas, label, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.7, _WHITE, 2, cv2.LINE_AA)
