"""The work on a frame full of specks is bounded, and no bound lets a part pass."""

import cv2
import numpy as np
import pytest

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.vision.decoding import score_maps
from station.vision.defects import drawing
from station.vision.defects.rule_set import EDGES
from station.vision.geometry.region_image import RegionImage
from station.vision.locators.outline import OutlineLocator
from tests.kit import judge, plate

TOLERANT = [{"class": "pit", "verdict": "reject", "area_px": 100_000}]


def scratched(count):
    frame = plate(512, 384)
    for n in range(count):
        cv2.line(frame, (10 + 16 * n, 10), (310 + 16 * n, 373), 0, 3)
    return frame


def test_a_tangle_too_large_to_measure_rejects(tmp_path, monkeypatch):
    assert judge(tmp_path, scratched(12), rules=TOLERANT, measure_at_edges=EDGES).verdict == Verdict.ACCEPT
    monkeypatch.setattr(score_maps, "_CELLS_ALWAYS_MEASURED", 0)
    assert judge(tmp_path, scratched(4), rules=TOLERANT, measure_at_edges=EDGES).verdict == Verdict.ACCEPT
    tangle = judge(tmp_path, scratched(12), rules=TOLERANT, measure_at_edges=EDGES)
    assert (tangle.verdict, tangle.reason, len(tangle.defects)) == (Verdict.REJECT, Reason.TOO_MANY_DEFECTS, 6)


def test_outlines_past_the_limit_are_hulls(tmp_path, monkeypatch):
    defects = judge(tmp_path, scratched(3)).defects
    exact = drawing.defect_outlines(defects)
    monkeypatch.setattr(drawing, "MAX_OUTLINE_POINTS", len(exact[0][0]))
    first, *others = drawing.defect_outlines(defects)
    assert first == exact[0] and len(others) == 2
    for (hull,), (whole,) in zip(others, exact[1:], strict=True):
        assert len(hull) < len(whole) / 5 and cv2.boundingRect(np.array(hull)) == cv2.boundingRect(np.array(whole))


@pytest.mark.parametrize("specks", [(32, 40), (300, 300)])
@pytest.mark.parametrize(("tops", "outcome"), [((), Reason.NO_PART), ((20,), (80, 40)), ((20, 90), Reason.EXTRA_PART)])
def test_a_frame_full_of_specks_gives_the_same_part_as_one_with_few(tops, outcome, specks):
    frame = np.tile(np.pad(np.full((3, 3), 200, np.uint8), 1), specks)
    for top in tops:
        frame[top : top + 40, 50:130] = 200
    step = OutlineLocator(step="part", threshold=70, length_px=(70, 90), width_px=(30, 50), margin_px=0)
    try:
        found = step.apply(RegionImage(frame)).size
    except Fault as fault:
        found = fault.reason
    assert found == outcome
