"""The appearance check's verdict on a region that the rules have accepted."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault, InputError
from station.domain.reasons import Reason
from station.domain.result import Decision, Defect, InspectionResult, ReachedLimit, Verdict
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Region, Rule
from station.vision.appearance.check import AppearanceCheck
from station.vision.appearance.features import APPEARANCE_CELL_PX, cell_means
from station.vision.appearance.file import APPEARANCE, AppearanceFile
from station.vision.defects.measuring import measure_finding
from station.vision.defects.rules import describes
from station.vision.findings.finding import Finding
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import shift_and_scale, transform_points, warp_image

_SMALL_AREA, _SMALL_LENGTH = 0.01, 0.25
"""As shares of the region's area, and of the side of a square with that area."""


def open_checks(loaded_recipe: LoadedRecipe) -> dict[tuple[str, str], AppearanceCheck]:
    """By the names of view and region. Views that share a file share its arrays."""
    places = ((view, region) for view in loaded_recipe.recipe.views for region in view.regions)
    files = {(view.name, region.name): loaded_recipe.appearance_of(view, region) for view, region in places}
    checks = {file: _open(file) for file in set(files.values()) if file}
    return {place: checks[file] for place, file in files.items() if file}


def _open(file: AppearanceFile) -> AppearanceCheck:
    try:
        return AppearanceCheck.from_bytes(file.read())
    except ValueError as error:
        raise InputError(
            f"{file.path}: the appearance check cannot be used ({error}); "
            "copy it from a backup, or delete it and release the recipe again"
        ) from error


def check_appearance(
    check: AppearanceCheck,
    accepted: InspectionResult,
    view: str,
    region: Region,
    region_image: RegionImage,
    frame_size: tuple[int, int],
) -> InspectionResult:
    """The defects of `accepted` are those that the rules tolerate."""
    skipped = ignored_cells(region_image, check.grid)
    if tolerated := [defect for defect in accepted.defects if _is_excused(defect, region, region_image)]:
        skipped = _cells_of(tolerated, region_image, check.grid) | (False if skipped is None else skipped)
    differences = check.differences(region_image.image, skipped)
    if (peak := float(differences.max())) < 1:
        return accepted
    if not math.isfinite(peak):
        raise Fault(Reason.MODEL_FAILED, "the appearance check gave a value that is not a number")
    differing = (differences >= max(1, peak / 3)).view(np.uint8)
    finding = Finding(APPEARANCE, peak / (1 + peak), (0, 0, *region_image.size), differing)
    defect = replace(measure_finding(finding, region_image, frame_size, {}, None), view=view, region=region.name)
    decision = Decision(
        "appearance", view, region.name, readings=(ReachedLimit("difference", peak, 1),), box=defect.box
    )
    detail = f"{region.name} differs from the good parts by {peak:.2f} times the limit"
    defects = (defect, *accepted.defects)
    return InspectionResult(Verdict.REJECT, Reason.APPEARANCE, detail, accepted.score, defects, decision=decision)


def ignored_cells(region_image: RegionImage, grid: tuple[int, int]) -> Array | None:
    """Those that an ignored shape touches, or comes so near that it changes their features."""
    if not region_image.ignored:
        return None
    pixels = region_image.ignore_mask((grid[0] * APPEARANCE_CELL_PX, grid[1] * APPEARANCE_CELL_PX)) * np.uint8(255)
    return cell_means(cv2.dilate(pixels, np.ones((APPEARANCE_CELL_PX + 1, APPEARANCE_CELL_PX + 1), np.uint8))) > 0


def _is_excused(defect: Defect, region: Region, region_image: RegionImage) -> bool:
    """A large defect that passed only for its score or its count may be damage that the model has misnamed."""
    area = region_image.image.size * abs(float(np.linalg.det(region_image.to_frame)))
    if defect.area_px <= _SMALL_AREA * area and defect.length_px <= _SMALL_LENGTH * math.sqrt(area):
        return True
    rules = [rule for rule in region.rules if describes(rule, {}, defect)]
    return bool(rules) and all(_tolerates(rule, defect, region) for rule in rules)


def _tolerates(rule: Rule, defect: Defect, region: Region) -> bool:
    """Whether the rule lets the defect pass for its place or its size alone, also when joined with its neighbours."""
    counts = rule.count == 1 and defect.score >= (region.doubt or rule.score or region.threshold)
    return rule.verdict == "accept" or (counts and not describes(rule, rule.sizes, defect))


def _cells_of(defects: Sequence[Defect], region_image: RegionImage, grid: tuple[int, int]) -> Array:
    """Those that the defects' own pixels touch, and their neighbours."""
    to_frame = region_image.to_frame @ shift_and_scale(
        0, 0, region_image.size[0] / grid[0], region_image.size[1] / grid[1]
    )
    cells = np.zeros(grid[::-1], np.uint8)
    for footprint in (defect.footprint for defect in defects if defect.footprint):
        to_mask = np.linalg.inv(footprint.to_frame) @ to_frame
        # The first line marks a defect that is larger than a cell, and the others one that is thinner.
        cells |= warp_image(np.pad(footprint.mask, 1), shift_and_scale(1, 1) @ to_mask, grid, cv2.INTER_NEAREST)
        points = transform_points(cv2.findNonZero(footprint.mask).reshape(-1, 2) + 0.5, np.linalg.inv(to_mask))
        columns, rows = points.astype(int).clip(0, np.subtract(grid, 1)).T
        cells[rows, columns] = 1
    return cv2.dilate(cells, np.ones((3, 3), np.uint8)) > 0
