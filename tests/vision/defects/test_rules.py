import pytest

from station.config.yaml_file import write_yaml
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Decision, ReachedLimit, Verdict
from station.vision.defects.rule_set import EDGES
from tests.kit import judge, plate

PIT, FAINT_PIT, BURR = (20, 20, 30, 10, 0), (120, 20, 10, 10, 36), (100, 100, 20, 20, 255)
ACCEPTED, REJECTED = (Verdict.ACCEPT, Reason.OK), (Verdict.REJECT, Reason.DEFECT)


def outcome(folder, marks, view=None, **region):
    result = judge(folder, plate(256, 192, *marks), view, **region)
    return result.verdict, result.reason


def pits(**limits):
    return [{"class": "pit", "verdict": "reject", **limits}]


def test_reject_outranks_rework(tmp_path):
    assert outcome(tmp_path, []) == ACCEPTED
    assert outcome(tmp_path, [BURR]) == (Verdict.REWORK, Reason.DEFECT)
    assert outcome(tmp_path, [BURR, PIT]) == REJECTED


@pytest.mark.parametrize(
    ("reached", "missed"),
    [
        ({"area_px": 400}, {"area_px": 401}),
        ({"length_px": 42}, {"length_px": 43}),
        ({"area_mm2": 7.9}, {"area_mm2": 8.1}),
        ({"length_mm": 4.8}, {"length_mm": 4.9}),
        ({"count": 2, "score": 0.3}, {"count": 2, "score": 0.5}),
    ],
)
def test_each_limit_decides(tmp_path, reached, missed):
    """The pit is 30 by 10 px, and a mask may measure 0.75 of the truth."""
    write_yaml(tmp_path / "calibration/c.yaml", {"serial": "1", "width": 256, "mm_per_pixel": [0.1, 0.2]})
    for limits, expected in ((reached, REJECTED), (missed, ACCEPTED)):
        assert outcome(tmp_path, [PIT, FAINT_PIT], {"calibration": "c"}, rules=pits(**limits)) == expected


ZONES = {
    "left": {"rectangle": [0, 0, 21, 192]},
    "middle": {"rectangle": [21, 0, 29, 192]},
    "right": {"polygon": [[50, 0], [256, 0], [256, 99], [50, 99]]},
    "top": {"rectangle": [0, 0, 256, 40]},
}
UNRULED = (Verdict.REJECT, Reason.NO_RULE)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (pits(zone="left"), REJECTED),
        (pits(zone="right"), UNRULED),
        (pits(zone="right") + pits(verdict="accept"), ACCEPTED),
        (pits(zone="left") + pits(verdict="accept"), REJECTED),
        (pits(zone="right") + pits(length_px=99), ACCEPTED),
        (pits(zone="right") + pits(verdict="accept", zone="top"), ACCEPTED),
        (pits(zone="left") + pits(verdict="accept", zone="top"), REJECTED),
        (pits(zone="top", length_px=99), ACCEPTED),
        (pits(zone="middle", length_px=99), UNRULED),
        (pits(zone="middle", verdict="rework"), UNRULED),
        (pits(zone="middle", verdict="accept"), UNRULED),
        (pits(zone="middle", verdict="accept") + pits(zone="left", length_px=99), ACCEPTED),
    ],
)
def test_a_defect_is_tolerated_only_where_a_rule_covers_all_of_it(tmp_path, rules, expected):
    assert outcome(tmp_path, [PIT], rules=rules, zones=ZONES) == expected


def test_a_zone_covers_a_defect_at_the_regions_edge(tmp_path):
    frame, rules = plate(251, 191, (240, 10, 11, 10, 0)), pits(zone="all", verdict="accept")
    result = judge(tmp_path, frame, rules=rules, zones={"all": {"rectangle": [0, 0, 251, 191]}})
    assert (result.verdict, len(result.defects)) == (Verdict.ACCEPT, 1)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (pits(verdict="accept", length_px=5), "takes only a class and a zone"),
        (pits() + pits(verdict="accept", zone="top"), "rule 1 covers the same place"),
    ],
)
def test_an_accept_rule_that_reads_as_an_exception_does_not_load(tmp_path, rules, message):
    with pytest.raises(InputError, match=message):
        outcome(tmp_path, [], rules=rules, zones=ZONES)


def test_a_frame_of_another_size_is_not_measured_with_the_calibration(tmp_path):
    write_yaml(tmp_path / "calibration/c.yaml", {"serial": "1", "width": 512, "mm_per_pixel": [0.1, 0.1]})
    assert outcome(tmp_path, [], {"calibration": "c"}) == (Verdict.REJECT, Reason.FRAME_MISMATCH)


def test_the_band_of_doubt_goes_to_rework(tmp_path):
    assert judge(tmp_path, plate(256, 192, FAINT_PIT)).score == pytest.approx(0.4)
    assert outcome(tmp_path, [FAINT_PIT], doubt=0.45) == ACCEPTED
    assert outcome(tmp_path, [FAINT_PIT], doubt=0.3) == (Verdict.REWORK, Reason.DOUBT)
    assert outcome(tmp_path, [FAINT_PIT], doubt=0.2, threshold=0.3) == REJECTED


def test_a_class_with_no_rule_rejects(tmp_path):
    assert outcome(tmp_path, [BURR], rules=pits()) == (Verdict.REJECT, Reason.NO_RULE)


def test_a_pit_cannot_hide_in_a_larger_burr(tmp_path):
    assert outcome(tmp_path, [(50, 50, 100, 60, 255), (60, 60, 40, 10, 0)]) == REJECTED


def test_more_specks_than_are_measured_reject(tmp_path):
    specks = [(x, y, 2, 2, 0) for x in range(4, 250, 12) for y in range(4, 190, 12)]
    assert outcome(tmp_path, specks, rules=pits(area_px=5000), measure_at_edges=EDGES) == (
        Verdict.REJECT,
        Reason.TOO_MANY_DEFECTS,
    )


@pytest.mark.parametrize(
    ("marks", "region", "by", "readings"),
    [
        ([FAINT_PIT], {"doubt": 0.3}, "rule", [("doubt", "0.4", 0.3)]),
        ([PIT, FAINT_PIT], {"rules": pits(count=2, score=0.3)}, "rule", [("score", "0.4", 0.3), ("count", "2", 2)]),
        ([BURR], {"rules": pits()}, "no_rule", [("threshold", "1", 0.5)]),
        ([(0, 0, 256, 96, 255)], {}, "gate", [("max_saturated", "0.5", 0.3)]),
        ([], {"zones": {"far": {"rectangle": [900, 0, 9, 9]}}}, "fault", []),
    ],
)
def test_a_refusal_names_what_decided_and_its_readings(tmp_path, marks, region, by, readings):
    decision = judge(tmp_path, plate(256, 192, *marks), **region).decision
    assert (decision.by, decision.view, decision.region) == (by, "top", "face")
    assert [(each.name, each.shown, each.limit) for each in decision.readings] == readings
    assert Decision.from_text(decision.as_text()) == decision


def test_a_reading_is_never_rounded_onto_its_limit():
    assert [ReachedLimit("", value, 20).shown for value in (19.99996, 20, 123456.7)] == ["19.99996", "20", "123457"]


@pytest.mark.parametrize(
    ("limits", "detail"),
    [
        ({"threshold": 0.3}, "Rejected: pit in face, score 0.40, limit 0.30 (rule 1)"),
        ({"doubt": 0.3875}, "Sent to rework: pit in face, score 0.40, limit 0.3875 (rule 1)"),
    ],
)
def test_the_detail_names_the_class_the_score_and_the_limit(tmp_path, limits, detail):
    assert judge(tmp_path, plate(256, 192, FAINT_PIT), **limits).detail == detail
