"""Checks that a picture is fit to be judged. A model would call a black one flawless."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.domain.result import Decision, FaultWithDecision, ReachedLimit
from station.recipe.schema import ImageCheckLimits

MIN_SIDE = 16
_BLACK, _WHITE = 16, 250
_BLOCKS_ACROSS, _SAMPLES_ACROSS_BLOCK = 16, 8
_NOISE_SAMPLES = 60_000
_NOISE_GAIN = 0.46
"""What `_detail` measures in white noise of one grey level: the norm of its two filters together."""
_ROUNDING_VARIANCE = 0.5
"""What rounding the halved image to whole grey levels adds to a second difference."""
_ONLY_NOISE = 0.9


@dataclass(frozen=True)
class ImageQuality:
    brightness: float
    saturated: float
    contrast: float
    noise: float
    blank_rows: float
    blank_area: float
    sharpness: float


def measure_quality(image: Array) -> ImageQuality:
    if min(image.shape) < MIN_SIDE:
        size = f"{image.shape[1]}x{image.shape[0]}"
        raise Fault(Reason.FRAME_MISMATCH, f"the region is {size} px; each side needs at least {MIN_SIDE}")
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


def check_image(image: Array, gates: ImageCheckLimits) -> ImageQuality:
    """Raise a fault for the first gate that the image fails, or return what was measured."""
    return require_quality(measure_quality(image), gates)


def require_quality(quality: ImageQuality, gates: ImageCheckLimits) -> ImageQuality:
    # Noise comes to the fore as focus is lost. The picture is empty only once nothing else is left.
    noisy = Reason.EMPTY if quality.noise >= _ONLY_NOISE else Reason.BLURRED
    for reason, gate, value in (
        (Reason.DARK, "min_brightness", quality.brightness),
        (Reason.SATURATED, "max_saturated", quality.saturated),
        (Reason.EMPTY, "min_contrast", quality.contrast),
        (noisy, "max_noise", quality.noise),
        (Reason.TORN, "max_blank_rows", quality.blank_rows),
        (Reason.BLURRED, "min_sharpness", quality.sharpness),
        (Reason.TORN, "max_blank_area", quality.blank_area),
    ):
        limit = getattr(gates, gate)
        if value < limit if gate.startswith("min") else value > limit:
            decision = Decision(
                "gate", stated=f"{gate}: {limit:g}", readings=(ReachedLimit(gate, float(value), limit),)
            )
            raise FaultWithDecision(reason, f"measured {value:.3g}, and {gate} is {limit:g}", decision)
    return quality


def _detail(image: Array) -> float:
    """Second differences are blind to shading, halving damps noise, and the weaker axis shows motion blur."""
    half = cv2.pyrDown(image)
    # OpenCV filters down the columns three times as fast as along the rows.
    differences = (cv2.Sobel(each, cv2.CV_16S, 0, 2, ksize=1) for each in (half, cv2.transpose(half)))
    weaker = min(_mean_and_deviation(each)[1] for each in differences)
    return math.sqrt(max(0, weaker**2 - _ROUNDING_VARIANCE))


def _pixel_noise(image: Array) -> float:
    """In grey levels. Little else survives a second difference along both axes (Immerkaer, 1996)."""
    stride = image.size // _NOISE_SAMPLES | 1  # odd, so as not to fall in step with JPEG's blocks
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
    rows, columns = (min(_BLOCKS_ACROSS, side // MIN_SIDE) for side in image.shape)
    n = _SAMPLES_ACROSS_BLOCK
    samples = cv2.resize(image, (columns * n, rows * n), interpolation=cv2.INTER_NEAREST)
    blocks = samples.reshape(rows, n, columns, n).transpose(1, 3, 0, 2).reshape(n * n, -1)
    return float(np.mean((blocks.mean(axis=0) < _BLACK) | (np.ptp(blocks, axis=0) <= 1)))


def _mean_and_deviation(image: Array) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(image)
    return mean.item(), deviation.item()
