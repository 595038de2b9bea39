import pytest

from station.domain.errors import Fault
from station.domain.frame import CameraFrames
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.tracking.events import WiredFramesCaptured
from station.store.records.entries import RecordGap
from tests.line.tracking.bench import Bench


@pytest.fixture
def bench():
    bench = Bench(wired=["main"])
    bench.write(run=1)
    bench.now += 100
    return bench


def frame(bench, count, age=0, fault=None):
    at_ms = bench.now - age
    bench.line.handle(WiredFramesCaptured(CameraFrames("main", at_ms, at_ms, {"top": count}, fault, count)))


def inspected(bench):
    return [(part.identity.trigger, frames["top"]) for part, frames in bench.inspections]


def test_a_lost_frame_rejects_its_part_and_shifts_no_other(bench):
    for count in (65535, None, 1):
        bench.trigger()
        if count is not None:
            frame(bench, count)
        bench.now += 100
    assert inspected(bench) == [(1, 65535), (3, 1)]
    bench.now += 310
    assert (2, Verdict.REJECT, Reason.FRAME_MISSING) in bench.shown


def test_frames_may_come_before_or_long_after_the_plcs_block(bench):
    frame(bench, 7)
    for _ in range(3):
        bench.now += 30
        bench.trigger()
        bench.now += 70
    frame(bench, 8, age=200)
    frame(bench, 9, age=100)
    assert inspected(bench) == [(1, 7), (2, 8), (3, 9)]


@pytest.mark.parametrize("next_count", [2, 4], ids=["missed", "stray"])
def test_counts_that_disagree_disarm_the_station(bench, next_count):
    bench.trigger()
    frame(bench, 1)
    bench.now += 100
    bench.trigger()
    bench.now += 100
    bench.trigger()
    frame(bench, next_count)
    assert (bench.status.run, bench.status.state, bench.status.fault) == (
        0,
        StationState.UNARMED,
        Reason.COUNT_IN_DOUBT,
    )
    assert inspected(bench) == [(1, 1)]
    bench.write(run=2, trigger=0)
    assert (bench.status.ready, bench.status.fault) == (1, 0)


def test_an_edge_that_nobody_announces_is_a_gap(bench):
    frame(bench, 1)
    bench.now += 41
    bench.line.tick()
    assert [entry.count for entry in bench.entries if isinstance(entry, RecordGap)] == [1]


def test_a_frame_from_before_the_light_came_back_is_not_inspected(bench):
    bench.line.set_condition("light", Fault(Reason.LIGHT_LOST, ""))
    frame(bench, 1)
    bench.now += 10
    bench.line.set_condition("light", None)
    bench.trigger()
    assert bench.shown == [(1, Verdict.REJECT, Reason.NOT_READY)]


def test_a_stray_edge_just_before_the_true_one_disarms_the_station(bench):
    frame(bench, 1, age=15)
    bench.trigger()
    frame(bench, 2, age=1)
    assert (bench.status.run, bench.status.fault) == (0, Reason.COUNT_IN_DOUBT)
