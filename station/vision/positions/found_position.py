"""One position in one frame, as it is known before its regions are inspected."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array, InspectionResult
from station.vision.steps.step import Step, StepEffect


@dataclass(frozen=True, eq=False)
class FoundPosition:
    """A nest or a loose object in a frame. `box`, `centre` and `angle` are those of `Position`."""

    name: str
    box: tuple[int, int, int, int]
    centre: tuple[float, float]
    angle: float | None = None
    step: Step | None = None
    """Cuts the position out of the frame. A step that locates the part takes the place of the region's own locator."""
    result: InspectionResult | None = None
    """Is set if there is no part to inspect, as in an empty nest."""
    fault_if_not_found: InspectionResult | None = None
    """Is set if the picture is bad here. A locator that finds no part has then not seen a wrong part."""
    outline: Array | None = None
    """The outline of a loose object, in the frame."""

    def depth_of(self, point: tuple[float, float]) -> float:
        """How many pixels the point lies inside this position. The value is negative for a point outside it."""
        x, y, width, height = self.box
        corners = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
        outline = corners if self.outline is None else self.outline
        return cv2.pointPolygonTest(outline.astype(np.float32), point, measureDist=True)

    def steps_for(self, region_steps: Sequence[Step]) -> Sequence[Step]:
        """The steps that lead from the frame to a region of the part in this position."""
        if self.step is None:
            return region_steps
        if self.step.effect is not StepEffect.LOCATE:
            return self.step, *region_steps
        locator = next(n for n, step in enumerate(region_steps) if step.effect is StepEffect.LOCATE)
        return *region_steps[:locator], self.step, *region_steps[locator + 1 :]


WHOLE_FRAME = FoundPosition("", (0, 0, 0, 0), (0, 0))
"""Stands for the only part in the frame of a recipe without positions."""
