"""Taking the sensor's black level, and the shading of lens and light, out of a region."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.schema import View
from station.vision.calibration.values import Calibration
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale, warp_image

SATURATED_GREY = 250
_COARSE = 4


def require_calibrated_size(calibration: Calibration, frame: Array) -> None:
    if not calibration.fits(frame):
        height, width = frame.shape
        made_for = f"{calibration.width}x{calibration.height or height}"
        raise Fault(Reason.FRAME_MISMATCH, f"the frame is {width}x{height} px, but calibrated at {made_for}")


@dataclass(frozen=True)
class _Field:
    """A table laid over the frame. `to_cells` takes the frame's points to it."""

    cells: Array
    to_cells: Array

    @classmethod
    def over(cls, values: Array, calibration: Calibration) -> "_Field":
        rows, columns = values.shape
        to_cells = shift_and_scale(
            0, 0, columns / calibration.width, rows / calibration.height if calibration.height else 0
        )
        if rows == 1:
            return cls(values, to_cells)
        # Shading is steepest at the corners, so its slope is carried on past the outermost cells' centres.
        return cls(np.pad(values, 1, "reflect", reflect_type="odd"), shift_and_scale(1, 1) @ to_cells)

    def under(self, region_image: RegionImage) -> Array:
        (width, height), to_cells = region_image.size, self.to_cells @ region_image.to_frame
        shares = np.full(2, 1 / _COARSE)
        if len(self.cells) == 1:
            # A scan's table changes from column to column, and along the region only as far as that lies askew.
            shares = np.minimum(1, _COARSE * np.abs(to_cells[0, :2]))
        coarse = tuple(np.ceil(shares * region_image.size).clip(1).astype(int).tolist())
        to_cells = to_cells @ shift_and_scale(0, 0, width / coarse[0], height / coarse[1])
        return cv2.resize(warp_image(self.cells, to_cells, coarse, cv2.INTER_LINEAR), region_image.size)


@dataclass(frozen=True)
class ShadingCorrection:
    calibration: Calibration
    dark: _Field | None
    gain: _Field | None

    @classmethod
    def of(cls, calibration: Calibration | None, view: View) -> "ShadingCorrection | None":
        if calibration is None:
            return None
        tables = (calibration.dark, calibration.under(view).flat)
        dark, gain = (_Field.over(table.values, calibration) if table else None for table in tables)
        return cls(calibration, dark, gain) if dark or gain else None

    def corrected(self, region_image: RegionImage) -> RegionImage:
        """A saturated pixel's true brightness is unknown, so it stays white and does not pass for a sound grey."""
        image = region_image.image.astype(np.float32)
        if self.dark:
            image -= self.dark.under(region_image)
        if self.gain:
            image *= self.gain.under(region_image)
        glints = cv2.threshold(region_image.image, SATURATED_GREY - 1, 0, cv2.THRESH_TOZERO)[1]
        cv2.threshold(image, 0, 0, cv2.THRESH_TOZERO, image)
        return replace(region_image, image=cv2.max(cv2.convertScaleAbs(image), glints))
