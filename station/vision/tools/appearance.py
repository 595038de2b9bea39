"""The tool that runs a region's appearance check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain import ACCEPTED, Array, Decision, Defect, Fault, InspectionResult, ReachedLimit, Reason, Verdict
from station.vision.appearance.check import AppearanceCheck
from station.vision.appearance.features import APPEARANCE_CELL_PX, cell_means
from station.vision.appearance.file import APPEARANCE
from station.vision.defects.measuring import measure_finding
from station.vision.defects.rule_set import Rule, RuleSet
from station.vision.defects.rules import matches
from station.vision.findings.finding import Finding
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale, transform_points, warp_image
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.tool import Tool, ToolResult

_SMALL_AREA, _SMALL_LENGTH = 0.01, 0.25
"""As shares of the region's area, and of the side of a square with that area."""


@dataclass(frozen=True)
class AppearanceTool(Tool):
    """Rejects a region that does not look like the good parts. It leaves out the defects that the rules tolerate."""

    check: AppearanceCheck
    rule_set: RuleSet

    stage = "appearance"
    only_if_accepted = True  # A part that a rule sends to rework must not be scrapped for the same defect.

    def inspect(self, region: InspectedRegion) -> ToolResult:
        image, grid = region.region_image.with_plain_ground(), self.check.grid
        skipped = ignored_cells(image, grid)
        if excused := [defect for defect in region.earlier_defects if self._is_excused(defect, image)]:
            skipped = _cells_of(excused, image, grid) | (False if skipped is None else skipped)
        differences = self.check.differences(image.image, skipped)
        if (peak := float(differences.max())) < 1:
            return ToolResult(by_rules=ACCEPTED)
        if not math.isfinite(peak):
            raise Fault(Reason.MODEL_FAILED, "The appearance check gave a value that is not a number.")
        differing = (differences >= max(1, peak / 3)).view(np.uint8)
        finding = Finding(APPEARANCE, peak / (1 + peak), (0, 0, *image.size), differing)
        defect = measure_finding(finding, replace(region, zones={}, calibration=None))
        if reached := self.check.reached_size_limit(image.size):
            (low_width, low_height), (high_width, high_height) = self.check.sizes
            problem = "is {}x{} px, but a good part is ".format(*image.size)
            problem += f"{low_width:.0f} to {high_width:.0f} px wide and {low_height:.0f} to {high_height:.0f} px high"
        else:
            reached = ReachedLimit("difference", peak, 1)
            problem = f"does not look like the good parts, difference {reached.shown}, limit 1"
        decision = Decision("appearance", region.view.name, region.name, readings=(reached,), box=defect.box)
        detail = f"{Verdict.REJECT.phrase}: {region.name} {problem}"
        result = InspectionResult(Verdict.REJECT, Reason.APPEARANCE, detail, defects=(defect,), decision=decision)
        return ToolResult(by_rules=result)

    def _is_excused(self, defect: Defect, region_image: RegionImage) -> bool:
        """A large defect that passed only for its score or its count may be damage that the model has misnamed."""
        area = math.prod(region_image.size) * abs(float(np.linalg.det(region_image.to_frame)))
        if defect.area_px <= _SMALL_AREA * area and defect.length_px <= _SMALL_LENGTH * math.sqrt(area):
            return True
        rules = [rule for rule in self.rule_set.rules if matches(rule, {}, defect)]
        return bool(rules) and all(self._tolerates(rule, defect) for rule in rules)

    def _tolerates(self, rule: Rule, defect: Defect) -> bool:
        """Whether the rule lets the defect pass for its place or its size alone."""
        counts = rule.count == 1 and defect.score >= (self.rule_set.doubt or rule.score or self.rule_set.threshold)
        return rule.verdict == "accept" or (counts and not matches(rule, rule.sizes, defect))


def ignored_cells(region_image: RegionImage, grid: tuple[int, int]) -> Array | None:
    """The cells that an ignored shape touches, or comes so near to that it changes their features."""
    if not region_image.ignored:
        return None
    pixels = region_image.ignore_mask((grid[0] * APPEARANCE_CELL_PX, grid[1] * APPEARANCE_CELL_PX)) * np.uint8(255)
    return cell_means(cv2.dilate(pixels, np.ones((APPEARANCE_CELL_PX + 1, APPEARANCE_CELL_PX + 1), np.uint8))) > 0


def _cells_of(defects: Sequence[Defect], region_image: RegionImage, grid: tuple[int, int]) -> Array:
    """The cells that the pixels of the defects touch, and the neighbours of those cells."""
    width, height = region_image.size
    to_frame = region_image.to_frame @ shift_and_scale(0, 0, width / grid[0], height / grid[1])
    cells = np.zeros(grid[::-1], np.uint8)
    for footprint in (defect.footprint for defect in defects if defect.footprint):
        to_mask = np.linalg.inv(footprint.to_frame) @ to_frame
        cells |= warp_image(np.pad(footprint.mask, 1), shift_and_scale(1, 1) @ to_mask, grid, cv2.INTER_NEAREST)
        # The warp can miss a defect that is thinner than a cell, so each of its pixels also marks a cell.
        points = transform_points(cv2.findNonZero(footprint.mask).reshape(-1, 2) + 0.5, np.linalg.inv(to_mask))
        columns, rows = points.astype(int).clip(0, np.subtract(grid, 1)).T
        cells[rows, columns] = 1
    return cv2.dilate(cells, np.ones((3, 3), np.uint8)) > 0
