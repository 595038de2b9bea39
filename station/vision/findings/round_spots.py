"""Measuring a round defect by its own shape, since the diagonal of its box is up to 1.4 times too long."""

from dataclasses import replace

import cv2
import numpy as np

from station.domain.arrays import Array, image_size
from station.vision.findings.finding import WHOLE_BOX, Finding
from station.vision.geometry.transforms import box_within

_MIN_SIDE_PX = 8
_MIN_SURROUND_PX, _SURROUND_SHARE = 4, 0.25
_MARKED, _CLEARLY_MARKED = 3, 5
"""In medians of the surrounding surface's own deviations from its usual grey."""
_MIN_FILL = 0.6


def outline_round_spot(finding: Finding, image: Array) -> Finding:
    """If a box holds a solid spot, give it the spot's own mask. That drops its corners and adds what it cut off."""
    x, y, width, height = map(int, finding.box)
    if finding.mask is not WHOLE_BOX or min(width, height) < _MIN_SIDE_PX:
        return finding
    reach = max(_MIN_SURROUND_PX, round(_SURROUND_SHARE * max(width, height)))
    left, top, across, down = box_within(image_size(image), x - reach, y - reach, x + width + reach, y + height + reach)
    window = image[top : top + down, left : left + across]
    box = np.s_[y - top : y - top + height, x - left : x - left + width]
    around = np.ones(window.shape, bool)
    around[box] = False
    if not around.any():
        return finding
    deviation = cv2.absdiff(window, np.full_like(window, np.median(window[around])))
    usual = max(1, float(np.median(deviation[around])))
    columns, rows = ((np.arange(side, dtype=np.float32) + 0.5) * 2 / side - 1 for side in (width, height))
    ellipse = columns**2 + rows[:, None] ** 2 <= 1
    clear = deviation >= _CLEARLY_MARKED * usual
    if clear[box][ellipse].mean() < _MIN_FILL:
        return finding
    patches = cv2.connectedComponents(clear.view(np.uint8))[1]
    spot = patches == np.bincount(patches[box][clear[box]]).argmax()
    # A spot that goes on through its surroundings has no known end, so the whole box is the safer measure.
    if np.count_nonzero(spot) > np.count_nonzero(spot[1:-1, 1:-1]):
        return finding
    spot[box] |= ellipse | (deviation[box] >= _MARKED * usual)
    x, y, width, height = cv2.boundingRect(mask := spot.view(np.uint8))
    return replace(finding, box=(left + x, top + y, width, height), mask=mask[y : y + height, x : x + width])
