"""Finds a recipe's drift limits. It dims, brightens, blurs and shifts the images until a verdict changes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Literal

from station.domain import Array, InspectionResult, Reason, Verdict
from station.inspection import OfflineRecipe
from station.quality.perturbations import defocused, faded, shifted
from station.quality.release.replay import ReplayedPart
from station.recipe import DriftKey, DriftLimit, DriftMetric, drift_values, trimmed_mean, trimmed_spread
from station.system import ProgressListener

MARGIN = 0.7
"""The share of the measured margin that the line may use, because later parts may be more sensitive than these."""
_SET_ASIDE = 0.03
_SLIGHT_STEPS = 2
"""So few steps are no more than the difference between two frames of the same part."""
_MEASURED_ON = 10
_ENOUGH = 10
_ASSUMED_SPREAD = 0.05
"""The spread of brightness and sharpness among parts, if there are too few parts to measure it."""
_LEAST_FOLLOWED = 0.25
"""How much of a shift a region's position must show, to be worth watching."""

VerdictChange = Literal["escape", "reject", "refused", "other"]


@dataclass(frozen=True)
class Perturbation:
    """One kind of drift, in growing `steps`. It moves `measure` towards `sign`, and is tried on `most` parts."""

    name: str
    measure: DriftMetric
    sign: int
    steps: Sequence[float]
    unit: str
    most: int
    apply: Callable[[Array, float, int], Array]

    @property
    def is_shift(self) -> bool:
        return self.measure in ("x", "y")


def _shift(name: str, measure: DriftMetric, sign: int) -> Perturbation:
    def apply(frame: Array, px: float, _seed: int) -> Array:
        return shifted(frame, *((sign * int(px), 0) if measure == "x" else (0, sign * int(px))))

    return Perturbation(name, measure, sign, _PIXELS, "px", 45, apply)


def _light(name: str, sign: int) -> Perturbation:
    return Perturbation(name, "brightness", sign, _PERCENT, "%", 200, lambda f, by, n: faded(f, 1 + sign * by / 100, n))


_PIXELS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 80, 96, 128, 192, 256)
_PERCENT = (1, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50)
_SIGMAS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 4)
PERTURBATIONS = (
    _light("dimmer", -1),
    _light("brighter", 1),
    Perturbation("blurred", "sharpness", -1, _SIGMAS, "px", 200, defocused),
    _shift("left", "x", -1),
    _shift("right", "x", 1),
    _shift("up", "y", -1),
    _shift("down", "y", 1),
)


@dataclass(frozen=True)
class DriftMargin:
    """How much of one drift the verdicts tolerate. All of them stay the same up to `held`.

    At `changed_at`, the verdict of `part` has the first `change`. `set_aside` counts the parts that lie right at a
    threshold. In a `late` region, the parts differ so much that the limit lies beyond `held`. An `unwatched` region
    does not show this drift.
    """

    perturbation: Perturbation
    held: float
    changed_at: float | None = None
    change: VerdictChange | None = None
    part: str = ""
    set_aside: int = 0
    late: tuple[str, ...] = ()
    unwatched: tuple[str, ...] = ()

    def as_json(self) -> dict[str, object]:
        values = {name: value for name, value in vars(self).items() if name != "perturbation"}
        return {"way": self.perturbation.name, **values, "unit": self.perturbation.unit}


def find_limits(
    parts: Sequence[ReplayedPart], recipe: OfflineRecipe, progress: ProgressListener
) -> tuple[tuple[DriftLimit, ...], tuple[DriftMargin, ...]]:
    """There are no limits unless a good part is accepted. Parts with a wrong verdict or a fault are not used."""
    correct = [part for part in parts if not part.is_wrong and not part.result.reason.is_fault]
    accepted = [part for part in correct if part.accepted]
    if not accepted:
        return (), ()
    limits, margins = list(_nominal_values(correct, accepted)), []
    # Loose parts may lie anywhere, so their position cannot drift.
    drifts = [each for each in PERTURBATIONS if not (each.is_shift and recipe.loaded_recipe.recipe.has_loose_parts)]
    progress.begin("Stressing", sum(min(drift.most, len(correct)) for drift in drifts))
    for drift in drifts:
        search = _MarginSearch(drift, recipe)
        margin = search.margin(_most_sensitive_first(correct, drift), progress)
        moves = search.moves(accepted[:: math.ceil(len(accepted) / _MEASURED_ON)], margin.held or drift.steps[0])
        for n, limit in enumerate(limits):
            if limit.measure == drift.measure:
                limits[n], margin = _with_limit(limit, margin, moves.get(limit.key))
        margins.append(margin)
    return tuple(limits), tuple(margins)


def _nominal_values(correct: Sequence[ReplayedPart], accepted: Sequence[ReplayedPart]) -> Iterator[DriftLimit]:
    """A station stores few accepts. Where they are too few to show how parts differ, the rejects help."""
    typical = accepted if len(accepted) >= _ENOUGH else correct
    least_spread = _ASSUMED_SPREAD if len(typical) < _ENOUGH else 0
    for key in dict.fromkeys(key for part in accepted for key in part.drift_values):
        values = [part.drift_values[key] for part in typical if key in part.drift_values]
        nominal = trimmed_mean(values)
        odd = max(abs(part.drift_values.get(key, nominal) - nominal) for part in correct)
        spread = max(trimmed_spread(values), least_spread * abs(nominal))
        view, region, measure = key
        yield DriftLimit(
            view=view, region=region, measure=measure, nominal=nominal, spread=spread, parts=len(values), odd=odd
        )


def _with_limit(limit: DriftLimit, margin: DriftMargin, move: float | None) -> tuple[DriftLimit, DriftMargin]:
    """Set one side of the limit. `move` is how far the margin moves the value: in pixels, or else as a share."""
    drift, name = margin.perturbation, f"{limit.view}/{limit.region}"
    if move is None or (drift.is_shift and (limit.parts < _ENOUGH or move < _LEAST_FOLLOWED * margin.held)):
        return limit, replace(margin, unwatched=(*margin.unwatched, name))
    reached = max(0, move if drift.is_shift else move * limit.nominal)
    room = max(MARGIN * reached, limit.min_stop_deviation())
    if room > reached or not margin.held:
        margin = replace(margin, late=(*margin.late, name))
    return limit.model_copy(update={"low" if drift.sign < 0 else "high": limit.nominal + drift.sign * room}), margin


def _most_sensitive_first(parts: Sequence[ReplayedPart], drift: Perturbation) -> list[ReplayedPart]:
    """Take turns between the parts that have most of this drift already, and those nearest to the threshold."""

    def furthest(key: DriftKey) -> list[ReplayedPart]:
        showing = (part for part in parts if key in part.drift_values)
        return sorted(showing, key=lambda part: -drift.sign * part.drift_values[key])

    keys = dict.fromkeys(key for part in parts for key in part.drift_values if key[2] == drift.measure)
    by_score = sorted(parts, key=lambda part: part.result.score or 0)
    orders = (
        list(filter(None, chain.from_iterable(zip_longest(*map(furthest, keys))))),
        [part for part in by_score if not part.accepted],
        [part for part in reversed(by_score) if part.accepted],
    )
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*orders)))))[: drift.most]


class _MarginSearch:
    """Searches for the largest step of one drift at which no verdict changes."""

    def __init__(self, drift: Perturbation, recipe: OfflineRecipe) -> None:
        self._drift = drift
        self._recipe = recipe
        threshold = max(region.lowest_score for _, region in recipe.loaded_recipe.recipe.regions)
        self._near = threshold / (threshold + math.e * (1 - threshold))  # the odds are 1/e of the threshold's

    def margin(self, parts: Sequence[ReplayedPart], progress: ProgressListener) -> DriftMargin:
        """Each part is first tried at the step that all earlier parts tolerated, so most cost one inspection."""
        steps, spare = (0, *self._drift.steps), math.ceil(_SET_ASIDE * len(parts))
        held, margin = len(steps) - 1, DriftMargin(self._drift, steps[-1])
        reached: dict[ReplayedPart, int] = {}
        aside: set[ReplayedPart] = set()
        # A verdict may change and change back, so a part that tolerated a larger step is tried again at this one.
        while waiting := [part for part in parts if part not in aside and reached.get(part) != held]:
            for part in waiting:
                progress.advance(int(part not in reached))
                reached[part], change = self._furthest(part, steps, held)
                if change and len(aside) < spare and self._is_at_threshold(part, reached[part], change):
                    aside.add(part)
                elif change:
                    held = reached[part]
                    margin = DriftMargin(self._drift, steps[held], steps[held + 1], change, part.source.name)
        return replace(margin, set_aside=len(aside))

    def moves(self, parts: Sequence[ReplayedPart], amount: float) -> dict[DriftKey, float]:
        """How far this much drift moves the measure of each region."""
        moves: dict[DriftKey, list[float]] = {}
        for part in parts:
            result = self._inspect(part, amount)
            for key, now in drift_values(result.image_metrics if result else ()).items():
                if key[2] == self._drift.measure and (was := part.drift_values.get(key)) is not None:
                    unit = 1 if self._drift.is_shift else max(was, 1e-9)
                    moves.setdefault(key, []).append(self._drift.sign * (now - was) / unit)
        return {key: trimmed_mean(some) for key, some in moves.items()}

    def _furthest(self, part: ReplayedPart, steps: Sequence[float], limit: int) -> tuple[int, VerdictChange | None]:
        """The furthest step up to `limit` at which the verdict stays the same, and its change at the next step."""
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

    def _change(self, part: ReplayedPart, amount: float) -> VerdictChange | None:
        """A fault counts for a defective part too, because it may hide an escape at a smaller step."""
        result = self._inspect(part, amount)
        if result and (result.reason.is_fault or result.reason == Reason.WRONG_PART != part.result.reason):
            return "refused"
        if not result or result.verdict == part.result.verdict:
            return None
        return "escape" if result.verdict == Verdict.ACCEPT else "reject" if part.accepted else "other"

    def _inspect(self, part: ReplayedPart, amount: float) -> InspectionResult | None:
        """None if the line has removed the part's images since the replay. The other parts then decide."""
        images, seed = part.source.read_or_none(self._recipe.loaded_recipe.recipe.views) or {}, int(part.digest[:8], 16)
        changed = {view: self._drift.apply(image, amount, seed) for view, image in images.items()}
        return part.source.own_result(self._recipe.inspect(changed, part.source.plc_serial)) if changed else None

    def _is_at_threshold(self, part: ReplayedPart, reached: int, change: VerdictChange) -> bool:
        """Noise alone changes the verdict of such a part. A few of them must not shrink the limits to nothing."""
        return reached < _SLIGHT_STEPS or (change == "reject" and (part.result.score or 0) >= self._near)
