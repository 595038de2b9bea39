"""What the line watches of each region, to notice its own drift."""

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.judgement import Look
from station.core.recipe import Region
from station.core.steps import FindGroove, FindPart
from station.vision.cutout import Cutout, transformed
from station.vision.gates import Quality

_SAMPLES_ACROSS = 64


def look_of(view: str, region: Region, cutout: Cutout, as_shot: Array, quality: Quality) -> Look:
    """A region that follows the part lies where the part does. In a fixed one, the part must be sought."""
    follows = any(isinstance(step, FindPart | FindGroove) for step in region.steps)
    place = np.multiply((0.5, 0.5) if follows else _centre_of_contrast(as_shot), cutout.size)
    x, y = transformed(place, cutout.to_frame).tolist()
    return Look(view, region.name, quality.brightness, quality.sharpness, x, y, None, cutout.to_frame, cutout.size)


def _centre_of_contrast(image: Array) -> tuple[float, float]:
    """Of what differs from the picture's rim, as shares of its width and height. The lamp's strength cancels out."""
    samples = cv2.resize(image, (_SAMPLES_ACROSS, _SAMPLES_ACROSS), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    ground = np.median(np.concatenate([samples[0], samples[-1], samples[:, 0], samples[:, -1]]))
    moments = cv2.moments(np.square(samples - ground))
    if not (mass := moments["m00"]):
        return 0.5, 0.5
    return (moments["m10"] / mass + 0.5) / _SAMPLES_ACROSS, (moments["m01"] / mass + 0.5) / _SAMPLES_ACROSS
