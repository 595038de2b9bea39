"""Which parts were shot after the pictures had drifted from a recipe's last release."""

from collections.abc import Iterator, Sequence

from station.quality.release.replay import ReplayedPart
from station.recipe.drift_limits import DRIFT_WARNING_SHARE, DriftLimit, trimmed_mean

_RUN = 15


def drifted(parts: Sequence[ReplayedPart], limits: Sequence[DriftLimit]) -> set[ReplayedPart]:
    """The stored parts that lie past a warning: alone, with their neighbours in time, or all together.

    Their pictures tell this, since a record does not say what the watch showed, and the watch lags.
    """
    stored = sorted((p for p in parts if p.source.record is not None), key=lambda part: part.source.record or 0)
    found = {part for part in stored if any(_is_odd(part, limit) for limit in limits)}
    for start in range(0, len(stored), _RUN):
        run = stored[max(0, min(start, len(stored) - _RUN)) : start + _RUN]
        found.update(run if moved(run, limits) else ())
    return set(stored) if moved([part for part in stored if part not in found], limits) else found


def moved(parts: Sequence[ReplayedPart], limits: Sequence[DriftLimit]) -> list[str]:
    """Each measure of which the line would warn, given these parts."""
    found = []
    for limit in limits:
        if deviations := [each for part in parts if part.accepted for each in _deviations(part, limit)]:
            level = trimmed_mean(deviations)
            if abs(level) >= max(DRIFT_WARNING_SHARE * limit.room(level), limit.chance(len(deviations))):
                name = f"{limit.measure} of {limit.view}/{limit.region}"
                found.append(f"{name} from {limit.nominal:.4g} to {limit.nominal + level:.4g}")
    return found


def _is_odd(part: ReplayedPart, limit: DriftLimit) -> bool:
    return any(abs(each) > max(DRIFT_WARNING_SHARE * limit.room(each), limit.odd) for each in _deviations(part, limit))


def _deviations(part: ReplayedPart, limit: DriftLimit) -> Iterator[float]:
    for look in part.looks_before or part.result.image_metrics:
        if (look.view, look.region) == (limit.view, limit.region):
            yield getattr(look, limit.measure) - limit.nominal
