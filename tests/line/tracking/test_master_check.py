from dataclasses import replace

import pytest

from station.domain.errors import Fault, InputError
from station.domain.plc_interface import Notice, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Defect, InspectionResult, Position, Verdict
from station.domain.status import PLC_ACTOR
from station.line.tracking.events import LightChecked
from station.line.tracking.readiness import ReleaseStatus
from station.recipe.loading import load_recipe
from tests.kit import view_of, write_recipe
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, armed_bench, loaded_recipe_of

PARTS = [{"name": "sound", "verdict": "accept"}, {"name": "pitted", "verdict": "reject", "class": "pit"}]
MASTERS = {"interval_minutes": 60, "parts": PARTS}
PITTED = replace(BAD, defects=(Defect("pit", 0.9, (0, 0, 2, 2), 4, 2),))
HOUR_S = 3600


def bench_with_masters(**setting):
    return armed_bench(**{"masters": MASTERS} | setting)


def check(bench, *results):
    bench.readiness.masters.begin(PLC_ACTOR)
    for result in results:
        bench.run_part(result)
    return bench


def restarted(bench, after_s=0):
    return bench_with_masters(memory=bench.memory, day=bench.day + bench.now / 1000 - 10 + after_s)


def test_an_empty_nest_neither_fails_a_good_master_nor_stands_in_for_a_bad_one():
    empty = InspectionResult(Verdict.REJECT, Reason.EMPTY_NEST)

    def passed(*parts):
        trays = [[Position(1, "a", (0, 0, 9, 9), empty), Position(2, "b", (9, 0, 9, 9), each)] for each in parts]
        bench = bench_with_masters(masters={"parts": [PARTS[0], {"name": "bad", "verdict": "reject"}]})
        return check(bench, *map(InspectionResult.of_positions, trays)).checks[-1][1]

    assert passed(GOOD, PITTED) == [True, True]
    assert passed(GOOD, GOOD) == passed(GOOD, empty) == [True, False]


def test_the_countdown_warns_and_then_drops_ready():
    bench = check(bench_with_masters(), GOOD, PITTED)
    seen = []
    for seconds in (0, 3239, 1, 359, 1):
        bench.now += 1000 * seconds
        seen.append((bench.status.check_in, bench.status.notice, bench.status.ready))
    soon = Notice.CHECK_SOON
    assert seen == [(3600, 0, 1), (361, 0, 1), (360, soon, 1), (1, soon, 1), (0, 0, 0)]
    assert bench.checks == [("passed", [True, True]), ("overdue", [])]


def test_a_trigger_just_after_the_interval_is_rejected_without_waiting_for_a_tick():
    bench = check(bench_with_masters(), GOOD, PITTED)
    bench.now += 1000 * HOUR_S
    bench.trigger()
    assert bench.shown[0] == (3, Verdict.REJECT, Reason.MASTERS_DUE)


@pytest.mark.parametrize(
    "result",
    [
        GOOD,
        MENDABLE,
        BAD,
        InspectionResult.from_fault(Fault(Reason.DARK, "")),
        replace(PITTED, reason=Reason.MODEL_FAILED),
    ],
)
def test_a_bad_master_passes_only_for_its_own_defect(result):
    bench = check(bench_with_masters(), GOOD, result)
    assert (bench.checks, bench.status.fault) == ([("failed", [True, False])], Reason.MASTERS_FAILED)
    assert {verdict for _, verdict, _ in bench.shown} == {record.sent for record in bench.records} == {Verdict.REJECT}


def test_a_master_is_no_proof_if_it_is_late_or_its_light_did_not_hold():
    bench = check(
        bench_with_masters(views=[view_of(lights=[{"controller": "ring", "channel": 1, "intensity": 50}])]),
        GOOD,
        PITTED,
    )
    bench.line.handle(LightChecked(*bench.confirmations[1], Fault(Reason.LIGHT_SETTING, "")))
    bench.now += 501
    assert (bench.status.fault, bench.checks) == (Reason.MASTERS_FAILED, [("failed", [False, False])])


def test_nothing_but_a_pass_ends_a_failure():
    bench = check(check(bench_with_masters(), GOOD, PITTED), BAD)
    bench.readiness.masters.end()
    bench.write(command_number=1, command=PlcCommand.RESET)
    check(bench, GOOD).readiness.masters.end()
    bench = restarted(bench)
    assert bench.status.fault == Reason.MASTERS_FAILED
    assert check(bench, GOOD, PITTED).status.ready


def test_an_early_check_that_is_cancelled_or_cut_off_leaves_one_due():
    bench = check(check(bench_with_masters(), GOOD, PITTED), GOOD)
    assert restarted(bench).status.state == StationState.MASTERS_DUE
    bench.readiness.masters.end()
    bench.trigger()
    assert bench.shown[0][1:] == (Verdict.REJECT, Reason.MASTERS_DUE), "it may be a master"
    assert bench.checks[-1] == ("cancelled", [True]) and restarted(bench).status.fault == Reason.MASTERS_DUE


def test_a_failure_stays_with_its_recipe_through_a_changeover_and_a_restart():
    bench = check(bench_with_masters(), GOOD, GOOD)
    bench.readiness.activate_recipe(loaded_recipe_of(8, masters=MASTERS), ReleaseStatus(), "changeover")
    assert bench.status.fault == Reason.MASTERS_DUE and check(bench, GOOD, PITTED).status.ready
    bench = bench_with_masters(memory=bench.memory, number=8)
    bench.readiness.activate_recipe(loaded_recipe_of(masters=MASTERS), ReleaseStatus(), "changeover")
    assert bench.status.fault == Reason.MASTERS_FAILED and "pitted" in bench.readiness.masters.status().failure
    assert restarted(check(bench, GOOD, PITTED)).status.ready


@pytest.mark.parametrize(("blocking_fault", "fault"), [(Reason.MASTERS_DUE, 0), (Reason.UNRELEASED, Reason.UNRELEASED)])
def test_a_pass_ends_a_suspended_release_with_its_last_result_and_no_other_fault(blocking_fault, fault):
    bench = check(
        bench_with_masters(release_status=ReleaseStatus(blocking_fault=Fault(blocking_fault, ""))), GOOD, PITTED
    )
    assert (bench.status.fault, bench.status.ready) == (fault, not fault)


@pytest.mark.parametrize(("after_s", "left"), [(600, 1200), (1800, 0), (-60, 0)])
def test_time_counts_while_the_station_is_down_and_a_clock_set_back_makes_a_check_due(after_s, left):
    bench = check(bench_with_masters(), GOOD, PITTED)
    bench.now += 1800_000
    assert bench.status.ready
    assert restarted(bench, after_s).status.check_in == left


@pytest.mark.parametrize(("step_s", "left"), [(-(10**6), HOUR_S), (600, 3000), (10**6, 0)])
def test_a_jump_of_the_clock_never_delays_a_check(step_s, left):
    bench = check(bench_with_masters(), GOOD, PITTED)
    bench.day += step_s
    assert bench.status.check_in == restarted(bench).status.check_in == left


def test_a_check_is_no_longer_valid_after_a_changeover_and_back():
    bench = check(bench_with_masters(), GOOD, PITTED)
    for loaded_recipe, ready in [
        (loaded_recipe_of(masters=MASTERS), 1),
        (loaded_recipe_of(8), 1),
        (loaded_recipe_of(masters=MASTERS), 0),
    ]:
        bench.write(command_number=bench.block.command_number + 1, command=PlcCommand.CHANGE_RECIPE)
        bench.end_change(loaded_recipe)
        assert bench.status.ready == ready


def test_masters_count_towards_no_stop_and_no_rework_limit():
    parts = [PARTS[0], {"name": "burred", "verdict": "rework"}]
    bench = bench_with_masters(
        masters={"parts": parts}, stops={"rejects_in_a_row": 2, "max_reworks": 1}, verdicts=[(99, 3)]
    )
    check(check(bench, GOOD, MENDABLE), GOOD, MENDABLE).run_part(MENDABLE)
    assert bench.status.ready and bench.shown[0][2] == Reason.REWORK_LIMIT, "nor did the good one clear that ID's count"


def test_a_trigger_that_is_rejected_at_once_or_comes_after_the_last_master_is_no_master():
    bench = check(bench_with_masters())
    bench.line.set_condition("camera", Fault(Reason.CAMERA_LOST, ""))
    bench.trigger()
    bench.line.set_condition("camera", None)
    for _ in range(3):
        bench.trigger()
    for result in (GOOD, PITTED, GOOD):
        number = bench.shoot()
        bench.inspected(number, result)
        bench.committed(number)
    assert bench.checks == [("passed", [True, True])] and bench.shown[0] == (4, Verdict.REJECT, Reason.MASTER)


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        (PARTS[:1], "a good master and a bad one"),
        ([*PARTS, PARTS[0]], "two masters are named"),
        ([PARTS[0], PARTS[1] | {"class": "pitt"}], "no model of the recipe has a class 'pitt'"),
    ],
)
def test_masters_that_could_prove_nothing_are_refused(tmp_path, parts, problem):
    with pytest.raises(InputError, match=problem):
        load_recipe(write_recipe(tmp_path, masters={"parts": parts}))
