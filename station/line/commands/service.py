"""Taking requests from the channel and commands from the PLC to the desk, and their answers back."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError

from pydantic import TypeAdapter

from station.domain.arrays import Array
from station.domain.errors import InputError, OperationError
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.status import PLC_ACTOR, Actor, LineStatus, PartKey
from station.line import calibration
from station.line.commands import request as requests
from station.line.commands.channel import Answer
from station.line.commands.control import Jobs, LineControl, Spawn
from station.line.commands.status import StatusReporter
from station.line.workers.record_writer import RecordWriter

log = logging.getLogger(__name__)

_STATUS = TypeAdapter(LineStatus)
_DISK_S = 2
_POLL_S = 0.002
_SLOW_POLL_S = 0.05


class CommandService:
    """Made on the running event loop."""

    def __init__(
        self, desk: LineControl, report: StatusReporter, record_writer: RecordWriter, spawn: Spawn, jobs: Jobs
    ) -> None:
        self._jobs = jobs
        self._desk = desk
        self._report = report
        self._record_writer = record_writer
        self._spawn = spawn
        self._loop = asyncio.get_running_loop()

    def answer(self, actor: Actor, request: requests.Request) -> Answer:
        """On a client's thread."""
        if isinstance(request, requests.LastPart):
            return _last_part(self._report.last_part, request)
        try:
            return asyncio.run_coroutine_threadsafe(self._answer(actor, request), self._loop).result()
        except CancelledError:
            raise OperationError("no_line", "the line is stopping") from None

    def obey(self, command: PlcCommand, argument: int, done: Callable[[CommandOutcome], None]) -> None:
        if command != PlcCommand.RESET:
            self._spawn(self._obey(command, argument, done))
            return
        # At once, so that a trigger in the PLC's next block is inspected.
        try:
            self._desk.reset(PLC_ACTOR)
        except OperationError:
            done(CommandOutcome.FAILED)
        else:
            self._spawn(self._confirm(done))

    async def _obey(self, command: PlcCommand, argument: int, done: Callable[[CommandOutcome], None]) -> None:
        try:
            await self._carry_out(PLC_ACTOR, self._request(command, argument))
        except Exception as error:  # even a bug in one command must not end the line
            is_bug = not isinstance(error, InputError)
            log.error("the PLC's command %d (%d) failed: %s", command, argument, error, exc_info=is_bug)
            done(CommandOutcome.FAILED)
        else:
            await self._confirm(done)

    async def _confirm(self, done: Callable[[CommandOutcome], None]) -> None:
        """The command stays busy until it is saved. "Failed" would tell the PLC that nothing has changed."""
        if not await self._saved_in_time():
            log.warning("the PLC's command stays busy until it is saved: %s", self._why_unsaved())
            while self._is_unsaved():
                await asyncio.sleep(_SLOW_POLL_S)
        done(CommandOutcome.DONE)

    def _request(self, command: PlcCommand, argument: int) -> requests.Request:
        if command == PlcCommand.CHANGE_RECIPE:
            return requests.UseRecipe(recipe=argument)
        if command == PlcCommand.CHECK_MASTERS:
            return requests.Plain(ask="begin_master_check")
        step, view = calibration.of_argument(self._report.readiness.loaded_recipe, argument)
        return requests.Calibrate(step=step, view=view)

    async def _answer(self, actor: Actor, request: requests.Request) -> Answer:
        if isinstance(request, requests.Shoot):
            return Answer(frames={request.view: await self._desk.shoot(request.view)})
        found = None
        if not isinstance(request, requests.Status):
            found = await self._carry_out(actor, request)
            if not await self._saved_in_time():
                raise OperationError(
                    "not_saved",
                    f"the change is in effect, but is not saved on the disk: {self._why_unsaved()}",
                    "The station keeps trying. Until then, a restart may undo the change or lose its audit entry",
                )
        return Answer(_STATUS.dump_python(self._report.status(), mode="json") if found is None else found)

    async def _carry_out(self, actor: Actor, request: requests.Request) -> object:
        desk = self._desk
        match request:
            case requests.UseRecipe():
                await desk.use_recipe(actor, request.recipe)
            case requests.Reload():
                await desk.reload(actor, request.calibration)
            case requests.Calibrate():
                return await desk.calibrate(actor, request)
            case requests.BeginCapture():
                await desk.begin_capture(actor, request)
            case requests.StartJob():
                return desk.start_job(actor, request, self._jobs)
            case requests.EndJob():
                await desk.end_job(actor, request, self._jobs)
            case requests.Plain(ask="reset"):
                desk.reset(actor)
            case requests.Plain():
                await getattr(desk, request.ask)(actor)
        return None

    async def _saved_in_time(self) -> bool:
        """Whoever is told that a change is made can count on it after a crash, and find it in the audit trail."""
        until = self._loop.time() + _DISK_S
        while self._is_unsaved():
            if self._loop.time() > until:
                return False
            await asyncio.sleep(_POLL_S)
        return True

    def _is_unsaved(self) -> bool:
        return bool(self._desk.clerk.waiting) or self._record_writer.has_unsaved_state

    def _why_unsaved(self) -> str:
        if self._desk.clerk.waiting:
            return self._desk.clerk.trouble or "the ledger is locked by another program, or the disk is slow"
        fault = self._report.readiness.faults.get("records")
        return fault.detail if fault else "the disk is slow"


def _last_part(last: tuple[PartKey, Mapping[str, Array]] | None, request: requests.LastPart) -> Answer:
    """Leaving out rows and columns costs the line least. The asker does the rest of the reduction."""
    if last is None or last[0] == request.known:
        return Answer()
    key, frames = last
    strides = {view: max(1, max(frame.shape) // (2 * request.longest_side)) for view, frame in frames.items()}
    thinned = {view: frame[:: strides[view], :: strides[view]] for view, frame in frames.items()}
    return Answer({"key": vars(key), "strides": strides}, thinned)
