"""The commands for maintenance: a live frame, and one step of a calibration."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field, JsonValue

from station.config import Name
from station.domain import Actor, CalibrationStatus, Fault, OperationError
from station.line.commands.recipes import ReloadRecipe
from station.line.commands.request import AttachedPixels, Request

if TYPE_CHECKING:
    from station.line.commands.control import LineControl
    from station.recipe import LoadedRecipe, View

_LIVE_FRAME_TIMEOUT_S = 3


class TakeLiveFrame(Request[AttachedPixels]):
    """Takes one uncorrected frame of a view. The line must be held."""

    view: Name

    async def handle(self, line: "LineControl", actor: Actor) -> AttachedPixels:
        async with line.turn():
            if not line.held_by:
                raise OperationError("not_held", "the line gives a live picture only while it is held")
            with _refusing_on_fault():
                return await line.device_set.take_frame(_calibrated_view(line, self.view), _LIVE_FRAME_TIMEOUT_S)


class Calibrate(Request[dict[str, Any]]):
    """Runs one calibration step on a view, by default the first, and makes the line use the result.

    The line is not ready meanwhile. The answer is the new entry of the calibration's history.
    """

    step: int
    view: Name | None = None
    settings: dict[str, JsonValue] = Field(default={}, max_length=20)

    @classmethod
    def from_plc(cls, argument: int, active: "LoadedRecipe") -> "Calibrate":
        """The PLC's argument is the step's number, plus 10 for each view before the one that it means."""
        index, step = divmod(argument, 10)
        if not 0 <= index < len(active.recipe.views):
            problem = f"argument {argument} means view {index + 1}, but recipe {active.name} has no such view"
            raise OperationError("no_such_view", problem)
        return cls(step=step, view=active.recipe.views[index].name)

    async def handle(self, line: "LineControl", actor: Actor) -> dict[str, Any]:
        readiness, step = line.readiness, line.calibrator.find_step(self.step)
        async with line.turn("checking", "capturing"):
            view = _calibrated_view(line, self.view)
            readiness.calibrating = CalibrationStatus(step, view.name)
            try:
                with _refusing_on_fault():
                    await line.switcher.wait_for_parts()
                    entry = await line.calibrator.run(readiness.loaded_recipe, step, view.name, actor, self.settings)
                    readiness.masters.require_check("calibration")
                    await ReloadRecipe(calibration=entry["name"]).apply(line, actor)
            finally:
                readiness.calibrating = None
                readiness.invalidate_earlier_frames()
        await line.wait_until_saved()
        return entry


def _calibrated_view(line: "LineControl", name: str | None) -> "View":
    """The active recipe's view, with its exposure as calibrated."""
    loaded_recipe = line.readiness.loaded_recipe
    return replace(loaded_recipe, recipe=loaded_recipe.with_calibrated_exposures).view(name)


@contextmanager
def _refusing_on_fault() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise OperationError("shot_failed", f"{fault.detail}. {fault.reason.remedy}") from fault
