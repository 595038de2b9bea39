import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import pytest

from station.prove.faults import FAULTS, KILL, InjectedFault
from station.prove.line_process import run_line_with_faults
from station.prove.proof import ProofPlan, run_proof
from station.prove.report import ProofReport
from station.prove.setups import STATION_SETUPS
from station.prove.violations import VIOLATION_KINDS
from station.sim.plc.function_block import SimulatedPlc
from tests.kit import station
from tests.scenarios import sabotage

WIRED, MODBUS, TRAYS = STATION_SETUPS
BY_NAME = {fault.name: fault for fault in FAULTS}
LIGHT_CUT = BY_NAME["light's power cut"]


def test_the_quick_proof_passes_with_every_kind_of_fault(tmp_path):
    done = station("prove", "--quick", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, result["failures"]) == (0, [])
    assert not any(result[kind] for kind in VIOLATION_KINDS) and result["positions"] > 100
    assert result["faults"].keys() == {KILL.name, *BY_NAME}
    assert result["parts"] >= 600 and result["faults_injected"] == 28
    assert "passed" in (tmp_path / result["report"]).read_text()


def test_a_long_plan_has_a_tenth_of_kills_and_follows_its_seed():
    plan = ProofPlan.draw(100_000, 1000, 4, 7, 50)
    names = Counter(fault.name for _, schedule in plan.schedules for fault in schedule)
    assert (names.total(), names[KILL.name]) == (1000, 100)
    assert plan == ProofPlan.draw(100_000, 1000, 4, 7, 50) != ProofPlan.draw(100_000, 1000, 4, 8, 50)


def test_a_plan_gives_each_station_only_the_faults_that_it_can_have():
    for stations in (1, 2, 3):
        plan = ProofPlan.draw(1000, 100, stations, 0, 50)
        needs = {(setup, fault.needs) for setup, schedule in plan.schedules for fault in schedule}
        assert not needs & {(MODBUS, "wire"), (TRAYS, "wire"), (TRAYS, "model"), (WIRED, "trays"), (MODBUS, "trays")}
        assert ((TRAYS, "trays") in needs) == (stations == 3)


async def frames_one_part_late(target):
    target.order("ace2", "delay_frames", target.belt.interval_ms)
    await asyncio.sleep(2.5)
    target.order("ace2", "delay_frames", 0)


async def kill_during_a_slow_write(target):
    target.order("pc", "begin", "disk_stalled", 5000)
    await asyncio.sleep(0.7)
    await KILL.inject(target)


async def light_cut_that_is_never_named(target):
    """The light is wrong for under 0.3 s, and a station that trusts it has nothing to say afterwards."""
    with suppress(TimeoutError):
        await asyncio.wait_for(LIGHT_CUT.inject(target), 0.8)


def old_blocks_without(check):
    async def inject(target):
        with patch.object(target.plc, check, lambda *_: True):
            await BY_NAME["old detail blocks"].inject(target)

    return InjectedFault(check, inject)


def misplaced_trays_by_check(folder):
    """One run, in which the PLC leaves out each of its checks of a detail block for a while."""
    schedule = [old_blocks_without(check) for check in ("_is_block_of", "_is_right_position", "_is_whole")]
    (outcome,) = run_proof(ProofPlan(10, 1, 50, [(TRAYS, schedule)]), folder, lambda count: None)
    trays = {each.part_id for each in outcome.violations if each.kind == "misplaced_values"}
    return {each.fault.name: trays.intersection(each.parts) for each in outcome.fault_outcomes}


def violations(folder, setup, schedule, body):
    plan = ProofPlan(20, 1, 50, [(setup, schedule)])
    try:
        report = ProofReport(plan, run_proof(plan, folder, lambda count: None, body), 0)
    finally:
        if body is not run_line_with_faults:
            sabotage.require_applied(folder)
    assert not report.as_json()["passed"]
    return report.as_json()


SCHEDULES = {
    sabotage.trusts_its_light: (MODBUS, [replace(LIGHT_CUT, inject=light_cut_that_is_never_named)] * 5),
    sabotage.keys_records_by_trigger_number: (MODBUS, [BY_NAME["counters wrapping"]] * 2),
    sabotage.takes_failed_buffers: (WIRED, [BY_NAME["failed buffers"]] * 2),
    sabotage.times_frames_by_arrival: (WIRED, [InjectedFault("late", frames_one_part_late)]),
    sabotage.accepts_before_the_commit: (MODBUS, [InjectedFault("kill", kill_during_a_slow_write)]),
    sabotage.stays_ready_and_records_no_rejects: (MODBUS, [BY_NAME["disk full"]]),
    sabotage.swaps_values_and_does_not_wait_for_a_rejected_tray: (
        TRAYS,
        [InjectedFault("kill", kill_during_a_slow_write)],
    ),
}


@pytest.fixture(scope="module")
def proofs(tmp_path_factory):
    """Two stations at a time, as in the quick proof. All have ended before any test goes on."""
    with ThreadPoolExecutor(2) as pool:
        return {misplaced_trays_by_check: pool.submit(misplaced_trays_by_check, tmp_path_factory.mktemp("proof"))} | {
            body: pool.submit(violations, tmp_path_factory.mktemp("proof"), *SCHEDULES[body], body)
            for body in SCHEDULES
        }


@pytest.mark.parametrize(
    ("body", "violation"),
    [
        (sabotage.takes_failed_buffers, "wrong_part"),
        (sabotage.times_frames_by_arrival, "wrong_accepts"),
        (sabotage.accepts_before_the_commit, "accepts_without_record"),
        (sabotage.keys_records_by_trigger_number, "accepts_without_record"),
        (sabotage.trusts_its_light, "wrong_part"),
        (sabotage.swaps_values_and_does_not_wait_for_a_rejected_tray, "misplaced_values"),
        (sabotage.swaps_values_and_does_not_wait_for_a_rejected_tray, "accepts_without_record"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_proof_fails_for_a_station_without_a_guard(proofs, body, violation):
    assert proofs[body].result()[violation] > 0


def test_the_proof_fails_for_a_station_that_hides_its_faults(proofs):
    result = proofs[sabotage.stays_ready_and_records_no_rejects].result()
    assert result["record_errors"] and "never shown store_failed" in result["failures"][-1]


def test_the_proof_finds_misplaced_values_for_each_check_of_a_detail_block_that_the_plc_leaves_out(proofs):
    trays = proofs[misplaced_trays_by_check].result()
    assert len(trays) == 3 and all(trays.values()), trays


def test_the_proof_fails_for_a_plc_that_does_not_check_the_time(tmp_path, monkeypatch):
    monkeypatch.setattr(SimulatedPlc, "_is_right_time", lambda *_: True)
    assert violations(tmp_path, MODBUS, [BY_NAME["delayed requests"]] * 3, run_line_with_faults)["wrong_part"] > 0
