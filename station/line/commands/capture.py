"""The commands that begin and end a capture."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from station.config import Exposure, Name, Text
from station.domain import STATION_ACTOR, Actor, LineStatus, OperationError
from station.line.commands.request import Request

if TYPE_CHECKING:
    from station.line.capture.session import CaptureSession
    from station.line.commands.control import LineControl

MAX_CAPTURE = 100_000


class BeginCapture(Request[LineStatus]):
    """Stores the frames of the next `count` parts, taken with the views of `recipe` or else of the active recipe."""

    name: Name
    count: Annotated[int, Field(ge=1, le=MAX_CAPTURE)]
    recipe: Text | None = None
    exposure_us: Exposure | None = None

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn("checking", "capturing", "held"):
            capture = await line.prepare_capture(self)
            with line.switcher.paused():
                await line.switcher.try_device_settings(capture.loaded_recipe.recipe)
                capture.writer.start()
                line.capture = capture
                line.readiness.begin_capture(self.name, capture.loaded_recipe)
            line.audit(actor, "capture.begin", None, self.model_dump(), self.name)
            line.spawn(_end_when_complete(line, capture))
        return await line.status_when_saved()


class EndCapture(Request[LineStatus]):
    """Ends the capture early. The line then stays stopped until a reset."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn():
            if not (line.capture and line.capture.running):
                raise OperationError("not_capturing", "no capture is running")
            await _end(line, actor, line.capture)
        return await line.status_when_saved()


async def _end_when_complete(line: "LineControl", capture: "CaptureSession") -> None:
    await line.wait_while(lambda: capture.running and not capture.writer.progress.is_done)
    async with line.turn_lock:
        if capture.running:
            await _end(line, STATION_ACTOR, capture)


async def _end(line: "LineControl", actor: Actor, capture: "CaptureSession") -> None:
    with line.switcher.paused():
        await line.switcher.wait_for_parts()
        await line.switcher.apply_device_settings(line.readiness.loaded_recipe.with_calibrated_exposures)
        await capture.stop_writer()
        line.readiness.end_capture()
        capture.running = False
    status = capture.status()
    line.audit(actor, "capture.end", None, asdict(status), status.name)
