"""Training several networks side by side. Small networks use a core each far better than they share one."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import torch

from station.training.trainers.trainer import Trainer, training_device

_TURN_STEPS = 4


def train_in_parallel(trainers: Sequence[Trainer], on_steps: Callable[[int], None], *, parallel: bool) -> None:
    """They take short turns, so that no core idles at the end. If it is interrupted, each saves its place."""
    cores = torch.get_num_threads()
    workers = min(len(trainers), cores) if parallel and training_device().type == "cpu" else 1
    waiting = deque(trainer for trainer in trainers if trainer.step < trainer.steps)
    running: dict[Future[int], Trainer] = {}
    try:
        with ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(cores // workers,)) as pool:
            while waiting or running:
                while waiting and len(running) < workers:
                    trainer = waiting.popleft()
                    running[pool.submit(_turn, trainer)] = trainer
                for turn in wait(running, return_when=FIRST_COMPLETED).done:
                    on_steps(turn.result())
                    if (trainer := running.pop(turn)).step < trainer.steps:
                        waiting.append(trainer)
    except KeyboardInterrupt:
        if all(turn.done() for turn in running):
            for trainer in trainers:
                trainer.save()
        raise
    finally:
        torch.set_num_threads(cores)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # a thread's first call takes the process's count, and would undo ours
    torch.set_num_threads(count)


def _turn(trainer: Trainer) -> int:
    steps = min(_TURN_STEPS, trainer.steps - trainer.step)
    for _ in range(steps):
        trainer.advance()
    return steps
