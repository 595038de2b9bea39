"""Cuts the regions of good frames on which an appearance check is fitted."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from station.domain import Array, Fault, as_8_bit
from station.recipe import Region, View
from station.vision.appearance import APPEARANCE_MAX_PIXELS, halve_image
from station.vision.calibration import ShadingCorrection, require_calibrated_size
from station.vision.checks import CheckedPicture
from station.vision.geometry import ANY_ANGLE, RegionImage
from station.vision.steps import cut_region
from station.vision.tools import ignored_cells


@dataclass(frozen=True, eq=False)
class GoodRegion:
    """One region of a good part. `size` is its real size, and `image` may be smaller.

    The part looks alike in `turns` rotations. `ignored` gives the cells that are not inspected, for a grid's size.
    """

    image: Array
    size: tuple[int, int]
    part: str
    name: str = ""
    turns: int = 1
    ignored: Callable[[tuple[int, int]], Array | None] = lambda _: None


def good_regions_in(
    frame: Array,
    part: str,
    name: str,
    view: View,
    region: Region,
    shading: ShadingCorrection | None,
    positions: Collection[str] | None = None,
) -> list[GoodRegion]:
    """The regions of all parts in the frame, or only of those in these `positions`."""
    with suppress(Fault):
        return [
            good
            for own in view.regions_in(frame, region, shading, positions).values()
            for good in good_regions(frame, part, name, own, shading)
        ]
    return []


def good_regions(
    frame: Array, part: str, name: str, region: Region, shading: ShadingCorrection | None
) -> list[GoodRegion]:
    """One for each orientation that the line would inspect, or none if a step or an image check fails."""
    with suppress(Fault):
        if shading:
            require_calibrated_size(shading.calibration, frame)
        first, as_shot = cut_region(frame, region.steps, shading)
        CheckedPicture.of(frame, first, as_shot).require(region.gates, has_model=bool(region.model))
        others = (cut_region(frame, region.steps, shading, n)[0] for n in range(1, first.orientations))
        return [_good_region(region_image, part, name) for region_image in (first, *others)]
    return []


def _good_region(region_image: RegionImage, part: str, name: str) -> GoodRegion:
    region_image = region_image.with_plain_ground()
    image = as_8_bit(region_image.image)
    # Hundreds of large regions would not fit into memory. The check begins with the same halving.
    while math.prod(image.shape[:2]) > 16 * APPEARANCE_MAX_PIXELS and min(image.shape[:2]) > 256:
        image = halve_image(image)
    orientations = region_image.symmetry.orientations if region_image.symmetry and region_image.orientations == 1 else 1
    without_pixels = replace(region_image, image=np.broadcast_to(np.uint8(0), region_image.image.shape))
    turns = 4 if orientations == ANY_ANGLE else orientations
    return GoodRegion(image.copy(), region_image.size, part, name, turns, partial(ignored_cells, without_pixels))
