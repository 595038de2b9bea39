"""Reading the status, and commands that come while the station is unarmed."""

import pytest

from station.domain.plc_interface import CommandOutcome, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.store.records.entries import RetainedState
from tests.line.tracking.bench import GOOD, Bench, armed_bench
from tests.plc.twins import Twins

SWITCH = {"command_number": 1, "command": PlcCommand.CHANGE_RECIPE, "argument": 8}


def test_reading_the_status_changes_nothing_and_the_next_write_ends_a_late_part():
    bench = armed_bench()
    bench.trigger()
    bench.now += 501
    entries = list(bench.entries)
    assert not bench.line.status().results and bench.entries == entries
    bench.write()
    assert [result.reason for result in bench.line.status().results] == [Reason.FRAME_MISSING]


@pytest.mark.parametrize(("delay_ms", "verdict"), [(500, Verdict.ACCEPT), (501, Verdict.REJECT)])
def test_no_accept_is_sent_after_its_deadline_even_if_nothing_has_checked_the_time(delay_ms, verdict):
    bench = armed_bench()
    bench.trigger()
    bench.inspected(number := bench.shoot(), GOOD)
    bench.now += delay_ms
    bench.committed(number)
    assert [result.verdict for result in bench.line.status().results] == [verdict]


@pytest.mark.parametrize("run", [0, 5])
def test_a_command_to_an_unarmed_station_fails_and_is_not_run_after_arming(run, caplog):
    bench = Bench(RetainedState(run=5))
    bench.write(run=run)
    bench.write(**SWITCH)
    status = bench.status
    assert (status.command_number, status.outcome, status.fault) == (1, CommandOutcome.FAILED, Reason.NOT_READY)
    assert status.state == StationState.UNARMED and "command 1 failed, because the station was unarmed" in caplog.text
    bench.write(run=6)
    bench.write()
    assert (bench.status.outcome, bench.status.fault, bench.status.ready) == (CommandOutcome.FAILED, 0, 1)
    assert bench.changes == []
    bench.write(command_number=2)
    assert (bench.status.outcome, bench.changes) == (CommandOutcome.BUSY, [8])


def test_a_command_in_the_block_that_arms_fails():
    bench = armed_bench()
    bench.write(run=2, **SWITCH)
    assert (bench.status.outcome, bench.status.ready, bench.changes) == (CommandOutcome.FAILED, 1, [])


def test_a_plc_that_clears_its_command_registers_sees_no_failure():
    bench = Bench()
    bench.write()
    bench.write(**SWITCH)
    bench.write(command_number=0, command=PlcCommand.NONE)
    assert (bench.status.outcome, bench.status.fault) == (CommandOutcome.NONE, 0)


@pytest.mark.parametrize("run", [5, 6])
def test_a_command_from_before_a_restart_is_never_run_and_has_no_outcome(run):
    """It may have been carried out before the restart, so "failed" could be wrong."""
    bench = Bench(RetainedState(run=5))
    for fields in ({"run": run} | SWITCH, {}, {"run": 7}, {}):
        bench.write(**fields)
        assert (bench.status.command_number, bench.status.outcome, bench.status.fault) == (1, CommandOutcome.NONE, 0)
    assert bench.changes == []


@pytest.mark.parametrize("writes_before_the_command", [0, 1])
def test_the_function_block_reports_a_command_that_meets_a_restart_as_failed(writes_before_the_command):
    def exchange(command=None):
        bench.now += 10
        twins.scan(int(bench.now), status, command=command)
        bench.line.take_block(twins.plc.block(int(bench.now)))
        return bench.line.status()

    twins, bench = Twins(40, 200), Bench()
    status = bench.status
    for _ in range(5):
        status = exchange()
    now, bench = bench.now, Bench(bench.memory)
    bench.now = now
    for _ in range(writes_before_the_command):
        exchange()
    status = exchange((PlcCommand.CHANGE_RECIPE, 8))
    assert twins.plc.outcome == CommandOutcome.BUSY
    for _ in range(120):
        status = exchange()
    assert (twins.block["CommandOutcome"], twins.block["Ready"], twins.block["Fault"]) == (3, True, False)
    assert twins.plc.outcome == CommandOutcome.FAILED and bench.changes == []
    exchange((PlcCommand.CHANGE_RECIPE, 8))
    assert bench.changes == [8]
