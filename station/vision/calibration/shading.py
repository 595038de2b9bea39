"""Correcting a region for the sensor's black level, and for the uneven brightness of the lens and the light."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from station.domain import Array, Fault, Reason, grey_level, image_size, rounded_to
from station.vision.calibration.values import Calibration, Distortion
from station.vision.geometry.lens import Lens
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale, warp_image
from station.vision.view_settings import ViewSettings

SATURATED_GREY = 250
_COARSE = 4


def require_calibrated_size(calibration: Calibration, frame: Array) -> None:
    if not calibration.fits_frame(frame):
        width, height = image_size(frame)
        made_for = f"{calibration.width}x{calibration.height or height}"
        raise Fault(Reason.FRAME_MISMATCH, f"The frame is {width}x{height} px, but it was calibrated at {made_for}.")


@dataclass(frozen=True)
class _PlacedTable:
    """A correction table that is stretched over the frame. `to_cells` takes the frame's points to its cells."""

    cells: Array
    to_cells: Array

    @classmethod
    def over(cls, values: Array, calibration: Calibration) -> "_PlacedTable":
        rows, columns = values.shape
        to_cells = shift_and_scale(
            0, 0, columns / calibration.width, rows / calibration.height if calibration.height else 0
        )
        if rows == 1:
            return cls(values, to_cells)
        # Shading is steepest at the corners, so its slope is carried on past the outermost cells' centres.
        return cls(np.pad(values, 1, "reflect", reflect_type="odd"), shift_and_scale(1, 1) @ to_cells)

    def values_for(self, region_image: RegionImage) -> Array:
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
    """Corrects the regions of one view with the dark frame, the flat field and the white balance of its calibration."""

    calibration: Calibration
    dark: _PlacedTable | None
    gain: _PlacedTable | None
    white_balance: tuple[float, float, float] | None = None

    @classmethod
    def of(cls, calibration: Calibration | None, view: ViewSettings) -> "ShadingCorrection | None":
        if calibration is None:
            return None
        tables = (calibration.dark, calibration.lighting_for(view).flat)
        dark, gain = (_PlacedTable.over(table.values, calibration) if table else None for table in tables)
        white_balance = calibration.lighting_for(view).white_balance if view.colour else None
        correction = cls(calibration, dark, gain, white_balance)
        return correction if correction.changes_pixels or calibration.distortion else None

    @property
    def changes_pixels(self) -> bool:
        return bool(self.dark or self.gain or self.white_balance)

    @property
    def lens(self) -> Lens | None:
        """The distortion of an area camera, for the locator. No pixels are moved to correct it."""
        distortion, width, height = self.calibration.distortion, self.calibration.width, self.calibration.height
        return _lens(distortion, width, height) if distortion and height else None

    def corrected(self, region_image: RegionImage) -> RegionImage:
        """A saturated pixel's true brightness is unknown, so it stays white and cannot pass for a good surface."""
        pixels, level = region_image.image, grey_level(region_image.image)
        dark, gain = (table.values_for(region_image) if table else None for table in (self.dark, self.gain))
        if dark is not None and level > 1:
            dark *= level
        if pixels.ndim == 2:
            return region_image.with_pixels(_corrected(pixels, dark, gain))
        factors = reversed(self.white_balance or (1, 1, 1))
        gains = (np.float32(factor) * (1 if gain is None else gain) for factor in factors)
        channels = [_corrected(each, dark, own) for each, own in zip(cv2.split(pixels), gains, strict=True)]
        return region_image.with_pixels(cv2.merge(channels))


@lru_cache(16)
def _lens(distortion: Distortion, width: int, height: int) -> Lens:
    calibration = Calibration(serial="any", width=width, height=height, mm_per_pixel=(1, 1), distortion=distortion)
    return Lens.of(calibration.undistort, (width, height))


def _corrected(channel: Array, dark: Array | None, gain: Array | np.float32 | None) -> Array:
    image = channel.astype(np.float32)
    if dark is not None:
        image -= dark
    if gain is not None:
        image *= gain
    saturated = cv2.threshold(channel, SATURATED_GREY * grey_level(channel) - 1, 0, cv2.THRESH_TOZERO)[1]
    return cv2.max(rounded_to(image, channel.dtype), saturated)
