"""The truth: which part is in front of the cameras at any moment, and what is wrong with it."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from station.domain.arrays import Array
from station.domain.result import Verdict
from station.sim.plc.function_block import EARLY_MS

LENIENT, STRICT = 1, 2
"""The two recipes' numbers. They differ on roughness, so a verdict from the wrong one can be a wrong accept."""

_ARRANGEMENT = 4099


@dataclass(frozen=True)
class KnownImage:
    """`score` is what the model gives it, and no other picture: a record's score shows which one was judged."""

    image: Array
    defect: str | None
    score: float

    def deserves(self, recipe: int) -> Verdict:
        if self.defect == "roughness":
            return Verdict.ACCEPT if recipe == LENIENT else Verdict.REWORK
        return Verdict.REJECT if self.defect else Verdict.ACCEPT


@dataclass(frozen=True)
class ProofBelt:
    """Parts pass at a fixed pace with no space between them, so a shot at the wrong time shows another part.

    It depends on the PC's clock alone, so the PLC's process and the station's agree on it through any restart.
    """

    pictures: tuple[KnownImage, ...]
    cameras: int
    wired: bool
    seed: int
    start_ms: float
    interval_ms: int

    @property
    def window_ms(self) -> int:
        return self.interval_ms * 2 // 5

    @property
    def span_ms(self) -> int:
        return self.interval_ms // 4

    @cached_property
    def plainest(self) -> KnownImage:
        return min(self.pictures, key=lambda picture: picture.score)

    @property
    def _lead_ms(self) -> int:
        """How long before its trigger a part takes over the view.

        A stray edge can fire a wired camera up to W early, and a slow reply hides that from the PLC's timer.
        """
        return 1 + (self.window_ms if self.wired else EARLY_MS)

    def arrival_ms(self, index: int) -> float:
        return self.start_ms + index * self.interval_ms

    def can_trigger(self, index: int, at_ms: float) -> bool:
        """Whether the part stays in view for as long as the interface allows its shots to take."""
        return (
            at_ms + self.window_ms + self.span_ms * (self.cameras > 1) + 1 < self.arrival_ms(index + 1) - self._lead_ms
        )

    def in_view(self, at_ms: float) -> int:
        return math.floor((at_ms - self.start_ms + self._lead_ms) / self.interval_ms)

    def part(self, index: int) -> tuple[KnownImage, ...]:
        """What each camera sees of it."""
        return self._parts[index % _ARRANGEMENT]

    def telling(self, index: int) -> KnownImage:
        """The side that decides the part's verdict and its score."""
        return max(self.part(index), key=lambda picture: picture.score)

    def save(self, path: Path) -> None:
        images, defects, scores = zip(*((p.image, p.defect or "", p.score) for p in self.pictures), strict=True)
        numbers = [self.cameras, self.wired, self.seed, self.start_ms, self.interval_ms]
        np.savez(path, images=images, defects=defects, scores=scores, numbers=numbers)

    @classmethod
    def load(cls, path: Path) -> "ProofBelt":
        with np.load(path) as file:
            rows = zip(file["images"], file["defects"].tolist(), file["scores"].tolist(), strict=True)
            pictures = tuple(KnownImage(image, defect or None, score) for image, defect, score in rows)
            cameras, wired, seed, start_ms, interval_ms = file["numbers"].tolist()
        return cls(pictures, int(cameras), bool(wired), int(seed), start_ms, int(interval_ms))

    @cached_property
    def _parts(self) -> list[tuple[KnownImage, ...]]:
        """Only one camera sees a part's defect, and neighbours never look alike."""
        chance = random.Random(self.seed)
        parts: list[tuple[KnownImage, ...]] = []
        recent: list[int] = []
        for _ in range(_ARRANGEMENT):
            choice = chance.choice([n for n in range(len(self.pictures)) if n not in recent])
            recent = [choice, *recent[:4]]
            side = chance.randrange(self.cameras)
            parts.append(tuple(self.pictures[choice] if n == side else self.plainest for n in range(self.cameras)))
        return parts
