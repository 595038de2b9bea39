"""What the detail blocks hold, and when a tray's result may be sent."""

import math
from dataclasses import replace

import pytest

from station.domain.errors import Fault
from station.domain.measurement import Measurement
from station.domain.plc_interface import NOT_MEASURED, OTHER_CLASS, VALUE_TOO_HIGH, VALUE_TOO_LOW, CodeStatus
from station.domain.reasons import Reason
from station.domain.result import Decision, Defect, InspectionResult, ReachedLimit, Verdict
from station.domain.status import STATION_ACTOR
from station.line.tracking import events
from station.store.records.record_store import RecordStore
from tests.kit import view_of
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, armed_bench, loaded_recipe_of
from tests.line.tracking.trays import EMPTY, OUTPUTS, TRAY_RECIPE, found, tray_of
from tests.trays import NESTS

MIXED = tray_of(found(GOOD, 1.1, "a"), found(BAD, 1.2, "b"), EMPTY, found(MENDABLE, 2.4, "d"))
BLURRED = InspectionResult(Verdict.REJECT, Reason.BLURRED)


def block_of(result, **outputs):
    bench = armed_bench(plc=OUTPUTS | outputs)
    bench.run_part(result)
    (block,) = bench.status.details
    return block


def verdicts(bench):
    blocks = bench.status.details[-5:]
    assert {block.position_verdicts for block in blocks} == {(*(each.verdict for each in blocks[1:]), *[0] * 12)}
    return [block.verdict for block in blocks[1:]]


def test_each_position_has_its_verdict_its_place_its_values_and_its_code():
    bench = armed_bench(**TRAY_RECIPE)
    bench.run_part(MIXED, 70_000)
    (result,), blocks = bench.status.results, bench.status.details
    own = (1, 1, 70_000, result.exposure_clock, result.exposure_clock, 4)
    assert {(b.run, b.trigger, b.part_id, b.exposure_clock, b.end_clock, b.positions) for b in blocks} == {own}
    assert (result.verdict, verdicts(bench)) == (Verdict.REJECT, [1, 2, 4, 3])
    assert [(b.position, b.x, b.values[0], b.in_tolerance, b.code) for b in blocks] == [
        (0, NOT_MEASURED, NOT_MEASURED, 0, b""),
        (1, 100_250, 1100, 1, b"a"),
        (2, 200_500, 1200, 1, b"b"),
        (3, 300_750, NOT_MEASURED, 0, b""),
        (4, 401_000, 2400, 0, b"d"),
    ]


@pytest.mark.parametrize(("angle", "sent"), [(None, NOT_MEASURED), (-90, 270_000), (359.9999, 0), (12.3456, 12_346)])
def test_a_loose_part_has_an_angle(angle, sent):
    bench = armed_bench(plc={})
    bench.run_part(InspectionResult.of_positions([replace(MIXED.positions[0], angle=angle)]))
    assert bench.status.details[1].angle == sent


@pytest.mark.parametrize(
    ("length", "decimals", "sent"),
    [
        (-1.2346, 3, -1235),
        (1.5, 6, 1_500_000),
        (2**31 - 2, 0, 2**31 - 2),
        (2**31, 0, VALUE_TOO_HIGH),
        (1e308, 3, VALUE_TOO_HIGH),
        (-(2**31), 0, VALUE_TOO_LOW),
        (None, 3, NOT_MEASURED),
        (math.nan, 3, NOT_MEASURED),
        (math.inf, 3, NOT_MEASURED),
    ],
)
def test_a_value_is_a_whole_number_or_says_why_not(length, decimals, sent):
    block = block_of(found(length=length), measurements=[{"name": "length", "decimals": decimals}])
    assert block.values == (sent, *[NOT_MEASURED] * 15)


def test_values_follow_the_recipes_order_and_regions():
    measurements = tuple(Measurement("length", n, "mm", 0, 1, region=name) for n, name in enumerate("abc"))
    chosen = [{"name": "length", "region": name} for name in "cb"]
    block = block_of(replace(GOOD, measurements=measurements), measurements=chosen)
    assert (block.values[:3], block.in_tolerance) == ((2000, 1000, NOT_MEASURED), 0b10)


@pytest.mark.parametrize(
    ("text", "ok", "expected"),
    [
        ("x" * 100, True, (CodeStatus.READ, 100, b"x" * 100)),
        ("x" * 101, True, (CodeStatus.TOO_LONG, 101, b"")),
        ("é" * 51, True, (CodeStatus.TOO_LONG, 102, b"")),
        ("零\0a", True, (CodeStatus.READ, 5, "零\0a".encode())),
        ("other", False, (CodeStatus.WRONG, 5, b"other")),
        (None, False, (CodeStatus.NO_READ, 0, b"")),
    ],
)
def test_a_code_is_whole_or_absent(text, ok, expected):
    block = block_of(found(text=text, ok=ok))
    assert (block.code_status, block.code_length, block.code) == expected


def test_the_class_is_that_of_the_deciding_defect_even_if_a_stronger_one_has_the_same_box():
    box = (1, 2, 3, 4)
    defects = tuple(Defect(kind, score, box, 9, 3) for kind, score in (("scratch", 0.9), ("rust", 0.6), ("oil", 0.5)))

    def class_if_decided_by(score):
        decision = Decision("rule", readings=(ReachedLimit("threshold", score, 0.5),), box=box)
        return block_of(replace(BAD, defects=defects, decision=decision)).defect_class

    assert [class_if_decided_by(defect.score) for defect in defects] == [11, 12, OTHER_CLASS]
    assert block_of(replace(GOOD, defects=defects)).defect_class == 0


def test_a_recipe_that_asks_for_nothing_sends_no_details_and_a_new_run_clears_them():
    bench = armed_bench()
    bench.run_part(found())
    assert bench.status.results and not bench.status.details
    bench = armed_bench(plc={})
    bench.run_part(found())
    assert bench.status.details
    bench.write(run=2)
    assert not bench.status.details


def test_the_last_eight_triggers_keep_their_details_across_the_wrap_and_a_recipe_change():
    bench = armed_bench(plc=OUTPUTS)
    bench.write(run=2, trigger=65_528)
    for n in range(10):
        bench.run_part(found(length=n))
    bench.readiness.loaded_recipe = loaded_recipe_of(8, plc={"measurements": [{"name": "length", "decimals": 0}]})
    bench.run_part(found(length=10))
    assert [(block.trigger, block.values[0]) for block in bench.status.details] == [
        *(((65_529 + n) % 2**16, 1000 * n) for n in range(3, 10)),
        (3, 10),
    ]


def tray_under_light(result):
    light = {"controller": "ring", "channel": 1, "intensity": 50}
    bench = armed_bench(views=[view_of(nests=NESTS, lights=[light])], plc=OUTPUTS)
    bench.trigger()
    bench.inspected(bench.shoot(), result)
    return bench


@pytest.mark.parametrize("other", [GOOD, MENDABLE, EMPTY])
def test_a_rejected_tray_waits_like_an_accept_unless_all_its_parts_are_rejects(other):
    assert tray_under_light(tray_of(BAD, BAD, BAD, BLURRED)).shown
    bench = tray_under_light(tray_of(BAD, BAD, BAD, other))
    assert not bench.shown and not bench.status.details
    bench.committed(1)
    assert not bench.shown and not bench.status.details
    bench.line.handle(events.LightChecked(1, "ring", None))
    assert bench.shown == [(1, Verdict.REJECT, Reason.DEFECT)] and verdicts(bench)[3] != Verdict.REJECT


@pytest.mark.parametrize("reason", [Reason.DEADLINE, Reason.LIGHT_SETTING, Reason.STORE_FAILED])
def test_a_later_fault_rejects_every_position_and_sends_no_findings(reason):
    bench = tray_under_light(MIXED)
    bench.committed(1)
    if reason == Reason.DEADLINE:
        bench.now += 501
    if reason == Reason.STORE_FAILED:
        bench.line.set_condition("records", Fault(reason, ""))
    bench.line.handle(events.LightChecked(1, "ring", Fault(reason, "") if reason == Reason.LIGHT_SETTING else None))
    assert verdicts(bench) == [2, 2, 2, 2]
    assert {(b.reason, b.values[0], b.code_status) for b in bench.status.details} == {(reason, NOT_MEASURED, 0)}


def test_a_tray_without_a_frame_has_a_reject_for_each_nest():
    bench = armed_bench(**TRAY_RECIPE)
    bench.trigger()
    bench.shoot(Fault(Reason.GRAB_FAILED, ""))
    assert verdicts(bench) == [2, 2, 2, 2]


def test_one_faulty_nest_leaves_the_others_their_verdicts_but_not_on_a_master_tray():
    masters = {"parts": [{"name": "good", "verdict": "accept"}, {"name": "bad", "verdict": "reject"}]}
    result = tray_of(found(), found(BLURRED), found(), EMPTY)
    bench = armed_bench(**TRAY_RECIPE)
    bench.run_part(result)
    assert verdicts(bench) == [1, 2, 1, 4]
    assert [block.values[0] for block in bench.status.details[1:3]] == [1500, NOT_MEASURED]
    for master in (result, MIXED):
        bench = armed_bench(**TRAY_RECIPE, masters=masters)
        bench.readiness.masters.begin(STATION_ACTOR)
        bench.run_part(master)
        assert verdicts(bench) == [2, 2, 2, 2]
    assert bench.status.details[1].values[0] == 1100


def test_a_captured_tray_is_rejected_in_every_nest():
    bench = armed_bench(**TRAY_RECIPE)
    bench.readiness.begin_capture("new", bench.readiness.loaded_recipe)
    bench.trigger()
    bench.committed(bench.shoot())
    assert bench.shown == [(1, Verdict.REJECT, Reason.CAPTURED)] and verdicts(bench) == [2, 2, 2, 2]


def test_stops_count_positions_and_no_empty_nests():
    bench = armed_bench(**TRAY_RECIPE, stops={"rejects_in_a_row": 3})
    for _ in range(4):
        bench.run_part(tray_of(GOOD, EMPTY, EMPTY, EMPTY))
    bench.run_part(tray_of(GOOD, BAD, EMPTY, BAD))
    assert bench.status.ready
    bench.run_part(tray_of(BAD, GOOD, GOOD, GOOD))
    assert bench.status.fault == Reason.REJECTS_IN_A_ROW


def test_the_rework_limit_follows_a_serial_to_another_tray_and_else_the_nest_also_after_a_restart(tmp_path):
    def serial(text):
        return found(MENDABLE, text=text, is_serial=True)

    settings = TRAY_RECIPE | {"stops": {"max_reworks": 1}}
    bench = armed_bench(**settings)
    bench.run_part(tray_of(serial("a"), MENDABLE, GOOD, serial("b")), part_id=5)
    store = RecordStore(tmp_path / "records.sqlite")
    store.write(bench.records)
    restarted = armed_bench(**settings, verdicts=store.last_verdicts(10))
    store.close()
    for line in (bench, restarted):
        line.run_part(tray_of(serial("c"), MENDABLE, serial("a"), GOOD), part_id=6)
        assert verdicts(line) == [3, 3, 2, 1] and line.shown[0][1:] == (Verdict.REJECT, Reason.REWORK_LIMIT)
        line.run_part(tray_of(serial("d"), MENDABLE, MENDABLE, GOOD), part_id=5)
        assert verdicts(line) == [3, 2, 3, 1]


def test_a_single_part_is_known_by_its_serial_whatever_its_part_id():
    bench = armed_bench(stops={"max_reworks": 1})
    for part_id, text in ((1, "a"), (1, "b"), (2, "a")):
        bench.run_part(found(MENDABLE, text=text, is_serial=True), part_id)
    assert [record.sent for record in bench.records] == [Verdict.REWORK, Verdict.REWORK, Verdict.REJECT]
