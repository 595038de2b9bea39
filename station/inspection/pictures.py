"""Pictures of each step and of the tools' work, for the person who sets up a recipe."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from station.domain import Array, Fault, InspectionResult, as_8_bit, as_colour, image_size
from station.inspection.region_plan import RegionTask
from station.vision import OverlayShape
from station.vision.defects import draw_defects
from station.vision.geometry import RegionImage, transform_points
from station.vision.steps import StepEffect, cut_region

_COLOURS = {"search": (255, 160, 0), "found": (0, 200, 0), "refused": (0, 0, 255)}
_ZONE, _NOT_INSPECTED = (0, 220, 255), (160, 0, 160)
_SIDE_FOR_EACH_PEN = 700
_SUBPIXEL_BITS = 4
_LONGEST_NAME = 30


def step_pictures(frame: Array, result: InspectionResult, tasks: Sequence[RegionTask]) -> Iterator[tuple[str, Array]]:
    """Each picture of one view's frame with its file name. A region's pictures end before a step that fails."""
    whole = draw_defects(frame, result.defects, max(image_size(frame)))
    for metrics in result.image_metrics:
        if metrics.to_frame is not None:
            corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * metrics.size
            _draw(whole, OverlayShape("found", transform_points(corners, metrics.to_frame), "closed"))
    yield "frame.png", whole
    taken: set[str] = set()
    for task in tasks:
        name = "-".join(_as_file_name(each) for each in (task.position.name, task.plan.region.name) if each)
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        with suppress(Fault):
            yield from ((f"{name}-{ending}.png", picture) for ending, picture in _region_pictures(task))


def _region_pictures(task: RegionTask) -> Iterator[tuple[str, Array]]:
    frame, plan, steps = task.frame.pixels, task.plan, task.position.steps_for(task.plan.region.steps)
    for count, step in enumerate(steps, 1):
        image = cut_region(frame, steps[:count], plan.shading)[0]
        number = count - (len(steps) - len(plan.region.steps))  # The crop of a nest is step 0.
        yield f"{number}-{step.step}", _with_excluded(image) if step.effect is StepEffect.IGNORE else image.image
    picture = _with_excluded(cut_region(frame, steps, plan.shading)[0])
    for outline in plan.zones.values():
        _draw(picture, OverlayShape("search", outline, "closed"), _ZONE)
    for shape in task.overlay.shapes if task.overlay else ():
        _draw(picture, shape)
    yield "tools", picture


def _with_excluded(region_image: RegionImage) -> Array:
    picture = as_colour(as_8_bit(region_image.image)).copy()
    excluded = region_image.excluded_mask(region_image.size) > 0
    picture[excluded] = 0.7 * picture[excluded] + 0.3 * np.array(_NOT_INSPECTED)
    return picture


def _draw(picture: Array, shape: OverlayShape, colour: tuple[int, int, int] | None = None) -> None:
    colour, pen = colour or _COLOURS[shape.kind], max(1, round(max(picture.shape) / _SIDE_FOR_EACH_PEN))
    points = np.round((shape.points[np.isfinite(shape.points).all(axis=1)] - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    if shape.style == "dots":
        for point in points.tolist():
            cv2.circle(picture, point, pen << _SUBPIXEL_BITS, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
    elif shape.style == "arrow":
        cv2.arrowedLine(picture, points[0].tolist(), points[-1].tolist(), colour, pen, cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        cv2.polylines(picture, [points], shape.style == "closed", colour, pen, cv2.LINE_AA, _SUBPIXEL_BITS)


def _as_file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name[:_LONGEST_NAME])
