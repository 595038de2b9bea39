"""Finding drift limits: dim, brighten, blur and shift the pictures until a verdict changes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Literal

from station.domain.arrays import Array
from station.domain.result import ImageMetrics, InspectionResult, Verdict
from station.quality.perturbations import defocused, faded, shifted
from station.quality.release.replay import ReplayedPart, Replayer, frames_of
from station.recipe.drift_limits import DriftLimit, DriftMetric, trimmed_mean, trimmed_spread
from station.system.progress import ProgressListener

MARGIN = 0.7
"""The share of what these parts stood that the line may use. Among the parts to come are touchier ones."""
_SET_ASIDE = 0.03
_SLIGHT_STEPS = 2
"""So little that one shot differs from the next by as much."""
_MEASURED_ON = 10
_ENOUGH = 10
_ASSUMED_SPREAD = 0.05
"""Of brightness and sharpness among parts, where there are not enough to measure it."""
_LEAST_FOLLOWED = 0.25
"""How much of a shift a region's position must show, to be worth watching."""

Change = Literal["escape", "reject", "refused", "other"]


@dataclass(frozen=True)
class Perturbation:
    """One way for pictures to drift. It moves `measure` towards `sign`, and is tried on `most` parts."""

    name: str
    measure: DriftMetric
    sign: int
    steps: Sequence[float]
    unit: str
    most: int
    apply: Callable[[Array, float, int], Array]


def _shift(name: str, measure: DriftMetric, sign: int) -> Perturbation:
    def apply(frame: Array, px: float, _seed: int) -> Array:
        return shifted(frame, *((sign * int(px), 0) if measure == "x" else (0, sign * int(px))))

    return Perturbation(
        name, measure, sign, (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 80, 96, 128, 192, 256), "px", 45, apply
    )


_PERCENT = (1, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50)
_SIGMAS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 4)
PERTURBATIONS = (
    Perturbation(
        "dimmer", "brightness", -1, _PERCENT, "%", 200, lambda frame, by, seed: faded(frame, 1 - by / 100, seed)
    ),
    Perturbation(
        "brighter", "brightness", 1, _PERCENT, "%", 200, lambda frame, by, seed: faded(frame, 1 + by / 100, seed)
    ),
    Perturbation("blurred", "sharpness", -1, _SIGMAS, "px", 200, defocused),
    _shift("left", "x", -1),
    _shift("right", "x", 1),
    _shift("up", "y", -1),
    _shift("down", "y", 1),
)


@dataclass(frozen=True)
class DriftMargin:
    """Every verdict held at `held`. At `changed_at`, that of `part` became `change`; None if none ever changed.

    `set_aside` counts parts right at a threshold. In a `late` region the parts differ so much among themselves
    that the limit had to lie beyond `held`. An `unwatched` region does not show this drift.
    """

    perturbation: Perturbation
    held: float
    changed_at: float | None = None
    change: Change | None = None
    part: str = ""
    set_aside: int = 0
    late: tuple[str, ...] = ()
    unwatched: tuple[str, ...] = ()

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "way": self.perturbation.name, "unit": self.perturbation.unit}


def find_limits(
    parts: Sequence[ReplayedPart], replayer: Replayer, progress: ProgressListener
) -> tuple[tuple[DriftLimit, ...], tuple[DriftMargin, ...]]:
    """Nothing unless a part is rightly accepted. Those that are wrong or refused already say nothing of drift."""
    sound = [part for part in parts if not part.is_wrong and not part.result.reason.is_fault]
    accepted = [part for part in sound if part.accepted]
    if not accepted:
        return (), ()
    limits, margins = list(_open_limits(sound, accepted)), []
    progress.begin("Stressing", sum(min(perturbation.most, len(sound)) for perturbation in PERTURBATIONS))
    for perturbation in PERTURBATIONS:
        trial = _MarginSearch(perturbation, replayer)
        margin = trial.margin(_touchiest_first(sound, perturbation), progress)
        moves = trial.moves(accepted[:: math.ceil(len(accepted) / _MEASURED_ON)], margin.held or perturbation.steps[0])
        for n, limit in enumerate(limits):
            if limit.measure == perturbation.measure:
                limits[n], margin = _closed(limit, margin, moves.get((limit.view, limit.region)))
        margins.append(margin)
    return tuple(limits), tuple(margins)


def _open_limits(sound: Sequence[ReplayedPart], accepted: Sequence[ReplayedPart]) -> Iterator[DriftLimit]:
    """A station stores few accepts. Where they are too few to show how parts differ, the rejects help."""
    typical = accepted if len(accepted) >= _ENOUGH else sound
    least_spread = _ASSUMED_SPREAD if len(typical) < _ENOUGH else 0
    for n, look in enumerate(accepted[0].result.image_metrics):
        for measure in dict.fromkeys(perturbation.measure for perturbation in PERTURBATIONS):
            values = [getattr(part.result.image_metrics[n], measure) for part in typical]
            nominal = trimmed_mean(values)
            odd = max(abs(getattr(part.result.image_metrics[n], measure) - nominal) for part in sound)
            spread = max(trimmed_spread(values), least_spread * nominal)
            figures = {"nominal": nominal, "spread": spread, "parts": len(values), "odd": odd}
            yield DriftLimit.model_validate({"view": look.view, "region": look.region, "measure": measure, **figures})


def _closed(limit: DriftLimit, margin: DriftMargin, move: float | None) -> tuple[DriftLimit, DriftMargin]:
    """With one side set. `move` is in pixels for a position, and otherwise a share."""
    perturbation, name = margin.perturbation, f"{limit.view}/{limit.region}"
    is_position = perturbation.measure in ("x", "y")
    if move is None or (is_position and (limit.parts < _ENOUGH or move < _LEAST_FOLLOWED * margin.held)):
        return limit, replace(margin, unwatched=(*margin.unwatched, name))
    stood = max(0, move if is_position else move * limit.nominal)
    room = max(MARGIN * stood, limit.beyond_chance())
    if room > stood or not margin.held:
        margin = replace(margin, late=(*margin.late, name))
    return limit.model_copy(
        update={"low" if perturbation.sign < 0 else "high": limit.nominal + perturbation.sign * room}
    ), margin


def _touchiest_first(parts: Sequence[ReplayedPart], perturbation: Perturbation) -> list[ReplayedPart]:
    """By turns: those that lie furthest that way already, and those nearest to the threshold on either side."""

    def furthest(n: int) -> list[ReplayedPart]:
        return sorted(
            parts, key=lambda part: -perturbation.sign * getattr(part.result.image_metrics[n], perturbation.measure)
        )

    by_score = sorted(parts, key=lambda part: part.result.score or 0)
    orders = (
        list(chain.from_iterable(zip(*map(furthest, range(len(parts[0].result.image_metrics))), strict=True))),
        [part for part in by_score if not part.accepted],
        [part for part in reversed(by_score) if part.accepted],
    )
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*orders)))))[: perturbation.most]


class _MarginSearch:
    def __init__(self, perturbation: Perturbation, replayer: Replayer) -> None:
        self._way = perturbation
        self._replayer = replayer
        regions = (region for view in replayer.loaded_recipe.recipe.views for region in view.regions)
        threshold = max(region.lowest_score for region in regions)
        self._near = threshold / (threshold + math.e * (1 - threshold))  # the odds are 1/e of the threshold's

    def margin(self, parts: Sequence[ReplayedPart], progress: ProgressListener) -> DriftMargin:
        """Each part is tried at the furthest step that all before it stood, so most cost one inspection."""
        steps, spare = (0, *self._way.steps), math.ceil(_SET_ASIDE * len(parts))
        held, margin = len(steps) - 1, DriftMargin(self._way, steps[-1])
        stood: dict[ReplayedPart, int] = {}
        aside: set[ReplayedPart] = set()
        # A verdict may change and change back, so a part that stood more than the others is tried again at their step.
        while waiting := [part for part in parts if part not in aside and stood.get(part) != held]:
            for part in waiting:
                progress.advance(int(part not in stood))
                stood[part], change = self._furthest(part, steps, held)
                if change and len(aside) < spare and self._is_at_threshold(part, stood[part], change):
                    aside.add(part)
                elif change:
                    held = stood[part]
                    margin = DriftMargin(self._way, steps[held], steps[held + 1], change, part.source.name)
        return replace(margin, set_aside=len(aside))

    def moves(self, parts: Sequence[ReplayedPart], amount: float) -> dict[tuple[str, str], float]:
        """How far this much drift moves the measure of each region."""
        moves: dict[tuple[str, str], list[float]] = {}
        for part in parts:
            result = self._judge(part, amount)
            for before, after in zip(part.result.image_metrics, result.image_metrics if result else (), strict=False):
                moves.setdefault((before.view, before.region), []).append(self._move(before, after))
        return {region: trimmed_mean(some) for region, some in moves.items()}

    def _move(self, before: ImageMetrics, after: ImageMetrics) -> float:
        was, now = (float(getattr(look, self._way.measure)) for look in (before, after))
        return self._way.sign * (now - was) / (1 if self._way.measure in ("x", "y") else was)

    def _furthest(self, part: ReplayedPart, steps: Sequence[float], limit: int) -> tuple[int, Change | None]:
        """The furthest step up to `limit` that the verdict stands, and what becomes of it at the next."""
        if not limit or not (change := self._change(part, steps[limit])):
            return limit, None
        low, high = 0, limit
        while high - low > 1:
            middle = (low + high) // 2
            if found := self._change(part, steps[middle]):
                high, change = middle, found
            else:
                low = middle
        return low, change

    def _change(self, part: ReplayedPart, amount: float) -> Change | None:
        """A refusal counts also for a defective part: a gate that rejects it here may hide an escape on the way."""
        result = self._judge(part, amount)
        if result and result.reason.is_fault:
            return "refused"
        if not result or result.verdict == part.result.verdict:
            return None
        return "escape" if result.verdict == Verdict.ACCEPT else "reject" if part.accepted else "other"

    def _judge(self, part: ReplayedPart, amount: float) -> InspectionResult | None:
        frames, seed = frames_of(part.source), int(part.digest[:8], 16)
        if frames is None:
            return None
        return self._replayer.judge({view: self._way.apply(frame, amount, seed) for view, frame in frames.items()})

    def _is_at_threshold(self, part: ReplayedPart, stood: int, change: Change) -> bool:
        """Noise alone turns such a part. A few of them must not shrink the limits to nothing."""
        return stood < _SLIGHT_STEPS or (change == "reject" and (part.result.score or 0) >= self._near)
