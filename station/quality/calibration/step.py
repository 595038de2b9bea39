"""What every step is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from station.domain.arrays import Array
from station.domain.errors import OperationError
from station.recipe.schema import View
from station.vision.calibration.values import Calibration, CalibrationOptions

CalibrationFigures = dict[str, float]
_AVERAGED = 3


@dataclass(frozen=True)
class CalibrationWarning:
    """A result that may be right, but more often comes of a mistake. It is kept only if a person confirms it."""

    code: str
    detail: str


@dataclass(frozen=True)
class CalibrationStepResult:
    """`as_found` is how the target measures under the old calibration, and `as_left` under the new one."""

    calibration: Calibration
    as_found: CalibrationFigures
    as_left: CalibrationFigures
    warnings: list[CalibrationWarning] = field(default_factory=list)


@dataclass(frozen=True)
class CalibrationSetup:
    """`view` is as the recipe has it. `first` is a frame that was taken at `exposure_us`."""

    view: View
    old: Calibration
    settings: CalibrationOptions
    shoot: Callable[[View], Array]
    first: Array
    exposure_us: float

    @property
    def scans(self) -> bool:
        return self.view.line_scan is not None

    def frame(self, exposure_us: float | None = None) -> Array:
        frame = self.shoot(self.view.model_copy(update={"exposure_us": exposure_us or self.exposure_us}))
        if not self.old.fits(frame):
            raise OperationError("shot_failed", "the frame's size changed between two shots")
        return frame

    def averaged(self) -> Array:
        """A line scan's rows are so many shots already."""
        more = (self.frame() for _ in range(0 if self.scans else _AVERAGED - 1))
        return np.asarray(np.mean([self.first, *more], axis=0, dtype=np.float32))


def large_change_warning(detail: str) -> CalibrationWarning:
    return CalibrationWarning("calibration_far", detail)
