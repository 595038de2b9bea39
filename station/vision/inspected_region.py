"""The input of a tool: one region of one part."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from station.domain import Array, Defect, Fault, Reason
from station.system import Stopwatch
from station.vision.calibration.values import Calibration
from station.vision.geometry.region_image import MIN_INSPECTED_SHARE, RegionImage
from station.vision.geometry.shapes import Shape, mask_of_outlines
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

    def mask_of(self, area: Shape | None) -> Array:
        """A mask of the pixels in the area that no step ignores. Without an area, it covers the whole region.

        The mask is never empty. OpenCV would measure 0 in an empty mask, and 0 could be within a tolerance.
        """
        size = self.region_image.size
        if area and not area.lies_within(size):
            raise Fault(Reason.FRAME_MISMATCH, "A tool's area reaches outside the region of {}x{} px.".format(*size))
        if area and self.overlay:
            self.overlay.add("search", area.outline)
        mask = mask_of_outlines([area.outline], size, np.eye(3)) if area else np.ones(size[::-1], np.uint8)
        pixels = np.count_nonzero(mask)
        if self.region_image.ignored:
            mask[self.region_image.ignore_mask(size) > 0] = 0
        if np.count_nonzero(mask) <= MIN_INSPECTED_SHARE * pixels:
            problem = f"No more than {MIN_INSPECTED_SHARE:.0%} of a tool's area is left to measure."
            raise Fault(Reason.FRAME_MISMATCH, f"{problem} Move the area, or make the ignored shapes smaller.")
        return mask
