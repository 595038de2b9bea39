"""Runs the demo that people operate from the page. Its belt and its PLC follow what the station does."""

import asyncio
import itertools
import secrets
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from station.config import InferenceConfig
from station.domain import Actor, CommandOutcome, LineStatus, MasterStatus, PlcCommand, Reason, StationState
from station.operations.production import read_line_status
from station.operations.users import add_user
from station.recipe import MAX_DEADLINE_MS, LoadedRecipe, MasterCheckSettings
from station.sim.demo.belt import DemoBelt, DriftCause, PartRequest, PartSupply, SimulatedDrift
from station.sim.demo.demo_station import create_demo_folder, running_demo_station, write_demo_station
from station.sim.demo.options import DEFAULT_OPTIONS, DemoOptions
from station.sim.demo.part_frames import RENDERED_PARTS, PartFrames
from station.sim.demo.recipe_copies import copy_with_examples
from station.sim.parts.rendered_set import RenderedSet, masters_for
from station.sim.plc.feeder import PlcFeeder, PlcPartResult
from station.store.audit import Role
from station.system import now_ms

DEMO = Actor("demo", "command line")

_WAIT_S = 0.1
_DUE_SHOWN_MS = 2000
_PASSWORD_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
"""No letter here looks like another one."""


@dataclass(frozen=True)
class DemoLogin:
    """Holds a user that the demo has created for its page."""

    name: str
    password: str


@dataclass(frozen=True)
class DemoListener:
    """Receives the demo's events. `status_changed` gets each change of the line's state, fault, notice or recipe."""

    page_is_up: Callable[[], None]
    answer: Callable[[PlcPartResult], None]
    status_changed: Callable[[LineStatus], None]


class InteractiveDemo:
    """Feeds parts and masters whenever the station is ready for them. `rendered_set` is set if `parts` are rendered."""

    def __init__(
        self,
        folder: Path,
        loaded_recipe: LoadedRecipe,
        parts: Iterator[PartFrames],
        rendered_set: RenderedSet | None,
        inference: InferenceConfig,
        options: DemoOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.loaded_recipe = loaded_recipe
        if options.resume:
            self.context = options.resumed(folder, loaded_recipe.name, page=True)
        else:
            create_demo_folder(folder, loaded_recipe)
            files = copy_with_examples(folder, loaded_recipe, _masters(loaded_recipe, rendered_set))
            self.context = write_demo_station(folder, loaded_recipe.name, files, inference, options, page=True)
        self._supply = PartSupply(loaded_recipe.name, parts, rendered_set)
        self._drift: SimulatedDrift | None = None
        self._last_status: LineStatus | None = None
        self._in_view: PartRequest | None = None
        self._due_since_ms = 0.0

    def add_users(self) -> list[DemoLogin]:
        logins = []
        for role in Role:
            name, password = f"{role}1", "".join(secrets.choice(_PASSWORD_LETTERS) for _ in range(12))
            add_user(self.context, DEMO, name, role, password)
            logins.append(DemoLogin(name, password))
        return logins

    def start_drift(self, cause: DriftCause, rendered_set: RenderedSet) -> None:
        """Starts a simulated drift. It first releases the recipe, because the drift limits come from a release."""
        from station.operations.recipes import release_recipe

        with tempfile.TemporaryDirectory(dir=self.context.folder) as folder:
            for _ in rendered_set.write(Path(folder), RENDERED_PARTS, masks=False):
                pass
            reason = "a demonstration on rendered parts"
            release_recipe(self.context, DEMO, self.loaded_recipe.name, images=Path(folder), reason=reason)
        self._drift = SimulatedDrift(cause)

    async def run(self, count: int, pause_s: float, listener: DemoListener, *, until_stop: bool = False) -> None:
        """Feeds `count` parts. Master parts do not count."""
        belt, part_ids = DemoBelt(self.context, self._supply, self._drift), itertools.count(1)
        async with running_demo_station(self.context, MAX_DEADLINE_MS) as (feeder, station):
            listener.page_is_up()
            while count and not (until_stop and self._last_status and self._last_status.state == StationState.STOPPED):
                if station.done():
                    station.result()
                status = await self._read_status(feeder, listener)
                if status and self._in_view != PartRequest.of(status) and feeder.has_taken_all_shots():
                    self._in_view = PartRequest.of(status)
                    name = await feeder.poll_during(asyncio.to_thread(belt.present_next, self._in_view))
                elif status and self._in_view == PartRequest.of(status) and await _is_ready_for_part(feeder, status):
                    master = PartRequest.of(status).master is not None
                    listener.answer(await feeder.feed(next(part_ids), name, status.recipe.number, master=master))
                    count, self._in_view = count - (not master), None
                    await feeder.poll_during(asyncio.sleep(pause_s))
                else:
                    await feeder.poll_during(asyncio.sleep(_WAIT_S))

    async def _read_status(self, feeder: PlcFeeder, listener: DemoListener) -> LineStatus | None:
        status = await feeder.poll_during(asyncio.to_thread(read_line_status, self.context))
        if status is None or not status.armed:
            return None
        before, self._last_status = self._last_status, status
        if before is None or _state_summary(before) != _state_summary(status):
            listener.status_changed(status)
        if self._drift and before and before.state == StationState.STOPPED != status.state:
            self._drift.repaired, self._in_view = True, None
        self._call_for_masters(feeder, status, at_once=before is None)
        return status

    def _call_for_masters(self, feeder: PlcFeeder, status: LineStatus, *, at_once: bool) -> None:
        """Starts a master check that is due, after a pause in which a person can see that it is due."""
        if not (status.state == StationState.MASTERS_DUE and status.masters and not needs_a_person(status.masters)):
            self._due_since_ms = now_ms()
        elif (at_once or now_ms() - self._due_since_ms > _DUE_SHOWN_MS) and feeder.plc.outcome != CommandOutcome.BUSY:
            feeder.plc.command(PlcCommand.CHECK_MASTERS)
            self._due_since_ms = now_ms()


def _masters(loaded_recipe: LoadedRecipe, rendered_set: RenderedSet | None) -> MasterCheckSettings | None:
    if not rendered_set:
        return None
    is_example = all(files.manifest.example for files in loaded_recipe.models.values())
    return loaded_recipe.recipe.masters or (
        masters_for(loaded_recipe.recipe, rendered_set.renderer) if is_example else None
    )


def needs_a_person(masters: MasterStatus) -> bool:
    """Whether a master got a wrong verdict. One that was only late on a busy PC is simply fed again."""
    causes = [Reason[result.reason.upper()] for result in masters.results if not result.passed]
    return masters.due == "failed" and not (causes and min(causes) >= Reason.GRAB_FAILED)


async def _is_ready_for_part(feeder: PlcFeeder, status: LineStatus) -> bool:
    """Reads the registers again, because a person may have changed something in the meantime."""
    await feeder.scan()
    block = feeder.status
    is_current = (block.state, block.recipe) == (status.state, status.recipe.number)
    wants_master = feeder.plc.armed and bool(PartRequest.of(status).master)
    return is_current and feeder.has_taken_all_shots() and (feeder.plc.ready or wants_master)


def _state_summary(status: LineStatus) -> object:
    return status.state, status.fault, status.notice, status.recipe.version
