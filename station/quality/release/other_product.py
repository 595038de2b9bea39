"""Finding labelled images that show another product. They say nothing for or against a recipe."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.quality.release.aims import ReleaseAims
from station.quality.release.findings import FIT_AGAIN
from station.quality.release.replay import ReplayedPart
from station.recipe.drift_limits import DriftLimit, trimmed_mean

_MOST_ACCEPTED = 0.1
_FAR = 2
"""A factor of brightness or sharpness. A release tries no change of brightness that is larger."""


@dataclass(frozen=True)
class OtherProduct:
    """The parts of one capture or folder. `why` tells the engineer how the station decided."""

    parts: Sequence[ReplayedPart]
    why: str


def other_products(
    replayed: Sequence[ReplayedPart], limits: Sequence[DriftLimit], aims: ReleaseAims
) -> list[OtherProduct]:
    """A capture is shot before its recipe exists, so only its images can tell. `limits` are those in use."""
    captures: dict[Path | None, list[ReplayedPart]] = defaultdict(list)
    for part in replayed:
        if part.source.labelled:
            captures[part.source.capture].append(part)
    accepted_on_line = [part for part in replayed if part.source.recorded == Verdict.ACCEPT and not part.is_wrong]
    # A recipe that rejects its own product rejects every capture, and that must fail it.
    rejects_own = 2 * sum(part.accepted for part in accepted_on_line) < len(accepted_on_line)
    found = []
    for capture, parts in captures.items():
        if any(part.seen or part.source.known_bad for part in parts):
            continue
        if why := _not_recognised(parts, rejects_own=rejects_own) or _looks_different(parts, limits, aims):
            found.append(OtherProduct(parts, f"{f'capture {capture.name}' if capture else 'the folder'}: {why}"))
    return found


def _not_recognised(parts: Sequence[ReplayedPart], *, rejects_own: bool) -> str:
    """Almost no part is accepted, by this version or by the one in use."""
    good = [part for part in parts if part.source.good]
    if not good or (rejects_own and parts[0].before is None):
        return ""
    for some in (good, parts):
        if sum(part.accepted or part.before == Verdict.ACCEPT for part in some) > _MOST_ACCEPTED * len(some):
            return ""
    refused = [part.result for part in good if not part.accepted]
    reason = Counter(result.reason for result in refused).most_common(1)[0][0]
    example = next(result.detail for result in refused if result.reason == reason)
    why = f"{len(refused):,} of its {len(good):,} good parts are not accepted, mostly as {reason.slug} ({example})"
    return (
        f"{why}; if they are this product under a new lamp or camera, {FIT_AGAIN}"
        if reason == Reason.APPEARANCE
        else why
    )


def _looks_different(parts: Sequence[ReplayedPart], limits: Sequence[DriftLimit], aims: ReleaseAims) -> str:
    """For a model that misjudges images on which the line would stop for drift.

    Images that it judges rightly stay, so that a recipe can be released again after a change of lamp or lens.
    """
    good, bad = ([part for part in parts if part.source.good is sort] for sort in (True, False))
    allowed = ((good, aims.false_reject_rate), (bad, aims.escape_rate))
    if all(sum(part.is_wrong for part in some) <= aim * len(some) for some, aim in allowed):
        return ""
    image_metrics = [look for part in good or bad for look in part.looks_before]
    for limit in (limit for limit in limits if limit.measure in ("brightness", "sharpness")):
        own = [
            getattr(look, limit.measure)
            for look in image_metrics
            if (look.view, look.region) == (limit.view, limit.region)
        ]
        level = trimmed_mean(own) if own else limit.nominal
        is_far = not limit.nominal / _FAR <= level <= limit.nominal * _FAR
        if is_far and abs(level - limit.nominal) > limit.room(level - limit.nominal):
            name = f"{limit.measure} of {limit.view}/{limit.region}"
            return f"the {name} is {level:.4g}, and was {limit.nominal:.4g} at the release"
    return ""
