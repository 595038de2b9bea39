import random
from dataclasses import replace

import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import ImageMetrics, InspectionResult, Position, Verdict
from station.line.tracking.drift import DRIFT_PARTS_IN_A_ROW, DriftMonitor
from station.line.tracking.readiness import ReleaseStatus
from station.quality.perturbations import defocused, faded, noise_of, shifted
from station.recipe.drift_limits import DriftLimit, trimmed_mean, trimmed_spread
from tests.kit import judge, plate
from tests.line.tracking.bench import Bench
from tools import drift_trial


def part(brightness, reason=Reason.OK):
    verdict = Verdict.REJECT if reason else Verdict.ACCEPT
    return InspectionResult(verdict, reason, image_metrics=(ImageMetrics("top", "face", brightness, 5, 0, 0),))


def watch_of(values=(97, 99, 100, 101, 103) * 20, room=20):
    nominal = trimmed_mean(values)
    figures = {"nominal": nominal, "spread": trimmed_spread(values), "parts": len(values), "odd": 5}
    limit = DriftLimit(view="top", region="face", measure="brightness", **figures)
    room = max(room, limit.min_stop_deviation())
    return DriftMonitor([limit.model_copy(update={"low": nominal - room, "high": nominal + room})])


@pytest.mark.parametrize("spread", ["normal", "two kinds", "long tail"])
def test_the_spread_between_parts_gives_no_alarm_even_under_the_tightest_limits(spread):
    dice = random.Random(1)
    draw = {
        "normal": lambda: dice.gauss(100, 1),
        "two kinds": lambda: dice.gauss(dice.choice((98, 102)), 0.2),
        "long tail": lambda: 100 + dice.expovariate(1),
    }[spread]
    watch = watch_of([draw() for _ in range(100)], room=0)
    assert not any(watch.add(part(draw())) for _ in range(3000))


def test_odd_parts_and_a_bad_batch_give_no_alarm():
    watch = watch_of(room=4)
    assert not any(watch.add(part(5, Reason.DARK) if n % 9 == 0 else part(100)) for n in range(500))
    assert not any(watch.add(part(95.5, Reason.DEFECT)) for _ in range(500))


def tray_of(*results):
    return InspectionResult.of_positions([Position(n, str(n), (0, 0, 9, 9), each) for n, each in enumerate(results, 1)])


def test_each_part_in_a_rejected_tray_is_checked_for_drift():
    empty = InspectionResult(Verdict.REJECT, Reason.EMPTY_NEST)
    reviewed = watch_of().review(tray_of(empty, part(100), part(60), part(60, Reason.DEFECT)))
    assert [each.result.reason.slug for each in reviewed.positions] == ["empty_nest", "ok", "drift", "defect"]
    assert reviewed.reason == Reason.DRIFT


def test_a_tray_counts_once_for_drift_and_empty_trays_do_not_count():
    watch, empty = watch_of(), InspectionResult(Verdict.REJECT, Reason.EMPTY_NEST)
    assert not any(watch.add(tray_of(empty, empty)) for _ in range(50))
    alarms = [watch.add(tray_of(empty, *[part(70)] * 15)) for _ in range(DRIFT_PARTS_IN_A_ROW)]
    assert not any(alarms[:-1]) and alarms[-1].stop


def test_a_slow_fade_warns_and_then_stops_until_a_reset():
    watch = watch_of()
    said = [watch.add(part(100 - n / 10)) for n in range(230)]
    warned, stopped = (
        next(n for n, drift in enumerate(said) if drift and drift.stop == stop) for stop in (False, True)
    )
    assert 100 <= warned < 110 and 200 <= stopped < 210 and watch.shares["brightness"] >= 1
    assert all(watch.add(part(100)).stop for _ in range(500))
    watch.reset()
    assert watch.add(part(100)) is None and watch.shares == {"brightness": 0}


def test_a_warning_ends_by_itself():
    watch = watch_of()
    assert not [watch.add(part(112)) for _ in range(20)][-1].stop
    assert [watch.add(part(100)) for _ in range(20)][-1] is None


@pytest.mark.parametrize(
    "fault",
    [part(10, Reason.DARK), part(60, Reason.DEFECT), part(140), InspectionResult(Verdict.REJECT, Reason.NO_PART)],
)
def test_a_sudden_fault_stops_within_a_few_parts(fault):
    watch = watch_of()
    assert not any(watch.add(part(100)) for _ in range(400))
    assert [watch.add(fault) for _ in range(DRIFT_PARTS_IN_A_ROW)][-1].stop
    assert not any(DriftMonitor(()).add(fault) for _ in range(DRIFT_PARTS_IN_A_ROW))


@pytest.mark.parametrize("parts_to_the_limit", [0.5, 5, 50])
@pytest.mark.parametrize("sign", [-1, 1])
def test_however_fast_the_drift_no_part_passes_outside_what_the_release_covered(parts_to_the_limit, sign):
    limit = DriftLimit(view="top", region="face", measure="brightness", nominal=100, spread=1, parts=100, odd=3)
    bench = Bench(release_status=ReleaseStatus(True, None, (limit.model_copy(update={"low": 86, "high": 114}),)))
    bench.write(run=1)
    drifts = [0] * 20 + [14 * n / parts_to_the_limit for n in range(1, 100)]
    for drift in drifts:
        if bench.status.ready:
            bench.run_part(part(100 + sign * drift))
    reasons = [record.sent_reason for record in bench.records]
    assert reasons == [Reason.OK if drift <= 14 + 3 else Reason.DRIFT for drift in drifts[: len(reasons)]]
    assert bench.status.fault == Reason.DRIFT


def test_a_part_outside_its_limit_is_a_fault_unless_a_defect_rejects_it():
    watch, defective = watch_of(), part(60, Reason.DEFECT)
    assert watch.review(defective) is defective
    refused = watch.review(replace(defective, verdict=Verdict.REWORK))
    assert (refused.verdict, refused.reason) == (Verdict.REJECT, Reason.DRIFT)
    assert refused.detail.startswith("brightness of top/face is 60 for this part; it was released at 100")


def test_a_frame_that_fails_its_image_checks_still_has_metrics_and_a_fixed_region_sees_its_part_move(tmp_path):
    frame = np.full((200, 300), 30, np.uint8)
    frame[50:150, 80:200] = plate(120, 100)
    still, moved, dark = (judge(tmp_path, each) for each in (frame, shifted(frame, 20, -10), faded(frame, 0.2)))
    (look,) = still.image_metrics
    assert (moved.image_metrics[0].x - look.x, moved.image_metrics[0].y - look.y) == pytest.approx((20, -10), abs=2)
    assert dark.reason == Reason.DARK and dark.image_metrics[0].brightness == pytest.approx(
        look.brightness / 5, rel=0.03
    )
    assert (dark.image_metrics[0].x, dark.image_metrics[0].y) == pytest.approx((look.x, look.y), abs=1)


def test_the_sensors_noise_neither_fades_nor_blurs():
    frame = np.random.default_rng(0).normal(120, 4, (200, 200)).round().astype(np.uint8)
    assert noise_of(frame) == pytest.approx(4, rel=0.05)
    assert [faded(frame, 0.5, 1).std(), defocused(frame, 2, 1).std()] == pytest.approx([4, 4], rel=0.05)


@pytest.mark.slow
def test_on_rendered_castings_the_warning_comes_before_the_first_wrong_verdict(tmp_path):
    context = drift_trial.station_for("casting", tmp_path)
    limits = drift_trial.released_limits(context, 24, seed=100)
    for seed, drift, measure in (
        (101, drift_trial.lamp(0.002), "brightness"),
        (102, drift_trial.lens(0.015), "sharpness"),
    ):
        first = drift_trial.RenderedProduction(context, seed).drifting(limits, drift, 200)
        assert first["warning"] < first["wrong"] and first["measure"] == measure, first
    assert drift_trial.alarms(limits, drift_trial.RenderedProduction(context, 103).steady(50))["alarms"] == 0
