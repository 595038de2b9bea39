"""Shows progress on standard error: bars on a terminal, and a line for every 10% in a log file."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from station.cli.shared.output import console

_LOGGED_FROM_S = 60


class ProgressBars:
    """A progress listener that shows one bar for each stage of the work."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def begin(self, stage: str, total: int, done: int = 0) -> None:
        self._progress.add_task(stage, total=total, completed=done)
        if not self._progress.console.is_terminal:
            self.tell(stage)

    def advance(self, count: int = 1) -> None:
        task = self._progress.tasks[-1]
        tenth = task.percentage // 10
        self._progress.advance(task.id, count)
        left = task.time_remaining or 0
        if not self._progress.console.is_terminal and task.percentage // 10 > tenth and left > _LOGGED_FROM_S:
            self.tell(f"{task.description}: {task.percentage:.0f}%, {timedelta(seconds=left)} left")

    def tell(self, note: str) -> None:
        self._progress.console.print(note)


@contextmanager
def progress_bars() -> Iterator[ProgressBars]:
    errors = console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=errors, speed_estimate_period=120, disable=not errors.is_terminal) as progress:
        yield ProgressBars(progress)


def temporary_bar() -> Progress:
    """Make a bar for a short job. It shows only on a terminal, and disappears at the end."""
    terminal = console(stderr=True)
    return Progress(console=terminal, transient=True, disable=not terminal.is_terminal)
