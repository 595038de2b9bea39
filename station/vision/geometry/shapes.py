"""The shapes that a recipe draws on an image, and the masks that are made from them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from station.config import Length, Position, Section
from station.domain import Array
from station.vision.geometry.transforms import transform_points


class Shape(Section):
    """An area in an image, in pixels. Give exactly one of the three keys."""

    rectangle: tuple[Position, Position, Length, Length] | None = None
    """A rectangle, as `[x, y, width, height]`."""
    circle: tuple[Position, Position, Length] | None = None
    """A circle, as `[x, y, radius]`."""
    polygon: Annotated[tuple[tuple[Position, Position], ...], Field(min_length=3, max_length=1000)] | None = None
    """A polygon, as `[[x, y], ...]`, with its corners in order."""

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if [self.rectangle, self.circle, self.polygon].count(None) != 2:
            raise ValueError("give exactly one of rectangle, circle and polygon")
        if self.polygon and _polygon_area(self.polygon) < 1:
            raise ValueError("the polygon encloses no area. Give its corners in the order in which they lie around it")
        return self

    @property
    def outline(self) -> Array:
        """The points around the shape."""
        if self.rectangle:
            x, y, width, height = self.rectangle
            return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], np.float64)
        if self.circle:
            x, y, radius = self.circle
            angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])
        return np.array(self.polygon, np.float64)

    def lies_within(self, size: tuple[int, int]) -> bool:
        """Whether the whole shape lies in an image of this width and height."""
        points = self.outline.round(6)
        return bool((points >= 0).all() and (points <= size).all())


def mask_of_outlines(outlines: Sequence[Array], size: tuple[int, int], to_mask: Array) -> Array:
    """A mask of this size, which is 1 at each pixel whose centre lies inside one of the outlines."""
    mask = np.zeros(size[::-1], np.uint8)
    for outline in (transform_points(each, to_mask) for each in outlines):
        # fillPoly also sets every pixel that the border runs through, so the border is moved in by half a pixel.
        centre = (outline.min(0) + outline.max(0)) / 2
        inset = outline - 0.5 - np.clip(outline - centre, -0.49, 0.49)
        cv2.fillPoly(mask, [np.round(inset * 16).astype(np.int32)], (1,), shift=4)
    return mask


def _polygon_area(corners: tuple[tuple[int, int], ...]) -> float:
    return abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in pairwise((*corners, corners[0])))) / 2
