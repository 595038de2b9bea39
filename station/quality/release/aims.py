"""What a release must show, and how mistakes are counted against that."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from station.config.yaml_file import Section
from station.datasets.sample import Sample
from station.datasets.scores.metrics import ErrorCount, VerdictErrors
from station.datasets.scores.thresholds import ScoredImage
from station.quality.release.replay import ReplayedPart


class ReleaseAims(Section):
    """The shares of defective parts accepted, and of good parts not accepted, that the recipe must stay under."""

    escape_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = 0.05
    false_reject_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = 0.1


def _scored(part: ReplayedPart) -> ScoredImage:
    source = part.source
    file, label = next(iter(source.files.values())), "good" if source.good else "defective"
    return ScoredImage(Sample(file, (0, 0), part.digest, label, part=source.part), part.result)


def escapes_among(parts: Sequence[ReplayedPart]) -> ErrorCount:
    return VerdictErrors.of(list(map(_scored, parts))).escapes


def false_rejects_among(parts: Sequence[ReplayedPart]) -> ErrorCount:
    """A good part that a gate refuses is lost all the same."""
    return ErrorCount.among([_scored(part) for part in parts if part.source.good], lambda item: not item.accepted)
