"""A frame with its defects drawn, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from station.config.image_store import Outline
from station.domain.arrays import Array
from station.domain.result import Defect
from station.vision.defects.measuring import paint_defect

MAX_OUTLINE_POINTS = 20_000
_ORANGE, _BLACK = (0, 140, 255), (0, 0, 0)
_SIDE_FOR_EACH_PEN = 280
_MOST_NUMBERS = 20
_LEAST_CLOSE_UP = 64
_SUBPIXEL_BITS = 4


def defect_outlines(defects: Sequence[Defect]) -> list[Outline]:
    """Each around its own pixels in the frame, or around its box if it has no mask.

    A ragged one that would take the part past `MAX_OUTLINE_POINTS` gets its hull, as writing it would hold up the line.
    """
    outlines, left = [], MAX_OUTLINE_POINTS
    for defect in defects:
        contours = _contours(defect)
        if sum(map(len, contours)) > left:
            contours = [cv2.convexHull(np.concatenate(contours))]
        left -= sum(map(len, contours))
        outlines.append([contour.reshape(-1, 2).astype(int).tolist() for contour in contours])
    return outlines


def _contours(defect: Defect) -> Sequence[Array]:
    x, y, width, height = defect.box
    layer = np.empty((y + height, x + width), np.uint8)
    layer[y:, x:] = 0
    paint_defect(defect, layer, 1)
    return cv2.findContours(layer[y:, x:], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x, y))[0]


def draw_defects(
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
    for number, (defect, outline) in enumerate(zip(defects, outlines or defect_outlines(defects), strict=True), 1):
        _draw(canvas, defect, outline, scale * factor, str(number) if number <= _MOST_NUMBERS else "")
    return canvas


def defect_close_up(frame: Array, defect: Defect, side: int) -> Array:
    """The defect and its surroundings, with nothing drawn over them."""
    x, y, width, height = defect.box
    span = max(_LEAST_CLOSE_UP, 2 * width, 2 * height)
    left = max(0, min(x + (width - span) // 2, frame.shape[1] - span))
    top = max(0, min(y + (height - span) // 2, frame.shape[0] - span))
    return draw_defects(frame[top : top + span, left : left + span], (), side)


def as_jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _draw(canvas: Array, defect: Defect, outline: Outline, scale: float, label: str) -> None:
    """Strokes grow with the picture, which a browser may then shrink."""
    pen = max(1, round(max(canvas.shape) / _SIDE_FOR_EACH_PEN))
    lines = [((np.array(line) + 0.5) * scale - 0.5) * 2**_SUBPIXEL_BITS for line in outline]
    corners = [line.round().astype(np.int32) for line in lines]
    cv2.polylines(canvas, corners, True, _ORANGE, (pen + 1) // 2, shift=_SUBPIXEL_BITS)
    x, y, width, height = (round(value * scale) for value in defect.box)
    left, top, right, bottom = x - 6 * pen, y - 6 * pen, x + width + 6 * pen, y + height + 6 * pen
    for colour, thickness in ((_BLACK, 2 * pen), (_ORANGE, pen)):
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
    if label:
        across, down = (3 + 7 * len(label)) * pen, 12 * pen
        x = max(0, min(left, canvas.shape[1] - across))
        y = top - down if top >= down else min(bottom, canvas.shape[0] - down)
        cv2.rectangle(canvas, (x, y, across, down), _ORANGE, cv2.FILLED)
        cv2.putText(canvas, label, (x + pen, y + 10 * pen), cv2.FONT_HERSHEY_SIMPLEX, 0.4 * pen, _BLACK, pen)
