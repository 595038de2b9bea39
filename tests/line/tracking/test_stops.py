from station.domain.errors import Fault
from station.domain.plc_interface import PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.store.records.entries import RetainedState
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, armed_bench


def test_rejects_in_a_row_stop_the_line_until_a_reset_even_across_a_restart():
    bench = armed_bench(stops={"rejects_in_a_row": 3})
    for result in (BAD, BAD, GOOD, BAD, BAD, BAD):
        assert bench.status.ready
        bench.run_part(result)
    bench.trigger()
    assert bench.shown[0] == (7, Verdict.REJECT, Reason.REJECTS_IN_A_ROW)

    bench = armed_bench(
        stops={"rejects_in_a_row": 3}, memory=[e for e in bench.entries if isinstance(e, RetainedState)][-1]
    )
    assert (bench.status.state, bench.status.ready, bench.status.fault) == (
        StationState.STOPPED,
        0,
        Reason.REJECTS_IN_A_ROW,
    )
    bench.write(command_number=1, command=PlcCommand.RESET)
    bench.run_part(BAD)
    assert bench.status.ready


def test_a_reject_rate_stops_the_line_only_within_its_window():
    bench = armed_bench(stops={"reject_rate": {"percent": 20, "parts": 10}})
    for result in [BAD, BAD, *[GOOD] * 8, BAD, BAD, GOOD]:
        bench.run_part(result)
    assert bench.status.ready
    bench.run_part(BAD)
    assert bench.status.fault == Reason.REJECT_RATE


def test_a_lost_camera_latches_no_stop():
    bench = armed_bench(stops={"rejects_in_a_row": 2})
    bench.line.set_condition("camera", Fault(Reason.CAMERA_LOST, ""))
    for _ in range(3):
        bench.trigger()
    bench.line.set_condition("camera", None)
    assert bench.status.ready


def test_one_part_goes_to_rework_only_so_often():
    bench = armed_bench(
        stops={"max_reworks": 2}, verdicts=[(5, Verdict.REWORK), (6, Verdict.REWORK), (6, Verdict.ACCEPT)]
    )
    for part_id in (5, 5, 5, 6, 6):
        bench.run_part(MENDABLE, part_id)
    limit = Reason.REWORK_LIMIT
    assert [record.sent_reason for record in bench.records] == [Reason.DEFECT, limit, limit, *[Reason.DEFECT] * 2]
