import pytest

from station.domain.errors import Fault
from station.domain.plc_interface import CommandOutcome, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.tracking.events import LightChecked
from station.line.tracking.part_tracker import MAX_PARTS_IN_PROGRESS
from station.store.records.entries import RecordGap, RetainedState
from tests.kit import view_of
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, Bench, loaded_recipe_of


@pytest.fixture
def bench():
    bench = Bench()
    bench.write(run=1)
    return bench


@pytest.mark.parametrize("result", [GOOD, MENDABLE])
def test_only_a_reject_is_shown_before_its_record_is_committed(bench, result):
    bench.trigger()
    number = bench.shoot()
    bench.inspected(number, result)
    assert bench.shown == []
    bench.committed(number)
    bench.trigger()
    bench.inspected(bench.shoot(), BAD)
    assert bench.shown == [(2, Verdict.REJECT, Reason.DEFECT), (1, result.verdict, result.reason)]


@pytest.mark.parametrize("slow", ["inspection", "disk"])
def test_a_late_accept_is_a_reject_and_the_record_has_both(bench, slow):
    bench.trigger()
    number = bench.shoot()
    bench.now += 501 * (slow == "inspection")
    bench.line.tick()
    bench.inspected(number, GOOD)
    bench.now += 501 * (slow == "disk")
    bench.committed(number)
    assert bench.shown == [(1, Verdict.REJECT, Reason.DEADLINE)]
    (record,) = bench.records
    assert (record.result, record.sent, record.sent_reason) == (GOOD, Verdict.REJECT, Reason.DEADLINE)


def test_a_new_run_drops_the_parts_in_progress(bench):
    bench.run_part(GOOD)
    bench.trigger()
    old = bench.shoot()
    bench.write(run=2, trigger=0)
    bench.trigger()
    bench.inspected(old, GOOD)
    bench.committed(old)
    assert (bench.status.run, bench.shown) == (2, [])
    assert (bench.records[1].sent, bench.records[1].sent_reason) == (Verdict.NONE, Reason.RUN_ENDED)


def test_after_a_restart_the_old_run_is_not_echoed():
    bench = Bench(RetainedState(run=5))
    bench.write(run=5)
    bench.trigger()
    assert (bench.status.run, bench.status.ready, bench.exposures) == (0, 0, [])
    assert [entry.count for entry in bench.entries if isinstance(entry, RecordGap)] == [1]
    bench.write(run=6)
    assert (bench.status.run, bench.status.ready, bench.exposures) == (6, 1, [])


def test_repeated_and_delayed_writes_trigger_nothing(bench):
    bench.write(trigger=1, clock=2**32 - 10)
    assert not bench.exposures
    bench.now += 1001
    for trigger, clock in ((1, 2**32 - 10), (1, 2**32 - 10), (2, 5), (1, 2**32 - 10), (2, 6)):
        bench.write(trigger=trigger, clock=clock)
    assert [part.identity.trigger for part, _ in bench.exposures] == [1, 2]


def test_trigger_numbers_wrap_and_a_jump_is_a_gap(bench):
    bench.write(run=2, trigger=65535)
    bench.trigger()
    bench.write(trigger=3)
    assert [part.identity.trigger for part, _ in bench.exposures] == [0, 3]
    assert [entry.count for entry in bench.entries if isinstance(entry, RecordGap)] == [2]


def test_the_last_eight_results_are_shown_newest_first(bench):
    for part_id in range(10):
        bench.run_part(GOOD, part_id)
    assert [result.part_id for result in bench.status.results] == [9, 8, 7, 6, 5, 4, 3, 2]


def test_surplus_parts_are_rejected_and_recorded(bench):
    for _ in range(MAX_PARTS_IN_PROGRESS + 2):
        bench.trigger()
    assert len(bench.exposures) == MAX_PARTS_IN_PROGRESS
    assert [record.sent_reason for record in bench.records] == [Reason.OVERLOAD] * 2


def test_a_fault_drops_ready_and_gives_its_reason_to_each_part(bench):
    bench.line.set_condition("camera", Fault(Reason.CAMERA_LOST, "gone"))
    bench.trigger()
    assert (bench.status.state, bench.status.ready, bench.status.fault) == (StationState.FAULT, 0, Reason.CAMERA_LOST)
    assert bench.shown == [(1, Verdict.REJECT, Reason.CAMERA_LOST)]
    bench.line.set_condition("camera", None)
    assert bench.status.ready


def test_the_heartbeat_stops_while_inspection_hangs(bench):
    before = bench.status.heartbeat
    bench.line.set_condition("watchdog", Fault(Reason.HUNG, "stuck"))
    bench.now += 500
    assert bench.status.heartbeat == before
    bench.line.set_condition("watchdog", None)
    assert bench.status.heartbeat != before


@pytest.mark.parametrize(("delay", "reason"), [(101, Reason.SHOT_TOO_LATE), (None, Reason.FRAME_MISSING)])
def test_a_late_or_missing_view_rejects(delay, reason):
    bench = Bench(views=[view_of(), view_of(name="side", camera="other")])
    bench.write(run=1)
    bench.trigger()
    bench.shoot()
    bench.now += delay or 501
    if delay:
        bench.shoot()
    assert (bench.shown, bench.inspections) == ([(1, Verdict.REJECT, reason)], [])


@pytest.mark.parametrize(
    ("new", "outcome", "number"), [(loaded_recipe_of(8), CommandOutcome.DONE, 8), (None, CommandOutcome.FAILED, 7)]
)
def test_a_recipe_changes_between_parts(bench, new, outcome, number):
    bench.trigger()
    bench.write(command_number=1, command=PlcCommand.CHANGE_RECIPE, argument=8)
    bench.write()
    assert (bench.changes, bench.status.ready, bench.status.outcome) == ([8], 0, CommandOutcome.BUSY)
    bench.trigger()
    bench.inspected(bench.shoot(), BAD)
    bench.end_change(new)
    assert [(r.reason, r.recipe) for r in bench.status.results] == [(Reason.DEFECT, 7), (Reason.NOT_READY, 7)]
    assert (bench.status.ready, bench.status.outcome, bench.status.recipe) == (1, outcome, number)


def test_an_old_request_does_nothing_even_after_a_pause(bench):
    bench.write(clock=100, trigger=1, command_number=1, command=PlcCommand.CHANGE_RECIPE)
    old = bench.block
    bench.end_change(None)
    bench.write(clock=200, trigger=2, command_number=2, command=PlcCommand.NONE)
    bench.now += 1200
    assert not bench.line.take_block(old)
    assert bench.write(clock=5, trigger=3), "a PLC whose clock went back"
    assert ([part.identity.trigger for part, _ in bench.exposures], bench.changes) == ([1, 2, 3], [0])


def test_a_second_shot_after_the_next_trigger_rejects_whatever_the_span():
    bench = Bench(views=[view_of(), view_of(name="side", camera="other")])
    bench.write(run=1)
    bench.trigger()
    bench.shoot()
    bench.now += 50
    bench.trigger()
    bench.now += 10
    bench.shoot()
    assert bench.shown == [(1, Verdict.REJECT, Reason.SHOT_TOO_LATE)]


@pytest.mark.parametrize("fault", [None, Fault(Reason.LIGHT_SETTING, "")])
def test_an_accept_waits_for_the_light_to_be_read_back(fault):
    bench = Bench(views=[view_of(lights=[{"controller": "ring", "channel": 1, "intensity": 50}])])
    bench.write(run=1)
    bench.run_part(GOOD)
    assert bench.shown == []
    bench.line.handle(LightChecked(*bench.confirmations[0], fault))
    assert bench.shown[0][1] == bench.records[0].sent == (Verdict.REJECT if fault else Verdict.ACCEPT)


def test_exposed_goes_up_in_order_under_overload(bench):
    for _ in range(MAX_PARTS_IN_PROGRESS + 2):
        bench.trigger()
    shown = []
    while bench.exposures:
        shown.append(bench.status.exposed)
        bench.shoot()
    assert [*shown, bench.status.exposed] == [*range(MAX_PARTS_IN_PROGRESS), MAX_PARTS_IN_PROGRESS + 2]
