"""The commands for OPC UA's single job: one part that is inspected while no PLC runs the station."""

from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from station.config import Text
from station.domain import SERIAL_LENGTH, Actor, LineStatus
from station.line.commands.request import Request

if TYPE_CHECKING:
    from station.line.commands.control import LineControl


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it holds a control character")
    return text


class StartJob(Request[str]):
    """Inspects the part that is in view. Like a trigger, it does not wait for other changes.

    A `recipe` or `recipe_version` that is given must be the active one. The answer is the key of the part's record.
    """

    part: Annotated[str, Field(max_length=SERIAL_LENGTH), AfterValidator(_printable)] = ""
    meas_id: Annotated[str, Field(max_length=200), AfterValidator(_printable)] = ""
    recipe: Text | None = None
    recipe_version: Text | None = None
    master: bool = False

    @property
    def part_id(self) -> int:
        """0, unless the text is a number as a PLC could have sent it."""
        number = int(self.part) if self.part.isdecimal() else 0
        return number if str(number) == self.part and number < 2**32 else 0

    async def handle(self, line: "LineControl", actor: Actor) -> str:
        line.require_audit_trail()
        key = line.record_key(line.jobs.start(self))
        line.audit(actor, "job.start", None, {"part": self.part, "record": key})
        await line.wait_until_saved()
        return key


class EndJob(Request[LineStatus]):
    """Aborts the job, or lets it finish. It answers when no job is running."""

    abort: bool

    async def handle(self, line: "LineControl", actor: Actor) -> LineStatus:
        line.require_audit_trail()
        if line.jobs.end(abort=self.abort):
            line.audit(actor, "job.abort" if self.abort else "job.stop", None, None)
        await line.wait_while(lambda: line.jobs.is_running)
        return await line.status_when_saved()
