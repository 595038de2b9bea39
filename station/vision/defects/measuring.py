"""From a finding in a region to a defect measured in the frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.result import Defect, Footprint
from station.recipe.schema import Region, View
from station.vision.calibration.values import Calibration
from station.vision.defects.edges import is_cut_off
from station.vision.findings.finding import Finding, Findings
from station.vision.findings.joining import cells_to_join, join_findings, nearby_groups
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import box_within, shift_and_scale, transform_points, warp_image

_CELL_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_SAMPLES = 64
_MOST_COVERS = 8


@dataclass(frozen=True)
class DefectGroup:
    """Nearby pieces measured as one defect of a class. `pieces` numbers those of that class among the defects."""

    whole: Defect
    pieces: tuple[int, ...]


@dataclass(frozen=True)
class MeasuredDefects:
    """A region's defects. `unruled` are those that reach where no rule for their class applies.

    `cut_off` holds the defects and groups that may go on beyond the region's edge.
    """

    defects: tuple[Defect, ...]
    groups: tuple[DefectGroup, ...]
    unruled: tuple[Defect, ...]
    overflowed: bool
    cut_off: frozenset[Defect] = frozenset()


def measure_findings(
    findings: Findings,
    view: View,
    region: Region,
    region_image: RegionImage,
    frame_size: tuple[int, int],
    zones: Mapping[str, Array],
    calibration: Calibration | None,
) -> MeasuredDefects:
    """Measure each finding, and each group of nearby ones that a rule on size could apply to."""
    if not (items := findings.items):
        return MeasuredDefects((), (), (), findings.overflowed)

    def defect_of(finding: Finding) -> Defect:
        return replace(
            measure_finding(finding, region_image, frame_size, zones, calibration), view=view.name, region=region.name
        )

    defects, pieces = tuple(map(defect_of, items)), (*items, *findings.faint)
    unruled = tuple(
        each for each, found in zip(defects, items, strict=True) if _is_unruled(found, region, region_image, zones)
    )
    limited = {rule.kind for rule in region.rules if rule.sizes} & {found.kind for found in items}
    cut_off = {
        each
        for each, found in zip(defects, items, strict=True)
        if found.kind in limited and is_cut_off(found, view, region, region_image)
    }
    groups, budget = [], _MOST_COVERS * float(region_image.image.size)
    for numbers in nearby_groups(pieces) if limited else ():
        own = [n for n in numbers if n < len(items) and items[n].kind in limited]
        if not own:
            continue
        if (budget := budget - cells_to_join([pieces[n] for n in numbers])) < 0:
            break
        whole = defect_of(together := join_findings([pieces[n] for n in numbers]))
        for kind in dict.fromkeys(items[n].kind for n in own):
            alike = tuple(n for n in own if items[n].kind == kind)
            groups.append(DefectGroup(replace(whole, kind=kind, score=max(items[n].score for n in alike)), alike))
            if is_cut_off(together, view, region, region_image):
                cut_off.add(groups[-1].whole)
    return MeasuredDefects(defects, tuple(groups), unruled, findings.overflowed or budget < 0, frozenset(cut_off))


def measure_finding(
    finding: Finding,
    region_image: RegionImage,
    frame_size: tuple[int, int],
    zones: Mapping[str, Array],
    calibration: Calibration | None,
) -> Defect:
    """Length is the longest straight line across the defect. It is in each zone that it touches."""
    x, y, width, height = finding.box
    to_region = shift_and_scale(x, y, width / finding.mask.shape[1], height / finding.mask.shape[0])
    to_frame = region_image.to_frame @ to_region
    hull = transform_points(mask_hull(finding.mask), to_frame)

    box = box_within(frame_size, *map(math.floor, hull.min(0) + 1e-6), *map(math.ceil, hull.max(0) - 1e-6))
    area = cv2.countNonZero(finding.mask) * abs(float(np.linalg.det(to_frame)))
    area_mm2 = length_mm = None
    if calibration and calibration.mm_per_pixel:
        stretch = _stretch(finding.mask, to_frame, calibration) if calibration.distortion else 1
        area_mm2 = round(area * stretch * math.prod(calibration.mm_per_pixel), 5)
        length_mm = round(longest_line(calibration.straightened(hull) * calibration.mm_per_pixel), 4)
    return Defect(
        kind=finding.kind,
        score=finding.score,
        box=box,
        area_px=round(area, 1),
        length_px=round(longest_line(hull), 1),
        area_mm2=area_mm2,
        length_mm=length_mm,
        zones=tuple(name for name, outline in zones.items() if _touches(finding, outline, region_image)),
        place=_place(finding, to_region, region_image.size),
        region_size=region_image.size,
        footprint=Footprint(finding.mask, to_frame),
    )


def paint_defect(defect: Defect, layer: Array, value: int) -> None:
    """Set the defect's own pixels in an array of the frame's size."""
    x, y, width, height = defect.box
    window = layer[y : y + height, x : x + width]
    if defect.footprint:
        to_bordered = shift_and_scale(1, 1) @ np.linalg.inv(defect.footprint.to_frame) @ shift_and_scale(x, y)
        own = warp_image(np.pad(defect.footprint.mask, 1), to_bordered, (width, height), cv2.INTER_NEAREST) > 0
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
    x, y = (transform_points(centre, to_region) / size).clip(0, 1).round(4).tolist()
    return x, y


def _stretch(mask: Array, to_frame: Array, calibration: Calibration) -> float:
    """How much more of the part the defect's pixels cover than as many at the frame's centre."""
    own = cv2.findNonZero(mask).reshape(-1, 2)
    points = transform_points(own[:: len(own) // _SAMPLES + 1] + 0.5, to_frame)
    corners = (points + _CELL_CORNERS[:3, None]).reshape(-1, 2)
    here, right, below = calibration.straightened(corners).reshape(3, -1, 2)
    return float(np.abs(np.linalg.det(np.stack([right - here, below - here], 1))).mean())


def mask_hull(mask: Array) -> Array:
    """The corners of the convex outline around a mask's cells."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = (cv2.convexHull(np.concatenate(contours)).reshape(-1, 1, 2) + _CELL_CORNERS).reshape(-1, 2)
    return np.asarray(cv2.convexHull(corners.astype(np.int32)).reshape(-1, 2))


def longest_line(hull: Array) -> float:
    x, y = hull.T
    return math.sqrt((np.square(x[:, None] - x) + np.square(y[:, None] - y)).max())


def _touches(finding: Finding, outline: Array, region_image: RegionImage) -> bool:
    x, y, width, height = finding.box
    apart = (outline.max(0) <= (x, y)).any() or (outline.min(0) >= (x + width, y + height)).any()
    if apart and not region_image.symmetry:
        return False
    return bool(_in_zones(finding, [outline], region_image, always=False).any())


def _is_unruled(finding: Finding, region: Region, region_image: RegionImage, zones: Mapping[str, Array]) -> bool:
    places = {rule.zone for rule in region.rules if rule.kind == finding.kind}
    if not places or None in places:
        return not places
    return not _in_zones(finding, [zones[name] for name in places if name], region_image, always=True).all()


def _in_zones(finding: Finding, outlines: Sequence[Array], region_image: RegionImage, *, always: bool) -> Array:
    """For each pixel of the finding, whether the zones cover it."""
    x, y, width, height = finding.box
    size = (math.ceil(width), math.ceil(height))
    in_frame = [transform_points(outline, region_image.to_frame) for outline in outlines]
    covered = region_image.covered(
        in_frame, size, shift_and_scale(x, y, width / size[0], height / size[1]), always=always
    )
    # A map's last cells may reach past the region's edge, where no zone is drawn.
    seen = np.s_[: max(1, int(region_image.size[1] - y)), : max(1, int(region_image.size[0] - x))]
    own = cv2.resize(finding.mask, size, interpolation=cv2.INTER_NEAREST) > 0
    return np.asarray(covered[seen][own[seen]] if own[seen].any() else covered[own])
