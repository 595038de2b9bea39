"""Measures the white balance of a colour view, on the white sheet that is in view for the flat field."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from station.domain import Array, OperationError, as_8_bit, as_grey
from station.quality.calibration.plain_target import centre_of, require_unsaturated
from station.quality.calibration.step import CalibrationSetup, CalibrationStepResult
from station.vision.calibration import MAX_CHANNEL_GAIN, Calibration

_LARGE_CHANGE = 0.1
_CHANNELS = ("red", "green", "blue")


def with_white_balance(flat: CalibrationStepResult, setup: CalibrationSetup) -> CalibrationStepResult:
    """Adds the gains that make the sheet neutral. Its grey level stays as it is, and so do the limits on brightness."""
    levels = _levels(setup.first_shot, setup.old)
    gains = _gains(levels)
    before = setup.old.lighting_for(setup.view).white_balance
    if before and (change := np.abs(np.divide(gains, before) - 1).max()) > _LARGE_CHANGE:
        setup.warn(f"The white balance would change by up to {change:.0%}. Is the sheet white, and the light the same?")
    check = _levels(setup.shot(), setup.old)
    return replace(
        flat,
        calibration=flat.calibration.with_lighting(setup.view, white_balance=gains),
        as_found=flat.as_found | {"colour_cast_percent": _cast(check * (before or 1))},
        as_left=flat.as_left | {"colour_cast_percent": _cast(check * gains)},
    )


def white_balance_without_black(gains: Sequence[float], grey: float, dark: Array) -> tuple[float, ...]:
    """A white balance that was measured before any dark field has the black level in it."""
    return _gains(grey / np.array(gains) - dark.mean())


def _levels(frame: Array, calibration: Calibration) -> Array:
    """Red, green and blue in the frame's centre, above the black level."""
    channels = cv2.split(as_8_bit(frame))[::-1]
    # One channel may be clipped while the grey level is far from white.
    for channel in channels:
        require_unsaturated(channel)
    black = float(calibration.dark.values.mean()) if calibration.dark else 0
    return np.array([centre_of(channel) - black for channel in channels])


def _gains(levels: Array) -> tuple[float, ...]:
    gains = as_grey(levels[None, None, ::-1].astype(np.float32)).item() / levels.clip(0.1)
    if not 1 / MAX_CHANNEL_GAIN <= gains.min() <= gains.max() <= MAX_CHANNEL_GAIN:
        detail = f"The target shows too little {_CHANNELS[gains.argmax()]} for a white balance."
        raise OperationError("target_wrong", f"{detail} A colour view needs a white sheet and white light.")
    return tuple(round(float(gain), 4) for gain in gains)


def _cast(levels: Array) -> float:
    """The difference between the strongest and the weakest channel, in percent."""
    return round(100 * float(np.ptp(levels) / levels.max()), 2)
