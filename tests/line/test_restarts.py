"""Neither a restart nor a restore lets a stopped line run."""

from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies as st

from station.config.station_file import StationContext
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import ImageMetrics, Verdict
from station.line.tracking.drift import DRIFT_PARTS_IN_A_ROW
from station.line.tracking.readiness import ReleaseStatus
from station.line.tracking.stops import parts_needed_for_stops
from station.operations.production import line
from station.recipe.drift_limits import DriftLimit
from station.store.records.record_store import RecordStore
from tests.line.commands.test_calibration import MASTERS
from tests.line.running import BAD, OPERATOR, running, write_station
from tests.line.tracking import bench as benches
from tests.line.tracking.bench import armed_bench
from tests.store.backup.test_backup import spare_of

STOPS = {"rejects_in_a_row": 3, "reject_rate": {"percent": 50, "parts": 8}}
LOST = replace(benches.BAD, reason=Reason.MODEL_FAILED)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from([benches.GOOD, benches.BAD, benches.BAD, LOST, "reset", "restart"]), max_size=30, min_size=15
    )
)
def test_a_line_that_restarts_stops_at_the_same_parts_as_one_that_does_not(tmp_path_factory, events):
    file = tmp_path_factory.mktemp("records") / "records.sqlite"
    steady, restarted = armed_bench(stops=STOPS), armed_bench(stops=STOPS)
    for event in events:
        if event == "restart":
            store = RecordStore(file)
            store.write(restarted.entries)
            counted = store.counted_parts(parts_needed_for_stops(steady.readiness.loaded_recipe.recipe.stops))
            restarted = armed_bench(stops=STOPS, memory=store.retained_state(), counted=counted)
            store.close()
        else:
            for bench in (steady, restarted):
                if event == "reset":
                    bench.readiness.reset()
                elif bench.status.ready:
                    bench.run_part(event)
        assert restarted.status.fault == steady.status.fault


def test_a_restart_with_another_version_begins_the_counts_again():
    memory, counted = armed_bench(stops=STOPS).memory, [(Verdict.REJECT, Reason.DEFECT)] * 2
    bench = armed_bench(stops={"rejects_in_a_row": 2}, memory=memory, counted=counted)
    assert bench.status.ready and bench.memory.count_number > memory.count_number


def test_a_restart_keeps_the_parts_that_have_drifted():
    limit = DriftLimit(
        view="top", region="face", measure="brightness", nominal=100, spread=1, parts=99, odd=2, high=120
    )
    bright, release_status = (
        replace(benches.GOOD, image_metrics=(ImageMetrics("top", "face", 130, 5, 0, 0),)),
        ReleaseStatus(limits=(limit,)),
    )
    bench = armed_bench(release_status=release_status)
    for _ in range(DRIFT_PARTS_IN_A_ROW - 1):
        bench.now += 61_000
        bench.write()
        bench.run_part(bright)
    for limits, fault in (((limit.model_copy(update={"high": 121}),), 0), ((limit,), Reason.DRIFT)):
        again = armed_bench(release_status=ReleaseStatus(limits=limits), memory=bench.memory)
        again.run_part(bright)
        assert (again.status.fault or 0) == fault
    again.readiness.reset()
    again = armed_bench(release_status=release_status, memory=again.memory)
    again.run_part(bright)
    assert again.status.ready


def test_the_line_counts_on_after_a_crash_and_after_a_stop(tmp_path):
    context = write_station(tmp_path, stops={"rejects_in_a_row": 3})
    for crash, state in ((True, StationState.READY), (False, StationState.READY), (False, StationState.STOPPED)):
        with running(context, crash=crash) as rig:
            assert rig.part(BAD) == (Verdict.REJECT, Reason.DEFECT) and rig.status.state == state


def test_a_restored_line_waits_for_a_reset_even_if_it_had_never_run(tmp_path):
    with running(spare := spare_of(write_station(tmp_path / "line").folder)) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.RECIPE_DIFFERS) and "restored" in rig.status.fault_detail
        assert line.reset_line(spare, OPERATOR).ready


@pytest.mark.parametrize("reset_first", [False, True])
def test_a_restored_line_with_masters_waits_for_a_good_check(tmp_path, reset_first):
    def check(context):
        line.begin_master_check(context, OPERATOR)
        rig.part(), rig.part(BAD)
        return rig.status.ready

    with running(context := write_station(tmp_path / "line", masters=MASTERS)) as rig:
        assert check(context)
    with running(spare := spare_of(context.folder)) as rig:
        assert rig.status.state == StationState.STOPPED
        if reset_first:
            assert line.reset_line(spare, OPERATOR).state == StationState.MASTERS_DUE
        assert check(spare)
    with running(StationContext.load(spare.folder)) as rig:
        assert rig.status.ready
