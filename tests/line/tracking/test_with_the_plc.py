"""Any mixture of faults, against the line's logic and the PLC's together."""

from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from station.domain.errors import Fault
from station.domain.reasons import Reason
from tests.line.tracking.world import STAGES, World

DURATIONS_MS = st.sampled_from([5, 20, 45, 95, 100, 105, 200, 300, 1100])


class LineAndPlc(RuleBasedStateMachine):
    @initialize(wired=st.booleans())
    def start(self, wired):
        self.world = World(wired)
        self.world.run(300)

    @rule(milliseconds=DURATIONS_MS)
    def time_passes(self, milliseconds):
        self.world.run(milliseconds)

    @rule(stage=st.sampled_from(STAGES), milliseconds=DURATIONS_MS)
    def something_stalls(self, stage, milliseconds):
        self.world.stall(stage, milliseconds)

    @rule(stage=st.sampled_from(STAGES))
    def something_stops_or_goes_on(self, stage):
        self.world.stalled ^= {stage}

    @rule(stage=st.sampled_from(STAGES[:-1]), milliseconds=DURATIONS_MS)
    def things_get_lost(self, stage, milliseconds):
        self.world.losing = {stage}
        self.world.run(milliseconds)
        self.world.losing = set()

    @rule(age=st.integers(1, 400))
    def an_old_request_arrives(self, age):
        self.world.line.take_block(self.world.sent[-min(age, len(self.world.sent))])

    @rule(stage=st.sampled_from(["requests", "replies"]))
    def messages_overtake_each_other(self, stage):
        self.world.queues[stage].reverse()

    @rule()
    def a_stray_edge(self):
        self.world.edge()

    @rule()
    def a_missed_edge(self):
        self.world.edges_to_miss = 1

    @rule()
    def the_station_restarts(self):
        self.world.restart_station()

    @rule(clock=st.sampled_from([0, 2**31, 2**32 - 150]), keep_run=st.booleans())
    def the_plc_restarts(self, clock, keep_run):
        self.world.restart_plc(clock, keep_run)

    @rule(number=st.sampled_from([1, 2]))
    def the_recipe_changes(self, number):
        self.world.ask_for_recipe(number)

    @rule(milliseconds=DURATIONS_MS)
    def a_device_is_lost_for_a_while(self, milliseconds):
        self.world.line.set_condition("camera", Fault(Reason.CAMERA_LOST, ""))
        self.world.run(milliseconds)
        self.world.line.set_condition("camera", None)

    @rule()
    def masters_are_fed_or_no_longer(self):
        self.world.masters = not self.world.masters

    @rule()
    def the_belt_runs_empty_or_fills(self):
        self.world.idle = not self.world.idle

    @invariant()
    def no_harm_is_done(self):
        assert not self.world.harms

    def teardown(self):
        """Once the faults end, good parts pass again."""
        world = self.world
        world.stalled, world.masters, world.idle, world.edges_to_miss = set(), False, False, 0
        world.ask_for_recipe(1)
        world.run(4000)
        assert world.accepts_in(900) == 6
        assert not world.harms


LineAndPlc.TestCase.settings = settings(max_examples=120, stateful_step_count=30)
TestLineAndPlc = LineAndPlc.TestCase
