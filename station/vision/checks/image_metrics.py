"""What the line watches of each region, to notice its own drift."""

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.result import ImageMetrics
from station.recipe.schema import Region
from station.recipe.steps import GrooveLocator, OutlineLocator
from station.vision.checks.image_quality import ImageQuality
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import transform_points

_SAMPLES_ACROSS = 64


def measure_image_metrics(
    view: str, region: Region, region_image: RegionImage, as_shot: Array, quality: ImageQuality
) -> ImageMetrics:
    """A region that follows the part lies where the part does. In a fixed one, the part must be sought."""
    follows = any(isinstance(step, OutlineLocator | GrooveLocator) for step in region.steps)
    place = np.multiply((0.5, 0.5) if follows else _centre_of_contrast(as_shot), region_image.size)
    x, y = transform_points(place, region_image.to_frame).tolist()
    return ImageMetrics(
        view, region.name, quality.brightness, quality.sharpness, x, y, None, region_image.to_frame, region_image.size
    )


def _centre_of_contrast(image: Array) -> tuple[float, float]:
    """Of what differs from the picture's rim, as shares of its width and height. The lamp's strength cancels out."""
    samples = cv2.resize(image, (_SAMPLES_ACROSS, _SAMPLES_ACROSS), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    ground = np.median(np.concatenate([samples[0], samples[-1], samples[:, 0], samples[:, -1]]))
    moments = cv2.moments(np.square(samples - ground))
    if not (mass := moments["m00"]):
        return 0.5, 0.5
    return (moments["m10"] / mass + 0.5) / _SAMPLES_ACROSS, (moments["m01"] / mass + 0.5) / _SAMPLES_ACROSS
