import numpy as np
import pytest

from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from tests.kit import plate
from tests.vision.toys import StandIn, darkness, standing_in

SIZED = {"input": {"width": 64, "height": 64}}


def says(*probabilities):
    return lambda _: {"probabilities": probabilities}


def pit_if_dark(image):
    heat = darkness(4)(image)["defect"]
    return {"probabilities": [1 - heat.max(), heat.max(), 0], "heat": np.concatenate([heat, 0 * heat])}


def both_classes(*places):
    """With a heat map for each of `places`, which is hot in that cell of 32 px."""
    heat = np.zeros((len(places), 6, 8))
    for n, (column, row) in enumerate(places):
        heat[n, row, column] = 1
    return lambda _: {"probabilities": [0, 0.6, 0.4], "heat": heat}


def test_the_score_is_the_chance_of_any_defect_and_the_class_the_likeliest(tmp_path):
    result = standing_in(tmp_path, "classification", says(0.4, 0.25, 0.35), SIZED)(plate())
    assert [(d.kind, d.score, d.box) for d in result.defects] == [("burr", pytest.approx(0.6), (0, 0, 256, 192))]
    sound = standing_in(tmp_path, "classification", says(0.8, 0.15, 0.05), SIZED)(plate())
    assert (sound.verdict, sound.score, sound.defects) == (Verdict.ACCEPT, pytest.approx(0.2), ())


def test_a_class_over_the_threshold_does_not_hide_behind_a_tolerated_one(tmp_path):
    rules = [{"class": "burr", "verdict": "rework", "score": 0.99}]
    judge = standing_in(tmp_path, "classification", says(0.1, 0.4, 0.5), rules=rules, threshold=0.3)
    assert judge(plate()).verdict == Verdict.REJECT


def test_with_no_good_class_nothing_is_accepted(tmp_path):
    result = standing_in(tmp_path, "classification", says(0.6, 0.4), {"classes": ["ok", "ng"]})(plate())
    assert (result.verdict, result.score) == (Verdict.REJECT, 1)


@pytest.mark.parametrize("fit", [{}, SIZED["input"], {"width": 128, "height": 128, "fit": "letterbox"}])
@pytest.mark.parametrize("width", [256, 250])
def test_the_heat_map_outlines_the_finding(tmp_path, fit, width):
    judge = standing_in(tmp_path, "classification", pit_if_dark, {"input": fit})
    (defect,) = judge(plate(width, 192, (160, 48, 48, 48, 0))).defects
    assert np.allclose(defect.box, (160, 48, 48, 48), atol=16 if width == 250 else 1)


def test_each_class_is_placed_by_its_own_heat_map(tmp_path):
    judge = standing_in(tmp_path, "classification", both_classes((1, 1), (6, 4)), threshold=0.3)
    assert {d.kind: d.box for d in judge(plate()).defects} == {"pit": (32, 32, 32, 32), "burr": (192, 128, 32, 32)}


def test_one_heat_map_for_several_classes_places_none_of_them(tmp_path):
    result = standing_in(tmp_path, "classification", both_classes((1, 1)), threshold=0.3)(plate())
    assert [(d.kind, d.box) for d in result.defects] == [("pit", (0, 0, 256, 192)), ("burr", (0, 0, 256, 192))]


def test_one_heat_map_places_the_only_defect_class(tmp_path):
    def answer(image):
        return {"probabilities": [1, 0], "heat": both_classes((1, 1))(image)["heat"]}

    judge = standing_in(tmp_path, "classification", answer, {"classes": ["pit", "good"]})
    assert [d.box for d in judge(plate()).defects] == [(32, 32, 32, 32)]


def test_more_heat_maps_than_defect_classes_are_refused(tmp_path):
    with pytest.raises(InputError, match="asks for 2 channels in the map 'heat'"):
        standing_in(tmp_path, "classification", both_classes((1, 1), (2, 2), (3, 3)))


def test_the_worst_tile_decides_and_is_reported_once(tmp_path):
    judge = standing_in(tmp_path, "classification", pit_if_dark, tiles={"size": 128, "overlap": 32})
    (defect,) = judge(plate(400, 300, (20, 20, 8, 8, 20), (360, 260, 12, 12, 0))).defects
    assert (defect.score, defect.box) == (1, (360, 260, 12, 12))


def test_a_classifier_is_not_shown_what_is_ignored(tmp_path):
    judge = standing_in(tmp_path, "classification", pit_if_dark, steps=[{"step": "ignore", "circle": [50, 50, 40]}])
    assert judge(plate(256, 192, (40, 40, 20, 20, 0))).verdict == Verdict.ACCEPT
    assert judge(plate(256, 192, (40, 40, 20, 20, 0), (150, 40, 4, 4, 20))).verdict == Verdict.REJECT


@pytest.mark.parametrize("limit", [{"area_px": 9}, {"length_px": 9}, {"count": 2}, {"zone": "seat"}, {"class": "good"}])
def test_a_rule_that_a_classifier_cannot_answer_does_not_load(tmp_path, limit):
    region = {"rules": [{"class": "pit", "verdict": "reject"} | limit], "zones": {"seat": {"circle": [9, 9, 9]}}}
    with pytest.raises(InputError, match=rf"rules\[0\].{next(iter(limit))}: (a model for classification|'good')"):
        standing_in(tmp_path, "classification", pit_if_dark, **region)


@pytest.mark.parametrize("wrong", [(1, 0), (0, 0, 0), (3, -1, -1), (np.nan, 0, 0), ((1, 0, 0), (1, 0, 0))])
def test_wrong_probabilities_are_a_fault(tmp_path, wrong):
    judge = standing_in(tmp_path, "classification", StandIn(says(*wrong), says(1, 0, 0)))
    assert judge(plate()).reason == Reason.MODEL_FAILED
