"""Defines the truth of a proof: which part is in front of the cameras at any moment, and which defect it has."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from station.domain import Array, PositionVerdict, Verdict
from station.sim.plc import EARLY_MS

LENIENT, STRICT = 1, 2
"""The two recipes' numbers. They differ on roughness, so a verdict from the wrong one can be a wrong accept."""

_SEQUENCE_LENGTH = 4099


@dataclass(frozen=True)
class KnownImage:
    """Holds an image with a known defect. Its `score` is unique, so a record shows which image was inspected."""

    image: Array
    defect: str | None
    score: float

    def correct_verdict(self, recipe: int) -> Verdict:
        if self.defect == "roughness":
            return Verdict.ACCEPT if recipe == LENIENT else Verdict.REWORK
        return Verdict.REJECT if self.defect else Verdict.ACCEPT


@dataclass(frozen=True)
class KnownNest:
    """Holds what the PLC must get for one nest. `values` has the whole numbers for each of the two recipes."""

    label: str
    verdict: PositionVerdict
    values: Mapping[int, tuple[int, ...]]
    code: str


@dataclass(frozen=True)
class KnownTray(KnownImage):
    """Holds the image of a tray. Each part has its own code, so a record or a block shows which part it is about."""

    nests: tuple[KnownNest, ...]

    def correct_verdict(self, recipe: int) -> Verdict:
        verdicts = {nest.verdict for nest in self.nests} - {PositionVerdict.ACCEPT}
        return Verdict.REJECT if verdicts - {PositionVerdict.REWORK} else Verdict.REWORK if verdicts else Verdict.ACCEPT


@dataclass(frozen=True)
class ProofBelt:
    """Moves parts at a fixed pace with no space between them, so that a shot at the wrong time shows another part.

    It depends only on the PC's clock, so the PLC's process and the line's agree on it through any restart.
    """

    images: tuple[KnownImage, ...]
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
    def cleanest(self) -> KnownImage:
        return min(self.images, key=lambda image: (image.score, image.defect is not None))

    @property
    def has_trays(self) -> bool:
        return isinstance(self.images[0], KnownTray)

    @property
    def _lead_ms(self) -> int:
        """Returns how long before its trigger a part comes into view.

        A stray edge can fire a wired camera up to W early, and a slow reply hides that from the PLC's timer.
        """
        return 1 + (self.window_ms if self.wired else EARLY_MS)

    def arrival_ms(self, index: int) -> float:
        return self.start_ms + index * self.interval_ms

    def can_trigger(self, index: int, at_ms: float) -> bool:
        """Whether the part stays in view for as long as the interface allows its shots to take."""
        last_shot_ms = at_ms + self.window_ms + self.span_ms * (self.cameras > 1)
        return last_shot_ms + 1 < self.arrival_ms(index + 1) - self._lead_ms

    def in_view(self, at_ms: float) -> int:
        return math.floor((at_ms - self.start_ms + self._lead_ms) / self.interval_ms)

    def part(self, index: int) -> tuple[KnownImage, ...]:
        """Returns what each camera sees of the part."""
        return self._parts[index % _SEQUENCE_LENGTH]

    def deciding_image(self, index: int) -> KnownImage:
        """Returns the image that decides the part's verdict and its score."""
        return max(self.part(index), key=lambda image: image.score)

    @cached_property
    def _parts(self) -> list[tuple[KnownImage, ...]]:
        """Only one camera sees a part's defect, and neighbours never look alike."""
        rng = random.Random(self.seed)
        parts: list[tuple[KnownImage, ...]] = []
        recent: list[int] = []
        for _ in range(_SEQUENCE_LENGTH):
            choice = rng.choice([n for n in range(len(self.images)) if n not in recent])
            recent = [choice, *recent[:4]]
            side = rng.randrange(self.cameras)
            parts.append(tuple(self.images[choice] if n == side else self.cleanest for n in range(self.cameras)))
        return parts
