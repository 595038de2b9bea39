"""Any mixture of holds, checks, captures, switches, stops, restarts and clock steps, against a plain model of them."""

from dataclasses import replace

from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from station.domain.errors import Fault
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import ImageMetrics, Verdict
from station.domain.status import PLC_ACTOR, CalibrationStatus
from station.line.tracking.drift import DRIFT_PARTS_IN_A_ROW
from station.line.tracking.readiness import ReleaseStatus
from station.recipe.drift_limits import DriftLimit
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, Bench, loaded_recipe_of
from tests.line.tracking.test_master_check import HOUR_S, MASTERS, PITTED

STOPS = {"rejects_in_a_row": 3}
RECIPES = {7: {"masters": MASTERS, "stops": STOPS}, 8: {"stops": STOPS}}
RELEASED = ReleaseStatus(
    True,
    limits=(
        DriftLimit(view="top", region="face", measure="brightness", nominal=120, spread=1, parts=99, odd=5, low=90),
    ),
)
UNRELEASED = ReleaseStatus(blocking_fault=Fault(Reason.UNRELEASED, ""))
FADED = replace(GOOD, image_metrics=(ImageMetrics("top", "face", 60, 5, 0, 0),))


class Modes(RuleBasedStateMachine):
    """`against` holds the model's reasons why no part may be freed now."""

    @initialize(number=st.sampled_from([7, 8]))
    def start(self, number):
        self.number, self.release_status, self.age_s, self.rejects, self.part_id = number, RELEASED, 0, 0, 0
        self.against, self.freeable = {"due"} if number == 7 else set(), set()
        self._boot(None, 1e9)

    def _boot(self, memory, day):
        self.bench = Bench(
            memory, release_status=self.release_status, day=day, number=self.number, **RECIPES[self.number]
        )
        self.readiness = self.bench.readiness
        self.bench.write(run=self.bench.memory.run + 1)

    def _is_idle(self):
        return not {"checking", "capturing"} & self.against

    def _part(self, result):
        bench, self.part_id = self.bench, self.part_id + 1
        if not self.against:
            self.freeable.add(self.part_id)
        bench.trigger(self.part_id)
        if bench.exposures:
            number = bench.shoot()
            if bench.inspections and bench.inspections.pop():
                bench.inspected(number, result)
            bench.committed(number)
        return bench.status.results[0].verdict

    def _age(self, seconds):
        self.age_s += seconds
        if self.number == 7 and self.age_s >= HOUR_S:
            self.against.add("due")

    @precondition(lambda self: "checking" not in self.against)
    @rule(result=st.sampled_from([GOOD, BAD, MENDABLE]), count=st.sampled_from([1, 3]))
    def parts_come(self, result, count):
        for _ in range(count):
            is_production = not self.against
            assert self._part(result) == (result.verdict if is_production else Verdict.REJECT)
            if is_production:
                self.rejects = self.rejects + 1 if result is BAD else 0
                self.against |= {"stopped"} if self.rejects == 3 else set()

    @precondition(lambda self: not self.against)
    @rule()
    def the_lamp_fades(self):
        for _ in range(DRIFT_PARTS_IN_A_ROW):
            self._part(FADED)
        assert self.bench.status.fault == Reason.DRIFT
        self.against.add("stopped")

    @rule()
    def someone_resets(self):
        self.readiness.reset()
        self.against, self.rejects = self.against - {"stopped"}, 0

    @precondition(_is_idle)
    @rule()
    def maintenance_holds_or_resumes(self):
        self.readiness.resume() if "held" in self.against else self.readiness.hold("maintenance1")
        self.against ^= {"held"}

    @precondition(_is_idle)
    @rule()
    def a_camera_is_calibrated(self):
        self.readiness.calibrating = CalibrationStatus(1, "top")
        self.against.add("calibrating")
        self._part(GOOD)
        self.readiness.masters.require_check("calibration")
        self.readiness.calibrating = None
        self.against = self.against - {"calibrating"} | ({"due"} if self.number == 7 else set())

    @precondition(_is_idle)
    @rule(number=st.sampled_from([7, 8]), released=st.sampled_from([True, True, False]))
    def the_recipe_or_its_release_changes(self, number, released):
        if number != self.number:
            self.against, self.rejects = self.against - {"due"} | ({"due"} if number == 7 else set()), 0
        self.number, self.release_status = number, RELEASED if released else UNRELEASED
        self.readiness.activate_recipe(loaded_recipe_of(number, **RECIPES[number]), self.release_status, "changeover")
        self.against = self.against - {"unreleased"} | (set() if released else {"unreleased"})

    @precondition(lambda self: self._is_idle() and self.number == 7 and "held" not in self.against)
    @rule()
    def a_check_begins(self):
        self.readiness.masters.begin(PLC_ACTOR)
        self.against.add("checking")
        self.passes = []

    @precondition(lambda self: "checking" in self.against)
    @rule(right=st.sampled_from([True, True, True, False]))
    def a_master_comes(self, right):
        self._part((GOOD, PITTED)[len(self.passes) == right])
        self.passes.append(right)
        self.against |= set() if right else {"due"}
        if len(self.passes) == 2:
            self.against.remove("checking")
            if all(self.passes):
                self.against, self.age_s = self.against - {"due"}, 0

    @precondition(lambda self: "checking" in self.against)
    @rule()
    def the_check_is_cancelled(self):
        self.readiness.masters.end()
        self.against = self.against - {"checking"} | {"due"}

    @precondition(lambda self: not {"checking", "held"} & self.against)
    @rule()
    def a_capture_begins_or_ends(self):
        if "capturing" in self.against:
            self.readiness.end_capture()
            self.against.add("stopped")
        else:
            self.readiness.begin_capture("new", loaded_recipe_of(self.number, description="new"))
        self.against ^= {"capturing"}

    @rule(seconds=st.sampled_from([30, 1500]))
    def time_passes(self, seconds):
        self.bench.now += 1000 * seconds
        self._age(seconds)

    @rule(seconds=st.sampled_from([-86_400, -1500, 1500]))
    def the_time_of_day_steps(self, seconds):
        self.bench.day += seconds
        self._age(max(0, seconds))

    @rule(seconds=st.sampled_from([0, 1500]))
    def the_station_crashes(self, seconds):
        self._boot(self.bench.memory, self.bench.day + self.bench.now / 1000 - 10 + seconds)
        after = {"checking": "due", "capturing": "stopped"}
        self.against, self.rejects = {after.get(reason, reason) for reason in self.against}, 0
        self._age(seconds)

    @invariant()
    def only_production_is_freed_and_ready_says_when(self):
        status = self.bench.status
        freed = {result.part_id for result in status.results if result.verdict != Verdict.REJECT}
        freed |= {record.part_id for record in self.bench.records if record.sent != Verdict.REJECT}
        assert freed <= self.freeable
        assert (status.state == StationState.READY) == (not self.against)
        assert status.ready == (not self.against or "capturing" in self.against)


Modes.TestCase.settings = settings(max_examples=120, stateful_step_count=40)
TestModes = Modes.TestCase
