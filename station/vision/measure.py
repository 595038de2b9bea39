"""From a finding in a region to a defect measured in the frame."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from station.core.arrays import Array
from station.core.calibration import Calibration
from station.core.judgement import Defect, Footprint
from station.vision.cutout import Cutout, box_within, placing, transformed, warp
from station.vision.findings import Finding

_CELL_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_SAMPLES = 64


def measure(
    finding: Finding,
    cutout: Cutout,
    frame_size: tuple[int, int],
    zones: Mapping[str, Array],
    calibration: Calibration | None,
) -> Defect:
    """Length is the longest straight line across the defect. It is in each zone that it touches."""
    x, y, width, height = finding.box
    to_region = placing(x, y, width / finding.mask.shape[1], height / finding.mask.shape[0])
    to_frame = cutout.to_frame @ to_region
    contours = cv2.findContours(finding.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = (cv2.convexHull(np.concatenate(contours)).reshape(-1, 1, 2) + _CELL_CORNERS).reshape(-1, 2)
    hull = transformed(cv2.convexHull(corners.astype(np.int32)).reshape(-1, 2), to_frame)

    box = box_within(frame_size, *map(math.floor, hull.min(0) + 1e-6), *map(math.ceil, hull.max(0) - 1e-6))
    area = cv2.countNonZero(finding.mask) * abs(float(np.linalg.det(to_frame)))
    area_mm2 = length_mm = None
    if calibration and calibration.mm_per_pixel:
        stretch = _stretch(finding.mask, to_frame, calibration) if calibration.distortion else 1
        area_mm2 = round(area * stretch * math.prod(calibration.mm_per_pixel), 5)
        length_mm = round(_longest_line(calibration.straightened(hull) * calibration.mm_per_pixel), 4)
    return Defect(
        kind=finding.kind,
        score=finding.score,
        box=box,
        area_px=round(area, 1),
        length_px=round(_longest_line(hull), 1),
        area_mm2=area_mm2,
        length_mm=length_mm,
        zones=tuple(name for name, outline in zones.items() if _touches(finding, outline, cutout)),
        place=_place(finding, to_region, cutout.size),
        region_size=cutout.size,
        footprint=Footprint(finding.mask, to_frame),
    )


def paint(defect: Defect, layer: Array, value: int) -> None:
    """Set the defect's own pixels in an array of the frame's size."""
    x, y, width, height = defect.box
    window = layer[y : y + height, x : x + width]
    if defect.footprint:
        to_bordered = placing(1, 1) @ np.linalg.inv(defect.footprint.to_frame) @ placing(x, y)
        own = warp(np.pad(defect.footprint.mask, 1), to_bordered, (width, height), cv2.INTER_NEAREST) > 0
        # In an enlarged region, a defect can fall between the centres of the frame's pixels.
        if own.any():
            window[own] = value
            return
    window[...] = value


def _place(finding: Finding, to_region: Array, size: tuple[int, int]) -> tuple[float, float] | None:
    if finding.box[2] >= size[0] - 0.5 and finding.box[3] >= size[1] - 0.5 and finding.mask.all():
        return None
    moments = cv2.moments(finding.mask, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    x, y = (transformed(centre, to_region) / size).clip(0, 1).round(4).tolist()
    return x, y


def _stretch(mask: Array, to_frame: Array, calibration: Calibration) -> float:
    """How much more of the part the defect's pixels cover than as many at the frame's centre."""
    own = cv2.findNonZero(mask).reshape(-1, 2)
    points = transformed(own[:: len(own) // _SAMPLES + 1] + 0.5, to_frame)
    corners = (points + _CELL_CORNERS[:3, None]).reshape(-1, 2)
    here, right, below = calibration.straightened(corners).reshape(3, -1, 2)
    return float(np.abs(np.linalg.det(np.stack([right - here, below - here], 1))).mean())


def _longest_line(hull: Array) -> float:
    x, y = hull.T
    return math.sqrt((np.square(x[:, None] - x) + np.square(y[:, None] - y)).max())


def _touches(finding: Finding, outline: Array, cutout: Cutout) -> bool:
    x, y, width, height = finding.box
    apart = (outline.max(0) <= (x, y)).any() or (outline.min(0) >= (x + width, y + height)).any()
    if apart and not cutout.symmetry:
        return False
    size = (math.ceil(width), math.ceil(height))
    zone = cutout.covered([transformed(outline, cutout.to_frame)], size, placing(x, y), always=False)
    return bool((zone & cv2.resize(finding.mask, size, interpolation=cv2.INTER_NEAREST)).any())
