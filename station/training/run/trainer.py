"""Training networks. Training can stop after any step, and resume to exactly the same result."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from station.system import ProgressListener, open_atomically
from station.training.batches.sampler import BatchSampler
from station.training.networks.network import TrainableNetwork

_FIRST_LAYERS_SHARE = 0.15
_FALSE_ALARM_SEARCHES = 8
_SORTED_WEIGHT, _LEAST_SORTED = 0.1, 0.5
_SEARCH_PIXELS = 30e6
_SAVE_EVERY_S = 20
_SAVING_SHARE = 0.03
_TURN_STEPS = 4


class Trainer:
    """Trains one network, step by step. It resumes from its `checkpoint` file if that exists and is readable."""

    def __init__(
        self, network: TrainableNetwork, sampler: BatchSampler, steps: int, seed: int, checkpoint: Path
    ) -> None:
        self.step, self.steps = 0, steps
        self._seed, self._checkpoint, self._save_at = seed, checkpoint, time.monotonic() + _SAVE_EVERY_S
        self._network = network.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._sampler = sampler
        averaging = get_ema_multi_avg_fn(max(0.0, 1 - 6 / steps))
        self._average = AveragedModel(network, multi_avg_fn=averaging, use_buffers=True)
        groups = [
            {"params": [weights for name, weights in network.named_parameters() if name.startswith("trunk.") == trunk]}
            for trunk in (True, False)
        ]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(
            self._optimiser, list(network.learning_rates), total_steps=steps, pct_start=0.08, cycle_momentum=False
        )
        if checkpoint.exists():
            self._restore()

    def advance(self) -> None:
        random = np.random.default_rng([self._seed, self.step])
        network = self._network
        if self.step >= self.steps // 4 and self.step % (self.steps // _FALSE_ALARM_SEARCHES) == 0:
            self._find_false_alarms(random)
        network.train()
        if self.step >= _FIRST_LAYERS_SHARE * self.steps:
            for layer in network.first_layers():
                layer.requires_grad_(False).eval()
        self._optimiser.zero_grad()
        network.loss(self._sampler.batch(random), random).backward()
        self._learn_sorted_defect(random)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        self._optimiser.step()
        self._schedule.step()
        self._average.update_parameters(network)
        self.step += 1
        if self.step == self.steps or time.monotonic() > self._save_at:
            self.save()

    def result(self) -> torch.nn.Module:
        """The running average of the weights, which is steadier than the last step's."""
        network = cast(TrainableNetwork, self._average.module).cpu().eval()
        network.finish(self._sampler, self.steps)
        return network

    def save(self) -> None:
        started = time.monotonic()
        state = {name: each.state_dict() for name, each in self._stateful().items()}
        with open_atomically(self._checkpoint) as file:
            torch.save({**state, "step": self.step, "alarms": self._sampler.false_alarms}, file)
        self._save_at = time.monotonic() + max(_SAVE_EVERY_S, (time.monotonic() - started) / _SAVING_SHARE)

    def _restore(self) -> None:
        try:
            state = torch.load(self._checkpoint, map_location=training_device())
        except Exception:  # A damaged file can fail in any of the reader's layers.
            return
        for name, each in self._stateful().items():
            each.load_state_dict(state[name])
        self.step, self._sampler.false_alarms = state["step"], state["alarms"]

    def _stateful(self) -> dict[str, Any]:
        return {"network": self._network, "average": self._average, "adam": self._optimiser, "rate": self._schedule}

    def _learn_sorted_defect(self, random: np.random.Generator) -> None:
        """It starts when the outlined defects have shown the network what to look for."""
        defects, share = self._sampler.sorted_defects, self._sampler.sorted_share
        if defects and self.step >= _FIRST_LAYERS_SHARE * self.steps and random.random() < max(share, _LEAST_SORTED):
            # One image is too few for the statistics of a batch norm.
            (_SORTED_WEIGHT * self._network.eval().sorted_loss(defects.draw(random), random)).backward()

    @torch.no_grad()
    def _find_false_alarms(self, random: np.random.Generator) -> None:
        """Random crops seldom show the one spot in a good image that decides its verdict, so look for it."""
        self._network.eval()
        examples = self._sampler.examples
        budget = _SEARCH_PIXELS * min(1, self.steps / self._network.steps)
        for n in random.permutation(len(examples)).tolist():
            if budget > 0 and not examples[n].marks and (false_alarm := self._network.false_alarm(examples[n])):
                self._sampler.false_alarms[n] = false_alarm
                budget -= examples[n].area


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train_in_parallel(trainers: Sequence[Trainer], progress: ProgressListener, *, parallel: bool) -> None:
    """Run the trainers in parallel, because small networks train faster on one core each than on shared cores.

    They take short turns, so that no core idles at the end. If they are interrupted, each saves a checkpoint.
    """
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
