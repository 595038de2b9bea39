"""Replays the parts of a release with the new recipe, and with the released version that is in use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from station.datasets import read_training_digests
from station.datasets.reading import pixel_digest
from station.domain import InspectionResult, Verdict
from station.inspection import OfflineRecipe, Reinspection, reinspect
from station.quality.release.parts import ReleasePart
from station.system import ProgressListener


@dataclass(frozen=True, eq=False)
class ReplayedPart:
    """A part with the new recipe's `result`, and with the result of the version `in_use` if there is one.

    `digests` has the hash of each image, in the order of the files. `seen` says that a model was trained on the part.
    The results have no defects, because their masks would fill the memory.
    """

    source: ReleasePart
    result: InspectionResult
    digests: Sequence[str]
    ms: float
    seen: bool
    in_use: InspectionResult | None

    @property
    def digest(self) -> str:
        return "".join(self.digests)

    @property
    def physical_part(self) -> str:
        return self.source.part or self.digest

    @property
    def before(self) -> Verdict | None:
        return self.in_use.verdict if self.in_use else None

    @property
    def accepted(self) -> bool:
        return self.result.verdict == Verdict.ACCEPT

    @property
    def is_evidence(self) -> bool:
        """Whether it counts towards a rate. A compressed image may be rejected only because of its compression."""
        return not self.seen and (self.accepted or not self.source.compressed)

    @property
    def is_wrong(self) -> bool:
        return self.source.good is not None and self.source.good != self.accepted

    @property
    def is_new_escape(self) -> bool:
        """If the version in use cannot inspect the part, its record or its earlier releases say what happened."""
        if not (self.is_wrong and self.accepted):
            return False
        if self.in_use and not self.in_use.reason.is_fault:
            return self.before != Verdict.ACCEPT
        known = self.source.known_bad
        return known.stopped if known else self.source.recorded in (Verdict.REJECT, Verdict.REWORK)


def replay_parts(
    parts: Sequence[ReleasePart],
    candidate: OfflineRecipe,
    result_in_use: Callable[[Reinspection[ReleasePart]], InspectionResult | None],
    progress: ProgressListener,
) -> list[ReplayedPart]:
    """Parts whose images cannot be read are not returned, so the caller must report them."""
    progress.begin("Replaying", len(parts))
    models, replayed = candidate.loaded_recipe.models.values(), []
    trained_on = {digest for files in models for digest in read_training_digests(files.onnx.parent) or ()}
    for each in reinspect(parts, candidate):
        progress.advance()
        digests, known, ms = list(map(pixel_digest, each.images.values())), each.part.known_bad, each.ms
        if not digests or (known and not set(digests) <= set(known.images.values())):
            continue  # the file is gone, or no longer holds the image that was kept
        if ms > candidate.loaded_recipe.recipe.deadline_ms:  # another program may have slowed this one inspection
            ms = min(ms, candidate.inspect_timed(each.images)[1])
        result, in_use, seen = replace(each.result, defects=()), result_in_use(each), not trained_on.isdisjoint(digests)
        replayed.append(ReplayedPart(each.part, result, digests, ms, seen, in_use and replace(in_use, defects=())))
    return as_seen(replayed, [part for part in replayed if part.seen])


def as_seen(replayed: Sequence[ReplayedPart], learned: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """Mark every image of the physical parts that a model or a check has `learned`. They are no evidence."""
    names = {part.physical_part for part in learned}
    return [replace(part, seen=True) if part.physical_part in names else part for part in replayed]


def distinct(replayed: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """Each image once, because a marked part may also be among the labelled images. A label as defective wins."""
    chosen = {each.digest: each for each in sorted(replayed, key=lambda each: each.source.good is not False)[::-1]}
    return [each for each in replayed if chosen[each.digest] is each]
