"""Telling whether a defect may go on beyond the region's edge, so that its size is unknown."""

from station.recipe.schema import EDGES, Region, View
from station.vision.checks.scan_movement import TURN_TOLERANCE
from station.vision.findings.finding import WHOLE_BOX, Finding
from station.vision.geometry.region_image import RegionImage

_LEAST_GAP_PX, _MOST_GAP_PX = 4, 12
_MISSED_SHARE = 0.25
"""A model may miss a defect's end, so a gap of up to this share of its extent does not show that it ends there."""


def is_cut_off(finding: Finding, view: View, region: Region, region_image: RegionImage) -> bool:
    """Whether it reaches an edge beyond which the part may go on, and no other picture is known to show it whole."""
    x, y, width, height = finding.box
    cell = 1 if finding.mask is WHOLE_BOX else max(width / finding.mask.shape[1], height / finding.mask.shape[0])
    gaps = (x, y, region_image.size[0] - x - width, region_image.size[1] - y - height)
    overlaps = (0, _repeated_rows(view, region_image)) * 2
    for edge, beyond, gap, extent, overlap in zip(
        EDGES, region_image.beyond, gaps, (width, height) * 2, overlaps, strict=True
    ):
        near = max(_LEAST_GAP_PX, cell, min(_MISSED_SHARE * extent, _MOST_GAP_PX))
        if gap <= near and beyond > _LEAST_GAP_PX and gap + extent > overlap and edge not in region.measure_at_edges:
            return True
    return False


def _repeated_rows(view: View, region_image: RegionImage) -> float:
    """How many rows at each end of a turning part's scan are seen again at its other end."""
    if not (view.line_scan and view.line_scan.turn_lines) or region_image.to_frame[1, 0]:
        return 0
    return float(
        region_image.size[1] - (1 + TURN_TOLERANCE) * view.line_scan.turn_lines / abs(region_image.to_frame[1, 1])
    )
