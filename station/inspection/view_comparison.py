"""Noticing that two views show the same place, because the part or the camera did not turn between them.

A groove or an outline looks alike all the way round, and no two shots have the same noise or light. So views are
compared by their texture. They differ where one is clearly brighter than its surroundings, and the other is darker.
"""

import math
from itertools import combinations

import cv2
import numpy as np

from station.domain import GREY_8_BIT, Array, Decision, InspectionResult, Reason, Texture, Verdict
from station.recipe import Recipe, Region, View
from station.vision.geometry import RegionImage
from station.vision.steps import StepEffect

_CELLS = 64
_SAMPLES_ACROSS_CELL = 4
_CLEAR_CONTRAST = 3.0
"""In grey levels, for a cell of one pixel. A sensor's noise stays under it, once the cells are smoothed."""
_SHIFTS = tuple(down * _CELLS + right for down in range(3) for right in range(3))
"""A part that stands still may shake by a cell."""
_MIN_DIFFERENCE = 0.02
_MIN_CELLS = 400
"""On a nearly plain surface, a few cells that noise has changed must not count as a difference."""


class ViewComparison:
    """Compares the views of a part that must differ.

    Two views must differ if they have the same camera, exposure, gain and lights, and cut a region by the same steps.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._pairs = [
            (first.name, second.name, regions)
            for first, second in combinations(recipe.views, 2)
            if _settings(first) == _settings(second) and (regions := _shared_regions(first, second))
        ]
        self._views = {view for pair in self._pairs for view in pair[:2]}

    def texture_of(self, view: View, region_image: RegionImage, unfiltered: Array) -> Texture | None:
        """The texture of a region, or None if its view is compared with no other."""
        return _texture_of(region_image, GREY_8_BIT.reduce(unfiltered)) if view.name in self._views else None

    def reject_repeated(self, result: InspectionResult) -> InspectionResult:
        """Return the result for a whole part, or a fault if two of its views show the same place."""
        if result.reason.is_fault or result.reason == Reason.WRONG_PART or not self._pairs:
            return result
        textures = {(each.view, each.region): each.texture for each in result.image_metrics if each.texture}
        for first, second, regions in self._pairs:
            if (first, regions[0][0]) not in textures or (second, regions[0][1]) not in textures:
                continue  # One of the views does not show this nest, or shows no part in it.
            # One region may rightly lie on something that stands still, such as the fixture.
            if all(texture_difference(textures[first, a], textures[second, b]) < _MIN_DIFFERENCE for a, b in regions):
                detail = f"The views {first} and {second} show the same place."
                decision = Decision("fault", second, regions[0][1])
                return InspectionResult(
                    Verdict.REJECT, Reason.PART_NOT_MOVED, detail, None, (), result.image_metrics, decision
                )
        return result


def texture_difference(first: Texture, second: Texture) -> float:
    """The share of the bright and dark cells that are the opposite in the other texture. It is 0 for the same place."""
    bright, dark = first.bright << _CELLS + 1, first.dark << _CELLS + 1
    opposite = min((bright >> shift & second.dark | dark >> shift & second.bright).bit_count() for shift in _SHIFTS)
    cells = min((each.bright | each.dark).bit_count() for each in (first, second))
    return opposite / max(cells, _MIN_CELLS)


def _texture_of(region_image: RegionImage, image: Array) -> Texture:
    # Each of the two steps averages 2 by 2 pixels, so the cost does not grow with the region.
    samples = cv2.resize(image, (2 * _CELLS, 2 * _CELLS), interpolation=cv2.INTER_LINEAR)
    cells = cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).astype(np.float32)
    smooth = cv2.GaussianBlur(cells, (3, 3), 0)
    contrast = smooth - cv2.blur(smooth, (7, 7))
    if region_image.has_excluded:
        contrast[cv2.dilate(region_image.excluded_mask((_CELLS, _CELLS)), np.ones((9, 9), np.uint8)) > 0] = 0
    pixels_in_cell = math.prod(min(max(length / _CELLS, 1), _SAMPLES_ACROSS_CELL) for length in image.shape)
    clear = _CLEAR_CONTRAST / math.sqrt(pixels_in_cell)
    return Texture(*(int.from_bytes(np.packbits(each).tobytes()) for each in (contrast > clear, contrast < -clear)))


def _settings(view: View) -> tuple[object, ...]:
    return view.camera, view.exposure_us, view.gain_db, view.gain_raw, frozenset(view.lights)


def _shared_regions(first: View, second: View) -> list[tuple[str, str]]:
    names = {_geometric_steps(region): region.name for region in second.regions}
    return [(region.name, names[steps]) for region in first.regions if (steps := _geometric_steps(region)) in names]


def _geometric_steps(region: Region) -> tuple[object, ...]:
    return tuple(step for step in region.steps if step.effect not in (StepEffect.FILTER, StepEffect.IGNORE))
