"""The commands that change the active recipe, or read its release or a calibration again."""

import logging
import time
from typing import TYPE_CHECKING

from station.config import Text
from station.domain import Actor, InputError, LineStatus
from station.line.commands.request import Request

if TYPE_CHECKING:
    from station.line.commands.control import LineControl

log = logging.getLogger(__name__)


class UseRecipe(Request[LineStatus]):
    """Switches to a recipe, which is given by name or by number. For the active recipe, this loads its edited files."""

    recipe: Text | int

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        # The PLC's command has paused the line already, so the time limit of the switch is running.
        paused_at = time.monotonic() if actor.via == "plc" else None
        try:
            async with line.turn("checking", "capturing", is_urgent=paused_at is not None):
                before = line.recipe_for_audit()
                await line.switcher.switch_to(self.recipe, paused_at)
                line.switch_problem = ""
                line.audit(actor, "recipe.switch", before, line.recipe_for_audit())
        except InputError as error:
            line.switch_problem = str(error)
            log.error("the switch failed, so recipe %s stays active: %s", line.readiness.loaded_recipe.name, error)
            raise
        return await line.status_when_saved()


class ReloadRecipe(Request[LineStatus]):
    """Reads the named calibration again, or else the release of the running version. No other file is read again."""

    calibration: Text | None = None

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn("checking", "capturing") if self.calibration else line.turn():
            await self.apply(line, actor)
        return await line.status_when_saved()

    async def apply(self, line: "LineControl", actor: Actor) -> None:
        """The caller must have the turn."""
        readiness, switcher = line.readiness, line.switcher
        before = line.recipe_for_audit() | {"released": readiness.release_status.released}
        await (switcher.reload_calibration(self.calibration) if self.calibration else switcher.reload_release())
        after = line.recipe_for_audit() | {"released": readiness.release_status.released}
        if before != after:
            line.audit(actor, "recipe.reload", before, after)
