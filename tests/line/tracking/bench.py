"""The line's logic with its actions in lists and its clock in a variable."""

from dataclasses import replace

from station.domain.frame import CameraFrames
from station.domain.plc_interface import CommandOutcome, PlcBlock, PlcCommand
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.line.commands.job_adapter import JobAdapter
from station.line.line import Line
from station.line.tracking import events
from station.line.tracking.controller import LineController, LineSetup
from station.line.tracking.readiness import ReleaseStatus
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Recipe
from station.store.records.entries import PartRecord, RetainedState
from tests.kit import view_of

GOOD = InspectionResult(Verdict.ACCEPT, Reason.OK, score=0.1)
BAD = InspectionResult(Verdict.REJECT, Reason.DEFECT, score=0.9)
MENDABLE = InspectionResult(Verdict.REWORK, Reason.DEFECT, score=0.9)


def loaded_recipe_of(number=7, **changes):
    return LoadedRecipe(f"recipe{number}", Recipe(**{"number": number, "views": [view_of()]} | changes), {}, {})


class FakeLine:
    """Stands for `Line`, without an event loop or threads. Its owner performs the actions."""

    def __init__(self, owner, loaded_recipe, setup):
        self._owner = owner
        self.controller = LineController(loaded_recipe, setup, owner, lambda: owner.now)
        self.readiness, self.status = self.controller.readiness, self.controller.status
        self.jobs = JobAdapter(self.controller, self)
        self.readiness.end_pause()

    def handle(self, event):
        for action in self.controller.handle(event):
            self._owner.perform(action)

    handle_now = handle
    take_block, set_condition = Line.take_block, Line.set_condition

    def tick(self):
        self.handle(events.TimePassed())


class Bench:
    def __init__(self, memory=None, wired=(), verdicts=(), release_status=None, day=1e9, counted=(), **recipe):
        self.now = 10_000.0
        self.exposures, self.inspections, self.entries, self.changes = [], [], [], []
        self.confirmations, self.checks, self.day = [], [], day
        self.block = PlcBlock()
        setting = LineSetup(
            memory or RetainedState(),
            40,
            wired,
            verdicts,
            release_status or ReleaseStatus(),
            lambda: self.day + self.now / 1000,
            counted,
        )
        self.line = FakeLine(self, loaded_recipe_of(**recipe), setting)
        self.readiness = self.line.readiness

    def perform(self, action):
        match action:
            case events.TakeFrames():
                self.exposures.append((action.part, action.camera))
            case events.InspectPart():
                self.inspections.append((action.part, action.frames))
            case events.CheckLight():
                self.confirmations.append((action.part.number, action.controller))
            case events.WriteRecord():
                self.entries.append(action.entry)
            case events.RunCommand(command=PlcCommand.RESET):
                self.readiness.reset()
                self.line.handle(events.CommandFinished(action, CommandOutcome.DONE))
            case events.RunCommand():
                self.changes.append(action.argument)
                self.command = action

    def save_state(self, state):
        self.entries.append(state)

    def save_master_check(self, check, outcome):
        if check.reports > 1:
            self.checks.pop()
        self.checks.append((outcome, [result.passed for result in check.ordered_results]))

    def end_change(self, loaded_recipe):
        if loaded_recipe:
            self.readiness.activate_recipe(loaded_recipe, ReleaseStatus(), "changeover")
        outcome = CommandOutcome.DONE if loaded_recipe else CommandOutcome.FAILED
        self.line.handle(events.CommandFinished(self.command, outcome))

    def inspected(self, number, result):
        self.line.handle(events.PartInspected(number, result, {}))

    def committed(self, number):
        self.line.handle(events.RecordCommitted(number))

    def write(self, **fields):
        self.block = replace(self.block, **fields)
        return self.line.take_block(self.block)

    def trigger(self, part_id=99):
        self.write(trigger=(self.block.trigger + 1) % 2**16, part_id=part_id)

    def shoot(self, fault=None):
        part, camera = self.exposures.pop(0)
        self.line.handle(
            events.FramesCaptured(part.number, CameraFrames(camera, self.now, self.now, {camera: None}, fault))
        )
        return part.number

    def run_part(self, result, part_id=99):
        self.trigger(part_id)
        number = self.shoot()
        self.inspected(number, result)
        self.committed(number)

    @property
    def status(self):
        """What the PLC reads after its next write."""
        self.line.tick()
        return self.line.status()

    @property
    def memory(self):
        return self.readiness.memory.state

    @property
    def shown(self):
        return [(result.trigger, result.verdict, result.reason) for result in self.status.results]

    @property
    def records(self):
        return list({entry.number: entry for entry in self.entries if isinstance(entry, PartRecord)}.values())


def armed_bench(**setup):
    bench = Bench(**setup)
    bench.write(run=bench.memory.run + 1)
    return bench
