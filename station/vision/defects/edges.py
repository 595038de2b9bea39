"""Deciding whether a defect may go on beyond the region's edge. Its size is then unknown."""

from collections.abc import Collection

from station.vision.checks.scan_movement import TURN_TOLERANCE
from station.vision.defects.rule_set import EDGES, Edge
from station.vision.findings.finding import WHOLE_BOX, Finding
from station.vision.inspected_region import InspectedRegion

_MIN_GAP_PX, _MAX_GAP_PX = 4, 12
_MISSED_SHARE = 0.25
"""A model may miss the end of a defect. So a gap of up to this share of its extent does not prove that it ends."""


def is_cut_off(finding: Finding, region: InspectedRegion, measure_at_edges: Collection[Edge]) -> bool:
    """Whether the finding reaches an edge beyond which the part goes on, and no other picture shows it whole."""
    (x, y, width, height), image = finding.box, region.region_image
    gaps = (x, y, image.size[0] - x - width, image.size[1] - y - height)
    cell = 1 if finding.mask is WHOLE_BOX else max(width / finding.mask.shape[1], height / finding.mask.shape[0])
    overlaps = (0, _repeated_rows(region)) * 2
    for edge, beyond, gap, extent, overlap in zip(
        EDGES, image.beyond, gaps, (width, height) * 2, overlaps, strict=True
    ):
        near = max(_MIN_GAP_PX, cell, min(_MISSED_SHARE * extent, _MAX_GAP_PX))
        if gap <= near and beyond > _MIN_GAP_PX and gap + extent > overlap and edge not in measure_at_edges:
            return True
    return False


def _repeated_rows(region: InspectedRegion) -> float:
    """How many rows at each end of the scan of a turning part are seen again at its other end."""
    scan, image = region.view.line_scan, region.region_image
    if not (scan and scan.turn_lines) or image.to_frame[1, 0]:
        return 0
    return float(image.size[1] - (1 + TURN_TOLERANCE) * scan.turn_lines / abs(image.to_frame[1, 1]))
