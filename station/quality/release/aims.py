"""The error rates that a release must show, and how the replayed parts are counted against them."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from station.config import Section
from station.datasets.scores import ErrorCount, Proportion
from station.quality.release.replay import ReplayedPart


class ReleaseAims(Section):
    """The error rates that a recipe must stay under to be released."""

    escape_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = 0.05
    """The share of defective parts that may be accepted."""
    false_reject_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = 0.1
    """The share of good parts that may be rejected or sent to rework."""


def escapes_among(parts: Sequence[ReplayedPart]) -> ErrorCount:
    """A defective part that gave a fault shows nothing about the model, so it is not counted."""
    return _errors([part for part in parts if part.source.good is False and not part.result.reason.is_fault])


def false_rejects_among(parts: Sequence[ReplayedPart]) -> ErrorCount:
    """A good part that gave a fault is counted, because it is lost to production all the same."""
    return _errors([part for part in parts if part.source.good])


def _errors(parts: Sequence[ReplayedPart]) -> ErrorCount:
    every, wrong = [part.physical_part for part in parts], [part.physical_part for part in parts if part.is_wrong]
    return ErrorCount(Proportion(len(wrong), len(every)), Proportion(len(set(wrong)), len(set(every))))
