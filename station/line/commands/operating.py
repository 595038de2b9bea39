"""The commands that reset, hold and resume the line."""

from typing import TYPE_CHECKING

from station.domain import Actor, LineStatus, Reason
from station.line.commands.request import Request

if TYPE_CHECKING:
    from station.line.commands.control import LineControl


class Reset(Request[LineStatus]):
    """Lifts a stop, and starts the counts that lead to a stop again. It does not wait for other changes."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        self.apply(line, actor)
        return await line.status_when_saved()

    def apply(self, line: "LineControl", actor: Actor) -> None:
        line.require_audit_trail()
        stop = line.readiness.memory.state.stop
        line.readiness.reset()
        line.audit(actor, "line.reset", {"stop": Reason(stop).slug if stop else None}, {"stop": None})


class Hold(Request[LineStatus]):
    """Keeps the line not ready until it is resumed, even after a restart. It waits for the parts in progress."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn("checking", "capturing"):
            if not line.held_by:
                line.readiness.hold(actor.name)
                line.audit(actor, "line.hold", {"held_by": None}, {"held_by": actor.name})
            await line.switcher.wait_for_parts()
        return await line.status_when_saved()


class Resume(Request[LineStatus]):
    """Ends a hold."""

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        async with line.turn():
            if held_by := line.held_by:
                line.readiness.resume()
                line.audit(actor, "line.resume", {"held_by": held_by}, {"held_by": None})
        return await line.status_when_saved()
