"""The commands that begin and cancel a master check."""

from typing import TYPE_CHECKING

from station.domain import Actor, LineStatus, OperationError
from station.line.commands.request import Request

if TYPE_CHECKING:
    from station.line.commands.control import LineControl


class BeginMasterCheck(Request[LineStatus]):
    """Makes the line treat the next parts as the recipe's master parts."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn("checking", "capturing", "held"):
            masters, loaded_recipe = line.readiness.masters, line.readiness.loaded_recipe
            if loaded_recipe.recipe.masters is None:
                raise OperationError("no_masters", f"recipe {loaded_recipe.name} names no master parts")
            was_ready = line.readiness.state()[1] is None
            # The PLC may trigger a production part before it sees that ready has dropped. That part is no master.
            delay_s = 2 * line.context.config.plc.window_ms / 1000 if was_ready else 0
            with line.switcher.paused():
                await line.switcher.wait_for_parts(delay_s)
                await line.master_log.note_start()
                line.audit(actor, "masters.begin", {"due": masters.due}, {"checking": True})
                masters.begin(actor)
        return await line.status_when_saved()


class CancelMasterCheck(Request[LineStatus]):
    """Ends the running master check early. If a master has failed, the check still counts as failed."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn():
            masters = line.readiness.masters
            if masters.check is None:
                raise OperationError("not_checking", "no master check is running")
            with line.switcher.paused():
                await line.switcher.wait_for_parts()
                # The last master may have been in progress, and may have ended the check meanwhile.
                if check := masters.check:
                    check.actor = actor
                    masters.end()
                    if check.failure:
                        line.audit(actor, "masters.cancelled", {"checking": True}, {"due": masters.due})
        return await line.status_when_saved()
