"""A thread that owns one device: it sets it up for a recipe, watches it, and reopens it when it is lost."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future

from station.domain.errors import Fault
from station.line.workers.worker import Worker
from station.recipe.schema import Recipe
from station.system.clock import now_ms

DEVICE_RETRY_MS = 300


class DeviceWorker(Worker, ABC):
    def __init__(self, name: str, report: Callable[[str, Fault | None], object]) -> None:
        super().__init__(name)
        self._report = report
        self._recipe: Recipe | None = None
        self._retry_at_ms: float | None = None

    def prepare(self, recipe: Recipe) -> Future[Fault | None]:
        """Set the device up for the recipe, after the jobs already asked for."""
        outcome: Future[Fault | None] = Future()
        outcome.set_running_or_notify_cancel()

        def job() -> None:
            self._recipe = recipe
            outcome.set_result(self._try_to_set_up(recipe))

        self.submit(job)
        return outcome

    def idle(self) -> None:
        if self._retry_at_ms is None:
            try:
                self.watch()
            except Fault as fault:
                self.lose(fault)
        elif self._recipe and now_ms() >= self._retry_at_ms:
            self._try_to_set_up(self._recipe)

    def lose(self, fault: Fault) -> None:
        self._report(self.name, fault)
        self.finish()
        self._retry_at_ms = now_ms() + DEVICE_RETRY_MS

    @abstractmethod
    def set_up(self, recipe: Recipe) -> None:
        """Open the device if need be, and give it the recipe's settings."""

    @abstractmethod
    def watch(self) -> None:
        """Raise if the device is open and has failed."""

    def _try_to_set_up(self, recipe: Recipe) -> Fault | None:
        try:
            self.set_up(recipe)
        except Fault as fault:
            self.lose(fault)
            return fault
        self._retry_at_ms = None
        self._report(self.name, None)
        return None
