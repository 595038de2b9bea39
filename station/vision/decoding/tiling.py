"""Running a model over a large image in overlapping tiles."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.vision.findings.settings import Tiles
from station.vision.models.manifest import ModelInput


@dataclass(frozen=True)
class Tile:
    """`own` (left, top, right, bottom) is the stretch that it answers for: up to the middle of each overlap."""

    image: Array
    x: int
    y: int
    own: tuple[int, int, int, int]

    @property
    def corners(self) -> Array:
        return np.array([(self.x, self.y), (self.x + self.image.shape[1], self.y + self.image.shape[0])])


def cut_tiles(image: Array, spec: ModelInput, tiles: Tiles) -> list[Tile]:
    """The image is padded at its right and bottom, to a multiple and to the model's fixed size."""
    multiple = math.gcd(spec.size_multiple, *spec.size or ())
    across, down = spec.size or (tiles.size // multiple * multiple,) * 2
    right, bottom = (
        max(-side % multiple, least - side) for side, least in zip(image.shape[::-1], spec.size or (0, 0), strict=True)
    )
    if right or bottom:
        image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    overlap = min(tiles.overlap, min(spec.size) // 2) if spec.size else tiles.overlap
    rows, columns = _spans(image.shape[0], down, overlap, multiple), _spans(image.shape[1], across, overlap, multiple)
    return [
        Tile(image[y : y + down, x : x + across], x, y, (left, top, right, bottom))
        for (y, top, bottom), (x, left, right) in product(rows, columns)
    ]


def run_tiled(run: Callable[[list[Array]], Iterator[Mapping[str, Array]]], tiles: list[Tile]) -> Mapping[str, Array]:
    """Maps of (channels, height, width) for the whole padded image.

    The maps are joined before any defect is picked from them, so one that crosses a seam is found once, whole.
    """
    answers = run([tile.image for tile in tiles])
    if len(tiles) == 1:
        return next(answers)
    joined: dict[str, Array] = {}
    width, height = tiles[-1].own[2:]
    for tile, answer in zip(tiles, answers, strict=True):
        for name, output in answer.items():
            cell = whole_cell(tile, output)
            if name not in joined:
                joined[name] = np.empty((len(output), height // cell, width // cell), output.dtype)
            x, y, left, top, right, bottom = (place // cell for place in (tile.x, tile.y, *tile.own))
            joined[name][:, top:bottom, left:right] = output[:, top - y : bottom - y, left - x : right - x]
    return joined


def whole_cell(tile: Tile, output: Array) -> int:
    """How many pixels across a cell of the map is."""
    (height, width), (rows, columns) = tile.image.shape, output.shape[1:]
    cell: int = width // columns
    if (columns * cell, rows * cell) != (width, height) or math.gcd(tile.x, tile.y, *tile.own) % cell:
        sizes = f"the model made a map of {columns}x{rows} from {width}x{height} px"
        raise Fault(
            Reason.MODEL_FAILED,
            f"{sizes}; it must be smaller by a whole factor of input.size_multiple. Set that to the model's stride. "
            "If the model was made for one size, set input.width and input.height instead, without fit: tiles",
        )
    return cell


def _spans(side: int, size: int, overlap: int, multiple: int) -> Iterator[tuple[int, int, int]]:
    """Each tile's start, and the stretch that it answers for."""
    advance = max(multiple, (size - overlap) // multiple * multiple)
    last = max(0, side - size)
    starts = [min(n * advance, last) for n in range(math.ceil(last / advance) + 1)]
    seams = [(start + size + following) // 2 // multiple * multiple for start, following in pairwise(starts)]
    return zip(starts, [0, *seams], [*seams, side], strict=True)
