"""Choosing the limits of the image checks from the pictures that a recipe is taught on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median, mode
from typing import Self

from station.vision.checks.image_checks import CheckedPicture, Reading, first_fault
from station.vision.checks.limits import ImageCheckLimits, PictureKind

_MARGINS = {
    "min_brightness": (0, 0.6, 0),
    "max_saturated": (0.05, 1.3, 2),
    "min_contrast": (0, 0.6, 1),
    "max_noise": (0.05, 1.2, 2),
    "max_blank_rows": (0.05, 1, 2),
    "max_blank_area": (0.1, 1.3, 2),
    "min_sharpness": (0, 0.75, 1),
    "max_edge_width": (1, 1.3, 1),
    "max_edge_shift": (0.15, 1.2, 2),
}
"""For each limit: what is added to the worst value, the factor for that value, and the decimals."""
_FEW_PICTURES, _FEW_PICTURES_MARGIN = 12, 0.18


@dataclass(frozen=True)
class SeenPicture:
    """What the image checks measured in one picture: as a surface, and as the `kind` that it seems to be."""

    kind: PictureKind
    readings: Mapping[PictureKind, Sequence[Reading]]

    @classmethod
    def of(cls, picture: CheckedPicture) -> Self:
        """Raise a fault if no limits could pass the picture."""
        kind = picture.kind()
        # Only a silhouette may have a white ground.
        kind = "silhouette" if kind == "part" and picture.has_white_ground else kind
        kinds: tuple[PictureKind, ...] = ("surface", kind)
        readings = {each: list(picture.readings(each)) for each in dict.fromkeys(kinds)}
        faults = {each: first_fault(values, ImageCheckLimits.widest()) for each, values in readings.items()}
        if all(faults.values()) and (fault := faults[kind]):
            raise fault
        passed = {each: values for each, values in readings.items() if not faults[each]}
        return cls(kind if kind in passed else "surface", passed)


def limits_around(seen: Sequence[SeenPicture]) -> ImageCheckLimits:
    """Limits that these pictures pass. One picture of an empty fixture or a failed flash does not widen them."""
    kind = mode(each.kind for each in seen)
    surface, own = _wanted_limits(seen, "surface"), _wanted_limits(seen, kind)
    fits_as_surface = all("surface" in each.readings for each in seen) and _allowed(surface) == surface
    if kind == "surface" or (fits_as_surface and (kind == "part" or any(each.kind != kind for each in seen))):
        return ImageCheckLimits.model_validate(_allowed(surface))
    return ImageCheckLimits.model_validate({"picture": kind, **_allowed(own)})


def _wanted_limits(seen: Sequence[SeenPicture], kind: PictureKind) -> dict[str, float]:
    pictures = [{key: value for _, key, value in each.readings[kind]} for each in seen if kind in each.readings]
    if not pictures:
        return {}
    usual = {key: median(values[key] for values in pictures) for key in ("min_brightness", "min_contrast")}
    pictures = [values for values in pictures if all(values[key] >= usual[key] / 4 for key in usual)] or pictures
    worst = {key: (min if key.startswith("min") else max)(each[key] for each in pictures) for key in pictures[0]}
    if "min_sharpness" in worst:
        # The sharpness depends on each part's surface, and a few parts do not show how smooth that can be.
        worst["min_sharpness"] *= 1 - _FEW_PICTURES_MARGIN * min(1, _FEW_PICTURES / len(pictures))
    margins = ((key, *margin) for key, margin in _MARGINS.items() if key in worst)
    return {key: round(float(more + factor * worst[key]), decimals) for key, more, factor, decimals in margins}


def _allowed(limits: Mapping[str, float]) -> dict[str, float]:
    widest = ImageCheckLimits.widest()
    return {key: (max if key.startswith("min") else min)(value, getattr(widest, key)) for key, value in limits.items()}
