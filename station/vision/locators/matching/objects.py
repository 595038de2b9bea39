"""Finding the objects in a reduced image by their edges, which works on any ground and in uneven light."""

import cv2
import numpy as np

from station.domain import Array

_OVER_TEXTURE = 4
_FAINTEST = 4


def grey_steps(grey: Array) -> Array:
    """The difference between the brightest and the darkest pixel around each pixel."""
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def edge_mask(steps: Array, lowest: float, highest: float) -> Array:
    """A mask of the steps that stand out from the ground's texture. The threshold stays within the two limits."""
    counts = cv2.calcHist([steps[::4]], [0], None, [256], [0, 256]).cumsum()
    texture = int(np.searchsorted(counts, counts[-1] / 4))
    return cv2.threshold(steps, max(_FAINTEST, lowest, min(_OVER_TEXTURE * texture, highest)), 1, cv2.THRESH_BINARY)[1]


def object_hulls(edges: Array, min_area: float) -> list[Array]:
    """The convex hull of each large group of edges. An outline with gaps, or one that is cut off, still has one."""
    contours, family = cv2.findContours(edges, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = np.flatnonzero(family[0, :, 3] < 0).tolist() if contours else ()
    hulls = (cv2.convexHull(contours[n]) for n in outer if cv2.arcLength(contours[n], closed=True) ** 2 > 12 * min_area)
    return [hull for hull in hulls if object_area(hull) > min_area]


def object_area(hull: Array) -> float:
    """The area without the width of the edge itself. So a straight line, such as the side of a belt, has none."""
    return cv2.contourArea(hull) - cv2.arcLength(hull, closed=True)


def touches_border(points: Array, size: tuple[int, int]) -> bool:
    left, top, width, height = cv2.boundingRect(points)
    return min(left, top) <= 0 or left + width >= size[0] or top + height >= size[1]
