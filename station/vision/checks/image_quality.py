"""The image checks, which make sure that a picture is fit to inspect. A model finds no defect in a black picture."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from station.config import Section
from station.domain import Array, Decision, Fault, FaultWithDecision, ReachedLimit, Reason, image_size

_MIN_SIDE = 16
_BLACK, _WHITE = 16, 250
_BLOCKS_ACROSS, _SAMPLES_ACROSS_BLOCK = 16, 8
_NOISE_SAMPLES = 60_000
_NOISE_GAIN = 0.46
"""What `_detail` measures in white noise of one grey level: the norm of its two filters together."""
_ROUNDING_VARIANCE = 0.5
"""What rounding the halved image to whole grey levels adds to a second difference."""
_ONLY_NOISE = 0.9


class ImageCheckLimits(Section):
    """The limits of the image checks. A picture outside them is a fault. No check can be switched off."""

    min_brightness: Annotated[float, Field(ge=5, le=250)] = 20
    """The lowest mean grey level."""
    max_saturated: Annotated[float, Field(ge=0, le=0.8)] = 0.3
    """The largest share of pixels with a grey level of 250 or more."""
    min_contrast: Annotated[float, Field(ge=1, le=128)] = 4
    """The lowest standard deviation of the grey levels."""
    max_noise: Annotated[float, Field(gt=0, le=0.9)] = 0.75
    """The most pixel noise, divided by the fine detail. A picture of pure noise measures 1."""
    max_blank_rows: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """The largest share of rows that have only one grey level."""
    max_blank_area: Annotated[float, Field(ge=0, le=0.8)] = 0.3
    """The largest share of the region that is black or has only one grey level."""
    min_sharpness: Annotated[float, Field(ge=0.5, le=100)] = 1.7
    """The least fine detail along the weaker direction, in percent of the brightness."""

    @classmethod
    @cache
    def widest(cls) -> "ImageCheckLimits":
        """The limits that pass the most pictures."""
        ranges = cls.model_json_schema()["properties"].items()
        return cls(**{name: ends["minimum" if name.startswith("min") else "maximum"] for name, ends in ranges})


@dataclass(frozen=True)
class ImageQuality:
    """The values that the image checks measure in a picture."""

    brightness: float
    saturated: float
    contrast: float
    noise: float
    blank_rows: float
    blank_area: float
    sharpness: float


def measure_quality(image: Array) -> ImageQuality:
    if min(size := image_size(image)) < _MIN_SIDE:
        raise Fault(Reason.FRAME_MISMATCH, "The region is {}x{} px, but each side needs {}.".format(*size, _MIN_SIDE))
    brightness, contrast = _mean_and_deviation(image)
    detail, noise_floor = _detail(image), _NOISE_GAIN * _pixel_noise(image)
    return ImageQuality(
        brightness=brightness,
        saturated=np.count_nonzero(image >= _WHITE) / image.size,
        contrast=contrast,
        noise=min(1, noise_floor / max(detail, 1e-6)),
        blank_rows=_blank_rows(image),
        blank_area=_blank_area(image),
        sharpness=100 * math.sqrt(max(0, detail**2 - noise_floor**2)) / max(brightness, 1),
    )


def check_image(image: Array, limits: ImageCheckLimits) -> ImageQuality:
    """Raise a fault for the first check that the image fails, or return what was measured."""
    return require_quality(measure_quality(image), limits)


def require_quality(quality: ImageQuality, limits: ImageCheckLimits) -> ImageQuality:
    # A blurred picture also has much noise for its detail. It counts as empty only if nothing but noise is left.
    noisy = Reason.EMPTY if quality.noise >= _ONLY_NOISE else Reason.BLURRED
    for reason, key, value in (
        (Reason.DARK, "min_brightness", quality.brightness),
        (Reason.SATURATED, "max_saturated", quality.saturated),
        (Reason.EMPTY, "min_contrast", quality.contrast),
        (noisy, "max_noise", quality.noise),
        (Reason.TORN, "max_blank_rows", quality.blank_rows),
        (Reason.BLURRED, "min_sharpness", quality.sharpness),
        (Reason.TORN, "max_blank_area", quality.blank_area),
    ):
        limit = getattr(limits, key)
        if value < limit if key.startswith("min") else value > limit:
            decision = Decision("gate", stated=f"{key}: {limit:g}", readings=(ReachedLimit(key, float(value), limit),))
            raise FaultWithDecision(reason, f"The image check measured {value:.3g}, but {key} is {limit:g}.", decision)
    return quality


def _detail(image: Array) -> float:
    """The fine detail along the weaker axis, where motion blur shows. Second differences do not react to shading."""
    half = cv2.pyrDown(image)
    # OpenCV filters down the columns three times as fast as along the rows.
    differences = (cv2.Sobel(each, cv2.CV_16S, 0, 2, ksize=1) for each in (half, cv2.transpose(half)))
    weaker = min(_mean_and_deviation(each)[1] for each in differences)
    return math.sqrt(max(0, weaker**2 - _ROUNDING_VARIANCE))


def _pixel_noise(image: Array) -> float:
    """The noise in grey levels. A second difference along both axes leaves little else (Immerkaer, 1996)."""
    stride = image.size // _NOISE_SAMPLES | 1  # An odd stride does not match the blocks of a JPEG file.
    above, row, below = image[:-2:stride], image[1:-1:stride], image[2::stride]
    down = cv2.subtract(cv2.add(above, below, dtype=cv2.CV_16S), cv2.add(row, row, dtype=cv2.CV_16S))
    across = np.diff(down, 2, axis=1)
    return _mean_and_deviation(across)[1] / 6


def _blank_rows(image: Array) -> float:
    # Two pixels rule out most rows, which saves reading them.
    rows = image[image[:, 0] == image[:, image.shape[1] // 2]]
    return int(np.count_nonzero(rows.min(axis=1) == rows.max(axis=1))) / len(image)


def _blank_area(image: Array) -> float:
    """The share of a grid's blocks that are black or flat."""
    rows, columns = (min(_BLOCKS_ACROSS, side // _MIN_SIDE) for side in image.shape)
    n = _SAMPLES_ACROSS_BLOCK
    samples = cv2.resize(image, (columns * n, rows * n), interpolation=cv2.INTER_NEAREST)
    blocks = samples.reshape(rows, n, columns, n).transpose(1, 3, 0, 2).reshape(n * n, -1)
    return float(np.mean((blocks.mean(axis=0) < _BLACK) | (np.ptp(blocks, axis=0) <= 1)))


def _mean_and_deviation(image: Array) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(image)
    return mean.item(), deviation.item()
