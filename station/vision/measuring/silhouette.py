"""Finding the outline of the one part in a region, and its length and width."""

import cmath
import math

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
    contour = _only_contour(_part_mask(coarse))
    count = len(contour)
    # The corners of the hull decide the length, so none of them may fall between two points.
    chosen = np.zeros(count, bool)
    corners: Array = cv2.convexHull(contour, returnPoints=False)
    chosen[:: math.ceil(count / _POINTS)] = chosen[corners[:, 0]] = True
    numbers = np.flatnonzero(chosen)
    around = ((contour[:, 0] + 0.5) * (width / size[0], height / size[1])).view(np.complex128)[:, 0]
    tangents = around.take(numbers + 3, mode="wrap") - around.take(numbers - 3, mode="wrap")
    # OpenCV traces an outer contour anticlockwise in the image.
    inwards = -1j * tangents / np.maximum(np.abs(tangents), 1e-6)
    reach = stride + 3
    profiles = Profiles.along(image, around[numbers] - reach * inwards, inwards, 2 * reach, first=True)
    found = profiles.found & (profiles.steps_across(4) > smallest_contrast(image, _MIN_CONTRAST_PERCENT))
    # Where the edge is too soft to place, the coarse point stays, so that no piece of the part is left out.
    points = np.where(found, profiles.points, around[numbers])
    if region.overlay:
        region.overlay.add("found", as_pairs(points))
    if np.count_nonzero(found) < _MIN_SHARE_FOUND * len(found):
        raise NotMeasurable("the part has no clear outline")
    return corrected_points(region, points)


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


def _part_mask(image: Array) -> Array:
    """The pixels that differ from the ground, whether they are brighter, darker or of another colour."""
    border = np.concatenate([image[0, ::4], image[-1, ::4], image[::4, 0], image[::4, -1]]).reshape(
        -1, image[0, 0].size
    )
    ground = [middle(channel) for channel in border.T]
    differences = cv2.absdiff(image, (*ground, 0, 0, 0)[:4])  # type: ignore[call-overload]
    if differences.ndim == 3:
        blue, green, red = cv2.split(differences)
        differences = cv2.max(cv2.max(blue, green), red)
    if differences.dtype != np.uint8:
        differences = cv2.convertScaleAbs(differences, alpha=255 / max(1, cv2.minMaxLoc(differences)[1]))
    sample = (
        cv2.resize(differences, None, fx=0.34, fy=0.34, interpolation=cv2.INTER_NEAREST)
        if min(image.shape[:2]) > 64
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


def _only_contour(mask: Array) -> Array:
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not 0 < len(contours) <= _MAX_OBJECTS:
        raise NotMeasurable("no part stands out from the ground")
    areas = [cv2.contourArea(contour) for contour in contours]
    contour = contours[areas.index(largest := max(areas))]
    if largest < 16:
        raise NotMeasurable("no part stands out from the ground")
    left, top, width, height = cv2.boundingRect(contour)
    if min(left, top) == 0 or left + width == mask.shape[1] or top + height == mask.shape[0]:
        raise NotMeasurable("the part touches the edge of the region")
    if sum(area > _SECOND_OBJECT_SHARE * largest for area in areas) > 1:
        raise NotMeasurable("there is more than one object")
    return contour
