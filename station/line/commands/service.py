"""Running the requests that come from the channel and from the PLC."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import CancelledError

from station.domain import PLC_ACTOR, Actor, CommandOutcome, InputError, OperationError, PlcCommand
from station.line.commands.control import LineControl, NotSavedError
from station.line.commands.operating import Reset
from station.line.commands.request import AnswerT, Request
from station.line.commands.table import PLC_COMMANDS

log = logging.getLogger(__name__)


class CommandService:
    """Runs each request's handler on the line's event loop. Create it while that loop is running."""

    def __init__(self, line: LineControl) -> None:
        self._line = line
        self._loop = asyncio.get_running_loop()

    def answer(self, actor: Actor, request: Request[AnswerT]) -> AnswerT:
        """Runs a request from the channel. The client's thread calls this, and waits for the answer."""
        try:
            return asyncio.run_coroutine_threadsafe(request.handle(self._line, actor), self._loop).result()
        except CancelledError:
            raise OperationError("no_line", "the line is stopping") from None

    def obey(self, command: PlcCommand, argument: int, done: Callable[[CommandOutcome], None]) -> None:
        """Starts a command from the PLC, and calls `done` when it has failed or when its change is saved."""
        if command != PlcCommand.RESET:
            self._line.spawn(self._run_for_plc(command, argument, done))
            return
        # A reset takes effect at once, so that a trigger in the PLC's next block is inspected.
        try:
            Reset().apply(self._line, PLC_ACTOR)
        except OperationError:
            done(CommandOutcome.FAILED)
        else:
            self._line.spawn(self._confirm_when_saved(done))

    async def _run_for_plc(self, command: PlcCommand, argument: int, done: Callable[[CommandOutcome], None]) -> None:
        try:
            request = PLC_COMMANDS[command](argument, self._line.readiness.loaded_recipe)
            await request.handle(self._line, PLC_ACTOR)
        except NotSavedError:
            pass
        except Exception as error:  # even a bug in one command must not end the line
            is_bug = not isinstance(error, InputError)
            log.error("the PLC's command %d (%d) failed: %s", command, argument, error, exc_info=is_bug)
            done(CommandOutcome.FAILED)
            return
        await self._confirm_when_saved(done)

    async def _confirm_when_saved(self, done: Callable[[CommandOutcome], None]) -> None:
        """The command stays busy until it is saved, because "failed" would tell the PLC that nothing has changed."""
        try:
            await self._line.wait_until_saved()
        except NotSavedError as error:
            log.warning("the PLC's command stays busy, because %s", error.problems[0])
            await self._line.wait_while(self._line.has_unsaved_changes)
        done(CommandOutcome.DONE)
