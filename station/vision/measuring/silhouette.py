"""Finding the outline of the one part in a region, and its length and width."""

import cmath
import math
from collections.abc import Sequence

import cv2
import numpy as np

from station.domain import Array
from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import NotMeasurable, as_pairs, corrected_points
from station.vision.measuring.profiles import Profiles, middle, smallest_contrast

_COARSE_PIXELS = 80_000
_POINTS = 160
_MIN_CONTRAST_PERCENT = 6
_SECOND_OBJECT_SHARE = 0.05
_MAX_OBJECTS = 2000
_MIN_SHARE_FOUND = 0.8
_SHARP_SHARE = 0.6
"""An edge has this share of its step in the middle half of its profile. A shadow fades evenly, and so has less."""
_STEEP, _DEEP = 0.05, 1.0
"""The slope for each pixel and the difference from the ground that no shadow has, as shares of the mean difference."""
_FINE_SEARCH = (1, 8)
"""How far outside and inside of the sharp edges' outer border their middle may lie."""
_BINS = 32
_TAPERED_FILL, _LONG = 0.75, 1.2
_END_DEPTH_PX, _MIN_END_POINTS = 0.6, 6
_PARABOLA = np.arange(3)


def find_outline(region: InspectedRegion) -> Array:
    """The corrected points around the part. The ground is whatever most of the region's border shows."""
    image, (width, height) = region.image, region.region_image.size
    stride = max(1, min(math.ceil(math.sqrt(width * height / _COARSE_PIXELS)), min(width, height) // 32))
    size = width // stride, height // stride
    coarse = image if stride == 1 else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    differences = _differences(coarse, ground := _ground_level(coarse))
    contour = _only_contour(_part_mask(differences))
    scale = np.array([width / size[0], height / size[1]])
    points, found, sharp = _edges_near(image, contour, scale, (stride + 3, stride + 3), first=True)
    if np.count_nonzero(sharp) < _MIN_SHARE_FOUND * len(sharp) or _touches_border(contour, size):
        if _touches_border(contour := _without_shadow(image, ground, contour, scale), (width, height)):
            raise NotMeasurable("the part touches the edge of the region")
        # The first edge may be a ripple in the shadow, so the strongest counts.
        points, found, _ = _edges_near(image, contour, np.ones(2), _FINE_SEARCH, first=False)
        points = points[found]  # The others lie in the shadow.
    if region.overlay:
        region.overlay.add("found", as_pairs(points))
    if np.count_nonzero(found) < _MIN_SHARE_FOUND * len(found):
        raise NotMeasurable("the part has no clear outline")
    return corrected_points(region, points)


def _edges_near(
    image: Array, contour: Array, scale: Array, reach: tuple[int, int], *, first: bool
) -> tuple[Array, Array, Array]:
    """Points on the edge near a coarse contour, which of them were found, and which are sharper than a shadow."""
    count = len(contour)
    # The corners of the hull decide the length, so none of them may fall between two points.
    chosen = np.zeros(count, bool)
    corners: Array = cv2.convexHull(contour, returnPoints=False)
    chosen[:: math.ceil(count / _POINTS)] = chosen[corners[:, 0]] = True
    numbers = np.flatnonzero(chosen)
    around = ((contour[:, 0] + 0.5) * scale).view(np.complex128)[:, 0]
    tangents = around.take(numbers + 3, mode="wrap") - around.take(numbers - 3, mode="wrap")
    # OpenCV traces an outer contour anticlockwise in the image.
    inwards = -1j * tangents / np.maximum(np.abs(tangents), 1e-6)
    profiles = Profiles.along(image, around[numbers] - reach[0] * inwards, inwards, sum(reach), first=first)
    steps = profiles.steps_across(4)
    found = profiles.found & (steps > smallest_contrast(image, _MIN_CONTRAST_PERCENT))
    sharp = found & (steps > _SHARP_SHARE * profiles.steps_across(9))
    # Where the edge is too soft to place, the coarse point stays, so that no piece of the part is left out.
    return np.where(found, profiles.points, around[numbers]), found, sharp


def _without_shadow(image: Array, ground: Sequence[float], contour: Array, scale: Array) -> Array:
    """The contour of what sharp edges enclose, inside a coarse contour that also holds the part's shadow."""
    corners = ((contour + 0.5) * scale).astype(np.int32)
    room = 4 + math.ceil(2 * scale.max())
    left, top, width, height = cv2.boundingRect(corners)
    corner = np.maximum(0, (left - room, top - room))
    window = image[corner[1] : top + height + room, corner[0] : left + width + room]
    differences = cv2.GaussianBlur(_differences(window, ground), (5, 5), 1)
    near: Array = cv2.fillPoly(np.zeros_like(differences), [corners - corner], (1,))
    contrast = cv2.mean(differences, near)[0]
    cv2.polylines(near, [corners - corner], True, (1,), room)
    slopes = cv2.magnitude(cv2.Sobel(differences, cv2.CV_32F, 1, 0), cv2.Sobel(differences, cv2.CV_32F, 0, 1))
    part: Array = ((slopes > 8 * _STEEP * contrast) | (differences > _DEEP * contrast)).view(np.uint8) & near
    part = cv2.morphologyEx(part, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    if not (contours := cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=corner.tolist())[0]):
        raise NotMeasurable("the part has no clear outline")
    largest, *others = sorted(contours, key=cv2.contourArea, reverse=True)
    if others and cv2.contourArea(others[0]) > _SECOND_OBJECT_SHARE * cv2.contourArea(largest):
        raise NotMeasurable("there is more than one object")
    return largest


def enclosed_area(outline: Array) -> float:
    points = outline - outline[0]
    return abs(float(np.vdot(points[:-1], points[1:]).imag)) / 2


def length_and_width(outline: Array) -> tuple[float, float]:
    """The sides of the smallest rectangle around the outline, or of the one along the axis of a tapered part."""
    points = outline - outline[0]
    hull = cv2.convexHull(as_pairs(points).astype(np.float32))
    (_, sides, degrees), moments = cv2.minAreaRect(hull), cv2.moments(hull)
    angle = math.radians(degrees)
    mean = (moments["mu20"] + moments["mu02"]) / 2
    spread = complex(moments["mu20"] - mean, moments["mu11"])
    # The smallest rectangle around a tapered part may follow either flank. The axis of inertia does not change.
    if moments["m00"] < _TAPERED_FILL * math.prod(sides) and mean + abs(spread) > _LONG**2 * (mean - abs(spread)):
        angle = cmath.phase(spread) / 2
    points = points * cmath.rect(1, -angle)
    x, y = points.real, points.imag
    width, length = sorted((_end(x, y) + _end(-x, y), _end(y, x) + _end(-y, x)))
    return length, width


def _end(along: Array, across: Array) -> float:
    """How far the outline reaches. Noise would always add to the farthest point, so a broad end is smoothed."""
    farthest = float(along.max())
    (near,) = (along > farthest - _END_DEPTH_PX).nonzero()
    if len(near) < _MIN_END_POINTS:
        return farthest
    terms = (across[near, None] - across[near[0]]) ** _PARABOLA
    solved, weights = cv2.solve(terms, along[near, None], flags=cv2.DECOMP_LU | cv2.DECOMP_NORMAL)
    return min(farthest, float((terms @ weights).max())) if solved else farthest


def _ground_level(image: Array) -> list[float]:
    border = np.concatenate([image[0, ::4], image[-1, ::4], image[::4, 0], image[::4, -1]]).reshape(
        -1, image[0, 0].size
    )
    return [middle(channel) for channel in border.T]


def _differences(image: Array, ground: Sequence[float]) -> Array:
    """How much each pixel differs from the ground, whether it is brighter, darker or of another colour."""
    differences = cv2.absdiff(image, (*ground, 0, 0, 0)[:4])  # type: ignore[call-overload]
    if differences.ndim == 3:
        blue, green, red = cv2.split(differences)
        differences = cv2.max(cv2.max(blue, green), red)
    if differences.dtype != np.uint8:
        differences = cv2.convertScaleAbs(differences, alpha=255 / max(1, cv2.minMaxLoc(differences)[1]))
    return np.asarray(differences)


def _part_mask(differences: Array) -> Array:
    sample = (
        cv2.resize(differences, None, fx=0.34, fy=0.34, interpolation=cv2.INTER_NEAREST)
        if min(differences.shape) > 64
        else differences
    )
    return np.asarray(cv2.threshold(differences, _threshold(sample), 1, cv2.THRESH_BINARY)[1])


def _threshold(differences: Array) -> float:
    """Halfway between the ground and the part. If the part has a paler piece, the threshold lies under that."""
    level, mask = cv2.threshold(differences, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    level = max(level, cv2.mean(differences, mask)[0] / 2)
    # A shadow fades, so its pixels get ever fewer towards the threshold. A piece of the part is a peak of its own.
    bins = max(1, min(_BINS // 2, int(level) // 2))
    counts = cv2.calcHist([differences], [0], None, [bins + 2], [0, (level + 1) * (bins + 2) / bins]).ravel().tolist()
    fewest = counts[0]
    for number, count in enumerate(counts):
        if count > 3 * fewest + 12 and number > bins / 4:
            return min(level, (level + 1) * max(number / 2 + 0.25, counts.index(fewest) * 0.75) / bins)
        fewest = min(fewest, count)
    return level


def _touches_border(contour: Array, size: tuple[int, int]) -> bool:
    left, top, width, height = cv2.boundingRect(contour)
    return min(left, top) == 0 or left + width == size[0] or top + height == size[1]


def _only_contour(mask: Array) -> Array:
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not 0 < len(contours) <= _MAX_OBJECTS:
        raise NotMeasurable("no part stands out from the ground")
    areas = [cv2.contourArea(contour) for contour in contours]
    contour = contours[areas.index(largest := max(areas))]
    if largest < 16:
        raise NotMeasurable("no part stands out from the ground")
    if sum(area > _SECOND_OBJECT_SHARE * largest for area in areas) > 1:
        raise NotMeasurable("there is more than one object")
    return contour
