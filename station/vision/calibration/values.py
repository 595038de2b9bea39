"""A calibration: what one camera's pixels measure, and what its sensor, lens and lights add to them."""

import base64
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote

import numpy as np
from pydantic import Field, model_validator

from station.config.cameras import CameraConfig, Exposure, Length
from station.config.yaml_file import Name, Section, Text, fingerprint
from station.domain.arrays import Array
from station.recipe.schema import View

Scale = Annotated[float, Field(gt=0, le=100)]
Pitch = Annotated[float, Field(ge=0.01, le=1000)]
Grey = Annotated[float, Field(ge=40, le=220)]
MAX_FLAT_GAIN = 3
MAX_DARK_LEVEL = 40
MAX_EXPOSURE_FACTOR = 8
_UNIT = 1000
_AREA_TERMS, _SCAN_TERMS = 19, 9


class CalibrationStep(IntEnum):
    """In the order in which they are best done. The numbers are the PLC's."""

    DARK = 1
    FLAT = 2
    EXPOSURE = 3
    SCALE = 4


class CalibrationOptions(Section):
    """What a person may add to a step. `exposure_percent` is of the view's exposure, for the target's shots alone.

    `confirm` keeps the measurement that this person was last warned about, and `measurement` the one with that ID.
    """

    confirm: bool = False
    measurement: Name | None = None
    exposure_percent: Annotated[float, Field(ge=5, le=1000)] | None = None
    grey: Grey | None = None
    pitch_mm: Pitch | None = None
    pitch_along_mm: Pitch | None = None


class CorrectionTable(Section):
    """A value for each cell of a grid over the frame, in thousandths, as base64 of 16-bit little-endian numbers.

    A line scan's table is one row, with a cell for each column.
    """

    columns: Length
    rows: Length
    data: str

    @classmethod
    def of(cls, values: Array) -> "CorrectionTable":
        data = base64.b64encode(np.round(values * _UNIT).astype("<u2").tobytes()).decode()
        return cls(columns=values.shape[1], rows=values.shape[0], data=data)

    @property
    def values(self) -> Array:
        return np.frombuffer(base64.b64decode(self.data), "<u2").reshape(self.rows, -1).astype(np.float32) / _UNIT

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(base64.b64decode(self.data, validate=True)) != 2 * self.rows * self.columns:
            raise ValueError(f"data does not hold {self.columns}x{self.rows} values")
        return self


class GreyCardReading(Section):
    """A plain target read `grey` at this exposure, times the factor, with one `setup` of intensities and gain."""

    setup: Name
    exposure_us: Exposure
    grey: Annotated[float, Field(gt=0, le=255)]


class LightingCalibration(Section):
    """What holds under one set of lights. `white` is the flat field's sheet, and `cards` are the grey card."""

    flat: CorrectionTable | None = None
    white: GreyCardReading | None = None
    exposure_factor: Annotated[float, Field(ge=1 / MAX_EXPOSURE_FACTOR, le=MAX_EXPOSURE_FACTOR)] = 1
    cards: tuple[GreyCardReading, ...] = ()

    def card_for(self, view: View) -> GreyCardReading | None:
        return next((card for card in self.cards if card.setup == brightness_setup_hash(view)), None)

    @model_validator(mode="after")
    def _gains_are_sane(self) -> Self:
        if self.flat and np.abs(np.log(self.flat.values.clip(1e-3))).max() > np.log(MAX_FLAT_GAIN) + 0.01:
            raise ValueError(f"flat changes a pixel by more than {MAX_FLAT_GAIN} times")
        return self


class Distortion(Section):
    """Takes a point to where a perfect lens would show it: the weights of `terms`, for x and for y."""

    scan: bool = False
    x: tuple[float, ...]
    y: tuple[float, ...]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not len(self.x) == len(self.y) == (count := _SCAN_TERMS if self.scan else _AREA_TERMS):
            raise ValueError(f"x and y need {count} numbers each")
        return self


def distortion_terms(points: Array, width: int, height: int | None) -> Array:
    """Low powers take tilt and decentring, and radial ones the lens. A line scan, with no height, bends only across."""
    u, v = ((points - (width / 2, (height or 0) / 2)) / (np.hypot(width, height or 0) / 2)).T
    if height is None:
        return np.column_stack([v, *(u**n for n in range(8))])
    r2 = u * u + v * v
    low = (u**n * v**m for n in range(5) for m in range(5 - n))
    return np.column_stack([*low, u * r2**2, v * r2**2, u * r2**3, v * r2**3])


class Calibration(Section):
    """Holds for the camera with this serial number, at this frame size. The scale is x, then y, at the centre.

    `measured` marks one that a station made for itself. `lighting` is keyed by `lights_of` a view.
    """

    format: Literal[1] = 1
    serial: Name
    width: Length
    height: Length | None = None
    mm_per_pixel: tuple[Scale, Scale] | None = None
    measured: bool = False
    pitch_mm: tuple[Pitch, Pitch] | None = None
    distortion: Distortion | None = None
    dark: CorrectionTable | None = None
    lighting: dict[Text, LightingCalibration] = Field(default={})

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.mm_per_pixel is None and (self.distortion or not self.measured):
            raise ValueError("mm_per_pixel is missing")
        if self.distortion and self.distortion.scan != (self.height is None):
            raise ValueError("a line scan's distortion goes with no height, and an area's with one")
        if self.dark and self.dark.values.max() > MAX_DARK_LEVEL:
            raise ValueError(f"dark is over {MAX_DARK_LEVEL} grey levels")
        return self

    def under(self, view: View) -> LightingCalibration:
        return self.lighting.get(lights_key(view), LightingCalibration())

    def with_lighting(self, view: View, **changes: object) -> "Calibration":
        lighting = self.lighting | {lights_key(view): self.under(view).model_copy(update=changes)}
        return self.model_copy(update={"lighting": dict(sorted(lighting.items()))})

    def holds_for(self, camera: CameraConfig) -> bool:
        return camera.simulated or camera.serial == self.serial

    def fits(self, frame: Array) -> bool:
        return bool(frame.shape == (self.height or len(frame), self.width))

    def straightened(self, points: Array) -> Array:
        """Points of the frame, in the pixels of a perfect lens, to which `mm_per_pixel` applies everywhere."""
        if self.distortion is None:
            return points
        moved: Array = (
            distortion_terms(points, self.width, self.height) @ np.array([self.distortion.x, self.distortion.y]).T
        )
        return moved


def lights_key(view: View) -> str:
    """The shading and the ageing belong to the lamps that are lit, however bright they are set."""
    return ", ".join(sorted(f"{light.controller}/{light.channel}" for light in view.lights)) or "steady"


def brightness_setup_hash(view: View) -> str:
    """All but the exposure that decides how bright a card looks."""
    return fingerprint(view.model_dump_json(include={"lights", "gain_db", "gain_raw"}))


def calibration_name(view: View) -> str:
    """A view that names no calibration takes the one that was measured for its camera."""
    return view.calibration or view.camera


def measured_calibration_path(folder: Path, name: str) -> Path:
    """Where a station keeps what it measured. A name that is a path stays inside that folder."""
    stem = "".join(quote(c, safe="") if c in '%/\\:*?"<>|' or c < " " else c for c in name)
    return folder / "calibration" / f"{stem}.yaml"
