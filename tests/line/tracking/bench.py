"""The line's logic with its ports in lists and its clock in a variable."""

from dataclasses import replace

from station.domain.frame import CameraFrames
from station.domain.plc_interface import CommandOutcome, PlcBlock, PlcCommand
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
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
        self.line = LineController(loaded_recipe_of(**recipe), setting, self, lambda: self.now)
        self.tracker, self.readiness = self.line.tracker, self.line.readiness
        self.readiness.end_pause()

    def expose(self, part, camera):
        self.exposures.append((part, camera))

    def inspect(self, part, frames):
        self.inspections.append((part, frames))

    def confirm_light(self, part, controller):
        self.confirmations.append((part.number, controller))

    def record(self, entry):
        self.entries.append(entry)

    def ended(self, part, frames):
        pass

    def checked(self, check, outcome):
        if check.reports > 1:
            self.checks.pop()
        self.checks.append((outcome, [result.passed for result in check.ordered_results]))

    def obey(self, command, argument, done):
        if command == PlcCommand.RESET:
            self.readiness.reset()
            done(CommandOutcome.DONE)
        else:
            self.changes.append(argument)
            self.done = done

    def end_change(self, loaded_recipe):
        if loaded_recipe:
            self.readiness.activate_recipe(loaded_recipe, ReleaseStatus(), "changeover")
        self.done(CommandOutcome.DONE if loaded_recipe else CommandOutcome.FAILED)

    def write(self, **fields):
        self.block = replace(self.block, **fields)
        return self.line.take_block(self.block)

    def trigger(self, part_id=99):
        self.write(trigger=(self.block.trigger + 1) % 2**16, part_id=part_id)

    def shoot(self, fault=None):
        part, camera = self.exposures.pop(0)
        self.tracker.captured(part.number, CameraFrames(camera, self.now, self.now, {camera: None}, fault))
        return part.number

    def run_part(self, result, part_id=99):
        self.trigger(part_id)
        number = self.shoot()
        self.tracker.judged(number, result, {})
        self.tracker.recorded(number)

    @property
    def status(self):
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
