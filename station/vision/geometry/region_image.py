"""The image of a region, which knows where in the frame its pixels came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from station.domain import Array, Fault, Reason, as_8_bit, as_grey, image_size
from station.vision.geometry.ground import Ground
from station.vision.geometry.lens import Lens
from station.vision.geometry.shapes import mask_of_outlines
from station.vision.geometry.transforms import rotation, shift_and_scale, transform_points, warp_image

ANY_ANGLE = 0
"""Stands for the number of orientations of a part whose outline shows no angle at all, such as a disc."""

MIN_INSPECTED_SHARE = 0.05
_SAME_CROP_PX = 2
_FADE_SHARE = 0.025
_CENTRED_SHARE = 0.05


@dataclass(frozen=True)
class Symmetry:
    """Says that a part's outline looks the same in several `orientations`, so the true one is not known.

    `to_frame` takes points around the part's centre to the frame. In another orientation, that centre may be off by
    `centre_error` pixels. The first `fixed_shapes` ignored shapes come before the locator, so they do not turn.
    """

    orientations: int
    to_frame: Array
    centre_error: float
    fixed_shapes: int

    def covered(self, outlines: Sequence[Array], size: tuple[int, int], to_frame: Array, *, always: bool) -> Array:
        """A mask of the cells that the outlines cover in every orientation (`always`), or else in at least one."""
        from_frame = np.linalg.inv(self.to_frame)
        if self.orientations != ANY_ANGLE:
            angles = (2 * math.pi * n / self.orientations for n in range(self.orientations))
            turns = (self.to_frame @ rotation(angle) @ from_frame for angle in angles)
            masks = [mask_of_outlines(outlines, size, np.linalg.inv(turn @ to_frame)) for turn in turns]
            return np.asarray((np.bitwise_and if always else np.bitwise_or).reduce(masks))
        to_centre = (from_frame @ to_frame).astype(np.float32)
        x, y = np.arange(size[0], dtype=np.float32) + 0.5, np.arange(size[1], dtype=np.float32)[:, None] + 0.5
        radii = cv2.magnitude(*(row[0] * x + (row[1] * y + row[2]) for row in to_centre[:2])).astype(np.intp)
        radius = int(radii.max() + self.centre_error) + 2
        around = mask_of_outlines(outlines, (2 * radius, 2 * radius), shift_and_scale(radius, radius) @ from_frame)
        centre, flags = (radius - 0.5, radius - 0.5), cv2.INTER_NEAREST | cv2.WARP_FILL_OUTLIERS
        polar = cv2.warpPolar(around, (radius, 6 * radius), centre, radius, flags)
        kernel = np.ones((1, 2 * round(self.centre_error) + 1), np.uint8)
        rings = cv2.erode(polar.min(0)[None], kernel) if always else cv2.dilate(polar.max(0)[None], kernel)
        return np.asarray(rings[0, radii])


@dataclass(frozen=True)
class RegionImage:
    """An image that steps have made from a frame. Each step takes one of these and returns another."""

    image: Array
    to_frame: Array = field(default_factory=lambda: np.eye(3))
    """The matrix that takes points of `image` to the frame."""
    ignored: tuple[Array, ...] = ()
    """The outlines, in the frame, of the areas that are not inspected."""
    symmetry: Symmetry | None = None
    """Is set if the image shows the same piece of the part in all orientations, but may show it turned."""
    orientations: int = 1
    """Is more than 1 if a crop shows another piece of the part in each orientation. Each must then be inspected."""
    orientation: int = 0
    """The number of the orientation in which a locator lays a symmetric part."""
    beyond: tuple[float, ...] = (math.inf,) * 4
    """How many pixels the located part goes on past the left, top, right and bottom edge."""
    ground: Ground | None = None
    """Is set if the locator knows where the part ends. Measuring tools still see the ground."""
    lens: Lens | None = None
    """The camera's lens distortion, if it was calibrated."""

    @property
    def size(self) -> tuple[int, int]:
        return image_size(self.image)

    @cached_property
    def grey(self) -> Array:
        """The image in 8-bit grey, for all work that needs neither colour nor more depth."""
        return as_8_bit(as_grey(self.image))

    def with_pixels(self, image: Array) -> "RegionImage":
        """The result of a step that changes grey values, but moves no pixel."""
        return replace(self, image=image)

    def moved(self, image: Array, to_here: Array) -> "RegionImage":
        """The result of a step that moves pixels. `to_here` takes the points of the new image to this one."""
        return replace(self, image=image, to_frame=self.to_frame @ to_here)

    def cropped(self, x: int, y: int, width: int, height: int) -> "RegionImage":
        """A rectangle of this image, without a copy. On a symmetric part, it may be needed in each orientation."""
        removed = (x, y, self.size[0] - x - width, self.size[1] - y - height)
        crop = self.moved(self.image[y : y + height, x : x + width], shift_and_scale(x, y))
        crop = replace(crop, beyond=tuple(old + more for old, more in zip(self.beyond, removed, strict=True)))
        if not (symmetry := self.symmetry):
            return crop
        corners = transform_points(np.array([(0, 0), crop.size]), np.linalg.inv(symmetry.to_frame) @ crop.to_frame)
        # A half turn leaves a centred crop in its place, and a quarter turn leaves a centred square in its place.
        offset = np.abs(corners.sum(0)).max() if symmetry.orientations == 2 else np.ptp(corners * [[-1], [1]])
        if symmetry.orientations != ANY_ANGLE:
            same = offset <= _SAME_CROP_PX and symmetry.orientations in (2, 4)
            return crop if same else replace(crop, symmetry=None, orientations=symmetry.orientations)
        if offset > _CENTRED_SHARE * np.ptp(corners):
            raise Fault(
                Reason.FRAME_MISMATCH,
                "The part's outline does not show its angle, so the crop after the part step could land anywhere on "
                "it. Crop a square around the part's centre, or set feed_angle if every part arrives at one angle.",
            )
        return crop

    def cut_from(self, layer: Array) -> Array:
        """Cut the same area out of another image of the frame's size, such as a label mask."""
        return warp_image(layer, self.to_frame, self.size, cv2.INTER_NEAREST)

    def ignore_mask(self, size: tuple[int, int], to_here: Array | None = None) -> Array:
        """A mask of the cells that are not inspected. Without `to_here`, the grid is stretched over the image."""
        to_here = self._stretched(size) if to_here is None else to_here
        fixed = self.symmetry.fixed_shapes if self.symmetry else len(self.ignored)
        mask = mask_of_outlines(self.ignored[:fixed], size, np.linalg.inv(self.to_frame @ to_here))
        if self.ignored[fixed:]:
            mask |= self.covered(self.ignored[fixed:], size, to_here, always=True)
        (left, top), (right, bottom) = transform_points(np.array([(0, 0), self.size]), np.linalg.inv(to_here)).clip(0)
        inside = mask[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
        if np.count_nonzero(inside) > (1 - MIN_INSPECTED_SHARE) * inside.size:
            detail = f"The ignore steps leave under {MIN_INSPECTED_SHARE:.0%} of the region. Make them smaller."
            raise Fault(Reason.FRAME_MISMATCH, detail)
        return mask

    def ground_mask(self, size: tuple[int, int], to_here: Array | None = None) -> Array:
        """A mask of the cells that show only the ground. What sticks out of the part is not ground."""
        if not self.ground:
            return np.zeros(size[::-1], np.uint8)
        return self.ground.mask(size, self.to_frame @ (self._stretched(size) if to_here is None else to_here))

    @property
    def has_excluded(self) -> bool:
        return bool(self.ignored or self.ground)

    def excluded_mask(self, size: tuple[int, int], to_here: Array | None = None) -> Array:
        """A mask of the cells in which a model's findings do not count: the ignored shapes and the ground."""
        return np.asarray(self.ignore_mask(size, to_here) | self.ground_mask(size, to_here))

    def covered(self, outlines: Sequence[Array], size: tuple[int, int], to_here: Array, *, always: bool) -> Array:
        """A mask of the cells that shapes on the part cover for certain (`always`), or else may cover."""
        if self.symmetry:
            return self.symmetry.covered(outlines, size, self.to_frame @ to_here, always=always)
        return mask_of_outlines(outlines, size, np.linalg.inv(self.to_frame @ to_here))

    def with_plain_ground(self) -> "RegionImage":
        """The ground gets its mean colour. The part's edge, a burr and a missing piece then still show."""
        if not self.ground:
            return self
        is_ground = self.ground_mask(self.size)
        return replace(self, image=_filled(self.image, is_ground, cv2.mean(self.image, is_ground)), ground=None)

    def blanked(self) -> Array:
        """The image with a plain ground and plain ignored areas, for a model that does not locate defects."""
        image = self._with_faded_ground()
        if self.ignored:
            ignored = self.ignore_mask(self.size)
            image = _filled(image, ignored, cv2.mean(image, ignored ^ 1))
        return image

    def _with_faded_ground(self) -> Array:
        """The ground fades to its mean colour. A model would take a sharp step around the part for a defect."""
        if not self.ground:
            return self.image
        is_ground, reach = self.ground_mask(self.size), round(_FADE_SHARE * max(self.size))
        plain = _filled(self.image, is_ground, cv2.mean(self.image, is_ground))
        on_part = (is_ground == 0).view(np.uint8)
        kept = np.clip(2 * cv2.boxFilter(on_part, cv2.CV_32F, (2 * reach + 1,) * 2), on_part, 1)
        kept = kept if self.image.ndim == 2 else kept[..., None]
        return np.asarray(plain + (self.image.astype(np.float32) - plain) * kept + 0.5, self.image.dtype)

    def _stretched(self, size: tuple[int, int]) -> Array:
        return shift_and_scale(0, 0, self.size[0] / size[0], self.size[1] / size[1])


def _filled(image: Array, mask: Array, colour: Sequence[float]) -> Array:
    filled = image.copy()
    cv2.subtract(filled, filled, filled, mask)
    return cv2.add(filled, tuple(map(int, colour)), filled, mask)
