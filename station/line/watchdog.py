"""Noticing a stuck thread. Python cannot stop one, so the last resort is to exit and be restarted."""

import faulthandler
import sys
from collections.abc import Sequence

from station.core.errors import Fault
from station.core.reasons import Reason
from station.line.sequencer import Sequencer
from station.line.worker import Worker

STUCK_MS = 1000
EXIT_AFTER_S = 5


class Watchdog:
    def __init__(self, sequencer: Sequencer, workers: Sequence[Worker], recorder: Worker) -> None:
        self._sequencer = sequencer
        self._workers = workers
        self._recorder = recorder

    def look(self) -> None:
        limit_ms = self._sequencer.product.recipe.deadline_ms + STUCK_MS
        stuck = [worker.name for worker in self._workers if worker.stuck_ms > limit_ms]
        self._sequencer.set_condition("watchdog", Fault(Reason.HUNG, f"{stuck[0]} is stuck") if stuck else None)
        # A restart would lose the records that are waiting, and would not mend the disk.
        stalled = Fault(Reason.STORE_STALLED, "a write takes over 1 s") if self._recorder.stuck_ms > STUCK_MS else None
        self._sequencer.set_condition("data disk", stalled)
        if not stuck:
            # This timer runs outside Python, so it also fires when the event loop or the interpreter is stuck.
            faulthandler.dump_traceback_later(EXIT_AFTER_S, exit=True, file=sys.__stderr__ or sys.stderr)

    def stand_down(self) -> None:
        faulthandler.cancel_dump_traceback_later()
