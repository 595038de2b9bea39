"""Painting damage into a frame, within one of its regions."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array, as_8_bit, as_grey, grey_level, image_size, rounded_to
from station.quality.damage.painters import COLOUR_DAMAGE, Painter
from station.quality.perturbations import with_grey_levels
from station.recipe import Region
from station.vision.geometry import RegionImage, box_within, shift_and_scale, transform_points, warp_image
from station.vision.steps import cut_region

_TRIES = 8
_VISIBLE = 4
"""A change of this many grey levels."""
_MOST_IGNORED, _LARGE_ON_PART = 0.1, 0.05


def paint_damage(frame: Array, region: Region, painter: Painter, rng: Generator) -> Array | None:
    """A copy of the frame. None if the damage found no place where it shows and is inspected."""
    region_image = at_frame_scale(frame, region)
    ignored, on_part = region_image.ignore_mask(region_image.size) > 0, region_image.ground_mask(region_image.size) == 0
    large = _LARGE_ON_PART * np.count_nonzero(on_part)
    for painted in _tries(region_image.image, on_part, painter, rng):
        change = np.atleast_3d(as_8_bit(cv2.absdiff(painted, region_image.image))).max(2)
        shown = change >= _VISIBLE
        if not shown.any() or ignored[shown].mean() > _MOST_IGNORED:
            continue
        # Large damage does not fit on a thin part, so it may reach on to the ground.
        if np.count_nonzero(on_part[shown]) >= min(large, (1 - _MOST_IGNORED) * np.count_nonzero(shown)):
            return _pasted(
                frame, painted, cv2.morphologyEx(change, cv2.MORPH_CLOSE, np.ones((5, 5))), region_image.to_frame
            )
    return None


def at_frame_scale(frame: Array, region: Region) -> RegionImage:
    """The region with the frame's own pixels, before any resizing or enhancement."""
    region_image = cut_region(frame, region.steps)[0]
    scale = np.linalg.norm(region_image.to_frame[:2, :2], axis=0)
    width, height = np.rint(scale * region_image.size).astype(int).tolist()
    to_here = shift_and_scale(0, 0, region_image.size[0] / width, region_image.size[1] / height)
    return region_image.moved(
        warp_image(frame, region_image.to_frame @ to_here, (width, height), cv2.INTER_LINEAR), to_here
    )


def _tries(image: Array, on_part: Array, painter: Painter, rng: Generator) -> Iterator[Array]:
    """Painters look for a bright place, which may be the ground. So the later tries hide the ground from them."""
    yield from (_painted(image, painter, rng) for _ in range(_TRIES))
    if not on_part.all():
        shown = on_part if image.ndim == 2 else on_part[..., None]
        yield from (np.where(shown, _painted(image * shown, painter, rng), image) for _ in range(_TRIES))


def _painted(image: Array, painter: Painter, rng: Generator) -> Array:
    """Damage that is painted in grey keeps the part's hue. That is the hardest case for a colour model to find."""
    level = grey_level(image)
    pixels = image.astype(np.float32) / level
    if image.ndim == 2 or painter in COLOUR_DAMAGE.values():
        painted = painter(pixels, rng)
    else:
        painted = with_grey_levels(pixels, painter(as_grey(pixels), rng))
    return rounded_to(painted * level, image.dtype)


def _pasted(frame: Array, painted: Array, change: Array, to_frame: Array) -> Array:
    """Only changed pixels are pasted, so that the rest of the part keeps its sharpness."""
    left, top, width, height = cv2.boundingRect(change)
    corners = transform_points(
        np.array([(0, 0), (1, 0), (0, 1), (1, 1)]), to_frame @ shift_and_scale(left, top, width, height)
    )
    limits = [*np.floor(corners.min(0)), *np.ceil(corners.max(0))]
    x, y, width, height = box_within(image_size(frame), *map(int, limits))
    to_region = np.linalg.inv(to_frame) @ shift_and_scale(x, y)
    changed = warp_image(np.pad(change, 1), shift_and_scale(1, 1) @ to_region, (width, height), cv2.INTER_NEAREST) > 0
    result = frame.copy()
    result[y : y + height, x : x + width][changed] = warp_image(painted, to_region, (width, height), cv2.INTER_LINEAR)[
        changed
    ]
    return result
