"""The calibration file, which holds a camera's scale and the corrections for its sensor, lens and lights."""

import base64
import math
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote

import numpy as np
from pydantic import Field, model_validator

from station.config import CameraConfig, Exposure, Length, Name, Section, Text, fingerprint
from station.domain import Array, image_size
from station.vision.view_settings import ViewSettings

_Scale = Annotated[float, Field(gt=0, le=100)]
_Pitch = Annotated[float, Field(ge=0.01, le=1000)]
_Grey = Annotated[float, Field(ge=40, le=220)]
MAX_FLAT_GAIN = 3
MAX_DARK_LEVEL = 40
MAX_EXPOSURE_FACTOR = 8
MAX_CHANNEL_GAIN = 4
_ChannelGain = Annotated[float, Field(ge=1 / MAX_CHANNEL_GAIN, le=MAX_CHANNEL_GAIN)]
_UNIT = 1000
_POWERS = 8
_AREA_TERMS, _SCAN_TERMS = 19, 9


class CalibrationStep(IntEnum):
    """The steps of a calibration, in the best order. The numbers are the codes that the PLC sends."""

    DARK = 1
    FLAT = 2
    EXPOSURE = 3
    SCALE = 4


class CalibrationOptions(Section):
    """What a person may add to the request for a calibration step."""

    confirm: bool = False
    """Keep the measurement that this person was last warned about."""
    measurement: Name | None = None
    """Keep the measurement with this ID."""
    exposure_percent: Annotated[float, Field(ge=5, le=1000)] | None = None
    """The exposure for the pictures of the target, in percent of the view's exposure."""
    grey: _Grey | None = None
    """The grey level that the grey card is to show."""
    pitch_mm: _Pitch | None = None
    """The distance between the dots of the target, in millimetres."""
    pitch_along_mm: _Pitch | None = None
    """The distance between the dots along a line scan, in millimetres."""


class CorrectionTable(Section):
    """A value for each cell of a grid that covers the frame."""

    columns: Length
    """The number of cells across the frame."""
    rows: Length
    """The number of cells down the frame. A line scan has one row, with a cell for each column of pixels."""
    data: str
    """The values in thousandths, as base64 of 16-bit little-endian numbers."""

    @classmethod
    def of(cls, values: Array) -> "CorrectionTable":
        data = base64.b64encode(np.round(values * _UNIT).astype("<u2").tobytes()).decode()
        return cls(columns=values.shape[1], rows=values.shape[0], data=data)

    @property
    def values(self) -> Array:
        return np.frombuffer(base64.b64decode(self.data), "<u2").reshape(self.rows, -1).astype(np.float32) / _UNIT

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if len(base64.b64decode(self.data, validate=True)) != 2 * self.rows * self.columns:
            raise ValueError(f"data does not hold {self.columns}x{self.rows} values")
        return self


class GreyCardReading(Section):
    """The grey level that a plain target showed at one setting of the lights."""

    setup: Name
    """A hash of the light intensities and the gain that were used."""
    exposure_us: Exposure
    """The view's exposure, before the exposure factor is applied."""
    grey: Annotated[float, Field(gt=0, le=255)]
    """The mean grey level that the target showed."""


class LightingCalibration(Section):
    """The corrections that are valid under one set of lights."""

    flat: CorrectionTable | None = None
    """The flat field: the gain that makes an even surface look even."""
    white_balance: tuple[_ChannelGain, _ChannelGain, _ChannelGain] | None = None
    """The gains for red, green and blue that make the white sheet look neutral. Only a colour view uses them."""
    white: GreyCardReading | None = None
    """What the white sheet for the flat field showed."""
    exposure_factor: Annotated[float, Field(ge=1 / MAX_EXPOSURE_FACTOR, le=MAX_EXPOSURE_FACTOR)] = 1
    """The factor on the view's exposure that makes up for the ageing of the lights."""
    cards: tuple[GreyCardReading, ...] = ()
    """What the grey card showed, for each setting of the lights."""

    def card_for(self, view: ViewSettings) -> GreyCardReading | None:
        return next((card for card in self.cards if card.setup == brightness_setup_hash(view)), None)

    @model_validator(mode="after")
    def _check_gains(self) -> Self:
        if self.flat and np.abs(np.log(self.flat.values.clip(1e-3))).max() > np.log(MAX_FLAT_GAIN) + 0.01:
            raise ValueError(f"flat changes a pixel by more than {MAX_FLAT_GAIN} times")
        return self


class Distortion(Section):
    """A polynomial that moves each point to where a perfect lens would show it."""

    scan: bool = False
    """Whether it is for a line scan."""
    x: tuple[float, ...]
    """The weights of the polynomial for x."""
    y: tuple[float, ...]
    """The weights of the polynomial for y."""

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if not len(self.x) == len(self.y) == (count := _SCAN_TERMS if self.scan else _AREA_TERMS):
            raise ValueError(f"x and y need {count} numbers each")
        return self


def distortion_terms(points: Array, width: int, height: int | None) -> Array:
    """The terms of the distortion polynomial at each point. A line scan has no height, and bends only along x."""
    centre, radius = _centre_and_radius(width, height)
    return _terms(*((points - centre) / radius).T, scan=height is None)


def _centre_and_radius(width: int, height: int | None) -> tuple[tuple[float, float], float]:
    return (width / 2, (height or 0) / 2), math.hypot(width, height or 0) / 2


def _terms(u: Array, v: Array, *, scan: bool) -> Array:
    if scan:
        return np.column_stack([v, *(u**n for n in range(8))])
    r2 = u * u + v * v
    low = (u**n * v**m for n in range(5) for m in range(5 - n))
    return np.column_stack([*low, u * r2**2, v * r2**2, u * r2**3, v * r2**3])


@lru_cache(maxsize=64)
def _weights_by_powers(distortion: Distortion) -> Array:
    """The same polynomials with one weight for each product of a power of u and of v, which is quicker to evaluate.

    The Fourier transform of a polynomial's values at the roots of unity gives its weights.
    """
    roots = np.exp(2j * np.pi * np.arange(_POWERS) / _POWERS)
    terms = _terms(np.repeat(roots, _POWERS), np.tile(roots, _POWERS), scan=distortion.scan)
    values = (np.array([distortion.x, distortion.y]) @ terms.T).reshape(2, _POWERS, _POWERS)
    weights = (np.fft.fft2(values).real / _POWERS**2).reshape(-1, _POWERS)
    # A scan may be far longer than it is wide, and a high power of v would then blow up a rounding error.
    return np.where(np.abs(weights) < 1e-9, 0, weights)


class Calibration(Section):
    """The scale and the corrections of one camera. They are valid for one serial number and one frame size."""

    format: Literal[1] = 1
    """The version of the file format."""
    serial: Name
    """The serial number of the camera."""
    width: Length
    """The width of the frame, in pixels."""
    height: Length | None = None
    """The height of the frame, in pixels. Leave it out if it varies, as in a line scan."""
    mm_per_pixel: tuple[_Scale, _Scale] | None = None
    """The scale at the frame's centre, along x and along y."""
    measured: bool = False
    """Whether the station measured this calibration itself."""
    pitch_mm: tuple[_Pitch, _Pitch] | None = None
    """The distances between the dots of the target that the scale was measured with."""
    distortion: Distortion | None = None
    """The correction for the lens's distortion and the camera's tilt."""
    dark: CorrectionTable | None = None
    """The sensor's black level."""
    lighting: dict[Text, LightingCalibration] = Field(default={})
    """The corrections for each set of lights."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.mm_per_pixel is None and (self.distortion or not self.measured):
            raise ValueError("mm_per_pixel is missing")
        if self.distortion and self.distortion.scan != (self.height is None):
            raise ValueError("leave out height if distortion.scan is true, and give a height if it is not")
        if self.dark and self.dark.values.max() > MAX_DARK_LEVEL:
            raise ValueError(f"dark is over {MAX_DARK_LEVEL} grey levels")
        return self

    def lighting_for(self, view: ViewSettings) -> LightingCalibration:
        return self.lighting.get(lights_key(view), LightingCalibration())

    def with_lighting(self, view: ViewSettings, **changes: object) -> "Calibration":
        lighting = self.lighting | {lights_key(view): self.lighting_for(view).model_copy(update=changes)}
        return self.model_copy(update={"lighting": dict(sorted(lighting.items()))})

    def is_for_camera(self, camera: CameraConfig) -> bool:
        return camera.simulated or camera.serial == self.serial

    def fits_frame(self, frame: Array) -> bool:
        return image_size(frame) == (self.width, self.height or len(frame))

    def undistort(self, points: Array) -> Array:
        """Remove the distortion from points of the frame. After that, `mm_per_pixel` is valid everywhere."""
        if self.distortion is None:
            return points
        centre, radius = _centre_and_radius(self.width, self.height)
        powers = np.empty((_POWERS, 2, len(points)))
        powers[0], powers[1:] = 1, ((points - centre) / radius).T
        np.multiply.accumulate(powers, out=powers)
        by_power_of_u = (_weights_by_powers(self.distortion) @ powers[:, 1]).reshape(2, _POWERS, -1)
        moved: Array = (by_power_of_u * powers[:, 0]).sum(1).T
        return moved


def lights_key(view: ViewSettings) -> str:
    """The key of a view in `lighting`. The shading depends on which lights are on, and not on their intensity."""
    return ", ".join(sorted(f"{light.controller}/{light.channel}" for light in view.lights)) or "steady"


def brightness_setup_hash(view: ViewSettings) -> str:
    """A hash of the settings that decide how bright a card looks, apart from the exposure."""
    return fingerprint(view.model_dump_json(include={"lights", "gain_db", "gain_raw"}))


def calibration_name(view: ViewSettings) -> str:
    """A view that names no calibration takes the one that was measured for its camera."""
    return view.calibration or view.camera


def measured_calibration_path(folder: Path, name: str) -> Path:
    """The file in which a station keeps a measured calibration. It stays in the folder even if the name is a path."""
    stem = "".join(quote(c, safe="") if c in '%/\\:*?"<>|' or c < " " else c for c in name)
    return folder / "calibration" / f"{stem}.yaml"
