"""Each rule of the PLC's side, on the simulated PLC alone and again with the function block beside it."""

import pytest

from station.domain.plc_interface import CLOCK_RANGE, CommandOutcome, PlcCommand
from station.domain.result import Verdict
from station.sim.plc.function_block import QUEUE_SIZE, PlcRejectCause
from tests.plc.twins import Twins
from tests.sim.plc.belt import STATION_AHEAD, STEP, TRAVEL, Belt, W

ACCEPTED = (Verdict.ACCEPT, None)


def refused(refusal):
    return Verdict.REJECT, refusal


class TwinBelt(Belt):
    def build(self, travel, run, rework):
        self.twins = Twins(W, travel, run, rework)
        return self.twins.plc

    def scan(self, part, command, interrupted):
        self.arrived += self.twins.scan(self.now, self.image, part, command, interrupted)


@pytest.fixture(params=[Belt, TwinBelt], ids=["simulated", "block"])
def make(request):
    return request.param


@pytest.fixture
def belt(make):
    return make()


@pytest.mark.parametrize("now", [10_000, CLOCK_RANGE - 45, CLOCK_RANGE - STATION_AHEAD - 45, 2**31 - 45])
def test_an_accept_opens_the_gate_for_w_after_the_travel_time(make, now):
    belt = make(now)
    due = belt.now + STEP + TRAVEL
    belt.answer(belt.feed())
    assert belt.settle() == [ACCEPTED]
    assert (belt.accepting, belt.reworking) == (list(range(due, due + W, STEP)), [])


@pytest.mark.parametrize("rework", [0, TRAVEL + 100])
def test_rework_opens_only_the_rework_gate(make, rework):
    belt = make(rework=rework)
    due = belt.now + STEP + (rework or TRAVEL)
    belt.answer(belt.feed(), verdict=Verdict.REWORK)
    belt.wait(100)
    assert belt.settle() == [(Verdict.REWORK, None)]
    assert (belt.accepting, belt.reworking) == ([], list(range(due, due + W, STEP)))


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"verdict": Verdict.REJECT}, None),
        ({"verdict": 0}, PlcRejectCause.NO_RESULT),
        ({"verdict": 4}, PlcRejectCause.NO_RESULT),
        ({"trigger": 2}, PlcRejectCause.NO_RESULT),
        ({"part_id": 99 + 2**16}, PlcRejectCause.WRONG_PART),
        ({"recipe": 8}, PlcRejectCause.WRONG_RECIPE),
        ({"lag": -6}, PlcRejectCause.WRONG_TIME),
        ({"lag": W + 1}, PlcRejectCause.WRONG_TIME),
    ],
)
def test_anything_but_the_parts_own_accept_leaves_the_gates_shut(belt, changes, refusal):
    belt.answer(belt.feed(), **changes)
    assert belt.settle() == [refused(refusal)]
    assert belt.accepting == belt.reworking == []
    assert belt.plc.refusals == ({refusal: 1} if refusal else {})


@pytest.mark.parametrize("lag", [-5, W])
def test_the_ends_of_the_exposures_window_count(belt, lag):
    belt.answer(belt.feed(), lag=lag)
    assert belt.settle() == [ACCEPTED]


def test_an_early_exposure_does_not_become_right_as_its_block_ages(belt):
    belt.answer(belt.feed(), lag=-20)
    belt.step()
    belt.linked = False
    assert belt.settle() == [refused(PlcRejectCause.WRONG_TIME)]


def test_a_second_result_does_not_overturn_the_first(belt):
    result = belt.feed()
    belt.answer(result, verdict=Verdict.REJECT)
    belt.step()
    belt.answer(result)
    assert belt.settle() == [refused(None)]


@pytest.mark.parametrize(("after", "end"), [(TRAVEL - STEP, ACCEPTED), (TRAVEL, refused(PlcRejectCause.NO_RESULT))])
def test_a_result_must_come_before_the_gate(belt, after, end):
    result = belt.feed()
    belt.wait(after - 2 * STEP)
    belt.answer(result)
    assert belt.settle() == [end]


@pytest.mark.parametrize("verdict", [Verdict.ACCEPT, Verdict.REWORK])
def test_a_master_is_never_accepted(belt, verdict):
    belt.answer(belt.feed(master=True), verdict=verdict)
    assert belt.settle() == [refused(PlcRejectCause.MASTER)]
    assert belt.accepting == belt.reworking == []


@pytest.mark.parametrize(
    ("age", "end"), [(W, ACCEPTED), (W + 1, refused(PlcRejectCause.NO_RESULT)), (-1, refused(PlcRejectCause.NO_RESULT))]
)
def test_a_block_counts_while_its_echo_is_at_most_w_old(belt, age, end):
    belt.answer(belt.feed())
    belt.shown = {"plc_clock": belt.now + STEP - age}
    belt.step()
    belt.shown, belt.results = {}, ()
    assert belt.settle() == [end]


@pytest.mark.parametrize("shown", [{"version": 2}, {"word_order": 0}, {"run": 9}])
def test_a_foreign_block_gives_no_result(belt, shown):
    belt.answer(belt.feed())
    belt.shown = shown
    assert belt.settle() == [refused(PlcRejectCause.NO_RESULT)]


def test_a_part_takes_no_result_from_a_later_run(make):
    belt = make(travel=1500)
    result = belt.feed()
    belt.linked = False
    belt.wait(1100)
    belt.linked = True
    belt.answer(result)
    assert belt.settle() == [refused(PlcRejectCause.NO_RESULT)]


def test_no_trigger_and_no_command_goes_out_while_unarmed(belt):
    belt.shown = {"run": 0}
    belt.step(part=(5, 7, "A", False), command=(PlcCommand.RESET, 0))
    assert (belt.sent.trigger, belt.sent.command_number, belt.plc.pulse) == (0, 0, False)
    assert belt.plc.outcome == CommandOutcome.FAILED
    assert belt.settle() == [refused(PlcRejectCause.UNARMED)]


def test_a_trigger_carries_its_part_and_a_pulse_of_half_w(belt):
    belt.feed(5, serial="ABC")
    assert (belt.sent.trigger, belt.sent.part_id, belt.sent.serial, belt.plc.pulse) == (1, 5, "ABC", True)
    belt.step()
    assert not belt.plc.pulse


@pytest.mark.parametrize(("answers", "run"), [("--", 1), ("---", 2), ("--a--", 1), ("-w-", 2)])
def test_three_parts_in_a_row_without_a_valid_result_start_a_new_run(belt, answers, run):
    for answer in answers:
        result = belt.feed()
        if answer != "-":
            belt.answer(result, lag=0 if answer == "a" else -100)
        belt.settle()
    assert (belt.sent.run, belt.sent.trigger) == (run, len(answers) if run == 1 else 0)


def test_a_second_without_a_new_echo_starts_a_new_run(belt):
    belt.linked = False
    belt.wait(1000)
    assert belt.plc.run == 1
    belt.step(1)
    assert (belt.plc.run, belt.plc.armed, belt.plc.ready) == (2, False, False)


@pytest.mark.parametrize(("retained", "run"), [(0, 1), (41, 42), (65535, 1)])
def test_a_start_takes_the_next_run_and_never_zero(make, retained, run):
    assert make(run=retained).sent.run == run


def test_a_stopped_heartbeat_ends_ready_for_good(belt):
    belt.shown = {"heartbeat": belt.image.heartbeat}
    assert belt.plc.ready
    belt.wait(1010)
    assert belt.plc.armed and not belt.plc.ready
    for ms in (2**31, 2**31 - 1000, STEP):
        belt.step(ms)
        assert not belt.plc.ready


@pytest.mark.parametrize(("gap", "end"), [(2 * W - STEP, refused(PlcRejectCause.TOO_CLOSE)), (2 * W, ACCEPTED)])
def test_parts_closer_than_two_w_are_both_refused(belt, gap, end):
    belt.answer(belt.feed(1))
    belt.wait(gap - 2 * STEP)
    belt.answer(belt.feed(2))
    assert belt.settle() == [end, end]


def test_an_untriggered_part_close_behind_keeps_the_gate_shut(belt):
    belt.answer(belt.feed())
    belt.step()
    belt.shown = {"run": 0}
    belt.feed()
    assert belt.settle() == [refused(PlcRejectCause.TOO_CLOSE), refused(PlcRejectCause.UNARMED)]
    assert belt.accepting == []


@pytest.mark.parametrize("pause", [W // 2 + 1, TRAVEL - STEP, 60_000, 2**31, -5, -9000])
def test_a_pause_or_a_step_of_the_clock_refuses_the_parts_on_their_way(belt, pause):
    belt.answer(belt.feed())
    belt.step()
    belt.step(pause)
    assert belt.settle() == [refused(PlcRejectCause.INTERRUPTED)]
    assert belt.accepting == []
    belt.answer(belt.feed())
    assert belt.settle() == [ACCEPTED]


def test_a_part_just_after_a_pause_may_follow_an_unseen_one(belt):
    belt.step(W)
    belt.answer(belt.feed())
    assert belt.settle() == [refused(PlcRejectCause.INTERRUPTED)]


def test_an_interruption_shuts_an_open_gate_and_drops_waiting_rework(make):
    belt = make(rework=2 * TRAVEL)
    belt.answer(belt.feed(1), verdict=Verdict.REWORK)
    belt.wait(2 * W)
    belt.answer(belt.feed(2))
    belt.wait(TRAVEL - STEP)
    assert belt.plc.accept_gate
    belt.step(interrupted=True)
    assert not belt.plc.accept_gate
    assert belt.settle() == [refused(PlcRejectCause.INTERRUPTED), ACCEPTED]
    assert belt.reworking == []


def feed_beyond_the_queue(belt, verdict):
    for part_id in range(QUEUE_SIZE + 1):
        belt.answer(belt.feed(part_id), verdict=verdict)
        belt.wait(2 * W - 2 * STEP)


def test_a_full_queue_gives_up_its_oldest_part(make):
    belt = make(travel=(QUEUE_SIZE + 1) * 2 * W)
    second_due = belt.now + STEP + 2 * W + belt.travel
    feed_beyond_the_queue(belt, Verdict.ACCEPT)
    assert belt.settle() == [refused(PlcRejectCause.QUEUE_FULL)] + [ACCEPTED] * QUEUE_SIZE
    assert belt.accepting[0] == second_due


def test_a_full_rework_queue_refuses_the_newest_part(make):
    belt = make(rework=60_000)
    feed_beyond_the_queue(belt, Verdict.REWORK)
    assert belt.settle() == [(Verdict.REWORK, None)] * QUEUE_SIZE + [refused(PlcRejectCause.QUEUE_FULL)]


@pytest.mark.parametrize(
    ("shown", "outcome"),
    [
        ({"command_number": 0, "outcome": CommandOutcome.DONE}, CommandOutcome.BUSY),
        ({"command_number": 1, "outcome": CommandOutcome.DONE}, CommandOutcome.DONE),
        ({"command_number": 1, "outcome": CommandOutcome.NONE}, CommandOutcome.FAILED),
    ],
)
def test_a_command_takes_only_its_own_outcome(belt, shown, outcome):
    belt.step(command=(PlcCommand.CHANGE_RECIPE, 8))
    belt.shown = shown
    belt.step()
    assert (belt.sent.command, belt.sent.argument, belt.plc.outcome) == (PlcCommand.CHANGE_RECIPE, 8, outcome)


def test_a_new_run_fails_a_waiting_command(belt):
    belt.step(command=(PlcCommand.RESET, 0))
    belt.linked = False
    belt.wait(1100)
    assert belt.plc.outcome == CommandOutcome.FAILED
