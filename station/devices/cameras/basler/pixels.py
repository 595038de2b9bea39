"""From a camera's pixel format to 8-bit grey."""

import cv2
import numpy as np

from station.domain.arrays import Array

# OpenCV's two-letter names are offset from Basler's by a pixel; the four-letter ones are not.
_MOSAICS = {
    "RG": cv2.COLOR_BayerRGGB2GRAY,
    "BG": cv2.COLOR_BayerBGGR2GRAY,
    "GR": cv2.COLOR_BayerGRBG2GRAY,
    "GB": cv2.COLOR_BayerGBRG2GRAY,
}


def to_grey(raw: Array, pixel_format: str) -> Array:
    if pixel_format.endswith("12"):
        raw = (raw >> 4).astype(np.uint8)
    if pixel_format.startswith("Bayer"):
        return cv2.cvtColor(raw, _MOSAICS[pixel_format[5:7]])
    return raw
