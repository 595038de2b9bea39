"""The demo that people operate. Its belt and its PLC follow the station, and wait for as long as that takes."""

import asyncio
import itertools
import secrets
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from station.config.station_file import InferenceConfig
from station.domain.plc_interface import CommandOutcome, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.status import Actor, LineStatus, MasterStatus
from station.operations.production import line
from station.operations.users.accounts import add_user
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import MAX_DEADLINE_MS, MasterCheckSettings
from station.sim.demo.belt import DemoBelt, PartRequest, PartSupply
from station.sim.demo.drift import DriftCause, SimulatedDrift
from station.sim.demo.options import DEFAULT_OPTIONS, DemoOptions
from station.sim.demo.part_frames import RENDERED_PARTS, PartFrames
from station.sim.demo.recipe_copies import copy_with_examples
from station.sim.demo.unattended import create_demo_folder, running_demo_station, write_demo_station
from station.sim.parts.masters import masters_for
from station.sim.parts.rendered_set import RenderedSet
from station.sim.plc.feeder import PlcFeeder, PlcPartResult
from station.store.audit.users import Role
from station.system.clock import now_ms

DEMO = Actor("demo", "command line")

_WAIT_S = 0.1
_DUE_SHOWN_MS = 2000
_PASSWORD_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
"""None that looks like another."""


@dataclass(frozen=True)
class DemoLogin:
    role: Role
    name: str
    password: str


@dataclass(frozen=True)
class DemoListener:
    """`news` is told of each change of the line's state, fault, notice or recipe."""

    page_is_up: Callable[[], None]
    answer: Callable[[PlcPartResult], None]
    news: Callable[[LineStatus], None]


class InteractiveDemo:
    """`samples` are the recipe's rendered parts, if `parts` are those."""

    def __init__(
        self,
        folder: Path,
        loaded_recipe: LoadedRecipe,
        parts: Iterator[PartFrames],
        samples: RenderedSet | None,
        inference: InferenceConfig,
        member: DemoOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.loaded_recipe = loaded_recipe
        if member.resume:
            self.context = member.resumed(folder, loaded_recipe.name, page=True)
        else:
            create_demo_folder(folder, loaded_recipe)
            files = copy_with_examples(folder, loaded_recipe, _masters(loaded_recipe, samples))
            self.context = write_demo_station(folder, loaded_recipe.name, files, inference, member, page=True)
        self._stock = PartSupply(loaded_recipe.name, parts, samples)
        self._wear: SimulatedDrift | None = None
        self._seen: LineStatus | None = None
        self._in_view: PartRequest | None = None
        self._due_since_ms = 0.0

    def add_users(self) -> list[DemoLogin]:
        logins = [
            DemoLogin(role, f"{role}1", "".join(secrets.choice(_PASSWORD_LETTERS) for _ in range(12))) for role in Role
        ]
        for login in logins:
            add_user(self.context, DEMO, login.name, login.role, login.password)
        return logins

    def wear_out(self, cause: DriftCause, samples: RenderedSet) -> None:
        """Drift is watched against the limits of a release, so this makes one."""
        from station.operations.recipes.release import release_recipe

        with tempfile.TemporaryDirectory(dir=self.context.folder) as folder:
            for _ in samples.write(Path(folder), RENDERED_PARTS, masks=False):
                pass
            release_recipe(
                self.context,
                DEMO,
                self.loaded_recipe.name,
                images=Path(folder),
                reason="a demonstration on rendered parts",
            )
        self._wear = SimulatedDrift(cause)

    async def run(self, count: int, pause_s: float, audience: DemoListener, *, until_stop: bool = False) -> None:
        """`count` parts, masters apart."""
        belt, part_ids = DemoBelt(self.context, self._stock, self._wear), itertools.count(1)
        async with running_demo_station(self.context, MAX_DEADLINE_MS) as (controller, station):
            audience.page_is_up()
            while count and not (until_stop and self._seen and self._seen.state == StationState.STOPPED):
                if station.done():
                    station.result()
                status = await self._look(controller, audience)
                if status and self._in_view != PartRequest.of(status) and controller.has_taken_all_shots():
                    self._in_view = PartRequest.of(status)
                    name = await controller.poll_during(asyncio.to_thread(belt.bring, self._in_view))
                elif status and self._in_view == PartRequest.of(status) and await _takes_a_part(controller, status):
                    master = PartRequest.of(status).master is not None
                    audience.answer(await controller.feed(next(part_ids), name, status.recipe.number, master=master))
                    count, self._in_view = count - (not master), None
                    await controller.poll_during(asyncio.sleep(pause_s))
                else:
                    await controller.poll_during(asyncio.sleep(_WAIT_S))

    async def _look(self, controller: PlcFeeder, audience: DemoListener) -> LineStatus | None:
        status = await controller.poll_during(asyncio.to_thread(line.read_line_status, self.context))
        if status is None or not status.armed:
            return None
        before, self._seen = self._seen, status
        if before is None or _gist(before) != _gist(status):
            audience.news(status)
        if self._wear and before and before.state == StationState.STOPPED != status.state:
            self._wear.mended, self._in_view = True, None
        self._call_for_masters(controller, status, at_once=before is None)
        return status

    def _call_for_masters(self, controller: PlcFeeder, status: LineStatus, *, at_once: bool) -> None:
        """As a line with a feeder for masters would, once a person has seen them due."""
        if not (status.state == StationState.MASTERS_DUE and status.masters and not needs_a_person(status.masters)):
            self._due_since_ms = now_ms()
        elif (
            at_once or now_ms() - self._due_since_ms > _DUE_SHOWN_MS
        ) and controller.plc.outcome != CommandOutcome.BUSY:
            controller.plc.command(PlcCommand.CHECK_MASTERS)
            self._due_since_ms = now_ms()


def _masters(loaded_recipe: LoadedRecipe, samples: RenderedSet | None) -> MasterCheckSettings | None:
    if not samples:
        return None
    is_example = all(files.manifest.example for files in loaded_recipe.models.values())
    return loaded_recipe.recipe.masters or (masters_for(loaded_recipe.recipe, samples.renderer) if is_example else None)


def needs_a_person(masters: MasterStatus) -> bool:
    """A master that was judged wrongly does. One that a busy PC made late is only shown again."""
    causes = [Reason[result.reason.upper()] for result in masters.results if not result.passed]
    return masters.due == "failed" and not (causes and min(causes) >= Reason.GRAB_FAILED)


async def _takes_a_part(controller: PlcFeeder, status: LineStatus) -> bool:
    """By the registers, read once more, since a person may have done something meanwhile."""
    await controller.scan()
    block = controller.status
    is_current = (block.state, block.recipe) == (status.state, status.recipe.number)
    has_asked = (
        controller.plc.armed and status.state == StationState.CHECKING_MASTERS and bool(PartRequest.of(status).master)
    )
    return is_current and controller.has_taken_all_shots() and (controller.plc.ready or has_asked)


def _gist(status: LineStatus) -> object:
    return status.state, status.fault, status.notice, status.recipe.version
