"""The image checks, which make sure that a picture is fit to inspect. A model finds no defect in a black picture."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from station.domain import Array, Decision, Fault, FaultWithDecision, ReachedLimit, Reason, as_8_bit, as_grey
from station.vision.checks.edge_profiles import EdgeProfiles
from station.vision.checks.grey_levels import WHITE, GreyLevels
from station.vision.checks.image_quality import ImageQuality, measure_quality, pixel_noise, sharpness_of_part
from station.vision.checks.limits import ImageCheckLimits, PictureKind
from station.vision.checks.lost_lines import lost_share
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import transform_points

_ONLY_NOISE = 0.9
_EDGE_MARGIN_PX = 12
_SOFT_EDGE_PX, _BLURRED_EDGE_PX = 1.3, 6
_NOISE_OF_CONTRAST = 4
"""Noise of a quarter of the contrast hides a part, so it counts as pure noise."""
_MIN_CONTRAST, _WELL_LIT = 50, 100
"""In grey levels. Station does not recognise a part with less contrast by itself."""
_SILHOUETTE_DARKNESS, _BACKLIGHT = 0.3, 200
_SOME_WHITE, _BACKLIGHT_ON_BORDER = 0.02, 0.25

Reading = tuple[Reason, str, float]
"""A measured value with the key of its limit, and the reason for a picture that is outside that limit."""


@dataclass(frozen=True)
class CheckedPicture:
    """A region as the camera took it, with its `frame`. Each value is measured when a check first needs it.

    Edges and lost rows are measured in the frame, because turning or resizing a region blurs them.
    """

    frame: Array
    region_image: RegionImage
    grey: Array

    @classmethod
    def of(cls, frame: Array, region_image: RegionImage, unfiltered: Array) -> "CheckedPicture":
        return cls(frame, region_image, as_8_bit(as_grey(unfiltered)))

    @cached_property
    def quality(self) -> ImageQuality:
        return measure_quality(self.grey)

    def require(self, limits: ImageCheckLimits, *, has_model: bool) -> None:
        """Raise a fault for the first check that the picture fails."""
        fault = first_fault(self.readings(limits.picture or "surface"), limits)
        if limits.recognises_picture:
            fault = self._fault_as_recognised(fault, limits, has_model=has_model)
        elif fault and not limits.picture and fault.reason != Reason.DARK and (kind := self.kind()) != "surface":
            fault.detail += f" If the region shows a {kind} on a plain ground, add 'picture: {kind}' under gates."
        if fault:
            raise fault

    def kind(self, *, has_model: bool = False) -> PictureKind:
        """What the picture seems to show.

        White areas within black may be the holes of a backlit part, or an overexposed part on a dark belt. They are
        taken as holes only if no model needs to see the part's surface. Nor must a surface that is half covered pass
        as the edge of a silhouette.
        """
        if not (levels := self._levels) or self._edges is None:
            return "surface"
        hides_surface = has_model and levels.white_of_bright > 0 and levels.bright_border < _BACKLIGHT_ON_BORDER
        is_covered = has_model and not levels.has_plain_ground and levels.bright < _BACKLIGHT
        is_plain = levels.are_both_plain or (self.has_white_ground and self._edges.width > _BLURRED_EDGE_PX)
        if is_plain and levels.dark <= _SILHOUETTE_DARKNESS * levels.bright and not (hides_surface or is_covered):
            return "silhouette"
        # A locator's region is so close around the part that its shadow may cover much of the ground.
        return "part" if levels.has_plain_ground or self.region_image.ground else "surface"

    @property
    def has_white_ground(self) -> bool:
        return bool(self._levels and self._levels.ground >= WHITE)

    def readings(self, kind: PictureKind) -> Iterator[Reading]:
        """The values in the order in which they are checked, so that a picture's fault names its cause."""
        if kind == "surface":
            yield from surface_readings(self.quality)
        elif (levels := self._levels) and (edges := self._edges):
            yield from self._part_readings(levels, edges, is_silhouette=kind == "silhouette")
        else:
            yield Reason.DARK, "min_brightness", self.quality.brightness
            yield Reason.EMPTY, "min_contrast", 0

    def _part_readings(self, levels: GreyLevels, edges: EdgeProfiles, *, is_silhouette: bool) -> Iterator[Reading]:
        if is_silhouette:
            saturated, black = levels.dark / levels.bright if levels.bright >= WHITE else 0, 0.0
        elif levels.has_bright_ground:
            saturated, black = self.quality.saturated, levels.black
        else:
            saturated, black = levels.white_of_bright, 0
        yield Reason.DARK, "min_brightness", levels.bright
        (rows, columns), is_soft = self._box, bool(edges.widths.mean() > _SOFT_EDGE_PX)
        yield Reason.TORN, "max_blank_rows", lost_share(self.frame, rows, levels, has_soft_edges=is_soft)
        lost_columns = lost_share(self.frame.swapaxes(0, 1), columns, levels, has_soft_edges=is_soft)
        yield Reason.TORN, "max_blank_area", max(black, lost_columns)
        yield Reason.EMPTY, "min_contrast", levels.contrast / 2
        yield Reason.EMPTY, "max_noise", min(1, _NOISE_OF_CONTRAST * pixel_noise(self.grey) / levels.contrast)
        if is_silhouette:
            yield Reason.BLURRED, "max_edge_width", edges.width
            yield Reason.SATURATED, "max_saturated", saturated
            yield Reason.SATURATED, "max_edge_shift", edges.shift
        else:
            yield Reason.SATURATED, "max_saturated", saturated
            yield Reason.BLURRED, "min_sharpness", sharpness_of_part(self.grey, levels)

    def _fault_as_recognised(
        self, as_surface: Fault | None, limits: ImageCheckLimits, *, has_model: bool
    ) -> Fault | None:
        """A good surface passes. Where only tools measure, it may also be a silhouette that the light has shrunk."""
        if as_surface is None and (has_model or self.quality.saturated < _SOME_WHITE):
            return None
        kind, levels = self.kind(has_model=has_model), self._levels
        if kind == "surface" or levels is None:
            return as_surface
        if as_surface is None:
            return first_fault((each for each in self.readings(kind) if each[1] == "max_edge_shift"), limits)
        if levels.contrast >= _MIN_CONTRAST:
            return first_fault(self.readings(kind), limits)
        if levels.bright < _WELL_LIT and as_surface.reason != Reason.DARK:
            return Fault(Reason.DARK, f"The part and the ground have only {levels.contrast} grey levels of contrast.")
        return as_surface

    @cached_property
    def _levels(self) -> GreyLevels | None:
        return GreyLevels.of(self.grey)

    @cached_property
    def _box(self) -> tuple[slice, slice]:
        """The rows and columns of the frame in which the region lies."""
        width, height = self.region_image.size
        corners = np.array([(0, 0), (width, 0), (0, height), (width, height)])
        corners = transform_points(corners, self.region_image.to_frame).clip(0).round().astype(int)
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        return slice(top, bottom), slice(left, right)

    @cached_property
    def _edges(self) -> EdgeProfiles | None:
        around = tuple(slice(max(0, side.start - _EDGE_MARGIN_PX), side.stop + _EDGE_MARGIN_PX) for side in self._box)
        return EdgeProfiles.of(as_8_bit(as_grey(self.frame[around])), self._levels) if self._levels else None


def surface_readings(quality: ImageQuality) -> list[Reading]:
    # A blurred picture also has much noise for its detail. It counts as empty only if nothing but noise is left.
    noisy = Reason.EMPTY if quality.noise >= _ONLY_NOISE else Reason.BLURRED
    return [
        (Reason.DARK, "min_brightness", quality.brightness),
        (Reason.SATURATED, "max_saturated", quality.saturated),
        (Reason.EMPTY, "min_contrast", quality.contrast),
        (noisy, "max_noise", quality.noise),
        (Reason.TORN, "max_blank_rows", quality.blank_rows),
        (Reason.BLURRED, "min_sharpness", quality.sharpness),
        (Reason.TORN, "max_blank_area", quality.blank_area),
    ]


def first_fault(readings: Iterable[Reading], limits: ImageCheckLimits) -> Fault | None:
    for reason, key, value in readings:
        limit = getattr(limits, key)
        if value < limit if key.startswith("min") else value > limit:
            decision = Decision("gate", stated=f"{key}: {limit:g}", readings=(ReachedLimit(key, float(value), limit),))
            return FaultWithDecision(reason, f"The image check measured {value:.3g}, but {key} is {limit:g}.", decision)
    return None
