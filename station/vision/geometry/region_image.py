"""An image cut from a frame, which remembers where its pixels came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.steps import Shape
from station.vision.geometry.transforms import rotation, shift_and_scale, transform_points, warp_image

ANY_ANGLE = 0
"""The number of positions of a part whose outline gives no angle at all, such as a disc."""

_LEAST_INSPECTED = 0.05


@dataclass(frozen=True)
class Symmetry:
    """A part whose outline looks alike in several `positions`, so that a shape on it may belong in any of them.

    `to_frame` takes points around the part's centre to the frame. In another position, that centre may be off by
    `slack` pixels. The first `fixed` ignored shapes were given before the part was found, so they do not turn with it.
    """

    positions: int
    to_frame: Array
    slack: float
    fixed: int

    def turns(self) -> list[Array]:
        """For each position, the matrix that takes a point of the frame there."""
        angles = (2 * math.pi * n / self.positions for n in range(self.positions))
        return [self.to_frame @ rotation(angle) @ np.linalg.inv(self.to_frame) for angle in angles]

    def covered(self, outlines: Sequence[Array], size: tuple[int, int], to_frame: Array, *, always: bool) -> Array:
        """Non-zero in the cells of a grid that the outlines cover in every position, or else in at least one."""
        if self.positions != ANY_ANGLE:
            masks = [mask_of_outlines(outlines, size, np.linalg.inv(turn @ to_frame)) for turn in self.turns()]
            return np.asarray((np.bitwise_and if always else np.bitwise_or).reduce(masks))
        to_centre = (np.linalg.inv(self.to_frame) @ to_frame).astype(np.float32)
        x, y = np.arange(size[0], dtype=np.float32) + 0.5, np.arange(size[1], dtype=np.float32)[:, None] + 0.5
        radii = cv2.magnitude(*(row[0] * x + (row[1] * y + row[2]) for row in to_centre[:2])).astype(np.intp)
        reach = int(radii.max() + self.slack) + 2
        around = mask_of_outlines(
            outlines, (2 * reach, 2 * reach), shift_and_scale(reach, reach) @ np.linalg.inv(self.to_frame)
        )
        centre, flags = (reach - 0.5, reach - 0.5), cv2.INTER_NEAREST | cv2.WARP_FILL_OUTLIERS
        polar = cv2.warpPolar(around, (reach, 6 * reach), centre, reach, flags)
        slack = np.ones((1, 2 * round(self.slack) + 1), np.uint8)
        rings = cv2.erode(polar.min(0)[None], slack) if always else cv2.dilate(polar.max(0)[None], slack)
        return np.asarray(rings[0, radii])


@dataclass(frozen=True)
class RegionImage:
    """Points are continuous: pixel (0, 0) covers the square from (0, 0) to (1, 1).

    `to_frame` is the 3x3 matrix that takes them to the frame. `ignored` holds outlines in the frame.
    A crop that would show another piece of the part in each of its positions sets `positions`; each must be inspected.
    `beyond` is how many pixels the located part or groove goes on past the left, top, right and bottom edge.
    """

    image: Array
    to_frame: Array = field(default_factory=lambda: np.eye(3))
    ignored: tuple[Array, ...] = ()
    symmetry: Symmetry | None = None
    positions: int = 1
    beyond: tuple[float, ...] = (math.inf,) * 4

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def moved(self, image: Array, to_here: Array) -> "RegionImage":
        """A cutout of this one, given the matrix from its points to ours."""
        return replace(self, image=image, to_frame=self.to_frame @ to_here)

    def cropped(self, x: int, y: int, width: int, height: int) -> "RegionImage":
        removed = (x, y, self.size[0] - x - width, self.size[1] - y - height)
        crop = self.moved(self.image[y : y + height, x : x + width], shift_and_scale(x, y))
        return replace(crop, beyond=tuple(old + more for old, more in zip(self.beyond, removed, strict=True)))

    def cut_from(self, layer: Array) -> Array:
        """The same piece of another frame-sized image, such as a label mask."""
        return warp_image(layer, self.to_frame, self.size, cv2.INTER_NEAREST)

    def ignore_mask(self, size: tuple[int, int], to_here: Array | None = None) -> Array:
        """Non-zero where the cutout is not inspected, in a grid of `size` that is scaled over it or placed on it."""
        if to_here is None:
            to_here = shift_and_scale(0, 0, self.size[0] / size[0], self.size[1] / size[1])
        fixed = self.symmetry.fixed if self.symmetry else len(self.ignored)
        mask = mask_of_outlines(self.ignored[:fixed], size, np.linalg.inv(self.to_frame @ to_here))
        if self.ignored[fixed:]:
            mask |= self.covered(self.ignored[fixed:], size, to_here, always=True)
        (left, top), (right, bottom) = transform_points(np.array([(0, 0), self.size]), np.linalg.inv(to_here)).clip(0)
        inside = mask[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
        if np.count_nonzero(inside) > (1 - _LEAST_INSPECTED) * inside.size:
            raise Fault(Reason.FRAME_MISMATCH, f"the ignore steps leave under {_LEAST_INSPECTED:.0%} of the region")
        return mask

    def covered(self, outlines: Sequence[Array], size: tuple[int, int], to_here: Array, *, always: bool) -> Array:
        """Non-zero in the cells of a grid that shapes on the part cover for certain (`always`), or may cover."""
        if self.symmetry:
            return self.symmetry.covered(outlines, size, self.to_frame @ to_here, always=always)
        return mask_of_outlines(outlines, size, np.linalg.inv(self.to_frame @ to_here))

    def blanked(self) -> Array:
        """The image with its ignored shapes in the mean grey of the rest, for a model that cannot say where."""
        if not self.ignored:
            return self.image
        inspected = self.ignore_mask(self.size) == 0
        return np.where(inspected, self.image, np.uint8(cv2.mean(self.image, inspected.view(np.uint8))[0]))


def outline_of(shape: Shape) -> Array:
    if shape.rectangle:
        x, y, width, height = shape.rectangle
        return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], np.float64)
    if shape.circle:
        x, y, radius = shape.circle
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])
    return np.array(shape.polygon, np.float64)


def mask_of_outlines(outlines: Sequence[Array], size: tuple[int, int], to_mask: Array) -> Array:
    mask = np.zeros(size[::-1], np.uint8)
    for outline in outlines:
        fill(mask, transform_points(outline, to_mask))
    return mask


def fill(mask: Array, outline: Array) -> None:
    """Set the pixels whose centres lie in the outline."""
    # fillPoly also sets every pixel that the border runs through, so the border moves in by half a pixel.
    centre = (outline.min(0) + outline.max(0)) / 2
    inset = outline - 0.5 - np.clip(outline - centre, -0.49, 0.49)
    cv2.fillPoly(mask, [np.round(inset * 16).astype(np.int32)], (1,), shift=4)
