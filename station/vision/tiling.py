"""Running a model over a large image in overlapping tiles."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise, product

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.recipe import Tiles


def run_tiled(
    run: Callable[[Array], Mapping[str, Array]], image: Array, tiles: Tiles, multiple: int
) -> dict[str, Array]:
    """Maps of (channels, height, width) for the whole image, padded to a multiple at its right and bottom.

    The maps are joined before any defect is picked from them, so one that crosses a seam is found once, whole.
    """
    height, width = image.shape
    if height % multiple or width % multiple:
        image = cv2.copyMakeBorder(image, 0, -height % multiple, 0, -width % multiple, cv2.BORDER_REPLICATE)
    size = tiles.size // multiple * multiple
    if max(image.shape) <= size:
        return dict(run(image))

    joined: dict[str, Array] = {}
    rows, columns = (_spans(side, size, tiles.overlap, multiple) for side in image.shape)
    for (y, top, bottom), (x, left, right) in product(rows, columns):
        tile = image[y : y + size, x : x + size]
        for name, output in run(tile).items():
            cell = tile.shape[0] // output.shape[1]
            if name not in joined:
                joined[name] = np.empty((len(output), image.shape[0] // cell, image.shape[1] // cell), output.dtype)
            own = output[:, (top - y) // cell : (bottom - y) // cell, (left - x) // cell : (right - x) // cell]
            joined[name][:, top // cell : bottom // cell, left // cell : right // cell] = own
    return joined


def _spans(side: int, size: int, overlap: int, multiple: int) -> list[tuple[int, int, int]]:
    """Each tile's start, and the stretch that it answers for: up to the middle of each overlap."""
    if side <= size:
        return [(0, 0, side)]
    advance = max(multiple, (size - overlap) // multiple * multiple)
    starts = [min(n * advance, side - size) for n in range(math.ceil((side - size) / advance) + 1)]
    seams = [
        0,
        *((start + size + following) // 2 // multiple * multiple for start, following in pairwise(starts)),
        side,
    ]
    return [(start, *stretch) for start, stretch in zip(starts, pairwise(seams), strict=True)]
