"""Checks that a picture is fit to be judged. A model would call a black one flawless."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.reasons import Reason
from station.core.recipe import Gates

MIN_SIDE = 16
_WHITE = 250


@dataclass(frozen=True)
class Quality:
    brightness: float
    saturated: float
    contrast: float
    noise: float
    blank_rows: float
    sharpness: float


def measure_quality(image: Array) -> Quality:
    if min(image.shape) < MIN_SIDE:
        size = f"{image.shape[1]}x{image.shape[0]}"
        raise Fault(Reason.FRAME_MISMATCH, f"the region is {size} px; each side needs at least {MIN_SIDE}")
    brightness, contrast = _mean_and_deviation(image)
    # Neighbours differ by as much as any two pixels do only where there is nothing but noise.
    steps = min(cv2.norm(image[1:], image[:-1]), cv2.norm(image[:, 1:], image[:, :-1]))
    # Halving first keeps sensor noise from passing for detail. The weaker axis shows motion blur.
    half = cv2.pyrDown(image)
    detail = min(_mean_and_deviation(cv2.Sobel(half, cv2.CV_16S, *order, ksize=1))[1] for order in ((2, 0), (0, 2)))
    return Quality(
        brightness=brightness,
        saturated=np.count_nonzero(image >= _WHITE) / image.size,
        contrast=contrast,
        noise=steps / math.sqrt(2 * image.size) / max(contrast, 1e-6),
        blank_rows=float(np.mean(image.min(axis=1) == image.max(axis=1))),
        sharpness=100 * detail / max(brightness, 1),
    )


def pass_gates(image: Array, gates: Gates) -> None:
    """Raise a fault for the first gate that the image fails."""
    quality = measure_quality(image)
    for reason, gate, value in (
        (Reason.DARK, "min_brightness", quality.brightness),
        (Reason.SATURATED, "max_saturated", quality.saturated),
        (Reason.EMPTY, "min_contrast", quality.contrast),
        (Reason.EMPTY, "max_noise", quality.noise),
        (Reason.TORN, "max_blank_rows", quality.blank_rows),
        (Reason.BLURRED, "min_sharpness", quality.sharpness),
    ):
        limit = getattr(gates, gate)
        if value < limit if gate.startswith("min") else value > limit:
            raise Fault(reason, f"measured {value:.3g}, and {gate} is {limit:g}")


def _mean_and_deviation(image: Array) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(image)
    return mean.item(), deviation.item()
