"""Finds the stored parts whose images had already drifted from the recipe's last release."""

from collections.abc import Iterator, Sequence

from station.quality.release.replay import ReplayedPart
from station.recipe import DRIFT_WARNING_SHARE, DriftLimit, trimmed_mean

_RUN = 15


def drifted_parts(parts: Sequence[ReplayedPart], limits: Sequence[DriftLimit]) -> set[ReplayedPart]:
    """The stored parts that are past the warning level: alone, with their neighbours in time, or all together.

    This is read from the images, because the records do not hold the drift and the line notices it with a delay.
    """
    stored = sorted((p for p in parts if p.source.record is not None), key=lambda part: part.source.record or 0)
    found = {part for part in stored if any(_is_odd(part, limit) for limit in limits)}
    for start in range(0, len(stored), _RUN):
        run = stored[max(0, min(start, len(stored) - _RUN)) : start + _RUN]
        found.update(run if moved_values(run, limits) else ())
    return set(stored) if moved_values([part for part in stored if part not in found], limits) else found


def moved_values(parts: Sequence[ReplayedPart], limits: Sequence[DriftLimit]) -> list[str]:
    """Describe each value for which the line would warn of drift, if it saw these parts."""
    found = []
    for limit in limits:
        if deviations := [each for part in parts if part.accepted for each in _deviations(part, limit)]:
            level = trimmed_mean(deviations)
            if abs(level) >= max(DRIFT_WARNING_SHARE * limit.margin(level), limit.chance_deviation(len(deviations))):
                name = f"{limit.measure} of {limit.view}/{limit.region}"
                found.append(f"{name} from {limit.nominal:.4g} to {limit.nominal + level:.4g}")
    return found


def _is_odd(part: ReplayedPart, limit: DriftLimit) -> bool:
    return any(
        abs(each) > max(DRIFT_WARNING_SHARE * limit.margin(each), limit.odd) for each in _deviations(part, limit)
    )


def _deviations(part: ReplayedPart, limit: DriftLimit) -> Iterator[float]:
    for metrics in (part.in_use.image_metrics if part.in_use else ()) or part.result.image_metrics:
        if (metrics.view, metrics.region) == (limit.view, limit.region):
            yield getattr(metrics, limit.measure) - limit.nominal
