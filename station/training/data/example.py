"""A labelled region, as the model will see it on the line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.datasets import MarkedDefect
from station.domain import Array, grey_level, image_size
from station.vision import GOOD
from station.vision.geometry import shift_and_scale, to_opencv_matrix, transform_points

_MIN_MARK_PX = 16
_UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


@dataclass(frozen=True, eq=False)
class TrainingExample:
    """One labelled region image, or a crop of it, to train on.

    `image` is grey or BGR. It has bytes, or floats from 0 to 255 if it has more depth or its lighting was varied.
    `ignored` covers what the recipe does not inspect. `mean` is the mean grey of the whole region, also in a crop. For
    a montage, `dilution` is how many times larger the tiles will be that the model sees on the line.
    """

    image: Array
    mean: float
    label: str
    part: str
    marks: tuple[MarkedDefect, ...] = ()
    ignored: tuple[MarkedDefect, ...] = ()
    dilution: float = 1

    @property
    def size(self) -> Array:
        return np.array(image_size(self.image))

    @property
    def area(self) -> int:
        return int(self.size.prod())

    @property
    def is_only_sorted(self) -> bool:
        """Whether it shows a defect, but no label says where."""
        return self.label != GOOD and not self.marks

    def warped(self, matrix: Array, size: tuple[int, int], min_visible: float = 0) -> "TrainingExample":
        """The example under this transform. It is padded as on the line, and the padding is marked as ignored."""
        image = cv2.warpAffine(self.image, to_opencv_matrix(matrix), size, borderMode=cv2.BORDER_REPLICATE)
        marks, ignored = (
            transform_marks(self.marks, matrix, size, min_visible),
            transform_marks(self.ignored, matrix, size),
        )
        return replace(self, image=image, marks=marks, ignored=(*ignored, *self._padding_marks(matrix, size)))

    def _padding_marks(self, matrix: Array, size: tuple[int, int]) -> list[MarkedDefect]:
        corners = transform_points(_UNIT_SQUARE * self.size, matrix)
        (left, top), (right, bottom) = np.rint([corners.min(0), corners.max(0)]).clip(0, size).astype(int).tolist()
        width, height = size
        boxes = [
            (0, 0, left, height),
            (right, 0, width - right, height),
            (0, 0, width, top),
            (0, bottom, width, height - bottom),
        ]
        return [MarkedDefect("", box) for box in boxes if min(box[2:]) > 0]


def training_pixels(image: Array) -> Array:
    """A network takes bytes, or 16-bit pixels as floats from 0 to 255."""
    return image / np.float32(grey_level(image)) if image.dtype == np.uint16 else image


def channels_first(image: Array) -> Array:
    """The image as a network takes it: (channels, height, width), with red first as in the pretrained weights."""
    return image[None] if image.ndim == 2 else np.ascontiguousarray(np.moveaxis(image, 2, 0)[::-1])


def on_all_channels(layer: Array, image: Array) -> Array:
    """A layer with one value for each pixel, in the shape in which it can be multiplied with this image."""
    return layer if image.ndim == 2 else layer[..., None]


def mean_level(image: Array) -> float:
    """The mean of all channels. A network divides each channel by it, which removes the exposure but keeps the hue."""
    return float(np.mean(cv2.mean(image)[: 1 if image.ndim == 2 else 3]))


def transform_marks(
    marks: Iterable[MarkedDefect], matrix: Array, size: tuple[int, int], min_visible: float = 0
) -> tuple[MarkedDefect, ...]:
    """The marks under this transform. A mark is dropped if less than the share `min_visible` of it stays in view."""
    return tuple(new for mark in marks if (new := _transform_mark(mark, matrix, size, min_visible)))


def without_stray_pixels(marks: Sequence[MarkedDefect]) -> Sequence[MarkedDefect]:
    """Drop stray pixels beside a painted mask. They show nothing, and must not be drawn as often as the defect."""
    return [mark for mark in marks if mark.mask is None or mark.mask.sum() >= _MIN_MARK_PX] or marks


def mark_from_mask(kind: str, mask: Array, left: int = 0, top: int = 0) -> MarkedDefect | None:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    inside = mask[y : y + height, x : x + width].copy()
    return MarkedDefect(kind, (left + x, top + y, width, height), inside) if width else None


def _transform_mark(
    mark: MarkedDefect, matrix: Array, size: tuple[int, int], min_visible: float
) -> MarkedDefect | None:
    corners = transform_points(_UNIT_SQUARE, matrix @ shift_and_scale(*mark.box))
    start = np.rint(corners.min(0)).astype(int)
    end = np.maximum(np.rint(corners.max(0)).astype(int), start + 1)
    left, top = np.maximum(start, 0).tolist()
    width, height = (np.minimum(end, size) - (left, top)).tolist()
    if min(width, height) < 1 or width * height < min_visible * np.prod(end - start):
        return None
    if mark.mask is None:
        return MarkedDefect(mark.kind, (left, top, width, height))
    to_box = shift_and_scale(-left, -top) @ matrix @ shift_and_scale(*mark.box[:2])
    cover = cv2.warpAffine(mark.mask * np.uint8(255), to_opencv_matrix(to_box), (width, height))
    # Measured against the fullest pixel, so that a shrunken hairline keeps some.
    return mark_from_mask(mark.kind, cover > cover.max() // 2, left, top)
