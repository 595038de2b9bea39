"""The base of the threads that own a device."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from station.domain import Fault
from station.line.tracking.events import FaultChanged
from station.line.workers.event_queue import EventQueue
from station.line.workers.worker import Worker
from station.recipe import Recipe
from station.system import now_ms

DEVICE_RETRY_MS = 300


class DeviceWorker(Worker, ABC):
    """A thread that sets one device up for a recipe, checks it regularly, and opens it again after a fault."""

    def __init__(self, name: str, events: EventQueue) -> None:
        super().__init__(name)
        self._events = events
        self._recipe: Recipe | None = None
        self._retry_at_ms: float | None = None

    def prepare(self, recipe: Recipe) -> Future[Fault | None]:
        """Set the device up for the recipe, after the jobs that are already waiting."""
        outcome: Future[Fault | None] = Future()
        outcome.set_running_or_notify_cancel()
        self.submit(lambda: outcome.set_result(self._try_to_set_up(recipe)))
        return outcome

    def idle(self) -> None:
        if self._retry_at_ms is None:
            try:
                self.poll()
            except Fault as fault:
                self.close_after(fault)
        elif self._recipe and now_ms() >= self._retry_at_ms:
            self._try_to_set_up(self._recipe)

    def close_after(self, fault: Fault) -> None:
        """Report the fault and close the device. It is opened again after a short time."""
        self._events.put(FaultChanged(self.name, fault))
        self.finish()
        self._retry_at_ms = now_ms() + DEVICE_RETRY_MS

    @abstractmethod
    def set_up(self, recipe: Recipe) -> None:
        """Open the device if it is closed, and give it the recipe's settings."""

    @abstractmethod
    def poll(self) -> None:
        """Raise a Fault if the device is open and has failed."""

    def _try_to_set_up(self, recipe: Recipe) -> Fault | None:
        self._recipe = recipe
        try:
            self.set_up(recipe)
        except Fault as fault:
            self.close_after(fault)
            return fault
        self._retry_at_ms = None
        self._events.put(FaultChanged(self.name, None))
        return None
