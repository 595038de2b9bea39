"""The input of a tool: one region of one part."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cv2
import numpy as np

from station.domain import Array, Defect, Fault, Reason
from station.system import Stopwatch
from station.vision.calibration.values import Calibration
from station.vision.geometry.region_image import MIN_INSPECTED_SHARE, RegionImage
from station.vision.geometry.shapes import Shape, mask_of_outlines
from station.vision.geometry.transforms import shift_and_scale
from station.vision.overlay import Overlay
from station.vision.view_settings import ViewSettings

if TYPE_CHECKING:  # Loading a recipe must not import the runtimes.
    from station.vision.models.loaded_model import LoadedModel


@dataclass(frozen=True)
class InspectedRegion:
    """One region of one part, after its steps and its image checks, with all that a tool may need to inspect it."""

    view: ViewSettings
    name: str
    region_image: RegionImage
    frame_size: tuple[int, int]
    zones: Mapping[str, Array] = field(default_factory=dict)
    """The outline of each zone, in the pixels of the region image."""
    calibration: Calibration | None = None
    models: Mapping[str, "LoadedModel"] = field(default_factory=dict)
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    earlier_defects: tuple[Defect, ...] = ()
    """The defects that the tools before this one have found in the region."""
    plc_serial: str | None = None
    """The serial that the PLC sent with the trigger. It is None for an image file that came without a trigger."""
    overlay: Overlay | None = None
    """Is set only if a picture of the inspection is wanted. The tools then draw their work into it."""

    @property
    def image(self) -> Array:
        return self.region_image.image

    def box_of(self, area: Shape | None) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of the pixels around an area, or of the whole region."""
        size = self.region_image.size
        if not area:
            return 0, 0, *size
        outline = area.outline
        if self.overlay:
            self.overlay.add("search", outline)
        (left, top), (right, bottom) = outline.min(0).round(6).tolist(), outline.max(0).round(6).tolist()
        if min(left, top) < 0 or right > size[0] or bottom > size[1]:
            raise Fault(Reason.FRAME_MISMATCH, "A tool's area reaches outside the region of {}x{} px.".format(*size))
        return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)

    def mask_of(self, area: Shape | None, box: tuple[int, int, int, int] | None = None) -> Array:
        """A mask of the pixels in the area that no step ignores. It covers the area's `box`, or else the whole region.

        The mask is never empty. OpenCV would measure 0 in an empty mask, and 0 could be within a tolerance.
        """
        if not box:
            self.box_of(area)
        left, top, right, bottom = box or (0, 0, *self.region_image.size)
        size, to_box = (right - left, bottom - top), shift_and_scale(-left, -top)
        mask = mask_of_outlines([area.outline], size, to_box) if area else np.ones(size[::-1], np.uint8)
        pixels = np.count_nonzero(mask)
        if self.region_image.ignored:
            mask[self.region_image.ignore_mask(self.region_image.size)[top:bottom, left:right] > 0] = 0
        if np.count_nonzero(mask) <= MIN_INSPECTED_SHARE * pixels:
            problem = f"No more than {MIN_INSPECTED_SHARE:.0%} of a tool's area is left to measure."
            raise Fault(Reason.FRAME_MISMATCH, f"{problem} Move the area, or make the ignored shapes smaller.")
        return mask

    def mean_of(self, area: Shape | None) -> tuple[float, ...]:
        """The mean of each channel in the area, from 0 to 255 at any depth."""
        left, top, right, bottom = box = self.box_of(area)
        means = cv2.mean(self.image[top:bottom, left:right], self.mask_of(area, box))
        one_level = np.iinfo(self.image.dtype).max / 255
        return tuple(mean / one_level for mean in means[: 1 if self.image.ndim == 2 else 3])

    def are_in(self, area: Shape | None, box: tuple[int, int, int, int], points: Array) -> Array:
        """Which of the points lie in the area with this box, and in no ignored shape.

        Without an area, they must lie on the part. A pin or a label that has fallen off must not count.
        """
        inside = np.ones(len(points), bool)
        if not area and len(points) and (ground := self.region_image.ground):
            inside = ~ground.holds(points, self.region_image.to_frame)
        if not (area or self.region_image.ignored):
            return inside
        mask = cv2.copyMakeBorder(self.mask_of(area, box), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        x, y = (points - box[:2] + 1).astype(np.intp).T
        return np.asarray(inside & (mask.take(np.ravel_multi_index((y, x), mask.shape, mode="clip")) > 0))
