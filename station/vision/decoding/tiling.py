"""Resizing a region's image for its model, cutting it into overlapping tiles, and joining the tiles' maps."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from station.config import MAX_SIDE
from station.domain import Array, Fault, Reason, grey_level, image_size
from station.vision.decoding.output_checks import Outputs, model_fault
from station.vision.findings.settings import Tiles
from station.vision.geometry.transforms import resize_image, shift_and_scale, transform_points
from station.vision.model_spec import ModelInput

_LETTERBOX_GREY = 114


@dataclass(frozen=True)
class ResizedInput:
    """A region's image at the model's scale. `content` (x, y, width, height) is its place within any grey bars."""

    image: Array
    content: tuple[int, int, int, int]
    to_region: Array


def resize_for_model(region: Array, spec: ModelInput) -> ResizedInput:
    """What the model sees of a region, before padding and tiling."""
    width, height = image_size(region)
    x = y = 0
    if not spec.size or not spec.resizes:
        size = _scaled_size(region, spec.scale)
        image = region if size == (width, height) else resize_image(region, size)
    elif spec.fit == "letterbox":
        size = _scaled_size(region, min(spec.size[0] / width, spec.size[1] / height))
        x, y = (spec.size[0] - size[0]) // 2, (spec.size[1] - size[1]) // 2
        image = np.full((*spec.size[::-1], *region.shape[2:]), _LETTERBOX_GREY * grey_level(region), region.dtype)
        # Models that expect a letterbox were trained on plain interpolation, however much it shrinks.
        image[y : y + size[1], x : x + size[0]] = cv2.resize(region, size, interpolation=cv2.INTER_LINEAR)
    else:
        size = spec.size
        image = resize_image(region, size)
    return ResizedInput(
        image, (x, y, *size), shift_and_scale(0, 0, width / size[0], height / size[1]) @ shift_and_scale(-x, -y)
    )


def _scaled_size(region: Array, scale: float) -> tuple[int, int]:
    width, height = (max(1, round(side * scale)) for side in image_size(region))
    if scale > 1 and max(width, height) > MAX_SIDE:
        raise Fault(Reason.FRAME_MISMATCH, f"the model's input.scale would make the region {width}x{height} px")
    return width, height


@dataclass(frozen=True)
class Tile:
    """A piece of an image. Its results count within `core` (left, top, right, bottom), up to each overlap's middle."""

    image: Array
    x: int
    y: int
    core: tuple[int, int, int, int]


@dataclass(frozen=True)
class TiledImage:
    """A region's image as its model sees it: resized, padded and cut into tiles of one size."""

    resized: ResizedInput
    tiles: list[Tile]
    has_fixed_size: bool

    @property
    def images(self) -> list[Array]:
        return [tile.image for tile in self.tiles]

    def corners(self, tile: Tile) -> Array:
        """The tile's top left and bottom right corner, in the region's pixels. They may lie outside the region."""
        width, height = image_size(tile.image)
        return transform_points(np.array([(tile.x, tile.y), (tile.x + width, tile.y + height)]), self.resized.to_region)


def tile_image(image: Array, spec: ModelInput, tiles: Tiles) -> TiledImage:
    resized = resize_for_model(image, spec)
    return TiledImage(resized, cut_tiles(resized.image, spec, tiles), spec.size is not None)


def cut_tiles(image: Array, spec: ModelInput, tiles: Tiles) -> list[Tile]:
    """Cut an image that has the model's scale. It is first padded at its right and bottom to a size that fits."""
    multiple = math.gcd(spec.size_multiple, *spec.size or ())
    across, down = spec.size or (tiles.size // multiple * multiple,) * 2
    right, bottom = (
        max(-side % multiple, least - side) for side, least in zip(image_size(image), spec.size or (0, 0), strict=True)
    )
    if right or bottom:
        image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    overlap = min(tiles.overlap, min(spec.size) // 2) if spec.size else tiles.overlap
    rows, columns = _spans(image.shape[0], down, overlap, multiple), _spans(image.shape[1], across, overlap, multiple)
    return [
        Tile(image[y : y + down, x : x + across], x, y, (left, top, right, bottom))
        for (y, top, bottom), (x, left, right) in product(rows, columns)
    ]


RunAll = Callable[[list[Array]], Iterator[Outputs]]


def run_tiled(run: RunAll, tiles: list[Tile]) -> Outputs:
    """Run a model on the tiles, and join its maps into (channels, height, width) for the whole padded image."""
    outputs = run([tile.image for tile in tiles])
    if len(tiles) == 1:
        return next(outputs)
    joined: dict[str, Array] = {}
    width, height = tiles[-1].core[2:]
    for tile, maps in zip(tiles, outputs, strict=True):
        for name, output in maps.items():
            cell = cell_size(tile, output)
            if name not in joined:
                joined[name] = np.empty((len(output), height // cell, width // cell), output.dtype)
            x, y, left, top, right, bottom = (place // cell for place in (tile.x, tile.y, *tile.core))
            joined[name][:, top:bottom, left:right] = output[:, top - y : bottom - y, left - x : right - x]
    return joined


def cell_size(tile: Tile, output: Array) -> int:
    """How many pixels across a cell of the map is."""
    (width, height), (rows, columns) = image_size(tile.image), output.shape[1:]
    cell: int = width // columns
    if (columns * cell, rows * cell) != (width, height) or math.gcd(tile.x, tile.y, *tile.core) % cell:
        sizes = f"the model made a map of {columns}x{rows} from {width}x{height} px"
        raise model_fault(
            f"{sizes}. Its stride must be a whole number that divides input.size_multiple, so set that to the stride. "
            "If the model was made for one size, set input.width and input.height instead, without fit: tiles",
        )
    return cell


def _spans(side: int, size: int, overlap: int, multiple: int) -> Iterator[tuple[int, int, int]]:
    """Each tile's start, and the start and the end of its core."""
    advance = max(multiple, (size - overlap) // multiple * multiple)
    last = max(0, side - size)
    starts = [min(n * advance, last) for n in range(math.ceil(last / advance) + 1)]
    seams = [(start + size + following) // 2 // multiple * multiple for start, following in pairwise(starts)]
    return zip(starts, [0, *seams], [*seams, side], strict=True)
