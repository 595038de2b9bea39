"""Training several networks in parallel. Small networks train faster on one core each than on shared cores."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import torch

from station.system.progress import ProgressListener
from station.training.trainers.trainer import Trainer, training_device

_TURN_STEPS = 4


def train_in_parallel(trainers: Sequence[Trainer], progress: ProgressListener, *, parallel: bool) -> None:
    """Run the trainers in short turns, so that no core idles at the end. If interrupted, each saves a checkpoint."""
    done, on_cpu = sum(trainer.step for trainer in trainers), training_device().type == "cpu"
    models = "1 model" if len(trainers) == 1 else f"{len(trainers)} models"
    stage = f"{'Resuming' if done else 'Training'} {models} on the {'CPU' if on_cpu else 'GPU'}"
    progress.begin(stage, sum(trainer.steps for trainer in trainers), done)
    cores = torch.get_num_threads()
    workers = min(len(trainers), cores) if parallel and on_cpu else 1
    waiting = deque(trainer for trainer in trainers if trainer.step < trainer.steps)
    running: dict[Future[int], Trainer] = {}
    try:
        with ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(cores // workers,)) as pool:
            while waiting or running:
                while waiting and len(running) < workers:
                    trainer = waiting.popleft()
                    running[pool.submit(_turn, trainer)] = trainer
                for turn in wait(running, return_when=FIRST_COMPLETED).done:
                    progress.advance(turn.result())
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
    torch.get_num_threads()  # A thread's first call takes over the process's count, so it must come first.
    torch.set_num_threads(count)


def _turn(trainer: Trainer) -> int:
    steps = min(_TURN_STEPS, trainer.steps - trainer.step)
    for _ in range(steps):
        trainer.advance()
    return steps
