"""The key `nests` of a view: where the nests of a tray are, and which of them are empty."""

from functools import cached_property
from itertools import combinations
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from station import config
from station.config import MAX_SIDE, Name, Section
from station.domain import (
    ALL_PIXEL_DATA,
    MAX_POSITIONS,
    Array,
    Fault,
    InputError,
    InspectionResult,
    Reason,
    Verdict,
    image_size,
)
from station.system import decode_frame
from station.vision.geometry.shapes import Shape
from station.vision.positions.empty_tray import EmptyTray
from station.vision.positions.found_position import FoundPosition
from station.vision.steps.rectangle import RectangleStep
from station.vision.steps.step_file import SectionWithFiles, StepFile

_Side = Annotated[int, Field(ge=32, le=MAX_SIDE)]


class Nest(Section):
    """One nest of a tray."""

    name: Name
    """The name of the nest in records and messages. Views that show the same nest give it the same name."""
    x: config.Position
    """The left edge of the nest's rectangle, in pixels of the frame."""
    y: config.Position
    """The top edge of the nest's rectangle, in pixels of the frame."""


class Nests(SectionWithFiles):
    """The nests of a tray. Every region of the view is inspected in each nest, and starts on the nest's rectangle."""

    empty_image: StepFile
    """A frame of this view that shows the empty tray. A nest counts as empty only if it looks as it does there."""
    width: _Side
    """The width of each nest's rectangle, in pixels."""
    height: _Side
    """The height of each nest's rectangle, in pixels."""
    places: Annotated[tuple[Nest, ...], Field(min_length=1, max_length=MAX_POSITIONS)]
    """The nests, in the order of their position numbers."""
    empty_tolerance: Annotated[int, Field(ge=3, le=60)] = 12
    """By how many grey levels an empty nest may differ from `empty_image`."""
    tray_area: Shape | None = None
    """In this area, a large object outside the nests is a fault. The default is the whole frame."""

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        for first, second in combinations(self.places, 2):
            if first.name == second.name:
                raise ValueError(f"two nests are named {first.name!r}. Give each its own name")
            # Otherwise one part could be inspected for two nests, and the part in the second nest not at all.
            if 2 * abs(first.x - second.x) < self.width and 2 * abs(first.y - second.y) < self.height:
                raise ValueError(f"the nests {first.name} and {second.name} overlap by more than half. Check x and y")
        return self

    def prepare(self) -> None:
        if dark := [name for name, nest in self._empty_tray.nests.items() if nest.is_black]:
            raise InputError(
                f"nest {dark[0]} is black in {self.empty_image.name}, so an empty nest would look like a failed light. "
                "Use a longer exposure, or make the rectangle large enough to show the edge of the nest"
            )

    def find(self, frame: Array) -> list[FoundPosition]:
        """Every nest, in the order of the recipe."""
        if (size := image_size(frame)) != self._empty_tray.size:
            detail = "The frame is {}x{} px, but the picture of the empty tray is {}x{} px."
            raise Fault(Reason.FRAME_MISMATCH, detail.format(*size, *self._empty_tray.size))
        return [self._position(name, step, frame) for name, step in self._rectangles.items()]

    def require_clear_frame(self, frame: Array) -> None:
        """For a frame in which no part was found: raise a fault if that is because the picture is bad."""
        self._empty_tray.require_same_quality(frame)

    def require_nothing_outside(self, frame: Array) -> None:
        """Raise a fault if an object lies outside the nests, where no region would inspect it."""
        if centre := self._empty_tray.object_outside_nests(frame, self.empty_tolerance):
            raise Fault(Reason.EXTRA_PART, "An object lies outside the nests, at x {} and y {}.".format(*centre))

    def with_only(self, frame: Array, name: str) -> Array:
        """A copy of the frame, in which all other nests are taken from the picture of the empty tray."""
        empty, copy = self._empty_tray.in_format_of(frame), frame.copy()
        for nest in sorted(self.places, key=lambda nest: nest.name == name):
            window = np.s_[nest.y : nest.y + self.height, nest.x : nest.x + self.width]
            copy[window] = (frame if nest.name == name else empty)[window]
        return copy

    def _position(self, name: str, step: RectangleStep, frame: Array) -> FoundPosition:
        is_empty, fault = self._empty_tray.nests[name].compare(frame, self.empty_tolerance)
        failed = InspectionResult.from_fault(fault) if fault else None
        empty = InspectionResult(Verdict.REJECT, Reason.EMPTY_NEST, f"Rejected: nest {name} is empty")
        box, centre = (step.x, step.y, step.width, step.height), (step.x + step.width / 2, step.y + step.height / 2)
        return FoundPosition(name, box, centre, None, step, (failed or empty) if is_empty else None, failed)

    @cached_property
    def _rectangles(self) -> dict[str, RectangleStep]:
        return {
            nest.name: RectangleStep(step="rectangle", x=nest.x, y=nest.y, width=self.width, height=self.height)
            for nest in self.places
        }

    @cached_property
    def _empty_tray(self) -> EmptyTray:
        image = decode_frame(np.frombuffer(self.empty_image.read(), np.uint8), ALL_PIXEL_DATA)
        width, height = image_size(image)
        for nest in self.places:
            if nest.x + self.width > width or nest.y + self.height > height:
                raise InputError(
                    f"nest {nest.name} ends at ({nest.x + self.width}, {nest.y + self.height}), which is outside "
                    f"{self.empty_image.name} of {width}x{height} px. The picture must be a whole frame of this view"
                )
        if self.tray_area and not self.tray_area.lies_within((width, height)):
            raise InputError(f"tray_area reaches outside {self.empty_image.name} of {width}x{height} px")
        boxes = {nest.name: (nest.x, nest.y, self.width, self.height) for nest in self.places}
        return EmptyTray(image, boxes, self.tray_area)
