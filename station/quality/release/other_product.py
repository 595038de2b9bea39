"""Finds captures that show another product. They are no evidence for or against a recipe."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from station.domain import Reason, Verdict
from station.quality.release.aims import ReleaseAims
from station.quality.release.findings import FIT_AGAIN
from station.quality.release.parts import ReleasePart
from station.quality.release.replay import ReplayedPart
from station.recipe import DriftLimit, drift_values, trimmed_mean

_MOST_ACCEPTED = 0.1
_LARGE_FACTOR = 2
"""A factor of brightness or sharpness. A release tries no change of brightness that is larger."""


def other_products(
    replayed: Sequence[ReplayedPart], limits: Sequence[DriftLimit], aims: ReleaseAims
) -> tuple[set[ReleasePart], list[str]]:
    """The parts of such captures, and an explanation for each capture. `limits` are those of the version in use.

    A capture is taken before its recipe exists, so only its images can show which product it is.
    """
    captures: dict[Path | None, list[ReplayedPart]] = defaultdict(list)
    for part in replayed:
        if part.source.labelled:
            captures[part.source.capture].append(part)
    accepted_on_line = [part for part in replayed if part.source.recorded == Verdict.ACCEPT and not part.is_wrong]
    # A recipe that rejects its own product rejects every capture, and that must fail it.
    rejects_own = 2 * sum(part.accepted for part in accepted_on_line) < len(accepted_on_line)
    found, notes = set[ReleasePart](), []
    for capture, parts in captures.items():
        if any(part.seen or part.source.known_bad for part in parts):
            continue
        if why := _not_recognised(parts, rejects_own=rejects_own) or _looks_different(parts, limits, aims):
            found.update(part.source for part in parts)
            notes.append(f"In {f'capture {capture.name}' if capture else 'the folder'}, {why}")
    return found, notes


def _not_recognised(parts: Sequence[ReplayedPart], *, rejects_own: bool) -> str:
    """The explanation, if almost no part is accepted by this version or by the one in use."""
    good = [part for part in parts if part.source.good]
    if not good or (rejects_own and parts[0].before is None):
        return ""
    for some in (good, parts):
        if sum(part.accepted or part.before == Verdict.ACCEPT for part in some) > _MOST_ACCEPTED * len(some):
            return ""
    rejected = [part.result for part in good if not part.accepted]
    reason = Counter(result.reason for result in rejected).most_common(1)[0][0]
    example = next(result.detail for result in rejected if result.reason == reason)
    why = f"{len(rejected):,} of the {len(good):,} good parts are not accepted, mostly as {reason.slug} ({example})."
    return why + f" If they are this product under a new lamp or camera, {FIT_AGAIN}." * (reason == Reason.APPEARANCE)


def _looks_different(parts: Sequence[ReplayedPart], limits: Sequence[DriftLimit], aims: ReleaseAims) -> str:
    """The explanation, if the verdicts are wrong and the line would have stopped for drift on these images.

    Images with correct verdicts are kept, so that a recipe can be released again after a change of lamp or lens.
    """
    good, bad = ([part for part in parts if part.source.good is sort] for sort in (True, False))
    allowed = ((good, aims.false_reject_rate), (bad, aims.escape_rate))
    if all(sum(part.is_wrong for part in some) <= aim * len(some) for some, aim in allowed):
        return ""
    values = [drift_values(part.in_use.image_metrics) for part in good or bad if part.in_use]
    for limit in (limit for limit in limits if limit.measure in ("brightness", "sharpness")):
        own = [each[limit.key] for each in values if limit.key in each]
        level = trimmed_mean(own) if own else limit.nominal
        is_far = not limit.nominal / _LARGE_FACTOR <= level <= limit.nominal * _LARGE_FACTOR
        if is_far and abs(level - limit.nominal) > limit.margin(level - limit.nominal):
            name = f"{limit.measure} of {limit.view}/{limit.region}"
            return f"the {name} is {level:.4g}, but it was {limit.nominal:.4g} at the release."
    return ""
