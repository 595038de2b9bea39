"""Pictures for the tests of the image checks and of teaching a locator."""

import cv2
import numpy as np

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.vision.checks.fitted_limits import SeenPicture
from station.vision.checks.image_checks import CheckedPicture
from station.vision.checks.limits import ImageCheckLimits
from station.vision.steps.cutting import cut_region

KEY = np.array([(-70, -22), (-30, -22), (-30, -10), (70, -10), (70, 10), (40, 10), (40, 24), (22, 24), (22, 10)])
KEY = np.concatenate([KEY, [(-30, 10), (-30, 22), (-70, 22)]])


def noisy(image, sigma):
    return np.clip(image + np.random.default_rng(99).normal(0, sigma, image.shape), 0, 255).astype(np.uint8)


def key_outline(angle=20, centre=(160, 120), points=KEY):
    turn = np.radians(angle)
    return points @ np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) + centre


def key_picture(angle=20, centre=(160, 120), *, part=0, ground=255, blur=1.0, noise=0):
    """A key on a plain ground. A `ground` over 255 is overexposed."""
    fine = np.zeros((960, 1280), np.uint8)
    cv2.fillPoly(fine, [np.round(4 * key_outline(angle, centre)).astype(np.int32)], 255)
    cover = cv2.resize(fine, (320, 240), interpolation=cv2.INTER_AREA) / 255
    cover = cv2.GaussianBlur(cover, (0, 0), blur) if blur else cover
    return noisy(ground + (part - ground) * cover + 0.5, noise)


def reason_for(frame, gates=None, steps=(), *, has_model=True):
    try:
        CheckedPicture.of(frame, *cut_region(frame, steps)).require(gates or ImageCheckLimits(), has_model=has_model)
    except Fault as fault:
        return fault.reason
    return Reason.OK


def seen_picture(frame):
    return SeenPicture.of(CheckedPicture.of(frame, *cut_region(frame, ())))
