"""The line's logic and the PLC's, joined by a belt, a link, cameras and a disk that tests can break.

A part's ID is its place on the belt, and a frame is the ID of the part that was in view.
"""

from collections import Counter

from station.domain.frame import CameraFrames
from station.domain.plc_interface import CommandOutcome, PlcCommand, StationBlock
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.line.tracking import events
from station.line.tracking.controller import LineSetup
from station.line.tracking.readiness import ReleaseStatus
from station.sim.plc.function_block import PlcRejectCause, SimulatedPlc
from station.store.records.entries import PartRecord, RetainedState
from tests.kit import view_of
from tests.line.tracking.bench import FakeLine, loaded_recipe_of

INTERVAL, WINDOW, DEADLINE, TRAVEL, STEP, LEAD = 100, 40, 250, 400, 5, 10
STAGES = ("requests", "replies", "camera a", "camera b", "frames", "inspection", "disk")


def is_bad(part, camera, recipe):
    """Every third part has a defect on one side. Recipe 2 also refuses every fifth."""
    return (part % 3 == 0 and camera == "ab"[part % 2]) or (recipe == 2 and part % 5 == 0)


class World:
    use_details, detail_block = False, None

    def __init__(self, wired=False, start=2**32 - 2000):
        self.now = start - start % INTERVAL
        self.wired, self.idle, self.asked = wired, False, 1
        self.stalled, self.losing = set(), set()
        self.queues = {stage: [] for stage in STAGES}
        self.sent, self.gated, self.harms = [], [], set()
        self.disk, self.memory, self.boots = {}, RetainedState(), 0
        self.recipe, self.masters, self.edges_to_miss, self.count, self.triggers = 1, False, 0, 65530, 0
        self.plc = None
        self.restart_plc(0)
        self.restart_station()

    def restart_station(self):
        self.boots += 1
        self.changes = []
        for stage in STAGES[2:]:
            self.queues[stage].clear()
        loaded_recipe = self._loaded_recipe(int(self.memory.recipe[-1:] or 1))
        self.line = FakeLine(self, loaded_recipe, LineSetup(self.memory, WINDOW, ["a"] * self.wired))

    def restart_plc(self, clock, keep_run=False):
        self.plc = SimulatedPlc(WINDOW, TRAVEL, self.plc.run - keep_run if self.plc and self.plc.run else 0)
        self.offset, self.status = clock - self.now, StationBlock()

    def ask_for_recipe(self, number):
        self.recipe = self.asked = number

    def edge(self):
        self.count += 1
        if self.wired:
            self.queues["frames"].append(self._shot("a", self.count % 2**16))

    def run(self, milliseconds):
        for _ in range(milliseconds // STEP):
            self.now += STEP
            self._scan()
            self._work()

    def stall(self, stage, milliseconds):
        self.stalled.add(stage)
        self.run(milliseconds)
        self.stalled.discard(stage)

    def run_to_next_part(self):
        self.run(INTERVAL - (self.now + STEP) % INTERVAL)

    def accepts_in(self, milliseconds):
        before = len(self.gated)
        self.run(milliseconds)
        return sum(part.gate == Verdict.ACCEPT for part in self.gated[before:])

    def records_per_trigger(self):
        return Counter((record.run, record.trigger, record.part_id) for record in self.disk.values())

    def perform(self, action):
        match action:
            case events.TakeFrames():
                self.queues[f"camera {action.camera}"].append((action.part.number, action.camera))
            case events.InspectPart():
                self.queues["inspection"].append((action.part, action.frames))
            case events.WriteRecord():
                self.queues["disk"].append(action.entry)
            case events.RunCommand():
                self.changes.append(action)

    def save_state(self, state):
        self.queues["disk"].append(state)

    def _loaded_recipe(self, number):
        views = [view_of(name=camera, camera=camera) for camera in "ab"]
        return loaded_recipe_of(number, views=views, deadline_ms=DEADLINE, span_ms=WINDOW)

    def _shot(self, camera, count=None):
        return CameraFrames(camera, self.now, self.now, {camera: (self.now + LEAD) // INTERVAL}, None, count)

    def _scan(self):
        clock = (self.now + self.offset) % 2**32
        for part in self.plc.scan(clock, self.status, self.detail_block):
            self._audit(part)
        if self.plc.armed and self.status.recipe != self.asked and self.plc.outcome != CommandOutcome.BUSY:
            self.plc.command(PlcCommand.CHANGE_RECIPE, self.asked)
        if self.now % INTERVAL == 0 and not self.idle:
            part = self.plc.feed(
                clock, self.now // INTERVAL, self.recipe, master=self.masters, use_details=self.use_details
            )
            if part.refusal != PlcRejectCause.UNARMED:
                self.triggers += 1
                if self.edges_to_miss:
                    self.edges_to_miss -= 1
                else:
                    self.edge()
        self.sent = [*self.sent[-400:], self.plc.block(clock)]
        self.queues["requests"].append(self.sent[-1])

    def _due(self, stage):
        if stage in self.stalled:
            return []
        items, self.queues[stage] = self.queues[stage], []
        return [] if stage in self.losing else items

    def _work(self):
        line = self.line
        for block in self._due("requests"):
            line.take_block(block)
        for capture in self._due("frames"):
            line.handle(events.WiredFramesCaptured(capture))
        for number, camera in self._due("camera a") + self._due("camera b"):
            line.handle(events.FramesCaptured(number, self._shot(camera)))
        for part, frames in self._due("inspection"):
            line.handle(events.PartInspected(part.number, self._inspect(part, frames), {}))
        for entry in self._due("disk"):
            if isinstance(entry, RetainedState):
                self.memory = entry
            elif isinstance(entry, PartRecord):
                self.disk[self.boots, entry.number] = entry
                line.handle(events.RecordCommitted(entry.number))
        if self.changes and line.controller.tracker.is_empty:
            request = self.changes.pop(0)
            line.readiness.activate_recipe(self._loaded_recipe(request.argument), ReleaseStatus(), "changeover")
            line.controller.note_devices_set_up()
            line.handle(events.CommandFinished(request, CommandOutcome.DONE))
        line.tick()
        self.queues["replies"].append(line.status())
        self.status = [self.status, *self._due("replies")][-1]

    def _inspect(self, part, frames):
        bad = any(is_bad(seen, camera, part.loaded_recipe.recipe.number) for camera, seen in frames.items())
        verdict = (Verdict.REJECT, Reason.DEFECT) if bad else (Verdict.ACCEPT, Reason.OK)
        return InspectionResult(*verdict, detail=str(sorted(set(frames.values()))))

    def _audit(self, part):
        self.gated.append(part)
        if part.gate != Verdict.ACCEPT:
            return
        if part.master or any(is_bad(part.part_id, camera, part.recipe) for camera in "ab"):
            self.harms.add("wrong accept")
        own = [r for r in self.disk.values() if r.part_id == part.part_id and r.sent == Verdict.ACCEPT]
        if not own:
            self.harms.add("accept without record")
        elif all(record.result.detail != str([part.part_id]) for record in own):
            self.harms.add("wrong part")
