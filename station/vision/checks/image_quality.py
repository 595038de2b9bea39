"""Measuring the brightness, the noise and the fine detail of a whole picture."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array, Fault, Reason, image_size
from station.vision.checks.grey_levels import BLACK, WHITE, GreyLevels

_MIN_SIDE = 16
_BLOCKS_ACROSS, _SAMPLES_ACROSS_BLOCK = 16, 8
_NOISE_SAMPLES = 60_000
_NOISE_GAIN = 0.46
"""What `_detail` measures in white noise of one grey level: the norm of its two filters together."""
_ROUNDING_VARIANCE = 0.5
"""What rounding the halved image to whole grey levels adds to a second difference."""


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
    detail, noise_floor = _detail(cv2.pyrDown(image)), _NOISE_GAIN * pixel_noise(image)
    return ImageQuality(
        brightness=brightness,
        saturated=np.count_nonzero(image >= WHITE) / image.size,
        contrast=contrast,
        noise=min(1, noise_floor / max(detail, 1e-6)),
        blank_rows=_blank_rows(image),
        blank_area=_blank_area(image),
        sharpness=_sharpness(detail, noise_floor, brightness),
    )


def sharpness_of_part(image: Array, levels: GreyLevels) -> float:
    """The sharpness of the part and its outline alone. A plain ground has no detail, however sharp the picture is."""
    half, middle = cv2.pyrDown(image), (levels.dark + levels.bright) / 2
    is_part: Array = half < math.ceil(middle) if levels.has_bright_ground else half > math.floor(middle)
    part = cv2.dilate(is_part.view(np.uint8), np.ones((3, 3), np.uint8))
    return _sharpness(_detail(half, part), _NOISE_GAIN * pixel_noise(image), levels.bright)


def _sharpness(detail: float, noise_floor: float, brightness: float) -> float:
    return 100 * math.sqrt(max(0, detail**2 - noise_floor**2)) / max(brightness, 1)


def _detail(half: Array, mask: Array | None = None) -> float:
    """The fine detail along the weaker axis, where motion blur shows. Second differences do not react to shading."""
    # OpenCV filters down the columns three times as fast as along the rows.
    differences = (cv2.Sobel(each, cv2.CV_16S, 0, 2, ksize=1) for each in (half, cv2.transpose(half)))
    masks = (mask, None if mask is None else cv2.transpose(mask))
    weaker = min(cv2.meanStdDev(each, mask=within)[1].item() for each, within in zip(differences, masks, strict=True))
    return math.sqrt(max(0, weaker**2 - _ROUNDING_VARIANCE))


def pixel_noise(image: Array) -> float:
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
    return float(np.mean((blocks.mean(axis=0) < BLACK) | (np.ptp(blocks, axis=0) <= 1)))


def _mean_and_deviation(image: Array) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(image)
    return mean.item(), deviation.item()
