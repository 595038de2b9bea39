"""The text with which the pages explain a verdict."""

import pytest

from station.domain.reasons import Reason
from station.domain.result import Decision, InspectionResult, ReachedLimit, Verdict
from station.web.shared import filters

SCORE = ReachedLimit("threshold", 0.9, 0.5)
RULE = "{class: pit, verdict: reject, area_px: 20.0, zone: seat}"
TEXT = "Rule 2: pit in face, score 0.90 (limits: area_px 20.0, zone seat"


@pytest.fixture(autouse=True)
def in_english(monkeypatch):
    monkeypatch.setattr(filters, "_", lambda text, **values: text.format(**values))


@pytest.mark.parametrize(
    ("sizes", "note"),
    [
        ([ReachedLimit("area_px", 25, 20)], ""),
        ([ReachedLimit("area_px", 18, 16)], ", within the model's measuring error"),
        ([], ", size unknown because it reaches the region's edge"),
    ],
)
def test_the_text_comes_from_the_decision_whatever_the_detail_says(sizes, note):
    decision = Decision("rule", "top", "face", 2, RULE, (SCORE, *sizes))
    result = InspectionResult(Verdict.REJECT, Reason.DEFECT, "other words", decision=decision)
    assert filters.verdict_detail(result) == f"{TEXT}{note})"


def test_an_older_record_without_a_decision_is_read_from_its_detail():
    result = InspectionResult(
        Verdict.REJECT, Reason.DEFECT, "pit scores 0.90 in face (rule 2, area_px 20.0, zone seat)"
    )
    assert filters.verdict_detail(result) == f"{TEXT})"
