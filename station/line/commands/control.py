"""Each operation on the running line, once: the PLC, the page and the command line all end up here."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import Fault, InputError, OperationError
from station.domain.reasons import Reason
from station.domain.status import STATION_ACTOR, Actor, CalibrationStatus, MasterCheckOutcome
from station.line import calibration as calibrating
from station.line.capture.session import CaptureSession
from station.line.commands.request import BeginCapture, Calibrate, EndJob, StartJob
from station.line.recipes.switching import RecipeSwitcher
from station.line.tracking.controller import LineController
from station.line.tracking.master_check import MasterCheckProgress
from station.line.tracking.readiness import Readiness
from station.line.workers.audit_writer import MAX_WAITING, AuditWriter
from station.line.workers.device_set import DeviceSet
from station.recipe.light_checks import light_problems
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import View
from station.store.audit.audit_database import write_audit_entry
from station.store.audit.master_checks import (
    NewMasterCheck,
    RecordPosition,
    add_master_check,
    add_missing_failed_check,
    newest_record_position,
    update_newest_master_check,
)
from station.store.audit.releases import confirm_by_masters
from station.store.records.entries import RetainedState
from station.store.records.stored_parts import record_key
from station.vision.calibration.values import CalibrationStep, calibration_name

log = logging.getLogger(__name__)

_TURN_S = 5
_PLC_TURN_S = 0.5
_LIVE_SHOT_S = 3
_TARGET_SHOT_S = 20
_POLL_S = 0.02
_STOP_S = 30

Spawn = Callable[[Coroutine[None, None, None]], object]


@dataclass(frozen=True)
class Jobs:
    """What runs single jobs, and how the keys of their records begin."""

    controller: LineController
    stamp: str


class LineControl:
    """Lives on the event loop. Changes take turns, and each either happens and is audited, or raises an error."""

    def __init__(
        self,
        context: StationContext,
        readiness: Readiness,
        switcher: RecipeSwitcher,
        device_set: DeviceSet,
        spawn: Spawn,
    ) -> None:
        self.clerk = AuditWriter()
        self.turn = asyncio.Lock()
        self.collection: CaptureSession | None = None
        self.switch_problem = ""
        self._context = context
        self._readiness = readiness
        self._switcher = switcher
        self._device_set = device_set
        self._spawn = spawn
        self._check_began_after = RecordPosition()

    def note_start(self, found: RetainedState, *, records_lost: bool) -> None:
        """`found` is what the line remembered before it took its recipe."""
        loaded_recipe = self._readiness.loaded_recipe
        before = {"recipe": found.recipe, "version": found.version or found.stopped_version}
        if records_lost:
            self._audit(
                STATION_ACTOR, "line.records_lost", None, _named(loaded_recipe) | {"stop": Reason.RECIPE_DIFFERS.slug}
            )
        elif before["version"] and before != _named(loaded_recipe):
            self._audit(STATION_ACTOR, "recipe.start", before, _named(loaded_recipe))
        if self._readiness.masters.failure:
            self.clerk.enter(
                partial(
                    add_missing_failed_check,
                    self._context,
                    NewMasterCheck(STATION_ACTOR, loaded_recipe, "failed"),
                )
            )

    async def use_recipe(self, actor: Actor, choice: str | int) -> None:
        paused_at = asyncio.get_running_loop().time() if actor.via == "plc" else None
        try:
            async with self._turn("checking", "capturing", patience_s=_PLC_TURN_S if paused_at else _TURN_S):
                before = _named(self._readiness.loaded_recipe)
                await self._switcher.use(choice, paused_at)
                self.switch_problem = ""
                self._audit(actor, "recipe.switch", before, _named(self._readiness.loaded_recipe))
        except InputError as error:
            self.switch_problem = str(error)
            log.error("recipe %s stays: %s", self._readiness.loaded_recipe.name, error)
            raise

    async def reload(self, actor: Actor, calibration: str | None) -> None:
        async with self._turn(*(("checking", "capturing") if calibration else ())):
            await self._reload(actor, calibration)

    def reset(self, actor: Actor) -> None:
        self._require_clerk()
        stop = self._readiness.memory.state.stop
        self._readiness.reset()
        self._audit(actor, "line.reset", {"stop": Reason(stop).slug if stop else None}, {"stop": None})

    def start_job(self, actor: Actor, job: StartJob, jobs: Jobs) -> str:
        """Like a trigger, it waits for no turn."""
        self._require_clerk()
        key = record_key(jobs.stamp, jobs.controller.start_job(job))
        self._audit(actor, "job.start", None, {"part": job.part, "record": key})
        return key

    async def end_job(self, actor: Actor, request: EndJob, jobs: Jobs) -> None:
        self._require_clerk()
        if jobs.controller.end_job(abort=request.abort):
            self._audit(actor, "job.abort" if request.abort else "job.stop", None, None)
        while jobs.controller.job_running:
            await asyncio.sleep(_POLL_S)

    async def hold(self, actor: Actor) -> None:
        async with self._turn("checking", "capturing"):
            if not self._readiness.memory.state.held_by:
                self._readiness.hold(actor.name)
                self._audit(actor, "line.hold", {"held_by": None}, {"held_by": actor.name})
            await self._switcher.drain()

    async def resume(self, actor: Actor) -> None:
        async with self._turn():
            if held_by := self._readiness.memory.state.held_by:
                self._readiness.resume()
                self._audit(actor, "line.resume", {"held_by": held_by}, {"held_by": None})

    async def shoot(self, name: str) -> Array:
        async with self._turn():
            if not self._readiness.memory.state.held_by:
                raise OperationError("not_held", "the line gives a live picture only while it is held")
            try:
                return await self._device_set.take_frame(self._view(name), _LIVE_SHOT_S)
            except Fault as fault:
                raise OperationError("shot_failed", f"{fault.detail}. {fault.reason.remedy}") from fault

    async def calibrate(self, actor: Actor, request: Calibrate) -> dict[str, Any]:
        if request.step not in list(CalibrationStep):
            raise OperationError("bad_request", f"there is no calibration step {request.step}")
        async with self._turn("checking", "capturing"):
            readiness, step, view = self._readiness, CalibrationStep(request.step), self._view(request.view)
            readiness.calibrating = CalibrationStatus(step, view.name)
            try:
                await self._switcher.drain()
                shoot = partial(self._shoot_target, asyncio.get_running_loop())
                arguments = (self._context, readiness.loaded_recipe, step, view.name, actor, shoot)
                found = await asyncio.to_thread(
                    lambda: calibrating.run_calibration_step(*arguments, **request.settings)
                )
                readiness.masters.require_check("calibration")
                await self._reload(actor, calibration_name(view))
            except Fault as fault:
                raise OperationError("shot_failed", f"{fault.detail}. {fault.reason.remedy}") from fault
            finally:
                readiness.calibrating = None
                readiness.invalidate_earlier_frames()
        return dict(found)

    async def begin_master_check(self, actor: Actor) -> None:
        async with self._turn("checking", "capturing", "held"):
            masters = self._readiness.masters
            if self._readiness.loaded_recipe.recipe.masters is None:
                raise OperationError("no_masters", f"recipe {self._readiness.loaded_recipe.name} names no master parts")
            was_ready = self._readiness.state()[1] is None
            with self._switcher.paused():
                # A production part that the PLC triggers before it sees ready drop must not be taken for a master.
                await asyncio.sleep(2 * self._context.config.plc.window_ms / 1000 if was_ready else 0)
                await self._switcher.drain()
                self._check_began_after = await asyncio.to_thread(newest_record_position, self._context)
                self._audit(actor, "masters.begin", {"due": masters.due}, {"checking": True})
                masters.begin(actor)

    async def cancel_master_check(self, actor: Actor) -> None:
        async with self._turn():
            masters = self._readiness.masters
            if masters.check is None:
                raise OperationError("not_checking", "no master check is running")
            with self._switcher.paused():
                await self._switcher.drain()
                # The last master may have been in flight, and ended the check.
                if check := masters.check:
                    check.actor = actor
                    masters.end()
                    if check.failure:
                        self._audit(actor, "masters.cancelled", {"checking": True}, {"due": masters.due})

    def checked(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        if check.reports > 1:
            self.clerk.enter(partial(update_newest_master_check, self._context, check.ordered_results))
            return
        log.log(logging.INFO if outcome == "passed" else logging.WARNING, "master check: %s", outcome)
        began_after = None if outcome == "overdue" else self._check_began_after
        entry = NewMasterCheck(check.actor, check.loaded_recipe, outcome, check.ordered_results, began_after)
        self.clerk.enter(partial(add_master_check, self._context, entry))
        if outcome == "passed":
            self.clerk.enter(partial(confirm_by_masters, self._context, check.loaded_recipe, check.actor))
            self._spawn(self._take_confirmation())

    async def begin_capture(self, actor: Actor, request: BeginCapture) -> None:
        async with self._turn("checking", "capturing", "held"):
            collection = await asyncio.to_thread(CaptureSession, self._context, self._readiness.loaded_recipe, request)
            with self._switcher.paused():
                await self._switcher.turn_to(collection.loaded_recipe.recipe)
                collection.writer.start()
                self.collection = collection
                self._readiness.begin_capture(request.name, collection.loaded_recipe)
            self._audit(actor, "capture.begin", None, request.model_dump(exclude={"ask"}), request.name)
            self._spawn(self._end_at_count(collection))

    async def end_capture(self, actor: Actor) -> None:
        async with self._turn():
            if not (self.collection and self.collection.running):
                raise OperationError("not_capturing", "no capture is running")
            await self._end_capture(actor, self.collection)

    async def _end_at_count(self, collection: CaptureSession) -> None:
        while collection.running and not collection.writer.progress.is_done:
            await asyncio.sleep(_POLL_S)
        async with self.turn:
            if collection.running:
                await self._end_capture(STATION_ACTOR, collection)

    async def _end_capture(self, actor: Actor, collection: CaptureSession) -> None:
        with self._switcher.paused():
            await self._switcher.drain()
            await self._switcher.set_up(self._readiness.loaded_recipe.exposed)
            await asyncio.to_thread(collection.writer.stop, _STOP_S)
            self._readiness.end_capture()
            collection.running = False
        status = collection.status()
        self._audit(actor, "capture.end", None, asdict(status), status.name)

    async def _take_confirmation(self) -> None:
        while self.clerk.waiting:
            await asyncio.sleep(_POLL_S)
        async with self.turn:
            try:
                await self._switcher.take_release()
            except InputError as error:
                log.error("the release cannot be read: %s", error)

    async def _reload(self, actor: Actor, calibration: str | None) -> None:
        readiness = self._readiness
        before = _named(readiness.loaded_recipe) | {"released": readiness.release_status.released}
        await (self._switcher.take_calibration(calibration) if calibration else self._switcher.take_release())
        if before != (after := _named(readiness.loaded_recipe) | {"released": readiness.release_status.released}):
            self._audit(actor, "recipe.reload", before, after)

    def _shoot_target(self, loop: asyncio.AbstractEventLoop, view: View) -> Array:
        """On the calibration's thread. Its exposure is no recipe's, so nothing has held it against the lights yet."""
        recipe = self._readiness.loaded_recipe.recipe.model_copy(update={"views": (view,)})
        if problems := list(light_problems(recipe, self._context.config.lights)):
            raise OperationError("device_refused", *problems)
        return asyncio.run_coroutine_threadsafe(self._device_set.take_frame(view, _TARGET_SHOT_S), loop).result(_STOP_S)

    def _view(self, name: str | None) -> View:
        """With its exposure as calibrated."""
        loaded_recipe = self._readiness.loaded_recipe
        return replace(loaded_recipe, recipe=loaded_recipe.exposed).view(name)

    @asynccontextmanager
    async def _turn(self, *not_while: str, patience_s: float = _TURN_S) -> AsyncIterator[None]:
        try:
            await asyncio.wait_for(self.turn.acquire(), patience_s)
        except TimeoutError:
            raise OperationError("busy", "the line is busy with another change") from None
        try:
            readiness = self._readiness
            if "checking" in not_while and readiness.masters.check:
                raise OperationError("checking", "a master check is running; finish or cancel it first")
            if "capturing" in not_while and readiness.capture:
                raise OperationError("capturing", "a capture is running; end it first")
            if "held" in not_while and (held_by := readiness.memory.state.held_by):
                raise OperationError("held", f"{held_by} holds the line; resume it first")
            self._require_clerk()
            yield
        finally:
            self.turn.release()

    def _require_clerk(self) -> None:
        if self.clerk.waiting >= MAX_WAITING:
            raise OperationError("not_audited", f"the audit trail cannot be written: {self.clerk.trouble}")

    def _audit(self, actor: Actor, action: str, before: object, after: object, subject: str = "") -> None:
        subject = subject or self._readiness.loaded_recipe.name
        self.clerk.enter(partial(write_audit_entry, self._context, actor, action, subject, before, after))


def _named(loaded_recipe: LoadedRecipe) -> dict[str, object]:
    return {"recipe": loaded_recipe.name, "version": loaded_recipe.version}
