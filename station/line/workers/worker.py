"""The base of the threads that do the line's slow work, so that the event loop never waits."""

import queue
import threading
from collections.abc import Callable

from station.system import now_ms


class Worker:
    """A thread that runs its jobs in order, and calls `idle` when it has none. The caller limits the number of jobs."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._busy_since_ms: float | None = None
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout_s: float) -> bool:
        """Finish the waiting jobs, and end the thread. Returns False if the thread is stuck."""
        self._jobs.put(None)
        self._thread.join(timeout_s)
        return not self.is_alive

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def stuck_ms(self) -> float:
        """How long the present job has run. A job that has raised an error ends the thread, and counts as stuck."""
        since = self._busy_since_ms
        return 0 if since is None else now_ms() - since

    def idle(self) -> None:
        """Do the regular work, such as checking a device."""

    def finish(self) -> None:
        """Close what the worker has opened."""

    def pause_s(self) -> float:
        """How long to wait for a job before the next call of `idle`."""
        return 0.1

    def _run(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=self.pause_s())
            except queue.Empty:
                job = self.idle
            self._busy_since_ms = now_ms()
            (job or self.finish)()
            self._busy_since_ms = None
            if job is None:
                return
