"""Draws an evaluated image with its labels and findings, at a size that does not depend on the frame's."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from station.domain import Array, InputError, PixelLayout, as_colour, as_grey, image_size
from station.quality.evaluation.metrics import EvaluatedImage, outline

Box = tuple[int, int, int, int]

SIDE = 300
LABEL_COLOUR, FINDING_COLOUR = "#00c8ff", "#ff8c00"
_LEAST_WINDOW = 64
_MOST_MARKS = 200


def evaluation_pictures(case: EvaluatedImage, focus: Box | None) -> list[tuple[str, str]]:
    """Captions and data URLs. The close-up comes twice, because an outline hides a small defect."""
    try:
        frame = case.scored.sample.read(PixelLayout(colour=True))
    except InputError:
        return []
    whole = (0, 0, frame.shape[1], frame.shape[0])
    x, y, width, height = window = _window(focus or whole, whole)
    if case.scored.fault:
        return [("As shot", _url(_scaled(frame)))]
    close_up = frame[y : y + height, x : x + width]
    plain = _scaled(cv2.normalize(close_up, np.empty_like(close_up), 0, 255, cv2.NORM_MINMAX))
    overview = _drawn(_scaled(frame), whole, case)
    if window != whole:
        cv2.rectangle(overview, [round(value * SIDE / max(frame.shape)) for value in window], (255, 255, 255))
    return [
        ("Whole image", _url(overview)),
        *(
            (f"Heat map of {each.model}" if len(case.heat_maps) > 1 else "Heat map", _url(_heated(frame, each.levels)))
            for each in case.heat_maps
        ),
        ("Close-up, contrast raised", _url(plain)),
        ("Close-up, outlined", _url(_drawn(plain, window, case))),
    ]


def _window(focus: Box, whole: Box) -> Box:
    x, y, width, height = focus
    side = max(_LEAST_WINDOW, int(1.5 * max(width, height)))
    across, down = min(side, whole[2]), min(side, whole[3])
    left = min(max(0, x + (width - across) // 2), whole[2] - across)
    return left, min(max(0, y + (height - down) // 2), whole[3] - down), across, down


def _scaled(image: Array) -> Array:
    scale = SIDE / max(image.shape)
    size = [max(1, round(side * scale)) for side in image_size(image)]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _drawn(image: Array, window: Box, case: EvaluatedImage) -> Array:
    canvas = as_colour(image).copy()
    scale = np.array(image_size(image)) / window[2:]

    def draw(contours: Sequence[Array], colour: str, thickness: int) -> None:
        lines = [np.round(((contour + 0.5 - window[:2]) * scale - 0.5) * 16).astype(np.int32) for contour in contours]
        cv2.polylines(canvas, lines, True, tuple(bytes.fromhex(colour[1:])[::-1]), thickness, cv2.LINE_AA, shift=4)

    draw([contour for mark in case.scored.sample.marks[:_MOST_MARKS] for contour in outline(mark)], LABEL_COLOUR, 2)
    draw([contour for found in case.found for contour in found.contours], FINDING_COLOUR, 2)
    return canvas


def _heated(frame: Array, levels: Array) -> Array:
    """The part stays visible in grey, so that the reader sees where the response lies."""
    grey = as_grey(cv2.resize(frame, levels.shape[::-1], interpolation=cv2.INTER_AREA))[..., None]
    cover = 0.75 * np.sqrt(levels / 255)[..., None]
    return np.asarray((1 - cover) * grey + cover * cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), np.uint8)


def _url(image: Array) -> str:
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(data.tobytes()).decode()}"
