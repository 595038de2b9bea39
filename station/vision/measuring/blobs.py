"""Finding the spots that are darker or brighter than the surface around them, and the round holes among those."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from station.domain import Array, as_grey
from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import NotMeasurable, as_pairs, corrected_points, region_pixel_size
from station.vision.measuring.profiles import Polarity, Profiles, middle, smallest_contrast
from station.vision.measuring.searches import ray_directions

MAX_BLOBS = 500
_SAMPLES_ACROSS_HOLE, _SAMPLES_ACROSS_BLOB = 6, 12
_MAX_KERNEL = 255
_SIZE_SLACK = 1.5
_RAYS = 32
_MAX_ROUNDNESS_ERROR, _MIN_ROUNDNESS_ERROR_PX = 0.08, 0.7
"""How far the edge of a hole may lie from a circle: as a share of the radius, but at least in pixels."""
_MAX_BLOCKED_SHARE = 0.08
_SAME_LEVEL, _OTHER_LEVEL = 0.07, 0.25
"""Differences between the grey levels of holes, as shares of their contrast."""
_MAX_BLUR_RATIO = 1.8
_RIM_PX = 3


@dataclass(frozen=True)
class Blobs:
    """The centres of some blobs, and the radii of circles with their areas, in the pixels of the region image."""

    centres: Array
    radii: Array

    def __getitem__(self, chosen: Array) -> "Blobs":
        return Blobs(self.centres[chosen], self.radii[chosen])

    def circles(self) -> Array:
        """One row of points around each blob."""
        return np.asarray(self.centres[:, None] + self.radii[:, None] * ray_directions(_RAYS))


def find_blobs(
    region: InspectedRegion, box: tuple[int, int, int, int], diameters: tuple[float, float], min_contrast: float,
    *, dark: bool, coarsely: bool,
) -> Blobs:  # fmt: skip
    """The whole blobs in and around a box that have about these diameters, which are in the camera's pixels."""
    smallest, largest = (each / region_pixel_size(region) for each in diameters)
    margin, (left, top, right, bottom) = math.ceil(largest), box
    left, top = max(0, left - margin), max(0, top - margin)
    image = region.image[top : bottom + margin, left : right + margin]
    height, width = image.shape[:2]
    stride = max(1, min(smallest / (_SAMPLES_ACROSS_HOLE if coarsely else _SAMPLES_ACROSS_BLOB), width / 8, height / 8))
    size = round(width / stride), round(height / stride)
    coarse = as_grey(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR))
    if smallest >= _SAMPLES_ACROSS_HOLE and not coarsely:
        coarse = cv2.GaussianBlur(coarse, (3, 3), 0)
    side = min(round(0.6 * largest / stride) * 2 + 3, 2 * max(size) + 1)
    depth = cv2.morphologyEx(coarse, cv2.MORPH_BLACKHAT if dark else cv2.MORPH_TOPHAT, np.ones((side, side), np.uint8))
    # On a plain surface, the depth is what the noise makes it.
    floor = float(np.sort(depth[::5, ::5], axis=None)[depth[::5, ::5].size // 3])
    least = max(smallest_contrast(region.image, min_contrast), 1.5 * floor)
    boxes = _blob_statistics(depth, floor, least)
    scale_x, scale_y = width / size[0], height / size[1]
    x, y, across, down, area, centre_x, centre_y = boxes.T
    radii = np.sqrt(area * (scale_x * scale_y / math.pi))
    whole = (np.minimum(x, y) > 0) & (x + across < size[0]) & (y + down < size[1])
    sized = whole & (radii >= smallest / 2 / _SIZE_SLACK) & (radii <= largest / 2 * _SIZE_SLACK)
    if np.count_nonzero(sized) > MAX_BLOBS:
        raise NotMeasurable(f"there are more than {MAX_BLOBS} spots")
    return Blobs((centre_x + 0.5) * scale_x + left + 1j * ((centre_y + 0.5) * scale_y + top), radii)[sized]


def _blob_statistics(depth: Array, floor: float, least: float) -> Array:
    """Each blob ends at half of its own depth, so that its size depends neither on its contrast nor on the blur."""
    mask = (depth > floor + least / 2).view(np.uint8)
    count, labels = cv2.connectedComponents(mask)
    cells = np.flatnonzero(mask.view(bool))
    own: Array = labels.take(cells)
    depths, deepest = depth.take(cells), np.zeros(count, depth.dtype)
    np.maximum.at(deepest, own, depths)
    levels = np.where(deepest >= floor + least, deepest / 2 + floor / 2, np.inf)
    mask.put(cells, depths > levels.take(own))
    _, _, statistics, centres = cv2.connectedComponentsWithStats(mask)
    return np.concatenate([statistics[1:], centres[1:]], axis=1)


def blob_diameters(region: InspectedRegion, blobs: Blobs) -> Array:
    """The diameters in corrected pixels."""
    points = corrected_points(region, blobs.centres[:, None] + (0, 0.5, 0.5j))
    right, down = (points[:, 1:] - points[:, :1]).T
    return np.asarray(4 * blobs.radii * np.sqrt(np.abs((right.conj() * down).imag)))


def are_holes(region: InspectedRegion, blobs: Blobs, diameters: tuple[float, float], *, dark: bool) -> Array:
    """Which blobs are open holes of the right size, with an edge that is round all the way."""
    count, rays = len(blobs.radii), ray_directions(_RAYS)
    # Each search begins at half the radius, so the largest hole decides the length of all.
    length = float(blobs.radii.max()) + 2
    starts = (blobs.centres[:, None] + blobs.radii[:, None] / 2 * rays).ravel()
    polarity: Polarity = "dark_to_bright" if dark else "bright_to_dark"
    profiles = Profiles.along(region.image, starts, np.tile(rays, count), length, polarity, first=True)
    points = corrected_points(region, profiles.points).reshape(count, _RAYS)
    points -= points.sum(1, keepdims=True) / _RAYS
    # The rays began beside the true centre, so the mean of their ends lies beside it too.
    distances = np.maximum(np.abs(points), 1e-6)
    radii = distances.sum(1, keepdims=True) / _RAYS
    points -= ((distances - radii) * points / distances).sum(1, keepdims=True) * (2 / _RAYS)
    distances = np.abs(points)
    radii = distances.sum(1) / _RAYS
    allowed = np.maximum(_MAX_ROUNDNESS_ERROR * radii, _MIN_ROUNDNESS_ERROR_PX * max(1, region_pixel_size(region)))
    steps = np.sort((profiles.steps_across(4) * profiles.found).reshape(count, _RAYS))
    contrasts = steps[:, _RAYS // 2]
    holes = (np.abs(distances - radii[:, None]).max(1) <= allowed) & (steps[:, 0] > 0.4 * contrasts)
    holes &= (2 * radii >= diameters[0]) & (2 * radii <= diameters[1])

    inside = _inside_values(region, blobs)
    levels = inside[:, inside.shape[1] // 2]
    blocked = int(_MAX_BLOCKED_SHARE * inside.shape[1])
    holes &= np.abs(inside[:, -1 - blocked if dark else blocked] - levels) < contrasts / 2
    if holes.any():
        holes &= contrasts > contrasts[holes].max() / 2
        variances = np.sort(profiles.variances.reshape(count, _RAYS))[:, _RAYS // 2]
        # A hole that is only partly drilled through is open in its middle, but not at its rim.
        rims = profiles.values.take(profiles.cells - _RIM_PX).reshape(count, _RAYS).sum(1) / _RAYS
        _require_alike([levels[holes], rims[holes]], variances[holes].tolist(), middle(contrasts[holes]))
    return np.asarray(holes)


def _inside_values(region: InspectedRegion, blobs: Blobs) -> Array:
    """The sorted grey values at points that are spread evenly over the inner part of each blob."""
    points = (blobs.centres[:, None] + blobs.radii[:, None] * _SPIRAL).ravel()
    x, y = as_pairs(points).astype(np.intp).clip(0, np.subtract(region.region_image.size, 1)).T
    values = as_grey(region.image[y, x][None]).reshape(len(blobs.radii), -1)
    return np.sort(values.astype(np.float32))


_SPIRAL = 0.7 * np.sqrt(np.arange(48) / 48) * np.exp(2.39996j * np.arange(48))


def _require_alike(levels: list[Array], variances: list[float], contrast: float) -> None:
    """All true holes show the same ground at the same focus. A round spot of dirt or glare does not."""
    for ordered in (sorted(each.tolist()) for each in levels):
        spread = ordered[-1] - ordered[0]
        without_one = min(ordered[-1] - ordered[1], ordered[-2] - ordered[0]) if len(ordered) > 2 else spread
        if spread > _OTHER_LEVEL * contrast or spread > max(_SAME_LEVEL * contrast, 3 * without_one):
            raise NotMeasurable("one round spot has another grey level than the others, so it may be dirt or glare")
    if max(variances) > _MAX_BLUR_RATIO * min(variances):
        raise NotMeasurable("one round spot has a softer edge than the others, so it may be dirt or glare")
