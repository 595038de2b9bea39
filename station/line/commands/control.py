"""What the commands' handlers work with, and the rules that every change follows."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Literal

from station.config import StationContext
from station.domain import (
    STATION_ACTOR,
    Actor,
    Array,
    InputError,
    LineStatus,
    MasterCheckOutcome,
    OperationError,
    PartKey,
    Reason,
)
from station.line.calibration import Calibrator
from station.line.capture.session import CaptureSession, recipe_for_capture
from station.line.commands.capture import BeginCapture
from station.line.commands.job_adapter import JobAdapter
from station.line.commands.master_check_log import MasterCheckLog
from station.line.commands.status import build_status
from station.line.recipes.switching import RecipeSwitcher
from station.line.tracking.controller import LineController
from station.line.tracking.master_check import MasterCheckProgress
from station.line.workers.audit_writer import MAX_WAITING, AuditWriter
from station.line.workers.device_set import DeviceSet
from station.line.workers.event_queue import EventQueue
from station.line.workers.record_writer import RecordWriter
from station.store.audit import write_audit_entry
from station.store.records import RetainedState, record_key

log = logging.getLogger(__name__)

SAVE_TIMEOUT_S = 2
_TURN_TIMEOUT_S = 5
_URGENT_TURN_TIMEOUT_S = 0.5
_POLL_S = 0.02
_SAVE_POLL_S = 0.002


class NotSavedError(OperationError):
    """A change is in effect, but it has not reached the disk yet."""


class LineControl:
    """Gives the commands' handlers the line's objects. It is used on the line's event loop only.

    Changes take turns. Each change either raises an error, or happens and gets an entry in the audit trail.
    `spawn` starts a background task that ends with the line. `stamp` is how the keys of this start's records begin.
    """

    def __init__(
        self,
        context: StationContext,
        controller: LineController,
        switcher: RecipeSwitcher,
        device_set: DeviceSet,
        *,
        record_writer: RecordWriter,
        events: EventQueue,
        stamp: str,
        spawn: Callable[[Coroutine[None, None, None]], object],
    ) -> None:
        self.context, self.controller, self.readiness = context, controller, controller.readiness
        self.switcher, self.device_set, self.spawn = switcher, device_set, spawn
        self.audit_writer = AuditWriter()
        self.master_log = MasterCheckLog(context, self.audit_writer)
        self.calibrator = Calibrator(context, device_set)
        self.jobs = JobAdapter(controller, events)
        self.record_key = partial(record_key, stamp)
        self.turn_lock = asyncio.Lock()
        self.capture: CaptureSession | None = None
        self.last_part: tuple[PartKey, Mapping[str, Array]] | None = None
        self.switch_problem = ""
        self._record_writer = record_writer

    @property
    def held_by(self) -> str:
        return self.readiness.memory.state.held_by

    @asynccontextmanager
    async def turn(
        self, *not_while: Literal["checking", "capturing", "held"], is_urgent: bool = False
    ) -> AsyncIterator[None]:
        """Waits until no other change is running. It refuses if the line is then in one of the named states."""
        try:
            await asyncio.wait_for(self.turn_lock.acquire(), _URGENT_TURN_TIMEOUT_S if is_urgent else _TURN_TIMEOUT_S)
        except TimeoutError:
            raise OperationError("busy", "the line is busy with another change. Try again in a moment") from None
        try:
            if "checking" in not_while and self.readiness.masters.check:
                raise OperationError("checking", "a master check is running. Finish or cancel it first")
            if "capturing" in not_while and self.readiness.capture:
                raise OperationError("capturing", "a capture is running. End it first")
            if "held" in not_while and self.held_by:
                raise OperationError("held", f"{self.held_by} holds the line. Resume it first")
            self.require_audit_trail()
            yield
        finally:
            self.turn_lock.release()

    def require_audit_trail(self) -> None:
        if self.audit_writer.waiting >= MAX_WAITING:
            raise OperationError("not_audited", f"the audit trail cannot be written: {self.audit_writer.error}")

    def audit(self, actor: Actor, action: str, before: object, after: object, subject: str = "") -> None:
        subject = subject or self.readiness.loaded_recipe.name
        self.audit_writer.enter(partial(write_audit_entry, self.context, actor, action, subject, before, after))

    def recipe_for_audit(self) -> dict[str, object]:
        return {"recipe": self.readiness.loaded_recipe.name, "version": self.readiness.loaded_recipe.version}

    def has_unsaved_changes(self) -> bool:
        return bool(self.audit_writer.waiting) or self._record_writer.has_unsaved_state

    async def wait_until_saved(self) -> None:
        """Whoever is told that a change is made can count on it after a crash, and can find it in the audit trail."""
        deadline = time.monotonic() + SAVE_TIMEOUT_S
        while self.has_unsaved_changes():
            if time.monotonic() > deadline:
                raise NotSavedError(
                    "not_saved",
                    f"the change is in effect, but is not saved on the disk: {self._why_unsaved()}",
                    "The station keeps trying. Until then, a restart may undo the change or lose its audit entry",
                )
            await asyncio.sleep(_SAVE_POLL_S)

    async def status_when_saved(self) -> LineStatus:
        await self.wait_until_saved()
        return build_status(self)

    async def wait_while(self, condition: Callable[[], object]) -> None:
        while condition():
            await asyncio.sleep(_POLL_S)

    async def prepare_capture(self, request: BeginCapture) -> CaptureSession:
        active = self.readiness.loaded_recipe
        recipe = await asyncio.to_thread(recipe_for_capture, self.context, active, request.recipe, request.exposure_us)
        return await asyncio.to_thread(CaptureSession, self.context, recipe, request.name, request.count)

    def audit_startup(self, previous: RetainedState, *, records_lost: bool) -> None:
        """Audits what this start has changed. `previous` is the line's retained state from before the start."""
        before = {"recipe": previous.recipe, "version": previous.version or previous.stopped_version}
        after = self.recipe_for_audit()
        if records_lost:
            self.audit(STATION_ACTOR, "line.records_lost", None, after | {"stop": Reason.RECIPE_DIFFERS.slug})
        elif before["version"] and before != after:
            self.audit(STATION_ACTOR, "recipe.start", before, after)
        if self.readiness.masters.failure:
            self.master_log.add_failure_if_missing(self.readiness.loaded_recipe)

    def save_master_check(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        """A check that passes can confirm a suspended release, so the release is then read again."""
        self.master_log.add(check, outcome)
        if outcome == "passed":
            self.spawn(self._reload_release())

    async def _reload_release(self) -> None:
        await self.wait_while(lambda: self.audit_writer.waiting)
        async with self.turn_lock:
            try:
                await self.switcher.reload_release()
            except InputError as error:
                log.error("the release cannot be read: %s", error)

    def _why_unsaved(self) -> str:
        if self.audit_writer.waiting:
            return self.audit_writer.error or "another program has locked the audit database, or the disk is slow"
        fault = self.readiness.faults.get("records")
        return fault.detail if fault else "the disk is slow"
