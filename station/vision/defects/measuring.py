"""Measuring the findings in a region, which makes them defects with a place and a size in the frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain import Array, Defect, Footprint
from station.vision.calibration.values import Calibration
from station.vision.defects.edges import is_cut_off
from station.vision.defects.rule_set import RuleSet
from station.vision.findings.finding import Finding, Findings
from station.vision.findings.joining import cells_to_join, join_findings, nearby_groups
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import box_within, shift_and_scale, transform_points
from station.vision.inspected_region import InspectedRegion

_CELL_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
_DISTORTION_SAMPLES = 64
_MAX_JOINED_AREAS = 8
"""The masks of all joined defects together may be this many times as large as the region. This limits the time."""


@dataclass(frozen=True)
class DefectGroup:
    """Nearby pieces that are measured as one defect. `pieces` are the numbers of the pieces of that defect's class."""

    whole: Defect
    pieces: tuple[int, ...]


@dataclass(frozen=True)
class MeasuredDefects:
    """The defects of one region, with all that the rules must know about them."""

    view: str
    region: str
    score: float
    """The highest score in the region, even if it is too low to make a defect."""
    defects: tuple[Defect, ...] = ()
    groups: tuple[DefectGroup, ...] = ()
    without_rule: tuple[Defect, ...] = ()
    """The defects that reach a place where no rule for their class applies."""
    cut_off: frozenset[Defect] = frozenset()
    """The defects and groups that may go on beyond the region's edge."""
    overflowed: bool = False
    """Is true if there were too many defects to measure them all."""


def measure_findings(findings: Findings, region: InspectedRegion, rule_set: RuleSet) -> MeasuredDefects:
    """Measure each finding, and each group of nearby findings to which a rule on size could apply."""
    if not (items := findings.items):
        return MeasuredDefects(region.view.name, region.name, findings.score, overflowed=findings.overflowed)
    pieces = (*items, *findings.faint)
    defects = tuple(measure_finding(finding, region) for finding in items)
    pairs = list(zip(defects, items, strict=True))
    without_rule = tuple(defect for defect, finding in pairs if _lacks_rule(finding, region, rule_set))
    limited = {finding.kind for finding in items} & rule_set.size_limited_classes
    edges = rule_set.measure_at_edges
    cut_off = {defect for defect, finding in pairs if finding.kind in limited and is_cut_off(finding, region, edges)}
    groups, budget = [], _MAX_JOINED_AREAS * float(math.prod(region.region_image.size))
    for numbers in nearby_groups(pieces) if limited else ():
        if not (own := [n for n in numbers if n < len(items) and items[n].kind in limited]):
            continue
        if (budget := budget - cells_to_join([pieces[n] for n in numbers])) < 0:
            break
        whole = measure_finding(joined := join_findings([pieces[n] for n in numbers]), region)
        for kind in dict.fromkeys(items[n].kind for n in own):
            of_kind = tuple(n for n in own if items[n].kind == kind)
            groups.append(DefectGroup(replace(whole, kind=kind, score=max(items[n].score for n in of_kind)), of_kind))
            if is_cut_off(joined, region, edges):
                cut_off.add(groups[-1].whole)
    measured = defects, tuple(groups), without_rule, frozenset(cut_off), findings.overflowed or budget < 0
    return MeasuredDefects(region.view.name, region.name, findings.score, *measured)


def measure_finding(finding: Finding, region: InspectedRegion) -> Defect:
    """The length is the longest straight line across the defect. The defect is in each zone that it touches."""
    (x, y, width, height), image, calibration = finding.box, region.region_image, region.calibration
    to_region = shift_and_scale(x, y, width / finding.mask.shape[1], height / finding.mask.shape[0])
    to_frame = image.to_frame @ to_region
    hull = transform_points(mask_hull(finding.mask), to_frame)
    area = cv2.countNonZero(finding.mask) * abs(float(np.linalg.det(to_frame)))
    area_mm2 = length_mm = None
    if calibration and calibration.mm_per_pixel:
        factor = _distortion_factor(finding.mask, to_frame, calibration) if calibration.distortion else 1
        area_mm2 = round(area * factor * math.prod(calibration.mm_per_pixel), 5)
        length_mm = round(longest_line(calibration.undistort(hull) * calibration.mm_per_pixel), 4)
    return Defect(
        kind=finding.kind,
        score=finding.score,
        box=box_within(region.frame_size, *map(math.floor, hull.min(0) + 1e-6), *map(math.ceil, hull.max(0) - 1e-6)),
        area_px=round(area, 1),
        length_px=round(longest_line(hull), 1),
        area_mm2=area_mm2,
        length_mm=length_mm,
        zones=tuple(name for name, outline in region.zones.items() if _touches(finding, outline, image)),
        view=region.view.name,
        region=region.name,
        place=_centre_in_region(finding, to_region, image.size),
        region_size=image.size,
        footprint=Footprint(finding.mask, to_frame),
    )


def mask_hull(mask: Array) -> Array:
    """The corners of the convex outline around a mask's cells."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = (cv2.convexHull(np.concatenate(contours)).reshape(-1, 1, 2) + _CELL_CORNERS).reshape(-1, 2)
    return np.asarray(cv2.convexHull(corners.astype(np.int32)).reshape(-1, 2))


def longest_line(hull: Array) -> float:
    x, y = hull.T
    return math.sqrt((np.square(x[:, None] - x) + np.square(y[:, None] - y)).max())


def _centre_in_region(finding: Finding, to_region: Array, size: tuple[int, int]) -> tuple[float, float] | None:
    """As shares of the region's width and height. A finding that covers the whole region has no centre."""
    if finding.box[2] >= size[0] - 0.5 and finding.box[3] >= size[1] - 0.5 and finding.mask.all():
        return None
    moments = cv2.moments(finding.mask, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    x, y = (transform_points(centre, to_region) / size).clip(0, 1).round(4).tolist()
    return x, y


def _distortion_factor(mask: Array, to_frame: Array, calibration: Calibration) -> float:
    """The area of the part that one of the defect's pixels covers, divided by that of a pixel at the frame's centre."""
    cells = cv2.findNonZero(mask).reshape(-1, 2)
    points = transform_points(cells[:: len(cells) // _DISTORTION_SAMPLES + 1] + 0.5, to_frame)
    corners = (points + _CELL_CORNERS[:3, None]).reshape(-1, 2)
    here, right, below = calibration.undistort(corners).reshape(3, -1, 2)
    return float(np.abs(np.linalg.det(np.stack([right - here, below - here], 1))).mean())


def _touches(finding: Finding, outline: Array, region_image: RegionImage) -> bool:
    x, y, width, height = finding.box
    boxes_apart = (outline.max(0) <= (x, y)).any() or (outline.min(0) >= (x + width, y + height)).any()
    if boxes_apart and not region_image.symmetry:
        return False
    return bool(_in_zones(finding, [outline], region_image, always=False).any())


def _lacks_rule(finding: Finding, region: InspectedRegion, rule_set: RuleSet) -> bool:
    zones = {rule.zone for rule in rule_set.rules if rule.kind == finding.kind}
    if not zones or None in zones:
        return not zones
    return not _in_zones(
        finding, [region.zones[name] for name in zones if name], region.region_image, always=True
    ).all()


def _in_zones(finding: Finding, outlines: Sequence[Array], region_image: RegionImage, *, always: bool) -> Array:
    """For each pixel of the finding, whether the zones cover it."""
    x, y, width, height = finding.box
    size = (math.ceil(width), math.ceil(height))
    in_frame = [transform_points(outline, region_image.to_frame) for outline in outlines]
    to_region = shift_and_scale(x, y, width / size[0], height / size[1])
    covered = region_image.covered(in_frame, size, to_region, always=always)
    # The last cells of a model's map may reach past the region's edge, where no zone is drawn.
    inside = np.s_[: max(1, int(region_image.size[1] - y)), : max(1, int(region_image.size[0] - x))]
    own = cv2.resize(finding.mask, size, interpolation=cv2.INTER_NEAREST) > 0
    return np.asarray(covered[inside][own[inside]] if own[inside].any() else covered[own])
