"""What every calibration step is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from station.domain import GREY_8_BIT, Array, OperationError
from station.recipe import View
from station.vision.calibration import Calibration, CalibrationOptions

CalibrationFigures = dict[str, float]
_AVERAGED = 3


@dataclass(frozen=True)
class CalibrationWarning:
    """A sign that a measurement may be a mistake. Such a measurement is kept only if a person confirms it."""

    code: str
    detail: str


@dataclass(frozen=True)
class CalibrationStepResult:
    """The new calibration. `as_found` is how the target measures with the old one, and `as_left` with the new one."""

    calibration: Calibration
    as_found: CalibrationFigures
    as_left: CalibrationFigures
    warnings: list[CalibrationWarning]


@dataclass(frozen=True)
class CalibrationSetup:
    """The camera and the `old` calibration that one step works on.

    `first_shot` was taken at `exposure_us`. The steps measure in 8-bit grey, except for the white balance.
    """

    view: View
    old: Calibration
    settings: CalibrationOptions
    shoot: Callable[[View], Array]
    first_shot: Array
    exposure_us: float
    warnings: list[CalibrationWarning] = field(default_factory=list)

    def warn(self, detail: str) -> None:
        self.warnings.append(CalibrationWarning("calibration_far", detail))

    @property
    def scans(self) -> bool:
        return self.view.line_scan is not None

    @cached_property
    def first(self) -> Array:
        return GREY_8_BIT.reduce(self.first_shot)

    def frame(self, exposure_us: float | None = None) -> Array:
        return GREY_8_BIT.reduce(self.shot(exposure_us))

    def shot(self, exposure_us: float | None = None) -> Array:
        frame = self.shoot(self.view.model_copy(update={"exposure_us": exposure_us or self.exposure_us}))
        if not self.old.fits_frame(frame):
            raise OperationError("shot_failed", "The camera changed its frame size during the step. Repeat the step.")
        return frame

    def averaged(self) -> Array:
        """The mean of several frames. A line scan needs only one, because its rows are averaged."""
        more = (self.frame() for _ in range(0 if self.scans else _AVERAGED - 1))
        return np.asarray(np.mean([self.first, *more], axis=0, dtype=np.float32))
