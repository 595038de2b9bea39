"""Single jobs: parts that no PLC announces."""

import random
from contextlib import suppress

import pytest

from station.domain.errors import Fault, OperationError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.domain.status import STATION_ACTOR
from station.line.commands.jobs import StartJob
from station.line.tracking.readiness import ReleaseStatus
from station.store.records.entries import RetainedState
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, Bench
from tests.line.tracking.world import World

MASTERS = {"interval_minutes": 60, "parts": [{"name": name, "verdict": name} for name in ("accept", "reject")]}


def run_job(bench, result, **job):
    number = bench.line.jobs.start(StartJob(**job))
    bench.shoot()
    bench.inspected(number, result)
    bench.committed(number)
    return bench.records[-1]


def refusal(bench, **job):
    before = len(bench.exposures), len(bench.records)
    with pytest.raises(OperationError) as refused:
        bench.line.jobs.start(StartJob(**job))
    assert (len(bench.exposures), len(bench.records)) == before
    return refused.value.code


@pytest.mark.parametrize(
    ("part", "part_id"),
    [("4711", 4711), ("SN-1", 0), ("007", 0), ("4294967296", 0), ("\N{FULLWIDTH DIGIT ONE}", 0), ("", 0)],
)
def test_a_job_is_recorded_with_its_part_and_never_shown_to_the_plc(part, part_id):
    bench = Bench()
    before = bench.status
    record = run_job(bench, GOOD, part=part)
    assert (record.run, record.part_id, record.serial, record.sent) == (0, part_id, part, Verdict.ACCEPT)
    assert bench.status == before


@pytest.mark.parametrize("part", ["x" * 41, "a\nb", "\x1b[2J"])
def test_a_part_id_that_no_record_should_hold_is_refused(part):
    with pytest.raises(OperationError):
        StartJob(part=part)


def test_a_job_runs_until_its_accept_is_on_the_disk_and_is_rejected_if_that_is_late():
    bench = Bench()
    number = bench.line.jobs.start(StartJob())
    bench.shoot()
    bench.inspected(number, GOOD)
    assert bench.line.jobs.is_running and refusal(bench) == "busy"
    bench.now += 60_000
    bench.committed(number)
    assert not bench.line.jobs.is_running
    assert [(each.sent, each.sent_reason) for each in bench.records] == [(Verdict.REJECT, Reason.DEADLINE)]


def test_no_job_starts_while_a_plc_is_armed_or_about_to_arm_again():
    bench = Bench(RetainedState(run=5))
    bench.write(run=5)
    assert not bench.status.run and refusal(bench) == "armed"
    bench.write(run=6)
    bench.now += 60_000
    assert refusal(bench) == "armed"
    bench.write(run=0)
    assert run_job(bench, GOOD).sent == Verdict.ACCEPT


def test_no_job_fires_a_wired_camera():
    assert refusal(Bench(wired=["main"])) == "wired"


@pytest.mark.parametrize(
    "block",
    [
        lambda bench: bench.readiness.hold("maintenance1"),
        lambda bench: bench.readiness.stop(Reason.DRIFT, "drifted"),
        lambda bench: bench.readiness.begin_pause(),
        lambda bench: bench.line.set_condition("records", Fault(Reason.STORE_FAILED, "full")),
        lambda bench: bench.readiness.activate_recipe(
            bench.readiness.loaded_recipe, ReleaseStatus(blocking_fault=Fault(Reason.UNRELEASED, "")), "changeover"
        ),
    ],
)
def test_what_blocks_a_trigger_blocks_a_job(block):
    block(bench := Bench())
    assert refusal(bench) == "not_ready"


def test_a_job_for_another_recipe_or_version_is_refused():
    bench = Bench()
    assert refusal(bench, recipe="recipe8") == refusal(bench, recipe="recipe7", recipe_version="old") == "other_recipe"
    assert (
        run_job(bench, GOOD, recipe="recipe7", recipe_version=bench.readiness.loaded_recipe.version).sent
        == Verdict.ACCEPT
    )


def test_only_a_job_that_says_so_feeds_a_master():
    bench = Bench(masters=MASTERS)
    assert refusal(bench) == refusal(bench, master=True) == "not_ready"
    bench.readiness.masters.begin(STATION_ACTOR)
    assert refusal(bench) == "not_ready"
    record = run_job(bench, GOOD, master=True)
    run_job(bench, BAD, master=True)
    assert (record.purpose, record.sent, bench.checks) == ("master", Verdict.REJECT, [("passed", [True, True])])
    assert refusal(bench, master=True) == "not_ready"
    assert run_job(bench, GOOD).sent == Verdict.ACCEPT


def test_jobs_count_towards_the_rework_limit_and_the_stops():
    bench = Bench(stops={"max_reworks": 1, "rejects_in_a_row": 2})
    assert [run_job(bench, MENDABLE, part="9").sent for _ in range(2)] == [Verdict.REWORK, Verdict.REJECT]
    run_job(bench, BAD)
    assert refusal(bench) == "not_ready"


@pytest.mark.parametrize("steps_done", range(3))
def test_a_plc_that_arms_in_mid_job_ends_it_and_sees_nothing_of_it(steps_done):
    bench = Bench()
    number = bench.line.jobs.start(StartJob(part="99"))
    steps = [bench.shoot, lambda: bench.inspected(number, GOOD), lambda: bench.committed(number)]
    for step in steps[:steps_done]:
        step()
    bench.write(run=1)
    bench.trigger(99)
    for step in steps[steps_done:]:
        step()
    assert bench.status.ready and (bench.shown, bench.status.exposed) == ([], 0)
    bench.inspected(bench.shoot(), BAD)
    assert bench.shown == [(1, Verdict.REJECT, Reason.DEFECT)]
    assert (bench.records[0].sent, bench.records[0].sent_reason) == (Verdict.NONE, Reason.RUN_ENDED)


@pytest.mark.parametrize("steps_done", range(3))
def test_an_aborted_job_is_never_accepted(steps_done):
    bench = Bench()
    number = bench.line.jobs.start(StartJob(meas_id="m1"))
    steps = [bench.shoot, lambda: bench.inspected(number, GOOD), lambda: bench.committed(number)]
    steps.insert(steps_done, lambda: bench.line.jobs.end(abort=True))
    for step in steps:
        step()
    assert [(each.sent, each.meas_id) for each in bench.records] == [(Verdict.NONE, "m1")]
    assert run_job(bench, GOOD).sent == Verdict.ACCEPT


@pytest.mark.parametrize("seed", range(5))
def test_a_client_that_keeps_asking_changes_no_gate(seed):
    def gates(asking):
        world, chance, jobs = World(), random.Random(seed), 0
        for _ in range(12):
            chance.choice([world.restart_station, lambda: world.restart_plc(0), lambda: None])()
            for _ in range(chance.randrange(40, 300)):
                with suppress(OperationError):
                    jobs += bool(asking and world.line.jobs.start(StartJob(part=str(world.now // 100 % 2**32))))
                world.run(5)
        assert not world.harms and bool(jobs) == asking
        return [(part.part_id, part.gate) for part in world.gated]

    assert gates(asking=True) == gates(asking=False)
