"""Drawing defects on a frame, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from station.domain import Array, Defect, Outline, as_8_bit, as_colour, image_size
from station.vision.geometry.transforms import shift_and_scale, warp_image

MAX_OUTLINE_POINTS = 20_000
_ORANGE, _BLACK = (0, 140, 255), (0, 0, 0)
_SIDE_FOR_EACH_PEN = 280
_MAX_NUMBERS = 20
_MIN_CLOSE_UP_PX = 64
_SUBPIXEL_BITS = 4


def paint_defect(defect: Defect, layer: Array, value: int) -> None:
    """Set the defect's own pixels to `value`, in an array of the frame's size."""
    x, y, width, height = defect.box
    window = layer[y : y + height, x : x + width]
    if defect.footprint:
        to_padded = shift_and_scale(1, 1) @ np.linalg.inv(defect.footprint.to_frame) @ shift_and_scale(x, y)
        own = warp_image(np.pad(defect.footprint.mask, 1), to_padded, (width, height), cv2.INTER_NEAREST) > 0
        # In an enlarged region, a defect can fall between the centres of the frame's pixels.
        if own.any():
            window[own] = value
            return
    window[...] = value


def defect_outlines(defects: Sequence[Defect]) -> list[Outline]:
    """The outline of each defect in the frame. A defect without a mask gets its box.

    Beyond `MAX_OUTLINE_POINTS` for the part, a defect gets its convex hull, as more points take too long to store.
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
    """A colour picture of the frame with its defects. `scale` is 0.25 if `frame` is a quarter of the full width.

    Each defect gets its outline, a box and its number. Stored defects have no masks, so they need `outlines`.
    """
    factor = longest_side / max(image_size(frame))
    size = [max(1, round(side * factor)) for side in image_size(frame)]
    resized = cv2.resize(frame, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)
    canvas = as_colour(as_8_bit(resized))
    for number, (defect, outline) in enumerate(zip(defects, outlines or defect_outlines(defects), strict=True), 1):
        _draw(canvas, defect, outline, scale * factor, str(number) if number <= _MAX_NUMBERS else "")
    return canvas


def defect_close_up(frame: Array, defect: Defect, side: int) -> Array:
    """The defect and its surroundings, with nothing drawn over them."""
    x, y, width, height = defect.box
    span = max(_MIN_CLOSE_UP_PX, 2 * width, 2 * height)
    left = max(0, min(x + (width - span) // 2, frame.shape[1] - span))
    top = max(0, min(y + (height - span) // 2, frame.shape[0] - span))
    return draw_defects(frame[top : top + span, left : left + span], (), side)


def as_jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _draw(canvas: Array, defect: Defect, outline: Outline, scale: float, label: str) -> None:
    """The strokes grow with the picture, so that they stay visible when a browser shrinks it."""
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
